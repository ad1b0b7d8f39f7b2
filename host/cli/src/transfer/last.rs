//! `--last`, which picks the newest messages of a source. Of a topic it is given only the last few of each partition.

use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemaduct_pipeline::{Adapter, Coverage, Extent, PartitionId, Progress, RecordSource, Step};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Context, Error, Row, Status};

const MAX_HELD: usize = 1 << 30;
/// A shorter pause may only be a broker that is slower than the others.
const IDLE: Duration = Duration::from_secs(1);

pub(super) struct Last {
    count: usize,
    /// Steps that filter out the rows which do not count.
    range: Arc<[Step]>,
    /// For a source that is followed: it tells when the messages that were there at the start have been read.
    extent: Option<Extent>,
    read: Batch,
    /// When a row was last read.
    read_at: Option<Instant>,
    held: Batch,
    /// Where each held row was read, for a destination that holds offsets.
    places: Vec<Option<(Arc<PartitionId>, u64)>>,
    /// That of the latest read.
    coverage: Coverage,
    /// How many rows were held after the last [trim](Self::trim).
    trimmed: usize,
    /// The rows of `held` that are still to be given, the newest first, and what follows them. It is `None` until the
    /// source has ended or caught up.
    chosen: Option<(Vec<usize>, Progress)>,
}

impl Last {
    pub(super) fn new(count: usize, range: Arc<[Step]>, extent: Option<Extent>) -> Self {
        let (read, held, places, coverage) = Default::default();
        Self { count, range, extent, read, read_at: None, held, places, coverage, trimmed: 0, chosen: None }
    }

    fn hold(&mut self, source: &mut dyn RecordSource, budget: usize) -> Result<(), Error> {
        self.read.clear();
        let progress = source.read(&mut self.read, budget)?;
        let coverage = source.coverage();
        if !self.read.is_empty() {
            self.read_at = Some(Instant::now());
            self.hold_those_in_range(&coverage)?;
        }
        if self.held.rows().len() > 2 * self.trimmed {
            self.trim();
        }
        if self.held.size() > MAX_HELD {
            let advice = "`start=-N` with --drain reads the last N of each partition without holding them";
            return Err(Error::failed(format_args!("--last would hold more than 1 GiB; {advice}")));
        }
        // The last offsets of a partition may hold no message, and then only a pause shows that all have come.
        let is_idle = self.read.is_empty() && self.read_at.is_some_and(|time| time.elapsed() >= IDLE);
        let extent = self.extent.as_ref().and_then(Extent::get);
        if progress == Progress::Ended || extent.is_some_and(|(done, total)| done == total || is_idle) {
            self.chosen = Some((self.choose(), progress));
        }
        Ok(())
    }

    fn hold_those_in_range(&mut self, coverage: &Coverage) -> Result<(), Error> {
        let mut hold = |row: Row<'_>| {
            self.held.push_copy(row);
            self.places.push(coverage.place(row.origin()).map(|(partition, offset)| (Arc::clone(partition), offset)));
        };
        if self.range.is_empty() {
            self.read.rows().for_each(hold);
            return Ok(());
        }
        // The steps open envelopes and dead letters, and the pipeline must get those as they were.
        let mut copy = Batch::default();
        copy.copy_from(&self.read);
        for step in &*self.range {
            step.processor.configured.open(&Context::default())?.run(&mut copy)?;
        }
        let in_range = self.read.rows().zip(copy.rows()).filter(|(_, opened)| opened.status() != Status::Filtered);
        in_range.for_each(|(row, _)| hold(row));
        Ok(())
    }

    /// The time and the index of the held rows of each partition, in their order.
    fn partitions(&self) -> impl Iterator<Item = Vec<(Option<i64>, usize)>> + use<> {
        let mut partitions = HashMap::<_, Vec<_>>::new();
        for (index, row) in self.held.rows().enumerate() {
            partitions.entry((row.collection(), row.partition())).or_default().push((row.timestamp(), index));
        }
        partitions.into_values().collect::<Vec<_>>().into_iter()
    }

    /// Drops all but the last rows of each partition, so that memory does not grow with a file.
    fn trim(&mut self) {
        let kept = self.partitions().flat_map(|rows| rows.into_iter().rev().take(self.count));
        let mut kept: Vec<_> = kept.map(|(_, index)| index).collect();
        kept.sort_unstable();
        let (rows, mut held) = (self.held.rows().collect::<Vec<_>>(), Batch::default());
        kept.iter().for_each(|&index| held.push_copy(rows[index]));
        self.places = kept.iter().map(|&index| self.places[index].take()).collect();
        (self.held, self.trimmed) = (held, kept.len());
    }

    /// Merges the partitions by time from their ends, so each keeps its order even where its times do not.
    fn choose(&self) -> Vec<usize> {
        let mut heap: BinaryHeap<_> = self.partitions().filter_map(|mut rows| Some((rows.pop()?, rows))).collect();
        let newest = std::iter::from_fn(|| {
            let ((_, index), mut earlier) = heap.pop()?;
            heap.extend(earlier.pop().map(|row| (row, earlier)));
            Some(index)
        });
        newest.take(self.count).collect()
    }
}

impl Adapter for Last {
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        match &mut self.chosen {
            None => self.hold(source, budget).map(|()| Progress::More),
            Some((chosen, Progress::More | Progress::Awaited)) if chosen.is_empty() => {
                let progress = source.read(batch, budget);
                self.coverage = source.coverage();
                progress
            }
            Some((chosen, after)) => {
                let rows: Vec<_> = self.held.rows().collect();
                while let Some(index) = chosen.pop_if(|_| batch.size() < budget) {
                    if let Some((partition, offset)) = &self.places[index] {
                        self.coverage.push_record(batch.rows().len(), partition, *offset);
                    }
                    batch.push_copy(rows[index]);
                }
                Ok(if chosen.is_empty() { *after } else { Progress::More })
            }
        }
    }

    fn coverage(&mut self, _: &mut dyn RecordSource) -> Coverage {
        std::mem::take(&mut self.coverage)
    }
}
