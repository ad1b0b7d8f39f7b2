//! Methods on numbers.

use std::any::type_name;

use schemaduct_value::Digits;

use super::{Builtin, Call, builtin};
use crate::error::{Fault, Result};
use crate::run::{Number, Val, utf8};

pub(super) static METHODS: &[Builtin] = &[
    builtin("int64", &[], |value, _| integer(value).map(Val::Int)),
    builtin("int32", &[], |value, _| Ok(Val::Int(integer::<i32>(value)?.into()))),
    builtin("uint64", &[], |value, _| integer(value).map(Val::UInt)),
    builtin("uint32", &[], |value, _| Ok(Val::Int(integer::<u32>(value)?.into()))),
    builtin("float64", &[], float64),
    builtin("round", &[], |value, _| to_whole(value, f64::round)),
    builtin("floor", &[], |value, _| to_whole(value, f64::floor)),
    builtin("ceil", &[], |value, _| to_whole(value, f64::ceil)),
    builtin("abs", &[], abs),
];

fn integer<T: TryFrom<i128>>(value: Val<'_>) -> Result<T> {
    let whole = value.as_bytes().map_or_else(|| Number::whole(value), parse_integer)?;
    whole.try_into().map_err(|_| Fault::new(format_args!("{whole} does not fit in {}", type_name::<T>())))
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
        Some(_) => Number::whole(Val::Digits(text)),
        None => Err(Fault::new(format_args!("{} is not an integer", schemaduct_value::excerpt(text)))),
    })
}

fn float64<'a>(value: Val<'a>, _: Call<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Double(match value {
        Val::Digits(digits) => Number::parse_float(digits)?,
        _ if let Some(text) = value.as_bytes() => Number::parse_float(text)?,
        _ => Number::of(value)?.float(),
    }))
}

/// The result is an integer if it fits one.
#[inline]
fn to_whole(value: Val<'_>, round: fn(f64) -> f64) -> Result<Val<'_>> {
    const RANGE: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    if let Val::Digits(digits) = value
        && let Some((whole, fraction)) = split_at_point(digits)
    {
        return Ok(whole.plus(Number::Int(round(fraction) as i64))?.into());
    }
    Ok(match Number::of(value)? {
        Number::Double(value) => match round(value) {
            whole if RANGE.contains(&whole) => Val::Int(whole as i64),
            whole => Val::Double(whole),
        },
        integer => integer.into(),
    })
}

/// The integer before the point, and a float that rounds as the digits after it do. A float of the whole number could
/// be off by more than the fraction.
fn split_at_point(digits: &[u8]) -> Option<(Number, f64)> {
    let (whole, fraction) = digits.split_at(digits.iter().position(|&byte| byte == b'.')?);
    let size = match &fraction[1..] {
        digits if !digits.iter().all(u8::is_ascii_digit) => return None,
        digits if digits.iter().all(|&digit| digit == b'0') => 0.0,
        [b'5'..=b'9', ..] => 0.75,
        _ => 0.25,
    };
    Some((Number::parse(whole).ok()?, if whole.starts_with(b"-") { -size } else { size }))
}

fn abs<'a>(value: Val<'a>, _: Call<'_, 'a>) -> Result<Val<'a>> {
    Ok(Number::of(value)?.combine(Number::Int(0), |value, _| Some(value.abs()), |value, _| value.abs())?.into())
}
