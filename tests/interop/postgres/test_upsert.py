"""`mode: upsert`: tables and their names, keys, changes of schema, and what fails."""

import json
from base64 import b64encode

import pytest
from clients import drain, file, pipeline

from postgres.events import UNAVAILABLE, Source

DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}


def keyed(key, value, topic="things"):
    return {"topic": topic, "key": key, "value": value}


def documents(name="documents", **more):
    return Source(name, {"id": "int32", "title": "string", "body": "string"}, **more)


def document(id, title="a", body=UNAVAILABLE):
    return {"id": id, "title": title, "body": body}


def test_keyed_records_without_a_schema(replica):
    replica.copy(
        [
            keyed({"id": 1}, {"name": "Ada", "size": 1, "note": None}),
            keyed({"id": 2}, {"id": 2, "name": "Grace", "tags": ["a"]}),
            keyed({"id": 3}, {"name": "Edsger"}),
            keyed({"id": 1}, {"size": 1.5, "note": "kept"}),
            keyed({"id": 2}, {"tags": None}),
            keyed({"id": 3}, None),
        ]
    )
    assert replica.columns("things") == {"id": "bigint", "name": "text", "size": "numeric", "tags": "jsonb", "note": "text"}
    assert replica.rows("things") == ["1|Ada|1.5||kept", "2|Grace|||"]


def test_a_plain_key_has_the_column_of_the_primary_key_or_is_named_key(replica):
    replica.sql("CREATE TABLE own (number integer PRIMARY KEY, name text)")
    replica.copy([keyed(key, value, topic) for topic in ("own", "new") for key, value in [("7", {"name": "a"}), ("8", {"name": "b"}), ("7", None)]])
    assert replica.rows("own") == ["8|b"]
    assert replica.rows("new", "key, name") == ["8|b"]


def test_a_raw_key_is_its_own_bytes_in_bytea(replica):
    keys = [b"\x69\xb7\x1d", b"abcd", b"\x00\x00\x00\x07", b"{\xff"]
    replica.copy([{"topic": "t", "keyBase64": b64encode(key).decode(), "value": {"n": n}} for n, key in enumerate(keys)])
    assert replica.rows("t", "n, encode(key, 'hex')") == [f"{n}|{key.hex()}" for n, key in enumerate(keys)]


def test_a_named_key_that_may_not_be_the_rows_own_fails(replica):
    source = documents()
    renamed = source.event("u", 3, document(1, "b", ""))
    renamed["value"]["payload"]["before"] = document(1, "a", "")
    events = [source.event("c", 1, document(1, "a", "")), source.event("c", 2, document(2, "", "")), renamed]
    events += [source.event("d", 4, document(1, "", "")), {**events[0], "value": None}]
    changed, blank = replica.refusals(events, "--debezium", query="auto_create_table=true&key=title")
    assert "has changed" in changed and "REPLICA IDENTITY FULL" in blank
    assert replica.rows("documents", "id, title") == ["1|a", "2|"]


