//! Which messages a source selects. The mock cannot look up a time, so `since` is in tests/interop/kafka.

use std::time::Duration;

use schemaduct_connectors::kafka::{KafkaConnection, Topics, list_topics};
use schemaduct_sdk::Settings;
use serde_json::{Value, json};

use super::cluster::{Cluster, Sent};
use super::gate::Gate;
use super::{Running, drain, numbers, pipeline, to_file};
use crate::support::{Folder, eventually};

#[test]
fn ranges_select_by_partition_offset_and_time() {
    let (cluster, folder) = (Cluster::new(&["t"], 2), Folder::new());
    // Only 2, 3, 4 and 9 are late, so the times fall again within both partitions.
    let message = |n: i32| Sent {
        partition: n % 2,
        value: Some(n.to_string().into()),
        timestamp: Some(if matches!(n, 2..=4 | 9) { 2000 } else { 1999 }),
        ..Sent::default()
    };
    cluster.send("t", (0..10).map(message));
    let until = "1970-01-01T00:00:02Z";
    let cases: [(Value, &[usize]); 8] = [
        (json!({"start": "*:2", "end": "*:3,1:4"}), &[4, 5, 7]),
        (json!({"partitions": "1"}), &[1, 3, 5, 7, 9]),
        (json!({"start": "0:1", "end": "0:3"}), &[2, 4]),
        (json!({"start": "0:3", "end": "0:1"}), &[]),
        (json!({"end": "0:1,1:99"}), &[0, 1, 3, 5, 7, 9]),
        (json!({"start": "-2", "end": "1:3", "partitions": "1"}), &[3, 5]),
        (json!({"until": until}), &[0, 1, 5, 6, 7, 8]),
        (json!({"until": until, "start": "-2"}), &[5, 6, 7, 8]),
    ];
    let from = |id: &str, mut settings: Value| {
        (settings["topics"], settings["joinGroup"]) = ("t".into(), false.into());
        pipeline(id, cluster.connector(settings), to_file(id))
    };
    let pipelines = cases.iter().enumerate().map(|(n, (settings, _))| from(&format!("p{n}"), settings.clone()));
    drain(&folder, &Vec::from_iter(pipelines)).succeeded();
    for (n, (settings, expected)) in cases.into_iter().enumerate() {
        assert_eq!(numbers(&folder, &format!("p{n}")), expected, "{settings}");
    }
    drain(&folder, &[from("p", json!({"partitions": "0,2"}))]).failed(1, &["`partitions`: t has no partition 2"]);
}

#[test]
fn a_pattern_is_a_regular_expression_that_spares_internal_topics() {
    let topics = Topics::parse(r"^pg\.\d{1,2}$, plain, ^.*offsets").unwrap();
    let names = ["pg.1", "pg.123", "pgx1", "plain", "plainer", "my-offsets", "__consumer_offsets"];
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| topics.contains(name))), ["pg.1", "plain", "my-offsets"]);
    assert!(Topics::parse("^__c").unwrap().contains("__consumer_offsets"));
}

#[test]
fn a_pattern_finds_new_topics_and_reads_them_whole() {
    let (cluster, folder) = (Cluster::new(&["pg.a", "other"], 2), Folder::new());
    cluster.send_numbers("pg.a", 0..4);
    cluster.send_numbers("other", 100..104);
    let from = |id, settings| pipeline(id, cluster.connector(settings), to_file(id));
    drain(&folder, &[from("none", json!({"topics": "^x"}))]).failed(1, &["no topic matches `^x`"]);

    let pipelines = [
        from("alone", json!({"topics": r"^pg\.", "joinGroup": false, "start": "-1"})),
        from("early", json!({"topics": r"^pg\.b", "joinGroup": false})),
    ];
    let running = Running::start(&folder, "run", &pipelines, &[]);
    running.wait_for_log("no topic matches");
    eventually(|| numbers(&folder, "alone") == [2, 3]);
    cluster.mock.create_topic("pg.b", 2, 1).unwrap();
    cluster.send_numbers("pg.b", 4..10);
    eventually(|| numbers(&folder, "alone") == Vec::from_iter(2..10));
    eventually(|| numbers(&folder, "early") == Vec::from_iter(4..10));
    running.stop().succeeded();
}

#[test]
fn topics_are_listed_with_their_watermarks() {
    let cluster = Cluster::new(&["b", "a", "__own"], 2);
    cluster.send_numbers("b", 0..5);
    let connection = KafkaConnection::from_pairs([("servers", cluster.mock.bootstrap_servers())]).unwrap();
    let topics = list_topics(&connection, Duration::from_secs(30)).unwrap();
    let names: Vec<_> = topics.iter().map(|topic| (&*topic.name, topic.is_internal)).collect();
    assert_eq!(names, [("__own", true), ("a", false), ("b", false)]);
    let offsets: Vec<_> = topics[2].partitions.iter().map(|partition| partition.offsets.clone()).collect();
    assert_eq!(offsets, [Some(0..3), Some(0..2)]);
}

#[test]
fn connect_timeout_gives_up_on_a_silent_cluster() {
    let cluster = Cluster::new(&["t"], 1);
    let gate = Gate::before(&cluster);
    let source = gate.connector(json!({"topics": "t", "connectTimeout": "200ms"}));
    drain(&Folder::new(), &[pipeline("p", source, to_file("out"))]).failed(1, &["has not answered within 200ms"]);
}
