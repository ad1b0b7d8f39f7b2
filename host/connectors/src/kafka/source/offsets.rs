//! Turns "the first N records are delivered" into an offset for each partition.

use std::collections::{BTreeMap, VecDeque};

/// The records that are loaded and not yet acknowledged. Partitions go by their index in the assignment.
#[derive(Default)]
pub(super) struct InFlight {
    runs: VecDeque<Run>,
    acknowledged: u64,
    /// How many records come before `runs` and belong to an earlier assignment.
    forgotten: u64,
}

/// Records that follow each other in one partition, with no gap in their offsets.
struct Run {
    partition: usize,
    first_offset: i64,
    records: u64,
}

impl InFlight {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    #[inline]
    pub(super) fn add(&mut self, partition: usize, offset: i64) {
        match self.runs.back_mut() {
            Some(run) if run.partition == partition && run.offset_after(run.records) == offset => run.records += 1,
            _ => self.runs.push_back(Run { partition, first_offset: offset, records: 1 }),
        }
    }

    /// Takes the count of all records delivered so far, and gives the new offset of each partition that has moved.
    pub(super) fn acknowledge(&mut self, records: u64) -> BTreeMap<usize, i64> {
        let new = records - std::mem::replace(&mut self.acknowledged, records);
        let mut left = new.saturating_sub(self.forgotten);
        self.forgotten = self.forgotten.saturating_sub(new);
        let mut offsets = BTreeMap::new();
        while let Some(run) = self.runs.front_mut().filter(|_| left > 0) {
            let taken = left.min(run.records);
            (run.first_offset, run.records, left) = (run.offset_after(taken), run.records - taken, left - taken);
            offsets.insert(run.partition, run.first_offset);
            self.runs.pop_front_if(|run| run.records == 0);
        }
        offsets
    }

    /// The records in flight move no offset any more, since their partitions may be another member's by then.
    pub(super) fn forget(&mut self) {
        self.forgotten += self.runs.drain(..).map(|run| run.records).sum::<u64>();
    }
}

impl Run {
    fn offset_after(&self, records: u64) -> i64 {
        self.first_offset + records.cast_signed()
    }
}
