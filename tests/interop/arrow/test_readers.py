"""DuckDB, Polars and pyarrow read a partitioned directory and a stream, in the ways that the manual shows."""

import base64
import json
import os
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import orders
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from orders import assert_has_orders, from_manual

from driver import BINARY, TIMEOUT, schemaduct

EVENTS = Path(__file__).parents[3] / "examples" / "debezium"


@pytest.fixture(scope="module")
def written(registry, tmp_path_factory):
    orders.write(registry, folder := tmp_path_factory.mktemp("readers"))
    return folder


@pytest.fixture
def lake(written, monkeypatch):
    monkeypatch.chdir(written)
    return written / "lake"


def rows_of(table):
    return table.to_pylist(maps_as_pydicts="strict")


def query(sql):
    return rows_of(duckdb.sql(sql).to_arrow_table())


def run_example(containing):
    exec(from_manual("python", containing), names := {})  # noqa: S102
    return names["orders"]


def test_duckdb_reads_all_versions_as_one_table(lake):
    assert_has_orders(query(from_manual("sql", "'lake/orders/")))
    source = "read_parquet('lake/orders/**/*.parquet', union_by_name = true)"
    days = query(f"SELECT day, sum(total) AS total FROM {source} WHERE country = 'DE' GROUP BY day ORDER BY day")
    german = [row for row in orders.expected() if row["country"] == "DE"]
    assert days == [
        {"day": day, "total": sum(row["total"] for row in german if row["day"] == day)}
        for day in (date(2024, 10, 4), date(2024, 10, 5))
    ]


def test_pyarrow_reads_all_versions_as_one_table(lake):
    assert_has_orders(rows_of(run_example("import pyarrow.dataset").to_table()))


def test_polars_reads_all_versions_as_one_table(lake):
    assert_has_orders(rows_of(run_example("pl.scan_parquet").collect().to_arrow()))


def test_statistics_let_a_reader_skip_files(lake):
    files = list(ds.dataset(lake).get_fragments())
    for name in ["id", "total", "exact", "placed", "due", "__offset", "__key__id"]:
        wanted = ds.field(name) == orders.expected()[7][name]
        kept = [file for file in files if file.subset(wanted).row_groups]
        assert 1 <= len(kept) <= len(files) / 2, name
        assert [row["id"] for file in kept for row in file.to_table(filter=wanted).to_pylist()] == [7]


def stream(registry, envelopes, query=""):
    command = [BINARY, "copy", "-", f"-?format=arrow{query}", "--envelope", "--registry", registry.url]
    return subprocess.run(command, input=envelopes, capture_output=True, timeout=TIMEOUT, check=False)


@pytest.mark.parametrize("reader", ["import duckdb", "pl.read_ipc_stream"])
def test_a_stream_pipes_into_duckdb_and_polars(registry, reader):
    """The manual's own pipes, from envelopes in place of a topic."""
    pipe = from_manual("sh", reader).replace("'kafka://localhost:9092?topic=orders'", "- --envelope")
    path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "SCHEMADUCT_REGISTRY": registry.url}
    command = ["bash", "-o", "pipefail", "-c", pipe]
    printed = subprocess.check_output(command, input=orders.envelopes(registry), env=environment, timeout=TIMEOUT)
    assert str(sum(row["total"] or 0 for row in orders.expected())) in printed.decode()


