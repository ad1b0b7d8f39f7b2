//! Rows that have been made, and their merging.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};

use super::convert::convert_rows;
use super::{TableSchema, Topic};
use crate::envelope::without_failed;
use crate::{Result, RowError};

/// Rows of one table, in the order of their sequence numbers.
#[derive(Clone, Debug)]
pub struct Rows {
    topic: Topic,
    schema: Arc<TableSchema>,
    batch: RecordBatch,
}

impl Rows {
    pub(super) fn new(topic: Topic, schema: &Arc<TableSchema>, arrays: Vec<ArrayRef>) -> Result<Self> {
        Ok(Self { topic, schema: schema.clone(), batch: RecordBatch::try_new(schema.arrow.clone(), arrays)? })
    }

    /// The rows of all `parts` in one table, which must [accept](TableSchema::accepts) them or be their
    /// [join](TableSchema::join).
    pub fn merge(schema: &Arc<TableSchema>, parts: &[Self]) -> Result<Self> {
        let mut batches = parts.iter().map(|part| part.converted(schema)).collect::<Result<Vec<_>>>()?;
        let batch = match batches.len() {
            0 => RecordBatch::new_empty(schema.arrow.clone()),
            1 => batches.remove(0),
            _ => {
                let rows = parts.iter().enumerate().flat_map(|(at, part)| (0..part.len()).map(move |row| (at, row)));
                let (mut rows, sequences): (Vec<_>, Vec<_>) =
                    (rows.collect(), parts.iter().map(Self::sequence).collect());
                rows.sort_by_key(|&(part, row)| sequences[part][row]);
                arrow_select::interleave::interleave_record_batch(&Vec::from_iter(&batches), &rows)?
            }
        };
        let topic = parts.first().map(Self::topic).filter(|&topic| parts.iter().all(|part| part.topic == *topic));
        Ok(Self { topic: topic.cloned().flatten(), schema: schema.clone(), batch })
    }

    /// The topic that they all have, if there is one.
    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// The table that they belong to.
    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.schema
    }

    /// Their columns.
    pub fn batch(&self) -> &RecordBatch {
        &self.batch
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Keeps the rows whose sequence numbers are below `end`.
    pub fn truncate(&mut self, end: i64) {
        self.batch = self.batch.slice(0, self.sequence().partition_point(|&number| number < end));
    }

    /// Takes out the rows that have failed, and gives their failures with sequence numbers in place of positions.
    pub fn remove(&mut self, mut failures: Vec<RowError>) -> Result<Vec<RowError>> {
        if !failures.is_empty() {
            let arrays = without_failed(self.batch.columns().to_vec(), self.len(), &failures)?;
            failures.iter_mut().for_each(|failure| failure.row = self.sequence()[failure.row] as usize);
            self.batch = RecordBatch::try_new(self.batch.schema(), arrays)?;
        }
        Ok(failures)
    }

    /// Adds `start` to each sequence number.
    pub fn renumber(self, start: i64) -> Result<Self> {
        let numbers = Int64Array::from_iter_values(self.sequence().iter().map(|number| start + number));
        let (_, mut arrays, _) = self.batch.into_parts();
        arrays[self.schema.sequence] = Arc::new(numbers);
        Self::new(self.topic, &self.schema, arrays)
    }

    /// The sequence number of each.
    pub fn sequence(&self) -> &[i64] {
        self.batch.column(self.schema.sequence).as_primitive::<Int64Type>().values()
    }

    fn converted(&self, to: &TableSchema) -> Result<RecordBatch> {
        // A tombstone is null even where a message that lacks a field is zero.
        let columns = to.values.as_ref().filter(|_| self.schema.has_values());
        Ok(convert_rows(&self.batch, &to.arrow, columns.map_or(&[], |columns| &columns.root.children))?)
    }
}
