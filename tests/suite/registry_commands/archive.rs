use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use axum::http::StatusCode;
use rustix::process::Signal;
use schemaduct_registry_server::Store;
use serde_json::{Value, json};

use super::{attempt, call, command, get, ran, record, register};
use crate::mock::Mock;
use crate::support::{Folder, Running};

/// A registry with some of everything that an export must keep, and a folder with that export as `all.json`.
fn exported() -> (Mock, Folder) {
    let (mock, folder) = (Mock::start(), Folder::new());
    let (store, none) = (&mock.store, || Value::Null);
    let uses = |name: &str, subject: &str| json!([{"name": name, "subject": subject, "version": 1}]);
    register(store, "z%2Fmoney", json!({"schema": record("Money", "cents:long")}));
    call(store, "PUT /config/orders", json!({"compatibility": "NONE"}));
    for fields in ["total:Money", "total:Money a:int", "total:Money b:int", "total:Money c:int"] {
        register(store, "orders", json!({"schema": record("Order", fields), "references": uses("Money", "z/money")}));
    }
    call(store, "DELETE /subjects/orders/versions/2", none());
    call(store, "DELETE /subjects/orders/versions/3", none());
    call(store, "DELETE /subjects/orders/versions/3?permanent=true", none());
    register(store, "same", json!({"schema": record("Money", "cents:long")}));
    let rules = json!({"domainRules": [{"name": "hide", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}]});
    register(
        store,
        "secret",
        json!({"schema": "\"string\"", "metadata": {"properties": {"a": "é"}}, "ruleSet": rules}),
    );
    register(store, "secret", json!({"schema": "\"bytes\"", "metadata": {}, "ruleSet": {}}));
    register(store, "gone.proto", json!({"schemaType": "PROTOBUF", "schema": "// Gone\nmessage Gone {}"}));
    let user = "import 'gone.proto'; message User { optional Gone gone = 1; }";
    register(
        store,
        "user",
        json!({"schemaType": "PROTOBUF", "schema": user, "references": uses("gone.proto", "gone.proto")}),
    );
    call(store, "DELETE /subjects/user", none());
    call(store, "DELETE /subjects/gone.proto", none());
    register(store, ":.dev:page", json!({"schemaType": "JSON", "schema": r#"{"maximum":1.50}"#}));
    call(store, "PUT /config/:.dev:", json!({"compatibility": "FORWARD"}));
    // The highest ID belongs to a schema that is gone.
    register(store, "last", json!({"schema": "\"float\""}));
    call(store, "DELETE /subjects/last", none());
    call(store, "DELETE /subjects/last?permanent=true", none());
    call(store, "PUT /config", json!({"compatibility": "FULL", "normalize": true}));
    call(store, "PUT /config/same", json!({"normalize": false}));
    call(store, "PUT /mode/secret", json!({"mode": "READONLY"}));
    // Settings that wait for their first schema.
    call(store, "PUT /config/planned", json!({"compatibility": "NONE"}));
    call(store, "PUT /mode/:.empty:", json!({"mode": "READONLY"}));
    folder.write("all.json", &ran(&folder, &mock.url, "registry export").succeeded().stdout);
    (mock, folder)
}

/// What a registry answers to every kind of question about those schemas.
fn answers(store: &Store) -> Vec<(String, Result<Value, String>)> {
    let listings = ["/schemas?deleted=true&subjectPrefix=:*:", "/subjects", "/subjects?deleted=true", "/contexts"];
    let mut paths = Vec::from(listings.map(String::from));
    for id in 1..=12 {
        paths.extend(
            ["?fetchMaxId=true", "/versions", "?subject=:.dev:"].map(|rest| format!("/schemas/ids/{id}{rest}")),
        );
    }
    for scope in
        ["", "/:.dev:", "/:.dev:page", "/:.empty:", "/orders", "/planned", "/same", "/secret", "/user", "/z%2Fmoney"]
    {
        for query in ["", "?defaultToGlobal=true"] {
            paths.extend(["config", "mode"].map(|root| format!("/{root}{scope}{query}")));
        }
    }
    paths.push("/subjects/z%2Fmoney/versions/1/referencedby?deleted=true".into());
    paths
        .into_iter()
        .map(|path| (attempt(store, &format!("GET {path}"), Value::Null), path))
        .map(|(a, p)| (p, a))
        .collect()
}

#[track_caller]
fn assert_same_answers(copy: &Store, original: &Store) {
    for (got, expected) in answers(copy).into_iter().zip(answers(original)) {
        assert_eq!(got, expected);
    }
}

fn subjects_in_import_mode(store: &Store) -> Vec<String> {
    let is_importing = |name: &&str| get(store, &format!("/mode/{name}?defaultToGlobal=true"))["mode"] == "IMPORT";
    ["z%2Fmoney", "orders", "same", "secret", "user", ":.dev:page"]
        .into_iter()
        .filter(is_importing)
        .map(String::from)
        .collect()
}

#[test]
fn an_imported_registry_gives_equal_answers_over_http_and_embedded() {
    let ((source, folder), served) = (exported(), Mock::start());
    for registry in [&*served.url, "embedded:copy.db"] {
        assert!(ran(&folder, registry, "registry import all.json").succeeded().stderr.contains("10 were added"));
        assert!(ran(&folder, registry, "registry import all.json").succeeded().stderr.contains("0 were added"));
        assert_eq!(ran(&folder, registry, "registry export").succeeded().stdout, folder.read("all.json"));
    }
    assert_same_answers(&served.store, &source.store);
    assert_same_answers(&Store::open(folder.path("copy.db")).unwrap(), &source.store);
    // No new schema gets the ID of the one that was deleted for good.
    assert_eq!(served.add("next", r#""double""#), source.add("next", r#""double""#));
}

#[test]
fn a_guid_that_another_registry_derived_is_kept() {
    let (_, folder) = exported();
    let (mut file, guid) = (folder.text("all.json").parse::<Value>().unwrap(), "0a0b0c0d-0000-4000-8000-000000000001");
    file["subjects"][0]["versions"][0]["guid"] = guid.into();
    ran(folder.write("all.json", file.to_string()), "embedded:r.db", "registry import all.json").succeeded();
    assert_eq!(ran(&folder, "embedded:r.db", &format!("registry get --id {guid}")).stdout, b"{\"maximum\":1.50}\n");
}

#[test]
fn a_failed_import_leaves_no_import_mode_and_can_be_run_again() {
    let ((source, folder), target) = (exported(), Mock::start());
    // Each run is refused at a later change than the last one got to, until all are made.
    for runs in 0.. {
        let changes = AtomicUsize::new(0);
        target.inject(move |request| {
            let is_change = request.method() != "GET" && !request.uri().path().starts_with("/mode");
            (is_change && changes.fetch_add(1, Ordering::Relaxed) >= 3).then_some(StatusCode::FORBIDDEN)
        });
        let imported = ran(&folder, &target.url, "registry import all.json");
        assert_eq!(subjects_in_import_mode(&target.store), [""; 0]);
        if imported.status == Some(0) {
            assert!(runs > 4);
            break;
        }
        imported.failed(1, &["403", "run again"]);
        assert!(runs < 10, "{}", imported.stderr);
    }
    assert_same_answers(&target.store, &source.store);
}

#[test]
fn a_mode_that_cannot_be_put_back_is_named_and_the_next_run_mends_it() {
    let ((source, folder), target) = (exported(), Mock::start());
    target.inject(|request| {
        (request.method() == "DELETE" && request.uri().path() == "/mode/same").then_some(StatusCode::FORBIDDEN)
    });
    ran(&folder, &target.url, "registry import all.json").failed(1, &["\"same\" may still be in the mode IMPORT"]);
    assert_eq!(subjects_in_import_mode(&target.store), ["same"]);
    target.inject(|_| None::<()>);
    ran(&folder, &target.url, "registry import all.json").succeeded();
    assert_same_answers(&target.store, &source.store);
}

#[test]
fn a_signal_ends_an_import_with_the_mode_put_back() {
    let ((_, folder), target, meeting) = (exported(), Mock::start(), Arc::new(Barrier::new(2)));
    let server_side = meeting.clone();
    target.inject(move |request| {
        if request.method() == "PUT" && request.uri().path() == "/mode/secret" {
            server_side.wait();
            server_side.wait();
        }
        None::<()>
    });
    let mut import = Running::spawn(&mut command(&folder, &target.url, "registry import all.json"));
    meeting.wait();
    import.signal(Signal::INT);
    meeting.wait();
    import.ended().failed(1, &["signal", "run again"]);
    assert_eq!(subjects_in_import_mode(&target.store), [""; 0]);
}

#[test]
fn a_conflict_is_found_before_anything_is_changed() {
    let ((_, folder), target) = (exported(), Mock::start());
    let refused = |reason: &str| {
        let before = answers(&target.store);
        ran(&folder, &target.url, "registry import all.json").failed(1, &["nothing was imported", reason]);
        assert_eq!(answers(&target.store), before);
    };
    call(&target.store, "PUT /mode", json!({"mode": "READONLY"}));
    refused("READONLY");
    call(&target.store, "DELETE /mode", Value::Null);
    target.add("other", r#""int""#);
    refused("has ID 1, which the registry has given to another schema");
    target.add("orders", &record("Order", "id:int x:int"));
    refused("subject \"orders\"");
}

#[test]
fn a_registry_that_has_other_subjects_keeps_its_own_settings() {
    let ((_, folder), target) = (exported(), Mock::start());
    target.add("other", &record("Money", "cents:long"));
    let imported = ran(&folder, &target.url, "registry import all.json");
    assert!(imported.succeeded().stderr.contains("the registry keeps its own config"), "{}", imported.stderr);
    let levels =
        ["", "/orders"].map(|scope| get(&target.store, &format!("/config{scope}"))["compatibilityLevel"].clone());
    assert_eq!(levels, ["BACKWARD", "NONE"]);
}

#[test]
fn a_setting_that_the_registry_drops_is_named() {
    let ((_, folder), target) = (exported(), Mock::start());
    let import = |key: &str| {
        let mut file: Value = folder.text("all.json").parse().unwrap();
        file["contexts"][0]["config"][key] = true.into();
        ran(folder.write("in.json", file.to_string()), &target.url, "registry import in.json")
    };
    assert!(import("validateFields").succeeded().stderr.contains("not kept the setting \"validateFields\""));
    target.inject(|request| (request.method() == "PUT" && request.uri().path() == "/config").then_some("{}"));
    import("defaultRuleSet").failed(1, &["not kept its \"defaultRuleSet\""]);
}

#[test]
fn one_context_moves_into_another() {
    let (mock, folder) = exported();
    folder.write("dev.json", &ran(&folder, &mock.url, "registry export --registry-context .dev").succeeded().stdout);
    ran(&folder, &mock.url, "registry import dev.json --registry-context .test").succeeded();
    assert_eq!(get(&mock.store, "/subjects/:.test:page/versions/1")["schema"], r#"{"maximum":1.50}"#);
    let levels =
        ["", "/:.test:"].map(|scope| get(&mock.store, &format!("/config{scope}"))["compatibilityLevel"].clone());
    assert_eq!(levels, ["FULL", "FORWARD"]);
}

#[test]
fn a_file_is_read_as_it_was_saved_or_refused_with_its_fault() {
    let (_, folder) = exported();
    let text = folder.text("all.json");
    let utf16: Vec<_> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    ran(folder.write("in.json", utf16), "embedded:r.db", "registry import in.json").succeeded();
    assert_eq!(ran(&folder, "embedded:r.db", "registry export").stdout, text.as_bytes());
    for (bad, fault) in [
        (text[..text.len() / 2].to_owned(), "line"),
        (text.replace("\"formatVersion\": 1", "\"formatVersion\": 2"), "formatVersion is 2"),
        (text.replace("\"deleted\"", "\"Deleted\""), "unknown field `Deleted`"),
        (text.replace("\"version\": 4", "\"version\": 2"), "version 2 of subject \"orders\" occurs twice"),
        (text.replace("\"id\": 2,", "\"id\": 0,"), "IDs and versions go from 1"),
        (record("R", "a:int"), "`registry export`"),
    ] {
        ran(folder.write("in.json", bad), "embedded:new.db", "registry import in.json").failed(2, &["in.json", fault]);
        assert!(!folder.path("new.db").exists());
    }
}
