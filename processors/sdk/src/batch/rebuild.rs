//! Makes a row into another record, as unwrapping an envelope does.

use std::ops::Range;

use schemaduct_value::Value;

use super::draft::{Draft, value_at};
use super::store::{Extent, Slot, weight};
use super::{Batch, Editor};
use crate::{Data, Error, Field, Operation, Part, RowError};

/// What a row becomes.
#[derive(Debug, Default)]
pub struct Rebuilt<'a> {
    /// Its operation, if that changes.
    pub operation: Option<Operation>,
    /// `.Key`
    pub key: Filling<'a>,
    /// `.Payload.Before`
    pub before: Filling<'a>,
    /// `.Payload.After`
    pub after: Filling<'a>,
}

/// What one part of a [`Rebuilt`] row holds.
#[derive(Debug, Default)]
pub enum Filling<'a> {
    /// What it held before.
    #[default]
    Unchanged,
    /// Nothing.
    Absent,
    /// The bytes at this range of the buffer.
    Raw(Range<usize>),
    /// The compact JSON at this range of the buffer.
    Json(Range<usize>),
    /// This tree.
    Tree(Value),
    /// What lies at these keys below a field that is in a tree. It is moved out, not copied, so the part that it comes
    /// from should be replaced too. If there is no such value, the part becomes absent.
    Moved(&'a Field, &'a [&'a str]),
}

impl Batch {
    /// Replaces the operation and any parts of every live row with what `build` says.
    ///
    /// `build` gets the key, before and after, the row, and a buffer to append to. It must leave alone what the buffer
    /// holds already. A row that fails is left untouched.
    #[inline]
    pub fn rebuild<'a>(
        &mut self,
        mut build: impl FnMut([Data<'_>; 3], &mut Editor<'_>, &mut Vec<u8>) -> Result<Rebuilt<'a>, RowError>,
    ) -> Result<(), Error> {
        self.revise(|draft| {
            let parts = draft.entry.slots.map(|slot| draft.store.data(slot, draft.entry.origin));
            let mut editor = Editor::new(draft.store, draft.edits, &draft.entry);
            let Rebuilt { operation, key, before, after } = build(parts, &mut editor, &mut draft.out)?;
            draft.entry.last_edit = editor.last_edit;
            draft.entry.operation = operation.unwrap_or(draft.entry.operation);
            draft.written(0)?;

            let slots = [key, before, after].map(|filling| draft.fill(filling));
            for (slot, new) in draft.entry.slots.iter_mut().zip(slots) {
                *slot = new.unwrap_or(*slot);
            }
            Ok(())
        })
    }
}

impl Draft<'_> {
    fn fill(&mut self, filling: Filling<'_>) -> Option<Slot> {
        let (tree, new_bytes) = match filling {
            Filling::Unchanged => return None,
            Filling::Raw(range) => return Some(Slot::Raw { buffer: self.buffer, extent: Extent::from(range) }),
            Filling::Json(range) => return Some(Slot::Json { buffer: self.buffer, extent: Extent::from(range) }),
            Filling::Tree(tree) => {
                let bytes = weight(&tree);
                (tree, bytes)
            }
            Filling::Moved(Field::Data(part, path), keys) => (self.take(*part, path, keys).unwrap_or_default(), 0),
            Filling::Absent | Filling::Moved(Field::Metadata(_), _) => (Value::Null, 0),
        };
        Some(if matches!(tree, Value::Null) { Slot::Absent } else { self.store.add_tree(tree, new_bytes, false) })
    }

    fn take(&mut self, part: Part, path: &[String], keys: &[&str]) -> Option<Value> {
        value_at(value_at(self.tree_mut(part)?, path)?, keys).map(std::mem::take)
    }
}
