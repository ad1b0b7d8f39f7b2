"""What `generate` makes up is plausible and repeatable, and other implementations find that it fits its schema."""

import io
import json
import random
import re
import subprocess
from datetime import UTC, datetime, timedelta
from importlib import import_module

import fastavro
import jsonschema
import pytest
import random_json_schemas
from google.protobuf import json_format, message_factory

from driver import BINARY, SEED, TIMEOUT, pipeline, run, schemaduct, unpack
from protobuf_peer import protoc

random_avro = import_module("avro-java.random_schemas")
random_protos = import_module("protobuf-python.random_protos")

SCHEMAS, RECORDS = 15, 10
CUSTOMER = {
    "type": "record",
    "name": "Customer",
    "fields": [
        {"name": "id", "type": {"type": "string", "logicalType": "uuid"}},
        {"name": "name", "type": "string"},
        {"name": "emailAddress", "type": "string"},
        {"name": "home_city", "type": "string"},
        {"name": "age", "type": ["null", "int"]},
        {"name": "balance", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "updated_at", "type": "long"},
    ],
}


def generate(registry, subject, *flags):
    return schemaduct("generate", "--subject", subject, "--registry", registry.url, *flags)


def records(registry, subject, *flags):
    return [json.loads(line) for line in generate(registry, subject, *flags).splitlines()]


def generate_and_encode(registry, subject, text, schema_type, *flags):
    """Gives the lines, and the messages without the magic byte and the ID."""
    registry.header(subject, text, schema_type)
    lines = generate(registry, subject, "--seed", str(SEED), "--count", str(RECORDS), *flags)
    frames = schemaduct("encode", "--subject", subject, "--registry", registry.url, *flags, stdin=lines)
    assert schemaduct("decode", "--registry", registry.url, stdin=frames) == lines
    assert len(unpack(frames)) == RECORDS
    return lines.splitlines(), [frame and frame[5:] for frame in unpack(frames)]


def refusal(registry, subject, *flags):
    command = [BINARY, "generate", "--subject", subject, "--registry", registry.url, *flags]
    done = subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode in (1, 2) and not done.stdout, done
    return done.stderr.decode()


@pytest.fixture(scope="module")
def customers(registry):
    registry.header("customers", json.dumps(CUSTOMER))
    return "customers"


def test_values_suit_their_names(registry, customers):
    made, now = records(registry, customers, "--count", "100"), datetime.now(UTC)
    for customer in made:
        assert re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", customer["name"])
        assert customer["emailAddress"].startswith(customer["name"].lower().replace(" ", ".") + "@example.")
        assert customer["age"] is None or 18 <= customer["age"] <= 80
        assert re.fullmatch(r"\d{1,3}\.\d\d", customer["balance"])
        created = datetime.fromisoformat(customer["created_at"])
        assert now - timedelta(days=31) < created < datetime.fromtimestamp(customer["updated_at"] / 1000, UTC) < now
    assert len({customer["id"] for customer in made}) == 100
    assert {customer["age"] is None for customer in made} == {True, False}
    assert len({"Berlin", "Lagos", "Tokyo", "Toronto"} & {customer["home_city"] for customer in made}) > 1


def test_a_seed_gives_the_same_bytes_on_any_day(registry, customers):
    assert generate(registry, customers, "--seed", "7", "--count", "1") == (
        b'{"id":"f2ee8ebf-cb6e-48ed-baf7-5cba53cc5f56","name":"Amara Andersen","emailAddress":"amara.andersen@example.org",'
        b'"home_city":"London","age":25,"balance":"32.67",'
        b'"created_at":"2026-12-28T08:16:47.096Z","updated_at":1798471840474}\n'
    )
    seven = generate(registry, customers, "--seed", "7")
    assert len(seven.splitlines()) == 10 and generate(registry, customers, "--seed", "7", "--count", "11").startswith(
        seven
    )
    assert seven != generate(registry, customers, "--seed", "8")
    assert generate(registry, customers) != generate(registry, customers)
    assert generate(registry, customers, "--count", "0") == b""
    assert {each["created_at"][:7] for each in records(registry, customers, "--until", "2020-07-31")} == {"2020-07"}


def test_the_generator_source_makes_the_same_records(registry, customers, tmp_path):
    job = pipeline("p", {}, {"path": tmp_path / "out"}, [("field.exclude", {"fields": ".Payload.After.age"})])
    settings = {"format.type": "subject", "format.options.subject": customers, "recordCount": 10, "seed": 7}
    job["connectors"][0] |= {"plugin": "builtin:generator", "settings": settings}
    run(tmp_path, [job], "--registry", registry.url)
    expected = [
        {key: each[key] for key in each if key != "age"} for each in records(registry, customers, "--seed", "7")
    ]
    assert [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()] == expected


def test_random_avro_schemas(registry):
    schemas = random_avro.Generator(random.Random(SEED))
    for n in range(SCHEMAS):
        schema = schemas.schema()
        text = random_avro.text(schema)
        _, bodies = generate_and_encode(registry, f"avro{n}", text, "AVRO")
        # A root of null is a tombstone, and one of bytes has no length.
        is_ordinary = isinstance(schema, list) or schema["type"] not in ("null", "bytes")
        # fastavro refuses a fixed of no bytes.
        if is_ordinary and '"size": 0' not in text:
            for body in map(io.BytesIO, bodies):
                fastavro.schemaless_reader(body, json.loads(text))
                assert body.read() == b"", text


