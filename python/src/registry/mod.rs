//! The registry client behind `schemaduct.Registry`, and the way back from a codec to any registry in Python.

mod client;
pub(crate) mod fork;
mod records;
mod source;

pub(crate) use client::Client;
pub(crate) use records::{format_of, read_schema, read_version};
pub(crate) use source::PythonSource;
