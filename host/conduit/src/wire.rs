//! Protobuf's wire format for records, which are read and written in place: most of one is only copied.

use schemaduct_value::{Error, Result, varint};

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

/// One field of a message.
#[derive(Clone, Copy, Default)]
pub(crate) struct Field<'a> {
    pub(crate) number: u32,
    /// The value of a number.
    pub(crate) bits: u64,
    /// The value of a string, bytes or message.
    pub(crate) content: &'a [u8],
    /// The field as it was written, with its tag.
    pub(crate) whole: &'a [u8],
}

/// Takes the first field of `message`, unless it is empty.
#[inline(always)]
pub(crate) fn take<'a>(message: &mut &'a [u8]) -> Result<Option<Field<'a>>> {
    if message.is_empty() {
        return Ok(None);
    }
    let field = first(message).ok_or_else(malformed)?;
    *message = &message[field.whole.len()..];
    Ok(Some(field))
}

/// The key and value of a map's entry.
#[inline(always)]
pub(crate) fn entry(mut entry: &[u8]) -> Result<(&[u8], &[u8])> {
    let mut pair: (&[u8], &[u8]) = (&[], &[]);
    while let Some(field) = take(&mut entry)? {
        match field.number {
            1 => pair.0 = field.content,
            2 => pair.1 = field.content,
            _ => {}
        }
    }
    Ok(pair)
}

#[inline(always)]
pub(crate) fn integer(out: &mut Vec<u8>, number: u32, value: u64) {
    tag(out, number, VARINT);
    varint::write(out, value);
}

#[inline(always)]
pub(crate) fn double(out: &mut Vec<u8>, number: u32, value: f64) {
    tag(out, number, FIXED64);
    out.extend_from_slice(&value.to_le_bytes());
}

#[inline(always)]
pub(crate) fn bytes(out: &mut Vec<u8>, number: u32, content: &[u8]) {
    tag(out, number, DELIMITED);
    varint::write(out, content.len() as u64);
    out.extend_from_slice(content);
}

/// A field whose content is what `write` appends.
#[inline(always)]
pub(crate) fn nest<T>(out: &mut Vec<u8>, number: u32, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    tag(out, number, DELIMITED);
    let at = out.len();
    out.push(0);
    let result = write(out);
    varint::patch(out, at, (out.len() - at - 1) as u64);
    result
}

#[inline(always)]
fn tag(out: &mut Vec<u8>, number: u32, wire_type: u64) {
    varint::write(out, u64::from(number) << 3 | wire_type);
}

#[inline(always)]
fn first(message: &[u8]) -> Option<Field<'_>> {
    let (tag, at) = varint::read(message, 0)?;
    let (bits, start, end) = match tag & 7 {
        DELIMITED => {
            let (len, start) = varint::read(message, at)?;
            (0, start, start.checked_add(len.try_into().ok()?)?)
        }
        VARINT => varint::read(message, at).map(|(bits, end)| (bits, end, end))?,
        FIXED64 => (u64::from_le_bytes(*message.get(at..)?.first_chunk()?), at + 8, at + 8),
        FIXED32 => (0, at + 4, at + 4),
        _ => return None,
    };
    let whole = message.get(..end)?;
    Some(Field { number: (tag >> 3).try_into().ok()?, bits, content: &whole[start..], whole })
}

#[cold]
fn malformed() -> Error {
    Error::malformed("Conduit sent a message that is not valid Protobuf")
}
