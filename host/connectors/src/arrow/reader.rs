//! Reads a Parquet or Arrow IPC file, a few rows at a time.

use std::error::Error;
use std::io::{BufReader, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_ipc::reader::{FileReaderBuilder, StreamReader};
use arrow_schema::ArrowError;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ParquetStatisticsPolicy;
use schemaduct_arrow::{RecordBatch, SchemaRef};

use super::input::Input;
use super::{batch_bytes, int96};

/// About how much of a Parquet file is decoded at once.
const CHUNK_BYTES: usize = 1 << 20;
/// Each chunk costs some time for each column, so those of a very wide table have at least this much of each.
const MIN_COLUMN_BYTES: usize = 512;
pub(super) const CHUNK_ROWS: usize = 2048;
/// How deeply the columns of an Arrow file may be nested. A map takes two levels.
const MAX_FOOTER_DEPTH: usize = 256;

pub(super) type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) struct Reader {
    pub(super) schema: SchemaRef,
    /// How many rows the file has, if its footer says.
    pub(super) rows: Option<u64>,
    batches: Box<dyn RecordBatchReader + Send>,
    /// What is left of the latest batch, and the size of each of its rows.
    unread: Option<(RecordBatch, usize)>,
}

impl Reader {
    /// The content tells the format, since tools differ in what they call `.arrow`.
    pub(super) fn open(mut file: Input) -> Result<Self> {
        let mut magic = Vec::new();
        (&mut file).take(6).read_to_end(&mut magic)?;
        file.rewind()?;
        guarded(|| match magic[..] {
            [b'P', b'A', b'R', b'1', ..] => Self::parquet(file),
            [b'A', b'R', b'R', b'O', b'W', b'1'] => Self::ipc_file(file),
            [0xff, 0xff, 0xff, 0xff, ..] => Ok(Self::new(StreamReader::try_new_buffered(file, None)?)),
            _ => Err("it is neither a Parquet nor an Arrow file".into()),
        })
    }

    fn parquet(file: Input) -> Result<Self> {
        // The footer stays in memory, with an entry for each column of each row group.
        let options = ArrowReaderOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
        // The Arrow schema in the footer only refines Parquet's own, and the library refuses one that is nested deeply.
        let mut metadata = ArrowReaderMetadata::load(&file, options.clone()).or_else(|error| {
            ArrowReaderMetadata::load(&file, options.clone().with_skip_arrow_metadata(true)).map_err(|_| error)
        })?;
        file.expect_columns(metadata.parquet_schema().num_columns());
        if let Some(schema) = int96::exact_schema(&file, &metadata)? {
            metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options.with_schema(schema))?;
        }
        let row_bytes = metadata.metadata().row_groups().iter().map(|group| {
            // Nulls, and a long value that repeats, are small only until they are decoded.
            let decoded = group.columns().iter().flat_map(|column| {
                [column.num_values().saturating_mul(8), column.unencoded_byte_array_data_bytes().unwrap_or(0)]
            });
            decoded.fold(0, i64::saturating_add).max(group.total_byte_size()) / group.num_rows().max(1)
        });
        // The library's reader drops the schema's metadata.
        let schema = metadata.schema().clone();
        let rows = CHUNK_BYTES.max(min_chunk_bytes(&schema)) / row_bytes.fold(1, i64::max) as usize;
        let all_rows = metadata.metadata().file_metadata().num_rows().try_into().ok();
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        Ok(Self { schema, rows: all_rows, ..Self::new(builder.with_batch_size(rows.clamp(1, CHUNK_ROWS)).build()?) })
    }

    /// The library takes a batch whose header is blank for the end of the file.
    fn ipc_file(file: Input) -> Result<Self> {
        let mut reader =
            FileReaderBuilder::new().with_max_footer_fb_depth(MAX_FOOTER_DEPTH).build(BufReader::new(file))?;
        let (schema, lost) = (reader.schema(), || Err(ArrowError::IpcError("a batch is damaged".into())));
        let batches = (0..reader.num_batches()).map(move |_| reader.next().unwrap_or_else(lost));
        Ok(Self::new(RecordBatchIterator::new(batches, schema)))
    }

    fn new(batches: impl RecordBatchReader + Send + 'static) -> Self {
        Self { schema: batches.schema(), rows: None, batches: Box::new(batches), unread: None }
    }

    /// The next rows, which take about `budget` bytes.
    pub(super) fn next(&mut self, budget: usize) -> Result<Option<RecordBatch>> {
        let budget = budget.max(min_chunk_bytes(&self.schema));
        loop {
            if let Some((batch, row_bytes)) = self.unread.take().filter(|(batch, _)| batch.num_rows() > 0) {
                let rows = (budget / row_bytes).clamp(1, CHUNK_ROWS).min(batch.num_rows());
                self.unread = Some((batch.slice(rows, batch.num_rows() - rows), row_bytes));
                return Ok(Some(batch.slice(0, rows)));
            }
            let Some(batch) = guarded(|| Ok(self.batches.next().transpose()?))? else { return Ok(None) };
            let size = (batch_bytes(&batch) / batch.num_rows().max(1)).max(1);
            self.unread = Some((batch, size));
        }
    }
}

fn min_chunk_bytes(schema: &SchemaRef) -> usize {
    MIN_COLUMN_BYTES * schema.flattened_fields().len()
}

/// Both libraries panic on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("it is damaged".into()))
}
