//! Frames to values.

use std::sync::Arc;

use schemaduct_registry_client::{ErrorKind, Format, MemorySource, Resolved, Schema, SchemaId};
use schemaduct_serdes::wire::{SchemaHeaders, Side};
use schemaduct_serdes::{DecodeOptions, DecodePlan, Deserializer, ParsedSchema, SchemaHandle, SchemaOrigin, avro};
use schemaduct_value::types::Shape;
use schemaduct_value::{Limits, TreeSink};

use crate::{ORDER, SHOP, assert_fails};

const AVRO: &[u8] = b"\0\0\0\0\x09\x54";
const PROTOBUF: &[u8] = b"\0\0\0\0\x02\0\x08\x2a";
const REFUND: &[u8] = b"\0\0\0\0\x02\x02\x02\x0a\x02no";

fn schemas() -> Arc<MemorySource> {
    let schemas = MemorySource::new();
    schemas.insert(SchemaId::Id(9), Schema::new(Format::Avro, ORDER));
    schemas.insert(SchemaId::Id(2), Schema::new(Format::Protobuf, SHOP));
    schemas.insert(SchemaId::Id(3), Schema::new(Format::Json, "{}"));
    schemas.insert(SchemaId::Id(4), Schema::new(Format::Avro, "[oops"));
    schemas.into()
}

fn deserializer() -> Deserializer {
    Deserializer::new(schemas(), DecodeOptions::new(Limits::default()))
}

fn json(deserializer: &mut Deserializer, data: &[u8], header: Option<&[u8]>) -> String {
    let headers = header.and_then(|value| SchemaHeaders::find(Side::Value, [(&b"__value_schema_id"[..], Some(value))]));
    let mut json = Vec::new();
    deserializer.resolve(data, headers.as_ref()).unwrap().decode_json(&mut json).unwrap();
    String::from_utf8(json).unwrap()
}

fn handle(deserializer: &mut Deserializer, frame: &[u8]) -> SchemaHandle {
    deserializer.resolve(frame, None).unwrap().schema().clone()
}

