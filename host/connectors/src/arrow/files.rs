//! Writes a file under a hidden name, and gives it its own only once it is complete and durable.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arrow_ipc::writer::FileWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use schemaduct_arrow::{RecordBatch, SchemaRef};
use schemaduct_registry_client::SchemaId;
use schemaduct_sdk::Error;
use tempfile::NamedTempFile;

use super::routes::Kind;
use super::{ArrowDestination, FileFormat, MESSAGE, ParquetCompression, SCHEMA_ID, VERSION};
use crate::file::folders;

/// Query engines pass over names that begin with a dot.
const HIDDEN_PREFIX: &str = ".schemaduct-";
const HIDDEN_SUFFIX: &str = ".unfinished";

/// Where the files go.
pub(super) struct Target {
    folder: PathBuf,
    /// `None` for a directory.
    file: Option<PathBuf>,
    format: FileFormat,
    compression: Compression,
    finished: usize,
}

/// A file that is being written. It is removed if it is dropped, and its lock tells others that it is not abandoned.
pub(super) struct Unfinished {
    writer: Writer,
    hidden: NamedTempFile,
}

enum Writer {
    Parquet(Box<ArrowWriter<File>>),
    Arrow(Box<FileWriter<BufWriter<File>>>),
}

impl Target {
    /// Makes the folder, and removes what killed runs have left in it.
    pub(super) fn open(settings: &ArrowDestination) -> Result<Self, Error> {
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
        Ok(Self { folder, file, format: settings.file_format(), compression, finished: 0 })
    }

    pub(super) fn is_directory(&self) -> bool {
        self.file.is_none()
    }

    pub(super) fn begin(&self, kind: &Kind, columns: &SchemaRef) -> Result<Unfinished, Error> {
        let id = kind.id.map(|id| match id {
            SchemaId::Id(id) => id.to_string(),
            SchemaId::Guid(guid) => guid.to_string(),
        });
        let entries = [(VERSION.0, Some(VERSION.1.into())), (SCHEMA_ID, id), (MESSAGE, kind.message.clone())];
        let metadata: HashMap<String, String> =
            entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        let schema = columns.as_ref().clone().with_metadata(metadata);
        let begin = || -> Result<_, Box<dyn std::error::Error>> {
            let mut name = tempfile::Builder::new();
            name.prefix(HIDDEN_PREFIX).suffix(HIDDEN_SUFFIX).permissions(Permissions::from_mode(0o666));
            let hidden = loop {
                let hidden = name.tempfile_in(&self.folder)?;
                // On a file system without locks nothing is taken for abandoned either.
                _ = hidden.as_file().lock();
                // Another run may have started, and removed it, just before the lock.
                if hidden.path().try_exists()? {
                    break hidden;
                }
            };
            let file = hidden.as_file().try_clone()?;
            let writer = match self.format {
                FileFormat::Parquet => {
                    let properties = WriterProperties::builder().set_compression(self.compression).build();
                    Writer::Parquet(ArrowWriter::try_new(file, schema.into(), Some(properties))?.into())
                }
                FileFormat::Arrow => Writer::Arrow(FileWriter::try_new_buffered(file, &schema)?.into()),
            };
            Ok(Unfinished { writer, hidden })
        };
        begin().map_err(|error| unwritable(&self.folder, error))
    }

    pub(super) fn finish(&mut self, Unfinished { writer, mut hidden }: Unfinished) -> Result<(), Error> {
        let completed = match writer {
            Writer::Parquet(writer) => writer.close().map(drop).map_err(io::Error::other),
            Writer::Arrow(mut writer) => writer.finish().map_err(io::Error::other),
        };
        completed.and_then(|()| hidden.as_file().sync_all()).map_err(|error| unwritable(hidden.path(), error))?;
        let path = loop {
            let path = self.next_name();
            match hidden.persist_noclobber(&path) {
                Ok(_) => break path,
                Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => hidden = refused.file,
                Err(refused) => return Err(unwritable(&path, refused.error)),
            }
        };
        if let Some(asked) = self.file.as_ref().filter(|&asked| *asked != path) {
            tracing::warn!("{} is taken, so further rows are in {}", asked.display(), path.display());
        }
        folders::sync(&self.folder).map_err(|error| unwritable(&path, error))
    }

    /// In a directory, names sort by the time at which their files were finished.
    fn next_name(&mut self) -> PathBuf {
        self.finished += 1;
        let extension = self.format.name();
        match &self.file {
            Some(file) if self.finished == 1 => file.clone(),
            Some(file) => file.with_extension(format!("{}.{extension}", self.finished)),
            None => self.folder.join(format!("{}.{extension}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S.%6fZ"))),
        }
    }
}

impl Unfinished {
    /// Adds rows, and writes a row group once those in memory take `row_group_bytes`.
    pub(super) fn write(&mut self, rows: &RecordBatch, row_group_bytes: usize) -> Result<(), Error> {
        let written = match &mut self.writer {
            Writer::Parquet(writer) => writer
                .write(rows)
                .and_then(|()| if writer.memory_size() >= row_group_bytes { writer.flush() } else { Ok(()) })
                .map_err(io::Error::other),
            Writer::Arrow(writer) => writer.write(rows).map_err(io::Error::other),
        };
        written.map_err(|error| unwritable(self.hidden.path(), error))
    }

    /// About the size that the file would have if it were finished now.
    pub(super) fn size(&self) -> usize {
        match &self.writer {
            Writer::Parquet(writer) => writer.bytes_written() + writer.in_progress_size(),
            Writer::Arrow(writer) => {
                let buffered = writer.get_ref();
                buffered.buffer().len() + buffered.get_ref().metadata().map_or(0, |file| file.len() as usize)
            }
        }
    }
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
