//! Counts messages by what they hold. Its memory grows with schemas and partitions, and never with messages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use schemaduct_pipeline::Step;
use schemaduct_sdk::{Data, Error, Part, Row, Status};
use schemaduct_value::Paths;

use crate::envelope::{Content, PartReader, Readers, SchemaName, SchemaNames};
use crate::reading::{Cause, Place};
use crate::transfer::steps::step_from_fn;

/// Reasons beyond so many are counted together.
const MOST_REASONS: usize = 100;
/// How many places are listed for each reason.
const MOST_PLACES: usize = 100;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) values: Groups,
    pub(super) keys: Groups,
    /// By the reason for which their records failed.
    pub(super) dead_letters: Groups,
}

#[derive(Default)]
pub(super) struct Groups {
    pub(super) by_kind: BTreeMap<Kind, Group>,
    reasons: usize,
}

/// What messages are grouped by, in the order in which the groups are shown.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Schema(Arc<SchemaName>),
    /// Decoded by the source, which has its own schema.
    Structured,
    Json,
    Scalar,
    Text,
    Binary,
    Null,
    /// The [`pattern`] of a reason.
    Failure(String),
    OtherFailures,
}

pub(super) struct Group {
    pub(super) messages: u64,
    pub(super) sizes: Sizes,
    /// By topic and partition.
    pub(super) spans: BTreeMap<(Option<Arc<str>>, Option<i32>), Span>,
    /// For a failure: its lowest places, and the reason at the first of them.
    pub(super) places: BTreeSet<Place>,
    pub(super) reason: Option<String>,
}

/// In bytes.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) total: u64,
}

/// The messages of a group in one partition.
pub(super) struct Span {
    pub(super) messages: u64,
    pub(super) first: Sighting,
    pub(super) last: Sighting,
}

/// They sort by time.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sighting {
    pub(super) time: Option<i64>,
    pub(super) place: Place,
}

/// What one key, value or dead letter is.
struct Finding {
    kind: Kind,
    size: u64,
    reason: Option<String>,
}

#[derive(Clone)]
struct Examiner {
    part: Part,
    reader: PartReader,
    names: SchemaNames,
    json: Vec<u8>,
}

/// The step that adds each row to `tally`. Workers decode side by side, and take turns only to count.
pub(super) fn counter(readers: &Readers, tally: Arc<Mutex<Tally>>) -> Step {
    let [mut keys, mut values] = [Part::Key, Part::After].map(|part| Examiner {
        part,
        reader: readers.of(part, Paths::ALL),
        names: readers.names(part),
        json: Vec::new(),
    });
    step_from_fn(move |batch| {
        let rows = || batch.rows().filter(|row| row.status() == Status::Live);
        let findings = rows().map(|row| Ok((keys.examine(row)?, values.examine(row)?)));
        let findings = findings.collect::<Result<Vec<_>, Error>>()?;
        let (mut tally, mut topic) = (tally.lock().unwrap_or_else(PoisonError::into_inner), None);
        for (row, (key, value)) in rows().zip(findings) {
            let at = Sighting { time: row.created_at_millis().ok().flatten(), place: Place::sharing(row, &mut topic) };
            if let Some(Cause { reason, failed_at }) = Cause::of(row) {
                let at = Sighting { time: failed_at, ..at.clone() };
                tally.dead_letters.add(Finding::failure(reason.into(), value.size), &at);
            }
            tally.keys.add(key, &at);
            tally.values.add(value, &at);
        }
        Ok(())
    })
}

