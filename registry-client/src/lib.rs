//! The Confluent wire format, and where the schemas that it names come from.
//!
//! [`wire`] reads and writes the header of a message. A [`SchemaSource`] supplies schemas, and [`Resolved`] gathers
//! one with everything that it references. These need no network, file or clock, and build for WebAssembly.

mod cancel;
mod config;
mod endpoint;
mod error;
mod memory;
mod references;
mod schema;
mod source;
pub mod wire;

pub use cancel::Cancel;
pub use config::{Config, ConfigFault, Secret};
pub use error::{Error, ErrorKind, Result};
pub use memory::MemorySource;
pub use references::{Dependency, Resolved, SchemaFile, register_with_imports};
pub use schema::{Format, Reference, Schema, SchemaId, SubjectVersion, Version};
pub use source::SchemaSource;
pub use uuid::Uuid;
