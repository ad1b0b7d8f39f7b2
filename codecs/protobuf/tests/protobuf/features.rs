//! What proto2 and the editions add.

use schemaduct_protobuf::{Limits, Options, Plan, Schema};

use crate::codec::{Codec, EDITION, PROTO2, dropping_unknown};

#[test]
fn groups_and_defaults() {
    let codec = Codec::new(
        PROTO2,
        "message M { optional int32 a = 1 [default = 9]; repeated group G = 2 { optional string s = 3; } }",
    );
    codec.converts("13 1a0178 14 13 14", r#"{"g":[{"s":"x"},{}]}"#);
    codec.refuses_message("13 1a0178", "field g: the message ends inside a group");
    codec.refuses_message("13 1c", "a group ends that was not started");
}

#[test]
fn required_fields_may_come_in_any_part() {
    let codec =
        Codec::new(PROTO2, "message M { optional R r = 1; } message R { required bool a = 1; required bool b = 2; }");
    codec.decodes("0a02 1000 0a02 0800", r#"{"r":{"a":false,"b":false}}"#);
    codec.refuses_message("0a02 0800", "field r.b: a required field is missing");
    codec.refuses_json(r#"{"r":{"b":true,"a":null}}"#, "field r.a: a required field is missing");
}

#[test]
fn extensions_take_their_place_among_the_fields() {
    let codec = Codec::new(
        PROTO2,
        "message M { optional int32 z = 9; extensions 1 to 8; }
         extend M { optional string s = 1; } message N { extend M { repeated int32 r = 2 [packed = true]; } }",
    );
    codec.converts("0a0178 120101 4801", r#"{"[p.s]":"x","[p.N.r]":[1],"z":1}"#);
    codec.converts("", "{}");
}

#[test]
fn message_sets() {
    let codec = Codec::new(
        PROTO2,
        "message S { option message_set_wire_format = true; extensions 4 to max; }
         message E { optional int32 i = 1; extend S { optional E e = 5; } }",
    );
    codec.converts("0b 1005 1a020801 0c", r#"{"[p.E.e]":{"i":1}}"#);
    codec.decodes("0b 1a020801 1005 0c", r#"{"[p.E.e]":{"i":1}}"#);
    codec.converts("0b 1006 1a00 0c", r#"{"@unknown":"CxAGGgAM"}"#);
}

#[test]
fn what_a_closed_enum_does_not_declare_is_an_unknown_field() {
    let fields = "repeated C r = 2; map<int32, C> m = 3; } enum C { A = 0; B = 1; }";
    for codec in [
        Codec::new(PROTO2, &format!("message M {{ optional C c = 1; {fields}")),
        Codec::new(EDITION, &format!("option features.enum_type = CLOSED; message M {{ C c = 1; {fields}")),
    ] {
        codec.converts("0801 0805", r#"{"c":"B","r":[],"m":{},"@unknown":"CAU="}"#);
        codec.decodes("1203 010500", r#"{"r":["B","A"],"m":{},"@unknown":"EAU="}"#);
        codec.converts("1a04 08011005", r#"{"r":[],"m":{},"@unknown":"GgQIARAF"}"#);
        codec.with(Options::canonical()).decodes("0805 120105", "{}");
        codec.refuses_json(r#"{"c":5}"#, "field c: 5 is not a value of p.C");
        codec.with(dropping_unknown()).encodes(r#"{"c":5}"#, "");
    }
}

#[test]
fn a_string_that_need_not_be_utf8_is_kept_as_bytes() {
    for codec in [
        Codec::new(PROTO2, "message M { optional string s = 1; }"),
        Codec::new(EDITION, "message M { string s = 1 [features.utf8_validation = NONE]; }"),
    ] {
        codec.converts("0a02c3a9", r#"{"s":"é"}"#);
        codec.converts("0a01e9", r#"{"s":{"@bytes":"6Q=="}}"#);
        codec.with(Options::canonical()).refuses_message("0a01e9", "not valid UTF-8");
        codec.refuses_json(r#"{"s":{"x":1}}"#, "field s: expected a string");
    }
    Codec::new(EDITION, "message M { string s = 1; }").refuses_message("0a01e9", "not valid UTF-8");
    let map = Codec::new(EDITION, "message M { map<int32, string> m = 1 [features.utf8_validation = NONE]; }");
    map.converts("0a05 0801 1201e9", r#"{"m":{"1":{"@bytes":"6Q=="}}}"#);
}

#[test]
fn edition_features_hold_from_text_and_from_descriptors() {
    let from_text = Codec::new(
        EDITION,
        "option features.message_encoding = DELIMITED;
         message M {
           int32 x = 1;
           int32 implicit = 2 [features.field_presence = IMPLICIT];
           repeated int32 packed = 3;
           repeated int32 expanded = 4 [features = { repeated_field_encoding: EXPANDED }];
           .p.R group = 5;
           R prefixed = 6 [features.message_encoding = LENGTH_PREFIXED];
           map<int32, R> map = 7;
           oneof k { int32 member = 8; }
           extensions 9;
         }
         extend M { R extra = 9; }
         message R { int32 r = 1 [features.field_presence = LEGACY_REQUIRED]; }",
    );
    let as_2023 = from_text.schema.serialized(from_text.schema.root());
    let as_2024 = [as_2023.strip_suffix(b"\xe8\x07").unwrap(), b"\xe9\x07"].concat();
    let from_descriptors = [as_2023, as_2024].map(|descriptor| {
        let base64 = base64_simd::STANDARD.encode_to_string(descriptor);
        Codec::of(Schema::compile("m.proto", &base64, &[], &Limits::default()).unwrap(), Options::default())
    });
    for codec in from_descriptors.iter().chain([&from_text]) {
        codec.encodes(r#"{"x":0,"implicit":0}"#, "0800");
        codec.converts(
            "1a0101 2001 2b08012c 32020801 3a06 0801 12020801 4000 4b08014c",
            r#"{"implicit":0,"packed":[1],"expanded":[1],"group":{"r":1},"prefixed":{"r":1},"map":{"1":{"r":1}},"member":0,"[p.extra]":{"r":1}}"#,
        );
        codec.refuses_json(r#"{"group":{}}"#, "field group.r: a required field is missing");
    }
}

#[test]
fn a_closed_enum_needs_presence() {
    let text = "edition = '2023'; option features.field_presence = IMPLICIT;
        message M { E e = 1; enum E { option features.enum_type = CLOSED; A = 1; } }";
    let schema = Schema::compile("m.proto", text, &[], &Limits::default()).unwrap();
    let error = Plan::new(&schema, &schema.default_message().unwrap(), Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "m.proto: M.e has implicit presence, so its enum must be open");
}

#[test]
fn unknown_bytes_that_the_schema_knows_must_fit_it() {
    let codec = Codec::new(PROTO2, "message M { optional M inner = 1; }");
    codec.encodes(r#"{"@unknown":"CgA="}"#, "0a00");
    codec.refuses_json(r#"{"@unknown":"CgEK"}"#, "do not fit this schema: field inner");
    let codec = Codec::new(PROTO2, "message M { optional google.protobuf.Any a = 1; }");
    codec.refuses_json(r#"{"a":{"@type":"t/p.M","@value":"Cg=="}}"#, "do not fit this schema: field a");
}
