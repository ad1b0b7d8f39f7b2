"""`schemaduct.confluent` beside the classes that it stands in for, through Confluent's own client."""

import inspect
import json
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from types import SimpleNamespace

import pytest
from confluent_kafka import schema_registry as sr
from confluent_kafka.schema_registry import avro, json_schema
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError

from schemaduct import SchemaError
from schemaduct import confluent as ours

theirs = SimpleNamespace(**{name: getattr(avro if "Avro" in name else json_schema, name) for name in ours.__all__})
TOPICS = count()


def record(name, *fields, namespace="shop"):
    fields = [dict(zip(("name", "type", "default"), field, strict=False)) for field in fields]
    return {"type": "record", "name": name, "namespace": namespace, "fields": fields}


ORDER = json.dumps(
    record(
        "Order",
        ("id", "long"),
        ("total", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}),
        ("at", {"type": "long", "logicalType": "timestamp-micros"}),
        ("born", {"type": "int", "connect.name": "io.debezium.time.Date"}),
        ("paid", ["null", record("Card", ("last", "string")), record("Cash", ("last", "string"))], None),
    )
)
AN_ORDER = {"id": 7, "total": Decimal("12.30"), "at": datetime(2026, 1, 2, tzinfo=UTC), "born": 3656, "paid": None}
V1, V2 = (json.dumps(record("User", ("name", "string"), *more)) for more in ([], [("age", "int", -1)]))
USER = json.dumps(
    {
        "title": "User",
        "type": "object",
        "properties": {"name": {"type": "string"}, "score": {"type": "number", "minimum": 0}},
        "required": ["name"],
    }
)
A_USER = {"name": "Zoë", "score": 0.1, "more": [1, 2**70, None]}
FORMATS = pytest.mark.parametrize(("kind", "schema", "value"), [("Avro", ORDER, AN_ORDER), ("JSON", USER, A_USER)])


@pytest.fixture
def client(server):
    with sr.SchemaRegistryClient({"url": server.url}) as client:
        yield client


@pytest.fixture
def ctx():
    return SerializationContext(f"topic{next(TOPICS)}", MessageField.VALUE, [])


def make(module, name, client, schema=None, **arguments):
    return getattr(module, name)(schema_registry_client=client, schema_str=schema, **arguments)


def assert_alike(kind, client, ctx, schema, value, reader=None, write=None, read=None):
    """Both write the same bytes and headers, and read the same value from them, which is returned."""
    written = []
    for module in (ours, theirs):
        own = SerializationContext(ctx.topic, ctx.field, [])
        written.append((make(module, f"{kind}Serializer", client, schema, **write or {})(value, own), own.headers))
    assert written[0] == written[1]
    data, ctx.headers = written[0]
    got, expected = (make(m, f"{kind}Deserializer", client, reader, **read or {})(data, ctx) for m in (ours, theirs))
    assert repr(got) == repr(expected)
    return got