def test_random_protobuf_schemas(registry, tmp_path):
    rng = random.Random(SEED)
    texts = {f"proto{n}": random_protos.File(rng, f"proto{n}").text for n in range(SCHEMAS)}
    texts["known"] = """syntax = "proto2"; package known;
        import "google/protobuf/struct.proto";
        message M0 { required Part part = 1; optional google.protobuf.Value value = 2;
          repeated google.protobuf.ListValue lists = 3; optional google.protobuf.NullValue nothing = 4;
          optional Endless endless = 5; }
        message Part { required int32 a = 1; oneof next { Part left = 2; Part right = 3; } }
        message Endless { required Endless again = 1; }"""
    for name, text in texts.items():
        (tmp_path / f"{name}.proto").write_text(text)
    files = protoc([tmp_path], [f"{name}.proto" for name in texts], tmp_path / "set")
    classes = message_factory.GetMessages(files.values())
    for name, text in texts.items():
        lines, bodies = generate_and_encode(registry, name, text, "PROTOBUF", "--message", f"{name}.M0")
        for line, body in zip(lines, bodies, strict=True):
            message = json_format.Parse(line, classes[f"{name}.M0"]())
            assert message.IsInitialized() and message == type(message).FromString(body[1:]), text


def test_messages_with_a_meaning_get_values_that_have_one(registry):
    text = """syntax = "proto3"; import "google/protobuf/any.proto"; import "google/type/date.proto";
        import "google/type/decimal.proto"; import "confluent/type/decimal.proto";
        enum Status { STATUS_UNSPECIFIED = 0; STATUS_NEW = 1; }
        message M { google.protobuf.Any any = 1; google.type.Date day = 2; google.type.Decimal price = 3;
          confluent.type.Decimal total = 4; Status status = 5; }"""
    made = [json.loads(line) for line in generate_and_encode(registry, "meanings", text, "PROTOBUF")[0]]
    assert {each["day"][:8] for each in made if "day" in each} == {"2026-12-"}
    assert all(1 <= float(each["price"]["value"]) <= 500 for each in made if "price" in each)
    assert {each["status"] for each in made} == {"STATUS_NEW"}
    assert {key for each in made for key in each} == {"any", "day", "price", "total", "status"}


def test_random_json_schemas(registry):
    rng = random.Random(SEED)
    for n in range(SCHEMAS):
        schema = random_json_schemas.schema(rng)
        judge = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER)
        for line in generate_and_encode(registry, f"json{n}", json.dumps(schema), "JSON")[0]:
            judge.validate(json.loads(line))


def required(schema):
    return {"type": "object", "required": ["a"], "properties": {"a": schema}}


@pytest.mark.parametrize(
    ("schema_type", "schema", "reason"),
    [
        ("AVRO", {"type": "record", "name": "R", "fields": [{"name": "r", "type": "R"}]}, "without end"),
        ("AVRO", {"type": "fixed", "name": "F", "size": 2**31 - 1}, "requires too much"),
        ("JSON", required({"type": "integer", "minimum": 1.2, "maximum": 1.8}), "field a: no number is within"),
        ("JSON", required({"type": "string", "pattern": "^abc$", "maxLength": 2}), 'field a: no string .* "\\^abc'),
        ("JSON", required({"type": "boolean", "not": {"type": "boolean"}}), r"field a: .*\(not\)"),
        ("JSON", required({"type": "string", "minLength": 10**12}), "requires too much"),
        ("JSON", required({"type": "array", "minItems": 10**12}), "requires too much"),
        ("JSON", required({"type": "string", "pattern": "^(?:(?=a)a){2000000000}$"}), "field a: no string"),
        ("JSON", required({"$ref": "#"}), "without end"),
        ("JSON", False, "allows no value"),
    ],
)
def test_where_no_value_is_found_it_says_why(registry, request, schema_type, schema, reason):
    subject = re.sub(r"\W", "", request.node.name)
    registry.header(subject, json.dumps(schema), schema_type)
    assert re.search(f'found no record that fits subject "{subject}" version 1: .*{reason}', refusal(registry, subject))


def test_logical_types_and_tight_bounds_get_plausible_values(registry):
    properties = {
        "day": {"type": "integer", "title": "org.apache.kafka.connect.data.Date", "connect.type": "int32"},
        "seen": {"type": "integer", "title": "io.debezium.time.MicroTimestamp"},
        "mail": {"type": "string", "format": "email", "maxLength": 14},
        "price": {"type": "number", "maximum": 0.99},
    }
    registry.header("connect", json.dumps({"properties": properties, "required": list(properties)}), "JSON")
    for record in records(registry, "connect", "--seed", "1"):
        assert record["day"].startswith("2026-12-")
        assert record["seen"].startswith("2026-12-")
        assert re.fullmatch(r"\w@example\.org", record["mail"])
        assert record["price"] >= 0


def test_a_wrong_subject_or_message_is_named(registry, customers):
    registry.header("two", 'syntax = "proto3"; message A {} message B {}', "PROTOBUF")
    assert '"nobody"' in refusal(registry, "nobody")
    assert "--message" in refusal(registry, "two")
    assert "`--message` is for Protobuf" in refusal(registry, customers, "--message", "A")
