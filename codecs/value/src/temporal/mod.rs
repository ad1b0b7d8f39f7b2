//! Dates, times and timestamps.

mod text;

use std::cmp::Ordering;
use std::fmt;

use jiff_core::civil::{Date, UnixEpochDay};

pub use text::Spelling;

use crate::{Error, Result, Scalar};

const DAY: i64 = 86_400;
const NANOS: u32 = 1_000_000_000;
/// The years 1 to 9999, in seconds since 1970.
const CALENDAR: std::ops::Range<i64> = -62_135_596_800..253_402_300_800;

/// A date, time or timestamp. Two are equal if they are the same moment of the same kind, whatever their units.
#[derive(Clone, Copy, Debug)]
pub struct Temporal {
    /// The stored integer; with no unit, seconds. So a value goes from one stored form to another without a division.
    ticks: i64,
    /// With no unit, what follows the seconds.
    nanos: u32,
    unit: Option<Unit>,
    kind: TemporalKind,
}

/// What a [`Temporal`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporalKind {
    /// A day of the calendar.
    Date,
    /// A time of day.
    Time,
    /// An instant, printed in UTC.
    Timestamp,
    /// A date and a time in no particular zone.
    LocalTimestamp,
}

/// What a stored integer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Days.
    Days,
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

/// A date, time or timestamp that is stored as an integer: ticks of `unit` since 1970, or since midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TemporalType {
    /// What the value stands for.
    pub kind: TemporalKind,
    /// The length of a tick.
    pub unit: Unit,
}

/// An end of time, as Postgres has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infinity {
    /// Before every date.
    Negative,
    /// After every date.
    Positive,
}

impl TemporalType {
    /// Whether its ticks take 64 bits. Those of a date, or of a time in milliseconds, take 32.
    pub fn is_wide(self) -> bool {
        !matches!((self.kind, self.unit), (TemporalKind::Date, _) | (TemporalKind::Time, Unit::Millis))
    }
}

impl Infinity {
    /// As Postgres and Debezium spell it.
    pub fn text(self) -> &'static str {
        if self == Self::Negative { "-infinity" } else { "infinity" }
    }

    /// The integer that Debezium usually stores for it, in a date or a timestamp of this unit.
    pub fn ticks(self, unit: Unit) -> i64 {
        let [negative, positive] = match unit {
            Unit::Days => [-2_147_472_691, 2_146_033_979],
            Unit::Millis => [-9_223_372_036_832_400_000, 9_223_372_036_825_200_000],
            Unit::Micros | Unit::Nanos => [i64::MIN, i64::MAX],
        };
        if self == Self::Negative { negative } else { positive }
    }
}

impl Temporal {
    /// The value at `seconds` since 1970 (for a time, since midnight), unless it has no text form.
    #[inline]
    pub fn new(kind: TemporalKind, seconds: i64, nanos: u32) -> Option<Self> {
        (has_text(kind, seconds, nanos) && nanos < NANOS).then_some(Self { ticks: seconds, nanos, unit: None, kind })
    }

    /// The value of a stored integer.
    #[inline]
    pub fn from_ticks(TemporalType { kind, unit }: TemporalType, ticks: i64) -> Self {
        Self { ticks, nanos: 0, unit: Some(unit), kind }
    }

    /// A day of the years 1 to 9999.
    pub fn from_date(year: i32, month: i32, day: i32) -> Result<Self> {
        let date = || {
            let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
            Self::new(TemporalKind::Date, i64::from(date.to_unix_epoch_day().day()) * DAY, 0)
        };
        date().ok_or_else(|| Error::mismatch(format_args!("year {year}, month {month}, day {day} is not a whole date")))
    }

