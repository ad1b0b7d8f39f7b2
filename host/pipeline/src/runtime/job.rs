//! A job is one batch on its way through a pipeline, with a branch for each destination.

use std::time::Instant;

use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Error};

use super::destination::Staged;
use crate::{Coverage, Held, Prepared};

#[derive(Default)]
pub(super) struct Job {
    /// Its place in the order of reading.
    pub(super) sequence: u64,
    /// How many records its source had given before it.
    pub(super) first_record: u64,
    /// How many bytes to ask the source for.
    pub(super) budget: usize,
    /// One for each destination. The first also holds the batch on its way to the fork, where the others copy it.
    pub(super) branches: Vec<Branch>,
    /// How many of its records the failure policy has seen: they are good, filtered or set aside.
    pub(super) resolved: usize,
    /// The memory that its parts have used, added up.
    pub(super) size: usize,
    /// When it was read, if anyone measures.
    pub(super) read_at: Option<Instant>,
    /// What stops the pipeline once the batch is delivered.
    pub(super) error: Option<Error>,
}

/// The batch as one destination gets it.
#[derive(Default)]
pub(super) struct Branch {
    pub(super) batch: Batch,
    pub(super) staged: Staged,
    /// The offsets that are yet to be written, if the destination holds offsets.
    pub(super) coverage: Coverage,
    /// Whether the destination holds some of the records already. They are those that `coverage` lacks.
    pub(super) has_held_records: bool,
}

impl Job {
    /// How many of its records every branch has got through. Branches that go in parts can be at different places.
    /// One that is further on is not written yet, since a record in it may still fail in another.
    pub(super) fn frontier(&self) -> usize {
        self.branches.iter().map(Branch::end).min().unwrap_or(0)
    }

    /// Gives each destination that holds offsets the part of `coverage` that it lacks.
    pub(super) fn cover(&mut self, coverage: &Coverage, held: &Held) {
        for (branch, held) in self.branches.iter_mut().zip(&held.destinations) {
            if let Some(held) = held {
                (branch.coverage, branch.has_held_records) = coverage.without(held);
            }
        }
    }

    /// Whether nothing was read into it. Offsets that hold no message are something.
    pub(super) fn is_empty(&self) -> bool {
        self.branches[0].batch.is_empty() && self.branches.iter().all(|branch| branch.coverage.is_empty())
    }

    pub(super) fn has_postponed_rows(&self) -> bool {
        self.branches.iter().any(|branch| branch.batch.postponed_at().is_some())
    }

    /// How much memory it holds, in use or not.
    pub(super) fn capacity(&self) -> usize {
        self.branches.iter().map(|branch| branch.batch.capacity() + branch.staged.prepared.capacity()).sum()
    }

    pub(super) fn drop_rows(&mut self) {
        for branch in &mut self.branches {
            branch.batch.clear();
            (branch.coverage, branch.has_held_records) = Default::default();
        }
    }

    pub(super) fn emptied(mut self) -> Self {
        self.drop_rows();
        Self { branches: self.branches, ..Self::default() }
    }
}

impl Branch {
    /// How many of the job's records it holds or has been through.
    pub(super) fn end(&self) -> usize {
        self.batch.rows().next_back().map_or(0, |row| row.origin() + 1)
    }

    /// Keeps only the rows of the job's first `records`.
    pub(super) fn truncate(&mut self, records: usize) {
        let rows = self.batch.rows().take_while(|row| row.origin() < records).count();
        self.batch.truncate(rows);
        self.staged.prepared.truncate(rows);
        self.staged.retained.truncate(records);
    }
}
