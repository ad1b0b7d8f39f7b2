"""`cat` and `inspect` with nothing but a team's client.properties, on a topic that holds every kind of message."""

import json
import struct
import subprocess
import time
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, record_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Struct

from driver import BINARY, TIMEOUT, Registry, schemaduct

MESSAGES, HOUR = 90, 3_600_000
CUSTOMER = {"type": "record", "name": "Customer", "fields": [{"name": "id", "type": "long"}]}
FIELDS = [{"name": "n", "type": "int"}, {"name": "customer", "type": CUSTOMER}]
KINDS = ["v1", "v2", "protobuf", "jsonschema", "plain", "text", "tombstone", "cut", "unknown"]


def writers(registry, topic):
    client, context = SchemaRegistryClient({"url": registry.url}), SerializationContext(topic, MessageField.VALUE)
    by_record = {"subject.name.strategy": record_subject_name_strategy}
    note = {"name": "note", "type": "string", "default": ""}
    v1, v2 = (
        AvroSerializer(client, json.dumps({"type": "record", "name": "Order", "fields": fields}))
        for fields in (FIELDS, [*FIELDS, note])
    )
    protobuf = ProtobufSerializer(Struct, client, by_record)
    jsonschema = JSONSerializer(json.dumps({"title": "Refund", "type": "object"}), client, conf=by_record)
    return {
        "v1": lambda value: v1(value, context),
        "v2": lambda value: v2(value, context),
        "protobuf": lambda value: protobuf(ParseDict(value, Struct()), context),
        "jsonschema": lambda value: jsonschema(value, context),
        "plain": lambda value: json.dumps(value, indent=2),
        "text": lambda value: f"order {value['n']}",
        "tombstone": lambda _: None,
        "cut": lambda value: v1(value, context)[:-1],
        "unknown": lambda _: b"\0\0\0\x27\x0f\x02",
    }


@pytest.fixture(scope="module")
def shop(cluster, pems, tmp_path_factory):
    """Message N is of customer N % 4, is in partition N % 2, and was written half an hour short of 90 - N hours ago."""
    folder, topic, now = tmp_path_factory.mktemp("shop"), cluster.topic(2, name="shop.orders"), int(time.time() * 1000)
    registry = Registry(folder)
    write = writers(registry, topic)
    messages = [
        {
            "key": struct.pack(">q", n),
            "value": write[KINDS[n % len(KINDS)]]({"n": n, "customer": {"id": n % 4}}),
            "partition": n % 2,
            "timestamp": now - (MESSAGES - n) * HOUR + HOUR // 2,
        }
        for n in range(MESSAGES)
    ]
    cluster.send(topic, messages)
    (config := folder / "client.properties").write_text(f"""\
bootstrap.servers={cluster.broker.addresses["SASL_SSL"]}
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="me" password="hunter2";
ssl.truststore.type=PEM
ssl.truststore.location={pems / "broker.crt"}
group.id=billing
schema.registry.url={registry.url}
""")
    yield SimpleNamespace(topic=topic, config=config)
    registry.kill()


def cat(shop, *arguments):
    return [json.loads(line) for line in schemaduct("cat", "-F", shop.config, *arguments).splitlines()]


def keys(shop, *arguments):
    return [envelope["key"] for envelope in cat(shop, *arguments, "--key-type", "long")]


