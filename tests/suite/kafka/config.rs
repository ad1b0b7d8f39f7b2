//! What is refused before anything connects.

use schemaduct_config::load;
use schemaduct_sdk::settings::Defaults;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::{drain, from_file, kafka, pipeline, to_file};
use crate::support::Folder;

/// The faults of a pipeline, which is never run.
fn faults(pipeline: &Value) -> String {
    let folder = Folder::new();
    folder.write("p.yaml", json!({"version": "2.2", "pipelines": [pipeline]}).to_string());
    let faults = load(&[folder.path("p.yaml")], &schemaduct::catalogue(), &Defaults::default()).err();
    faults.iter().flatten().map(|fault| format!("{fault}\n")).collect()
}

#[test]
fn an_encoders_output_needs_a_format() {
    let with = |plugins: &[&str], destination| {
        let mut pipeline = pipeline("p", from_file("in"), kafka("localhost", destination));
        let encode = json!({"schema.strategy": "preRegistered", "schema.preRegistered.subject": "s"});
        let settings = |plugin: &str| if plugin.ends_with("encode") { encode.clone() } else { json!({}) };
        pipeline["processors"] =
            plugins.iter().map(|p| json!({"id": p, "plugin": p, "settings": settings(p)})).collect();
        faults(&pipeline)
    };
    let refusal = with(&["avro.decode", "protobuf.encode"], json!({"topic": "t"}));
    assert!(refusal.contains("`protobuf.encode`") && refusal.contains("sdk.record.format: payload"), "{refusal}");
    assert_eq!(with(&["avro.encode", "avro.decode"], json!({"topic": "t"})), "");
    for format in ["payload", "opencdc/json"] {
        assert_eq!(with(&["avro.encode"], json!({"topic": "t", "sdk.record.format": format})), "");
    }
}

#[test]
fn a_destination_may_not_default_to_the_topic_being_read() {
    let to = |servers, settings| {
        faults(&pipeline("p", kafka("localhost:9093,localhost", json!({"topics": "t"})), kafka(servers, settings)))
    };
    for same in ["localhost:9093", "LOCALHOST:9092", "127.0.0.1:9092"] {
        assert!(to(same, json!({})).contains("back to the topic that it was read from"), "{same}");
    }
    assert_eq!(to("localhost:9094", json!({})), "");
    assert_eq!(to("localhost:9093", json!({"topic": "u"})), "");
}

#[test]
fn bad_settings_are_named() {
    let sources = [
        (json!({}), "`topics`: is required"),
        (json!({"topics": "orders.*"}), "no topic name"),
        (json!({"topics": "^orders("}), "`topics`: `^orders(` is no regular expression: unclosed group"),
        (json!({"topics": "t", "since": "1h"}), "`since`: cannot be used in a consumer group"),
        (json!({"topics": "t", "joinGroup": false, "since": "12:00:00"}), "`since`: expected an age"),
        (json!({"topics": "t", "joinGroup": false, "since": "1h", "until": "2h"}), "must be later"),
        (json!({"topics": "^t", "joinGroup": false, "end": "0:1"}), "needs a single topic"),
        (json!({"topics": "t", "start": "yesterday"}), "`start`: expected"),
        (json!({"topics": "t", "start": "12"}), "`start`: expected"),
        (json!({"topics": "t", "start": "0:-1"}), "`start`: expected"),
        (json!({"topics": "t", "start": "2026-10-04T12:00:00"}), "with its zone"),
        (json!({"topics": "t,u", "start": "0:1"}), "needs a single topic"),
        (json!({"topics": "t", "start": "latest", "readFromBeginning": true}), "contradicts"),
        (json!({"topics": "t", "sessionTimeout": "1h"}), "`sessionTimeout`: must be"),
        (json!({"topics": "t", "saslUsername": "me", "saslPassword": "x"}), "`saslMechanism`: is needed"),
        (json!({"topics": "t", "clientCert": "cert.pem"}), "`clientKey`: is needed"),
    ];
    for (settings, expected) in sources {
        let faults = faults(&pipeline("p", kafka("localhost", settings), to_file("out")));
        assert!(faults.contains(expected), "no {expected:?} in {faults:?}");
    }
    for start in
        ["Earliest", "-0", "-10", "1h30m", "2d", "1 week ago", "0:5, 2:7", "2026-10-04", "2026-10-04 12:00:00+02:00"]
    {
        let source = kafka("localhost", json!({"topics": "t", "start": start}));
        assert_eq!(faults(&pipeline("p", source, to_file("out"))), "", "{start}");
    }
    let destinations = [
        ("", json!({"topic": "t"}), "`servers`: is required"),
        ("kafka://localhost", json!({"topic": "t"}), "no scheme"),
        ("localhost", json!({"topic": "a b"}), "no topic name"),
        ("localhost", json!({"topic": "t", "batchBytes": "10"}), "`batchBytes`"),
    ];
    for (servers, settings, expected) in destinations {
        let faults = faults(&pipeline("p", from_file("in"), kafka(servers, settings)));
        assert!(faults.contains(expected), "no {expected:?} in {faults:?}");
    }
}

#[test]
fn a_bad_key_is_not_printed() {
    let cluster = Cluster::new(&["t"], 1);
    let pem = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----";
    for (key, expected) in [("c2VjcmV0", "`clientKey` is neither"), (pem, "clientCert: it has no BEGIN CERTIFICATE")] {
        let source = cluster.connector(json!({"topics": "t", "clientCert": pem, "clientKey": key}));
        let ran = drain(&Folder::new(), &[pipeline("p", source, to_file("out"))]);
        assert!(!ran.failed(2, &[expected]).stderr.contains("c2VjcmV0"));
    }
}
