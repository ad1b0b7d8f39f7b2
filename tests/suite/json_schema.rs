//! JSON Schema through the processors, the commands and tables.

use serde_json::{Value, json};

use crate::support::{Folder, Pipeline, Ran, length_prefixed};

const REGISTRY: &str = "embedded:r.db";

fn ran(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&line.split(' ').collect::<Vec<_>>()).env("SCHEMADUCT_REGISTRY", REGISTRY))
}

#[track_caller]
fn output(folder: &Folder, line: &str) -> String {
    String::from_utf8(ran(folder, line).succeeded().stdout.clone()).unwrap()
}

fn encoding(path: &str, validate: bool) -> Pipeline {
    let settings = json!({
        "url": REGISTRY, "schema.strategy": "file", "schema.file.path": path, "schema.file.subject": "s",
        "validate": validate.to_string(),
    });
    Pipeline::new().destination("framing", "length-prefixed").step("jsonschema.encode", settings)
}

/// A folder whose file `out` has the frames of `lines`, which need not be valid.
fn topic(schema: &Value, lines: &str) -> Folder {
    let folder = Folder::new();
    folder.write("s.json", schema.to_string()).run(&encoding("s.json", false), lines).succeeded();
    folder
}

#[test]
fn the_files_that_a_schema_names_become_references() {
    let folder = Folder::new();
    let order =
        json!({"properties": {"total": {"$ref": "parts/money.json"}, "at": {"$ref": "https://x.example/place"}}});
    folder.write("s/order.json", format!("\u{feff}{order:#}").replace('\n', "\r\n"));
    folder.write("s/parts/money.json", json!({"$ref": "../units.json#/$defs/cents"}).to_string());
    folder.write("s/units.json", json!({"$defs": {"cents": {"minimum": 0}}}).to_string());
    folder.write("s/place.json", json!({"$id": "https://x.example/place", "type": "string"}).to_string());
    let pipeline = encoding("s/order.json", true);
    folder.run(&pipeline, "{\"total\": 12.30}\n").succeeded();
    assert_eq!(folder.read("out"), length_prefixed([b"\0\0\0\0\x04{\"total\":12.30}"]));
    assert_eq!(output(&folder, "registry list"), "../units.json\nhttps://x.example/place\nparts/money.json\ns\n");
    folder.run(&pipeline, "{\"total\":-1}\n").failed(1, &["schema ID 4: field total: -1 is less than 0 (minimum)"]);

    for (path, reference, why) in
        [("s/place.json", "#/nothing", "names no file"), ("s/order.json", "missing.json", "nothing is fetched")]
    {
        folder.write(path, json!({"$ref": reference}).to_string()).run(&pipeline, "").failed(2, &[why]);
    }
    folder.write("s/order.json", json!({"$ref": "parts/money.json"}).to_string());
    folder.write("s/units.json", json!({"$ref": "order.json"}).to_string()).run(&pipeline, "").failed(2, &["cycle"]);
    folder.write("s/order.json", json!({"allOf": [{"$ref": "a.json"}, {"$ref": "parts/money.json"}]}).to_string());
    folder.write("s/parts/money.json", json!({"$ref": "a.json"}).to_string());
    folder.write("s/a.json", "{}").write("s/parts/a.json", "false").run(&pipeline, "").failed(2, &["also stands for"]);
}

#[test]
fn a_file_is_known_for_a_json_schema_by_its_keywords() {
    let folder = Folder::new();
    folder.write("s.json", json!({"$defs": {"Node": {"type": "object"}}, "$ref": "#/$defs/Node"}).to_string());
    output(&folder, "registry add s s.json");
    folder.write("s.json", "{\n\"minimum\": NaN}");
    ran(&folder, "registry add s s.json").failed(2, &["line 2"]);
}

#[test]
fn a_decoder_validates_only_if_it_is_asked_to() {
    let lines = "{\"id\":1}\n\"text\"\n{}\n";
    let folder = topic(&json!({"required": ["id"]}), lines);
    assert_eq!(output(&folder, "decode out"), lines);
    let decode = json!({"url": REGISTRY, "validate": "true"});
    let pipeline = Pipeline::new().source("framing", "length-prefixed").destination("path", "valid");
    let ran = folder.run(&pipeline.step("jsonschema.decode", decode), folder.read("out"));
    ran.failed(1, &["field id: the property is missing (required)"]);
    assert_eq!(folder.text("valid"), "{\"id\":1}\n\"text\"\n");
}

#[test]
fn values_pass_between_avro_and_json_schema() {
    let line = "{\"price\":12.30,\"day\":\"2024-10-04\",\"code\":\"/w==\",\"raw\":\"dGVzdA==\"}\n";
    let properties = json!({"price": {"type": "number"}, "day": {"type": "string"}, "code": {"contentEncoding": "base64"}, "raw": {"type": "string"}});
    let folder = topic(&json!({"properties": properties}), line);
    let fields = json!([
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "code", "type": "bytes"},
        {"name": "raw", "type": "bytes"},
    ]);
    folder.write("a.avsc", json!({"type": "record", "name": "A", "fields": fields}).to_string());
    output(&folder, "registry add a a.avsc");
    output(&folder, "copy out?framing=length-prefixed avro?framing=length-prefixed --decode --encode a");
    output(&folder, "copy avro?framing=length-prefixed back?framing=length-prefixed --decode --encode s");
    assert_eq!(folder.read("back"), folder.read("out"));
}

