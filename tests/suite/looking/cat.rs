use std::io::{BufRead, BufReader};

use axum::http::StatusCode;
use serde_json::json;

use super::{MIXED, ORDER, column, command, json, ran, text, with_mixed};
use crate::copy::register;
use crate::mock::Mock;
use crate::support::{Folder, Ran, Running, length_prefixed, lines, on_terminal};

#[test]
fn every_message_is_shown_whatever_it_holds() {
    let folder = with_mixed();
    let all = json(&folder, &["cat", MIXED]);
    let order = json!({"customer": {"id": 7, "name": "ann"}, "total": "12.50", "tags": ["a"]});
    let plain = json!({"customer": {"id": 7}, "total": 1.1});
    assert_eq!(column(&all, "/value"), json!([order, {"id": 7}, plain, "hello", null, null, null, "", null]));
    assert_eq!(column(&all[4..7], "/valueBase64"), json!(["AAAAAAQOBmE=", "AAAAAGMB", "//4="]));
    assert_eq!(all[0]["schema"], json!({"id": 4, "format": "AVRO", "subject": "orders-value", "version": 1}));
    assert_eq!(all[1]["schema"]["format"], "PROTOBUF");
    let errors: Vec<_> = all.iter().map(|envelope| envelope["error"].as_str()).collect();
    for (error, cause) in errors[4..7].iter().zip(["field customer.name", "schema ID 99", "magic byte 0xff"]) {
        assert!(error.unwrap().contains(cause), "{error:?}");
    }
    assert_eq!(errors.iter().flatten().count(), 3);
    assert_eq!(column(&all, "/key"), json!(vec![(); 9]));
    assert!(text(&folder, &["cat", MIXED]).contains(r#""total":1.10}"#));
}

#[test]
fn the_subject_of_the_topic_is_preferred_among_those_that_share_a_schema() {
    let folder = with_mixed();
    register(&folder, "b-value", &folder.text("count.avsc"));
    register(&folder, "c-value", &folder.text("count.avsc"));
    let envelope = |topic| format!(r#"{{"topic":"{topic}","keyBase64":"AAAAAAIGYW5u","valueBase64":"AAAAAAFU"}}"#);
    folder.write("in", ["c", "b", "other"].map(envelope).join("\n"));
    for all in
        [json(&folder, &["cat", "in", "--envelope"]), json(&folder, &["copy", "in", "-", "--envelope", "--decode"])]
    {
        assert_eq!(column(&all, "/topic"), json!(["c", "b", "other"]));
        assert_eq!(column(&all, "/schema/subject"), json!(["c-value", "b-value", "b-value"]));
        assert_eq!((&all[0]["key"], &all[0]["keySchema"]["subject"]), (&json!("ann"), &json!("name")));
    }
}

#[test]
fn what_is_printed_can_be_read_as_envelopes() {
    let folder = with_mixed();
    folder.write("shown", text(&folder, &["cat", MIXED]));
    let (first, again) = (folder.json_lines("shown"), json(&folder, &["cat", "shown", "--envelope"]));
    assert_eq!(column(&again, "/value"), column(&first, "/value"));
    assert_eq!(column(&again, "/error"), column(&first, "/error"));
}

#[test]
fn keys_of_kafkas_own_serializers_are_read_by_their_type() {
    let folder = with_mixed();
    let uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f";
    for (key_type, base64, key) in [
        ("long", "AAAAAAEAAAc=", json!(16_777_223)),
        ("Integer", "////+Q==", json!(-7)),
        ("short", "AQA=", json!(256)),
        ("double", "P/gAAAAAAAA=", json!(1.5)),
        ("float", "P8AAAA==", json!(1.5)),
        ("uuid", "AAECAwQFBgcICQoLDA0ODw==", json!(uuid)),
        ("uuid", "MDAwMTAyMDMtMDQwNS0wNjA3LTA4MDktMGEwYjBjMGQwZTBm", json!(uuid)),
        ("string", "e30=", json!("{}")),
    ] {
        folder
            .write("in", format!("{{\"keyBase64\":\"{base64}\",\"value\":1}}\n{{\"keyBase64\":\"/w==\",\"value\":1}}"));
        let all = json(&folder, &["cat", "in", "--envelope", "--key-type", key_type]);
        assert_eq!(all[0]["key"], key, "{key_type}");
        assert!(all[1]["error"].as_str().unwrap().starts_with("key: it "), "{}", all[1]);
    }
    // It begins as a frame does, and is no broken one.
    let unnamed = ran(folder.write("in", r#"{"keyBase64":"AAAAAAEAAAc=","value":1}"#), &["cat", "in", "--envelope"]);
    unnamed.failed(0, &["--key-type long"]);
    assert!(!String::from_utf8_lossy(&unnamed.stdout).contains("error"));
}

#[test]
fn a_file_has_ranges_too() {
    let folder = Folder::new();
    let line =
        |n| format!(r#"{{"value":{n},"partition":{},"offset":{},"timestamp":{}}}"#, n % 2, n / 2, n * 86_400_000);
    folder.write("in", lines(6, line)).write("plain", lines(100_000, |n| n.to_string()));
    let values = |flags: &str| {
        let ran = Ran::of(folder.schemaduct(&["cat", "--select", "value"]).args(flags.split(' ')));
        String::from_utf8_lossy(&ran.succeeded().stdout).replace(r#"{"value":""#, "").replace("\"}\n", " ")
    };
    assert_eq!(values("in --envelope --since 1970-01-03 --until 1970-01-05"), "2 3 ");
    assert_eq!(values("in --envelope --since 1h"), "");
    assert_eq!(values("in --envelope --partition 1 --limit 2"), "1 3 ");
    assert_eq!(values("in --envelope --offset 0:1"), "2 ");
    assert_eq!(values("in --envelope --offset 1:1.."), "3 5 ");
    assert_eq!(values("in --envelope --partition 0 --last 2"), "2 4 ");
    assert_eq!(values("in --envelope --until 1970-01-03 --last 1"), "1 ");
    assert_eq!(values("in --envelope --until 1728043200250 --last 1"), "5 ");
    let cat = |flags: &str| Ran::of(folder.schemaduct(&["cat", "in", "--envelope"]).args(flags.split(' ')));
    cat("--offset 0:9").failed(0, &["no message in that range"]);
    cat("--since 1h --until 2h").failed(2, &["later than --since"]);
    assert_eq!(values("plain --last 2"), "99998 99999 ");
    Ran::of(&mut folder.schemaduct(&["cat", "plain", "--since", "1h"])).failed(1, &["#1 has no time"]);
}

#[test]
fn following_goes_on_after_the_last_messages() {
    let folder = Folder::new();
    folder.write("in", "a\nb\nc\n");
    let mut cat = Running::spawn(
        &mut folder.schemaduct(&["cat", "in", "--last", "1", "--follow", "--limit", "4", "--select", "value"]),
    );
    let mut shown = BufReader::new(cat.child().stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(shown.next().unwrap(), r#"{"value":"c"}"#);
    folder.append("in", "d\ne\nf\ng\n");
    assert_eq!(shown.collect::<Vec<_>>(), ["d", "e", "f"].map(|value| format!(r#"{{"value":"{value}"}}"#)));
    cat.ended().succeeded();
}

#[test]
fn a_message_that_the_source_cannot_read_is_no_tombstone() {
    let folder = Folder::new();
    folder.write("in", "{\"value\":1}\n{\"vaule\":2}\n{\"value\":3}\n");
    let ran = Ran::of(&mut folder.schemaduct(&["cat", "in", "--envelope", "--select", "value"]));
    let shown = String::from_utf8_lossy(&ran.succeeded().stdout).into_owned();
    assert!(shown.lines().nth(1).unwrap().contains(r#""error":"it is no envelope"#), "{shown}");
    assert_eq!(shown.lines().nth(2), Some(r#"{"value":"3"}"#));
}

#[test]
fn an_outage_or_a_wrong_setup_is_never_a_bad_message() {
    let (folder, mock) = (with_mixed(), Mock::start());
    folder.write("one", length_prefixed([ORDER]));
    for name in ["cat", "inspect"] {
        let fails = |status, cause, arguments: &[&str]| {
            let ran = Ran::of(folder.schemaduct(&[name]).args(arguments));
            assert_eq!(ran.failed(status, &[cause]).stdout, b"", "{name} {arguments:?}");
        };
        let outage = (StatusCode::SERVICE_UNAVAILABLE, "1ms", "still unavailable");
        for (status, timeout, cause) in [outage, (StatusCode::UNAUTHORIZED, "1m", "401")] {
            mock.inject(move |_| Some(status));
            fails(1, cause, &["one?framing=length-prefixed", "--registry", &mock.url, "--registry-timeout", timeout]);
        }
        fails(1, "--registry", &["one?framing=length-prefixed"]);
        fails(2, "no registry at", &[MIXED, "--registry", "embedded:mistyped.db"]);
        fails(1, "framing=length-prefixed", &["mixed", "--last", "1", "--registry", "embedded:r.db"]);
        fails(2, "-F client.properties", &["orders"]);
        fails(2, "did you mean `--since`", &["--snice"]);
        fails(2, "joins no group", &["kafka://127.0.0.1:1/orders?group_id=billing"]);
        folder.write("client.properties", "bootstrap.servers=127.0.0.1:1");
        fails(2, "./one for the file", &["one", "-F", "client.properties"]);
    }
}

#[test]
fn a_terminal_shows_a_heading_and_the_value_in_colour() {
    let folder = with_mixed();
    let place = r#""topic":"orders","partition":2,"offset":41,"timestamp":1728043200250"#;
    let long = json!({"note": "x".repeat(70), "inner": {"a": [1, 2], "b": null}, "list": Vec::from_iter(1000..1020)});
    let first = format!(r#"{{"key":"k","valueBase64":"AAAAAAFU","headers":{{"trace":"a1"}},{place}}}"#);
    folder.write("in", format!("{first}\n{{\"value\":null}}\n{{\"value\":{long}}}"));
    let mut plain = command(&folder, &["cat", "in", "--envelope"]);
    plain.env("NO_COLOR", "1");
    let expected = format!(
        r#"orders 2:41  2024-10-04T12:00:00.250Z  count v1 (AVRO, ID 1)  key "k"
  header "trace": "a1"
  {{"n": 42}}

#2
  tombstone

#3
  {{
    "note": "{}",
    "inner": {{"a": [1, 2], "b": null}},
    "list": [
      1000, 1001, 1002, 1003, 1004, 1005, 1006, 1007, 1008, 1009, 1010, 1011, 1012, 1013, 1014,
      1015, 1016, 1017, 1018, 1019
    ]
  }}

"#,
        "x".repeat(70)
    );
    assert_eq!(on_terminal(plain, true).replace("\r\n", "\n"), expected);
    assert!(on_terminal(command(&folder, &["cat", "in", "--envelope"]), true).contains("\x1b[36m42\x1b[0m"));
}

#[test]
fn the_text_of_a_message_cannot_act_on_a_terminal() {
    let (folder, text) = (with_mixed(), "\x1b]0;x\x07\u{9b}2J\x7f\u{202e}\r");
    let value = json!({text: [text]});
    let envelopes = [
        json!({"key": text, "value": value, "headers": {text: text}, "topic": text, "partition": 0, "offset": 0}),
        json!({"value": text}),
        json!({text: 1}),
    ];
    folder.write("in", lines(3, |n| envelopes[n].to_string()));
    for line in ["cat", "cat --json", "cat --select value", "cat --where value>1", "inspect", "inspect --json"] {
        let mut command = command(&folder, &[]);
        command.args(line.split(' ')).args(["in", "--envelope"]).env("NO_COLOR", "1");
        let shown = on_terminal(command, true).replace("\r\n", "");
        assert!(
            shown.contains("\\u009b") && !shown.contains(|letter| text.contains(letter) && !"]0;x2J".contains(letter)),
            "{line}: {shown:?}"
        );
    }
    assert_eq!(json(&folder, &["cat", "in", "--envelope"])[0]["value"], value);
}

#[test]
fn memory_does_not_grow_with_the_source() {
    let folder = with_mixed();
    let broken = |n: u32| [&ORDER[..6], &n.to_be_bytes(), &[0xff; 2000]].concat();
    let block = length_prefixed((0..500).flat_map(|n| [broken(n), vec![b'x'; 2000]]));
    for line in ["cat --last 3", "cat --where offset==1", "inspect"] {
        let [short, long] = [8, 48].map(|blocks| {
            let mut probe = folder.write("in", block.repeat(blocks)).probe(&[]);
            Ran::of(probe.args(line.split(' ')).args(["in?framing=length-prefixed", "--registry", "embedded:r.db"]))
                .succeeded();
            folder.report().resident_mib.unwrap_or(0)
        });
        assert!(long < short + 20, "{line}: {short} MiB for 16 MB, and {long} MiB for 96 MB");
    }
}

#[test]
fn a_registry_that_has_none_of_the_schemas_is_suspected() {
    let folder = with_mixed();
    folder.write("foreign", length_prefixed([b"\0\0\0\0\x63\x01"]));
    ran(&folder, &["cat", "foreign?framing=length-prefixed"]).failed(0, &["the registry has none"]);
    assert_eq!(ran(&folder, &["cat", MIXED]).succeeded().stderr, "");
}

#[test]
fn a_line_that_is_not_base64_is_one_bad_message_unless_it_is_the_first() {
    let folder = with_mixed();
    folder.write("in", "aGk=\naGk= !\naGk=\n").write("text", "hi!\naGk=\n");
    let all = json(&folder, &["cat", "in?framing=base64"]);
    assert_eq!(column(&all, "/value"), json!(["hi", "aGk= !", "hi"]));
    assert_eq!(column(&all, "/error"), json!([null, "it is not base64", null]));
    ran(&folder, &["cat", "text?framing=base64"]).failed(1, &["is the `framing` right?"]);
}

#[test]
fn a_name_that_is_plainly_a_files_is_no_topic() {
    let folder = with_mixed();
    folder.write("client.properties", "bootstrap.servers=127.0.0.1:1").write("in.jsonl", "a\n");
    assert_eq!(json(&folder, &["cat", "in.jsonl", "-F", "client.properties"]).len(), 1);
    assert_eq!(json(&folder, &["cat", MIXED, "-F", "client.properties"]).len(), 9);
    ran(&folder, &["cat", "ord*", "-F", "client.properties"]).failed(2, &["begins with `^`"]);
    ran(&folder, &["copy", "orders", "-", "-F", "client.properties"]).failed(2, &["kafka:///TOPIC"]);
}
