//! How far a run has got, where its end is known.

use std::sync::{Arc, Mutex};

use crate::runtime::lock;

/// How much of a bounded input has been read, in a unit of its source's, such as offsets or bytes. It suits a run with
/// one source, since the latest report counts. Clones share their value.
#[derive(Clone, Debug, Default)]
pub struct Extent(Arc<Mutex<Option<(u64, u64)>>>);

impl Extent {
    /// Reports that `done` of `total` has been read.
    pub fn set(&self, done: u64, total: u64) {
        *lock(&self.0) = Some((done.min(total), total));
    }

    /// What has been read and what there is in all, once a source has reported that.
    pub fn get(&self) -> Option<(u64, u64)> {
        *lock(&self.0)
    }
}
