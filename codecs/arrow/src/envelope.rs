//! The columns that hold what a Kafka record has besides its value.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Int32Array, Int64Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use schemaduct_value::{self as value, Error, ErrorKind, Source, accept};

use crate::RowError;
use crate::layout::marked;
use crate::source::{Cells, ColumnSource};

const COLUMNS: [(&str, DataType); 6] = [
    ("__key", DataType::Binary),
    ("__timestamp", DataType::Int64),
    ("__partition", DataType::Int32),
    ("__offset", DataType::Int64),
    ("__headers", DataType::Binary),
    ("__tombstone", DataType::Boolean),
];
const ESCAPE: &str = "__payload_";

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

/// The payload's columns, under other names where theirs are taken, and then the envelope's.
pub(crate) fn schema(payload: &Schema) -> SchemaRef {
    let escaped = payload.fields().iter().map(|field| match field.name() {
        name if is_taken(name) => {
            marked(Field::clone(field).with_name(format!("{ESCAPE}{name}")), "krabka.payload.name", name).into()
        }
        _ => field.clone(),
    });
    Arc::new(Schema::new(escaped.chain(fields()).collect::<Vec<_>>()))
}

/// Puts the envelopes of `records` beside their payloads.
pub(crate) fn join(schema: SchemaRef, payload: &RecordBatch, records: &[&Record<'_>]) -> value::Result<RecordBatch> {
    let headers: Vec<_> = records.iter().map(|record| pack(&record.headers)).collect();
    let keys = records.iter().map(|record| record.key.map_or(0, <[u8]>::len));
    if i32::try_from(keys.sum::<usize>().max(headers.iter().map(Vec::len).sum())).is_err() {
        return Err(Error::new(ErrorKind::Limit, "the keys or headers of one batch take over 2 GiB"));
    }
    let envelope: [ArrayRef; 6] = [
        Arc::new(records.iter().map(|record| record.key).collect::<BinaryArray>()),
        Arc::new(records.iter().map(|record| record.timestamp).collect::<Int64Array>()),
        Arc::new(records.iter().map(|record| record.partition).collect::<Int32Array>()),
        Arc::new(records.iter().map(|record| record.offset).collect::<Int64Array>()),
        Arc::new(BinaryArray::from_iter_values(
            headers.iter().map(|packed| if packed.is_empty() { &[0; 4] } else { &packed[..] }),
        )),
        Arc::new(records.iter().map(|record| Some(record.value.is_none())).collect::<BooleanArray>()),
    ];
    RecordBatch::try_new(schema, payload.columns().iter().cloned().chain(envelope).collect()).map_err(Error::schema)
}

/// The payload's columns under their own names, and the envelope's. Any of the latter may be missing.
pub(crate) fn split(batch: &RecordBatch) -> Result<(RecordBatch, Envelopes), RowError> {
    let rows = batch.num_rows();
    let assemble = |columns: Vec<(String, ArrayRef)>| {
        let fields: Vec<_> =
            columns.iter().map(|(name, array)| Field::new(name, array.data_type().clone(), true)).collect();
        let (arrays, options) = (columns.into_iter().map(|(_, array)| array), RecordBatchOptions::new());
        RecordBatch::try_new_with_options(
            Schema::new(fields).into(),
            arrays.collect(),
            &options.with_row_count(Some(rows)),
        )
        .expect("the columns come from one batch")
    };
    let payload = batch.schema_ref().fields().iter().zip(batch.columns()).filter_map(|(field, array)| {
        let name = if is_taken(field.name()) { field.name().strip_prefix(ESCAPE)? } else { field.name() };
        Some((name.into(), array.clone()))
    });
    let envelope = COLUMNS.iter().map(|&(name, ref data_type)| {
        (name.into(), batch.column_by_name(name).cloned().unwrap_or_else(|| new_null_array(data_type, rows)))
    });
    let source = ColumnSource::new(&Schema::new(fields().collect::<Vec<_>>()), &assemble(envelope.collect()), false)?;
    Ok((assemble(payload.collect()), Envelopes(source)))
}

/// The envelopes of a batch.
pub(crate) struct Envelopes(ColumnSource);

impl Envelopes {
    /// The record in a row. Its value is empty unless it is a tombstone.
    pub(crate) fn record(&self, row: usize) -> value::Result<Record<'_>> {
        Ok(Record {
            key: self.read(0, row, |cells| Ok(cells.bytes()))?,
            timestamp: self.read(1, row, accept::integer)?,
            partition: self.read(2, row, accept::integer)?,
            offset: self.read(3, row, accept::integer)?,
            headers: self
                .read(4, row, |cells| {
                    unpack(cells.bytes())
                        .ok_or_else(|| Error::malformed("the headers are cut short, or followed by more"))
                })?
                .unwrap_or_default(),
            value: (self.read(5, row, accept::boolean)? != Some(true)).then_some(&[]),
        })
    }

    fn read<'a, T>(
        &'a self,
        column: usize,
        row: usize,
        read: impl FnOnce(&mut Cells<'a>) -> value::Result<T>,
    ) -> value::Result<Option<T>> {
        let mut cells = self.0.cell(column, row);
        (!cells.null()).then(|| read(&mut cells).map_err(|error| error.in_field(COLUMNS[column].0))).transpose()
    }
}

fn fields() -> impl Iterator<Item = FieldRef> {
    COLUMNS.into_iter().map(|(name, data_type)| Field::new(name, data_type, name != "__tombstone").into())
}

/// A name that an escaped one could have is escaped too.
fn is_taken(name: &str) -> bool {
    COLUMNS.iter().any(|(taken, _)| *taken == name.trim_start_matches(ESCAPE))
}

/// The count, and then each name and value after its length, which is -1 for null. With no headers it is empty.
fn pack(headers: &[Header<'_>]) -> Vec<u8> {
    let mut packed = Vec::new();
    if !headers.is_empty() {
        packed.extend((headers.len() as i32).to_be_bytes());
    }
    for part in headers.iter().flat_map(|&(name, value)| [Some(name), value]) {
        packed.extend(part.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        packed.extend_from_slice(part.unwrap_or_default());
    }
    packed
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
