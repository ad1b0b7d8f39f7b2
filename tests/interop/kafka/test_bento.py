"""Bento's examples that need a broker. Only their addresses are changed."""

import json
import os
import re
import select
import subprocess

import pytest
import yaml
from clients import eventually

import bento
from driver import BINARY, TIMEOUT, avro_long


@pytest.fixture
def start(tmp_path, cluster, registry):
    started = []

    def start(config):
        for theirs, ours in {
            "http://redpanda:8081": registry.url,
            "redpanda:9092|TODO": cluster.broker.address,
        }.items():
            config = re.sub(theirs, ours, config)
        hosts = re.findall(r"(?:url|addresses|seed_brokers): [\[ ]*(?:http://)?(\S+)", config)
        assert all(host.startswith(("127.0.0.1:", "${SCHEMA_REGISTRY_URL}")) for host in hosts), hosts
        path = tmp_path / f"{len(started)}.yaml"
        path.write_text(config)
        environment = {**os.environ, "SCHEMA_REGISTRY_URL": registry.url}
        with path.with_suffix(".log").open("w") as log:
            started.append(subprocess.Popen([BINARY, "run", path], stdout=subprocess.PIPE, stderr=log, env=environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def first_line(process):
    assert select.select([process.stdout], [], [], TIMEOUT)[0]
    return json.loads(process.stdout.readline())


def test_the_registry_demo_outlasts_a_missing_subject_and_then_goes_through_a_topic(tmp_path, cluster, registry, start):
    demo = bento.source() / "resources/docker/schema_registry"
    cluster.topic(name="bento_redpanda")
    start((demo / "in.yaml").read_text())
    reader = start((demo / "out.yaml").read_text())
    eventually(lambda: "bento_example" in (tmp_path / "0.log").read_text())
    registry.header("bento_example", (demo / "blob_schema.json").read_text())
    blob = first_line(reader)
    assert list(blob) == ["ID", "Name", "Gooeyness", "Bouncing"] and blob["Name"] in ("frosty", "spot", "oodles")


def test_a_branch_decodes_the_key(cluster, registry, start):
    header = registry.header("ids", '{"type": "record", "name": "Id", "fields": [{"name": "id", "type": "long"}]}')
    topic = cluster.topic()
    cluster.send(topic, [{"key": header + avro_long(300), "value": header + avro_long(7)}])
    (example,) = bento.examples("schema_registry_decode")
    ends = f"input: {{kafka: {{addresses: [ TODO ], topics: [{topic}]}}}}\n"
    ends += "output: {stdout: {}, processors: [mapping: 'root = [@kafka_key, this]']}\n"
    assert first_line(start(ends + example)) == ['{"id":300}', {"id": 7}]


def test_the_mirroring_cookbook_keeps_partitions_and_follows_a_pattern(cluster, start):
    parts = bento.blocks("cookbooks/kafka_topic_mirroring.md", "yaml")
    (reader,) = (part for part in parts if "regexp_topics" in part)
    (writer,) = (part for part in parts if "manual" in part and "output-" in part)
    # The pattern would match the copy's name too, which is on the same cluster here.
    assert yaml.safe_load(reader)["input"]["kafka_franz"]["topics"] == ["foo.*"]
    guard = "pipeline: {processors: [mapping: 'root = if @kafka_topic != \"food\" { deleted() }']}\n"
    source, copy = cluster.topic(3, name="food"), cluster.topic(3, name="output-food")
    cluster.send(source, [{"value": str(partition), "partition": partition} for partition in range(3)])
    start(reader + guard + writer)
    eventually(lambda: cluster.size(copy) == 3)
    assert all(int(message.value()) == message.partition() for message in cluster.messages(copy))


def test_an_output_sets_the_timestamp_and_refuses_a_partition_that_is_no_number(tmp_path, cluster, start):
    topic = cluster.topic(2)
    mapping = 'root.partition = if counter() == 1 { 1 } else { "last" }'
    output = {
        "topic": topic,
        "partitioner": "manual",
        "partition": "${! this.partition }",
        "timestamp_ms": "${! 1000 + 7 }",
    }
    generate = {"mapping": mapping, "count": 2, "interval": ""}
    config = {"input": {"generate": generate}, "output": {"kafka_franz": {"seed_brokers": ["TODO"], **output}}}
    assert start(json.dumps(config)).wait(TIMEOUT) == 1
    assert '"last" is not the number of a partition' in (tmp_path / "0.log").read_text()
    assert [(message.partition(), message.timestamp()[1]) for message in cluster.messages(topic)] == [(1, 1007)]
