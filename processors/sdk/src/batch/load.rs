//! How a source puts records into a batch.

use std::borrow::{Borrow, Cow};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use schemaduct_value::{Arena, Datum, Value};

use super::metadata::Header;
use super::schemas::{SchemaIndex, Schemas};
use super::store::{Entry, Extent, Loaded, Slot, State, Store, narrow};
use super::trees::{Trees, add_root};
use super::{Batch, Failure, opencdc};
use crate::keys::{COLLECTION, CREATED_AT};
use crate::{Data, Operation, OwnedData, Part, Record, SchemaHandle};

pub(super) const NANOS_PER_MILLI: i64 = 1_000_000;

/// What the records of one file or partition have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub(super) metadata: BTreeMap<String, String>,
    /// `metadata` as a JSON object.
    pub(super) metadata_json: Vec<u8>,
    /// What `metadata` says of two entries that destinations ask for with every record.
    pub(super) collection: Option<String>,
    pub(super) has_created_at: bool,
    pub(super) position_prefix: Vec<u8>,
    /// What follows the offset in a position, or `None` if positions have no offset in them.
    pub(super) position_suffix: Option<Vec<u8>>,
    pub(super) header_prefix: Cow<'static, str>,
    pub(super) partition: Option<i32>,
}

/// A record that a source has read into the batch's [input](Loader::input).
#[derive(Debug, Default)]
pub struct Message {
    /// The number in its position: a byte offset, or a Kafka offset.
    pub offset: u64,
    /// Its line or its count in the file, from 1. Zero means that it has none.
    pub number: u64,
    /// When it was made, in Unix nanoseconds. It shows as the metadata entry `opencdc.createdAt`.
    pub timestamp: Option<i64>,
    /// The change that it describes.
    pub operation: Operation,
    /// `.Key`
    pub key: Stored,
    /// `.Payload.Before`
    pub before: Stored,
    /// `.Payload.After`
    pub after: Stored,
}

/// Where the data of a [`Message`] is.
#[derive(Debug, Default)]
pub enum Stored {
    /// There is none.
    #[default]
    Absent,
    /// Raw data: the message's `number` in decimal, which is printed only if something reads it.
    Number,
    /// Raw data at this range of the input.
    Raw(Range<usize>),
    /// Compact JSON at this range of the input.
    Json(Range<usize>),
    /// A tree, as returned by [`Loader::build`].
    Tree(TreeId),
}

/// A tree that a [`Loader`] holds.
#[derive(Debug)]
pub struct TreeId(Slot);

/// Adds the records of one stream to a batch. The input must stay below 4 GiB.
pub struct Loader<'a> {
    entries: &'a mut Vec<Entry>,
    store: &'a mut Store,
    trees: &'a mut Trees,
    schemas: &'a mut Schemas,
    /// Those of the next message.
    schema_indexes: [Option<SchemaIndex>; 3],
    stream: u32,
    /// Whether the offset of the next message is a Kafka offset.
    pub(super) is_kafka_offset: bool,
    /// Where the headers of the next message begin.
    first_header: usize,
}

