use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use schemaduct_registry_client::{SchemaId, SchemaSource, Uuid};
use schemaduct_registry_server::Store;
use serde_json::{Value, json};

use super::{call, command, get, ran, record, register};
use crate::mock::Mock;
use crate::support::{Folder, Pipeline, Ran, length_prefixed};

/// Two registries whose IDs differ by 2.
fn registries() -> (Mock, Mock, Folder) {
    let (source, target) = (Mock::start(), Mock::start());
    target.add("taken-1", r#""float""#);
    target.add("taken-2", r#""double""#);
    (source, target, Folder::new())
}

fn frame(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), body].concat()
}

fn guid_frame(store: &Store, id: u32, body: &[u8]) -> Vec<u8> {
    let guid: Uuid = get(store, &format!("/schemas/ids/{id}"))["guid"].as_str().unwrap().parse().unwrap();
    [&[1][..], guid.as_bytes(), body].concat()
}

fn base64(bytes: &[u8]) -> String {
    base64_simd::STANDARD.encode_to_string(bytes)
}

/// Mirrors values from one file to standard output.
fn copy(folder: &Folder, source: &Mock, target: &Mock, values: &[Vec<u8>], flags: &str) -> Ran {
    let line = format!("copy in?framing=length-prefixed -?framing=length-prefixed --to-registry {}{flags}", target.url);
    ran(folder.write("in", length_prefixed(values)), &source.url, &line)
}

/// Mirrors the key, the value and the value's schema header of messages of a topic, and returns the same three.
fn translate(
    source: &Mock,
    target: &Mock,
    topic: &str,
    messages: &[[Option<Vec<u8>>; 3]],
) -> Vec<[Option<Vec<u8>>; 3]> {
    let envelope = |[key, value, header]: &[Option<Vec<u8>>; 3]| {
        let headers = header.iter().map(|header| json!({"key": "__value_schema_id", "valueBase64": base64(header)}));
        let mut envelope = json!({"topic": topic, "headers": headers.collect::<Vec<_>>()});
        for (name, part) in [("key", key), ("value", value)] {
            match part {
                Some(bytes) => envelope[format!("{name}Base64")] = base64(bytes).into(),
                None => envelope[name] = Value::Null,
            }
        }
        format!("{envelope}\n")
    };
    let part = |holder: &Value, name: &str| match holder[format!("{name}Base64")].as_str() {
        Some(text) => base64_simd::STANDARD.decode_to_vec(text).ok(),
        None => holder[name].as_str().map(Vec::from),
    };
    let folder = Folder::new();
    folder.write("in", messages.iter().map(envelope).collect::<String>());
    ran(&folder, &source.url, &format!("copy in out --envelope --to-registry {}", target.url)).succeeded();
    let mirrored = folder.json_lines("out").into_iter();
    mirrored.map(|line| [part(&line, "key"), part(&line, "value"), part(&line["headers"][0], "value")]).collect()
}

#[test]
fn versions_are_registered_in_their_order_with_their_references() {
    let (source, target, folder) = registries();
    // The target's `money` has another history, so the references change too.
    target.add("money", &record("Money", "cents:long was:int=0"));
    source.add("money", &record("Money", "cents:long"));
    let order = |fields| {
        let references = json!([{"name": "Money", "subject": "money", "version": 1}]);
        register(&source.store, "orders", json!({"schema": record("Order", fields), "references": references}))
    };
    let ids = ["total:Money", "total:Money a:int=0", "total:Money a:int=0 b:int=0"].map(order);
    let values = [frame(ids[2], b"\x02\x04\x06"), frame(ids[0], b"\x08"), frame(ids[1], b"\x0a\x0c")];
    let mirrored = length_prefixed([frame(7, b"\x02\x04\x06"), frame(5, b"\x08"), frame(6, b"\x0a\x0c")]);
    for _ in 0..2 {
        assert_eq!(copy(&folder, &source, &target, &values, "").succeeded().stdout, mirrored);
        assert_eq!(target.store.versions("orders").unwrap(), [1, 2, 3]);
    }
    assert_eq!(get(&target.store, "/subjects/orders/versions/3")["references"][0]["version"], 2);
    let decode =
        |registry: &Mock, file| ran(&folder, &registry.url, &format!("decode {file}")).succeeded().stdout.clone();
    folder.write("out", mirrored);
    assert_eq!(decode(&target, "out"), decode(&source, "in"));
}

