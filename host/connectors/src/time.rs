//! A point in time, as people give one to say which messages they want.

use jiff::{Span, SpanRelativeTo, Timestamp};
use schemaduct_sdk::settings::Scalar;

/// Unix milliseconds have so many from 2001 to 2286. A number of another length is likely to be in another unit.
const MILLIS_DIGITS: usize = 13;

/// A time with its zone, a day, or an age such as `1h`, in Unix milliseconds. An age counts from when it is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub(crate) const FORMS: &str =
        "an age such as `1h` or `2d`, a day, Unix milliseconds, or a time with its zone such as `2026-10-04T12:00:00Z`";
}

impl Scalar for Time {
    fn parse(text: &str) -> Result<Self, String> {
        let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if text.strip_suffix('M').is_some_and(is_number) {
            return Err(format!("`{text}` could be minutes or months; write minutes as `90m`, and months as `30d`"));
        }
        let millis = match text.get(4..5) {
            Some("-") => instant(text),
            _ if text.len() == MILLIS_DIGITS && is_number(text) => text.parse().ok(),
            _ => age(text),
        };
        let unknown = || format!("expected {}, found `{}`", Self::FORMS, text.escape_debug());
        millis.map(|millis| Self(millis.max(0))).ok_or_else(unknown)
    }
}

/// A day alone begins at midnight in UTC.
fn instant(text: &str) -> Option<i64> {
    let time: Timestamp = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok()?;
    Some(time.as_millisecond())
}

fn age(text: &str) -> Option<i64> {
    // The library would take `12:00:00` for twelve hours, where a time of day is meant.
    let span: Span = text.to_ascii_lowercase().parse().ok().filter(|_| !text.contains(':'))?;
    let age = span.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Some(Timestamp::now().as_millisecond() - i64::try_from(age.as_millis()).ok()?)
}
