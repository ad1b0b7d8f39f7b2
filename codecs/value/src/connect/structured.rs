//! The text of Debezium's `Structured*` times, which keeps every field.
//!
//! It is ISO 8601, with the field `precision` as the number of digits after the point. Annotations in brackets follow, as
//! in RFC 9557: the name of a zone other than UTC's usual `Z`, and a precision that the digits do not show.

use super::composite::{NANOS, OFFSET, PRECISION, SPECIAL, ZONE};
use super::interval::Period;
use super::text_time::{Civil, Fraction, infinity, split_annotations};
use super::{Composite, Parts, TextTime};
use crate::json::number::write_int;
use crate::{Infinity, accept};

const SPECIAL_VALUES: [(Infinity, &[u8]); 2] =
    [(Infinity::Negative, b"NEGATIVE_INFINITY"), (Infinity::Positive, b"POSITIVE_INFINITY")];
/// Only Postgres has infinities, and this is the precision of its timestamps unless a column sets another.
const PRECISION_OF_INFINITY: i64 = 6;
const NO_ZONE: &[u8] = b"zone=none";

/// Which of the fields that may need an annotation a struct has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extras {
    pub(super) has_precision: bool,
    pub(super) has_zone: bool,
}

impl Extras {
    /// The zone of a text that names none.
    fn usual_zone(self, offset: Option<i64>) -> Option<&'static [u8]> {
        (self.has_zone && offset == Some(0)).then_some(b"Z")
    }
}

/// Appends the text. Whether it keeps every part is for [`parse`] to show.
pub(super) fn print(composite: Composite, extras: Extras, parts: &Parts<'_>, out: &mut Vec<u8>) -> Option<()> {
    let [year, month, day, hour, minute, second, nanos, ..] = parts.numbers.map(Option::unwrap_or_default);
    let precision = parts.numbers[PRECISION];
    let mut fraction = Fraction::shortest(nanos.unsigned_abs().try_into().ok()?);
    fraction.digits = fraction.digits.max(precision.unwrap_or(0).clamp(0, 9) as usize);
    let mut shown = shown_precision(fraction);
    match (composite, parts.bytes[SPECIAL]) {
        (_, Some(special)) => {
            out.extend(SPECIAL_VALUES.iter().find(|(_, name)| *name == special)?.0.text().bytes());
            shown = Some(PRECISION_OF_INFINITY);
        }
        (Composite::Time(kind), None) => {
            let offset = parts.numbers[OFFSET];
            Civil { date: [year, month, day], time: [hour, minute, second], fraction, offset }.print(kind, out);
        }
        _ => {
            let counts = [year, month, day, hour, minute, second];
            Period { counts, fraction, is_negative: second < 0 || nanos < 0 }.print(out);
        }
    }
    if parts.bytes[ZONE] != extras.usual_zone(parts.numbers[OFFSET]) {
        out.extend([b"[", parts.bytes[ZONE].unwrap_or(NO_ZONE), b"]"].into_iter().flatten());
    }
    if extras.has_precision && precision != shown {
        out.extend_from_slice(b"[precision=");
        match precision {
            Some(precision) => write_int(out, precision),
            None => out.extend_from_slice(b"none"),
        }
        out.push(b']');
    }
    Some(())
}

pub(super) fn parse(composite: Composite, extras: Extras, text: &[u8]) -> Option<Parts<'_>> {
    let ((main, annotations), mut parts) = (split_annotations(text), Parts::default());
    let numbers = &mut parts.numbers;
    let shown = match (composite, infinity(main)) {
        (_, Some(sign)) => {
            parts.bytes[SPECIAL] = Some(SPECIAL_VALUES.iter().find(|(own, _)| *own == sign)?.1);
            Some(PRECISION_OF_INFINITY)
        }
        (Composite::Time(kind), None) => {
            let civil = Civil::parse(kind, main)?;
            // Debezium's other local times end in a Z.
            let offset = if kind.has_zone() { Some(civil.offset?) } else { civil.offset.filter(|&offset| offset != 0) };
            if kind.has_date() {
                numbers[..3].copy_from_slice(&civil.date.map(Some));
            }
            if kind != TextTime::Date {
                numbers[3..NANOS].copy_from_slice(&civil.time.map(Some));
                numbers[NANOS] = Some(civil.fraction.nanos.into());
            }
            numbers[OFFSET] = offset;
            shown_precision(civil.fraction)
        }
        _ => {
            let period = Period::parse(main)?;
            numbers[..NANOS].copy_from_slice(&period.counts.map(Some));
            numbers[NANOS] = Some(period.nanos());
            shown_precision(period.fraction)
        }
    };
    numbers[PRECISION] = shown.filter(|_| extras.has_precision);
    let mut zone = None;
    for annotation in annotations.split_inclusive(|&byte| byte == b']') {
        let annotation = annotation.strip_prefix(b"[")?.strip_suffix(b"]")?;
        match annotation.strip_prefix(b"precision=") {
            Some(b"none") => numbers[PRECISION] = None,
            Some(digits) => numbers[PRECISION] = Some(accept::integer_text(digits).ok()?),
            None if zone.is_none() => zone = Some(annotation),
            None => return None,
        }
    }
    parts.bytes[ZONE] = zone.or(extras.usual_zone(numbers[OFFSET])).filter(|&zone| zone != NO_ZONE);
    Some(parts)
}

/// A column that keeps whole seconds usually has no precision at all.
fn shown_precision(fraction: Fraction) -> Option<i64> {
    (fraction.digits > 0).then_some(fraction.digits as i64)
}
