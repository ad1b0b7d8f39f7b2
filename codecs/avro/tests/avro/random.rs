//! Random schemas, and random values for them in apache-avro's own types.

use apache_avro::types::Value as Theirs;
use fastrand::Rng;
use serde_json::{Value as Json, json};

/// A type, with all that a test needs to know of a random value of it.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// A primitive, with or without a logical type.
    Plain(&'static str, Option<&'static str>),
    Decimal {
        scale: u32,
    },
    Fixed(String, usize),
    Uuid(String),
    Duration(String),
    Enum(String),
    Array(Box<Shape>),
    Map(Box<Shape>),
    Union(Vec<Shape>),
    Record(String, Vec<(String, Shape)>),
}

const SYMBOLS: [&str; 3] = ["NaN", "AAAA", "long"];
/// Texts that could be taken for something else in a union.
const WORDS: [&str; 10] = [
    "",
    "long",
    "null",
    "double",
    "NaN",
    "5",
    "AAAA",
    "1970-01-01",
    "é\"\n🎉",
    "a text that is longer than one block of bytes",
];
const PLAIN: [(&str, Option<&str>); 17] = [
    ("null", None),
    ("boolean", None),
    ("int", None),
    ("long", None),
    ("float", None),
    ("double", None),
    ("bytes", None),
    ("string", None),
    ("int", Some("date")),
    ("int", Some("time-millis")),
    ("long", Some("time-micros")),
    ("long", Some("timestamp-millis")),
    ("long", Some("timestamp-micros")),
    ("long", Some("timestamp-nanos")),
    ("long", Some("local-timestamp-millis")),
    ("long", Some("local-timestamp-micros")),
    ("long", Some("local-timestamp-nanos")),
];

impl Shape {
    pub(crate) fn random(rng: &mut Rng, depth: usize) -> Self {
        let name = format!("n.T{}", rng.u64(..));
        match rng.usize(..if depth == 0 { 16 } else { 32 }) {
            ..8 => Self::Plain(PLAIN[rng.usize(..8)].0, None),
            8..11 => rng.choice(PLAIN).map(|(base, logical)| Self::Plain(base, logical)).unwrap(),
            11 => Self::Decimal { scale: rng.u32(..30) },
            12 => Self::Fixed(name, rng.usize(..5)),
            13 => Self::Uuid(name),
            14 => Self::Duration(name),
            15 => Self::Enum(name),
            16..18 => Self::Array(Self::random(rng, depth - 1).into()),
            18..21 => Self::Map(Self::random(rng, depth - 1).into()),
            21..27 => {
                let mut branches = vec![Self::Plain("null", None); rng.usize(..2)];
                for _ in 0..rng.usize(1..6) {
                    let branch = Self::random(rng, depth - 1);
                    if branch.name() != "union" && branches.iter().all(|other| other.name() != branch.name()) {
                        branches.push(branch);
                    }
                }
                rng.shuffle(&mut branches);
                if branches.is_empty() { Self::Enum(name) } else { Self::Union(branches) }
            }
            _ => {
                let mut names = ["long", "null", "double", "x", "a_field_name_that_is_longer_than_one_block"];
                rng.shuffle(&mut names);
                Self::Record(
                    name,
                    names[..rng.usize(..5)].iter().map(|&field| (field.into(), Self::random(rng, depth - 1))).collect(),
                )
            }
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Plain(base, _) => base,
            Self::Decimal { .. } => "bytes",
            Self::Fixed(name, _)
            | Self::Uuid(name)
            | Self::Duration(name)
            | Self::Enum(name)
            | Self::Record(name, _) => name,
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
        }
    }

