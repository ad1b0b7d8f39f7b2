//! The sources and destinations of schemaduct's pipelines.
//!
//! Each is a settings struct that implements [`Connector`](schemaduct_pipeline::Connector).

mod file;
mod format;
mod framing;
#[cfg(feature = "kafka")]
pub mod kafka;

pub use file::{Codec, ContainerSettings, FileDestination, FileSource};
pub use format::{Format, RecordFormat};
pub use framing::Framing;
