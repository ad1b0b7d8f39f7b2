//! Arithmetic without rounding, for decimals and for numbers that have more digits than a float holds.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};
use schemaduct_value::{Datum, Decimal, compare_numbers};

use super::{Heap, Number, Operand, utf8};
use crate::error::{EvalError, Result};

/// `unscaled` divided by ten to the power of `scale`.
#[derive(Clone)]
pub(crate) struct Exact {
    unscaled: BigInt,
    scale: i32,
}

/// Marks what `number()` makes of a decimal. It prints as a JSON number, but arithmetic on it is still exact.
pub(super) struct ExactNumber;

#[derive(Clone, Copy)]
pub(crate) enum Rounding {
    Floor,
    Ceiling,
    HalfAwayFromZero,
}

/// Whether arithmetic on `value` must be done with [`Exact`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_exact(value: Datum<'_>) -> bool {
    match value {
        Datum::Decimal(_) => true,
        Datum::Number(digits) | Datum::Exact(digits) => digits.len() > f64::DIGITS as usize && !is_float(digits),
        _ => value.state::<ExactNumber>().is_some(),
    }
}

/// Whether `digits` are written as a float, and the nearest one prints as the same number.
fn is_float(digits: &[u8]) -> bool {
    let (Ok(text), Ok(Number::Double(nearest))) = (utf8(digits), Number::parse(digits)) else { return false };
    compare_numbers(text, zmij::Buffer::new().format(nearest)) == Some(Ordering::Equal)
}

impl Exact {
    /// A float stands for the digits that it prints as, so `0.1` is one tenth. Infinity and NaN give `None`.
    pub(crate) fn of(value: Datum<'_>) -> Result<Option<Self>> {
        let integer = |value: i128| Self { unscaled: value.into(), scale: 0 };
        Ok(Some(match value {
            Datum::Decimal(decimal) => Self::from(*decimal),
            Datum::Number(digits) | Datum::Exact(digits) => Self::parse(digits)?,
            Datum::Extension(extension) if value.is_number() => return Self::of(extension.fallback),
            _ => match Number::of(value)? {
                Number::Int(value) => integer(value.into()),
                Number::UInt(value) => integer(value.into()),
                Number::Double(value) if !value.is_finite() => return Ok(None),
                // In the range of integers a whole float is its exact value, as it is when compared with one.
                Number::Double(value) if value.fract() == 0.0 && value.abs() < 1e20 => integer(value as i128),
                Number::Double(value) => Self::parse(zmij::Buffer::new().format(value).as_bytes())?,
            },
        }))
    }

    pub(crate) fn finite(value: Datum<'_>) -> Result<Self> {
        Self::of(value)?.ok_or_else(|| EvalError::new("an exact number cannot be combined with infinity or NaN"))
    }

    fn parse(digits: &[u8]) -> Result<Self> {
        Ok(Decimal::parse(digits, &mut Vec::new())?.into())
    }

    /// Applies `operation` to the unscaled values, at the larger of the two scales.
    pub(crate) fn aligned(self, other: Self, operation: fn(BigInt, BigInt) -> BigInt) -> Self {
        let scale = self.scale.max(other.scale);
        Self { unscaled: operation(self.at_scale(scale), other.at_scale(scale)), scale }
    }

    pub(crate) fn times(self, other: Self) -> Self {
        Self { unscaled: self.unscaled * other.unscaled, scale: self.scale + other.scale }
    }

    pub(crate) fn abs(self) -> Self {
        Self { unscaled: self.unscaled.into_parts().1.into(), ..self }
    }

    pub(crate) fn order(self, other: Self) -> Ordering {
        self.aligned(other, |left, right| left - right).unscaled.sign().cmp(&Sign::NoSign)
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.unscaled.sign() == Sign::NoSign
    }

    /// With `scale` digits after the point.
    pub(crate) fn round(self, scale: i32, rounding: Rounding) -> Self {
        if scale >= self.scale {
            return Self { unscaled: self.at_scale(scale), scale };
        }
        let unit = power_of_ten(self.scale - scale);
        let (quotient, remainder) = (&self.unscaled / &unit, self.unscaled % &unit);
        let step = match (rounding, remainder.sign()) {
            (Rounding::Floor, Sign::Minus) => -1,
            (Rounding::Ceiling, Sign::Plus) => 1,
            (Rounding::HalfAwayFromZero, _) => i32::try_from(remainder * 2 / unit).expect("it is -1, 0 or 1"),
            _ => 0,
        };
        Self { unscaled: quotient + step, scale }
    }

    /// Its value, if that is whole.
    pub(crate) fn integer(self) -> Result<BigInt> {
        let whole = self.clone().round(0, Rounding::Floor);
        if whole.clone().order(self.clone()).is_ne() {
            return Err(EvalError::new(format_args!("expected an integer, found {self}")));
        }
        Ok(whole.unscaled)
    }

    /// As Rust's `{:.precision$e}` prints a float.
    pub(crate) fn scientific(self, precision: usize) -> String {
        let exponent = |number: &Self| match number.is_zero() {
            true => 0,
            false => number.unscaled.magnitude().to_string().len() as i32 - 1 - number.scale,
        };
        let significant = |number: Self| {
            let scale = precision as i32 - exponent(&number);
            number.round(scale, Rounding::HalfAwayFromZero)
        };
        // Twice, since rounding up can add a digit.
        let rounded = significant(significant(self));
        let exponent = exponent(&rounded);
        format!("{}e{exponent}", Self { scale: precision as i32, ..rounded })
    }

    /// A decimal if one of the `operands` is, and otherwise a number.
    pub(crate) fn into_datum<'a>(self, operands: &[Datum<'_>], heap: &Heap<'a>) -> Result<Datum<'a>> {
        let decimal = Decimal::new(heap.copy(&self.unscaled.to_signed_bytes_be())?, self.scale)?;
        if operands.iter().any(|operand| matches!(operand, Datum::Decimal(_))) {
            return Ok(Datum::Decimal(heap.alloc(decimal)?));
        }
        heap.extension(Number::from_text(heap.copy(self.to_string().as_bytes())?)?, ExactNumber)
    }

    /// `scale` is at least its own.
    fn at_scale(self, scale: i32) -> BigInt {
        if scale == self.scale { self.unscaled } else { self.unscaled * power_of_ten(scale - self.scale) }
    }
}

impl From<Decimal<'_>> for Exact {
    fn from(decimal: Decimal<'_>) -> Self {
        Self { unscaled: BigInt::from_signed_bytes_be(decimal.unscaled()), scale: decimal.scale() }
    }
}

/// All its digits, with no exponent.
impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok(scale @ 1..) = usize::try_from(self.scale) else { return self.clone().at_scale(0).fmt(f) };
        let digits = format!("{:01$}", self.unscaled.magnitude(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        write!(f, "{}{whole}.{fraction}", if self.unscaled.sign() == Sign::Minus { "-" } else { "" })
    }
}

fn power_of_ten(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.unsigned_abs())
}