def test_the_setting_key_names_fields_of_the_payload(replica):
    rows = [{"shop": "a", "n": 1, "v": 1}, {"shop": "a", "n": 2, "v": 2}, {"v": 3, "n": 1, "shop": "a"}]
    (replica.folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    replica.run(replica.folder / "rows.jsonl", query="auto_create_table=true&table=t&key=shop,n")
    assert replica.rows("t", "n, v") == ["1|3", "2|2"]


def test_decode_gives_keys_their_columns_too(replica, registry):
    schema = {"type": "record", "name": "R", "fields": [{"name": "id", "type": "int"}]}
    frame = b64encode(registry.header("r", json.dumps(schema)) + b"\x0e").decode()
    envelopes = [{"topic": "t", "keyBase64": frame, "valueBase64": frame}]
    assert "decode it first" in replica.copy(envelopes, status=1)
    replica.copy(envelopes, "--decode", "--registry", registry.url)
    assert (replica.columns("t"), replica.rows("t")) == ({"id": "integer"}, ["7"])


def test_a_pipeline_with_the_settings_of_conduit(replica, tmp_path):
    def record(operation, table, id, after=None):
        metadata = {"opencdc.collection": table}
        return {"operation": operation, "metadata": metadata, "key": {"id": id}, "payload": {"after": after}}

    replica.sql("CREATE TABLE copy_a (id integer UNIQUE, v text NOT NULL, n serial); CREATE TABLE copy_b (LIKE copy_a INCLUDING ALL)")
    records = [record("snapshot", "a", 1, {"v": "x"}), record("create", "a", 2, {"v": "y"}), record("create", "b", 1, {"v": "z"})]
    records += [record("update", "a", 1, {"v": "new"}), record("delete", "a", 2)]
    (tmp_path / "in").write_text("".join(json.dumps(each) + "\n" for each in records))
    settings = {"url": replica.url, "mode": "upsert", "table": 'copy_{{ index .Metadata "opencdc.collection" }}', "key": "id"}
    steps = [("json.decode", {"field": ".Payload.After"}), ("unwrap.opencdc", {})]
    drain(tmp_path, [pipeline(file(tmp_path / "in", follow="false"), ("builtin:postgres", settings), steps)])
    assert replica.rows("copy_a", "id, v, n > 0") == ["1|new|t"]
    assert replica.rows("copy_b", "id, v") == ["1|z"]


def test_names_from_messages_stay_names(replica):
    column, long = 'a"); DROP TABLE x; --', "é" * 40
    source = Source('Order "lines"; --', {"id": "int32", column: "string", "xmin": "int32", long: "int32"}, "My.Schema")
    row = {"id": 1, column: "it's", "xmin": 2, long: 3}
    replica.mirror([source.event("c", 1, row), *source.move(2, 1, {**row, "id": 2, column: UNAVAILABLE})])
    table = '"My.Schema"."Order ""lines""; --"'
    assert replica.rows(table) == ["2|it's|2|3"]
    assert list(replica.columns(table))[:3] == ["id", column, "xmin_"]

    by_topic = 'auto_create_table=true&table={{index .Metadata "opencdc.collection"}}'
    replica.copy([keyed({"id": 1}, {"n": 1}, 'other."t"')], query=by_topic)
    assert replica.rows('public."other.""t"""', "id") == ["1"]


def test_messages_cannot_name_the_tables_of_the_server_or_ours(replica):
    sources = [documents("offsets", schema="schemaduct"), documents("t", schema="pg_temp")]
    reasons = replica.refusals([source.event("c", 1, document(1, body="")) for source in sources], "--debezium")
    reasons += replica.refusals([keyed({"oid": 1}, {"relname": "x"}, "pg_class")])
    assert ["is in a schema that is reserved" in reason for reason in reasons] == [True] * 3


def test_two_source_tables_cannot_share_a_default_name(replica):
    first, second = (documents(database=name).event("c", 1, document(1, name, "")) for name in ("east", "west"))
    replica.mirror([first])
    log = replica.mirror([second], status=1)
    assert "east.public.documents" in log and "west.public.documents" in log
    replica.mirror([first, second], query="auto_create_table=true&table={{.Metadata.db}}.{{.Metadata.table}}")
    assert [replica.rows(table, "title") for table in ("documents", "west.documents")] == [["east"], ["west"]]


def test_a_tombstone_that_begins_a_run_finds_the_table_of_its_topic(replica):
    events = [documents("Odd name").event(op, lsn, document(1, body="")) for lsn, op in enumerate("cd")]
    events = [{**event, "topic": "pg.public.Odd_name"} for event in events]
    for query in ("auto_create_table=true", "auto_create_table=true&table={{.Metadata.table}}"):
        replica.mirror(events, query=query)
        replica.mirror([{**events[1], "value": None}], query=query)
    assert replica.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == ["Odd name"]

    [reason] = replica.refusals([{**events[1], "value": None, "topic": "pg.public.other"}], "--debezium", query=query)
    assert "its topic has had no table" in reason


@pytest.mark.parametrize("table", ["", "&table=Odd name", "&table={{.Metadata.table}}"])
def test_a_tombstone_deletes_its_row_after_compaction_has_taken_the_delete(replica, table):
    events = [{**documents("Odd name").event("c", id, document(id, body="")), "topic": "pg.public.Odd_name"} for id in (1, 2)]
    replica.mirror([*events, {**events[0], "value": None}], query=f"auto_create_table=true{table}")
    assert replica.rows('"Odd name"', "id") == ["2"]
    assert replica.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == ["Odd name"]


def test_a_tombstone_in_a_topic_of_several_tables_deletes_nothing_more(replica):
    changes = [("a", "c"), ("b", "c"), ("b", "d")]
    events = [{**documents(name).event(op, 1, document(1, body="")), "topic": "all"} for name, op in changes]
    replica.mirror([*events, {**events[-1], "value": None}])
    assert [replica.rows(table, "id") for table in "ab"] == [["1"], []]
    assert replica.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1") == ["a", "b"]


def test_the_beginning_of_a_transaction_is_no_row_without_its_counts(replica):
    begin = {"status": "BEGIN", "id": "7:1", "data_collections": [], "ts_ms": 1}
    replica.mirror([keyed({"id": "7:1"}, begin, "pg.transaction")])
    assert replica.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.parametrize("order", [1, -1])
def test_columns_are_added_and_widened_in_any_order(replica, order):
    def decimal(precision, scale):
        return {**DECIMAL, "parameters": {"scale": str(scale), "connect.decimal.precision": str(precision)}}

    old = Source("t", {"id": "int32", "n": "int16", "price": decimal(6, 2), "dropped": "string"})
    new = Source("t", {"id": "int64", "n": "int64", "price": decimal(7, 4), "added": {"type": "string", "default": "it's"}})
    events = [
        old.event("c", 1, {"id": 1, "n": 1, "price": "AQ==", "dropped": "x"}),
        new.event("c", 2, {"id": 1 << 40, "n": 1 << 41, "price": "AQ==", "added": "y"}),
    ]
    replica.mirror(events[::order])
    assert replica.columns("t") == {"id": "bigint", "n": "bigint", "price": "numeric(8,4)", "dropped": "text", "added": "text"}
    assert replica.rows("t", "id, n, price, dropped, added") == ["1|1|0.0100|x|it's", f"{1 << 40}|{1 << 41}|0.0001||y"]


def test_each_bad_record_fails_alone(replica):
    replica.sql(
        "CREATE TABLE things (id integer PRIMARY KEY, code varchar(3) UNIQUE, price numeric(4,2) CHECK (price > 0), "
        "at timestamp(0), ratio real, address inet)"
    )
    bad = {
        "the record has no key": keyed(None, {"code": "a"}),
        "field id: a key cannot be null": keyed({"id": None}, {}),
        "field id: the key has another value": keyed({"id": 1}, {"id": 2}),
        "no primary key or unique index on the key": keyed({"price": 1}, {}),
        "field id: ": keyed({"id": 1 << 31}, {}),
        "would be cut": keyed({"id": 1}, {"code": "abc "}),
        '1.005" would be rounded': keyed({"id": 1}, {"price": "1.005"}),
        '00.5" would be rounded': keyed({"id": 1}, {"at": "2024-10-04T12:00:00.5"}),
        "field ratio: ": keyed({"id": 1}, {"ratio": 0.123456789}),
        "zero byte": keyed({"id": 1}, {"code": "\0"}),
        'has no column "other"': keyed({"id": 1}, {"other": 1}),
        "neither decoded nor JSON": keyed({"id": 1}, "text"),
        "there is no table": keyed({"id": 1}, {}, "missing"),
        "violates check constraint": keyed({"id": 1}, {"price": -1}),
        "violates unique constraint": keyed({"id": 1}, {"code": "0"}),
        "invalid input syntax for type inet": keyed({"id": 1}, {"address": "nowhere"}),
        'a placeholder for "code"': keyed({"id": 2}, {"code": UNAVAILABLE}),
    }
    good = [keyed({"id": 100 + n}, {"code": str(n)}) for n in range(len(bad))]
    reasons = replica.refusals([each for pair in zip(good, bad.values(), strict=True) for each in pair], query="")
    assert len(reasons) == len(bad)
    assert [text for text in bad if not any(text in reason for reason in reasons)] == [], reasons
    assert replica.rows("things", "id") == [str(100 + n) for n in range(len(bad))]


def test_a_refused_row_stops_the_copy_there(replica):
    replica.sql("CREATE TABLE things (id integer PRIMARY KEY CHECK (id <> 40))")
    log = replica.copy([keyed({"id": n}, {}) for n in range(100)], status=1)
    assert "line 41" in log and '"public"."things" refused the row' in log
    assert replica.sql("SELECT count(*), max(id) FROM things") == ["40|39"]


def test_what_no_table_can_have_fails_its_record(replica):
    wide = keyed({"id": 1}, {f"c{n}": n for n in range(1601)}, "wide")
    unordered = Source("points", {"at": {"type": "string", "name": "io.debezium.data.Xml"}}).event("c", 1, {"at": "<a/>"})
    [too_wide], [no_index] = replica.refusals([wide]), replica.refusals([unordered], "--debezium")
    assert "at most 1600 columns" in too_wide and "operator class" in no_index


def test_folding_keeps_what_order_decides(replica):
    """Two rows swap a unique value, and a key is deleted under another spelling."""
    replica.sql("CREATE EXTENSION citext; CREATE TABLE things (id citext PRIMARY KEY, seat integer UNIQUE)")
    changes = [("a", 1), ("b", 2), ("A", 3), ("b", 1), ("a", 2), ("c", 4), ("C", None)]
    replica.copy([keyed({"id": id}, seat and {"seat": seat}) for id, seat in changes])
    assert replica.rows("things") == ["a|2", "b|1"]


def test_a_table_with_generated_identity_and_required_columns(replica):
    replica.sql(
        "CREATE TABLE documents (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text NOT NULL, "
        "body text NOT NULL, size integer GENERATED ALWAYS AS (length(body)) STORED, "
        "number integer GENERATED BY DEFAULT AS IDENTITY, origin text NOT NULL DEFAULT 'mirror') PARTITION BY HASH (id);"
        "CREATE TABLE only_part PARTITION OF documents FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
    )
    source = documents()
    delete, create = source.move(3, 1, document(2, "c"))
    for event in (source.event("c", 1, document(1, body="large")), source.event("u", 2, document(1, "b")), create):
        replica.mirror([event], query="")
    assert replica.rows("documents", "id, title, body") == ["1|b|large"]
    replica.mirror([delete], query="")
    assert replica.rows("documents", "id, title, body, size, number > 0, origin") == ["2|c|large|5|t|mirror"]


def test_a_value_that_was_never_seen_is_not_made_up(replica):
    source = documents()
    reasons = replica.refusals([source.event("u", 1, document(1)), *source.move(2, 2, document(3))], "--debezium")
    assert ['a placeholder for "body"' in reason for reason in reasons] == [True, True]
    assert replica.rows("documents") == []


def test_the_placeholder_for_bytes_is_known_without_a_schema(replica):
    source, hidden = documents(), b64encode(UNAVAILABLE.encode()).decode()
    rows = [{"id": 1, "one": "AQ==", "many": ["Ag=="]}, {"id": 1, "one": hidden, "many": [hidden]}]
    for event in (source.event(op, lsn, row) for lsn, (op, row) in enumerate(zip("cu", rows, strict=True))):
        replica.mirror([{**event, "key": event["key"]["payload"], "value": event["value"]["payload"]}])
    assert replica.rows("documents") == ['1|AQ==|["Ag=="]']


def test_a_truncate_before_its_table_exists_drops_older_rows_only(replica):
    source = documents()
    replica.mirror([source.event("t", 20)])
    replica.mirror([source.event("c", 10, document(1, body="old")), source.event("c", 30, document(2, body="new"))])
    # A source that is rebuilt later begins its log again.
    rebuilt = documents(ts_ms=source.ts_ms + 86_400_000)
    replica.mirror([rebuilt.event("c", 5, document(3, body="rebuilt"))])
    assert replica.rows("documents", "body") == ["new", "rebuilt"]
    replica.mirror([rebuilt.event("t", 4)])
    assert replica.rows("documents", "body") == ["rebuilt"]


def test_a_truncate_that_cannot_tell_its_rows_fails(replica):
    source = documents()
    replica.mirror([source.event("c", 30, document(1, body=""))])
    # This makes the entry one of the oldest in a journal that is too long.
    replica.sql(
        "INSERT INTO schemaduct.journal (table_id, last_position) SELECT id, '' FROM schemaduct.tables, generate_series(1, 262144)"
    )
    replica.mirror([source.event("c", 40, document(2, body=""))])
    [reason] = replica.refusals([source.event("t", 20)], "--debezium")
    assert "too late" in reason and replica.rows("documents", "id") == ["1", "2"]
    replica.mirror([source.event("t", 35)])
    assert replica.rows("documents", "id") == ["2"]

    shards = [documents("shard1").event("c", 1, document(1, body="")), documents("shard2").event("t", 2)]
    [reason] = replica.refusals(shards, "--debezium", query="auto_create_table=true&table=merged")
    assert "other sources" in reason and replica.rows("merged", "id") == ["1"]


def test_a_wrong_setup_is_an_error(replica):
    assert "there is no table" in replica.copy([], query="table=missing", status=2)
    assert "must be `payload`" in replica.copy([], query="sdk.record.format=opencdc/json", status=2)
    replica.copy([])
    replica.sql("UPDATE schemaduct.format SET version = 2")
    assert "it has the format 2" in replica.copy([], status=2)