/// Copies the JSON `value` of a `property` into the field of another schema. Gives what that prints, or the error.
fn converted(property: &Value, value: &str, file: &str, schema: &str) -> Result<String, String> {
    let folder = topic(&json!({"properties": {"v": property}}), &format!("{{\"v\":{value}}}\n"));
    output(folder.write(file, schema), &format!("registry add t {file}"));
    let copy = ran(&folder, "copy out?framing=length-prefixed to?framing=length-prefixed --decode --encode t");
    if copy.stderr.contains("field v") { Err(copy.stderr.clone()) } else { Ok(output(&folder, "decode to")) }
}

#[test]
fn a_decoded_value_is_converted_by_its_type_or_refused() {
    let (number, string) = (json!({"type": "number"}), json!({"type": "string"}));
    let base64 = json!({"type": "string", "contentEncoding": "base64"});
    let connect = json!({
        "type": "string", "connect.type": "bytes", "title": "org.apache.kafka.connect.data.Decimal",
        "connect.parameters": {"scale": "2"},
    });
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let uuid = "\"123e4567-e89b-12d3-a456-426614174000\"";
    let time = "\"2024-10-04T12:00:00.123Z\"";
    let cases = [
        (&number, "1234567.89", json!("float"), Err("would be rounded")),
        (&number, "123456789012345678.91", json!(["null", "double"]), Err("would be rounded")),
        (&number, "123456789012345678901", json!("double"), Err("would be rounded")),
        (&number, "0.1", json!("float"), Ok("0.1")),
        (&number, "1234567.890", json!(["null", "double"]), Ok("1234567.89")),
        (&number, "6.02e23", json!("double"), Ok("6.02e+23")),
        (&number, "3.0", json!("int"), Ok("3")),
        (&string, "\"test\"", json!("bytes"), Ok("\"dGVzdA==\"")),
        (&base64, "\"test\"", json!("bytes"), Ok("\"test\"")),
        (&base64, "\"_w\"", json!("bytes"), Ok("\"/w==\"")),
        (&connect, "\"MDk=\"", decimal, Ok("\"123.45\"")),
        (&string, uuid, json!({"type": "string", "logicalType": "uuid"}), Ok(uuid)),
        (&string, time, json!(["null", {"type": "long", "logicalType": "timestamp-millis"}]), Ok(time)),
        (&string, "\"B\"", json!(["null", {"type": "enum", "name": "E", "symbols": ["A", "B"]}]), Ok("\"B\"")),
    ];
    for (property, value, target, expected) in cases {
        let avro = json!({"type": "record", "name": "T", "fields": [{"name": "v", "type": target}]});
        let mut schemas = vec![("t.avsc", avro.to_string())];
        if let Some(name @ ("float" | "bytes")) = target.as_str() {
            schemas.push(("t.proto", format!("syntax = \"proto3\"; message T {{ {name} v = 1; }}")));
        }
        for (file, schema) in schemas {
            match (converted(property, value, file, &schema), expected) {
                (Ok(line), Ok(printed)) => assert_eq!(line, format!("{{\"v\":{printed}}}\n"), "{schema}"),
                (Err(error), Err(why)) => assert!(error.contains(why), "{error}"),
                (outcome, _) => panic!("{value} into {schema} gave {outcome:?}"),
            }
        }
    }
}

#[test]
fn a_copy_under_the_same_schema_keeps_every_byte() {
    let holding = |property: Value| json!({"type": "object", "properties": {"in": {"properties": {"v": property}}}});
    let union = json!({"anyOf": [holding(json!({"type": "integer"})), holding(json!({"type": "string"}))]});
    let marked = json!({"type": "string", "format": "byte"});
    let properties = json!({"properties": {"n": {"type": "number"}, "b": {"items": marked}, "u": union}});
    let line = r#"{"n":1.230e1,"b":["test","_w","no!"],"u":{"in":{"v":"12"}},"more":[0.10,"test"]}"#;
    for (schema, line) in [(properties, line), (marked, "\"MTIzNA==\"")] {
        let folder = topic(&schema, &format!("{line}\n"));
        assert_eq!(output(&folder, "decode out"), format!("{line}\n"));
        output(&folder, "copy out?framing=length-prefixed back?framing=length-prefixed --decode --encode s");
        assert_eq!(folder.read("back"), folder.read("out"));
    }
}

#[cfg(feature = "arrow")]
mod tables {
    use schemaduct_serdes::json_schema::Schema;

    use super::*;

    const FRAMES: &str = "out?framing=length-prefixed";

