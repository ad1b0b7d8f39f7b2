//! `schema_registry_decode` and `schema_registry_encode`, the registry processors of Bento and Redpanda Connect.
//!
//! They run the same plans as the other registry processors. What is their own is the names of their settings, and the
//! options that give values the forms of Benthos.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_benthos_registry::{DecodeSettings, SchemaRegistryDecode};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(7), Schema::new(Format::Avro, r#"["null", {"type": "int", "logicalType": "date"}]"#));
//! let settings = DecodeSettings::from_pairs([("avro.raw_unions", "false")])?;
//! let mut decode = SchemaRegistryDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let records = decode.process_record(Record { after: OwnedData::Raw(vec![0, 0, 0, 0, 7, 2, 32]), ..Record::default() })?;
//! assert!(matches!(&records[0].after, OwnedData::Tree(day) if day.to_string() == r#"{"int.date":16}"#));
//! assert_eq!(records[0].metadata["schema_id"], "7");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod connection;
mod decode;
mod encode;
mod mapped_schemas;

pub use decode::{DecodeSettings, SchemaRegistryDecode};
pub use encode::{EncodeSettings, SchemaRegistryEncode};
