"""A topic is mirrored to a second registry, and Confluent's deserializers read it on both sides."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driver import Registry, schemaduct

MONEY = {"type": "record", "name": "Money", "fields": [{"name": "cents", "type": "long"}]}
FIELDS = [
    {"name": "total", "type": "Money"},
    {"name": "note", "type": "string", "default": ""},
    {"name": "tip", "type": ["null", "Money"], "default": None},
]


@pytest.fixture
def target(tmp_path):
    server = Registry(tmp_path)
    # The IDs that the source gives mean other schemas here.
    for size in range(1, 10):
        server.header(f"other-{size}", json.dumps({"type": "fixed", "name": "Other", "size": size}))
    yield server
    server.kill()


def connect(registry):
    return SchemaRegistryClient({"url": registry.url})


def read(cluster, topic, registry):
    """The partition, key and value of each message, in the order of each partition."""
    deserialize = AvroDeserializer(connect(registry))

    def part(message, data, field):
        return deserialize(data, SerializationContext(topic, field, message.headers()))

    return [
        (each.partition(), part(each, each.key(), MessageField.KEY), part(each, each.value(), MessageField.VALUE))
        for each in sorted(cluster.messages(topic), key=lambda each: (each.partition(), each.offset()))
    ]


def test_three_versions_with_references_read_the_same_behind_a_second_registry(cluster, registry, target):
    topic, mirror, client = cluster.topic(2), cluster.topic(2), connect(registry)
    client.register_schema("money", Schema(json.dumps(MONEY), "AVRO"))
    versions = [
        Schema(
            json.dumps({"type": "record", "name": "Order", "fields": FIELDS[:count]}),
            "AVRO",
            [SchemaReference("Money", "money", 1)],
        )
        for count in (1, 2, 3)
    ]
    for schema in versions:
        client.register_schema(f"{topic}-value", schema)

    write_key, messages, expected = AvroSerializer(client, '"long"'), [], []
    # The newest version comes first, and every other message has its schema's GUID in a header.
    for n in range(12):
        count, headers = 3 - n % 3, []
        value = dict(list({"total": {"cents": 2**62 + n}, "note": "é", "tip": {"cents": n}}.items())[:count])
        settings = {"schema.id.serializer": header_schema_id_serializer} if n % 2 else {}
        write = AvroSerializer(client, versions[count - 1], conf=settings)
        key = write_key(n, SerializationContext(topic, MessageField.KEY))
        frame = write(value, SerializationContext(topic, MessageField.VALUE, headers))
        assert len(headers) == n % 2
        messages.append({"key": key, "value": frame, "headers": headers, "partition": n // 7})
        expected.append((n // 7, n, value))
    cluster.send(topic, [*messages, {"key": key, "value": None, "partition": 1}])
    expected.append((1, 11, None))

    broker = f"kafka://{cluster.broker.address}"
    ends = [f"{broker}?topic={topic}", f"{broker}?topic={mirror}&partition=source"]
    schemaduct("copy", *ends, "--drain", "--registry", registry.url, "--to-registry", target.url)

    assert read(cluster, mirror, target) == read(cluster, topic, registry) == expected
    for version in (1, 2, 3):
        original, copy = (connect(side).get_version(f"{topic}-value", version) for side in (registry, target))
        assert copy.schema == original.schema and copy.schema_id != original.schema_id
