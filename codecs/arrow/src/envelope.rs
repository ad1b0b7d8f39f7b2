//! The columns that hold what a Kafka record has besides its value.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, BooleanBuilder, Int32Builder, Int64Builder, PrimitiveBuilder};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use schemaduct_value::{self as value, Error, ErrorKind, Source, accept};

use crate::columns::{NANOS, is_remainder, marked};
use crate::source::{Cells, ColumnSource};
use crate::table::CHANGE_COLUMNS;
use crate::{Encoded, Result, RowError};

static COLUMNS: [(&str, DataType); 8] = [
    ("__key", DataType::Binary),
    ("__timestamp", DataType::Int64),
    ("__partition", DataType::Int32),
    ("__offset", DataType::Int64),
    ("__headers", DataType::Binary),
    ("__tombstone", DataType::Boolean),
    ("__topic", DataType::Utf8),
    (SEQUENCE, DataType::Int64),
];
/// The column that numbers the rows of tables which were written together.
pub const SEQUENCE: &str = "__sequence";
/// What the names of a key's own columns begin with.
pub(crate) const KEY_PREFIX: &str = "__key__";
const ESCAPE: &str = "__payload_";
/// Gives the name that an escaped column has in the payload.
pub(crate) const PAYLOAD_NAME: &str = "krabka.payload.name";

/// The name and the value of a header.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// A Kafka record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value. `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// When it was made, in Unix milliseconds.
    pub timestamp: Option<i64>,
    /// The partition that it was read from.
    pub partition: Option<i32>,
    /// Its offset there.
    pub offset: Option<i64>,
    /// Its headers, in their order.
    pub headers: Vec<Header<'a>>,
}

/// Which columns follow the payload's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Envelope {
    /// `__key`, `__timestamp`, `__partition`, `__offset`, `__headers` and `__tombstone`.
    Record,
    /// Those, `__topic`, `__sequence`, and the nanoseconds of timestamps.
    Sequenced,
    /// Those, and the columns of the key. A column of the payload may be escaped whatever its name.
    Table,
}

impl Envelope {
    pub(crate) fn fields(self) -> impl Iterator<Item = FieldRef> {
        let is_nullable = |name| name != "__tombstone" && name != SEQUENCE;
        self.columns().iter().map(move |&(name, ref of)| Field::new(name, of.clone(), is_nullable(name)).into())
    }

    /// A column of the payload, under another name if its own is taken.
    pub(crate) fn escape(self, field: &FieldRef) -> FieldRef {
        if self.takes(field.name()) { escaped(field) } else { field.clone() }
    }

    /// The payload's own name for a column. The envelope's columns have none.
    pub fn payload_name(self, column: &str) -> Option<&str> {
        match column.strip_prefix(ESCAPE) {
            _ if !self.takes(column) => Some(column),
            // A change is read back as one record, in which those names are taken.
            Some(own) if CHANGE_COLUMNS.contains(&own) => Some(column),
            own => own,
        }
    }

    /// A name that an escaped one could have is taken too.
    fn takes(self, name: &str) -> bool {
        if self == Self::Table && (name.starts_with(ESCAPE) || name.starts_with(KEY_PREFIX)) {
            return true;
        }
        let name = name.trim_start_matches(ESCAPE);
        self.columns().iter().any(|(taken, _)| *taken == name)
            || self != Self::Record && name.starts_with(NANOS)
            || self == Self::Table && is_remainder(name)
    }

    fn columns(self) -> &'static [(&'static str, DataType)] {
        &COLUMNS[..if self == Self::Record { 6 } else { 8 }]
    }
}

/// A column of the payload under the name that it has when its own is taken.
pub(crate) fn escaped(field: &FieldRef) -> FieldRef {
    let name = field.name();
    marked(Field::clone(field).with_name(format!("{ESCAPE}{name}")), PAYLOAD_NAME, name).into()
}

/// Builds the columns of [`Envelope::Record`].
///
/// Most of them are empty in most rows, so a column is touched only by a value, which first fills the gap before it.
#[derive(Debug)]
pub(crate) struct EnvelopeBuilder {
    envelope: Envelope,
    rows: usize,
    keys: BinaryBuilder,
    timestamps: Int64Builder,
    partitions: Int32Builder,
    offsets: Int64Builder,
    headers: BinaryBuilder,
    tombstones: BooleanBuilder,
    packed: Vec<u8>,
}

