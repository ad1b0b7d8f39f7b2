"""pyarrow and DuckDB read our files, and we read theirs. Google's library and fastavro write and judge the messages."""

import io
import json
import re
import subprocess
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import resources
from pathlib import Path

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc

from driver import BINARY, TIMEOUT, pack, pipeline_file, unpack

ROOT = Path(__file__).parents[3]
AT = datetime(2024, 10, 4, 12, 0, 0, 250_000, UTC)
PROTO = """syntax = "proto3"; package shop;
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
import "google/protobuf/struct.proto"; import "google/protobuf/empty.proto";
enum Status { NEW = 0; PAID = 1; }
message Order {
  message Item { string sku = 1; uint32 count = 2; }
  uint64 id = 1; Status status = 2; google.protobuf.Timestamp at = 3; repeated Item items = 4;
  map<int32, string> notes = 5; oneof payment { bytes token = 6; google.protobuf.Empty cash = 7; }
  google.protobuf.FloatValue weight = 8; google.protobuf.Struct extra = 9;
}"""
ORDERS = [
    {
        "id": 2**64 - 1,
        "status": "PAID",
        "at": "2024-10-04T12:00:00.250Z",
        "items": [{"sku": "é🎉", "count": 2**32 - 1}, {}],
        "notes": {"-1": "ring"},
        "token": "AP8=",
        "weight": 0.5,
        "extra": {"a": [None]},
    },
    {"cash": {}},
]
ORDER_ROWS = [
    {
        "id": 2**64 - 1,
        "status": "PAID",
        "at": AT,
        "items": [{"sku": "é🎉", "count": 2**32 - 1}, {"sku": "", "count": 0}],
        "notes": {-1: "ring"},
        "token": b"\0\xff",
        "cash": None,
        "weight": 0.5,
        "extra": '{"a":[null]}',
    },
    dict.fromkeys(["at", "token", "weight", "extra"]) | {"id": 0, "status": "NEW", "items": [], "notes": {}},
]
ENVELOPE = ["__key", "__timestamp", "__partition", "__offset", "__headers", "__tombstone", "__topic", "__sequence"]


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def record(**fields):
    fields = [{"name": name, "type": of} | ({"default": None} if of == MAYBE else {}) for name, of in fields.items()]
    return {"type": "record", "name": "Row", "fields": fields}


MAYBE = ["null", "string"]
AVRO = {
    "day": (logical("int", "date"), date(1969, 7, 20), pa.date32(), "DATE"),
    "clock": (logical("int", "time-millis"), time(23, 59, 59, 1000), pa.time32("ms"), "TIME"),
    "at": (logical("long", "timestamp-millis"), AT, pa.timestamp("ms", "UTC"), "TIMESTAMP WITH TIME ZONE"),
    "local": (logical("long", "local-timestamp-micros"), AT.replace(tzinfo=None), pa.timestamp("us"), "TIMESTAMP"),
    "price": (
        logical("bytes", "decimal", precision=9, scale=2),
        Decimal("-12.30"),
        pa.decimal128(9, 2),
        "DECIMAL(9,2)",
    ),
    "hash": ({"type": "fixed", "name": "Hash", "size": 2}, b"\1\2", pa.binary(2), "BLOB"),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", pa.string(), "VARCHAR"),
    "note": (MAYBE, None, pa.string(), "VARCHAR"),
    "flag": ("boolean", True, pa.bool_(), "BOOLEAN"),
    "big": ("long", -(2**63), pa.int64(), "BIGINT"),
}
"""For each field: its Avro type, a value, and the types of its column in Arrow and in DuckDB."""


class Tables:
    """Runs `builtin:arrow` in a folder."""

    def __init__(self, folder, registry):
        self.folder, self.registry, self.more = folder, registry, {}

    def run(self, source, destination, status):
        ends = {"source": source, "destination": destination}
        connectors = [{"id": end, "type": end, "plugin": p, "settings": s} for end, (p, s) in ends.items()]
        file = pipeline_file(self.folder, [{"id": "p", "connectors": connectors, **self.more}])
        command = [BINARY, "run", file, "--registry", self.registry.url]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=TIMEOUT, check=False)
        assert done.returncode == status, done.stderr.decode()
        self.log = done.stderr.decode()
        return done.stdout

    def write(self, messages, path, status=0, **settings):
        (self.folder / "in").write_bytes(pack(messages))
        source = {"path": "in", "framing": "length-prefixed", "follow": "false"}
        self.run(("builtin:file", source), ("builtin:arrow", {"path": path, **settings}), status)
        return self.folder / path

    def read(self, path, status=0, **settings):
        stdout = {"path": "-", "framing": "length-prefixed", "sdk.record.format": "payload"}
        return unpack(self.run(("builtin:arrow", {"path": path, **settings}), ("builtin:file", stdout), status))


