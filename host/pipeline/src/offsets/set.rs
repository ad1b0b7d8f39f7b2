//! Offsets of any number of partitions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{OffsetRanges, PartitionId};

static NO_OFFSETS: OffsetRanges = OffsetRanges::new();

/// Offsets by partition. They are stored as a list of each [`PartitionId`]'s fields and its `offsets`, in a format that
/// has a version of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<Entry>", from = "Vec<Entry>")]
pub struct OffsetSet(BTreeMap<PartitionId, OffsetRanges>);

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    partition: PartitionId,
    offsets: OffsetRanges,
}

impl OffsetSet {
    /// Whether it has no offset.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The offsets of `partition`, of which there may be none.
    pub fn get(&self, partition: &PartitionId) -> &OffsetRanges {
        self.0.get(partition).unwrap_or(&NO_OFFSETS)
    }

    /// The partitions of which it has offsets, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&PartitionId, &OffsetRanges)> {
        self.0.iter()
    }

    /// Adds `offsets` of `partition`.
    pub fn insert(&mut self, partition: &PartitionId, offsets: Range<u64>) {
        match self.0.get_mut(partition) {
            Some(own) => own.insert(offsets),
            None if offsets.is_empty() => {}
            None => _ = self.0.insert(partition.clone(), offsets.into()),
        }
    }

    /// Adds the offsets of `other`.
    pub fn add(&mut self, other: &Self) {
        other.ranges().for_each(|(partition, offsets)| self.insert(partition, offsets));
    }

    /// Takes the offsets of `other` out.
    pub fn subtract(&mut self, other: &Self) {
        self.0.retain(|partition, own| {
            other.get(partition).iter().for_each(|offsets| own.remove(offsets));
            !own.is_empty()
        });
    }

    /// The offsets that `other` has too.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().map(|(partition, own)| (partition.clone(), own.intersection(other.get(partition)))).collect()
    }

    /// Whether it has an offset that `other` has too.
    pub fn overlaps(&self, other: &Self) -> bool {
        other.ranges().any(|(partition, offsets)| self.get(partition).overlaps(offsets))
    }

    fn ranges(&self) -> impl Iterator<Item = (&PartitionId, Range<u64>)> {
        self.iter().flat_map(|(partition, own)| own.iter().map(move |offsets| (partition, offsets)))
    }
}

impl FromIterator<(PartitionId, OffsetRanges)> for OffsetSet {
    fn from_iter<I: IntoIterator<Item = (PartitionId, OffsetRanges)>>(partitions: I) -> Self {
        let mut set = Self::default();
        for (partition, ranges) in partitions {
            ranges.iter().for_each(|offsets| set.insert(&partition, offsets));
        }
        set
    }
}

impl From<Vec<Entry>> for OffsetSet {
    fn from(entries: Vec<Entry>) -> Self {
        entries.into_iter().map(|entry| (entry.partition, entry.offsets)).collect()
    }
}

impl From<OffsetSet> for Vec<Entry> {
    fn from(set: OffsetSet) -> Self {
        set.0.into_iter().map(|(partition, offsets)| Entry { partition, offsets }).collect()
    }
}
