//! What the four registry processors share: their settings, the plans that a worker keeps, and the loop over a batch.
//!
//! A format supplies [`Decode`] or [`Encode`], and [`Decoding`] or [`Encoding`] does the rest. To convert records, use
//! one of the processor crates, such as `schemaduct-avro-decode`.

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
