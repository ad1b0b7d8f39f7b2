//! The records of a batch that have one topic, one schema and one schema for their keys.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray, UInt32Array, new_null_array};
use arrow_schema::DataType;
use schemaduct_serdes::SchemaHandle;
use schemaduct_serdes::wire::Side;
use schemaduct_value::{self as value, Arena, Datum, Error};

use super::changes::ChangeBuilder;
use super::values::Values;
use super::{Entry, Layout, Rows, TableSchema, Topic, nanos, validate};
use crate::envelope::{EnvelopeBuilder, without_failed};
use crate::{Columns, Decoded, Envelope, Result, Row, RowError};

pub(super) struct Group {
    topic: Topic,
    /// The table for rows whose keys have no columns.
    schema: Arc<TableSchema>,
    /// `None` for tombstones.
    values: Option<Values>,
    keys: Option<Keys>,
    changes: Option<ChangeBuilder>,
    envelopes: EnvelopeBuilder,
    /// Where the records are in their batch.
    positions: Vec<i64>,
}

struct Keys {
    /// The table that has their columns too.
    schema: Arc<TableSchema>,
    values: Values,
    /// The records whose keys do not fit their schema.
    refused: Vec<usize>,
}

impl Group {
    pub(super) fn new(
        topic: Topic,
        value: Option<&SchemaHandle>,
        key: Option<&SchemaHandle>,
        layout: &Layout,
    ) -> value::Result<Self> {
        let unusable = |why| {
            let id = value.and_then(|value| value.origin()?.id).map(|id| format!("{id}: "));
            Error::schema(format_args!("{}the schema cannot be used: {why}", id.unwrap_or_default()))
        };
        let values = value.map(|value| Values::of_value(value, layout)).transpose().map_err(unusable)?;
        let table = |keys| TableSchema::new(value.zip(values.as_ref().map(Values::columns)), keys, layout);
        let schema = table(None).map_err(unusable)?;
        // A key is kept as it is too, so its record needs no columns for it.
        let keys = key.and_then(|key| Values::new(key, layout.options).ok());
        let keyed = key.zip(keys.as_ref()).and_then(|(key, keys)| table(Some((key, keys.columns()))).ok());
        let keys = keyed.zip(keys).map(|(schema, values)| Keys { schema, values, refused: Vec::new() });
        let (changes, envelopes) = (layout.has_changes.then(ChangeBuilder::new), EnvelopeBuilder::new(Envelope::Table));
        Ok(Self { topic, schema, values, keys, changes, envelopes, positions: Vec::new() })
    }

    /// Adds the record at `position`. A failure leaves the group as it was.
    #[inline]
    pub(super) fn push(&mut self, position: usize, entry: &Entry<'_>) -> value::Result<()> {
        self.envelopes.check_room(entry.key_bytes, entry.record)?;
        if let (Some(values), Some((_, content))) = (&mut self.values, entry.value) {
            values.push(content)?;
        }
        if let (Some(keys), Some((_, content))) = (&mut self.keys, entry.key)
            && keys.values.push(content).is_err()
        {
            keys.values.push_blank();
            keys.refused.push(self.positions.len());
        }
        if let Some(changes) = &mut self.changes {
            changes.push(entry.change);
        }
        self.envelopes.push(entry.key_bytes, entry.value.is_none() && entry.change.is_none(), entry.record);
        self.positions.push(position as i64);
        Ok(())
    }

    /// Adds records that have nothing but a message, which [`Self::finish`] is then given as `bare`.
    pub(super) fn push_bare(&mut self, positions: Range<usize>) -> value::Result<()> {
        if !matches!(self.values, Some(Values::Messages(_))) {
            return Err(Error::mismatch("it has not been decoded"));
        }
        self.envelopes.push_empty(positions.len());
        self.positions.extend(positions.map(|position| position as i64));
        Ok(())
    }

