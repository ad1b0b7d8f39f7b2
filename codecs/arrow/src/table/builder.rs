//! Sorts records into groups by topic and schema, and converts each group.

use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_serdes::SchemaHandle;
use schemaduct_serdes::wire::Side;
use schemaduct_value::{self as value, Datum};

use super::group::Group;
use super::{Change, Content, Layout, Rows, Topic};
use crate::{Record, Result, Row, RowError};

/// How many groups stay compiled.
const MAX_GROUPS: usize = 1024;
/// The room that groups may keep for a further batch, once a batch has had no records for them.
const MAX_IDLE_BYTES: usize = 1 << 20;

/// A record that is to become a row.
pub struct Entry<'a> {
    /// Its topic.
    pub topic: Option<&'a [u8]>,
    /// Its value, with the schema whose columns it gets. A tombstone has none.
    pub value: Option<(&'a SchemaHandle, Content<'a>)>,
    /// Its key, if that has a schema. A key that turns out not to fit it is null in the key's columns.
    pub key: Option<(&'a SchemaHandle, Content<'a>)>,
    /// Its key as it is, with or without a schema.
    pub key_bytes: Option<&'a [u8]>,
    /// What has happened to the value, in a table of [changes](Layout::has_changes).
    pub change: Option<Change>,
    /// The rest of it. The key and the value there are not looked at.
    pub record: &'a Record<'a>,
}

/// Makes rows of one batch of records after another. It keeps their schemas compiled, so give each thread its own.
pub struct RowBuilder {
    layout: Layout,
    slots: Vec<Slot>,
    positions: HashMap<Identity, usize>,
    topics: HashMap<Box<[u8]>, Arc<str>>,
    /// The slot of the last record, which is most often that of the next.
    last: usize,
    /// Those that the present batch has records for.
    used: Vec<usize>,
}

/// A topic, and the schemas of a value and a key.
type Identity = (Topic, Option<SchemaHandle>, Option<SchemaHandle>);

struct Slot {
    identity: Identity,
    /// Or why the schema cannot have columns.
    group: value::Result<Group>,
    is_used: bool,
    /// The size of its last rows, until it has shrunk.
    room: usize,
}

impl RowBuilder {
    /// A builder with no records.
    pub fn new(layout: Layout) -> Self {
        let (slots, positions, topics, used) = Default::default();
        Self { layout, slots, positions, topics, last: 0, used }
    }

    /// What its tables have in common.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Adds a record, or fails it. Its `position` is its row's sequence number, and must be above the one before.
    #[inline]
    pub fn push(&mut self, position: usize, entry: &Entry<'_>) -> value::Result<()> {
        if self.used.is_empty() || !self.slots[self.last].is_for(entry) {
            self.switch(entry);
        }
        self.slots[self.last].group.as_mut().map_err(|why| why.clone())?.push(position, entry)
    }

    /// Into how many parts the records fall so far.
    #[inline]
    pub fn parts(&self) -> usize {
        self.used.len()
    }

    /// The rows of the records that were pushed, and the positions of those that have failed, in their order.
    ///
    /// A [tree](Content::Tree) is not copied when it is pushed, so `tree` must give that of a position again.
    pub fn finish<'a>(&mut self, tree: impl Fn(usize, Side) -> Datum<'a>) -> Result<(Vec<Rows>, Vec<RowError>)> {
        self.finish_with(tree, &[])
    }

    /// Does what pushing and finishing would for records that have nothing but a message of `schema`, and whose
    /// positions begin at `first`. The messages are not copied. No record may have been pushed.
    pub fn convert(
        &mut self,
        schema: &SchemaHandle,
        first: usize,
        messages: &[Row<'_>],
    ) -> Result<(Vec<Rows>, Vec<RowError>)> {
        let (value, record) = (Some((schema, Content::Message(&[]))), &Record::default());
        self.switch(&Entry { topic: None, value, key: None, key_bytes: None, change: None, record });
        let positions = first..first + messages.len();
        let pushed = self.slots[self.last]
            .group
            .as_mut()
            .map_err(|why| why.clone())
            .and_then(|group| group.push_bare(positions.clone()));
        match pushed {
            Ok(()) => self.finish_with(|_, _| Datum::Null, messages),
            Err(cause) => {
                self.finish(|_, _| Datum::Null)?;
                Ok((Vec::new(), positions.map(|row| RowError { row, cause: cause.clone() }).collect()))
            }
        }
    }

    fn finish_with<'a>(
        &mut self,
        tree: impl Fn(usize, Side) -> Datum<'a>,
        bare: &[Row<'_>],
    ) -> Result<(Vec<Rows>, Vec<RowError>)> {
        let idle = self.slots.iter().filter(|slot| !slot.is_used).map(|slot| slot.room);
        if idle.sum::<usize>() > MAX_IDLE_BYTES {
            self.slots.iter_mut().filter(|slot| !slot.is_used && slot.room > 0).for_each(Slot::shrink);
        }
        let mut failures = Vec::new();
        let finished =
            self.used.drain(..).filter_map(|at| self.slots[at].finish(&tree, bare, &mut failures).transpose());
        let parts = finished.collect::<Result<Vec<_>>>();
        if parts.is_err() || self.slots.len() > MAX_GROUPS {
            self.clear();
        }
        failures.sort_by_key(|failure| failure.row);
        Ok((parts?, failures))
    }

    /// Drops the records that were pushed, and all that was compiled.
    pub fn clear(&mut self) {
        *self = Self::new(std::mem::take(&mut self.layout));
    }

    fn switch(&mut self, entry: &Entry<'_>) {
        let topic = entry.topic.map(|name| match self.topics.get(name) {
            Some(known) => known.clone(),
            None => self.topics.entry(name.into()).or_insert(String::from_utf8_lossy(name).into()).clone(),
        });
        let [value, key] = [entry.value, entry.key].map(|part| part.map(|(schema, _)| schema.clone()));
        self.last = *self.positions.entry((topic, value, key)).or_insert_with_key(|identity| {
            let (topic, value, key) = identity;
            let group = Group::new(topic.clone(), value.as_ref(), key.as_ref(), &self.layout);
            self.slots.push(Slot { identity: identity.clone(), group, is_used: false, room: 0 });
            self.slots.len() - 1
        });
        if !std::mem::replace(&mut self.slots[self.last].is_used, true) {
            self.used.push(self.last);
        }
    }
}

impl Slot {
    #[inline]
    fn is_for(&self, entry: &Entry<'_>) -> bool {
        let (topic, value, key) = &self.identity;
        value.as_ref() == entry.value.map(|(schema, _)| schema)
            && key.as_ref() == entry.key.map(|(schema, _)| schema)
            && topic.as_deref().map(str::as_bytes) == entry.topic
    }

    fn finish<'a>(
        &mut self,
        tree: &impl Fn(usize, Side) -> Datum<'a>,
        bare: &[Row<'_>],
        failures: &mut Vec<RowError>,
    ) -> Result<Option<Rows>> {
        self.is_used = false;
        let Ok(group) = &mut self.group else { return Ok(None) };
        let rows = group.finish(tree, bare, failures)?;
        self.room = rows.batch().get_array_memory_size();
        Ok(Some(rows).filter(|rows| !rows.is_empty()))
    }

    fn shrink(&mut self) {
        self.group.iter_mut().for_each(Group::shrink);
        self.room = 0;
    }
}
