//! The dates and times that Debezium gives as text, in columns of real dates and times.
//!
//! Such a column has no room for an offset, for nanoseconds, or for the number of digits. So a text that is not the
//! [usual one](TextTime::print) for its value is also kept, in a [column of its own](crate::Columns::nanos).

use arrow_schema::Field;
use schemaduct_value::connect::{Moment, TextTime};
use schemaduct_value::types::Meaning;
use schemaduct_value::{Error, Infinity, Result, TemporalKind, TemporalType, Type, Unit, excerpt};

use crate::columns::marked;
use crate::extended::{self, NANOS_PER_DAY};

/// Marks such a column, with the name of its kind.
const MARK: &str = "schemaduct.text";
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Arrow has no type for a time with an offset, so that stays text.
const KINDS: [(TextTime, &str, TemporalKind); 4] = [
    (TextTime::Date, "date", TemporalKind::Date),
    (TextTime::Time, "time", TemporalKind::Time),
    (TextTime::Timestamp, "local-timestamp", TemporalKind::LocalTimestamp),
    (TextTime::ZonedTimestamp, "timestamp", TemporalKind::Timestamp),
];

/// The kind of such a column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeColumn(&'static (TextTime, &'static str, TemporalKind));

/// What a column holds of a text.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    pub(crate) count: i64,
    /// Whether the text has an offset, finer digits or the hour 24.
    pub(crate) is_cut: bool,
}

impl TimeColumn {
    pub(crate) fn of_type(value: &Type) -> Option<Self> {
        KINDS.iter().find(|kind| value.meaning() == Some(&Meaning::Time(kind.0))).map(Self)
    }

    pub(crate) fn of_field(field: &Field) -> Option<Self> {
        let name = field.metadata().get(MARK)?;
        KINDS.iter().find(|kind| kind.1 == name).map(Self)
    }

    pub(crate) fn mark(self, field: Field) -> Field {
        marked(field, MARK, self.0.1)
    }

    pub(crate) fn temporal_type(self) -> TemporalType {
        TemporalType { kind: self.0.2, unit: if self.0.2 == TemporalKind::Date { Unit::Days } else { Unit::Micros } }
    }

    pub(crate) fn parse(self, text: &[u8]) -> Result<Ticks> {
        let (seconds, nanos, offset) = match self.0.0.parse(text)? {
            Moment::Infinite(sign) => return Ok(Ticks { count: self.infinity(sign), is_cut: false }),
            // Few tools can read the hour 24.
            Moment::Finite { seconds: 86_400, .. } if self.0.2 == TemporalKind::Time => {
                return Ok(Ticks { count: 0, is_cut: true });
            }
            Moment::Finite { seconds, nanos, offset } => (seconds - i64::from(offset), nanos, offset),
        };
        let count = match self.0.2 {
            TemporalKind::Date => Some(seconds / 86_400),
            _ => seconds.checked_mul(1_000_000).and_then(|whole| whole.checked_add((nanos / 1_000).into())),
        };
        match count.filter(|count| count.unsigned_abs() < self.infinity(Infinity::Positive).unsigned_abs()) {
            Some(count) => Ok(Ticks { count, is_cut: offset != 0 || !nanos.is_multiple_of(1_000) }),
            None => Err(Error::mismatch(format_args!("{} is out of range for its column", excerpt(text)))),
        }
    }

    /// Appends the usual text for so many ticks, of which each has `tick` nanoseconds.
    pub(crate) fn print(self, count: i64, tick: i64, out: &mut Vec<u8>) {
        if let Some(sign) = [Infinity::Negative, Infinity::Positive].into_iter().find(|&of| count == self.infinity(of))
        {
            return out.extend(sign.text().bytes());
        }
        let (seconds, nanos) = match tick {
            1_000 => (count.div_euclid(1_000_000), count.rem_euclid(1_000_000) * 1_000),
            _ => {
                let nanos = i128::from(count) * i128::from(tick);
                (nanos.div_euclid(NANOS_PER_SECOND) as i64, nanos.rem_euclid(NANOS_PER_SECOND) as i64)
            }
        };
        self.0.0.print(seconds, nanos as u32, out);
    }

    /// The nanoseconds in each of its own ticks.
    pub(crate) fn tick(self) -> i64 {
        if self.0.2 == TemporalKind::Date { NANOS_PER_DAY } else { 1_000 }
    }

    fn infinity(self, sign: Infinity) -> i64 {
        extended::infinity(sign, self.temporal_type().unit)
    }
}