impl Stream {
    /// A stream whose records have this metadata, and their offset in decimal as their position.
    pub fn new(metadata: BTreeMap<String, String>) -> Self {
        let mut metadata_json = Vec::new();
        opencdc::write_object(
            metadata.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())),
            &mut metadata_json,
        );
        Self {
            collection: metadata.get(COLLECTION).cloned(),
            has_created_at: metadata.contains_key(CREATED_AT),
            metadata,
            metadata_json,
            position_prefix: Vec::new(),
            position_suffix: Some(Vec::new()),
            header_prefix: "".into(),
            partition: None,
        }
    }

    /// Puts text around the offset in each position.
    #[must_use]
    pub fn with_position(self, prefix: impl Into<Vec<u8>>, suffix: impl Into<Vec<u8>>) -> Self {
        Self { position_prefix: prefix.into(), position_suffix: Some(suffix.into()), ..self }
    }

    /// Writes positions as `other` does, with `lead` in front.
    #[must_use]
    pub fn with_position_of(self, lead: &str, other: &Self) -> Self {
        let position_prefix = [lead.as_bytes(), &other.position_prefix].concat();
        Self { position_prefix, position_suffix: other.position_suffix.clone(), ..self }
    }

    /// Shows each header as a metadata entry with this prefix, such as `kafka.header.`.
    #[must_use]
    pub fn with_header_prefix(self, header_prefix: &'static str) -> Self {
        Self { header_prefix: header_prefix.into(), ..self }
    }

    /// Names the partition that the records come from. Their offsets are then [Kafka offsets](super::Row::kafka_offset).
    #[must_use]
    pub fn with_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// A producer that takes microseconds for milliseconds writes times that 64 bits of nanoseconds cannot hold. Such a
    /// record gets a stream of its own, which has the time as metadata.
    #[cold]
    fn with_far_off_time(&self, millis: i64) -> Self {
        let mut metadata = self.metadata.clone();
        metadata.insert(CREATED_AT.into(), (i128::from(millis) * i128::from(NANOS_PER_MILLI)).to_string());
        let Self { metadata, metadata_json, .. } = Self::new(metadata);
        Self { metadata, metadata_json, has_created_at: true, ..self.clone() }
    }
}

impl Batch {
    /// Begins or goes on adding records of `stream`.
    pub fn load(&mut self, stream: &Arc<Stream>) -> Loader<'_> {
        let streams = &mut self.store.streams;
        if !streams.last().is_some_and(|last| Arc::ptr_eq(last, stream)) {
            streams.push(Arc::clone(stream));
        }
        let is_kafka_offset = stream.partition.is_some();
        let (stream, first_header) = (narrow(streams.len() - 1), self.store.headers.len());
        let Self { entries, store, trees, schemas, .. } = self;
        Loader { entries, store, trees, schemas, schema_indexes: [None; 3], stream, is_kafka_offset, first_header }
    }

    /// Adds an owned record.
    pub fn push(&mut self, record: Record) {
        let stream = Stream { position_prefix: record.position, position_suffix: None, ..Stream::new(record.metadata) };
        let mut loader = self.load(&Arc::new(stream));
        let [key, before, after] = [record.key, record.before, record.after].map(|data| loader.owned(&data));
        loader.push(Message { operation: record.operation, key, before, after, ..Message::default() });
    }
}

impl FromIterator<Record> for Batch {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut batch = Self::default();
        records.into_iter().for_each(|record| batch.push(record));
        batch
    }
}

