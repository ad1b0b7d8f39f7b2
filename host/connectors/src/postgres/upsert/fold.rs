//! Folds the changes of a table by key, so that the server sees each row once.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_sdk::change::LogPosition;

use super::change::{Action, Cell, Change, Place, cells};
use super::plan::Target;

pub(super) struct Fold<'a> {
    pub(super) target: &'a Arc<Target>,
    /// In the order of their keys' first changes.
    pub(super) rows: Vec<Folded<'a>>,
    positions: HashMap<&'a [u8], usize>,
    /// The rows as they were when a change of key deleted them, each with the position of that.
    pub(super) departures: Vec<(LogPosition, Folded<'a>)>,
    /// The positions of the creates of changes of key, and whether each has a placeholder.
    pub(super) arrivals: Vec<(LogPosition, bool)>,
    /// Positions in the rows, each with the [homeless nulls](Change::homeless_nulls) of one of its changes.
    pub(super) homeless_nulls: Vec<(usize, &'a [u8])>,
    /// The time of the latest commit among the changes.
    pub(super) last_time: Option<i64>,
}

/// What becomes of one key.
#[derive(Clone)]
pub(super) struct Folded<'a> {
    pub(super) identity: &'a [u8],
    pub(super) key: &'a [u8],
    /// Whether the row that the table has is deleted, before anything else.
    pub(super) is_deleted: bool,
    /// Whether a row was inserted at the source, which owes nothing to an earlier one.
    pub(super) is_replaced: bool,
    /// Whether the table is unlikely to have the row.
    pub(super) is_new: bool,
    /// `None` if there is no row in the end.
    pub(super) cells: Option<Cow<'a, [u8]>>,
    /// Whether each cell is a [`Cell::Value`].
    pub(super) is_complete: bool,
    /// The highest among its changes.
    pub(super) position: Option<LogPosition>,
}

impl<'a> Fold<'a> {
    pub(super) fn new(target: &'a Arc<Target>) -> Self {
        let (rows, positions, departures, arrivals, homeless_nulls) = Default::default();
        Self { target, rows, positions, departures, arrivals, homeless_nulls, last_time: None }
    }

    /// Whether `change`, which is for `target`, can be applied together with those before it.
    ///
    /// Where the server may take two different keys for one, as with `citext`, order must be kept among all rows. So
    /// there a fold has only deletes, or only whole rows, of which one statement refuses to write two with one key.
    #[inline]
    pub(super) fn takes(&self, target: &Arc<Target>, change: Change<'_>) -> bool {
        let is_alike = |first: &Folded<'_>| {
            first.is_complete && change.entry.is_complete && first.is_deleted == (change.entry.action == Action::Delete)
        };
        Arc::ptr_eq(self.target, target) && (target.has_exact_key || self.rows.first().is_none_or(is_alike))
    }

    #[inline]
    pub(super) fn add(&mut self, change: Change<'a>) {
        let (entry, identity) = (change.entry, change.identity());
        let at = *self.positions.entry(identity).or_insert_with(|| {
            self.rows.push(Folded {
                identity,
                key: change.key(),
                is_deleted: false,
                is_replaced: false,
                is_new: entry.action == Action::Create,
                cells: None,
                is_complete: true,
                position: None,
            });
            self.rows.len() - 1
        });
        let (row, position) = (&mut self.rows[at], entry.place.map(|Place { position, .. }| position));
        row.position = row.position.max(position);
        self.last_time = self.last_time.max(entry.place.and_then(|place| place.committed_at));
        let key_change = position.filter(|_| entry.is_key_change);
        if entry.action == Action::Delete {
            self.departures.extend(key_change.map(|position| (position, row.clone())));
            return row.delete();
        }
        let has = |wanted: fn(Cell<'_>) -> bool| !entry.is_complete && cells(change.cells()).any(wanted);
        let is_moved = has(|cell| matches!(cell, Cell::Moved(_)));
        self.arrivals.extend(key_change.map(|position| (position, is_moved)));
        if is_moved {
            row.delete();
        } else if entry.action == Action::Create && position.is_some() && !has(|cell| matches!(cell, Cell::Unchanged)) {
            (row.cells, row.is_replaced) = (None, true);
        }
        row.update(change);
        if !change.homeless_nulls().is_empty() {
            self.homeless_nulls.push((at, change.homeless_nulls()));
        }
    }

    /// The rows for which a change has had null in `column`, which the target lacks.
    pub(super) fn nulled(&self, column: &str) -> Vec<&Folded<'a>> {
        let has = |names: &[u8]| names.split(|&byte| byte == 0).any(|name| name == column.as_bytes());
        self.homeless_nulls.iter().filter(|(_, names)| has(names)).map(|&(at, _)| &self.rows[at]).collect()
    }
}

impl<'a> Folded<'a> {
    /// Its cells, of which a deleted row has none.
    pub(super) fn each_cell(&self) -> impl Iterator<Item = Cell<'_>> {
        cells(self.cells.as_deref().unwrap_or_default())
    }

    pub(super) fn has_cell(&self, wanted: impl Fn(Cell<'_>) -> bool) -> bool {
        !self.is_complete && self.each_cell().any(wanted)
    }

    fn delete(&mut self) {
        (self.cells, self.is_complete) = (None, true);
        (self.is_deleted, self.is_replaced, self.is_new) = (true, true, true);
    }

    #[inline]
    fn update(&mut self, change: Change<'a>) {
        self.key = change.key();
        let Some(earlier) = self.cells.as_deref().filter(|_| !change.entry.is_complete) else {
            (self.cells, self.is_complete) = (Some(change.cells().into()), change.entry.is_complete);
            return;
        };
        let mut merged = Vec::with_capacity(earlier.len().max(change.cells().len()));
        self.is_complete = true;
        for pair in cells(earlier).zip(cells(change.cells())) {
            let cell = match pair {
                (Cell::Absent, later) | (_, later @ (Cell::Value(_) | Cell::Moved(_))) => later,
                (earlier, _) => earlier,
            };
            self.is_complete &= cell.is_value();
            cell.write(&mut merged);
        }
        self.cells = Some(merged.into());
    }
}
