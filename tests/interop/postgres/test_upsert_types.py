"""Each type of column, from the events that Debezium wrote and from Avro's own types. The server compares the values."""

import json
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import fastavro
import pytest

from debezium.columns import COLUMNS, TYPES, create_table, literal
from driver import schemaduct

FIXTURES = Path(__file__).parents[3] / "examples/debezium"
# PostGIS and pgvector are not installed here. The soak has them.
INSTALLED = [each for each in COLUMNS if not each.type.startswith(("geo", "vector", "halfvec", "sparsevec"))]
SETUP = f"CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; {TYPES}"
COMPARED_AS = {"json": "jsonb", "xml": "text", "point": "text", "citext": "text"}
# Debezium does not tell these from the type on the right, and so a new table has that.
CREATED_AS = {"hstore": "jsonb", "money": "numeric", "oid": "bigint", "bit(1)": "integer::boolean", "varbit(20)": "bigint"}


def recorded(name):
    envelopes = map(json.loads, (FIXTURES / f"{name}.jsonl").read_text().splitlines())
    return [each for each in envelopes if each["topic"] != "pg.public.notes"]


def differences(replica, is_created, columns=INSTALLED, skipped=()):
    """Row N has the Nth value of each column."""
    checks = []
    for column in columns:
        cast = f"::{COMPARED_AS[column.type]}" if column.type in COMPARED_AS else ""
        for row, value in enumerate([*column.values, None][:5], 1):
            found, wanted = f"{column.name}::text::{column.type}{cast}", f"{literal(value)}::{column.type}{cast}"
            if is_created and column.type == "varbit(20)":
                found, wanted = f"{column.name}::bigint", f"lpad({literal(value)}, 20, '0')::bit(20)::bigint"
            elif is_created and column.type in CREATED_AS:
                found, wanted = column.name, f"{literal(value)}::{column.type}::{CREATED_AS[column.type]}"
            if (column.name, value) not in skipped:
                own = f"(SELECT {found} FROM every_type WHERE id = {row})"
                checks.append(f"SELECT '{column.name} {row}', {own}::text WHERE {own} IS DISTINCT FROM {wanted}")
    script = replica.server.folder / "checks"
    script.write_text("\\set ON_ERROR_STOP on\n" + ";\n".join(checks))
    return replica.sql(f"\\i {script}")


@pytest.mark.parametrize(("name", "is_created"), [("avro", True), ("json", True), ("avro", False)])
def test_what_debezium_wrote(replica, tmp_path, name, is_created):
    registry = ["--registry", f"embedded:{tmp_path}/registry.db"]
    schemaduct("registry", "import", FIXTURES / "registry.json", *registry)
    replica.sql(SETUP)
    if not is_created:
        replica.sql(create_table("every_type", "id integer PRIMARY KEY", INSTALLED))
    replica.copy(recorded(name), "--debezium", *registry)

    assert differences(replica, is_created) == []
    assert replica.rows("customers") == ["1|Ada|1980-01-02|99999999.99|The End", "4|Edsger|1930-05-11|-0.01|", "5|Barbara|1939-11-07|7.00|Boston"]
    assert replica.rows("sales.visits") == ["2024-10-06|00000000-0000-0000-0000-000000000002|20"]
    stored = replica.columns("documents")
    large = [each for each in COLUMNS if each.large and each.name in stored]
    same = [f"{each.name}::text = ({each.large.format(seed=1)})::{stored[each.name]}::text" for each in large]
    assert replica.rows("documents", ", ".join(["id, title", *same])) == ["2|final" + "|t" * len(large)]


@pytest.mark.parametrize("mode", ["isostring", "structured"])
def test_other_modes_of_times(replica, mode):
    replica.sql(SETUP)
    replica.mirror(recorded(f"mode-{mode}"))
    stored = replica.columns("every_type")
    columns = [each for each in INSTALLED if each.name in stored]
    # In these modes Debezium itself loses the end of the day.
    assert differences(replica, True, columns, {(name, "24:00:00") for name in ("c_time", "c_time_millis")}) == []
    assert [stored[name] for name in ("c_date", "c_timestamptz", "c_interval")] == ["date", "timestamp with time zone", "interval"]


@pytest.mark.parametrize("mode", ["tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"])
def test_flattened_rows(replica, mode):
    replica.mirror(recorded(f"flat-{mode}"))
    assert list(replica.columns("customers")) == ["id", "name", "born", "balance", "city"]
    assert replica.rows("customers", "id, born, city") == ["1|1980-01-02|The End", "4|1930-05-11|", "5|1939-11-07|Boston"]


def test_the_types_of_avro(replica, registry):
    def logical(name, base="long"):
        return {"type": base, "logicalType": name}

    point = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "int"}]}
    duration = {"type": "fixed", "name": "Duration", "size": 12, "logicalType": "duration"}
    # The Avro type and value, and the column's type and value.
    cases = {
        "nanos": (logical("timestamp-nanos"), -1, "timestamp with time zone", "1969-12-31 23:59:59.999999+00"),
        "local": (logical("local-timestamp-millis"), 1, "timestamp without time zone", "1970-01-01 00:00:00.001"),
        "late": (logical("time-micros"), 25 * 3600 * 10**6, "interval", "25:00:00"),
        "span": (duration, b"\1\0\0\0\2\0\0\0\3\0\0\0", "interval", "1 mon 2 days 00:00:00.003"),
        "symbol": ({"type": "enum", "name": "E", "symbols": ["A"]}, "A", "text", "A"),
        "point": (point, {"x": 1}, "jsonb", '{"x": 1}'),
        "points": ({"type": "array", "items": "Point"}, [{"x": 1}], "jsonb", '[{"x": 1}]'),
        "map": ({"type": "map", "values": "long"}, {"a": 1 << 60}, "jsonb", f'{{"a": {1 << 60}}}'),
        "ragged": ({"type": "array", "items": {"type": "array", "items": "int"}}, [[1], []], "jsonb", "[[1], []]"),
    }
    schema = {"type": "record", "name": "All", "fields": [{"name": name, "type": case[0]} for name, case in cases.items()]}
    body = BytesIO()
    fastavro.schemaless_writer(body, schema, {name: case[1] for name, case in cases.items()})
    frame = b64encode(registry.header("all", json.dumps(schema)) + body.getvalue()).decode()
    replica.copy([{"topic": "t", "key": "k", "valueBase64": frame}], "--decode", "--registry", registry.url)

    types = {name: case[2] for name, case in cases.items()}
    assert replica.columns("t") == {"key": "text", "__nanos__nanos": "smallint", **types}
    found = replica.rows("t", ", ".join([*(f'"{name}"' for name in cases), "__nanos__nanos"]))
    assert found == ["|".join([*(case[3] for case in cases.values()), "999"])]
