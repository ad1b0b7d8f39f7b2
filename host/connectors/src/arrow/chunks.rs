//! How many rows are converted at once.

use schemaduct_arrow::{Decoded, Record, RecordBatch, RowCodec};
use schemaduct_sdk::Error;

use super::call_error;

pub(super) const CHUNK_ROWS: usize = 2048;
const FIRST_ROWS: usize = 32;
/// About what the columns of one chunk may take.
const CHUNK_BYTES: usize = 4 << 20;

/// A row, and each item of its lists, takes room in every column however short its message is. So the size of each
/// chunk follows from the room that the one before took.
pub(super) struct Chunker {
    pub(super) codec: RowCodec,
    rows: usize,
}

impl Chunker {
    pub(super) fn new(codec: RowCodec) -> Self {
        Self { codec, rows: FIRST_ROWS }
    }

    /// Takes the first chunk off `records`, and returns it with its columns.
    pub(super) fn decode<'a, 'r>(
        &mut self,
        records: &mut &'a [Record<'r>],
    ) -> Result<(&'a [Record<'r>], Decoded), Error> {
        let chunk;
        (chunk, *records) = records.split_at(self.rows.min(records.len()));
        let decoded = self.codec.decode(chunk).map_err(call_error)?;
        self.rows = (CHUNK_BYTES / row_bytes(&decoded.batch)).clamp(1, CHUNK_ROWS.min(4 * self.rows));
        Ok((chunk, decoded))
    }
}

/// The mean size of a row, which is at least 1.
pub(super) fn row_bytes(batch: &RecordBatch) -> usize {
    let sizes = batch
        .columns()
        .iter()
        .map(|column| column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size()));
    (sizes.sum::<usize>() / batch.num_rows().max(1)).max(1)
}
