//! The sources and destinations of schemaduct's pipelines.
//!
//! Each is a settings struct that implements [`Connector`](schemaduct_pipeline::Connector).

mod drop;
mod file;
mod format;
mod framing;
mod generate;
mod generator;
#[cfg(feature = "kafka")]
pub mod kafka;
mod log;

pub use drop::DropDestination;
pub use file::{Codec, ContainerSettings, FileDestination, FileSource, FilesDestination, FilesSource};
pub use format::{Format, RecordFormat};
pub use framing::Framing;
pub use generate::GenerateSource;
pub use generator::GeneratorSource;
pub use log::{Level, LogDestination, RECORD_TARGET};
