//! The batch: many records as ranges into a few reused buffers.
//!
//! Nothing that a source loaded is ever overwritten. A change appends to a buffer and points the row at the new
//! range, so the record as it was read stays available for dead letters.

mod as_read;
mod condition;
mod draft;
mod failures;
mod load;
mod members;
mod metadata;
mod opencdc;
mod rebuild;
mod rewrite;
mod row;
mod splice;
mod split;
mod store;

pub use load::{Loader, Message, Stored, Stream, TreeId};
pub use rebuild::{Filling, Rebuilt};
pub use rewrite::{Editor, Output};
pub use row::{Failure, Row, Status};

use crate::{Error, RowError};
use metadata::Edits;
use store::{Entry, Mark, State, Store};

/// Records that travel together. Clearing a batch keeps its buffers, so a reused one allocates nothing.
#[derive(Default)]
pub struct Batch {
    entries: Vec<Entry>,
    store: Store,
    edits: Edits,
    step: Step,
    postponed: Vec<Postponed>,
}

/// The rows of a batch as a destination writes them.
#[derive(Debug, Default)]
pub struct Rendered {
    bytes: Vec<u8>,
    /// Where each row ends in `bytes`.
    ends: Vec<usize>,
}

/// The step that is running.
#[derive(Clone, Copy, Default)]
struct Step {
    number: usize,
    /// The output after which the remaining rows are postponed. Only a step's first change to the batch has one,
    /// since the step is run again from its start for those rows.
    budget: Option<usize>,
    /// How many calls of [`Batch::only_where`] are running.
    conditions: u32,
}

/// Rows that a step has yet to see.
struct Postponed {
    step: usize,
    entries: Vec<Entry>,
    store: Mark,
}

/// What processors and destinations use.
impl Batch {
    /// Every row, whatever its status.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator {
        self.entries.iter().map(|entry| Row::new(&self.store, &self.edits, entry))
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Filters out each live row for which `keep` says no.
    pub fn retain(&mut self, mut keep: impl FnMut(Row<'_>) -> Result<bool, RowError>) -> Result<(), Error> {
        self.step.budget = None;
        for entry in self.entries.iter_mut().filter(|entry| entry.is_live()) {
            match keep(Row::new(&self.store, &self.edits, entry)) {
                Ok(true) => {}
                Ok(false) => entry.state = State::Filtered,
                Err(error) => entry.state = self.store.fail(self.step.number, error)?,
            }
        }
        Ok(())
    }

    /// Puts `count(row)` equal rows in the place of each live one, and filters it for a count of zero.
    /// They keep its [origin](Row::origin), and changing one leaves the others alone.
    pub fn multiply(&mut self, mut count: impl FnMut(Row<'_>) -> Result<usize, RowError>) -> Result<(), Error> {
        self.step.budget = None;
        let mut multiplied = Vec::with_capacity(self.entries.len());
        for mut entry in self.entries.iter().copied() {
            let mut copies = 1;
            if entry.is_live() {
                match count(Row::new(&self.store, &self.edits, &entry)) {
                    Ok(0) => entry.state = State::Filtered,
                    Ok(count) => (entry, copies) = (entry.shared(), count),
                    Err(error) => entry.state = self.store.fail(self.step.number, error)?,
                }
            }
            multiplied.extend(std::iter::repeat_n(entry, copies));
        }
        self.entries = multiplied;
        Ok(())
    }

    /// Fills `rendered` with what `write` appends for each live row. A row that fails adds nothing.
    #[inline]
    pub fn render(
        &mut self,
        rendered: &mut Rendered,
        mut write: impl FnMut(Row<'_>, &mut Vec<u8>) -> Result<(), RowError>,
    ) -> Result<(), Error> {
        let Rendered { bytes, ends } = rendered;
        bytes.clear();
        ends.clear();
        for entry in &mut self.entries {
            let start = bytes.len();
            if entry.is_live()
                && let Err(error) = write(Row::new(&self.store, &self.edits, entry), bytes)
            {
                bytes.truncate(start);
                entry.state = self.store.fail(self.step.number, error)?;
            }
            ends.push(bytes.len());
        }
        Ok(())
    }
}

/// What a host uses.
impl Batch {
    /// Removes every record, and keeps the buffers.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.store.clear();
        self.edits.clear();
        self.postponed.clear();
    }

    /// Runs `work` as the step `number`, which its [failures](Failure::step) then carry.
    ///
    /// Small messages can decode to large ones. So once the step has produced `budget` bytes, the rows that it has
    /// not reached leave the batch. Finish with the others, then [resume](Self::resume).
    pub fn run_step<T>(&mut self, number: usize, budget: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.step = Step { number, budget: Some(budget), conditions: 0 };
        let result = work(self);
        self.step = Step::default();
        result
    }

    /// Leaves the rows after the first `rows` for the running step to see later, as its budget would.
    pub fn postpone_after(&mut self, rows: usize) {
        // Rows of one origin are never parted, since they are acknowledged as one.
        let begins_origin = |&at: &usize| self.entries[at].origin != self.entries[at - 1].origin;
        if let Some(at) = (rows.max(1)..self.entries.len()).find(begins_origin) {
            let entries = self.entries.split_off(at);
            self.postponed.push(Postponed { step: self.step.number, entries, store: self.store.mark() });
        }
    }

    /// Takes a copy of the rows of `other`, but not of its postponed ones, into the buffers that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.clear();
        self.entries.extend_from_slice(&other.entries);
        self.store.extend_from(&other.store);
        self.edits.extend_from(&other.edits);
    }

    /// The earliest step that some postponed rows have yet to pass.
    pub fn postponed_at(&self) -> Option<usize> {
        self.postponed.first().map(|postponed| postponed.step)
    }

    /// Replaces the rows with the next postponed ones, if there are any, and returns the step to go on from.
    pub fn resume(&mut self) -> Option<usize> {
        let Postponed { step, entries, store } = self.postponed.pop()?;
        self.entries = entries;
        self.store.release(store);
        Some(step)
    }

    /// Whether a row may have failed. It takes no time, unlike looking at each.
    pub fn has_failures(&self) -> bool {
        !self.store.failures.is_empty()
    }

    /// Keeps only the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.entries.truncate(rows);
    }

    /// Roughly how many bytes of memory the records take up.
    pub fn size(&self) -> usize {
        size_of_val(&self.entries[..]) + self.store.size()
    }

    /// Roughly how many bytes of memory the batch holds, in use or not.
    pub fn capacity(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.store.capacity()
    }
}

impl Rendered {
    /// All rows, one after the other.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes of each row, in step with [`Batch::rows`]. They are empty for a row that is not live.
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }

    /// Keeps only the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// How many bytes of memory it holds, in use or not.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }
}
