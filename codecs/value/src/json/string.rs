//! JSON strings. Vector scans find what needs a closer look.

use wide::{i8x16, u8x16};

use crate::error::invalid_utf8;
use crate::span::{append_with, block_at, chunk_at, short_block};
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
    } else if let Some(block) = short_and_plain(text) {
        append_quoted::<16, 18>(out, &block, len);
        return Ok(());
    }
    write_long(out, text)
}

/// `text` as one block, if it fits and needs no escape or check.
#[inline(always)]
pub(super) fn short_and_plain(text: Span<'_>) -> Option<[u8; 16]> {
    let block = match text.block() {
        Some(block) => *block,
        None if text.len() < 16 => short_block(text.bytes()),
        None => return None,
    };
    ((unusual(block) | 1 << 16).trailing_zeros() as usize >= text.len()).then_some(block)
}

/// [`write`] for a string that is not one block. Two blocks that overlap hold one of up to 32 bytes.
#[inline(never)]
fn write_long(out: &mut Vec<u8>, text: Span<'_>) -> Result<()> {
    let (bytes, len) = (text.bytes(), text.len());
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) if len <= 32 && unusual(first) | unusual(last) == 0 => {
            append_with::<34>(out, |room| {
                room[0] = b'"';
                room[1..17].copy_from_slice(&first);
                room[len - 15..=len].copy_from_slice(&last);
                room[len + 1] = b'"';
                len + 2
            });
            Ok(())
        }
        _ => write_any(out, text),
    }
}

/// What reading leaves behind.
#[derive(Debug)]
pub(super) struct State {
    /// Scratch space.
    pub(super) unescaped: Vec<u8>,
    /// Whether each escape that has been read is spelt as a sink would print it.
    pub(super) is_compact: bool,
}

/// The string whose text begins at `start`, and the offset after its closing quote. Without `UNESCAPES` it is only
/// checked, and its escapes stay in it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn read<'a, const UNESCAPES: bool>(
    json: &'a [u8],
    start: usize,
    state: &'a mut State,
) -> Result<(Span<'a>, usize)> {
    let rest = &json[start..];
    let len = match rest.first_chunk() {
        Some(block) => plain_len(block),
        None => (unusual(block_at(json, start)) | 1 << 16).trailing_zeros() as usize,
    };
    match Span::prefix(rest, len) {
        Some(text) if rest.get(len) == Some(&b'"') => Ok((text, start + len + 1)),
        _ => read_any::<UNESCAPES>(json, start, start + len, state),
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

/// For the 64 bytes from `at`: a bit for each quote, backslash, control character or place past the end; and whether
/// any is not ASCII. With the stops of so many bytes known at once, an escape costs no new scan.
#[inline(always)]
fn stops(bytes: &[u8], at: usize) -> (u64, bool) {
    let scan = |bytes: &[u8], at: usize| {
        let (mut stops, mut all) = (0, u8x16::splat(0));
        for offset in [0, 16, 32, 48] {
            let block = u8x16::from_array(block_at(bytes, at + offset));
            let control = block.min(u8x16::splat(0x1f)).simd_eq(block);
            let found = control | block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'));
            stops |= u64::from(found.to_bitmask()) << offset;
            all |= block;
        }
        (stops, all.to_bitmask() != 0)
    };
    match chunk_at::<64>(bytes, at) {
        Some(chunk) => scan(chunk, 0),
        None => scan(bytes, at),
    }
}

/// For the 64 bytes from `at`, which is not inside an escape: a bit for both bytes of each `\"`, `\\`, `\n`, `\r` and
/// `\t`. These are valid as they stand, so a string that is only checked need not visit them one by one.
#[inline(always)]
fn common_escapes(bytes: &[u8], at: usize) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let (mut backslashes, mut letters) = (0, 0);
    for offset in [0, 16, 32, 48] {
        let block = u8x16::from_array(block_at(bytes, at + offset));
        let is = |byte| block.simd_eq(u8x16::splat(byte));
        backslashes |= u64::from(is(b'\\').to_bitmask()) << offset;
        letters |= u64::from((is(b'"') | is(b'n') | is(b'r') | is(b't')).to_bitmask()) << offset;
    }
    // In a run of backslashes every second byte is escaped: the odd ones if the run begins at an even place, and
    // otherwise the even ones. Adding its first bit to a run clears it, which leaves only the runs of the first kind.
    let follows = backslashes << 1;
    let even_runs = backslashes.wrapping_add(backslashes & !follows & !EVEN);
    let escaped = follows & (EVEN ^ even_runs << 1) & (backslashes | letters);
    escaped | escaped >> 1
}

/// Writes runs of text with escapes between them. It keeps the buffer longer than what is written, so that the loop over
/// the escapes of 64 bytes works on one slice.
struct Runs<'a> {
    room: &'a mut [u8],
    len: &'a mut usize,
}

impl<'a> Runs<'a> {
    /// Makes room after `len` for `pending` bytes and then 64 more, each of which may be an escape.
    #[inline(always)]
    fn new(out: &'a mut Vec<u8>, len: &'a mut usize, pending: usize) -> Self {
        const MOST: usize = 64 * 6 + 32;
        if out.len() < *len + pending + MOST {
            out.resize(*len + pending + 2 * MOST, 0);
        }
        Self { room: out, len }
    }

