//! Writes records to a file.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemaduct_pipeline::{
    AnyDestination, Connector, ConnectorContext, Destination, Flush, Pending, Preparer, Refusal, Upstream,
};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Error, Form, Part, Rendered, Status, Usage, settings};

use super::appender::{self, Appender};
use super::container::{Container, ContainerSettings};
use super::{failure, is_same_file, is_standard_stream, names};
use crate::framing::{Joiner, Strictness};
use crate::{Format, Framing, RecordFormat};

/// How often the file is synced for a source that waits to hear of it.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
pub(super) const SECOND_MESSAGE: &str = "a `whole` file is one message, and this one has it already; \
    `framing: length-prefixed` keeps every payload; so does `copy --envelope`";

settings! {
    /// The settings of the destination `builtin:file`.
    #[derive(Clone, Debug)]
    pub struct FileDestination {
        /// The file to append to, or `-` for standard output. It is created if need be, and so are its folders. One
        /// that is named `.gz` or `.zst` is compressed.
        pub path: PathBuf => "path",
        /// How messages are told apart, as for the source. The default is `lines`.
        pub framing: Option<Framing> => "framing",
        /// Whether a record fails if it would not be read back the same. Standard output, pipes and templates are
        /// never strict.
        pub strict: bool => "strict" = "true",
        /// What to write for a record.
        pub format: RecordFormat => "",
        /// How to write an `avro` container.
        pub container: ContainerSettings => "",
    }

    fn check(&self, check: &mut Check) {
        self.container.check_with(self.framing, &self.format, check);
        if let Err(fault) = names::check_destination(&self.path, self.framing, &self.format) {
            check.fault("path", fault);
        }
    }
}

struct Writer {
    settings: FileDestination,
    name: String,
    is_stdout: bool,
    is_private: bool,
    /// Whether nothing was at the path before.
    is_created: bool,
    strictness: Strictness,
    /// Only a regular file is synced, and only for a source that waits to hear of it.
    needs_sync: bool,
    /// The file as it was opened, if it is a regular one that has a name, and so can be rotated or deleted.
    opened: Option<Metadata>,
    journal: Option<PathBuf>,
    appender: Appender,
    container: Option<Container>,
    single: Option<Single>,
    unsynced_writes: usize,
    synced_at: Instant,
    has_failed_write: bool,
}

/// Lets one message into a `whole` file, and refuses the others.
struct Single {
    has_message: bool,
    /// How many live rows have come, and how many of those are written or refused.
    rows: u64,
    resolved: u64,
}

impl Connector for FileDestination {
    type Open = AnyDestination;

    const NAME: &str = "file";
    const SUMMARY: &str = "Appends records to a file or writes them to standard output.";

    fn usage(&self) -> Usage {
        match self.framing {
            // JSON text would lose the types of decoded values.
            Some(Framing::Avro) => Usage::NONE.reads(&Part::After.into(), Form::Tree),
            _ => self.format.usage(),
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        upstream.without_headers()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        let is_stdout = is_standard_stream(&self.path);
        let name = if is_stdout { "standard output".into() } else { self.path.display().to_string() };
        let container = (self.framing == Some(Framing::Avro)).then(|| Container::new(&self.container)).transpose()?;
        let is_created = !is_stdout && self.path.symlink_metadata().is_err();
        let (file, metadata) = open(&self.path, context.is_private).map_err(|error| unwritable(&name, &error))?;
        // Names have been compared at load, but the shell or a hard link can lead to the same file too.
        let is_read = |input: &&Path| input_metadata(input).is_ok_and(|input| is_same_file(&input, &metadata));
        if metadata.is_file() && context.inputs.iter().any(is_read) {
            return Err(Error::config(format_args!("{name} is a file that the pipeline reads, so it would never end")));
        }
        let is_stored = metadata.is_file() && !is_stdout;
        let is_strict = self.strict && is_stored && self.format.format != Format::Template;
        let single = Single { has_message: metadata.len() > 0, rows: 0, resolved: 0 };
        let mut writer = Writer {
            settings: self.clone(),
            name,
            is_stdout,
            is_private: context.is_private,
            is_created,
            strictness: Strictness { is_strict, is_decoded: context.is_decoded },
            needs_sync: metadata.is_file() && context.needs_sync,
            opened: None,
            journal: context.state.as_ref().filter(|_| is_stored).map(|state| state.claim("journal")).transpose()?,
            appender: Appender::new(file, &self.path, self.framing),
            container,
            single: (is_strict && self.framing == Some(Framing::Whole)).then_some(single),
            unsynced_writes: 0,
            synced_at: Instant::now(),
            has_failed_write: false,
        };
        writer.attach(metadata).map_err(|error| unwritable(&writer.name, &error))?;
        Ok(writer.erase())
    }
}

impl Destination for Writer {
    type Prepared = Rendered;

    fn preparer(&self) -> Preparer<Rendered> {
        match &self.container {
            Some(container) => container.preparer(self.strictness),
            None => Joiner::new(self.settings.format.clone(), self.settings.framing, self.strictness).preparer(),
        }
    }

