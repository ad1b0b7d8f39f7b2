//! Writes a file under a hidden name, and gives it its own only once it is complete and durable.

use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_ipc::writer::FileWriter;
use parquet::basic::Compression;
use schemaduct_arrow::{RecordBatch, SchemaRef};
use schemaduct_sdk::Error;
use tempfile::TempPath;

use super::metadata::RowSchema;
use super::parquet::{ParquetWriter, Threads};
use super::{ArrowDestination, FileFormat, ParquetCompression};
use crate::file::{creation_mode, folders};

/// Query engines pass over names that begin with a dot.
const HIDDEN_PREFIX: &str = ".schemaduct-";
const HIDDEN_SUFFIX: &str = ".unfinished";
/// Arrow's libraries refuse a schema in their own format whose depth is much greater.
pub(super) const MAX_ARROW_DEPTH: usize = 60;

/// Where the files go.
pub(super) struct Target {
    folder: PathBuf,
    /// `None` for a directory.
    file: Option<PathBuf>,
    /// The permissions of new files.
    mode: u32,
    /// `None` for Arrow's own format.
    parquet: Option<(Compression, Arc<Threads>)>,
    /// What the unfinished files have in common.
    set: String,
    /// How many names have been used: of the set in a directory, and else of all.
    names: usize,
}

/// A file that is being written. It is removed if it is dropped, and its lock tells others that it is not abandoned.
pub(super) struct Unfinished {
    writer: FormatWriter,
    file: Arc<File>,
    hidden: TempPath,
}

enum FormatWriter {
    Parquet(ParquetWriter),
    Arrow(Box<FileWriter<BufWriter<Arc<File>>>>),
}

impl Target {
    /// Makes the folder, and removes what killed runs have left in it.
    pub(super) fn open(settings: &ArrowDestination, is_private: bool) -> Result<Self, Error> {
        let path = &settings.path;
        let is_directory = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let file = FileFormat::of(path).filter(|_| !is_directory).map(|_| path.clone());
        if file.is_some() && path.symlink_metadata().is_ok() {
            let why = "exists, and is never overwritten; remove it, or name a directory";
            return Err(Error::config(format_args!("{} {why}", path.display())));
        }
        let folder = if file.is_some() { Path::new(".").join(path.with_file_name("")) } else { path.clone() };
        let prepared = folders::create(&folder).and_then(|()| remove_abandoned(&folder));
        prepared.map_err(|error| unwritable(path, error))?;
        let compression = match settings.compression {
            ParquetCompression::None => Compression::UNCOMPRESSED,
            ParquetCompression::Snappy => Compression::SNAPPY,
            ParquetCompression::Gzip => Compression::GZIP(Default::default()),
            ParquetCompression::Zstd => Compression::ZSTD(Default::default()),
        };
        let threads = (settings.file_format() == FileFormat::Parquet).then(Threads::start).transpose();
        let parquet = threads.map_err(|error| unwritable(path, error))?.map(|threads| (compression, threads.into()));
        Ok(Self { folder, file, mode: creation_mode(is_private), parquet, set: new_set(), names: 0 })
    }

    pub(super) fn is_directory(&self) -> bool {
        self.file.is_none()
    }

    pub(super) fn begin(&self, columns: &SchemaRef, schema: &RowSchema) -> Result<Unfinished, Error> {
        let columns = columns.as_ref().clone().with_metadata(schema.to_metadata(&self.set));
        let begin = || -> Result<_, Box<dyn std::error::Error>> {
            let mut name = tempfile::Builder::new();
            name.prefix(HIDDEN_PREFIX).suffix(HIDDEN_SUFFIX).permissions(Permissions::from_mode(self.mode));
            let hidden = loop {
                let hidden = name.tempfile_in(&self.folder)?;
                // On a file system without locks nothing is taken for abandoned either.
                _ = hidden.as_file().lock();
                // Another run may have started, and removed it, just before the lock.
                if hidden.path().try_exists()? {
                    break hidden;
                }
            };
            let (file, hidden) = hidden.into_parts();
            let file = Arc::new(file);
            let writer = match self.parquet.clone() {
                Some((compression, threads)) => {
                    FormatWriter::Parquet(ParquetWriter::new(file.clone(), columns.into(), compression, threads)?)
                }
                None => FormatWriter::Arrow(FileWriter::try_new_buffered(file.clone(), &columns)?.into()),
            };
            Ok(Unfinished { writer, file, hidden })
        };
        begin().map_err(|error| unwritable(&self.folder, error))
    }