impl Examiner {
    /// It decodes all that `cat` would, so that the two agree on which messages are broken.
    #[inline]
    fn examine(&mut self, row: Row<'_>) -> Result<Finding, Error> {
        let size = match row.data(self.part) {
            Data::Raw(bytes) => bytes.len(),
            structured => structured.printed(&mut self.json).map_or(0, <[u8]>::len),
        } as u64;
        if let Some(failure) = row.failure().filter(|_| self.part == Part::After) {
            return Ok(Finding::failure(failure.message.to_string(), size));
        }
        self.json.clear();
        let kind = match self.reader.read(row, |encoded| encoded.write_json(&mut self.json))? {
            Content::Decoded((), schema) => Kind::Schema(Arc::clone(self.names.get(schema, row.collection())?)),
            Content::Json(()) => Kind::Json,
            Content::Structured(_) => Kind::Structured,
            Content::Scalar(_) => Kind::Scalar,
            Content::Text(_) => Kind::Text,
            Content::Binary(_) => Kind::Binary,
            Content::Absent => Kind::Null,
            Content::Broken(_, reason, _) => return Ok(Finding::failure(reason, size)),
        };
        Ok(Finding { kind, size, reason: None })
    }
}

impl Finding {
    fn failure(reason: String, size: u64) -> Self {
        Self { kind: Kind::Failure(pattern(&reason)), size, reason: Some(reason) }
    }
}

impl Groups {
    pub(super) fn messages(&self) -> u64 {
        self.by_kind.values().map(|group| group.messages).sum()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.by_kind.values().map(|group| group.sizes.total).sum()
    }

    #[inline]
    fn add(&mut self, Finding { mut kind, size, reason }: Finding, at: &Sighting) {
        if reason.is_some() && !self.by_kind.contains_key(&kind) {
            self.reasons += 1;
            if self.reasons > MOST_REASONS {
                kind = Kind::OtherFailures;
            }
        }
        self.by_kind.entry(kind).or_insert_with(Group::new).add(size, reason, at);
    }
}

impl Group {
    fn new() -> Self {
        let sizes = Sizes { min: u64::MAX, max: 0, total: 0 };
        Self { messages: 0, sizes, spans: BTreeMap::new(), places: BTreeSet::new(), reason: None }
    }

    /// The earliest of its partitions' first messages, and the latest of their last.
    pub(super) fn ends(&self) -> (&Sighting, &Sighting) {
        let (firsts, lasts) = (self.spans.values().map(|span| &span.first), self.spans.values().map(|span| &span.last));
        firsts.min().zip(lasts.max()).expect("a group has a message")
    }

    pub(super) fn mean_size(&self) -> u64 {
        (self.sizes.total + self.messages / 2) / self.messages
    }

    /// Batches are counted in any order.
    #[inline]
    fn add(&mut self, size: u64, reason: Option<String>, at: &Sighting) {
        let Sizes { min, max, total } = self.sizes;
        self.sizes = Sizes { min: min.min(size), max: max.max(size), total: total + size };
        self.messages += 1;
        let span = self.spans.entry((at.place.topic.clone(), at.place.partition));
        let span = span.or_insert_with(|| Span { messages: 0, first: at.clone(), last: at.clone() });
        span.messages += 1;
        if at.place.offset < span.first.place.offset {
            span.first = at.clone();
        } else if at.place.offset > span.last.place.offset {
            span.last = at.clone();
        }
        if reason.is_some() {
            if self.places.first().is_none_or(|first| at.place < *first) {
                self.reason = reason;
            }
            self.places.insert(at.place.clone());
            if self.places.len() > MOST_PLACES {
                self.places.pop_last();
            }
        }
    }
}

/// A reason without what differs from one message to the next: quoted text, and numbers other than a schema's ID.
fn pattern(reason: &str) -> String {
    let (mut pattern, mut letters) = (String::new(), reason.chars().peekable());
    while let Some(letter) = letters.next() {
        let is_in_name = pattern.ends_with(|before: char| before.is_alphanumeric() || before == '_');
        if letter == '"' {
            while let Some(quoted) = letters.next().filter(|&quoted| quoted != '"') {
                letters.next_if(|_| quoted == '\\');
            }
        } else if letter.is_ascii_digit() && !is_in_name && !pattern.ends_with("ID ") {
            while letters.next_if(char::is_ascii_alphanumeric).is_some() {}
        } else if letter != '-' {
            pattern.push(letter);
        }
    }
    pattern
}
