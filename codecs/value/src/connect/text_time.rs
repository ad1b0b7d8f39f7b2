//! The dates and times that Debezium gives as ISO 8601 text.
//!
//! They go beyond RFC 3339: a year may have a sign and many digits, a day has the hour 24, an offset may have seconds, and
//! Postgres has infinities.

use std::io::Write;

use jiff_core::civil::{Date, UnixEpochDay};

use crate::numeral::{POWERS_OF_TEN, accumulate_digits};
use crate::{Error, Infinity, Result, Temporal, TemporalKind, TemporalType, Unit, excerpt};

const DAY: i64 = 86_400;
/// The calendar repeats after 400 years, which have this many days.
const CYCLE: i64 = 146_097;

/// What such a text stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextTime {
    /// A day of the calendar.
    Date,
    /// A time of day.
    Time,
    /// A date and a time in no particular zone.
    Timestamp,
    /// A time of day with an offset.
    ZonedTime,
    /// An instant, with the offset that it was given in.
    ZonedTimestamp,
}

/// The value of such a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Before or after every other.
    Infinite(Infinity),
    /// A point of the calendar or of the day.
    Finite {
        /// Since 1970 or since midnight, as it is written. Less the offset, it is in UTC.
        seconds: i64,
        /// After the seconds.
        nanos: u32,
        /// The seconds east of UTC.
        offset: i32,
    },
}

/// The numbers of a text, which need not make a valid date or time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Civil {
    pub(super) date: [i64; 3],
    pub(super) time: [i64; 3],
    pub(super) fraction: Fraction,
    pub(super) offset: Option<i64>,
}

/// The part of a second, and how many digits it is written with.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fraction {
    pub(super) nanos: u32,
    pub(super) digits: usize,
}

impl TextTime {
    /// Reads the text. Annotations in brackets, such as the name of a zone, are passed over.
    pub fn parse(self, text: &[u8]) -> Result<Moment> {
        let (main, _) = split_annotations(text);
        let moment = match infinity(main) {
            Some(sign) => self.has_date().then_some(Moment::Infinite(sign)),
            None => Civil::parse(self, main).and_then(|civil| self.moment(civil)),
        };
        moment.ok_or_else(|| Error::mismatch(format_args!("{} is not {}", excerpt(text), self.describe())))
    }

    /// Appends the text that Debezium usually writes for a moment in UTC. A zoned timestamp has six digits of a second, as
    /// it has from Postgres.
    pub fn print(self, seconds: i64, nanos: u32, out: &mut Vec<u8>) {
        let (days, second) =
            if self.has_date() { (seconds.div_euclid(DAY), seconds.rem_euclid(DAY)) } else { (0, seconds) };
        let day = UnixEpochDay::new(days.rem_euclid(CYCLE) as i32).expect("it is before the year 2370").to_date();
        let date = [i64::from(day.year()) + 400 * days.div_euclid(CYCLE), day.month().into(), day.day().into()];
        let mut fraction = Fraction::shortest(nanos);
        if self == Self::ZonedTimestamp {
            fraction.digits = fraction.digits.max(6);
        }
        Civil { date, time: [second / 3600, second / 60 % 60, second % 60], fraction, offset: Some(0) }
            .print(self, out);
    }

    pub(super) fn has_date(self) -> bool {
        !matches!(self, Self::Time | Self::ZonedTime)
    }

    pub(super) fn has_zone(self) -> bool {
        matches!(self, Self::ZonedTime | Self::ZonedTimestamp)
    }

    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Date => "a date, such as \"2024-10-04\"",
            Self::Time => "a time, such as \"12:00:00.250\"",
            Self::Timestamp => "a local timestamp, such as \"2024-10-04T12:00:00\"",
            Self::ZonedTime => "a time with an offset, such as \"12:00:00+02:00\"",
            Self::ZonedTimestamp => "a timestamp, such as \"2024-10-04T12:00:00Z\"",
        }
    }

    fn moment(
        self,
        Civil { date: [year, month, day], time: [hour, minute, second], fraction, offset }: Civil,
    ) -> Option<Moment> {
        // Debezium ends even a local time with a Z.
        let offset = if self.has_zone() { offset? } else { Some(offset.unwrap_or(0)).filter(|&offset| offset == 0)? };
        let mut seconds = hour * 3600 + minute * 60 + second;
        if minute > 59 || second > 59 || (seconds, fraction.nanos) > (DAY, 0) {
            return None;
        }
        if self.has_date() {
            let date = Date::new(year.rem_euclid(400) as i16, month as i8, day as i8).ok()?;
            seconds += (i64::from(date.to_unix_epoch_day().day()) + year.div_euclid(400) * CYCLE) * DAY;
        }
        let finite = Moment::Finite { seconds, nanos: fraction.nanos, offset: offset as i32 };
        // In `isostring` mode, Debezium prints the number that stands for an infinity as if it were a date.
        let (kind, unit, ticks) = match self {
            Self::Date => (TemporalKind::Date, Unit::Days, Some(seconds / DAY)),
            _ => {
                let millis =
                    seconds.checked_mul(1_000).and_then(|whole| whole.checked_add((fraction.nanos / 1_000_000).into()));
                (TemporalKind::Timestamp, Unit::Millis, millis)
            }
        };
        let infinity = ticks.and_then(|ticks| Temporal::from_ticks(TemporalType { kind, unit }, ticks).infinity());
        Some(infinity.map_or(finite, Moment::Infinite))
    }
}

