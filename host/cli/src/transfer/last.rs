//! `--last`, which picks the newest messages of a topic from the last few of each partition.

use std::collections::{BinaryHeap, HashMap};

use schemaduct_pipeline::{Adapter, Progress, RecordSource};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::keys::COLLECTION;
use schemaduct_sdk::{Batch, Error};

const MAX_HELD: usize = 1 << 30;

pub(super) struct Last {
    count: usize,
    read: Batch,
    held: Batch,
    /// The rows of `held` that are still to be given, the newest first. It is `None` until the source has ended.
    chosen: Option<Vec<usize>>,
}

impl Last {
    pub(super) fn new(count: usize) -> Self {
        Self { count, read: Batch::default(), held: Batch::default(), chosen: None }
    }

    /// Merges the partitions by time from their ends, so each keeps its order even where its times do not.
    fn choose(&self) -> Vec<usize> {
        let mut partitions = HashMap::<_, Vec<_>>::new();
        for (index, row) in self.held.rows().enumerate() {
            let place = (row.metadata(COLLECTION), row.partition());
            partitions.entry(place).or_default().push((row.timestamp(), index));
        }
        let mut heap: BinaryHeap<_> =
            partitions.into_values().filter_map(|mut rows| Some((rows.pop()?, rows))).collect();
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
        let Some(chosen) = &mut self.chosen else {
            self.read.clear();
            let progress = source.read(&mut self.read, budget)?;
            self.read.rows().for_each(|row| self.held.push_copy(row));
            if self.held.size() > MAX_HELD {
                let advice = "`start=-N` with --drain reads the last N of each partition without holding them";
                return Err(Error::failed(format_args!("--last would hold more than 1 GiB; {advice}")));
            }
            self.chosen = (progress == Progress::Ended).then(|| self.choose());
            return Ok(Progress::More);
        };
        let rows: Vec<_> = self.held.rows().collect();
        while let Some(index) = chosen.pop_if(|_| batch.size() < budget) {
            batch.push_copy(rows[index]);
        }
        Ok(if chosen.is_empty() { Progress::Ended } else { Progress::More })
    }
}
