use crate::Unit;
use crate::connect::TextTime;

/// What the values of a type stand for, beyond what their [`Shape`](super::Shape) says. It never changes how they are
/// decoded, so it is safe to ignore.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Meaning {
    /// A 32-bit integer has only 8 bits.
    Int8,
    /// A 32-bit integer has only 16 bits.
    Int16,
    /// An integer is a year.
    Year,
    /// An integer is a length of time.
    Duration(Unit),
    /// A date or a timestamp may [stand for an infinity](crate::Temporal::infinity), and a time may be outside the day.
    Extended,
    /// The precision of a decimal is only a guess.
    UnknownPrecision,
    /// Bytes are a string of bits, with the lowest byte first. Zero bytes at the high end may be left out.
    Bits {
        /// The most bits that it has, if there is a bound.
        length: Option<u32>,
    },
    /// A string is JSON text.
    Json,
    /// A string is XML.
    Xml,
    /// A string is a path of Postgres's `ltree`.
    Ltree,
    /// A string is a document of Postgres's text search.
    TsVector,
    /// A string is one of a list.
    Enum {
        /// The list. It is empty if the schema does not say.
        allowed: Vec<String>,
    },
    /// A string has several of a list, with commas between them.
    EnumSet {
        /// The list. It is empty if the schema does not say.
        allowed: Vec<String>,
    },
    /// A string is a date or a time, which [`TextTime::parse`] reads.
    Time(TextTime),
    /// A string is an [`Interval`](crate::connect::Interval).
    Interval,
    /// A record has `wkb` and `srid`.
    Geometry,
    /// A record has `wkb` and `srid`, on a sphere.
    Geography,
    /// A record has `x` and `y`, beside `wkb` and `srid`.
    Point,
    /// A record has `center` and `radius`.
    Circle,
    /// A record has `a`, `b` and `c`.
    Line,
    /// A list of floats is a vector.
    Vector,
    /// A record has `dimensions`, and in `vector` those that are not zero.
    SparseVector,
}