@pytest.fixture
def tables(tmp_path, registry):
    return Tables(tmp_path, registry)


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "order.proto").write_text(PROTO)
    return folder


@pytest.fixture(scope="module")
def order(protos):
    """A function from the JSON form of an order to its bytes."""
    paths = [f"-I{protos}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    assert protoc.main(["protoc", *paths, "--include_imports", f"-o{protos / 'set'}", "order.proto"]) == 0
    files = descriptor_pb2.FileDescriptorSet.FromString((protos / "set").read_bytes()).file
    message = message_factory.GetMessages(list(files))["shop.Order"]
    return lambda fields: json_format.ParseDict(fields, message()).SerializeToString()


@pytest.fixture
def bare(protos):
    return {"message": "shop.Order", "importPaths": protos}


def avro_writer(registry, subject, schema):
    header, parsed = registry.header(subject, json.dumps(schema)), fastavro.parse_schema(schema)

    def write(**row):
        fastavro.schemaless_writer(out := io.BytesIO(), parsed, row)
        return header + out.getvalue()

    return write


def load(path):
    table = pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(path).read_all()
    table.validate(full=True)
    return table


def rows(table):
    return table.select([name for name in table.column_names if not name.startswith("__")]).to_pylist(
        maps_as_pydicts="strict"
    )


def query(path):
    """DuckDB's types and rows. It reads Parquet itself, and IPC through pyarrow."""
    whole = duckdb.read_parquet(str(path)) if path.suffix == ".parquet" else duckdb.from_arrow(load(path))
    payload = whole.select(*[f'"{name}"' for name in whole.columns if not name.startswith("__")])
    return list(map(str, payload.types)), [dict(zip(payload.columns, row, strict=True)) for row in payload.fetchall()]


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow"])
def test_both_read_protobuf(tables, registry, order, name):
    header = registry.header("orders", PROTO, "PROTOBUF") + b"\0"
    frames = [header + order(fields) for fields in ORDERS]
    path = tables.write(frames, name)
    table, padding = load(path), {"__empty": pa.bool_()} if name == "t.parquet" else {}
    item = pa.struct([pa.field("sku", pa.string(), False), pa.field("count", pa.int64(), False)])
    assert table.column_names[-9:] == [*ENVELOPE, "__nanos__at"]
    assert table.schema.types == [
        pa.uint64(),
        pa.string(),
        pa.timestamp("us", "UTC"),
        pa.list_(pa.field("item", item, False)),
        pa.map_(pa.int32(), pa.string()),
        pa.binary(),
        pa.struct(padding),
        pa.float32(),
        pa.string(),
        *[pa.binary(), pa.int64(), pa.int32(), pa.int64(), pa.binary(), pa.bool_(), pa.string(), pa.int64()],
        pa.int16(),
    ]
    assert table.schema.field("status").metadata == {b"krabka.proto.enum": b"shop.Status"}
    expected = [ORDER_ROWS[0], ORDER_ROWS[1] | {"cash": dict.fromkeys(padding)}]
    assert rows(table) == expected
    if padding:
        types = ["UBIGINT", "VARCHAR", "TIMESTAMP WITH TIME ZONE", "STRUCT(sku VARCHAR, count BIGINT)[]"]
        types += ["MAP(INTEGER, VARCHAR)", "BLOB", "STRUCT(__empty BOOLEAN)", "FLOAT", "VARCHAR"]
        assert query(path) == (types, expected)
    assert tables.read(name) == frames


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow"])
def test_both_read_avro(tables, registry, name):
    types, values, arrow_types, duckdb_types = zip(*AVRO.values(), strict=True)
    row = dict(zip(AVRO, values, strict=True))
    write = avro_writer(registry, "types", record(**dict(zip(AVRO, types, strict=True)), either=["int", "string"]))
    frames = [write(**row, either=1), write(**row, either="x")]
    path = tables.write(frames, name)
    expected = [row | {"either": {"int": 1, "string": None}}, row | {"either": {"int": None, "string": "x"}}]
    assert load(path).schema.types[: len(AVRO)] == list(arrow_types)
    assert rows(load(path)) == expected
    assert query(path) == ([*duckdb_types, 'STRUCT("int" INTEGER, string VARCHAR)'], expected)
    assert tables.read(name) == frames


def foreign(text, unit):
    """The first order as another tool might lay it out, after a row that a slice leaves out."""
    item = pa.struct({"count": pa.uint32(), "sku": text})
    types = {
        "extra": text,
        "weight": pa.float64(),
        "cash": pa.null(),
        "token": pa.large_binary(),
        "notes": pa.map_(pa.int16(), text),
        "items": pa.large_list(item),
        "at": pa.timestamp(unit, "Europe/Oslo"),
        "status": pa.dictionary(pa.int8(), pa.string()),
        "id": pa.uint64(),
    }
    return pa.Table.from_pylist(ORDER_ROWS[:1] * 3, pa.schema(types)).slice(1)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_from_pyarrow_gives_the_right_messages(tables, order, bare, compression):
    pq.write_table(foreign(pa.large_string(), "ms"), tables.folder / "t.parquet", 1, compression=compression)
    assert tables.read("t.parquet", **bare) == [order(ORDERS[0])] * 2


@pytest.mark.parametrize("open_file", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize(("compression", "unit"), [(None, "ns"), ("lz4", "us"), ("zstd", "ms")])
def test_ipc_from_pyarrow_gives_the_right_frames(tables, registry, order, open_file, compression, unit):
    header, table = registry.header("orders", PROTO, "PROTOBUF") + b"\0", foreign(pa.string_view(), unit)
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with open_file(tables.folder / "T.ARROW", table.schema, options=options) as writer:
        writer.write(table)
    assert tables.read("T.ARROW", subject="orders") == [header + order(ORDERS[0])] * 2


def test_parquet_from_duckdb_gives_the_right_frames(tables, registry):
    write = avro_writer(registry, "rows", record(at=AVRO["at"][0], price=AVRO["price"][0], n="int", note=MAYBE))
    select = "SELECT 7::TINYINT AS n, 1.5::DECIMAL(4,1) AS price, TIMESTAMP '2024-10-04 12:00:00.25' AS at, 'x' AS note"
    duckdb.sql(select).write_parquet(str(tables.folder / "t.parquet"))
    assert tables.read("t.parquet", subject="rows") == [write(at=AT, price=Decimal("1.50"), n=7, note="x")]


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_timestamps_keep_their_year_and_their_nanoseconds(tables, registry, store_schema):
    micros, nanos = logical("long", "timestamp-micros"), logical("long", "timestamp-nanos")
    write = avro_writer(registry, "times", record(fine=nanos, far={"type": "array", "items": micros}, near=nanos))
    far = [datetime(9999, 12, 31, 23, 59, 59, 999_999, UTC), datetime(1, 1, 1, tzinfo=UTC), AT]
    fine = pa.array([-1, 1], pa.timestamp("ns"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table({"fine": fine, "far": [[], far], "near": fine}), tables.folder / "t.parquet", 1, **options)
    assert tables.read("t.parquet", subject="times") == [
        write(fine=-1, far=[], near=-1),
        write(fine=1, far=far, near=1),
    ]


def test_int96_timestamps_that_no_unit_holds_are_refused(tables, registry):
    avro_writer(registry, "never", record(at=logical("long", "timestamp-micros")))
    path, never = tables.folder / "t.parquet", datetime(9999, 12, 31, 0, 0, 0, 1, UTC)
    options = {"use_deprecated_int96_timestamps": True, "compression": "none", "write_statistics": False}
    pq.write_table(pa.table({"at": [never]}), path, **options)
    path.write_bytes(path.read_bytes().replace((1000).to_bytes(8, "little"), (1001).to_bytes(8, "little")))
    tables.read("t.parquet", 1, subject="never")
    assert "the column at has a time outside 1677 to 2262" in tables.log


def test_whole_floats_become_the_same_integers(tables, registry):
    write = avro_writer(registry, "whole", record(wide="long", narrow="long", price=AVRO["price"][0]))
    table = pa.table({"wide": [2.0**60], "narrow": pa.array([-(2.0**40)], pa.float32()), "price": [0.1]})
    pq.write_table(table, tables.folder / "t.parquet")
    assert tables.read("t.parquet", subject="whole") == [write(wide=2**60, narrow=-(2**40), price=Decimal("0.1"))]


def test_a_page_that_fails_its_checksum_is_refused(tables, registry):
    avro_writer(registry, "notes", record(note="string"))
    path = tables.folder / "t.parquet"
    pq.write_table(pa.table({"note": ["paid"]}), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"paid", b"void"))
    assert tables.read("t.parquet", 1, subject="notes") == []
    assert "checksum" in tables.log


def test_a_blank_batch_is_not_the_end_of_an_ipc_file(tables, registry):
    write = avro_writer(registry, "numbers", record(n="int"))
    path, batch = tables.folder / "t.arrow", pa.record_batch({"n": [1]})
    with pa.ipc.new_file(path, batch.schema) as writer:
        for _ in range(3):
            writer.write(batch)
    content, message = bytearray(path.read_bytes()), batch.serialize().to_pybytes()
    flat = content.index(message) + len(message) + 8
    root = flat + int.from_bytes(content[flat : flat + 4], "little")
    fields = root - int.from_bytes(content[root : root + 4], "little", signed=True) + 4
    # After its version, the second message's vtable places the type of its header, and the header.
    content[fields + 2 : fields + 6] = bytes(4)
    path.write_bytes(content)
    assert tables.read("t.arrow", 1, subject="numbers") == [write(n=1)]
    assert "cannot read t.arrow" in tables.log


def test_a_bad_row_is_named_after_those_before_it_are_delivered(tables, registry):
    write = avro_writer(registry, "numbers", record(n="int"))
    pq.write_table(pa.table({"n": [*range(5000), 2**31, 1]}), tables.folder / "t.parquet")
    assert tables.read("t.parquet", 1, subject="numbers") == [write(n=n) for n in range(5000)]
    assert "t.parquet: row 5001, column n: 2147483648 is out of range for a 32-bit integer" in tables.log
    tables.read("t.parquet", 1)
    assert "the file names no schema; set `subject`" in tables.log
    for content in (b"", b"n\n1\n", (tables.folder / "t.parquet").read_bytes()[:-20]):
        (tables.folder / "t.parquet").write_bytes(content)
        tables.read("t.parquet", 1, subject="numbers")
        assert "cannot read t.parquet" in tables.log


def test_bad_rows_and_bad_messages_can_be_dead_lettered(tables, registry):
    write = avro_writer(registry, "numbers", record(n="int"))
    tables.more = {"dead-letter-queue": {"plugin": "builtin:file", "settings": {"path": "dead"}, "window-size": 0}}
    pq.write_table(pa.table({"n": [1, None, 3]}), tables.folder / "in.parquet")
    assert tables.read("in.parquet", subject="numbers") == [write(n=1), write(n=3)]
    messages = [write(n=1), b"{}", write(n=2) + b"?", b"\0\0\1\0\0", write(n=3)]
    assert rows(load(tables.write(messages, "out.parquet"))) == [{"n": 1}, {"n": 3}]
    letters = map(json.loads, (tables.folder / "dead").read_text().splitlines())
    reasons = [letter["metadata"]["conduit.dlq.nack.error"] for letter in letters]
    for reason, wanted in zip(reasons, ["row 2, column n", "JSON", "trailing byte", "65536"], strict=True):
        assert wanted in reason


def test_a_structured_key_is_stored_as_json(tables, registry):
    write = avro_writer(registry, "numbers", record(n="int"))
    steps = [
        ("field.set", {"field": ".Key", "value": "{}"}),
        ("json.decode", {"field": ".Key"}),
        ("field.set", {"field": ".Key.id", "value": "a"}),
    ]
    tables.more = {"processors": [{"id": f"step{n}", "plugin": p, "settings": s} for n, (p, s) in enumerate(steps)]}
    assert load(tables.write([None, write(n=1)], "t.arrow"))["__key"].to_pylist() == [b'{"id":"a"}'] * 2


def test_older_versions_join_a_file_and_a_tombstone_is_null(tables, registry):
    old = avro_writer(registry, "evolving", record(n="int"))
    new = avro_writer(registry, "evolving", record(n="long", note=MAYBE))
    messages = [None, new(n=1, note="x"), old(n=2), None, new(n=3)]
    (path,) = tables.write(messages, "out").iterdir()
    values = [(None, None), (1, "x"), (2, None), (None, None), (3, None)]
    assert rows(load(path)) == query(path)[1] == [{"n": n, "note": note} for n, note in values]
    assert load(path)["__tombstone"].to_pylist() == [message is None for message in messages]
    assert tables.read("out") == [*messages[:2], new(n=2), *messages[3:]]


def test_an_older_version_with_a_field_that_is_gone_keeps_it(tables, registry):
    versions = ["int32 n = 1;", "int32 n = 1; string gone = 2;", "int64 n = 1; bool added = 3;"]
    first, second, third = (
        registry.header(f"m{n}", f'syntax = "proto3"; message M {{ {fields} }}', "PROTOBUF") + b"\0"
        for n, fields in enumerate(versions)
    )
    tables.write([third + b"\x08\x01", first + b"\x08\x02", second + b"\x12\x01x", third + b"\x18\x01"], "t.parquet")
    numbers = [{"n": 1, "added": False}, {"n": 2, "added": False}, {"n": 0, "added": True}]
    assert rows(load(tables.folder / "t.parquet")) == numbers
    assert rows(load(tables.folder / "t.2.parquet")) == [{"n": 0, "gone": "x"}]


def test_a_value_of_another_kind_gets_its_own_file(tables, registry):
    old, new = (avro_writer(registry, f"retyped{n}", record(v=of)) for n, of in enumerate(["string", AVRO["price"][0]]))
    tables.write([new(v=Decimal("1.00")), old(v="12.30"), new(v=Decimal("2.00"))], "t.parquet")
    assert query(tables.folder / "t.parquet")[1] == [{"v": Decimal(1)}, {"v": Decimal(2)}]
    assert query(tables.folder / "t.2.parquet")[1] == [{"v": "12.30"}]


def test_lists_and_maps_have_the_names_that_parquet_requires(tables, order, bare):
    schema = pq.read_metadata(tables.write([order(ORDERS[0])], "t.parquet", **bare)).schema
    paths = {schema.column(n).path for n in range(len(schema))}
    assert {"items.list.element.sku", "notes.key_value.key", "notes.key_value.value"} <= paths


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow"])
def test_both_read_nulls_an_empty_fixed_and_a_root_union(tables, registry, name):
    fields = {"none": "null", "nones": {"type": "array", "items": "null"}, "empty": AVRO["hash"][0] | {"size": 0}}
    row = {"none": None, "nones": [None], "empty": b""}
    header = registry.header("events", json.dumps([record(**fields), "string"]))
    frames = [header + b"\0\2\0", header + b"\2\2x"]
    path = tables.write(frames, name)
    expected = [{"value": {"Row": row, "string": None}}, {"value": {"Row": None, "string": "x"}}]
    assert rows(load(path)) == query(path)[1] == expected
    assert tables.read(name) == frames


def nested(container, depth):
    """A type that is nested so deep, and a value of it."""
    of, value = "int", 1
    for n in range(depth):
        of, value = {
            "array": ({"type": "array", "items": of}, [value]),
            "map": ({"type": "map", "values": of}, {"k": value}),
            "record": (record(v=of) | {"name": f"R{n}"}, {"v": value}),
        }[container]
    return of, value


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow"])
@pytest.mark.parametrize("container", ["array", "map", "record"])
@pytest.mark.parametrize("depth", [29, 59, 97])
def test_a_deep_schema_is_refused_or_gives_a_file_that_can_be_read(tables, registry, name, container, depth):
    of, value = nested(container, depth)
    frames = [avro_writer(registry, f"{container}{depth}", record(v=of))(v=value)]
    if name == "t.arrow" and depth * (2 if container == "map" else 1) >= 60:
        tables.write(frames, name, 1)
        assert "its columns are nested" in tables.log
    else:
        path = tables.write(frames, name)
        assert tables.read(name) == frames
        # By default pyarrow stops at 100 levels of Parquet's, where a list and a map take two.
        if name == "t.arrow" or container == "record" or depth < 50:
            assert rows(load(path)) == [{"v": value}]


def test_a_table_of_ten_thousand_columns_comes_back(tables, registry):
    names = [f"c{n}" for n in range(10_000)]
    write = avro_writer(registry, "columns", record(**dict.fromkeys(names, "int")))
    frames = [write(**dict.fromkeys(names, n)) for n in range(3)]
    assert load(tables.write(frames, "t.parquet"))["c9999"].to_pylist() == [0, 1, 2]
    assert tables.read("t.parquet") == frames


def test_a_column_of_distinct_values_loses_its_dictionary(tables, registry):
    write = avro_writer(registry, "encodings", record(id="string", n="long", kind="string"))
    values = [{"id": f"{n * 0x9E3779B97F4A7C15 % 2**64:x}", "n": n * n, "kind": "ab"[n % 2]} for n in range(40_000)]
    path = tables.write([write(**value) for value in values], "t.parquet", rowGroupSize="1MiB")
    metadata = pq.read_metadata(path)
    last = metadata.row_group(metadata.num_row_groups - 1)
    assert [last.column(n).has_dictionary_page for n in range(3)] == [False, False, True]
    assert rows(load(path)) == query(path)[1] == values


def test_a_file_of_a_later_version_is_refused(tables):
    pq.write_table(pa.table({"n": [1]}, metadata={"schemaduct.version": "4"}), tables.folder / "t.parquet")
    tables.read("t.parquet", 1)
    assert "version 4 of the format" in tables.log


def test_a_value_that_would_make_the_file_unreadable_fails_alone(tables, registry):
    clocks, counts = {"type": "array", "items": logical("long", "time-micros")}, {"type": "map", "values": "int"}
    write = avro_writer(registry, "vetted", record(clock=AVRO["clock"][0], clocks=["null", clocks], counts=counts))
    tables.more = {"dead-letter-queue": {"plugin": "builtin:file", "settings": {"path": "dead"}, "window-size": 0}}
    good = {"clock": time(23, 59, 59, 999_000), "clocks": [time(0)], "counts": {"y": 1, "x": 2}}
    bad = [
        write(**good) + b"?",
        write(**good | {"clock": -1}),
        write(**good | {"clocks": [86_400_000_000, 0]}),
        write(**good).replace(b"\2y", b"\2x"),
    ]
    empty = good | {"clocks": [], "counts": {}}
    messages = [message for one in bad for message in (write(**empty), one, write(**good))]
    assert query(tables.write(messages, "t.parquet"))[1] == [empty, good] * len(bad)
    wanted = ["trailing byte", "clock: -1 is not a time", "clocks: 86400000000 is not a time", "is given twice"]
    for line, reason in zip((tables.folder / "dead").read_text().splitlines(), wanted, strict=True):
        assert reason in json.loads(line)["metadata"]["conduit.dlq.nack.error"]


def test_tombstones_alone_make_a_table(tables):
    assert load(tables.write([None, None], "t.parquet"))["__tombstone"].to_pylist() == [True, True]
    assert tables.read("t.parquet") == [None, None]


def test_files_roll_by_size_and_row_groups_by_memory(tables, order, bare):
    messages = [order({"id": n * 0x9E3779B97F4A7C15 % 2**64}) for n in range(60_000)]
    files = sorted(tables.write(messages, "out", **bare, **{"roll.size": "400KiB", "rowGroupSize": "64KiB"}).iterdir())
    assert len(files) > 1 and pq.read_metadata(files[0]).num_row_groups > 1
    assert tables.read("out", **bare) == messages


def test_short_messages_with_many_columns_are_converted_a_few_at_a_time(tables):
    fields = " ".join(f"optional int64 f{n} = {n};" for n in range(1, 101))
    text = f'syntax = "proto3"; message Item {{ {fields} }} message List {{ repeated Item items = 1; }}'
    (tables.folder / "list.proto").write_text(text)
    messages, bare = [b"\x0a\x02\x08\x01" * 50] * 600, {"message": "List", "importPaths": "."}
    assert max(batch.nbytes for batch in load(tables.write(messages, "t.arrow", **bare)).to_batches()) < 5 << 20
    assert tables.read("t.arrow", **bare) == messages


def test_nanoseconds_come_back_from_either_unit(tables, order, bare):
    messages = [order({"at": f"1970-01-01T00:00:00.{digits}Z"}) for digits in ("000001999", "000002", "000000001")]
    epoch, micros = datetime.fromtimestamp(0, UTC), load(tables.write(messages, "us.parquet", **bare))
    assert micros["at"].to_pylist() == [epoch + timedelta(microseconds=count) for count in (1, 2, 0)]
    assert micros["__nanos__at"].to_pylist() == [999, 0, 1]
    nanos = load(tables.write(messages, "ns.parquet", timestampUnit="ns", **bare))
    assert nanos["at"].cast(pa.int64()).to_pylist() == [1999, 2000, 1]
    assert tables.read("us.parquet", **bare) == tables.read("ns.parquet", **bare) == messages


def test_the_query_in_the_manual_reads_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    subprocess.run([BINARY, "run", "examples/parquet.yaml"], timeout=TIMEOUT, check=True)
    sql, shown = re.search(r"(?s)```sql\n(.*?)```\s*```\n(.*?)```", (ROOT / "docs" / "arrow.md").read_text()).groups()
    assert [list(map(str, row)) for row in duckdb.sql(sql).fetchall()] == [
        line.split() for line in shown.splitlines()[1:]
    ]
