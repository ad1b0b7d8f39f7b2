//! Decimals: an unscaled integer in big-endian two's complement, to and from exact text.

use std::fmt;
use std::io::Write;

use num_bigint::{BigInt, Sign};

use crate::json::number::{write_scaled, write_uint};
use crate::numeral::{Numeral, POWERS_OF_TEN};
use crate::span::append_prefix;
use crate::{Arena, Error, ErrorKind, Result, Scalar, excerpt};

/// Changing the radix takes more than linear time, so the length has a bound. SQL precisions end at 1,000.
pub(crate) const MAX_DIGITS: u32 = 10_000;
/// The bytes that a number of [`MAX_DIGITS`] takes. Every shorter one has fewer digits.
const MAX_BYTES: usize = 4_153;

/// An exact number: an integer divided by a power of ten.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    unscaled: &'a [u8],
    scale: i32,
}

impl<'a> Decimal<'a> {
    /// `unscaled`, in big-endian two's complement, divided by ten to the power of `scale`. It may have 10,000 digits.
    #[inline]
    pub fn new(unscaled: &'a [u8], scale: i32) -> Result<Self> {
        if !(1..MAX_BYTES).contains(&unscaled.len()) || scale.unsigned_abs() > MAX_DIGITS {
            check_size(without_sign_padding(unscaled), scale)?;
        }
        Ok(Self { unscaled, scale })
    }

    /// Reads a number in JSON's grammar, with the scale that it is written with. Its bytes replace those in `buffer`.
    #[inline]
    pub fn parse(text: &[u8], buffer: &'a mut Vec<u8>) -> Result<Self> {
        buffer.clear();
        let scale = append_parsed(buffer, text, u32::MAX, None)?;
        Ok(Self { unscaled: buffer, scale })
    }

    /// The integer, in big-endian two's complement. It has at least one byte.
    #[inline]
    pub fn unscaled(self) -> &'a [u8] {
        self.unscaled
    }

    /// The number of digits after the point. If it is negative, the number of zeros before it.
    #[inline]
    pub fn scale(self) -> i32 {
        self.scale
    }

    /// The digits of the unscaled integer. Zero has one.
    pub fn precision(self) -> u32 {
        match self.to_i128() {
            Some(value) => value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1,
            None => digits(self.unscaled).len() as u32,
        }
    }

    /// The unscaled integer, if it fits.
    #[inline]
    pub fn to_i128(self) -> Option<i128> {
        let bytes = if self.unscaled.len() > 16 { without_sign_padding(self.unscaled) } else { self.unscaled };
        let sign = -i128::from(bytes[0] >= 0x80);
        (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)))
    }

    /// Appends the text, with exactly `scale` digits after the point. A negative scale is an exponent.
    pub fn print(self, out: &mut Vec<u8>) {
        let Self { unscaled, scale } = self;
        let negative = unscaled[0] >= 0x80;
        if let (Some(value), Ok(scale @ 1..=16)) = (self.to_i64(), usize::try_from(scale)) {
            return write_scaled(out, value, scale);
        }
        if negative {
            out.push(b'-');
        }
        let start = out.len();
        match self.to_i128().map(i128::unsigned_abs) {
            Some(size) if let Ok(small) = u64::try_from(size) => write_uint(out, small),
            Some(size) => write!(out, "{size}").expect("a Vec takes any write"),
            None => out.extend(digits(unscaled).bytes()),
        }
        let Ok(scale) = usize::try_from(scale) else {
            out.push(b'e');
            return write_uint(out, scale.unsigned_abs().into());
        };
        if let Some(missing @ 1..) = (scale + 1).checked_sub(out.len() - start) {
            out.extend(std::iter::repeat_n(b'0', missing));
            out[start..].rotate_right(missing);
        }
        if scale > 0 {
            out.insert(out.len() - scale, b'.');
        }
    }

    /// A copy in `arena`, as a [`Datum`](crate::Datum) holds it.
    #[inline]
    pub fn copy_to(self, arena: &Arena) -> &Decimal<'_> {
        arena.alloc(Decimal { unscaled: arena.copy_bytes(self.unscaled), scale: self.scale })
    }

    /// Does what [`append_parsed`] would with the text, if [`append_small`] can.
    #[inline]
    pub(crate) fn append_small(self, out: &mut Vec<u8>, precision: u32, scale: Option<i32>) -> Option<i32> {
        append_small(out, self.to_i64()?, self.scale, precision, scale)
    }

    #[inline]
    fn to_i64(self) -> Option<i64> {
        let bytes = if self.unscaled.len() > 8 { without_sign_padding(self.unscaled) } else { self.unscaled };
        let sign = -i64::from(bytes[0] >= 0x80);
        (bytes.len() <= 8).then(|| bytes.iter().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
    }
}

