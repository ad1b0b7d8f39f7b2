//! Decimals: an unscaled integer in big-endian two's complement, to and from exact text.

use std::io::Write;

use num_bigint::{BigInt, Sign};

use crate::json::number::{write_scaled, write_uint};
use crate::numeral::Numeral;
use crate::{Error, ErrorKind, Result, excerpt};

/// Changing the radix takes more than linear time, so the length has a bound. SQL precisions end at 1,000.
const MAX_DIGITS: u32 = 10_000;
const MAX_BYTES: usize = 4_153;

/// Appends the text of a decimal, with exactly `scale` digits after the point. A negative scale is an exponent.
pub(crate) fn print(out: &mut Vec<u8>, unscaled: &[u8], scale: i32) -> Result<()> {
    if unscaled.is_empty() {
        return Err(Error::malformed("a decimal needs at least one byte"));
    }
    if let (..=8, Ok(scale @ 1..=16)) = (unscaled.len(), usize::try_from(scale)) {
        let value = unscaled.iter().fold(-i64::from(unscaled[0] >= 0x80), |value, &byte| value << 8 | i64::from(byte));
        write_scaled(out, value, scale);
        return Ok(());
    }
    let unscaled = without_sign_padding(unscaled);
    if unscaled.len() > MAX_BYTES || scale.unsigned_abs() > MAX_DIGITS {
        return Err(too_long());
    }
    let negative = unscaled[0] >= 0x80;
    if negative {
        out.push(b'-');
    }
    let start = out.len();
    if unscaled.len() <= 16 {
        let value = unscaled.iter().fold(-i128::from(negative), |value, &byte| value << 8 | i128::from(byte));
        match u64::try_from(value.unsigned_abs()) {
            Ok(small) => write_uint(out, small),
            Err(_) => write!(out, "{}", value.unsigned_abs()).expect("a Vec takes any write"),
        }
    } else {
        out.extend(BigInt::from_signed_bytes_be(unscaled).magnitude().to_str_radix(10).bytes());
    }
    if out.len() - start > MAX_DIGITS as usize {
        return Err(too_long());
    }
    let Ok(scale) = usize::try_from(scale) else {
        out.push(b'e');
        write_uint(out, scale.unsigned_abs().into());
        return Ok(());
    };
    if let Some(missing @ 1..) = (scale + 1).checked_sub(out.len() - start) {
        out.extend(std::iter::repeat_n(b'0', missing));
        out[start..].rotate_right(missing);
    }
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
    Ok(())
}

/// Appends the unscaled value of `text` in the fewest bytes. Nothing is rounded. Returns the scale, which unless it is
/// given is the one that `text` is written with.
pub(crate) fn parse(out: &mut Vec<u8>, text: &[u8], precision: u32, scale: Option<u32>) -> Result<i32> {
    let refuse = |why: std::fmt::Arguments<'_>| Error::mismatch(format_args!("{} {why}", excerpt(text)));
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
        let padding = ((value ^ (value >> 127)).leading_zeros() as usize - 1) / 8;
        out.extend_from_slice(&value.to_be_bytes()[padding..]);
    } else {
        let sign = if numeral.negative { Sign::Minus } else { Sign::Plus };
        let value = BigInt::from_radix_be(sign, &magnitude.digits().collect::<Vec<_>>(), 10);
        out.extend(value.expect("the digits are below ten").to_signed_bytes_be());
    }
    Ok(scale as i32)
}

fn without_sign_padding(mut bytes: &[u8]) -> &[u8] {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

#[cold]
fn too_long() -> Error {
    Error::new(ErrorKind::Limit, format_args!("the decimal is over the limit of {MAX_DIGITS} digits"))
}
