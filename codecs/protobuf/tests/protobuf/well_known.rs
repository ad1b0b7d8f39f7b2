use schemaduct_protobuf::{Limits, Options, Schema};
use schemaduct_value::Value;

use crate::codec::{Codec, PROTO3, bytes, dropping_unknown};

fn holding(message: &str) -> Codec {
    Codec::new(PROTO3, &format!("message M {{ {message} a = 1; }} message I {{ int32 x = 1; }}"))
}

#[test]
fn timestamps() {
    let codec = holding("google.protobuf.Timestamp");
    let message = "0a09 08c0b1ffb706 108827";
    codec.converts(message, r#"{"a":"2024-10-04T12:00:00.000005Z"}"#);
    assert!(matches!(codec.tree(&bytes(message)).unwrap().get("a"), Some(Value::Temporal(_))));
    codec.encodes(r#"{"a":"2024-10-04 14:00:00.000005+02:00"}"#, message);
    codec.with(Options::canonical()).refuses_json(r#"{"a":"2024-10-04 12:00:00Z"}"#, "is not a timestamp");
    codec.refuses_message("0a07 08ffffffffff7f", "field a: 4398046511103 seconds");
    codec.decodes("0a07 08ffffffffff7f 0a02 0801", r#"{"a":"1970-01-01T00:00:01Z"}"#);
    codec.refuses_message("0a02 1801", "google.protobuf.Timestamp holds unknown fields");
    codec.with(dropping_unknown()).decodes("0a04 1801 0801", r#"{"a":"1970-01-01T00:00:01Z"}"#);
}

#[test]
fn durations() {
    let codec = holding("google.protobuf.Duration");
    codec.converts("0a0b 1080b6ca91feffffffff01", r#"{"a":"-0.500s"}"#);
    codec.converts("0a04 0801 1001", r#"{"a":"1.000000001s"}"#);
    codec.refuses_message("0a0d 0801 10ffffffffffffffffff01", "not a valid Duration");
    for wrong in ["1", "s", "1.s", "+1s", "1e3s", "1.0000000001s", "315576000001s", "99999999999999999999999s"] {
        codec.refuses_json(&format!(r#"{{"a":"{wrong}"}}"#), wrong);
    }
}

#[test]
fn field_masks() {
    let codec = holding("google.protobuf.FieldMask");
    codec.converts("0a0a 0a05612e625f63 0a0164", r#"{"a":"a.bC,d"}"#);
    codec.converts("0a00", r#"{"a":""}"#);
    for path in ["0a05 0a03612c62", "0a03 0a0141", "0a04 0a025f31", "0a02 0a00"] {
        codec.refuses_message(path, "has no JSON form");
    }
}

#[test]
fn values() {
    let codec = holding("google.protobuf.Value");
    codec.converts("0a02 0800", r#"{"a":null}"#);
    codec.converts("0a0b 2a09 0a07 0a016b 12023200", r#"{"a":{"k":[]}}"#);
    codec.refuses_message("0a00", "field a: a Value with nothing set");
    codec.refuses_message("0a09 11000000000000f07f", "NaN or infinite");
    codec.refuses_json(r#"{"a":{"k":1,"k":2}}"#, "field a.k: the key is given twice");
}

#[test]
fn any_is_spelt_out_or_kept() {
    let codec = holding("google.protobuf.Any");
    let known = "0a0b 0a05742f702e49 12020801";
    codec.converts(known, r#"{"a":{"@type":"t/p.I","x":1}}"#);
    codec.encodes(r#"{"a":{"x":1,"@type":"t/p.I"}}"#, known);
    codec.encodes(r#"{"a":{"@value":"CAE=","@type":"t/p.I"}}"#, known);
    codec.converts("0a00", r#"{"a":{}}"#);
    let unknown = "0a0b 0a05742f712e5a 12020801";
    codec.converts(unknown, r#"{"a":{"@type":"t/q.Z","@value":"CAE="}}"#);
    codec.with(Options::canonical()).refuses_message(unknown, r#"no message for the type "t/q.Z""#);
    codec.refuses_json(r#"{"a":{"@type":"t/q.Z","x":1}}"#, r#"no message for the type "t/q.Z""#);
    codec.refuses_json(r#"{"a":{"x":1}}"#, r#"needs the key "@type""#);
    codec.refuses_json(r#"{"a":{"@type":"t/p.I","x":1,"@type":"t/p.M"}}"#, "given twice");
    codec.refuses_json(r#"{"a":{"@type":"t/p.I","@value":"","x":1}}"#, "field a.x: this Any holds only");

    let duration = r#"{"a":{"@type":"t/google.protobuf.Duration","value":"1s"}}"#;
    assert_eq!(codec.decode(&codec.encode(duration).unwrap()).unwrap(), duration);
    let empty = codec.encode(r#"{"a":{"@type":"t/google.protobuf.Empty","value":{}}}"#).unwrap();
    assert_eq!(codec.decode(&empty).unwrap(), r#"{"a":{"@type":"t/google.protobuf.Empty"}}"#);
}

#[test]
fn any_resolves_against_references_that_nothing_imports() {
    let root = "syntax = 'proto3'; import 'google/protobuf/any.proto'; message W { google.protobuf.Any a = 1; }";
    let references = [("i.proto", "syntax = 'proto3'; package p; message I { int32 x = 1; }")];
    let schema = Schema::compile("w.proto", root, &references, &Limits::default()).unwrap();
    Codec::of(schema, Options::default()).converts("0a0b 0a05742f702e49 12020801", r#"{"a":{"@type":"t/p.I","x":1}}"#);
}

#[test]
fn a_well_known_name_with_other_fields_is_an_ordinary_message() {
    let text = "syntax = 'proto3'; package google.protobuf; message Timestamp { string seconds = 1; }";
    let schema = Schema::compile("t.proto", text, &[], &Limits::default()).unwrap();
    Codec::of(schema, Options::default()).converts("0a0178", r#"{"seconds":"x"}"#);
}

#[test]
fn google_types_need_no_reference() {
    holding("google.type.Date").converts("0a02 1003", r#"{"a":{"year":0,"month":3,"day":0}}"#);
}

#[test]
fn a_confluent_decimal_accepts_a_decimal() {
    let codec = holding("confluent.type.Decimal");
    codec.converts("0a06 0a0204ce 1802", r#"{"a":{"value":"BM4=","precision":0,"scale":2}}"#);
    for spelling in [r#""12.30""#, "12.30", "1230e-2", "0.1230E+2"] {
        codec.encodes(&format!(r#"{{"a":{spelling}}}"#), "0a06 0a0204ce 1802");
    }
    codec.encodes(r#"{"a":-1e2}"#, "0a03 0a019c");
    codec.refuses_json(r#"{"a":"12,30"}"#, "is not a decimal");
    codec.refuses_json(r#"{"a":1e-999999999999}"#, "field a");
}

#[test]
fn the_text_of_a_well_known_file_declares_what_its_descriptor_does() {
    for name in ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"] {
        let name = format!("google/protobuf/{name}.proto");
        let text = schemaduct_protobuf::built_in_text(&name).unwrap();
        let ours = schemaduct_protobuf::Schema::compile("ours.proto", text, &[], &Default::default()).unwrap();
        let fields = |file: &prost_reflect::FileDescriptor| {
            let fields = file.messages().flat_map(|message| Vec::from_iter(message.fields()));
            Vec::from_iter(
                fields.map(|f| format!("{} {} {:?} {:?}", f.full_name(), f.number(), f.kind(), f.cardinality())),
            )
        };
        assert_eq!(
            fields(ours.root()),
            fields(&prost_reflect::DescriptorPool::global().get_file_by_name(&name).unwrap())
        );
    }
}
