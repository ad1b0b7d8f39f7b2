//! Numbers that fit a machine word. Arithmetic on them is exact on integers, and never overflows unnoticed.

use std::cmp::Ordering;

use schemaduct_value::{Datum, Digits, JsonSource, accept, excerpt};

use super::{Exact, Operand, utf8};
use crate::error::{EvalError, Result};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i64),
    UInt(u64),
    Double(f64),
}

impl Number {
    /// What [is exact](super::is_exact) may be rounded here.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn of(value: Datum<'_>) -> Result<Self> {
        match value {
            Datum::Int(value) => Ok(Self::Int(value)),
            Datum::UInt(value) => Ok(Self::UInt(value)),
            Datum::Double(value) | Datum::Computed(value) => Ok(Self::Double(value)),
            Datum::Number(digits) | Datum::Exact(digits) => Self::parse(digits),
            _ => Self::of_other(value),
        }
    }

    fn of_other(value: Datum<'_>) -> Result<Self> {
        match value {
            // The number that it prints as, so that a tree and its JSON give one result.
            Datum::Float(value) => Self::parse_float(zmij::Buffer::new().format(value).as_bytes()).map(Self::Double),
            _ if value.is_number() => Self::parse_float(Exact::finite(value)?.to_string().as_bytes()).map(Self::Double),
            _ => Err(value.expected("a number")),
        }
    }

    /// The nearest float to any number.
    #[inline]
    pub(crate) fn float_of(value: Datum<'_>) -> Result<f64> {
        if let Datum::Number(digits) | Datum::Exact(digits) = value {
            Self::parse_float(digits)
        } else {
            Self::of(value).map(Self::float)
        }
    }

    /// The number that `text` spells. One that may have more digits than a float holds keeps them.
    pub(crate) fn from_text(text: &[u8]) -> Result<Datum<'_>> {
        let is_long = || {
            text.iter().filter(|byte| byte.is_ascii_digit()).count() > f64::DIGITS as usize
                && utf8(text).is_ok_and(|text| Digits::new(text).is_some())
        };
        match Self::parse(text) {
            Ok(Self::Double(_)) | Err(_) if is_long() => Ok(Datum::Number(text)),
            parsed => parsed.map(Datum::from),
        }
    }

    /// An integer if the text is one, and otherwise a float.
    pub(crate) fn parse(text: &[u8]) -> Result<Self> {
        if !matches!(text, [b'+' | b'-' | b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit)) {
            return Self::parse_float(text).map(Self::Double);
        }
        let digits = utf8(text)?;
        let integer = digits.parse().map(Self::Int).or_else(|_| digits.parse().map(Self::UInt));
        integer.map_err(|_| EvalError::new(format_args!("{} is not a number that fits in 64 bits", excerpt(text))))
    }

    pub(crate) fn parse_float(text: &[u8]) -> Result<f64> {
        let value = fast_float2::parse::<f64, _>(text).ok();
        let is_word = || !text.iter().any(u8::is_ascii_digit);
        value
            .filter(|value| value.is_finite() || is_word())
            .ok_or_else(|| EvalError::new(format_args!("{} is not a number that fits in 64 bits", excerpt(text))))
    }

    /// A number that has no fraction. Digits are read as they are, not through a float.
    #[inline]
    pub(crate) fn whole(value: Datum<'_>) -> Result<i128> {
        match value {
            Datum::Int(value) => return Ok(value.into()),
            Datum::Number(digits) | Datum::Exact(digits) => return Ok(accept::integer(&mut JsonSource::new(digits))?),
            _ if super::is_exact(value) => {
                let whole = Exact::finite(value)?.integer()?;
                return whole.try_into().map_err(|_| EvalError::new("the number is out of range for any integer"));
            }
            _ => {}
        }
        match Self::of(value)? {
            Self::Int(value) => Ok(value.into()),
            Self::UInt(value) => Ok(value.into()),
            Self::Double(value) if value.fract() == 0.0 && value.abs() < 1e38 => Ok(value as i128),
            Self::Double(value) => Err(EvalError::new(format_args!("expected an integer, found {value:?}"))),
        }
    }

    /// The result of integer arithmetic. It may pass the signed range only if an operand `is_unsigned`.
    #[inline]
    pub(crate) fn narrow(result: Option<i128>, is_unsigned: bool) -> Result<Self> {
        let signed = result.and_then(|result| result.try_into().ok()).map(Self::Int);
        let unsigned = || result.filter(|_| is_unsigned).and_then(|result| result.try_into().ok()).map(Self::UInt);
        signed.or_else(unsigned).ok_or_else(|| EvalError::new("the result overflows a 64-bit integer"))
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
    #[cfg_attr(not(debug_assertions), inline(always))]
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
                Err(EvalError::new("the result overflows a 64-bit float"))
            }
            result => Ok(Self::Double(result)),
        }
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

impl From<Number> for Datum<'_> {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::UInt(value) => Self::UInt(value),
            Number::Double(value) => Self::Computed(value),
        }
    }
}
