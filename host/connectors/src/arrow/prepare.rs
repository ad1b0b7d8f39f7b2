//! The workers' part of the destination: a batch becomes rows, and each record that cannot be one fails.

use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_arrow::Record;
use schemaduct_arrow::table::Rows;
use schemaduct_pipeline::Prepared;
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Data, Error, Part, Row, RowError, Status};
use schemaduct_serdes::wire::Side;
use schemaduct_serdes::{Deserializer, SchemaHandle};

use super::group::{Group, Payload};
use super::infer::{Inferred, InferredSchemas};
use super::metadata::RowSchema;
use super::schemas::Messages;
use super::{FileFormat, Topic, batch_bytes};

/// About what the columns of one batch may take. A row, and each item of its lists, takes room in every column however
/// short its message is. So how many rows are converted at once follows from the room that the ones before took.
const MAX_BATCH_BYTES: usize = 4 << 20;
const FIRST_ROWS: usize = 32;
/// Each part of a batch may need a file.
const MAX_PARTS: usize = 128;
/// How many schemas a worker keeps compiled.
const MAX_GROUPS: usize = 1024;

/// A batch as rows. Their sequence numbers are their positions in it.
#[derive(Default)]
pub(super) struct PreparedRows {
    parts: Vec<GroupRows>,
    bytes: usize,
}

/// The rows of one topic and one schema, or that topic's tombstones.
pub(super) struct GroupRows {
    pub(super) topic: Topic,
    pub(super) schema: Arc<RowSchema>,
    pub(super) rows: Rows,
}

/// Sorts a batch's records into groups by topic and schema, and converts each group.
pub(super) struct Converter {
    schemas: SchemaFinder,
    groups: Groups,
    max_rows: usize,
}

#[derive(Clone)]
struct SchemaFinder {
    frames: Result<Deserializer, Error>,
    /// The schema that the settings give to all records.
    given: Option<SchemaHandle>,
    /// Whether raw ones have that schema already, and no frame.
    are_bare: bool,
    inferred: InferredSchemas,
    /// What has been inferred for the present batch.
    by_topic: Vec<(Topic, Inferred)>,
}

struct Groups {
    messages: Arc<Messages>,
    format: FileFormat,
    all: Vec<Group>,
    positions: HashMap<(Topic, Option<SchemaHandle>), usize>,
    /// The group of the last record, which is most often that of the next.
    last: usize,
    /// Those that the present batch has records for.
    used: Vec<usize>,
}

impl PreparedRows {
    /// Takes the parts, with their rows numbered from `start`.
    pub(super) fn take(&mut self, start: i64) -> Result<Vec<GroupRows>, Error> {
        let renumber =
            |part: GroupRows| Ok(GroupRows { rows: part.rows.renumber(start).map_err(Error::failed)?, ..part });
        self.parts.drain(..).filter(|part| !part.rows.is_empty()).map(renumber).collect()
    }
}

impl Prepared for PreparedRows {
    fn truncate(&mut self, rows: usize) {
        self.parts.iter_mut().for_each(|part| part.rows.truncate(rows as i64));
    }

    fn size(&self) -> usize {
        self.bytes
    }

    fn capacity(&self) -> usize {
        self.parts.iter().map(|part| part.rows.batch().get_array_memory_size()).sum()
    }
}

impl Converter {
    pub(super) fn new(given: Option<SchemaHandle>, messages: Messages, format: FileFormat) -> Self {
        let options = messages.decode_options();
        let frames = messages.registry().map(|schemas| Deserializer::new(schemas.clone(), options));
        let (are_bare, inferred) = (messages.bare.is_some(), InferredSchemas::new(messages.options, format));
        let schemas = SchemaFinder { frames, given, are_bare, inferred, by_topic: Vec::new() };
        Self { schemas, groups: Groups::new(messages.into(), format), max_rows: FIRST_ROWS }
    }