impl EnvelopeBuilder {
    /// A builder with no rows. For a table, a record without headers has null in their column.
    pub(crate) fn new(envelope: Envelope) -> Self {
        Self {
            envelope,
            rows: 0,
            keys: BinaryBuilder::with_capacity(0, 0),
            timestamps: Int64Builder::with_capacity(0),
            partitions: Int32Builder::with_capacity(0),
            offsets: Int64Builder::with_capacity(0),
            headers: BinaryBuilder::with_capacity(0, 0),
            tombstones: BooleanBuilder::with_capacity(0),
            packed: Vec::new(),
        }
    }

    /// Refuses a record for whose key or headers the columns have no room left.
    #[inline]
    pub(crate) fn check_room(&self, key: Option<&[u8]>, record: &Record<'_>) -> value::Result<()> {
        let headers = record.headers.iter().map(|(name, value)| 8 + name.len() + value.map_or(0, <[u8]>::len));
        let keys = self.keys.values_slice().len() + key.map_or(0, <[u8]>::len);
        if i32::try_from(keys.max(self.headers.values_slice().len() + 4 + headers.sum::<usize>())).is_err() {
            return Err(Error::new(ErrorKind::Limit, "the keys or headers of one batch take over 2 GiB"));
        }
        Ok(())
    }

    /// Adds a row for which there is [room](Self::check_room). The record's own key and value are not looked at.
    #[inline]
    pub(crate) fn push(&mut self, key: Option<&[u8]>, is_tombstone: bool, record: &Record<'_>) {
        if let Some(key) = key {
            pad_bytes(&mut self.keys, self.rows);
            self.keys.append_value(key);
        }
        if !record.headers.is_empty() || self.envelope == Envelope::Record {
            pack(&record.headers, &mut self.packed);
            pad_bytes(&mut self.headers, self.rows);
            self.headers.append_value(&self.packed);
        }
        put(&mut self.timestamps, self.rows, record.timestamp);
        put(&mut self.partitions, self.rows, record.partition);
        put(&mut self.offsets, self.rows, record.offset);
        if is_tombstone {
            self.tombstones.append_n(self.rows - self.tombstones.len(), false);
            self.tombstones.append_value(true);
        }
        self.rows += 1;
    }

    /// Adds the rows of a table for records that have nothing but a value.
    pub(crate) fn push_empty(&mut self, rows: usize) {
        self.rows += rows;
    }

    /// The columns. The builder is then empty.
    pub(crate) fn finish(&mut self) -> Vec<ArrayRef> {
        let rows = std::mem::take(&mut self.rows);
        pad_bytes(&mut self.keys, rows);
        pad(&mut self.timestamps, rows);
        pad(&mut self.partitions, rows);
        pad(&mut self.offsets, rows);
        pad_bytes(&mut self.headers, rows);
        self.tombstones.append_n(rows - self.tombstones.len(), false);
        let Self { keys, timestamps, partitions, offsets, headers, tombstones, .. } = self;
        let columns: [&mut dyn ArrayBuilder; 6] = [keys, timestamps, partitions, offsets, headers, tombstones];
        columns.map(ArrayBuilder::finish).into()
    }
}

#[inline]
fn put<T: ArrowPrimitiveType>(column: &mut PrimitiveBuilder<T>, row: usize, value: Option<T::Native>) {
    if let Some(value) = value {
        pad(column, row);
        column.append_value(value);
    }
}

#[inline]
fn pad<T: ArrowPrimitiveType>(column: &mut PrimitiveBuilder<T>, rows: usize) {
    if column.len() < rows {
        column.append_nulls(rows - column.len());
    }
}

#[inline]
fn pad_bytes(column: &mut BinaryBuilder, rows: usize) {
    if column.len() < rows {
        column.append_nulls(rows - column.len());
    }
}

/// Columns of `rows` rows each, without the rows that have failed.
pub(crate) fn without_failed(columns: Vec<ArrayRef>, rows: usize, failures: &[RowError]) -> Result<Vec<ArrayRef>> {
    if failures.is_empty() {
        return Ok(columns);
    }
    let mut keep = vec![true; rows];
    failures.iter().for_each(|failure| keep[failure.row] = false);
    let keep = BooleanArray::from(keep);
    Ok(columns.iter().map(|column| arrow_select::filter::filter(column, &keep)).collect::<Result<_, _>>()?)
}

/// The rows of a batch as Kafka records.
pub struct Records {
    values: Encoded,
    envelopes: ColumnSource,
}

