use schemaduct_protobuf::{Dialect, Enums, Names, Options};
use schemaduct_value::Value;

use crate::codec::{Codec, PROTO2, PROTO3, bytes, dropping_unknown};

fn proto3(declarations: &str) -> Codec {
    Codec::new(PROTO3, declarations)
}

#[test]
fn zero_values_and_declared_names_are_kept() {
    let codec = proto3("message D { int32 item_count = 1; optional int32 o = 2; repeated D r = 3; D d = 4; }");
    codec.converts("1000", r#"{"item_count":0,"o":0,"r":[]}"#);
    codec.converts("", r#"{"item_count":0,"r":[]}"#);
    codec.encodes(r#"{"o":null,"d":null,"r":null,"itemCount":"2"}"#, "0802");
    codec.with(Options::canonical()).converts("1000", r#"{"o":0}"#);
    codec.with(Options::canonical()).decodes("08 8080808010", "{}");
    codec.with(Options { names: Names::Json, ..Options::default() }).converts("0801", r#"{"itemCount":1,"r":[]}"#);
}

#[test]
fn all_64_bits_survive() {
    let codec = proto3("message U { uint64 u = 1; }");
    let message = "08 ffffffffffffffffff01";
    codec.converts(message, r#"{"u":18446744073709551615}"#);
    assert_eq!(codec.tree(&bytes(message)).unwrap().get("u"), Some(&Value::UInt(u64::MAX)));
    codec.with(Options::canonical()).converts(message, r#"{"u":"18446744073709551615"}"#);
    let with_numbers = Options { dialect: Dialect::CanonicalWithNumbers, ..Options::canonical() };
    codec.with(with_numbers).converts(message, r#"{"u":18446744073709551615}"#);
    codec.refuses_json(r#"{"u":-1}"#, "field u: -1 is out of range");
}

#[test]
fn negative_zero_is_not_the_default() {
    let codec = proto3("message M { double d = 1; float f = 2; }");
    for codec in [codec.with(Options::canonical()), codec] {
        codec.converts("09 0000000000000080 15 00000080", r#"{"d":-0.0,"f":-0.0}"#);
    }
}

#[test]
fn enums_from_a_newer_schema() {
    let codec = proto3(
        "message E { C c = 1; repeated C r = 2; map<int32, C> m = 3; }
         enum C { option allow_alias = true; A = 0; B = 1; ALIAS = 1; N = -1; }",
    );
    codec.converts("0805", r#"{"c":5,"r":[],"m":{}}"#);
    codec.converts("0801 120a ffffffffffffffffff01", r#"{"c":"B","r":["N"],"m":{}}"#);
    codec.encodes(r#"{"c":"ALIAS"}"#, "0801");
    codec.refuses_json(r#"{"c":"NEW"}"#, r#"field c: "NEW" is not a value of p.C"#);
    codec.with(dropping_unknown()).encodes(r#"{"c":"NEW","r":["NEW","B"],"m":{"1":"NEW"}}"#, "120101");
    codec.with(Options { enums: Enums::Number, ..Options::canonical() }).converts("0801", r#"{"c":1}"#);
}

#[test]
fn unknown_fields_stay_on_their_message_and_are_written_last() {
    let codec = proto3("message M { optional int32 a = 2; M m = 3; }");
    codec.decodes("0807 1001 1a02 4801", r#"{"a":1,"m":{"@unknown":"SAE="},"@unknown":"CAc="}"#);
    codec.encodes(r#"{"@unknown":"CAc=","a":1}"#, "1001 0807");
    codec.converts("120178", r#"{"@unknown":"EgF4"}"#);
    codec.converts("2b 0801 2c", r#"{"@unknown":"KwgBLA=="}"#);
    codec.with(dropping_unknown()).decodes("0807 1001", r#"{"a":1}"#);
    codec.refuses_json(r#"{"m":{"@unknown":"CgU="}}"#, "field m.@unknown: the message is cut short");
    codec.with(Options::canonical()).refuses_json(r#"{"@unknown":"CAc="}"#, "has no field");
}

#[test]
fn later_values_replace_or_merge() {
    let codec = proto3(
        "message M { optional int32 a = 1; M m = 2; oneof k { M x = 3; string y = 4; } map<string, M> map = 5; }",
    )
    .with(Options::canonical());
    codec.decodes("0801 1202 0801 0802 1202 2200", r#"{"a":2,"m":{"a":1,"y":""}}"#);
    codec.decodes("1a02 0801 2200 1a02 1200 1a02 2200", r#"{"x":{"m":{},"y":""}}"#);
    codec.decodes("2a07 0a016b 12020801 2a03 0a016a 2a03 0a016b", r#"{"map":{"j":{},"k":{}}}"#);
    codec.decodes("2a0b 12020801 0a016b 12021200", r#"{"map":{"k":{"a":1,"m":{}}}}"#);
    codec.refuses_message("2201ff 2200", "field y: the string is not valid UTF-8");
}

#[test]
fn maps_keep_their_order_and_write_zero_keys_and_values() {
    let codec = proto3("message M { map<sint32, string> m = 1; }");
    codec.converts("0a05 0803 120161 0a04 0800 1200", r#"{"m":{"-2":"a","0":""}}"#);
    codec.decodes("0a00", r#"{"m":{"0":""}}"#);
    codec.refuses_message("0a02 1001", "field m: p.M.MEntry holds unknown fields");
    codec.refuses_json(r#"{"m":{"-1":"","-1.0":""}}"#, "field m.-1: the key is given twice");
    codec.refuses_json(r#"{"m":{"1":null}}"#, "field m.1: expected a string, found null");
}

#[test]
fn a_repeated_key_is_found_in_a_large_map() {
    let codec = proto3("message M { map<string, string> m = 1; }");
    let long = "v".repeat(200);
    let entries: String = (0..500).map(|key| format!(r#""k{key}":"{long}","#)).collect();
    codec.refuses_json(&format!(r#"{{"m":{{{entries}"k77":""}}}}"#), "field m.k77: the key is given twice");
    let mut message = codec.encode(&format!(r#"{{"m":{{{entries}"z":""}}}}"#)).unwrap();
    message.extend(codec.encode(r#"{"m":{"k77":"new"}}"#).unwrap());
    let others = entries.replace(&format!(r#""k77":"{long}","#), "");
    assert_eq!(codec.decode(&message).unwrap(), format!(r#"{{"m":{{{others}"z":"","k77":"new"}}}}"#));
}

#[test]
fn more_oneofs_than_a_word_has_bits() {
    let oneofs: String =
        (1..=70).map(|n| format!("oneof k{n} {{ bool a{n} = {n}; bool b{n} = {}; }}", n + 100)).collect();
    let codec = proto3(&format!("message M {{ {oneofs} }}"));
    codec.converts("0801 880401", r#"{"a1":true,"a65":true}"#);
    codec.refuses_json(r#"{"a65":true,"b65":true}"#, "field b65: a65 is set too, and oneof k65");
    codec.encodes(r#"{"a1":true,"b1":null}"#, "0801");
}

#[test]
fn a_json_name_that_another_field_declares() {
    let codec = Codec::new(
        PROTO2,
        "message M { optional int32 a = 1 [json_name = 'b']; optional int32 b = 2 [json_name = 'c']; }",
    );
    codec.encodes(r#"{"c":2}"#, "1002");
    codec.converts("1002", r#"{"b":2}"#);
    codec.with(Options::canonical()).converts("0801", r#"{"b":1}"#);
}

#[test]
fn errors_name_the_path_and_the_offset() {
    let codec = proto3("message M { repeated M items = 1; string note_text = 2; map<string, M> by = 3; }");
    let error = codec.decode(&bytes("0a00 0a0a 1a08 0a016b 1203 1201ff")).unwrap_err();
    assert_eq!(error.to_string(), "field items[1].by.k.note_text: the string is not valid UTF-8 (at byte 13)");
    codec.refuses_message("0a03 120578", "field items[0].note_text: the message is cut short");
    codec.refuses_message("0000", "field number 0 (at byte 0)");
    codec.refuses_message("0e", "invalid wire type 6");
    codec.refuses_json(r#"{"items":[{},{"by":{"k":{"noteText":1}}}]}"#, "field items[1].by.k.note_text: expected");
    codec.refuses_json(r#"{"note_txt":1}"#, r#"p.M has no field "note_txt"; the nearest is "note_text""#);
    codec.refuses_json(r#"{"note_text":null,"noteText":"a"}"#, "field note_text: the field is given twice");
    codec.refuses_json("{} {}", "nothing after the document");
    codec.with(dropping_unknown()).encodes(r#"{"x":[{"y":1}],"noteText":"a"}"#, "120161");
}
