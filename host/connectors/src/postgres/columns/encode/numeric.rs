//! Floats, money, and `numeric`, whose digits are in base 10,000.

use std::cell::RefCell;
use std::ops::Range;

use schemaduct_value::{Datum, DatumSource, Decimal, Numeral, Result, Scalar, accept};

use super::{SqlType, refusal};
use crate::postgres::columns::mapping::inferred_type;
use crate::postgres::columns::sql_type::Digits;

/// The header has four words: the number of digits, the power of the first, the sign, and how many decimal places are
/// shown. The last one is here.
pub(in crate::postgres::columns) const SCALE: Range<usize> = 6..8;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xc000;
const INFINITY: u16 = 0xd000;
const NEGATIVE_INFINITY: u16 = 0xf000;

thread_local! {
    /// A decimal's unscaled bytes, and its text.
    static SCRATCH: RefCell<(Vec<u8>, Vec<u8>)> = RefCell::default();
}

/// Digits with no schema must be those of the float. An encoder may round them, since it has been told of a float.
#[inline]
pub(super) fn real(value: &Datum<'_>) -> Result<f32> {
    match *value {
        Datum::Computed(computed) => real_with_digits(computed),
        _ => accept::float(&mut DatumSource::new(&strict(value))),
    }
}

#[inline]
pub(super) fn double(value: &Datum<'_>) -> Result<f64> {
    accept::double(&mut DatumSource::new(&strict(value))).or_else(|error| match *value {
        // Some programs print more digits of a double than it needs.
        Datum::Number(digits) | Datum::Exact(digits) if inferred_type(value) == Some(SqlType::Double) => {
            accept::double(&mut DatumSource::new(&Datum::Number(digits)))
        }
        _ => Err(error),
    })
}

/// The `real` that prints as `value` does, or that is `value` itself.
pub(super) fn real_with_digits(value: f64) -> Result<f32> {
    accept::float(&mut DatumSource::new(&Datum::Double(value))).or_else(|_| {
        SCRATCH.with_borrow_mut(|(_, text)| {
            text.clear();
            Scalar::Double(value).print_text(text);
            accept::float(&mut DatumSource::new(&Datum::Exact(text)))
        })
    })
}

#[inline]
fn strict<'a>(value: &Datum<'a>) -> Datum<'a> {
    match *value {
        Datum::Number(digits) => Datum::Exact(digits),
        Datum::Text(text) => Datum::String(text),
        other => other,
    }
}

/// The amount in the currency's smallest unit.
pub(super) fn money(value: &Datum<'_>, scale: i32) -> Result<i64> {
    SCRATCH.with_borrow_mut(|(unscaled, _)| {
        unscaled.clear();
        accept::decimal(&mut DatumSource::new(value), u32::MAX, scale.unsigned_abs(), unscaled)?;
        let amount = Decimal::new(unscaled, scale)?.to_i128().and_then(|amount| amount.try_into().ok());
        amount.ok_or_else(|| refusal(value, "is out of range"))
    })
}

pub(super) fn write(value: &Datum<'_>, limit: Option<Digits>, out: &mut Vec<u8>) -> Result<()> {
    if let Some(sign) = special(value) {
        if sign != NAN && limit.is_some() {
            return Err(refusal(value, "is out of range"));
        }
        [0, 0, sign, 0].into_iter().for_each(|word| out.extend(word.to_be_bytes()));
        return Ok(());
    }
    SCRATCH.with_borrow_mut(|(unscaled, text)| {
        let decimal = match value {
            Datum::Decimal(decimal) => **decimal,
            _ => {
                unscaled.clear();
                let scale = accept::decimal_with_scale(&mut DatumSource::new(value), unscaled)?;
                Decimal::new(unscaled, scale)?
            }
        };
        text.clear();
        decimal.print(text);
        let numeral = Numeral::parse(text).expect("a decimal prints as a number");
        let (digits, exponent) = numeral.significant();
        // The powers of ten from `exponent` up to `end` have the digits.
        let end = exponent + digits.clone().count() as i64;
        match limit.filter(|_| end > exponent) {
            Some(limit) if -exponent > limit.scale.into() => return Err(refusal(value, "would be rounded")),
            Some(limit) if end > limit.whole.into() => return Err(refusal(value, "is out of range")),
            _ => {}
        }
        let weight = (end - 1).div_euclid(4);
        let count = weight - exponent.div_euclid(4) + 1;
        let sign = if numeral.negative { NEGATIVE } else { 0 };
        // A decimal has at most 10,000 digits and places, so all of these fit.
        let header = [count as u16, weight as u16, sign, decimal.scale().max(0) as u16];
        header.into_iter().for_each(|word| out.extend(word.to_be_bytes()));
        let mut group = 0;
        for (digit, power) in digits.zip((exponent..end).rev()) {
            group += u16::from(digit) * [1, 10, 100, 1000][power.rem_euclid(4) as usize];
            if power % 4 == 0 || power == exponent {
                out.extend(std::mem::take(&mut group).to_be_bytes());
            }
        }
        Ok(())
    })
}

/// The sign word of a value that is no finite number. Debezium's `decimal.handling.mode=string` has names of its own.
#[inline]
fn special(value: &Datum<'_>) -> Option<u16> {
    let float = match *value {
        Datum::Float(float) => float.into(),
        Datum::Double(float) | Datum::Computed(float) => float,
        _ => match value.as_text()? {
            b"NaN" | b"NAN" => f64::NAN,
            b"Infinity" | b"POSITIVE_INFINITY" => f64::INFINITY,
            b"-Infinity" | b"NEGATIVE_INFINITY" => f64::NEG_INFINITY,
            _ => return None,
        },
    };
    match float {
        f64::INFINITY => Some(INFINITY),
        f64::NEG_INFINITY => Some(NEGATIVE_INFINITY),
        _ => float.is_nan().then_some(NAN),
    }
}

/// What [`write`] has written, if that is an integer of 64 bits.
pub(in crate::postgres::columns) fn to_integer(written: &[u8]) -> Option<i64> {
    let word = |at: usize| i16::from_be_bytes([written[2 * at], written[2 * at + 1]]);
    let (count, weight, sign) = (word(0), word(1), word(2) as u16);
    if sign > NEGATIVE || count > weight + 1 || weight > 4 {
        return None;
    }
    let digits = (0..=weight).map(|at| if at < count { word(4 + at as usize) } else { 0 });
    let size = digits.fold(0, |size, digit| size * 10_000 + i128::from(digit));
    (if sign == NEGATIVE { -size } else { size }).try_into().ok()
}
