//! The registry processors as a library, without the host.

use std::sync::Arc;

use axum::http::StatusCode;
use schemaduct_avro_decode::AvroDecode;
use schemaduct_avro_encode::AvroEncode;
use schemaduct_protobuf_decode::ProtobufDecode;
use schemaduct_protobuf_encode::ProtobufEncode;
use schemaduct_registry_client::{
    Cancel, Format, HttpSource, MemorySource, Schema, SchemaId, SchemaSource, Uuid, Version,
};
use schemaduct_sdk::{
    Batch, Context, Error, ErrorKind, Message, OwnedData, Processor, Record, Settings, Status, Stored, Stream,
};
use schemaduct_value::{Limits, Object, Value};

use crate::mock::Mock;
use crate::support::Folder;

const COUNT: &str = r#"{"type":"record","name":"C","fields":[{"name":"n","type":"int"}]}"#;
const TO_COUNTS: [(&str, &str); 2] = [("schema.strategy", "preRegistered"), ("schema.preRegistered.subject", "counts")];

fn with(format: Format, text: &str) -> Arc<MemorySource> {
    let schemas = Arc::new(MemorySource::new());
    schemas.register("counts", &Schema::new(format, text)).unwrap();
    schemas
}

fn try_open<P: Processor>(schemas: &Arc<MemorySource>, settings: &[(&str, &str)]) -> Result<P, Error> {
    let settings = P::Settings::from_pairs(settings.iter().copied()).map_err(Error::config)?;
    P::open(&settings, &Context::from_schemas(schemas.clone()))
}

fn open<P: Processor>(schemas: &Arc<MemorySource>, settings: &[(&str, &str)]) -> P {
    try_open(schemas, settings).unwrap()
}

fn tree(json: &str) -> OwnedData {
    OwnedData::Tree(Value::from_json(json.as_bytes(), &Limits::default()).unwrap())
}

fn holding(after: OwnedData) -> Record {
    Record { after, ..Record::default() }
}

fn one(processor: &mut impl Processor, record: Record) -> Result<Record, String> {
    processor.process_record(record).map(|mut records| records.remove(0)).map_err(|error| error.to_string())
}

