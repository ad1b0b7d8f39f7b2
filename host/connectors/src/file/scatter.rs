//! Writes each record to a file that is named after it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use schemaduct_mapping::{Interpolation, Runner};
use schemaduct_pipeline::{Connector, ConnectorContext, Destination, Formatter};
use schemaduct_sdk::settings::{Check, NodeKind, Parameter, Reader, Setting};
use schemaduct_sdk::{Batch, Error, Rendered, Row, RowError, Status, Usage, settings};

use crate::framing::Joiner;
use crate::{Framing, RecordFormat};

/// How many files are remembered for a source that may ask for them to be synced.
const MOST_UNSYNCED: usize = 1 << 14;

settings! {
    /// The settings of the destination `files`.
    #[derive(Clone)]
    pub struct FilesDestination {
        /// The file of each record, with `${! query }` in Bloblang. It is created if need be, and so are its folders.
        /// Since records have a say in it, it cannot have `..`, and is absolute only if it is written with a leading `/`.
        pub path: RecordPath => "path",
        /// How messages are told apart, as for `builtin:file`, except for `avro`.
        pub framing: Option<Framing> => "framing",
        /// Whether each record replaces its file, instead of being appended.
        pub replace: bool => "replace" = "false",
        /// What to write for a record.
        pub format: RecordFormat => "",
    }

    fn check(&self, check: &mut Check) {
        if self.framing == Some(Framing::Avro) {
            check.fault("framing", "an `avro` container needs a fixed path");
        }
    }
}

/// A path that is made from each record.
#[derive(Clone)]
pub struct RecordPath {
    text: Interpolation,
    may_be_absolute: bool,
}

struct Scatter {
    settings: FilesDestination,
    runner: Runner,
    /// The canonical paths of the files that the pipeline reads.
    inputs: HashSet<PathBuf>,
    unsynced: HashSet<PathBuf>,
    writes: u64,
    /// Once a sync has failed, no later one can vouch for the writes before it.
    failed_sync: Option<Error>,
}

impl Connector for FilesDestination {
    type Open = dyn Destination;

    const NAME: &str = "files";
    const SUMMARY: &str = "Writes each record to a file whose path is made from it.";

    fn usage(&self) -> Usage {
        if self.format.usage() == Usage::NONE { self.path.text.usage() } else { Usage::TREES }
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn Destination>, Error> {
        Ok(Box::new(Scatter {
            settings: self.clone(),
            runner: Runner::default(),
            inputs: context.inputs.iter().filter_map(|input| input.canonicalize().ok()).collect(),
            unsynced: HashSet::new(),
            writes: 0,
            failed_sync: None,
        }))
    }
}

impl Destination for Scatter {
    fn formatter(&self) -> Box<dyn Formatter> {
        Box::new(Joiner::new(self.settings.format.clone(), self.settings.framing))
    }

    /// Paths are made here, where batches come in order, since a counter in them must follow that.
    fn write(&mut self, batch: &Batch, rendered: &Rendered) -> Result<(), Error> {
        let mut open: Option<(PathBuf, BufWriter<File>)> = None;
        for (row, bytes) in batch.rows().zip(rendered.rows()).filter(|(row, _)| row.status() == Status::Live) {
            let path = self.path(row)?;
            let (path, mut file) = match open.take() {
                Some(same) if same.0 == path && !self.settings.replace => same,
                other => {
                    other.map_or(Ok(()), |other| self.finish(other))?;
                    let file = self.create(&path).map_err(|error| unwritable(&path, &error))?;
                    (path, BufWriter::new(file))
                }
            };
            file.write_all(bytes).map_err(|error| unwritable(&path, &error))?;
            open = Some((path, file));
        }
        open.map_or(Ok(()), |last| self.finish(last))?;
        self.writes += 1;
        Ok(())
    }

    fn durable_writes(&mut self, _: bool) -> Result<u64, Error> {
        let synced = self.sync();
        self.failed_sync = self.failed_sync.take().or(synced.err());
        self.failed_sync.clone().map_or(Ok(self.writes), Err)
    }
}

impl Scatter {
    fn path(&mut self, row: Row<'_>) -> Result<PathBuf, Error> {
        let refusal = |why: &str| {
            Error::failed(format_args!("`path` at position {}: {why}", String::from_utf8_lossy(&row.position())))
        };
        let mut text = Vec::new();
        self.runner.interpolate(&self.settings.path.text, row, &mut text).map_err(|error| match error {
            RowError::Record(why) => refusal(&why),
            RowError::Call(error) => error,
        })?;
        let path = PathBuf::from(String::from_utf8(text).map_err(|_| refusal("it is not UTF-8"))?);
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(refusal(&format!("{path:?} has `..`, which could lead anywhere")));
        }
        if path.is_absolute() && !self.settings.path.may_be_absolute {
            return Err(refusal(&format!("{path:?} could lead anywhere; to allow that, begin the setting with `/`")));
        }
        Ok(path)
    }

    fn create(&self, path: &Path) -> io::Result<File> {
        if !self.inputs.is_empty() && path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            return Err(io::Error::other("the pipeline reads this file"));
        }
        path.parent().map_or(Ok(()), super::folders::create)?;
        let replace = self.settings.replace;
        File::options().write(true).create(true).append(!replace).truncate(replace).open(path)
    }

    fn finish(&mut self, (path, mut file): (PathBuf, BufWriter<File>)) -> Result<(), Error> {
        file.flush().map_err(|error| unwritable(&path, &error))?;
        // A device or a pipe has nothing to sync.
        if file.get_ref().metadata().map_err(|error| unwritable(&path, &error))?.is_file() {
            self.unsynced.insert(path);
        }
        if self.unsynced.len() >= MOST_UNSYNCED {
            self.durable_writes(true)?;
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<(), Error> {
        let files = std::mem::take(&mut self.unsynced);
        // Syncing a new file does not make its name durable.
        let folders: HashSet<_> = files.iter().filter_map(|file| Some(Path::new(".").join(file.parent()?))).collect();
        files.iter().chain(&folders).try_for_each(|path| match File::open(path).and_then(|file| file.sync_data()) {
            // Whoever waits for the files may have taken this one already.
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(path, &error)),
            _ => Ok(()),
        })
    }
}

impl Setting for RecordPath {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let written = reader.get(key).map(|node| &node.kind);
        let may_be_absolute = matches!(written, Some(NodeKind::Text(text)) if text.starts_with('/'));
        Some(Self { text: Interpolation::read(reader, key, default)?, may_be_absolute })
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        Interpolation::describe(parameter, parameters);
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    super::destination::unwritable(&format!("{path:?}"), error)
}
