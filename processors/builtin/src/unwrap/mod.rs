//! Processors that replace a record with the one in its envelope: Debezium's, Kafka Connect's or OpenCDC's.
//!
//! The envelope may be structured data or JSON text. The record keeps its position.
//!
//! ```
//! use schemaduct_sdk::{Context, Operation, Processor, Record, Settings};
//! use schemaduct_builtin::unwrap::{Debezium, UnwrapSettings};
//!
//! let mut unwrap = Debezium::open(&UnwrapSettings::from_pairs([("field", ".Payload.After")])?, &Context::default())?;
//! let event = r#"{"op": "d", "before": {"id": 7}, "after": null, "source": {"table": "users"}}"#;
//! let records = unwrap.process_record(Record { after: event.into(), ..Record::default() })?;
//! assert_eq!((records[0].operation, &*records[0].metadata["table"]), (Operation::Delete, "users"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod connect;
mod debezium;
mod envelope;
mod opencdc;
mod typed;

pub use connect::{KafkaConnect, UnwrapSettings};
pub use debezium::Debezium;
pub use envelope::EnvelopeSettings;
pub use opencdc::OpenCdc;
