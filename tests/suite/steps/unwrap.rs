use serde_json::{Value, json};

use super::{check, decoded, records};
use crate::support::{Folder, Pipeline};

fn record(operation: &str, metadata: Value, key: Value, before: Value, after: Value) -> Value {
    json!({"operation": operation, "metadata": metadata, "key": key, "payload": {"before": before, "after": after}})
}

/// Gives the records of `pipeline` this key, and then unwraps them.
fn unwrapping(pipeline: Pipeline, key: &str, plugin: &str) -> Pipeline {
    pipeline.step("field.set", json!({"field": ".Key", "value": key})).step(plugin, json!({}))
}

#[test]
fn a_debezium_event_is_unwrapped_from_text_and_from_structured_data() {
    let event = r#"{"before":{"id":1},"after":{"id":9007199254740993},"op":"u","ts_ms":1728043200123,
        "source":{"lsn":9007199254740993,"db":{"name":"a\"b"},"xmin":null},"transaction":{"id":"7"}}"#;
    let wrapped = format!(r#"{{"schema":{{}},"payload":{}}}"#, event.replace('\n', ""));
    let mongo = r#"{"after":"{}","op":"r","source":{},"ts_ms":null}"#;
    let metadata = json!({
        "lsn": "9007199254740993", "db.name": "a\"b", "debezium.transaction.id": "7",
        "opencdc.readAt": "1728043200123000000",
    });
    let (key, none) = (|| json!({"id": 1}), || Value::Null);
    for start in [Pipeline::new(), decoded()] {
        let pipeline = unwrapping(start, r#"{"schema":{},"payload":{"id":1}}"#, "unwrap.debezium");
        assert_eq!(
            records(&pipeline, &[&wrapped, mongo, r#"{"schema":null,"payload":null}"#]),
            [
                record("update", metadata.clone(), key(), key(), json!({"id": 9007199254740993_u64})),
                record("snapshot", json!({}), key(), none(), json!("e30=")),
                record("create", json!({}), key(), none(), none()),
            ]
        );
    }
    let pipeline = unwrapping(decoded(), r#"{"schema":{},"payload":{"id":1}}"#, "unwrap.debezium");
    assert_eq!(records(&pipeline, &["null"]), [record("create", json!({}), key(), none(), none())]);
}

#[test]
fn what_is_no_change_event_fails() {
    check(
        &Pipeline::new().step("unwrap.debezium", json!({})),
        &[
            (r#"{"after":{},"source":{}}"#, Err("has no `op`")),
            (r#"{"after":{},"op":"c"}"#, Err("has no `source`")),
            (r#"{"op":"x","source":{}}"#, Err("is not c, u, d, r, t or m")),
            (r#"{"op":"m","source":{}}"#, Err("has no `message`")),
            (r#"{"op":"d","source":{},"ts_ms":"soon"}"#, Err("field ts_ms")),
            ("[]", Err("it is an array")),
            ("{", Err("invalid JSON")),
        ],
    );
}

#[test]
fn an_event_from_avro_keeps_its_types() {
    let row = json!({"type": "record", "name": "Row", "fields": [
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "note", "type": "bytes"},
    ]});
    let source = json!({"type": "record", "name": "Source", "fields": [{"name": "lsn", "type": "long"}]});
    let schema = json!({"type": "record", "name": "Envelope", "fields": [
        {"name": "before", "type": ["null", row]}, {"name": "after", "type": ["null", "Row"]},
        {"name": "source", "type": source}, {"name": "op", "type": "string"}, {"name": "ts_ms", "type": ["null", "long"]},
    ]});
    let folder = Folder::new();
    let path = folder.write("event.avsc", schema.to_string()).path("event.avsc");
    let url = "embedded:registry.db";
    let encode = json!({"url": url, "schema.strategy": "file", "schema.file.path": path, "schema.file.subject": "s"});
    let pipeline = Pipeline::new().step("avro.encode", encode).step("avro.decode", json!({"url": url}));
    let pipeline = pipeline.step("unwrap.debezium", json!({}));

    let mut row = json!({"price": "12345678901234567890.10", "at": "2024-10-04T12:00:00.000001Z", "note": "aGk="});
    let event = json!({"before": row, "after": null, "source": {"lsn": 5}, "op": "d", "ts_ms": 1}).to_string();
    let metadata = json!({"lsn": "5", "opencdc.readAt": "1000000"});
    let deleted = |row: &Value| [record("delete", metadata.clone(), json!("MQ=="), row.clone(), Value::Null)];
    assert_eq!(records(&pipeline, &[&event]), deleted(&row));
    row["note"] = "hi".into();
    let pipeline = pipeline.step("field.convert", json!({"field": ".Payload.Before.note", "type": "string"}));
    assert_eq!(records(&pipeline, &[&event]), deleted(&row));
}

#[test]
fn a_key_with_a_column_named_payload_is_no_envelope() {
    let key = json!({"id": 1, "payload": 2});
    for (given, unwrapped) in [(key.to_string(), key), (r#"{"payload":27}"#.into(), json!("Mjc="))] {
        let pipeline = Pipeline::new().step("field.set", json!({"field": ".Key", "value": given}));
        let pipeline = pipeline.step("json.decode", json!({"field": ".Key"})).step("unwrap.kafkaconnect", json!({}));
        assert_eq!(
            records(&pipeline, &[r#"{"schema":{},"payload":{"a":1.10}}"#]),
            [record("create", json!({}), unwrapped, Value::Null, json!({"a": 1.1}))]
        );
    }
    check(&Pipeline::new().step("unwrap.kafkaconnect", json!({})), &[(r#"{"a":1}"#, Err("has no `payload`"))]);
}

#[test]
fn an_opencdc_record_comes_back_as_it_was_written() {
    let written = [
        record("delete", json!({"a": "b\n"}), json!("/wA="), json!({"id": u64::MAX}), Value::Null),
        record("snapshot", json!({}), json!(7), Value::Null, json!([1])),
    ];
    let lines = written.each_ref().map(Value::to_string);
    for start in [Pipeline::new(), decoded()] {
        let pipeline = start.step("field.set", json!({"field": ".Metadata.outer", "value": "x"}));
        assert_eq!(records(&pipeline.step("unwrap.opencdc", json!({})), &[&lines[0], &lines[1]]), written);
    }
    check(
        &decoded().step("unwrap.opencdc", json!({})),
        &[
            ("null", Ok("null")),
            (r#"{"operation":"create","metadata":null,"payload":{"after":"aGk="}}"#, Ok("hi")),
            (r#"{"operation":"create","metadata":null,"payload":{"after":"!"}}"#, Err("`payload.after`")),
            (r#"{"operation":"create","payload":{}}"#, Err("has no `metadata`")),
            (r#"{"operation":"merge","metadata":{},"payload":{}}"#, Err("is not an operation")),
        ],
    );
}

#[test]
fn a_change_that_is_no_delete_never_becomes_a_tombstone() {
    let refused = Err("would be written as a tombstone");
    for start in [Pipeline::new(), decoded()] {
        check(
            &start.clone().step("unwrap.debezium", json!({})),
            &[
                (r#"{"op":"u","after":null,"updateDescription":{"updatedFields":"{}"},"source":{}}"#, refused),
                (r#"{"op":"u","before":{"id":1},"source":{}}"#, refused),
                (r#"{"op":"c","after":null,"source":{}}"#, refused),
                (r#"{"schema":{},"payload":{"op":"r","after":null,"source":{}}}"#, refused),
                (r#"{"op":"t","source":{}}"#, refused),
                (r#"{"id":1,"payload":null}"#, Ok(r#"{"id":1,"payload":null}"#)),
                (r#"{"op":"d","after":null,"source":{}}"#, Ok("null")),
            ],
        );
        check(
            &start.clone().step("unwrap.kafkaconnect", json!({})),
            &[
                (r#"{"id":1,"payload":null}"#, Err("other fields than `schema` and `payload`")),
                (r#"{"id":1,"payload":{"a":2}}"#, Err("other fields than `schema` and `payload`")),
                (r#"{"payload":null}"#, Err("no Kafka Connect tombstone")),
                (r#"{"schema":null,"payload":null}"#, Ok("null")),
            ],
        );
        check(
            &start.step("unwrap.opencdc", json!({})),
            &[
                (r#"{"operation":"update","metadata":{},"payload":{"before":null,"after":null}}"#, refused),
                (r#"{"operation":"snapshot","metadata":{},"payload":{"after":null}}"#, refused),
                (r#"{"operation":"create","metadata":{},"payload":{"After":{"id":1}}}"#, refused),
                (r#"{"operation":"create","metadata":{},"payload":{"before":{"id":1},"after":null}}"#, refused),
                (r#"{"operation":"create","metadata":{},"payload":{"before":null,"after":null}}"#, Ok("null")),
                (r#"{"operation":"delete","metadata":{},"payload":{"before":{"id":1}}}"#, Ok("null")),
            ],
        );
    }
}
