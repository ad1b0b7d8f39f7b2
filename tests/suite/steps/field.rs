use serde_json::json;

use super::{check, decoded, records};
use crate::support::{Folder, Pipeline, lines};

#[test]
fn a_field_is_set_but_a_tombstone_stays_one() {
    check(
        &decoded().step("field.set", json!({"field": ".Payload.After.a.b", "value": "n\"{{ .Payload.After.n }}"})),
        &[
            (r#"{"n":9007199254740993}"#, Ok(r#"{"n":9007199254740993,"a":{"b":"n\"9007199254740993"}}"#)),
            (r#"{"a":{"b":[],"c":1},"n":0.5}"#, Ok(r#"{"a":{"b":"n\"0.5","c":1},"n":0.5}"#)),
            ("null", Ok("null")),
            ("{}", Err("a value that the record does not have")),
            (r#"{"a":1,"n":1}"#, Err(".Payload.After.a is not an object")),
        ],
    );
    check(
        &decoded().step("field.set", json!({"field": ".Payload.After", "value": "x"})),
        &[("1", Ok("x")), ("null", Ok("null"))],
    );
}

#[test]
fn the_operation_key_and_metadata_can_be_changed() {
    let pipeline = decoded()
        .step("field.exclude", json!({"fields": ".Metadata,.Key"}))
        .step("field.set", json!({"field": ".Operation", "value": "{{ .Payload.After.op }}"}))
        .step("field.set", json!({"field": ".Key.id", "value": "{{ .Payload.After.id }}"}))
        .step("field.set", json!({"field": ".Metadata.a", "value": "{{ .Operation }}"}))
        .step("field.rename", json!({"mapping": ".Metadata.a:b.c, .Metadata.missing:d"}))
        .step("field.exclude", json!({"fields": [".Payload"]}));
    let record = |operation, key| json!({"operation": operation, "metadata": {"b.c": operation}, "key": key, "payload": {"before": null, "after": null}});
    assert_eq!(
        records(&pipeline, &[r#"{"op":"delete","id":7}"#, r#"{"op":2,"id":"a"}"#, "null"]),
        [record("delete", json!({"id": "7"})), record("update", json!({"id": "a"})), record("create", json!(null))]
    );
}

#[test]
fn fields_are_renamed_and_excluded() {
    check(
        &decoded()
            .step("field.rename", json!({"mapping": r#".Payload.After.a:x,.Payload.After.x["k:1"]:y"#}))
            .step("field.exclude", json!({"fields": ".Payload.After.pin,.Payload.After.x.pin"})),
        &[
            (r#"{"a":{"k:1":1,"pin":2},"pin":3,"z":4,"pin":5}"#, Ok(r#"{"x":{"y":1},"z":4}"#)),
            ("{}", Ok("{}")),
            ("null", Ok("null")),
            (r#"{"a":1,"x":2}"#, Err("there is a field `x` already")),
        ],
    );
    let on_raw_data = Pipeline::new().step("field.exclude", json!({"fields": ".Payload.After.pin"}));
    check(&on_raw_data, &[(r#"{"pin":1}"#, Err("is raw data; decode it first"))]);
}

#[test]
fn a_conversion_is_exact_or_fails() {
    let convert = |target: &str, cases: &[(&str, Result<&str, &str>)]| {
        let wrap = |value: &str| format!(r#"{{"a":{value}}}"#);
        let cases: Vec<_> = cases.iter().map(|(input, output)| (wrap(input), output.map(wrap))).collect();
        let mut cases: Vec<_> =
            cases.iter().map(|(input, output)| (&**input, output.as_deref().map_err(|why| *why))).collect();
        cases.extend([r#"{"a":null}"#, "{}", "null"].map(|same| (same, Ok(same))));
        check(&decoded().step("field.convert", json!({"field": ".Payload.After.a", "type": target})), &cases);
    };
    convert(
        "string",
        &[
            ("9007199254740993", Ok(r#""9007199254740993""#)),
            ("12.30", Ok(r#""12.30""#)),
            ("true", Ok(r#""true""#)),
            (r#"{"b":[1]}"#, Ok(r#""{\"b\":[1]}""#)),
        ],
    );
    convert(
        "int",
        &[
            (r#""-9007199254740993""#, Ok("-9007199254740993")),
            (r#""18446744073709551615""#, Ok("18446744073709551615")),
            (r#""+007""#, Ok("7")),
            ("2.0e1", Ok("20")),
            ("true", Ok("1")),
            ("1.5", Err("not a whole number")),
            ("18446744073709551616", Err("out of range")),
            (r#""""#, Err("not an integer")),
            ("[1]", Err("it is an array")),
        ],
    );
    convert(
        "float",
        &[
            ("3", Ok("3.0")),
            (r#""12.30""#, Ok("12.3")),
            (r#""0.30000000000000004""#, Ok("0.30000000000000004")),
            ("9007199254740993", Ok("9007199254740993.0")),
            (r#""1234567890.1234567890123""#, Ok("1234567890.1234567890123")),
            ("1e-999", Ok("1e-999")),
            (r#""-inf""#, Ok(r#""-Infinity""#)),
            ("false", Ok("0.0")),
            ("1e999", Err("out of range")),
            (r#""1,5""#, Err("not a number")),
        ],
    );
    convert(
        "bool",
        &[(r#""T""#, Ok("true")), ("0.0", Ok("false")), ("1", Ok("true")), ("2", Err("is not true, false"))],
    );
    convert(
        "time",
        &[
            ("1728043200000000001", Ok(r#""2024-10-04T12:00:00.000000001Z""#)),
            (r#""2024-10-04 14:00:00+02:00""#, Ok(r#""2024-10-04T12:00:00Z""#)),
            (r#""2024-10-04T12:00:00""#, Err("names no time zone")),
            ("1.5", Err("not a whole number")),
        ],
    );
}

#[test]
fn a_chain_of_steps_allocates_nothing_for_a_record() {
    let pipeline = decoded()
        .step(
            "field.set",
            json!({"field": ".Payload.After.label", "value": "number {{ .Payload.After.id }} of many more"}),
        )
        .when(r#"{{ and (gt .Payload.After.id 5) (ne .Payload.After.pin "0") }}"#)
        .step("field.rename", json!({"mapping": ".Payload.After.id:key"}))
        .step("field.convert", json!({"field": ".Payload.After.key", "type": "float"}))
        .step("field.exclude", json!({"fields": ".Payload.After.pin"}));
    let [few, many] = [20_000, 60_000].map(|count| {
        let folder = Folder::new();
        folder.run(&pipeline, lines(count, |n| format!(r#"{{"id":{n},"pin":"1234"}}"#))).succeeded();
        assert!(folder.text("out").contains("{\"key\":5.0}\n{\"key\":6.0,\"label\":\"number 6 of many more\"}\n"));
        folder.report().allocations
    });
    assert!(many < few + 2_000, "{few} allocations, then {many}");
}
