use prost::encoding::encode_varint;
use schemaduct_protobuf::{Limits, Options};
use schemaduct_value::ErrorKind;

use crate::codec::{Codec, EDITION, PROTO3};

const RECURSIVE: &str = "message M { M m = 1; optional int32 a = 2; google.protobuf.Value v = 3; }";

/// `levels` messages around an empty one, each in field 1 of the next, after the bytes `before`.
fn nested(levels: usize, before: &[u8]) -> Vec<u8> {
    let mut reversed = Vec::new();
    for _ in 0..levels {
        let mut head = [before, &[0x0a]].concat();
        encode_varint(reversed.len() as u64, &mut head);
        reversed.extend(head.iter().rev());
    }
    reversed.reverse();
    reversed
}

fn limited(limits: Limits) -> Options {
    Options { limits, ..Options::default() }
}

#[test]
fn nesting_ends_at_the_same_depth_both_ways() {
    let codec = Codec::new(PROTO3, RECURSIVE);
    let json = codec.decode(&nested(99, &[])).unwrap();
    assert_eq!(codec.encode(&json), Ok(nested(99, &[])));
    assert_eq!(codec.decode(&nested(100, &[])).unwrap_err().kind(), ErrorKind::Limit);
    codec.refuses_json(&format!(r#"{{"m":{json}}}"#), "limits.nesting");

    let lists = |depth| format!(r#"{{"v":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert_eq!(codec.decode(&codec.encode(&lists(99)).unwrap()), Ok(lists(99)));
    codec.refuses_json(&lists(100), "limits.nesting");

    let structs = format!(r#"{{"v":{}1.0{}"#, r#"{"k":"#.repeat(99), "}".repeat(100));
    let out_of_order = [codec.encode(&structs).unwrap(), vec![0x10, 1]].concat();
    assert_eq!(codec.decode(&out_of_order), Ok(structs.replacen('{', r#"{"a":1,"#, 1)));
}

#[test]
fn very_deep_input_is_refused_by_the_limits_name() {
    let deep = 100_000;
    let codec = Codec::new(PROTO3, RECURSIVE);
    let groups = [vec![0x0b; deep], vec![0x0c; deep]].concat();
    for message in [&nested(deep, &[]), &nested(deep, &[0x10, 1]), &groups] {
        codec.refuses_message(&hex::encode(message), "limits.nesting");
    }
    codec.refuses_json(&r#"{"m":"#.repeat(deep), "limits.nesting");
    codec.refuses_json(&format!(r#"{{"v":{}"#, r#"{"k":"#.repeat(deep)), "limits.nesting");
    let replaced = Codec::new(PROTO3, "message M { oneof k { M m = 1; int32 a = 2; } }");
    replaced.refuses_message(&(hex::encode(nested(deep, &[])) + "1001"), "limits.nesting");
    let delimited = Codec::new(EDITION, "message M { M m = 1 [features.message_encoding = DELIMITED]; }");
    delimited.refuses_message(&hex::encode(groups), "limits.nesting");
    let any = Codec::new(PROTO3, "message M { google.protobuf.Any a = 1; }");
    any.refuses_json(&format!(r#"{{"a":{}"#, r#"{"@type":"/p.M","a":"#.repeat(deep)), "limits.nesting");
}

/// Reading again at every level would take 2^99 steps.
#[test]
fn disorder_at_every_level_is_read_again_only_once() {
    let json = Codec::new(PROTO3, RECURSIVE).decode(&nested(99, &[0x10, 1])).unwrap();
    assert_eq!(json, format!("{}{{}}{}", r#"{"m":"#.repeat(99), r#","a":1}"#.repeat(99)));
}

#[test]
fn long_groups_within_groups() {
    let codec = Codec::new(EDITION, "message M { M m = 1 [features.message_encoding = DELIMITED]; string s = 2; }");
    for len in [200, 300] {
        let json = format!(r#"{}{{"s":"{}"}}{}"#, r#"{"m":"#.repeat(90), "x".repeat(len), "}".repeat(90));
        assert_eq!(codec.decode(&codec.encode(&json).unwrap()), Ok(json));
    }
}

#[test]
fn sizes_are_bounded() {
    let codec = Codec::new(PROTO3, "message M { string s = 1; }");
    codec.refuses_message("0a 808080808080808040", "limits.message");
    let small = codec.with(limited(Limits { message_bytes: 4, ..Limits::default() }));
    small.converts("0a026162", r#"{"s":"ab"}"#);
    small.refuses_message("0a03616263", "limits.message");
    small.refuses_json(r#"{"s":"abc"}"#, "limits.message");
}

#[test]
fn a_schema_of_ten_thousand_fields_converts_but_cannot_inflate_a_small_message() {
    let fields: String = (2..=10_000).map(|number| format!("int32 f{number} = {number};\n")).collect();
    let codec = Codec::new(PROTO3, &format!("message M {{ repeated M m = 1; {fields} }}"));
    let members: Vec<_> = (2..=10_000).map(|number| format!(r#""f{number}":{number}"#)).collect();
    let backwards: Vec<_> = members.iter().rev().cloned().collect();
    let message = codec.encode(&format!("{{{}}}", backwards.join(","))).unwrap();
    assert_eq!(codec.decode(&message), Ok(format!(r#"{{"m":[],{}}}"#, members.join(","))));

    let bounded = codec.with(limited(Limits { decoded_bytes: 1 << 20, ..Limits::default() }));
    let error = bounded.tree(&[0x0a, 0].repeat(100_000)).unwrap_err();
    assert!(error.to_string().contains("limits.decoded"), "{error}");
}
