use serde_json::json;

use super::{MIXED, column, json, ran, text, with_mixed};
use crate::copy::register;
use crate::support::{Pipeline, length_prefixed, repository};

const RECORDS: &str = "{\"n\":1}\n{\"n\":\"one\"}\n{\"n\":2}\n{\"n\":\"two\"}\n{\"m\":3}\n";

#[test]
fn each_command_sets_its_failures_aside_and_they_can_be_replayed() {
    let folder = with_mixed();
    let frames = length_prefixed([b"\0\0\0\0\x01\x02", b"\0\0\0\0\x01\x04"]);
    let encoded =
        ran(folder.write("in", RECORDS), &["encode", "in", "--subject", "count", "--dead-letters", "a.jsonl"]);
    assert_eq!(encoded.failed(0, &["line 2 of in", "written to --dead-letters: 3"]).stdout, frames);
    text(&folder, &["copy", "in", "out?framing=length-prefixed", "--encode", "count", "--dead-letters", "b.jsonl"]);
    assert_eq!(folder.read("out"), frames);
    assert_eq!(text(&folder, &["decode", "mixed", "--dead-letters", "c.jsonl"]).lines().count(), 3);
    assert_eq!(folder.json_lines("c.jsonl").len(), 6);
    for file in ["a.jsonl", "b.jsonl"] {
        let letter = &folder.json_lines(file)[0];
        assert_eq!(letter["payload"]["after"]["metadata"]["conduit.source.connector.id"], "source");
        assert_eq!(letter["metadata"]["conduit.dlq.nack.node.id"], "encoding");
        let replayed = text(&folder, &["copy", &format!("{file}?format=dead-letter"), "-"]);
        assert_eq!(replayed, "{\"n\":\"one\"}\n{\"n\":\"two\"}\n{\"m\":3}\n");
    }
}

#[test]
fn a_queue_that_would_spoil_something_is_refused() {
    let folder = with_mixed();
    for (queue, cause) in [
        ("./out", "mixed with the output"),
        ("mixed", "never end"),
        ("dead.parquet", "name a file .jsonl"),
        ("kafka://127.0.0.1:1", "?topic=TOPIC"),
        ("--decode", "needs a file"),
    ] {
        ran(&folder, &["copy", MIXED, "out?framing=length-prefixed", "--dead-letters", queue]).failed(2, &[cause]);
    }
}

