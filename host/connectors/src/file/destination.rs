//! Writes records to a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemaduct_pipeline::{Connector, ConnectorContext, Destination, Formatter};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Error, Rendered, Usage, settings};

use super::container::{Container, ContainerSettings};
use super::is_standard_stream;
use crate::framing::Joiner;
use crate::{Framing, RecordFormat};

/// How often the file is synced for a source that waits to hear of it.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

settings! {
    /// The settings of the destination `builtin:file`.
    #[derive(Clone, Debug)]
    pub struct FileDestination {
        /// The file to append to, or `-` for standard output. It is created if need be, and so are its folders.
        pub path: PathBuf => "path",
        /// How messages are told apart, as for the source. The default is `lines`, except that a payload with a
        /// newline in it then fails its record.
        pub framing: Option<Framing> => "framing",
        /// What to write for a record.
        pub format: RecordFormat => "",
        /// How to write an `avro` container.
        pub container: ContainerSettings => "",
    }

    fn check(&self, check: &mut Check) {
        self.container.check_with(self.framing, &self.format, check);
    }
}

struct Writer {
    file: File,
    name: String,
    is_stdout: bool,
    is_regular: bool,
    joiner: Joiner,
    container: Option<Container>,
    writes: u64,
    synced_writes: u64,
    synced_at: Instant,
}

impl Connector for FileDestination {
    type Open = dyn Destination;

    const NAME: &str = "file";
    const SUMMARY: &str = "Appends records to a file or writes them to standard output.";

    fn usage(&self) -> Usage {
        self.format.usage()
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<dyn Destination>, Error> {
        let is_stdout = is_standard_stream(&self.path);
        let name = if is_stdout { "standard output".into() } else { self.path.display().to_string() };
        let container = (self.framing == Some(Framing::Avro)).then(|| Container::new(&self.container));
        let mut container = container.transpose()?;
        let file = open(&self.path).map_err(|error| unwritable(&name, &error))?;
        if let Some(container) = &mut container {
            container.attach(&file, &self.path).map_err(|error| unwritable(&name, &error))?;
        }
        Ok(Box::new(Writer {
            is_regular: file.metadata().map_err(|error| unwritable(&name, &error))?.is_file(),
            file,
            name,
            is_stdout,
            joiner: Joiner::new(self.format.clone(), self.framing),
            container,
            writes: 0,
            synced_writes: 0,
            synced_at: Instant::now(),
        }))
    }
}

impl Destination for Writer {
    fn formatter(&self) -> Box<dyn Formatter> {
        self.container.as_ref().map_or_else(|| Box::new(self.joiner.clone()) as _, Container::formatter)
    }

    fn write(&mut self, batch: &Batch, rendered: &Rendered) -> Result<(), Error> {
        let bytes = self.container.as_mut().map_or(rendered.bytes(), |container| container.blocks(batch, rendered));
        // A pipe takes a large write in pieces, which those of another pipeline must not come between.
        let _alone = self.is_stdout.then(|| io::stdout().lock());
        self.writes += 1;
        self.file.write_all(bytes).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe if self.is_stdout => Error::cancelled("standard output is closed"),
            _ => unwritable(&self.name, &error),
        })
    }

    fn durable_writes(&mut self, all: bool) -> Result<u64, Error> {
        if !self.is_regular {
            return Ok(self.writes);
        }
        if self.synced_writes < self.writes && (all || self.synced_at.elapsed() >= SYNC_INTERVAL) {
            self.file.sync_data().map_err(|error| unwritable(&self.name, &error))?;
            (self.synced_writes, self.synced_at) = (self.writes, Instant::now());
        }
        Ok(self.synced_writes)
    }
}

fn open(path: &Path) -> io::Result<File> {
    if is_standard_stream(path) {
        // Not through `Stdout`, which would search each batch for its last line break and write it in two.
        return io::stdout().as_fd().try_clone_to_owned().map(File::from);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().append(true).create(true).open(path)
}

pub(super) fn unwritable(name: &str, error: &io::Error) -> Error {
    Error::failed(format_args!("cannot write {name}: {error}"))
}
