//! The commands that check, compare, delete, move and mirror schemas.

mod archive;
mod check;
mod diff;
mod mirror;

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use axum::http::StatusCode;
use schemaduct_registry_client::{Request, SchemaId, SchemaSource};
use schemaduct_registry_server::Store;
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::{Folder, Ran, pseudoterminal};

/// An Avro record, whose fields are given as `name:type` or `name:type=default`.
fn record(name: &str, fields: &str) -> String {
    let field = |field: &str| {
        let (name, rest) = field.split_once(':').unwrap();
        match rest.split_once('=') {
            Some((kind, default)) => json!({"name": name, "type": kind, "default": default.parse::<Value>().unwrap()}),
            None => json!({"name": name, "type": rest}),
        }
    };
    json!({"type": "record", "name": name, "fields": fields.split_whitespace().map(field).collect::<Vec<_>>()})
        .to_string()
}

/// Makes a call such as `PUT /config`. An error is given as a string.
fn attempt(store: &Store, call: &str, body: Value) -> Result<Value, String> {
    let (method, path) = call.split_once(' ').unwrap();
    let request = Request { method: method.parse().unwrap(), path: path.into(), body: Some(body.to_string()) };
    store.request(&request).map(|reply| reply.parse().unwrap()).map_err(|error| format!("{:?}", error.kind()))
}

#[track_caller]
fn call(store: &Store, call: &str, body: Value) -> Value {
    attempt(store, call, body).unwrap()
}

#[track_caller]
fn get(store: &Store, path: &str) -> Value {
    call(store, &format!("GET {path}"), Value::Null)
}

/// Registers a schema, and returns its ID.
#[track_caller]
fn register(store: &Store, subject: &str, body: Value) -> u32 {
    call(store, &format!("POST /subjects/{subject}/versions"), body)["id"].as_u64().unwrap().try_into().unwrap()
}

fn command(folder: &Folder, registry: &str, line: &str) -> Command {
    let mut command = folder.schemaduct(&line.split(' ').collect::<Vec<_>>());
    command.env("SCHEMADUCT_REGISTRY", registry);
    command
}

fn ran(folder: &Folder, registry: &str, line: &str) -> Ran {
    Ran::of(&mut command(folder, registry, line))
}

fn stdout(ran: &Ran) -> &str {
    str::from_utf8(&ran.stdout).unwrap()
}

/// Runs a command on a terminal into which `typed` is typed, and returns its status and all that the screen was sent.
fn on_terminal(mut command: Command, typed: &str) -> (Option<i32>, String) {
    let (mut screen, device) = pseudoterminal();
    let end = || Stdio::from(device.try_clone().unwrap());
    let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    drop((command, device));
    let mut shown = Vec::new();
    screen.write_all(typed.as_bytes()).unwrap();
    // Linux ends the output with an error when the program closes the terminal.
    screen.read_to_end(&mut shown).ok();
    (child.wait().unwrap().code(), String::from_utf8(shown).unwrap().replace("\r\n", "\n"))
}

#[test]
fn get_prints_the_bare_schema_into_a_pipe_and_labels_it_on_a_terminal() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let text = r#"{"type":"record","name":"Order","fields":[{"name":"total","type":"double","default":0.10000000000000000001}]}"#;
    for subject in ["orders-value", "audit-value"] {
        mock.add(subject, text);
    }
    let piped = ran(&folder, &mock.url, "registry get --id 1");
    assert_eq!(stdout(piped.succeeded()), format!("{text}\n"));
    assert_eq!(piped.stderr, "schema ID 1 is audit-value version 1\nschema ID 1 is orders-value version 1\n");
    let expected = r#"Subject  audit-value, version 1
Subject  orders-value, version 1
ID       1
Format   AVRO

{
  "type": "record",
  "name": "Order",
  "fields": [{"name": "total", "type": "double", "default": 0.10000000000000000001}]
}
"#;
    assert_eq!(on_terminal(command(&folder, &mock.url, "registry get --id 1"), ""), (Some(0), expected.into()));

    assert_eq!(ran(&folder, &mock.url, "registry get audit-value 1").stdout, piped.stdout);
    let guid = get(&mock.store, "/schemas/ids/1")["guid"].as_str().unwrap().to_owned();
    let by_guid = ran(&folder, &mock.url, &format!("registry get --id {guid} --json"));
    let subjects = json!([{"subject": "audit-value", "version": 1}, {"subject": "orders-value", "version": 1}]);
    assert_eq!(stdout(by_guid.succeeded()).parse::<Value>().unwrap()["subjects"], subjects);
}

