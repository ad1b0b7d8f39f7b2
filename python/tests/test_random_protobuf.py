"""Random Protobuf schemas and messages, judged by Python's protobuf and by Confluent's classes."""

import json
from datetime import UTC
from random import Random

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from driver import SEED
from google.protobuf import json_format, message_factory
from orders import same
from protobuf_peer import canonical, protoc
from random_messages import fill, is_map
from random_protos import File

from schemaduct import Deserializer, NanoDatetime, Registry, Serializer

CASES, MESSAGES = 30, 6


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each has the name of its package, its text, and its messages."""
    folder, random = tmp_path_factory.mktemp("protos"), Random(SEED)
    texts = {f"case{n}": File(random, f"case{n}").text for n in range(CASES)}
    for name, text in texts.items():
        (folder / f"{name}.proto").write_text(text)
    files = protoc([folder], [f"{name}.proto" for name in texts], folder / "set")
    classes = message_factory.GetMessages(files.values())
    return [
        (name, text, [fill(classes[f"{name}.M{random.randrange(3)}"](), random) for _ in range(MESSAGES)])
        for name, text in texts.items()
    ]


def expected(message):
    descriptor = message.DESCRIPTOR
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if descriptor.full_name == "google.protobuf.Timestamp":
        moment = message.ToDatetime(UTC)
        if message.nanos % 1000:
            moment = NanoDatetime.combine(moment.date(), moment.timetz())
            moment.nanosecond = message.nanos % 1000
        return moment
    if descriptor.file.package == "google.protobuf":
        return json_format.MessageToDict(message)
    present = [field for field in descriptor.fields if not field.has_presence or message.HasField(field.name)]
    return {field.name: expected_field(getattr(message, field.name), field) for field in present}


def expected_field(value, field):
    if is_map(field):
        values = field.message_type.fields[1]
        return {key if isinstance(key, str) else json.dumps(key): expected_value(value[key], values) for key in value}
    return [expected_value(item, field) for item in value] if field.is_repeated else expected_value(value, field)


def expected_value(value, field):
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return expected(value) if field.message_type else value


def test_values_are_those_of_pythons_protobuf_and_encode_back(cases, registry):
    decode = Deserializer(registry)
    for name, text, messages in cases:
        registry.register(name, text, format="protobuf")
        for message in messages:
            encode = Serializer(registry, name, message=message.DESCRIPTOR.full_name)
            prefix = encode({})
            value = decode(prefix + message.SerializeToString())
            assert same(value, expected(message)), text
            assert canonical(message.FromString(encode(value).removeprefix(prefix))) == canonical(message), text


def test_bytes_go_both_ways_with_confluents_classes(cases, server):
    client, registry = SchemaRegistryClient({"url": server.url}), Registry(server.url)
    decode = Deserializer(registry)
    # Confluent's serializer registers a descriptor, which is slower than text.
    for name, text, messages in cases[: CASES // 3]:
        context = SerializationContext(name, "value")
        for message in messages:
            theirs = ProtobufSerializer(type(message), client)(message, context)
            value = decode(theirs, context)
            assert same(value, expected(message)), text
            ours = Serializer(registry, message=message.DESCRIPTOR.full_name)(value, context)
            assert canonical(ProtobufDeserializer(type(message))(ours, context)) == canonical(message), text
