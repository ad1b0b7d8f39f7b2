//! Writes Parquet on several threads.
//!
//! Encoding and compression take longer than everything before them, and pages must be written in order. But columns
//! are independent, so each encoder thread takes a share of a file's columns. One more thread appends finished
//! row groups to their files, while the next are being encoded.

use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{DEFAULT_MAX_ROW_GROUP_ROW_COUNT, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use schemaduct_arrow::table::depth;

use super::batch_bytes;
use super::encodings::Encodings;
use super::files::MAX_ARROW_DEPTH;
use super::target::NewFile;

const MAX_ENCODERS: usize = 8;
/// How many batches may wait for an encoder.
const QUEUED_BATCHES: usize = 6;
/// A file's first row group is small, since it is written before the [encodings](Encodings) are known.
const FIRST_GROUP_ROWS: usize = 16_384;
/// The library recurses at each level of a nested column.
const STACK_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce() + Send>;
/// The position and the chunks of each column of a share.
type ClosedShare = Vec<(usize, Vec<ArrowColumnChunk>)>;

/// The threads that all files of a destination share. Each runs its jobs in order, and ends when this is dropped.
pub(super) struct Threads {
    encoders: Vec<SyncSender<Job>>,
    appender: SyncSender<Job>,
}

/// A Parquet file that is being written.
pub(super) struct ParquetWriter {
    schema: SchemaRef,
    threads: Arc<Threads>,
    shared: Arc<Shared>,
    /// The columns of the open row group, with a share for each encoder. It is empty between row groups.
    shares: Vec<Arc<Share>>,
    rows: usize,
    is_first_row_group: bool,
}

struct Shared {
    /// The first error takes the writer's place, so that no file with a gap can be finished.
    file: Mutex<Result<SerializedFileWriter<NewFile>>>,
    encodings: Mutex<Encodings>,
    /// The size of the row groups that have been closed.
    closed_bytes: AtomicUsize,
}

struct Share {
    columns: Mutex<Result<Vec<ColumnWriter>>>,
    /// The memory that its rows take, whether encoded or still queued.
    memory: AtomicUsize,
    encoded_bytes: AtomicUsize,
}

/// A column of the table, with a writer for each of its leaves.
struct ColumnWriter {
    position: usize,
    leaves: Vec<ArrowColumnWriter>,
}

impl Threads {
    pub(super) fn start() -> io::Result<Self> {
        let spawn = |name: &str, queue| {
            let (sender, jobs) = mpsc::sync_channel::<Job>(queue);
            thread::Builder::new()
                .name(name.into())
                .stack_size(STACK_BYTES)
                .spawn(move || jobs.into_iter().for_each(|job| job()))
                .map(|_| sender)
        };
        let count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_ENCODERS);
        let encoders = (0..count).map(|_| spawn("parquet-encode", QUEUED_BATCHES)).collect::<io::Result<_>>()?;
        Ok(Self { encoders, appender: spawn("parquet-append", 0)? })
    }
}

