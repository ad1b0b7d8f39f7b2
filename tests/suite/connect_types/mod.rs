//! The logical types of Kafka Connect and Debezium. Single quotes stand for double ones.

mod avro;
mod commands;
mod converters;
mod json;
mod protobuf;
#[cfg(feature = "arrow")]
mod tables;
mod texts;

use schemaduct_registry_client::{Format, Resolved, Schema};
use schemaduct_serdes::{DecodeOptions, DecodePlan, EncodeOptions, EncodePlan, SchemaOrigin};
use schemaduct_value::connect::ConnectSchema;
use schemaduct_value::{Arena, Datum, DatumSink, DatumSource, Limits, Type};
use serde_json::{Value, json};

use self::converters::{named, row};

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

/// A schema's plans, with Connect's types or without.
struct Codec {
    decoder: DecodePlan,
    encoder: EncodePlan,
}

impl Codec {
    fn new(format: Format, text: &str, connect_types: bool) -> Self {
        let text = Resolved { root: Schema::new(format, text).into(), dependencies: Vec::new() };
        let (origin, limits) = (SchemaOrigin { id: None, text, message: None }, Limits::default());
        Self {
            encoder: EncodePlan::new(&origin, &EncodeOptions { connect_types, ..EncodeOptions::new(limits) }).unwrap(),
            decoder: DecodePlan::new(origin, &DecodeOptions { connect_types, ..DecodeOptions::new(limits) }).unwrap(),
        }
    }

    /// Without the types, and with them.
    fn pair(format: Format, text: &str) -> [Self; 2] {
        [false, true].map(|connect_types| Self::new(format, text, connect_types))
    }

    fn encode(&self, json: &str) -> Result<Vec<u8>, String> {
        let mut message = Vec::new();
        let encoded = self.encoder.encode_json(quoted(json).as_bytes(), &mut message, &mut Default::default());
        encoded.map(|()| message).map_err(|error| error.to_string())
    }

    fn decode(&self, message: &[u8]) -> String {
        let mut json = Vec::new();
        self.decoder.decode_json(message, &mut json, &mut Default::default()).unwrap();
        String::from_utf8(json).unwrap().replace('"', "'")
    }

    /// Encodes the tree of another codec's message.
    fn convert(&self, from: &Self, message: &[u8]) -> Result<Vec<u8>, String> {
        let (arena, mut out) = (Arena::default(), Vec::new());
        let mut sink = DatumSink::new(&arena);
        from.decoder.decode(message, &mut sink, &mut Default::default()).unwrap();
        let encoded = self.encoder.encode(&mut DatumSource::new(&sink.take()), &mut out, &mut Default::default());
        encoded.map(|()| out).map_err(|error| error.to_string())
    }

    fn field(&self, name: &str) -> Type {
        self.decoder.schema().value_type().unwrap().at(&[name]).unwrap()
    }
}

/// Checks that what is stored so is printed so, and that both its text and its tree encode to the same bytes.
#[track_caller]
fn both_ways([plain, typed]: &[Codec; 2], stored: &str, printed: &str) {
    let message = plain.encode(stored).unwrap();
    assert_eq!(typed.decode(&message), printed);
    assert_eq!(typed.encode(printed).as_ref(), Ok(&message), "{printed}");
    assert_eq!(typed.convert(typed, &message).as_ref(), Ok(&message), "{printed}");
    assert_eq!(typed.convert(plain, &message).as_ref(), Ok(&message), "{stored}");
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, part: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

fn quoted(text: &str) -> String {
    text.replace('\'', "\"")
}

/// The value of a payload of Kafka's JsonConverter.
fn convert(schema: &Value, payload: &str) -> Result<String, String> {
    let (payload, arena, limits) = (quoted(payload), Arena::default(), Limits::default());
    let schema = ConnectSchema::parse(schema.to_string().as_bytes(), &limits).map_err(|error| error.to_string())?;
    let tree = schema.convert(&Datum::from_json(payload.as_bytes(), &arena, &limits).unwrap(), &arena);
    let (mut source, mut json) = (schemaduct_value::JsonSource::new(payload.as_bytes()), Vec::new());
    let text = schema.decode(&mut source, &mut schemaduct_value::JsonSink::new(&mut json));
    assert_eq!(text.map(|()| String::from_utf8(json).unwrap()), tree.clone().map(|tree| tree.to_string()));
    tree.map(|tree| tree.to_string().replace('"', "'")).map_err(|error| error.to_string())
}

fn decimal(precision: Option<u32>, scale: i32) -> Value {
    let mut schema = json!({"type": "bytes", "name": DECIMAL, "parameters": {"scale": scale.to_string()}});
    if let Some(precision) = precision {
        schema["parameters"]["connect.decimal.precision"] = precision.to_string().into();
    }
    schema
}

/// A type, the shape of its values, and pairs of a value as it is stored and as it is printed.
type Case = (Value, &'static str, Vec<(String, &'static str)>);

