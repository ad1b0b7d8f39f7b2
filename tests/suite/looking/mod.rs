//! `cat`, `inspect`, `--where` and `--dead-letters` on files. tests/interop/kafka has them on a cluster.

mod cat;
mod dead_letters;
mod inspect;
mod search;

use std::process::Command;

use serde_json::Value;

use crate::copy::{register, with_schemas};
use crate::support::{Folder, Ran, length_prefixed};

const MIXED: &str = "mixed?framing=length-prefixed";
/// `{"customer":{"id":7,"name":"ann"},"total":"12.50","tags":["a"]}` with the schema ID 4.
const ORDER: &[u8] = b"\0\0\0\0\x04\x0e\x06ann\x04\x04\xe2\x02\x02a\0";

/// A folder with the schemas of [`with_schemas`], `orders-value` (ID 4), and a file that holds every kind of message.
fn with_mixed() -> Folder {
    let folder = with_schemas();
    let order = r#"{"type":"record","name":"Order","fields":[
        {"name":"customer","type":{"type":"record","name":"Customer","fields":[
            {"name":"id","type":"long"},{"name":"name","type":"string"}]}},
        {"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":8,"scale":2}},
        {"name":"tags","type":{"type":"array","items":"string"}}]}"#;
    register(&folder, "orders-value", order);
    let messages: [&[u8]; 8] = [
        ORDER,
        b"\0\0\0\0\x03\0\x08\x07",
        b"\xef\xbb\xbf{\r\n  \"customer\": {\"id\": 7},\r\n  \"total\": 1.10\r\n}\r\n",
        b"hello",
        &ORDER[..8],
        b"\0\0\0\0\x63\x01",
        b"\xff\xfe",
        b"",
    ];
    folder.write("mixed", length_prefixed(messages)).append("mixed", [0xff; 4]);
    folder
}

fn command(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.schemaduct(arguments);
    command.env("SCHEMADUCT_REGISTRY", "embedded:r.db");
    command
}

fn ran(folder: &Folder, arguments: &[&str]) -> Ran {
    Ran::of(&mut command(folder, arguments))
}

#[track_caller]
fn text(folder: &Folder, arguments: &[&str]) -> String {
    String::from_utf8(ran(folder, arguments).succeeded().stdout.clone()).unwrap()
}

/// The documents that a command prints.
#[track_caller]
fn json(folder: &Folder, arguments: &[&str]) -> Vec<Value> {
    serde_json::Deserializer::from_str(&text(folder, arguments)).into_iter().map(Result::unwrap).collect()
}

/// One member of each of `documents`.
fn column(documents: &[Value], pointer: &str) -> Value {
    documents.iter().map(|document| document.pointer(pointer).cloned().unwrap_or_default()).collect()
}
