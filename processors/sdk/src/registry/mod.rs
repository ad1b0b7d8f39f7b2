//! What the plugins that use a schema registry share: their settings, and the loops over a batch.
//!
//! Frames, schemas and plans are the business of `schemaduct-serdes`. To convert records, use one of the processor
//! crates, such as `schemaduct-avro-decode`.

#[cfg(feature = "avro")]
mod avro;
#[cfg(feature = "avro")]
mod avro_files;
mod decoder;
mod decoding;
mod encoder;
mod files;
#[cfg(feature = "json-schema")]
mod json_schema_files;
mod settings;
mod wire;

#[cfg(feature = "avro")]
pub use avro::UnionForm;
#[cfg(feature = "avro")]
pub use avro_files::{parse_avro_files, read_avro_files};
pub use decoder::{FrameDecoder, pass_tombstone};
pub use decoding::Decoding;
pub use encoder::{FrameEncoder, SubjectName};
pub use files::{read_schema_text, schema_file_error};
#[cfg(feature = "json-schema")]
pub use json_schema_files::read_json_schema_files;
pub use schemaduct_serdes::wire::Side;
pub use settings::{CommonSettings, RegistrySettings, Rules, SchemaSettings, UnknownKeys};
pub use wire::{IdPlacement, WireSettings};

use crate::{Field, Part};

/// The side of a Kafka record that `field` is, if it is a whole one. Only those can have their schema in headers.
pub fn side_of(field: &Field) -> Option<Side> {
    match field {
        Field::Data(part, path) if path.is_empty() => side_of_part(*part),
        _ => None,
    }
}

pub(crate) fn side_of_part(part: Part) -> Option<Side> {
    match part {
        Part::Key => Some(Side::Key),
        Part::After => Some(Side::Value),
        Part::Before => None,
    }
}
