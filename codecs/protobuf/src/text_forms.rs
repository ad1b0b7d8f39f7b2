//! The text of `Duration` and `FieldMask`, both ways: <https://protobuf.dev/programming-guides/json/>.

use schemaduct_value::{Error, Result, excerpt};

/// Ten thousand years.
const MAX_SECONDS: u64 = 315_576_000_000;
const NANOS: u32 = 1_000_000_000;

pub(crate) fn print_duration(out: &mut Vec<u8>, seconds: i64, nanos: i32) -> Result<()> {
    let signs_differ = seconds.signum() * i64::from(nanos.signum()) < 0;
    if seconds.unsigned_abs() > MAX_SECONDS || nanos.unsigned_abs() >= NANOS || signs_differ {
        return Err(Error::mismatch(format_args!(
            "{seconds} seconds and {nanos} nanoseconds are not a valid Duration"
        )));
    }
    if seconds < 0 || nanos < 0 {
        out.push(b'-');
    }
    let mut digits = itoa::Buffer::new();
    out.extend_from_slice(digits.format(seconds.unsigned_abs()).as_bytes());
    if nanos != 0 {
        out.push(b'.');
        let mut fraction = &digits.format(NANOS + nanos.unsigned_abs())[1..];
        while let Some(shorter) = fraction.strip_suffix("000") {
            fraction = shorter;
        }
        out.extend_from_slice(fraction.as_bytes());
    }
    out.push(b's');
    Ok(())
}

/// The seconds and nanoseconds that `text` spells.
pub(crate) fn parse_duration(text: &[u8]) -> Result<(i64, i32)> {
    let refuse = |why| Error::mismatch(format_args!("{} {why}", excerpt(text)));
    let misspelt = || refuse("is not a duration, such as \"1.500s\"");
    let number = text.strip_suffix(b"s").ok_or_else(misspelt)?;
    let (sign, size) = number.strip_prefix(b"-").map_or((1, number), |size| (-1, size));
    let mut parts = size.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(b"0"));
    let value = |digits: &[u8]| {
        let append = |value: u64, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
        let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        is_number.then(|| digits.iter().fold(0, append)).ok_or_else(misspelt)
    };
    let (seconds, nanos) = (value(whole)?, value(fraction)?);
    let padding = 9_usize.checked_sub(fraction.len()).ok_or_else(|| refuse("is finer than nanoseconds"))?;
    if seconds > MAX_SECONDS {
        return Err(refuse("is longer than the 10,000 years that a Duration can hold"));
    }
    Ok((i64::from(sign) * seconds as i64, sign * nanos as i32 * 10_i32.pow(padding as u32)))
}

/// Appends a path of a `FieldMask` in lowerCamelCase, unless that would not read back as the same path.
pub(crate) fn print_path(out: &mut Vec<u8>, path: &[u8]) -> Result<()> {
    let refuse = || Error::mismatch(format_args!("the FieldMask path {} has no JSON form", excerpt(path)));
    let mut bytes = path.iter().copied();
    while let Some(byte) = bytes.next() {
        out.push(match byte {
            b'_' => bytes.next().filter(u8::is_ascii_lowercase).ok_or_else(refuse)?.to_ascii_uppercase(),
            b'A'..=b'Z' | b',' => return Err(refuse()),
            _ => byte,
        });
    }
    if path.is_empty() { Err(refuse()) } else { Ok(()) }
}

/// The inverse of [`print_path`].
pub(crate) fn parse_path(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    if text.is_empty() || text.contains(&b'_') {
        return Err(Error::mismatch(format_args!("{} is not a FieldMask path in lowerCamelCase", excerpt(text))));
    }
    for &byte in text {
        if byte.is_ascii_uppercase() {
            out.push(b'_');
        }
        out.push(byte.to_ascii_lowercase());
    }
    Ok(())
}
