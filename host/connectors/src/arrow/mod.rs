//! `builtin:arrow`, which writes records as the rows of Parquet or Arrow IPC files, and reads them back.
//!
//! Workers turn each batch into rows (`prepare`). Those are given to their tables in order (`tables`), each of which
//! has a file (`files`). What a table's columns are, and which rows it takes, is for `schemaduct-arrow` to say.

mod destination;
mod encodings;
mod entries;
mod files;
mod infer;
mod input;
mod int96;
mod keys;
pub mod lake;
mod listing;
mod local;
mod metadata;
mod parallel;
mod parquet;
mod partition;
mod prepare;
mod reader;
mod s3;
mod schemas;
mod set;
mod single;
mod source;
mod spill;
mod stream;
mod table_file;
mod tables;
mod target;

use std::path::Path;

pub use destination::{ArrowDestination, ParquetCompression, TimeUnit};
pub use s3::S3Settings;
use schemaduct_arrow::RecordBatch;
use schemaduct_sdk::choice;
pub use schemas::{MessageSettings, Schemas};
pub use source::ArrowSource;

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

/// The memory that the rows of a batch use. It may be a slice of a larger one.
fn batch_bytes(batch: &RecordBatch) -> usize {
    let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
    sizes.map(Result::unwrap_or_default).sum()
}
