//! The wire format, without a schema: <https://protobuf.dev/programming-guides/encoding/>.

use foldhash::HashMap;
use schemaduct_value::{Error, Limits, Result, Span, varint};

pub(crate) const VARINT: u32 = 0;
pub(crate) const FIXED64: u32 = 1;
pub(crate) const DELIMITED: u32 = 2;
pub(crate) const START_GROUP: u32 = 3;
pub(crate) const END_GROUP: u32 = 4;
pub(crate) const FIXED32: u32 = 5;

/// The tags of an item of a `MessageSet`: a group that holds an extension's number and its message.
pub(crate) const SET_ITEM: u32 = tag(1, START_GROUP);
pub(crate) const SET_NUMBER: u32 = tag(2, VARINT);
pub(crate) const SET_MESSAGE: u32 = tag(3, DELIMITED);

pub(crate) const fn tag(number: u32, wire_type: u32) -> u32 {
    number << 3 | wire_type
}

pub(crate) const fn number(tag: u32) -> u32 {
    tag >> 3
}

pub(crate) const fn wire_type(tag: u32) -> u32 {
    tag & 7
}

/// Refuses a message over the limit, or over the 2 GiB that the format allows and that lets offsets take 31 bits.
#[inline]
pub(crate) fn check_size(limits: &Limits, bytes: usize) -> Result<()> {
    Limits { message_bytes: limits.message_bytes.min(i32::MAX as usize), ..*limits }.check_message(bytes)
}

/// A value whose type is not yet applied. The default is the zero of every type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Raw {
    /// The bits of a number; for anything else, the length of its content.
    pub(crate) bits: u64,
    /// The offset of the number or the content.
    pub(crate) at: usize,
}

impl Raw {
    /// Where the content of a length-delimited value lies.
    #[inline]
    pub(crate) fn range(self) -> std::ops::Range<usize> {
        self.at..self.at + self.bits as usize
    }

    /// The content of a string, bytes, message or packed list.
    #[inline]
    pub(crate) fn span(self, input: &[u8]) -> Span<'_> {
        Span::prefix(&input[self.at..], self.bits as usize).expect("the length was checked when it was read")
    }
}

/// What remains of a message or a packed list. Offsets count from the start of the outermost message.
#[derive(Clone, Copy)]
pub(crate) struct Wire<'a> {
    input: &'a [u8],
    at: usize,
    end: usize,
}

/// Finds where groups end. Only a scan can tell, so the longer inner ones are noted, lest each level scan them again.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    limits: Limits,
    /// The length of the content and the offset after the closing tag, by the offset of the content.
    known: HashMap<u32, (u32, u32)>,
}

impl<'a> Wire<'a> {
    #[inline]
    pub(crate) fn new(input: &'a [u8], content: Raw) -> Self {
        Self { input, at: content.at, end: content.at + content.bits as usize }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.at >= self.end
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.at
    }

    #[inline]
    pub(crate) fn end(&self) -> usize {
        self.end
    }

    /// Goes on at `offset`, which is not beyond the end.
    #[inline]
    pub(crate) fn move_to(&mut self, offset: usize) {
        self.at = offset;
    }

