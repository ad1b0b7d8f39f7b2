"""Shows that Debezium loses what docs/debezium.md says that it loses. The script `soak` runs this."""

import json
from collections import defaultdict

import pytest
from columns import literal, many
from peer import Debezium, server

from driver import CACHE

# A type, and two values that differ in Postgres and arrive as one.
ALIKE = [
    ("numeric", "NaN", None),
    ("numeric", "Infinity", None),
    ("numeric", "1.50", "1.5"),
    ("numeric[]", "{NaN,1}", None),
    ("interval", "1 mon", "30 days 10:30"),
    ("interval", "1 day", "24:00"),
    ("interval", "infinity", "0"),
    ("interval", "100000 days 00:00:00.000001", "100000 days 00:00:00.000002"),
    ("interval", "300000 years", "400000 years"),
    ("timetz", "12:00+02", "10:00+00"),
    ("varbit", "0010", "10"),
    ("integer[]", "{{1,2},{3,4}}", "{NULL,NULL}"),
    ("integer[]", "[0:1]={1,2}", "{1,2}"),
    ("bit(3)[]", "{101}", None),
    ("name", "abc", None),
]
LEFT_OUT = ["pair", "int4multirange", "tsquery", "jsonpath", "pg_lsn", "interval[]", "money[]", "point[]", "xml[]"]
# A type, and a value that is stored out of line.
WITHOUT_PLACEHOLDER = [
    ("numeric", "repeat('7', 5000)::numeric"),
    ("varbit", "repeat('1', 20000)::varbit"),
    ("geometry", f"ST_MakeLine({many('ST_Point(n, n)', 200)})"),
    ("vector", f"{many('n', 800)}::vector"),
    ("double precision[]", many("n", 400)),
    ("smallint[]", many("n", 1600)),
    ("timestamptz[]", many("now()", 400)),
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The rows of each table's events."""
    statements = ["CREATE TYPE pair AS (a integer, b text)"]
    for n, (sql_type, *values) in enumerate(ALIKE):
        statements.append(f"CREATE TABLE alike{n} (value {sql_type})")
        statements += [f"INSERT INTO alike{n} VALUES ({literal(value)})" for value in values]
    for n, sql_type in enumerate(LEFT_OUT):
        statements.append(f"CREATE TABLE left_out{n} (id integer, value {sql_type})")
        statements.append(f"INSERT INTO left_out{n} VALUES (1)")
    for n, (sql_type, value) in enumerate(WITHOUT_PLACEHOLDER):
        for table, identity in ((f"large{n}", "DEFAULT"), (f"full{n}", "FULL")):
            statements.append(f"CREATE TABLE {table} (id integer PRIMARY KEY, other integer, value {sql_type})")
            statements.append(f"ALTER TABLE {table} ALTER value SET STORAGE EXTERNAL, REPLICA IDENTITY {identity}")
            statements.append(f"INSERT INTO {table} VALUES (1, 1, {value}); UPDATE {table} SET other = 2")
    statements.append("CREATE TABLE last (id integer); INSERT INTO last VALUES (1)")

    folder, source = tmp_path_factory.mktemp("losses"), server(CACHE)
    file = folder / "events.jsonl"
    try:
        debezium = Debezium(CACHE, folder, source, {"losses": {"peer.converter": "bare-json", "peer.file": file}})
        try:
            source.sql("; ".join(statements))
            debezium.wait_for(lambda: "pg.public.last" in file.read_text())
        finally:
            debezium.kill()
    finally:
        source.remove()
    found = defaultdict(list)
    for envelope in map(json.loads, file.read_text().splitlines()):
        found[envelope["topic"].removeprefix("pg.public.")].append(envelope["value"]["after"])
    return found


@pytest.mark.parametrize("n", range(len(ALIKE)), ids=map(str, ALIKE))
def test_two_values_arrive_as_one(rows, n):
    first, second = rows[f"alike{n}"]
    assert first["value"] == second["value"]


@pytest.mark.parametrize("n", range(len(LEFT_OUT)), ids=LEFT_OUT)
def test_a_column_is_left_out(rows, n):
    assert rows[f"left_out{n}"] == [{"id": 1}]


@pytest.mark.parametrize("n", range(len(WITHOUT_PLACEHOLDER)), ids=[name for name, _ in WITHOUT_PLACEHOLDER])
def test_an_unchanged_large_value_is_null_unless_the_replica_identity_is_full(rows, n):
    inserted, updated = (row["value"] for row in rows[f"large{n}"])
    assert inserted is not None and updated is None
    assert [row["value"] for row in rows[f"full{n}"]] == [inserted, inserted]
