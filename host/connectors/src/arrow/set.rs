//! The files of the open set: one for each table and folder, and a further one whenever that is full.
//!
//! The first few partitions write their rows as they come. The others share a buffer, which is sorted and spilled to a
//! temporary file whenever it is full, and their files are written one after another when the set is finished. So
//! memory and descriptors do not grow with the number of partitions, and no file is cut short to save them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;
use foldhash::{HashMap, HashSet};
use schemaduct_arrow::RecordBatch;
use schemaduct_sdk::Error;
use schemaduct_value::excerpt;

use super::files::{Unfinished, Writers};
use super::partition::Partitioning;
use super::spill::{Spill, Spilled};
use super::tables::Table;
use super::target::{StagedFile, Target};
use super::{ArrowDestination, batch_bytes};

/// How many partitions have an open file. They share the memory for row groups, so more would make those too small.
const MAX_OPEN_FILES: usize = 8;
/// The memory for the rows of all other partitions.
const MAX_BUFFERED_BYTES: usize = 24 << 20;
/// A commit names each file of its set.
const MAX_PARTITIONS: usize = 16_384;
/// Spilled rows are joined into batches of about this size.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct FileSet {
    partitioning: Partitioning,
    /// Its columns that have been reported as missing.
    missing: HashSet<String>,
    row_group_bytes: usize,
    spill_bytes: u64,
    output: Output,
    /// By the table's number.
    buffers: BTreeMap<usize, Buffer>,
    buffered_bytes: usize,
    /// In the order of their first rows. The first [`MAX_OPEN_FILES`] are never spilled.
    partitions: Vec<Partition>,
    spill: Spill,
}

/// Makes files, and keeps those that are complete.
struct Output {
    writers: Writers,
    target: Target,
    /// `None` for a destination that is one file.
    roll_bytes: Option<usize>,
    staged: Vec<StagedFile>,
}

/// The rows of a table that are in memory.
#[derive(Default)]
struct Buffer {
    /// The position of each folder's partition.
    folders: HashMap<Box<str>, usize>,
    batches: Vec<RecordBatch>,
    runs: Vec<Run>,
}

/// Neighbouring rows of a buffered batch that have one partition.
struct Run {
    partition: u32,
    batch: u32,
    start: u32,
    end: u32,
}

/// The rows of one table in one folder.
struct Partition {
    table: Arc<Table>,
    folder: Box<str>,
    file: Option<Unfinished>,
    spilled: Vec<Spilled>,
}

impl FileSet {
    pub(super) fn new(settings: &ArrowDestination, partitioning: Partitioning, target: Target) -> Result<Self, Error> {
        let roll_bytes = target.is_directory().then_some(settings.roll_size.0);
        Ok(Self {
            partitioning,
            missing: HashSet::default(),
            row_group_bytes: settings.row_group_size.0.max(1),
            spill_bytes: settings.spill_size.0 as u64,
            output: Output { writers: Writers::new(settings)?, target, roll_bytes, staged: Vec::new() },
            buffers: BTreeMap::new(),
            buffered_bytes: 0,
            partitions: Vec::new(),
            spill: Spill::default(),
        })
    }

    pub(super) fn target(&self) -> &Target {
        &self.output.target
    }

    pub(super) fn target_mut(&mut self) -> &mut Target {
        &mut self.output.target
    }

    /// Whether it has reached a bound, and must be finished before a further write.
    pub(super) fn is_at_limit(&self) -> bool {
        self.partitions.len() >= MAX_PARTITIONS || self.spill.size() > self.spill_bytes
    }

    /// Whether it has a full file for each partition. One busy partition thus does not cut short those of the others.
    pub(super) fn is_full(&self) -> bool {
        self.output.staged.len() >= self.partitions.len().max(1)
    }

    /// Adds rows that have the columns of `table`, whose number is `number`.
    pub(super) fn write(&mut self, number: usize, table: &Arc<Table>, rows: &RecordBatch) -> Result<(), Error> {
        let Self { partitioning, partitions, .. } = self;
        if table.columns.has_values() {
            for column in partitioning.missing(rows).filter(|&column| self.missing.insert(column.into())) {
                let topic = table.topic.as_ref().map(|topic| format!(" of {}", excerpt(&**topic))).unwrap_or_default();
                tracing::warn!("`partitionBy` has {}, which a schema{topic} lacks; it counts as null", excerpt(column));
            }
        }
        let (buffer, mut fault) = (self.buffers.entry(number).or_default(), None);
        partitioning.for_each_run(rows, |rows, folder| {
            let folder = match folder {
                Ok(folder) => folder,
                Err(error) => return fault = Some(error),
            };
            let partition = buffer.folders.get(folder).copied().unwrap_or_else(|| {
                buffer.folders.insert(folder.into(), partitions.len());
                partitions.push(Partition { table: table.clone(), folder: folder.into(), file: None, spilled: vec![] });
                partitions.len() - 1
            });
            let [partition, batch, start, end] =
                [partition, buffer.batches.len(), rows.start, rows.end].map(|number| number as u32);
            buffer.runs.push(Run { partition, batch, start, end });
        });
        fault.map_or(Ok(()), |fault| Err(Error::failed(fault)))?;
        if let [Run { partition, .. }] = buffer.runs[..]
            && (partition as usize) < MAX_OPEN_FILES
        {
            buffer.runs.clear();
            return self.write_to_open_file(partition as usize, rows);
        }
        buffer.batches.push(rows.clone());
        self.buffered_bytes += rows.get_array_memory_size() + rows.num_rows() * size_of::<Run>();
        if self.buffered_bytes > MAX_BUFFERED_BYTES { self.empty_buffers() } else { Ok(()) }
    }