#[test]
fn a_registry_that_will_not_name_the_subjects_of_an_id_still_gives_its_schema() {
    let (mock, folder) = (Mock::start(), Folder::new());
    mock.add("s", r#""long""#);
    for status in [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND, StatusCode::NOT_IMPLEMENTED] {
        mock.inject(move |request| request.uri().path().ends_with("/versions").then_some(status));
        let got = ran(&folder, &mock.url, "registry get --id 1");
        assert_eq!((stdout(got.succeeded()), &*got.stderr), ("\"long\"\n", ""));
    }
}

#[test]
fn what_a_registry_holds_reaches_a_terminal_escaped() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let proto = |kind| {
        format!("syntax = 'proto3'; // \x1b]0;title\x07\nmessage M {{ {kind} a = 1 [json_name = '\u{202e}']; }}")
    };
    for kind in ["int32", "int64"] {
        register(&mock.store, "s%E2%80%AE", json!({"schemaType": "PROTOBUF", "schema": proto(kind)}));
    }
    for line in ["list", "get --id 1", "get --id 1 --json", "diff s\u{202e}", "export"] {
        let mut command = command(&folder, &mock.url, &format!("registry {line}"));
        command.env("NO_COLOR", "1");
        let (status, shown) = on_terminal(command, "");
        assert!(status == Some(0) && shown.contains("s\\u202e"), "{line}: {shown:?}");
        assert!(!shown.contains(['\x1b', '\x07', '\u{202e}']), "{line}: {shown:?}");
    }
}

#[test]
fn a_deletion_is_confirmed_and_is_soft_unless_asked() {
    let (mock, folder) = (Mock::start(), Folder::new());
    for fields in ["a:int", "a:int b:int=0", "a:int b:int=0 c:int=0"] {
        mock.add("s", &record("R", fields));
    }
    let delete = |line: &str| command(&folder, &mock.url, &format!("registry delete {line}"));
    Ran::of(&mut delete("s")).failed(2, &["--yes", "versions [1, 2, 3]"]);
    for answer in ["\n", "no\n"] {
        let (status, shown) = on_terminal(delete("s latest"), answer);
        assert!(status == Some(1) && shown.contains("Soft-delete version 3 of subject \"s\"?"), "{shown}");
    }
    assert_eq!(mock.store.versions("s").unwrap(), [1, 2, 3]);

    assert_eq!(on_terminal(delete("s latest"), "y\n").0, Some(0));
    assert_eq!(mock.store.versions("s").unwrap(), [1, 2]);
    assert!(mock.store.schema(SchemaId::Id(3)).is_ok());
    Ran::of(&mut delete("s 3 -y")).failed(1, &["already soft-deleted", "--permanent"]);
    Ran::of(&mut delete("s 9 -y")).failed(1, &["version 9", "not found"]);

    let deleted = Ran::of(&mut delete("s --permanent --yes"));
    assert_eq!(stdout(deleted.succeeded()), "{\"subject\":\"s\",\"versions\":[1,2,3],\"permanent\":true}\n");
    assert_eq!(get(&mock.store, "/subjects?deleted=true"), json!([]));
}

#[test]
fn a_version_that_is_referred_to_is_not_deleted() {
    let folder = Folder::new();
    folder.write("Money.avsc", record("Money", "cents:long")).write("order.avsc", record("Order", "total:Money"));
    ran(&folder, "embedded:r.db", "registry add orders order.avsc").succeeded();
    ran(&folder, "embedded:r.db", "registry delete Money --permanent --yes").failed(1, &["still referenced"]);
    assert_eq!(stdout(&ran(&folder, "embedded:r.db", "registry list")), "Money\norders\n");
}

#[test]
fn a_registry_with_another_api_is_told_what_it_cannot_do() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let url = format!("{}/apis/registry/v3", mock.url);
    for line in ["check s s.avsc", "delete s -y", "export"] {
        ran(folder.write("s.avsc", r#""long""#), &url, &format!("registry {line}"))
            .failed(2, &["Confluent's API", "ccompat"]);
    }
}
