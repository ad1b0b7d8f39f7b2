//! Writes rows in a file's format.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_ipc::writer::FileWriter;
use parquet::basic::Compression;
use schemaduct_arrow::table::{convert, with_text_decimals};
use schemaduct_arrow::{RecordBatch, SchemaRef};
use schemaduct_sdk::Error;

use super::parquet::{ParquetWriter, Threads};
use super::tables::Table;
use super::target::{NewFile, StagedFile, Target, unwritable};
use super::{ArrowDestination, FileFormat, ParquetCompression};

/// Arrow's libraries refuse a schema in their own format whose depth is much greater.
pub(super) const MAX_ARROW_DEPTH: usize = 60;

/// What the writers of a destination share.
pub(super) struct Writers {
    path: PathBuf,
    /// `None` for Arrow's own format.
    parquet: Option<(Compression, Arc<Threads>)>,
}

/// A file that is being written.
pub(super) struct Unfinished {
    writer: FormatWriter,
    /// As they are stored.
    columns: SchemaRef,
    /// The destination's.
    path: PathBuf,
}

enum FormatWriter {
    Parquet(ParquetWriter),
    Arrow(Box<FileWriter<BufWriter<NewFile>>>),
}

impl Writers {
    pub(super) fn new(settings: &ArrowDestination) -> Result<Self, Error> {
        let path = &settings.path;
        let compression = match settings.compression {
            ParquetCompression::None => Compression::UNCOMPRESSED,
            ParquetCompression::Snappy => Compression::SNAPPY,
            ParquetCompression::Gzip => Compression::GZIP(Default::default()),
            ParquetCompression::Zstd => Compression::ZSTD(Default::default()),
        };
        let start = || Threads::start().map(|threads| (compression, Arc::new(threads)));
        let parquet = (settings.file_format() == FileFormat::Parquet).then(start).transpose();
        Ok(Self { path: path.clone(), parquet: parquet.map_err(|error| unwritable(path, error))? })
    }

    /// A new file of the open set, for rows of `table`.
    pub(super) fn begin(&self, target: &mut Target, folder: &str, table: &Table) -> Result<Unfinished, Error> {
        let own = table.columns.arrow_schema();
        let columns = if self.parquet.is_some() { with_text_decimals(own) } else { own.clone() };
        let described = columns.as_ref().clone().with_metadata(table.schema.to_metadata(target.set()));
        let file = target.create(folder)?;
        let begin = || -> Result<_, Box<dyn std::error::Error>> {
            Ok(match self.parquet.clone() {
                Some((compression, threads)) => {
                    FormatWriter::Parquet(ParquetWriter::new(file, described.into(), compression, threads)?)
                }
                None => FormatWriter::Arrow(FileWriter::try_new_buffered(file, &described)?.into()),
            })
        };
        let writer = begin().map_err(|error| unwritable(&self.path, error))?;
        Ok(Unfinished { writer, columns, path: self.path.clone() })
    }
}

impl Unfinished {
    pub(super) fn write(&mut self, rows: &RecordBatch) -> Result<(), Error> {
        let rows = convert(rows, &self.columns).map_err(|error| unwritable(&self.path, error))?;
        match &mut self.writer {
            FormatWriter::Parquet(writer) => writer.write(&rows).map_err(|error| unwritable(&self.path, error)),
            FormatWriter::Arrow(writer) => writer.write(&rows).map_err(|error| unwritable(&self.path, error)),
        }
    }

    /// The memory that its rows take until [`Self::end_row_group`].
    pub(super) fn memory(&self) -> usize {
        if let FormatWriter::Parquet(writer) = &self.writer { writer.memory() } else { 0 }
    }

    pub(super) fn end_row_group(&mut self) -> Result<(), Error> {
        let FormatWriter::Parquet(writer) = &mut self.writer else { return Ok(()) };
        writer.end_row_group().map_err(|error| unwritable(&self.path, error))
    }

    /// About the size that the file would have if it were finished now.
    pub(super) fn size(&self) -> usize {
        match &self.writer {
            FormatWriter::Parquet(writer) => writer.size(),
            FormatWriter::Arrow(writer) => writer.get_ref().buffer().len() + writer.get_ref().get_ref().size() as usize,
        }
    }

    /// Writes the footer.
    pub(super) fn complete(self) -> Result<StagedFile, Error> {
        let complete = || -> Result<_, Box<dyn std::error::Error>> {
            Ok(match self.writer {
                FormatWriter::Parquet(writer) => writer.finish()?,
                FormatWriter::Arrow(writer) => writer.into_inner()?.into_inner().map_err(|error| error.into_error())?,
            })
        };
        complete().map_err(|error| unwritable(&self.path, error))?.finish()
    }
}
