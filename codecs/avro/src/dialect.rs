//! The JSON forms of other tools, which a plan can speak in place of our own.

use schemaduct_value::{TemporalKind, TemporalType, Unit, Value};

use crate::schema::{Base, Logical, Type};

/// The day that a time of day lies on once it is a timestamp: 0001-01-01, in seconds since 1970. It is Go's zero time.
pub(crate) const DAY_OF_TIMES: i64 = -62_135_596_800;

/// A JSON form of Avro values.
///
/// In all but the first, [`Unions`](crate::Unions) has no effect. A union's value is wrapped, under names such as
/// `long.timestamp-millis`, unless `raw_unions` is set. Then it is always bare, so its branch may be lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are explained with their variants")]
pub enum Dialect {
    /// Our own, in which logical types are readable and bytes are base64.
    #[default]
    Lossless,
    /// Avro's JSON encoding, as goavro has it. A logical type is its base type, and bytes are text with a character
    /// for each.
    AvroJson { raw_unions: bool },
    /// What Redpanda Connect makes of logical types. Decimals are numbers, and dates and times are timestamps. With
    /// `debezium`, so are the integers that Debezium marks as dates and times.
    Native { raw_unions: bool, debezium: bool },
    /// The types that Python's fastavro gives. A `uuid` on a string is a UUID, a `big-decimal` is its bytes, a
    /// `duration` is [marked](Self::DURATION_MARK), and a wrapper has the name that it has in our own form.
    Fastavro { raw_unions: bool },
}

impl Dialect {
    /// The key of a wrapper that tells a sink a `duration` from a record of the same fields. No type has such a name.
    pub const DURATION_MARK: &str = "a duration";

    pub(crate) fn has_raw_unions(self) -> bool {
        match self {
            Self::Lossless => false,
            Self::AvroJson { raw_unions } | Self::Native { raw_unions, .. } | Self::Fastavro { raw_unions } => {
                raw_unions
            }
        }
    }

    /// Whether it gives the values of this logical type as their bytes.
    pub(crate) fn lacks(self, logical: Logical) -> bool {
        matches!((self, logical), (Self::Fastavro { .. }, Logical::BigDecimal))
    }

    /// The key of a union's wrapper, if it has the logical type in it. goavro knows fewer types than Redpanda Connect.
    pub(crate) fn wrapper_key(self, branch: &Type) -> Option<String> {
        let is_known_to_goavro = match branch.logical? {
            Logical::Temporal(TemporalType { kind, unit }) => {
                kind != TemporalKind::LocalTimestamp && unit != Unit::Nanos
            }
            Logical::Decimal { .. } => branch.name.is_none(),
            _ => false,
        };
        match self {
            Self::AvroJson { .. } if is_known_to_goavro => branch.logical_name(),
            Self::Native { .. } => branch.logical_name(),
            _ => None,
        }
    }
}

/// The logical type that Debezium's name for an integer stands for. Its times count as timestamps on 1970-01-01.
pub(crate) fn debezium_type(of: &Type) -> Option<Logical> {
    let name = of.attribute("connect.name").and_then(Value::as_str)?.strip_prefix("io.debezium.time.")?;
    let (kind, unit) = match (name, &of.base) {
        ("Date", Base::Int) => (TemporalKind::Date, Unit::Days),
        ("Time", Base::Int) | ("Timestamp", Base::Long) => (TemporalKind::Timestamp, Unit::Millis),
        ("MicroTime" | "MicroTimestamp", Base::Long) => (TemporalKind::Timestamp, Unit::Micros),
        ("NanoTime" | "NanoTimestamp", Base::Long) => (TemporalKind::Timestamp, Unit::Nanos),
        _ => return None,
    };
    Some(Logical::Temporal(TemporalType { kind, unit }))
}
