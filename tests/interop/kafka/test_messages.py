"""What goes from topic to topic, as Confluent's client sees it."""

import subprocess
from pathlib import Path

import pytest
from clients import drain, file, pipeline
from events import PROTO, avro_writer, protobuf_reader

from driver import latest


def parts(message):
    return message.partition(), message.key(), message.value(), message.timestamp(), message.headers()


def segment(cluster, topic, partition):
    """The first of the files in which the broker keeps a partition."""
    return min((cluster.broker.log.parent / "data" / f"{topic}-{partition}").glob("*.log"))


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def test_messages_pass_through_in_every_compression(cluster, tmp_path):
    headers = [("a", b"\xff\0"), ("null", None), ("a", b"2"), ("empty", b"")]
    messages = [
        {"key": b"\0\xfe", "value": b"\xff\n" * 5000, "headers": headers, "timestamp": 1_700_000_000_123},
        {"key": b"tombstone", "value": None, "timestamp": 1},
        {"key": b"", "value": b""},
    ]
    copies = {}
    for compression in ("none", "gzip", "snappy", "lz4", "zstd"):
        source, _ = copies[compression] = cluster.topic(2), cluster.topic(2)
        cluster.send(source, [{**message, "partition": 1} for message in messages], {"compression.type": compression})
    pipelines = [
        pipeline(cluster.source(source), cluster.destination(copy, compression=compression, partition="source"))
        for compression, (source, copy) in copies.items()
    ]
    drain(tmp_path, pipelines)
    for compression, (source, copy) in copies.items():
        assert list(map(parts, cluster.messages(copy))) == list(map(parts, cluster.messages(source)))
        codec = segment(cluster, copy, 1).read_bytes()[22] & 7
        assert list(copies)[codec] == compression


def test_keys_are_partitioned_as_java_does(cluster, tmp_path):
    keys = ["", *(f"key{'x' * (n % 7)}{n}" for n in range(300))]
    source, copy = cluster.topic(), cluster.topic(7)
    cluster.send(source, [{"key": key, "value": b""} for key in keys])
    drain(tmp_path, [pipeline(cluster.source(source), cluster.destination(copy))])
    java = subprocess.check_output([*cluster.broker.java, Path(__file__).with_name("Partitions.java"), "7", *keys])
    expected = dict(zip(keys, map(int, java.split()), strict=True))
    assert {message.key().decode(): message.partition() for message in cluster.messages(copy)} == expected


def test_keys_can_be_partitioned_as_sarama_does(cluster, tmp_path):
    source, copy = cluster.topic(7), cluster.topic(7)
    cluster.send(source, [{"key": f"key{n}", "value": b""} for n in range(300)], {"partitioner": "fnv1a"})
    drain(tmp_path, [pipeline(cluster.source(source), cluster.destination(copy, partition="fnv1a"))])
    expected, found = ({m.key(): m.partition() for m in cluster.messages(topic)} for topic in (source, copy))
    assert found == expected


def test_avro_becomes_protobuf(cluster, registry, tmp_path):
    source, copy, write, read = cluster.topic(), cluster.topic(), avro_writer(registry), protobuf_reader()
    registry.header("whole", PROTO, "PROTOBUF")
    cluster.send(source, [{"value": write(2**53 + 1, "é")}, {"key": b"gone", "value": None}])
    steps = [("avro.decode", {}), ("protobuf.encode", latest("whole"))]
    drain(tmp_path, [pipeline(cluster.source(source), cluster.destination(copy), steps)], "--registry", registry.url)
    event, tombstone = (read(message.value()) for message in cluster.messages(copy))
    assert (event.number, event.note, tombstone) == (2**53 + 1, "é", None)


def test_weaker_acknowledgements_still_deliver_in_order(cluster, tmp_path):
    lines = [b"%d" % n for n in range(20_000)]
    (tmp_path / "in").write_bytes(b"\n".join(lines))
    topics = {acks: cluster.topic() for acks in ("one", "none")}
    drain(tmp_path, [pipeline(file(tmp_path / "in"), cluster.destination(t, acks=acks)) for acks, t in topics.items()])
    for topic in topics.values():
        assert [message.value() for message in cluster.messages(topic)] == lines


@pytest.mark.parametrize("before", [0, 1, 3])
def test_a_message_too_large_for_the_topic_stops_what_follows(cluster, tmp_path, before):
    source, copy = cluster.topic(), cluster.topic(config={"max.message.bytes": "10000"})
    values = [*[b"w" * 200] * before, b"x" * 19_800, *[b"y" * 200] * 10]
    cluster.send(source, [{"value": value} for value in values])
    destination = cluster.destination(copy, compression="none", batchBytes=20_000)
    log = drain(tmp_path, [pipeline(cluster.source(source), destination)], status=1)
    assert "too large" in log and "max.message.bytes" in log and copy in log
    assert [message.value() for message in cluster.messages(copy)] == values[:before]
    assert cluster.committed(source, source) <= before


def test_a_large_message_passes_once_it_is_allowed(cluster, tmp_path):
    source, copy = (cluster.topic(config={"max.message.bytes": str(30 << 20)}) for _ in range(2))
    value = bytes(range(256)) * (20 << 12)
    cluster.send(source, [{"value": value}], {"message.max.bytes": 30 << 20})
    drain(tmp_path, [pipeline(cluster.source(source), cluster.destination(copy, batchBytes="30MiB"))])
    assert [message.value() == value for message in cluster.messages(copy)] == [True]


def test_a_corrupt_batch_is_not_skipped(cluster, tmp_path):
    source, copy = cluster.topic(), cluster.topic()
    for value in (b"before", b"intact", b"after"):
        cluster.send(source, [{"value": value}])
    with segment(cluster, source, 0).open("r+b") as log:
        log.seek(log.read().index(b"intact"))
        log.write(b"broken")
    assert "CRC" in drain(tmp_path, [pipeline(cluster.source(source), cluster.destination(copy))], status=1)
    assert [message.value() for message in cluster.messages(copy)] == [b"before"]
    assert cluster.committed(source, source) == 1


def test_a_header_name_that_is_not_text_is_named(cluster, tmp_path):
    source = cluster.topic()
    # The client will not write one, so it is put into the broker's file. A batch's checksum covers all that follows it.
    cluster.send(source, [{"value": b"a", "headers": [("name", b"")]}])
    with segment(cluster, source, 0).open("r+b") as log:
        covered = log.read()[21:].replace(b"name", b"\xff" * 4)
        log.seek(17)
        log.write(crc32c(covered).to_bytes(4) + covered)
    log = drain(tmp_path, [pipeline(cluster.source(source), file(tmp_path / "out"))], status=1)
    assert '"Partition":0,"Offset":0}: the name of a header is not UTF-8' in log
    assert cluster.committed(source, source) == 0


def test_a_missing_topic_or_partition_is_named(cluster, tmp_path):
    source, narrow = cluster.topic(2), cluster.topic()
    cluster.send(source, [{"value": b"a", "partition": 1}])
    cases = {
        "topic absent: it does not exist": (cluster.source("absent"), cluster.destination(narrow)),
        "topic absent: it does not exist, and was not": (cluster.source(source), cluster.destination("absent")),
        "it has no partition 1": (cluster.source(source), cluster.destination(narrow, partition="source")),
    }
    for cause, ends in cases.items():
        assert cause in drain(tmp_path, [pipeline(*ends)], status=1)
    assert cluster.committed(source, source) == 0
