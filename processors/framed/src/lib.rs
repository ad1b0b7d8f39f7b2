//! What the four registry processors share: their settings, the plans that a worker keeps, and the loop over a batch.
//!
//! A format supplies [`Decode`] or [`Encode`], and [`Decoding`] or [`Encoding`] does the rest. To convert records, use
//! one of the processor crates, such as `schemaduct-avro-decode`.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_framed::{CommonSettings, Decode, Decoding};
//! use schemaduct_registry_client::wire::Frame;
//! use schemaduct_registry_client::{Format, MemorySource, Resolved, Schema, SchemaId};
//! use schemaduct_sdk::{Batch, Context, Data, OwnedData, Part, Record, Settings};
//! use schemaduct_value::{self as value, Value};
//!
//! /// Gives the length of each Avro body.
//! #[derive(Clone)]
//! struct Length;
//!
//! impl Decode for Length {
//!     const FORMAT: Format = Format::Avro;
//!     type Plan = ();
//!
//!     fn compile(&self, _: &Resolved) -> Result<(), String> {
//!         Ok(())
//!     }
//!
//!     fn can_be_bytes(_: &()) -> bool {
//!         false
//!     }
//!
//!     fn decode_json(&mut self, plan: &mut (), frame: Frame<'_>, json: &mut Vec<u8>) -> value::Result<()> {
//!         self.decode_value(plan, frame).map(|length| length.write_json(json))
//!     }
//!
//!     fn decode_value(&mut self, _: &mut (), frame: Frame<'_>) -> value::Result<Value> {
//!         Ok(Value::Int(frame.avro().len() as i64))
//!     }
//! }
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(1), Schema::new(Format::Avro, r#""string""#));
//! let settings = CommonSettings::from_pairs([("field", ".Key")])?;
//! let mut decoding = Decoding::open(Length, &settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let key = OwnedData::Raw(b"\0\0\0\0\x01\x04hi".to_vec());
//! let mut batch = Batch::from_iter([Record { key, ..Record::default() }]);
//! decoding.process(&mut batch)?;
//! assert_eq!(batch.rows().next().unwrap().data(Part::Key), Data::Tree(&Value::Int(3)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "avro")]
mod avro;
mod cache;
mod decoding;
mod encoding;
#[cfg(feature = "protobuf")]
mod protobuf;
mod settings;
mod strategy;

#[cfg(feature = "avro")]
pub use avro::{UnionForm, avro_schema};
pub use cache::Cache;
pub use decoding::{Decode, Decoding};
pub use encoding::{Encode, Encoding, Input};
#[cfg(feature = "protobuf")]
pub use protobuf::protobuf_schema;
pub use settings::{CommonSettings, RegistrySettings, Rules, SchemaSettings, UnknownKeys};
pub use strategy::{SchemaFiles, Strategy, read_schema_text};

use schemaduct_registry_client::wire;
use schemaduct_sdk::{Field, Part};

/// The Kafka header that may name the schema of `field`, in place of a prefix.
fn schema_header(field: &Field) -> Option<&'static str> {
    match field {
        Field::Data(Part::Key, path) if path.is_empty() => Some(wire::KEY_SCHEMA_HEADER),
        Field::Data(Part::After, path) if path.is_empty() => Some(wire::VALUE_SCHEMA_HEADER),
        _ => None,
    }
}