    /// A converter that shares this one's schemas.
    pub(super) fn for_worker(&self) -> Self {
        let groups = Groups::new(self.groups.messages.clone(), self.groups.format);
        Self { schemas: self.schemas.clone(), groups, max_rows: FIRST_ROWS }
    }

    pub(super) fn convert(&mut self, batch: &mut Batch, prepared: &mut PreparedRows) -> Result<(), Error> {
        prepared.parts.clear();
        batch.postpone_after(self.max_rows);
        let mut failures = Vec::new();
        let taken = self.sort(batch, &mut failures).inspect_err(|_| self.groups.forget())?;
        batch.postpone_after(taken);

        for position in std::mem::take(&mut self.groups.used) {
            let part = self.groups.all[position].finish(batch, &mut failures);
            prepared.parts.extend(part.inspect_err(|_| self.groups.forget())?);
        }
        if self.groups.all.len() > MAX_GROUPS {
            self.groups.forget();
        }
        prepared.bytes = prepared.parts.iter().map(|part| batch_bytes(part.rows.batch())).sum();
        if !prepared.parts.is_empty() {
            self.max_rows = (MAX_BATCH_BYTES * taken / prepared.bytes.max(1)).clamp(1, 4 * self.max_rows.min(1 << 20));
        }
        fail_rows(batch, failures)
    }

    /// Gives each live row to its group, and returns how many rows it got through.
    fn sort(&mut self, batch: &Batch, failures: &mut Vec<(usize, RowError)>) -> Result<usize, Error> {
        self.schemas.by_topic.clear();
        let (mut record, mut printed_key, mut last_origin) = (Record::default(), Vec::new(), None);
        // Messages are copied before they are converted, and a compressed frame may grow a thousandfold.
        let mut message_bytes = 0;
        for (position, row) in batch.rows().enumerate() {
            let is_full = self.groups.used.len() >= MAX_PARTS || message_bytes >= MAX_BATCH_BYTES;
            // Rows that come from one record stay together.
            if last_origin.replace(row.origin()) != Some(row.origin()) && is_full {
                return Ok(position);
            }
            if row.status() != Status::Live {
                continue;
            }
            let added = read_envelope(row, &mut record).and_then(|()| {
                let topic = row.collection();
                let (schema, value) = self.schemas.find(batch, position, row, topic)?;
                if let Payload::Message(message) | Payload::Foreign(_, message) = value {
                    message_bytes += message.len();
                }
                let key = row.data(Part::Key).printed(&mut printed_key);
                self.groups.get(topic, schema).push(position, value, key, &record)
            });
            match added {
                Ok(()) => {}
                Err(RowError::Call(error)) => return Err(error),
                Err(error) => failures.push((position, error)),
            }
        }
        Ok(batch.rows().len())
    }
}

impl SchemaFinder {
    /// The schema of a row's value, and that value. A tombstone has no schema.
    #[inline]
    fn find<'a>(
        &'a mut self,
        batch: &Batch,
        position: usize,
        row: Row<'a>,
        topic: Option<&[u8]>,
    ) -> Result<(Option<&'a SchemaHandle>, Payload<'a>), RowError> {
        Ok(match row.data(Part::After) {
            Data::Absent => (None, Payload::Tombstone),
            Data::Raw(message) if self.are_bare => (self.given.as_ref(), Payload::Message(message)),
            Data::Raw(frame) => {
                let frames = self.frames.as_mut().map_err(|error| error.clone())?;
                let body = frames.resolve(frame, row.schema_headers(Side::Value).as_ref())?;
                match &self.given {
                    Some(given) => (Some(given), Payload::Foreign(body.plan, body.bytes)),
                    None => (Some(body.schema()), Payload::Message(body.bytes)),
                }
            }
            data => {
                let schema = if self.given.is_some() { self.given.as_ref() } else { own_schema(row) };
                let schema = match schema {
                    Some(schema) => schema,
                    None => infer(&mut self.inferred, &mut self.by_topic, batch, topic)
                        .schema_of(position)
                        .map_err(RowError::record)?,
                };
                (Some(schema), Payload::Structured(data))
            }
        })
    }
}

