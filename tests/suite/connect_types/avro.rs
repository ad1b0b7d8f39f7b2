//! What only Avro has: declared logical types, unions, defaults, reader schemas and skips.

use std::sync::Arc;

use schemaduct_avro::{Schema, incompatibilities};
use schemaduct_registry_client::Format;
use schemaduct_serdes::{DecodeOptions, DecodePlan, ParsedSchema};
use schemaduct_value::types::{Meaning, Shape};
use schemaduct_value::{JsonSink, Limits, Paths};
use serde_json::{Value, json};

use super::converters::{avro, named, optional, row, variable_scale_decimal};
use super::{Codec, both_ways, decimal, refused};

fn holder(field: Value) -> String {
    json!({"type": "record", "name": "R", "fields": [field]}).to_string()
}

fn parse(text: &str) -> Arc<Schema> {
    Schema::parse(text, [], &Limits::default()).unwrap().into()
}

#[test]
fn a_declared_logical_type_stays() {
    let mut stamp = avro(&named("time.MicroTimestamp", "int64"));
    stamp["logicalType"] = "timestamp-micros".into();
    let codecs = Codec::pair(Format::Avro, &holder(json!({"name": "a", "type": stamp})));
    both_ways(&codecs, "{'a':0}", "{'a':'1970-01-01T00:00:00Z'}");

    let day = json!({"type": "int", "logicalType": "date", "connect.name": "org.apache.kafka.connect.data.Date"});
    let field = Codec::new(Format::Avro, &holder(json!({"name": "a", "type": day})), true).field("a");
    assert_eq!(field.meaning(), Some(&Meaning::Extended));

    let mut guessed = avro(&decimal(None, 2));
    (guessed["logicalType"], guessed["precision"], guessed["scale"]) = ("decimal".into(), 64.into(), 2.into());
    let field = Codec::new(Format::Avro, &holder(json!({"name": "a", "type": guessed})), true).field("a");
    assert_eq!(
        (field.shape(), field.meaning()),
        (&Shape::Decimal { precision: 64, scale: 2 }, Some(&Meaning::UnknownPrecision))
    );
}

#[test]
fn a_union_keeps_its_branch() {
    let branches = json!(["null", "string", avro(&named("time.Date", "int32")), avro(&variable_scale_decimal())]);
    let codecs = Codec::pair(Format::Avro, &holder(json!({"name": "a", "type": branches})));
    both_ways(&codecs, "{'a':'1.5'}", "{'a':'1.5'}");
    let wrapped: [(&[u8], _); 2] = [
        (&[4, 0], "{'a':{'int':'1970-01-01'}}"),
        (&[6, 2, 2, 15], "{'a':{'io.debezium.data.VariableScaleDecimal':'1.5'}}"),
    ];
    for (message, printed) in wrapped {
        assert_eq!(codecs[1].decode(message), printed);
        assert_eq!(codecs[1].encode(printed).as_deref(), Ok(message));
        assert_eq!(codecs[1].convert(&codecs[1], message).as_deref(), Ok(message));
    }
    refused(codecs[1].encode("{'a':0}"), "fits several branches");
}

#[test]
fn a_default_has_the_type_of_its_field() {
    let defaults = [
        (json!([avro(&named("time.Date", "int32")), "null"]), json!(3656), "\"1980-01-05\""),
        (avro(&decimal(Some(4), 2)), json!("\u{4}\u{ce}"), "\"12.30\""),
        (avro(&variable_scale_decimal()), json!({"scale": 1, "value": "\u{f}"}), "\"1.5\""),
    ];
    for (of, default, printed) in defaults {
        let codec = Codec::new(Format::Avro, &holder(json!({"name": "a", "type": of, "default": default})), true);
        assert_eq!(codec.decode(&codec.encode("{}").unwrap()), format!("{{'a':{printed}}}").replace('"', "'"));
        let Shape::Record(fields) = codec.decoder.schema().value_type().unwrap().shape() else { panic!() };
        assert_eq!(fields[0].default.as_ref().unwrap().to_string(), printed);
    }
}

#[test]
fn a_reader_schema_converts_units_but_compatibility_does_not_see_them() {
    let stamp = |name| holder(json!({"name": "a", "type": avro(&named(name, "int64"))}));
    let declared = holder(json!({"name": "a", "type": {"type": "long", "logicalType": "timestamp-millis"}}));
    let writer = parse(&stamp("time.Timestamp"));
    let readers = [
        (stamp("time.MicroTimestamp"), r#"{"a":"1970-01-01T00:00:00.001"}"#),
        (declared, r#"{"a":"1970-01-01T00:00:00.001Z"}"#),
        (holder(json!({"name": "a", "type": "long"})), r#"{"a":1}"#),
    ];
    for (reader, printed) in readers {
        assert_eq!(incompatibilities(&writer, &parse(&reader), &Limits::default()), []);
        let options = DecodeOptions { avro_reader: Some(parse(&reader)), ..DecodeOptions::new(Limits::default()) };
        let (plan, mut json) = (DecodePlan::bare(&ParsedSchema::Avro(writer.clone()), &options).unwrap(), Vec::new());
        plan.decode_json(&[2], &mut json, &mut Default::default()).unwrap();
        assert_eq!(json, printed.as_bytes());
    }
    assert_eq!(writer.with_connect_types().to_json(&Limits::default()), writer.to_json(&Limits::default()));
}

#[test]
fn a_single_value_is_skipped_or_read_whole_and_its_faults_have_a_place() {
    let text =
        avro(&row(json!({"a": optional(variable_scale_decimal()), "b": named("time.Date", "int32")}))).to_string();
    let codec = Codec::new(Format::Avro, &text, true);
    let message = codec.encode("{'a':'1.5','b':0}").unwrap();
    for (path, printed) in [(&["b"][..], r#"{"b":"1970-01-01"}"#), (&["a", "scale"], r#"{"a":"1.5"}"#)] {
        let mut paths = Paths::NONE;
        paths.add(path, &Paths::ALL);
        let options = DecodeOptions { paths, ..DecodeOptions::new(Limits::default()) };
        let (plan, mut json) = (DecodePlan::bare(&ParsedSchema::Avro(parse(&text)), &options).unwrap(), Vec::new());
        plan.decode_paths(&message, &mut JsonSink::new(&mut json), &mut Default::default()).unwrap();
        assert_eq!(json, printed.as_bytes());
    }
    let fault = codec.decoder.decode_json(&message[..3], &mut Vec::new(), &mut Default::default()).unwrap_err();
    assert_eq!(fault.path(), "a.value");
}
