//! What integer, float and decimal fields accept.

use std::any::type_name;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt::Display;
use std::io::Write;

use super::{convert, convert_inline};
use crate::decimal::append_parsed;
use crate::json::number::read_int;
use crate::numeral::{Numeral, compare};
use crate::{Error, Result, Scalar, Source, excerpt};

/// An integer within the range of `T`: any number that is whole (`2`, `2.0`, `1e3`), or the same as a string.
#[inline(always)]
pub fn integer<T: TryFrom<i128>>(source: &mut impl Source) -> Result<T> {
    match source.integer() {
        Some(value) => narrow(value.into()),
        None => convert(source, "an integer", integer_of),
    }
}

/// The rule of [`integer`], for [`convert`].
#[inline]
pub fn integer_of<T: TryFrom<i128>>(value: Scalar<'_>) -> Option<Result<T>> {
    Some(whole(value)?.and_then(narrow))
}

/// The integer that `text` spells, such as a map key.
#[inline]
pub fn integer_text<T: TryFrom<i128>>(text: &[u8]) -> Result<T> {
    match read_int(text, 0) {
        Some((value, end)) if end == text.len() => narrow(value.into()),
        _ => narrow(parse_whole(text)?),
    }
}

/// A 64-bit float: a number, the same as a string, `"NaN"`, `"Infinity"` or `"-Infinity"`. Only an untyped value is
/// rounded.
#[inline(always)]
pub fn double(source: &mut impl Source) -> Result<f64> {
    match source.double() {
        Some(value) => Ok(value),
        None => convert(source, "a double", floating),
    }
}

/// A 32-bit float, in the forms of [`double`]. Digits are rounded once, not by way of a double.
#[inline(always)]
pub fn float(source: &mut impl Source) -> Result<f32> {
    match source.float() {
        Some(value) => Ok(value),
        None => convert(source, "a float", floating),
    }
}

/// Appends the unscaled value of a decimal, given as any number or as a string, in big-endian two's complement and in
/// the fewest bytes. Nothing is rounded.
#[inline]
pub fn decimal(source: &mut impl Source, precision: u32, scale: u32, out: &mut Vec<u8>) -> Result<()> {
    convert_inline(
        source,
        "a decimal",
        #[inline(always)]
        |value| unscaled(value, precision, Some(scale.try_into().unwrap_or(i32::MAX)), out),
    )
    .map(drop)
}

/// Like [`decimal`], for types that store a scale with each value. Returns the scale that the value is written with.
pub fn decimal_with_scale(source: &mut impl Source, out: &mut Vec<u8>) -> Result<i32> {
    convert(source, "a decimal", |value| unscaled(value, u32::MAX, None, out))
}

#[inline(always)]
pub(super) fn narrow<T: TryFrom<i128>>(value: i128) -> Result<T> {
    T::try_from(value).map_err(|_| out_of_range(value, type_name::<T>()))
}

#[inline]
pub(super) fn whole(value: Scalar<'_>) -> Option<Result<i128>> {
    match value {
        Scalar::Int(value) => Some(Ok(value.into())),
        Scalar::UInt(value) => Some(Ok(value.into())),
        _ => with_digits(value, parse_whole),
    }
}

#[inline(always)]
pub(crate) fn unscaled(
    value: Scalar<'_>,
    precision: u32,
    scale: Option<i32>,
    out: &mut Vec<u8>,
) -> Option<Result<i32>> {
    match value {
        Scalar::Decimal(value) if let Some(scale) = value.append_small(out, precision, scale) => Some(Ok(scale)),
        _ => with_digits(value, |digits| {
            append_parsed(out, digits, precision, scale).map_err(|why| naming_integer(value, why))
        }),
    }
}

/// Gives `read` the digits of a number, or the text of a string that should hold one.
#[inline(always)]
fn with_digits<T>(value: Scalar<'_>, read: impl FnOnce(&[u8]) -> Result<T>) -> Option<Result<T>> {
    match value {
        Scalar::Number(digits) | Scalar::Exact(digits) => Some(read(digits)),
        Scalar::String(text) | Scalar::Text(text) => Some(read(text.bytes())),
        _ => with_printed_digits(value, read),
    }
}

#[inline(never)]
fn with_printed_digits<T>(value: Scalar<'_>, read: impl FnOnce(&[u8]) -> Result<T>) -> Option<Result<T>> {
    thread_local!(static PRINTED: RefCell<Vec<u8>> = RefCell::default());
    let float = match value {
        Scalar::Int(_) | Scalar::UInt(_) | Scalar::Decimal(_) => 0.0,
        Scalar::Float(value) => value.into(),
        Scalar::Double(value) | Scalar::Computed(value) => value,
        _ => return None,
    };
    Some(PRINTED.with_borrow_mut(|digits| {
        digits.clear();
        if is_large_and_whole(float) {
            write!(digits, "{float:.0}").expect("a Vec takes any write");
        } else {
            value.print_text(digits);
        }
        read(digits)
    }))
}

