//! The reader: from the wire to a [`Sink`].
//!
//! Writers nearly always put fields in the order of their numbers, so a message is first read straight from the wire
//! (`in_order`). At anything else, be it disorder, a value that a later one replaces, or a fault, the sink is rolled
//! back and the whole message is read once more through an index (`indexed`), whose verdict is final.

mod in_order;
mod indexed;
mod joined;
mod reader;
mod skip;
mod well_known;

use std::ops::Range;

use schemaduct_value::{Error, JsonSink, Keys, Result, Sink, TreeSink, Value};

use crate::Plan;
use crate::plan::{Field, Message};
use crate::sorter::Sorter;
use crate::wire::{self, Groups, Raw};
use in_order::InOrder;
use indexed::{Entry, Indexed};
use reader::Reader;

impl Plan {
    /// Appends the JSON form of `message` to `json`, like [`Self::decode`].
    pub fn decode_json(&self, message: &[u8], json: &mut Vec<u8>, scratch: &mut crate::Scratch) -> Result<()> {
        self.decode(message, &mut JsonSink::new(json), scratch)
    }

    /// Puts the value of `message` into any sink. Fields arrive in the order of their numbers.
    ///
    /// An error names the field and the offset in `message`, and leaves the sink as it was.
    #[inline]
    pub fn decode(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut crate::Scratch) -> Result<()> {
        let result = scratch.reader.decode::<false>(self, 0, message, sink);
        result.map_err(|stop| stop.0.expect("the index leaves nothing out of order"))
    }

    /// Puts [some paths](Self::with_paths) of `message` into any sink, and checks only the framing of the rest.
    ///
    /// It returns false, and leaves the sink as it was, if the message has a fault or is unusual, or if the plan skips
    /// nothing. Then [decode](Self::decode) it whole.
    #[inline]
    pub fn decode_paths(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut crate::Scratch) -> bool {
        self.pruned_root.is_some_and(|root| scratch.reader.decode::<true>(self, root, message, sink).is_ok())
    }
}

/// Decodes messages as [`Plan::decode`] does. It holds only scratch space, so one serves any number of plans.
#[derive(Debug, Default)]
pub struct Decoder {
    scratch: crate::Scratch,
    tree: TreeSink,
}

impl Decoder {
    /// Appends the JSON form of `message` to `json`.
    pub fn decode_json(&mut self, plan: &Plan, message: &[u8], json: &mut Vec<u8>) -> Result<()> {
        plan.decode_json(message, json, &mut self.scratch)
    }

    /// The structured value of `message`.
    pub fn decode_value(&mut self, plan: &Plan, message: &[u8]) -> Result<Value> {
        plan.decode(message, &mut self.tree, &mut self.scratch).map(|()| self.tree.take())
    }

    /// Puts the value of `message` into any sink.
    pub fn decode(&mut self, plan: &Plan, message: &[u8], sink: &mut impl Sink) -> Result<()> {
        plan.decode(message, sink, &mut self.scratch)
    }
}

/// Stacks that the open messages share, innermost last.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    entries: Vec<Entry>,
    sorter: Sorter<Entry>,
    unknown: Vec<u8>,
    keys: Keys,
    groups: Groups,
    /// For each oneof of the message being indexed, the member whose values still count.
    oneofs: Vec<Option<usize>>,
    text: Vec<u8>,
    json: Vec<u8>,
    /// In a plan for columns, the open messages that might lie within themselves.
    open: Vec<u32>,
    /// How many attempts in a row have met disorder, and how many messages now go straight to the index. A producer
    /// that writes one message out of order writes most of them so.
    misses: u8,
    pause: u8,
}

