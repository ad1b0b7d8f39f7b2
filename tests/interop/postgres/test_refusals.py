"""Rows that a real server refuses are failed records. What is wrong with a table is not."""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
from clients import drain, file, pipeline

from driver import schemaduct

COUNT = 20_000
BAD = {0: '{"n":-1}', 777: '{"n":1e999999}', 778: '{"n":5}', 15_000: '{"other":1}', COUNT - 1: '{"n":13.5}'}
TABLE = """
    CREATE TABLE {0} (
        id serial, payload jsonb CHECK (payload -> 'n' >= '0'),
        n numeric NOT NULL UNIQUE GENERATED ALWAYS AS ((payload ->> 'n')::numeric) STORED
    );
    CREATE FUNCTION {0}_check() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN IF NEW.payload -> 'n' = '13.5' THEN RAISE 'unlucky'; END IF; RETURN NEW; END $$;
    CREATE TRIGGER checks BEFORE INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION {0}_check()
"""


def orders(folder, bad):
    (folder / "in").write_text("".join(bad.get(n, f'{{"n":{n}}}') + "\n" for n in range(COUNT)))
    return folder / "in"


def load(database, folder, table, bad, status=0, window=None):
    ends = file(orders(folder, bad), follow="false"), ("builtin:postgres", {"url": database.url, "table": table})
    queue = {"dead-letter-queue": {"plugin": "file", "settings": {"path": folder / "dead"}, **window}} if window else {}
    return drain(folder, [pipeline(*ends, [("json.decode", {"field": ".Payload.After"})], **queue)], status=status)


def stored(database, table):
    return [int(n) for n in database.sql(f"SELECT n FROM {table} ORDER BY id")]


def letters(folder):
    """The payload as it was read, and the reason."""
    each = map(json.loads, (folder / "dead").read_text().splitlines())
    return [
        (base64.b64decode(one["payload"]["after"]["payload"]["after"]).decode(), one["metadata"]["conduit.dlq.nack.error"])
        for one in each
    ]


def test_refused_rows_are_dead_lettered_and_the_others_keep_their_order(database, tmp_path):
    database.sql(TABLE.format("tolerant"))
    load(database, tmp_path, "tolerant", BAD, window={"window-size": 0})
    assert stored(database, "tolerant") == [n for n in range(COUNT) if n not in BAD]
    reasons = ["check constraint", "overflows numeric", "duplicate key", "not-null", "unlucky"]
    assert [payload for payload, _ in letters(tmp_path)] == list(BAD.values())
    assert all(reason in said for reason, (_, said) in zip(reasons, letters(tmp_path), strict=True))


def test_without_a_queue_the_pipeline_stops_at_the_row_and_names_it(database, tmp_path):
    database.sql(TABLE.format("strict_"))
    # The step fails a later record before the server has refused this one.
    log = load(database, tmp_path, "strict_", {777: BAD[777], 800: "no JSON"}, status=1)
    assert "failed on line 778 of" in log and "overflows numeric" in log
    assert stored(database, "strict_") == list(range(777))


def test_the_window_counts_refused_rows_where_they_were_read(database, tmp_path):
    database.sql(TABLE.format("windowed"))
    bad = dict.fromkeys([*range(100, 5000, 100), 4950], BAD[0])
    log = load(database, tmp_path, "windowed", bad, status=1, window={"window-size": 100, "window-nack-threshold": 1})
    assert "failed on line 4951 of" in log and len(letters(tmp_path)) == 49
    assert stored(database, "windowed") == [n for n in range(4950) if n not in bad]


def test_a_fallback_gets_the_refused_rows(database, tmp_path):
    database.sql(TABLE.format("first_choice"))
    outputs = [{"postgres": {"url": database.url, "table": "first_choice"}}, {"stdout": {}}]
    config = {"input": {"file": {"paths": [str(orders(tmp_path, BAD))]}}, "output": {"fallback": outputs}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    assert schemaduct("run", tmp_path / "config.yaml").decode().split() == list(BAD.values())
    assert stored(database, "first_choice") == [n for n in range(COUNT) if n not in BAD]


WRONG_TABLES = {
    "not-null": "CREATE TABLE {0} (payload jsonb, owner text NOT NULL)",
    "no partition": "CREATE TABLE {0} (payload jsonb, day date DEFAULT now()) PARTITION BY RANGE (day)",
    "maximum value": "CREATE TABLE {0} (payload jsonb, id int GENERATED ALWAYS AS IDENTITY (MAXVALUE 2))",
    "closed": """CREATE TABLE {0} (payload jsonb);
        CREATE FUNCTION {0}_check() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'closed'; END $$;
        CREATE TRIGGER checks BEFORE INSERT ON {0} EXECUTE FUNCTION {0}_check()""",
}


@pytest.mark.parametrize("reason", WRONG_TABLES)
def test_a_table_that_refuses_every_row_dead_letters_none(database, tmp_path, reason):
    table = f"wrong{list(WRONG_TABLES).index(reason)}"
    database.sql(WRONG_TABLES[reason].format(table))
    assert reason in load(database, tmp_path, table, {}, status=1, window={"window-size": 0})
    assert letters(tmp_path) == []


def test_the_acceptance_tests_of_connectors(database):
    command = ["cargo", "test", "--workspace", "--test", "suite", "--", "--ignored", "--exact", "acceptance::postgres"]
    environment = {**os.environ, "POSTGRES_URL": database.url}
    done = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True, check=False)
    assert "ok. 1 passed" in done.stdout, done.stdout + done.stderr
