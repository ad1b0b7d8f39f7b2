//! Inputs on which similar software has failed its users, through the processors. The registry's own cases are tested
//! in its two crates.

use std::sync::Arc;

use schemaduct_avro_decode::AvroDecode;
use schemaduct_avro_encode::AvroEncode;
use schemaduct_protobuf_decode::ProtobufDecode;
use schemaduct_protobuf_encode::ProtobufEncode;
use schemaduct_registry_client::{Format, MemorySource, Reference, Schema, SchemaSource};
use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};

use crate::support::Folder;

/// A schema under the subject `t`. Single quotes stand for double ones, and bodies are hex without the header.
struct Topic {
    schemas: Arc<MemorySource>,
    format: Format,
    id: u32,
    settings: Vec<(&'static str, String)>,
}

impl Topic {
    fn new(schemas: MemorySource, schema: &Schema) -> Self {
        let id = schemas.register("t", schema).unwrap().id.number().unwrap() as u32;
        Self { schemas: schemas.into(), format: schema.format, id, settings: Vec::new() }
    }

    fn with(mut self, key: &'static str, value: &str) -> Self {
        self.settings.push((key, value.into()));
        self
    }

    fn run<P: Processor>(&self, more: &[(&'static str, &str)], after: OwnedData) -> Result<OwnedData, String> {
        let settings = self.settings.iter().map(|(key, value)| (*key, &**value)).chain(more.iter().copied());
        let context = Context::from_schemas(self.schemas.clone());
        let mut processor = P::open(&P::Settings::from_pairs(settings).unwrap(), &context).unwrap();
        let records = processor.process_record(Record { after, ..Record::default() });
        records.map(|mut records| records.remove(0).after).map_err(|error| error.to_string())
    }

    fn decode_data(&self, data: OwnedData) -> Result<OwnedData, String> {
        if self.format == Format::Avro {
            self.run::<AvroDecode>(&[], data)
        } else {
            self.run::<ProtobufDecode>(&[], data)
        }
    }

    fn decode(&self, body: &str) -> Result<String, String> {
        let body = body.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
        match self.decode_data(OwnedData::Raw([0].into_iter().chain(self.id.to_be_bytes()).chain(body).collect()))? {
            OwnedData::Tree(value) => Ok(value.to_string().replace('"', "'")),
            other => panic!("{other:?} is not a tree"),
        }
    }

    fn encode(&self, json: &str) -> Result<String, String> {
        let (subject, json) = (
            [("schema.strategy", "preRegistered"), ("schema.preRegistered.subject", "t")],
            quoted(json).as_str().into(),
        );
        let frame = if self.format == Format::Avro {
            self.run::<AvroEncode>(&subject, json)
        } else {
            self.run::<ProtobufEncode>(&subject, json)
        }?;
        let OwnedData::Raw(frame) = frame else { panic!("{frame:?} is no frame") };
        Ok(frame[5..].iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "))
    }

    #[track_caller]
    fn decodes(&self, body: &str, json: &str) -> &Self {
        assert_eq!(self.decode(body).as_deref(), Ok(json));
        self
    }

    #[track_caller]
    fn encodes(&self, json: &str, body: &str) -> &Self {
        assert_eq!(self.encode(json).as_deref(), Ok(body));
        self
    }

    #[track_caller]
    fn converts(&self, body: &str, json: &str) -> &Self {
        self.decodes(body, json).encodes(json, body)
    }
}

fn quoted(text: &str) -> String {
    text.replace('\'', "\"")
}

fn avro(text: &str) -> Topic {
    Topic::new(MemorySource::new(), &Schema::new(Format::Avro, quoted(text)))
}

fn proto(text: &str) -> Topic {
    let syntax = if text.starts_with("edition") { "" } else { "syntax = 'proto3';" };
    Topic::new(MemorySource::new(), &Schema::new(Format::Protobuf, format!("{syntax} {text}")))
}

fn record(name: &str, fields: &[(&str, &str)]) -> String {
    let fields: Vec<_> = fields.iter().map(|(name, rest)| format!("{{'name':'{name}','type':{rest}}}")).collect();
    format!("{{'type':'record','name':'{name}','fields':[{}]}}", fields.join(","))
}

fn decimal(precision: u32, scale: u32) -> String {
    format!("{{'type':'bytes','logicalType':'decimal','precision':{precision},'scale':{scale}}}")
}

#[test]
fn a_nullable_field_takes_a_plain_or_a_wrapped_value() {
    avro("['null','string']").converts("02 04 68 69", "'hi'").encodes("{'string':'hi'}", "02 04 68 69");
}

#[test]
fn a_nullable_decimal_is_exact_and_has_no_made_up_label() {
    avro(&format!("['null',{}]", decimal(6, 2))).converts("02 04 04 d2", "'12.34'");
}

#[test]
fn records_with_the_same_fields_keep_their_branch() {
    avro(&format!("[{},{}]", record("A", &[("x", "'int'")]), record("B", &[("x", "'int'")])))
        .converts("02 02", "{'B':{'x':1}}");
}

#[test]
fn a_double_is_not_narrowed_to_an_earlier_float_branch() {
    avro("['float','double']").converts("02 9a 99 99 99 99 99 b9 3f", "0.1");
}

#[test]
fn short_decimals_are_sign_extended() {
    avro(&record("R", &[("d", &decimal(4, 2))]))
        .converts("02 ff", "{'d':'-0.01'}")
        .converts("04 00 80", "{'d':'1.28'}");
}

#[test]
fn an_oversized_decimal_is_refused() {
    let topic = avro("{'type':'fixed','name':'F','size':2,'logicalType':'decimal','precision':4,'scale':2}");
    assert!(topic.encode("700.00").unwrap_err().contains("precision 4"));
}

#[test]
fn debeziums_variable_scale_decimal_keeps_its_scale_and_bytes() {
    let schema = record("io.debezium.data.VariableScaleDecimal", &[("scale", "'int'"), ("value", "'bytes'")]);
    avro(&schema).converts("06 04 30 39", "'12.345'");
    avro(&schema).with("connectTypes", "false").converts("06 04 30 39", "{'scale':3,'value':'MDk='}");
}

#[test]
fn times_after_2262_do_not_wrap() {
    avro("{'type':'long','logicalType':'timestamp-millis'}")
        .converts("fe ef fe a1 fa 9d 73", "'9999-12-31T23:59:59.999Z'");
    avro("{'type':'int','logicalType':'date'}").converts("c0 82 e6 02", "'9999-12-31'");
}

#[test]
fn no_logical_type_makes_a_record_unreadable() {
    avro("{'type':'int','logicalType':'date'}").converts("c0 b8 02", "'2024-10-04'");
    avro("{'type':'int','logicalType':'fortnight'}").converts("c0 b8 02", "20000");
}

#[test]
fn integers_above_2_to_the_53_are_carried() {
    avro("'long'").converts("82 80 80 80 80 80 80 20", "9007199254740993");
    proto("message U { uint64 u = 1; }").converts("00 08 ff ff ff ff ff ff ff ff ff 01", "{'u':18446744073709551615}");
}

#[test]
fn a_double_takes_a_whole_number_and_nan() {
    avro("'double'").encodes("3", "00 00 00 00 00 00 08 40").converts("00 00 00 00 00 00 f8 7f", "'NaN'");
}

#[test]
fn a_stored_schema_may_have_an_invalid_default_or_name() {
    avro(&record("R", &[("s", "'string','default':null")])).converts("02 61", "{'s':'a'}");
    avro(&record("my-db.sales.R", &[("x", "'int'")])).converts("02", "{'x':1}");
}

#[test]
fn an_explicit_null_is_not_replaced_by_the_default() {
    avro(&record("R", &[("n", "['int','null'],'default':5")])).encodes("{'n':null}", "02").encodes("{}", "00 0a");
}

#[test]
fn two_references_may_share_a_type() {
    let schemas = MemorySource::new();
    let using = |name, fields: &[(&str, &str)], used: &[&str]| Schema {
        references: used
            .iter()
            .map(|&name| Reference { name: name.into(), subject: name.into(), version: 1 })
            .collect(),
        ..Schema::new(Format::Avro, quoted(&record(name, fields)))
    };
    schemas.register("D", &using("D", &[("x", "'int'")], &[])).unwrap();
    for name in ["B", "C"] {
        schemas.register(name, &using(name, &[("d", "'D'")], &["D"])).unwrap();
    }
    Topic::new(schemas, &using("R", &[("b", "'B'"), ("c", "'C'")], &["B", "C"]))
        .converts("02 04", "{'b':{'d':{'x':1}},'c':{'d':{'x':2}}}");
}

#[test]
fn root_bytes_have_no_length() {
    avro("'bytes'").converts("61 62 63", "'YWJj'");
}

#[test]
fn a_newer_symbol_takes_the_readers_enum_default() {
    let folder = Folder::new();
    folder.write("reader.avsc", quoted("{'type':'enum','name':'E','symbols':['X','Y'],'default':'X'}"));
    let topic = avro("{'type':'enum','name':'E','symbols':['X','Y','Z']}");
    topic.decodes("04", "'Z'");
    topic.with("schema.reader.path", folder.path("reader.avsc").to_str().unwrap()).decodes("04", "'X'");
}

#[test]
fn a_topic_may_hold_two_versions() {
    let topic = avro(&record("R", &[("a", "'int'")]));
    topic
        .schemas
        .register("t", &Schema::new(Format::Avro, quoted(&record("R", &[("s", "'string'"), ("a", "'int'")]))))
        .unwrap();
    topic.decodes("02", "{'a':1}");
    Topic { id: 2, ..topic }.converts("02 78 02", "{'s':'x','a':1}");
}

#[test]
fn a_tombstone_passes_and_an_empty_message_is_none() {
    let topic = proto("message A { optional int32 a = 1; }");
    assert_eq!(topic.converts("00", "{}").decode_data(OwnedData::Absent), Ok(OwnedData::Absent));
    assert_eq!(avro("'int'").decode_data(OwnedData::Absent), Ok(OwnedData::Absent));
}

#[test]
fn an_inferred_field_widens_to_nullable_and_not_to_string() {
    let topic = avro("'null'");
    for json in ["{\"n\":1}", "{\"n\":null}"] {
        topic
            .run::<AvroEncode>(
                &[("schema.strategy", "autoRegister"), ("schema.autoRegister.subject", "auto")],
                json.into(),
            )
            .unwrap();
    }
    let latest = topic.schemas.version("auto", Default::default()).unwrap();
    assert!(latest.version == 2 && latest.schema.text.contains(r#"["null","long"]"#), "{latest:?}");
}

#[test]
fn message_indexes_are_zigzag_varints_in_either_form() {
    let topic = proto("message A { int32 a = 1; } message B { string s = 1; }");
    topic.decodes("02 00 08 01", "{'a':1}").decodes("02 02 0a 01 78", "{'s':'x'}");
    assert!(topic.decode("01 01").unwrap_err().contains("plain varints"));
    assert!(topic.decode("08 01").unwrap_err().contains("index"));
    topic.with("message", "B").encodes("{}", "02 02");
}

#[test]
fn a_map_entry_counts_among_nested_messages() {
    let topic = proto("message M { map<string, int32> m = 1; message A {} message B { string s = 1; } }");
    topic.decodes("04 00 04 0a 01 78", "{'s':'x'}");
}

#[test]
fn googles_common_imports_need_no_reference() {
    let topic = proto("import 'google/type/date.proto'; message M { google.type.Date d = 1; }");
    topic.converts("00 0a 02 10 03", "{'d':{'year':0,'month':3,'day':0}}");
}

#[test]
fn an_any_is_unpacked_or_kept() {
    let topic = proto(
        "package p; import 'google/protobuf/any.proto'; message W { google.protobuf.Any a = 1; } message I { int32 x = 1; }",
    );
    topic.decodes("00 0a 0b 0a 05 74 2f 70 2e 49 12 02 08 01", "{'a':{'@type':'t/p.I','x':1}}");
    topic.decodes("00 0a 0b 0a 05 74 2f 70 2e 4a 12 02 08 01", "{'a':{'@type':'t/p.J','@value':'CAE='}}");
}

#[test]
fn zero_values_and_declared_names_stay() {
    let topic = proto("message D { int32 item_count = 1; optional int32 o = 2; }");
    topic.converts("00 10 00", "{'item_count':0,'o':0}");
    topic.with("emitDefaults", "false").decodes("00 10 00", "{'o':0}");
}

#[test]
fn presence_is_explicit_in_editions() {
    proto("edition = '2023'; message M { int32 x = 1; }").converts("00 08 00", "{'x':0}");
}

#[test]
fn an_enum_name_from_a_newer_schema_is_refused_or_dropped() {
    let topic = proto("enum C { A = 0; B = 1; } message E { C c = 1; }");
    assert!(topic.converts("00 08 05", "{'c':5}").encode("{'c':'NEW'}").unwrap_err().contains("NEW"));
    topic.with("unknownFields", "drop").encodes("{'c':'NEW'}", "00");
}
