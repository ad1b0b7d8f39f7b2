//! Avro to and from JSON text or the structured value, exactly.
//!
//! A [`Schema`] is compiled once into a [`DecodePlan`] or an [`EncodePlan`], which threads can share. A [`Decoder`] or
//! an [`Encoder`] is a plan with its own [`Scratch`]. All work on one bare datum: the registry's wire header is not part
//! of it. The feature `container` adds object container files. Protocols and IDL files are not supported.
//!
//! ```
//! use schemaduct_avro::{DecodeOptions, DecodePlan, Decoder, EncodeOptions, Encoder, Schema};
//!
//! let text = r#"{"type": "record", "name": "Reading", "fields": [{"name": "celsius", "type": ["null", "int"]}]}"#;
//! let schema = Schema::parse(text, [], &Default::default())?;
//!
//! let (mut avro, mut json) = (Vec::new(), Vec::new());
//! Encoder::new(&schema, EncodeOptions::default()).encode_json(br#"{"celsius": 21}"#, &mut avro)?;
//! assert_eq!(avro, [2, 42]);
//! Decoder::new(&schema, DecodeOptions::default()).decode_json(&avro, &mut json)?;
//! assert_eq!(json, br#"{"celsius":21}"#);
//! # Ok::<(), schemaduct_value::Error>(())
//! ```

#[cfg(feature = "container")]
pub mod container;
mod decode;
mod dialect;
mod encode;
mod representation;
mod schema;
mod union;

pub use decode::{DecodeOptions, DecodePlan, Decoder, incompatibilities};
pub use dialect::Dialect;
pub use encode::{EncodeOptions, EncodePlan, Encoder};
pub use schema::{
    Base, Field, Inference, Logical, Name, Node, Record, Schema, Type, TypeId, TypeNames, without_comments,
};
pub use union::Unions;

/// The buffers that spare a plan an allocation for each record. One serves any number of plans, in both directions.
#[derive(Debug, Default)]
pub struct Scratch {
    reader: decode::reader::Scratch,
    writer: encode::writer::Scratch,
    unescaped: Vec<u8>,
}
