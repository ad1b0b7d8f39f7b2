//! `builtin:arrow`, which writes messages as the rows of Parquet or Arrow IPC files, and reads them back.

mod chunks;
mod destination;
mod files;
mod int96;
mod reader;
mod routes;
mod schemas;
mod source;
mod tables;
mod vetting;

use std::path::Path;

pub use destination::{ArrowDestination, ParquetCompression, TimeUnit};
use schemaduct_sdk::{Error, choice};
pub use schemas::{MessageSettings, Schemas};
pub use source::ArrowSource;

/// The entries of a file's metadata that name the schema of its rows, and the version of their own form.
const SCHEMA_ID: &str = "schemaduct.schema.id";
const MESSAGE: &str = "schemaduct.message";
const VERSION: (&str, &str) = ("schemaduct.version", "1");

const NANOS_PER_MILLI: i128 = 1_000_000;

choice! {
    /// A format for tables, named by its extension.
    pub enum FileFormat {
        /// Apache Parquet.
        Parquet = "parquet",
        /// Arrow's own IPC file format.
        Arrow = "arrow",
    }
}

impl FileFormat {
    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Parquet, Self::Arrow].into_iter().find(|format| extension.eq_ignore_ascii_case(format.name()))
    }
}

fn call_error(error: schemaduct_arrow::Error) -> Error {
    match error {
        schemaduct_arrow::Error::Registry(error) => error.into(),
        error => Error::failed(error),
    }
}
