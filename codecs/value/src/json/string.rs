//! JSON strings. One pass over blocks of sixteen bytes copies the text and finds what needs a closer look.

use wide::i8x16;

use crate::error::invalid_utf8;
use crate::span::{append_prefix, append_with, block_at};
use crate::{Error, Result, Span};

/// Appends `text` in quotes, escaped, and checks that it is UTF-8.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write(out: &mut Vec<u8>, text: Span<'_>) -> Result<()> {
    let len = text.len();
    if let Some(block) = text.block::<32>() {
        if plain_len(block) >= len {
            append_quoted::<32, 34>(out, block, len);
            return Ok(());
        }
    } else if len <= 16 {
        let block = block_at(text.padded(), 0);
        if (unusual(block) | 1 << 16).trailing_zeros() as usize >= len {
            append_quoted::<16, 18>(out, &block, len);
            return Ok(());
        }
    }
    write_any(out, text)
}

/// The string whose text begins at `start`, and the offset after its closing quote. `unescaped` is scratch space.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn read<'a>(json: &'a [u8], start: usize, unescaped: &'a mut Vec<u8>) -> Result<(Span<'a>, usize)> {
    let rest = json.get(start..).unwrap_or_default();
    let len = match rest.first_chunk() {
        Some(block) => plain_len(block),
        None => (unusual(block_at(json, start)) | 1 << 16).trailing_zeros() as usize,
    };
    match Span::prefix(rest, len) {
        Some(text) if rest.get(len) == Some(&b'"') => Ok((text, start + len + 1)),
        _ => read_any(json, start, start + len, unescaped),
    }
}

/// A bit for each byte that is a quote, a backslash, a control character or not ASCII.
#[inline(always)]
fn unusual(block: [u8; 16]) -> u32 {
    let bytes = i8x16::from_array(block.map(u8::cast_signed));
    let quote = bytes.simd_eq(i8x16::splat(b'"' as i8));
    let backslash = bytes.simd_eq(i8x16::splat(b'\\' as i8));
    (quote | backslash | bytes.simd_lt(i8x16::splat(0x20))).to_bitmask()
}

/// A bit for each byte that is not ASCII.
#[inline(always)]
fn non_ascii(block: [u8; 16]) -> u32 {
    i8x16::from_array(block.map(u8::cast_signed)).to_bitmask()
}

/// The number of bytes before the first [`unusual`] one.
#[inline(always)]
fn plain_len(block: &[u8; 32]) -> usize {
    (unusual(block_at(block, 0)) | unusual(block_at(block, 16)) << 16).trailing_zeros() as usize
}

#[inline(always)]
fn append_quoted<const N: usize, const ROOM: usize>(out: &mut Vec<u8>, block: &[u8; N], len: usize) {
    append_with::<ROOM>(out, |room| {
        room[0] = b'"';
        room[1..=N].copy_from_slice(block);
        room[len + 1] = b'"';
        len + 2
    });
}

#[inline(never)]
fn write_any(out: &mut Vec<u8>, text: Span<'_>) -> Result<()> {
    out.push(b'"');
    let (mut at, mut high_bits) = (0, 0);
    while at < text.len() {
        let (block, rest) = (block_at(text.padded(), at), (text.len() - at).min(16));
        let within = (1 << rest) - 1;
        let high = non_ascii(block) & within;
        high_bits |= high;
        let escapes = unusual(block) & within & !high;
        if escapes == 0 {
            append_prefix(out, &block, rest);
            at += 16;
            continue;
        }
        let plain = escapes.trailing_zeros() as usize;
        let escape = &ESCAPES[usize::from(text.padded()[at + plain])];
        append_with::<24>(out, |room| {
            room[..16].copy_from_slice(&block);
            room[plain..plain + 8].copy_from_slice(escape);
            plain + usize::from(escape[7])
        });
        at += plain + 1;
    }
    out.push(b'"');
    if high_bits == 0 { Ok(()) } else { check_utf8(text.bytes()) }
}

/// The escape sequence of each byte up to the backslash, with its length in the last place.
static ESCAPES: [[u8; 8]; b'\\' as usize + 1] = {
    let (mut table, mut byte) = ([[0; 8]; b'\\' as usize + 1], 0);
    while byte < table.len() {
        let short = match byte as u8 {
            0x08 => b'b',
            0x0c => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            same @ (b'"' | b'\\') => same,
            _ => b'u',
        };
        let hex = b"0123456789abcdef";
        table[byte] = [b'\\', short, b'0', b'0', hex[byte >> 4], hex[byte & 15], 0, if short == b'u' { 6 } else { 2 }];
        byte += 1;
    }
    table
};

/// [`read`] for any string, where the bytes before `at` are known to be plain.
#[inline(never)]
fn read_any<'a>(json: &'a [u8], start: usize, mut at: usize, unescaped: &'a mut Vec<u8>) -> Result<(Span<'a>, usize)> {
    let (mut copied_to, mut high_bits) = (start, 0);
    unescaped.clear();
    loop {
        // Past the end a block holds zeros, which stop the scan like any control character.
        let block = block_at(json, at);
        let high = non_ascii(block);
        let stops = unusual(block) & !high;
        high_bits |= high & (stops ^ stops.wrapping_sub(1));
        if stops == 0 {
            at += 16;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        let run = Span::prefix(&json[copied_to..], at - copied_to).expect("the scan stops at the end");
        match json.get(at) {
            Some(b'"') => {
                if high_bits != 0 {
                    check_utf8(&json[start..at]).map_err(|error| error.at(start))?;
                }
                if copied_to == start {
                    return Ok((run, at + 1));
                }
                run.append_to(unescaped);
                return Ok(((&*unescaped).into(), at + 1));
            }
            Some(b'\\') => {
                run.append_to(unescaped);
                at = unescape(json, at, unescaped).map_err(|why| Error::malformed(why).at(at))?;
                copied_to = at;
            }
            Some(_) => return Err(Error::malformed("a control character in a JSON string must be escaped").at(at)),
            None => return Err(Error::malformed("the JSON text ends inside a string").at(at)),
        }
    }
}

/// Appends what the escape sequence at `at` stands for, and returns the offset after it.
#[inline(always)]
fn unescape(json: &[u8], at: usize, out: &mut Vec<u8>) -> Result<usize, &'static str> {
    static SHORT: [u8; 256] = {
        let (mut table, mut at) = ([0; 256], 0);
        let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
        while at < letters.len() {
            table[letters[at] as usize] = meanings[at];
            at += 1;
        }
        table
    };
    if let Some(byte @ 1..) = json.get(at + 1).map(|&letter| SHORT[usize::from(letter)]) {
        out.push(byte);
        return Ok(at + 2);
    }
    let unit = |at: usize| match json.get(at..at + 6)? {
        [b'\\', b'u', hex @ ..] => {
            hex.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
        }
        _ => None,
    };
    let (point, len) = match unit(at).ok_or("invalid escape sequence in a JSON string")? {
        high @ 0xd800..0xdc00 => match unit(at + 6) {
            Some(low @ 0xdc00..0xe000) => (0x10000 + ((high - 0xd800) << 10 | (low - 0xdc00)), 12),
            _ => (high, 6),
        },
        point => (point, 6),
    };
    let character =
        char::from_u32(point).ok_or("a JSON string holds half of a surrogate pair, which is not Unicode")?;
    append_with::<4>(out, |room| character.encode_utf8(room).len());
    Ok(at + len)
}

#[inline]
fn check_utf8(text: &[u8]) -> Result<()> {
    simdutf8::basic::from_utf8(text).map(drop).map_err(|_| invalid_utf8())
}
