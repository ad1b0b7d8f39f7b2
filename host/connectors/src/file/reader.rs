//! An open file source. One that follows its file also goes through the files that it is rotated to.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use schemaduct_pipeline::{AckMode, ConnectorContext, Extent, POLL_TIMEOUT, Progress, RecordSource};
use schemaduct_sdk::{Batch, Error, Form, Stream};

use super::compression::Compression;
use super::identity::{Identity, Mark};
use super::position::{PositionFile, Saved};
use super::rotation::{Generation, Next, Rotation};
use super::{FileSource, failure, is_standard_stream, names, open_to_read};
use crate::Framing;
use crate::framing::{AvroForm, Boundary, Split, Splitter};

/// The most that is read at a time of a message that is larger than its batch.
const LARGE_READ: usize = 256 << 10;
/// How long a rotated file is still read once the new one has bytes. Several writers do not all go over at once.
const ROTATION_GRACE: Duration = Duration::from_secs(1);

type Metadata = BTreeMap<String, String>;

pub(super) struct Reader {
    settings: FileSource,
    metadata: Metadata,
    form: Form,
    file: File,
    /// Reads for `file`, if that is compressed.
    decoder: Option<Box<dyn Read + Send>>,
    name: String,
    is_regular: bool,
    waits: bool,
    pass: Pass,
    /// Both are there if the file is followed.
    identity: Option<Identity>,
    rotation: Option<Rotation>,
    position_file: Option<PositionFile>,
    has_announced_waiting: bool,
    /// Whether every record of the file has been loaded, with no fault.
    is_read_whole: bool,
    extent: Option<Extent>,
}

/// The reading of a file from one place on.
struct Pass {
    stream: Arc<Stream>,
    splitter: Box<dyn Splitter>,
    /// The place, until a byte after it has been read.
    start: Option<Boundary>,
    /// Bytes that have been read and not loaded: part of a message, unless `has_buffered_records`.
    carry: Vec<u8>,
    has_buffered_records: bool,
    /// Where the next read begins.
    offset: u64,
    /// The file that follows this one, and the time from which an end of this one is its last.
    next: Option<(Next, Instant)>,
    at_end: bool,
}

impl Reader {
    /// Opens the file to read it once. Its records have `metadata`, and those of a container are given in `form`.
    pub(super) fn open(settings: &FileSource, mut metadata: Metadata, form: Form) -> Result<Self, Error> {
        let path = settings.path.display().to_string();
        let name = if is_standard_stream(&settings.path) { "standard input".into() } else { path.clone() };
        names::check_source(&settings.path, settings.framing).map_err(|fault| Error::config(fault).at(&name))?;
        let (file, is_regular) = open_to_read(&settings.path).map_err(|error| unreadable(&name, &error))?;
        let decoder = Compression::of(&settings.path).map(|compression| compression.decoder(&file));
        let decoder = decoder.transpose().map_err(|error| unreadable(&name, &error))?;
        metadata.insert("file.path".into(), path);
        Ok(Self {
            pass: Pass::new(settings, &metadata, form),
            settings: settings.clone(),
            metadata,
            form,
            file,
            decoder,
            name,
            is_regular,
            waits: false,
            identity: None,
            rotation: None,
            position_file: None,
            has_announced_waiting: false,
            is_read_whole: false,
            extent: None,
        })
    }

    /// Makes it say how much of the file it has read, if that has a size.
    pub(super) fn report_to(&mut self, extent: Extent) {
        self.extent = self.is_regular.then_some(extent);
    }

    /// Makes it keep its position and wait for more, if it is a file that can be followed.
    pub(super) fn follow(&mut self, context: &ConnectorContext<'_>) -> Result<(), Error> {
        let FileSource { ref path, framing, .. } = self.settings;
        if !self.is_regular || is_standard_stream(path) || framing == Framing::Whole {
            return Ok(());
        }
        let saved_in = context.state.as_ref().map(|state| state.claim("position")).transpose()?;
        let scratch = saved_in.as_deref().and_then(Path::parent).map_or_else(std::env::temp_dir, Path::to_owned);
        self.position_file = saved_in.map(|path| PositionFile::new(path, framing));
        let saved = self.position_file.as_ref().filter(|_| !context.from_start).map(PositionFile::load).transpose()?;
        if self.decoder.is_some() {
            return self.resume_compressed(saved.unwrap_or(Saved::Nothing));
        }
        (self.waits, self.rotation) = (!context.drain, Some(Rotation::new(path.clone(), scratch)));
        self.resume(saved.unwrap_or(Saved::Nothing)).map_err(|error| unreadable(&self.name, &error))?;
        // Even before its first record is delivered, the file must be known again after a rotation.
        self.save(true)
    }

