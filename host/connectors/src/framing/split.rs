//! Finds the messages in bytes that have been read into a batch.

use std::fs::File;
use std::ops::Range;

use schemaduct_sdk::{Error, Loader, Message, Stored};

/// The most rows in a batch. Each has a fixed cost in memory, however small its message.
pub(super) const MAX_ROWS: usize = 8192;

/// Turns a stream of bytes into records.
pub(crate) trait Splitter: Send {
    /// Loads the whole messages at the start of the loader's input. The next call must begin with the bytes that
    /// this one did not consume. `at_end` says that no bytes will follow.
    fn split(&mut self, loader: &mut Loader<'_>, at_end: bool) -> Result<Split, Error>;

    /// What the numbers of its records count.
    fn unit(&self) -> &'static str;

    /// The boundary after the last record that it has loaded.
    fn boundary(&self) -> Boundary;

    /// Makes a new splitter go on from `boundary` of `file`, and returns the offset at which its bytes must begin.
    fn resume(&mut self, boundary: Boundary, file: &File) -> u64;
}

/// A place between two records of a file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Boundary {
    /// How many bytes and frames come before it. For a container, the bytes may reach further.
    pub(crate) offset: u64,
    pub(crate) count: u64,
    /// The length of the line before it, if only the end of the file ended that.
    pub(crate) unfinished: u64,
}

pub(crate) struct Split {
    pub(crate) consumed: usize,
    pub(crate) rows: usize,
    /// Whether it stopped because the batch is full, and not because the bytes ran out.
    pub(crate) is_full: bool,
}

/// A framing in which each message stands alone.
pub(super) trait Frames: Send + 'static {
    const UNIT: &'static str = "record";

    /// The frame that `bytes` begin with, or `None` until they hold all of it. It may decode the frame in place.
    fn next(&mut self, bytes: &mut [u8], at_end: bool, limit: usize) -> Result<Option<Frame>, String>;

    /// How many units the latest frame has ended.
    #[inline(always)]
    fn units(&self) -> u64 {
        1
    }

    /// The first frame that it gets is not the first of the file.
    fn skip_start(&mut self) {}
}

pub(super) struct Frame {
    /// Its length, with all that surrounds the message.
    pub(super) len: usize,
    pub(super) content: Content,
}

pub(super) enum Content {
    Message(Range<usize>),
    /// A frame whose end is known, so that reading can go on, but which holds no message. It has the reason.
    Broken(Range<usize>, &'static str),
    Tombstone,
    /// A blank line, which is counted and skipped.
    Nothing,
}

pub(super) fn by(frames: impl Frames, limit: usize) -> Box<dyn Splitter> {
    Box::new(ByFrames { frames, limit, boundary: Boundary::default() })
}

#[cold]
pub(super) fn too_long(limit: usize) -> String {
    over_limit(limit) + "; is the `framing` right?"
}

#[cold]
pub(super) fn over_limit(limit: usize) -> String {
    format!("it is over the limit of {limit} bytes (limits.message)")
}

struct ByFrames<F> {
    frames: F,
    limit: usize,
    boundary: Boundary,
}

impl<F: Frames> Splitter for ByFrames<F> {
    fn split(&mut self, loader: &mut Loader<'_>, at_end: bool) -> Result<Split, Error> {
        let (mut at, mut rows, mut count, base) = (0, 0, self.boundary.count, self.boundary.offset);
        while rows < MAX_ROWS {
            let frame = match self.frames.next(&mut loader.input()[at..], at_end, self.limit) {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(reason) => {
                    let (unit, number, byte) = (F::UNIT, count + 1, base + at as u64);
                    return Err(Error::failed(format_args!("{unit} {number}, which begins at byte {byte}: {reason}")));
                }
            };
            let (start, number) = (at, count + 1);
            at += frame.len;
            count += self.frames.units();
            let raw = |range: Range<usize>| Stored::Raw(start + range.start..start + range.end);
            let (after, fault) = match frame.content {
                Content::Message(range) => (raw(range), None),
                Content::Broken(range, reason) => (raw(range), Some(reason)),
                Content::Tombstone => (Stored::Absent, None),
                Content::Nothing => continue,
            };
            // As in Conduit, a position is where reading would go on.
            let offset = base + at as u64;
            let message = Message { offset, number, key: Stored::Number, after, ..Message::default() };
            match fault {
                None => loader.push(message),
                Some(reason) => loader.push_failed(message, reason),
            }
            rows += 1;
        }
        // At the end, all that is left to split is one frame that nothing else ends.
        self.boundary = Boundary { offset: base + at as u64, count, unfinished: if at_end { at as u64 } else { 0 } };
        Ok(Split { consumed: at, rows, is_full: rows == MAX_ROWS })
    }

    fn unit(&self) -> &'static str {
        F::UNIT
    }

    fn boundary(&self) -> Boundary {
        self.boundary
    }

    fn resume(&mut self, boundary: Boundary, _: &File) -> u64 {
        if boundary.offset > 0 {
            self.frames.skip_start();
        }
        self.boundary = boundary;
        boundary.offset
    }
}

#[derive(Default)]
pub(super) struct Whole {
    is_done: bool,
}

impl Frames for Whole {
    fn next(&mut self, bytes: &mut [u8], at_end: bool, limit: usize) -> Result<Option<Frame>, String> {
        if bytes.len() > limit {
            return Err(too_long(limit));
        }
        let is_due = at_end && !std::mem::replace(&mut self.is_done, true);
        Ok(is_due.then_some(Frame { len: bytes.len(), content: Content::Message(0..bytes.len()) }))
    }
}
