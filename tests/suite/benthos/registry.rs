//! `schema_registry_decode` and `schema_registry_encode`. tests/interop/benthos judges their forms with Go's libraries.

use schemaduct_registry_client::{Format, Schema, SchemaSource};
use schemaduct_registry_server::Store;

use super::{PARCEL, printed, run, steps};
use crate::support::{Folder, Ran, length_prefixed};

const PAYMENT: &str = r#"{"type": "record", "name": "Payment", "fields": [
    {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
    {"name": "day", "type": {"type": "int", "connect.name": "io.debezium.time.Date"}}]}"#;
/// 125.94, whose bytes spell the number 12.
const PAID: &[u8] = b"\0\0\0\0\x01\x04\x31\x32\x02\x20\x04";
const SHAPES: &str = "syntax = 'proto3'; message Circle { int32 radius = 1; string name = 2; } \
    message Square { int32 side = 1; string name = 2; }";
const COUNT: &str = r#"{"type": "object", "properties": {"n": {"type": "integer"}}}"#;

/// A folder whose registry has these schemas under their file names, with the IDs from 1.
fn registry(schemas: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    let store = Store::open(folder.path("r.db")).unwrap();
    for &(name, text) in schemas {
        let format = match name.rsplit('.').next() {
            Some("avsc") => Format::Avro,
            Some("proto") => Format::Protobuf,
            _ => Format::Json,
        };
        store.register(name, &Schema::new(format, text)).unwrap();
    }
    folder
}

fn decode(settings: &str) -> String {
    format!("schema_registry_decode: {{url: 'embedded:r.db', {settings}}}")
}

fn encode(subject: &str, settings: &str) -> String {
    format!("schema_registry_encode: {{url: 'embedded:r.db', subject: '{subject}', {settings}}}")
}

#[test]
fn each_form_of_avro_encodes_back() {
    let (folder, frames) = (registry(&[("p.avsc", PAYMENT)]), length_prefixed([PAID]));
    let native = "avro: {preserve_logical_types: true, translate_kafka_connect_types: true, raw_unions: true}";
    for (decoding, encoding, json) in [
        (
            "cache_duration: 1h",
            "avro: {preserve_logical_types: false}",
            r#"{"amount":"12","at":{"long.timestamp-millis":16},"day":2}"#,
        ),
        (
            "avro_raw_json: true",
            "avro: {raw_json: true, preserve_logical_types: false}",
            r#"{"amount":"12","at":16,"day":2}"#,
        ),
        (
            native,
            "avro_raw_json: true",
            r#"{"amount":125.94,"at":"1970-01-01T00:00:00.016Z","day":"1970-01-03T00:00:00Z"}"#,
        ),
    ] {
        assert_eq!(printed(&folder, &steps(&[&decode(decoding)]), &frames).trim_end(), json);
        assert_eq!(run(&folder, &steps(&[&encode("p.avsc", encoding)]), json).succeeded().stdout, frames);
        let both = steps(&[&decode(decoding), "mapping: root = this", &encode("p.avsc", "")]);
        assert_eq!(run(&folder, &both, &frames).succeeded().stdout, frames, "{decoding}");
    }
    run(&folder, &steps(&[&encode("p.avsc", "")]), r#"{"amount":"12","day":2}"#)
        .failed(1, &["avro.preserve_logical_types"]);
}

#[test]
fn a_table_of_values_that_have_no_schema_is_read_by_its_columns() {
    let tree = r#"{"type": "record", "name": "Tree", "fields": [
        {"name": "sizes", "type": {"type": "map", "values": {"type": "array", "items": ["int", "string"]}}},
        {"name": "nothing", "type": {"type": "record", "name": "Nothing", "fields": []}},
        {"name": "next", "type": ["null", "Tree"]}]}"#;
    let folder = registry(&[("p.avsc", PAYMENT), ("t.avsc", tree)]);
    let cases: [(&str, &[u8], &str); 3] = [
        ("raw_unions: true", PAID, r#"{"amount":"12","at":16,"day":2}"#),
        (
            "preserve_logical_types: true, raw_unions: true",
            PAID,
            r#"{"amount":"125.94","at":"1970-01-01T00:00:00.016Z","day":2}"#,
        ),
        (
            "raw_unions: true",
            b"\0\0\0\0\x02\x02\x02a\x02\0\x0e\0\0\x02\0\0",
            r#"{"sizes":{"a":[{"int":7}]},"nothing":{},"next":{"sizes":{},"nothing":{},"next":null}}"#,
        ),
    ];
    for (number, (settings, frame, json)) in cases.into_iter().enumerate() {
        let (decoder, table) = (decode(&format!("avro: {{{settings}}}")), format!("{number}.parquet"));
        let config = format!("{}output: {{arrow: {{path: {table}}}}}", steps(&[&decoder]));
        run(&folder, &config, length_prefixed([frame])).succeeded();
        let shown = |arguments: &[&str]| Ran::of(&mut folder.schemaduct(arguments)).succeeded().stdout.clone();
        let envelope: serde_json::Value = serde_json::from_slice(&shown(&["cat", &table])).unwrap();
        assert_eq!(envelope["value"], serde_json::from_str::<serde_json::Value>(json).unwrap());
        assert_eq!(shown(&["copy", &table, "-", "--decode"]).trim_ascii(), json.as_bytes());
    }
}

