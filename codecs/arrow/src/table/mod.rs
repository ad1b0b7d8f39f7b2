//! Tables: the columns that records of any format get, and what happens when their schema changes.
//!
//! A row has its value's columns, those of its [change](Change) if it is one, its [envelope](crate::Envelope::Table),
//! and its key's columns. A record either writes a value, or is a tombstone, which deletes its key and is null in all
//! of the value's columns. Nothing here knows where a table is kept.
//!
//! A [`RowBuilder`] turns records into [`Rows`], which have one topic and one [`TableSchema`] each. Rows of several
//! schemas are [merged](Rows::merge) into one that [accepts](TableSchema::accepts) them, or into their
//! [join](TableSchema::join).

mod builder;
mod changes;
mod convert;
mod group;
mod join;
mod nanos;
mod rows;
mod schema;
mod validate;
mod values;

use std::sync::Arc;

pub use builder::{Entry, RowBuilder};
pub use changes::Change;
pub(crate) use changes::NAMES as CHANGE_COLUMNS;
pub use convert::{convert, with_text_decimals};
pub use rows::Rows;
pub use schema::{Layout, TableSchema, depth};
pub use values::Content;

/// The topic that a record came from, if any.
pub type Topic = Option<Arc<str>>;