impl Civil {
    pub(super) fn parse(kind: TextTime, text: &[u8]) -> Option<Self> {
        let (mut civil, rest) = (Self::default(), &mut &*text);
        if kind.has_date() {
            let year = sign(rest).unwrap_or(1) * digits(rest, 4..=9)?;
            civil.date = [year, pair_after(rest, b'-')?, pair_after(rest, b'-')?];
        }
        if kind != TextTime::Date {
            if kind.has_date() && !eat(rest, b'T') {
                return None;
            }
            civil.time = clock(rest)?;
            civil.fraction = Fraction::parse(rest)?;
        }
        if eat(rest, b'Z') {
            civil.offset = Some(0);
        } else if let Some(sign) = sign(rest) {
            let [hours, minutes, seconds] =
                clock(rest).filter(|clock| clock[0] < 24 && clock[1] < 60 && clock[2] < 60)?;
            civil.offset = Some(sign * (hours * 3600 + minutes * 60 + seconds));
        }
        rest.is_empty().then_some(civil)
    }

    pub(super) fn print(self, kind: TextTime, out: &mut Vec<u8>) {
        let ([year, month, day], [hour, minute, second]) = (self.date, self.time);
        if kind.has_date() {
            out.extend(if year < 0 { Some(b'-') } else { (year > 9999).then_some(b'+') });
            put(out, b"", (year / 100).abs());
            put(out, b"", (year % 100).abs());
            put(out, b"-", month);
            put(out, b"-", day);
        }
        if kind != TextTime::Date {
            put(out, if kind.has_date() { b"T" } else { b"" }, hour);
            put(out, b":", minute);
            put(out, b":", second);
            self.fraction.print(out);
        }
        match self.offset {
            None => {}
            Some(0) => out.push(b'Z'),
            Some(offset) => {
                put(out, if offset < 0 { b"-" } else { b"+" }, (offset / 3600).abs());
                put(out, b":", (offset / 60 % 60).abs());
                if offset % 60 != 0 {
                    put(out, b":", (offset % 60).abs());
                }
            }
        }
    }
}

impl Fraction {
    /// With no zeros at its end.
    pub(super) fn shortest(nanos: u32) -> Self {
        let zeros = POWERS_OF_TEN[1..=9].iter().take_while(|&&power| u64::from(nanos).is_multiple_of(power)).count();
        Self { nanos, digits: 9 - zeros }
    }

    /// Takes a point and its digits, if there is one.
    pub(super) fn parse(rest: &mut &[u8]) -> Option<Self> {
        if !eat(rest, b'.') {
            return Some(Self::default());
        }
        let (before, value) = (rest.len(), digits(rest, 1..=9)?);
        let digits = before - rest.len();
        Some(Self { nanos: (value as u64 * POWERS_OF_TEN[9 - digits]) as u32, digits })
    }

    pub(super) fn print(self, out: &mut Vec<u8>) {
        out.extend((self.digits > 0).then_some(b'.'));
        let places = POWERS_OF_TEN[..9].iter().rev().take(self.digits);
        out.extend(places.map(|&place| b'0' + (self.nanos / place as u32 % 10) as u8));
    }
}

/// The text before the first bracket, and the rest.
pub(super) fn split_annotations(text: &[u8]) -> (&[u8], &[u8]) {
    let start = text.ends_with(b"]").then(|| text.iter().position(|&byte| byte == b'['));
    text.split_at(start.flatten().unwrap_or(text.len()))
}

pub(super) fn infinity(text: &[u8]) -> Option<Infinity> {
    [Infinity::Negative, Infinity::Positive].into_iter().find(|sign| sign.text().as_bytes() == text)
}

pub(super) fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

pub(super) fn sign(rest: &mut &[u8]) -> Option<i64> {
    if eat(rest, b'-') { Some(-1) } else { eat(rest, b'+').then_some(1) }
}

/// Takes a number with so many digits, which must be fewer than 19.
pub(super) fn digits(rest: &mut &[u8], count: std::ops::RangeInclusive<usize>) -> Option<i64> {
    let (value, end) = accumulate_digits(rest, 0, 0);
    *rest = &rest[end..];
    count.contains(&end).then_some(value as i64)
}

fn pair_after(rest: &mut &[u8], separator: u8) -> Option<i64> {
    eat(rest, separator).then(|| digits(rest, 2..=2))?
}

/// Takes hours and minutes, and seconds if they follow.
fn clock(rest: &mut &[u8]) -> Option<[i64; 3]> {
    let (hours, minutes) = (digits(rest, 2..=2)?, pair_after(rest, b':')?);
    Some([hours, minutes, if rest.starts_with(b":") { pair_after(rest, b':')? } else { 0 }])
}

/// Appends a number with at least two digits.
fn put(out: &mut Vec<u8>, before: &[u8], value: i64) {
    out.extend_from_slice(before);
    match u8::try_from(value) {
        Ok(pair @ ..100) => out.extend([b'0' + pair / 10, b'0' + pair % 10]),
        _ => write!(out, "{value}").expect("a Vec takes any write"),
    }
}
