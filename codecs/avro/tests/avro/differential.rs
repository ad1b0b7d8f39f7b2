//! Random schemas and values, written by apache-avro, against a plain second statement of the JSON form.

use apache_avro::types::Value as Theirs;
use apache_avro::writer::datum::GenericDatumWriter;
use fastrand::Rng;
use jiff::SignedDuration;
use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder, Schema, Unions};
use schemaduct_value::Limits;
use serde_json::{Value as Json, json};

use crate::random::Shape;
use crate::{decode_with, encode_with};

pub(crate) struct Case {
    pub(crate) rng: Rng,
    pub(crate) shape: Shape,
    value: Theirs,
    pub(crate) datum: Vec<u8>,
    pub(crate) schema: Schema,
}

pub(crate) fn cases() -> impl Iterator<Item = Case> {
    (0..4000).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape::Record(
            "Root".into(),
            vec![("a".into(), Shape::random(&mut rng, 3)), ("b".into(), Shape::random(&mut rng, 2))],
        );
        let (text, value) = (shape.schema().to_string(), shape.value(&mut rng));
        let theirs = apache_avro::Schema::parse_str(&text).unwrap();
        let datum = GenericDatumWriter::builder(&theirs).build().unwrap().write_value_to_vec(value.clone()).unwrap();
        Case { rng, shape, value, datum, schema: Schema::parse(&text, [], &Limits::default()).unwrap() }
    })
}

fn codecs(schema: &Schema, unions: Unions) -> (Decoder, Encoder) {
    (
        Decoder::new(schema, DecodeOptions { unions, ..Default::default() }),
        Encoder::new(schema, EncodeOptions { unions, ..Default::default() }),
    )
}

/// The JSON form with `unions: wrapped`.
fn expected(shape: &Shape, value: &Theirs) -> Json {
    let floating = |value: f64, digits: String| match value {
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        _ if value.is_nan() => json!("NaN"),
        _ => serde_json::from_str(&digits).unwrap(),
    };
    let time = |ticks: i64, nanos_each: i128, format: &str| {
        let nanos = i128::from(ticks) * nanos_each;
        let digits = [0, 3, 6, 9].into_iter().find(|digits| nanos % 10_i128.pow(9 - digits) == 0).unwrap();
        let since = SignedDuration::try_from_nanos_i128(nanos)
            .filter(|_| format != "%T%.f" || (0..86_400_000_000_000).contains(&nanos));
        let at = since.and_then(|since| jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok());
        let format = format.replace("%.f", &if digits == 0 { String::new() } else { format!("%.{digits}f") });
        at.filter(|at| at.year() >= 1).map_or(json!(ticks), |at| json!(at.strftime(&format).to_string()))
    };
    match (shape, value) {
        (_, Theirs::Null) => Json::Null,
        (_, Theirs::Boolean(value)) => json!(value),
        (_, Theirs::Int(value)) => json!(value),
        (_, Theirs::Long(value)) => json!(value),
        (_, Theirs::Float(value)) => floating((*value).into(), json_digits(*value)),
        (_, Theirs::Double(value)) => floating(*value, json_digits(*value)),
        (_, Theirs::Bytes(bytes) | Theirs::Fixed(_, bytes)) => json!(base64_simd::STANDARD.encode_to_string(bytes)),
        (_, Theirs::String(text) | Theirs::Enum(_, text)) => json!(text),
        (_, Theirs::Uuid(uuid)) => json!(uuid.to_string()),
        (_, Theirs::Date(days)) => time((*days).into(), 86_400_000_000_000, "%F"),
        (_, Theirs::TimeMillis(ticks)) => time((*ticks).into(), 1_000_000, "%T%.f"),
        (_, Theirs::TimeMicros(ticks)) => time(*ticks, 1_000, "%T%.f"),
        (_, Theirs::TimestampMillis(ticks)) => time(*ticks, 1_000_000, "%FT%T%.fZ"),
        (_, Theirs::TimestampMicros(ticks)) => time(*ticks, 1_000, "%FT%T%.fZ"),
        (_, Theirs::TimestampNanos(ticks)) => time(*ticks, 1, "%FT%T%.fZ"),
        (_, Theirs::LocalTimestampMillis(ticks)) => time(*ticks, 1_000_000, "%FT%T%.f"),
        (_, Theirs::LocalTimestampMicros(ticks)) => time(*ticks, 1_000, "%FT%T%.f"),
        (_, Theirs::LocalTimestampNanos(ticks)) => time(*ticks, 1, "%FT%T%.f"),
        (_, Theirs::Duration(span)) => {
            json!({"months": u32::from(span.months()), "days": u32::from(span.days()), "milliseconds": u32::from(span.millis())})
        }
        (Shape::Decimal { scale }, Theirs::Decimal(decimal)) => {
            let unscaled = num_bigint::BigInt::from_signed_bytes_be(&Vec::try_from(decimal).unwrap());
            let mut digits = format!("{unscaled:+0width$}", width = *scale as usize + 2);
            digits.insert(digits.len() - *scale as usize, '.');
            json!(digits.trim_start_matches('+').trim_end_matches('.'))
        }
        (Shape::Array(shape), Theirs::Array(items)) => items.iter().map(|item| expected(shape, item)).collect(),
        (Shape::Map(shape), Theirs::Map(entries)) => {
            entries.iter().map(|(key, value)| (key, expected(shape, value))).collect()
        }
        (Shape::Union(_), Theirs::Union(_, value)) if **value == Theirs::Null => Json::Null,
        (Shape::Union(branches), Theirs::Union(index, value)) => {
            let branch = &branches[*index as usize];
            json!({branch.name(): expected(branch, value)})
        }
        (Shape::Record(_, shapes), Theirs::Record(fields)) => {
            shapes.iter().zip(fields).map(|((name, shape), (_, value))| (name, expected(shape, value))).collect()
        }
        _ => unreachable!("{value:?} is not a {shape:?}"),
    }
}

