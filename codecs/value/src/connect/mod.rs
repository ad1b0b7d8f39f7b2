//! The logical types of Kafka Connect and Debezium.
//!
//! Connect gives a schema a name, such as `io.debezium.time.Date`, and each converter carries that name in a place of its
//! own. A codec finds the name there, and [`Logical::of`] says what it means.

mod composite;
mod decimal;
mod interval;
mod json;
mod structured;
mod text_time;

pub use composite::{Composite, Layout, Parts, Slot};
pub use decimal::DecimalType;
pub use interval::Interval;
pub use json::ConnectSchema;
pub use text_time::{Moment, TextTime};

use crate::TemporalKind::{Date, LocalTimestamp, Time, Timestamp};
use crate::Unit::{Days, Micros, Millis, Nanos};
use crate::types::{Meaning, Shape};
use crate::{TemporalType, Value};

const CONNECT: &str = "org.apache.kafka.connect.data.";
const DEBEZIUM: &str = "io.debezium.";

/// What a logical type is stored as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are Connect's names")]
pub enum Base {
    Int32,
    Int64,
    Bytes,
    String,
    Array,
    Struct,
}

/// What a name says about the values of a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Logical {
    /// An integer is a date, time or timestamp.
    Temporal(TemporalType),
    /// Bytes are the unscaled value of a decimal.
    Decimal(DecimalType),
    /// A struct stands for a single value.
    Composite(Composite),
    /// A string is a UUID.
    Uuid,
    /// The values stay as they are stored.
    Stored(Meaning),
}

impl Logical {
    /// The type of this name, if it is known and is stored as `base`. `parameters` is an object of strings.
    pub fn of(name: &str, base: Base, parameters: Option<&Value>) -> Option<Self> {
        let parameter = |key| parameters?.get(key)?.as_str();
        let temporal = |kind, unit| Self::Temporal(TemporalType { kind, unit });
        if let Some(name) = name.strip_prefix(CONNECT) {
            return match (name, base) {
                ("Date", Base::Int32) => Some(temporal(Date, Days)),
                ("Time", Base::Int32) => Some(temporal(Time, Millis)),
                ("Timestamp", Base::Int64) => Some(temporal(Timestamp, Millis)),
                ("Decimal", Base::Bytes) => {
                    DecimalType::new(parameter("connect.decimal.precision"), parameter("scale")?).map(Self::Decimal)
                }
                _ => None,
            };
        }
        let allowed = || parameter("allowed").map(allowed_values).unwrap_or_default();
        let text = |kind| Self::Stored(Meaning::Time(kind));
        let structured = |kind| Self::Composite(Composite::Time(kind));
        Some(match (name.strip_prefix(DEBEZIUM)?, base) {
            ("time.Date", Base::Int32) => temporal(Date, Days),
            ("time.Time", Base::Int32) => temporal(Time, Millis),
            ("time.MicroTime", Base::Int64) => temporal(Time, Micros),
            ("time.NanoTime", Base::Int64) => temporal(Time, Nanos),
            ("time.Timestamp", Base::Int64) => temporal(LocalTimestamp, Millis),
            ("time.MicroTimestamp", Base::Int64) => temporal(LocalTimestamp, Micros),
            ("time.NanoTimestamp", Base::Int64) => temporal(LocalTimestamp, Nanos),
            ("time.IsoDate", Base::String) => text(TextTime::Date),
            ("time.IsoTime", Base::String) => text(TextTime::Time),
            ("time.IsoTimestamp", Base::String) => text(TextTime::Timestamp),
            ("time.ZonedTime", Base::String) => text(TextTime::ZonedTime),
            ("time.ZonedTimestamp", Base::String) => text(TextTime::ZonedTimestamp),
            ("time.StructuredDate", Base::Struct) => structured(TextTime::Date),
            ("time.StructuredTime", Base::Struct) => structured(TextTime::Time),
            ("time.StructuredTimestamp", Base::Struct) => structured(TextTime::Timestamp),
            ("time.StructuredZonedTime", Base::Struct) => structured(TextTime::ZonedTime),
            ("time.StructuredZonedTimestamp", Base::Struct) => structured(TextTime::ZonedTimestamp),
            ("time.StructuredDuration", Base::Struct) => Self::Composite(Composite::Interval),
            ("time.MicroDuration", Base::Int64) => Self::Stored(Meaning::Duration(Micros)),
            ("time.NanoDuration", Base::Int64) => Self::Stored(Meaning::Duration(Nanos)),
            ("time.Interval", Base::String) => Self::Stored(Meaning::Interval),
            ("time.Year", Base::Int32) => Self::Stored(Meaning::Year),
            ("data.VariableScaleDecimal", Base::Struct) => Self::Composite(Composite::Decimal),
            ("data.Uuid", Base::String) => Self::Uuid,
            ("data.Json", Base::String) => Self::Stored(Meaning::Json),
            ("data.Xml", Base::String) => Self::Stored(Meaning::Xml),
            ("data.Ltree", Base::String) => Self::Stored(Meaning::Ltree),
            ("data.Tsvector", Base::String) => Self::Stored(Meaning::TsVector),
            ("data.Enum", Base::String) => Self::Stored(Meaning::Enum { allowed: allowed() }),
            ("data.EnumSet", Base::String) => Self::Stored(Meaning::EnumSet { allowed: allowed() }),
            ("data.Bits", Base::Bytes) => {
                // A string of bits with no bound has the largest int as its length.
                let length = parameter("length").and_then(|length| length.parse().ok());
                Self::Stored(Meaning::Bits { length: length.filter(|length| (1..i32::MAX as u32).contains(length)) })
            }
            ("data.geometry.Geometry", Base::Struct) => Self::Stored(Meaning::Geometry),
            ("data.geometry.Geography", Base::Struct) => Self::Stored(Meaning::Geography),
            ("data.geometry.Point", Base::Struct) => Self::Stored(Meaning::Point),
            ("data.geometry.Circle", Base::Struct) => Self::Stored(Meaning::Circle),
            ("data.geometry.Line", Base::Struct) => Self::Stored(Meaning::Line),
            ("data.DoubleVector" | "data.FloatVector", Base::Array) => Self::Stored(Meaning::Vector),
            ("data.SparseDoubleVector", Base::Struct) => Self::Stored(Meaning::SparseVector),
            _ => return None,
        })
    }