#[test]
fn one_stream_may_mix_formats_and_messages() {
    let mut deserializer = deserializer();
    let cases = [(AVRO, r#"{"id":42}"#), (PROTOBUF, r#"{"id":42}"#), (REFUND, r#"{"why":"no"}"#)];
    for (frame, expected) in cases.repeat(2) {
        assert_eq!(json(&mut deserializer, frame, None), expected);
        let mut tree = TreeSink::default();
        deserializer.resolve(frame, None).unwrap().decode(&mut tree).unwrap();
        assert_eq!(tree.take().to_string(), expected);
    }
    assert_eq!(json(&mut deserializer, &REFUND[7..], Some(&REFUND[..7])), r#"{"why":"no"}"#);
}

#[test]
fn threads_share_one_handle_for_each_message_however_its_indexes_are_spelt() {
    let mut first = deserializer();
    let padded = b"\0\0\0\0\x02\x82\0\0\x08\x2a";
    let mut second = first.clone();
    let theirs = std::thread::spawn(move || [AVRO, padded, REFUND].map(|frame| handle(&mut second, frame)));
    let ours = [AVRO, PROTOBUF, REFUND].map(|frame| handle(&mut first, frame));
    assert_eq!(ours, theirs.join().unwrap());
    assert_ne!(ours[1], ours[2]);

    let origin = ours[2].origin().unwrap();
    assert_eq!((origin.id, origin.format()), (Some(SchemaId::Id(2)), Format::Protobuf));
    assert_eq!((origin.message.as_deref(), &*origin.text.root.text), (Some("Refund"), SHOP));
}

#[test]
fn no_format_is_taken_for_another() {
    let refused = |mut deserializer: Deserializer, frame: &[u8], mentions: &[&str]| {
        assert_fails(deserializer.resolve(frame, None), ErrorKind::BadRecord, mentions);
    };
    let only_json = Deserializer::new(schemas(), DecodeOptions::json_schema(Default::default()));
    assert_eq!(json(&mut only_json.clone(), b"\0\0\0\0\x03{ }", None), "{}");
    refused(only_json, AVRO, &["ID 9", "an Avro schema", "not a JSON Schema"]);
    refused(deserializer(), b"\0\0\0\0\x04", &["ID 4", "cannot be used"]);
    refused(deserializer(), b"\0\0\0\0\x02\x02\x08", &["ID 2", "[4] leads to no message"]);
    let only_avro = Deserializer::new(schemas(), DecodeOptions::avro(Default::default(), None));
    refused(only_avro, PROTOBUF, &["ID 2", "a Protobuf schema", "not an Avro schema"]);
    let only_protobuf = Deserializer::new(schemas(), DecodeOptions::protobuf(Default::default()));
    refused(only_protobuf, AVRO, &["ID 9", "an Avro schema", "not a Protobuf schema"]);
}

#[test]
fn a_schema_that_was_missing_is_asked_for_again() {
    let schemas = Arc::new(MemorySource::new());
    let mut deserializer = Deserializer::new(schemas.clone(), DecodeOptions::new(Limits::default()));
    assert_fails(deserializer.resolve(AVRO, None), ErrorKind::NotFound, &["ID 9"]);
    schemas.insert(SchemaId::Id(9), Schema::new(Format::Avro, ORDER));
    assert_eq!(json(&mut deserializer, AVRO, None), r#"{"id":42}"#);
}

#[test]
fn a_narrowed_handle_has_a_type_and_no_origin() {
    for frame in [AVRO, PROTOBUF] {
        let whole = handle(&mut deserializer(), frame);
        let id = whole.narrow(|order| order.at(&["id"]));
        assert_eq!(id.value_type().unwrap().shape(), &Shape::Int64);
        assert!(id.origin().is_none() && id.parsed().is_none() && id != whole);
        assert!(whole.narrow(|order| order.at(&["other"])).narrow(|any| Some(any.clone())).value_type().is_none());
    }
}

#[test]
fn a_reader_schema_takes_the_place_of_the_registrys() {
    let text = r#"{"type":"record","name":"Order","fields":[{"name":"note","type":"string","default":"-"}]}"#;
    let reader = Arc::new(avro::Schema::parse(text, [], &Limits::default()).unwrap());
    let mut deserializer = Deserializer::new(schemas(), DecodeOptions::avro(Default::default(), Some(reader.clone())));
    assert_eq!(json(&mut deserializer, AVRO, None), r#"{"note":"-"}"#);
    let handle = handle(&mut deserializer, AVRO);
    assert!(handle.origin().is_none() && handle.value_type().unwrap().at(&["note"]).is_some());
    assert!(matches!(handle.parsed(), Some(ParsedSchema::Avro(parsed)) if Arc::ptr_eq(parsed, &reader)));
}

#[test]
fn a_schema_that_a_file_carries_needs_no_registry() {
    let text = Resolved { root: Schema::new(Format::Protobuf, SHOP).into(), dependencies: Vec::new() };
    let origin = SchemaOrigin { id: None, text, message: Some("Refund".into()) };
    let (plan, mut json) = (DecodePlan::new(origin, &DecodeOptions::new(Limits::default())).unwrap(), Vec::new());
    plan.decode_json(&REFUND[7..], &mut json, &mut Default::default()).unwrap();
    assert_eq!(json, br#"{"why":"no"}"#);
}

#[test]
fn a_default_id_never_stands_in_for_a_header() {
    let options = DecodeOptions { default_id: Some(SchemaId::Id(9)), ..DecodeOptions::new(Limits::default()) };
    let mut deserializer = Deserializer::new(schemas(), options);
    let mut id_with = |name: &'static str| {
        let headers = SchemaHeaders::find(Side::Value, [(name.as_bytes(), Some(&b"12345678"[..]))]);
        deserializer.resolve(&AVRO[5..], headers.as_ref()).ok().map(|body| body.id)
    };
    assert_eq!(id_with("apicurio.value.msgType"), Some(SchemaId::Id(9)));
    assert_eq!([id_with("__value_schema_id"), id_with("apicurio.value.globalId")], [None, None]);
}
