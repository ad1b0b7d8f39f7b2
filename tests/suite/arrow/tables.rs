//! Which rows share a table, and what comes back from it.

use std::fs::{self, File};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use schemaduct_registry_client::{Format, Schema, SchemaSource};
use schemaduct_registry_server::Store;
use serde_json::{Value, json};

use crate::support::{Folder, Ran, length_prefixed};

const FRAMES: &str = "file:-?framing=length-prefixed";

/// A folder with a registry.
pub(super) struct Lake {
    pub(super) folder: Folder,
    store: Store,
}

type Encode = dyn Fn(&[u8], &mut Vec<u8>);

/// Makes the frames of one schema from JSON.
pub(super) struct Producer {
    prefix: Vec<u8>,
    encode: Box<Encode>,
}

impl Lake {
    pub(super) fn new() -> Self {
        let folder = Folder::new();
        Self { store: Store::open(folder.path("registry.db")).unwrap(), folder }
    }

    /// Registers a schema under a subject of its own, and returns its ID.
    pub(super) fn register(&self, subject: &str, format: Format, text: &str) -> u32 {
        self.store.register(subject, &Schema::new(format, text)).unwrap().id.number().unwrap() as u32
    }

    pub(super) fn avro(&self, subject: &str, schema: Value) -> Producer {
        let id = self.register(subject, Format::Avro, &schema.to_string());
        let schema = schemaduct_avro::Schema::parse(&schema.to_string(), [], &Default::default()).unwrap();
        let options = schemaduct_avro::EncodeOptions { bare_root_bytes: true, ..Default::default() };
        let plan = schemaduct_avro::EncodePlan::new(&schema, options);
        let encode =
            move |json: &[u8], out: &mut Vec<u8>| plan.encode_json(json, out, &mut Default::default()).unwrap();
        Producer { prefix: [&[0], &id.to_be_bytes()[..]].concat(), encode: Box::new(encode) }
    }

    /// The first message of a proto3 file.
    pub(super) fn protobuf(&self, subject: &str, messages: &str) -> Producer {
        let imports =
            ["timestamp", "duration", "struct"].map(|file| format!("import 'google/protobuf/{file}.proto';")).concat();
        let text = format!("syntax = 'proto3'; {imports} {messages}");
        let id = self.register(subject, Format::Protobuf, &text);
        let schema = schemaduct_protobuf::Schema::compile("m.proto", &text, &[], &Default::default()).unwrap();
        let plan =
            schemaduct_protobuf::Plan::new(&schema, &schema.message_at(&[0]).unwrap(), Default::default()).unwrap();
        let encode =
            move |json: &[u8], out: &mut Vec<u8>| plan.encode_json(json, out, &mut Default::default()).unwrap();
        Producer { prefix: [&[0], &id.to_be_bytes()[..], &[0]].concat(), encode: Box::new(encode) }
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.folder.schemaduct(arguments).args(["--registry", "embedded:registry.db"]))
    }

    /// Sends records, each a topic and a frame, through `steps` to a table with these settings.
    fn send(&self, records: &[(&str, Option<Vec<u8>>)], steps: Value, settings: Value) -> Ran {
        let line = |(topic, frame): &(&str, Option<Vec<u8>>)| {
            let after = frame.as_ref().map(|frame| base64_simd::STANDARD.encode_to_string(frame));
            let metadata = json!({"opencdc.collection": topic});
            let payload = json!({"before": null, "after": after});
            let record =
                json!({"position": "", "operation": "create", "metadata": metadata, "key": null, "payload": payload});
            format!("{record}\n")
        };
        let mut steps = steps.as_array().cloned().unwrap();
        steps.iter_mut().zip(0..).for_each(|(step, n)| step["id"] = format!("step{n}").into());
        let connectors = json!([
            {"id": "in", "type": "source", "plugin": "builtin:file", "settings": {"path": "in", "format": "dead-letter"}},
            {"id": "out", "type": "destination", "plugin": "builtin:arrow", "settings": settings},
        ]);
        let pipelines =
            json!({"version": "2.2", "pipelines": [{"id": "p", "connectors": connectors, "processors": steps}]});
        self.folder.write("in", String::from_iter(records.iter().map(line))).write("p.yaml", pipelines.to_string());
        self.run(&["run", "p.yaml", "--drain", "--from-start"])
    }

    /// Writes frames of one topic to the directory `path`, and returns its files' rows.
    #[track_caller]
    fn write(&self, frames: &[Vec<u8>], steps: Value, path: &str) -> Vec<RecordBatch> {
        let records = Vec::from_iter(frames.iter().map(|frame| ("t", Some(frame.clone()))));
        self.send(&records, steps, json!({"path": table(path)})).succeeded();
        self.files(path)
    }

    /// The rows of each file in a directory, in the order of their first rows.
    fn files(&self, path: &str) -> Vec<RecordBatch> {
        let rows = |path| {
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
            reader.with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap()
        };
        let mut files = Vec::from_iter(
            fs::read_dir(self.folder.path(&table(path))).unwrap().map(|file| rows(file.unwrap().path())),
        );
        files.sort_by_key(|rows| rows["__sequence"].as_primitive::<Int64Type>().value(0));
        files
    }

    #[track_caller]
    fn assert_gives(&self, path: &str, frames: &[Vec<u8>]) {
        let given = self.run(&["copy", &table(path), FRAMES]).succeeded().stdout.clone();
        assert!(given == length_prefixed(frames), "{path} gives {given:?}");
    }

    #[track_caller]
    pub(super) fn json(&self, arguments: &[&str]) -> Vec<Value> {
        let ran = self.run(arguments);
        ran.succeeded()
            .stdout
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| serde_json::from_slice(line).unwrap())
            .collect()
    }
}

