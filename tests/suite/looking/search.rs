use serde_json::json;

use super::{MIXED, ORDER, column, json, ran, text, with_mixed};
use crate::support::{Folder, Ran, length_prefixed, lines};

#[test]
fn a_search_finds_every_match_and_counts_what_it_could_not_search() {
    let folder = with_mixed();
    let found = ran(&folder, &["cat", MIXED, "--where", "value.customer.id == 7"]);
    found.failed(0, &["--where failed on #5", "failed on them: 3"]);
    let all = text(&folder, &["cat", MIXED]);
    let all: Vec<_> = all.lines().collect();
    assert_eq!(String::from_utf8_lossy(&found.stdout), format!("{}\n{}\n", all[0], all[2]));
    for (query, matches) in [
        ("value.total > 9", &[0][..]),
        (r#"value.tags.contains("a")"#, &[0]),
        (r#"schema.format == "PROTOBUF""#, &[1]),
        (r#"value.string().contains("ell")"#, &[3]),
        ("error != null", &[4, 5, 6]),
        (r#"valueBase64 == "//4=""#, &[6]),
        ("value == null", &[8]),
        ("value", &[]),
    ] {
        let expected: String = matches.iter().map(|&index| format!("{}\n", all[index])).collect();
        assert_eq!(text(&folder, &["cat", MIXED, "--where", query]), expected, "{query}");
    }
}

#[test]
fn a_query_sees_the_envelope_that_is_printed() {
    let folder = with_mixed();
    let place = r#""topic":"t","partition":2,"offset":41,"timestamp":5"#;
    folder.write(
        "in",
        format!(r#"{{"keyBase64":"AAAAAAIGYW5u","valueBase64":"AAAAAAFU","headers":{{"a":"1"}},{place}}}"#),
    );
    let printed = text(&folder, &["cat", "in", "--envelope"]);
    assert_eq!(text(&folder, &["cat", "in", "--envelope", "--where", &format!("this == {printed}")]), printed);
    let members =
        json(&folder, &["cat", "in", "--envelope"])[0].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(text(&folder, &["cat", "in", "--envelope", "--select", &members.join(",")]), printed);
}

#[test]
fn selected_paths_stay_nested_and_a_broken_message_keeps_its_error() {
    let folder = with_mixed();
    let all = json(&folder, &["cat", MIXED, "--select", "value.customer.id, .value.total,schema.version"]);
    assert_eq!(all[0], json!({"value": {"customer": {"id": 7}, "total": "12.50"}, "schema": {"version": 1}}));
    assert_eq!([&all[1]["value"], &all[3], &all[8]], [&json!({}), &json!({}), &json!({"value": null})]);
    assert!(all[4]["error"].is_string());
    assert_eq!(json(&folder, &["cat", MIXED, "--select", "value"])[6]["valueBase64"], "//4=");

    folder.write("in", r#"{"a.b":1,"items":[{"sku":"x","n":1},{"sku":"y","n":2}]}"#);
    for (paths, value) in [
        (r#"value."a.b""#, json!({"a.b": 1})),
        ("value.items.sku", json!({"items": [{"sku": "x"}, {"sku": "y"}]})),
        ("value.items.1.n", json!({"items": [{"n": 2}]})),
    ] {
        assert_eq!(json(&folder, &["cat", "in", "--select", paths]), [json!({"value": value})]);
    }
}

#[test]
fn a_mistake_in_a_query_is_refused_before_anything_is_read() {
    let folder = Folder::new();
    for (flag, text, advice) in [
        ("--where", "customer.id == 7", "`value.customer`"),
        ("--where", "value.id = 7", "write `==`"),
        ("--where", "value.id ==", "line 1, column"),
        ("--where", ".value.id == 7", "no dot"),
        ("--where", "key == 'a'", "double quotes"),
        ("--where", r#"headers.trace == "a1""#, "headers.any("),
        ("--since", "1M", "minutes or months"),
        ("--select", "ofset", "did you mean `offset`"),
        ("--select", "value..id", "expected paths"),
        ("--offset", "15", "2:1500"),
        ("--since", "soon", "1h"),
    ] {
        Ran::of(&mut folder.schemaduct(&["cat", "missing.jsonl", flag, text])).failed(2, &[advice]);
    }
}

#[test]
fn a_limit_counts_matches() {
    let folder = Folder::new();
    folder.write("in", lines(60_000, |n| format!(r#"{{"n":{n}}}"#))).append("in", "no number\n");
    let search = ["--where", "value.n % 20000 == 1", "--limit", "3"];
    let found = |command: &[&str]| Ran::of(folder.schemaduct(command).args(search)).succeeded().stdout.clone();
    assert_eq!(found(&["copy", "in", "-"]), b"{\"n\":1}\n{\"n\":20001}\n{\"n\":40001}\n");
    assert_eq!(found(&["cat", "in", "--follow"]).split_inclusive(|&byte| byte == b'\n').count(), 3);
    let in_group = ["copy", "kafka://127.0.0.1:1/t?group_id=g", "-"];
    Ran::of(folder.schemaduct(&in_group).args(search)).failed(2, &["would count as delivered"]);
}

#[test]
fn copy_keeps_the_bytes_of_matches_and_tombstones_and_fails_what_it_cannot_search() {
    let folder = with_mixed();
    let copy = ["copy", MIXED, "-?framing=length-prefixed", "--where", r#"value.customer.name == "ann""#];
    let stopped = ran(&folder, &copy);
    assert_eq!(stopped.failed(1, &["--where failed on record 5", "customer.name"]).stdout, length_prefixed([ORDER]));
    let tolerant = ran(&folder, &[&copy[..], &["--dead-letters", "dead.jsonl"]].concat());
    assert_eq!(tolerant.succeeded().stdout, [length_prefixed([ORDER]), vec![0xff; 4]].concat());
    assert_eq!(
        column(&json(&folder, &["cat", "dead.jsonl"]), "/valueBase64"),
        json!(["AAAAAAQOBmE=", "AAAAAGMB", "//4="])
    );
}

#[test]
fn a_query_in_front_of_an_encoder_sees_the_json_that_it_will_get() {
    let folder = with_mixed();
    folder.write("in", "{\"key\":\"bob\",\"value\":{\"n\":1}}\n{\"key\":\"ann\",\"value\":{\"n\":42}}\n");
    let copy = "copy in - --envelope --encode count --encode-key name --where key==\"ann\"";
    assert_eq!(column(&json(&folder, &Vec::from_iter(copy.split(' '))), "/valueBase64"), json!(["AAAAAAFU"]));
}

#[test]
fn a_search_of_plain_json_reads_it_as_it_is_printed() {
    let folder = Folder::new();
    let documents = [
        r#"{"a":{"b":1},"a":{"b":7}}"#,
        r#"{ "x" : [ {"a": 0} ] , "\u0061" : { "c" : "}" , "b" : 7 } }"#,
        r#"{"a":{"b":7},"a":{"b":1}}"#,
        r#"{"a":{"b":7},"broken":[1,]}"#,
        r#"{"a":{"b":7}} {}"#,
        r#"{"a":7}"#,
    ];
    folder.write("in", documents.join("\n"));
    let found = json(&folder, &["cat", "in", "--registry", "", "--where", "value.a.b == 7", "--select", "value.a.b"]);
    assert_eq!(found, vec![json!({"value": {"a": {"b": 7}}}); 2]);
}

#[test]
fn a_broken_part_hides_no_match_and_is_not_null() {
    let folder = with_mixed();
    let envelopes = [
        json!({"key": "a", "valueBase64": "AAAAAAQOBmE=", "partition": 0, "offset": 0}),
        json!({"keyBase64": "AAAABw==", "value": {"n": 1}, "partition": 0, "offset": 1}),
        json!({"value": null, "partition": 0, "offset": 2}),
    ];
    folder.write("in", lines(3, |n| envelopes[n].to_string()));
    for (query, offsets) in [
        (r#"key == "a" || value.n == 1"#, json!([0, 1])),
        (r#"schema.subject == "orders-value""#, json!([0])),
        ("key == null", json!([2])),
        ("value == null", json!([2])),
    ] {
        assert_eq!(
            column(&json(&folder, &["cat", "in", "--envelope", "--where", query]), "/offset"),
            offsets,
            "{query}"
        );
    }
    assert_eq!(json(&folder, &["cat", "in", "--envelope"])[0]["schema"]["id"], 4);
}

#[test]
fn a_search_says_why_it_may_have_found_nothing() {
    let folder = with_mixed();
    folder.write("in", r#"{"key":"42","value":{"id":7,"items":[{"sku":"a"}]}} {"value":null}"#);
    let search = |flags: &[&str]| ran(&folder, &[&["cat", "in", "--envelope", "--where"], flags].concat());
    for (query, note) in [
        ("key == 42", "matched nothing; in #1, `key` is a string"),
        ("value.di == 7", "matched nothing; no message has `value.di`"),
        (r#"value.items.sku == "a""#, "`value.items` is an array"),
        ("value.id > 7", "lack a field such as `value.id`: 1"),
    ] {
        let searched = search(&[query]);
        assert!(!searched.failed(0, &[note]).stderr.contains("warning"), "{}", searched.stderr);
    }
    search(&["value.id == 7", "--last", "1"]).failed(0, &["only what --last 1 chose"]);
    assert_eq!(search(&["value.id == 7"]).succeeded().stderr, "");
}
