"""Confluent's Python serializers and deserializers, with our registry, `decode` and `encode`."""

import datetime
import decimal
import importlib
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driver import pack, schemaduct, unpack
from envelopes import Message, decode, encode

PROTOS = Path(__file__).parent / "protos"
LOOK_UP = {"auto.register.schemas": False}
PLACED = datetime.datetime(2024, 10, 4, 12, 0, 0, 250000, datetime.UTC)
MONEY = {
    "type": "record",
    "name": "shop.Money",
    "fields": [{"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}],
}
PARCEL = {"type": "record", "name": "Parcel", "fields": [{"name": "barcode", "type": "bytes"}]}
ORDER = {
    "type": "record",
    "name": "shop.Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "fees", "type": {"type": "map", "values": "shop.Money"}},
        {"name": "parcel", "type": ["null", PARCEL], "default": None},
    ],
}


@dataclass
class Avro:
    topic: str
    schema: Schema
    value: object
    json: str

    def serializer(self, client, settings):
        return AvroSerializer(client, self.schema, conf=settings)

    def deserializer(self, client):
        return AvroDeserializer(client)

    def encode_flags(self):
        return []


class Json(Avro):
    def serializer(self, client, settings):
        return JSONSerializer(self.schema, client, conf=settings, json_encode=partial(json.dumps, separators=",:"))

    def deserializer(self, client):
        return JSONDeserializer(None, schema_registry_client=client)


@dataclass
class Protobuf:
    topic: str
    value: object
    json: str

    def serializer(self, client, settings):
        return ProtobufSerializer(type(self.value), client, settings)

    def deserializer(self, client):
        return ProtobufDeserializer(type(self.value), schema_registry_client=client)

    def encode_flags(self):
        return ["--message", self.value.DESCRIPTOR.full_name]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    files = [path.relative_to(PROTOS) for path in PROTOS.rglob("*.proto")]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--python_out={folder}", *files], cwd=PROTOS, check=True
    )
    sys.path.append(str(folder))
    return importlib.import_module("shop.order_pb2")


def connect(registry):
    """A client with nothing cached."""
    return SchemaRegistryClient({"url": registry.url})


def avro_samples(registry):
    connect(registry).register_schema("money", Schema(json.dumps(MONEY), "AVRO"))
    order = Schema(json.dumps(ORDER), "AVRO", [SchemaReference("shop.Money", "money", 1)])
    fees = {"né": {"amount": decimal.Decimal("-12.30")}}
    return [
        Avro(
            "avro-order",
            order,
            {"id": 2**53 + 1, "placed": PLACED, "fees": fees, "parcel": {"barcode": b"\0\xff"}},
            '{"id":9007199254740993,"placed":"2024-10-04T12:00:00.250Z","fees":{"né":{"amount":"-12.30"}},'
            '"parcel":{"barcode":"AP8="}}',
        ),
        Avro("avro-string", Schema('{"type":"string"}', "AVRO"), "key", '"key"'),
        Avro("avro-bytes", Schema('{"type":"bytes"}', "AVRO"), b"\0\xff", '"AP8="'),
    ]


def protobuf_samples(shop, prefix):
    price = {"currency": "EUR", "cents": -(2**63)}
    order = shop.Order(fees={"post": price}, lines=[{"sku": "é", "price": price}], placed=PLACED, parcel={})
    price_json = '{"currency":"EUR","cents":-9223372036854775808}'
    order_json = (
        f'{{"fees":{{"post":{price_json}}},"lines":[{{"sku":"é","price":{price_json}}}],'
        '"placed":"2024-10-04T12:00:00.250Z","parcel":{}}'
    )
    return [
        Protobuf(f"{prefix}-ping", shop.Ping(sequence=2**64 - 1), '{"sequence":18446744073709551615}'),
        Protobuf(f"{prefix}-order", order, order_json),
        Protobuf(f"{prefix}-parcel", shop.Order.Parcel(label={}), '{"label":{}}'),
        Protobuf(f"{prefix}-label", shop.Order.Parcel.Label(barcode=b""), '{"barcode":""}'),
    ]


