//! Printing and reading the numbers that are common in records. The rest go to zmij and fast-float2.

use crate::numeral::{ASCII_ZEROS, POWERS_OF_TEN, accumulate_digits, split_digits};
use crate::span::{append_prefix, append_with};

const EIGHT_DIGITS: u64 = 100_000_000;

#[inline(always)]
pub(crate) fn write_int(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    write_uint(out, value.unsigned_abs());
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn write_uint(out: &mut Vec<u8>, value: u64) {
    if value < EIGHT_DIGITS {
        let (text, len) = leading_digits(value as u32);
        append_prefix(out, &text, len);
    } else if value < EIGHT_DIGITS * EIGHT_DIGITS {
        let (text, len) = leading_digits((value / EIGHT_DIGITS) as u32);
        append_with::<16>(out, |room| {
            room[..8].copy_from_slice(&text);
            room[len..len + 8].copy_from_slice(&eight_digits(value));
            len + 8
        });
    } else {
        write_huge(out, value);
    }
}

/// Appends `value` divided by ten to the power of `scale`, which is 1 to 16, with that many digits after the point.
#[inline(always)]
pub(crate) fn write_scaled(out: &mut Vec<u8>, value: i64, scale: usize) {
    append_prefix(out, b"-", usize::from(value < 0));
    let (whole, fraction) = (value.unsigned_abs() / POWERS_OF_TEN[scale], value.unsigned_abs() % POWERS_OF_TEN[scale]);
    write_uint(out, whole);
    let fraction = fraction * POWERS_OF_TEN[16 - scale];
    append_with::<17>(out, |room| {
        room[0] = b'.';
        room[1..9].copy_from_slice(&eight_digits(fraction / EIGHT_DIGITS));
        room[9..].copy_from_slice(&eight_digits(fraction));
        1 + scale
    });
}

/// Appends the shortest digits that read back as `value`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn write_double(out: &mut Vec<u8>, value: f64) {
    // Prices and readings mostly began as short decimals. Up to 15 digits identify a double, so if this many read
    // back, they are the shortest form once their trailing zeros are cut.
    const SCALE: u64 = 10_000_000;
    let size = value.abs();
    // Adding 2^52 rounds to a whole number and leaves it in the low bits, in less time than a conversion takes.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let rounded = size * SCALE as f64 + ROUNDER;
    if !((1e-4..1e8).contains(&size) && (rounded - ROUNDER) / SCALE as f64 == size) {
        return write_floating(out, value);
    }
    let scaled = rounded.to_bits() - ROUNDER.to_bits();
    let (whole, len) = leading_digits((scaled / SCALE) as u32);
    // The first of these eight digits is always zero, and makes room for the point.
    let fraction = split_digits((scaled % SCALE) as u32);
    let fraction_len = 8 - (fraction | 1 << 8).leading_zeros() as usize / 8;
    append_with::<17>(out, |room| {
        let sign = usize::from(value < 0.0);
        room[0] = b'-';
        room[sign..sign + 8].copy_from_slice(&whole);
        let point = sign + len;
        room[point..point + 8].copy_from_slice(&(fraction ^ ASCII_ZEROS ^ u64::from(b'0' ^ b'.')).to_le_bytes());
        point + fraction_len
    });
}

/// Appends a float of either width, in the shortest digits that read back at that width.
#[inline(never)]
pub(crate) fn write_floating<F: zmij::Float + Into<f64> + Copy>(out: &mut Vec<u8>, value: F) {
    let mut buffer = zmij::Buffer::new();
    let text = match value.into() {
        f64::INFINITY => "\"Infinity\"",
        f64::NEG_INFINITY => "\"-Infinity\"",
        wide if wide.is_nan() => "\"NaN\"",
        _ => buffer.format_finite(value),
    };
    out.extend_from_slice(text.as_bytes());
}

/// The integer of up to 18 digits at `at`, and the offset after it. `-0` is left alone, as it may be meant for a float.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn read_int(json: &[u8], at: usize) -> Option<(i64, usize)> {
    let Whole { negative, size, digits, end } = read_whole(json, at)?;
    if digits > 18 || matches!(json.get(end), Some(b'.' | b'e' | b'E')) || (negative && size == 0) {
        return None;
    }
    Some((if negative { -(size as i64) } else { size as i64 }, end))
}

/// The number at `at` as the nearest double, and the offset after it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn read_double(json: &[u8], at: usize) -> Option<(f64, usize)> {
    let Whole { negative, mut size, digits, mut end } = read_whole(json, at)?;
    let mut scale = 0;
    if json.get(end) == Some(&b'.') {
        let point = end;
        (size, end) = accumulate_digits(json, point + 1, size);
        scale = Some(end - point - 1).filter(|&digits| digits > 0)?;
    }
    if matches!(json.get(end), Some(b'e' | b'E')) {
        return read_long_double(json, at).filter(|&(_, after)| after > end);
    }
    if digits + scale > 18 || size > 1 << f64::MANTISSA_DIGITS {
        return read_long_double(json, at);
    }
    // Both operands are exact, so the one rounding of the division gives the nearest double.
    let value = size as i64 as f64 / POWERS_OF_TEN[scale] as i64 as f64;
    Some((if negative { -value } else { value }, end))
}

/// The offset after the number at `at`, unless that has an exponent.
#[inline(always)]
pub(crate) fn plain_end(json: &[u8], at: usize) -> Option<usize> {
    let mut end = read_whole(json, at)?.end;
    if json.get(end) == Some(&b'.') {
        end = Some(accumulate_digits(json, end + 1, 0).1).filter(|&after| after > end + 1)?;
    }
    (!matches!(json.get(end), Some(b'e' | b'E'))).then_some(end)
}

/// The part of a number before its point.
struct Whole {
    negative: bool,
    size: u64,
    digits: usize,
    end: usize,
}

#[inline(always)]
fn read_whole(json: &[u8], at: usize) -> Option<Whole> {
    let negative = *json.get(at)? == b'-';
    let start = at + usize::from(negative);
    let (size, end) = accumulate_digits(json, start, 0);
    let digits = end - start;
    let leading_zero = json.get(start) == Some(&b'0');
    // One comparison, since a branch on the number of digits would be hard to predict.
    (digits.wrapping_sub(1) < if leading_zero { 1 } else { usize::MAX }).then_some(Whole {
        negative,
        size,
        digits,
        end,
    })
}

#[inline(never)]
fn read_long_double(json: &[u8], at: usize) -> Option<(f64, usize)> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(&json[at..]).ok()?;
    value.is_finite().then_some((value, at + len))
}

/// The digits of a number below 10^8, and how many they are.
#[inline(always)]
fn leading_digits(value: u32) -> ([u8; 8], usize) {
    let digits = split_digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    (((digits | ASCII_ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros)
}

/// The last eight digits of a number.
#[inline(always)]
fn eight_digits(value: u64) -> [u8; 8] {
    (split_digits((value % EIGHT_DIGITS) as u32) | ASCII_ZEROS).to_le_bytes()
}

#[inline(never)]
fn write_huge(out: &mut Vec<u8>, value: u64) {
    let (text, len) = leading_digits((value / (EIGHT_DIGITS * EIGHT_DIGITS)) as u32);
    append_prefix(out, &text, len);
    out.extend_from_slice(&eight_digits(value / EIGHT_DIGITS));
    out.extend_from_slice(&eight_digits(value));
}
