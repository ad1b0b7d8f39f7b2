"""Every kind of registry, and the ways to choose a subject and its schema."""

import json
import time
from uuid import UUID

import aws
import driver
import pytest
from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from mock_glue import Glue
from mock_registry import MockRegistry
from orders import ORDER, SCHEMAS, avro, in_each_format, record, serializer

from schemaduct import (
    ConfigError,
    Context,
    DecodeError,
    Deserializer,
    NotFoundError,
    Reference,
    Registry,
    Schema,
    SchemaError,
    Serializer,
    UnavailableError,
)

V1, V2 = avro(id="long"), avro(id="long", note=["null", "string"])


@pytest.fixture
def glue(monkeypatch):
    mock = Glue()
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_GLUE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in aws.environment(mock.url).items():
        monkeypatch.setenv(name, value)
    yield f"glue://{aws.REGION}/shop"
    mock.stop()


@pytest.fixture
def apicurio():
    with MockRegistry() as server:
        yield server
        server.shutdown()


def exchange(url, schema, **settings):
    """Gives the frame, which a second client must read in every way."""
    frame = Serializer(Registry(url, **settings), f"orders-{schema.format}", schema=schema)(ORDER)
    other = Registry(url, **settings)
    decode = Deserializer(other)
    assert decode(frame) == json.loads(decode.to_json([frame, frame])[0]) == ORDER
    found = Serializer(other, f"orders-{schema.format}", schema=schema, register=False)
    assert found.from_arrow(decode.to_arrow([frame])) == [frame]
    return frame


@in_each_format
def test_confluents_api(server, schema):
    frame = exchange(server.url, schema)
    assert json.loads(driver.schemaduct("decode", "--registry", server.url, stdin=driver.pack([frame]))) == ORDER


@in_each_format
@pytest.mark.parametrize(("compression", "start"), [("none", b"\x03\x00"), ("zlib", b"\x03\x05")])
def test_glue(glue, schema, compression, start):
    frame = exchange(glue, schema, glue_compression=compression)
    assert frame[:2] == start and UUID(bytes=frame[2:18]) == Registry(glue).version(f"orders-{schema.format}").id


@in_each_format
@pytest.mark.parametrize(("api", "id_bytes", "kind"), [("v2", 8, "global_id"), ("v3", 4, "content_id")])
def test_apicurio(apicurio, schema, api, id_bytes, kind):
    frame = exchange(apicurio.url(api), schema)
    assert frame.startswith(getattr(apicurio.versions[-1], kind).to_bytes(1 + id_bytes))


def test_a_connection_comes_from_a_file_or_from_confluents_dict(server, tmp_path):
    (file := tmp_path / "client.properties").write_text(f"schema.registry.url={server.url}\n")
    version = Registry.from_config(file).register("from-config", V1)
    registry = Registry.from_config({"url": server.url, "basic.auth.user.info": b"me:hunter2"})
    assert registry.version("from-config") == version and "hunter2" not in repr(registry)


@in_each_format
@pytest.mark.parametrize(
    ("arguments", "subject"),
    [
        ({}, "orders-key"),
        ({"strategy": "record"}, "shop.Order"),
        ({"strategy": "topic_record"}, "orders-shop.Order"),
        ({"strategy": "associated"}, "orders-key"),
        ({"subject": confluent.topic_record_subject_name_strategy}, "orders-shop.Order"),
    ],
)
def test_a_strategy_names_the_subject(registry, schema, arguments, subject):
    Serializer(registry, schema=schema, **arguments)(ORDER, SerializationContext("orders", MessageField.KEY))
    assert registry.subjects() == [subject]


def test_each_topic_and_field_has_its_own_schema(registry):
    ids = {
        name: registry.register(name, avro(f"R{n}", id="long")).id
        for n, name in enumerate(["a-key", "a-value", "b-value"])
    }
    encode = Serializer(registry, topic="b")
    for name in [*ids, *ids]:
        assert int.from_bytes(encode({"id": 1}, Context(*name.split("-")))[:5]) == ids[name]
    assert encode({"id": 1}) == encode.serialize("b", [], {"id": 1}) != encode.serialize("a", {"id": 1})
    with pytest.raises(ConfigError, match="nothing names the subject"):
        Serializer(registry)({"id": 1})


