//! Dates, times and intervals. The server counts days and microseconds from the year 2000.

use schemaduct_value::connect::{Interval, Moment, TextTime};
use schemaduct_value::{Datum, DatumSource, Infinity, Numeral, Result, Spelling, Temporal, TemporalKind, Unit, accept};

use super::{Declared, Encoder, Part, SqlType, member, refusal, unexpected, unwrapped};
use crate::postgres::columns::sql_type::{IntervalUnit, Tick};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
const DAY_MICROS: i64 = 86_400_000_000;
/// The days from 1970 to 2000.
const EPOCH_DAY: i128 = 10_957;
/// From 4714 BC, to the year 5874897 for a date and 294276 for a timestamp.
const DAYS: std::ops::Range<i128> = -2_451_545..2_145_031_949;
const MICROS: std::ops::Range<i64> = -211_813_488_000_000_000..9_223_371_331_200_000_000;
const MAX_OFFSET_SECONDS: i32 = 16 * 3600 - 1;

/// A value of any of the kinds.
enum Reading {
    Infinite(Infinity),
    /// `nanos` count from 1970 or from midnight, on a clock that is `offset` seconds ahead of UTC.
    Finite {
        nanos: i128,
        offset: i32,
    },
}

impl Declared {
    /// Whether `value` is or holds a time that only an interval can keep, as MySQL's `TIME` can be.
    pub(in crate::postgres::columns) fn is_outside_a_day(self, value: &Datum<'_>) -> bool {
        match unwrapped(value) {
            Datum::List(items) => items.iter().any(|item| self.is_outside_a_day(item)),
            Datum::String(_) | Datum::Text(_) if self != Self::Time(TextTime::Time) => false,
            value => self.time(value, TextTime::Time).is_ok_and(|(nanos, _)| !(0..=DAY).contains(&nanos)),
        }
    }

    /// The value as one of the `wanted` kinds. Text that is not declared is read as the first that it spells.
    fn read(self, value: &Datum<'_>, wanted: &[TextTime]) -> Result<Reading> {
        let (kind, reading) = match (*value, self) {
            (Datum::String(text) | Datum::Text(text), Self::Time(kind)) => (kind, kind.parse(text)?.into()),
            (Datum::String(text) | Datum::Text(text), _) => {
                let other = |error| wanted[1..].iter().find_map(|&kind| parse(kind, text).ok()).ok_or(error);
                return parse(wanted[0], text).or_else(other);
            }
            (Datum::Temporal(temporal), _) => (kind_of(temporal), temporal.into()),
            // Protobuf's messages for a date and a time of day.
            _ => accept::convert(&mut DatumSource::new(value), describe(wanted[0]), |scalar| match scalar {
                schemaduct_value::Scalar::Temporal(temporal) => Some(Ok((kind_of(temporal), temporal.into()))),
                _ => None,
            })?,
        };
        if wanted.contains(&kind) {
            return Ok(reading);
        }
        Err(refusal(value, &format!("is {}, and not {}", describe(kind), describe(wanted[0]))))
    }

    /// The nanoseconds since midnight, and the offset.
    fn time(self, value: &Datum<'_>, kind: TextTime) -> Result<(i128, i32)> {
        match self.read(value, &[kind])? {
            Reading::Finite { nanos, offset } => Ok((nanos, offset)),
            Reading::Infinite(_) => Err(refusal(value, "is out of range")),
        }
    }

    /// A column with no zone takes an instant as its time in UTC. The other way round, a zone would be made up.
    fn timestamp(self, sql_type: &SqlType, value: &Datum<'_>) -> Result<Reading> {
        match sql_type {
            SqlType::TimestampTz(_) => self.read(value, &[TextTime::ZonedTimestamp]),
            _ => self.read(value, &[TextTime::Timestamp, TextTime::ZonedTimestamp, TextTime::Date]),
        }
    }

