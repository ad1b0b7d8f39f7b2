//! Protobuf, Avro and JSON Schema messages to Arrow columns and back, with nothing built in between.
//!
//! A [`RowBridge`] converts bare messages of one type: [`ProtobufRowBridge`], [`AvroRowBridge`] or
//! [`JsonSchemaRowBridge`]. A [`RowCodec`] joins one to a schema registry, and converts whole Kafka records, each of
//! which fails alone.
//!
//! ```
//! use schemaduct_arrow::{Options, ProtobufRowBridge, RowBridge};
//! use schemaduct_protobuf::Schema;
//!
//! let options = Options::default();
//! let text = "syntax = 'proto3'; message Reading { string id = 1; optional int64 count = 2; }";
//! let schema = Schema::compile("reading.proto", text, &[], &options.limits)?;
//! let mut bridge = ProtobufRowBridge::new(&schema, &schema.default_message()?, options)?;
//!
//! let messages = [b"\x0a\x01a\x10\x07".to_vec(), b"\x0a\x01b".to_vec()];
//! let batch = bridge.rows_to_batch(&messages)?;
//! assert_eq!((batch.num_rows(), batch["count"].null_count()), (2, 1));
//! assert_eq!(bridge.batch_to_rows(&batch)?, messages);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The [`table`] module has what every kind of table shares. Files are not this crate's business: see `builtin:arrow`.

mod avro;
mod bridge;
mod codec;
mod columns;
mod envelope;
mod error;
mod extended;
mod json_schema;
mod protobuf;
mod sink;
mod source;
pub mod table;
mod text_time;
mod values;

pub use arrow_array::RecordBatch;
pub use arrow_schema::SchemaRef;
pub use avro::AvroRowBridge;
pub use bridge::{Decoded, Encoded, Options, Row, RowBridge, TimestampUnit, Writer, row_bridge};
pub use codec::{AvroBatchCodec, JsonSchemaBatchCodec, ProtobufBatchCodec, RowCodec};
pub use columns::Columns;
pub use envelope::{Envelope, Header, Record, Records, SEQUENCE};
pub use error::{Error, Result, RowError};
pub use json_schema::JsonSchemaRowBridge;
pub use protobuf::ProtobufRowBridge;
pub use source::RowValues;
pub use values::ValueBridge;