impl Groups {
    fn new(messages: Arc<Messages>, format: FileFormat) -> Self {
        Self { messages, format, all: Vec::new(), positions: HashMap::default(), last: 0, used: Vec::new() }
    }

    #[inline]
    fn get(&mut self, topic: Option<&[u8]>, schema: Option<&SchemaHandle>) -> &mut Group {
        if self.used.is_empty() || !self.all[self.last].is_for(topic, schema) {
            self.switch(topic, schema);
        }
        &mut self.all[self.last]
    }

    fn switch(&mut self, topic: Option<&[u8]>, schema: Option<&SchemaHandle>) {
        let same_topic = self.all.get(self.last).filter(|last| last.has_topic(topic)).map(|last| last.topic().clone());
        let key = (same_topic.unwrap_or_else(|| to_topic(topic)), schema.cloned());
        self.last = *self.positions.entry(key).or_insert_with_key(|(topic, schema)| {
            self.all.push(Group::new(topic.clone(), schema.clone(), &self.messages, self.format));
            self.all.len() - 1
        });
        if self.all[self.last].begin() {
            self.used.push(self.last);
        }
    }

    fn forget(&mut self) {
        *self = Self::new(self.messages.clone(), self.format);
    }
}

/// The schema that a structured value has kept, if that tells its type.
fn own_schema(row: Row<'_>) -> Option<&SchemaHandle> {
    let is_tree = matches!(row.data(Part::After), Data::Tree(_));
    row.schema(Part::After).filter(|schema| schema.parsed().is_some() || is_tree && schema.value_type().is_some())
}

/// One schema for all the batch's values of this topic that have none.
fn infer<'a>(
    inferred: &mut InferredSchemas,
    by_topic: &'a mut Vec<(Topic, Inferred)>,
    batch: &Batch,
    topic: Option<&[u8]>,
) -> &'a Inferred {
    let known = by_topic.iter().position(|(known, _)| known.as_deref().map(str::as_bytes) == topic);
    let position = known.unwrap_or_else(|| {
        let lacks_schema = |row: Row<'_>| row.status() == Status::Live && own_schema(row).is_none();
        let rows = batch.rows().enumerate().filter(|&(_, row)| row.collection() == topic && lacks_schema(row));
        let values: Vec<_> = rows.map(|(position, row)| (position, row.data(Part::After))).collect();
        let topic = to_topic(topic);
        by_topic.push((topic.clone(), inferred.widen(&topic, &values)));
        by_topic.len() - 1
    });
    &by_topic[position].1
}

/// All of a row as a Kafka record, but its key and its value.
#[inline]
fn read_envelope<'a>(row: Row<'a>, record: &mut Record<'a>) -> Result<(), RowError> {
    record.timestamp = row.created_at_millis()?;
    (record.partition, record.offset) = (row.partition(), row.kafka_offset().map(u64::cast_signed));
    record.headers.clear();
    record.headers.extend(row.headers());
    Ok(())
}

fn to_topic(name: Option<&[u8]>) -> Topic {
    name.map(|name| String::from_utf8_lossy(name).into())
}

/// Marks the rows at these positions as failed.
fn fail_rows(batch: &mut Batch, mut failures: Vec<(usize, RowError)>) -> Result<(), Error> {
    if failures.is_empty() {
        return Ok(());
    }
    failures.sort_by_key(|&(position, _)| position);
    let live = batch.rows().enumerate().filter(|(_, row)| row.status() == Status::Live);
    let mut live = live.map(|(position, _)| position).collect::<Vec<_>>().into_iter();
    let mut failures = failures.into_iter().peekable();
    batch.retain(|_| {
        let position = live.next();
        failures.next_if(|&(failed, _)| Some(failed) == position).map_or(Ok(true), |(_, error)| Err(error))
    })
}
