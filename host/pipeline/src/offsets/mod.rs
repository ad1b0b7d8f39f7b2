//! Offsets that a destination stores with its rows, so that each message reaches it exactly once.
//!
//! A source says which offsets each batch [covers](Coverage). The destination commits them together with the rows, and
//! refuses a commit that overlaps what it has. Whenever the source gets partitions, it asks what is [held](Held) and
//! reads the rest.

mod coverage;
mod ranges;
mod set;

use std::fmt;
use std::sync::Arc;

pub use coverage::Coverage;
pub use ranges::OffsetRanges;
use schemaduct_sdk::Error;
use serde::{Deserialize, Serialize};
pub use set::OffsetSet;

/// A partition whose offsets never get another meaning: those of a recreated topic or a second cluster are another's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartitionId {
    /// The cluster's ID.
    pub cluster: String,
    /// The topic's name.
    pub topic: String,
    /// The topic's ID.
    pub topic_id: String,
    /// The partition's number.
    pub partition: i32,
}

/// What the destinations of a pipeline hold of the partitions that a source has asked about.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Held {
    /// For each destination, or `None` for one that holds no offsets. That one needs all that is not acknowledged.
    pub destinations: Vec<Option<OffsetSet>>,
    /// Whether one of them [predates its offsets](crate::Destination::predates_offsets).
    pub predates_offsets: bool,
}

/// Takes the partitions that a source reads from now on. It makes all that the source has loaded durable, and then asks
/// the destinations.
pub type AskHeld<'a> = dyn FnMut(&[Arc<PartitionId>]) -> Result<Held, Error> + 'a;

impl Held {
    /// The offsets of `partition` in each destination that holds offsets.
    pub fn in_each<'a>(&'a self, partition: &'a PartitionId) -> impl Iterator<Item = &'a OffsetRanges> {
        self.destinations.iter().flatten().map(|offsets| offsets.get(partition))
    }

    /// The offsets of `partition` that no destination needs, where all before `acknowledged` have been acknowledged.
    pub fn in_all(&self, partition: &PartitionId, acknowledged: u64) -> OffsetRanges {
        let each = self.destinations.iter().map(|offsets| match offsets {
            Some(offsets) => offsets.get(partition).clone(),
            None => (0..acknowledged).into(),
        });
        each.reduce(|all, one| all.intersection(&one)).unwrap_or_default()
    }
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of {}", self.partition, self.topic)
    }
}
