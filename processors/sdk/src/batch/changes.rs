//! Where a batch keeps the [`Change`] of each row that has one.

use super::store::{Extent, narrow};
use super::{Editor, Row};
use crate::Operation;
use crate::change::Change;

#[derive(Default)]
pub(super) struct Changes {
    changes: Vec<StoredChange>,
    names: Vec<u8>,
}

#[derive(Clone, Copy)]
struct StoredChange {
    /// All but the names.
    change: Change<'static>,
    /// The database, the schema and the table.
    names: [Option<Extent>; 3],
    /// The row's operation at that time, which tells whether a later step has set another.
    operation: Operation,
}

impl<'a> Row<'a> {
    /// The facts of the change event that the row was unwrapped from.
    #[inline]
    pub fn change(self) -> Option<Change<'a>> {
        let Changes { changes, names } = &self.edits.changes;
        let stored = changes.get((self.entry.change as usize).checked_sub(1)?)?;
        let [database, schema, table] = stored.names.map(|name| name.map(|name| &names[name.range()]));
        let kind = if stored.operation == self.operation() { stored.change.kind } else { self.operation().into() };
        Some(Change { kind, database, schema, table, ..stored.change })
    }
}

impl Editor<'_, '_> {
    /// Gives the row the facts of its change event. Its operation must have been set by now.
    #[inline]
    pub fn set_change(&mut self, change: &Change<'_>) {
        self.entry.change = self.edits.changes.add(change, self.entry.operation);
    }
}

impl Changes {
    /// Returns the number that the row keeps, counted from 1.
    #[inline]
    pub(super) fn add(&mut self, change: &Change<'_>, operation: Operation) -> u32 {
        let mut keep = |name: Option<&[u8]>| {
            let start = self.names.len();
            self.names.extend_from_slice(name?);
            Some(Extent::from(start..self.names.len()))
        };
        let Change { kind, database, schema, table, committed_at, position, is_key_change } = *change;
        let names = [keep(database), keep(schema), keep(table)];
        let change = Change { kind, committed_at, position, is_key_change, ..Change::default() };
        self.changes.push(StoredChange { change, names, operation });
        narrow(self.changes.len())
    }

    /// Makes these changes, which must be none, a copy of `other`.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.changes.extend_from_slice(&other.changes);
        self.names.extend_from_slice(&other.names);
    }

    pub(super) fn clear(&mut self) {
        self.changes.clear();
        self.names.clear();
    }
}
