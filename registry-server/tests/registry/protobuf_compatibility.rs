//! Which changes to a Protobuf schema are allowed, and the seven levels.

use serde_json::{Value, json};

use crate::harness::{Registry, proto, referring};

fn proto3(body: &str) -> Value {
    proto(&format!("syntax = \"proto3\"; message M {{ {body} }} message A {{}} message B {{}} enum E {{ X = 0; }}"))
}

/// Checks each change under BACKWARD: an empty reason means that it is allowed.
fn assert_verdicts(schema: impl Fn(&str) -> Value, changes: &[(&str, &str, &str)]) {
    let registry = Registry::start();
    for (n, (old, new, reason)) in changes.iter().enumerate() {
        registry.register(&n.to_string(), &schema(old));
        let verdict =
            registry.ok(&format!("POST /compatibility/subjects/{n}/versions/latest?verbose=true"), &schema(new));
        assert_eq!(verdict["is_compatible"], reason.is_empty(), "{old} -> {new}: {verdict}");
        assert!(verdict["messages"].to_string().contains(reason), "{old} -> {new}: {verdict}");
        let registered = registry.send(&format!("POST /subjects/{n}/versions"), &schema(new));
        assert_eq!(registered.err().map(|(code, _)| code), (!reason.is_empty()).then_some(409));
    }
}

#[test]
fn types_interchange_within_their_group() {
    let groups: [&[&str]; 9] = [
        &["int32", "uint32", "int64", "uint64", "bool", "E"],
        &["sint32", "sint64"],
        &["fixed32", "sfixed32"],
        &["fixed64", "sfixed64"],
        &["string", "bytes"],
        &["float"],
        &["double"],
        &["A"],
        &["B"],
    ];
    let types: Vec<_> = groups.iter().flat_map(|group| group.iter().map(move |name| (name, group))).collect();
    let registry = Registry::start();
    for &(old, group) in &types {
        registry.register(old, &proto3(&format!("{old} f = 1;")));
        for &(new, _) in &types {
            let verdict = registry
                .ok(&format!("POST /compatibility/subjects/{old}/versions/1"), &proto3(&format!("{new} f = 1;")));
            assert_eq!(verdict, json!({"is_compatible": group.contains(new)}), "{old} -> {new}");
        }
    }
}

#[test]
fn fields_messages_and_maps() {
    assert_verdicts(
        proto3,
        &[
            ("int32 a = 1; int32 b = 2;", "int32 renamed = 1; string c = 3; message N {}", ""),
            ("int32 a = 1;", "optional int32 a = 1;", ""),
            ("optional int32 a = 1; optional int32 b = 2;", "int32 a = 1;", ""),
            ("enum F { P = 0; Q = 1; } enum G { R = 0; } F f = 1;", "enum F { P = 0; } F f = 1;", ""),
            ("string a = 1; repeated A b = 2;", "repeated bytes a = 1; A b = 2;", ""),
            ("int32 a = 1;", "repeated int32 a = 1;", "M.a (field 1): it is int32 in the writer and repeated int32"),
            ("message N { message O {} }", "message N {}", "M.N.O: the reader lacks this message"),
            ("message N { int32 a = 1; }", "message N { string a = 1; }", "M.N.a (field 1)"),
            ("M m = 1; int32 a = 2;", "M m = 1; int64 a = 2;", ""),
            ("map<int32, A> a = 1; map<int32, A> b = 2;", "map<int64, A> renamed = 1;", ""),
            ("map<int32, A> a = 1;", "map<int32, B> a = 1;", "map<int32, A> in the writer and map<int32, B>"),
            ("map<int32, A> a = 1;", "map<string, A> a = 1;", "map<string, A> in the reader"),
            ("map<int32, A> a = 1;", "repeated A a = 1;", "repeated A in the reader"),
        ],
    );
}

#[test]
fn oneofs() {
    let (a, b) = ("int32 a = 1;", "int32 b = 2;");
    let both = &format!("oneof o {{ {a} {b} }}");
    assert_verdicts(
        proto3,
        &[
            (&format!("oneof o {{ {a} }}"), both, ""),
            (a, both, ""),
            (both, &format!("oneof renamed {{ {a} {b} }}"), ""),
            (both, &format!("{a} {b}"), ""),
            (both, &format!("oneof o {{ {a} }}"), "M.b (field 2): the reader's oneof o lacks this member"),
            (both, &format!("oneof renamed {{ {a} }}"), "lacks this member"),
            (&format!("{a} {b}"), both, "moves it into oneof o"),
            (&format!("optional {a} optional {b}"), both, "moves it into oneof o"),
            (&format!("oneof o {{ {a} }} {b}"), both, "M.b (field 2): the reader moves it"),
            (&format!("oneof o {{ {a} }} oneof p {{ {b} }}"), both, "M.b (field 2): the reader moves it"),
        ],
    );
}

#[test]
fn required_fields_groups_and_packages() {
    let edition = |body| format!("edition = \"2023\"; message M {{ {body} }}");
    let required = "message M { required int32 a = 1; }";
    let group = "message M { optional group G = 1 {} }";
    assert_verdicts(
        proto,
        &[
            ("message M {}", required, "the writer lacks this required field"),
            (required, "message M {}", "the reader lacks this required field"),
            ("message M { optional int32 a = 1; }", required, "required int32 in the reader"),
            (required, &edition("int32 a = 1 [features.field_presence = LEGACY_REQUIRED];"), ""),
            (group, "message M { message G {} optional G g = 1; }", "group M.G in the writer"),
            (group, &edition("message G {} G g = 1 [features.message_encoding = DELIMITED];"), ""),
            ("package a; message M {}", "package b; message M {}", "the package is"),
        ],
    );
}

#[test]
fn a_change_within_an_import_counts() {
    let registry = Registry::start();
    registry.set_level("inner", "NONE");
    for field in ["int32", "int64", "string"] {
        registry.register("inner", &proto(&format!("message Inner {{ optional {field} a = 1; }}")));
    }
    let outer = |version| {
        referring(proto("import \"i.proto\"; message M { optional Inner i = 1; }"), &[("i.proto", "inner", version)])
    };
    assert_ne!(registry.register("outer", &outer(1)), registry.register("outer", &outer(2)));
    let (code, message) = registry.refusal("POST /subjects/outer/versions", &outer(3));
    assert!(code == 409 && message.contains("cannot read version 2: Inner.a"), "{message}");
}

#[test]
fn each_level_checks_its_directions_and_versions() {
    let registry = Registry::start();
    registry.set_level("a", "NONE");
    registry.register("a", &proto3("int32 old = 1; message N {}"));
    registry.register("a", &proto3("message N {}"));
    let candidates = [proto3("message N {} message Added {}"), proto3(""), proto3("string reused = 1; message N {}")];
    for (level, expected) in [
        ("NONE", [true, true, true]),
        ("BACKWARD", [true, false, true]),
        ("BACKWARD_TRANSITIVE", [true, false, false]),
        ("FORWARD", [false, true, true]),
        ("FORWARD_TRANSITIVE", [false, true, false]),
        ("FULL", [false, false, true]),
        ("FULL_TRANSITIVE", [false, false, false]),
    ] {
        registry.set_level("a", level);
        let verdicts = candidates.each_ref().map(|new| registry.ok("POST /compatibility/subjects/a/versions", new));
        assert_eq!(verdicts.map(|verdict| verdict["is_compatible"] == true), expected, "{level}");
    }
    assert_eq!(registry.refusal("POST /subjects/a/versions", &candidates[2]).0, 409);
    registry.call("DELETE /subjects/a/versions/1");
    registry.register("a", &candidates[2]);
}
