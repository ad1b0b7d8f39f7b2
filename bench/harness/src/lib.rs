//! What our codecs and the Rust peers share, so that the very same loops time both.

pub mod columns;
mod pipe;
mod serve;

use std::path::Path;

/// Any failure ends the request, and the driver shows its text.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One library with one compiled schema. Messages are bare, and output is appended.
pub trait Codec: Sized {
    /// The library's dynamic value.
    type Value;
    /// What follows the schema ID in a registry frame.
    const MESSAGE_INDEXES: &[u8];

    /// Compiles the schema whose files are `stem` with an extension.
    fn open(stem: &Path) -> Result<Self>;

    fn decode_json(&mut self, _message: &[u8], _out: &mut Vec<u8>) -> Result<()> {
        Err("no JSON output".into())
    }

    fn encode_json(&mut self, _json: &[u8], _out: &mut Vec<u8>) -> Result<()> {
        Err("no JSON input".into())
    }

    fn decode_value(&mut self, _message: &[u8]) -> Result<Self::Value> {
        Err("no dynamic value".into())
    }

    fn encode_value(&mut self, _value: &Self::Value, _out: &mut Vec<u8>) -> Result<()> {
        Err("no dynamic value".into())
    }
}

/// Answers the driver's requests, or with arguments converts one file.
pub fn run<C: Codec>(arguments: &[String]) -> Result<()> {
    match arguments {
        [] => serve::serve::<C>(),
        [direction, input, output, schemas @ ..] => pipe::convert::<C>(direction, input, output, schemas),
        _ => Err("usage: LIBRARY [decode|encode INPUT OUTPUT SCHEMA...]".into()),
    }
}

/// The message after a 4-byte big-endian length, and what follows it.
#[inline]
fn split_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// Appends what `write` appends, after its length.
#[inline]
fn write_prefixed(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out)?;
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
