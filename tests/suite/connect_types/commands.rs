//! The types in commands, mappings and the registry.

use serde_json::json;

use super::converters::{avro, json_schema, named, row, variable_scale_decimal};
use super::{decimal, protobuf};
use crate::support::{Folder, Pipeline, Ran};

const FRAMED: &str = "?framing=length-prefixed";
const STORED: &str = r#"{"at":43200000000,"day":3653,"price":"MDk=","rate":{"scale":1,"value":"Dw=="}}"#;
const PRINTED: &str = r#"{"at":"12:00:00","day":"1980-01-02","price":"12.345","rate":"1.5"}"#;

/// A registry with one row in each format, under the format's name.
fn with_rows() -> Folder {
    let schema = row(json!({
        "at": named("time.MicroTime", "int64"), "day": named("time.Date", "int32"),
        "price": decimal(Some(12), 3), "rate": variable_scale_decimal(),
    }));
    let folder = Folder::new();
    let texts = [avro(&schema).to_string(), json_schema(&schema).to_string(), protobuf::ROW.into()];
    for (format, text) in ["avro", "json", "protobuf"].into_iter().zip(texts) {
        run(folder.write("schema", text), &format!("registry add {format} schema --type {format}")).succeeded();
    }
    folder
}

pub(super) fn run(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&[]).args(line.split(' ')).env("SCHEMADUCT_REGISTRY", "embedded:r.db"))
}

fn printed(folder: &Folder, line: &str) -> serde_json::Value {
    serde_json::from_slice(&run(folder, line).succeeded().stdout).unwrap()
}

fn parse(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_flag_gives_what_is_stored() {
    let folder = with_rows();
    folder.write("printed", PRINTED).write("stored", STORED);
    for format in ["avro", "json"] {
        let frame = run(&folder, &format!("encode --subject {format} printed")).succeeded().stdout.clone();
        assert_eq!(run(&folder, &format!("encode --subject {format} stored")).succeeded().stdout, frame);
        assert_eq!(printed(folder.write("frame", frame), "decode frame"), parse(PRINTED));
        assert_eq!(printed(&folder, "decode frame --connect-types false"), parse(STORED));
        assert_eq!(printed(&folder, &format!("cat frame{FRAMED}"))["value"], parse(PRINTED));
        run(&folder, &format!("encode --subject {format} printed --connect-types false")).failed(1, &["field at"]);
    }
}

#[test]
fn a_row_goes_from_each_format_to_each_other() {
    let (folder, formats) = (with_rows(), ["avro", "json", "protobuf"]);
    folder.write("printed", PRINTED);
    for format in formats {
        folder.write(format, &run(&folder, &format!("encode --subject {format} printed")).succeeded().stdout);
    }
    for (from, to) in formats.into_iter().flat_map(|from| formats.map(|to| (from, to))) {
        let ran = run(&folder, &format!("copy {from}{FRAMED} -{FRAMED} --decode --encode {to}"));
        let stored = |file| printed(&folder, &format!("decode {file} --connect-types false"));
        folder.write("converted", &ran.succeeded().stdout);
        assert_eq!(stored("converted"), stored(to), "from {from} to {to}");
    }
}

#[test]
fn a_mapping_computes_with_them() {
    let (folder, url) = (with_rows(), "embedded:r.db");
    let mapping = r#"root = [this.price * 2 + this.rate, this.day.ts_unix(), this.day < "1981-01-01", this.at]"#;
    for format in ["avro", "json", "protobuf"] {
        let encode = json!({"url": url, "schema.strategy": "preRegistered", "schema.preRegistered.subject": format});
        let pipeline = Pipeline::new().step("registry.encode", encode).step("registry.decode", json!({"url": url}));
        let pipeline = pipeline.step("mapping", json!({"mapping": mapping})).destination("path", format);
        folder.run(&pipeline, format!("{PRINTED}\n")).succeeded();
        assert_eq!(folder.json_lines(format), [json!(["26.190", 315_619_200, true, "12:00:00"])]);
    }
}

#[test]
fn the_registry_compares_only_what_is_stored() {
    let folder = Folder::new();
    let versions = [named("time.Timestamp", "int64"), named("time.MicroTime", "int64"), json!({"type": "int64"})];
    for (format, convert) in [("avro", avro as fn(&_) -> _), ("json", json_schema)] {
        for (version, field) in (1..).zip(&versions) {
            let schema = convert(&row(json!({"a": field})));
            run(folder.write("new", schema.to_string()), &format!("registry add {format} new --type {format}"))
                .succeeded();
            assert_eq!(printed(&folder, &format!("registry get {format} {version}")), schema);
        }
    }
}