impl ParquetWriter {
    pub(super) fn new(
        file: NewFile,
        schema: SchemaRef,
        compression: Compression,
        threads: Arc<Threads>,
    ) -> Result<Self> {
        // Coercion gives lists and maps the names that the format requires: `element` and `key_value`.
        let properties = WriterProperties::builder().set_compression(compression).set_coerce_types(true);
        let metadata = schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.clone().set_key_value_metadata(Some(metadata.collect())).build())
            .with_skip_arrow_metadata(depth(schema.fields()) > MAX_ARROW_DEPTH);
        let (file, _) = ArrowWriter::try_new_with_options(file, schema.clone(), options)?.into_serialized_writer()?;
        let encodings = Encodings::new(properties.build(), file.schema_descr().clone().into());
        let shared = Shared { file: Mutex::new(Ok(file)), encodings: encodings.into(), closed_bytes: 0.into() };
        Ok(Self { schema, threads, shared: shared.into(), shares: Vec::new(), rows: 0, is_first_row_group: true })
    }

    /// Queues rows for the encoders. It waits while one of them is too far behind.
    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.shares.is_empty() {
            self.begin_row_group(batch)?;
        }
        let queued = batch_bytes(batch) / self.shares.len();
        for (share, encoder) in self.shares.iter().zip(&self.threads.encoders) {
            let (share, batch) = (share.clone(), batch.clone());
            share.memory.fetch_add(queued, Relaxed);
            run_on(encoder, move || share.encode(&batch, queued))?;
        }
        self.rows += batch.num_rows();
        let max_rows = if self.is_first_row_group { FIRST_GROUP_ROWS } else { DEFAULT_MAX_ROW_GROUP_ROW_COUNT };
        if self.rows >= max_rows { self.end_row_group() } else { Ok(()) }
    }

    /// The memory that the open row group takes.
    pub(super) fn memory(&self) -> usize {
        self.shares.iter().map(|share| share.memory.load(Relaxed)).sum()
    }

    /// About the size that the file would have with the rows that have been encoded.
    pub(super) fn size(&self) -> usize {
        self.shares
            .iter()
            .map(|share| &share.encoded_bytes)
            .chain([&self.shared.closed_bytes])
            .map(|bytes| bytes.load(Relaxed))
            .sum()
    }

    /// Has the open row group closed and appended. It waits only until the one before has been.
    pub(super) fn end_row_group(&mut self) -> Result<()> {
        if self.shares.is_empty() {
            return Ok(());
        }
        let (sender, closed) = mpsc::channel();
        let (count, shared) = (self.shares.len(), self.shared.clone());
        let estimate = self.shares.iter().map(|share| share.encoded_bytes.load(Relaxed)).sum();
        for (share, encoder) in self.shares.drain(..).zip(&self.threads.encoders) {
            let sender = sender.clone();
            run_on(encoder, move || _ = sender.send(share.close()))?;
        }
        drop(sender);
        self.rows = 0;
        shared.closed_bytes.fetch_add(estimate, Relaxed);
        run_on(&self.threads.appender, move || {
            let shares = (0..count).map(|_| closed.recv().map_err(|_| thread_ended())?).collect();
            shared.append(shares, estimate);
        })?;
        // The second must wait for what the first has shown. The appender takes no job while it has one.
        if std::mem::take(&mut self.is_first_row_group) { run_on(&self.threads.appender, || {}) } else { Ok(()) }
    }

    /// Writes what is left, and the footer.
    pub(super) fn finish(mut self) -> Result<NewFile> {
        self.end_row_group()?;
        let (sender, finished) = mpsc::channel();
        let shared = self.shared;
        run_on(&self.threads.appender, move || _ = sender.send(take(&shared.file).and_then(|file| file.into_inner())))?;
        finished.recv().map_err(|_| thread_ended())?
    }

    /// Deals the columns out, the largest in `sample` first, each to the encoder that has least so far.
    fn begin_row_group(&mut self, sample: &RecordBatch) -> Result<()> {
        if let Ok(mut file) = self.shared.file.try_lock()
            && file.is_err()
        {
            return std::mem::replace(&mut *file, Err(thread_ended())).map(drop);
        }
        let writers = lock(&self.shared.encodings).column_writers(&self.schema)?;
        let sizes = sample.columns().iter().map(|array| array.get_array_memory_size());
        let mut columns: Vec<_> = sizes.zip(writers.into_iter().enumerate()).collect();
        columns.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        let mut shares: Vec<_> = self.threads.encoders.iter().map(|_| (0, Vec::new())).collect();
        for (size, (position, leaves)) in columns {
            let (total, columns) = shares.iter_mut().min_by_key(|(total, _)| *total).expect("there is an encoder");
            *total += size;
            columns.push(ColumnWriter { position, leaves });
        }
        let share = |columns| Share { columns: Mutex::new(Ok(columns)), memory: 0.into(), encoded_bytes: 0.into() };
        self.shares = shares.into_iter().map(|(_, columns)| share(columns).into()).collect();
        Ok(())
    }
}

impl Share {
    /// Only what a writer has grown by is counted, since ending the row group would not free the rest for long.
    fn encode(&self, batch: &RecordBatch, queued: usize) {
        let mut columns = lock(&self.columns);
        let (mut grown, mut encoded_bytes) = (0_usize, 0);
        let mut encode = |ColumnWriter { position, leaves }: &mut ColumnWriter| {
            let arrays = compute_leaves(batch.schema_ref().field(*position), batch.column(*position))?;
            leaves.iter_mut().zip(&arrays).try_for_each(|(writer, array)| {
                let before = writer.memory_size();
                writer.write(array)?;
                grown = grown.wrapping_add(writer.memory_size()).wrapping_sub(before);
                encoded_bytes += writer.get_estimated_total_bytes();
                Ok(())
            })
        };
        if let Some(Err(error)) = columns.as_mut().ok().map(|columns| columns.iter_mut().try_for_each(&mut encode)) {
            *columns = Err(error);
        }
        _ = self.memory.fetch_update(Relaxed, Relaxed, |memory| {
            Some(memory.saturating_add_signed(grown.wrapping_sub(queued).cast_signed()))
        });
        self.encoded_bytes.store(encoded_bytes, Relaxed);
    }

    fn close(&self) -> Result<ClosedShare> {
        let close = |ColumnWriter { position, leaves }| {
            Ok((position, leaves.into_iter().map(ArrowColumnWriter::close).collect::<Result<_>>()?))
        };
        take(&self.columns)?.into_iter().map(close).collect()
    }
}

impl Shared {
    fn append(&self, shares: Result<Vec<ClosedShare>>, estimate: usize) {
        let mut state = lock(&self.file);
        let Ok(file) = &mut *state else { return };
        let appended = shares.and_then(|shares| {
            let mut columns: Vec<_> = shares.into_iter().flatten().collect();
            columns.sort_by_key(|&(position, _)| position);
            let chunks: Vec<_> = columns.into_iter().flat_map(|(_, chunks)| chunks).collect();
            lock(&self.encodings).learn(chunks.iter().map(|chunk| &chunk.close().metadata));
            let mut group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()
        });
        match appended {
            Ok(group) => {
                _ = self.closed_bytes.fetch_add((group.compressed_size() as usize).wrapping_sub(estimate), Relaxed)
            }
            Err(error) => *state = Err(error),
        }
    }
}

fn run_on(thread: &SyncSender<Job>, job: impl FnOnce() + Send + 'static) -> Result<()> {
    thread.send(Box::new(job)).map_err(|_| thread_ended())
}

fn take<T>(state: &Mutex<Result<T>>) -> Result<T> {
    std::mem::replace(&mut *lock(state), Err(thread_ended()))
}

/// A thread that panics is gone, and every later job for it fails.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn thread_ended() -> ParquetError {
    ParquetError::General("the writer has failed".into())
}