/// Decimals are equal if they print the same, so 1.0 is not 1.00.
impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.scale == other.scale && without_sign_padding(self.unscaled) == without_sign_padding(other.unscaled)
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Scalar::Decimal(*self).fmt(f)
    }
}

/// Appends the unscaled value of `text` in the fewest bytes. Nothing is rounded. Returns the scale, which unless it is
/// given is the one that `text` is written with.
pub(crate) fn append_parsed(out: &mut Vec<u8>, text: &[u8], precision: u32, scale: Option<i32>) -> Result<i32> {
    match parse_small(text).and_then(|(value, own_scale)| append_small(out, value, own_scale, precision, scale)) {
        Some(scale) => Ok(scale),
        None => append_any(out, text, precision, scale),
    }
}

/// The unscaled value and the scale of a short number with no exponent, as most amounts are.
#[inline]
fn parse_small(text: &[u8]) -> Option<(i64, i32)> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    // JSON wants a digit on each side of the point, and no leading zero.
    if digits.len() > 18 || matches!(digits, [] | [b'.', ..] | [.., b'.'] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut size, mut scale) = (0, 0);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => size = size * 10 + i64::from(byte - b'0'),
            b'.' if scale == 0 => scale = (digits.len() - at - 1) as i32,
            _ => return None,
        }
    }
    Some((sign * size, scale))
}

/// Appends `value`, which has `own_scale`, in the common case that no digit is lost and 64 bits will do.
#[inline]
fn append_small(out: &mut Vec<u8>, value: i64, own_scale: i32, precision: u32, scale: Option<i32>) -> Option<i32> {
    let scale = scale.unwrap_or(own_scale);
    let factor = *POWERS_OF_TEN.get(usize::try_from(scale.checked_sub(own_scale)?).ok()?)?;
    let value = value.checked_mul(factor.try_into().ok()?)?;
    if POWERS_OF_TEN.get(precision as usize).is_some_and(|&bound| value.unsigned_abs() >= bound) {
        return None;
    }
    let padding = ((value ^ (value >> 63)).leading_zeros() - 1) / 8;
    append_prefix(out, &(value << (8 * padding)).to_be_bytes(), 8 - padding as usize);
    Some(scale)
}

#[inline(never)]
fn append_any(out: &mut Vec<u8>, text: &[u8], precision: u32, scale: Option<i32>) -> Result<i32> {
    let refuse = |why: fmt::Arguments<'_>| Error::mismatch(format_args!("{} {why}", excerpt(text)));
    let numeral = Numeral::parse(text).ok_or_else(|| refuse(format_args!("is not a decimal, such as \"-1234.50\"")))?;
    let scale = scale.map_or_else(|| numeral.scale(), i64::from);
    let magnitude =
        numeral.scaled(scale).ok_or_else(|| refuse(format_args!("has more than {scale} digits after the point")))?;
    if magnitude.len() > precision.into() {
        return Err(refuse(format_args!("does not fit a decimal of precision {precision} and scale {scale}")));
    }
    if magnitude.len() > MAX_DIGITS.into() || scale.abs() > MAX_DIGITS.into() {
        return Err(too_long());
    }
    if let Some(value) = magnitude.to_i128(numeral.negative) {
        out.extend_from_slice(without_sign_padding(&value.to_be_bytes()));
    } else {
        let sign = if numeral.negative { Sign::Minus } else { Sign::Plus };
        let value = BigInt::from_radix_be(sign, &magnitude.digits().collect::<Vec<_>>(), 10);
        out.extend(value.expect("the digits are below ten").to_signed_bytes_be());
    }
    Ok(scale as i32)
}

fn digits(unscaled: &[u8]) -> String {
    BigInt::from_signed_bytes_be(unscaled).magnitude().to_str_radix(10)
}

fn without_sign_padding(mut bytes: &[u8]) -> &[u8] {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

#[cold]
fn check_size(unscaled: &[u8], scale: i32) -> Result<()> {
    if unscaled.is_empty() {
        return Err(Error::malformed("a decimal needs at least one byte"));
    }
    if unscaled.len() > MAX_BYTES || scale.unsigned_abs() > MAX_DIGITS || digits(unscaled).len() > MAX_DIGITS as usize {
        return Err(too_long());
    }
    Ok(())
}

#[cold]
fn too_long() -> Error {
    Error::new(ErrorKind::Limit, format_args!("the decimal is over the limit of {MAX_DIGITS} digits"))
}
