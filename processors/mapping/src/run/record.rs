//! The record that a mapping runs on, and the changes to its metadata.

use std::borrow::Cow;

use bumpalo::collections::Vec as BumpVec;
use schemaduct_sdk::{Data, Part, Row};
use schemaduct_value::{Datum, Member, ObjectKind};

use super::{Heap, Operand, utf8};
use crate::error::{EvalError, Result};

#[derive(Clone, Copy)]
pub(crate) struct InputRecord<'a> {
    /// `None` while a record is generated.
    row: Option<&'a Row<'a>>,
    /// The payload, if it is a tree already.
    pub(super) tree: Option<&'a Datum<'a>>,
    /// Its position among the rows that came from one record.
    pub(crate) index: usize,
}

/// The record's metadata under the changes that the mapping has made.
pub(crate) struct Metadata<'a> {
    record: InputRecord<'a>,
    is_cleared: bool,
    changes: BumpVec<'a, Member<'a>>,
}

impl<'a> InputRecord<'a> {
    pub(super) fn new(row: Option<&'a Row<'a>>, index: usize) -> Self {
        Self::with_payload(row, row.map_or(Data::Absent, |row| row.data(Part::After)), index)
    }

    /// For a caller that has the row's payload at hand.
    #[inline(always)]
    pub(super) fn with_payload(row: Option<&'a Row<'a>>, payload: Data<'a>, index: usize) -> Self {
        Self { row, tree: if let Data::Tree(tree) = payload { Some(tree) } else { None }, index }
    }

    pub(crate) fn failure(self) -> Option<&'a str> {
        Some(&self.row?.failure()?.message)
    }

    pub(crate) fn content(self, heap: &Heap<'a>) -> Result<&'a [u8]> {
        match self.row.map_or(Data::Absent, |row| row.data(Part::After)) {
            Data::Json(json) => Ok(json),
            data if let Some(bytes) = data.bytes() => Ok(bytes),
            data => heap.write(|out| {
                data.write(out);
                Ok(())
            }),
        }
    }

    /// The payload as structured data.
    #[inline]
    pub(super) fn document(self, heap: &Heap<'a>) -> Result<&'a Datum<'a>> {
        match self.row.ok_or_else(|| EvalError::new("there is no input for `this` to refer to"))?.data(Part::After) {
            Data::Absent => Ok(&Datum::Null),
            Data::Tree(tree) => Ok(tree),
            Data::Raw(json) | Data::Json(json) => Ok(heap.alloc(heap.parse_json(json)?)?),
        }
    }

    pub(super) fn is_tombstone(self) -> bool {
        self.row.is_some_and(|row| matches!(row.data(Part::After), Data::Absent))
    }

    /// One entry of the metadata as it came, or all of it.
    pub(super) fn metadata(self, key: Option<&[u8]>, heap: &Heap<'a>) -> Result<Datum<'a>> {
        let Some(key) = key else {
            return heap.object(ObjectKind::Untyped, self.entries(heap)?.iter().copied().map(Ok));
        };
        let key = utf8(key)?;
        Ok(match self.row.and_then(|row| row.metadata(key)) {
            Some(Cow::Borrowed(value)) => text_or_bytes(value),
            Some(Cow::Owned(value)) => text_or_bytes(heap.copy(&value)?),
            None => Datum::Null,
        })
    }

    fn entries(self, heap: &Heap<'a>) -> Result<&'a [Member<'a>]> {
        let Some(row) = self.row else { return Ok(&[]) };
        let member = |name: &[u8], value: &[u8]| -> Result<Member<'a>> {
            Ok((heap.copy(utf8(name)?.as_bytes())?, text_or_bytes(heap.copy(value)?)))
        };
        Ok(row.with_metadata(|entries| heap.collect(entries.map(|(name, value)| member(name, value))))?)
    }
}

impl<'a> Metadata<'a> {
    #[inline]
    pub(super) fn new(record: InputRecord<'a>, heap: &Heap<'a>) -> Result<Self> {
        Ok(Self { record, is_cleared: false, changes: heap.vec(0)? })
    }

    /// Whether all earlier entries are gone, and the entries that are set or deleted.
    pub(super) fn changes(&self) -> (bool, &[Member<'a>]) {
        (self.is_cleared, &self.changes)
    }

    /// One entry, or all of them.
    pub(super) fn get(&self, key: Option<&[u8]>, heap: &Heap<'a>) -> Result<Datum<'a>> {
        let base = if self.is_cleared { InputRecord::new(None, 0) } else { self.record };
        let Some(key) = key else {
            let all = heap.collect(base.entries(heap)?.iter().chain(&self.changes).copied().map(Ok))?;
            return heap.object(
                ObjectKind::Untyped,
                Datum::object(ObjectKind::Untyped, all).members()?.iter().copied().map(Ok),
            );
        };
        match self.changes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value) {
            Some(value) if value.is_deleted() => Ok(Datum::Null),
            Some(value) => Ok(value),
            None => base.metadata(Some(key), heap),
        }
    }

    /// Sets or deletes one entry, or all of them.
    pub(super) fn set(&mut self, key: Option<&'a [u8]>, value: Datum<'a>, heap: &Heap<'a>) -> Result<()> {
        let Some(key) = key else {
            let entries = if value.is_absent() { &[] } else { value.members()? };
            self.is_cleared = true;
            self.changes.clear();
            return entries.iter().try_for_each(|&entry| heap.push(&mut self.changes, entry));
        };
        self.changes.retain(|(name, _)| *name != key);
        heap.push(&mut self.changes, (key, value))
    }
}

fn text_or_bytes(bytes: &[u8]) -> Datum<'_> {
    if str::from_utf8(bytes).is_ok() { Datum::Text(bytes) } else { Datum::Bytes(bytes) }
}