    /// Takes a tag. Its field number may be zero, which no field has and [`Self::skip`] refuses.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn tag(&mut self) -> Result<u32> {
        let (tag, len) = match self.input[self.at..self.end] {
            [low @ ..0x80, ..] => (low.into(), 1),
            [low, high @ ..0x80, ..] => (u32::from(low & 0x7f) | u32::from(high) << 7, 2),
            _ => long_tag(&self.input[..self.end], self.at)?,
        };
        self.at += len;
        Ok(tag)
    }

    /// Takes the next tag if it is `wanted`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn take_tag(&mut self, wanted: u32) -> bool {
        let mut ahead = *self;
        let found = !self.is_empty() && ahead.tag().is_ok_and(|tag| tag == wanted);
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes the value that follows `tag`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn value(&mut self, tag: u32, groups: &mut Groups) -> Result<Raw> {
        let at = self.at;
        if wire_type(tag) == DELIMITED {
            let len = self.checked(varint::read(self.input, at))?;
            let content = Raw { bits: len, at: self.at };
            if len > (self.end - self.at) as u64 {
                return Err(cut_short(len, self.end - self.at, at, &groups.limits));
            }
            self.at += len as usize;
            Ok(content)
        } else if wire_type(tag) == VARINT {
            Ok(Raw { bits: self.checked(varint::read_any(self.input, at))?, at })
        } else if tag & 3 == FIXED64 & FIXED32 {
            // Tested by their bits, since a fourth case would turn these branches into a slower jump table.
            let bits = match tag & FIXED32 == FIXED32 {
                true => u32::from_le_bytes(self.fixed(groups)?).into(),
                false => u64::from_le_bytes(self.fixed(groups)?),
            };
            Ok(Raw { bits, at })
        } else {
            let len;
            (len, self.at) = groups.measure(*self, tag, 1)?;
            Ok(Raw { bits: len as u64, at })
        }
    }

    /// Takes the value of a field that the schema lacks.
    pub(crate) fn skip(&mut self, tag: u32, groups: &mut Groups) -> Result<Raw> {
        if number(tag) == 0 {
            return Err(Error::malformed("a tag has the field number 0").at(self.at - 1));
        }
        self.value(tag, groups)
    }

    /// The last value under each of two tags.
    pub(crate) fn last_of(mut self, tags: [u32; 2], groups: &mut Groups) -> Result<[Option<Raw>; 2]> {
        let mut found = [None; 2];
        while !self.is_empty() {
            let tag = self.tag()?;
            let value = self.skip(tag, groups)?;
            if let Some(which) = tags.iter().position(|&wanted| wanted == tag) {
                found[which] = Some(value);
            }
        }
        Ok(found)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn checked(&mut self, varint: Option<(u64, usize)>) -> Result<u64> {
        match varint {
            Some((value, after)) if after <= self.end => {
                self.at = after;
                Ok(value)
            }
            _ => Err(bad_varint(self.at, self.end)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fixed<const N: usize>(&mut self, groups: &Groups) -> Result<[u8; N]> {
        let rest = &self.input[self.at..self.end];
        let bytes = *rest.first_chunk().ok_or_else(|| cut_short(N as u64, rest.len(), self.at, &groups.limits))?;
        self.at += N;
        Ok(bytes)
    }
}

impl Groups {
    const WORTH_NOTING: usize = 64;

    /// Prepares for another input.
    #[inline]
    pub(crate) fn reset(&mut self, limits: &Limits) {
        self.limits = *limits;
        if !self.known.is_empty() {
            // Clearing takes time in proportion to the capacity, which one large message must not set for all others.
            self.known.shrink_to(1024);
            self.known.clear();
        }
    }

    /// The length of the content of the group that `opening` starts, and the offset after the group.
    #[inline(never)]
    fn measure(&mut self, mut wire: Wire<'_>, opening: u32, depth: usize) -> Result<(usize, usize)> {
        let start = wire.at;
        match wire_type(opening) {
            START_GROUP => self.limits.check_nesting(depth).map_err(|error| error.at(start))?,
            END_GROUP => return Err(Error::malformed("a group ends that was not started").at(start - 1)),
            other => {
                return Err(Error::malformed(format_args!("a tag has the invalid wire type {other}")).at(start - 1));
            }
        }
        if let Some(&(len, after)) = self.known.get(&(start as u32)) {
            return Ok((len as usize, after as usize));
        }
        while !wire.is_empty() {
            let len = wire.at - start;
            let inner = wire.tag()?;
            if inner == tag(number(opening), END_GROUP) {
                if depth > 1 && len >= Self::WORTH_NOTING {
                    self.known.insert(start as u32, (len as u32, wire.at as u32));
                }
                return Ok((len, wire.at));
            } else if wire_type(inner) == START_GROUP && number(inner) != 0 {
                wire.at = self.measure(wire, inner, depth + 1)?.1;
            } else {
                wire.skip(inner, self)?;
            }
        }
        Err(Error::malformed("the message ends inside a group").at(wire.at))
    }
}

#[inline(never)]
fn long_tag(input: &[u8], at: usize) -> Result<(u32, usize)> {
    let (tag, after) = varint::read(input, at).ok_or_else(|| bad_varint(at, input.len()))?;
    let tag = u32::try_from(tag).ok().filter(|_| after - at <= 5);
    Ok((tag.ok_or_else(|| Error::malformed("a tag is longer than 32 bits").at(at))?, after - at))
}

#[cold]
fn bad_varint(at: usize, end: usize) -> Error {
    let why = if end - at < 10 { "the message ends inside a varint" } else { "a varint is longer than 64 bits" };
    Error::malformed(why).at(at)
}

#[cold]
fn cut_short(needed: u64, left: usize, at: usize, limits: &Limits) -> Error {
    let over_limit = limits.check_message(needed.try_into().unwrap_or(usize::MAX)).err();
    let beside = over_limit.map(|error| format!(", and {error}")).unwrap_or_default();
    Error::malformed(format_args!("the message is cut short: a value needs {needed} bytes where {left} remain{beside}"))
        .at(at)
}
