//! Writes rows in a file's format.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_ipc::writer::FileWriter;
use parquet::basic::Compression;
use schemaduct_arrow::{RecordBatch, SchemaRef};
use schemaduct_sdk::Error;

use super::metadata::RowSchema;
use super::parquet::{ParquetWriter, Threads};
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
        let threads = (settings.file_format() == FileFormat::Parquet).then(Threads::start).transpose();
        let parquet = threads.map_err(|error| unwritable(path, error))?.map(|threads| (compression, threads.into()));
        Ok(Self { path: path.clone(), parquet })
    }

    pub(super) fn begin(
        &self,
        target: &mut Target,
        columns: &SchemaRef,
        schema: &RowSchema,
    ) -> Result<Unfinished, Error> {
        let columns = columns.as_ref().clone().with_metadata(schema.to_metadata(target.set()));
        let file = target.create("")?;
        let begin = || -> Result<_, Box<dyn std::error::Error>> {
            Ok(match self.parquet.clone() {
                Some((compression, threads)) => {
                    FormatWriter::Parquet(ParquetWriter::new(file, columns.into(), compression, threads)?)
                }
                None => FormatWriter::Arrow(FileWriter::try_new_buffered(file, &columns)?.into()),
            })
        };
        Ok(Unfinished { writer: begin().map_err(|error| unwritable(&self.path, error))?, path: self.path.clone() })
    }
}

impl Unfinished {
    pub(super) fn write(&mut self, rows: &RecordBatch) -> Result<(), Error> {
        match &mut self.writer {
            FormatWriter::Parquet(writer) => writer.write(rows).map_err(|error| unwritable(&self.path, error)),
            FormatWriter::Arrow(writer) => writer.write(rows).map_err(|error| unwritable(&self.path, error)),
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
