"""Looking at topics and filling them, with Confluent's client and serializers on the other side."""

import json

from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from events import PROTO, avro_writer, protobuf_reader

from driver import TIMEOUT, schemaduct

NOON = 1_728_043_200_000
KEY = json.dumps({"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]})
KEYS = SerializationContext("events", MessageField.KEY)


def url(cluster, topic, query=""):
    return f"kafka://{cluster.broker.address}?topic={topic}{query}"


def numbered(numbers):
    return [{"value": b"%d" % number} for number in numbers]


def numbers(*arguments):
    return [int(line) for line in schemaduct("copy", *arguments).splitlines()]


def test_the_last_ten_messages_with_keys_and_values_decoded(cluster, registry):
    topic, value = cluster.topic(3), avro_writer(registry)
    key = AvroSerializer(SchemaRegistryClient({"url": registry.url}), KEY)
    # The partitions fill unevenly, and the last has nothing recent.
    places = [2] * 20 + [int(n % 3 == 0) for n in range(30)]
    messages = [
        {"key": key({"id": n}, KEYS), "value": value(2**62 + n, "é"), "partition": place, "timestamp": NOON + n}
        for n, place in enumerate(places)
    ]
    messages[-1] |= {"value": None, "headers": [("reason", b"gone")]}
    cluster.send(topic, messages)

    flags = ["--last", "10", "--decode", "--envelope", "--registry", registry.url]
    shown = schemaduct("copy", "--from", url(cluster, topic), "--to", "-", *flags)

    def schema(subject):
        latest = SchemaRegistryClient({"url": registry.url}).get_latest_version(subject)
        return {"id": latest.schema_id, "format": "AVRO", "subject": subject, "version": latest.version}

    expected = [
        {
            "key": {"id": n},
            "value": {"number": 2**62 + n, "note": "é"},
            "headers": [],
            "topic": topic,
            "partition": places[n],
            "offset": places[:n].count(places[n]),
            "timestamp": NOON + n,
            "keySchema": schema("events-key"),
            "schema": schema("events-value"),
        }
        for n in range(40, 50)
    ]
    expected[-1] |= {"value": None, "headers": [{"key": "reason", "value": "gone"}]}
    del expected[-1]["schema"]
    assert [json.loads(line) for line in shown.splitlines()] == expected


def test_the_last_messages_are_counted_past_markers_and_aborted_transactions(cluster):
    topic = cluster.topic(2)
    producer = cluster.producer({"transactional.id": topic})
    producer.init_transactions()
    for first, count, end in [
        (0, 3, "commit"),
        (100, 50, "abort"),
        (3, 1, "commit"),
        (4, 1, "commit"),
        (200, 50, "abort"),
    ]:
        producer.begin_transaction()
        for n in range(first, first + count):
            producer.produce(topic, b"%d" % n, partition=n % 2, timestamp=NOON + n)
        producer.flush()
        getattr(producer, f"{end}_transaction")()
    for count in (1, 4, 9):
        assert numbers(url(cluster, topic), "-", "--last", str(count)) == [0, 1, 2, 3, 4][-count:]
    assert sorted(numbers(url(cluster, topic, "&start=-2"), "-", "--drain")) == [1, 2, 3, 4]


def test_typed_events_are_produced_with_keys(cluster, registry):
    topic = cluster.topic(4)
    registry.header("typed-key", KEY)
    registry.header("typed-value", PROTO, "PROTOBUF")
    events = [{"key": {"id": n % 7}, "value": {"number": 2**62 + n}, "headers": {"n": str(n)}} for n in range(100)]
    events.append({"key": {"id": 0}, "value": None, "timestamp": "2024-10-04T12:00:00Z"})
    flags = ["--envelope", "--encode", "typed-value", "--encode-key", "typed-key", "--registry", registry.url]
    schemaduct("copy", "-", url(cluster, topic), *flags, stdin="\n".join(map(json.dumps, events)).encode())

    key, value = AvroDeserializer(SchemaRegistryClient({"url": registry.url})), protobuf_reader()
    messages = list(cluster.messages(topic))
    found = sorted((value(m.value()).number, key(m.key(), KEYS), m.headers()) for m in messages if m.value())
    assert found == [(2**62 + n, {"id": n % 7}, [("n", b"%d" % n)]) for n in range(100)]
    assert [(key(m.key(), KEYS), m.timestamp()[1]) for m in messages if m.value() is None] == [({"id": 0}, NOON)]
    assert len({(m.key(), m.partition()) for m in messages}) == 7


def test_a_topic_is_copied_unchanged_directly_and_through_envelopes(cluster, tmp_path):
    original, direct, restored = (cluster.topic(2) for _ in range(3))
    payloads = [None, b"", b"text", b'{"a": 1}', b"two\nlines", bytes(range(256))]
    headers = [("a", b"1"), ("a", None), ("b", b"\xff")]
    messages = [
        {"key": key, "value": value, "headers": headers[: n % 4], "partition": n % 2, "timestamp": NOON + n}
        for n, (key, value) in enumerate((key, value) for key in payloads for value in payloads)
    ]
    cluster.send(original, messages)
    schemaduct("copy", url(cluster, original), url(cluster, direct, "&partition=source"), "--drain")
    schemaduct("copy", url(cluster, original), tmp_path / "dump", "--drain", "--envelope")
    schemaduct("copy", tmp_path / "dump", url(cluster, restored, "&partition=source"), "--envelope")

    def contents(topic):
        all = cluster.messages(topic)
        return {(m.partition(), m.offset()): (m.key(), m.value(), m.headers(), m.timestamp()) for m in all}

    assert contents(original) == contents(direct) == contents(restored)


def test_a_file_gives_no_key_and_a_copy_that_works_says_nothing(cluster, start, tmp_path):
    topic = cluster.topic()
    (tmp_path / "in").write_text("a\nb\n")
    assert start(tmp_path / "in", f"kafka://{cluster.broker.address}/{topic}").wait() == ""
    assert [(m.key(), m.value()) for m in cluster.messages(topic)] == [(None, b"a"), (None, b"b")]


def test_without_a_group_nothing_is_joined_or_committed(cluster):
    topic = cluster.topic()
    cluster.send(topic, numbered(range(5)))
    groups = {group.group_id for group in cluster.admin.list_consumer_groups().result().valid}
    for _ in range(2):
        assert numbers(url(cluster, topic), "-", "--drain") == [0, 1, 2, 3, 4]
    assert numbers(url(cluster, topic, "&start=-2"), "-", "--drain") == [3, 4]
    assert numbers(url(cluster, topic), "-", "--last", "9") == [0, 1, 2, 3, 4]
    assert numbers(url(cluster, cluster.topic()), "-", "--last", "9") == []
    assert {group.group_id for group in cluster.admin.list_consumer_groups().result().valid} == groups
    assert cluster.committed("copy:from", topic) == 0
    assert numbers(url(cluster, topic, "&joinGroup=true"), "-", "--drain") == [0, 1, 2, 3, 4]
    assert cluster.committed("copy:from", topic) == 5


def test_a_group_goes_on_where_a_limit_ended(cluster):
    topic = cluster.topic()
    cluster.send(topic, numbered(range(10)))
    source = url(cluster, topic, "&group_id=limited")
    assert numbers(source, "-", "--limit", "3") == [0, 1, 2]
    assert numbers(source, "-", "--drain") == [3, 4, 5, 6, 7, 8, 9]


def test_a_session_timeout_is_found_that_the_broker_allows(cluster, start):
    topic = cluster.topic()
    cluster.send(topic, numbered([1]))
    source = url(cluster, topic, "&group_id=patient")
    assert numbers(source, "-", "--drain") == [1]
    hasty = start(f"{source}&sessionTimeout=10s", "-", "--drain")
    hasty.wait_for_log("`group.min.session.timeout.ms`")
    assert hasty.process.wait(TIMEOUT) == 1


def test_a_user_who_may_use_no_group_logs_in_from_the_url_or_the_environment(cluster, monkeypatch):
    topic, address = cluster.topic(), cluster.broker.addresses["SASL_PLAINTEXT"]
    cluster.send(topic, numbered([1]))
    rule = AclBinding(
        ResourceType.GROUP, "*", ResourcePatternType.LITERAL, "User:me", "*", AclOperation.ALL, AclPermissionType.DENY
    )
    cluster.admin.create_acls([rule])[rule].result()
    query = f"topic={topic}&saslMechanism=PLAIN"
    assert numbers(f"kafka://me:p@ss%2Fword@{address}?{query}", "-", "--drain") == [1]
    monkeypatch.setenv("SCHEMADUCT_FROM_SASL_PASSWORD", "p@ss/word")
    assert numbers(f"kafka://_/?url={address}&{query}&username=me", "-", "--drain") == [1]