fn parse_whole(text: &[u8]) -> Result<i128> {
    let refuse = |why| Error::mismatch(format_args!("{} {why}", excerpt(text)));
    let numeral = Numeral::parse(text).ok_or_else(|| refuse("is not an integer"))?;
    let magnitude = numeral.scaled(0).ok_or_else(|| refuse("is not a whole number"))?;
    magnitude.to_i128(numeral.negative).ok_or_else(|| refuse("is out of range for any integer"))
}

/// A float of either width.
pub(crate) trait Float: fast_float2::FastFloat + zmij::Float + Into<f64> + Copy {
    fn round_from(value: f64) -> Self;
}

impl Float for f32 {
    fn round_from(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    fn round_from(value: f64) -> Self {
        value
    }
}

fn floating<F: Float>(value: Scalar<'_>) -> Option<Result<F>> {
    let rounds = || Error::mismatch(format_args!("{value} would be rounded in a {}", width(type_name::<F>())));
    let from_float = |wide: f64| Some(F::round_from(wide)).filter(|&own| own.into() == wide || wide.is_nan());
    let from_integer = |whole: i128| Some(F::round_from(whole as f64)).filter(|&own| own.into() as i128 == whole);
    let exact = match value {
        Scalar::Float(value) => from_float(value.into()),
        Scalar::Double(value) => from_float(value),
        Scalar::Int(value) => from_integer(value.into()),
        Scalar::UInt(value) => from_integer(value.into()),
        Scalar::Computed(wide) => {
            let own = Some(F::round_from(wide)).filter(|&own| own.into().is_finite() == wide.is_finite());
            return Some(own.ok_or_else(|| out_of_range(value, type_name::<F>())));
        }
        Scalar::Number(_) | Scalar::Text(_) => return with_digits(value, nearest),
        // Producers print a double as its shortest digits, also one as large as 6.02e23.
        Scalar::Exact(digits) => match nearest(digits) {
            Ok(own) => Some(own).filter(|&own| has_shortest_digits(own, digits) || spells(digits, own)),
            Err(error) => return Some(Err(error)),
        },
        _ => {
            return with_digits(value, |digits| {
                Some(nearest(digits)?).filter(|&own| spells(digits, own)).ok_or_else(rounds)
            });
        }
    };
    Some(exact.ok_or_else(|| naming_integer(value, rounds())))
}

/// Adds the type to an error that begins with `value`. [`convert`] does that only for typed values, and an integer
/// does not count as one.
#[cold]
fn naming_integer(value: Scalar<'_>, why: Error) -> Error {
    match value {
        Scalar::Int(_) | Scalar::UInt(_) => Error::new(why.kind(), format_args!("the integer {}", why.message())),
        _ => why,
    }
}

/// The float that is nearest to the number which `text` spells.
pub(crate) fn nearest<F: Float>(text: &[u8]) -> Result<F> {
    match text {
        b"NaN" => Ok(F::round_from(f64::NAN)),
        b"Infinity" => Ok(F::round_from(f64::INFINITY)),
        b"-Infinity" => Ok(F::round_from(f64::NEG_INFINITY)),
        _ if Numeral::parse(text).is_none() => Err(Error::mismatch(format_args!("{} is not a number", excerpt(text)))),
        _ => {
            let value = fast_float2::parse::<F, _>(text).ok().filter(|&value| value.into().is_finite());
            value.ok_or_else(|| out_of_range(excerpt(text), type_name::<F>()))
        }
    }
}

/// Whether `float` stands for the number in `digits`, so that it would convert back to it: 12.3 does for `12.30`.
fn spells<F: Float>(digits: &[u8], float: F) -> bool {
    match float.into() {
        wide if !wide.is_finite() => true,
        wide if is_large_and_whole(wide) => {
            compare(digits, format!("{wide:.0}").as_bytes()).is_some_and(Ordering::is_eq)
        }
        _ => has_shortest_digits(float, digits),
    }
}

/// Whether the shortest digits of a finite `float` are the same number as `digits`.
fn has_shortest_digits<F: Float>(float: F, digits: &[u8]) -> bool {
    compare(digits, zmij::Buffer::new().format_finite(float).as_bytes()).is_some_and(Ordering::is_eq)
}

/// The shortest digits of such a float may be those of another integer, so all of its digits are used.
fn is_large_and_whole(float: f64) -> bool {
    float.fract() == 0.0 && float.abs() > f64::from(1 << f32::MANTISSA_DIGITS)
}

#[cold]
fn out_of_range(value: impl Display, rust_type: &str) -> Error {
    Error::mismatch(format_args!("{value} is out of range for a {}", width(rust_type)))
}

fn width(rust_type: &str) -> String {
    let sort = match &rust_type[..1] {
        "f" => "float",
        "u" => "unsigned integer",
        _ => "integer",
    };
    format!("{}-bit {sort}", &rust_type[1..])
}
