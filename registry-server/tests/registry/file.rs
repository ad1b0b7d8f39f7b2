//! The store in process, and the files that it refuses.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use schemaduct_registry_client::{ErrorKind, Format, Reference, Resolved, Schema, SchemaId, SchemaSource, Version};
use schemaduct_registry_server::{Server, ServerOptions, Store};
use schemaduct_value::Limits;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Registry, nth, numbered, with};

#[test]
fn what_is_registered_is_in_the_file_when_the_call_returns() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new/folders/file:a?mode=memory");
    let store = Store::open(&path).unwrap();
    let inner = store.register("inner", &numbered(1)).unwrap();
    let references = vec![Reference { name: "R".into(), subject: "inner".into(), version: 1 }];
    let outer =
        store.register("outer", &Schema { references, ..Schema::new(Format::Avro, r#"["null","R"]"#) }).unwrap();

    let copy = folder.path().join("copy.db");
    fs::copy(&path, &copy).unwrap();
    let store = Store::open(copy).unwrap();
    assert_eq!(store.version("outer", Version::Latest).unwrap(), outer);
    assert_eq!(store.register("inner", &numbered(1)).unwrap(), inner);
    assert_eq!(store.schema(SchemaId::Guid(inner.guid.unwrap())).unwrap(), inner.schema);
    assert_eq!(Resolved::by_id(&store, SchemaId::Id(2)).unwrap().dependencies[0].schema, inner.schema);
    assert_eq!(store.subjects().unwrap(), ["inner", "outer"]);
    assert_eq!(store.versions("inner").unwrap(), [1]);
}

#[test]
fn errors_have_the_kind_that_a_pipeline_acts_on() {
    let folder = TempDir::new().unwrap();
    let limits = Limits { schema_bytes: 100, ..Limits::default() };
    let store = Store::open(folder.path().join("registry.db")).unwrap().with_limits(limits);
    store.register("a", &numbered(1)).unwrap();
    let register = |text: &str| store.register("a", &Schema::new(Format::Avro, text)).unwrap_err();
    for (error, kind, text) in [
        (store.schema(SchemaId::Id(9)).unwrap_err(), ErrorKind::NotFound, "schema ID 9"),
        (store.version("b", Version::Latest).unwrap_err(), ErrorKind::NotFound, "subject \"b\""),
        (store.referenced("a", 2).unwrap_err(), ErrorKind::NotFound, "version 2"),
        (register("\"strung\""), ErrorKind::Rejected, "strung"),
        (register("\"string\""), ErrorKind::Rejected, "incompatible"),
        (register(&format!("{:101}", "\"int\"")), ErrorKind::Rejected, "limit of 100"),
        (Store::open(folder.path()).unwrap_err(), ErrorKind::Setup, "a folder"),
    ] {
        assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
    }
}

#[test]
fn a_mode_that_refuses_registrations_is_a_wrong_setup() {
    for mode in ["READONLY", "IMPORT"] {
        let registry = Registry::start();
        registry.ok("PUT /mode", &json!({"mode": mode}));
        let error = Store::open(&registry.file).unwrap().register("a", &numbered(1)).unwrap_err();
        assert!(error.kind() == ErrorKind::Setup && error.to_string().contains(mode), "{error:?}");
    }
}

#[test]
fn a_store_sees_at_once_what_another_connection_did() {
    let registry = Registry::start();
    let store = Store::open(&registry.file).unwrap();
    assert!(store.schema(SchemaId::Id(1)).is_err());
    registry.register("a", &with(nth(1), "ruleSet", json!({"domainRules": [{"name": "encrypt"}]})));
    assert!(store.schema(SchemaId::Id(1)).unwrap().has_rules);
    registry.call("DELETE /subjects/a");
    assert!(store.version("a", Version::Number(1)).is_err() && store.referenced("a", 1).is_ok());
    registry.call("DELETE /subjects/a?permanent=true");
    assert_eq!(store.schema(SchemaId::Id(1)).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn an_empty_file_becomes_a_registry() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(Store::open(file.path()).unwrap().register("a", &numbered(1)).unwrap().id, SchemaId::Id(1));
}

#[test]
fn a_foreign_file_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("other");
    for content in ["\n", "version: 2.2\n", &"{}\n".repeat(5000)] {
        fs::write(&path, content).unwrap();
        assert_refused(&path, "not a schemaduct registry");
    }
    for mode in ["DELETE", "WAL"] {
        let path = folder.path().join(mode);
        let other = Connection::open(&path).unwrap();
        other.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        other.execute_batch(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE notes (text)")).unwrap();
        drop(other);
        assert_refused(&path, "not a schemaduct registry");
    }
}

#[test]
fn a_newer_format_is_left_alone() {
    let (_folder, path) = filled(1, 0);
    let open = Store::open(&path).unwrap();
    Connection::open(&path).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert_refused(&path, "format version 2");
    assert!(open.register("b", &numbered(2)).unwrap_err().to_string().contains("format version 2"));
}

#[test]
fn a_damaged_file_is_left_alone() {
    let (_folder, path) = filled(3, 0);
    let good = fs::read(&path).unwrap();
    let mut damaged = vec![good[..good.len() / 2].to_vec(), good[..good.len() - 1].to_vec(), misspelled(&good)];
    for page in 0..good.len() / 4096 {
        damaged.push([&good[..page * 4096], &[0x55; 4096], &good[(page + 1) * 4096..]].concat());
    }
    for bytes in damaged {
        fs::write(&path, bytes).unwrap();
        assert_refused(&path, "damaged");
    }
}

#[test]
fn damage_in_a_large_file_is_neither_served_nor_written_over() {
    let (_folder, path) = filled(3, 300_000);
    let damaged = misspelled(&fs::read(&path).unwrap());
    fs::write(&path, &damaged).unwrap();
    let store = Store::open(&path).unwrap();
    let options = ServerOptions { listen: ([127, 0, 0, 1], 0).into(), ..ServerOptions::default() };
    for error in [
        store.schema(SchemaId::Id(2)).unwrap_err().to_string(),
        store.register("new", &numbered(9)).unwrap_err().to_string(),
        Server::bind(&path, &options).unwrap_err().to_string(),
    ] {
        assert!(error.contains("damaged (schema ID 2"), "{error}");
    }
    assert!(fs::read(&path).unwrap() == damaged);
}

/// A closed registry whose schemas are each padded to at least `size`.
fn filled(schemas: usize, size: usize) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("registry.db");
    let store = Store::open(&path).unwrap();
    for n in 1..=schemas {
        let text = json!({"type": "fixed", "name": format!("Name{n}"), "size": 1, "doc": " ".repeat(size)});
        store.register(&format!("s{n}"), &Schema::new(Format::Avro, text.to_string())).unwrap();
    }
    (folder, path)
}

/// One letter of the second schema changed, which leaves a sound SQLite file.
fn misspelled(file: &[u8]) -> Vec<u8> {
    let mut bytes = file.to_vec();
    bytes[file.windows(5).rposition(|window| window == b"Name2").unwrap()] = b'L';
    bytes
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let before = fs::read(path).unwrap();
    let error = Store::open(path).unwrap_err();
    let message = error.to_string();
    assert!(error.kind() == ErrorKind::Setup && message.contains(cause), "{message}");
    assert!(message.contains(path.to_str().unwrap()), "{message}");
    assert!(fs::read(path).unwrap() == before, "the file changed");
}
