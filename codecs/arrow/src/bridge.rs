//! What converts between the messages of one type and their columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use schemaduct_serdes::wire::{Framer, WireFormat};
use schemaduct_serdes::{ParsedSchema, Scratch};
use schemaduct_value::{self as value, Limits};

use crate::{AvroRowBridge, Columns, JsonSchemaRowBridge, ProtobufRowBridge, Result, RowError};

/// Converts between the messages of one type and batches with a row for each.
pub trait RowBridge: Send {
    /// The columns of every batch, with the types of their values.
    fn columns(&self) -> &Arc<Columns>;

    /// The schema of every batch, even an empty one.
    fn arrow_schema(&self) -> SchemaRef {
        self.columns().arrow_schema().clone()
    }

    /// Prepares to read messages that were written with another version of the schema.
    fn add_writer(&mut self, schema: &ParsedSchema) -> value::Result<Writer>;

    /// Makes a batch of those rows that are good, and lists the others.
    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded>;

    /// Makes a message of each row that is good, with `prefix` in front. Columns are found by name.
    ///
    /// A column that is missing or of the wrong type fails the call, at the first row.
    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded>;

    /// Like [`Self::encode`], but makes frames. The caller adds the framer's headers to each record.
    fn encode_frames(&mut self, batch: &RecordBatch, framer: &Framer) -> Result<Encoded> {
        if let Some(prefix) = framer.plain_prefix() {
            return self.encode(batch, prefix);
        }
        let (bare, mut scratch) = (self.encode(batch, &[])?, Scratch::default());
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for row in bare.rows() {
            if let Ok(body) = row {
                framer.write(body, &mut bytes, &mut scratch);
            }
            ends.push(bytes.len());
        }
        Ok(Encoded { bytes, ends, failures: bare.failures })
    }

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

/// The bridge for a schema of any format.
pub fn row_bridge(schema: &ParsedSchema, options: Options) -> value::Result<Box<dyn RowBridge>> {
    Ok(match schema {
        ParsedSchema::Avro(schema) => Box::new(AvroRowBridge::new(schema, options)?),
        ParsedSchema::Protobuf(file, message) => Box::new(ProtobufRowBridge::new(file, message, options)?),
        ParsedSchema::JsonSchema(schema) => Box::new(JsonSchemaRowBridge::new(schema, options)?),
    })
}

/// How a bridge maps messages to columns.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The unit of the columns for Protobuf's timestamps. Avro's keep their own.
    pub timestamp_unit: TimestampUnit,
    /// Leaves out the fields and columns that the schema does not know, instead of refusing them.
    pub drop_unknown: bool,
    /// Takes a column of timestamps with no zone for instants in UTC, as it does by default. Many files have no other.
    pub assume_utc: bool,
    /// Gives a struct that has no children one, `__empty`, which is always null. Parquet cannot store it otherwise.
    pub pad_empty_structs: bool,
    /// Takes an Avro root of type `bytes` to have no length, as Confluent's serializers write it.
    pub bare_root_bytes: bool,
    /// Refuses a row whose message would break its JSON Schema.
    pub validate: bool,
    /// Whether a [`RowCodec`](crate::RowCodec) gives the schemas that it fetches
    /// [Connect's types](ParsedSchema::with_connect_types), as it does by default. A bridge takes its schema as it is.
    pub connect_types: bool,
    /// Takes the whole days out of Debezium's times, such as MySQL's `-01:00:00`. Only a [table](crate::table) has a
    /// column for those, and it sets this itself.
    pub split_days: bool,
    /// How frames name their schemas.
    pub wire: WireFormat,
    /// The bounds on a message and on its row.
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timestamp_unit: TimestampUnit::default(),
            drop_unknown: false,
            assume_utc: true,
            pad_empty_structs: false,
            bare_root_bytes: false,
            validate: false,
            connect_types: true,
            split_days: false,
            wire: WireFormat::default(),
            limits: Limits::default(),
        }
    }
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
    /// How many timestamps lost digits finer than their column's unit, or the offset that their text had.
    pub cut_timestamps: u64,
    /// For each column of times that can lose a part, what each has lost, unless none has lost anything.
    pub(crate) nanos: Vec<Option<ArrayRef>>,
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
    /// The message of a row, or its fault.
    #[inline]
    pub fn row(&self, row: usize) -> Result<&[u8], &RowError> {
        match self.failures.binary_search_by_key(&row, |failure| failure.row) {
            Ok(found) => Err(&self.failures[found]),
            Err(_) => Ok(&self.bytes[row.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[row]]),
        }
    }

    /// The message of each row, or its fault.
    pub fn rows(&self) -> impl Iterator<Item = Result<&[u8], &RowError>> {
        (0..self.ends.len()).map(|row| self.row(row))
    }
}
