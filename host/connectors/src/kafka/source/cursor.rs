//! Follows one partition for destinations that hold offsets: what to skip, and which offsets each batch covers.

use std::sync::Arc;

use schemaduct_pipeline::{Coverage, OffsetRanges, PartitionId};

pub(super) struct Cursor {
    partition: Arc<PartitionId>,
    /// What no destination needs.
    skipped: OffsetRanges,
    /// The first offset that is neither covered nor skipped. It is `None` behind a message that was not selected, so
    /// that the gaps among such messages do not become ranges of their own.
    uncovered: Option<u64>,
}

impl Cursor {
    pub(super) fn new(partition: Arc<PartitionId>, skipped: OffsetRanges, uncovered: Option<u64>) -> Self {
        Self { partition, skipped, uncovered }
    }

    /// The first offset from `offset` on that a destination needs.
    #[inline]
    pub(super) fn next_needed(&self, offset: i64) -> i64 {
        self.skipped.next_missing(offset.cast_unsigned()).cast_signed()
    }

    /// Notes that the consumer has come to `offset`, with no message on the way. `origin` is the next record's.
    #[inline]
    pub(super) fn reach(&mut self, offset: i64, origin: usize, coverage: &mut Coverage) {
        let offset = offset.cast_unsigned();
        if let Some(uncovered) = self.uncovered.as_mut().filter(|uncovered| **uncovered < offset) {
            coverage.push_gap(origin, &self.partition, std::mem::replace(uncovered, offset)..offset);
        }
    }

    /// Notes that the message which it has reached becomes the record `origin`.
    #[inline]
    pub(super) fn load(&mut self, offset: i64, origin: usize, coverage: &mut Coverage) {
        coverage.push_record(origin, &self.partition, offset.cast_unsigned());
        self.skip_to(offset + 1);
    }

    /// Notes that all is held from the message which it has reached to just before `offset`.
    #[inline]
    pub(super) fn skip_to(&mut self, offset: i64) {
        self.uncovered = Some(offset.cast_unsigned());
    }

    /// Notes that the message which it has reached is not selected, and so is left for another run.
    pub(super) fn leave_out(&mut self) {
        self.uncovered = None;
    }
}
