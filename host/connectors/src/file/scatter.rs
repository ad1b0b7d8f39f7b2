//! Writes each record to a file that is named after it.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use schemaduct_mapping::{Interpolation, Runner};
use schemaduct_pipeline::{
    AnyDestination, Connector, ConnectorContext, Destination, Flush, Pending, Preparer, Refusal, Upstream,
};
use schemaduct_sdk::settings::{Check, NodeKind, Parameter, Reader, Setting};
use schemaduct_sdk::{Batch, Error, Rendered, Row, RowError, Status, Usage, settings};

use super::appender::{self, Appender};
use super::names;
use crate::framing::{Joiner, Strictness};
use crate::{Format, Framing, RecordFormat};

/// How many files are remembered as checked. Forgetting one only costs another check.
const MAX_CHECKED: usize = 1 << 16;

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
        /// Whether a record fails if it would not be read back the same, as for `builtin:file`.
        pub strict: bool => "strict" = "true",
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

struct Writer {
    settings: FilesDestination,
    runner: Runner,
    strictness: Strictness,
    is_private: bool,
    /// The files that are known to end with a whole record.
    checked: HashSet<PathBuf>,
    /// The canonical paths of the files that the pipeline reads.
    inputs: HashSet<PathBuf>,
    /// The rows that are not written yet, each with its path, or the reason that it has none. A row waits here only
    /// behind one that has no path.
    queue: VecDeque<Result<(PathBuf, Vec<u8>), String>>,
    /// How many rows have left the queue.
    rows: u64,
    needs_sync: bool,
    unsynced: HashSet<PathBuf>,
}

impl Connector for FilesDestination {
    type Open = AnyDestination;

    const NAME: &str = "files";
    const SUMMARY: &str = "Writes each record to a file whose path is made from it.";

    fn usage(&self) -> Usage {
        self.path.text.add_usage(self.format.usage())
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        upstream.without_headers()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        let writer = Writer {
            settings: self.clone(),
            runner: Runner::default(),
            strictness: Strictness {
                is_strict: self.strict && self.format.format != Format::Template,
                is_decoded: context.is_decoded,
            },
            is_private: context.is_private,
            checked: HashSet::new(),
            inputs: context.inputs.iter().filter_map(|input| input.canonicalize().ok()).collect(),
            unsynced: HashSet::new(),
            needs_sync: context.needs_sync,
            queue: VecDeque::new(),
            rows: 0,
        };
        Ok(writer.erase())
    }
}

impl Destination for Writer {
    type Prepared = Rendered;

    fn preparer(&self) -> Preparer<Rendered> {
        Joiner::new(self.settings.format.clone(), self.settings.framing, self.strictness).preparer()
    }

    /// Paths are made here, where batches come in order, since a counter in them must follow that.
    fn write(&mut self, batch: &Batch, rendered: &mut Rendered) -> Result<(), Error> {
        let live = batch.rows().zip(rendered.rows()).filter(|(row, _)| row.status() == Status::Live);
        let rows = live.map(|(row, bytes)| match self.path(row) {
            Ok(path) => Ok(Ok((path, bytes.to_vec()))),
            Err(RowError::Record(why)) => Ok(Err(format!("`path`: {why}"))),
            Err(RowError::Call(error)) => Err(error),
        });
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        self.queue.extend(rows);
        self.write_queue().inspect_err(|_| self.queue.clear())
    }

    fn flush(&mut self, _: Flush) -> Result<Pending, Error> {
        self.write_queue()?;
        self.sync()?;
        let refusal = self.queue.pop_front().and_then(Result::err).map(|reason| Refusal { row: self.rows, reason });
        self.rows += u64::from(refusal.is_some());
        Ok(Pending { writes: 0, refusal })
    }

    fn may_refuse(&self) -> bool {
        true
    }
}

impl Writer {
    /// Writes the rows up to the first that has no path.
    fn write_queue(&mut self) -> Result<(), Error> {
        let FilesDestination { framing, replace, .. } = self.settings;
        let holds_one = framing == Some(Framing::Whole) && self.strictness.is_strict;
        while let Some(Ok((path, mut bytes))) = self.queue.pop_front_if(|row| row.is_ok()) {
            if holds_one && !replace && path.is_file() {
                self.queue.push_front(Err(format!("{path:?}: {}", super::destination::SECOND_MESSAGE)));
                break;
            }
            let mut rows = 1;
            while !replace
                && !holds_one
                && let Some(Ok((_, more))) =
                    self.queue.pop_front_if(|row| matches!(row, Ok((next, _)) if *next == path))
            {
                bytes.extend(more);
                rows += 1;
            }
            self.write_file(&path, &bytes).map_err(|error| unwritable(&path, &error))?;
            self.rows += rows;
        }
        Ok(())
    }

    fn path(&mut self, row: Row<'_>) -> Result<PathBuf, RowError> {
        let mut text = Vec::new();
        self.runner.interpolate(&self.settings.path.text, row, &mut text)?;
        let path = PathBuf::from(String::from_utf8(text).map_err(|_| RowError::record("it is not UTF-8"))?);
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(RowError::record(format_args!("{path:?} has `..`, which could lead anywhere")));
        }
        if path.is_absolute() && !self.settings.path.may_be_absolute {
            return Err(RowError::record(format_args!(
                "{path:?} could lead anywhere; to allow that, begin the setting with `/`"
            )));
        }
        names::check_destination(&path, self.settings.framing, &self.settings.format).map_err(RowError::record)?;
        Ok(path)
    }

    fn write_file(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if !self.inputs.is_empty() && path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            return Err(io::Error::other("the pipeline reads this file"));
        }
        let file = appender::open(path, self.is_private)?;
        let metadata = file.metadata()?;
        let mut appender = Appender::new(file, path, self.settings.framing);
        if self.checked.len() == MAX_CHECKED {
            self.checked.clear();
        }
        if metadata.is_file() && metadata.len() > 0 {
            if self.settings.replace {
                appender.file().set_len(0)?;
            } else if self.checked.insert(path.into()) {
                appender.mend(path, None)?;
            }
        }
        appender.append(bytes)?;
        appender.close()?;
        // A device or a pipe has nothing to sync.
        if self.needs_sync && metadata.is_file() {
            self.unsynced.insert(path.into());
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