impl Records {
    /// Has `encode` make the values from the payload's columns, which are the only ones that must be there.
    pub fn new(
        batch: &RecordBatch,
        envelope: Envelope,
        encode: impl FnOnce(&RecordBatch) -> Result<Encoded>,
    ) -> Result<Self> {
        let rows = batch.num_rows();
        let assemble = |fields: Vec<FieldRef>, arrays| {
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)
        };
        let payload = batch.schema_ref().fields().iter().zip(batch.columns()).filter_map(|(field, array)| {
            let name =
                envelope.payload_name(field.name()).or(is_remainder(field.name()).then_some(field.name().as_str()))?;
            let field = if name == field.name() { field.clone() } else { Field::clone(field).with_name(name).into() };
            Some((field, array.clone()))
        });
        let (fields, arrays) = payload.unzip();
        let values = encode(&assemble(fields, arrays)?)?;
        let found = COLUMNS.iter().map(|(name, _)| {
            let array = batch.column_by_name(name).filter(|_| envelope.takes(name));
            let array = array.cloned().unwrap_or_else(|| new_null_array(&DataType::Null, rows));
            (Arc::new(Field::new(*name, array.data_type().clone(), true)), array)
        });
        let (fields, arrays) = found.unzip();
        let wanted: Fields = Envelope::Table.fields().collect();
        Ok(Self {
            values,
            envelopes: ColumnSource::new(&wanted, &assemble(fields, arrays)?, &crate::Options::default())?,
        })
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.values.ends.len()
    }

    /// The record in a row, or the row's fault.
    pub fn record(&self, row: usize) -> Result<Record<'_>, RowError> {
        let record = self.envelope(row)?;
        Ok(Record { value: record.value.map(|_| self.values.row(row).map_err(RowError::clone)).transpose()?, ..record })
    }

    /// The record in a row, with an empty value unless it is a tombstone.
    pub fn envelope(&self, row: usize) -> Result<Record<'_>, RowError> {
        let headers = self.read(4, row, |cells| {
            unpack(cells.bytes()).ok_or_else(|| Error::malformed("the headers are cut short, or followed by more"))
        });
        Ok(Record {
            key: self.read(0, row, |cells| Ok(cells.bytes()))?,
            value: (self.read(5, row, accept::boolean)? != Some(true)).then_some(&[]),
            timestamp: self.read(1, row, accept::integer)?,
            partition: self.read(2, row, accept::integer)?,
            offset: self.read(3, row, accept::integer)?,
            headers: headers?.unwrap_or_default(),
        })
    }

    /// The topic that a row came from.
    pub fn topic(&self, row: usize) -> Option<&[u8]> {
        self.read(6, row, |cells| Ok(cells.bytes())).ok()?
    }

    /// The place of a row among all that were written with it.
    pub fn sequence(&self, row: usize) -> Option<i64> {
        self.read(7, row, accept::integer).ok()?
    }

    #[inline]
    fn read<'a, T>(
        &'a self,
        column: usize,
        row: usize,
        read: impl FnOnce(&mut Cells<'a>) -> value::Result<T>,
    ) -> Result<Option<T>, RowError> {
        let mut cells = self.envelopes.cell(column, row);
        let value = (!cells.null()).then(|| read(&mut cells)).transpose();
        value.map_err(|error| RowError { row, cause: error.in_field(COLUMNS[column].0) })
    }
}

/// The count, and then each name and value after its length, which is -1 for null.
fn pack(headers: &[Header<'_>], packed: &mut Vec<u8>) {
    packed.clear();
    packed.extend((headers.len() as i32).to_be_bytes());
    for part in headers.iter().flat_map(|&(name, value)| [Some(name), value]) {
        packed.extend(part.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        packed.extend_from_slice(part.unwrap_or_default());
    }
}

fn unpack(mut packed: &[u8]) -> Option<Vec<Header<'_>>> {
    fn number(packed: &mut &[u8]) -> Option<i32> {
        packed.split_off(..4)?.try_into().ok().map(i32::from_be_bytes)
    }
    fn part<'a>(packed: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
        match number(packed)? {
            -1 => Some(None),
            len => packed.split_off(..len.try_into().ok()?).map(Some),
        }
    }
    let count = u32::try_from(number(&mut packed)?).ok()?;
    let headers = (0..count).map(|_| Some((part(&mut packed)??, part(&mut packed)?))).collect::<Option<_>>();
    headers.filter(|_| packed.is_empty())
}