#[test]
fn a_form_holds_where_only_some_fields_are_read() {
    let (folder, frames) = (registry(&[("p.avsc", PAYMENT)]), length_prefixed([PAID]));
    for (settings, query, picked) in [
        ("raw_unions: false", r#"this.at."long.timestamp-millis""#, "16"),
        ("raw_unions: true", "[this.amount, this.at]", r#"["12",16]"#),
        ("preserve_logical_types: true", "this.amount * 2", "251.88"),
    ] {
        let config = steps(&[&decode(&format!("avro: {{{settings}}}")), &format!("mapping: 'root = {query}'")]);
        assert_eq!(printed(&folder, &config, &frames).trim_end(), picked);
    }
}

#[test]
fn a_mapping_changes_the_schema_and_a_default_id_stands_in_for_a_header() {
    let folder = registry(&[("p.avsc", PAYMENT), ("parcel.proto", PARCEL)]);
    let mapping = r#"mapping: 'root = content().string().replace_all("\"day\"", "\"due\"")'"#;
    let decoder = decode(&format!("default_schema_id: 1, avro: {{{mapping}}}"));
    let config = steps(&[&decoder, "mapping: 'root = [this.due, @schema_id]'"]);
    assert_eq!(printed(&folder, &config, length_prefixed([PAID, &PAID[5..]])), "[2,\"1\"]\n".repeat(2));
    let framing =
        steps(&["mapping: 'root = with_schema_registry_header(1, content())'", &decoder, "mapping: root = this.due"]);
    let config = format!("input: {{stdin: {{codec: length-prefixed}}}}\n{framing}");
    assert_eq!(printed(&folder, &config, length_prefixed([&PAID[5..]])), "2\n");
    run(&folder, &steps(&[&decode("default_schema_id: 2")]), length_prefixed([b"\x08\x07"]))
        .failed(1, &["cannot be a Protobuf"]);
    run(&folder, &steps(&[&decode(r#"avro: {mapping: 'root = throw("no")'}"#)]), length_prefixed([PAID]))
        .failed(1, &["`avro.mapping` failed on the schema"]);
}

#[test]
fn protobuf_is_canonical_and_loses_no_field() {
    let (folder, frames) =
        (registry(&[("parcel.proto", PARCEL)]), length_prefixed([b"\0\0\0\0\x01\0\x08\x07\x18\x01"]));
    for (settings, json) in [
        ("serialize_to_json: true", r#"{"trackingId":"7","speed":"SPEED_EXPRESS"}"#),
        ("serialize_to_json: false, use_proto_names: true, use_enum_numbers: true", r#"{"tracking_id":7,"speed":1}"#),
        ("emit_default_values: true", r#"{"trackingId":"7","town":"","speed":"SPEED_EXPRESS","seal":""}"#),
        ("emit_unpopulated: true", r#"{"trackingId":"7","town":"","speed":"SPEED_EXPRESS","sentAt":null,"seal":""}"#),
    ] {
        assert_eq!(
            printed(&folder, &steps(&[&decode(&format!("protobuf: {{{settings}}}"))]), &frames).trim_end(),
            json
        );
        assert_eq!(run(&folder, &steps(&[&encode("parcel.proto", "")]), json).succeeded().stdout, frames);
    }
    let newer = length_prefixed([b"\0\0\0\0\x01\0\x08\x07\x78\x01"]);
    run(&folder, &steps(&[&decode("")]), &newer).failed(1, &["the unknown field 15", "unknownFields: drop"]);
    assert_eq!(printed(&folder, &steps(&[&decode("unknownFields: drop")]), &newer), "{\"trackingId\":\"7\"}\n");
}

#[test]
fn a_value_is_written_as_the_only_message_that_it_fits() {
    let folder = registry(&[("s.proto", SHAPES)]);
    let (circle, square): (&[u8], &[u8]) = (b"\0\0\0\0\x01\0\x08\x02", b"\0\0\0\0\x01\x02\x02\x08\x03");
    for first in ["noop: {}", "mapping: root = this"] {
        let config = steps(&[first, &encode("s.proto", "")]);
        let ran = run(&folder, &config, r#"{"radius":2} {"side":3} {"name":"x"}"#);
        assert_eq!(ran.failed(1, &["fits both Circle and Square"]).stdout, length_prefixed([circle, square]));
        run(&folder, &config, r#"{"corners":3}"#).failed(1, &["fits no top-level message", "corners"]);
    }
    let named = steps(&[&encode("s.proto", "message: Square")]);
    assert_eq!(
        run(&folder, &named, r#"{"name":"x"}"#).succeeded().stdout,
        length_prefixed([b"\0\0\0\0\x01\x02\x02\x12\x01x"])
    );
}

#[test]
fn a_subject_is_interpolated_and_a_missing_one_fails_only_its_messages() {
    let folder = registry(&[("c.json", COUNT), ("s.proto", SHAPES)]);
    let subject = r#"${! if this.exists("n") { "c.json" } else if this.exists("side") { "s.proto" } else { "none" } }"#;
    let config = steps(&[&encode(subject, ""), &decode(""), "catch: [mapping: root = false]"]);
    let input = r#"{"n":1} {"side":3} {"n":"one"} {}"#;
    assert_eq!(printed(&folder, &config, input), "{\"n\":1}\n{\"side\":3}\nfalse\nfalse\n");
    assert_eq!(printed(&folder, &steps(&[&encode("none", ""), "catch: [mapping: root = deleted()]"]), "{}"), "");
    run(&folder, &steps(&[&decode("")]), length_prefixed([b"\0\0\0\0\x01{\"n\":\"one\"}"])).failed(1, &["type"]);
}

#[test]
fn a_setting_that_cannot_be_honoured_is_refused_by_name() {
    let folder = Folder::new();
    for (processor, key) in [
        (decode("oauth: {enabled: true, consumer_secret: hush}"), "oauth.enabled"),
        (decode("jwt: {enabled: true, claims: {sub: me}}"), "jwt.enabled"),
        (decode("tls: {enable_renegotiation: true}"), "tls.enable_renegotiation"),
        (decode("json: {coerce_data: true}"), "json.coerce_data"),
        (decode("avro: {store_schema_metadata: schema}"), "avro.store_schema_metadata"),
        (encode("s", "schema_metadata: schema, format: avro"), "schema_metadata"),
        (encode("s", "basic_auth: {enabled: true, password: hush}"), "basic_auth.username"),
    ] {
        let ran = run(&folder, &steps(&[&processor]), "");
        assert!(!ran.failed(2, &[&format!("`{key}`: ")]).stderr.contains("hush"));
    }
}
