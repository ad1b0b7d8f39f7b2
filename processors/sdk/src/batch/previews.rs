//! Rows of which a decoder has built only a [preview](crate::host::Preview).
//!
//! Only a frame that is still as its source read it gets one, so the frame can be found again without being kept.

use super::store::{Slot, State};
use super::{Batch, Editor, Row};
use crate::registry::side_of_part;
use crate::{Error, Part};

impl Batch {
    /// Gives each row that has a preview in `part` its frame back, and runs `decode` on those rows alone.
    ///
    /// Rows that have failed since are among them and stay failed, since a step that handles failures may look at them.
    pub(crate) fn complete(
        &mut self,
        part: Part,
        decode: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (index, postponed) = (part as usize, self.postponed.len());
        for entry in self.entries.iter_mut().filter(|entry| entry.previews[index]) {
            let original = &self.store.loaded[entry.origin as usize].entry;
            (entry.slots[index], entry.schemas[index]) = (original.slots[index], original.schemas[index]);
            if let State::Failed(failure) = entry.state {
                entry.state = State::Flagged(failure);
            }
        }
        let outcome = self.only_where(|row| Ok(row.is_previewed(part)), decode);
        let outcome = outcome.and_then(|()| self.restore_schema_headers(part));
        self.settle(postponed, State::Failed);
        self.entries.iter_mut().for_each(|entry| entry.previews[index] = false);
        outcome
    }

    /// A row whose completion has failed is a frame again, so it needs the headers that its preview has removed. Such
    /// rows are left flagged.
    fn restore_schema_headers(&mut self, part: Part) -> Result<(), Error> {
        let Some(side) = side_of_part(part).filter(|_| self.may_have_headers()) else { return Ok(()) };
        let (index, mut has_failures) = (part as usize, false);
        for entry in self.entries.iter_mut().filter(|entry| entry.previews[index]) {
            if let State::Failed(failure) = entry.state {
                (entry.state, has_failures) = (State::Flagged(failure), true);
            }
        }
        if !has_failures {
            return Ok(());
        }
        self.edit(|editor| {
            let (row, original, arena) = (editor.row(), editor.row().original(), editor.arena());
            if row.is_previewed(part) && row.entry.slots[index] == original.entry.slots[index] {
                let headers = original.schema_headers(side).map(|found| found.copied(|value| arena.copy_bytes(value)));
                editor.set_schema_headers(side, headers.iter().flat_map(|headers| headers.entries(side)));
            }
            Ok(())
        })
    }
}

impl Row<'_> {
    /// Whether `part` has a preview, or is being completed.
    #[inline]
    pub(crate) fn is_previewed(self, part: Part) -> bool {
        self.entry.previews[part as usize]
    }
}

impl Editor<'_, '_> {
    /// Notes that `part` is about to get a preview, if it can have one. Says whether it can.
    #[inline(always)]
    pub(crate) fn begin_preview(&mut self, part: Part) -> bool {
        let (row, original, index) = (self.row(), self.row().original(), part as usize);
        let has_same_headers =
            || side_of_part(part).is_none_or(|side| row.schema_headers(side) == original.schema_headers(side));
        let slot = row.entry.slots[index];
        let is_as_read = matches!(slot, Slot::Raw { .. })
            && slot == original.entry.slots[index]
            && (row.entry.last_edit == original.entry.last_edit || has_same_headers());
        self.entry.previews[index] = is_as_read;
        is_as_read
    }
}