    /// The type of an integer that Connect calls `int8` or `int16`, and that a format stores in 32 bits.
    pub fn of_width(connect_type: &str) -> Option<Self> {
        match connect_type {
            "int8" => Some(Self::Stored(Meaning::Int8)),
            "int16" => Some(Self::Stored(Meaning::Int16)),
            _ => None,
        }
    }

    /// The shape of its decoded values, unless that is the shape of what is stored.
    pub fn shape(&self) -> Option<Shape> {
        Some(match *self {
            Self::Temporal(temporal_type) => Shape::Temporal(temporal_type),
            Self::Decimal(decimal) => decimal.shape(),
            Self::Composite(composite) => composite.shape(),
            Self::Uuid => Shape::Uuid,
            Self::Stored(_) => return None,
        })
    }

    /// What that shape does not say.
    pub fn meaning(&self) -> Option<Meaning> {
        match *self {
            Self::Temporal(_) => Some(Meaning::Extended),
            Self::Decimal(DecimalType { precision: None, scale: 0.. }) => Some(Meaning::UnknownPrecision),
            Self::Composite(Composite::Time(kind)) => Some(Meaning::Time(kind)),
            Self::Composite(Composite::Interval) => Some(Meaning::Interval),
            Self::Stored(ref meaning) => Some(meaning.clone()),
            _ => None,
        }
    }
}

/// Whether a name is in the namespace of any logical type.
pub fn may_be_logical(name: &str) -> bool {
    name.starts_with(CONNECT) || name.starts_with(DEBEZIUM)
}

/// The values of a list with commas. A comma within a value has a backslash before it.
fn allowed_values(list: &str) -> Vec<String> {
    let mut values: Vec<String> = Vec::new();
    for piece in list.split(',').filter(|_| !list.is_empty()) {
        match values.last_mut() {
            Some(open) if open.ends_with('\\') => {
                open.pop();
                open.extend([",", piece]);
            }
            _ => values.push(piece.into()),
        }
    }
    values
}
