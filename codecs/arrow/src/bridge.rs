//! What converts between the messages of one type and their columns.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use schemaduct_registry_client::Resolved;
use schemaduct_value::{self as value, Limits};

use crate::{Result, RowError};

/// Converts between the messages of one type and batches with a row for each.
pub trait RowBridge: Send {
    /// The columns of every batch, even an empty one.
    fn arrow_schema(&self) -> SchemaRef;

    /// Prepares to read messages that were written with another version of the schema. `indexes` is the path to the
    /// message within a Protobuf schema.
    fn add_writer(&mut self, schema: &Resolved, indexes: &[u32]) -> value::Result<Writer>;

    /// Makes a batch of those rows that are good, and lists the others.
    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded>;

    /// Makes a message of each row that is good, with `prefix` in front. Columns are found by name.
    ///
    /// A column that is missing or of the wrong type fails the call, at the first row.
    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded>;

    /// A batch with a row for each message. The first bad one fails the call.
    fn rows_to_batch(&mut self, messages: &[impl AsRef<[u8]>]) -> Result<RecordBatch>
    where
        Self: Sized,
    {
        self.decode(&messages.iter().map(Row::own).collect::<Vec<_>>())?.whole()
    }

    /// A message for each row. The first bad one fails the call.
    fn batch_to_rows(&mut self, batch: &RecordBatch) -> Result<Vec<Vec<u8>>> {
        self.encode(batch, &[])?.rows().map(|row| Ok(row.map_err(RowError::clone)?.to_vec())).collect()
    }
}

/// How a bridge maps messages to columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The unit of the columns for Protobuf's timestamps. Avro's keep their own.
    pub timestamp_unit: TimestampUnit,
    /// Leaves out the fields and columns that the schema does not know, instead of refusing them.
    pub drop_unknown: bool,
    /// Gives a struct that has no children one, `__empty`, which is always null. Parquet cannot store it otherwise.
    pub pad_empty_structs: bool,
    /// The bounds on a message and on its row.
    pub limits: Limits,
}

/// The unit of a timestamp column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimestampUnit {
    /// Microseconds. Finer digits are cut, and [counted](Decoded::cut_timestamps).
    #[default]
    Micros,
    /// Nanoseconds, which reach only from 1677 to 2262.
    Nanos,
}

/// A schema that messages were written with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer {
    /// For [`Row::writer`].
    pub number: usize,
    /// Whether the columns keep all that the schema can hold, under the same names.
    pub is_exact: bool,
}

/// What is to become a row.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// A bare message. With none, each column is null, or zero or empty if it cannot be.
    pub message: Option<&'a [u8]>,
    /// The [number](Writer::number) of the schema that it was written with. The bridge's own is 0.
    pub writer: usize,
}

/// A batch, and what was lost in making it.
#[derive(Debug)]
pub struct Decoded {
    /// The good rows, in their order.
    pub batch: RecordBatch,
    /// The others, in their order.
    pub failures: Vec<RowError>,
    /// How many timestamps lost digits finer than their column's unit.
    pub cut_timestamps: u64,
}

/// The messages of a batch, in one buffer.
#[derive(Debug, Default)]
pub struct Encoded {
    /// The messages, end to end.
    pub bytes: Vec<u8>,
    /// For each row, where its message ends. That of a bad row is empty.
    pub ends: Vec<usize>,
    /// The bad rows, in their order.
    pub failures: Vec<RowError>,
}

impl<'a> Row<'a> {
    pub(crate) fn own(message: &'a impl AsRef<[u8]>) -> Self {
        Self { message: Some(message.as_ref()), writer: 0 }
    }
}

impl Decoded {
    /// The batch, unless a row has failed.
    pub(crate) fn whole(self) -> Result<RecordBatch> {
        self.failures.into_iter().next().map_or(Ok(self.batch), |failure| Err(failure.into()))
    }
}

impl Encoded {
    /// The message of each row, or its fault.
    pub fn rows(&self) -> impl Iterator<Item = Result<&[u8], &RowError>> {
        let (mut start, mut failures) = (0, self.failures.iter().peekable());
        self.ends.iter().enumerate().map(move |(row, &end)| {
            let message = &self.bytes[std::mem::replace(&mut start, end)..end];
            failures.next_if(|failure| failure.row == row).map_or(Ok(message), Err)
        })
    }
}
