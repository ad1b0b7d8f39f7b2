//! `copy` between files. tests/interop/copy has the servers.

use std::fs::File;

use serde_json::json;

use crate::support::{Folder, Pipeline, Ran, length_prefixed, lines};

const FRAMED: &str = "?framing=length-prefixed";
const COUNT: &[u8] = b"\0\0\0\0\x01\x54";
const NO_PLACE: &str = r#""headers":[],"partition":null,"offset":null,"timestamp":null}"#;

/// A folder whose registry has `count` (Avro, ID 1), `name` (an Avro string, ID 2) and `id` (Protobuf, ID 3).
pub(crate) fn with_schemas() -> Folder {
    let folder = Folder::new();
    folder.write("count.avsc", r#"{"type":"record","name":"C","fields":[{"name":"n","type":"long"}]}"#);
    folder.write("name.avsc", r#""string""#).write("id.proto", "syntax = 'proto3'; message Id { int64 id = 1; }");
    for (subject, file) in [("count", "count.avsc"), ("name", "name.avsc"), ("id", "id.proto")] {
        register(&folder, subject, &folder.text(file));
    }
    folder
}

pub(crate) fn register(folder: &Folder, subject: &str, schema: &str) {
    let format = if schema.starts_with("syntax") { "protobuf" } else { "avro" };
    let arguments = ["registry", "add", subject, "schema", "--type", format, "--registry", "embedded:r.db"];
    Ran::of(&mut folder.write("schema", schema).schemaduct(&arguments)).succeeded();
}

fn copy(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&["copy"]).args(line.split(' ')).env("SCHEMADUCT_REGISTRY", "embedded:r.db"))
}

fn output(folder: &Folder, line: &str) -> String {
    String::from_utf8(copy(folder, line).succeeded().stdout.clone()).unwrap()
}

/// The line of an envelope that has no place.
fn decoded(parts: &str, schemas: &str) -> String {
    format!("{{{parts},{}{schemas}}}\n", NO_PLACE.trim_end_matches('}'))
}

