//! The writer: from a [`Source`] to the wire.
//!
//! Fields are encoded as they arrive. If that is not the order of their numbers, their bytes are moved afterwards.

mod members;
mod values;
mod well_known;

use schemaduct_value::{Error, JsonSource, Result, Source, TreeSource, Value, varint};

use crate::keys::Keys;
use crate::sorter::Sorter;
use crate::wire::{self, Groups};
use crate::{Decoder, Plan};
use members::Piece;

/// Encodes messages. It holds only scratch space, so one serves any number of plans.
///
/// Each method appends one message to `out`. An error names the field, and leaves `out` as it was.
#[derive(Debug, Default)]
pub struct Encoder {
    scratch: Scratch,
    unescaped: Vec<u8>,
}

impl Encoder {
    /// Encodes one JSON document.
    pub fn encode_json(&mut self, plan: &Plan, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut source = JsonSource::with_scratch(json, std::mem::take(&mut self.unescaped));
        let result = self.encode(plan, &mut source, out);
        self.unescaped = source.into_scratch();
        result
    }

    /// Encodes a structured value, just as its JSON form would be.
    pub fn encode_value(&mut self, plan: &Plan, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        self.encode(plan, &mut TreeSource::new(value), out)
    }

    /// Encodes the value of any source.
    #[inline]
    pub fn encode(&mut self, plan: &Plan, source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
        self.scratch.pieces.clear();
        self.scratch.needs_reading = false;
        self.scratch.keys.truncate(0);
        let start = out.len();
        let result = Writer { plan, source, out, scratch: &mut self.scratch, start, depth: 0 }.root();
        if result.is_err() {
            out.truncate(start);
        }
        result
    }
}

#[derive(Debug, Default)]
struct Scratch {
    /// The members of the open objects, innermost last.
    pieces: Vec<Piece>,
    sorter: Sorter<Piece>,
    keys: Keys,
    groups: Groups,
    /// For each oneof of the message being checked, the member that is set.
    oneofs: Vec<Option<usize>>,
    moved: Vec<u8>,
    /// Which of a field's two names the input was last seen to use.
    spelling: usize,
    /// Whether `@unknown` or `@value` held what this schema does know, as they may after decoding with an older one.
    needs_reading: bool,
    decoder: Box<Decoder>,
}

struct Writer<'a, S> {
    plan: &'a Plan,
    source: &'a mut S,
    out: &'a mut Vec<u8>,
    scratch: &'a mut Scratch,
    /// Where the message starts in `out`.
    start: usize,
    depth: usize,
}

impl<S: Source> Writer<'_, S> {
    #[inline]
    fn root(&mut self) -> Result<()> {
        self.message(&self.plan.messages[0])?;
        self.check_size()?;
        self.source.finish()?;
        if self.scratch.needs_reading { self.check_readable() } else { Ok(()) }
    }

    #[cold]
    fn check_readable(&mut self) -> Result<()> {
        let Scratch { decoder, moved, .. } = self.scratch;
        moved.clear();
        let read = decoder.decode_json(self.plan, &self.out[self.start..], moved);
        read.map_err(|why| {
            Error::mismatch(format_args!("the bytes of @unknown or @value do not fit this schema: {why}"))
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        self.plan.options.limits.check_nesting(self.depth)
    }

    #[inline]
    fn leave(&mut self) {
        self.depth -= 1;
    }

    #[inline]
    fn check_size(&self) -> Result<()> {
        wire::check_size(&self.plan.options.limits, self.out.len() - self.start)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tag(&mut self, tag: u32) {
        varint::write(self.out, tag.into());
    }

    /// Keeps room for the length of what follows, to be filled in by [`Self::close_length`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_length(&mut self) -> usize {
        self.out.push(0);
        self.out.len()
    }

    /// Returns the length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close_length(&mut self, content: usize) -> usize {
        let len = self.out.len() - content;
        varint::patch(self.out, content - 1, len as u64);
        len
    }
}
