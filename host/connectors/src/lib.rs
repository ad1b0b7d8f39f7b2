//! The sources and destinations of schemaduct's pipelines.
//!
//! Each is a settings struct that implements [`Connector`](schemaduct_pipeline::Connector). A program
//! adds it to a catalogue, or configures it directly for a pipeline of its own:
//!
//! ```
//! use schemaduct_connectors::{FileSource, Framing};
//! use schemaduct_pipeline::ConfiguredConnector;
//! use schemaduct_sdk::Settings;
//!
//! let settings = FileSource::from_pairs([("path", "orders.bin"), ("framing", "length-prefixed")])?;
//! assert_eq!(settings.framing, Framing::LengthPrefixed);
//! let source = ConfiguredConnector::new(settings);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "arrow")]
pub mod arrow;
mod drop;
mod file;
mod format;
mod framing;
mod generate;
mod generator;
#[cfg(feature = "grpc")]
pub mod grpc;
#[cfg(feature = "kafka")]
pub mod kafka;
mod log;
#[cfg(any(feature = "arrow", feature = "grpc", feature = "kafka"))]
mod network;
#[cfg(any(feature = "grpc", feature = "postgres"))]
mod outbox;
#[cfg(feature = "postgres")]
pub mod postgres;
mod time;

pub use drop::DropDestination;
pub use file::{
    Codec, ContainerSettings, FileDestination, FileSource, FilesDestination, FilesSource, RecordPath, container_schema,
};
pub use format::{Format, PayloadByDefault, RecordFormat};
pub use framing::{Framing, Records};
pub use generate::GenerateSource;
pub use generator::GeneratorSource;
pub use log::{Level, LogDestination, RECORD_TARGET};
pub use time::Time;
