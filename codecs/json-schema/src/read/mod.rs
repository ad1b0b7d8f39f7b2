//! Reads JSON text into a sink, and validates it in the same pass.
//!
//! No tree is built. Most values are read once, by the one node that has a say about them. Where several have, the first
//! reading goes to the sink, and [`compound`] goes back over the text for the others.

mod compound;
mod containers;
mod scalars;
mod steps;
mod unevaluated;

use std::fmt::Display;

use foldhash::HashMap;
use schemaduct_value::{Error, JsonSource, Keys, Kind, Limits, Scalar, Sink, Source};

use self::steps::Step;
pub(crate) use self::steps::Steps;
use crate::{NodeId, Schema, Types};

/// Why reading has ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A subschema that is only being tried does not match. Nobody asks why, so no error is made.
    NoMatch,
    /// An object has a key twice.
    RepeatedKey,
    Error(Error),
}

type Outcome<T = ()> = Result<T, Stop>;

/// The stacks of a [`Reader`], which outlive it so that a message needs no allocation.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    /// For each open object, a bit for each of its named members that has come.
    seen: Vec<u64>,
    /// The other keys of the open objects, or the items that must be unique. Their text is in `text`.
    keys: Keys,
    text: Vec<u8>,
    /// By node and offset: whether the list or object there is valid, and where reading it has ended. Without these, a
    /// recursive `oneOf` would take exponential time.
    verdicts: HashMap<(NodeId, usize), (bool, usize)>,
}

pub(crate) struct Reader<'a> {
    steps: &'a [Step],
    validates: bool,
    schema: &'a Schema,
    limits: &'a Limits,
    json: &'a [u8],
    source: JsonSource<'a>,
    buffers: &'a mut Buffers,
    /// The lists and objects around the value.
    depth: usize,
    /// How many readings of text that has been read before are under way.
    revisits: usize,
    /// Whether a breach is a [`Stop::NoMatch`].
    is_trying: bool,
    /// Whether the sink keeps nothing, so that values need only be checked.
    discards: bool,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(
        steps: &'a Steps,
        schema: &'a Schema,
        limits: &'a Limits,
        json: &'a [u8],
        source: JsonSource<'a>,
        buffers: &'a mut Buffers,
    ) -> Self {
        let Steps { steps, validates } = steps;
        Self {
            steps,
            validates: *validates,
            schema,
            limits,
            json,
            source,
            buffers,
            depth: 0,
            revisits: 0,
            is_trying: false,
            discards: false,
        }
    }

    /// Takes the whole text, and says whether it is compact.
    #[inline]
    pub(crate) fn root(&mut self, sink: &mut impl Sink, discards: bool) -> Outcome<bool> {
        self.discards = discards;
        self.buffers.truncate(Heights::default());
        self.buffers.forget_verdicts();
        self.value(self.schema.root(), sink)?;
        self.source.finish()?;
        self.limits.check_decoded(sink.size())?;
        Ok(self.source.is_compact())
    }

    /// The buffer in which the source has unescaped strings.
    #[inline]
    pub(crate) fn into_scratch(self) -> Vec<u8> {
        self.source.into_scratch()
    }

    /// Takes one value. The commonest, a string or a number that is plainly valid, costs no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let (Step { unchecked, integers: (above, below), .. }, start) = (&self.steps[id.index()], self.source.mark());
        match self.json.get(start) {
            Some(b'"') if unchecked.has(Types::STRING) && self.discards => return Ok(self.source.skip_text()?),
            Some(b'"') if unchecked.has(Types::STRING) => return Ok(sink.scalar(Scalar::String(self.source.text()?))?),
            Some(b'0'..=b'9' | b'-') if unchecked.has(Types::NUMBER) => return self.any_number(sink),
            Some(b'0'..=b'9' | b'-') => match self.source.int() {
                Some(value) if *above < value as f64 && (value as f64) < *below => {
                    return Ok(sink.scalar(Scalar::Int(value))?);
                }
                _ => self.source.rewind(start),
            },
            _ => {}
        }
        self.checked_value(id, sink)
    }

    #[inline(never)]
    fn checked_value(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let kind = self.source.kind()?;
        let id = self.steps[id.index()].routes[kind as usize];
        if self.steps[id.index()].compound.intersects(Types::of_kind(kind)) {
            self.compound(id, kind, sink)
        } else {
            self.first_reading(id, kind, sink)
        }
    }

    /// Takes a value, and checks the keywords that need no second look at it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_reading(&mut self, id: NodeId, kind: Kind, sink: &mut impl Sink) -> Outcome {
        let step = &self.steps[id.index()];
        if !step.types.intersects(Types::of_kind(kind)) {
            return Err(self.wrong_type(step.types, kind, "type"));
        }
        match kind {
            Kind::Null => {
                self.source.null();
                Ok(sink.scalar(Scalar::Null)?)
            }
            Kind::Bool => Ok(sink.scalar(Scalar::Bool(self.source.bool() == Some(true)))?),
            Kind::Number => self.number(id, sink),
            Kind::Text => self.string(id, sink),
            Kind::List => self.list(id, sink),
            Kind::Object => self.object(id, sink),
        }
    }

    #[cold]
    fn wrong_type(&self, wanted: Types, found: Kind, keyword: &str) -> Stop {
        match wanted {
            Types::NONE => self.breach("false", "the schema allows no value here"),
            _ => self.breach(keyword, format_args!("expected {wanted}, found {found}")),
        }
    }

    #[cold]
    fn breach(&self, keyword: &str, why: impl Display) -> Stop {
        if self.is_trying { Stop::NoMatch } else { Stop::Error(Error::mismatch(format_args!("{why} ({keyword})"))) }
    }
}

/// How much each of the [`Buffers`] holds.
#[derive(Clone, Copy, Default)]
struct Heights {
    seen: usize,
    keys: usize,
    text: usize,
}

impl Buffers {
    #[inline(always)]
    fn heights(&self) -> Heights {
        Heights { seen: self.seen.len(), keys: self.keys.open(), text: self.text.len() }
    }

    #[inline(always)]
    fn truncate(&mut self, Heights { seen, keys, text }: Heights) {
        self.seen.truncate(seen);
        self.keys.truncate(keys);
        self.text.truncate(text);
    }

    /// Clearing a table takes as long as it is large, so a large one is not kept.
    #[inline]
    fn forget_verdicts(&mut self) {
        if !self.verdicts.is_empty() {
            self.verdicts.clear();
            self.verdicts.shrink_to(256);
        }
    }
}

impl Stop {
    #[cold]
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Error(error) => error,
            Self::NoMatch => Error::mismatch("the value does not match the schema"),
            Self::RepeatedKey => Error::malformed("an object has a key twice"),
        }
    }

    #[cold]
    fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        if let Self::Error(error) = self { Self::Error(change(error)) } else { self }
    }
}

impl From<Error> for Stop {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