def test_a_version_or_an_id_is_kept_and_the_latest_is_followed(registry):
    first = registry.register("s", V1)
    kept = [
        Serializer(registry, "s", version=1),
        Serializer(registry, schema_id=first.id),
        Serializer(registry, "s", refresh=None),
    ]
    following = Serializer(registry, "s", refresh=0)
    frame = following({"id": 1})
    assert [encode({"id": 1}) for encode in kept] == [frame] * 3
    second, deadline = registry.register("s", V2), time.monotonic() + driver.TIMEOUT
    while int.from_bytes(following({"id": 1})[:5]) != second.id:
        assert time.monotonic() < deadline
    assert [encode({"id": 1}) for encode in kept] == [frame] * 3
    assert registry.versions("s") == [1, 2] and registry.look_up("s", V1) == first


def test_references_are_followed(registry):
    registry.register("money", avro("shop.Money", cents="long"))
    schema = Schema(json.dumps(record(total="shop.Money")), references=(Reference("shop.Money", "money", 1),))
    assert Deserializer(registry)(serializer(registry, schema)({"total": {"cents": 5}})) == {"total": {"cents": 5}}


def test_an_id_in_a_header_is_confluents_and_an_outdated_one_is_removed(server):
    registry, context = Registry(server.url), SerializationContext("headers", "value", [("own", b"1")])
    value = {"id": 2**40}
    body = Serializer(registry, schema=V1, id_placement="header")(value, context)
    assert body == driver.avro_long(2**40) and [name for name, _ in context.headers] == ["own", "__value_schema_id"]
    theirs, ours = AvroDeserializer(confluent.SchemaRegistryClient({"url": server.url})), Deserializer(registry)
    assert theirs(body, context) == ours(body, context) == ours.deserialize("headers", context.headers, body) == value
    Serializer(registry, schema=V2)({"id": 1}, context)
    assert context.headers == [("own", b"1")]
    with pytest.raises(ConfigError, match="need a `ctx`"):
        Serializer(registry, "s", schema=V1, id_placement="header")({"id": 1})


def test_each_fault_has_its_own_exception(registry):
    registry.register("s", V1)
    faults = [
        (NotFoundError, "nothing", lambda: Serializer(registry, "nothing")({})),
        (NotFoundError, "s", lambda: Serializer(registry, "s", schema=V2, register=False)({"id": 1})),
        (SchemaError, "ncompatible", lambda: Serializer(registry, "s", schema=avro(id="string"))({"id": ""})),
        (SchemaError, "nope", lambda: Serializer(registry, "s", schema='"nope"')),
        (
            DecodeError,
            "Avro",
            lambda: Deserializer(registry, format="json")(serializer(registry, SCHEMAS["avro"])(ORDER)),
        ),
        (ConfigError, "tls_ca_cert", lambda: Registry("embedded:unused", tls_ca_crt="x")),
        (ConfigError, "must start with", lambda: Registry("ftp://127.0.0.1")),
        (ConfigError, "unions", lambda: Deserializer(registry, unions="some")),
        (ConfigError, "threads", lambda: Deserializer(registry, threads=0)),
        (ConfigError, "errors", lambda: Deserializer(registry).decode_batch([], errors="skip")),
        (ConfigError, "not both", lambda: Serializer(registry, version=1, schema_id=1)),
    ]
    for kind, text, call in faults:
        with pytest.raises(kind, match=text):
            call()
    assert registry.versions("s") == [1]


def test_an_outage_is_no_fault_of_a_message_and_passes(tmp_path):
    server = driver.Registry(tmp_path)
    try:
        known, unknown = (Serializer(Registry(server.url), "s", schema=schema)({"id": 1}) for schema in (V1, V2))
        decode = Deserializer(Registry(server.url, timeout=0.2))
        decode(known)
        server.kill()
        for convert in (decode.decode_batch, decode.to_arrow):
            with pytest.raises(UnavailableError):
                convert([known, unknown], errors="return")
        assert decode(known) == {"id": 1}
        server.start()
        assert decode(unknown) == {"id": 1, "note": None}
    finally:
        server.kill()


def test_a_misspelt_key_of_confluents_client_is_refused(server):
    with pytest.raises(ConfigError, match="basic_auth"):
        Registry.from_config({"url": server.url, "basic_auth": "me:hunter2"})
