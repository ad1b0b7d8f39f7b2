"""A million numbered Avro records go from topic to topic as Protobuf, through every kind of fault.

It takes a few minutes, so it runs only by name: `tests/interop/kafka/soak`.
"""

import time
from random import Random

from clients import Run, eventually, pipeline
from events import PROTO, avro_writer, protobuf_reader

from driver import SEED, latest

RECORDS, SLICE, PARTITIONS = 1_000_000, 100_000, 6


def test_every_number_arrives_in_order(cluster, registry, tmp_path):
    source, copy, random = cluster.topic(PARTITIONS), cluster.topic(PARTITIONS), Random(SEED)
    registry.header("copies", PROTO, "PROTOBUF")
    steps = [("avro.decode", {}), ("protobuf.encode", latest("copies"))]
    pipelines = [
        pipeline(cluster.source(source, start="earliest"), cluster.destination(copy, partition="source"), steps)
    ]
    write, slices = avro_writer(registry), iter(range(0, RECORDS, SLICE))

    def start():
        return Run(tmp_path, pipelines, "--registry", registry.url)

    def next_slice(write):
        first = next(slices)
        return [{"key": b"%d" % n, "value": write(n), "partition": n % PARTITIONS} for n in range(first, first + SLICE)]

    def wait_for_flow():
        enough = cluster.size(copy) + random.randrange(1, SLICE // 10)
        eventually(lambda: cluster.size(copy) >= enough)

    def note(fault):
        print(f"{fault}: {cluster.size(source):,} sent, {cluster.size(copy):,} written")

    for _ in range(5):
        cluster.send(source, next_slice(write))
        with start():
            wait_for_flow()
        note("kill -9")

    cluster.send(source, next_slice(write))
    with start() as run:
        wait_for_flow()
        cluster.broker.kill()
        run.wait_for_log("waiting for Kafka")
        cluster.broker.start()
        note("broker restart")

        # A schema that the pipeline has not seen, so that it needs the registry.
        messages = next_slice(avro_writer(registry, default=""))
        registry.kill()
        cluster.send(source, messages)
        run.wait_for_log(registry.address)
        time.sleep(3)
        note("registry outage")
        registry.start()

        with start() as visitor:
            messages = next_slice(write) + next_slice(write)
            while "reading 3 of 6" not in visitor.log.read_text() and len(messages) > SLICE:
                cluster.send(source, messages[:2000])
                del messages[:2000]
            visitor.wait_for_log("reading 3 of 6")
            note("second instance joined")
            cluster.send(source, messages)
            visitor.stop()
            note("second instance left")
        cluster.send(source, next_slice(write))
        eventually(lambda: cluster.committed(source, source) == RECORDS)
        run.stop()

    read, expected, repeats = protobuf_reader(), list(range(PARTITIONS)), 0
    for message in cluster.messages(copy):
        number, partition = read(message.value()).number, message.partition()
        assert message.key() == b"%d" % number and number % PARTITIONS == partition
        assert number <= expected[partition], f"{number} came before {expected[partition]}"
        if number == expected[partition]:
            expected[partition] += PARTITIONS
        else:
            repeats += 1
    assert sorted(expected) == list(range(RECORDS, RECORDS + PARTITIONS))
    print(f"all {RECORDS:,} arrived in order, and {repeats:,} messages were repeats")