def test_a_stream_has_the_columns_of_versions_that_come_only_later(registry):
    first, *later = orders.envelopes(registry).splitlines(keepends=True)
    command = [BINARY, "copy", "-", "-?format=arrow", "--envelope", "--registry", registry.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as copy:
        copy.stdin.write(first)
        copy.stdin.flush()
        batches = pa.ipc.open_stream(copy.stdout)
        head = batches.read_next_batch()
        copy.stdin.write(b"".join(later))
        copy.stdin.close()
        table = pa.Table.from_batches([head, *batches])
    assert (copy.returncode, head.num_rows) == (0, 1)
    table.validate(full=True)
    for read in (table, duckdb.from_arrow(table).to_arrow_table(), pl.from_arrow(table).to_arrow()):
        assert_has_orders(rows_of(read), without=["day"])


def test_a_stream_of_no_records_is_an_empty_table(registry):
    orders.frames(registry)
    for settings, has_columns in [("", False), ("&subject=orders-value", True)]:
        table = pa.ipc.open_stream(stream(registry, b"", settings).stdout).read_all()
        assert (table.num_rows, "total" in table.column_names) == (0, has_columns)


def test_a_stream_that_cannot_hold_a_record_is_broken_off(registry):
    command = [BINARY, "copy", "-", "-?format=arrow"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as copy:
        copy.stdin.write(b'{"a":1}\n')
        copy.stdin.flush()
        batches = pa.ipc.open_stream(copy.stdout)
        assert batches.read_next_batch()["a"].to_pylist() == [1]
        copy.stdin.write(b'{"a":2,"b":true}\n')
        copy.stdin.close()
        with pytest.raises((pa.ArrowInvalid, OSError)):
            batches.read_all()
        assert "an Arrow stream has one set of columns" in copy.stderr.read().decode()
    assert copy.returncode == 1


@pytest.mark.parametrize("good", [0, 5])
def test_the_stream_of_a_run_that_fails_is_broken_off(registry, good):
    lines = orders.envelopes(registry).splitlines(keepends=True)[:good]
    ran = stream(registry, b"".join([*lines, b'{"valueBase64":"AAAA"}\n']))
    assert ran.returncode == 1
    with pytest.raises((pa.ArrowInvalid, OSError)):
        pa.ipc.open_stream(ran.stdout).read_all()


def test_a_stream_has_the_columns_of_every_version_of_its_key(registry):
    fields = [{"name": "id", "type": "int"}, {"name": "shop", "type": "int", "default": 0}]
    versions = [json.dumps({"type": "record", "name": "K", "fields": fields[:count]}) for count in (1, 2)]
    first, _ = (registry.header("versioned-key", version) for version in versions)
    envelope = {"topic": "versioned", "keyBase64": base64.b64encode(first + b"\x02").decode(), "value": None}
    table = pa.ipc.open_stream(stream(registry, json.dumps(envelope).encode()).stdout).read_all()
    assert table.select(["__key__id", "__key__shop"]).to_pylist() == [{"__key__id": 1, "__key__shop": None}]


def test_a_stream_ends_quietly_when_its_reader_does():
    command = ["bash", "-c", '''yes '{"a":1}' | "$0" copy - '-?format=arrow' | head -c 1; exit ${PIPESTATUS[1]}''', BINARY]
    subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=True)


@pytest.fixture(scope="module", params=["avro", "json"])
def changes(request, tmp_path_factory):
    """The change tables of what Debezium has recorded, but for the one with values that no column holds."""
    folder = tmp_path_factory.mktemp("changes")
    registry = f"--registry=embedded:{folder}/registry.db"
    schemaduct("registry", "import", EVENTS / "registry.json", registry)
    lines = (EVENTS / f"{request.param}.jsonl").read_bytes().splitlines(keepends=True)
    events = b"".join(line for line in lines if b'"pg.public.every_type"' not in line)
    schemaduct("copy", "-", f"{folder}/lake/?partitionBy=topic", "--envelope", "--debezium", registry, stdin=events)
    return folder


def changes_of(folder, topic, columns):
    files = f"read_parquet('{folder}/lake/{topic}/*.parquet', union_by_name = true)"
    return duckdb.sql(f"SELECT {columns} FROM {files} ORDER BY __sequence").fetchall()


def test_a_change_table_is_flat_and_typed(changes):
    rows = changes_of(changes, "pg.public.customers", "__op, __key__id, id, born, balance, city")
    assert sorted(rows, key=lambda row: row[1]) == [
        ("r", 1, 1, date(1980, 1, 2), Decimal("12.50"), None),
        ("u", 1, 1, date(1980, 1, 2), Decimal("99999999.99"), None),
        ("u", 1, 1, date(1980, 1, 2), Decimal("99999999.99"), "The End"),
        ("r", 2, 2, None, Decimal(0), None),
        ("d", 2, 2, None, None, None),
        ("c", 3, 3, date(1930, 5, 11), Decimal("-0.01"), None),
        ("d", 3, 3, None, None, None),
        ("c", 4, 4, date(1930, 5, 11), Decimal("-0.01"), None),
        ("c", 5, 5, date(1939, 11, 7), Decimal(7), "Boston"),
    ]
    for committed, position, tombstone in changes_of(
        changes, "pg.public.customers", "__committed_at, __position, __tombstone"
    ):
        assert committed > datetime(2024, 1, 1, tzinfo=UTC) and position > 0 and not tombstone


def test_a_truncate_is_a_row_and_a_value_that_the_event_lacks_is_named(changes):
    assert [row for row in changes_of(changes, "pg.sales.visits", "__op, day") if row[0] == "t"] == [("t", None)]
    (update,) = (row for row in changes_of(changes, "pg.public.documents", "__op, c_text, __unavailable") if row[0] == "u")
    assert update[1] is None and "c_text" in update[2]
    assert not (changes / "lake" / "pg.message").exists()


def test_the_manual_finds_the_present_rows_in_a_change_table(changes, monkeypatch):
    monkeypatch.chdir(changes)
    rows = sorted((row["id"], row["name"], row["city"]) for row in query(from_manual("sql", "__op")))
    assert rows == [(1, "Ada", "The End"), (4, "Edsger", None), (5, "Barbara", "Boston")]