    /// Converts the records that were pushed, and adds those that cannot be rows to `failures`.
    pub(super) fn finish<'a>(
        &mut self,
        tree: &impl Fn(usize, Side) -> Datum<'a>,
        bare: &[Row<'_>],
        failures: &mut Vec<RowError>,
    ) -> Result<Rows> {
        let Self { topic, schema, values, keys, changes, envelopes, .. } = self;
        let (positions, arena) = (Int64Array::from(std::mem::take(&mut self.positions)), Arena::default());
        let count = positions.len();
        let trees = |side| positions.values().iter().map(move |&position| tree(position as usize, side));
        let decoded = values.as_mut().map(|values| {
            values.decode(bare, || match changes {
                Some(changes) => trees(Side::Value).map(|row| changes.available(row, &arena)).collect(),
                None => trees(Side::Value).collect(),
            })
        });
        let keyed = keys.as_mut().map(|keys| keys.finish(count, || trees(Side::Key).collect())).transpose()?;
        let (schema, of_keys) = keyed.flatten().unwrap_or((schema, Vec::new()));

        let mut arrays = Vec::from_iter(changes.iter_mut().flat_map(ChangeBuilder::finish));
        arrays.extend(envelopes.finish());
        arrays.push(match topic {
            Some(topic) => Arc::new(StringArray::new_repeated(topic, count)),
            None => new_null_array(&DataType::Utf8, count),
        });
        arrays.push(Arc::new(positions.clone()));
        let (Some(decoded), Some(columns)) = (decoded.transpose()?, &schema.values) else {
            return Rows::new(topic.clone(), schema, [arrays, of_keys].concat());
        };
        let [arrays, of_keys] = [arrays, of_keys].map(|arrays| without_failed(arrays, count, &decoded.failures));
        let arrays = [decoded.batch.columns(), &arrays?, &beside(columns, &decoded)?, &of_keys?].concat();
        let unreadable = validate::unreadable_rows(&decoded.batch);
        let arrays = without_failed(arrays, decoded.batch.num_rows(), &unreadable)?;
        let failed = all_failures(decoded.failures, unreadable, count).into_iter();
        failures.extend(failed.map(|failure| RowError { row: positions.value(failure.row) as usize, ..failure }));
        Rows::new(topic.clone(), schema, arrays)
    }

    /// Frees the room that it has kept for another batch like the last.
    pub(super) fn shrink(&mut self) {
        self.values.iter_mut().chain(self.keys.as_mut().map(|keys| &mut keys.values)).for_each(Values::shrink);
        self.envelopes = EnvelopeBuilder::new(Envelope::Table);
    }
}

impl Keys {
    /// The table, and the columns of `count` keys. A key that does not decode is null, and if none does there are none.
    fn finish<'a>(
        &mut self,
        count: usize,
        trees: impl FnOnce() -> Vec<Datum<'a>>,
    ) -> Result<Option<(&Arc<TableSchema>, Vec<ArrayRef>)>> {
        let (decoded, refused) = (self.values.decode(&[], trees)?, std::mem::take(&mut self.refused));
        let arrays = [decoded.batch.columns(), &beside(self.values.columns(), &decoded)?].concat();
        let unreadable = validate::unreadable_rows(&decoded.batch);
        if decoded.failures.is_empty() && unreadable.is_empty() && refused.is_empty() {
            return Ok(Some((&self.schema, arrays)));
        }
        let mut rows = vec![None; count];
        succeeded(&decoded.failures, count).zip(0..).for_each(|(record, row)| rows[record] = Some(row));
        let failed = all_failures(decoded.failures, unreadable, count).into_iter().map(|failure| failure.row);
        failed.chain(refused).for_each(|record| rows[record] = None);
        if rows.iter().all(Option::is_none) {
            return Ok(None);
        }
        let arrays = arrow_select::take::take_arrays(&arrays, &UInt32Array::from(rows), None)?;
        Ok(Some((&self.schema, arrays)))
    }
}

/// The columns that hold what the decoded ones have no room for.
fn beside(columns: &Columns, decoded: &Decoded) -> Result<Vec<ArrayRef>> {
    Ok(nanos::arrays(columns, decoded, &Vec::from_iter(columns.nanos().into_iter().map(Arc::new)))?)
}

/// The records among `count` that have not failed.
fn succeeded(failures: &[RowError], count: usize) -> impl Iterator<Item = usize> {
    (0..count).filter(|row| failures.binary_search_by_key(row, |failure| failure.row).is_err())
}

/// Adds `later` failures, which are counted among the records that had not failed.
fn all_failures(mut failures: Vec<RowError>, later: Vec<RowError>, count: usize) -> Vec<RowError> {
    if !later.is_empty() {
        let records: Vec<_> = succeeded(&failures, count).collect();
        failures.extend(later.into_iter().map(|failure| RowError { row: records[failure.row], ..failure }));
        failures.sort_by_key(|failure| failure.row);
        failures.dedup_by_key(|failure| failure.row);
    }
    failures
}
