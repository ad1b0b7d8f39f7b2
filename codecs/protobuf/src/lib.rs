//! Protobuf for schemas that are known only at run time.
//!
//! A [`Schema`] is compiled from `.proto` text or descriptors, and one of its messages into a [`Plan`]. Threads can
//! share a plan, each with its own [`Scratch`]. A [`Decoder`] and an [`Encoder`] hold that scratch space for you.
//!
//! ```
//! use schemaduct_protobuf::{Decoder, Encoder, Limits, Options, Plan, Schema};
//!
//! let text = "syntax = 'proto3'; message Reading { string id = 1; int64 count = 2; }";
//! let schema = Schema::compile("reading.proto", text, &[], &Limits::default())?;
//! let plan = Plan::new(&schema, &schema.default_message()?, Options::default())?;
//!
//! let (mut message, mut json) = (Vec::new(), Vec::new());
//! Encoder::default().encode_json(&plan, br#"{"id":"a"}"#, &mut message)?;
//! Decoder::default().decode_json(&plan, &message, &mut json)?;
//! assert_eq!(json, br#"{"id":"a","count":0}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Messages are bare: a registry's wire header is the caller's. The text format is not supported.

// Inlining is forced only in optimised builds. Elsewhere it would swell the frames of the recursive functions until
// the nesting limit no longer fits a thread's stack.

mod options;
mod plan;
mod read;
mod schema;
mod sorter;
mod text_forms;
mod wire;
mod write;

pub use options::{Dialect, Enums, Names, Options};
pub use plan::{Plan, is_well_known};
pub use read::Decoder;
pub use schema::{Position, Schema, SchemaError, built_in_text, default_json_name, imports, is_built_in};
pub use schemaduct_value::Limits;
pub use write::Encoder;

/// The buffers that spare a plan an allocation for each record. One serves any number of plans, in both directions.
#[derive(Debug, Default)]
pub struct Scratch {
    reader: read::Scratch,
    writer: write::Scratch,
    unescaped: Vec<u8>,
}
