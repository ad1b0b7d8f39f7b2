"""`builtin:postgres` against a real server."""

import json
import random
import socket

import pytest
from clients import Run, drain, eventually, file, pipeline

from driver import SEED, pack, schemaduct
from postgres.database import PASSWORD


def postgres(url, table, **settings):
    return "builtin:postgres", {"url": url, "table": table, **settings}


def creating(url, table, **settings):
    return postgres(url, table, auto_create_table="true", **settings)


def load(folder, messages, destination, status=0, **more):
    """Returns the log."""
    (folder / "in").write_bytes(pack(messages))
    source = file(folder / "in", framing="length-prefixed", follow="false")
    log = drain(folder, [pipeline(source, destination, **more)], status=status)
    assert PASSWORD not in log
    return log


def lines(numbers):
    return "".join(f"{number}\n" for number in numbers)


def append(path, numbers):
    with path.open("a") as out:
        out.write(lines(numbers))


def test_a_created_table_gets_every_payload_unchanged_and_in_order(database, tmp_path):
    dice = random.Random(SEED)
    messages = [b"", b"\\.\n", b"\xff\xff", dice.randbytes(6 << 20)]
    messages += [dice.randbytes(dice.randrange(400)) for _ in range(30_000)]
    for _ in range(2):
        load(tmp_path, messages, creating(database.url, "orders"))
    assert database.payloads("orders") == messages * 2
    columns = "SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE table_name = 'orders'"
    assert database.sql(f"{columns} ORDER BY ordinal_position") == [
        "id|bigint|NO",
        "payload|bytea|NO",
        "locked_until|timestamp with time zone|YES",
        "created_at|timestamp with time zone|YES",
    ]
    indexes = database.sql("SELECT indexname FROM pg_indexes WHERE tablename = 'orders' ORDER BY 1")
    assert indexes == ["orders_locked_until_idx", "orders_pkey"]
    assert database.sql("SELECT count(*) FROM orders WHERE created_at IS NULL") == ["0"]


@pytest.mark.parametrize(
    ("name", "quoted"),
    [
        ("Mixed", '"Mixed"'),
        ("select", '"select"'),
        ('it\'s "ü"; -- b', '"it\'s ""ü""; -- b"'),
        ('public."a.b"', '"a.b"'),
    ],
)
def test_a_name_is_only_ever_a_name(database, tmp_path, name, quoted):
    load(tmp_path, [b"x"], creating(database.url, name))
    assert database.payloads(quoted) == [b"x"]


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        ("text", ['{"a": 1}', "NULL", "plain", r'"\u0000"', r'"\\u0000"']),
        ("json", ['{"a": 1}', "NULL", r'"\u0000"', r'"\\u0000"']),
        ("jsonb", ['{"a": 1}', "NULL", r'"\\u0000"']),
        ("text NOT NULL", ['{"a": 1}', "plain", r'"\u0000"', r'"\\u0000"']),
    ],
)
def test_a_record_that_the_column_cannot_hold_fails_alone(database, tmp_path, kind, stored):
    messages = [b'{"a": 1}', None, b"plain", b"\xff", b"a\0b", rb'"\u0000"', rb'"\\u0000"']
    database.sql(f'CREATE TABLE "{kind}" (id serial, body {kind})')
    queue = {"plugin": "builtin:file", "settings": {"path": tmp_path / "dead"}, "window-size": 0}
    load(tmp_path, messages, postgres(database.url, kind, column="body"), **{"dead-letter-queue": queue})
    assert database.sql(f"""SELECT coalesce(body::text, 'NULL') FROM "{kind}" ORDER BY id""") == stored
    assert len((tmp_path / "dead").read_text().splitlines()) == len(messages) - len(stored)


def test_the_whole_record_can_be_written(database, tmp_path):
    database.sql("CREATE TABLE whole (payload jsonb)")
    load(tmp_path, [b"hi"], postgres(database.url, "whole", **{"sdk.record.format": "opencdc/json"}))
    assert database.sql("SELECT payload #>> '{payload,after}' FROM whole") == ["aGk="]


@pytest.mark.parametrize("name", ["postgres", "sqlx"])
def test_a_benthos_style_config_can_name_it(database, tmp_path, name):
    output = {name: {"url": database.url, "table": name, "auto_create_table": True}}
    (tmp_path / "config.yaml").write_text(json.dumps({"input": {"stdin": {}}, "output": output}))
    schemaduct("run", tmp_path / "config.yaml", stdin=b"a\nb\n")
    assert database.payloads(name) == [b"a", b"b"]


