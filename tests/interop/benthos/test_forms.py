"""The Avro forms of the registry processors, beside the libraries of Bento and Redpanda Connect."""

import base64
import io
import json
import struct
import subprocess
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from random import Random

import fastavro
import pytest
from pyarrow import parquet

from driver import CACHE, SEED, TIMEOUT, Refused, convert, pack, schemaduct
from schemas.random_avro import random_datum


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def fixed(name, size, **more):
    return {"type": "fixed", "name": f"shop.{name}", "size": size, **more}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in fields.items()]}


NAMED_ALIKE = [
    *("boolean", "int", "long", "float", "double", "string", "bytes"),
    logical("bytes", "decimal", precision=9, scale=2),
    logical("int", "date"),
    logical("int", "time-millis"),
    logical("long", "time-micros"),
    logical("long", "timestamp-millis"),
    logical("long", "timestamp-micros"),
    fixed("Hash", 5),
    {"type": "enum", "name": "shop.Size", "symbols": ["S", "M", "L"]},
    {"type": "array", "items": ["null", "string"]},
    {"type": "map", "values": ["long", "null"]},
    record("shop.Link", next=["null", "shop.Link"], weight="int"),
]
# In a wrapper, only twmb/avro adds these logical types to the name. We print goavro's name, and take both.
NAMED_APART = [
    logical("string", "uuid"),
    logical("long", "timestamp-nanos"),
    logical("long", "local-timestamp-millis"),
    # goavro cannot print a fixed decimal that would fit fewer bytes.
    fixed("Share", 1, logicalType="decimal", precision=2, scale=2),
    fixed("Id", 16, logicalType="uuid"),
    fixed("Span", 12, logicalType="duration"),
]


def without_logical_types(schema):
    if isinstance(schema, dict):
        return {key: without_logical_types(value) for key, value in schema.items() if key != "logicalType"}
    return [without_logical_types(item) for item in schema] if isinstance(schema, list) else schema


def random_messages(schema, random):
    named = {}
    parsed, plain = fastavro.parse_schema(schema, named), fastavro.parse_schema(without_logical_types(schema))
    for _ in range(20):
        datum, message = random_datum(parsed, named, random), io.BytesIO()
        fastavro.schemaless_writer(message, plain, datum)
        yield message.getvalue()


@pytest.fixture(scope="module")
def judge():
    program = CACHE / "benthos-judge"
    subprocess.run(["go", "build", "-buildvcs=false", "-o", program], cwd=Path(__file__).with_name("judge"), check=True)

    def ask(library, schema, raw, messages):
        encoded = [base64.b64encode(message).decode() for message in messages]
        request = json.dumps({"Library": library, "Schema": json.dumps(schema), "Raw": raw, "Messages": encoded})
        reply = subprocess.run([program], input=request.encode(), stdout=subprocess.PIPE, timeout=TIMEOUT, check=True)
        return [base64.b64decode(result) for result in json.loads(reply.stdout)]

    return ask


def values(texts, schema):
    """The libraries print a 32-bit float with different digits."""

    def narrowed(number):
        return struct.unpack("f", struct.pack("f", float(number)))[0]

    return [json.loads(text, parse_float=narrowed if "float" in json.dumps(schema) else float) for text in texts]


@pytest.mark.parametrize("raw", [False, True])
def test_each_type_is_printed_as_they_print_it_and_what_they_print_is_encoded(tmp_path, registry, judge, raw):
    random, cases, jobs = Random(SEED), [], []
    unions = [["null", branch] for branch in NAMED_ALIKE + NAMED_APART]
    for n, field in enumerate([*NAMED_ALIKE, *NAMED_APART, *unions, ["boolean", "string", "double", "null"]]):
        schema, subject = record("Holder", value=field), f"holder-{raw}-{n}"
        header, messages = registry.header(subject, json.dumps(schema)), list(random_messages(schema, random))
        theirs = {library: judge(library, schema, raw, messages) for library in ("goavro", "twmb")}
        encode = {"subject": subject, "avro.raw_json": raw, "avro.preserve_logical_types": False}
        frames = [header + message for message in messages]
        jobs.append(([("schema_registry_decode", {"avro_raw_json": raw})], frames))
        jobs.append(([("schema_registry_encode", encode)], theirs["goavro"] + theirs["twmb"]))
        cases.append((field, schema, header, theirs))
    results = iter(convert(tmp_path / "run", registry, jobs))
    for (field, schema, header, theirs), decoded, encoded in zip(cases, results, results, strict=True):
        assert values(decoded, schema) == values(theirs["goavro"], schema), field
        if raw or not (isinstance(field, list) and field[1] in NAMED_APART):
            assert values(decoded, schema) == values(theirs["twmb"], schema), field
        # Go gives a map's keys in any order, so the messages are compared by what goavro reads in them.
        assert not [frame for frame in encoded if isinstance(frame, Refused) or not frame.startswith(header)], field
        back = judge("goavro", schema, raw, [frame.removeprefix(header) for frame in encoded])
        assert values(back, schema) == values(theirs["goavro"], schema) * 2, field


@pytest.mark.parametrize(
    ("preserves", "expected"),
    [
        (False, {"price": "12", "day": 2, "seal": "\xe9"}),
        (True, {"price": Decimal("125.94"), "day": datetime(1970, 1, 3, tzinfo=UTC), "seal": b"\xe9"}),
    ],
)
def test_a_table_has_the_types_of_the_form(tmp_path, registry, preserves, expected):
    price, day = logical("bytes", "decimal", precision=9, scale=2), ["null", logical("int", "date")]
    header = registry.header("table", json.dumps(record("Row", price=price, day=day, seal="bytes")))
    decode = {"url": registry.url, "avro": {"raw_unions": True, "preserve_logical_types": preserves}}
    output = {"arrow": {"path": str(tmp_path / "t.parquet"), "url": registry.url}}
    config = {"pipeline": {"processors": [{"schema_registry_decode": decode}]}, "output": output}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    schemaduct("run", tmp_path / "c.yaml", stdin=pack([header + b"\x04\x31\x32\x02\x04\x02\xe9"]))
    assert parquet.read_table(tmp_path / "t.parquet", columns=list(expected)).to_pylist() == [expected]