def test_cat_shows_the_last_ten(cluster, shop):
    shown = cat(shop, shop.topic, "--last", "10")
    assert [(each["partition"], each["offset"]) for each in shown] == [(n % 2, n // 2) for n in range(80, 90)]
    values = [{"n": n, "customer": {"id": n % 4}} for n in range(81, 86)]
    values[1]["note"] = ""
    assert [each.get("value", "broken") for each in shown] == ["broken", *values, "order 86", None, "broken", "broken"]
    assert [each["schema"]["format"] for each in shown[1:5]] == ["AVRO", "AVRO", "PROTOBUF", "JSON"]
    assert ["error" in each for each in shown] == ["valueBase64" in each for each in shown]
    assert cluster.committed("billing", shop.topic) == 0


def test_cat_finds_a_customers_messages_of_the_last_day(shop):
    found = cat(shop, shop.topic, "--since", "1d", "--where", "value.customer.id == 3")
    assert [each["value"]["n"] for each in found] == [n for n in range(66, 90) if n % 4 == 3 and n % len(KINDS) < 5]


def test_inspect_lists_the_schema_versions_and_the_broken_offsets(shop):
    report = json.loads(schemaduct("inspect", "-F", shop.config, shop.topic, "--json"))
    assert report["messages"] == MESSAGES and [group["messages"] for group in report["values"]] == [10] * len(KINDS)
    schemas = {(each["subject"], each["version"]) for group in report["values"] if (each := group.get("schema"))}
    subject = f"{shop.topic}-value"
    assert schemas == {(subject, 1), (subject, 2), ("google.protobuf.Struct", 1), ("Refund", 1)}
    broken = [place["offset"] * 2 + place["partition"] for each in report["values"] for place in each.get("places", [])]
    assert sorted(broken) == [n for n in range(MESSAGES) if KINDS[n % len(KINDS)] in ("cut", "unknown")]
    table = schemaduct("inspect", "-F", shop.config, shop.topic).decode()
    assert f"{subject} v2 (AVRO, ID 2)" in table and "\n  at 0:4, 0:13, " in table, table


def test_inspect_lists_the_topics(shop):
    topics = json.loads(schemaduct("inspect", "-F", shop.config, "--json"))["topics"]
    assert [(each["messages"], len(each["partitions"])) for each in topics if each["name"] == shop.topic] == [(90, 2)]
    rows = [line.split()[:4] for line in schemaduct("inspect", "-F", shop.config).decode().splitlines()]
    assert [shop.topic, "2", "1", "90"] in rows


def test_cat_reads_ranges_and_patterns(shop):
    assert keys(shop, shop.topic, "--offset", "1:3..5") == [7, 9, 11]
    assert keys(shop, r"^shop\.orders?$", "--partition", "0", "--until", "3h", "--last", "2") == [84, 86]


def test_cat_follows_on_from_the_last_messages(cluster, shop):
    topic = cluster.topic(2)
    cluster.send(topic, [{"value": str(n), "partition": n % 2, "timestamp": 1000 + n} for n in range(6)])
    flags = ["--last", "1", "--follow", "--limit", "4", "--select", "value"]
    command = ["timeout", str(TIMEOUT), BINARY, "cat", "-F", shop.config, topic, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline()) == {"value": "5"}
        cluster.send(topic, [{"value": str(n), "partition": 0} for n in range(6, 10)])
        assert [json.loads(line)["value"] for line in process.stdout] == ["6", "7", "8"]
    assert process.returncode == 0


def test_cat_shows_a_topic_of_dead_letters(cluster, shop, tmp_path):
    dead = cluster.topic()
    flags = ["--drain", "--decode", "--dead-letters", f"kafka:///{dead}", "-F", shop.config]
    schemaduct("copy", f"kafka:///{shop.topic}?partitions=1", tmp_path / "out", *flags)
    shown = cat(shop, dead, "--last", "2", "--since", "1h")
    assert [(each["topic"], each["offset"], each.get("value")) for each in shown] == [
        (shop.topic, 42, {"n": 85, "customer": {"id": 1}}),
        (shop.topic, 44, None),
    ]
    assert "plain JSON" in shown[0]["reason"] and "9999" in shown[1]["reason"]


def test_cat_ends_at_a_wrong_login_or_topic(shop, tmp_path):
    (wrong := tmp_path / "wrong.properties").write_text(shop.config.read_text().replace("hunter2", "hunter3"))
    for config, topic, cause in [(wrong, shop.topic, "Authentication failed"), (shop.config, "nowhere", "nowhere")]:
        done = subprocess.run([BINARY, "cat", "-F", config, topic], capture_output=True, timeout=TIMEOUT, check=False)
        assert (done.returncode, done.stdout) == (1, b"") and cause in done.stderr.decode(), done.stderr


def test_cat_names_the_offsets_that_an_open_transaction_hides(cluster, shop):
    topic = cluster.topic()
    cluster.send(topic, [{"value": "before"}])
    producer = cluster.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b"open")
    producer.flush()
    cluster.send(topic, [{"value": "behind"}])

    def run(*flags):
        command = [BINARY, "cat", "-F", shop.config, topic, "--select", "value", *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=True)

    done = run("--last", "2")
    assert done.stdout == '{"value":"before"}\n' and f"{topic} 0:1..2 cannot be read" in done.stderr, done.stderr
    assert run("--offset", "0:0").stderr == ""
    producer.abort_transaction()


def test_copy_logs_in_to_its_destination_with_a_second_file(cluster, shop, tmp_path):
    topic = cluster.topic()
    (target := tmp_path / "target.properties").write_text(f"""\
bootstrap.servers={cluster.broker.addresses["SASL_PLAINTEXT"]}
security.protocol=SASL_PLAINTEXT
sasl.mechanism=PLAIN
sasl.username=me
sasl.password=hunter2
""")
    ends = [f"kafka:///{shop.topic}", f"kafka:///{topic}"]
    schemaduct("copy", *ends, "--last", "3", "-F", shop.config, "--to-config", target)
    assert keys(shop, topic) == [87, 88, 89]
