//! When files appear, and what is acknowledged by then.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Folder, Ran, Running, eventually, length_prefixed, repository};

/// A folder with the schema of `event`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("protos/e.proto", "syntax = 'proto3'; message Event { int32 n = 1; }");
    folder
}

fn events(numbers: std::ops::Range<u8>) -> Vec<u8> {
    length_prefixed(numbers.map(|n| [8, n]))
}

fn table(path: &str, mut settings: Value) -> Value {
    (settings["path"], settings["message"], settings["importPaths"]) = (path.into(), "Event".into(), "protos".into());
    json!({"id": "table", "plugin": "builtin:arrow", "settings": settings})
}

fn file(path: &str) -> Value {
    json!({"id": "file", "plugin": "builtin:file", "settings": {"path": path, "framing": "length-prefixed"}})
}

fn start(folder: &Folder, mut source: Value, mut destination: Value, arguments: &[&str]) -> Running {
    (source["type"], destination["type"]) = ("source".into(), "destination".into());
    let pipelines = json!({"version": "2.2", "pipelines": [{"id": "p", "connectors": [source, destination]}]});
    Running::spawn(folder.write("p.yaml", pipelines.to_string()).schemaduct(&["run", "p.yaml"]).args(arguments))
}

fn read_back(folder: &Folder, path: &str) -> Vec<u8> {
    let mut stdout = file("-");
    stdout["settings"]["sdk.record.format"] = "payload".into();
    start(folder, table(path, json!({})), stdout, &[]).ended().succeeded().stdout.clone()
}

/// How many of the files in `out` are unfinished, and how many are part of the table.
fn counts(folder: &Folder) -> (usize, usize) {
    let files = WalkDir::new(folder.path("out")).into_iter().flatten();
    let names: Vec<_> = files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
    let count = |endings: [&str; 2]| names.iter().filter(|name| endings.iter().any(|end| name.ends_with(end))).count();
    (count([".staged", ".0.unfinished"]), count([".parquet", ".arrow"]))
}

#[test]
fn a_kill_loses_nothing_since_only_finished_files_are_acknowledged() {
    for format in ["parquet", "arrow"] {
        let folder = folder();
        let run = |age| start(&folder, file("in"), table("out", json!({"format": format, "roll.age": age})), &[]);
        folder.write("in", events(1..4));
        let killed = run("1h");
        eventually(|| counts(&folder) == (1, 0));
        drop(killed);

        let mut running = run("50ms");
        eventually(|| counts(&folder) == (0, 1));
        running.signal(Signal::TERM);
        running.ended().succeeded();

        folder.append("in", events(4..6));
        let mut running = run("1h");
        eventually(|| counts(&folder) == (1, 1));
        running.signal(Signal::TERM);
        running.ended().succeeded();
        assert_eq!((counts(&folder), read_back(&folder, "out")), ((0, 2), events(1..6)));
    }
}

#[test]
fn files_roll_by_age_while_a_source_that_wants_no_acknowledgement_is_idle() {
    let folder = folder();
    let mut running = start(&folder, file("-"), table("out", json!({"roll.age": "50ms"})), &[]);
    running.send(str::from_utf8(&events(1..4)).unwrap());
    eventually(|| counts(&folder) == (0, 1));
    assert_eq!(read_back(&folder, "out"), events(1..4));
}

#[test]
fn a_run_leaves_the_unfinished_file_of_another_alone() {
    let folder = folder();
    let mut first = start(&folder, file("-"), table("out", json!({})), &[]);
    first.send(str::from_utf8(&events(1..3)).unwrap());
    eventually(|| counts(&folder) == (1, 0));
    folder.write("in", events(3..5));
    start(&folder, file("in"), table("out", json!({})), &["--drain"]).ended().succeeded();
    first.child().stdin.take();
    first.ended().succeeded();
    assert_eq!(read_back(&folder, "out"), events(1..5));
}

#[test]
fn a_path_that_ends_in_a_slash_is_a_directory() {
    let folder = folder();
    folder.write("in", events(1..4));
    start(&folder, file("in"), table("t.parquet/", json!({})), &["--drain"]).ended().succeeded();
    assert!(folder.path("t.parquet").is_dir());
    assert_eq!(read_back(&folder, "t.parquet"), events(1..4));
}

