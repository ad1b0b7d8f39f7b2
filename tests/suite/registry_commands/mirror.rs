use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use schemaduct_registry_client::{Cancel, Config, HttpSource, MessagePlace, Mirror, SchemaId, SchemaSource, Uuid};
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

#[test]
fn versions_that_differ_only_in_metadata_or_rules_stay_apart_in_a_second_run() {
    let (source, target, folder) = registries();
    let rules = json!({"domainRules": [{"name": "hide", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}]});
    for (subject, name, part) in [("a", "ruleSet", rules), ("b", "metadata", json!({"properties": {"owner": "me"}}))] {
        let schema = record(subject, "n:int");
        register(&source.store, subject, json!({"schema": schema}));
        register(&source.store, subject, json!({"schema": schema, name: part}));
    }
    let mirrored = length_prefixed([3, 4, 5, 6].map(|id| frame(id, b"\x02")));
    for _ in 0..2 {
        let values = [1, 2, 3, 4].map(|id| frame(id, b"\x02"));
        assert_eq!(copy(&folder, &source, &target, &values, "").succeeded().stdout, mirrored);
    }
}

#[test]
fn a_version_number_that_is_given_again_does_not_stand_for_its_old_schema() {
    let (source, target, folder) = registries();
    let open = |mock: &Mock| Arc::new(HttpSource::new(&Config::new(&*mock.url), &Cancel::new()).unwrap());
    let mirror = Mirror::new(open(&source), open(&target));
    let place = MessagePlace { topic: Some("t"), is_key: false };
    for text in [r#""int""#, r#""long""#] {
        let copy = mirror.translate(SchemaId::Id(source.add("t-value", text)), place).unwrap();
        assert_eq!(target.store.schema(copy.id).unwrap().text, text);
        call(&source.store, "DELETE /subjects/t-value", Value::Null);
        call(&source.store, "DELETE /subjects/t-value?permanent=true", Value::Null);
    }

    // A list of subjects that is out of date.
    let (id, _) = (source.add("a", r#""string""#), source.add("b", r#""boolean""#));
    source.inject(move |request| {
        (request.uri().path() == format!("/schemas/ids/{id}/versions")).then_some(r#"[{"subject":"b","version":1}]"#)
    });
    copy(&folder, &source, &target, &[frame(id, b"\0")], "").failed(1, &["holds another schema"]);
}

#[test]
fn a_deleted_version_can_still_get_the_deleted_schema_that_refers_to_it() {
    let (source, target, folder) = registries();
    let [_, money] = ["cents:int", "cents:long"].map(|fields| source.add("money", &record("Money", fields)));
    let references = json!([{"name": "Money", "subject": "money", "version": 1}]);
    let order = register(&source.store, "o", json!({"schema": record("O", "total:Money"), "references": references}));
    call(&source.store, "DELETE /subjects/o", Value::Null);
    call(&source.store, "DELETE /subjects/money/versions/1", Value::Null);
    let mirrored = copy(&folder, &source, &target, &[frame(money, b"\x02"), frame(order, b"\x02")], "");
    assert_eq!(mirrored.succeeded().stdout, length_prefixed([frame(4, b"\x02"), frame(5, b"\x02")]));
}

#[test]
fn a_number_that_decodes_as_a_value_is_no_framed_key() {
    let (source, target, _) = registries();
    let id = source.add("other-value", r#""string""#);
    let message = |id| [[Some(frame(id, b"\x04ab")), None, None]];
    assert_eq!(translate(&source, &target, "t", &message(id)), message(id));
    source.add("t-key", r#""string""#);
    call(&source.store, "DELETE /subjects/t-key", Value::Null);
    assert_eq!(translate(&source, &target, "t", &message(id)), message(3));
}

#[test]
fn each_registry_gets_the_login_of_its_own_connection_file() {
    let (source, target, folder) = registries();
    for (registry, name) in [(&source, "a"), (&target, "b")] {
        folder.write(name, format!("schema.registry.url={}\nbasic.auth.user.info={name}:hush\n", registry.url));
        let login = format!("Basic {}", base64(format!("{name}:hush").as_bytes()));
        registry.inject(move |request| {
            let given = request.headers().get("authorization");
            given.is_none_or(|given| *given != login).then_some(StatusCode::UNAUTHORIZED)
        });
    }
    let values = [frame(source.add("s", r#""long""#), b"\x02")];
    let mirrored = copy(&folder, &source, &target, &values, " -F a --to-config b");
    assert_eq!(mirrored.succeeded().stdout, length_prefixed([frame(3, b"\x02")]));

    target.inject(|request| request.headers().get("authorization").map(|_| StatusCode::IM_A_TEAPOT));
    assert_eq!(copy(&folder, &source, &target, &values, " -F a").succeeded().stdout, mirrored.stdout);
    ran(&folder, &source.url, "copy in?framing=length-prefixed out?framing=length-prefixed -F a --to-registry=")
        .failed(2, &["--to-registry is empty"]);
}

#[cfg(feature = "kafka")]
#[test]
fn frames_do_not_go_to_a_cluster_whose_registry_has_other_ids_unasked() {
    let (source, target, folder) = registries();
    let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    let servers = cluster.bootstrap_servers();
    folder.write("b", format!("bootstrap.servers={servers}\nschema.registry.url={}\n", target.url)).write("in", "x\n");
    let copy = |line: &str| ran(&folder, &source.url, &format!("copy {line} --to-config b"));
    copy("in kafka:///t").failed(2, &["--to-registry", "--keep-ids"]);
    copy("in kafka:///t --keep-ids").succeeded();
    copy(&format!("in kafka:///t --registry {}", target.url)).succeeded();
    copy(&format!("kafka://{servers}?topic=t kafka:///t --drain --to-registry {}", target.url))
        .failed(2, &["into the topic that is read"]);
}