    fn write(&mut self, batch: &Batch, rendered: &mut Rendered) -> Result<(), Error> {
        if self.is_rotated() {
            self.sync()?;
            self.reopen().map_err(|error| unwritable(&self.name, &error))?;
        }
        let bytes = match (&mut self.container, &mut self.single) {
            (Some(container), _) => container.blocks(batch, rendered),
            (_, Some(single)) => single.admit(batch, rendered),
            _ => rendered.bytes(),
        };
        // A pipe takes a large write in pieces, which those of another pipeline must not come between.
        let _alone = self.is_stdout.then(|| io::stdout().lock());
        self.unsynced_writes += usize::from(self.needs_sync);
        let written = self.appender.append(bytes);
        self.has_failed_write |= written.is_err();
        written.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe if self.is_stdout => Error::cancelled("standard output is closed"),
            _ => unwritable(&self.name, &error),
        })
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        let refusal = self.single.as_mut().and_then(Single::refusal);
        if flush == Flush::All || refusal.is_some() || self.synced_at.elapsed() >= SYNC_INTERVAL {
            self.sync()?;
        }
        Ok(Pending { writes: self.unsynced_writes, refusal })
    }

    fn may_refuse(&self) -> bool {
        self.single.is_some()
    }

    fn close(&mut self) -> Result<(), Error> {
        // After a failed write the journal is kept, in case the torn record could not be removed.
        if self.has_failed_write {
            return Ok(());
        }
        self.appender.close().map_err(|error| unwritable(&self.name, &error))?;
        // A container that never learnt its schema has no header, and no reader would take the empty file.
        let lacks_header = self.container.as_ref().is_some_and(|container| !container.has_header());
        if lacks_header && self.is_created && !self.is_rotated() {
            fs::remove_file(&self.settings.path).map_err(|error| unwritable(&self.name, &error))?;
        }
        Ok(())
    }
}

impl Writer {
    /// Readies a file that has just been opened.
    fn attach(&mut self, metadata: Metadata) -> io::Result<()> {
        let (path, is_stored) = (&self.settings.path, metadata.is_file() && !self.is_stdout);
        self.opened = (is_stored && metadata.nlink() > 0).then_some(metadata);
        if is_stored {
            self.appender.mend(path, self.journal.as_deref())?;
        }
        self.container.as_mut().map_or(Ok(()), |container| container.attach(self.appender.file(), path))
    }

    /// Whether the path no longer leads to the open file, or that is a container which has lost its header.
    fn is_rotated(&self) -> bool {
        let has_header = self.container.as_ref().is_some_and(Container::has_header);
        self.opened.as_ref().is_some_and(|opened| match fs::metadata(&self.settings.path) {
            Ok(now) => !is_same_file(opened, &now) || (has_header && now.len() == 0),
            Err(error) => error.kind() == ErrorKind::NotFound,
        })
    }

    fn reopen(&mut self) -> io::Result<()> {
        tracing::info!("{} was rotated or removed; opening it again", self.name);
        let FileDestination { path, framing, .. } = &self.settings;
        let (file, metadata) = open(path, self.is_private)?;
        self.appender = Appender::new(file, path, *framing);
        self.attach(metadata)
    }

    fn sync(&mut self) -> Result<(), Error> {
        if self.unsynced_writes == 0 {
            return Ok(());
        }
        let file = self.appender.file();
        let synced = file.sync_data().and_then(|()| file.metadata());
        if synced.map_err(|error| unwritable(&self.name, &error))?.nlink() == 0 && self.opened.is_some() {
            // Its latest records may have gone with it. A restart writes them again.
            return Err(Error::transient(format_args!("{} was deleted", self.name)));
        }
        (self.unsynced_writes, self.synced_at) = (0, Instant::now());
        Ok(())
    }
}

impl Single {
    /// What to write of `batch`.
    fn admit<'a>(&mut self, batch: &Batch, rendered: &'a Rendered) -> &'a [u8] {
        let mut message: &[u8] = &[];
        for (_, bytes) in batch.rows().zip(rendered.rows()).filter(|(row, _)| row.status() == Status::Live) {
            if !std::mem::replace(&mut self.has_message, true) {
                (message, self.resolved) = (bytes, 1);
            }
            self.rows += 1;
        }
        message
    }

    fn refusal(&mut self) -> Option<Refusal> {
        let row = (self.resolved < self.rows).then_some(self.resolved)?;
        self.resolved += 1;
        Some(Refusal { row, reason: SECOND_MESSAGE.into() })
    }
}

fn open(path: &Path, is_private: bool) -> io::Result<(File, Metadata)> {
    let file = if is_standard_stream(path) {
        // Not through `Stdout`, which would search each batch for its last line break and write it in two.
        io::stdout().as_fd().try_clone_to_owned()?.into()
    } else {
        appender::open(path, is_private)?
    };
    file.metadata().map(|metadata| (file, metadata))
}

fn input_metadata(path: &Path) -> io::Result<Metadata> {
    if is_standard_stream(path) {
        File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata()
    } else {
        path.metadata()
    }
}

pub(super) fn unwritable(name: &str, error: &io::Error) -> Error {
    failure(format_args!("cannot write {name}"), error)
}
