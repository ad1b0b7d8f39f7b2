//! Which type a new column gets, and how an existing one is widened.

use schemaduct_avro::{Inference, Unions};
use schemaduct_value::connect::TextTime;
use schemaduct_value::types::{Meaning, Shape};
use schemaduct_value::{Datum, DatumSource, TemporalKind, TemporalType, Type, Unit};

use super::sql_type::{Digits, IntervalUnit, MAX_BITS, SqlType};

pub(super) const INTERVAL: SqlType = SqlType::Interval(IntervalUnit::Micros(1));

/// The type of a new column for values of type `of`. `None` if they can only be null.
pub(super) fn column_type(of: &Type) -> Option<SqlType> {
    if let Some(sql_type) = of.meaning().and_then(|meaning| by_meaning(meaning, of.shape())) {
        return Some(sql_type);
    }
    Some(match *of.shape() {
        Shape::Null => return None,
        Shape::Boolean => SqlType::Boolean,
        Shape::Int32 => SqlType::Integer,
        Shape::Int64 | Shape::UInt32 => SqlType::Bigint,
        Shape::UInt64 => SqlType::numeric(Digits { whole: 20, scale: 0 }),
        Shape::Float32 => SqlType::Real,
        Shape::Float64 => SqlType::Double,
        Shape::String | Shape::Enum { .. } => SqlType::Text(None),
        Shape::Bytes | Shape::Fixed(_) => SqlType::Bytea,
        Shape::Decimal { precision, scale } => match (i32::try_from(precision), i32::try_from(scale)) {
            (Ok(precision), Ok(scale)) => SqlType::numeric(Digits { whole: precision - scale, scale }),
            _ => SqlType::Numeric(None),
        },
        Shape::BigDecimal => SqlType::Numeric(None),
        Shape::Temporal(TemporalType { kind, .. }) => match kind {
            TemporalKind::Date => SqlType::Date,
            TemporalKind::Time => SqlType::Time(1),
            TemporalKind::Timestamp => SqlType::TimestampTz(1),
            TemporalKind::LocalTimestamp => SqlType::Timestamp(1),
        },
        Shape::Instant => SqlType::TimestampTz(1),
        Shape::Uuid => SqlType::Uuid,
        Shape::Record(_) if is_avro_duration(of) => INTERVAL,
        Shape::List(item) => {
            let item = bare(of.follow(item));
            // The lists within an array must all have one length, which a schema does not promise.
            let scalar = if matches!(item.shape(), Shape::List(_)) { None } else { column_type(&item) };
            match scalar {
                Some(scalar) if scalar != SqlType::Jsonb || item.meaning().is_some() => SqlType::array(scalar),
                _ => SqlType::Jsonb,
            }
        }
        Shape::Map { .. } | Shape::Record(_) | Shape::Union(_) | Shape::Json => SqlType::Jsonb,
    })
}

fn by_meaning(meaning: &Meaning, shape: &Shape) -> Option<SqlType> {
    Some(match *meaning {
        Meaning::Int8 | Meaning::Int16 | Meaning::Year => SqlType::Smallint,
        Meaning::Duration(_) | Meaning::Interval => INTERVAL,
        Meaning::UnknownPrecision => SqlType::Numeric(None),
        Meaning::Bits { length: Some(length @ 1..=MAX_BITS) } => SqlType::Bit(length),
        Meaning::Bits { .. } => SqlType::VarBit(None),
        Meaning::Json => SqlType::Jsonb,
        Meaning::Time(TextTime::Date) => SqlType::Date,
        Meaning::Time(TextTime::Time) => SqlType::Time(1),
        Meaning::Time(TextTime::ZonedTime) => SqlType::TimeTz(1),
        Meaning::Time(TextTime::Timestamp) => SqlType::Timestamp(1),
        Meaning::Time(TextTime::ZonedTimestamp) => SqlType::TimestampTz(1),
        Meaning::Xml => SqlType::literal("xml"),
        Meaning::Ltree => SqlType::literal("ltree"),
        Meaning::TsVector => SqlType::literal("tsvector"),
        Meaning::Point => SqlType::literal("point"),
        Meaning::Circle => SqlType::literal("circle"),
        Meaning::Line => SqlType::literal("line"),
        Meaning::Geometry => SqlType::literal("geometry"),
        Meaning::Geography => SqlType::literal("geography"),
        Meaning::Vector if matches!(shape, Shape::List(_)) => SqlType::literal("vector"),
        Meaning::SparseVector => SqlType::literal("sparsevec"),
        _ => return None,
    })
}