def exchange(registry, sample, settings):
    """Passes a value from their serializer to `decode`, and from `encode` to their deserializer. Returns the frame."""
    context = SerializationContext(sample.topic, MessageField.VALUE)
    frame = sample.serializer(connect(registry), settings)(sample.value, context)
    lines = schemaduct("decode", "--registry", registry.url, stdin=pack([frame, None]))
    assert lines.decode().splitlines() == [sample.json, "null"]

    flags = ["--registry", registry.url, "--subject", f"{sample.topic}-value", *sample.encode_flags()]
    frames = unpack(schemaduct("encode", *flags, stdin=lines))
    assert [sample.deserializer(connect(registry))(each, context) for each in frames] == [sample.value, None]
    assert frames == [frame, None]
    return frame


def test_frames_pass_both_ways_before_and_after_a_kill(registry, shop):
    samples = avro_samples(registry) + protobuf_samples(shop, "theirs")
    before = [exchange(registry, sample, {}) for sample in samples]
    registry.kill()
    registry.start()
    # At first without registering, so that only what was stored before can answer.
    for settings in (LOOK_UP, {}):
        assert [exchange(registry, sample, settings) for sample in samples] == before
    client = connect(registry)
    assert [client.get_versions(f"{sample.topic}-value") for sample in samples] == [[1]] * len(samples)


def test_a_guid_in_a_header_passes_both_ways(registry, shop):
    in_json = Json("header-json", Schema('{"title":"Id","required":["id"]}', "JSON"), {"id": 7}, '{"id":7}')
    for sample in [*avro_samples(registry), *protobuf_samples(shop, "header"), in_json]:
        context = SerializationContext(sample.topic, MessageField.VALUE, [])
        serializer = sample.serializer(connect(registry), {"schema.id.serializer": header_schema_id_serializer})
        theirs = Message(serializer(sample.value, context), context.headers)
        value = decode(theirs, "--registry", registry.url)
        assert value == json.loads(sample.json)

        flags = ["--registry", registry.url, "--schema-id-placement", "header", *sample.encode_flags()]
        ours = encode(value, f"{sample.topic}-value", *flags)
        assert ours == theirs
        # Their deserializers refuse data that is no longer than a prefix, even where it has none.
        if len(ours.value) > 5:
            context = SerializationContext(sample.topic, MessageField.VALUE, ours.headers)
            assert sample.deserializer(connect(registry))(ours.value, context) == sample.value


def test_their_serializer_uses_the_proto_text_that_we_registered(registry, shop):
    for sample in protobuf_samples(shop, "ours"):
        subject = f"{sample.topic}-value"
        schemaduct("registry", "add", "--registry", registry.url, subject, PROTOS / "shop/order.proto")
        frame = exchange(registry, sample, LOOK_UP)
        # With this setting, their serializer cannot find a nested message in any registry's schema.
        if sample.value.DESCRIPTOR.containing_type is None:
            assert exchange(registry, sample, {**LOOK_UP, "use.latest.version": True}) == frame


def test_their_client_understands_our_refusals(registry):
    client = connect(registry)
    client.register_schema("count", Schema('"long"', "AVRO"))
    for call, expected in [
        (lambda: client.register_schema("count", Schema('"int"', "AVRO")), (409, 409)),
        (lambda: client.register_schema("count", Schema('"Missing"', "AVRO")), (422, 42201)),
        (lambda: client.get_latest_version("absent"), (404, 40401)),
        (lambda: client.get_schema(10**6), (404, 40403)),
    ]:
        with pytest.raises(SchemaRegistryError) as raised:
            call()
        assert (raised.value.http_status_code, raised.value.error_code) == expected
