//! What encoders accept for each type of field: its printed form, and the other spellings that lose nothing.

use base64_simd::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};

use crate::json::number::read_int;
use crate::numeral::Numeral;
use crate::{Error, Kind, Result, Source, Spelling, Temporal, TemporalKind, TemporalType, Value, excerpt};

/// An integer within the range of `T`: a number that is whole (`2`, `2.0`, `1e3`), or the same as a string.
#[inline(always)]
pub fn integer<T: TryFrom<i128>>(source: &mut impl Source) -> Result<T> {
    let narrow = |value: i128| T::try_from(value).map_err(|_| out_of_range(value, std::any::type_name::<T>()));
    match source.int() {
        Some(value) => narrow(value.into()),
        None if let Some(value) = source.quoted_int() => narrow(value.into()),
        None => narrow(whole_number(source)?),
    }
}

/// A 64-bit float: a number, the same as a string, `"NaN"`, `"Infinity"` or `"-Infinity"`.
#[inline(always)]
pub fn double(source: &mut impl Source) -> Result<f64> {
    match source.double() {
        Some(value) => Ok(value),
        None => floating(source, [f64::NAN, f64::INFINITY, f64::NEG_INFINITY]),
    }
}

/// A 32-bit float, in the forms of [`double`]. It is rounded once, from its digits.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn float(source: &mut impl Source) -> Result<f32> {
    let typed = source.typed(|value| match value {
        Value::Float(value) if value.is_finite() => Some(*value),
        _ => None,
    });
    if let Some(value) = typed.or_else(|| source.float()) {
        return Ok(value);
    }
    // Rounding through a double gives the same float, unless the double lies just half-way between two.
    const SPARE_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let is_half_way = |wide: f64| wide.to_bits() << (64 - SPARE_BITS) == 1 << 63;
    let mark = source.mark();
    match source.double() {
        Some(wide) if wide == 0.0 || ((1e-37..1e38).contains(&wide.abs()) && !is_half_way(wide)) => Ok(wide as f32),
        _ => {
            source.rewind(mark);
            floating(source, [f32::NAN, f32::INFINITY, f32::NEG_INFINITY])
        }
    }
}

/// `true` or `false`.
#[inline(always)]
pub fn boolean(source: &mut impl Source) -> Result<bool> {
    source.bool().ok_or_else(|| source.unexpected(Kind::Bool))
}

/// Appends binary data given as base64: standard or URL-safe, padded or not.
#[inline]
pub fn bytes(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    if let Some(bytes) = source.binary() {
        bytes.append_to(out);
        return Ok(());
    }
    let typed = source.typed(|value| match value {
        Value::Bytes(bytes) => {
            out.extend_from_slice(bytes);
            Some(())
        }
        _ => None,
    });
    typed.map_or_else(|| base64(source.text()?.bytes(), out), Ok)
}

/// Appends the unscaled value of a decimal, given as a string or a number, in big-endian two's complement and in the
/// fewest bytes.
#[inline]
pub fn decimal(source: &mut impl Source, precision: u32, scale: u32, out: &mut Vec<u8>) -> Result<()> {
    crate::decimal::parse(out, digits(source, "a decimal")?, precision, Some(scale)).map(drop)
}

/// Like [`decimal`], for types that store a scale with each value. Returns the scale that the value is written with.
pub fn decimal_with_scale(source: &mut impl Source, out: &mut Vec<u8>) -> Result<i32> {
    crate::decimal::parse(out, digits(source, "a decimal")?, u32::MAX, None)
}

/// A date, time or timestamp given as text.
#[inline]
pub fn temporal(source: &mut impl Source, kind: TemporalKind, spelling: Spelling) -> Result<Temporal> {
    let typed = source.typed(|value| match value {
        Value::Temporal(value) if value.kind() == kind => Some(*value),
        _ => None,
    });
    match typed {
        Some(value) => Ok(value),
        None if source.kind()? == Kind::Text => Temporal::parse(kind, source.text()?.bytes(), spelling),
        None => Err(source.unexpected(kind)),
    }
}

