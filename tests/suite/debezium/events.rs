//! What `unwrap.debezium` makes of each kind of message.

use std::collections::BTreeMap;

use schemaduct_sdk::change::{ChangeKind, LogPosition};
use schemaduct_sdk::{Batch, Context, Operation, Part, Row, Status};
use serde_json::{Value, json};

use super::{Steps, avro_and_json, fixture, json, run, with_registry};

/// The kind, the table and the key of each row that is left.
fn changes(batch: &Batch) -> Vec<String> {
    let describe = |row: Row<'_>| {
        let change = row.change().unwrap();
        let [schema, table] = [change.schema, change.table].map(|name| String::from_utf8_lossy(name.unwrap_or(b"?")));
        let key = json(row, Part::Key);
        let key = key.get("id").or(key.get("day")).unwrap_or(&key);
        format!("{:?} {schema}.{table} {key}{}", change.kind, if change.is_key_change { " moved" } else { "" })
    };
    assert_eq!(batch.rows().find_map(|row| row.failure()), None);
    live(batch).map(describe).collect()
}

fn live(batch: &Batch) -> impl Iterator<Item = Row<'_>> {
    batch.rows().filter(|row| row.status() == Status::Live)
}

fn message(value: Value) -> Value {
    json!({"topic": "pg.public.t", "key": {"id": 1}, "value": value})
}

