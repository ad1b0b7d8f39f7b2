//! Where a batch keeps its bytes, and the small values that point at them.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use super::metadata::Header;
use super::schemas::SchemaIndex;
use super::trees::Roots;
use super::{Failure, Stream};
use crate::{Data, Error, Operation, RowError};

#[derive(Default)]
pub(super) struct Store {
    /// What the source read.
    pub(super) input: Vec<u8>,
    /// One buffer for each rewrite so far, so that a rewrite can append while it reads all that came before.
    outputs: Vec<Vec<u8>>,
    spare: Vec<Vec<u8>>,
    pub(super) loaded: Vec<Loaded>,
    pub(super) streams: Vec<Arc<Stream>>,
    pub(super) headers: Vec<Header>,
    pub(super) failures: Vec<Failure>,
}

/// A record as its source read it.
#[derive(Clone)]
pub(super) struct Loaded {
    pub(super) entry: Entry,
    pub(super) offset: u64,
    pub(super) is_kafka_offset: bool,
    pub(super) number: u64,
    pub(super) timestamp: Option<i64>,
    pub(super) stream: u32,
    pub(super) headers: Extent,
    /// `number` as text, once it has been asked for.
    pub(super) digits: OnceCell<NumberText>,
}

/// A row.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) slots: [Slot; 3],
    pub(super) schemas: [Option<SchemaIndex>; 3],
    pub(super) origin: u32,
    /// The latest change to its metadata, counted from 1.
    pub(super) last_edit: u32,
    /// Its [change event](super::changes), counted from 1.
    pub(super) change: u32,
    pub(super) state: State,
    pub(super) operation: Operation,
    /// The parts that hold only a [preview](super::previews).
    pub(super) previews: [bool; 3],
}

#[derive(Clone, Copy)]
pub(super) enum State {
    Live,
    /// Live, with this failure still to be read.
    Flagged(u32),
    Filtered,
    Failed(u32),
    /// Hidden from the running step by a condition. Its own state is at this index among the hidden ones.
    Skipped(u32),
}

/// Where the data of one part is. Buffer 0 is the input, and the outputs follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Absent,
    Number,
    Raw {
        buffer: u16,
        extent: Extent,
    },
    Json {
        buffer: u16,
        extent: Extent,
    },
    /// An index into the roots of the [trees](super::trees).
    Root(u32),
}

/// A range in half the space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    start: u32,
    end: u32,
}

#[derive(Clone)]
pub(super) struct NumberText {
    bytes: [u8; 20],
    len: u8,
}

impl Store {
    #[inline(always)]
    pub(super) fn data<'r>(&'r self, roots: &Roots<'r>, slot: Slot, origin: u32) -> Data<'r> {
        // What a source read, which is the common case, is told by a branch and not by a jump table.
        if let Slot::Raw { buffer: 0, extent } = slot {
            return Data::Raw(&self.input[extent.range()]);
        }
        match slot {
            Slot::Absent => Data::Absent,
            Slot::Raw { buffer, extent } => Data::Raw(&self.buffer(buffer)[extent.range()]),
            Slot::Json { buffer, extent } => Data::Json(&self.buffer(buffer)[extent.range()]),
            Slot::Root(index) => roots[index as usize],
            Slot::Number => Data::Raw(self.loaded[origin as usize].number_text()),
        }
    }

    /// An empty buffer, and the number that it will have once it is given to [`Self::keep_output`].
    pub(super) fn new_output(&mut self) -> Result<(u16, Vec<u8>), Error> {
        let number = u16::try_from(self.outputs.len() + 1).map_err(|_| Error::failed("a batch has too many steps"))?;
        Ok((number, self.spare.pop().unwrap_or_default()))
    }

    pub(super) fn keep_output(&mut self, output: Vec<u8>) {
        self.outputs.push(output);
    }

    /// The state of a row that met `error`, unless the error is the whole call's.
    #[cold]
    pub(super) fn fail(&mut self, step: usize, error: RowError) -> Result<State, Error> {
        match error {
            RowError::Record(message) => self.failures.push(Failure { step, message }),
            RowError::Call(error) => return Err(error),
        }
        Ok(State::Failed(narrow(self.failures.len() - 1)))
    }

    /// The rows as their source read them.
    pub(super) fn originals(&self) -> impl Iterator<Item = &Entry> {
        self.loaded.iter().map(|origin| &origin.entry)
    }

    pub(super) fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// Frees all but the first `outputs` outputs.
    pub(super) fn release(&mut self, outputs: usize) {
        // In reverse, so that each step gets back the buffer that has grown to fit it.
        for mut output in self.outputs.drain(outputs..).rev() {
            output.clear();
            self.spare.push(output);
        }
    }

    pub(super) fn clear(&mut self) {
        self.release(0);
        self.input.clear();
        self.loaded.clear();
        self.streams.clear();
        self.headers.clear();
        self.failures.clear();
    }

    /// Makes this store, which must be empty, a copy of `other`.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.input.extend_from_slice(&other.input);
        for output in &other.outputs {
            let mut copy = self.spare.pop().unwrap_or_default();
            copy.extend_from_slice(output);
            self.outputs.push(copy);
        }
        self.loaded.extend_from_slice(&other.loaded);
        self.streams.extend_from_slice(&other.streams);
        self.headers.extend_from_slice(&other.headers);
        self.failures.extend_from_slice(&other.failures);
    }

    pub(super) fn size(&self) -> usize {
        let outputs: usize = self.outputs.iter().map(Vec::len).sum();
        self.input.len() + outputs + size_of_val(&self.loaded[..])
    }

    pub(super) fn capacity(&self) -> usize {
        let outputs: usize = self.outputs.iter().chain(&self.spare).map(Vec::capacity).sum();
        self.input.capacity() + outputs + self.loaded.capacity() * size_of::<Loaded>()
    }

    #[inline(always)]
    fn buffer(&self, number: u16) -> &[u8] {
        if number == 0 { &self.input } else { &self.outputs[usize::from(number) - 1] }
    }
}

impl Loaded {
    fn number_text(&self) -> &[u8] {
        let digits = self.digits.get_or_init(|| {
            let mut buffer = itoa::Buffer::new();
            let text = buffer.format(self.number).as_bytes();
            let mut bytes = [0; 20];
            bytes[..text.len()].copy_from_slice(text);
            NumberText { bytes, len: text.len() as u8 }
        });
        &digits.bytes[..digits.len.into()]
    }
}

impl Entry {
    #[inline]
    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, State::Live | State::Flagged(_))
    }
}

impl Extent {
    /// A range of a step's output, unless it is out of reach.
    #[inline]
    pub(super) fn of_output(range: Range<usize>) -> Result<Self, Error> {
        let end = u32::try_from(range.end).map_err(|_| Error::failed("a step's output for one batch is over 4 GiB"))?;
        Ok(Self { start: range.start as u32, end })
    }

    #[inline]
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Extent {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: narrow(range.start), end: narrow(range.end) }
    }
}

#[inline]
pub(super) fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("a batch is loaded with less than 4 GiB")
}
