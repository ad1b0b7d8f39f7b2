//! Many writers on one file.

use std::collections::BTreeSet;
use std::env;
use std::io::{BufRead, BufReader, Read, stdin};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use schemaduct_registry_client::{SchemaId, SchemaSource, Version};
use schemaduct_registry_server::{ServerOptions, Store};
use tempfile::TempDir;

use crate::harness::{Registry, nth, numbered};

const FILE: &str = "REGISTRY_TEST_FILE";
const SCHEMAS: &str = "REGISTRY_TEST_SCHEMAS";

#[test]
fn concurrent_connections_to_two_servers_get_one_id_for_each_schema() {
    let first = Registry::start();
    let servers = [&first, &Registry::on(&first.file, ServerOptions::default())];
    let given: BTreeSet<_> = thread::scope(|scope| {
        let calls =
            (0..100).map(|call| scope.spawn(move || (call / 4, servers[call % 2].register("a", &nth(call / 4)))));
        calls.collect::<Vec<_>>().into_iter().map(|call| call.join().unwrap()).map(|(n, id)| (n, id as u32)).collect()
    });
    assert_one_id_and_version_each(&first.file, &given, 25);
}

#[test]
fn processes_that_create_the_file_together_get_one_id_for_each_schema() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new/registry.db");
    let mut writers: Vec<_> = (0..5).map(|_| start_writer(&path, 20)).collect();
    writers.iter_mut().for_each(|writer| drop(writer.stdin.take()));
    let mut given = Vec::new();
    for mut writer in writers {
        given.extend(answers(&mut writer));
        assert!(writer.wait().unwrap().success());
    }
    assert_eq!(given.len(), 100);
    assert_one_id_and_version_each(&path, &given.into_iter().collect(), 20);
}

#[test]
fn what_was_answered_survives_a_kill() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("registry.db");
    for round in 1..=4 {
        let mut writer = start_writer(&path, 100_000);
        drop(writer.stdin.take());
        let mut answers = answers(&mut writer);
        let mut given: Vec<_> = answers.by_ref().take(round * 10).collect();
        writer.kill().unwrap();
        writer.wait().unwrap();
        given.extend(answers);
        assert!(given.len() >= round * 10);
        let store = Store::open(&path).unwrap();
        for (n, id) in given {
            assert_eq!(*store.schema(SchemaId::Id(id)).unwrap(), numbered(n));
        }
    }
}

#[test]
fn look_ups_wait_for_a_lock_without_holding_up_other_calls() {
    let registry = Registry::start();
    registry.register("a", &nth(1));
    let other = rusqlite::Connection::open(&registry.file).unwrap();
    thread::scope(|scope| {
        other.execute_batch("BEGIN EXCLUSIVE").unwrap();
        let look_ups: Vec<_> = (0..16).map(|_| scope.spawn(|| registry.call("GET /schemas/ids/1"))).collect();
        (0..20).for_each(|_| _ = registry.call("GET /schemas/types"));
        assert!(!look_ups.iter().any(|look_up| look_up.is_finished()));
        other.execute_batch("COMMIT").unwrap();
        look_ups.into_iter().for_each(|look_up| assert_eq!(look_up.join().unwrap()["schema"], numbered(1).text));
    });
}

#[test]
#[ignore = "the process that the other tests start"]
fn writer() {
    let (Ok(path), Ok(schemas)) = (env::var(FILE), env::var(SCHEMAS)) else { return };
    stdin().read_to_end(&mut Vec::new()).unwrap();
    let store = Store::open(path).unwrap();
    for n in 0..schemas.parse().unwrap() {
        println!("\nanswer {n} {}", store.register("a", &numbered(n)).unwrap().id.text());
    }
}

/// The writer begins when its standard input is closed.
fn start_writer(path: &Path, schemas: usize) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "sharing::writer", "--ignored", "--nocapture"]);
    command.env(FILE, path).env(SCHEMAS, schemas.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
    command.spawn().unwrap()
}

/// Each schema's number with the ID that it got.
fn answers(writer: &mut Child) -> impl Iterator<Item = (usize, u32)> + use<> {
    BufReader::new(writer.stdout.take().unwrap()).lines().filter_map(|line| {
        let line = line.unwrap();
        let (n, id) = line.strip_prefix("answer ")?.split_once(' ')?;
        Some((n.parse().unwrap(), id.parse().unwrap()))
    })
}

fn assert_one_id_and_version_each(path: &Path, given: &BTreeSet<(usize, u32)>, schemas: u32) {
    let (store, all) = (Store::open(path).unwrap(), Vec::from_iter(1..=schemas));
    assert_eq!(given.len(), all.len());
    for &(n, id) in given {
        assert_eq!(*store.schema(SchemaId::Id(id)).unwrap(), numbered(n));
    }
    assert_eq!(store.versions("a").unwrap(), all);
    let ids = all.iter().map(|&version| store.version("a", Version::Number(version)).unwrap().id);
    assert_eq!(ids.collect::<Vec<_>>(), Vec::from_iter((1..=schemas).map(SchemaId::Id)));
}
