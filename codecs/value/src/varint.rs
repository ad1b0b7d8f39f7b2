//! Base-128 integers, as both Avro and Protobuf write them.

use std::num::NonZeroU64;

use crate::span::{append_prefix, word_at};

const CONTINUATIONS: u64 = 0x8080_8080_8080_8080;

/// The varint that starts at `at`, and the offset after it. `None` if it is cut short or holds more than 64 bits.
#[inline(always)]
pub fn read(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    match *bytes.get(at)? {
        byte @ ..0x80 => Some((u64::from(byte), at + 1)),
        _ => read_any(bytes, at),
    }
}

/// [`read`] with no branch on the length, which is faster for numbers whose size varies from record to record.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn read_any(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    let word = word_at(bytes, at);
    let stops = !word & CONTINUATIONS;
    if stops == 0 {
        return read_long(bytes, at, word);
    }
    let end = at + stops.trailing_zeros() as usize / 8 + 1;
    (end <= bytes.len()).then(|| (pack(word & (stops ^ (stops - 1))), end))
}

/// The offset after the varint that starts at `at`, if it takes at most `max_len` bytes, which is from 1 to 8.
#[inline(always)]
pub fn short_end(bytes: &[u8], at: usize, max_len: u32) -> Option<usize> {
    let stops = NonZeroU64::new(!word_at(bytes, at) & CONTINUATIONS >> (64 - 8 * max_len))?;
    let last = at + stops.trailing_zeros() as usize / 8;
    (last < bytes.len()).then(|| last + 1)
}

/// Appends a varint.
#[inline(always)]
pub fn write(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 { out.push(value as u8) } else { write_any(out, value) }
}

/// [`write()`] with no branch on the length.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn write_any(out: &mut Vec<u8>, value: u64) {
    if value >> 56 != 0 {
        return write_long(out, value);
    }
    let len = len(value);
    let continuations = CONTINUATIONS >> 8 >> (64 - 8 * len);
    append_prefix(out, &(spread(value) | continuations).to_le_bytes(), len);
}

/// A varint of up to 32 bits that is encoded once and written often.
#[derive(Clone, Copy, Debug)]
pub struct Encoded([u8; 8]);

impl Encoded {
    /// Encodes `value`.
    pub fn new(value: u32) -> Self {
        let (mut varint, mut bytes) = (Vec::new(), [0; 8]);
        write(&mut varint, value.into());
        bytes[..varint.len()].copy_from_slice(&varint);
        bytes[7] = varint.len() as u8;
        Self(bytes)
    }

    /// Appends the varint.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self.0 {
            [only @ ..0x80, ..] => out.push(only),
            [.., len] => append_prefix(out, &self.0, usize::from(len & 7)),
        }
    }
}

/// Writes `value` over the one byte that was kept for it at `at`, moving what follows if it takes more.
#[inline(always)]
pub fn patch(out: &mut Vec<u8>, at: usize, value: u64) {
    #[inline(never)]
    fn widen(out: &mut Vec<u8>, at: usize, value: u64) {
        let (end, len) = (out.len(), len(value));
        out.resize(end + len - 1, 0);
        out.copy_within(at + 1..end, at + len);
        for (index, byte) in out[at..at + len].iter_mut().enumerate() {
            *byte = (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < len) << 7;
        }
    }
    if value < 0x80 { out[at] = value as u8 } else { widen(out, at, value) }
}

/// The number of bytes that `value` takes.
#[inline(always)]
pub fn len(value: u64) -> usize {
    ((value | 1).ilog2() as usize * 9 + 73) / 64
}

/// Interleaves the signs, so that numbers near zero are short.
#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// The inverse of [`zigzag`].
#[inline(always)]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Joins the low seven bits of each byte.
#[inline(always)]
fn pack(word: u64) -> u64 {
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    (word & 0x0fff_ffff) | (word >> 32) << 28
}

/// The inverse of [`pack`], for the low 56 bits.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let word = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
    (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1
}

#[inline(never)]
fn read_long(bytes: &[u8], at: usize, first_eight: u64) -> Option<(u64, usize)> {
    let ninth = u64::from(*bytes.get(at + 8)?);
    let value = pack(first_eight) | (ninth & 0x7f) << 56;
    if ninth < 0x80 {
        return Some((value, at + 9));
    }
    let tenth = u64::from(*bytes.get(at + 9)?);
    (tenth <= 1).then_some((value | tenth << 63, at + 10))
}

#[inline(never)]
fn write_long(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(&(spread(value) | CONTINUATIONS).to_le_bytes());
    append_prefix(out, &[(value >> 56) as u8, 1], 1 + (value >> 63) as usize);
}
