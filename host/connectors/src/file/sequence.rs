//! Reads several files, one after the other.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemaduct_pipeline::{Connector, ConnectorContext, Progress, RecordSource};
use schemaduct_sdk::registry::UnionForm;
use schemaduct_sdk::settings::{Check, LimitSettings, NonEmpty};
use schemaduct_sdk::{Batch, Error, Form, Part, settings};

use super::FileSource;
use super::reader::Reader;
use crate::{Framing, Records};

settings! {
    /// The settings of the source `files`.
    #[derive(Clone, Debug)]
    pub struct FilesSource {
        /// The files, or patterns for them with `*`, `**`, `?` and `[a-z]`. Each must match a file.
        pub paths: NonEmpty<String> => "paths",
        /// How messages are told apart, as for `builtin:file`.
        pub framing: Framing => "framing" = "lines",
        /// For `avro`: the JSON form of the values of unions.
        pub unions: UnionForm => "unions" = "auto",
        /// For `avro`: whether the logical types of Kafka Connect and Debezium are real dates, times and decimals, and not the numbers
        /// and bytes that they are stored as.
        pub connect_types: bool => "connectTypes" = "true",
        /// Bounds on a message.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        self.single(PathBuf::new()).check(check);
    }
}

struct Sequence {
    settings: FilesSource,
    form: Form,
    current: Box<dyn RecordSource>,
    waiting: VecDeque<PathBuf>,
}

impl Connector for FilesSource {
    type Open = dyn RecordSource;

    const NAME: &str = "files";
    const SUMMARY: &str = "Reads the files that match some patterns, one after the other, and ends.";
    const DESCRIPTION: &str = "Each record has the metadata entries `path`, `mod_time` and `mod_time_unix`.";

    fn files(&self) -> Vec<PathBuf> {
        self.paths.iter().flat_map(|pattern| matches(pattern).unwrap_or_else(|_| vec![pattern.into()])).collect()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        let matched = self.paths.iter().map(|pattern| matches(pattern)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = HashSet::new();
        let mut waiting: VecDeque<_> = matched.into_iter().flatten().filter(|path| seen.insert(path.clone())).collect();
        let form = context.plugin.form(&Part::After.into());
        let current = self.reader(waiting.pop_front().unwrap_or_default(), form)?;
        Ok(Box::new(Sequence { settings: self.clone(), form, current, waiting }))
    }
}

impl FilesSource {
    fn single(&self, path: PathBuf) -> FileSource {
        FileSource {
            path,
            framing: self.framing,
            records: Records::Lines,
            follow: false,
            unions: self.unions,
            connect_types: self.connect_types,
            limits: self.limits,
        }
    }

    fn reader(&self, path: PathBuf, form: Form) -> Result<Box<dyn RecordSource>, Error> {
        let mut metadata = BTreeMap::from([("path".into(), path.display().to_string())]);
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        if let Some(time) = modified.and_then(|time| Timestamp::try_from(time).ok()) {
            metadata.insert("mod_time".into(), format!("{time:.0}"));
            metadata.insert("mod_time_unix".into(), time.as_second().to_string());
        }
        Ok(Box::new(Reader::open(&self.single(path), metadata, form)?))
    }
}

impl RecordSource for Sequence {
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let progress = self.current.read(batch, budget)?;
        let Some(path) = self.waiting.pop_front_if(|_| progress == Progress::Ended) else { return Ok(progress) };
        self.current = self.settings.reader(path, self.form)?;
        Ok(Progress::More)
    }

    fn stop(&mut self) -> Progress {
        self.current.stop()
    }

    fn unit(&self) -> &'static str {
        self.current.unit()
    }
}

/// The files of a pattern in the order of their names, or the file that has the pattern for a name.
fn matches(pattern: &str) -> Result<Vec<PathBuf>, Error> {
    if Path::new(pattern).exists() {
        return Ok(vec![pattern.into()]);
    }
    let paths = glob::glob(pattern).map_err(|error| Error::config(format_args!("`{pattern}`: {error}")))?;
    let mut files = paths.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?;
    files.retain(|path| !path.is_dir());
    if files.is_empty() { Err(Error::failed(format_args!("no file matches {pattern}"))) } else { Ok(files) }
}
