//! Reads records from a file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use schemaduct_framed::UnionForm;
use schemaduct_pipeline::{Connector, ConnectorContext, PATIENCE, Progress, Source};
use schemaduct_sdk::settings::{ByteSize, Check, LimitSettings};
use schemaduct_sdk::{Batch, Error, Form, Part, Stream, settings};

use super::is_standard_stream;
use crate::Framing;
use crate::framing::{Split, Splitter};

/// The largest `limits.message`, which keeps a batch's input within its reach.
const MAX_MESSAGE: ByteSize = ByteSize(1 << 30);
/// The most that is read at a time of a message that is larger than its batch.
const LARGE_READ: usize = 256 << 10;

settings! {
    /// The settings of the source `builtin:file`.
    #[derive(Clone, Debug)]
    pub struct FileSource {
        /// The file to read, or `-` for standard input.
        pub path: PathBuf => "path",
        /// How messages are told apart: one on each of the `lines`; as `json` documents, pretty-printed or not;
        /// `length-prefixed` with four bytes, big-endian and -1 for a tombstone; after a `varint` length; in `base64`,
        /// one a line; the `whole` file as one; or the structured records of an `avro` container file.
        pub framing: Framing => "framing" = "lines",
        /// Whether to wait at the end of the file for more. A pipe, standard input and a `whole` file always end.
        pub follow: bool => "follow" = "true",
        /// For `avro`: the JSON form of the values of unions.
        pub unions: UnionForm => "unions" = "auto",
        /// Bounds on a message. A block of a container counts as one, and only containers have use for the others.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        if self.limits.message > MAX_MESSAGE {
            check.fault("limits.message", "must be from 1 byte to 1GiB");
        }
    }
}

struct Reader {
    file: File,
    name: String,
    is_regular: bool,
    follows: bool,
    stream: Arc<Stream>,
    splitter: Box<dyn Splitter>,
    /// Bytes that have been read and not loaded: part of a message, unless `holds_records`.
    carry: Vec<u8>,
    holds_records: bool,
    at_end: bool,
    has_announced_waiting: bool,
}

impl Connector for FileSource {
    type Open = dyn Source;

    const NAME: &str = "file";
    const SUMMARY: &str = "Reads messages from a file or from standard input.";
    const DESCRIPTION: &str = "Each message is the raw `.Payload.After` of a `create` record. The key is its line \
        or its count in the file, and the position is the byte offset of its end.";

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn Source>, Error> {
        let metadata = [("conduit.source.connector.id".into(), context.id.into())];
        let settings = Self { follow: self.follow && !context.drain, ..self.clone() };
        settings.reader(metadata.into(), context.plugin.form(&Part::After.into()))
    }
}

impl FileSource {
    /// Opens the file. Its records have `metadata`, and those of a container are given in `form`.
    pub(super) fn reader(&self, mut metadata: BTreeMap<String, String>, form: Form) -> Result<Box<dyn Source>, Error> {
        let is_stdin = is_standard_stream(&self.path);
        let path = self.path.display().to_string();
        let name = if is_stdin { "standard input".into() } else { path.clone() };
        let (file, is_regular) = open(&self.path).map_err(|error| unreadable(&name, &error))?;
        metadata.insert("file.path".into(), path);
        Ok(Box::new(Reader {
            file,
            name,
            is_regular,
            follows: self.follow && is_regular && !is_stdin && self.framing != Framing::Whole,
            stream: Arc::new(Stream::new(metadata)),
            splitter: self.framing.splitter(self.limits.into(), self.unions, form),
            carry: Vec::new(),
            holds_records: false,
            at_end: false,
            has_announced_waiting: false,
        }))
    }
}

impl Source for Reader {
    fn read(&mut self, batch: &mut Batch, room: usize) -> Result<Progress, Error> {
        let mut loader = batch.load(&self.stream);
        // A large message arrives over many calls, and must not be copied for each.
        if self.carry.len() > LARGE_READ {
            std::mem::swap(loader.input(), &mut self.carry);
        } else {
            loader.input().append(&mut self.carry);
        }
        if !self.holds_records {
            self.fill(loader.input(), room).map_err(|error| unreadable(&self.name, &error))?;
        }
        let Split { consumed, rows, is_full } =
            self.splitter.split(&mut loader, self.at_end).map_err(|error| error.at(&self.name))?;
        if consumed == 0 && rows == 0 {
            std::mem::swap(loader.input(), &mut self.carry);
        } else {
            self.carry.extend_from_slice(&loader.input()[consumed..]);
        }
        self.holds_records = is_full;
        Ok(if self.at_end && !is_full { Progress::Ended } else { Progress::More })
    }

    fn holds_records(&self) -> bool {
        self.holds_records
    }

    fn unit(&self) -> &'static str {
        self.splitter.unit()
    }
}

impl Reader {
    /// Appends what one read gives to `input`, which is nothing if nothing comes for a while.
    fn fill(&mut self, input: &mut Vec<u8>, room: usize) -> io::Result<()> {
        let start = input.len();
        let read = self.wait_until_readable().and_then(|()| {
            input.resize(start + room.max(start.min(LARGE_READ)), 0);
            self.file.read(&mut input[start..])
        });
        input.truncate(start + read.as_ref().unwrap_or(&0));
        match read {
            Ok(0) if self.follows => self.wait_for_growth(start > 0)?,
            Ok(0) => self.at_end = true,
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Err(error),
            Ok(_) | Err(_) => {}
        }
        Ok(())
    }

    fn wait_until_readable(&self) -> io::Result<()> {
        let patience = Timespec { tv_sec: 0, tv_nsec: PATIENCE.subsec_nanos().into() };
        let is_readable = self.is_regular || poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&patience))? > 0;
        if is_readable { Ok(()) } else { Err(ErrorKind::WouldBlock.into()) }
    }

    fn wait_for_growth(&mut self, is_within_message: bool) -> io::Result<()> {
        if self.file.metadata()?.len() < self.file.stream_position()? {
            return Err(io::Error::other("it was truncated while it was being followed"));
        }
        if !std::mem::replace(&mut self.has_announced_waiting, true) {
            let what = if is_within_message { format!("the rest of its last {}", self.unit()) } else { "more".into() };
            tracing::info!(
                "at the end of {}, waiting for {what}; to end here, use --drain or `follow: false`",
                self.name
            );
        }
        std::thread::sleep(PATIENCE / 4);
        Ok(())
    }
}

/// The file, and whether it is a regular one.
fn open(path: &Path) -> io::Result<(File, bool)> {
    let file = File::from(if is_standard_stream(path) {
        io::stdin().as_fd().try_clone_to_owned()?
    } else {
        // Opening a named pipe would otherwise wait for its writer, deaf to a stop.
        rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
    });
    let metadata = file.metadata()?;
    if metadata.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { Ok((file, metadata.is_file())) }
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::failed(format_args!("cannot read {name}: {error}"))
}