fn cases() -> Vec<Case> {
    let case = |schema, shape, values: &[(&str, &'static str)]| -> Case {
        (schema, shape, values.iter().map(|&(stored, printed)| (stored.into(), printed)).collect())
    };
    let connect =
        |name: &str, base: &str| json!({"type": base, "name": format!("org.apache.kafka.connect.data.{name}")});
    let structured = |name: &str, values: &[(&str, &'static str)]| -> Case {
        let schema = converters::structured(name);
        let stored = |parts: &str| {
            let members = schema["fields"].as_array().unwrap().iter().zip(parts.split(' '));
            format!(
                "{{{}}}",
                Vec::from_iter(members.map(|(field, part)| format!("{}:{part}", field["field"]))).join(",")
            )
        };
        let values = values.iter().map(|&(parts, printed)| (stored(parts), printed)).collect();
        (schema, "string", values)
    };
    vec![
        case(
            named("time.Date", "int32"),
            "date",
            &[("3656", "'1980-01-05'"), ("-1", "'1969-12-31'"), ("2146033979", "2146033979")],
        ),
        case(named("time.Time", "int32"), "time-millis", &[("43200250", "'12:00:00.250'")]),
        case(named("time.MicroTime", "int64"), "time-micros", &[("1", "'00:00:00.000001'")]),
        case(named("time.NanoTime", "int64"), "time-nanos", &[("86399999999999", "'23:59:59.999999999'")]),
        case(
            named("time.Timestamp", "int64"),
            "local-timestamp-millis",
            &[("1728043200250", "'2024-10-04T12:00:00.250'")],
        ),
        case(
            named("time.MicroTimestamp", "int64"),
            "local-timestamp-micros",
            &[
                ("-1", "'1969-12-31T23:59:59.999999'"),
                ("9223372036854775807", "9223372036854775807"),
                ("-9223372036854775808", "-9223372036854775808"),
            ],
        ),
        case(
            named("time.NanoTimestamp", "int64"),
            "local-timestamp-nanos",
            &[("1", "'1970-01-01T00:00:00.000000001'")],
        ),
        case(connect("Date", "int32"), "date", &[("0", "'1970-01-01'")]),
        case(connect("Time", "int32"), "time-millis", &[("1000", "'00:00:01'")]),
        case(connect("Timestamp", "int64"), "timestamp-millis", &[("1728043200000", "'2024-10-04T12:00:00Z'")]),
        case(
            decimal(Some(10), 3),
            "decimal(10, 3)",
            &[("'MDk='", "'12.345'"), ("'/w=='", "'-0.001'"), ("'1234'", "'-2658.824'")],
        ),
        case(decimal(None, 0), "decimal(38, 0)", &[("'BNI='", "'1234'")]),
        case(decimal(Some(3), 5), "decimal(5, 5)", &[("'ew=='", "'0.00123'")]),
        case(decimal(Some(5), -2), "big-decimal", &[("'DA=='", "'12e2'")]),
        case(decimal(Some(100), 2), "decimal(100, 2)", &[("'ZA=='", "'1.00'")]),
        case(
            converters::variable_scale_decimal(),
            "big-decimal",
            &[
                ("{'scale':3,'value':'MDk='}", "'12.345'"),
                ("{'scale':0,'value':'BNI='}", "'1234'"),
                ("{'scale':-3,'value':'/w=='}", "'-1e3'"),
            ],
        ),
        case(
            named("time.ZonedTimestamp", "string"),
            "string",
            &[
                ("'2024-10-04T12:00:00.250000Z'", "'2024-10-04T12:00:00.250000Z'"),
                ("'2024-10-04T14:00:00.123456789+02:00'", "'2024-10-04T14:00:00.123456789+02:00'"),
                ("'-infinity'", "'-infinity'"),
                ("'+10000-01-01T00:00:00Z'", "'+10000-01-01T00:00:00Z'"),
            ],
        ),
        case(
            named("time.IsoDate", "string"),
            "string",
            &[("'2024-10-04Z'", "'2024-10-04Z'"), ("'-5877611-06-21Z'", "'-5877611-06-21Z'")],
        ),
        case(named("time.IsoTime", "string"), "string", &[("'12:00:00.25Z'", "'12:00:00.25Z'")]),
        case(named("time.IsoTimestamp", "string"), "string", &[("'-0043-03-15T12:00:00Z'", "'-0043-03-15T12:00:00Z'")]),
        case(named("time.ZonedTime", "string"), "string", &[("'12:00:00Z'", "'12:00:00Z'")]),
        case(named("time.MicroDuration", "int64"), "int64", &[("-5", "-5")]),
        case(
            named("data.Uuid", "string"),
            "uuid",
            &[("'5A1E0000-0000-0000-0000-000000000000'", "'5A1E0000-0000-0000-0000-000000000000'")],
        ),
        case(
            named("data.Json", "string"),
            "string",
            &[("'__debezium_unavailable_value'", "'__debezium_unavailable_value'")],
        ),
        case(named("data.Bits", "bytes"), "bytes", &[("'BQ=='", "'BQ=='")]),
        case(json!({"type": "int16"}), "int32", &[("-3", "-3")]),
        // A name counts only on its own base.
        case(named("time.Date", "string"), "string", &[("'x'", "'x'")]),
        structured(
            "Date",
            &[("2024 10 4 null", "'2024-10-04'"), ("null null null 'NEGATIVE_INFINITY'", "'-infinity'")],
        ),
        structured("Time", &[("12 0 0 250000000 3", "'12:00:00.250'"), ("12 0 0 0 0", "'12:00:00[precision=0]'")]),
        structured(
            "Timestamp",
            &[
                ("2024 10 4 12 0 0 0 null 6", "'2024-10-04T12:00:00.000000'"),
                ("2024 10 4 12 0 0 0 null null", "'2024-10-04T12:00:00'"),
                ("2024 10 4 12 0 0 500000000 null null", "'2024-10-04T12:00:00.5[precision=none]'"),
                ("null null null null null null null 'POSITIVE_INFINITY' 6", "'infinity'"),
                ("null null null null null null null 'POSITIVE_INFINITY' 3", "'infinity[precision=3]'"),
            ],
        ),
        structured("ZonedTime", &[("24 0 0 0 -19815 null", "'24:00:00-05:30:15'")]),
        structured(
            "ZonedTimestamp",
            &[
                (
                    "2024 10 4 14 0 0 100 7200 'Europe/Paris' null 7",
                    "'2024-10-04T14:00:00.0000001+02:00[Europe/Paris]'",
                ),
                ("2024 10 4 12 0 0 0 0 'Z' null 6", "'2024-10-04T12:00:00.000000Z'"),
                ("2024 10 4 12 0 0 0 0 null null 6", "'2024-10-04T12:00:00.000000Z[zone=none]'"),
            ],
        ),
        structured(
            "Duration",
            &[
                ("1 2 3 4 5 6 780000000 6", "'P1Y2M3DT4H5M6.780000S'"),
                ("0 -1 0 0 0 0 -500000000 1", "'P0Y-1M0DT0H0M-0.5S'"),
            ],
        ),
    ]
}

#[test]
fn each_type_is_the_same_value_in_every_format_and_encodes_back() {
    for (schema, shape, values) in cases() {
        let schema = row(json!({"a": converters::optional(schema)}));
        let avro = Codec::pair(Format::Avro, &converters::avro(&schema).to_string());
        let json = Codec::pair(Format::Json, &converters::json_schema(&schema).to_string());
        let own = ConnectSchema::parse(schema.to_string().as_bytes(), &Limits::default()).unwrap();
        let own = own.value_type().at(&["a"]).unwrap();
        for field in [avro[1].field("a"), json[1].field("a"), own.clone()] {
            assert_eq!(
                (&*field.shape().to_string(), field.meaning(), field.is_nullable()),
                (shape, own.meaning(), true),
                "{schema}"
            );
        }
        for (stored, printed) in values.into_iter().chain([("null".into(), "null")]) {
            let (stored, printed) = (format!("{{'a':{stored}}}"), format!("{{'a':{printed}}}"));
            both_ways(&avro, &stored, &printed);
            both_ways(&json, &stored, &printed);
            assert_eq!(convert(&schema, &stored), Ok(printed));
            let [in_avro, in_json] = [&avro, &json].map(|[plain, _]| plain.encode(&stored).unwrap());
            assert_eq!(json[1].convert(&avro[1], &in_avro).as_ref(), Ok(&in_json), "{stored}");
            assert_eq!(avro[1].convert(&json[1], &in_json), Ok(in_avro), "{stored}");
        }
    }
}

#[test]
fn what_has_no_text_keeps_its_value() {
    let objects = [
        (converters::structured("Date"), "{'year':2024,'month':null,'day':4,'specialValue':null}"),
        (converters::structured("Date"), "{'year':2024,'month':10,'day':4,'specialValue':'EPOCH'}"),
        (converters::structured("Time"), "{'hour':1,'minute':2,'second':3,'nanos':-1,'precision':null}"),
        (converters::variable_scale_decimal(), "{'scale':1,'value':''}"),
        (named("time.MicroTime", "int64"), "86400000000"),
        (named("time.Time", "int32"), "-3000"),
    ];
    for (schema, value) in objects {
        let (schema, value) = (row(json!({"a": converters::optional(schema)})), format!("{{'a':{value}}}"));
        both_ways(&Codec::pair(Format::Avro, &converters::avro(&schema).to_string()), &value, &value);
        both_ways(&Codec::pair(Format::Json, &converters::json_schema(&schema).to_string()), &value, &value);
        assert_eq!(convert(&schema, &value), Ok(value));
    }
}

#[test]
fn an_encoder_takes_the_stored_value_where_that_is_not_in_doubt() {
    let schema = row(json!({
        "day": named("time.Date", "int32"), "price": decimal(Some(6), 2), "count": decimal(None, 0),
        "rate": converters::variable_scale_decimal(), "at": converters::structured("Timestamp"),
    }));
    for (format, text) in [(Format::Avro, converters::avro(&schema)), (Format::Json, converters::json_schema(&schema))]
    {
        let codec = Codec::new(format, &text.to_string(), true);
        let valid =
            json!({"day": "1980-01-05", "price": "12.30", "count": "7", "rate": "0.5", "at": "2024-10-04T12:00:00"});
        let with = |key: &str, value: Value| {
            let mut record = valid.clone();
            record[key] = value;
            codec.encode(&record.to_string())
        };
        let expected = codec.encode(&valid.to_string()).unwrap();
        let same = [
            ("day", json!(3656)),
            ("price", json!("BM4=")),
            ("price", json!(12.3)),
            ("count", json!(7)),
            ("rate", json!(0.5)),
            ("rate", json!({"scale": 1, "value": "BQ=="})),
        ];
        same.into_iter().for_each(|(key, value)| assert_eq!(with(key, value).as_ref(), Ok(&expected), "{key}"));
        refused(with("price", json!("1234")), "field price: \"1234\" could be a decimal or the base64 of one");
        refused(with("price", json!("1.234")), "more than 2 digits after the point");
        refused(with("price", json!("12345.0")), "does not fit a decimal of precision 6");
        refused(with("count", json!("Bw==")), "field count: \"Bw==\" is not a decimal");
        refused(with("day", json!("1980-02-30")), "field day: \"1980-02-30\" is not a day of the calendar");
        refused(with("at", json!("2024-10-04T12:00:00+02:00")), "is not a local timestamp");
        refused(with("at", json!("2024-10-04T12:00:00[UTC]")), "is not a local timestamp");
    }
}