    fn resume(&mut self, saved: Saved) -> io::Result<()> {
        self.identity = Some(Identity::of(&self.file)?);
        let (boundary, mark) = match saved {
            Saved::At(boundary, mark) => (boundary, mark),
            Saved::Nothing => return Ok(()),
            Saved::OtherFraming => {
                tracing::warn!("{} was read with another `framing` before; reading it from its start", self.name);
                return Ok(());
            }
        };
        let current = Generation::new(self.file.try_clone()?, self.settings.path.clone())?;
        let current = if current.identity.inode == mark.inode && mark.end > 0 { current.at(&mark)? } else { None };
        let Some(generation) = current.map_or_else(|| self.find_rotated(&mark), |current| Ok(Some(current)))? else {
            return self.go_past(&mark);
        };
        self.adopt(generation);
        if boundary.count > 0 {
            let (name, unit, count) = (&self.name, self.unit(), boundary.count);
            tracing::info!("resuming {name} after {unit} {count}; --from-start would read all of it");
        }
        self.go_to(boundary)
    }

    /// A compressed file cannot be entered in the middle, so its position is either its start or its end.
    fn resume_compressed(&mut self, saved: Saved) -> Result<(), Error> {
        let is_at_end = |Boundary { offset, .. }, mark: Mark| -> io::Result<bool> {
            Ok(offset == self.file.metadata()?.len() && mark.find_in(&self.file)?.is_some())
        };
        if let Saved::At(boundary, mark) = saved
            && is_at_end(boundary, mark).map_err(|error| unreadable(&self.name, &error))?
        {
            tracing::info!("{} has been delivered already; --from-start would read it again", self.name);
            self.decoder = Some(Box::new(io::empty()));
            return self
                .file
                .seek(SeekFrom::Start(boundary.offset))
                .map(drop)
                .map_err(|error| unreadable(&self.name, &error));
        }
        self.save_compressed(0)
    }

    fn save_compressed(&mut self, offset: u64) -> Result<(), Error> {
        let Some(position_file) = &mut self.position_file else { return Ok(()) };
        let identity = Identity::of(&self.file).map_err(|error| unreadable(&self.name, &error))?;
        position_file.begin_at(Boundary { offset, ..Boundary::default() });
        position_file.save(&self.file, &identity, true)
    }

    /// Reads on from `boundary` of a followed file.
    fn go_to(&mut self, boundary: Boundary) -> io::Result<()> {
        self.pass = Pass { start: Some(boundary), ..Pass::new(&self.settings, &self.metadata, self.form) };
        self.pass.offset = self.pass.splitter.resume(boundary, &self.file);
        self.file.seek(SeekFrom::Start(self.pass.offset))?;
        self.position_file.iter_mut().for_each(|position_file| position_file.begin_at(boundary));
        Ok(())
    }

    fn adopt(&mut self, Generation { file, path, identity }: Generation) {
        (self.file, self.name, self.identity) = (file, path.display().to_string(), Some(identity));
    }

    fn find_rotated(&self, mark: &Mark) -> io::Result<Option<Generation>> {
        self.rotation.as_ref().map_or(Ok(None), |rotation| rotation.find(mark))
    }

    /// Goes on with what was written after the file of `mark`, which is nowhere to be found.
    fn go_past(&mut self, mark: &Mark) -> io::Result<()> {
        match self.rotation.as_ref().map_or(Ok(None), |rotation| rotation.next(mark))? {
            Some(next) => self.adopt(next.generation),
            None => self.identity = Some(Identity::of(&self.file)?),
        }
        if mark.end > 0 {
            tracing::warn!(
                "{} was truncated or rewritten, or replaced, and no rotated copy is beside it, so any records that \
                 were not read from it are lost; reading {} from its start",
                self.settings.path.display(),
                self.name
            );
        }
        self.go_to(Boundary::default())
    }