fn schema(member: &str, id: u32, format: &str, subject: &str) -> String {
    format!(r#","{member}":{{"id":{id},"format":"{format}","subject":"{subject}","version":1}}"#)
}

#[test]
fn every_spelling_of_a_file_moves_its_payloads_unchanged() {
    let (folder, text) = (Folder::new(), lines(50_000, |n| format!("{{ \"é\": {n} }}")));
    folder.write("a b+c", &text);
    let absolute = format!("FILE://{}", folder.path("a%20b+c").display());
    for from in ["file://a%20b+c", "file:a%20b+c", &absolute] {
        assert_eq!(output(&folder, &format!("--from {from} --to -")), text);
    }
    let input = File::open(folder.path("a b+c")).unwrap();
    Ran::of(folder.schemaduct(&["copy", "-", "100%.txt"]).stdin(input)).succeeded();
    assert_eq!(folder.text("100%.txt"), text);
}

#[test]
fn a_limit_ends_the_copy_before_a_fault_beyond_it() {
    let folder = Folder::new();
    folder.write("in", lines(50_000, |n| n.to_string())).append("in", b"\xff\n");
    for limit in [1, 49_999, 50_000] {
        assert_eq!(output(&folder, &format!("in?follow=true - --limit {limit}")), lines(limit, |n| n.to_string()));
    }
}

#[test]
fn binary_data_needs_a_framing_on_either_side() {
    let (folder, framed) = (with_schemas(), length_prefixed([b"text", COUNT]));
    folder.write("in", &framed);
    copy(&folder, &format!("in{FRAMED} out")).failed(1, &["record 2", "binary", "framing=length-prefixed"]);
    assert_eq!(folder.text("out"), "text\n");
    copy(&folder, &format!("in other{FRAMED}")).failed(1, &["line 1", "binary"]);
    copy(&folder, "in - --decode").failed(2, &["--decode reads binary data"]);
    copy(&folder, "out - --encode count").failed(2, &["--encode writes binary data"]);

    output(&folder, &format!("in{FRAMED} base64?framing=base64"));
    assert_eq!(copy(&folder, &format!("--from base64?framing=base64 --to -{FRAMED}")).succeeded().stdout, framed);
}

#[test]
fn a_container_is_known_by_its_name() {
    let folder = with_schemas();
    output(folder.write("in", "{\"n\": 42}\n"), "in counts.AVRO?schema.path=count.avsc");
    assert!(folder.read("counts.AVRO").starts_with(b"Obj\x01"));
    assert_eq!(output(&folder, "counts.AVRO -"), "{\"n\":42}\n");
    copy(&folder, "in counts.AVRO --encode count").failed(2, &["which a container does not hold"]);
    folder.write("frames", length_prefixed([COUNT]));
    copy(&folder, &format!("frames{FRAMED} counts.AVRO")).failed(1, &["a framed message", "only decoded"]);
}

#[test]
fn nothing_is_appended_to_a_registry() {
    let folder = with_schemas();
    let before = folder.write("in", "a\n").read("r.db");
    copy(&folder, "in r.db").failed(1, &["an SQLite database"]);
    assert!(folder.read("r.db") == before);
}

#[test]
fn values_are_encoded_decoded_and_both() {
    let folder = with_schemas();
    folder.write("in", "{\"n\": 42}\n");
    output(&folder, &format!("in avro{FRAMED} --encode count"));
    assert_eq!(folder.read("avro"), length_prefixed([COUNT]));
    register(&folder, "n", "syntax = 'proto3'; message N { int64 n = 1; }");
    output(&folder, &format!("avro{FRAMED} proto{FRAMED} --decode --encode n"));
    assert_eq!(folder.read("proto"), length_prefixed([b"\0\0\0\0\x04\0\x08\x2a"]));
    folder.append("avro", folder.read("proto"));
    assert_eq!(output(&folder, &format!("avro{FRAMED} - --decode")), "{\"n\":42}\n{\"n\":42}\n");
}

#[test]
fn keys_and_values_keep_their_types_from_one_schema_to_another() {
    let folder = with_schemas();
    let record = |text: &str, unit: &str| {
        let time = format!(r#"{{"name":"at","type":{{"type":"long","logicalType":"timestamp-{unit}"}}}}"#);
        format!(r#"{{"type":"record","name":"R","fields":[{{"name":"s","type":"{text}"}},{time}]}}"#)
    };
    register(&folder, "old", &record("string", "millis"));
    register(&folder, "new", &record("bytes", "micros"));
    // As JSON text, the string would be read as base64, and this far-off time as a count of the new unit.
    let old = r#"{"s":"test","at":253402300800000}"#;
    folder.write("in", format!(r#"{{"key":{old},"value":{old}}}"#));
    output(&folder, "in first --envelope --encode old --encode-key old");
    output(&folder, "first second --envelope --decode --encode new --encode-key new");
    let new = r#"{"s":"dGVzdA==","at":253402300800000000}"#;
    let schemas = schema("keySchema", 5, "AVRO", "new") + &schema("schema", 5, "AVRO", "new");
    assert_eq!(
        output(&folder, "second - --envelope --decode"),
        decoded(&format!(r#""key":{new},"value":{new}"#), &schemas)
    );
}

#[cfg(feature = "arrow")]
#[test]
fn a_path_with_the_extension_of_a_table_has_columns() {
    let (folder, json) = (with_schemas(), lines(100, |n| format!(r#"{{"n":{n}}}"#)));
    folder.write("in", &json);
    output(&folder, "in t.parquet --encode count");
    output(&folder, "t.parquet file://t.ARROW --decode");
    assert!(folder.read("t.parquet").starts_with(b"PAR1") && folder.read("t.ARROW").starts_with(b"ARROW1"));
    assert_eq!(output(&folder, "t.ARROW - --decode"), json);
    // A directory that exists needs no slash, and a container no --decode.
    output(&folder, "t.parquet lake/");
    output(&folder, "lake c.avro");
    assert_eq!(output(&folder, "c.avro -"), json);

    folder.write("bare", length_prefixed([b"\x08\x07"]));
    let declared = "?importPaths=.&message=Id";
    output(&folder, &format!("bare{FRAMED} bare.parquet{declared}"));
    output(&folder, &format!("bare.parquet{declared} back{FRAMED}"));
    assert_eq!(folder.read("back"), folder.read("bare"));
}

#[test]
fn an_envelope_restores_any_payload_and_a_file_gives_no_key() {
    let cases: [(&[u8], &str); 9] = [
        (br#"{"a": [1.10, "\u00e9"]}"#, r#""value":{"a": [1.10, "\u00e9"]}"#),
        (b"{\n}", r#""value":"{\n}""#),
        (b"{} ", r#""value":"{} ""#),
        (b"{no}", r#""value":"{no}""#),
        (br#""quoted""#, r#""value":"\"quoted\"""#),
        (b"null", r#""value":"null""#),
        (b"", r#""value":"""#),
        (b"[\"\xff\"]", r#""valueBase64":"WyL/Il0=""#),
        (COUNT, r#""valueBase64":"AAAAAAFU""#),
    ];
    let folder = Folder::new();
    folder.write("in", length_prefixed(cases.map(|(payload, _)| payload))).append("in", [0xff; 4]);
    output(&folder, &format!("in{FRAMED} sealed --envelope"));
    let members = cases.iter().map(|(_, member)| *member).chain([r#""value":null"#]);
    let expected: String = members.map(|member| format!("{{\"key\":null,{member},{NO_PLACE}\n")).collect();
    assert_eq!(folder.text("sealed"), expected);
    output(&folder, &format!("sealed out{FRAMED} --envelope"));
    assert_eq!(folder.read("out"), folder.read("in"));
}

#[test]
fn an_envelope_keeps_headers_place_and_time() {
    let headers = r#"[{"key":"a","value":"1"},{"key":"a","value":null},{"key":"b","valueBase64":"/w=="}]"#;
    let full = format!(
        r#"{{"keyBase64":"AP8=","value":"v","headers":{headers},"partition":3,"offset":9007199254740993,"timestamp":{}}}"#,
        i64::MAX
    );
    let typed =
        r#"{ "timestamp": "2024-10-04T14:00:00.250+02:00", "value": 1.50, "partition": 0, "headers": {"n": 7} }"#;
    let folder = Folder::new();
    folder.write("in", format!("\u{feff}{full}\r\n\r\n{typed}"));
    let written = r#"{"key":null,"value":"1.50","headers":[{"key":"n","value":"7"}],"partition":0,"offset":null,"timestamp":1728043200250}"#;
    assert_eq!(output(&folder, "in - --envelope"), format!("{full}\n{written}\n"));
}

#[test]
fn an_envelope_reaches_every_destination_as_it_was() {
    let envelope = |partition: &str, offset: &str, timestamp: &str| {
        let headers = r#"[{"key":"a","value":"1"},{"key":"a","value":null}]"#;
        let place = format!(r#""partition":{partition},"offset":{offset},"timestamp":{timestamp}"#);
        format!("{{\"key\":\"k\",\"valueBase64\":\"AAAAAAFU\",\"headers\":{headers},{place}}}\n")
    };
    let places = [("0", "1000", "1728043200250"), ("0", "1001", "1728043200250000"), ("1", "0", "null")];
    let envelopes = places.map(|(partition, offset, timestamp)| envelope(partition, offset, timestamp)).concat();
    let folder = with_schemas();
    folder.write("in", &envelopes);
    assert_eq!(output(&folder, "in - --envelope"), envelopes);
    for table in ["t.parquet", "t.arrow"].into_iter().filter(|_| cfg!(feature = "arrow")) {
        output(&folder, &format!("in {table} --envelope"));
        assert_eq!(output(&folder, &format!("{table} - --envelope")), envelopes, "{table}");
    }
    output(&folder, "in records?framing=varint&sdk.record.format=opencdc/json --envelope");
    assert_eq!(String::from_utf8_lossy(&folder.read("records")).matches(r#""before":null"#).count(), places.len());
}

#[test]
fn keys_are_decoded_only_where_they_are_frames() {
    let folder = with_schemas();
    for (subject, key) in [("name", r#""ann""#), ("id", r#"{"id":7}"#)] {
        folder.write("in", format!(r#"{{"key":{key},"value":{{"n":42}}}}"#));
        output(&folder, &format!("in frames --envelope --encode count --encode-key {subject}"));
    }
    assert_eq!(folder.json_lines("frames")[0]["keyBase64"], "AAAAAAIGYW5u");
    // Text, and three numbers in eight bytes, which begin as frames with the IDs 0, 1 and 9 would.
    let raw = [
        r#""key":"plain""#,
        r#""keyBase64":"AAAAAAAAAAc=""#,
        r#""keyBase64":"AAAAAAEAAAc=""#,
        r#""keyBase64":"AAAAAAkAAAc=""#,
    ];
    folder.append("frames", raw.map(|key| format!("{{{key},\"valueBase64\":\"AAAAAAFU\"}}\n")).concat());
    let keys = [r#""key":"ann""#, r#""key":{"id":7}"#].into_iter().chain(raw);
    let mut key_schemas =
        [schema("keySchema", 2, "AVRO", "name"), schema("keySchema", 3, "PROTOBUF", "id")].into_iter();
    let mut schemas = || key_schemas.next().unwrap_or_default() + &schema("schema", 1, "AVRO", "count");
    let expected: String = keys.map(|key| decoded(&format!(r#"{key},"value":{{"n":42}}"#), &schemas())).collect();
    assert_eq!(output(&folder, "frames - --envelope --decode"), expected);
}

#[test]
fn a_header_can_name_a_protobuf_schema() {
    let folder = with_schemas();
    folder.write("in", r#"{"valueBase64":"CAc=","headers":[{"key":"__value_schema_id","valueBase64":"AAAAAAMA"}]}"#);
    assert_eq!(
        output(&folder, "in - --envelope --decode"),
        decoded(r#""key":null,"value":{"id":7}"#, &schema("schema", 3, "PROTOBUF", "id"))
    );
}

#[test]
fn a_line_that_is_no_envelope_stops_the_copy_after_those_before_it() {
    for (line, reason) in [
        (r#"{"vaule":1}"#, "did you mean `value`?"),
        (r#"{"key":"k"}"#, "it has no `value`"),
        (r#"{"value":1,"value":2}"#, "`value` twice"),
        (r#"{"value":1,"valueBase64":"AA=="}"#, "both `value` and `valueBase64`"),
        (r#"{"valueBase64":"!"}"#, "`valueBase64`"),
        (r#"{"value":1,"partition":-1}"#, "`partition` must be"),
        (r#"{"value":1,"offset":1.5}"#, "`offset` must be"),
        (r#"{"value":1,"timestamp":1e400}"#, "`timestamp` must be"),
        (r#"{"value":1,"timestamp":"2024-10-04T12:00:00.0001Z"}"#, "`timestamp` must be"),
        (r#"{"value":1,"headers":[{"value":"v"}]}"#, "`headers`: one has no `key`"),
        (r#"{"version":2,"value":1}"#, "version 2, which needs a later schemaduct"),
        (r#"{"value":1} x"#, "invalid JSON"),
        ("7", "object"),
    ] {
        let folder = Folder::new();
        folder.write("in", format!("{{\"value\":\"first\",\"version\":1}}\n{line}\n"));
        copy(&folder, &format!("in out{FRAMED} --envelope")).failed(1, &["line 2", "no envelope", reason]);
        assert_eq!(folder.read("out"), length_prefixed(["first"]));
    }
}

#[test]
fn an_encoder_gets_the_whole_value_of_each_envelope_in_order() {
    let folder = with_schemas();
    let line = |n| format!(r#"{{ "headers": {{"h": "}}\"]"}}, "value" : {{ "n": {n} }} , "partition": {} }}"#, n % 3);
    for broken in [r#"{"value":{"n":1]}"#, r#"{"value":{"n":1,}}"#, r#"{"value":{"n":"}}"#, r#"{"value":{"n":1}"#] {
        folder.write("in", lines(20_000, line)).append("in", broken).write("out", "");
        copy(&folder, &format!("in out{FRAMED} --envelope --encode count")).failed(1, &["line 20001"]);
        assert_eq!(output(&folder, &format!("out{FRAMED} - --decode")), lines(20_000, |n| format!(r#"{{"n":{n}}}"#)));
    }
}

#[test]
fn a_failed_record_never_becomes_a_null() {
    let folder = with_schemas();
    let good = "{\"valueBase64\":\"AAAAAAFU\"}\n";
    let printed = decoded(r#""key":null,"value":{"n":42}"#, &schema("schema", 1, "AVRO", "count")).into_bytes();
    for (bad, reason) in [(r#"{"vaule":null}"#, "no envelope"), (r#"{"valueBase64":"AAAAAAE="}"#, "schema ID 1")] {
        folder.write("in", format!("{good}{bad}\n{good}"));
        assert_eq!(copy(&folder, "in - --envelope --decode").failed(1, &["line 2", reason]).stdout, printed);
    }
    if cfg!(feature = "arrow") {
        register(&folder, "small", r#"{"type":"record","name":"C","fields":[{"name":"n","type":"int"}]}"#);
        output(folder.write("in", "{\"n\":42}\n{\"n\":99999999999}\n"), "in t.parquet --encode count");
        for flags in ["--decode --envelope", "--decode", "--envelope", "--decode --envelope --encode count"] {
            let ran = copy(&folder, &format!("t.parquet?subject=small - {flags}"));
            let stdout = String::from_utf8_lossy(&ran.failed(1, &["row 2", "99999999999"]).stdout);
            assert_eq!(stdout.lines().count(), 1, "{flags}: {stdout}");
        }
    }
}

#[test]
fn a_key_that_will_not_decode_is_not_given_to_an_encoder() {
    let folder = with_schemas();
    folder.write("in", r#"{"keyBase64":"AAAAAAEAAAc=","value":null}"#);
    copy(&folder, "in - --envelope --decode --encode-key count").failed(1, &["decoding the key", "trailing bytes"]);
}

#[test]
fn bad_usage_is_explained_without_any_password() {
    let folder = with_schemas();
    folder.write("in", "x\n");
    let mut cases = vec![
        ("in", "one source and one destination"),
        ("in out postgres://me:hunter2@127.0.0.1", "one source and one destination"),
        ("in postgre://me:hunter2@127.0.0.1", "did you mean `postgres`?"),
        ("in kafka://me:1/hunter2@127.0.0.1", "as `%2F`"),
        ("in kafka://me:1?hunter2@127.0.0.1?topic=t", "as `%3F`"),
        ("in postgres:/me:hunter2@127.0.0.1", "expected `//` after `postgres:`"),
        ("in password=hunter2", "this names a server"),
        ("in me:hunter2@127.0.0.1/app", "this names a server"),
        ("in me:a?hunter2@127.0.0.1/app", "this names a server"),
        ("jdbc:postgresql://127.0.0.1/app;hunter2 out", "this names a server"),
        ("--drian in out", "unknown flag `--drian`; did you mean `--drain`?"),
        ("in --pasword=hunter2", "unknown flag `--pasword`"),
        ("in kafka://127.0.0.1:1", "add `?topic=TOPIC`"),
        ("in grpc://me:hunter2@127.0.0.1:1", "no user"),
        ("grpcs://_?url=127.0.0.1:0&server_mode=true out", "would replace grpcs:// with plain text"),
        ("in grpcs://_?url=http://127.0.0.1:1", "would replace grpcs:// with plain text"),
        ("postgres://me:hunter2@127.0.0.1 out", "no `postgres` source"),
        ("in?framin=json out", "--from: unknown setting `framin`; did you mean `framing`?"),
        ("in out?framing", "has no `=`"),
        ("in ./in", "a file that the pipeline reads"),
        ("in out --last 1", "--last needs a Kafka source"),
        ("in out --encode-key name", "--encode-key needs keys"),
        ("in?framing=base64 out?framing=base64 --envelope", "--envelope needs a file of lines"),
        ("kafka://127.0.0.1:1?topic=t kafka://127.0.0.1:1?topic=t", "the same topic"),
    ];
    if cfg!(feature = "postgres") {
        cases.push(("in postgres://me:hunter2@127.0.0.1:1/app?table=t&colum=c", "did you mean `column`?"));
        cases
            .push(("in postgres://?table=t&url=hostaddr%3Dnone%20password%3Dhunter2&sslmode=require", "must be a URL"));
    }
    for (line, reason) in cases {
        assert!(!copy(&folder, line).failed(2, &[reason]).stderr.contains("hunter2"), "{line}");
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn a_connection_string_is_never_a_file_name() {
    let folder = Folder::new();
    folder.write("in", "x\n");
    for to in
        ["host=h password=hunter2", "host=/run/pg PASSWORD = 'hunter2?'", "Server=h;Pwd=hunter2", "host=h user=me"]
    {
        let ran = Ran::of(&mut folder.schemaduct(&["copy", "in", to]));
        assert!(!ran.failed(2, &["--to: this names a server", "postgres://"]).stderr.contains("hunter2"));
    }
    assert_eq!(folder.path("").read_dir().unwrap().count(), 1);
    for (to, file) in [("host=web1/a@b.txt", "host=web1/a@b.txt"), ("12:30", "12:30"), ("file:user=me", "user=me")] {
        output(&folder, &format!("in {to}"));
        assert_eq!(folder.text(file), "x\n");
    }
}

#[test]
fn a_standard_stream_takes_settings_without_a_flag() {
    let folder = Folder::new();
    let input = File::open(folder.write("in", "{\n}[1]").path("in")).unwrap();
    let mut copy = folder.schemaduct(&["copy", "-?framing=json", "-?framing=base64", "--limit", "2"]);
    assert_eq!(Ran::of(copy.stdin(input)).succeeded().stdout, b"e30=\nWzFd\n");
}

#[test]
fn dead_letters_are_decoded() {
    let failing = Pipeline::new().source("framing", "length-prefixed").step("error", json!({}));
    let folder = with_schemas();
    folder.run(&failing.dead_letters("dead.jsonl", 0, 0), length_prefixed([COUNT])).succeeded();
    assert_eq!(output(&folder, "dead.jsonl?format=dead-letter - --decode"), "{\"n\":42}\n");
    let envelope = output(&folder, "dead.jsonl?format=dead-letter - --decode --envelope");
    assert_eq!(envelope, decoded(r#""key":"1","value":{"n":42}"#, &schema("schema", 1, "AVRO", "count")));
}

#[test]
fn the_environment_gives_the_settings_that_a_url_leaves_out() {
    let folder = Folder::new();
    folder.write("in", "x\n");
    let run = |to| Ran::of(folder.schemaduct(&["copy", "in", to]).env("SCHEMADUCT_TO_FRAMING", "base64"));
    assert_eq!(run("-").succeeded().stdout, b"eA==\n");
    assert_eq!(run("file:-?framing=lines").succeeded().stdout, b"x\n");
}
