//! The batch: many records, as ranges into a few reused buffers and as trees in one arena.
//!
//! Nothing is ever overwritten. A change appends to a buffer or builds a new root, and points the row at that. So the
//! record as it was read stays available for dead letters, and a row that fails only has to be pointed back.

mod as_read;
mod changes;
mod condition;
mod edit;
mod failures;
pub mod host;
mod load;
mod metadata;
mod opencdc;
mod previews;
mod rewrite;
mod row;
mod schemas;
mod store;
mod trees;
mod types;

pub use edit::Editor;
pub use load::{Loader, Message, Stored, Stream, TreeId};
pub use rewrite::Output;
pub use row::{Failure, Row, Status};

use crate::{Error, RowError};
use metadata::Edits;
use schemas::{NestedFields, Schemas};
use store::{Entry, State, Store};
use trees::Trees;

/// Records that travel together. Clearing a batch keeps its memory, so a reused one allocates nothing for a record.
///
/// | To | Call |
/// |---|---|
/// | Replace one field | [`rewrite`](Self::rewrite), or [`upsert`](Self::upsert) if it may be missing |
/// | Change several things in a row, or make several rows of it | [`edit`](Self::edit) |
/// | Drop rows, or only check them | [`retain`](Self::retain) |
/// | Add records, as a source | [`load`](Self::load) or [`push`](Self::push) |
/// | Turn rows into bytes, as a destination | [`render`](Self::render) |
#[derive(Default)]
pub struct Batch {
    entries: Vec<Entry>,
    store: Store,
    trees: Trees,
    schemas: Schemas,
    nested_fields: NestedFields,
    edits: Edits,
    step: RunningStep,
    postponed: Vec<Postponed>,
    /// The states of the rows that the running conditions have hidden.
    hidden: Vec<State>,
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
struct RunningStep {
    number: usize,
    /// The output after which the remaining rows are postponed. Only a step's first change to the batch has one,
    /// since the step is run again from its start for those rows.
    budget: Option<usize>,
}

/// Rows that a step has yet to see.
struct Postponed {
    step: usize,
    entries: Vec<Entry>,
    mark: Mark,
}

/// How many outputs and roots a batch had at some time.
#[derive(Clone, Copy)]
struct Mark {
    outputs: usize,
    roots: usize,
}

impl Batch {
    /// Every row, whatever its status.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator {
        self.entries.iter().map(|entry| self.row(entry))
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Filters out each live row for which `keep` says no.
    pub fn retain(&mut self, mut keep: impl FnMut(Row<'_>) -> Result<bool, RowError>) -> Result<(), Error> {
        self.edit(|editor| {
            if !keep(editor.row())? {
                editor.filter();
            }
            Ok(())
        })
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
        for index in 0..self.entries.len() {
            let (entry, start) = (&self.entries[index], bytes.len());
            if entry.is_live()
                && let Err(error) = write(self.row(entry), bytes)
            {
                bytes.truncate(start);
                self.entries[index].state = self.store.fail(self.step.number, error)?;
            }
            ends.push(bytes.len());
        }
        Ok(())
    }

    /// Removes every record, and keeps the buffers.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.store.clear();
        self.trees.clear();
        self.schemas.clear();
        self.edits.clear();
        self.postponed.clear();
    }

    /// Whether a row may have failed. It takes no time, unlike looking at each.
    pub fn has_failures(&self) -> bool {
        !self.store.failures.is_empty()
    }

    /// Roughly how many bytes of memory the records take up.
    pub fn size(&self) -> usize {
        size_of_val(&self.entries[..]) + self.store.size() + self.trees.size()
    }

    #[inline(always)]
    fn row<'r>(&'r self, entry: &'r Entry) -> Row<'r> {
        Row { store: &self.store, roots: self.trees.roots(), schemas: &self.schemas, edits: &self.edits, entry }
    }

    fn mark(&self) -> Mark {
        Mark { outputs: self.store.output_count(), roots: self.trees.roots().len() }
    }

    /// Leaves the rows from `index` on for the running step to see later. All that they refer to is older than `mark`.
    fn postpone(&mut self, index: usize, mark: Mark) {
        self.postponed.push(Postponed { step: self.step.number, entries: self.entries.split_off(index), mark });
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
