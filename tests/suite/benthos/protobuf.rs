use serde_json::json;

use super::{PARCEL, folder, parcel, printed, run, steps};
use crate::support::{Folder, Pipeline, length_prefixed};

const JSON: &str = r#"{"trackingId":"18446744073709551615","town":"Oslo","speed":"SPEED_EXPRESS","sentAt":"1970-01-01T00:00:10.500Z","seal":"AQI="}"#;
const WIRE: &[u8] =
    b"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x12\x04Oslo\x18\x01\x22\x08\x08\x0a\x10\x80\xca\xb5\xee\x01\x2a\x02\x01\x02";

#[test]
fn json_and_protobuf_convert_both_ways_with_empty_messages_and_tombstones() {
    let (json, wire) = (format!("{JSON}\n{{}}\nnull\n"), [length_prefixed([WIRE, b""]), vec![0xff; 4]].concat());
    assert_eq!(run(&folder(), &steps(&[&parcel("from_json", "")]), &json).succeeded().stdout, wire);
    assert_eq!(printed(&folder(), &steps(&[&parcel("to_json", "")]), wire), json);
}

#[test]
fn each_setting_changes_the_json() {
    let wire = length_prefixed([b"\x08\x07\x18\x01"]);
    for (operator, settings, expected) in [
        ("to_json", "use_proto_names: true", r#"{"tracking_id":"7","speed":"SPEED_EXPRESS"}"#),
        ("to_json", "use_enum_numbers: true", r#"{"trackingId":"7","speed":1}"#),
        (
            "to_json",
            "emit_unpopulated: true",
            r#"{"trackingId":"7","town":"","speed":"SPEED_EXPRESS","sentAt":null,"seal":""}"#,
        ),
        ("decode", "bsr: []", r#"{"trackingId":7,"speed":"SPEED_EXPRESS"}"#),
        ("decode", "use_proto_names: true, use_enum_numbers: true", r#"{"tracking_id":7,"speed":1}"#),
    ] {
        assert_eq!(printed(&folder(), &steps(&[&parcel(operator, settings)]), &wire).trim_end(), expected);
    }
}

#[test]
fn a_mapping_sees_types_after_decode_and_strings_after_to_json() {
    let types = "{mapping: 'root = [this.trackingId.type(), this.sentAt.type(), this.seal.type()]'}";
    for (operator, expected) in
        [("decode", r#"["number","timestamp","bytes"]"#), ("to_json", r#"["string","string","string"]"#)]
    {
        let config = steps(&[&parcel(operator, ""), types]);
        assert_eq!(printed(&folder(), &config, length_prefixed([WIRE])).trim_end(), expected);
    }
}

#[test]
fn json_that_does_not_fit_names_the_field() {
    let config = steps(&[&parcel("from_json", "")]);
    run(&folder(), &config, r#"{"sentAt":"soon"}"#).failed(1, &["post.Parcel", "sentAt", "document 1"]);
    run(&folder(), &config, r#"{"colour":1}"#).failed(1, &["colour"]);
    let lenient = steps(&[&parcel("from_json", "discard_unknown: true")]);
    assert_eq!(
        run(&folder(), &lenient, r#"{"colour":1,"town":"A"}"#).succeeded().stdout,
        length_prefixed([b"\x12\x01A"])
    );
}

#[test]
fn folders_are_walked_and_hidden_files_are_not() {
    let config = |paths| steps(&[&format!("{{protobuf: {{operator: to_json, message: Van, import_paths: {paths}}}}}")]);
    let van = |import| format!("syntax = 'proto3'; import '{import}'; message Van {{ post.Parcel.Label label = 1; }}");
    let wire = length_prefixed([b"\x0a\x03\x0a\x01x"]);
    let folder = folder();
    folder.write("more/.deep/van.proto", van("parcel.proto")).write("more/.junk.proto", "?").write("more/a.txt", "?");
    assert_eq!(printed(&folder, &config("[protos, more]"), &wire), "{\"label\":{\"text\":\"x\"}}\n");
    folder.write("more/.deep/van.proto", van("protos/parcel.proto"));
    assert_eq!(printed(&folder, &config("[]"), &wire), "{\"label\":{\"text\":\"x\"}}\n");
}

#[test]
fn a_kubernetes_volume_declares_nothing_twice() {
    let folder = Folder::new();
    folder.write("protos/..2026/parcel.proto", PARCEL);
    std::os::unix::fs::symlink("..2026/parcel.proto", folder.path("protos/parcel.proto")).unwrap();
    assert_eq!(printed(&folder, &steps(&[&parcel("to_json", "")]), length_prefixed([WIRE])).trim_end(), JSON);
}

#[test]
fn a_schema_that_cannot_be_used_is_explained() {
    let config = steps(&[&parcel("to_json", "")]);
    run(&folder(), &config.replace("Parcel", "Parsel"), "").failed(2, &["post.Parsel", "nearest are post.Parcel"]);
    run(&folder(), &config.replace("[protos]", "[lost]"), "").failed(2, &["import_paths", "lost"]);
    let folder = folder();
    folder.write("protos/sub/bad.proto", "syntax = 'proto3';\nmessage A {\n  Lost b = 1;\n}");
    run(&folder, &config, "").failed(2, &["protos/sub/bad.proto:3:3", "Lost"]);
}

#[test]
fn to_protobuf_takes_a_file_with_its_imports() {
    let folder = folder();
    folder.write("protos/van.proto", "syntax = 'proto3'; import 'parcel.proto'; message Van { post.Parcel top = 1; }");
    let config = steps(&["{to_protobuf: {proto_path: 'file://./protos/van.proto', message: Van}}"]);
    let ran = run(&folder, &config, r#"{"top":{"tracking_id":7}}"#);
    assert_eq!(ran.succeeded().stdout, length_prefixed([b"\x0a\x02\x08\x07"]));
}

#[test]
fn every_plugin_works_in_both_dialects() {
    let folder = folder();
    let settings = |operator| json!({"operator": operator, "message": "post.Parcel", "import_paths": "protos"});
    let conduit = Pipeline::new().step("mapping", json!({"mapping": "root.town = this.a"}));
    let conduit = conduit.step("protobuf", settings("from_json")).step("protobuf", settings("to_json"));
    folder.run(&conduit, r#"{"a":"Oslo"}"#).succeeded();
    assert_eq!(folder.text("out"), "{\"town\":\"Oslo\"}\n");

    folder.write("n.avsc", r#"{"type":"record","name":"N","fields":[{"name":"n","type":"long"}]}"#);
    let encode = "{avro.encode: {url: 'embedded:r.db', schema: {strategy: file, file: {path: n.avsc, subject: n}}}}";
    let frames = run(&folder, &steps(&[encode]), r#"{"n":5}"#).succeeded().stdout.clone();
    assert_eq!(frames, length_prefixed([b"\0\0\0\0\x01\x0a"]));
    assert_eq!(printed(&folder, &steps(&["{avro.decode: {url: 'embedded:r.db'}}"]), frames), "{\"n\":5}\n");
}