    fn interval(self, value: &Datum<'_>) -> Result<Interval> {
        let of_nanos = |nanos| Interval { months: 0, days: 0, nanos };
        let integer = |value| accept::integer::<i64>(&mut DatumSource::new(value));
        match (*value, self) {
            (_, Self::Duration(unit)) => Ok(of_nanos(i128::from(integer(value)?) * nanos_in(unit))),
            (Datum::Temporal(_), _) | (_, Self::Time(_)) => Ok(of_nanos(self.time(value, TextTime::Time)?.0)),
            (Datum::String([seconds @ .., b's']) | Datum::Text([seconds @ .., b's']), _)
                if Numeral::parse(seconds).is_some() =>
            {
                protobuf_duration(seconds).map(of_nanos).ok_or_else(|| refusal(value, "is not a duration"))
            }
            (Datum::String(text) | Datum::Text(text), _) => Interval::parse(text),
            // Avro's `duration`.
            (Datum::Object(_, [_, _, _]), _) => Ok(Interval {
                months: integer(member(value, "months")?)?,
                days: integer(member(value, "days")?)?,
                nanos: i128::from(integer(member(value, "milliseconds")?)?) * nanos_in(Unit::Millis),
            }),
            _ => Err(unexpected(value, "an interval")),
        }
    }
}

impl Encoder {
    pub(super) fn date(&self, value: &Datum<'_>) -> Result<i32> {
        match self.declared.read(value, &[TextTime::Date, TextTime::Timestamp])? {
            Reading::Infinite(Infinity::Negative) => Ok(i32::MIN),
            Reading::Infinite(Infinity::Positive) => Ok(i32::MAX),
            Reading::Finite { nanos, offset } if nanos % DAY != 0 || offset != 0 => Err(refusal(value, "would be cut")),
            Reading::Finite { nanos, .. } => match nanos / DAY - EPOCH_DAY {
                days if DAYS.contains(&days) => Ok(days as i32),
                _ => Err(refusal(value, "is out of range")),
            },
        }
    }

    pub(super) fn time(&self, value: &Datum<'_>, tick: Tick) -> Result<i64> {
        match self.declared.time(value, TextTime::Time)? {
            (nanos, 0) => self.within_a_day(value, nanos, tick),
            _ => Err(refusal(value, "would lose its offset")),
        }
    }

    pub(super) fn write_zoned_time(&self, value: &Datum<'_>, tick: Tick, out: &mut Vec<u8>) -> Result<()> {
        let (nanos, offset) = self.declared.time(value, TextTime::ZonedTime)?;
        if offset.abs() > MAX_OFFSET_SECONDS {
            return Err(refusal(value, "has an offset of 16 hours or more"));
        }
        out.extend(self.within_a_day(value, nanos, tick)?.to_be_bytes());
        // The server counts westwards.
        out.extend((-offset).to_be_bytes());
        Ok(())
    }

    pub(super) fn timestamp(&self, sql_type: &SqlType, value: &Datum<'_>, tick: Tick) -> Result<i64> {
        match self.declared.timestamp(sql_type, value)? {
            Reading::Infinite(Infinity::Negative) => Ok(i64::MIN),
            Reading::Infinite(Infinity::Positive) => Ok(i64::MAX),
            Reading::Finite { nanos, offset } => {
                let micros = self.micros(value, nanos - i128::from(offset) * SECOND - EPOCH_DAY * DAY, tick)?;
                if MICROS.contains(&micros) { Ok(micros) } else { Err(refusal(value, "is out of range")) }
            }
        }
    }

    pub(super) fn write_interval(&self, value: &Datum<'_>, unit: IntervalUnit, out: &mut Vec<u8>) -> Result<()> {
        let Interval { months, days, nanos } = self.declared.interval(value)?;
        let (tick, fits) = match unit {
            IntervalUnit::Year => (1, months % 12 == 0 && days == 0 && nanos == 0),
            IntervalUnit::Month => (1, days == 0 && nanos == 0),
            IntervalUnit::Day => (1, nanos == 0),
            IntervalUnit::Micros(tick) => (tick, true),
        };
        if !fits {
            return Err(refusal(value, "would be cut"));
        }
        out.extend(self.micros(value, nanos, tick)?.to_be_bytes());
        for part in [days, months] {
            out.extend(i32::try_from(part).map_err(|_| refusal(value, "is out of range"))?.to_be_bytes());
        }
        Ok(())
    }