    /// Appends what one read gives to `input`, which is nothing if nothing comes for a while.
    fn fill(&mut self, input: &mut Vec<u8>, budget: usize) -> io::Result<()> {
        let start = input.len();
        let read = self.wait_until_readable().and_then(|()| {
            input.resize(start + budget.max(start.min(LARGE_READ)), 0);
            self.decoder.as_deref_mut().unwrap_or(&mut self.file).read(&mut input[start..])
        });
        input.truncate(start + read.as_ref().unwrap_or(&0));
        match read {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(()),
            read => read?,
        };
        // Checked after the read, so that what was read is known to follow what came before.
        if let Some(identity) = &mut self.identity
            && !identity.confirm(&self.file, self.pass.offset, &input[start..])?
        {
            let mark = identity.mark();
            let Some(copy) = self.find_rotated(&mark)? else {
                input.clear();
                return self.go_past(&mark);
            };
            tracing::info!("{} was truncated; reading on in its copy {}", self.name, copy.path.display());
            input.truncate(start);
            self.adopt(copy);
            return self.file.seek(SeekFrom::Start(self.pass.offset)).map(drop);
        }
        self.pass.offset += (input.len() - start) as u64;
        match input.get(start) {
            Some(&first) => {
                if let Some(boundary) = self.pass.start.take().filter(|boundary| boundary.unfinished > 0) {
                    input.clear();
                    self.finish_line(boundary, first)?;
                }
            }
            None => self.reach_end(start > 0)?,
        }
        Ok(())
    }

    /// A drain has delivered a last line that had no line break, and the byte `next` now follows it.
    fn finish_line(&mut self, Boundary { offset, count, unfinished }: Boundary, next: u8) -> io::Result<()> {
        // A line break does not end a JSON document.
        let has_grown = !matches!(next, b'\r' | b'\n') || self.settings.framing == Framing::Json;
        if has_grown {
            tracing::warn!("{} {count} of {} was delivered unfinished; reading it again", self.unit(), self.name);
        }
        // If it has not, its line break is read as a blank line, which counts it again.
        self.go_to(Boundary {
            offset: if has_grown { offset - unfinished } else { offset },
            count: count - 1,
            unfinished: 0,
        })
    }

    fn wait_until_readable(&self) -> io::Result<()> {
        let timeout = Timespec { tv_sec: 0, tv_nsec: POLL_TIMEOUT.subsec_nanos().into() };
        let is_readable = self.is_regular || poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&timeout))? > 0;
        if is_readable { Ok(()) } else { Err(ErrorKind::WouldBlock.into()) }
    }

    /// A read has given nothing. Decides whether the file has ended, and if not waits a little.
    fn reach_end(&mut self, is_within_message: bool) -> io::Result<()> {
        if let (None, Some(rotation), Some(identity)) = (&self.pass.next, &mut self.rotation, &self.identity)
            && let Some(next) = rotation.poll(&self.file, identity)?
        {
            let grace = (self.waits && next.generation.path == self.settings.path).then_some(ROTATION_GRACE);
            self.pass.next = Some((next, Instant::now() + grace.unwrap_or_default()));
            return Ok(());
        }
        self.pass.at_end = self.pass.next.as_ref().map_or(!self.waits, |(_, due)| *due <= Instant::now());
        if self.pass.at_end {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_announced_waiting, true) {
            let what = if is_within_message { format!("the rest of its last {}", self.unit()) } else { "more".into() };
            tracing::info!(
                "at the end of {}, waiting for {what}; to end here, use --drain or `follow: false`",
                self.name
            );
        }
        std::thread::sleep(POLL_TIMEOUT / 4);
        Ok(())
    }

    /// Goes over to the next file, if this one has ended and a crash could lose nothing of it.
    fn rotate(&mut self) -> Result<(), Error> {
        let is_due = self.is_exhausted() && self.position_file.as_ref().is_none_or(PositionFile::is_all_acknowledged);
        let Some((Next { generation, is_consecutive }, _)) = self.pass.next.take_if(|_| is_due) else { return Ok(()) };
        let (old, new) = (&self.name, generation.path.display());
        if is_consecutive {
            tracing::info!("{old} was replaced; reading {new} from its start");
        } else {
            tracing::warn!(
                "{old} was replaced, and its rotated files are not all beside it, so the records of any that are \
                 missing are lost; reading {new} from its start"
            );
        }
        self.adopt(generation);
        self.go_to(Boundary::default()).map_err(|error| unreadable(&self.name, &error))?;
        self.save(true)
    }

    fn load(&mut self, batch: &mut Batch, budget: usize) -> Result<(), Error> {
        let stream = Arc::clone(&self.pass.stream);
        let mut loader = batch.load(&stream);
        // A large message arrives over many calls, and must not be copied for each.
        if self.pass.carry.len() > LARGE_READ {
            std::mem::swap(loader.input(), &mut self.pass.carry);
        } else {
            loader.input().append(&mut self.pass.carry);
        }
        if !self.pass.has_buffered_records {
            self.fill(loader.input(), budget).map_err(|error| unreadable(&self.name, &error))?;
        }
        let pass = &mut self.pass;
        let Split { consumed, rows, is_full } =
            pass.splitter.split(&mut loader, pass.at_end).map_err(|error| error.at(&self.name))?;
        if consumed == 0 && rows == 0 {
            std::mem::swap(loader.input(), &mut pass.carry);
        } else {
            pass.carry.extend_from_slice(&loader.input()[consumed..]);
        }
        pass.has_buffered_records = is_full;
        Ok(())
    }

    fn is_exhausted(&self) -> bool {
        self.pass.at_end && !self.pass.has_buffered_records
    }

    fn save(&mut self, is_urgent: bool) -> Result<(), Error> {
        let parts = self.position_file.as_mut().zip(self.identity.as_ref());
        parts.map_or(Ok(()), |(position_file, identity)| position_file.save(&self.file, identity, is_urgent))
    }

    fn progress(&self) -> Progress {
        match self.pass.next {
            _ if !self.is_exhausted() => Progress::More,
            Some(_) => Progress::Awaited,
            None => Progress::Ended,
        }
    }
}

