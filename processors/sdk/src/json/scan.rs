//! Finds members and items in compact JSON that is known to be valid, a block of bytes at a time.
//!
//! Such text spells each key in one way, so a member is found by searching for `"key":`. Only the text on one side of a
//! hit is examined, to see that the hit is not inside a string or another value. Invalid text gives meaningless
//! ranges, but they are within bounds.

use std::borrow::Cow;
use std::ops::Range;

use wide::u8x32;

const BLOCK: usize = 32;

/// Where one member of an object is.
pub(crate) struct Member {
    /// The opening quote of its key.
    pub(crate) start: usize,
    pub(crate) value: Range<usize>,
}

/// Where the JSON object or list that opens at `start` ends. It may have spaces in it, and is not checked.
#[inline]
pub fn json_container_end(json: &[u8], start: usize) -> usize {
    let mut nesting = Nesting { at: start, ..Nesting::default() };
    nesting.pass(json, json.len());
    nesting.at
}

/// The members of `object` that have the key `name`, in order.
#[inline]
pub(crate) fn members_named<'a>(object: &'a [u8], name: &'a str) -> impl Iterator<Item = Member> + 'a {
    let name = spelling(name);
    let (mut nesting, mut from) = (Nesting::default(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = find_key(object, from, &name)?;
            from = start + 1;
            // A quote that ends a string has punctuation behind it, and one inside a string a backslash in front.
            let is_key = start > 0 && object[start - 1] != b'\\' && !b",:}]".contains(&object[start + 1]);
            let is_member = if is_key && object.len() - start < start.saturating_sub(nesting.at) {
                let mut rest = Nesting { at: start, depth: 1, ..Nesting::default() };
                rest.pass(object, object.len());
                from = rest.at;
                rest.at == object.len()
            } else {
                nesting.pass(object, start);
                nesting.depth == 1 && !nesting.in_string
            };
            if is_member {
                let value = start + name.len() + 3;
                from = value_end(object, value);
                nesting = Nesting { at: from, depth: 1, ..Nesting::default() };
                return Some(Member { start, value: value..from });
            }
        }
    })
}

/// The items of a list, or by turns the keys and values of an object.
pub(crate) fn elements(container: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 1;
    std::iter::from_fn(move || {
        let start = Some(at).filter(|start| start + 1 < container.len())?;
        let end = value_end(container, start);
        at = end + 1;
        Some(&container[start..end])
    })
}

/// What is open at some place in the text.
#[derive(Default)]
struct Nesting {
    at: usize,
    depth: isize,
    in_string: bool,
    /// Whether the byte at `at` follows a backslash.
    escaped: bool,
}

impl Nesting {
    /// Moves on to `end`, or to just behind the bracket that closes the outermost container.
    #[inline]
    fn pass(&mut self, json: &[u8], end: usize) {
        while self.at < end {
            // In most blocks, only the number of quotes matters.
            if let Some(&bytes) = json[self.at..end].first_chunk()
                && let bytes = u8x32::from_array(bytes)
                && !self.escaped
                && !any_bracket_or_backslash(bytes)
            {
                self.in_string ^= bits(bytes, b'"').count_ones() % 2 == 1;
                self.at += BLOCK;
                continue;
            }
            let len = BLOCK.min(end - self.at);
            let (bytes, shift) = block(json, self.at);
            let equal = |bytes: u8x32, byte| (u64::from(bits(bytes, byte)) >> shift) & ((1 << len) - 1);

            let (mut escaped, mut backslashes) = (u64::from(self.escaped), equal(bytes, b'\\'));
            backslashes &= !escaped;
            while backslashes != 0 {
                let first = backslashes & backslashes.wrapping_neg();
                escaped |= first << 1;
                backslashes &= !(first | first << 1);
            }
            // A byte is in a string if the quotes up to it are odd in number.
            let quotes = (equal(bytes, b'"') & !escaped) ^ u64::from(self.in_string);
            let strings = [1, 2, 4, 8, 16].into_iter().fold(quotes, |odd, distance| odd ^ odd << distance);
            (self.escaped, self.in_string) = (escaped >> len != 0, strings >> (len - 1) & 1 == 1);

            // Square and curly brackets differ in one bit.
            let folded = bytes | u8x32::splat(0x20);
            let opening = equal(folded, b'{');
            let mut brackets = (opening | equal(folded, b'}')) & !strings;
            while brackets != 0 {
                let at = brackets.trailing_zeros() as usize;
                self.depth += (opening >> at & 1) as isize * 2 - 1;
                if self.depth == 0 {
                    return self.at += at + 1;
                }
                brackets &= brackets - 1;
            }
            self.at += len;
        }
    }
}