#[test]
fn a_key_is_decoded_and_the_rest_of_the_record_is_left_alone() {
    let fields = r#"[{"name":"myString","type":"string"},{"name":"myInt","type":"int"}]"#;
    let schemas = with(Format::Avro, &format!(r#"{{"type":"record","name":"record","fields":{fields}}}"#));
    let record = Record {
        position: b"test-position".into(),
        metadata: [("key1".into(), "val1".into())].into(),
        key: OwnedData::Raw(b"\0\0\0\0\x01\x06bar\x02".into()),
        ..Record::default()
    };
    let decoded = one(&mut open::<AvroDecode>(&schemas, &[("field", ".Key")]), record.clone()).unwrap();
    assert_eq!(decoded, Record { key: tree(r#"{"myString":"bar","myInt":1}"#), ..record.clone() });
    assert_eq!(
        one(&mut open::<AvroEncode>(&schemas, &[TO_COUNTS[0], TO_COUNTS[1], ("field", ".Key")]), decoded),
        Ok(record)
    );
}

fn converts_a_nested_field<E: Processor, D: Processor>(schemas: &Arc<MemorySource>, frame: &[u8]) {
    let field = ("field", r#".Payload.After.outer["the body"]"#);
    let (mut encode, mut decode) =
        (open::<E>(schemas, &[TO_COUNTS[0], TO_COUNTS[1], field]), open::<D>(schemas, &[field]));
    let around = |body| {
        let outer = Value::Object(Object::from_iter([("the body", body), ("next", Value::Int(5))]));
        holding(OwnedData::Tree(Value::Object(Object::from_iter([("outer", outer)]))))
    };
    let (structured, framed) =
        (holding(tree(r#"{"outer":{"the body":{"n":1},"next":5}}"#)), around(Value::Bytes(frame.into())));
    assert_eq!(one(&mut encode, structured.clone()).as_ref(), Ok(&framed));
    assert_eq!(one(&mut encode, around(r#"{"n": 1}"#.into())).as_ref(), Ok(&framed));
    assert_eq!(one(&mut decode, framed), Ok(structured.clone()));
    for unchanged in [around(Value::Null), Record::default()] {
        assert_eq!(one(&mut decode, unchanged.clone()).as_ref(), Ok(&unchanged));
        assert_eq!(one(&mut encode, unchanged.clone()), Ok(unchanged));
    }
    assert!(one(&mut decode, structured).unwrap_err().contains("holds structured data"));
    assert!(one(&mut decode, holding(tree(r#"{"outer":{}}"#))).unwrap_err().contains("the body"));
}

#[test]
fn a_field_at_any_depth_is_replaced_in_place() {
    converts_a_nested_field::<AvroEncode, AvroDecode>(&with(Format::Avro, COUNT), b"\0\0\0\0\x01\x02");
    let schemas = with(Format::Protobuf, "syntax = 'proto3'; message C { int32 n = 1; }");
    converts_a_nested_field::<ProtobufEncode, ProtobufDecode>(&schemas, b"\0\0\0\0\x01\0\x08\x01");
}

#[test]
fn one_batch_mixes_schemas_and_a_bad_record_fails_alone_and_untouched() {
    let schemas = with(Format::Avro, COUNT);
    schemas.insert(SchemaId::Id(2), Schema::new(Format::Avro, r#""string""#));
    schemas.insert(SchemaId::Id(3), Schema::new(Format::Json, "{}"));
    schemas.insert(SchemaId::Id(4), Schema::new(Format::Avro, r#""nonsense""#));
    schemas.insert(SchemaId::Guid(Uuid::from_bytes([7; 16])), Schema::new(Format::Avro, r#""long""#));
    let by_guid = [&[1][..], &[7; 16], &[4]].concat();
    let cases: [(&[u8], Result<&str, &str>); 8] = [
        (b"\0\0\0\0\x01\x02", Ok(r#"{"n":1}"#)),
        (b"\0\0\0\0\x02\x02x", Ok(r#""x""#)),
        (b"\0\0\0\0\x03", Err("schema ID 3: it is a JSON Schema")),
        (b"\0\0\0\0\x04", Err("schema ID 4: the schema cannot be used")),
        (b"\0\0\0\0\x01", Err("schema ID 1: field n")),
        (b"", Err("empty")),
        (&by_guid, Ok("2")),
        (b"\0\0\0\0\x01\x04", Ok(r#"{"n":2}"#)),
    ];
    let mut batch: Batch = cases.iter().map(|(frame, _)| holding(OwnedData::Raw(frame.to_vec()))).collect();
    open::<AvroDecode>(&schemas, &[]).process(&mut batch).unwrap();
    for (row, (frame, expected)) in batch.rows().zip(cases) {
        assert_eq!(row.to_record().after, expected.map_or_else(|_| OwnedData::Raw(frame.into()), tree));
        match (row.status(), expected) {
            (Status::Failed(failure), Err(why)) => assert!(failure.message.contains(why), "{}", failure.message),
            (status, expected) => assert!(matches!((status, expected), (Status::Live, Ok(_)))),
        }
    }
}

fn decodes_by_header<D: Processor>(schema: Schema, indexes: &[u8], body: &[u8]) {
    let schemas = Arc::new(MemorySource::new());
    schemas.insert(SchemaId::Guid(Uuid::from_bytes([7; 16])), schema);
    let mut batch = Batch::default();
    let mut loader = batch.load(&Arc::new(Stream::new([].into())));
    for guid in [[7; 16], [8; 16]] {
        loader.header(b"__value_schema_id", Some(&[&[1][..], &guid, indexes].concat()));
        loader.header(b"trace", None);
        let after = Stored::Raw(loader.copy(body));
        loader.push(Message { after, ..Message::default() });
    }
    open::<D>(&schemas, &[]).process(&mut batch).unwrap();
    let outcomes: Vec<_> = batch.rows().map(|row| (row.to_record().after, row.headers().count())).collect();
    assert_eq!(outcomes, [(tree(r#"{"n":1}"#), 1), (OwnedData::Raw(body.into()), 2)]);
}

#[test]
fn a_guid_in_a_kafka_header_is_used_and_removed_unless_the_record_fails() {
    decodes_by_header::<AvroDecode>(Schema::new(Format::Avro, COUNT), b"", b"\x02");
    let proto = Schema::new(Format::Protobuf, "syntax = 'proto3'; message A {} message C { int32 n = 1; }");
    decodes_by_header::<ProtobufDecode>(proto, b"\x02\x02", b"\x08\x01");
}

#[test]
fn a_subject_may_be_a_template_and_one_that_is_missing_fails_only_its_records() {
    let schemas = with(Format::Avro, COUNT);
    schemas.register("names-value", &Schema::new(Format::Avro, r#""string""#)).unwrap();
    schemas.register("ids-value", &Schema::new(Format::Avro, r#""long""#)).unwrap();
    let subject = ("schema.preRegistered.subject", r#"{{ index .Metadata "opencdc.collection" }}-value"#);
    let mut encode = open::<AvroEncode>(&schemas, &[TO_COUNTS[0], subject]);
    let mut from = |topic: &str| {
        let record =
            Record { metadata: [("opencdc.collection".into(), topic.into())].into(), ..holding("\"5\"".into()) };
        one(&mut encode, record).map(|record| record.after)
    };
    assert_eq!(from("names"), Ok(OwnedData::Raw(b"\0\0\0\0\x02\x025".into())));
    assert!(from("others").unwrap_err().contains("others-value"));
    assert_eq!(from("ids"), Ok(OwnedData::Raw(b"\0\0\0\0\x03\x0a".into())));
}

#[test]
fn a_schema_with_rules_is_refused_unless_they_are_to_be_ignored() {
    let schemas = Arc::new(MemorySource::new());
    schemas.register("counts", &Schema { has_rules: true, ..Schema::new(Format::Avro, COUNT) }).unwrap();
    let mut batch = Batch::from_iter([holding(tree(r#"{"n":1}"#))]);
    let refusal = open::<AvroEncode>(&schemas, &TO_COUNTS).process(&mut batch).unwrap_err();
    assert!(refusal.to_string().contains("rules: ignore") && !batch.has_failures(), "{refusal}");
    let mut ignoring = open::<AvroEncode>(&schemas, &[TO_COUNTS[0], TO_COUNTS[1], ("rules", "ignore")]);
    assert_eq!(
        one(&mut ignoring, holding(tree(r#"{"n":1}"#))),
        Ok(holding(OwnedData::Raw(b"\0\0\0\0\x01\x02".into())))
    );
}

#[test]
fn a_proto_file_is_registered_with_its_imports() {
    let folder = Folder::new();
    let imports = "import 'acme/v1/money.proto'; import 'acme/tax.proto'; import 'google/type/date.proto';";
    folder.write(
        "acme/v1/order.proto",
        format!("\u{feff}syntax = 'proto3';\r\n{imports}\r\nmessage Order {{ Money total = 1; }}"),
    );
    folder.write("acme/v1/money.proto", "syntax = 'proto3'; message Money { int64 cents = 1; }");
    folder.write("acme/tax.proto", "syntax = 'proto3'; import 'acme/v1/money.proto'; message Tax { Money due = 1; }");
    let (schemas, path) = (Arc::new(MemorySource::new()), folder.path("acme/v1/order.proto"));
    let settings =
        [("schema.strategy", "file"), ("schema.file.path", path.to_str().unwrap()), ("schema.file.subject", "orders")];

    let order = holding(tree(r#"{"total":{"cents":7}}"#));
    let framed = one(&mut open::<ProtobufEncode>(&schemas, &settings), order.clone()).unwrap();
    assert_eq!(one(&mut open::<ProtobufDecode>(&schemas, &[]), framed), Ok(order));
    let references = schemas.version("orders", Version::Latest).unwrap().schema.references.clone();
    assert_eq!(
        Vec::from_iter(references.iter().map(|reference| &reference.subject)),
        ["acme/v1/money.proto", "acme/tax.proto"]
    );

    let refusal = |more: (&str, &str)| {
        let error = try_open::<ProtobufEncode>(&schemas, &[&settings[..], &[more]].concat()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Config);
        error.to_string()
    };
    assert!(refusal(("message", "Ordre")).contains("Order"));
    assert!(
        refusal(("schema.file.importPaths", folder.path("acme").to_str().unwrap()))
            .contains("\"acme/v1/money.proto\", which is not under")
    );
    folder.write("acme/tax.proto", "syntax = 'proto3';\nmessage Tax {\n  Money due = ;\n}");
    assert!(refusal(("message", "Order")).contains("tax.proto:3:"));
}

#[test]
fn each_strategy_takes_its_own_keys_and_no_others() {
    let refusal = |settings: &[_]| try_open::<AvroEncode>(&Arc::default(), settings).err().unwrap().to_string();
    assert!(refusal(&[]).contains("`schema.strategy`: is required"));
    let faults = refusal(&[("schema.strategy", "file"), TO_COUNTS[1]]);
    assert!(
        faults.contains("`schema.file.path`: is required")
            && faults.contains("`schema.preRegistered.subject`: is not used")
    );
    assert!(refusal(&[TO_COUNTS[0], TO_COUNTS[1], ("schema.preRegistered.version", "0")]).contains("latest"));
}

#[test]
fn a_wider_schema_that_was_refused_is_offered_again() {
    let mock = Mock::start();
    mock.inject(|request| {
        (request.method() == "POST").then_some((StatusCode::CONFLICT, r#"{"error_code":409,"message":"not today"}"#))
    });
    let settings = [("url", &*mock.url), ("schema.strategy", "autoRegister"), ("schema.autoRegister.subject", "s")];
    let context = Context::new(|config| Ok(Arc::new(HttpSource::new(config, &Cancel::new()).unwrap())));
    let mut encode = AvroEncode::open(&Settings::from_pairs(settings).unwrap(), &context).unwrap();
    let record = || holding(tree(r#"{"n":1}"#));
    assert!(encode.process_record(record()).unwrap_err().to_string().contains("not today"));
    mock.inject(|_| None::<()>);
    assert_eq!(encode.process_record(record()).unwrap()[0].after, OwnedData::Raw(vec![0, 0, 0, 0, 1, 2]));
}
