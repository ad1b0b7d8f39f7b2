//! The loop behind the changes that touch several fields of a row.

use schemaduct_value::Value;

use super::metadata::Edits;
use super::store::{Entry, Extent, Slot, Store, weight};
use super::{Batch, Postponed, Row};
use crate::{Data, Error, Part, RowError};

/// A row that is being changed. If it fails, `entry` is dropped, and with it every change but those inside a tree.
/// So a tree is changed only once nothing can fail, or is put back as it was.
pub(super) struct Draft<'a> {
    pub(super) store: &'a mut Store,
    pub(super) edits: &'a mut Edits,
    pub(super) entry: Entry,
    /// The step's output, which joins the store as `buffer` when the step is over.
    pub(super) out: Vec<u8>,
    pub(super) buffer: u16,
    scratch: Vec<u8>,
}

impl Batch {
    /// Gives `change` a draft of each live row.
    #[inline]
    pub(super) fn revise(
        &mut self,
        mut change: impl FnMut(&mut Draft<'_>) -> Result<(), RowError>,
    ) -> Result<(), Error> {
        let Self { entries, store, edits, step, postponed } = self;
        let Some(&entry) = entries.first() else { return Ok(()) };
        let (mark, trees_before) = (store.mark(), store.tree_bytes);
        let budget = step.budget.take().unwrap_or(usize::MAX);
        let (buffer, out) = store.new_output()?;
        let mut draft = Draft { store, edits, entry, out, buffer, scratch: Vec::new() };
        let mut outcome = Ok(());

        for (index, entry) in entries.iter_mut().enumerate() {
            let start = draft.out.len();
            if start + (draft.store.tree_bytes - trees_before) > budget && entry.origin != draft.entry.origin {
                postponed.push(Postponed { step: step.number, entries: entries.split_off(index), store: mark });
                break;
            }
            draft.entry = *entry;
            if !entry.is_live() {
                continue;
            }
            let Err(error) = change(&mut draft).map(|()| *entry = draft.entry) else { continue };
            draft.out.truncate(start);
            outcome = draft.store.fail(step.number, error).map(|state| entry.state = state);
            if outcome.is_err() {
                break;
            }
        }
        draft.store.keep_output(draft.out);
        outcome
    }
}

impl Draft<'_> {
    /// The row, for its metadata. Data that the draft has written cannot be read through it.
    pub(super) fn row(&self) -> Row<'_> {
        Row::new(self.store, self.edits, &self.entry)
    }

    pub(super) fn slot(&self, part: Part) -> Slot {
        self.entry.slots[part as usize]
    }

    pub(super) fn set_metadata(&mut self, name: &str, value: Option<&[u8]>) {
        self.entry.last_edit = self.edits.add(self.entry.last_edit, &[name], value);
    }

    /// The tree in `part`, to change in place. It is copied only if something else refers to it.
    #[inline]
    pub(super) fn tree_mut(&mut self, part: Part) -> Option<&mut Value> {
        let slot = &mut self.entry.slots[part as usize];
        if let Slot::Tree { index, shared: true } = *slot {
            let tree = self.store.trees[index as usize].clone();
            let bytes = weight(&tree);
            *slot = self.store.add_tree(tree, bytes, false);
        }
        let Slot::Tree { index, .. } = *slot else { return None };
        Some(&mut self.store.trees[index as usize])
    }

    /// Lets `edit` append a changed copy of the JSON text in `part`, or nothing to keep it. It gets the text, and the
    /// object in it at `path` if there is one. `path` leads to a member of that object, which need not exist.
    #[inline]
    pub(super) fn edit_json(
        &mut self,
        part: Part,
        path: &[String],
        edit: impl FnOnce(&[u8], &[u8], &mut Vec<u8>) -> Result<(), RowError>,
    ) -> Result<(), RowError> {
        let apply = |data: Data<'_>, out: &mut Vec<u8>| match (data, data.descend(part, &path[..path.len() - 1])) {
            (Data::Json(text), Ok(Some(Data::Json(object @ [b'{', ..])))) => edit(text, object, out),
            _ => data.reach(part, path).map(drop),
        };
        let mut start = self.out.len();
        match self.slot(part) {
            Slot::Json { buffer, extent } if buffer == self.buffer => {
                self.scratch.clear();
                apply(Data::Json(&self.out[extent.range()]), &mut self.scratch)?;
                if !self.scratch.is_empty() && extent.range().end == start {
                    start = extent.range().start;
                    self.out.truncate(start);
                }
                self.out.extend_from_slice(&self.scratch);
            }
            slot => apply(self.store.data(slot, self.entry.origin), &mut self.out)?,
        }
        if self.out.len() > start {
            self.entry.slots[part as usize] = Slot::Json { buffer: self.buffer, extent: self.written(start)? };
        }
        Ok(())
    }

    /// The output from `start` on.
    #[inline]
    pub(super) fn written(&self, start: usize) -> Result<Extent, Error> {
        Extent::of_output(start..self.out.len())
    }
}

/// The value at `path` in a tree.
#[inline]
pub(super) fn value_at<'a>(tree: &'a mut Value, path: &[impl AsRef<str>]) -> Option<&'a mut Value> {
    path.iter().try_fold(tree, |value, key| match value {
        Value::Object(object) => object.get_mut(key.as_ref()),
        _ => None,
    })
}
