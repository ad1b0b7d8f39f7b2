"""Container files, judged by fastavro."""

import bz2
import datetime
import decimal
import io
import json
import lzma
import os
import re
import resource
import struct
import subprocess
import uuid
import zlib
from pathlib import Path

import cramjam
import fastavro
import pytest
from fastavro.schema import to_parsing_canonical_form

from driver import BINARY, TIMEOUT, avro_long, pipeline, pipeline_file, run
from json_form import Branch, binary, floating, matches

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
# Public test files of Apache Avro and Apache Arrow, which are not part of this repository.
OUTSIDE = Path(os.environ["INTEROP_OUTSIDE"])
needs_outside = pytest.mark.skipif(not OUTSIDE.is_dir(), reason=f"there are no outside files at {OUTSIDE}")
OUTSIDE_FILES = sorted(OUTSIDE.glob("*/*.avro"))


# fastavro would count a month as 30 days.
del fastavro.read.LOGICAL_READERS["fixed-duration"]


def reader(path):
    """A record in a union comes as a pair with its name."""
    file, text_only = io.BytesIO(path.read_bytes()), io.BytesIO()
    # Avro allows binary metadata, and old Java wrote some, but fastavro refuses it.
    header = fastavro.schemaless_reader(file, fastavro.read.HEADER_SCHEMA)
    header["meta"].pop("avro.sync", None)
    fastavro.schemaless_writer(text_only, fastavro.read.HEADER_SCHEMA, header)
    return fastavro.reader(io.BytesIO(text_only.getvalue() + file.read()), return_record_name=True)


def read(path):
    """The canonical schema, the codec and the records."""
    records = reader(path)
    return to_parsing_canonical_form(records.writer_schema), records.codec, list(records)