    /// A time of day.
    pub fn from_time(hours: i32, minutes: i32, seconds: i32, nanos: i32) -> Result<Self> {
        let since_midnight = i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds);
        let time = Self::new(TemporalKind::Time, since_midnight, nanos as u32);
        time.filter(|_| (0..60).contains(&minutes) && (0..60).contains(&seconds)).ok_or_else(|| {
            Error::mismatch(format_args!("{hours:02}:{minutes:02}:{seconds:02} and {nanos} ns is not a time of day"))
        })
    }

    /// What the value stands for.
    #[inline]
    pub fn kind(self) -> TemporalKind {
        self.kind
    }

    /// The unit in which it was stored. Text and Protobuf have none, and can hold nanoseconds.
    #[inline]
    pub fn unit(self) -> Option<Unit> {
        self.unit
    }

    /// Whole seconds since 1970, or for a time since midnight.
    #[inline]
    pub fn seconds(self) -> i64 {
        self.split().0
    }

    /// Nanoseconds after [`Self::seconds`].
    #[inline]
    pub fn nanos(self) -> u32 {
        self.split().1
    }

    /// Which is earlier, whatever their units. A date is its midnight. A time of day has no order with the other kinds.
    pub fn order(self, other: Self) -> Option<Ordering> {
        let is_time = |value: Self| value.kind() == TemporalKind::Time;
        (is_time(self) == is_time(other)).then(|| self.split().cmp(&other.split()))
    }

    /// Whether it lies within the years 1 to 9999, or for a time within one day. If not, it prints as its stored integer.
    #[inline]
    pub fn has_text(self) -> bool {
        let (seconds, nanos) = self.split();
        has_text(self.kind, seconds, nanos)
    }

    /// The infinity that its stored integer stands for in Debezium's events.
    ///
    /// They are the constants of Postgres's JDBC driver and of Debezium's connector, the ends of 64 bits, and what becomes
    /// of those on some paths through the connector: a division by 1,000, or a year that has lost its sign.
    #[inline]
    pub fn infinity(self) -> Option<Infinity> {
        match (self.unit.filter(|_| self.kind != TemporalKind::Time)?, self.ticks) {
            (Unit::Days, -2_147_472_692 | 2_146_033_979)
            | (Unit::Millis, 9_223_372_036_825_200)
            | (Unit::Millis | Unit::Micros, 9_223_372_036_825_200_000)
            | (_, i64::MAX) => Some(Infinity::Positive),
            (Unit::Days, -2_147_472_691 | 2_146_033_980)
            | (Unit::Millis, -9_223_372_036_832_400)
            | (Unit::Millis | Unit::Micros, -9_223_372_036_832_400_000)
            | (_, ..=-9_223_372_036_854_775_807) => Some(Infinity::Negative),
            _ => None,
        }
    }

    /// The year, month and day, if the value has a text form.
    pub fn date(self) -> Option<[i32; 3]> {
        let day = self.has_text().then(|| self.seconds().div_euclid(DAY) as i32)?;
        let date = UnixEpochDay::new(day).ok()?.to_date();
        Some([date.year().into(), date.month().into(), date.day().into()])
    }

    /// The hours, minutes, seconds and nanoseconds since midnight.
    pub fn time(self) -> [i32; 4] {
        let second = self.seconds().rem_euclid(DAY) as i32;
        [second / 3600, second / 60 % 60, second % 60, self.nanos() as i32]
    }

    /// The value as a stored integer. It fails rather than cut a finer fraction.
    #[inline]
    pub fn to_ticks(self, unit: Unit) -> Result<i64> {
        if self.unit == Some(unit) { Ok(self.ticks) } else { self.to_other_unit(unit) }
    }

    #[inline]
    fn to_other_unit(self, unit: Unit) -> Result<i64> {
        let (seconds, nanos) = self.split();
        let join = |per_second: u32| {
            let tick = NANOS / per_second;
            (i128::from(seconds) * i128::from(per_second) + i128::from(nanos / tick), nanos.is_multiple_of(tick))
        };
        let ((ticks, exact), name) = match unit {
            Unit::Days => (((seconds / DAY).into(), seconds % DAY == 0 && nanos == 0), "days"),
            Unit::Millis => (join(1_000), "milliseconds"),
            Unit::Micros => (join(1_000_000), "microseconds"),
            Unit::Nanos => (join(NANOS), "nanoseconds"),
        };
        if !exact {
            return Err(Error::mismatch(format_args!("{self} is finer than the field's {name}")));
        }
        ticks.try_into().map_err(|_| Error::mismatch(format_args!("{self} is out of range for 64-bit {name}")))
    }

    /// The error for a value that is needed as text, and has none.
    #[cold]
    pub(crate) fn without_text(self) -> Error {
        let range = if self.kind == TemporalKind::Time { "one day" } else { "the years 1 to 9999" };
        Error::mismatch(format_args!("{self} is out of range: it lies outside {range}"))
    }

    /// The seconds and the nanoseconds.
    #[inline(always)]
    fn split(self) -> (i64, u32) {
        // A constant divisor becomes a multiplication.
        #[inline(always)]
        fn by<const PER_SECOND: i64>(ticks: i64) -> (i64, u32) {
            (ticks.div_euclid(PER_SECOND), (ticks.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND)) as u32)
        }
        match self.unit {
            None => (self.ticks, self.nanos),
            // Every format stores days in 32 bits, so this does not saturate.
            Some(Unit::Days) => (self.ticks.saturating_mul(DAY), 0),
            Some(Unit::Millis) => by::<1_000>(self.ticks),
            Some(Unit::Micros) => by::<1_000_000>(self.ticks),
            Some(Unit::Nanos) => by::<1_000_000_000>(self.ticks),
        }
    }
}

#[inline(always)]
fn has_text(kind: TemporalKind, seconds: i64, nanos: u32) -> bool {
    match kind {
        TemporalKind::Date => CALENDAR.contains(&seconds) && seconds % DAY == 0 && nanos == 0,
        TemporalKind::Time => (0..DAY).contains(&seconds),
        TemporalKind::Timestamp | TemporalKind::LocalTimestamp => CALENDAR.contains(&seconds),
    }
}

impl PartialEq for Temporal {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.split() == other.split()
    }
}

impl Eq for Temporal {}

impl fmt::Display for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Scalar::Temporal(*self).fmt(f)
    }
}

impl TemporalKind {
    /// The kind, for a message: "a date".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Date => "a date",
            Self::Time => "a time",
            Self::Timestamp => "a timestamp",
            Self::LocalTimestamp => "a local timestamp",
        }
    }
}

impl fmt::Display for TemporalKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let example = match self {
            Self::Date => "2024-10-04",
            Self::Time => "12:00:00.250",
            Self::Timestamp => "2024-10-04T12:00:00Z",
            Self::LocalTimestamp => "2024-10-04T12:00:00",
        };
        write!(f, "{}, such as {example:?}", self.describe())
    }
}