fn json_digits(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap()
}

/// The same value with the keys of its records in another order. Maps keep theirs, as it shows in the bytes.
fn shuffled(shape: &Shape, json: &Json, rng: &mut Rng) -> Json {
    match (shape, json) {
        (Shape::Array(shape), Json::Array(items)) => items.iter().map(|item| shuffled(shape, item, rng)).collect(),
        (Shape::Record(_, fields), _) => {
            let mut members: Vec<_> =
                fields.iter().map(|(name, shape)| (name, shuffled(shape, &json[name], rng))).collect();
            rng.shuffle(&mut members);
            members.into_iter().collect()
        }
        _ => json.clone(),
    }
}

#[test]
fn what_apache_avro_writes_prints_as_specified_and_encodes_back() {
    for Case { mut rng, shape, value, datum, schema } in cases() {
        let (mut decoder, mut encoder) = codecs(&schema, Unions::Wrapped);
        let printed = decode_with(&mut decoder, &datum).unwrap();
        let json: Json = serde_json::from_str(&printed).unwrap();
        assert_eq!(json, expected(&shape, &value), "{}", shape.schema());
        assert_eq!(encode_with(&mut encoder, &printed).as_ref(), Ok(&datum), "{printed}");
        let reordered = format!("{:#}", shuffled(&shape, &json, &mut rng));
        assert_eq!(encode_with(&mut encoder, &reordered), Ok(datum), "{reordered}");
    }
}

#[test]
fn a_printed_schema_is_the_same_schema() {
    for Case { shape, schema, .. } in cases().take(500) {
        assert_eq!(serde_json::from_str::<Json>(&schema.to_json(&Limits::default()).unwrap()).unwrap(), shape.schema());
    }
}

#[test]
fn decoding_and_encoding_keeps_every_branch() {
    let mut ambiguous = 0;
    for Case { shape, datum, schema, .. } in cases() {
        let (mut decoder, mut encoder) = codecs(&schema, Unions::Auto);
        match decode_with(&mut decoder, &datum) {
            Ok(json) => {
                assert_eq!(encode_with(&mut encoder, &json).as_ref(), Ok(&datum), "{json} as {}", shape.schema())
            }
            Err(message) if message.contains("unions: wrapped") => {
                ambiguous += 1;
                continue;
            }
            Err(message) => panic!("{message}"),
        }
        let mut from_typed_tree = Vec::new();
        encoder.encode_value(&decoder.decode_value(&datum).unwrap(), &mut from_typed_tree).unwrap();
        assert_eq!(from_typed_tree, datum);
    }
    assert!(ambiguous < 5, "{ambiguous} values were refused");
}

#[test]
fn damaged_bytes_are_refused_or_keep_their_meaning() {
    let limits = Limits { decoded_bytes: 1 << 16, ..Limits::default() };
    for Case { mut rng, mut datum, schema, .. } in cases().filter(|case| !case.datum.is_empty()) {
        let at = rng.usize(..datum.len());
        datum[at] = rng.u8(..) >> rng.u32(..8);
        let mut decoder = Decoder::new(&schema, DecodeOptions { limits, ..Default::default() });
        if decoder.decode_value(&datum).is_err_and(|error| error.message().contains("limits.decoded")) {
            continue;
        }
        if let Ok(json) = decode_with(&mut decoder, &datum) {
            match encode_with(&mut codecs(&schema, Unions::Auto).1, &json) {
                Ok(again) => assert_eq!(decode_with(&mut decoder, &again), Ok(json)),
                Err(message) => assert!(message.contains("does not fit a decimal"), "{message}"),
            }
        }
    }
}