    /// Writes the first `run_len` bytes of `run`, and then the first `tail_len` of `tail`.
    #[inline(always)]
    fn put(&mut self, run: &[u8], run_len: usize, tail: [u8; 8], tail_len: usize) {
        let at = *self.len;
        match run.first_chunk::<32>() {
            Some(block) if run_len <= 32 => self.room[at..at + 32].copy_from_slice(block),
            _ => self.room[at..at + run_len].copy_from_slice(&run[..run_len]),
        }
        self.room[at + run_len..at + run_len + 8].copy_from_slice(&tail);
        *self.len = at + run_len + tail_len;
    }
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
    let (padded, len) = (text.padded(), text.len());
    let (mut copied_to, mut needs_check) = (0, false);
    out.push(b'"');
    let mut written = out.len();
    for base in (0..len).step_by(64) {
        let (mut escapes, is_beyond_ascii) = stops(padded, base);
        needs_check |= is_beyond_ascii;
        escapes &= u64::MAX >> 64_usize.saturating_sub(len - base);
        if escapes == 0 {
            continue;
        }
        let mut runs = Runs::new(out, &mut written, base - copied_to);
        while escapes != 0 {
            let at = base + escapes.trailing_zeros() as usize;
            let escape = ESCAPES[usize::from(padded[at])];
            runs.put(&padded[copied_to..], at - copied_to, escape, escape[7].into());
            copied_to = at + 1;
            escapes &= escapes - 1;
        }
    }
    out.truncate(written);
    Span::prefix(&padded[copied_to..], len - copied_to).expect("the rest is in the text").append_to(out);
    out.push(b'"');
    if needs_check { check_utf8(text.bytes()) } else { Ok(()) }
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
fn read_any<'a, const UNESCAPES: bool>(
    json: &'a [u8],
    start: usize,
    mut base: usize,
    State { unescaped, is_compact }: &'a mut State,
) -> Result<(Span<'a>, usize)> {
    let (mut copied_to, mut written, mut needs_check) = (start, 0, false);
    let end = loop {
        let (mut found, is_beyond_ascii) = stops(json, base);
        needs_check |= is_beyond_ascii;
        let next = |found: u64| base + found.trailing_zeros() as usize;
        let is_escape = |found: u64| found != 0 && json.get(next(found)) == Some(&b'\\');
        if !UNESCAPES && is_escape(found) {
            found &= !common_escapes(json, base);
        }
        if is_escape(found) {
            let mut runs = UNESCAPES.then(|| Runs::new(unescaped, &mut written, base - copied_to));
            while is_escape(found) {
                let at = next(found);
                let (bytes, len, end) = unescape(json, at).map_err(|why| Error::malformed(why).at(at))?;
                if let Some(runs) = &mut runs {
                    runs.put(&json[copied_to..], at - copied_to, bytes, len);
                }
                if end > at + 2 || bytes[0] == b'/' {
                    *is_compact = *is_compact && is_as_printed(&json[at..end], bytes[0]);
                }
                copied_to = end;
                // What is escaped may be a stop itself, and so is the second half of a surrogate pair.
                found &= u64::MAX.unbounded_shl((end - base) as u32);
            }
        }
        if found != 0 {
            break next(found);
        }
        base = copied_to.max(base + 64);
    };
    match json.get(end) {
        Some(b'"') if needs_check => check_utf8(&json[start..end]).map_err(|error| error.at(start))?,
        Some(b'"') => {}
        Some(_) => return Err(Error::malformed("a control character in a JSON string must be escaped").at(end)),
        None => return Err(Error::malformed("the JSON text ends inside a string").at(end)),
    }
    if copied_to == start || !UNESCAPES {
        return Ok((Span::prefix(&json[start..], end - start).expect("the quote is in the text"), end + 1));
    }
    Runs::new(unescaped, &mut written, end - copied_to).put(&json[copied_to..], end - copied_to, [0; 8], 0);
    Ok((Span::prefix(unescaped, written).expect("it was just written"), end + 1))
}

/// Whether a sink prints just this escape sequence for the character that begins with `byte`.
#[inline]
fn is_as_printed(sequence: &[u8], byte: u8) -> bool {
    byte < 0x20 && sequence == &ESCAPES[usize::from(byte)][..6]
}

/// The UTF-8 of the escape sequence at `at`, its length, and the offset after the sequence.
#[inline(always)]
fn unescape(json: &[u8], at: usize) -> Result<([u8; 8], usize, usize), &'static str> {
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
        return Ok((u64::from(byte).to_le_bytes(), 1, at + 2));
    }
    let (point, end) = match code_unit(json, at).ok_or("invalid escape sequence in a JSON string")? {
        high @ 0xd800..0xdc00 => match code_unit(json, at + 6) {
            Some(low @ 0xdc00..0xe000) => (0x10000 + ((high - 0xd800) << 10 | (low - 0xdc00)), at + 12),
            _ => (high, at + 6),
        },
        point => (point, at + 6),
    };
    let character =
        char::from_u32(point).ok_or("a JSON string holds half of a surrogate pair, which is not Unicode")?;
    let mut bytes = [0; 8];
    let len = character.encode_utf8(&mut bytes).len();
    Ok((bytes, len, end))
}

/// The number of a `\u` escape at `at`.
#[inline(always)]
fn code_unit(json: &[u8], at: usize) -> Option<u32> {
    /// What is no hex digit is negative, and makes the whole number so.
    static HEX: [i8; 256] = {
        let (mut table, mut byte) = ([-1; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as i8;
            }
            byte += 1;
        }
        table
    };
    let [b'\\', b'u', hex @ ..] = chunk_at::<6>(json, at)? else { return None };
    hex.iter().fold(0, |unit, &digit| unit << 4 | i32::from(HEX[usize::from(digit)])).try_into().ok()
}

#[inline]
fn check_utf8(text: &[u8]) -> Result<()> {
    simdutf8::basic::from_utf8(text).map(drop).map_err(|_| invalid_utf8())
}
