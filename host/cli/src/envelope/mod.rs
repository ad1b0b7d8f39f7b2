//! The envelope: a message as a line of JSON, with its key, its headers and its place.
//!
//! `copy --envelope` writes and reads it so that a message can be restored byte for byte. A payload that is a JSON object
//! or list stands in the line as it is, other text as a string, and binary data as base64 under a name of its own.
//! `cat` prints the same form, and `--where` and `--select` name its members.

mod json;
mod part;
mod query;
mod read;
mod schemas;
mod search_log;
mod select;
mod tree;
mod write;

use schemaduct_sdk::settings::unknown_name;
use schemaduct_value::Limits;

pub(crate) use self::part::{Content, PartReader, PartType, Readers};
pub(crate) use self::query::Query;
pub(crate) use self::read::reader;
pub(crate) use self::schemas::{SchemaName, SchemaNames, schema_label};
use self::search_log::SearchLog;
pub(crate) use self::select::Selection;
pub(crate) use self::write::{exact_writer, readable_writer};

/// The members that are written, in their order.
const MEMBERS: [&str; 14] = [
    "key",
    "keyBase64",
    "value",
    "valueBase64",
    "headers",
    "topic",
    "partition",
    "offset",
    "timestamp",
    "keySchema",
    "schema",
    "error",
    "reason",
    "failedAt",
];

/// Lets in whatever a decoder can print, where a union's wrapper may double each level.
pub(crate) fn limits() -> Limits {
    Limits { nesting: 1000, decoded_bytes: usize::MAX, ..Limits::default() }
}

/// Refuses a path that begins outside the envelope, since it would find nothing in any message.
fn check_member(name: &str) -> Result<(), String> {
    if MEMBERS.contains(&name) {
        return Ok(());
    }
    Err(format!("{}\nA field of the message is `value.{}`", unknown_name("member", name, MEMBERS), name.escape_debug()))
}
