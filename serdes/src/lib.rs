//! From a registry's frame to its schema and its compiled plan, for every format.
//!
//! A [`Deserializer`] parses a frame, fetches and compiles the schema that it names, and decodes the body into any
//! [`Sink`](schemaduct_value::Sink). A [`Subject`] finds or registers the schema to write with, and its [`EncodePlan`]
//! makes a frame of any [`Source`](schemaduct_value::Source). Plans are compiled once and shared between threads. Each
//! thread has its own scratch space, so a record costs no lock and no allocation.
//!
//! Each format is a cargo feature: `avro`, `json-schema` and `protobuf`.
//!
//! ```
//! # #[cfg(feature = "avro")] {
//! use std::sync::Arc;
//!
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaSource};
//! use schemaduct_serdes::{DecodeOptions, Deserializer, EncodeOptions, Strategy, SubjectResolver};
//!
//! let (schemas, limits) = (Arc::new(MemorySource::new()), Default::default());
//! schemas.register("counts-value", &Schema::new(Format::Avro, r#""long""#))?;
//! let (mut frame, mut json) = (Vec::new(), Vec::new());
//!
//! let resolver = SubjectResolver::new(schemas.clone(), Strategy::Version(1), EncodeOptions::new(limits));
//! let mut subject = resolver.subject("counts-value");
//! subject.refresh()?;
//! subject.plan()?.encode_json(b"42", &mut frame, &mut Default::default())?;
//! assert_eq!(frame, [0, 0, 0, 0, 1, 84]);
//!
//! Deserializer::new(schemas, DecodeOptions::new(limits)).resolve(&frame, None)?.decode_json(&mut json)?;
//! assert_eq!(json, b"42");
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Much of a plan is only for the binary formats. With no format at all, just the handle and the frames are of use.
#![cfg_attr(not(any(feature = "avro", feature = "protobuf")), allow(unused, clippy::ptr_arg))]

mod cache;
mod decode;
mod encode;
mod handle;
mod options;
mod schema;
#[cfg(feature = "protobuf")]
mod select;
pub mod wire;

pub use cache::{Cache, SharedCache};
pub use decode::{Body, DecodePlan, Deserializer};
pub use encode::{EncodePlan, SchemaFiles, Strategy, Subject, SubjectResolver};
pub use handle::SchemaHandle;
pub use options::{DecodeOptions, EncodeOptions};
#[cfg(feature = "protobuf")]
pub use schema::protobuf_schema;
pub use schema::{ParsedSchema, SchemaOrigin};
#[cfg(feature = "avro")]
pub use schemaduct_avro as avro;
#[cfg(feature = "json-schema")]
pub use schemaduct_json_schema as json_schema;
#[cfg(feature = "protobuf")]
pub use schemaduct_protobuf as protobuf;

/// The buffers that plans work in. Each thread keeps one, which serves any number of plans.
#[derive(Debug, Default)]
pub struct Scratch {
    #[cfg(feature = "avro")]
    avro: avro::Scratch,
    #[cfg(feature = "json-schema")]
    json_schema: json_schema::Scratch,
    #[cfg(feature = "protobuf")]
    protobuf: protobuf::Scratch,
    deflater: wire::Deflater,
}

/// A clone is empty, since nothing in scratch space outlasts a record.
impl Clone for Scratch {
    fn clone(&self) -> Self {
        Self::default()
    }
}