#[test]
fn copy_takes_a_path_that_ends_in_a_slash_for_a_directory_of_parquet_files() {
    let folder = folder();
    let copy = |from, to| Ran::of(&mut folder.schemaduct(&["copy", from, to]));
    let lake = "lake/?importPaths=protos&message=Event";
    for numbers in [1..3, 3..5] {
        folder.write("in", events(numbers));
        copy("in?framing=length-prefixed", lake).succeeded();
    }
    let files = fs::read_dir(folder.path("lake")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    assert_eq!(files.filter(|bytes| bytes.starts_with(b"PAR1")).count(), 2);
    assert_eq!(copy(lake, "file:-?framing=length-prefixed").succeeded().stdout, events(1..5));
}

#[test]
fn reading_descends_into_folders_and_passes_over_hidden_names() {
    let folder = folder();
    let paths =
        ["a.parquet", "b/day=1/t.arrow", "b/day=2/_x=1/t.parquet", "_b/t.parquet", ".b/t.parquet", "_t.parquet"];
    for (number, path) in (1..).zip(paths) {
        folder.write("in", events(number..number + 1));
        start(&folder, file("in"), table(&format!("out/{path}"), json!({})), &["--drain"]).ended().succeeded();
        _ = fs::remove_dir_all(folder.path(".schemaduct"));
    }
    folder.write("out/b/notes.txt", "no table");
    std::os::unix::fs::symlink("nowhere", folder.path("out/dangling")).unwrap();
    assert_eq!(read_back(&folder, "out"), events(1..4));

    std::os::unix::fs::symlink("..", folder.path("out/b/loop")).unwrap();
    start(&folder, table("out", json!({})), file("-"), &[]).ended().failed(1, &["cannot read out", "loop"]);
}

#[test]
fn an_address_of_s3_that_is_wrong_is_refused_at_load() {
    let folder = folder();
    for (to, why) in [
        ("s3://lake/a/../b/", "`..`"),
        ("s3://localhost:9000/lake/", "`s3.endpoint`"),
        ("s3://key:hunter2@lake/a/", "takes no credentials"),
        ("s3://key:hunter2/more@lake/a/", "password"),
        ("s3://lake/a/?s3.endpoint=http://key:hunter2@127.0.0.1:1", "takes no credentials"),
        ("s3://lake/a.jsonl", "only tables can be on S3"),
    ] {
        let ran = Ran::of(folder.schemaduct(&["copy", "-", to]).env("AWS_EC2_METADATA_DISABLED", "true"));
        assert!(!ran.failed(2, &[why]).stderr.contains("hunter2"), "{}", ran.stderr);
    }
    start(&folder, file("-"), table("gs://lake/a/", json!({})), &[]).ended().failed(2, &["or begin with s3://"]);
}

#[test]
fn a_path_with_a_template_is_refused_at_load() {
    let folder = folder();
    for path in [r#"out/{{ index .Metadata "opencdc.collection" }}"#, r#"out/${! @kafka_topic }.parquet"#] {
        start(&folder, file("-"), table(path, json!({})), &[]).ended().failed(2, &["`path`", "cannot be a template"]);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_file_is_never_overwritten() {
    let folder = folder();
    let run = |arguments| start(&folder, file("in"), table("out/t.parquet", json!({})), arguments);
    folder.write("in", events(1..4));
    let mut running = run(&[]);
    eventually(|| counts(&folder) == (1, 0));
    folder.write("out/t.parquet", "somebody else's");
    running.signal(Signal::TERM);
    running.ended().failed(0, &["out/t.parquet is taken", "out/t.2.parquet"]);
    assert_eq!(read_back(&folder, "out/t.2.parquet"), events(1..4));
    run(&["--drain"]).ended().failed(2, &["out/t.parquet exists, and is never overwritten"]);
    assert_eq!(folder.text("out/t.parquet"), "somebody else's");
}

#[test]
fn what_came_before_a_bad_record_is_in_the_file() {
    let folder = folder();
    folder.write("in", [events(1..3), length_prefixed([[16, 1]]), events(3..5)].concat());
    let ran = start(&folder, file("in"), table("t.arrow", json!({})), &["--drain"]).ended();
    ran.failed(1, &["Event holds the unknown field 2"]);
    assert_eq!(read_back(&folder, "t.arrow"), events(1..3));
}

#[test]
fn the_example_writes_the_orders_as_parquet() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(repository("examples"), folder.path("examples")).unwrap();
    Ran::of(&mut folder.schemaduct(&["run", "examples/parquet.yaml"])).succeeded();
    let registry = ["--registry", "embedded:.schemaduct/parquet.db"];
    let source = json!({"id": "table", "plugin": "builtin:arrow", "settings": {"path": "orders"}});
    let mut frames = file("frames");
    frames["settings"]["sdk.record.format"] = "payload".into();
    start(&folder, source, frames, &registry).ended().succeeded();
    let decoded = Ran::of(folder.schemaduct(&["decode", "frames"]).args(registry));
    let orders = fs::read_to_string(repository("examples/quickstart/orders.jsonl")).unwrap();
    assert_eq!(str::from_utf8(&decoded.succeeded().stdout).unwrap().replace(r#""note":null,"#, ""), orders);
}
