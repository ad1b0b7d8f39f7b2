//! The loop behind every change to the rows of a batch, and the editor that it gives each row.

use schemaduct_serdes::wire::Side;
use schemaduct_value::{Arena, DatumSink};
use smallvec::SmallVec;

use super::metadata::Edits;
use super::schemas::{SchemaIndex, Schemas};
use super::store::{Entry, Slot, State, Store};
use super::trees::{Roots, add_root};
use super::{Batch, Row};
use crate::keys::KAFKA_HEADER_PREFIX;
use crate::{Data, Error, Field, Operation, Part, RowError, SchemaHandle, json};

/// A row that is being changed. The changes count only if the row succeeds.
///
/// `'a` is the lifetime of the batch's [arena](Self::arena). Data of that lifetime goes into a row without a copy.
pub struct Editor<'r, 'a> {
    store: &'r Store,
    arena: &'a Arena,
    roots: &'r mut Roots<'a>,
    pub(super) schemas: &'r mut Schemas,
    pub(super) edits: &'r mut Edits,
    pub(super) entry: &'r mut Entry,
    unchanged: Entry,
    pub(super) pass: &'r mut Pass,
    sink: Option<DatumSink<'a>>,
}

/// What one loop over the rows has gathered so far.
#[derive(Default)]
pub(super) struct Pass {
    /// The number of the buffer that takes its output.
    pub(super) buffer: u16,
    /// See [`Editor::set_output_schema`].
    pub(super) output_schema: Option<SchemaIndex>,
    /// The row that is being edited.
    index: usize,
    /// Rows to add, each with the index of the row that it goes in front of.
    emitted: Vec<(usize, Entry)>,
    /// What those rows will take up once a later step or a destination writes out the data that they share.
    emitted_bytes: usize,
}

impl Batch {
    /// Lets `change` edit each live row: any of its parts, its operation and its metadata. A row that fails is left
    /// untouched. To replace one field, [`Self::rewrite`] is simpler.
    ///
    /// ```
    /// use schemaduct_sdk::{Batch, Data, OwnedData, Part, Record};
    ///
    /// let mut batch = Batch::from_iter([Record { after: OwnedData::Json(br#"{"id":"a7"}"#.into()), ..Record::default() }]);
    /// let id = ".Payload.After.id".parse()?;
    /// batch.edit(|editor| {
    ///     let key = editor.get(&id)?.unwrap_or(Data::Absent);
    ///     editor.set(Part::Key, key, None);
    ///     Ok(())
    /// })?;
    /// assert_eq!(batch.rows().next().unwrap().data(Part::Key).bytes(), Some(&b"a7"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn edit(&mut self, mut change: impl FnMut(&mut Editor<'_, '_>) -> Result<(), RowError>) -> Result<(), Error> {
        self.edit_with_output(|editor, _| change(editor))
    }

    /// Like [`Self::edit`], with a buffer that the batch keeps afterwards as [`Pass::buffer`].
    #[inline]
    pub(super) fn edit_with_output(
        &mut self,
        mut change: impl FnMut(&mut Editor<'_, '_>, &mut Vec<u8>) -> Result<(), RowError>,
    ) -> Result<(), Error> {
        let mark = self.mark();
        let Self { entries, store, trees, schemas, edits, step, .. } = self;
        let (buffer, mut out) = store.new_output()?;
        let (mut pass, mut failures) = (Pass { buffer, ..Pass::default() }, Vec::new());
        let reached = trees.build(|arena, roots| {
            let limit = step.budget.take().unwrap_or(usize::MAX).saturating_add(arena.used_bytes());
            let (count, mut rows) = (entries.len(), entries.iter_mut().enumerate());
            let Some((_, entry)) = rows.next() else { return count };
            // One editor serves every row, since making one costs as much as a small step does.
            let mut editor =
                Editor { store, arena, roots, schemas, edits, unchanged: *entry, entry, pass: &mut pass, sink: None };
            loop {
                if editor.entry.is_live() {
                    let start = out.len();
                    editor.unchanged = *editor.entry;
                    if let Err(error) = change(&mut editor, &mut out) {
                        out.truncate(start);
                        let (index, is_fatal) = (editor.undo(), matches!(error, RowError::Call(_)));
                        failures.push((index, error));
                        if is_fatal {
                            return count;
                        }
                    }
                }
                let Some((index, entry)) = rows.next() else { return count };
                // Rows of one origin are never parted, since they are acknowledged as one.
                let used = out.len() + arena.used_bytes() + editor.pass.emitted_bytes;
                if used > limit && entry.origin != editor.entry.origin {
                    return index;
                }
                (editor.entry, editor.pass.index) = (entry, index);
            }
        });
        store.keep_output(out);
        let outcome = failures
            .into_iter()
            .try_for_each(|(index, error)| store.fail(step.number, error).map(|state| entries[index].state = state));
        if reached < self.entries.len() {
            self.postpone(reached, mark);
        }
        if !pass.emitted.is_empty() {
            self.insert(pass.emitted);
        }
        outcome
    }

    fn insert(&mut self, emitted: Vec<(usize, Entry)>) {
        let mut entries = Vec::with_capacity(self.entries.len() + emitted.len());
        let mut copied = 0;
        for (index, entry) in emitted {
            entries.extend_from_slice(&self.entries[copied..index]);
            entries.push(entry);
            copied = index;
        }
        entries.extend_from_slice(&self.entries[copied..]);
        self.entries = entries;
    }
}

