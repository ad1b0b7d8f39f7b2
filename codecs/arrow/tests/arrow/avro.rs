use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Decimal128Array, StructArray};
use schemaduct_arrow::{AvroRowBridge, Options, RowBridge};
use schemaduct_avro::Schema;
use serde_json::{Value, json};

use crate::{array, outline, refusal, table};

/// The record `n.R`, whose fields are the members of `fields`.
fn open(fields: Value) -> schemaduct_value::Result<AvroRowBridge> {
    let fields = fields.as_object().unwrap().iter().map(|(name, of)| json!({"name": name, "type": of}));
    let text = json!({"type": "record", "name": "n.R", "fields": Value::from_iter(fields)}).to_string();
    AvroRowBridge::new(&Schema::parse(&text, [], &Default::default())?, Options::default())
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

fn decimal(precision: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2})
}

#[test]
fn each_type_has_its_column() {
    let bridge = open(json!({
        "a": ["float", "null"],
        "b": logical("int", "date"),
        "c": logical("int", "time-millis"),
        "d": logical("long", "time-micros"),
        "e": logical("long", "timestamp-nanos"),
        "f": logical("long", "local-timestamp-millis"),
        "g": decimal(38),
        "h": decimal(39),
        "i": logical("string", "uuid"),
        "j": {"type": "fixed", "name": "D", "size": 12, "logicalType": "duration"},
        "k": {"type": "enum", "name": "E", "symbols": ["X", "Y"]},
        "l": {"type": "map", "values": {"type": "array", "items": ["null", "bytes"]}},
        "m": ["int", "null", "E"],
        "n": ["null", "R"],
    }));
    assert_eq!(
        outline(&bridge.unwrap().arrow_schema()),
        [
            "a? Float32",
            "b Date32",
            "c Time32(ms)",
            "d Time64(µs)",
            "e Timestamp(ns, \"UTC\")",
            "f Timestamp(ms)",
            "g Decimal128(38, 2)",
            "h Decimal256(39, 2)",
            "i Utf8 krabka.avro.logical=uuid",
            "j FixedSizeBinary(12) krabka.avro.fixed=n.D",
            "k Utf8 krabka.avro.enum.symbols=X,Y krabka.avro.enum=n.E",
            "l Map<entries Struct<key Utf8, value List<item? Binary>>>",
            "m? Struct<int? Int32, n.E? Utf8 krabka.avro.enum.symbols=X,Y krabka.avro.enum=n.E> krabka.avro.union=true",
            "n? Utf8 krabka.json=true",
        ]
    );
}

#[test]
fn a_decimal_with_more_digits_than_arrow_has_is_text() {
    let columns = open(json!({"a": decimal(77)})).unwrap().arrow_schema();
    assert_eq!(columns.field(0).data_type(), &arrow_schema::DataType::Utf8);
}

#[test]
fn null_has_a_column_and_so_has_a_root_that_is_no_record() {
    assert_eq!(outline(&open(json!({"a": ["null"], "b": "null"})).unwrap().arrow_schema()), ["a? Null", "b? Null"]);
    let long = Schema::parse(r#""long""#, [], &Default::default()).unwrap();
    assert_eq!(outline(&AvroRowBridge::new(&long, Options::default()).unwrap().arrow_schema()), ["value Int64"]);
}

#[test]
fn a_recursive_record_is_in_avros_own_json() {
    let mut bridge = open(json!({"d": decimal(4), "t": logical("int", "date"), "next": ["null", "R"]})).unwrap();
    let messages = [b"\x02\x01\x02\x02\x02\xe9\x04\x02\x02A\x06\x00".to_vec()];
    let batch = bridge.rows_to_batch(&messages).unwrap();
    assert_eq!(&batch["next"], &array![StringArray: r#"{"d":"é","t":2,"next":{"n.R":{"d":"A","t":3,"next":null}}}"#]);
    assert_eq!(bridge.batch_to_rows(&batch).unwrap(), messages);
}

#[test]
fn decimals_are_never_rounded_nor_beyond_their_precision() {
    let mut bridge = open(json!({"a": decimal(4)})).unwrap();
    let batch = bridge.rows_to_batch(&[b"\x04\xd8\xf1"]).unwrap();
    assert_eq!(batch["a"].as_primitive::<Decimal128Type>().value_as_string(0), "-99.99");
    let why = bridge.rows_to_batch(&[b"\x04\xd8\xf0"]).unwrap_err().to_string();
    assert_eq!(why, "row 0, column a: the value has too many digits for Decimal128(4, 2)");
    let finer = |value| {
        table([("a", Arc::new(Decimal128Array::from(vec![value]).with_precision_and_scale(9, 3).unwrap()) as _)])
    };
    assert_eq!(bridge.batch_to_rows(&finer(1230)).unwrap(), [b"\x02\x7b"]);
    assert!(refusal(&mut bridge, &finer(1234)).ends_with("has more than 2 digits after the point"));
}

#[test]
fn a_bad_cell_is_named_by_column_and_row() {
    let branches = |int, string| {
        Arc::new(StructArray::from(table([("int", array![Int32Array: int]), ("string", array![StringArray: string])])))
            as _
    };
    let cases = [
        (json!("int"), array![Int32Array: Some(1), None], "row 1, column a: expected an integer, found null"),
        (
            json!({"type": "enum", "name": "E", "symbols": ["X"]}),
            array![StringArray: "Y"],
            "row 0, column a: \"Y\" is not a symbol of enum n.E, which has X",
        ),
        (
            json!(["int", "string"]),
            branches(Some(1), Some("x")),
            "row 0, column a.string: a union's wrapper has one key, here \"int\"",
        ),
        (json!(["int", "string"]), branches(None, None), "row 0, column a: no branch of the union is set"),
        (
            logical("long", "timestamp-millis"),
            array![TimestampMicrosecondArray: 1000, 1001],
            "1970-01-01T00:00:00.001001Z is finer than the field's milliseconds",
        ),
    ];
    for (of, column, wanted) in cases {
        let refusal = refusal(&mut open(json!({"a": of})).unwrap(), &table([("a", column)]));
        assert!(refusal.ends_with(wanted), "{refusal}");
    }
}

#[test]
fn items_of_no_bytes_are_counted_exactly() {
    let mut bridge =
        open(json!({"a": {"type": "array", "items": {"type": "record", "name": "N", "fields": []}}})).unwrap();
    let messages = [b"\x14\x00".to_vec(), b"\x06\x00".to_vec()];
    let batch = bridge.rows_to_batch(&messages).unwrap();
    assert_eq!(batch["a"].as_list::<i32>().offsets()[..], [0, 10, 13]);
    assert_eq!(bridge.batch_to_rows(&batch).unwrap(), messages);
}