def test_a_table_that_does_not_fit_is_refused_at_the_start(database, tmp_path):
    database.sql("CREATE TABLE unfit (number integer, short varchar(3))")
    for table, column, reason in [
        ("missing", "payload", 'there is no table "missing"'),
        ("unfit", "payload", '"unfit" has no column "payload"'),
        ("unfit", "number", "is integer, and must be bytea"),
        ("unfit", "short", "is character varying(3), and must be bytea"),
        ("x" * 64, "payload", "1 to 63 bytes"),
    ]:
        assert reason in load(tmp_path, [b"1234"], postgres(database.url, table, column=column), status=2)


def test_what_a_commit_refuses_is_not_acknowledged(database, tmp_path):
    database.sql("CREATE TABLE once (payload text CONSTRAINT no_twins UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    (tmp_path / "in").write_text("a\nb\na\n")
    arguments = ([pipeline(file(tmp_path / "in"), postgres(database.url, "once"))], "--state-dir", tmp_path / "state")
    log = drain(tmp_path, *arguments, status=1)
    assert "failed on line 3 of" in log and "duplicate key" in log
    assert database.sql("SELECT payload FROM once") == ["a", "b"]
    database.sql("ALTER TABLE once DROP CONSTRAINT no_twins")
    for _ in range(2):
        drain(tmp_path, *arguments)
        assert database.sql("SELECT payload FROM once") == ["a", "b", "a"]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_restart_in_mid_run_loses_nothing(database, tmp_path, mode):
    path, count = tmp_path / "in", 300_000
    append(path, range(1000))
    with Run(tmp_path, [pipeline(file(path), creating(database.url, mode))]) as run:
        eventually(lambda: database.count(mode) == 1000)
        append(path, range(1000, count - 1000))
        database.stop(mode)
        append(path, range(count - 1000, count))
        run.wait_for_log("waiting for Postgres")
        database.start()
        eventually(lambda: database.sql(f"SELECT 1 FROM {mode} WHERE payload = '{count - 1}'"))
        assert PASSWORD not in run.stop()
    # A commit whose answer was lost is repeated.
    assert [int(payload) for payload in dict.fromkeys(database.payloads(mode))] == list(range(count))


def test_an_outage_can_be_given_up(database, tmp_path):
    path = tmp_path / "in"
    append(path, [1])
    destination = creating(database.url, "impatient", reconnect_timeout="200ms")
    with Run(tmp_path, [pipeline(file(path), destination)], "--max-restarts", "0") as run:
        eventually(lambda: database.count("impatient") == 1)
        database.stop()
        try:
            append(path, [2])
            assert f"after 1 committed rows: cannot connect to {database.address}/app" in run.wait(1)
        finally:
            database.start()


def test_passwords(database, tmp_path):
    odd = f"p@/?&#{PASSWORD}"
    database.sql(f"""CREATE USER odd PASSWORD '{odd}' IN ROLE "user" """, user="admin")
    database.sql("CREATE TABLE logins (id serial, payload bytea)")
    place = f"@{database.address}/app"
    load(tmp_path, [b"url"], creating(f"postgresql://odd:p@%2F%3F&#{PASSWORD}{place}", "logins"))
    load(tmp_path, [b"setting"], creating(f"postgres://odd:wrong{place}", "logins", password=odd))
    for url, status, reason in [
        (f"postgres://odd{place}", 1, "password missing"),
        (f"postgres://odd:{PASSWORD}{place}", 1, "password authentication failed"),
        (f"postgres://odd:1/{PASSWORD}{place}", 2, "as `%2F`"),
        (f"postgres://odd:{odd}{place}", 2, "as `%2F`"),
        (f"{database.url}?table=logins", 2, "`table` is a setting of its own"),
    ]:
        assert reason in load(tmp_path, [b"never"], creating(url, "logins"), status)
    assert database.payloads("logins") == [b"url", b"setting"]


def test_a_server_that_never_answers_is_given_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgres://user:{PASSWORD}@127.0.0.1:{mute.getsockname()[1]}/app?connect_timeout=1"
        assert "no answer within `connect_timeout`" in load(tmp_path, [b"x"], postgres(url, "t"), status=1)
