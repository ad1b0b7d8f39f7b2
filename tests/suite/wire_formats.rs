//! Frames of every wire format, through the processors, the commands and table files.

use serde_json::{Value, json};

use crate::copy::register;
use crate::support::{Folder, Pipeline, Ran, length_prefixed};

const ENVELOPE: &str = r#"{"key":"ann","value":{"id":7},"headers":[{"key":"trace","value":"a1"}]}"#;

/// A registry in which `name` has the ID 1, `avro` 2, `protobuf` 3 and `json` 4.
fn with_schemas() -> Folder {
    let folder = Folder::new();
    register(&folder, "name", r#""string""#);
    register(&folder, "avro", r#"{"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}"#);
    register(&folder, "protobuf", "syntax = 'proto3'; message Id { int64 id = 1; }");
    folder.write("id.json", r#"{"type":"object","properties":{"id":{"type":"integer","minimum":1}}}"#);
    command(&folder, "registry add json id.json --type json").succeeded();
    folder
}

fn command(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&[]).args(line.split_whitespace()).env("SCHEMADUCT_REGISTRY", "embedded:r.db"))
}

fn header_names(envelope: &Value) -> Vec<&str> {
    let mut names: Vec<_> =
        envelope["headers"].as_array().unwrap().iter().map(|h| h["key"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

#[test]
fn every_wire_format_goes_through_envelopes_and_tables() {
    let cases: [(&str, &str, &[&str]); 6] = [
        ("confluent", "header", &["__key_schema_id", "__value_schema_id", "trace"]),
        ("glue", "prefix", &["trace"]),
        ("glue --registry-glue-compression zlib", "prefix", &["trace"]),
        ("apicurio", "prefix", &["trace"]),
        (
            "apicurio",
            "header",
            &["apicurio.key.contentId", "apicurio.protobuf.type", "apicurio.value.contentId", "trace"],
        ),
        (
            "apicurio2",
            "header",
            &["apicurio.key.globalId", "apicurio.protobuf.type", "apicurio.value.globalId", "trace"],
        ),
    ];
    let folder = with_schemas();
    folder.write("in", ENVELOPE);
    for (number, (wire_format, placement, headers)) in cases.into_iter().enumerate() {
        let copy = |line: &str| {
            let line = format!("copy {line} --envelope --registry-wire-format {wire_format}");
            serde_json::from_slice::<Value>(&command(&folder, &line).succeeded().stdout).unwrap_or_default()
        };
        let framed = copy(&format!("in - --encode protobuf --encode-key name --schema-id-placement {placement}"));
        assert_eq!(header_names(&framed), headers, "{wire_format}");
        folder.write("framed", framed.to_string());

        copy(&format!("framed {number}.parquet"));
        let restored = copy(&format!("{number}.parquet - --schema-id-placement {placement}"));
        assert_eq!(header_names(&restored), headers, "{wire_format}");
        let value = |envelope: &Value| [envelope["value"].clone(), envelope["valueBase64"].clone()];
        assert_eq!(value(&restored), value(&framed), "{wire_format}");

        for source in ["framed".into(), format!("{number}.parquet")] {
            let decoded = copy(&format!("{source} - --decode"));
            assert_eq!((&decoded["key"], &decoded["value"]), (&json!("ann"), &json!({"id": 7})), "{wire_format}");
            assert_eq!(header_names(&decoded), ["trace"], "{wire_format}");
        }
    }
}

#[test]
fn a_new_prefix_replaces_the_headers_of_any_wire_format() {
    let folder = with_schemas();
    let headers =
        json!({"apicurio.value.globalId": "12345678", "apicurio.value.msgType": "a.B", "__value_schema_id": "x"});
    folder.write("in", json!({"value": {"id": 7}, "headers": headers}).to_string());
    command(&folder, "copy in out --envelope --encode avro").succeeded();
    assert!(header_names(&folder.json_lines("out")[0]).is_empty());
}

#[test]
fn one_step_decodes_a_stream_that_mixes_formats_and_one_encodes_it() {
    let folder = with_schemas();
    let frames = length_prefixed([&b"\0\0\0\0\x02\x02"[..], b"\0\0\0\0\x03\0\x08\x02", b"\0\0\0\0\x04{\"id\":3}"]);
    let decode = json!({"url": "embedded:r.db"});
    let pipeline = Pipeline::new().source("framing", "length-prefixed").step("registry.decode", decode.clone());
    folder.run(&pipeline, &frames).succeeded();
    assert_eq!(folder.text("out"), "{\"id\":1}\n{\"id\":2}\n{\"id\":3}\n");

    let subject =
        "{{ if eq .Payload.After.id 1 }}avro{{ else if eq .Payload.After.id 2 }}protobuf{{ else }}json{{ end }}";
    let encode = |placement| json!({"url": "embedded:r.db", "schema.preRegistered.subject": subject, "schema.idPlacement": placement});
    let there_and_back = pipeline.step("registry.encode", encode("header")).step("registry.decode", decode);
    let pipeline = there_and_back.step("registry.encode", encode("prefix"));
    folder.run(&pipeline.destination("path", "frames").destination("framing", "length-prefixed"), &frames).succeeded();
    assert_eq!(folder.read("frames"), frames);
}

#[test]
fn the_commands_validate_json_when_encoding_unless_they_are_told_otherwise() {
    let folder = with_schemas();
    folder.write("in", r#"{"id":0}"#);
    command(&folder, "encode in --subject json").failed(1, &["minimum"]);
    folder.write("frames", &command(&folder, "encode in --subject json --validate false").succeeded().stdout);
    assert_eq!(command(&folder, "decode frames").succeeded().stdout, b"{\"id\":0}\n");
    command(&folder, "decode frames --validate true").failed(1, &["minimum"]);
    command(&folder, "copy frames?framing=length-prefixed t.parquet --decode --validate true").failed(1, &["minimum"]);
}

#[test]
fn a_schema_file_is_registered_in_the_format_of_its_extension() {
    let folder = Folder::new();
    folder.write("id.PROTO", "syntax = 'proto3'; message Id { int64 id = 1; }").write("id.txt", "");
    let pipeline = |path| {
        let settings =
            json!({"url": "embedded:r.db", "schema.strategy": "file", "schema.file": {"path": path, "subject": "s"}});
        Pipeline::new().step("registry.encode", settings).destination("framing", "length-prefixed")
    };
    folder.run(&pipeline("id.PROTO"), r#"{"id":7}"#).succeeded();
    assert_eq!(folder.read("out"), length_prefixed([b"\0\0\0\0\x01\0\x08\x07"]));
    assert!(folder.run(&pipeline("id.txt"), "").stderr.contains("must end in .avsc"));
}

#[test]
fn a_setting_that_would_lose_or_mistake_an_id_is_refused() {
    let folder = with_schemas();
    folder.write("in", ENVELOPE).write("glue", length_prefixed([b"\x03\x000123456789abcdef\x02"]));
    let cases = [
        ("encode in --subject avro --schema-id-placement header", 2, "keeps headers"),
        (
            "copy in - --envelope --encode avro --schema-id-placement header --registry-wire-format glue",
            2,
            "no headers",
        ),
        ("decode glue --registry-apicurio-id globalId", 2, "--registry-apicurio-id"),
        ("decode glue", 1, "AWS Glue frame: set `--registry-wire-format glue`"),
    ];
    for (line, status, text) in cases {
        command(&folder, line).failed(status, &[text]);
    }
    let compatible = json!({"url": "http://registry.invalid/apis/ccompat/v7", "registry.wireFormat": "apicurio2"});
    folder.write("p.yaml", Pipeline::new().step("registry.decode", compatible).text());
    command(&folder, "validate p.yaml").failed(2, &["global IDs"]);
    let in_header =
        json!({"url": "embedded:r.db", "schema.preRegistered.subject": "avro", "schema.idPlacement": "header"});
    let table = json!({"id": "t", "type": "source", "plugin": "builtin:arrow",
        "settings": {"path": "t.parquet", "url": "embedded:r.db", "schema.idPlacement": "header"}});
    for pipeline in [Pipeline::new().step("registry.encode", in_header), Pipeline::new().connector(table)] {
        folder.write("p.yaml", pipeline.text());
        command(&folder, "validate p.yaml").failed(2, &["does not keep headers"]);
    }
    let nested = json!({"url": "embedded:r.db", "field": ".Payload.After.a", "schema.preRegistered.subject": "avro",
        "schema.idPlacement": "header"});
    assert!(folder.run(&Pipeline::new().step("registry.encode", nested), "").stderr.contains("only `.Key` and"));
}

#[test]
fn compressed_frames_are_not_all_inflated_at_once_for_a_table() {
    let folder = with_schemas();
    let frame = |length: usize| {
        folder.write("in", json!("a".repeat(length)).to_string());
        let flags = "--registry-wire-format glue --registry-glue-compression zlib";
        command(&folder, &format!("encode in --subject name {flags}")).succeeded().stdout.clone()
    };
    // The small ones make the destination take many rows at a time.
    folder.write("frames", [frame(1).repeat(5_000), frame(1 << 20).repeat(200)].concat());
    let line = "copy frames?framing=length-prefixed t.parquet --registry embedded:r.db --registry-wire-format glue";
    Ran::of(folder.probe(&[]).args(line.split(' '))).succeeded();
    let resident = folder.report().resident_mib;
    assert!(resident.is_none_or(|mib| mib < 300), "{resident:?} MiB");
}