impl RecordSource for Reader {
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        self.save(false)?;
        self.rotate()?;
        if self.is_exhausted() {
            std::thread::sleep(POLL_TIMEOUT / 4);
            return Ok(self.progress());
        }
        let loaded = self.load(batch, budget);
        if let Some(position_file) = &mut self.position_file {
            position_file.note_loaded(batch.rows().len(), loaded.is_ok().then(|| self.pass.splitter.boundary()));
        }
        self.is_read_whole = loaded.is_ok() && self.is_exhausted();
        // A decoder reads through a copy of the descriptor, so this is right for a compressed file too.
        if let Some(extent) = self.extent.as_ref().filter(|_| !self.pass.has_buffered_records)
            && let (Ok(done), Ok(metadata)) = (self.file.stream_position(), self.file.metadata())
        {
            extent.set(done, metadata.len());
        }
        loaded.map(|()| self.progress())
    }

    fn stop(&mut self) -> Progress {
        if self.pass.has_buffered_records { Progress::More } else { Progress::Ended }
    }

    fn unit(&self) -> &'static str {
        self.pass.splitter.unit()
    }

    fn ack_mode(&self) -> AckMode {
        if self.position_file.is_some() { AckMode::Ack } else { AckMode::None }
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        self.position_file.iter_mut().for_each(|position_file| position_file.acknowledge(records));
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        let is_delivered =
            self.is_read_whole && self.position_file.as_ref().is_some_and(PositionFile::is_all_acknowledged);
        if is_delivered && self.decoder.is_some() {
            // The decoder reads through a copy of the descriptor, which moves this one too.
            let end = self.file.stream_position().map_err(|error| unreadable(&self.name, &error))?;
            return self.save_compressed(end);
        }
        self.save(true)
    }
}

impl Pass {
    fn new(settings: &FileSource, metadata: &Metadata, form: Form) -> Self {
        let (limits, avro) =
            (settings.limits.into(), AvroForm { unions: settings.unions, connect_types: settings.connect_types });
        Self {
            stream: Arc::new(Stream::new(metadata.clone())),
            splitter: settings
                .records
                .splitter(limits)
                .unwrap_or_else(|| settings.framing.splitter(limits, avro, form)),
            start: None,
            carry: Vec::new(),
            has_buffered_records: false,
            offset: 0,
            next: None,
            at_end: false,
        }
    }
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    failure(format_args!("cannot read {name}"), error)
}