/// What stands in for a type of an extension, in a database that lacks it. `None` for the types that all have.
pub(super) fn without_extension(wanted: &SqlType) -> Option<SqlType> {
    match wanted {
        SqlType::Literal(name) => match name.as_str() {
            "ltree" => Some(SqlType::Text(None)),
            "vector" => Some(SqlType::array(SqlType::Double)),
            "geometry" | "geography" | "sparsevec" => Some(SqlType::Jsonb),
            _ => None,
        },
        SqlType::Array { item, .. } => without_extension(item).map(SqlType::array),
        _ => None,
    }
}

/// The type of a new column for a value that has no schema. `None` for null.
///
/// One value says little about the next. So a list is JSON, and a decimal gets no bounds.
pub(super) fn inferred_type(value: &Datum<'_>) -> Option<SqlType> {
    if matches!(value, Datum::List(_) | Datum::Object(..)) {
        return Some(SqlType::Jsonb);
    }
    // The only single values that inference refuses are numbers that a double would round.
    let Ok(Some(schema)) = Inference::default().widen(None, &mut DatumSource::new(value)) else {
        return Some(SqlType::Numeric(None));
    };
    match column_type(&schema.value_type(Unions::Auto))? {
        SqlType::Numeric(_) => Some(SqlType::Numeric(None)),
        other => Some(other),
    }
}

/// The type that holds all values of both, if that is not `existing` itself. The server converts to it without loss,
/// and without being told how.
///
/// Limits on text and on the fractions of times stay, since only their user can have set them.
pub(super) fn widened(existing: &SqlType, wanted: &SqlType) -> Option<SqlType> {
    use SqlType::{Array, Bigint, Bit, Date, Double, Integer, Interval, Numeric, Real, Smallint, Time, Timestamp};
    if let (Some(narrow), Some(wide)) = (shape(existing), shape(wanted)) {
        if narrow.holds(&wide) {
            return None;
        } else if wide.holds(&narrow) {
            return Some(wanted.clone());
        }
    }
    // A file cannot change the values that it has, and so follows only the rule above. A table can.
    let wider = match (existing, wanted) {
        (Array { item, .. }, Array { item: wanted, .. }) => SqlType::array(widened(item, wanted)?),
        (Smallint, Integer | Bigint | Real | Double) | (Date, Timestamp(_)) | (Time(_), Interval(_)) => wanted.clone(),
        (Integer, Real | Double) | (Real, Integer) => Double,
        (Smallint | Integer | Bigint | Numeric(_), Numeric(None)) | (Bigint, Real | Double) => Numeric(None),
        (Smallint | Integer | Bigint | Numeric(_), Numeric(Some(_))) => {
            let (own, other) = (digits(existing)?, digits(wanted)?);
            SqlType::numeric(Digits { whole: own.whole.max(other.whole), scale: own.scale.max(other.scale) })
        }
        (Bit(length), Bit(other)) if length != other => SqlType::VarBit(None),
        (Bit(_), SqlType::VarBit(_)) => SqlType::VarBit(None),
        _ => return None,
    };
    (wider != *existing).then_some(wider)
}

/// The type in the terms of the rule that all tables share, for those that it can widen.
fn shape(sql_type: &SqlType) -> Option<Shape> {
    Some(match *sql_type {
        SqlType::Integer => Shape::Int32,
        SqlType::Bigint => Shape::Int64,
        SqlType::Real => Shape::Float32,
        SqlType::Double => Shape::Float64,
        _ => return None,
    })
}

fn digits(sql_type: &SqlType) -> Option<Digits> {
    match *sql_type {
        SqlType::Smallint => Some(Digits { whole: 5, scale: 0 }),
        SqlType::Integer => Some(Digits { whole: 10, scale: 0 }),
        SqlType::Bigint => Some(Digits { whole: 19, scale: 0 }),
        SqlType::Numeric(digits) => digits,
        _ => None,
    }
}

/// A union of one type is that type.
pub(super) fn bare(of: Type) -> Type {
    match of.shape() {
        Shape::Union(branches) if let [only] = &branches[..] => of.follow(only.link),
        _ => of,
    }
}

/// The type of a list's items, or else the type itself.
pub(super) fn item_of(of: &Type) -> Type {
    if let Shape::List(item) = *of.shape() { bare(of.follow(item)) } else { of.clone() }
}

/// Whether its values can be finer than a column's microseconds.
pub(super) fn has_nanos(of: &Type) -> bool {
    let item = item_of(of);
    matches!(item.shape(), Shape::Instant | Shape::Temporal(TemporalType { unit: Unit::Nanos, .. }))
        || item.meaning() == Some(&Meaning::Duration(Unit::Nanos))
}

/// Avro has no unsigned integers but those in its `duration`.
fn is_avro_duration(of: &Type) -> bool {
    let Shape::Record(fields) = of.shape() else { return false };
    of.language() == Some(schemaduct_value::types::Language::Avro)
        && fields.first().is_some_and(|field| *of.follow(field.link).shape() == Shape::UInt32)
}