    /// What follows the microseconds that a column of the type `of` gets.
    pub(super) fn nanos(&self, of: &SqlType, value: &Datum<'_>) -> Result<i16> {
        let nanos = match of {
            SqlType::Interval(_) => self.declared.interval(value)?.nanos,
            SqlType::Time(_) => self.declared.time(value, TextTime::Time)?.0,
            SqlType::TimeTz(_) => self.declared.time(value, TextTime::ZonedTime)?.0,
            _ => match self.declared.timestamp(of, value)? {
                Reading::Finite { nanos, .. } => nanos,
                Reading::Infinite(_) => 0,
            },
        };
        Ok(nanos.rem_euclid(1000) as i16)
    }

    fn within_a_day(&self, value: &Datum<'_>, nanos: i128, tick: Tick) -> Result<i64> {
        match self.micros(value, nanos, tick)? {
            micros @ 0..=DAY_MICROS => Ok(micros),
            _ => Err(refusal(value, "is a time outside one day, which needs an interval")),
        }
    }

    #[inline]
    fn micros(&self, value: &Datum<'_>, nanos: i128, tick: Tick) -> Result<i64> {
        let whole = nanos.div_euclid(1000);
        let micros = i64::try_from(whole).map_err(|_| refusal(value, "is out of range"))?;
        if whole * 1000 != nanos && self.part == Part::Whole {
            return Err(refusal(value, "has nanoseconds, which need a smallint column `__nanos__FIELD` beside it"));
        }
        if tick > 1 && micros % tick != 0 { Err(refusal(value, "would be rounded")) } else { Ok(micros) }
    }
}

impl From<Moment> for Reading {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Infinite(infinity) => Self::Infinite(infinity),
            Moment::Finite { seconds, nanos, offset } => {
                Self::Finite { nanos: i128::from(seconds) * SECOND + i128::from(nanos), offset }
            }
        }
    }
}

impl From<Temporal> for Reading {
    #[inline]
    fn from(value: Temporal) -> Self {
        let finite = || Moment::Finite { seconds: value.seconds(), nanos: value.nanos(), offset: 0 };
        value.infinity().map_or_else(finite, Moment::Infinite).into()
    }
}

/// Takes the spellings of the JSON form, and those of Debezium, which has more years and the infinities.
fn parse(kind: TextTime, text: &[u8]) -> Result<Reading> {
    let debeziums = kind.parse(text).map(Reading::from);
    let temporal_kind = match kind {
        _ if debeziums.is_ok() => return debeziums,
        TextTime::ZonedTime => return debeziums,
        TextTime::Date => TemporalKind::Date,
        TextTime::Time => TemporalKind::Time,
        TextTime::Timestamp => TemporalKind::LocalTimestamp,
        TextTime::ZonedTimestamp => TemporalKind::Timestamp,
    };
    Temporal::parse(temporal_kind, text, Spelling::Lenient).map(Reading::from)
}

fn kind_of(value: Temporal) -> TextTime {
    match value.kind() {
        TemporalKind::Date => TextTime::Date,
        TemporalKind::Time => TextTime::Time,
        TemporalKind::LocalTimestamp => TextTime::Timestamp,
        TemporalKind::Timestamp => TextTime::ZonedTimestamp,
    }
}

fn describe(kind: TextTime) -> &'static str {
    match kind {
        TextTime::Date => "a date",
        TextTime::Time => "a time",
        TextTime::ZonedTime => "a time with an offset",
        TextTime::Timestamp => "a local timestamp",
        TextTime::ZonedTimestamp => "a timestamp",
    }
}

fn nanos_in(unit: Unit) -> i128 {
    match unit {
        Unit::Days => DAY,
        Unit::Millis => 1_000_000,
        Unit::Micros => 1_000,
        Unit::Nanos => 1,
    }
}

/// The nanoseconds in a number of seconds.
fn protobuf_duration(seconds: &[u8]) -> Option<i128> {
    let numeral = Numeral::parse(seconds)?;
    let (mut digits, exponent) = numeral.significant();
    let size = digits.try_fold(0_i128, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))?;
    let size = size.checked_mul(10_i128.checked_pow((exponent + 9).try_into().ok()?)?)?;
    Some(if numeral.negative { -size } else { size })
}
