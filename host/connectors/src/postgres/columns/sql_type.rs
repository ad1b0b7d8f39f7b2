//! The types of columns, as far as they decide how a value is written and which values fit.

use std::fmt;

/// A type with its modifier. A domain counts as its base type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SqlType {
    Boolean,
    Smallint,
    Integer,
    Bigint,
    Oid,
    Real,
    Double,
    Numeric(Option<Digits>),
    /// With the digits after the point, which the server's locale decides.
    Money(i32),
    /// `text`, `varchar` or an enum, with the most characters that it takes.
    Text(Option<u32>),
    /// `char`, whose trailing spaces mean nothing.
    Char(Option<u32>),
    Bytea,
    Uuid,
    Json,
    Jsonb,
    Date,
    Time(Tick),
    TimeTz(Tick),
    Timestamp(Tick),
    TimestampTz(Tick),
    Interval(IntervalUnit),
    Bit(u32),
    VarBit(Option<u32>),
    /// A type that travels as text, by its name. The server parses it.
    Literal(String),
    Array {
        item: Box<Self>,
        /// What the server expects in the header of each value. It is 0 in a type that no column has yet.
        item_oid: u32,
    },
}

/// The digits of a `numeric`, before and after the point. Either can be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digits {
    pub(super) whole: i32,
    pub(super) scale: i32,
}

/// The finest step of a time, in microseconds.
pub(super) type Tick = i64;

/// The finest step of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IntervalUnit {
    Year,
    Month,
    Day,
    Micros(Tick),
}

/// The size of a value's header, which the modifiers of strings and numbers include.
const HEADER_BYTES: i32 = 4;
const MAX_PRECISION: i32 = 1000;
/// The longest `bit` column.
pub(super) const MAX_BITS: u32 = 83_886_080;

impl SqlType {
    /// The type of `pg_catalog` that has this name, and the modifier `typmod`, which is -1 for none.
    pub(super) fn built_in(name: &str, typmod: i32, money_scale: i32) -> Self {
        let (modifier, size) = (u32::try_from(typmod).ok(), u32::try_from(typmod - HEADER_BYTES).ok());
        match name {
            "bool" => Self::Boolean,
            "int2" => Self::Smallint,
            "int4" => Self::Integer,
            "int8" => Self::Bigint,
            "oid" => Self::Oid,
            "float4" => Self::Real,
            "float8" => Self::Double,
            "numeric" => Self::Numeric(size.map(Digits::from_modifier)),
            "money" => Self::Money(money_scale),
            "text" | "varchar" => Self::Text(size),
            "bpchar" => Self::Char(size),
            "bytea" => Self::Bytea,
            "uuid" => Self::Uuid,
            "json" => Self::Json,
            "jsonb" => Self::Jsonb,
            "date" => Self::Date,
            "time" => Self::Time(tick(modifier)),
            "timetz" => Self::TimeTz(tick(modifier)),
            "timestamp" => Self::Timestamp(tick(modifier)),
            "timestamptz" => Self::TimestampTz(tick(modifier)),
            "interval" => Self::Interval(modifier.map_or(IntervalUnit::Micros(1), IntervalUnit::from_modifier)),
            "bit" => modifier.map_or(Self::VarBit(None), Self::Bit),
            "varbit" => Self::VarBit(modifier),
            _ => Self::literal(name),
        }
    }

    pub(super) fn literal(name: &str) -> Self {
        Self::Literal(name.into())
    }

    pub(super) fn array(item: Self) -> Self {
        Self::Array { item: item.into(), item_oid: 0 }
    }

    /// The `numeric` with these digits, or with no bound if none has that many.
    pub(super) fn numeric(digits: Digits) -> Self {
        let is_valid = digits.whole >= 0 && digits.scale >= 0 && (1..=MAX_PRECISION).contains(&digits.precision());
        Self::Numeric(is_valid.then_some(digits))
    }

    /// The type of an array's items, or else the type itself.
    pub(super) fn item(&self) -> &Self {
        if let Self::Array { item, .. } = self { item } else { self }
    }

    pub(super) fn travels_as_text(&self) -> bool {
        matches!(self.item(), Self::Literal(_))
    }

    /// Whether it, or its items, count microseconds.
    pub(super) fn has_micros(&self) -> bool {
        use SqlType::{Interval, Time, TimeTz, Timestamp, TimestampTz};
        matches!(self.item(), Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_) | Interval(_))
    }
}

impl Digits {
    /// The precision is in the high half, and the scale in the low eleven bits, with its sign.
    fn from_modifier(modifier: u32) -> Self {
        let scale = (modifier as i32) << 21 >> 21;
        Self { whole: (modifier >> 16) as i32 - scale, scale }
    }

    fn precision(self) -> i32 {
        self.whole.saturating_add(self.scale)
    }
}

impl IntervalUnit {
    /// The high half has a bit for each field that is kept, and the low half the digits of the seconds' fraction.
    fn from_modifier(modifier: u32) -> Self {
        let keeps = |field: u32| modifier >> 16 & 1 << field != 0;
        let fields = [
            (12, Self::Micros(tick(Some(modifier & 0xffff)))),
            (11, Self::Micros(60_000_000)),
            (10, Self::Micros(3_600_000_000)),
            (3, Self::Day),
            (1, Self::Month),
        ];
        fields.into_iter().find(|&(field, _)| keeps(field)).map_or(Self::Year, |(_, unit)| unit)
    }
}

fn tick(fraction_digits: Option<u32>) -> Tick {
    10_i64.pow(fraction_digits.map_or(0, |digits| 6_u32.saturating_sub(digits)))
}

/// The SQL for a new column. Those never limit their text, or the fractions of their times.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Numeric(Some(digits)) => return write!(f, "numeric({},{})", digits.precision(), digits.scale),
            Self::Bit(length) => return write!(f, "bit({length})"),
            Self::Array { item, .. } => return write!(f, "{item}[]"),
            Self::Boolean => "boolean",
            Self::Smallint => "smallint",
            Self::Integer => "integer",
            Self::Bigint => "bigint",
            Self::Oid => "oid",
            Self::Real => "real",
            Self::Double => "double precision",
            Self::Numeric(None) => "numeric",
            Self::Money(_) => "money",
            Self::Text(_) | Self::Char(_) => "text",
            Self::Bytea => "bytea",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Jsonb => "jsonb",
            Self::Date => "date",
            Self::Time(_) => "time",
            Self::TimeTz(_) => "timetz",
            Self::Timestamp(_) => "timestamp",
            Self::TimestampTz(_) => "timestamptz",
            Self::Interval(_) => "interval",
            Self::VarBit(_) => "varbit",
            Self::Literal(name) => name,
        })
    }
}