#[test]
fn cat_shows_the_reason_beside_the_record_and_inspect_groups_by_it() {
    let folder = with_mixed();
    ran(folder.write("in", RECORDS), &["encode", "in", "--subject", "count", "--dead-letters", "dead.jsonl"])
        .succeeded();
    folder.append("dead.jsonl", "{\"about\":\"conduit.dlq.nack.error\"}\n");
    let all = json(&folder, &["cat", "dead.jsonl"]);
    let other = json!({"about": "conduit.dlq.nack.error"});
    assert_eq!(column(&all, "/value"), json!([{"n": "one"}, {"n": "two"}, {"m": 3}, other]));
    assert!(all[1]["reason"].as_str().unwrap().contains(r#""two" is not an integer"#) && all[1]["failedAt"].is_i64());
    assert_eq!(json(&folder, &["cat", "dead.jsonl?format=dead-letter"]), all);
    assert_eq!(json(&folder, &["cat", "dead.jsonl", "--where", r#"reason.contains("two")"#]), all[1..2]);
    let reasons = &json(&folder, &["inspect", "dead.jsonl", "--json"])[0]["deadLetters"];
    assert_eq!(reasons.as_array().unwrap().len(), 2);
    assert!(reasons.as_array().unwrap().iter().any(|group| group["places"] == json!([{"record": 1}, {"record": 2}])));
}

#[test]
fn released_dead_letters_are_shown_decoded() {
    let folder = with_mixed();
    let released = |name: &str| std::fs::read(repository("tests/released/0.1.0").join(name)).unwrap();
    folder.write("old.db", released("registry.db")).write("dead.jsonl", released("dead-letters.jsonl"));
    let all = json(&folder, &["cat", "dead.jsonl", "--registry", "embedded:old.db", "--since", "2027-01-01"]);
    assert_eq!(column(&all, "/schema/id"), json!([2, 2, 2, 2, 2]));
    assert!(all.iter().all(|envelope| envelope["reason"].as_str().unwrap().ends_with("not an Avro schema")));
}

#[test]
fn copy_encodes_with_an_older_version() {
    let folder = with_mixed();
    let fields = r#"[{"name":"n","type":"long"},{"name":"m","type":"int","default":0}]"#;
    register(&folder, "count", &format!(r#"{{"type":"record","name":"C","fields":{fields}}}"#));
    folder.write("in", r#"{"key":{"n":42},"value":{"n":42}}"#);
    let flags = "copy in - --envelope --encode count --version 1 --encode-key count --key-version 1";
    let envelope = &json(&folder, &flags.split(' ').collect::<Vec<_>>())[0];
    assert_eq!([&envelope["keyBase64"], &envelope["valueBase64"]], ["AAAAAAFU"; 2]);
}

#[test]
fn a_container_that_gets_no_schema_is_not_left_behind() {
    let folder = with_mixed();
    ran(folder.write("in", RECORDS), &["copy", "in", "new.avro"]).failed(1, &["schema.path"]);
    assert!(!folder.path("new.avro").exists());
    let pipeline = Pipeline::new().destination("framing", "avro");
    folder.run(&pipeline, "").succeeded();
    assert!(!folder.path("out").exists());
}

#[test]
fn a_line_number_never_becomes_a_key() {
    let folder = with_mixed();
    text(
        folder.write("in", RECORDS),
        &["copy", "in", "-?framing=base64", "--encode", "count", "--dead-letters", "dead"],
    );
    let (replayed, shown) =
        (json(&folder, &["copy", "dead?format=dead-letter", "-", "--envelope"]), json(&folder, &["cat", "dead"]));
    assert_eq!(
        [column(&replayed, "/key"), column(&shown, "/key")],
        [json!([null, null, null]), json!([null, null, null])]
    );
    assert!(shown[1]["reason"].as_str().unwrap().starts_with("#4 of in: "), "{}", shown[1]);
    assert_eq!(column(&json(&folder, &["cat", "in", "--envelope"]), "/key"), json!(vec![(); 5]));

    folder.write("keyed", r#"{"key":"7","value":{"m":3}}"#);
    text(&folder, &["copy", "keyed", "-", "--envelope", "--encode", "count", "--dead-letters", "own"]);
    assert_eq!(json(&folder, &["copy", "own?format=dead-letter", "-", "--envelope"])[0]["key"], "7");
}

#[test]
fn the_dead_letter_of_the_largest_message_can_be_read() {
    let folder = with_mixed();
    let frames = length_prefixed([[0xff; 1024]]);
    let limited = |line: &str| {
        ran(&folder, &line.split(' ').chain(["--limits-message", "1KiB"]).collect::<Vec<_>>())
            .succeeded()
            .stdout
            .clone()
    };
    folder.write("in", &frames);
    limited("decode in --dead-letters dead");
    assert_eq!(limited("copy dead?format=dead-letter -?framing=length-prefixed"), frames);
    assert!(String::from_utf8_lossy(&limited("cat dead")).contains("failedAt"));
}

#[cfg(feature = "kafka")]
#[test]
fn dead_letters_are_not_sent_to_a_topic_in_place_of_their_records() {
    let (folder, cluster) = (with_mixed(), rdkafka::mocking::MockCluster::new(1).unwrap());
    cluster.create_topic("t", 1, 1).unwrap();
    ran(folder.write("in", RECORDS), &["encode", "in", "--subject", "count", "--dead-letters", "dead"]).succeeded();
    let topic = format!("kafka://{}/t", cluster.bootstrap_servers());
    ran(&folder, &["copy", "dead", &topic]).failed(1, &["?format=dead-letter"]);
    text(&folder, &["copy", "dead?format=dead-letter", &topic]);
    let sent = json(&folder, &["cat", &topic]);
    assert_eq!(column(&sent, "/value"), json!([{"n": "one"}, {"n": "two"}, {"m": 3}]));
    assert_eq!(column(&sent, "/key"), json!([null, null, null]));
}
