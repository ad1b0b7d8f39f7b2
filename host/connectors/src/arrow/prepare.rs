//! The workers' part of the destination: a batch becomes rows, and each record that cannot be one fails.

use std::cell::LazyCell;

use schemaduct_arrow::Record;
use schemaduct_arrow::table::{Content, Entry, Layout, RowBuilder, Rows};
use schemaduct_pipeline::{Prepared, Preparer};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Error, Part, Row, RowError, Status};
use schemaduct_serdes::SchemaHandle;
use schemaduct_serdes::wire::Side;
use schemaduct_value::Datum;

use super::batch_bytes;
use super::entries::{Entries, value_of};
use super::partition::Partitioning;
use super::schemas::Messages;

/// About what the columns of one batch may take. A row, and each item of its lists, takes room in every column however
/// short its message is. So how many rows are converted at once follows from the room that the ones before took.
const MAX_BATCH_BYTES: usize = 4 << 20;
const FIRST_ROWS: usize = 32;
/// Each part of a batch takes some room for each of its columns, however few rows it has.
const MAX_PARTS: usize = 128;

/// A batch as rows. Their sequence numbers are their positions in it.
#[derive(Default)]
pub(super) struct PreparedRows {
    parts: Vec<Rows>,
    bytes: usize,
}

/// Converts batches, one at a time.
pub(super) struct Converter {
    entries: Entries,
    builder: RowBuilder,
    partitioning: Partitioning,
    max_rows: usize,
}

impl PreparedRows {
    /// Takes the parts, with their rows numbered from `start`.
    pub(super) fn take(&mut self, start: i64) -> Result<Vec<Rows>, Error> {
        let parts = self.parts.drain(..).filter(|part| !part.is_empty());
        parts.map(|part| part.renumber(start).map_err(Error::failed)).collect()
    }
}

impl Prepared for PreparedRows {
    fn truncate(&mut self, rows: usize) {
        self.parts.iter_mut().for_each(|part| part.truncate(rows as i64));
    }

    fn size(&self) -> usize {
        self.bytes
    }

    fn capacity(&self) -> usize {
        self.parts.iter().map(|part| part.batch().get_array_memory_size()).sum()
    }
}

impl Converter {
    /// `given` is the schema that the settings give to all records.
    pub(super) fn new(
        given: Option<SchemaHandle>,
        messages: &Messages,
        layout: Layout,
        partitioning: Partitioning,
    ) -> Self {
        let entries = Entries::new(given, messages, &layout);
        Self { entries, builder: RowBuilder::new(layout), partitioning, max_rows: FIRST_ROWS }
    }

    pub(super) fn layout(&self) -> &Layout {
        self.builder.layout()
    }

    /// The schema that the settings give to all records.
    pub(super) fn given(&self) -> Option<&SchemaHandle> {
        self.entries.given()
    }

    /// A worker's converter, which shares this one's schemas.
    pub(super) fn preparer(&self) -> Preparer<PreparedRows> {
        let (builder, partitioning) = (RowBuilder::new(self.layout().clone()), self.partitioning.clone());
        let mut converter = Self { entries: self.entries.clone(), builder, partitioning, max_rows: FIRST_ROWS };
        Box::new(move |batch, prepared| converter.convert(batch, prepared))
    }

    fn convert(&mut self, batch: &mut Batch, prepared: &mut PreparedRows) -> Result<(), Error> {
        prepared.parts.clear();
        batch.postpone_after(self.max_rows);
        let mut failures = Vec::new();
        let taken = self.push_rows(batch, &mut failures).inspect_err(|_| self.builder.clear())?;
        batch.postpone_after(taken);

        let (rows, has_changes) = (LazyCell::new(|| Vec::from_iter(batch.rows())), self.layout().has_changes);
        let tree = |position: usize, side| {
            let row: Row<'_> = rows[position];
            let data = if side == Side::Key { row.data(Part::Key) } else { value_of(row, has_changes) };
            data.datum().unwrap_or(Datum::Null)
        };
        let (mut parts, mut failed) = self.builder.finish(tree).map_err(Error::failed)?;
        drop(rows);
        for part in &mut parts {
            failed.extend(part.remove(self.partitioning.failures(part.batch())).map_err(Error::failed)?);
        }
        failures.extend(failed.into_iter().map(|failure| (failure.row, RowError::record(failure.cause))));
        prepared.bytes = parts.iter().map(|part| batch_bytes(part.batch())).sum();
        prepared.parts = parts;
        if !prepared.parts.is_empty() {
            self.max_rows = (MAX_BATCH_BYTES * taken / prepared.bytes.max(1)).clamp(1, 4 * self.max_rows.min(1 << 20));
        }
        fail_rows(batch, failures)
    }

    /// Gives the live rows to the builder, and returns how many rows it got through.
    fn push_rows(&mut self, batch: &Batch, failures: &mut Vec<(usize, RowError)>) -> Result<usize, Error> {
        self.entries.begin_batch();
        let (mut record, mut printed_key, mut last_origin) = (Record::default(), Vec::new(), None);
        // Messages are copied before they are converted, and a compressed frame may grow a thousandfold.
        let mut message_bytes = 0;
        for (position, row) in batch.rows().enumerate() {
            let is_full = self.builder.parts() >= MAX_PARTS || message_bytes >= MAX_BATCH_BYTES;
            // Rows that come from one record stay together.
            if last_origin.replace(row.origin()) != Some(row.origin()) && is_full {
                return Ok(position);
            }
            if row.status() != Status::Live {
                continue;
            }
            let added = read_envelope(row, &mut record).and_then(|()| {
                let Some((value, key, change)) = self.entries.of(batch, position, row)? else { return Ok(()) };
                if let Some((_, Content::Message(message) | Content::Foreign(_, message))) = value {
                    message_bytes += message.len();
                }
                let key_bytes = row.data(Part::Key).printed(&mut printed_key);
                let entry = Entry { topic: row.collection(), value, key, key_bytes, change, record: &record };
                self.builder.push(position, &entry).map_err(RowError::record)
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

/// All of a row as a Kafka record, but its key and its value.
#[inline]
fn read_envelope<'a>(row: Row<'a>, record: &mut Record<'a>) -> Result<(), RowError> {
    record.timestamp = row.created_at_millis()?;
    (record.partition, record.offset) = (row.partition(), row.kafka_offset().map(u64::cast_signed));
    record.headers.clear();
    record.headers.extend(row.headers());
    Ok(())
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
