//! Values that pass from one schema to another, through a decoding step and an encoding step.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use schemaduct_avro_decode::AvroDecode;
use schemaduct_avro_encode::AvroEncode;
use schemaduct_mapping::MappingProcessor;
use schemaduct_protobuf_decode::ProtobufDecode;
use schemaduct_protobuf_encode::ProtobufEncode;
use schemaduct_registry_client::{self as registry, MemorySource, SchemaSource};
use schemaduct_sdk::{Batch, Context, OwnedData, Part, Processor, Record, Settings};
use serde_json::json;

use crate::model::{Format, Schema, Value};
use crate::support::{Folder, Pipeline, Ran};

const VALUES: usize = 12;

/// Each kind of value, with the kinds that docs/conversions.md says it goes into.
const CONVERSIONS: [(&str, &[&str]); 11] = [
    ("Bool", &["Bool"]),
    ("Int", &["Int", "Float", "Double", "Decimal", "Time", "Symbol"]),
    ("Float", &["Int", "Float", "Double", "Decimal"]),
    ("Double", &["Int", "Float", "Double", "Decimal"]),
    ("Decimal", &["Int", "Float", "Double", "Decimal", "String"]),
    ("String", &["Int", "Float", "Double", "Decimal", "String", "Bytes", "Symbol", "Uuid", "Time"]),
    ("Bytes", &["String", "Bytes"]),
    ("Symbol", &["String", "Symbol"]),
    ("Uuid", &["String", "Uuid"]),
    ("Time", &["String", "Time"]),
    ("Null", &["Null"]),
];

/// What becomes of each value, or the message with which its record fails. With `is_mapped`, a mapping between the two
/// steps moves each field into a new object.
fn convert(from: &Schema, to: &Schema, values: &[Value], is_mapped: bool) -> Vec<Result<Value, String>> {
    fn run<P: Processor>(batch: &mut Batch, context: &Context, settings: &[(&str, &str)]) {
        P::open(&P::Settings::from_pairs(settings.iter().copied()).unwrap(), context).unwrap().process(batch).unwrap();
    }
    let schemas = Arc::new(MemorySource::new());
    for (subject, schema) in [("from", from), ("to", to)] {
        let format = if schema.format == Format::Avro { registry::Format::Avro } else { registry::Format::Protobuf };
        schemas.register(subject, &registry::Schema::new(format, schema.text())).unwrap();
    }
    let context = Context::from_schemas(schemas);
    let frames = values.iter().map(|value| [from.frame_header(1), from.write(value)].concat());
    let mut batch = Batch::from_iter(frames.map(|frame| Record { after: OwnedData::Raw(frame), ..Record::default() }));
    match from.format {
        Format::Avro => run::<AvroDecode>(&mut batch, &context, &[]),
        Format::Protobuf => run::<ProtobufDecode>(&mut batch, &context, &[]),
    }
    assert_eq!(batch.rows().find_map(|row| Some(row.failure()?.message.to_string())), None, "{}", from.text());
    if is_mapped {
        let moves: Vec<_> = from.fields.iter().map(|(name, _)| format!("root.{name} = this.{name}")).collect();
        run::<MappingProcessor>(&mut batch, &context, &[("mapping", &moves.join("\n"))]);
    }
    let settings = [("schema.strategy", "preRegistered"), ("schema.preRegistered.subject", "to")];
    match to.format {
        Format::Avro => run::<AvroEncode>(&mut batch, &context, &settings),
        Format::Protobuf => run::<ProtobufEncode>(&mut batch, &context, &settings),
    }
    let results = batch.rows().map(|row| match row.failure() {
        Some(failure) => Err(failure.message.to_string()),
        None => Ok(to.read(&row.data(Part::After).bytes().unwrap()[to.frame_header(0).len()..])),
    });
    results.collect()
}

/// Counts the single values in `before` by their kinds and by the kinds that they have in `after`.
fn count_kinds(before: &Value, after: &Value, counts: &mut BTreeMap<[String; 2], usize>) {
    match (before, after) {
        (Value::Branch(_, before), _) => count_kinds(before, after, counts),
        (_, Value::Branch(_, after) | Value::Unset(after)) => count_kinds(before, after, counts),
        (Value::List(before), Value::List(after)) => {
            before.iter().zip(after).for_each(|(before, after)| count_kinds(before, after, counts));
        }
        (Value::Object(before), Value::Object(after)) => {
            before.iter().zip(after).for_each(|((_, before), (_, after))| count_kinds(before, after, counts));
        }
        _ => {
            let kind = |value| format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect();
            *counts.entry([before, after].map(kind)).or_default() += 1;
        }
    }
}

