//! Arithmetic, and methods on numbers.

use std::any::type_name;
use std::ops::{Add, Div, Mul, Rem, Sub};

use schemaduct_value::{Datum, Digits};

use super::{Builtin, Call, builtin};
use crate::error::{EvalError, Result};
use crate::run::{Exact, Heap, Number, Operand, Rounding, is_exact, utf8};

pub(super) static METHODS: &[Builtin] = &[
    builtin("int64", &[], &|value, call| integer(value, call.heap()).map(Datum::Int)),
    builtin("int32", &[], &|value, call| Ok(Datum::Int(integer::<i32>(value, call.heap())?.into()))),
    builtin("uint64", &[], &|value, call| integer(value, call.heap()).map(Datum::UInt)),
    builtin("uint32", &[], &|value, call| Ok(Datum::Int(integer::<u32>(value, call.heap())?.into()))),
    builtin("float64", &[], &float64),
    builtin("round", &[], &|value, call| to_whole(value, Rounding::HalfAwayFromZero, call.heap())),
    builtin("floor", &[], &|value, call| to_whole(value, Rounding::Floor, call.heap())),
    builtin("ceil", &[], &|value, call| to_whole(value, Rounding::Ceiling, call.heap())),
    builtin("abs", &[], &abs),
];

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn add<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    if is_exact(left) || is_exact(right) {
        return exactly(left, right, heap, |left, right| left.aligned(right, Add::add));
    }
    Ok(Number::of(left)?.combine(Number::of(right)?, i128::checked_add, Add::add)?.into())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn subtract<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    if is_exact(left) || is_exact(right) {
        return exactly(left, right, heap, |left, right| left.aligned(right, Sub::sub));
    }
    Ok(Number::of(left)?.combine(Number::of(right)?, i128::checked_sub, Sub::sub)?.into())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn multiply<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    if is_exact(left) || is_exact(right) {
        return exactly(left, right, heap, Exact::times);
    }
    Ok(Number::of(left)?.combine(Number::of(right)?, i128::checked_mul, Mul::mul)?.into())
}

pub(super) fn divide<'a>(left: Datum<'a>, right: Datum<'a>) -> Result<Datum<'a>> {
    let (left, right) = (Number::float_of(left)?, Number::float_of(right)?);
    if right == 0.0 {
        return Err(zero_divisor());
    }
    Ok(Number::Double(left).combine(Number::Double(right), |_, _| None, Div::div)?.into())
}

pub(super) fn remainder<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    if is_exact(left) || is_exact(right) {
        if Exact::finite(right)?.is_zero() {
            return Err(zero_divisor());
        }
        return exactly(left, right, heap, |left, right| left.aligned(right, Rem::rem));
    }
    let result = Number::whole(left)?.checked_rem(Number::whole(right)?).ok_or_else(zero_divisor)?;
    Ok(Number::narrow(Some(result), true)?.into())
}

#[inline(never)]
fn exactly<'a>(
    left: Datum<'a>,
    right: Datum<'a>,
    heap: &Heap<'a>,
    operation: fn(Exact, Exact) -> Exact,
) -> Result<Datum<'a>> {
    operation(Exact::finite(left)?, Exact::finite(right)?).into_datum(&[left, right], heap)
}

fn zero_divisor() -> EvalError {
    EvalError::new("the divisor is zero")
}

fn integer<'a, T: TryFrom<i128>>(value: Datum<'a>, heap: &Heap<'a>) -> Result<T> {
    let is_text = value.has_bytes() && !value.is_number();
    let whole = if is_text { parse_integer(value.bytes(heap)?) } else { Number::whole(value) }?;
    whole.try_into().map_err(|_| EvalError::new(format_args!("{whole} does not fit in {}", type_name::<T>())))
}

/// A leading zero does not mean octal, as it does in Go.
fn parse_integer(text: &[u8]) -> Result<i128> {
    let radix = match text {
        [b'0', b'x' | b'X', b'0'..=b'z', ..] => 16,
        [b'0', b'o' | b'O', b'0'..=b'7', ..] => 8,
        [b'0', b'b' | b'B', b'0' | b'1', ..] => 2,
        _ => 10,
    };
    let digits = &utf8(text)?[if radix == 10 { 0 } else { 2 }..];
    i128::from_str_radix(digits, radix).or_else(|_| match Digits::new(digits).filter(|_| radix == 10) {
        Some(_) => Number::whole(Datum::Number(text)),
        None => Err(EvalError::new(format_args!("{} is not an integer", schemaduct_value::excerpt(text)))),
    })
}

fn float64<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    if value.has_bytes() { Number::parse_float(value.bytes(call.heap())?) } else { Number::float_of(value) }
        .map(Datum::Computed)
}

/// The result is an integer if it fits one.
#[inline]
fn to_whole<'a>(value: Datum<'a>, rounding: Rounding, heap: &Heap<'a>) -> Result<Datum<'a>> {
    const RANGE: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    // From 2^53 up, a float may print as the digits that it was read from and still be another integer.
    let is_large = |float: f64| float.abs() >= (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if is_exact(value) || matches!(value, Datum::Number(_) | Datum::Exact(_)) && is_large(Number::float_of(value)?) {
        let whole = Exact::finite(value)?.round(0, rounding);
        return i64::try_from(whole.clone().integer()?).map(Datum::Int).or_else(|_| whole.into_datum(&[value], heap));
    }
    let float = match Number::of(value)? {
        Number::Double(float) => float,
        integer => return Ok(integer.into()),
    };
    let whole = match rounding {
        Rounding::Floor => float.floor(),
        Rounding::Ceiling => float.ceil(),
        Rounding::HalfAwayFromZero => float.round(),
    };
    Ok(if RANGE.contains(&whole) { Datum::Int(whole as i64) } else { Datum::Computed(whole) })
}

fn abs<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    if is_exact(value) {
        return Exact::finite(value)?.abs().into_datum(&[value], call.heap());
    }
    Ok(Number::of(value)?.combine(Number::Int(0), |value, _| Some(value.abs()), |value, _| value.abs())?.into())
}
