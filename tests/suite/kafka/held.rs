//! Reading into a destination that holds offsets, for which a Parquet directory stands.

use std::ops::Range;

use rdkafka::types::RDKafkaApiKey;
use serde_json::{Value, json};

use super::cluster::{Cluster, Sent};
use super::{Running, drain, numbers, pipeline, to_file};
use crate::support::{Folder, Ran, eventually};

const REGISTRY: [&str; 2] = ["--registry", "embedded:registry.db"];

fn run(folder: &Folder, arguments: &[&str]) -> Ran {
    Ran::of(folder.schemaduct(arguments).args(REGISTRY))
}

/// Frames of `{"n": N}`, dealt out to two partitions.
fn send(cluster: &Cluster, folder: &Folder, topic: &str, numbers: Range<i32>) {
    if !folder.path("n.json").exists() {
        folder.write("n.json", r#"{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}"#);
        run(folder, &["registry", "add", "n", "n.json"]).succeeded();
    }
    cluster.send(topic, numbers.map(|n| frame(n, &format!(r#"{{"n":{n}}}"#))));
}

fn frame(n: i32, json: &str) -> Sent {
    let value = Some([b"\0\0\0\0\x01", json.as_bytes()].concat());
    Sent { partition: n % 2, value, timestamp: Some(1000 + i64::from(n)), ..Sent::default() }
}

fn copy(cluster: &Cluster, folder: &Folder, query: &str, flags: &[&str]) -> Ran {
    let from = format!("kafka://{}?{query}", cluster.mock.bootstrap_servers());
    run(folder, &[&["copy", &from, "lake/", "--drain"], flags].concat())
}

fn stored(folder: &Folder) -> Vec<i32> {
    let ran = run(folder, &["copy", "lake/", "-", "--decode"]);
    let rows = serde_json::Deserializer::from_slice(&ran.stdout).into_iter::<Value>();
    let mut numbers = Vec::from_iter(rows.map(|row| row.unwrap()["n"].as_i64().unwrap() as i32));
    numbers.sort_unstable();
    numbers
}

fn to_lake() -> (&'static str, Value) {
    ("builtin:arrow", json!({"path": "lake/", "roll.age": "50ms"}))
}

#[test]
fn parts_that_were_copied_are_skipped_and_the_gaps_are_filled() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    send(&cluster, &folder, "t", 0..24_000);
    let mut expected = Vec::new();
    let parts: [(&str, &[&str], Vec<i32>); 6] = [
        ("", &["--last", "3"], (23_997..24_000).collect()),
        ("", &["--last", "3"], Vec::new()),
        ("&partitions=0", &["--limit", "2"], vec![0, 2]),
        ("&partitions=0", &["--limit", "2"], vec![4, 6]),
        ("&partitions=0", &["--limit", "1", "--where", "value.n >= 8"], vec![8]),
        // So many are held that the next run seeks past them.
        ("&start=1:10&end=1:11000", &[], (21..22_000).step_by(2).collect()),
    ];
    for (query, flags, added) in parts {
        copy(&cluster, &folder, &format!("topic=t{query}"), flags).succeeded();
        expected.extend(added);
        expected.sort_unstable();
        assert!(stored(&folder) == expected, "{query} {flags:?}");
    }
    for _ in 0..2 {
        copy(&cluster, &folder, "topic=t", &[]).succeeded();
    }
    assert!(stored(&folder).into_iter().eq(0..24_000));
}

#[test]
fn a_second_cluster_and_a_replayed_dead_letter_are_no_duplicates() {
    let (first, second, folder) = (Cluster::new(&["t"], 2), Cluster::new(&["t"], 2), Folder::new());
    send(&first, &folder, "t", 0..4);
    send(&second, &folder, "t", 4..8);
    copy(&first, &folder, "topic=t", &[]).succeeded();
    let fails_on_five = ["--where", r#"value.n != 5 || throw("five")"#, "--dead-letters", "dead.jsonl"];
    for _ in 0..2 {
        copy(&second, &folder, "topic=t", &fails_on_five).succeeded();
    }
    assert_eq!(stored(&folder), [0, 1, 2, 3, 4, 6, 7]);
    run(&folder, &["copy", "dead.jsonl?format=dead-letter", "lake/"]).succeeded();
    assert!(stored(&folder).into_iter().eq(0..8));
}

#[test]
fn a_failed_record_is_where_the_next_run_begins() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    send(&cluster, &folder, "t", 0..4);
    cluster.send("t", [frame(4, "{"), frame(6, r#"{"n":6}"#)]);
    for _ in 0..2 {
        copy(&cluster, &folder, "topic=t&partitions=0", &[]).failed(1, &["offset 2 of partition 0 of t"]);
        assert_eq!(stored(&folder), [0, 2]);
    }
}

#[test]
fn a_group_that_is_ahead_hides_nothing_and_still_shows_the_lag() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    send(&cluster, &folder, "t", 0..10);
    cluster.commit("g", "t", 4);
    copy(&cluster, &folder, "topic=t&group_id=g", &["--limit", "1"]).succeeded();
    assert!(matches!(stored(&folder)[..], [0 | 1]));
    assert_eq!(cluster.committed("g", "t").into_iter().flatten().sum::<i64>(), 1);
}

#[test]
fn beside_a_file_the_directory_gets_only_what_it_lacks() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    send(&cluster, &folder, "t", 0..6);
    copy(&cluster, &folder, "topic=t", &[]).succeeded();
    send(&cluster, &folder, "t", 6..10);
    cluster.commit("g", "t", 1);
    let mut both = pipeline("p", cluster.connector(json!({"topics": "t", "groupID": "g"})), to_lake());
    let (plugin, settings) = to_file("out");
    let steps = json!([
        {"id": "decode", "plugin": "registry.decode"},
        {"id": "number", "plugin": "field.set", "settings": {"field": ".Payload.After", "value": "{{.Payload.After.n}}"}},
    ]);
    let file =
        json!({"id": "file", "type": "destination", "plugin": plugin, "settings": settings, "processors": steps});
    both["connectors"].as_array_mut().unwrap().push(file);
    Running::start(&folder, "both", &[both], &[&["--drain"], &REGISTRY[..]].concat()).wait().succeeded();
    assert!(stored(&folder).into_iter().eq(0..10));
    assert!(numbers(&folder, "out").into_iter().eq(2..10));
    assert_eq!(cluster.committed("g", "t"), [Some(5); 2]);
}

#[test]
fn followers_without_a_group_begin_at_the_beginning_find_new_topics_and_survive_each_other() {
    let (cluster, folder) = (Cluster::new(&["pg.a"], 2), Folder::new());
    send(&cluster, &folder, "pg.a", 0..4);
    let pipelines = [pipeline("p", cluster.connector(json!({"topics": "^pg", "joinGroup": false})), to_lake())];
    let runs = ["a", "b"].map(|name| Running::start(&folder, name, &pipelines, &REGISTRY));
    eventually(|| stored(&folder).len() >= 4);
    cluster.mock.create_topic("pg.b", 2, 1).unwrap();
    send(&cluster, &folder, "pg.b", 4..8);
    send(&cluster, &folder, "pg.a", 8..12);
    eventually(|| stored(&folder).len() >= 12);
    runs.into_iter().for_each(|run| _ = run.stop().succeeded());
    assert!(stored(&folder).into_iter().eq(0..12));
}

#[test]
fn brokers_without_topic_ids_need_a_name_for_them() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    send(&cluster, &folder, "t", 0..4);
    cluster.mock.apiversion(RDKafkaApiKey::Metadata, Some(0), Some(9)).unwrap();
    cluster.mock.apiversion(RDKafkaApiKey::Fetch, Some(0), Some(11)).unwrap();
    copy(&cluster, &folder, "topic=t", &[]).failed(1, &["the brokers give the topic t no ID", "`topicID`"]);
    for name in ["first", "first", "second"] {
        copy(&cluster, &folder, &format!("topic=t&topicID={name}"), &[]).succeeded();
    }
    assert_eq!(stored(&folder), [0, 0, 1, 1, 2, 2, 3, 3]);
}

#[test]
fn two_sources_cannot_read_one_partition() {
    let (cluster, folder) = (Cluster::new(&["t"], 1), Folder::new());
    let source = || cluster.connector(json!({"topics": "t", "joinGroup": false}));
    let (mut twice, (plugin, settings)) = (pipeline("p", source(), to_lake()), source());
    let again = json!({"id": "again", "type": "source", "plugin": plugin, "settings": settings});
    twice["connectors"].as_array_mut().unwrap().push(again);
    drain(&folder, &[twice]).failed(1, &["both read partition 0 of t"]);
}
