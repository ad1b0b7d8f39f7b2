//! What a pipeline's runtime does with a [`Batch`]. Processors need none of it.

use super::store::{Entry, Loaded, State, narrow};
use super::{Batch, Failure, Message, Postponed, Row, RunningStep};
pub use crate::usage::Preview;
use crate::{Context, Data, Error, Part, RowError};

/// The calls with which a host runs steps on a [`Batch`], takes it in parts, and copies it for branches.
pub trait HostBatch {
    /// Runs `work` as the step `number`, which its [failures](Failure::step) then carry.
    ///
    /// Small messages can decode to large ones. So once the step has produced `budget` bytes, the rows that it has
    /// not reached leave the batch. Finish with the others, then [resume](Self::resume).
    fn run_step<T>(&mut self, number: usize, budget: usize, work: impl FnOnce(&mut Self) -> T) -> T;

    /// Leaves the rows after the first `rows` for the running step to see later, as its budget would.
    fn postpone_after(&mut self, rows: usize);

    /// Takes a copy of the rows of `other`, but not of its postponed ones, into the buffers that it has.
    fn copy_from(&mut self, other: &Self);

    /// The earliest step that some postponed rows have yet to pass.
    fn postponed_at(&self) -> Option<usize>;

    /// Replaces the rows with the next postponed ones, if there are any, and returns the step to go on from.
    fn resume(&mut self) -> Option<usize>;

    /// Keeps only the first `rows` rows, as where a pipeline stops.
    fn truncate(&mut self, rows: usize);

    /// Roughly how many bytes of memory the batch holds, in use or not.
    fn capacity(&self) -> usize;

    /// Makes each failed row live, with its [failure](Row::failure) still there to be read.
    fn tolerate_failures(&mut self);

    /// Replaces each record with the one record that `load` adds for it, as if the source had read that. A record
    /// that fails stays as it is. Only a pipeline's first step may do this; `spare` is a batch for it to reuse.
    fn reload(
        &mut self,
        spare: &mut Self,
        load: impl FnMut(Row<'_>, &mut Self) -> Result<(), RowError>,
    ) -> Result<(), Error>;

    /// Adds a live copy of a row of another batch, with its metadata and any failure, as a record of its own.
    fn push_copy(&mut self, row: Row<'_>);

    /// Adds the record that [`Row::write_as_read`] wrote, with this [number](Message::number) and with structured
    /// data in the forms that `context` asks for. `record` is structured. The error says what is wrong with it.
    fn push_as_read(&mut self, record: Data<'_>, number: u64, context: &Context) -> Result<(), String>;
}

impl HostBatch for Batch {
    fn run_step<T>(&mut self, number: usize, budget: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.step = RunningStep { number, budget: Some(budget) };
        let result = work(self);
        self.step = RunningStep::default();
        result
    }

    fn postpone_after(&mut self, rows: usize) {
        // Rows of one origin are never parted, since they are acknowledged as one.
        let begins_origin = |&at: &usize| self.entries[at].origin != self.entries[at - 1].origin;
        if let Some(at) = (rows.max(1)..self.entries.len()).find(begins_origin) {
            self.postpone(at, self.mark());
        }
    }

    fn copy_from(&mut self, other: &Self) {
        self.clear();
        self.entries.extend_from_slice(&other.entries);
        self.store.extend_from(&other.store);
        self.trees.copy_from(&other.trees, other.entries.iter().chain(other.store.originals()));
        self.schemas.extend_from(&other.schemas);
        self.edits.extend_from(&other.edits);
    }

    fn postponed_at(&self) -> Option<usize> {
        self.postponed.first().map(|postponed| postponed.step)
    }

    fn resume(&mut self) -> Option<usize> {
        let Postponed { step, entries, mark } = self.postponed.pop()?;
        self.entries = entries;
        self.store.release(mark.outputs);
        let waiting = self.postponed.iter().flat_map(|rows| &rows.entries);
        self.trees.release(mark.roots, self.entries.iter().chain(waiting).chain(self.store.originals()));
        Some(step)
    }

    fn truncate(&mut self, rows: usize) {
        self.entries.truncate(rows);
    }

    fn capacity(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.store.capacity() + self.trees.capacity()
    }

    fn tolerate_failures(&mut self) {
        for entry in &mut self.entries {
            if let State::Failed(failure) = entry.state {
                entry.state = State::Flagged(failure);
            }
        }
    }

    #[inline]
    fn reload(
        &mut self,
        spare: &mut Self,
        mut load: impl FnMut(Row<'_>, &mut Self) -> Result<(), RowError>,
    ) -> Result<(), Error> {
        spare.clear();
        std::mem::swap(self, spare);
        self.step = spare.step;
        for row in spare.rows() {
            let failed = |failure: &Failure| Err(RowError::Record(failure.message.clone()));
            if let Err(error) = row.failure().map_or_else(|| load(row, self), failed) {
                self.push_copy(row);
                let state = self.store.fail(self.step.number, error)?;
                self.entries.last_mut().expect("a row was just added").state = state;
            }
        }
        Ok(())
    }

    fn push_copy(&mut self, row: Row<'_>) {
        let mut loader = self.load(row.stream());
        row.headers_as_read().for_each(|(name, value)| loader.header(name, value));
        let [key, before, after] = Part::ALL.map(|part| loader.data(row.data(part)));
        Part::ALL.into_iter().for_each(|part| loader.set_schema(part, row.schema(part)));
        let Loaded { offset, is_kafka_offset, number, timestamp, .. } = *row.loaded();
        loader.is_kafka_offset = is_kafka_offset;
        loader.push(Message { offset, number, timestamp, operation: row.operation(), key, before, after });

        let entry = self.entries.last_mut().expect("a row was just added");
        for (name, value) in row.changes().collect::<Vec<_>>().into_iter().rev() {
            entry.last_edit = self.edits.add(entry.last_edit, &[name], value);
        }
        entry.change = row.change().map_or(0, |change| self.edits.changes.add(&change, row.operation()));
        if let Some(failure) = row.failure() {
            entry.state = State::Flagged(narrow(self.store.failures.len()));
            self.store.failures.push(failure.clone());
        }
    }

    fn push_as_read(&mut self, record: Data<'_>, number: u64, context: &Context) -> Result<(), String> {
        self.restore(record, number, context)
    }
}