#[test]
fn a_value_keeps_its_meaning_in_a_related_schema_or_fails_its_record() {
    const PAIRS: usize = 1500;
    let (mut counts, mut wrong, mut seed) = (BTreeMap::new(), Vec::new(), 0);
    for (from_format, to_format) in
        [Format::Avro, Format::Protobuf].map(|from| [(from, Format::Avro), (from, Format::Protobuf)]).concat()
    {
        let mut refused = 0;
        for _ in 0..PAIRS {
            seed += 1;
            let rng = &mut Rng::with_seed(seed);
            let from = Schema::random(rng, from_format);
            let (to, values) = (from.related(rng, to_format), [(); VALUES].map(|()| from.value(rng)));
            for (before, after) in values.iter().zip(convert(&from, &to, &values, seed % 3 == 0)) {
                let is_right = match &after {
                    Ok(after) => before.is_kept_by(after),
                    Err(why) => why.contains("field "),
                };
                if !is_right {
                    wrong.push(format!(
                        "seed {seed}: {before:?}\nbecame {after:?}\nfrom {}\nto {}",
                        from.text(),
                        to.text()
                    ));
                }
                match &after {
                    Ok(after) => count_kinds(before, after, &mut counts),
                    Err(_) => refused += 1,
                }
            }
        }
        let percent = 100 * refused / (PAIRS * VALUES);
        if !(20..60).contains(&percent) {
            wrong.push(format!("{from_format:?} to {to_format:?}: {percent}% of the records are refused"));
        }
    }
    for (from, targets) in CONVERSIONS {
        for &to in targets {
            let count = counts.get(&[from, to].map(String::from)).copied().unwrap_or(0);
            if count < if from == to { 200 } else { 3 } {
                wrong.push(format!("only {count} conversions from {from} to {to}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_value_comes_back_unchanged_in_its_own_schema() {
    for (seed, format) in (0..600).zip([Format::Avro, Format::Protobuf].into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let schema = Schema::random(rng, format);
        let values = [(); VALUES].map(|()| schema.value(rng));
        for (before, after) in values.iter().zip(convert(&schema, &schema, &values, seed % 3 == 0)) {
            let context = format!("seed {seed}: {before:?}\nbecame {after:?}\nin {}", schema.text());
            let after = after.expect(&context);
            // Protobuf leaves zeros off the wire, which the model shows.
            let is_same = format == Format::Protobuf || format!("{before:?}") == format!("{after:?}");
            assert!(is_same && before.is_kept_by(&after), "{context}");
        }
    }
}

/// The schema of a record or message whose one field `v` has this type. Avro's are in JSON, with single quotes.
fn holder(field_type: &str) -> (&'static str, String) {
    if field_type.starts_with(['\'', '{', '[']) {
        let record = format!("{{'type':'record','name':'R','fields':[{{'name':'v','type':{field_type}}}]}}");
        return ("avro", record.replace('\'', "\""));
    }
    let file = field_type.to_lowercase().replace('.', "/");
    let import = if file.contains('/') { format!("import '{file}.proto';") } else { String::new() };
    let status = "enum Status { STATUS_UNSPECIFIED = 0; STATUS_NEW = 1; }";
    ("protobuf", format!("syntax = 'proto3'; {import} message R {{ {field_type} v = 1; }} {status}"))
}

fn copy(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&["copy"]).args(line.split(' ')).env("SCHEMADUCT_REGISTRY", "embedded:r.db"))
}

/// Writes `json` in a field of the type `from`, and copies it to one of the type `to`.
fn copied(from: &str, json: &str, to: &str) -> (Folder, Ran) {
    let folder = Folder::new();
    for (subject, (format, text)) in [("from", holder(from)), ("to", holder(to))] {
        let arguments = ["registry", "add", subject, "schema", "--type", format, "--registry", "embedded:r.db"];
        Ran::of(&mut folder.write("schema", text).schemaduct(&arguments)).succeeded();
    }
    folder.write("in", format!("{{'v':{json}}}\n").replace('\'', "\""));
    copy(&folder, "in first?framing=base64 --encode from").succeeded();
    let ran = copy(&folder, "first?framing=base64 second?framing=base64 --decode --encode to");
    (folder, ran)
}

#[track_caller]
fn converts(from: &str, json: &str, to: &str, printed: &str) {
    let (folder, ran) = copied(from, json, to);
    ran.succeeded();
    let output = copy(&folder, "second?framing=base64 - --decode").succeeded().stdout.clone();
    assert_eq!(
        String::from_utf8(output).unwrap(),
        format!("{{'v':{printed}}}\n").replace('\'', "\""),
        "{from} to {to}"
    );
}

#[track_caller]
fn converts_both_ways(one: &str, json: &str, other: &str, printed: &str) {
    converts(one, json, other, printed);
    converts(other, printed, one, json);
}

#[track_caller]
fn refuses(from: &str, json: &str, to: &str, why: &str) {
    copied(from, json, to).1.failed(1, &["field v", why]);
}

fn logical(base: &str, name: &str) -> String {
    format!("{{'type':'{base}','logicalType':'{name}'}}")
}

const DECIMAL: &str = "{'type':'bytes','logicalType':'decimal','precision':8,'scale':2}";
const STATUS: &str = "{'type':'enum','name':'Status','symbols':['PAID','NEW']}";

#[test]
fn a_decoded_string_is_not_base64() {
    converts_both_ways("'string'", "'test'", "'bytes'", "'dGVzdA=='");
    converts_both_ways("string", "'test'", "bytes", "'dGVzdA=='");
    refuses("'bytes'", "'/w=='", "string", "expected a string, found bytes: they are not UTF-8");
    refuses(DECIMAL, "'1234'", "bytes", "expected bytes, found a decimal");
    refuses(STATUS, "'PAID'", "'bytes'", "expected bytes, found an enum symbol");
}

#[test]
fn a_time_keeps_its_instant_in_another_unit() {
    let [millis, micros, nanos] =
        ["millis", "micros", "nanos"].map(|unit| logical("long", &format!("timestamp-{unit}")));
    converts_both_ways(&millis, "253402300800000", &micros, "253402300800000000");
    refuses(&millis, "253402300800000", &nanos, "out of range for 64-bit nanoseconds");
    refuses(&millis, "253402300800000", "google.protobuf.Timestamp", "outside the years 1 to 9999");
    refuses(&millis, "253402300800000", "int64", "expected an integer, found a timestamp");
    refuses(&micros, "1", &millis, "finer than the field's milliseconds");
    refuses(&logical("long", "local-timestamp-millis"), "253402300800000", &millis, "found a local timestamp");
}

#[test]
fn dates_times_decimals_and_symbols_cross_between_the_formats() {
    converts_both_ways(DECIMAL, "'12.30'", "confluent.type.Decimal", "'12.30'");
    converts_both_ways(DECIMAL, "'12.30'", "google.type.Decimal", "{'value':'12.30'}");
    converts_both_ways("confluent.type.Decimal", "'12.30'", "google.type.Decimal", "{'value':'12.30'}");
    let (date, parts) = (logical("int", "date"), "{'year':2024,'month':10,'day':4}");
    converts_both_ways(&date, "'2024-10-04'", "google.type.Date", "'2024-10-04'");
    converts("google.type.Date", parts, &format!("['null',{date}]"), "'2024-10-04'");
    refuses("google.type.Date", "{'month':10,'day':4}", &date, "not a whole date");
    converts_both_ways(&logical("int", "time-millis"), "'12:00:05.250'", "google.type.TimeOfDay", "'12:00:05.250'");
    converts_both_ways(STATUS, "'NEW'", "Status", "'STATUS_NEW'");
}

#[test]
fn a_bad_enum_value_lists_the_symbols() {
    refuses(STATUS, "'PAID'", "Status", "\"PAID\" is not a value of Status, which has STATUS_UNSPECIFIED, STATUS_NEW");
    refuses("string", "'LOST'", STATUS, "\"LOST\" is not a symbol of enum Status, which has PAID, NEW");
    let symbols: Vec<_> = (0..40).map(|n| format!("{}{n}", "LONG_".repeat(500))).collect();
    let (_, ran) = copied("string", "'LOST'", &json!({"type": "enum", "name": "E", "symbols": symbols}).to_string());
    ran.failed(1, &["which has LONG_LONG_", "… (40 in all)"]);
    assert!(ran.stderr.len() < 2000, "{}", ran.stderr);
}

#[test]
fn a_decoded_number_is_never_rounded() {
    converts_both_ways(DECIMAL, "'12.30'", "double", "12.3");
    converts_both_ways("'double'", "0.5", "float", "0.5");
    refuses("'double'", "1234567.89", "float", "expected a float, found a double: 1234567.89 would be rounded");
    refuses("int64", "9007199254740993", "'double'", "the integer 9007199254740993 would be rounded in a 64-bit float");
    refuses("int64", "1234567", DECIMAL, "the integer \"1234567\" does not fit a decimal of precision 8 and scale 2");
    refuses("double", "0.125", DECIMAL, "expected a decimal, found a double");
}

#[test]
fn a_branch_keeps_its_type_and_a_record_its_name() {
    let event = |name| format!("{{'type':'record','name':'{name}','fields':[{{'name':'id','type':'int'}}]}}");
    let union = |one, other| format!("[{},{}]", event(one), event(other));
    let (events, deleted) = (union("a.Created", "a.Deleted"), "{'a.Deleted':{'id':1}}");
    converts(&events, deleted, &union("b.Deleted", "b.Created"), "{'b.Deleted':{'id':1}}");
    converts(&events, deleted, &event("Deleted"), "{'id':1}");
    refuses(&events, deleted, &event("Created"), "found the union's branch \"a.Deleted\"");
    refuses(&events, deleted, &format!("['null',{}]", event("Created")), "has no branch \"a.Deleted\"");
    converts("['int','long']", "{'long':5}", "int32", "5");
    converts("bytes", "'dGVzdA=='", "['string','bytes']", "{'bytes':'dGVzdA=='}");
    let holder = "{'type':'record','name':'H','fields':[{'name':'map','type':{'type':'map','values':'int'}}]}";
    let objects = format!("[{},{{'type':'map','values':'int'}}]", event("Created"));
    converts(&objects, "{'map':{'id':1}}", holder, "{'map':{'id':1}}");
    converts(&objects, "{'map':{'id':1}}", &event("Deleted"), "{'id':1}");
    // A wrapper is no map, and a map is no wrapper.
    let map = "{'type':'map','values':'long'}";
    refuses("['int','long']", "{'long':5}", map, "expected a map");
    refuses(map, "{'long':5}", "['null','long']", "expected an integer, found an object");
}

#[test]
fn a_key_comes_once_and_a_default_takes_the_branch_of_its_own_type() {
    let folder = Folder::new();
    let fields = json!([
        {"name": "v", "type": {"type": "map", "values": "int"}},
        {"name": "d", "type": ["double", "string"], "default": "1.5"},
    ]);
    folder.write("r.avsc", json!({"type": "record", "name": "R", "fields": fields}).to_string());
    let url = "embedded:r.db";
    let settings =
        json!({"url": url, "schema.strategy": "file", "schema.file.path": "r.avsc", "schema.file.subject": "r"});
    let pipeline = Pipeline::new().step("avro.encode", settings).step("avro.decode", json!({"url": url}));
    folder
        .run(&pipeline, "{\"v\":{\"a\":1}}\n{\"v\":{\"a\":1,\"a\":2}}\n")
        .failed(1, &["field v.a: the key appears twice"]);
    assert_eq!(folder.text("out"), "{\"v\":{\"a\":1},\"d\":\"1.5\"}\n");
}

#[test]
fn an_inferred_schema_widens_for_a_finer_decimal_or_time() {
    let big_decimal = logical("bytes", "big-decimal");
    let nanos = "'2024-10-04T12:00:00.000000001Z'";
    let last = "'9999-12-31T23:59:59.999999999Z'";
    let cases = [
        ("google.protobuf.Timestamp", [last, nanos, last], [last, nanos, last]),
        (
            &*big_decimal,
            ["'1.25'", "'1.2345'", "'7.5'"],
            ["'1.25'", "{'record.v_decimal':'1.2345'}", "{'bytes':'7.50'}"],
        ),
        (
            "google.protobuf.Timestamp",
            ["'2024-10-04T12:00:00Z'", nanos, nanos],
            ["'2024-10-04T12:00:00Z'", nanos, nanos],
        ),
    ];
    let lines = |values: [&str; 3]| values.map(|value| format!("{{'v':{value}}}\n")).concat().replace('\'', "\"");
    for (field_type, given, printed) in cases {
        let (folder, (format, text), url) = (Folder::new(), holder(field_type), "embedded:r.db");
        let from_file =
            json!({"url": url, "schema.strategy": "file", "schema.file.path": "s", "schema.file.subject": "s"});
        let pipeline = Pipeline::new()
            .step(&format!("{format}.encode"), from_file)
            .step(&format!("{format}.decode"), json!({"url": url}))
            .step(
                "avro.encode",
                json!({"url": url, "schema.strategy": "autoRegister", "schema.autoRegister.subject": "auto"}),
            )
            .step("avro.decode", json!({"url": url}));
        folder.write("s", text).run(&pipeline, lines(given)).succeeded();
        assert_eq!(folder.text("out"), lines(printed));
    }
}
