//! The intervals that Debezium gives as ISO 8601 text. As in Postgres, each part has a sign of its own.

use super::text_time::{Fraction, digits, eat, sign, split_annotations};
use crate::json::number::{write_int, write_uint};
use crate::{Error, Result, excerpt};

pub(super) const DESCRIPTION: &str = "an interval, such as \"P1Y2M3DT4H5M6.78S\"";

/// A length of time. Months and days are apart, since their lengths vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The years and the months.
    pub months: i64,
    /// The days.
    pub days: i64,
    /// The hours, minutes and seconds.
    pub nanos: i128,
}

/// The numbers of such a text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Period {
    /// From years to seconds.
    pub(super) counts: [i64; 6],
    pub(super) fraction: Fraction,
    /// Whether the seconds have a minus sign, which `-0.5` shows only here.
    pub(super) is_negative: bool,
}

impl Interval {
    /// Reads text such as `P1Y2M3DT4H5M6.78S`. Annotations in brackets are passed over.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let interval = Period::parse(split_annotations(text).0).and_then(|period| {
            let [years, months, days, hours, minutes, seconds] = period.counts;
            let seconds = i128::from(hours) * 3600 + i128::from(minutes) * 60 + i128::from(seconds);
            let nanos = seconds * 1_000_000_000 + i128::from(period.nanos());
            Some(Self { months: years.checked_mul(12)?.checked_add(months)?, days, nanos })
        });
        interval.ok_or_else(|| Error::mismatch(format_args!("{} is not {DESCRIPTION}", excerpt(text))))
    }
}

impl Period {
    const LETTERS: &[u8; 6] = b"YMDHMS";

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (mut period, rest) = (Self::default(), &mut text.strip_prefix(b"P")?);
        // The letters that may still come.
        let mut open = 0..3;
        loop {
            if open.end == 3 && eat(rest, b'T') {
                open = 3..6;
            }
            let (sign, count, fraction) = (sign(rest).unwrap_or(1), digits(rest, 1..=18)?, Fraction::parse(rest)?);
            let at = open.find(|&at| eat(rest, Self::LETTERS[at])).filter(|&at| at == 5 || fraction.digits == 0)?;
            period.counts[at] = sign * count;
            (period.fraction, period.is_negative) = (fraction, at == 5 && sign < 0);
            if rest.is_empty() {
                return Some(period);
            }
        }
    }

    pub(super) fn print(self, out: &mut Vec<u8>) {
        out.push(b'P');
        for (&count, &letter) in self.counts[..5].iter().zip(Self::LETTERS) {
            write_int(out, count);
            out.push(letter);
            out.extend((letter == b'D').then_some(b'T'));
        }
        out.extend(self.is_negative.then_some(b'-'));
        write_uint(out, self.counts[5].unsigned_abs());
        self.fraction.print(out);
        out.push(b'S');
    }

    /// The fraction, with the sign of the seconds.
    pub(super) fn nanos(self) -> i64 {
        i64::from(self.fraction.nanos) * if self.is_negative { -1 } else { 1 }
    }
}