    pub(crate) fn schema(&self) -> Json {
        match self {
            Self::Plain(base, None) => json!(base),
            Self::Plain(base, logical) => json!({"type": base, "logicalType": logical}),
            Self::Decimal { scale } => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": 60, "scale": scale})
            }
            Self::Fixed(name, size) => json!({"type": "fixed", "name": name, "size": size}),
            Self::Uuid(name) => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
            Self::Duration(name) => json!({"type": "fixed", "name": name, "size": 12, "logicalType": "duration"}),
            Self::Enum(name) => json!({"type": "enum", "name": name, "symbols": SYMBOLS}),
            Self::Array(items) => json!({"type": "array", "items": items.schema()}),
            Self::Map(values) => json!({"type": "map", "values": values.schema()}),
            Self::Union(branches) => branches.iter().map(Self::schema).collect(),
            Self::Record(name, fields) => {
                let fields: Json =
                    fields.iter().map(|(name, shape)| json!({"name": name, "type": shape.schema()})).collect();
                json!({"type": "record", "name": name, "fields": fields})
            }
        }
    }

    pub(crate) fn value(&self, rng: &mut Rng) -> Theirs {
        let (long, int) = (rng.i64(..) >> rng.u32(..64), rng.i32(..) >> rng.u32(..32));
        let double = [
            f64::NAN,
            f64::INFINITY,
            -0.0,
            0.5,
            0.1,
            int.into(),
            f64::from(int) / 100.0,
            f64::from_bits(rng.u64(..) & !(1 << 52)),
        ];
        let double = rng.choice(double).unwrap();
        let bytes: Vec<_> = (0..20).map(|_| rng.u8(..)).collect();
        let count = rng.usize(..4);
        match self {
            Self::Plain(base, logical) => match logical.unwrap_or(base) {
                "null" => Theirs::Null,
                "boolean" => Theirs::Boolean(rng.bool()),
                "int" => Theirs::Int(int),
                "long" => Theirs::Long(long),
                "float" => Theirs::Float(double as f32),
                "double" => Theirs::Double(double),
                "bytes" => Theirs::Bytes(bytes[..count].into()),
                "string" => Theirs::String(rng.choice(WORDS).unwrap().into()),
                "date" => Theirs::Date(int),
                "time-millis" => Theirs::TimeMillis(int),
                "time-micros" => Theirs::TimeMicros(long),
                "timestamp-millis" => Theirs::TimestampMillis(long),
                "timestamp-micros" => Theirs::TimestampMicros(long),
                "timestamp-nanos" => Theirs::TimestampNanos(long),
                "local-timestamp-millis" => Theirs::LocalTimestampMillis(long),
                "local-timestamp-micros" => Theirs::LocalTimestampMicros(long),
                _ => Theirs::LocalTimestampNanos(long),
            },
            Self::Decimal { .. } => Theirs::Decimal(
                apache_avro::Decimal::new(
                    num_bigint::BigInt::from_signed_bytes_be(&bytes[..rng.usize(1..=20)]).to_signed_bytes_be(),
                )
                .unwrap(),
            ),
            Self::Fixed(_, size) => Theirs::Fixed(*size, bytes[..*size].into()),
            Self::Uuid(_) => Theirs::Uuid(apache_avro::Uuid::from_slice(&bytes[..16]).unwrap()),
            Self::Duration(_) => Theirs::Duration(<[u8; 12]>::try_from(&bytes[..12]).unwrap().into()),
            Self::Enum(_) => Theirs::Enum(count as u32 % 3, SYMBOLS[count % 3].into()),
            Self::Array(items) => Theirs::Array((0..count).map(|_| items.value(rng)).collect()),
            Self::Map(values) => {
                Theirs::Map((0..count).map(|_| (rng.choice(WORDS).unwrap().into(), values.value(rng))).collect())
            }
            Self::Union(branches) => {
                let index = rng.usize(..branches.len());
                Theirs::Union(index as u32, branches[index].value(rng).into())
            }
            Self::Record(_, fields) => {
                Theirs::Record(fields.iter().map(|(name, shape)| (name.clone(), shape.value(rng))).collect())
            }
        }
    }
}