    /// Completes all files, and commits them.
    pub(super) fn finish(&mut self) -> Result<(), Error> {
        let mut last_rows = HashMap::default();
        for mut buffer in std::mem::take(&mut self.buffers).into_values() {
            last_rows.extend(buffer.take_sorted()?);
        }
        let Self { output, spill, .. } = self;
        for (position, mut partition) in std::mem::take(&mut self.partitions).into_iter().enumerate() {
            let schema = partition.table.columns.arrow_schema().clone();
            let spilled = std::mem::take(&mut partition.spilled).into_iter().map(|place| spill.read(&place, &schema));
            let mut batches = spilled.chain(last_rows.remove(&position).map(Ok)).peekable();
            while batches.peek().is_some() {
                let (mut joined, mut bytes) = (Vec::new(), 0);
                while bytes < BATCH_BYTES
                    && let Some(batch) = batches.next().transpose()?
                {
                    bytes += batch_bytes(&batch);
                    joined.push(batch);
                }
                output.write(&mut partition, &concat_batches(&schema, &joined).map_err(Error::failed)?)?;
                let large = partition.file.as_mut().filter(|file| file.memory() >= self.row_group_bytes);
                large.map(Unfinished::end_row_group).transpose()?;
            }
            output.complete(&mut partition)?;
        }
        (self.spill, self.buffered_bytes) = Default::default();
        self.output.target.commit(std::mem::take(&mut self.output.staged))
    }

    fn empty_buffers(&mut self) -> Result<(), Error> {
        let mut buffers = std::mem::take(&mut self.buffers);
        for buffer in buffers.values_mut() {
            for (position, rows) in buffer.take_sorted()? {
                if position < MAX_OPEN_FILES {
                    self.write_to_open_file(position, &rows)?;
                } else {
                    self.partitions[position].spilled.push(self.spill.write(&rows)?);
                }
            }
        }
        (self.buffers, self.buffered_bytes) = (buffers, 0);
        Ok(())
    }

    /// Then ends the largest row groups, until those that are left fit their memory.
    fn write_to_open_file(&mut self, position: usize, rows: &RecordBatch) -> Result<(), Error> {
        self.output.write(&mut self.partitions[position], rows)?;
        let open = self.partitions.iter_mut().take(MAX_OPEN_FILES);
        let mut files: Vec<_> = open.filter_map(|partition| partition.file.as_mut()).collect();
        while files.iter().map(|file| file.memory()).sum::<usize>() >= self.row_group_bytes {
            files.iter_mut().max_by_key(|file| file.memory()).map(|file| file.end_row_group()).transpose()?;
        }
        Ok(())
    }
}

impl Output {
    fn write(&mut self, partition: &mut Partition, rows: &RecordBatch) -> Result<(), Error> {
        let file = match &mut partition.file {
            Some(file) => file,
            none => none.insert(self.writers.begin(&mut self.target, &partition.folder, &partition.table)?),
        };
        file.write(rows)?;
        if self.roll_bytes.is_some_and(|full| file.size() >= full) { self.complete(partition) } else { Ok(()) }
    }

    fn complete(&mut self, partition: &mut Partition) -> Result<(), Error> {
        self.staged.extend(partition.file.take().map(Unfinished::complete).transpose()?);
        Ok(())
    }
}

impl Buffer {
    /// Takes the rows, as one batch for each partition, in which they keep their order.
    fn take_sorted(&mut self) -> Result<Vec<(usize, RecordBatch)>, Error> {
        let (batches, mut runs) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.runs));
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        runs.sort_by_key(|run| run.partition);
        let rows = runs.iter().flat_map(|run| (run.start..run.end).map(|row| (run.batch as usize, row as usize)));
        let sorted = interleave_record_batch(&Vec::from_iter(&batches), &Vec::from_iter(rows));
        let (sorted, mut start) = (sorted.map_err(Error::failed)?, 0);
        let slices = runs.chunk_by(|left, right| left.partition == right.partition).map(|runs| {
            let count = runs.iter().map(|run| (run.end - run.start) as usize).sum();
            start += count;
            (runs[0].partition as usize, sorted.slice(start - count, count))
        });
        Ok(slices.collect())
    }
}