def json_form(value, schema, named):
    """How fastavro's value should be printed."""
    if isinstance(schema, list):
        if value is None:
            return None
        if isinstance(value, tuple):
            return Branch(value[0], json_form(value[1], value[0], named))
        branch = next(each for each in schema if fastavro.validate(value, resolve(each, named), raise_errors=False))
        return Branch(
            resolve(branch, named).get("name", resolve(branch, named)["type"]), json_form(value, branch, named)
        )
    schema = resolve(schema, named)
    match schema["type"], value:
        case "record", _:
            return {field["name"]: json_form(value[field["name"]], field["type"], named) for field in schema["fields"]}
        case "array", _:
            return [json_form(item, schema["items"], named) for item in value]
        case "map", _:
            return {key: json_form(item, schema["values"], named) for key, item in value.items()}
        case "float" | "double", _:
            return floating(value, 32 if schema["type"] == "float" else 64)
        case _, datetime.datetime() | datetime.time():
            text = value.replace(tzinfo=None).isoformat(timespec="microseconds")
            return re.sub(r"(\.000)?000$", "", text) + ("Z" if value.tzinfo else "")
        case _, decimal.Decimal():
            return f"{value:.{schema.get('scale', 0)}f}"
        case _, datetime.date() | uuid.UUID():
            return str(value)
    # fastavro leaves these logical types as their base type.
    match schema.get("logicalType"), value:
        case "duration", bytes():
            return dict(zip(("months", "days", "milliseconds"), struct.unpack("<3I", value), strict=True))
        case "uuid", bytes():
            return str(uuid.UUID(bytes=value))
        case "timestamp-nanos" | "local-timestamp-nanos" as name, _:
            text = (datetime.datetime.fromtimestamp(value // 10**9, datetime.UTC)).strftime(
                "%FT%T"
            ) + f".{value % 10**9:09}"
            return re.sub(r"\.?(000)+$", "", text) + ("" if name.startswith("local") else "Z")
    return binary(value) if isinstance(value, bytes) else value


def resolve(schema, named):
    return named.get(schema, {"type": schema}) if isinstance(schema, str) else schema


def container(path, **settings):
    return {"path": path, "framing": "avro", **settings}


def assert_read_and_copied(path, folder):
    """We print what fastavro reads. A copy in any codec, or one made from our JSON, reads the same in both."""
    canonical, _, records = read(path)
    schema_text = reader(path).metadata["avro.schema"]
    (folder / "schema.avsc").write_text(schema_text)
    copies = {codec: folder / f"{codec}.avro" for codec in CODECS}
    lines, from_lines = folder / "lines", folder / "from-lines.avro"
    pipelines = [pipeline(codec, container(path), container(copy, codec=codec)) for codec, copy in copies.items()]
    run(folder, [*pipelines, pipeline("lines", container(path), {"path": lines})])

    named = {}
    schema = fastavro.parse_schema(json.loads(schema_text), named)
    for line, record in zip(lines.read_bytes().splitlines(), records, strict=True):
        assert matches(json.loads(line), json_form(record, schema, named)), (line, record)

    pipelines = [pipeline(codec, container(copy), {"path": folder / codec}) for codec, copy in copies.items()]
    pipelines.append(
        pipeline("lines", {"path": lines}, container(from_lines, **{"schema.path": folder / "schema.avsc"}))
    )
    run(folder, pipelines)
    for codec, copy in [*copies.items(), ("null", from_lines)]:
        # As text, so that NaN equals itself.
        assert repr(read(copy)) == repr((canonical, codec, records))
        assert (folder / codec).read_bytes() == lines.read_bytes()


@pytest.mark.parametrize("codec", CODECS)
def test_a_file_of_fastavro_is_read_copied_and_continued(codec, tmp_path):
    path, lines = tmp_path / "theirs.avro", tmp_path / "lines"
    fields = [{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}]
    records = [{"id": n**5, "note": "é" * (n % 50) or None} for n in range(1000)]
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Note", "fields": fields}, records, codec)
    assert_read_and_copied(path, tmp_path)

    run(tmp_path, [pipeline("append", {"path": lines}, container(path))])
    assert read(path)[1:] == (codec, records * 2)


@needs_outside
@pytest.mark.parametrize("path", OUTSIDE_FILES, ids=lambda path: path.name)
def test_an_outside_file_is_read_and_copied(path, tmp_path):
    assert_read_and_copied(path, tmp_path)


@needs_outside
def test_a_file_of_avro_1_2_is_refused_as_it_is_by_fastavro(tmp_path):
    file = (OUTSIDE / "apache-avro/test.avro12").read_bytes()
    assert not fastavro.is_avro(io.BytesIO(file))
    assert "Avro 1.2 or earlier" in refusal(tmp_path, file)


@needs_outside
def test_avros_test_schemas_keep_their_canonical_form(tmp_path):
    text = (OUTSIDE / "apache-avro/schema-tests.txt").read_text()
    found = re.findall(r"^<<INPUT(?: ([^\n]*)|\n(.*?)\nINPUT)\n<<canonical ([^\n]*)", text, re.MULTILINE | re.DOTALL)
    assert len(found) == text.count("\n<<INPUT") > 0
    cases = [(line or lines, canonical) for line, lines, canonical in found]
    interop = (OUTSIDE / "apache-avro/interop.avsc").read_text()
    cases.append((interop, to_parsing_canonical_form(json.loads(interop))))

    pipelines = []
    for n, (schema, _) in enumerate(cases):
        (tmp_path / f"{n}.avsc").write_text(schema)
        destination = container(tmp_path / f"{n}.avro", **{"schema.path": tmp_path / f"{n}.avsc"})
        pipelines.append(pipeline(f"case{n}", {"path": os.devnull}, destination))
    run(tmp_path, pipelines)
    assert [read(tmp_path / f"{n}.avro")[0] for n in range(len(cases))] == [canonical for _, canonical in cases]


def deflate_bomb(piece, pieces):
    compressor = zlib.compressobj(wbits=-15)
    return (compressor.compress(piece) + compressor.flush(zlib.Z_FULL_FLUSH)) * pieces + compressor.flush()


BOMBS = {
    "deflate": deflate_bomb,
    "snappy": lambda piece, pieces: avro_long(len(piece) * pieces // 2) + bytes(100),
    "zstandard": lambda piece, pieces: bytes(cramjam.zstd.compress(piece)) * pieces,
    "bzip2": lambda piece, pieces: bz2.compress(piece) * pieces,
    "xz": lambda piece, pieces: lzma.compress(piece) * pieces,
}


def with_block(schema, codec, count, stored):
    header = io.BytesIO()
    fastavro.writer(header, schema, [], codec)
    header = header.getvalue()
    return header + avro_long(count) + avro_long(len(stored)) + stored + header[-16:]


def refusal(folder, file):
    """What is said of a file by a process that has 1 GiB."""
    (folder / "in").write_bytes(file)
    done = subprocess.run(
        [BINARY, "run", pipeline_file(folder, [pipeline("bomb", container(folder / "in"), {"path": "-"})])],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert (done.returncode, done.stdout) == (1, b""), done.stderr
    return done.stderr.decode()


@pytest.mark.parametrize("codec", BOMBS)
def test_a_block_of_three_gibibytes_is_refused(codec, tmp_path):
    file = with_block("long", codec, 3 << 30, BOMBS[codec](bytes(1 << 20), 3 << 10))
    assert "limits.message" in refusal(tmp_path, file)


def test_a_block_of_a_billion_nulls_is_refused(tmp_path):
    assert "limits.decoded" in refusal(tmp_path, with_block("null", "null", 10**9, b""))