impl<'r, 'a: 'r> Editor<'r, 'a> {
    /// The row, with the changes so far.
    #[inline]
    pub fn row(&self) -> Row<'_> {
        Row { store: self.store, roots: self.roots, schemas: self.schemas, edits: self.edits, entry: self.entry }
    }

    /// Where to build trees for this batch.
    #[inline]
    pub fn arena(&self) -> &'a Arena {
        self.arena
    }

    /// A sink in that arena. It serves every row, since making one costs as much as a small tree does.
    #[inline(always)]
    pub(crate) fn sink(&mut self) -> &mut DatumSink<'a> {
        self.sink.get_or_insert_with(|| DatumSink::new(self.arena))
    }

    /// The data in `field`, in a form that a result can share: JSON text is parsed into a tree, which the row keeps.
    ///
    /// It is `None` if the field or metadata entry does not exist, and an error as in [`Row::nested`].
    #[inline(always)]
    pub fn get(&mut self, field: &Field) -> Result<Option<Data<'a>>, RowError> {
        match field {
            Field::Data(part, path) => self.part(*part)?.descend(*part, path),
            Field::Metadata(name) => Ok(self.copy_metadata(name).map(Data::Raw)),
        }
    }

    /// Like [`Self::get`], for a whole part.
    #[inline(always)]
    pub fn part(&mut self, part: Part) -> Result<Data<'a>, RowError> {
        if let Slot::Root(index) = self.entry.slots[part as usize]
            && let Data::Tree(root) = self.roots[index as usize]
        {
            return Ok(Data::Tree(root));
        }
        self.move_to_arena(part)
    }

    /// Replaces the data in `part`, and its [schema](Row::schema). See [`Narrowing`](crate::Narrowing) for how to keep one.
    #[inline]
    pub fn set(&mut self, part: Part, data: Data<'a>, schema: Option<&SchemaHandle>) {
        self.set_data(part, data);
        self.entry.schemas[part as usize] = schema.map(|schema| self.schemas.index(schema));
    }

    /// Within [`Batch::rewrite`], gives the schema of the field's new data. For a nested field, the schema of its part
    /// then has that type there.
    #[inline]
    pub fn set_output_schema(&mut self, schema: &SchemaHandle) {
        self.pass.output_schema = Some(self.schemas.index(schema));
    }

    /// Changes what the record describes.
    pub fn set_operation(&mut self, operation: Operation) {
        self.entry.operation = operation;
    }

    /// Drops the row. Its record counts as delivered.
    pub fn filter(&mut self) {
        self.entry.state = State::Filtered;
    }

    /// Adds the row as it is now to the batch, and starts again from the unchanged row, which follows it. This is how
    /// one row becomes several. They all keep its [origin](Row::origin).
    pub fn emit(&mut self) {
        let bytes: usize = Part::ALL.into_iter().map(|part| self.data(part).size()).sum();
        self.pass.emitted_bytes += size_of::<Entry>() + bytes;
        self.pass.emitted.push((self.pass.index, std::mem::replace(self.entry, self.unchanged)));
    }

    /// Sets a metadata entry. It should be UTF-8 unless it is a header.
    pub fn set_metadata(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.entry.last_edit = self.edits.add(self.entry.last_edit, &[name], Some(value.as_ref()));
    }

    /// Removes a metadata entry.
    pub fn remove_metadata(&mut self, name: &str) {
        self.entry.last_edit = self.edits.add(self.entry.last_edit, &[name], None);
    }

    /// Replaces every header of this name with one.
    pub fn set_header(&mut self, name: &str, value: &[u8]) {
        let prefix = self.arena.copy_bytes(self.row().prefix_of_set_headers().as_bytes());
        self.entry.last_edit = self.edits.add(self.entry.last_edit, &[prefix, name.as_bytes()], Some(value));
    }

    /// Removes every header of this name.
    pub fn remove_header(&mut self, name: &str) {
        let prefix = &*self.store.streams[self.row().loaded().stream as usize].header_prefix;
        self.entry.last_edit = self.edits.add(self.entry.last_edit, &[prefix, name], None);
        if prefix.is_empty() {
            // One that a step has set has Kafka's prefix.
            self.entry.last_edit = self.edits.add(self.entry.last_edit, &[KAFKA_HEADER_PREFIX, name], None);
        }
    }

    /// Removes the headers that say how the key or the value was serialized.
    pub fn remove_schema_headers(&mut self, side: Side) {
        let names = self.row().schema_headers(side).map(|headers| headers.names(side));
        names.into_iter().flatten().for_each(|name| self.remove_header(name));
    }

    /// Replaces those headers with the ones of a new frame, which may have none.
    #[inline(never)]
    pub fn set_schema_headers<'h>(&mut self, side: Side, headers: impl Iterator<Item = (&'static str, &'h [u8])>) {
        self.remove_schema_headers(side);
        headers.for_each(|(name, value)| self.set_header(name, value));
    }

    /// Removes every metadata entry, and so every header.
    pub fn clear_metadata(&mut self) {
        let names: SmallVec<[SmallVec<[u8; 64]>; 12]> =
            self.row().with_metadata(|entries| entries.map(|(name, _)| SmallVec::from_slice(name)).collect());
        for name in names {
            self.entry.last_edit = self.edits.add(self.entry.last_edit, &[name], None);
        }
    }

    /// Like [`Row::data`], but the editor stays free.
    #[inline(always)]
    pub(super) fn data(&self, part: Part) -> Data<'r> {
        self.store.data(self.roots, self.entry.slots[part as usize], self.entry.origin)
    }

    #[inline(always)]
    pub(super) fn set_data(&mut self, part: Part, data: Data<'a>) {
        self.entry.slots[part as usize] = add_root(self.roots, data);
    }

    /// Takes back all changes to the row, and the rows that were made of it. Returns the row's index.
    fn undo(&mut self) -> usize {
        let index = self.pass.index;
        while self.pass.emitted.pop_if(|(row, _)| *row == index).is_some() {}
        *self.entry = self.unchanged;
        index
    }

    fn copy_metadata(&self, name: &str) -> Option<&'a [u8]> {
        Some(self.arena.copy(&self.row().metadata(name)?))
    }

    fn move_to_arena(&mut self, part: Part) -> Result<Data<'a>, RowError> {
        let data = match self.data(part) {
            Data::Json(text) => Data::new(json::parse(text, self.arena).map_err(RowError::record)?, self.arena),
            data => data.copy_to(self.arena),
        };
        self.set_data(part, data);
        Ok(data)
    }
}