    /// Completes a set of files, and then names them: `NAME.parquet`, `NAME.2.parquet` and so on. In a directory the
    /// name is the time, so that sets sort in their order.
    pub(super) fn finish(&mut self, files: Vec<Unfinished>) -> Result<(), Error> {
        if files.is_empty() {
            return Ok(());
        }
        let files = files.into_iter().map(Unfinished::complete).collect::<Result<Vec<_>, _>>()?;
        let extension = if self.parquet.is_some() { FileFormat::Parquet } else { FileFormat::Arrow }.name();
        let first = self.file.clone().unwrap_or_else(|| {
            self.names = 0;
            self.folder.join(format!("{}.{extension}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S.%6fZ")))
        });
        for (_lock, mut hidden) in files {
            let path = loop {
                self.names += 1;
                let path = if self.names == 1 {
                    first.clone()
                } else {
                    first.with_extension(format!("{}.{extension}", self.names))
                };
                match hidden.persist_noclobber(&path) {
                    Ok(()) => break path,
                    Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => hidden = refused.path,
                    Err(refused) => return Err(unwritable(&path, refused.error)),
                }
            };
            if let Some(asked) = self.file.as_ref().filter(|&asked| *asked != path) {
                tracing::warn!("{} is taken, so further rows are in {}", asked.display(), path.display());
            }
        }
        self.set = new_set();
        folders::sync(&self.folder).map_err(|error| unwritable(&first, error))
    }
}

impl Unfinished {
    pub(super) fn write(&mut self, rows: &RecordBatch) -> Result<(), Error> {
        let written = match &mut self.writer {
            FormatWriter::Parquet(writer) => writer.write(rows).map_err(io::Error::other),
            FormatWriter::Arrow(writer) => writer.write(rows).map_err(io::Error::other),
        };
        written.map_err(|error| unwritable(&self.hidden, error))
    }

    /// The memory that its rows take until [`Self::end_row_group`].
    pub(super) fn memory(&self) -> usize {
        if let FormatWriter::Parquet(writer) = &self.writer { writer.memory() } else { 0 }
    }

    pub(super) fn end_row_group(&mut self) -> Result<(), Error> {
        let FormatWriter::Parquet(writer) = &mut self.writer else { return Ok(()) };
        writer.end_row_group().map_err(|error| unwritable(&self.hidden, error))
    }

    /// About the size that the file would have if it were finished now.
    pub(super) fn size(&self) -> usize {
        match &self.writer {
            FormatWriter::Parquet(writer) => writer.size(),
            FormatWriter::Arrow(writer) => {
                writer.get_ref().buffer().len() + self.file.metadata().map_or(0, |file| file.len() as usize)
            }
        }
    }

    /// Writes the footer, and syncs the file.
    fn complete(self) -> Result<(Arc<File>, TempPath), Error> {
        let Self { writer, file, hidden } = self;
        let completed = match writer {
            FormatWriter::Parquet(writer) => writer.finish().map_err(io::Error::other),
            FormatWriter::Arrow(mut writer) => writer.finish().map_err(io::Error::other),
        };
        completed.and_then(|()| file.sync_all()).map_err(|error| unwritable(&hidden, error))?;
        Ok((file, hidden))
    }
}

fn new_set() -> String {
    format!("{:032x}", fastrand::u128(..) ^ jiff::Timestamp::now().as_nanosecond().cast_unsigned())
}

/// The records in these were never acknowledged. One that cannot be removed does no harm.
fn remove_abandoned(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let is_ours =
            name.to_str().is_some_and(|name| name.starts_with(HIDDEN_PREFIX) && name.ends_with(HIDDEN_SUFFIX));
        if is_ours
            && let Ok(file) = File::open(&path)
            && file.try_lock().is_ok()
        {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn unwritable(path: &Path, why: impl Display) -> Error {
    Error::failed(format_args!("cannot write {}: {why}", path.display()))
}
