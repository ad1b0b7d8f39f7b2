//! What a release has stored opens, whole, in this one. The files are in tests/released.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Folder, Pipeline, Ran, repository};

const REGISTRY: [&str; 2] = ["--registry", "embedded:registry.db"];

/// A copy of the files of the first release.
fn released() -> Folder {
    let (folder, root) = (Folder::new(), repository("tests/released/0.1.0"));
    for file in WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        folder.write(file.path().strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    folder
}

fn run(folder: &Folder, arguments: &[&str]) -> Ran {
    Ran::of(folder.schemaduct(arguments).args(REGISTRY))
}

#[track_caller]
fn output(folder: &Folder, arguments: &[&str]) -> Vec<u8> {
    run(folder, arguments).succeeded().stdout.clone()
}

fn inode(folder: &Folder, name: &str) -> u64 {
    fs::metadata(folder.path(name)).unwrap().ino()
}

/// Makes the saved position name the copy of the followed file, since it knows a file by its inode.
fn adopt_followed_file(folder: &Folder) {
    const POSITION: &str = "state/follow/in.position";
    let mut position: Value = serde_json::from_slice(&folder.read(POSITION)).unwrap();
    position["inode"] = inode(folder, "followed.bin").into();
    folder.write(POSITION, position.to_string());
}

fn follow(folder: &Folder) -> Ran {
    run(folder, &["run", "follow.yaml", "--drain", "--state-dir", "state"])
}

#[test]
fn the_registry_keeps_its_schemas_and_ids_and_takes_more() {
    let folder = released();
    assert_eq!(output(&folder, &["registry", "list"]), b"orders-pb\norders-value\n");
    for (format, subject, schema) in [("avro", "orders-value", "order.avsc"), ("protobuf", "orders-pb", "order.proto")]
    {
        let (frames, json) = (format!("{format}.bin"), format!("{format}.jsonl"));
        assert_eq!(output(&folder, &["decode", &frames]), folder.read(&json));
        // Registering a schema that is there already must give its old ID, which the frames hold.
        output(&folder, &["registry", "add", subject, schema]);
        let mut encode = vec!["encode", "--subject", subject, "orders.jsonl"];
        encode.extend((format == "protobuf").then_some(["--message", "shop.Order"]).into_iter().flatten());
        assert_eq!(output(&folder, &encode), folder.read(&frames));
    }

    folder.write("new.avsc", r#""long""#).write("one.jsonl", "1\n");
    output(&folder, &["registry", "add", "new", "new.avsc"]);
    assert_eq!(output(&folder, &["encode", "--subject", "new", "one.jsonl"]), b"\0\0\0\x06\0\0\0\0\x03\x02");
}

#[test]
fn a_followed_file_resumes_after_its_saved_position() {
    let folder = released();
    adopt_followed_file(&folder);
    let (delivered, dead_letters) = (folder.read("followed.jsonl"), folder.read("dead-letters.jsonl"));
    follow(folder.append("followed.bin", folder.read("avro.bin"))).succeeded();
    assert_eq!(folder.read("followed.jsonl"), [delivered, folder.read("avro.jsonl")].concat());
    assert_eq!(folder.read("dead-letters.jsonl"), dead_letters);
}

#[test]
fn a_journal_still_tells_which_torn_record_to_remove() {
    const JOURNAL: &str = "state/follow/out.journal";
    let (folder, write) = (released(), b"{\"torn\":true}\n");
    adopt_followed_file(&folder);
    // The run that left this journal ended cleanly. Its version and offset stay, and it is given a write in progress.
    let mut journal = folder.read(JOURNAL);
    journal[8..16].copy_from_slice(&inode(&folder, "followed.jsonl").to_le_bytes());
    journal[24..].copy_from_slice(&(write.len() as u64).to_le_bytes());
    folder.write(JOURNAL, journal).append(JOURNAL, write).append("followed.jsonl", &write[..7]);

    follow(&folder).failed(0, &["removed the last 7 bytes"]);
    assert_eq!(folder.read("followed.jsonl"), folder.read("avro.jsonl"));
}

#[test]
fn dead_letters_replay_as_they_were_read() {
    let replay = Pipeline::new()
        .source("path", "dead-letters.jsonl")
        .source("format", "dead-letter")
        .destination("framing", "length-prefixed");
    let folder = released();
    run(folder.write("replay.yaml", replay.text()), &["run", "replay.yaml", "--drain"]).succeeded();
    assert_eq!(folder.read("out"), folder.read("protobuf.bin"));
}

#[test]
fn envelopes_give_their_messages() {
    assert_holds_orders_and_a_tombstone("envelopes.jsonl");
}

#[test]
#[cfg(feature = "arrow")]
fn tables_give_their_messages() {
    let folder = released();
    for (table, frames) in
        [("avro.arrow", "avro.bin"), ("avro.parquet", "avro.bin"), ("protobuf.parquet", "protobuf.bin")]
    {
        assert_eq!(output(&folder, &["copy", table, "file:-?framing=length-prefixed"]), folder.read(frames), "{table}");
    }
    assert_holds_orders_and_a_tombstone("tombstone.parquet");
}

#[test]
#[cfg(feature = "arrow")]
fn a_directory_takes_more_files_after_its_own() {
    let folder = released();
    folder.write("lake/20261004T120000.000000Z.parquet", folder.read("protobuf.parquet"));
    folder.write("lake/.schemaduct-aBcDeF.unfinished", "PAR1");
    output(&folder, &["copy", "avro.bin?framing=length-prefixed", "lake/"]);
    let frames = output(&folder, &["copy", "lake/", "file:-?framing=length-prefixed"]);
    assert_eq!(frames, [folder.read("protobuf.bin"), folder.read("avro.bin")].concat());
    assert_eq!(fs::read_dir(folder.path("lake")).unwrap().count(), 2);
}

#[track_caller]
fn assert_holds_orders_and_a_tombstone(file: &str) {
    let folder = released();
    output(&folder, &["copy", file, "decoded.jsonl", "--envelope", "--decode"]);
    let mut envelopes = folder.json_lines("decoded.jsonl");
    let tombstone = envelopes.pop().unwrap();
    let values: Vec<_> = envelopes.iter().map(|envelope| envelope["value"].clone()).collect();
    assert_eq!(values, folder.json_lines("avro.jsonl"));
    assert_eq!((&tombstone["key"], &tombstone["value"]), (&json!("ann"), &Value::Null));
    assert_eq!(tombstone["headers"], json!([{"key": "a", "value": "1"}]));
    assert_eq!(tombstone["timestamp"], 1_728_043_200_000_u64);
}