impl Producer {
    pub(super) fn frame(&self, value: Value) -> Vec<u8> {
        let mut frame = self.prefix.clone();
        (self.encode)(value.to_string().as_bytes(), &mut frame);
        frame
    }
}

/// The URL of the directory called `name`, which may be followed by settings.
fn table(name: &str) -> String {
    name.split_once('?').map_or(format!("{name}/"), |(name, settings)| format!("{name}/?{settings}"))
}

/// A record whose fields are the members of `fields`.
pub(super) fn record(name: &str, fields: Value) -> Value {
    let fields = fields.as_object().unwrap().iter().map(|(name, of)| json!({"name": name, "type": of}));
    json!({"type": "record", "name": name, "fields": Value::from_iter(fields)})
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

pub(super) fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn enumeration(symbols: &[&str]) -> Value {
    json!({"type": "enum", "name": "E", "symbols": symbols})
}

fn step(plugin: &str, settings: Value) -> Value {
    json!({"plugin": plugin, "settings": settings})
}

/// The name and type of each column of the payload.
fn columns(rows: &RecordBatch) -> Vec<String> {
    let payload = rows.schema_ref().fields().iter().filter(|field| !field.name().starts_with("__"));
    payload.map(|field| format!("{} {}", field.name(), field.data_type())).collect()
}

#[test]
fn a_row_joins_other_columns_only_if_it_means_the_same_there() {
    let list = |of| json!({"type": "array", "items": of});
    // The type of the table, a value of it, another type, a value of that, and whether that joins.
    let cases = [
        (decimal(20, 2), json!("1.00"), json!("string"), json!("12.30"), false),
        (decimal(20, 2), json!("1.00"), json!("bytes"), json!("AQI="), false),
        (decimal(20, 2), json!("1.00"), decimal(20, 3), json!("1.230"), false),
        (logical("long", "time-micros"), json!("12:00:00"), json!("long"), json!(-1), false),
        (json!("long"), json!(1), logical("long", "timestamp-millis"), json!("1970-01-01T00:00:01Z"), false),
        (json!("string"), json!("a"), json!("bytes"), json!("Yg=="), false),
        (json!("double"), json!(0.5), json!("long"), json!(i64::MAX), false),
        (json!("long"), json!(1), json!(["null", "long"]), json!(null), false),
        (enumeration(&["A"]), json!("A"), enumeration(&["A", "B"]), json!("B"), false),
        (record("X", json!({"n": "int"})), json!({"n": 1}), record("Y", json!({"n": "int"})), json!({"n": 2}), false),
        (decimal(20, 2), json!("1.00"), decimal(8, 2), json!("12.30"), true),
        (list(json!(["null", "long"])), json!([1]), list(json!("int")), json!([2, 3]), true),
        (enumeration(&["B", "A"]), json!("B"), enumeration(&["A"]), json!("A"), true),
        (json!(["null", "string"]), json!("a"), json!("null"), json!(null), true),
        (json!(["int", "string", "boolean"]), json!(1), json!(["string", "int"]), json!("b"), true),
    ];
    let lake = Lake::new();
    for (n, (new_type, new_value, old_type, old_value, joins)) in cases.into_iter().enumerate() {
        let old = lake.avro(&format!("old{n}"), record("R", json!({"v": old_type})));
        let new = lake.avro(&format!("new{n}"), record("R", json!({"v": new_type})));
        let values = [json!({"v": new_value}), json!({"v": old_value}), json!({"v": new_value})];
        let frames = Vec::from_iter([&new, &old, &new].iter().zip(&values).map(|(of, value)| of.frame(value.clone())));
        let path = format!("t{n}");
        assert_eq!(lake.write(&frames, json!([]), &path).len(), if joins { 1 } else { 2 }, "{old_type} and {new_type}");
        assert_eq!(lake.json(&["copy", &table(&path), "-", "--decode"]), values);
    }
}

#[test]
fn an_added_field_is_never_given_a_value_that_no_record_had() {
    let lake = Lake::new();
    let with = |field: Value| json!({"type": "record", "name": "R", "fields": [{"name": "id", "type": "int"}, field]});
    let old = lake.avro("old", record("R", json!({"id": "int"}))).frame(json!({"id": 2}));
    let defaulted = lake.avro("default", with(json!({"name": "approved", "type": "boolean", "default": true})));
    let frames = [defaulted.frame(json!({"id": 1})), old.clone()];
    assert_eq!(lake.write(&frames, json!([]), "default").len(), 2);
    lake.assert_gives("default", &frames);

    let optional = lake.avro("null", with(json!({"name": "note", "type": ["null", "string"], "default": null})));
    lake.write(&[optional.frame(json!({"id": 1, "note": "x"})), old], json!([]), "null");
    lake.assert_gives("null", &[json!({"id": 1, "note": "x"}), json!({"id": 2})].map(|value| optional.frame(value)));

    // In Protobuf, a field that is not there is zero.
    let old = lake.protobuf("old-proto", "message M { int32 id = 1; }");
    let fields = "int64 id = 1; E e = 2; repeated M all = 3; map<string, bool> m = 4; string s = 5;";
    let new = lake.protobuf("new-proto", &format!("message M {{ {fields} }} enum E {{ ZERO = 0; LESS = -1; }}"));
    lake.write(&[new.frame(json!({"e": "LESS"})), old.frame(json!({"id": 2}))], json!([]), "zero");
    lake.assert_gives("zero", &[json!({"e": "LESS"}), json!({"id": 2})].map(|value| new.frame(value)));
}

#[test]
fn topics_and_record_types_are_never_merged_and_a_tombstone_is_null_in_its_own_topic() {
    let lake = Lake::new();
    let order = lake.avro("orders", record("orders.Value", json!({"id": "int", "total": decimal(8, 2)})));
    let refund = lake.avro("refunds", record("refunds.Value", json!({"id": "int", "total": decimal(8, 2)})));
    let frame = |of: &Producer, id| Some(of.frame(json!({"id": id, "total": "1.50"})));
    let records = [
        ("orders", None),
        ("refunds", frame(&refund, 1)),
        ("orders", frame(&order, 2)),
        ("copies", frame(&order, 3)),
        ("orders", None),
        ("refunds", frame(&order, 4)),
        ("empty", None),
    ];
    lake.send(&records, json!([]), json!({"path": table("t")})).succeeded();
    let outline = |rows: &RecordBatch| {
        let topics = Vec::from_iter(rows["__topic"].as_string::<i32>().iter().flatten()).join(" ");
        (topics, ["id", "total"].map(|name| rows.column_by_name(name).map(|column| column.null_count())))
    };
    let wanted = [
        ("orders orders orders", Some(2)),
        ("refunds", Some(0)),
        ("copies", Some(0)),
        ("refunds", Some(0)),
        ("empty", None),
    ];
    assert_eq!(
        Vec::from_iter(lake.files("t").iter().map(outline)),
        wanted.map(|(topics, nulls)| (topics.into(), [nulls; 2]))
    );

    let back = lake.json(&["copy", &table("t"), "file:-?framing=lines&sdk.record.format=opencdc/json"]);
    let back = back.iter().map(|record| {
        let frame = record["payload"]["after"].as_str().map(|text| base64_simd::STANDARD.decode_to_vec(text).unwrap());
        (record["metadata"]["opencdc.collection"].as_str().unwrap(), frame)
    });
    assert_eq!(Vec::from_iter(back), records);
}

#[test]
fn envelopes_come_back_with_their_offsets_and_in_their_order() {
    let lake = Lake::new();
    let text = lake.avro("text", record("R", json!({"v": "string"})));
    let number = lake.avro("number", record("R", json!({"v": "long"})));
    let values = [text.frame(json!({"v": "10"})), number.frame(json!({"v": 5})), text.frame(json!({"v": "20"}))];
    let envelope = |offset: usize, key| {
        let value = values.get(offset - 1000).map(|frame| base64_simd::STANDARD.encode_to_string(frame));
        let mut envelope = json!({"key": key, "partition": 3, "offset": offset, "timestamp": 7});
        let member = if value.is_some() { "valueBase64" } else { "value" };
        envelope[member] = value.into();
        format!("{envelope}\n")
    };
    lake.folder.write(
        "in.jsonl",
        String::from_iter((1000..).zip(["bob", "cy", "bob", "cy"]).map(|(n, key)| envelope(n, key))),
    );
    lake.run(&["copy", "in.jsonl", "lake/t.parquet", "--envelope"]).succeeded();
    let offsets =
        lake.files("lake").into_iter().map(|rows| rows["__offset"].as_primitive::<Int64Type>().values().to_vec());
    assert_eq!(offsets.flatten().sum::<i64>(), 4006);

    let back = lake.json(&["copy", &table("lake"), "-", "--envelope", "--decode"]);
    let back = back.iter().map(|envelope| json!([envelope["offset"], envelope["key"], envelope["value"]["v"]]));
    assert_eq!(
        Value::from_iter(back),
        json!([[1000, "bob", "10"], [1001, "cy", 5], [1002, "bob", "20"], [1003, "cy", null]])
    );
    lake.run(&["copy", "lake/t.parquet", FRAMES]).failed(0, &["lake/t.2.parquet is not read"]);
}

#[test]
fn nanoseconds_are_kept_beside_a_column_of_microseconds() {
    let lake = Lake::new();
    let time = "google.protobuf.Timestamp";
    let text =
        format!("message M {{ {time} at = 1; repeated I items = 2; }} message I {{ map<int32, {time}> by = 1; }}");
    let producer = lake.protobuf("times", &text);
    let at = |fraction| format!("1969-12-31T23:59:59.{fraction}Z");
    let frames = [
        json!({"at": at("000000007"), "items": [{"by": {"1": at("5")}}, {}, {"by": {"2": at("999999999"), "3": at("000001001")}}]}),
        json!({}),
        json!({"at": "9999-12-31T23:59:59.999999999Z", "items": [{"by": {"4": at("000000004")}}]}),
    ]
    .map(|value| producer.frame(value));
    let decode = step("protobuf.decode", json!({}));
    let narrow = step("field.exclude", json!({"fields": ".Payload.After.nothing"}));
    for (path, steps) in [("raw", json!([])), ("decoded", json!([decode])), ("narrowed", json!([decode, narrow]))] {
        let rows = &lake.write(&frames, steps, path)[0];
        assert_eq!(rows["at"].as_primitive::<TimestampMicrosecondType>().value(0), -1_000_000);
        assert_eq!(rows["__nanos__at"].as_primitive::<Int16Type>().values()[..], [7, 0, 999]);
        lake.assert_gives(&format!("{path}?subject=times&message=M"), &frames);
    }
}

#[test]
fn an_id_is_used_only_if_it_names_the_schema_of_the_file() {
    let (own, other) = (Lake::new(), Lake::new());
    let order = own.avro("orders", record("Order", json!({"amount": "double"})));
    other.avro("refunds", record("Refund", json!({"amount": "float"})));
    own.write(&[order.frame(json!({"amount": 1_234_567.89}))], json!([]), "t");
    let table = own.folder.path(&table("t")).display().to_string();
    other.run(&["copy", &table, FRAMES]).failed(1, &["schema ID 1 of another registry"]);
    other
        .run(&["copy", &format!("{table}?subject=refunds"), FRAMES])
        .failed(1, &["row 1, column amount", "32-bit float"]);
    assert_eq!(other.json(&["copy", &table, "-", "--decode"]), [json!({"amount": 1_234_567.89})]);

    // A file of the first version carries no schema, so its columns are compared.
    let released = crate::support::repository("tests/released/0.1.0/avro.parquet");
    other.run(&["copy", released.to_str().unwrap(), FRAMES]).failed(1, &["schema ID 1 of another registry"]);
}

#[test]
fn a_row_that_does_not_fit_its_subject_fails_and_is_no_tombstone() {
    let lake = Lake::new();
    lake.avro("narrow", record("R", json!({"n": "int"})));
    let wide = lake.avro("wide", record("R", json!({"n": "long"})));
    lake.write(&[1, 99_999_999_999_i64].map(|n| wide.frame(json!({"n": n}))), json!([]), "t");
    let ran = lake.run(&["copy", &table("t?subject=narrow"), "-", "--decode", "--envelope"]);
    ran.failed(1, &["row 2, column n", "99999999999 is out of range"]);
    assert_eq!(serde_json::from_slice::<Value>(&ran.stdout).unwrap()["value"], json!({"n": 1}));
}

#[test]
fn decoded_records_keep_the_columns_of_their_schema() {
    let lake = Lake::new();
    let row = record(
        "Row",
        json!({
            "paid": ["null", decimal(8, 2)], "days": {"type": "array", "items": logical("int", "date")},
            "either": ["int", "long", "bytes", "string"], "secret": "string",
        }),
    );
    let source = record("Source", json!({"table": "string"}));
    let event =
        record("Event", json!({"before": ["null", row], "after": ["null", "Row"], "source": source, "op": "string"}));
    let producer = lake.avro("events", event);
    let values = [json!(1), json!({"long": 1}), json!({"bytes": "AQ=="}), json!("x")];
    let values = values.map(|either| json!({"paid": null, "days": [], "either": either, "secret": "s"}));
    let frames =
        values.clone().map(|after| producer.frame(json!({"after": after, "source": {"table": "t"}, "op": "c"})));

    let decode = step("avro.decode", json!({}));
    assert_eq!(lake.write(&frames, json!([decode]), "decoded"), lake.write(&frames, json!([]), "raw"));
    lake.assert_gives("decoded", &frames);

    let unwrap = step("unwrap.debezium", json!({}));
    let exclude = step("field.exclude", json!({"fields": ".Payload.After.secret"}));
    let rows = &lake.write(&frames, json!([decode, unwrap, exclude]), "narrowed")[0];
    assert_eq!(columns(rows)[..2], ["paid Decimal128(8, 2)", "days List(non-null Date32, field: 'element')"]);
    assert!(rows.column_by_name("secret").is_none());
    let branches =
        rows["either"].as_struct().columns().iter().map(|branch| (0..4).position(|row| branch.is_valid(row)));
    assert_eq!(Vec::from_iter(branches), [0, 1, 2, 3].map(Some));
}

#[test]
fn after_a_mapping_the_schema_is_given_or_inferred() {
    let lake = Lake::new();
    let producer = lake.avro("in", record("R", json!({"paid": decimal(8, 2), "note": ["null", "string"]})));
    let wanted = lake.avro("out", record("Out", json!({"total": decimal(12, 3), "note": ["null", "string"]})));
    let records =
        [json!(null), json!("x")].map(|note| ("t", Some(producer.frame(json!({"paid": "12.30", "note": note})))));
    let mapping = json!({"mapping": "root.total = this.paid\nroot.note = this.note"});
    let steps = json!([step("avro.decode", json!({})), step("mapping", mapping)]);

    lake.send(&records, steps.clone(), json!({"path": table("given"), "subject": "out"})).succeeded();
    lake.assert_gives(
        "given",
        &[json!(null), json!("x")].map(|note| wanted.frame(json!({"total": "12.3", "note": note}))),
    );

    lake.send(&records, steps, json!({"path": table("inferred")})).succeeded();
    let files = lake.files("inferred");
    assert!(matches!(files[0]["total"].data_type(), DataType::Decimal128(_, 2)), "{:?}", columns(&files[0]));
    let back = lake.json(&["copy", &table("inferred"), "-"]);
    assert_eq!(back, [json!(null), json!("x")].map(|note| json!({"total": "12.30", "note": note})));
}

#[test]
fn frames_are_converted_to_the_subject_that_is_given() {
    let lake = Lake::new();
    let wanted = lake.avro("out", record("Out", json!({"n": "int", "v": "bytes"})));
    let avro = lake.avro("avro", record("R", json!({"v": "string", "n": "long"})));
    let protobuf = lake.protobuf("protobuf", "message M { int64 n = 1; string v = 2; }");
    let value = |n: i64| json!({"n": n, "v": "test"});
    lake.folder
        .write("in", length_prefixed([avro.frame(value(1)), protobuf.frame(value(2)), avro.frame(value(1 << 40))]));
    lake.run(&["copy", "in?framing=length-prefixed", &table("t?subject=out"), "--decode"])
        .failed(1, &["record 3", "field n", "out of range"]);
    lake.assert_gives("t", &[1, 2].map(|n| wanted.frame(json!({"n": n, "v": "dGVzdA=="}))));
}

#[test]
fn a_value_for_which_no_table_can_be_inferred_fails_alone() {
    let folder = Folder::new();
    let deep = format!("{}1{}", "[".repeat(70), "]".repeat(70));
    let lines =
        [r#"{"a":0.5}"#, &format!(r#"{{"a":1.5,"b":{deep}}}"#), r#"{"a":0.12345678901234567890123}"#, r#"{"a":2.5}"#];
    let pipeline = json!({
        "id": "p",
        "connectors": [
            {"id": "in", "type": "source", "plugin": "builtin:file", "settings": {"path": "in", "follow": false}},
            {"id": "out", "type": "destination", "plugin": "builtin:arrow", "settings": {"path": "t.arrow"}},
        ],
        "processors": [{"id": "parse", "plugin": "json.decode", "settings": {"field": ".Payload.After"}}],
        "dead-letter-queue": {"plugin": "builtin:file", "settings": {"path": "dead"}, "window-size": 0},
    });
    folder
        .write("in", lines.join("\n") + "\n")
        .write("p.yaml", json!({"version": "2.2", "pipelines": [pipeline]}).to_string());
    Ran::of(&mut folder.schemaduct(&["run", "p.yaml"])).succeeded();
    let back = Ran::of(&mut folder.schemaduct(&["copy", "t.arrow", "-"]));
    assert_eq!(String::from_utf8_lossy(&back.succeeded().stdout), format!("{}\n{}\n", lines[0], lines[3]));
    let dead = fs::read_to_string(folder.path("dead")).unwrap();
    assert!(dead.lines().count() == 2 && dead.contains("nested 71 deep"), "{dead}");
}

#[test]
fn decoded_rows_have_the_form_of_unions_that_is_asked_for() {
    let lake = Lake::new();
    let producer = lake.avro("in", record("R", json!({"n": ["null", "int"]})));
    lake.write(&[producer.frame(json!({"n": 1}))], json!([]), "t");
    assert_eq!(lake.json(&["copy", &table("t"), "-", "--decode", "--unions", "wrapped"]), [json!({"n": {"int": 1}})]);
}

#[test]
fn a_protobuf_value_that_holds_null_stays_apart_from_an_unset_one() {
    let lake = Lake::new();
    let producer = lake.protobuf("in", "message M { google.protobuf.Value v = 1; int32 n = 2; }");
    let steps =
        json!([step("protobuf.decode", json!({})), step("field.exclude", json!({"fields": ".Payload.After.n"}))]);
    let rows = &lake.write(&[json!({"v": null}), json!({})].map(|value| producer.frame(value)), steps, "t")[0];
    assert_eq!(Vec::from_iter(rows["v"].as_string::<i32>()), [Some("null"), None]);
}

#[test]
fn a_container_needs_no_registry() {
    let folder = Folder::new();
    let lines = "{\"paid\":\"12.30\",\"tags\":[]}\n{\"paid\":null,\"tags\":[\"a\"]}\n";
    let schema = record("R", json!({"paid": ["null", decimal(8, 2)], "tags": {"type": "array", "items": "string"}}));
    folder.write("r.avsc", schema.to_string()).write("in.jsonl", lines);
    let copy = |from, to| Ran::of(&mut folder.schemaduct(&["copy", from, to]));
    copy("in.jsonl", "in.avro?schema.path=r.avsc").succeeded();
    copy("in.avro", "t.parquet").succeeded();
    assert_eq!(copy("t.parquet", "-").succeeded().stdout, lines.as_bytes());
    folder.write("frames", length_prefixed([[0, 0, 0, 0, 1, 2]]));
    copy("frames?framing=length-prefixed", "u.parquet").failed(1, &["no schema registry is named"]);
}

#[test]
fn every_avro_type_has_a_table() {
    let lake = Lake::new();
    let events = json!(["null", record("Created", json!({"id": "int"})), record("Deleted", json!({}))]);
    let deep = (0..70)
        .fold((json!("int"), json!(1)), |(of, value), _| (json!({"type": "array", "items": of}), json!([value])));
    let nothing = json!({"a": "null", "b": ["null"], "c": {"type": "array", "items": "null"}, "d": {"type": "fixed", "name": "F", "size": 0}});
    let cases = [
        (events, vec![json!({"Created": {"id": 1}}), json!({"Deleted": {}}), json!({"null": null})]),
        (json!("string"), vec![json!("a")]),
        (json!("bytes"), vec![json!("AQI="), json!("")]),
        (record("Nothing", nothing), vec![json!({"a": null, "b": null, "c": [null, null], "d": ""})]),
        (record("Empty", json!({})), vec![json!({})]),
        (record("Deep", json!({"v": deep.0})), vec![json!({"v": deep.1})]),
    ];
    for (n, (schema, values)) in cases.into_iter().enumerate() {
        let (path, producer) = (format!("t{n}"), lake.avro(&format!("s{n}"), schema));
        let frames = Vec::from_iter(values.into_iter().map(|value| producer.frame(value)));
        lake.write(&frames, json!([]), &path);
        lake.assert_gives(&path, &frames);
    }
}

#[test]
fn interleaved_schemas_get_one_file_each() {
    let lake = Lake::new();
    let producers =
        Vec::from_iter((0..70).map(|n| lake.avro(&format!("s{n}"), record(&format!("R{n}"), json!({"n": "int"})))));
    let frames = Vec::from_iter((0..20_000).map(|n| producers[n * 11 % 70].frame(json!({"n": n}))));
    assert_eq!(lake.write(&frames, json!([]), "t").len(), 70);
    lake.assert_gives("t", &frames);
}

#[test]
fn more_schemas_than_open_files_keep_their_order() {
    let lake = Lake::new();
    let producers =
        Vec::from_iter((0..300).map(|n| lake.avro(&format!("s{n}"), record(&format!("R{n}"), json!({"n": "int"})))));
    let frames = Vec::from_iter((0..450).map(|n| producers[n % 300].frame(json!({"n": n}))));
    lake.folder.write("in", length_prefixed(&frames));
    lake.run(&["copy", "in?framing=length-prefixed", "t/t.arrow"]).succeeded();
    lake.assert_gives("t", &frames);
}