/// What stands between the quotes of the key `name`.
#[inline]
fn spelling(name: &str) -> Cow<'_, [u8]> {
    if name.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        return name.as_bytes().into();
    }
    let mut quoted = Vec::new();
    super::write_string(name, &mut quoted);
    quoted[1..quoted.len() - 1].to_vec().into()
}

/// The next place where `"name":` stands, at any depth.
#[inline]
fn find_key(json: &[u8], mut at: usize, name: &[u8]) -> Option<usize> {
    let len = name.len();
    let last = name.last().copied().unwrap_or(b'"');
    while at + len + 2 < json.len() {
        // Most blocks lack a hit, and are passed with one test.
        if let Some(text) = json.get(at..at + len + 2 + BLOCK) {
            let equal = |offset: usize, byte| block(text, offset).0.simd_eq(u8x32::splat(byte));
            if (equal(0, b'"') & equal(len, last) & equal(len + 2, b':')).to_bitmask() == 0 {
                at += BLOCK;
                continue;
            }
        }
        let equal = |offset, byte| {
            let (bytes, shift) = block(json, at + offset);
            bits(bytes, byte) >> shift
        };
        let mut hits = equal(0, b'"') & equal(len, last) & equal(len + 2, b':');
        while hits != 0 {
            let start = at + hits.trailing_zeros() as usize;
            if json[start + 1 + len] == b'"' && json[start + 1..][..len] == *name {
                return Some(start);
            }
            hits &= hits - 1;
        }
        at += BLOCK;
    }
    None
}

#[inline]
fn value_end(json: &[u8], start: usize) -> usize {
    let rest = &json[start..];
    let len = match rest.first() {
        Some(b'{' | b'[') => return json_container_end(json, start),
        Some(b'"') => return string_end(json, start + 1),
        _ => rest.iter().position(|byte| matches!(byte, b',' | b'}' | b']')),
    };
    start + len.unwrap_or(rest.len())
}

#[inline]
fn string_end(json: &[u8], mut at: usize) -> usize {
    while at < json.len() {
        let (bytes, shift) = block(json, at);
        match (bits(bytes, b'"') | bits(bytes, b'\\')) >> shift {
            0 => at += BLOCK,
            stops => {
                at += stops.trailing_zeros() as usize;
                if json[at] == b'"' {
                    return at + 1;
                }
                at += 2;
            }
        }
    }
    json.len()
}

/// A block that holds the bytes from `at` on, and how many bytes it has in front of them.
#[inline(always)]
fn block(json: &[u8], at: usize) -> (u8x32, usize) {
    if let Some(bytes) = json[at..].first_chunk() {
        (u8x32::from_array(*bytes), 0)
    } else if let Some(bytes) = json.last_chunk() {
        (u8x32::from_array(*bytes), at + BLOCK - json.len())
    } else {
        let mut bytes = [0; BLOCK];
        bytes[..json.len()].copy_from_slice(json);
        (u8x32::from_array(bytes), at)
    }
}

/// These differ from `{`, `|` and `}` in one bit at most, so a `|` counts too.
#[inline(always)]
fn any_bracket_or_backslash(bytes: u8x32) -> bool {
    let offset = (bytes | u8x32::splat(0x20)) - u8x32::splat(b'{');
    offset.min(u8x32::splat(2)).simd_eq(offset).to_bitmask() != 0
}

#[inline(always)]
fn bits(bytes: u8x32, byte: u8) -> u32 {
    bytes.simd_eq(u8x32::splat(byte)).to_bitmask()
}
