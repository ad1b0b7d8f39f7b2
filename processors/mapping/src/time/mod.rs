//! Instants with an offset, and their text. The calendar and the zones are jiff's.

mod format;
mod layout;
mod parse;

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemaduct_value::{Spelling, Temporal, TemporalKind, Text, Value, excerpt};

pub(crate) use layout::Layout;

use crate::error::{Fault, Result};
use crate::run::{Number, Val, utf8};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const BILLION: i128 = 1_000_000_000;

static LOCAL: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

/// An instant, as some zone sees it. jiff's own stop short of the last day of 9999, which databases use for "never".
#[derive(Clone)]
pub(crate) struct Moment {
    seconds: i64,
    nanos: u32,
    /// Seconds east of UTC.
    offset: i32,
    /// Such as `CET`, if it is known. It is short enough to own no memory.
    zone: Text,
}

impl Moment {
    pub(crate) fn now() -> Self {
        let now = Timestamp::now();
        Self::utc(now.as_second(), now.subsec_nanosecond().unsigned_abs())
    }

    /// A timestamp, RFC 3339 text, or Unix seconds, which are seen in the local zone.
    pub(crate) fn of(value: Val<'_>) -> Result<Self> {
        match value {
            Val::Time(moment) => Ok(moment.clone()),
            Val::Typed(&(Value::Temporal(time), _)) if time.kind() != TemporalKind::Time => Ok((*time).into()),
            _ if let Some(text) = value.as_bytes() => {
                let utc = Self::from(Temporal::parse(TemporalKind::Timestamp, text, Spelling::Lenient)?);
                let sign = text.iter().skip(10).position(|byte| matches!(byte, b'+' | b'-'));
                Ok(sign.and_then(|at| parse::offset(&mut &text[10 + at..])).map_or(utc.clone(), |east| utc.at(east)))
            }
            Val::Int(seconds) => Ok(Self::utc(seconds, 0).local()),
            Val::Digits(digits) if !digits.iter().any(u8::is_ascii_alphabetic) => Self::from_decimal(utf8(digits)?),
            _ if value.is_number() => Self::from_decimal(&Number::of(value)?.float().to_string()),
            _ => Err(value.expected("a timestamp, RFC 3339 text or Unix seconds")),
        }
    }

    /// The zone with this IANA name.
    pub(crate) fn zone(name: &str) -> Result<TimeZone> {
        match name {
            "" | "UTC" => Ok(TimeZone::UTC),
            "Local" => Ok(LOCAL.clone()),
            _ => TimeZone::get(name).map_err(|_| Fault::new(format_args!("unknown time zone {}", excerpt(name)))),
        }
    }

    pub(crate) fn local(self) -> Self {
        self.in_zone(&LOCAL)
    }

    pub(crate) fn in_zone(self, zone: &TimeZone) -> Self {
        let nearest = if self.seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
        let info = zone.to_offset_info(Timestamp::from_second(self.seconds).unwrap_or(nearest));
        Self { offset: info.offset().seconds(), zone: info.abbreviation().into(), ..self }
    }

    pub(crate) fn nanoseconds(&self) -> i128 {
        i128::from(self.seconds) * BILLION + i128::from(self.nanos)
    }

    /// The structured value's timestamp, unless that would lose the offset or cannot hold the year.
    pub(crate) fn temporal(&self) -> Option<Temporal> {
        Temporal::new(TemporalKind::Timestamp, self.seconds, self.nanos).filter(|_| self.offset == 0)
    }

    fn utc(seconds: i64, nanos: u32) -> Self {
        Self { seconds, nanos, offset: 0, zone: "UTC".into() }
    }

    fn at(self, offset: i32) -> Self {
        if offset == 0 { self } else { Self { offset, zone: Text::default(), ..self } }
    }

    /// Reads the digits themselves, since a float has too few of them for seconds with a fraction.
    fn from_decimal(text: &str) -> Result<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let nanoseconds = format!("{whole}{fraction:0<9.9}").parse::<i128>().map_err(|_| out_of_range())?;
        let seconds = nanoseconds.div_euclid(BILLION).try_into().map_err(|_| out_of_range())?;
        Ok(Self::utc(seconds, nanoseconds.rem_euclid(BILLION) as u32).local())
    }

    /// What a clock in the zone shows.
    fn civil(&self) -> Result<DateTime> {
        let since_epoch = SignedDuration::from_secs(self.seconds.saturating_add(self.offset.into()));
        EPOCH.checked_add(since_epoch).ok().filter(|civil| civil.year() >= 0).ok_or_else(out_of_range)
    }
}

/// A date or a local timestamp is taken to be in UTC.
impl From<Temporal> for Moment {
    fn from(time: Temporal) -> Self {
        Self::utc(time.seconds(), time.nanos())
    }
}

fn out_of_range() -> Fault {
    Fault::new("the time is outside the years 0 to 9999; a number counts seconds, not milliseconds")
}
