//! Arithmetic that is exact on integers.

use std::cmp::Ordering;

use schemaduct_value::{JsonSource, accept, excerpt};

use super::Val;
use crate::error::{Fault, Result};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i64),
    UInt(u64),
    Double(f64),
}

impl Number {
    #[inline]
    pub(crate) fn of(value: Val<'_>) -> Result<Self> {
        match value {
            Val::Int(value) => Ok(Self::Int(value)),
            Val::UInt(value) => Ok(Self::UInt(value)),
            Val::Double(value) => Ok(Self::Double(value)),
            // The number that it prints as, so that a tree and its JSON give one result.
            Val::Float(value) => Self::parse_float(zmij::Buffer::new().format(value).as_bytes()).map(Self::Double),
            Val::Digits(digits) => Self::parse(digits),
            _ => Err(value.expected("a number")),
        }
    }

    /// An integer if the text is one, and otherwise a float.
    pub(crate) fn parse(text: &[u8]) -> Result<Self> {
        if !matches!(text, [b'+' | b'-' | b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit)) {
            return Self::parse_float(text).map(Self::Double);
        }
        let digits = super::utf8(text)?;
        let integer = digits.parse().map(Self::Int).or_else(|_| digits.parse().map(Self::UInt));
        integer.map_err(|_| Fault::new(format_args!("{} is not a number that fits in 64 bits", excerpt(text))))
    }

    pub(crate) fn parse_float(text: &[u8]) -> Result<f64> {
        let value = fast_float2::parse::<f64, _>(text).ok();
        let is_spelled_out = || !text.iter().any(u8::is_ascii_digit);
        value
            .filter(|value| value.is_finite() || is_spelled_out())
            .ok_or_else(|| Fault::new(format_args!("{} is not a number that fits in 64 bits", excerpt(text))))
    }

    /// A number that has no fraction. Digits are read as they are, not through a float.
    #[inline]
    pub(crate) fn whole(value: Val<'_>) -> Result<i128> {
        if let Val::Digits(digits) = value {
            return Ok(accept::integer(&mut JsonSource::new(digits))?);
        }
        match Self::of(value)? {
            Self::Int(value) => Ok(value.into()),
            Self::UInt(value) => Ok(value.into()),
            Self::Double(value) if value.fract() == 0.0 && value.abs() < 1e38 => Ok(value as i128),
            Self::Double(value) => Err(Fault::new(format_args!("expected an integer, found {value:?}"))),
        }
    }

    /// The result of integer arithmetic. It may pass the signed range only if an operand `is_unsigned`.
    #[inline]
    pub(crate) fn narrow(result: Option<i128>, is_unsigned: bool) -> Result<Self> {
        let signed = result.and_then(|result| result.try_into().ok()).map(Self::Int);
        let unsigned = || result.filter(|_| is_unsigned).and_then(|result| result.try_into().ok()).map(Self::UInt);
        signed.or_else(unsigned).ok_or_else(|| Fault::new("the result overflows a 64-bit integer"))
    }

    #[inline]
    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::UInt(value) => value as f64,
            Self::Double(value) => value,
        }
    }

    /// `exact` on two integers, and otherwise `floating`.
    #[inline]
    pub(crate) fn combine(
        self,
        other: Self,
        exact: impl FnOnce(i128, i128) -> Option<i128>,
        floating: impl FnOnce(f64, f64) -> f64,
    ) -> Result<Self> {
        if let (Some(left), Some(right)) = (self.integer(), other.integer()) {
            return Self::narrow(exact(left, right), matches!(self, Self::UInt(_)) || matches!(other, Self::UInt(_)));
        }
        let (left, right) = (self.float(), other.float());
        match floating(left, right) {
            result if result.is_infinite() && left.is_finite() && right.is_finite() => {
                Err(Fault::new("the result overflows a 64-bit float"))
            }
            result => Ok(Self::Double(result)),
        }
    }

    #[inline]
    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        self.combine(other, i128::checked_add, |left, right| left + right)
    }

    /// Exact, also between an integer and a float.
    #[inline]
    pub(super) fn order(self, other: Self) -> Option<Ordering> {
        let whole = |number: Self| number.integer().unwrap_or_else(|| number.float() as i128);
        Some(self.float().partial_cmp(&other.float())?.then_with(|| whole(self).cmp(&whole(other))))
    }

    #[inline]
    fn integer(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::UInt(value) => Some(value.into()),
            Self::Double(_) => None,
        }
    }
}

impl From<Number> for Val<'_> {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::UInt(value) => Self::UInt(value),
            Number::Double(value) => Self::Double(value),
        }
    }
}