impl Loader<'_> {
    /// The buffer to read into. Bytes that a message refers to must stay where they are.
    #[inline]
    pub fn input(&mut self) -> &mut Vec<u8> {
        &mut self.store.input
    }

    /// Appends `bytes` to the input, and returns where they are.
    #[inline]
    pub fn copy(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.store.input.len();
        self.store.input.extend_from_slice(bytes);
        start..self.store.input.len()
    }

    /// Gives `part` this [schema](super::Row::schema) in each message that this loader adds from now on.
    #[inline]
    pub fn set_schema(&mut self, part: Part, schema: Option<&SchemaHandle>) {
        self.schema_indexes[part as usize] = schema.map(|schema| self.schemas.index(schema));
    }

    /// Takes the tree that `build` makes in the batch's arena, for the next message.
    #[inline]
    pub fn build<E>(&mut self, build: impl for<'a> FnOnce(&'a Arena) -> Result<Datum<'a>, E>) -> Result<Stored, E> {
        self.trees.build(|arena, roots| Ok(Stored::Tree(TreeId(add_root(roots, Data::new(build(arena)?, arena))))))
    }

    /// Takes a copy of `value` for the next message.
    pub fn tree(&mut self, value: impl Borrow<Value>) -> Stored {
        let Ok(stored) = self.build(|arena| Ok::<_, Infallible>(Datum::from_value(value.borrow(), arena)));
        stored
    }

    /// Takes a copy of `data` for the next message.
    pub fn owned(&mut self, data: &OwnedData) -> Stored {
        match data {
            OwnedData::Absent => Stored::Absent,
            OwnedData::Raw(bytes) => Stored::Raw(self.copy(bytes)),
            OwnedData::Json(text) => Stored::Json(self.copy(text)),
            OwnedData::Tree(value) => self.tree(value),
        }
    }

    /// Takes a copy of `data` for the next message.
    pub fn data(&mut self, data: Data<'_>) -> Stored {
        match data {
            Data::Absent => Stored::Absent,
            Data::Raw(bytes) => Stored::Raw(self.copy(bytes)),
            Data::Json(text) => Stored::Json(self.copy(text)),
            Data::Tree(_) => {
                Stored::Tree(TreeId(self.trees.build(|arena, roots| add_root(roots, data.copy_to(arena)))))
            }
        }
    }

    /// Gives the next message a header. Names may repeat, and a value may be null.
    #[inline]
    pub fn header(&mut self, name: &[u8], value: Option<&[u8]>) {
        let header = Header { name: self.copy(name).into(), value: value.map(|value| self.copy(value).into()) };
        self.store.headers.push(header);
    }

    /// Adds a record.
    #[inline(always)]
    pub fn push(&mut self, message: Message) {
        let entry = Entry {
            slots: [message.key.slot(), message.before.slot(), message.after.slot()],
            schemas: self.schema_indexes,
            origin: narrow(self.store.loaded.len()),
            last_edit: 0,
            change: 0,
            state: State::Live,
            operation: message.operation,
            previews: [false; 3],
        };
        let headers = Extent::from(self.first_header..self.store.headers.len());
        self.first_header = self.store.headers.len();
        self.entries.push(entry);
        self.store.loaded.push(Loaded {
            entry,
            offset: message.offset,
            is_kafka_offset: self.is_kafka_offset,
            number: message.number,
            timestamp: message.timestamp,
            stream: self.stream,
            headers,
            digits: OnceCell::new(),
        });
    }

    /// Adds a record that is or once was a Kafka message, with the offset and the Unix milliseconds that it had there.
    ///
    /// Without a Kafka offset, that of `message` is only a place in the source.
    #[inline(always)]
    pub fn push_kafka(&mut self, message: Message, offset: Option<u64>, millis: Option<i64>) {
        let timestamp = millis.and_then(|millis| millis.checked_mul(NANOS_PER_MILLI));
        self.push(Message { offset: offset.unwrap_or(message.offset), timestamp, ..message });
        let origin = self.store.loaded.last_mut().expect("a record was just added");
        origin.is_kafka_offset = offset.is_some();
        if let (Some(millis), None) = (millis, timestamp) {
            let stream = self.store.streams[self.stream as usize].with_far_off_time(millis);
            origin.stream = narrow(self.store.streams.len());
            self.store.streams.push(stream.into());
        }
    }

    /// Adds a record that the source could not make sense of, and that has failed for this `reason`.
    #[cold]
    pub fn push_failed(&mut self, message: Message, reason: impl Display) {
        self.push(message);
        let entry = self.entries.last_mut().expect("a row was just added");
        entry.state = State::Failed(narrow(self.store.failures.len()));
        self.store.failures.push(Failure { step: Failure::IN_SOURCE, message: reason.to_string().into() });
    }
}

impl Stored {
    #[inline(always)]
    fn slot(self) -> Slot {
        match self {
            Self::Absent => Slot::Absent,
            Self::Number => Slot::Number,
            Self::Raw(range) => Slot::Raw { buffer: 0, extent: range.into() },
            Self::Json(range) => Slot::Json { buffer: 0, extent: range.into() },
            Self::Tree(TreeId(slot)) => slot,
        }
    }
}
