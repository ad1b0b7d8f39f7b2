//! A typed column for each field of a record.
//!
//! [`Fields`] are the columns that a record asks for, and [`TableColumns`] those that a table has. [`evolve`] brings the
//! table up to the record, and a [`RowWriter`] writes the record for the table as it is.

mod catalogue;
mod encode;
mod evolve;
mod fields;
mod key;
mod mapping;
mod row;
mod sql_type;

pub(super) use catalogue::{Column, SIGNATURE, TableColumns};
pub(super) use encode::{JSONB_VERSION, MAX_VALUE_BYTES, NULL_FIELD, has_zero_escape, unwrapped};
pub(super) use evolve::{BEGIN_DDL, EXACT_TEXT, evolve};
pub(super) use fields::Fields;
pub(super) use row::RowWriter;
