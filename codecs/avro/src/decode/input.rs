//! Avro's primitive encodings, read with bounds checks. An error leaves the offset at the start of the value.

use schemaduct_value::{Error, Result, Span, varint};

#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline(always)]
    pub(super) fn remaining(&self) -> usize {
        self.bytes.len() - self.at
    }

    #[inline(always)]
    pub(super) fn long(&mut self) -> Result<i64> {
        let (value, end) = varint::read_any(self.bytes, self.at).ok_or_else(|| bad_varint(self.bytes, self.at))?;
        self.at = end;
        Ok(varint::unzigzag(value))
    }

    #[inline(always)]
    pub(super) fn int(&mut self) -> Result<i32> {
        let at = self.at;
        let value = self.long()?;
        value.try_into().map_err(|_| invalid(value, "is out of range for an int", at))
    }

    /// An int or a long.
    #[inline(always)]
    pub(super) fn integer(&mut self, wide: bool) -> Result<i64> {
        if wide { self.long() } else { self.int().map(i64::from) }
    }

    /// A long that usually takes one byte: a length, a count or an index.
    #[inline(always)]
    pub(super) fn small(&mut self) -> Result<i64> {
        match self.bytes.get(self.at) {
            Some(&byte @ ..0x80) => {
                self.at += 1;
                Ok(varint::unzigzag(byte.into()))
            }
            _ => {
                let value;
                (value, self.at) = long_at(self.bytes, self.at)?;
                Ok(value)
            }
        }
    }

    /// The one of `choices` whose index comes next.
    #[inline(always)]
    pub(super) fn choice<'c, T>(&mut self, choices: &'c [T], what: &str) -> Result<&'c T> {
        let at = self.at;
        let index = self.small()?;
        usize::try_from(index)
            .ok()
            .and_then(|index| choices.get(index))
            .ok_or_else(|| bad_index(index, choices.len(), what, at))
    }

    #[inline(always)]
    pub(super) fn boolean(&mut self) -> Result<bool> {
        match self.array()? {
            [byte @ ..2] => Ok(byte == 1),
            [byte] => Err(invalid(byte.into(), "is not a boolean, which is 0 or 1", self.at - 1)),
        }
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.bytes.get(self.at..self.at + N).and_then(<[u8]>::first_chunk);
        let bytes = *bytes.ok_or_else(|| cut_short(N as i64, self.bytes.len() - self.at, self.at))?;
        self.at += N;
        Ok(bytes)
    }

    #[inline(always)]
    pub(super) fn take(&mut self, len: i64) -> Result<Span<'a>> {
        let rest = &self.bytes[self.at..];
        let span = usize::try_from(len).ok().and_then(|len| Span::prefix(rest, len));
        let span = span.ok_or_else(|| cut_short(len, rest.len(), self.at))?;
        self.at += span.len();
        Ok(span)
    }

    /// A string or bytes, after its length.
    #[inline(always)]
    pub(super) fn sized(&mut self) -> Result<Span<'a>> {
        let len = self.small()?;
        self.take(len)
    }

    /// The number of items in the next block of an array or map; 0 ends it.
    #[inline(always)]
    pub(super) fn block(&mut self) -> Result<u64> {
        let count = self.small()?;
        if count < 0 {
            // The block's size in bytes, which only helps those who skip it unread.
            self.small()?;
        }
        Ok(count.unsigned_abs())
    }
}

#[inline(never)]
fn long_at(bytes: &[u8], at: usize) -> Result<(i64, usize)> {
    let mut input = Input { bytes, at };
    Ok((input.long()?, input.at))
}

#[cold]
fn bad_varint(bytes: &[u8], at: usize) -> Error {
    let is_cut = bytes.len() - at < 10;
    Error::malformed(if is_cut { "the data ends too soon" } else { "an integer has more than 64 bits" }).at(at)
}

#[cold]
fn cut_short(len: i64, remaining: usize, at: usize) -> Error {
    if len < 0 {
        return invalid(len, "is not a length", at);
    }
    // No setting of the limit comes near a length like this, so it says more than that the data is short.
    let beyond = if len > i32::MAX.into() { ", and no message may be that long (limits.message)" } else { "" };
    Error::malformed(format_args!("the data ends too soon: {len} bytes are needed and {remaining} are left{beyond}"))
        .at(at)
}

#[cold]
fn bad_index(index: i64, count: usize, what: &str, at: usize) -> Error {
    Error::malformed(format_args!("{what} index {index} is out of range: the schema has {count}")).at(at)
}

#[cold]
fn invalid(value: i64, why: &str, at: usize) -> Error {
    Error::malformed(format_args!("{value} {why}")).at(at)
}
