//! `--envelope`: a message as a line of JSON, from which it can be restored byte for byte.
//!
//! A payload that is a JSON object or list stands in the line as it is, other text as a string, and binary data as
//! base64 under a name of its own.

mod read;
mod write;

use schemaduct_value::Limits;

pub(crate) use self::read::reader;
pub(crate) use self::write::writer;

/// Lets in whatever a decoder can print, where a union's wrapper may double each level.
fn limits() -> Limits {
    Limits { nesting: 1000, ..Limits::default() }
}