    fn order() -> Value {
        json!({"title": "Order", "type": "object", "required": ["id", "coupon"], "properties": {
            "id": {"type": "integer"},
            "coupon": {"oneOf": [{"type": "null"}, {"type": "string"}]},
            "note": {"type": ["string", "null"]},
            "price": {"type": "number", "multipleOf": 0.01},
            "weight": {"type": "number"},
            "tags": {"type": "object", "additionalProperties": {"type": "boolean"}},
            "lines": {"type": "array", "items": {"allOf": [
                {"type": "object", "properties": {"sku": {"enum": ["a", "b"]}}},
                {"properties": {"count": {"type": "integer", "maximum": u64::MAX}}},
            ]}},
            "either": {"type": ["string", "integer"]},
            "parent": {"$ref": "#"},
        }})
    }

    const ORDERS: &str = r#"{"id":9007199254740993,"coupon":null}
{"id":2,"coupon":"c","price":12.30,"weight":0.1,"tags":{"gift":true},"either":7,"note":null,"more":[1.50],"__rest":1}
{"id":3,"coupon":null,"lines":[{"sku":"a","count":18446744073709551615,"x":{}},{}],"parent":{"id":1e0},"weight":null}
"#;

    #[test]
    fn columns_have_the_types_that_the_schema_gives() {
        let schema = Schema::parse(&order().to_string(), [], &Default::default()).unwrap();
        let bridge = schemaduct_arrow::ValueBridge::new(&schema.value_type(), Default::default()).unwrap();
        let fields = bridge.columns().arrow_schema().fields().iter();
        let columns = fields.map(|field| {
            let kind = field.data_type().to_string();
            let kind = if field.data_type().is_nested() { kind.split('(').next().unwrap() } else { &kind };
            let is_json = field.metadata().contains_key("krabka.json");
            format!(
                "{}{} {}",
                field.name(),
                if field.is_nullable() { "?" } else { "" },
                if is_json { "JSON" } else { kind }
            )
        });
        assert_eq!(
            columns.collect::<Vec<_>>().join(", "),
            "id Int64, coupon? Utf8, note? Utf8, price? Decimal128(38, 2), weight? Float64, tags? Map, lines? List, \
             either? JSON, parent? JSON, __rest? JSON"
        );
    }

    #[test]
    fn a_topic_goes_to_parquet_and_back_with_every_property() {
        let binary = json!({"properties": {"b": {"type": "string", "contentEncoding": "base64"}}});
        let other_roots =
            [(json!({}), "[1,{\"a\":null}]\n"), (json!({"type": "array", "items": {"$ref": "#"}}), "[[]]\n")];
        for (schema, lines) in
            [(order(), ORDERS), (json!({"type": "string"}), "\"a\"\n"), (binary, "{\"b\":\"dGVzdA==\"}\n")]
                .into_iter()
                .chain(other_roots)
        {
            for flag in ["", " --decode"] {
                let folder = topic(&schema, lines);
                output(&folder, &format!("copy {FRAMES} t.parquet{flag}"));
                output(&folder, "copy t.parquet back?framing=length-prefixed");
                assert_eq!(output(&folder, "decode back"), lines);
                assert_eq!(folder.read("back"), folder.read("out"));
            }
        }
    }

    #[test]
    fn kafka_connects_fields_keep_their_order_and_their_decimals() {
        let title = "org.apache.kafka.connect.data.Decimal";
        let decimal = json!({"type": "number", "title": title, "connect.parameters": {"scale": "2"}});
        let schema = json!({"type": "object", "properties": {
            "amount": {"connect.index": 1, "oneOf": [{"type": "null"}, decimal]},
            "id": {"connect.index": 0, "type": "integer"},
        }});
        let folder = topic(&schema, "{\"id\":1,\"amount\":123456789012345678.90}\n");
        output(&folder, &format!("copy {FRAMES} t.parquet"));
        output(&folder, "copy t.parquet back?framing=length-prefixed");
        assert_eq!(folder.read("back"), folder.read("out"));
    }

    #[test]
    fn a_value_that_its_column_would_change_fails_its_record() {
        for (members, why) in [
            (r#""id":"1","coupon":null"#, "field id: expected a number, found a string"),
            (r#""id":1"#, "field coupon: the field is missing"),
            (r#""id":1,"coupon":null,"weight":0.12345678901234567890"#, "would be rounded"),
            (r#""id":1,"coupon":null,"weight":9007199254740993"#, "would be rounded"),
            (r#""id":1,"coupon":null,"price":0.001"#, "field price"),
        ] {
            let folder = topic(&order(), &format!("{{{members}}}\n"));
            ran(&folder, &format!("copy {FRAMES} t.parquet")).failed(1, &[why]);
        }
    }

    #[test]
    fn rows_are_validated_for_a_subject() {
        let folder = topic(&order(), ORDERS);
        output(&folder, &format!("copy {FRAMES} t.parquet"));
        ran(&folder, "copy t.parquet?subject=s back?framing=length-prefixed")
            .failed(1, &["parent.coupon", "(required)"]);
    }
}
