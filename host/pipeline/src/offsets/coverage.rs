//! The offsets that a batch stands for.

use std::ops::Range;
use std::sync::Arc;

use super::{OffsetSet, PartitionId};

/// The offsets of a batch's records, whatever has become of them, and those between them that hold no message.
///
/// Records go by their [origin](schemaduct_sdk::Row::origin). So no step can change a row's place, and the rows that
/// were split from one record share it.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// In the order of reading.
    spans: Vec<Span>,
}

/// Records whose origins and offsets both follow each other, or a gap.
#[derive(Clone, Debug)]
struct Span {
    partition: Arc<PartitionId>,
    offsets: Range<u64>,
    /// A gap has none, and lies just before the record at which they start.
    origins: Range<usize>,
}

impl Coverage {
    /// Notes where a source has found a record. Origins must rise from call to call.
    #[inline]
    pub fn push_record(&mut self, origin: usize, partition: &Arc<PartitionId>, offset: u64) {
        match self.spans.last_mut() {
            Some(last)
                if (last.origins.end, last.offsets.end) == (origin, offset)
                    && !last.origins.is_empty()
                    && Arc::ptr_eq(&last.partition, partition) =>
            {
                (last.origins.end, last.offsets.end) = (origin + 1, offset + 1);
            }
            _ => self.push(partition, offset..offset + 1, origin..origin + 1),
        }
    }

    /// Notes offsets that hold no message, such as compaction and transactions leave. `origin` is the next record's.
    #[inline]
    pub fn push_gap(&mut self, origin: usize, partition: &Arc<PartitionId>, offsets: Range<u64>) {
        self.push(partition, offsets, origin..origin);
    }

    /// Whether it covers no offset.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The partition and the offset from which the source has read a record.
    #[inline]
    pub fn place(&self, origin: usize) -> Option<(&Arc<PartitionId>, u64)> {
        let span = self.spans.get(self.spans_before(origin)).filter(|span| span.origins.contains(&origin))?;
        Some((&span.partition, span.offset_of(origin)))
    }

    /// Adds all that it covers to `offsets`.
    pub fn add_to(&self, offsets: &mut OffsetSet) {
        // A compacted topic has a gap for nearly each record, and each insertion looks its partition up.
        let is_continued = |a: &Span, b: &Span| a.offsets.end == b.offsets.start && a.partition == b.partition;
        for run in self.spans.chunk_by(is_continued) {
            offsets.insert(&run[0].partition, run[0].offsets.start..run[run.len() - 1].offsets.end);
        }
    }

    /// Adds what comes before the record `origin` to `offsets`.
    pub fn add_before(&self, origin: usize, offsets: &mut OffsetSet) {
        self.clone().take_before(origin).add_to(offsets);
    }

    /// Adds the record `origin` and what comes after it to `offsets`.
    pub fn add_from(&self, origin: usize, offsets: &mut OffsetSet) {
        let mut rest = self.clone();
        rest.take_before(origin);
        rest.add_to(offsets);
    }

    /// Takes out what comes before the record `origin`.
    pub fn take_before(&mut self, origin: usize) -> Self {
        let rest = self.spans.split_off(self.spans_before(origin));
        let mut before = Self { spans: std::mem::replace(&mut self.spans, rest) };
        if let Some(cut) = self.spans.first_mut().filter(|span| span.origins.start < origin) {
            let offset = cut.offset_of(origin);
            before.push(&cut.partition, cut.offsets.start..offset, cut.origins.start..origin);
            (cut.offsets.start, cut.origins.start) = (offset, origin);
        }
        before
    }

    /// The part that `held` lacks, and whether that has fewer records.
    pub(crate) fn without(&self, held: &OffsetSet) -> (Self, bool) {
        let mut rest = Self { spans: Vec::with_capacity(self.spans.len()) };
        for run in self.spans.chunk_by(|a, b| Arc::ptr_eq(&a.partition, &b.partition)) {
            let held = held.get(&run[0].partition);
            for span in run {
                for offsets in held.gaps(span.offsets.clone()) {
                    let origins = span.origin_of(offsets.start)..span.origin_of(offsets.end);
                    rest.push(&span.partition, offsets, origins);
                }
            }
        }
        let has_fewer_records = rest.records() < self.records();
        (rest, has_fewer_records)
    }

    fn records(&self) -> usize {
        self.spans.iter().map(|span| span.origins.len()).sum()
    }

    /// How many spans lie wholly before the record `origin`.
    fn spans_before(&self, origin: usize) -> usize {
        self.spans.partition_point(|span| span.origins.end <= origin)
    }

    #[inline]
    fn push(&mut self, partition: &Arc<PartitionId>, offsets: Range<u64>, origins: Range<usize>) {
        if !offsets.is_empty() {
            self.spans.push(Span { partition: Arc::clone(partition), offsets, origins });
        }
    }
}

impl Span {
    fn offset_of(&self, origin: usize) -> u64 {
        self.offsets.start + (origin - self.origins.start) as u64
    }

    fn origin_of(&self, offset: u64) -> usize {
        self.origins.start + (offset - self.offsets.start).min(self.origins.len() as u64) as usize
    }
}
