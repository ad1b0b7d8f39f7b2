//! Benthos-style configs, and the processors and connectors that come with them.

mod buf;
mod config;
mod documents;
mod errors;
mod flow;
mod kafka;
mod protobuf;
mod registry;

use std::fs::File;

use crate::support::{Folder, Ran};

const PARCEL: &str = include_str!("../../../examples/benthos/parcel.proto");

/// A folder with the schema of `post.Parcel` in `protos`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("protos/parcel.proto", PARCEL);
    folder
}

/// A `protobuf` processor for parcels, in YAML's flow style.
fn parcel(operator: &str, more: &str) -> String {
    format!("{{protobuf: {{operator: {operator}, message: post.Parcel, import_paths: [protos], {more}}}}}")
}

fn steps(processors: &[&str]) -> String {
    format!("pipeline: {{processors: [{}]}}\n", processors.join(", "))
}

fn run(folder: &Folder, config: &str, stdin: impl AsRef<[u8]>) -> Ran {
    folder.write("c.yaml", config).write("stdin", stdin);
    Ran::of(folder.probe(&["run", "c.yaml"]).stdin(File::open(folder.path("stdin")).unwrap()))
}

#[track_caller]
fn printed(folder: &Folder, config: &str, stdin: impl AsRef<[u8]>) -> String {
    String::from_utf8(run(folder, config, stdin).succeeded().stdout.clone()).unwrap()
}