#[test]
fn a_history_keeps_its_deletions_its_level_and_its_rules() {
    let (source, target, folder) = registries();
    call(&source.store, "PUT /config/s", json!({"compatibility": "NONE"}));
    let rules = json!({"domainRules": [{"name": "hide", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}]});
    register(&source.store, "s", json!({"schema": "\"long\""}));
    call(&source.store, "DELETE /subjects/s/versions/1", Value::Null);
    register(&source.store, "s", json!({"schema": "\"string\"", "ruleSet": rules}));
    register(&source.store, "s", json!({"schema": "\"boolean\"", "ruleSet": {}}));
    let values = [frame(3, b"\x01"), frame(1, b"\x02"), frame(2, b"\x02x")];
    let mirrored = length_prefixed([frame(5, b"\x01"), frame(3, b"\x02"), frame(4, b"\x02x")]);
    for _ in 0..2 {
        assert_eq!(copy(&folder, &source, &target, &values, "").succeeded().stdout, mirrored);
        assert_eq!(get(&target.store, "/subjects/s/versions?deleted=true"), json!([1, 2, 3]));
        assert_eq!(target.store.versions("s").unwrap(), [2, 3]);
    }
    assert_eq!(
        [4, 5].map(|id| get(&target.store, &format!("/schemas/ids/{id}"))["ruleSet"].clone()),
        [rules, Value::Null]
    );
}

