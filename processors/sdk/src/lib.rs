//! What a schemaduct processor is made of.
//!
//! A [`Processor`] is opened from its [`Settings`] and then changes one [`Batch`] of records at a time, usually
//! by [rewriting](Batch::rewrite) a [`Field`]. A program that has no batches can pass it an owned [`Record`].
//!
//! ```
//! use schemaduct_sdk::{Batch, Context, Error, Field, Output, Processor, Record, RowError, Settings, settings};
//!
//! settings! {
//!     /// Settings of `text.upper`.
//!     pub struct UpperSettings {
//!         /// The field that holds the text.
//!         pub field: Field => "field" = ".Payload.After",
//!     }
//! }
//!
//! #[derive(Clone)]
//! struct Upper(Field);
//!
//! impl Processor for Upper {
//!     type Settings = UpperSettings;
//!     const NAME: &str = "text.upper";
//!     const SUMMARY: &str = "Turns ASCII text into upper case.";
//!
//!     fn open(settings: &UpperSettings, _: &Context) -> Result<Self, Error> {
//!         Ok(Self(settings.field.clone()))
//!     }
//!
//!     fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
//!         batch.rewrite(&self.0, |data, _, out| {
//!             let text = data.bytes().ok_or_else(|| RowError::record("the field is not text"))?;
//!             out.extend(text.iter().map(u8::to_ascii_uppercase));
//!             Ok(Output::Raw)
//!         })
//!     }
//! }
//!
//! let mut upper = Upper::open(&UpperSettings::from_pairs([("field", ".Key")])?, &Context::default())?;
//! let records = upper.process_record(Record { key: "quiet".into(), ..Record::default() })?;
//! assert_eq!(records[0].key, "QUIET".into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
pub mod change;
mod context;
mod data;
mod error;
mod json;
pub mod keys;
mod narrowing;
mod plugin;
mod processor;
mod record;
mod reference;
pub mod registry;
mod removal;
pub mod settings;
mod template;
mod text;
mod usage;

pub use batch::host;
pub use batch::{Batch, Editor, Failure, Loader, Message, Output, Rendered, Row, Status, Stored, Stream, TreeId};
pub use context::Context;
pub use data::Data;
pub use error::{Error, ErrorKind, RowError};
pub use json::compact_json;
pub use narrowing::Narrowing;
pub use plugin::{ConfiguredProcessor, Instance, ProcessorPlugin, Spec};
pub use processor::Processor;
pub use record::{Operation, OwnedData, Record};
pub use reference::{Field, Part, Reference, ReferenceError};
pub use removal::Removal;
pub use schemaduct_serdes::{Cache, SchemaHandle, SharedCache};
pub use settings::Settings;
pub use template::{Condition, Template};
pub use text::{NotText, decode_text};
pub use usage::{Content, Form, Needs, Usage};