/// The stored integer of a date, time or timestamp, given as text or as that number. A string of digits is refused:
/// `"20241004"` is more likely a date than a count of days.
#[inline]
pub fn ticks<T: TryFrom<i128>>(source: &mut impl Source, TemporalType { kind, unit }: TemporalType) -> Result<T> {
    let ticks = match source.int() {
        Some(ticks) => ticks.into(),
        None if source.kind()? == Kind::Number => whole_number(source)?,
        None => temporal(source, kind, Spelling::Lenient)?.to_ticks(unit)?.into(),
    };
    T::try_from(ticks).map_err(|_| out_of_range(ticks, std::any::type_name::<T>()))
}

/// A UUID given as text, in either case.
#[inline]
pub fn uuid(source: &mut impl Source) -> Result<[u8; 16]> {
    let typed = source.typed(|value| match value {
        Value::Uuid(bytes) => Some(*bytes),
        _ => None,
    });
    if let Some(bytes) = typed {
        return Ok(bytes);
    }
    let text = source.text()?.bytes();
    let uuid = uuid::Uuid::try_parse_ascii(text);
    uuid.map(uuid::Uuid::into_bytes).map_err(|_| Error::mismatch(format_args!("{} is not a UUID", excerpt(text))))
}

/// The integer that `text` spells, such as a map key.
#[inline]
pub fn integer_text<T: TryFrom<i128>>(text: &[u8]) -> Result<T> {
    let value = match read_int(text, 0) {
        Some((value, end)) if end == text.len() => value.into(),
        _ => parse_whole(text)?,
    };
    T::try_from(value).map_err(|_| out_of_range(value, std::any::type_name::<T>()))
}

/// The characters of a number, or of a string that should hold one.
#[inline]
fn digits<'a>(source: &'a mut impl Source, wanted: &str) -> Result<&'a [u8]> {
    match source.kind()? {
        Kind::Number => source.number(),
        Kind::Text => Ok(source.text()?.bytes()),
        _ => Err(source.unexpected(wanted)),
    }
}

#[inline(never)]
fn whole_number(source: &mut impl Source) -> Result<i128> {
    parse_whole(digits(source, "an integer")?)
}

fn parse_whole(text: &[u8]) -> Result<i128> {
    let refuse = |why| Error::mismatch(format_args!("{} {why}", excerpt(text)));
    let numeral = Numeral::parse(text).ok_or_else(|| refuse("is not an integer"))?;
    let magnitude = numeral.scaled(0).ok_or_else(|| refuse("is not a whole number"))?;
    magnitude.to_i128(numeral.negative).ok_or_else(|| refuse("is out of range for any integer"))
}

#[inline(never)]
fn floating<F>(source: &mut impl Source, [nan, infinity, negative_infinity]: [F; 3]) -> Result<F>
where
    F: fast_float2::FastFloat + Into<f64>,
{
    let is_number = source.kind()? == Kind::Number;
    let text = digits(source, "a number")?;
    match text {
        _ if is_number => {}
        b"NaN" => return Ok(nan),
        b"Infinity" => return Ok(infinity),
        b"-Infinity" => return Ok(negative_infinity),
        _ if Numeral::parse(text).is_some() => {}
        _ => return Err(Error::mismatch(format_args!("{} is not a number", excerpt(text)))),
    }
    let value = fast_float2::parse::<F, _>(text).ok().filter(|&value| value.into().is_finite());
    value.ok_or_else(|| out_of_range(excerpt(text), std::any::type_name::<F>()))
}

fn base64(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let alphabets =
        if text.len().is_multiple_of(4) { [STANDARD, URL_SAFE] } else { [STANDARD_NO_PAD, URL_SAFE_NO_PAD] };
    if alphabets.iter().any(|alphabet| alphabet.decode_append(text, out).is_ok()) {
        return Ok(());
    }
    Err(Error::mismatch(format_args!("{} is not base64", excerpt(text))))
}

#[cold]
fn out_of_range(value: impl std::fmt::Display, rust_type: &str) -> Error {
    let sort = match &rust_type[..1] {
        "f" => "float",
        "u" => "unsigned integer",
        _ => "integer",
    };
    Error::mismatch(format_args!("{value} is out of range for a {}-bit {sort}", &rust_type[1..]))
}
