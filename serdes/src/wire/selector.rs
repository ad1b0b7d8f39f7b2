//! How a frame says which message of a Protobuf file it holds.

use schemaduct_registry_client::{Error, Result};
use schemaduct_value::varint;

use super::bad_frame;

/// The tag of the one field of Apicurio's type reference, which is `message Ref { string name = 1; }`.
const TYPE_NAME_TAG: u8 = 0x0a;

/// What a frame has of the ways to select a message. With none, the file must have just one at its top level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selector<'a> {
    /// Confluent's way.
    pub indexes: Option<Indexes<'a>>,
    /// Glue's: the place among all the file's messages, at any depth, when they are sorted by their full names.
    pub position: Option<u32>,
    /// Apicurio's: the name of a top-level message, without its package.
    pub name: Option<&'a [u8]>,
}

/// The well-formed path to a message within its `.proto` file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexes<'a>(&'a [u8]);

impl<'a> Indexes<'a> {
    /// The longest path that is read.
    pub const MAX_DEPTH: u32 = 100;

    /// The indexes of `path`, which are spelled in `buffer`.
    pub fn new(path: &[u32], buffer: &'a mut Vec<u8>) -> Self {
        let path = if path == [0] { &[] } else { path };
        buffer.clear();
        for value in [path.len() as u64].into_iter().chain(path.iter().map(|&index| index.into())) {
            varint::write(buffer, value << 1);
        }
        Self(buffer)
    }

    /// The bytes as they stood in the frame. Equal bytes mean the same path, so they can key a cache.
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The position among the top-level messages, then among the nested ones at each level. Never empty.
    pub fn path(self) -> Vec<u32> {
        let mut rest = self.0;
        let values = std::iter::from_fn(|| take_varint(&mut rest));
        let path: Vec<_> = values.skip(1).map(|zigzag| zigzag >> 1).collect();
        if path.is_empty() { vec![0] } else { path }
    }

    /// The indexes at the start of `bytes`, and what follows them.
    #[inline]
    pub(super) fn split(bytes: &'a [u8]) -> Result<(Self, &'a [u8])> {
        let length = match bytes {
            [0, ..] => 1,
            other => indexes_length(other)?,
        };
        let (indexes, rest) = bytes.split_at(length);
        Ok((Self(indexes), rest))
    }
}

/// The name in the type reference at the start of `bytes`, and what follows the reference.
pub(super) fn split_type_ref(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (reference, rest) = split_delimited(bytes)?;
    match split_delimited(reference.strip_prefix(&[TYPE_NAME_TAG])?)? {
        (name @ [_, ..], []) => Some((name, rest)),
        _ => None,
    }
}

pub(super) fn write_type_ref(name: &[u8], out: &mut Vec<u8>) {
    let length = name.len() as u64;
    varint::write(out, 1 + varint::len(length) as u64 + length);
    out.push(TYPE_NAME_TAG);
    varint::write(out, length);
    out.extend_from_slice(name);
}

fn split_delimited(mut bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = take_varint(&mut bytes)?;
    bytes.split_at_checked(length as usize)
}

#[inline]
fn indexes_length(bytes: &[u8]) -> Result<usize> {
    let mut rest = bytes;
    let count = take_index(&mut rest)?;
    if count > Indexes::MAX_DEPTH {
        return Err(too_many_indexes(count));
    }
    for _ in 0..count {
        take_index(&mut rest)?;
    }
    Ok(bytes.len() - rest.len())
}

#[inline]
fn take_index(bytes: &mut &[u8]) -> Result<u32> {
    match take_varint(bytes) {
        Some(zigzag) if zigzag & 1 == 0 => Ok(zigzag >> 1),
        other => Err(bad_index(other)),
    }
}

#[inline]
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<u32> {
    let (value, end) = varint::read(bytes, 0).filter(|&(_, end)| end <= varint::len(u32::MAX.into()))?;
    *bytes = &bytes[end..];
    value.try_into().ok()
}

#[cold]
fn bad_index(zigzag: Option<u32>) -> Error {
    bad_frame(match zigzag {
        Some(_) => {
            "a message index or the index count is negative; the producer may have written plain varints instead of \
             zigzag ones, as old Python and .NET clients did, or no indexes at all"
        }
        None => "the message index list is missing, cut short, or holds a number of more than 32 bits",
    })
}

#[cold]
fn too_many_indexes(count: u32) -> Error {
    bad_frame(format!("the message index list claims {count} entries; the limit is {}", Indexes::MAX_DEPTH))
}