#[test]
fn each_event_has_its_kind_table_and_key() {
    let expected = r#"Snapshot public.customers 1
        Snapshot public.customers 2
        Snapshot public.every_type 1
        Create public.every_type 2
        Create public.every_type 3
        Create public.every_type 4
        Create public.every_type 5
        Create public.customers 3
        Update public.customers 1
        Delete public.customers 2
        Tombstone public.customers 2
        Delete public.customers 3 moved
        Tombstone public.customers 3
        Create public.customers 4 moved
        Create public.customers 5
        Create public.documents 1
        Update public.documents 1
        Delete public.documents 1 moved
        Tombstone public.documents 1
        Create public.documents 2 moved
        Create sales.visits "2024-10-04"
        Truncate sales.visits null
        Create sales.visits "2024-10-05"
        Delete sales.visits "2024-10-05" moved
        Tombstone sales.visits "2024-10-05"
        Create sales.visits "2024-10-06" moved
        Create public.notes null
        Message ?.? {"prefix":"audit"}
        Update public.customers 1"#;
    for (batch, name) in avro_and_json().iter().zip(["avro", "json"]) {
        assert_eq!(changes(batch), Vec::from_iter(expected.lines().map(str::trim)));
        for (row, envelope) in batch.rows().zip(fixture(name)) {
            assert_eq!(row.collection(), envelope["topic"].as_str().map(str::as_bytes));
        }
        let rows = Vec::from_iter(batch.rows());
        let parts = |at: usize| (rows[at].operation(), json(rows[at], Part::Before), json(rows[at], Part::After));
        let ada = json!({"id": 1, "name": "Ada", "born": "1980-01-02", "balance": "12.50"});
        let deleted = json!({"id": 2, "name": "", "born": null, "balance": null});
        assert_eq!(parts(0), (Operation::Snapshot, Value::Null, ada));
        assert_eq!(parts(9), (Operation::Delete, deleted, Value::Null));
        assert_eq!(parts(10), (Operation::Create, Value::Null, Value::Null));
        assert_eq!(parts(21), (Operation::Truncate, Value::Null, Value::Null));
        assert_eq!(parts(27), (Operation::Create, Value::Null, json!({"prefix": "audit", "content": "aGVsbG8="})));

        let position = |at: usize| rows[at].change().unwrap().position.unwrap();
        assert!([1, 7, 8, 9, 11, 20, 21, 22].map(position).is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(position(11), position(13));
        let committed_at = rows[8].change().unwrap().committed_at.unwrap().to_string();
        assert_eq!(rows[8].metadata("ts_us").as_deref(), Some(committed_at.as_bytes()));
    }
}

#[test]
fn heartbeats_and_the_ends_of_transactions_are_dropped() {
    let kinds = ["Snapshot", "Snapshot", "Create", "Update", "Delete", "Tombstone"];
    let changes = changes(&Steps::json().run(&fixture("bare-json")));
    assert_eq!(changes.len(), 11);
    assert!(changes.iter().zip(kinds).all(|(change, kind)| change.starts_with(&format!("{kind} public.customers"))));

    let ddl = json!({"source": {"db": "shop"}, "databaseName": "shop", "ddl": "DROP TABLE t", "tableChanges": []});
    let rows = [json!({"id": 1, "status": "END", "data_collections": 2}), json!({"id": 1, "op": "d", "source": "web"})];
    let batch = Steps::json().run(&[ddl, rows[0].clone(), rows[1].clone()].map(message));
    assert_eq!(Vec::from_iter(live(&batch).map(|row| json(row, Part::After))), rows);
}

#[test]
fn flattened_rows_give_the_same_table_in_each_mode() {
    let modes = [
        ("tombstone", "ccccddccc"),
        ("rewrite", "rrcuddccu"),
        ("rewrite-with-tombstone", "ccccd-d-ccc"),
        ("delete-to-tombstone", "rrcuddccu"),
        ("drop", "ccccccc"),
    ];
    for (mode, codes) in modes {
        let (batch, mut table) = (Steps::json().run(&fixture(&format!("flat-{mode}"))), BTreeMap::new());
        assert!(changes(&batch).iter().all(|change| change.contains(" public.customers ")), "{mode}");
        for (row, code) in batch.rows().zip(codes.split_inclusive(|_| true)) {
            let (kind, id) = (row.change().unwrap().kind, json(row, Part::Key)["id"].as_i64().unwrap());
            assert_eq!(kind.code(), code.trim_matches('-'), "{mode}");
            match kind {
                ChangeKind::Delete => assert!(table.remove(&id).is_some() && row.operation() == Operation::Delete),
                ChangeKind::Tombstone => {}
                _ => drop(table.insert(id, json(row, Part::After))),
            }
        }
        table.retain(|&id, _| mode != "drop" || !matches!(id, 2 | 3));
        let expected = json!([
            {"id": 1, "name": "Ada", "born": "1980-01-02", "balance": "99999999.99", "city": "The End"},
            {"id": 4, "name": "Edsger", "born": "1930-05-11", "balance": "-0.01"},
            {"id": 5, "name": "Barbara", "born": "1939-11-07", "balance": "7.00", "city": "Boston"},
        ]);
        assert_eq!(Value::from_iter(table.into_values()), expected, "{mode}");
        let first = batch.rows().next().unwrap();
        let columns = first.schema(Part::After).unwrap().value_type().unwrap();
        assert!(columns.at(&["born"]).is_some() && columns.at(&["__deleted"]).is_none(), "{mode}");
        assert_eq!(first.change().unwrap().position.is_some(), codes.starts_with('r'), "{mode}");
    }
}

#[test]
fn a_tombstone_is_a_delete_unless_its_topic_has_delete_events() {
    let (tombstone, event) = (message(Value::Null), message(json!({"op": "c", "after": {"id": 1}, "source": {}})));
    let (alone, both) = (std::slice::from_ref(&tombstone), [tombstone.clone(), event]);
    let mut steps = Steps::json();
    assert_eq!(changes(&steps.run(alone)), ["Delete public.t 1"]);
    assert_eq!(changes(&steps.run(&both))[0], "Tombstone public.t 1");
    assert_eq!(changes(&steps.run(alone)), ["Tombstone public.t 1"]);

    let routed = json!({"op": "d", "before": {"id": 1}, "source": {"schema": "public", "table": "shard_7"}});
    assert_eq!(changes(&steps.run(&[message(routed), tombstone])), ["Delete public.shard_7 1", "Tombstone ?.? 1"]);
}

#[test]
fn each_database_s_log_has_an_order() {
    let logs = [
        vec![json!({"lsn": 7}), json!({"lsn": null, "sequence": r#"["7","8"]"#}), json!({"lsn": 1_u64 << 40})],
        vec![
            json!({"file": "bin.000009", "pos": 900, "row": 0}),
            json!({"file": "bin.000009", "pos": 900, "row": 1}),
            json!({"file": "bin.000010", "pos": 4, "row": 0}),
        ],
        vec![
            json!({"change_lsn": "00000027:00000758:0003", "event_serial_no": 1}),
            json!({"change_lsn": "00000027:00000758:0003", "event_serial_no": 2}),
            json!({"change_lsn": "00000027:00000ac0:0002", "event_serial_no": 1}),
        ],
        vec![json!({"scn": "99"}), json!({"scn": "100"})],
        vec![json!({"ts_ms": 1_000, "ord": 2}), json!({"ts_ms": 2_000, "ord": 1})],
    ];
    for sources in logs {
        // A snapshot is at the place where the next change will begin.
        let events = [("r", &sources[0])].into_iter().chain(sources.iter().map(|source| ("c", source)));
        let events = events.map(|(op, source)| message(json!({"op": op, "after": {}, "source": source})));
        let batch = Steps::json().run(&Vec::from_iter(events));
        let positions: Vec<LogPosition> = batch.rows().map(|row| row.change().unwrap().position.unwrap()).collect();
        assert!(positions.is_sorted_by(|earlier, later| earlier < later), "{positions:?}");
    }
}

#[test]
fn a_schema_beside_the_payload_is_found_however_the_message_is_laid_out() {
    let envelope = &fixture("json")[0];
    let (schema, payload) = (&envelope["value"]["schema"], &envelope["value"]["payload"]);
    let with = |payload: &str| format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
    let texts = [
        format!(r#"{{"payload":{payload},"schema":{schema}}}"#),
        format!("{:#}\r\n", envelope["value"]),
        with(&format!(" {payload:#} ")),
        with(&payload.to_string().replace("3653", "\"soon\"")),
        with(&payload.to_string()).replace("int32", "int33"),
    ];
    let batch = Steps::json().run(&texts.map(|text| message(text.into())));
    let rows = Vec::from_iter(batch.rows());
    rows[..3].iter().for_each(|&row| assert_eq!(json(row, Part::After)["born"], "1980-01-02"));
    for (row, fault) in rows[3..].iter().zip(["field payload.after.born: ", "\"int33\" is not a type"]) {
        assert!(format!("{:?}", row.failure()).contains(&fault.replace('"', "\\\"")), "{:?}", row.failure());
    }

    let mut plain = Steps::new(&Context::default(), &[("unwrap.debezium", &[("connectTypes", "false")])]);
    assert_eq!(json(plain.run(std::slice::from_ref(envelope)).rows().next().unwrap(), Part::After)["born"], 3653);
}

#[test]
fn copy_reads_each_form_and_sets_a_truncate_aside_where_it_would_be_a_tombstone() {
    let folder = with_registry();
    for (flags, born) in [("", json!("1980-01-02")), (" --connect-types false", json!(3653))] {
        for name in ["avro", "json"] {
            let line = format!("copy examples/debezium/{name}.jsonl out --envelope --debezium{flags}");
            run(&folder, &line)
                .failed(1, &["line 22", "a truncate has no payload, and would be written as a tombstone\n"]);
            let rows = folder.json_lines("out");
            assert_eq!((rows.len(), &rows[0]["key"], &rows[0]["value"]["born"]), (21, &json!({"id": 1}), &born));
            std::fs::remove_file(folder.path("out")).unwrap();
        }
    }
    let ran = crate::support::Ran::of(&mut folder.schemaduct(&[
        "copy",
        "examples/debezium/avro.jsonl",
        "-",
        "--envelope",
        "--debezium",
    ]));
    ran.failed(1, &["no registry is named"]);
}
