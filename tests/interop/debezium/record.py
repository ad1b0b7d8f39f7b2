"""Writes the fixtures in examples/debezium anew, with Debezium itself. The script `record` runs this."""

import json
from base64 import b64decode
from pathlib import Path

from columns import COLUMNS, TYPES, create_table, literal
from peer import Debezium, server

from driver import CACHE, schemaduct

FIXTURES = Path(__file__).parents[3] / "examples/debezium"
LARGE = [each for each in COLUMNS if each.large]
NO_MESSAGES = {"message.prefix.exclude.list": ".*"}
CUSTOMERS = {"table.include.list": "public.customers", **NO_MESSAGES}
ROWS = max(len(each.values) for each in COLUMNS)
BEFORE_SNAPSHOT = [
    TYPES,
    "CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, born date, balance numeric(10,2))",
    "INSERT INTO customers VALUES (1, 'Ada', '1980-01-02', 12.50), (2, 'Grace', NULL, 0)",
    create_table("every_type", "id integer PRIMARY KEY", COLUMNS),
    create_table("documents", "id integer PRIMARY KEY, title text", LARGE),
    "CREATE SCHEMA sales",
    "CREATE TABLE sales.visits (day date, shop uuid, visitors integer, PRIMARY KEY (day, shop))",
    "CREATE TABLE notes (note text)",
]
CHANGES = [
    "INSERT INTO customers VALUES (3, 'Edsger', '1930-05-11', -0.01)",
    "UPDATE customers SET balance = 99999999.99 WHERE id = 1",
    "DELETE FROM customers WHERE id = 2",
    "UPDATE customers SET id = 4 WHERE id = 3",
    "ALTER TABLE customers ADD city text",
    "INSERT INTO customers VALUES (5, 'Barbara', '1939-11-07', 7, 'Boston')",
    f"INSERT INTO documents VALUES (1, 'draft', {', '.join(each.large.format(seed=1) for each in LARGE)})",
    "UPDATE documents SET title = 'final'",
    "UPDATE documents SET id = 2",
    "INSERT INTO sales.visits VALUES ('2024-10-04', '00000000-0000-0000-0000-000000000001', 10)",
    "TRUNCATE sales.visits",
    "INSERT INTO sales.visits VALUES ('2024-10-05', '00000000-0000-0000-0000-000000000002', 20)",
    "UPDATE sales.visits SET day = '2024-10-06'",
    "INSERT INTO notes VALUES ('a table with no key')",
    "SELECT pg_logical_emit_message(true, 'audit', 'hello')",
    "UPDATE customers SET city = 'The End' WHERE id = 1",
]


def every_type(row):
    """Each column has its value of that number, or null once it has no more."""
    values = (each.values[row] if row < len(each.values) else None for each in COLUMNS)
    return f"INSERT INTO every_type VALUES ({row + 1}, {', '.join(map(literal, values))})"


def flattened(mode, **settings):
    own = {"type": "io.debezium.transforms.ExtractNewRecordState", "delete.tombstone.handling.mode": mode, **settings}
    return {"peer.converter": "json", **CUSTOMERS, "transforms": "flatten"} | {
        f"transforms.flatten.{name}": value for name, value in own.items()
    }


def in_mode(precision, **settings):
    """The columns of `every_type` that Debezium's settings give another type."""
    columns = "public.every_type.(id|c_(date|time.*|interval|decimal|numeric|hstore|bytea)|a_(date|timestamp))"
    own = {"table.include.list": "public.every_type", "column.include.list": columns, **NO_MESSAGES}
    modes = {f"{name}.handling.mode": mode for name, mode in settings.items()}
    return {"peer.converter": "json", "time.precision.mode": precision, **own, **modes}


def test_record(registry, tmp_path):
    engines = {
        "avro": {"peer.converter": "avro", "peer.registry": registry.url},
        "json": {"peer.converter": "json"},
        "bare-json": {
            "peer.converter": "bare-json",
            **CUSTOMERS,
            "provide.transaction.metadata": "true",
            "heartbeat.interval.ms": 3_600_000,
        },
        "flat-tombstone": flattened("tombstone"),
        "flat-drop": flattened("drop"),
        "flat-rewrite": flattened("rewrite", **{"add.fields": "op,table,lsn,source.ts_ms"}),
        "flat-rewrite-with-tombstone": flattened("rewrite-with-tombstone"),
        "flat-delete-to-tombstone": flattened("delete-to-tombstone", **{"add.headers": "op,lsn,source.ts_ms"}),
        "mode-connect": in_mode("connect", decimal="double", hstore="map", binary="hex"),
        "mode-isostring": in_mode("isostring", decimal="string", interval="string"),
        "mode-structured": in_mode("structured"),
    }
    files = {name: FIXTURES / f"{name}.jsonl" for name in engines}
    engines = {
        # Debezium would add four headers to each message, which say nothing about the change.
        name: {**settings, "peer.file": files[name], "extended.headers.enabled": "false"}
        for name, settings in engines.items()
    }
    source = server(CACHE, dict.fromkeys(["max_wal_senders", "max_replication_slots"], len(engines)))
    try:
        for statement in [*BEFORE_SNAPSHOT, every_type(0)]:
            source.sql(statement)
        debezium = Debezium(CACHE, tmp_path, source, engines)
        try:
            for statement in [*map(every_type, range(1, ROWS)), *CHANGES]:
                source.sql(statement)
            debezium.wait_for(lambda: all(has_ended(file) for file in files.values()))
        finally:
            debezium.kill()
    finally:
        source.remove()
    (FIXTURES / "registry.json").write_bytes(schemaduct("registry", "export", "--registry", registry.url))


def has_ended(file):
    if file.name.startswith("mode-"):
        return file.read_text().count("\n") == ROWS
    envelopes = map(json.loads, file.read_text().rpartition("\n")[0].splitlines())
    values = (b64decode(each.get("valueBase64", "")) + json.dumps(each.get("value")).encode() for each in envelopes)
    return any(b"The End" in value for value in values)
