//! What workers hand to the committer: for each record, what to do in which table, and the bytes for it.

use std::sync::Arc;

use schemaduct_pipeline::{Coverage, Prepared};
use schemaduct_sdk::Rendered;
use schemaduct_sdk::change::LogPosition;

use super::plan::Target;
use super::tables::Known;
use crate::postgres::columns::NULL_FIELD;

/// The lengths that stand for the cells that have no value. NULL's is -1.
const ABSENT: i32 = -2;
const UNCHANGED: i32 = -3;
const MOVED: i32 = -4;

/// A batch as changes, one for each live row.
#[derive(Default)]
pub(in crate::postgres) struct Changes {
    /// Each change has at least one byte.
    pub(super) rendered: Rendered,
    pub(super) entries: Vec<Entry>,
    pub(super) subjects: Vec<Subject>,
}

/// The same, on its way to the committer.
pub(super) struct Write {
    bytes: Vec<u8>,
    pub(super) entries: Vec<Entry>,
    subjects: Vec<Subject>,
    pub(super) coverage: Coverage,
}

/// What some changes in a row apply to.
#[derive(Clone)]
pub(super) enum Subject {
    Rows(Arc<Target>),
    /// The table that is truncated, which need not exist yet.
    Truncate(Arc<Known>),
    /// A record that changes nothing, such as a message in the source's log.
    Nothing,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub(super) origin: u32,
    pub(super) action: Action,
    /// Whether each cell is a [`Cell::Value`].
    pub(super) is_complete: bool,
    pub(super) is_key_change: bool,
    pub(super) place: Option<Place>,
    /// Where the four parts of a [`Change`] begin, and where the last ends.
    pub(super) bounds: [usize; 5],
    /// A position among the subjects.
    pub(super) subject: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Action {
    /// The key is said to be new, which is only a hint.
    Create,
    #[default]
    Update,
    Delete,
}

/// Where a change is in its source's history.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) position: LogPosition,
    /// In Unix microseconds.
    pub(super) committed_at: Option<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) subject: &'a Subject,
    pub(super) entry: &'a Entry,
    bytes: &'a [u8],
}

/// What a change says about one column.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    /// A field of `COPY`'s binary format, with its length.
    Value(&'a [u8]),
    /// The record has no such field. A row keeps what it has, and a new one gets the column's default.
    Absent,
    /// The record has a placeholder, so the row must be there already.
    Unchanged,
    /// The value is that of the row which the change of key at this position has deleted.
    Moved(LogPosition),
}

impl Prepared for Changes {
    fn truncate(&mut self, rows: usize) {
        self.rendered.truncate(rows);
        self.entries.retain(|entry| entry.bounds[0] < self.rendered.bytes().len());
    }

    fn size(&self) -> usize {
        self.rendered.bytes().len()
    }

    fn capacity(&self) -> usize {
        self.rendered.capacity() + self.entries.capacity() * size_of::<Entry>()
    }
}

impl Write {
    pub(super) fn new(changes: &Changes, coverage: &Coverage) -> Self {
        let Changes { rendered, entries, subjects } = changes;
        let bytes = rendered.bytes().to_vec();
        Self { bytes, entries: entries.clone(), subjects: subjects.clone(), coverage: coverage.clone() }
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.entries[..])
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        let Self { bytes, subjects, .. } = self;
        self.entries.iter().map(move |entry| Change { subject: &subjects[entry.subject as usize], entry, bytes })
    }
}

impl Subject {
    pub(super) fn table(&self) -> Option<&Arc<Known>> {
        match self {
            Self::Rows(target) => Some(&target.known),
            Self::Truncate(known) => Some(known),
            Self::Nothing => None,
        }
    }
}

impl<'a> Change<'a> {
    /// Bytes that are the same for all keys that the server takes for the same. The first is zero.
    pub(super) fn identity(self) -> &'a [u8] {
        self.part(0)
    }

    /// The fields of the key's columns.
    pub(super) fn key(self) -> &'a [u8] {
        self.part(1)
    }

    /// The [cells] of the target's other columns. A delete has none.
    pub(super) fn cells(self) -> &'a [u8] {
        self.part(2)
    }

    /// The names of the columns that it would set to NULL if its target had them. A zero byte follows each.
    pub(super) fn homeless_nulls(self) -> &'a [u8] {
        self.part(3)
    }

    fn part(self, number: usize) -> &'a [u8] {
        &self.bytes[self.entry.bounds[number]..self.entry.bounds[number + 1]]
    }
}

impl Cell<'_> {
    #[inline]
    pub(super) fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Value(field) => out.extend_from_slice(field),
            Self::Absent => out.extend(ABSENT.to_be_bytes()),
            Self::Unchanged => out.extend(UNCHANGED.to_be_bytes()),
            Self::Moved(position) => {
                out.extend(MOVED.to_be_bytes());
                out.extend(position_bytes(position));
            }
        }
    }

    /// Its value, or else NULL.
    pub(super) fn write_or_null(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if let Self::Value(field) = self { field } else { &NULL_FIELD });
    }

    pub(super) fn is_value(self) -> bool {
        matches!(self, Self::Value(_))
    }
}

/// Reads what [`Cell::write`] has written.
pub(super) fn cells(mut bytes: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || take_cell(&mut bytes))
}

#[inline]
pub(super) fn take_cell<'a>(bytes: &mut &'a [u8]) -> Option<Cell<'a>> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (cell, size) = match i32::from_be_bytes(*length) {
        ABSENT => (Cell::Absent, 0),
        UNCHANGED => (Cell::Unchanged, 0),
        MOVED => (Cell::Moved(take_position(&mut &*rest)?), POSITION_BYTES),
        size => {
            let size = usize::try_from(size).unwrap_or(0);
            (Cell::Value(bytes.get(..length.len() + size)?), size)
        }
    };
    *bytes = &rest[size..];
    Some(cell)
}

pub(super) const POSITION_BYTES: usize = 12;

/// Bytes in the order of the positions.
pub(super) fn position_bytes(position: LogPosition) -> [u8; POSITION_BYTES] {
    let [_, _, _, _, bytes @ ..] = position.to_u128().to_be_bytes();
    bytes
}

pub(super) fn take_position(bytes: &mut &[u8]) -> Option<LogPosition> {
    let own = bytes.split_off(..POSITION_BYTES)?;
    Some(LogPosition::from_u128(own.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))))
}