impl Scratch {
    #[inline]
    fn decode<const SKIPS: bool>(&mut self, plan: &Plan, root: u32, input: &[u8], sink: &mut impl Sink) -> ReadResult {
        wire::check_size(&plan.options.limits, input.len())?;
        self.groups.reset(&plan.options.limits);
        if self.pause > 0 {
            self.pause -= 1;
        } else if self.attempt::<InOrder<'_, SKIPS>>(plan, root, input, sink).is_ok() {
            self.misses = 0;
            return Ok(());
        } else {
            self.pause = (1 << self.misses) - 1;
            self.misses = (self.misses + 1).min(5);
        }
        self.attempt::<Indexed>(plan, root, input, sink)
    }

    #[inline]
    fn attempt<'a, O: Occurrences<'a>>(
        &mut self,
        plan: &'a Plan,
        root: u32,
        input: &'a [u8],
        sink: &mut impl Sink,
    ) -> ReadResult {
        self.entries.clear();
        self.unknown.clear();
        self.open.clear();
        self.keys.truncate(0);
        let mark = sink.mark();
        let context = Context { plan, input, scratch: self, depth: 0 };
        let content = Raw { bits: input.len() as u64, at: 0 };
        let result = Reader::<_, O>::new(context, sink).root(root, content);
        if result.is_err() {
            sink.roll_back(mark);
        }
        result
    }
}

/// The values of one message's fields, in the order of the fields' numbers.
trait Occurrences<'a>: Sized {
    /// Whether the order is only hoped for, so that the reader has to check it.
    const UNCHECKED: bool;
    /// The parts of a message after its first, which merge with it. The default is none.
    type Rest: Clone + Default;

    /// Starts on a message. Its unknown fields are in `scratch.unknown` by the time that `next` returns `None`.
    fn open(context: &mut Context<'a, '_>, message: &'a Message, first: Raw, rest: Self::Rest) -> ReadResult<Self>;
    fn next(&mut self, context: &mut Context<'a, '_>, message: &'a Message) -> ReadResult<Option<Occurrence<'a>>>;
    /// The next value, if it belongs to `field`, which is at `position`.
    fn next_of(
        &mut self,
        context: &mut Context<'a, '_>,
        position: usize,
        field: &Field,
    ) -> ReadResult<Option<(Raw, bool)>>;
    /// Takes the further parts of the singular field at `position`.
    fn rest_of(&mut self, context: &Context<'a, '_>, position: usize) -> Self::Rest;
    fn close(self, context: &mut Context<'a, '_>);
}

struct Occurrence<'a> {
    position: usize,
    field: &'a Field,
    value: Raw,
    is_packed: bool,
}

struct Context<'a, 's> {
    plan: &'a Plan,
    input: &'a [u8],
    scratch: &'s mut Scratch,
    depth: usize,
}

impl Context<'_, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn keep_unknown(&mut self, field: Range<usize>) {
        if self.plan.options.keeps_unknown_fields() {
            self.scratch.unknown.extend_from_slice(&self.input[field]);
        }
    }

    /// Notes the key of a map entry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push_key(&mut self, field: &Field, key: Raw) {
        if field.kind.is_string() {
            self.scratch.keys.push_text(key.range(), self.input);
        } else {
            self.scratch.keys.push_number(field.kind.normalize(key.bits));
        }
    }
}

type ReadResult<T = ()> = Result<T, Stop>;

/// Why reading stopped: a fault, or else input that needs the index or cannot be skipped. Needing the index is common,
/// so that allocates nothing.
struct Stop(Option<Error>);

impl Stop {
    const DISORDER: Self = Self(None);

    #[cold]
    fn map(self, place: impl FnOnce(Error) -> Error) -> Self {
        Self(self.0.map(place))
    }

    /// Records the field in which the fault lies, if the JSON form shows it, and the offset.
    #[cold]
    fn within(self, message: &Message, field: &Field, at: usize) -> Self {
        self.map(|error| if message.form.has_members() { error.in_field(field.label().text()) } else { error }.at(at))
    }
}

impl From<Error> for Stop {
    #[cold]
    fn from(error: Error) -> Self {
        Self(Some(error))
    }
}
