use std::sync::Arc;

use schemaduct_sdk::{Batch, Message, Operation, Output, OwnedData, Part, Record, RowError, Stored, Stream};
use schemaduct_value::Value;

use crate::{batch_of, field, tree};

fn printed(batch: &Batch) -> String {
    let mut out = Vec::new();
    batch.rows().for_each(|row| row.write_json(&mut out));
    String::from_utf8(out).unwrap()
}

fn kafka_batch() -> Batch {
    let stream = Stream::new([("opencdc.collection".into(), "orders".into())].into());
    let stream = stream.with_position("<", ">").with_header_prefix("kafka.header.").with_partition(3);
    let mut batch = Batch::default();
    let mut loader = batch.load(&Arc::new(stream));
    loader.header(b"b", Some(b"first"));
    loader.header(b"a", None);
    loader.header(b"b", Some(b"\xff"));
    loader.push(Message { offset: 7, number: 12, key: Stored::Number, timestamp: Some(5), ..Message::default() });
    batch
}

#[test]
fn a_record_prints_as_in_conduit_and_comes_back_whole() {
    let record = Record {
        position: b"p1".into(),
        operation: Operation::Update,
        metadata: [("z".into(), "a\"b".into()), ("a".into(), String::new())].into(),
        key: "k".into(),
        before: OwnedData::Json(b"[1]".into()),
        after: tree(r#"{"b":1,"a":2}"#).into(),
    };
    let batch = Batch::from_iter([record.clone()]);
    assert_eq!(
        printed(&batch),
        r#"{"position":"cDE=","operation":"update","metadata":{"a":"","z":"a\"b"},"key":"aw==","payload":{"before":[1],"after":{"b":1,"a":2}}}"#
    );
    assert_eq!(batch.rows().next().unwrap().to_record(), record);
}

#[test]
fn a_root_string_prints_as_raw_data_in_either_form() {
    for (data, after) in [
        (OwnedData::Json(br#""hi""#.into()), r#""aGk=""#),
        (OwnedData::Json(br#""h\n""#.into()), r#""aAo=""#),
        (tree(r#""h\n""#).into(), r#""aAo=""#),
        (Value::Bytes(b"hi".into()).into(), r#""aGk=""#),
        (Value::Double(f64::NAN).into(), r#""TmFO""#),
        (tree("5").into(), "5"),
    ] {
        let text = printed(&batch_of([data]));
        assert!(text.ends_with(&format!(r#""after":{after}}}}}"#)), "{text}");
    }
}

#[test]
fn headers_and_timestamps_show_as_metadata() {
    let batch = kafka_batch();
    let row = batch.rows().next().unwrap();
    assert_eq!(
        (&*row.position(), row.partition(), row.data(Part::Key).bytes()),
        (&b"<7>"[..], Some(3), Some(&b"12"[..]))
    );
    assert_eq!(
        row.headers().collect::<Vec<_>>(),
        [(&b"b"[..], Some(&b"first"[..])), (b"a", None), (b"b", Some(b"\xff"))]
    );
    assert_eq!((row.header("b"), row.header("a")), (Some(&b"\xff"[..]), None));
    assert_eq!(row.metadata("opencdc.createdAt").as_deref(), Some(&b"5"[..]));
    let metadata =
        r#"{"kafka.header.a":"","kafka.header.b":"�","opencdc.collection":"orders","opencdc.createdAt":"5"}"#;
    assert!(printed(&batch).contains(metadata), "{}", printed(&batch));
}

#[test]
fn metadata_changes_count_only_on_success() {
    for succeeds in [true, false] {
        let mut batch = kafka_batch();
        let result = batch.rewrite(&field(".Key"), |_, editor, _| {
            editor.remove_header("b");
            editor.remove_metadata("opencdc.collection");
            editor.set_metadata("kafka.header.c", "old");
            editor.set_metadata("kafka.header.c", "new");
            if succeeds { Ok(Output::Unchanged) } else { Err(RowError::record("no")) }
        });
        assert_eq!(result, Ok(()));
        let row = batch.rows().next().unwrap();
        assert_eq!(row.original().headers().count(), 3);
        if succeeds {
            assert_eq!(row.headers().collect::<Vec<_>>(), [(&b"a"[..], None), (b"c", Some(&b"new"[..]))]);
            assert!(
                printed(&batch).contains(r#"{"kafka.header.a":"","kafka.header.c":"new","opencdc.createdAt":"5"}"#)
            );
        } else {
            assert_eq!(printed(&batch), printed(&kafka_batch()));
        }
    }
}