@pytest.mark.parametrize("name", ours.__all__)
def test_the_arguments_are_the_same(name):
    def arguments(module):
        return [(p.name, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()]

    assert arguments(ours) == arguments(theirs)


@FORMATS
@pytest.mark.parametrize(
    ("conf", "subject"),
    [
        ({}, "{topic}-value"),
        ({"normalize.schemas": True, "subject.name.strategy.type": "topic"}, "{topic}-value"),
        ({"subject.name.strategy.type": "RECORD"}, "{name}"),
        ({"subject.name.strategy": sr.topic_record_subject_name_strategy}, "{topic}-{name}"),
        ({"subject.name.strategy": lambda ctx, name: f"{name}.{ctx.topic}"}, "{name}.{topic}"),
        ({"schema.id.serializer": sr.header_schema_id_serializer}, "{topic}-value"),
    ],
)
def test_bytes_subjects_and_values_are_the_same(client, ctx, kind, schema, value, conf, subject):
    make(ours, f"{kind}Serializer", client, schema, conf=conf)(value, ctx)
    assert subject.format(topic=ctx.topic, name="shop.Order" if kind == "Avro" else "User") in client.get_subjects()
    assert assert_alike(kind, client, ctx, schema, value, write={"conf": conf}) == value


@pytest.mark.parametrize(("schema", "value"), [('"string"', "é"), ('"bytes"', b"\0\1"), ('["null", "long"]', 5)])
def test_keys_of_primitive_schemas(client, ctx, schema, value):
    ctx.field = MessageField.KEY
    assert assert_alike("Avro", client, ctx, schema, value) == value
    assert f"{ctx.topic}-key" in client.get_subjects()


@FORMATS
def test_the_mock_client_and_tombstones(ctx, kind, schema, value):
    client = sr.SchemaRegistryClient.new_client({"url": "mock://"})
    assert assert_alike(kind, client, ctx, schema, value) == value
    assert assert_alike(kind, client, ctx, schema, None) is None


def test_record_names_choose_and_show_a_branch(client, ctx):
    order = {**AN_ORDER, "paid": ("shop.Cash", {"last": "x"})}
    assert assert_alike("Avro", client, ctx, ORDER, order, read={"return_record_name": True}) == order


def test_objects_go_through_to_dict_and_from_dict(client, ctx):
    @dataclass
    class User:
        name: str

    write, read = {"to_dict": lambda user, _: asdict(user)}, {"from_dict": lambda fields, _: User(**fields)}
    assert assert_alike("Avro", client, ctx, V1, User("a"), write=write, read=read) == User("a")


def test_references(client, ctx):
    client.register_schema("card", sr.Schema(json.dumps(record("Card", ("last", "string")))))
    wallet = sr.Schema(json.dumps(record("Wallet", ("card", "Card"))), "AVRO", [sr.SchemaReference("shop.Card", "card", 1)])
    assert_alike("Avro", client, ctx, wallet, {"card": {"last": "1"}}, reader=wallet)
    client.register_schema("user.json", sr.Schema(USER, "JSON"))
    users = sr.Schema('{"items": {"$ref": "user.json"}}', "JSON", [sr.SchemaReference("user.json", "user.json", 1)])
    ctx.topic += "-json"
    assert_alike("JSON", client, ctx, users, [A_USER], reader=users)


@pytest.mark.parametrize("strategy", ["TOPIC", "TOPIC_RECORD"])
def test_versions_other_than_the_given_one(client, ctx, strategy):
    subject = f"{ctx.topic}-{'value' if strategy == 'TOPIC' else 'shop.User'}"
    first, _ = (client.register_schema(subject, sr.Schema(text)) for text in (V1, V2))
    named = {"subject.name.strategy.type": strategy}
    existing, latest = {**named, "auto.register.schemas": False}, {**named, "use.latest.version": True}
    old, new = {"name": "a"}, {"name": "a", "age": -1}
    assert assert_alike("Avro", client, ctx, V1, old, write={"conf": existing}) == old
    assert assert_alike("Avro", client, ctx, V1, old, write={"conf": existing | latest}) == new
    assert assert_alike("Avro", client, ctx, V2, old, write={"conf": existing | {"use.schema.id": first}}) == old
    assert assert_alike("Avro", client, ctx, V1, old, write={"conf": existing}, reader=V2) == new
    assert assert_alike("Avro", client, ctx, V1, old, write={"conf": existing}, read={"conf": latest}) == new


def test_the_latest_version_is_followed_as_the_client_says(server, ctx):
    with sr.SchemaRegistryClient({"url": server.url, "cache.latest.ttl.sec": 1e-9}) as client:
        encode = ours.AvroSerializer(client, conf={"auto.register.schemas": False, "use.latest.version": True})
        for text in (V1, V2):
            schema_id = client.register_schema(f"{ctx.topic}-value", sr.Schema(text))
            assert encode({"name": "a"}, ctx)[1:5] == schema_id.to_bytes(4, "big")


def test_json_is_validated_against_the_given_schema_with_no_client(client, ctx):
    data = ours.JSONSerializer(USER, client, conf={"validate": False})({"name": "a", "score": -1}, ctx)
    with pytest.raises(SerializationError, match="score"):
        ours.JSONDeserializer(USER)(data, ctx)
    assert ours.JSONDeserializer(USER, conf={"validate": False})(data, ctx) == {"name": "a", "score": -1}
    assert ours.JSONDeserializer("{}", schema_registry_client=client)(data, ctx) == {"name": "a", "score": -1}


def test_own_json_functions(client, ctx):
    write = {"json_encode": lambda value: json.dumps(value, default=str, separators=(",", ":"))}
    read = {"json_decode": lambda data: json.loads(data, parse_float=Decimal), "conf": {"validate": False}}
    got = assert_alike("JSON", client, ctx, USER, {"name": "a", "score": 0.1, "on": date(2026, 1, 2)}, None, write, read)
    assert got == {"name": "a", "score": Decimal("0.1"), "on": "2026-01-02"}


@pytest.mark.parametrize(
    ("change", "field"), [({"id": True}, "id"), ({"at": datetime(2026, 1, 2)}, "at"), ({"totl": 1}, "totl")]
)
def test_what_confluent_would_change_is_refused(client, ctx, change, field):
    assert theirs.AvroSerializer(client, ORDER)(AN_ORDER | change, ctx)
    with pytest.raises(SerializationError, match=field):
        ours.AvroSerializer(client, ORDER)(AN_ORDER | change, ctx)


def test_errors_are_confluents(client, ctx):
    decode = ours.AvroDeserializer(client)
    with pytest.raises(SerializationError):
        decode(b"plain text", ctx)
    with pytest.raises(SchemaRegistryError):
        decode(b"\0\x7f\0\0\0\0", ctx)
    with pytest.raises(SchemaRegistryError):
        ours.AvroSerializer(client, V1, conf={"auto.register.schemas": False})({"name": "a"}, ctx)


@pytest.mark.parametrize("kind", ["Avro", "JSON"])
def test_a_schema_with_rules_is_refused(ctx, kind):
    client = sr.SchemaRegistryClient.new_client({"url": "mock://"})
    rule = sr.Rule("hide", "", sr.RuleKind.TRANSFORM, sr.RuleMode.WRITEREAD, "ENCRYPT", ["PII"], None, None, None, None, False)
    text, body = (V1, b"\x02a") if kind == "Avro" else (USER, b'{"name":"a"}')
    schema_id = client.register_schema(f"{ctx.topic}-value", sr.Schema(text, kind.upper(), rule_set=sr.RuleSet(None, [rule])))
    latest = {"auto.register.schemas": False, "use.latest.version": True}
    with pytest.raises(SerializationError, match="rules"):
        make(ours, f"{kind}Serializer", client, text, conf=latest)({"name": "a"}, ctx)
    with pytest.raises(SerializationError, match="rules"):
        make(ours, f"{kind}Deserializer", client, text)(b"\0" + schema_id.to_bytes(4, "big") + body, ctx)


@pytest.mark.parametrize("name", ours.__all__)
def test_confluents_defaults_are_all_accepted(client, name):
    make(ours, name, client, USER if "JSON" in name else V1, conf=getattr(theirs, name)._default_conf)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"conf": {"auto.register": True}}, "auto.register"),
        ({"conf": {"auto.register.schemas": "false"}}, "auto.register.schemas"),
        ({"conf": {"use.latest.version": True}}, "auto.register.schemas"),
        ({"conf": {"validate.strict": True}}, "validate.strict"),
        ({"conf": {"validation.rules.execution": "AFTER_DOMAIN_RULES"}}, "validation.rules.execution"),
        ({"conf": {"schema.id.serializer": lambda payload, *_: payload}}, "schema.id.serializer"),
        ({"conf": {"subject.name.strategy.type": "NONE"}}, "subject.name.strategy.type"),
        ({"rule_conf": {"secret": "x"}}, "rule_conf"),
    ],
)
def test_a_setting_that_is_not_honoured_is_an_error(client, arguments, named):
    with pytest.raises(ValueError, match=named):
        ours.AvroSerializer(client, V1, **arguments)


def test_none_from_to_dict_is_no_tombstone(client, ctx):
    with pytest.raises(SerializationError, match="to_dict gave None"):
        ours.AvroSerializer(client, V1, to_dict=lambda *_: None)(object(), ctx)


def test_an_invalid_schema_is_not_registered(ctx):
    client = sr.SchemaRegistryClient.new_client({"url": "mock://"})
    with pytest.raises(SchemaError):
        ours.AvroSerializer(client, json.dumps(record("R", ("a", "nothing"))))({"a": 1}, ctx)
    assert not client.get_subjects()
