//! A subset of Bloblang, the mapping language of Benthos, and the processors that run it.
//!
//! ```
//! use schemaduct_mapping::{MappingProcessor, MappingSettings};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let settings = MappingSettings::from_pairs([("mapping", "root = this.name.uppercase()")])?;
//! let mut processor = MappingProcessor::open(&settings, &Context::default())?;
//! let records = processor.process_record(Record { after: r#"{"name":"ada"}"#.into(), ..Record::default() })?;
//! assert_eq!(records[0].after, OwnedData::from("ADA"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Mapping`] or an [`Interpolation`] can also be run by itself, with a [`Runner`].
//!
//! Source text is parsed once, into a tree whose variables are slots and whose constant patterns, layouts and zones are
//! prepared. A run reads the record's [`Datum`](schemaduct_value::Datum) where it lies, and makes new values in an
//! arena of its own, which is emptied for each record.
//!
//! Imports, and functions that read files or other messages of a batch, are not supported.

mod analysis;
mod builtins;
mod error;
mod processor;
mod program;
mod run;
mod syntax;
mod time;

pub use error::SyntaxError;
pub use processor::{BloblangProcessor, MappingProcessor, MappingSettings, MutationProcessor};
pub use program::{Interpolation, Mapping};
pub use run::Runner;