#[test]
fn older_versions_do_not_displace_the_latest_of_the_target() {
    let (source, target, folder) = registries();
    source.add("s", r#""int""#);
    for registry in [&source, &target] {
        registry.add("s", r#""long""#);
    }
    assert_eq!(copy(&folder, &source, &target, &[frame(2, b"\x02")], "").stdout, length_prefixed([frame(3, b"\x02")]));
    assert_eq!(target.store.versions("s").unwrap(), [1]);
}

#[test]
fn frames_keep_their_form_and_only_framed_keys_are_changed() {
    let (source, target, _) = registries();
    let key = source.add("t-key", r#""long""#);
    source.add("unrelated-key", r#""long""#);
    let proto = "syntax = 'proto3'; message A {} message B { map<string, int32> m = 1; message C {} message D {} }";
    let value = register(&source.store, "t-value", json!({"schemaType": "PROTOBUF", "schema": proto}));
    // The indexes [1, 1] name C or D, by whether the map counts. They are passed on as they are.
    let forms = |store: &Store, key, value| {
        vec![
            [Some(frame(key, b"\x02")), Some(frame(value, b"\x04\x02\x02")), None],
            [Some(guid_frame(store, key, b"\x02")), Some(guid_frame(store, value, b"\0")), None],
            [None, Some(frame(1, b"looks framed")), Some(guid_frame(store, value, b"\x02\x02"))],
            [None, Some(Vec::new()), Some(frame(value, b"\0"))],
            // A tombstone. Its key is the number 2^24, which begins as a frame of ID 1 does.
            [Some((1_u64 << 24).to_be_bytes().into()), None, None],
            [Some(7_u64.to_be_bytes().into()), None, None],
            [Some(b"text".into()), None, None],
        ]
    };
    let mirrored = translate(&source, &target, "t", &forms(&source.store, key, value));
    assert_eq!(mirrored, forms(&target.store, 4, 3));
    assert_eq!(target.store.subjects().unwrap(), ["t-key", "t-value", "taken-1", "taken-2"]);
}

#[test]
fn a_registry_that_does_not_name_the_subjects_of_an_id_is_asked_for_those_of_the_topic() {
    let (source, target, folder) = registries();
    let id = source.add("t-value", r#""long""#);
    source.inject(|request| (request.uri().path() == "/schemas/ids/1/versions").then_some(StatusCode::FORBIDDEN));
    copy(&folder, &source, &target, &[frame(id, b"\x02")], "").failed(1, &["names no subject"]);
    let mirrored = translate(&source, &target, "t", &[[None, Some(frame(id, b"\x02")), None]]);
    assert_eq!(mirrored, [[None, Some(frame(3, b"\x02")), None]]);
}

#[test]
fn the_credentials_of_the_source_never_reach_the_target() {
    let (source, target, folder) = registries();
    let seen = [&source, &target].map(|registry| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        registry.inject(move |request| {
            log.lock()
                .unwrap()
                .push(request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned()));
            None::<()>
        });
        seen
    });
    folder.write("in", length_prefixed([frame(source.add("s", r#""long""#), b"\x02")]));
    let line = format!("copy in?framing=length-prefixed out?framing=length-prefixed --to-registry {}", target.url);
    let mut copy = command(&folder, &source.url, &format!("{line} --auth-basic-username me"));
    Ran::of(copy.env("SCHEMADUCT_AUTH_BASIC_PASSWORD", "hush")).succeeded();
    let [mut at_source, mut at_target] = seen.map(|seen| seen.lock().unwrap().clone());
    at_source.dedup();
    at_target.dedup();
    assert_eq!((at_source, at_target), (vec![Some(format!("Basic {}", base64(b"me:hush")))], vec![None]));
}

#[test]
fn a_bad_value_fails_its_record_and_a_refusal_of_the_target_stops_the_run() {
    let (source, target, folder) = registries();
    let (good, refused) = (source.add("good", r#""long""#), source.add("taken-1", r#""string""#));
    let settings = json!({"url": source.url, "target.url": target.url});
    let pipeline = Pipeline::new().source("framing", "length-prefixed").destination("framing", "length-prefixed");
    let pipeline = pipeline.step("registry.translate", settings).dead_letters("dead", 0, 0);
    let values = [frame(9, b"\x02"), b"{}".into(), frame(good, b"\x02")];
    folder.run(&pipeline, length_prefixed(&values)).succeeded();
    assert_eq!((folder.read("out"), folder.json_lines("dead").len()), (length_prefixed([frame(3, b"\x02")]), 2));
    folder.run(&pipeline, length_prefixed([frame(refused, b"\0")])).failed(1, &["\"taken-1\"", "incompatible", "NONE"]);
    assert_eq!(folder.json_lines("dead").len(), 2);

    copy(&folder, &source, &target, &values[1..], "").failed(1, &["plain JSON", "--unframed keep"]);
    let kept = copy(&folder, &source, &target, &values[1..], " --unframed keep");
    assert_eq!(kept.succeeded().stdout, length_prefixed([b"{}".into(), frame(3, b"\x02")]));

    let unnamed = Pipeline::new().step("registry.translate", json!({}));
    ran(folder.write("p.yaml", unnamed.text()), &source.url, "run p.yaml").failed(2, &["`target.url`: is required"]);
}

#[test]
fn a_body_moves_to_another_wire_format_where_it_can_stay_as_it_is() {
    let (source, target, folder) = registries();
    let proto = "syntax = 'proto3'; message A {} message B { int32 n = 1; }";
    let protobuf = register(&source.store, "p", json!({"schemaType": "PROTOBUF", "schema": proto}));
    let values = [frame(protobuf, b"\x02\x02\x08\x07"), frame(source.add("a", r#""long""#), b"\x02")];
    let flags = " --to-registry-setting registry.wireFormat=apicurio";
    let expected = length_prefixed([frame(3, b"\x03\x0a\x01B\x08\x07"), frame(4, b"\x02")]);
    assert_eq!(copy(&folder, &source, &target, &values, flags).succeeded().stdout, expected);

    let bytes = source.add("b", r#""bytes""#);
    copy(&folder, &source, &target, &[frame(bytes, b"abc")], flags).failed(1, &["plain `bytes`"]);
    assert!(target.store.schema(SchemaId::Id(5)).is_err());
}
