//! The loop at the heart of most processors: replace one field in every live row.

use schemaduct_value::{Object, Value};
use smallvec::SmallVec;

use super::metadata::Edits;
use super::splice::Gap;
use super::store::{Entry, Extent, Slot, Store, weight};
use super::{Batch, Postponed, Row};
use crate::{Data, Error, Field, Part, RowError};

/// What becomes of the field in one row.
#[derive(Debug)]
pub enum Output {
    /// It stays as it is.
    Unchanged,
    /// It becomes absent, or null if it is nested.
    Absent,
    /// It becomes the bytes that were appended to the buffer.
    Raw,
    /// It becomes the text that was appended to the buffer: raw data, or a string if it is nested and UTF-8.
    Text,
    /// It becomes the compact JSON that was appended to the buffer.
    ///
    /// A string there is taken for text. So give a root that is bytes as a tree, whatever form was asked for.
    Json,
    /// It becomes this tree.
    Tree(Value),
}

/// The row whose field is being rewritten. Changes made through it count only if the row succeeds.
pub struct Editor<'a> {
    store: &'a Store,
    edits: &'a mut Edits,
    entry: &'a Entry,
    pub(super) last_edit: u32,
}

impl<'a> Editor<'a> {
    /// The row, with the changes so far.
    #[inline]
    pub fn row(&self) -> Row<'_> {
        Row { store: self.store, edits: self.edits, entry: self.entry, last_edit: self.last_edit }
    }

    /// Sets a metadata entry. It should be UTF-8 unless it is a header.
    pub fn set_metadata(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.last_edit = self.edits.add(self.last_edit, &[name], Some(value.as_ref()));
    }

    /// Removes a metadata entry.
    pub fn remove_metadata(&mut self, name: &str) {
        self.last_edit = self.edits.add(self.last_edit, &[name], None);
    }

    /// Removes every header of this name.
    pub fn remove_header(&mut self, name: &str) {
        let prefix = &*self.store.streams[self.row().source().stream as usize].header_prefix;
        self.last_edit = self.edits.add(self.last_edit, &[prefix, name], None);
    }

    /// Removes every metadata entry, and so every header.
    pub fn clear_metadata(&mut self) {
        let names: SmallVec<[SmallVec<[u8; 64]>; 12]> =
            self.row().with_metadata(|entries| entries.map(|(name, _)| SmallVec::from_slice(name)).collect());
        for name in names {
            self.last_edit = self.edits.add(self.last_edit, &[name], None);
        }
    }

    #[inline(always)]
    pub(super) fn new(store: &'a Store, edits: &'a mut Edits, entry: &'a Entry) -> Self {
        Self { store, edits, entry, last_edit: entry.last_edit }
    }
}

impl Batch {
    /// Replaces `field` in every live row with what `convert` makes of it.
    ///
    /// `convert` gets the field's data, the row, and a buffer to append its result to. It must leave alone what
    /// the buffer holds already. A row that fails is left untouched. So is, without a call, a row whose nested
    /// field or metadata entry does not exist, which fails too; a field below null is given as absent.
    #[inline]
    pub fn rewrite(
        &mut self,
        field: &Field,
        convert: impl FnMut(Data<'_>, &mut Editor<'_>, &mut Vec<u8>) -> Result<Output, RowError>,
    ) -> Result<(), Error> {
        self.replace(field, None, convert)
    }

    /// Like [`Self::rewrite`], but a field that does not exist is given as absent, and is made if it gets a value.
    #[inline]
    pub fn upsert(
        &mut self,
        field: &Field,
        convert: impl FnMut(Data<'_>, &mut Editor<'_>, &mut Vec<u8>) -> Result<Output, RowError>,
    ) -> Result<(), Error> {
        self.replace(field, Some(Data::Absent), convert)
    }

    #[inline]
    fn replace(
        &mut self,
        field: &Field,
        if_missing: Option<Data<'static>>,
        mut convert: impl FnMut(Data<'_>, &mut Editor<'_>, &mut Vec<u8>) -> Result<Output, RowError>,
    ) -> Result<(), Error> {
        let Self { entries, store, edits, step, postponed } = self;
        let (mark, trees_before) = (store.mark(), store.tree_bytes);
        let budget = step.budget.take().unwrap_or(usize::MAX);
        let (buffer, mut out) = store.new_output()?;
        let whole = match field {
            Field::Data(part, path) if path.is_empty() => Some(*part as usize),
            _ => None,
        };
        let (mut scratch, mut appended) = (Vec::new(), Vec::new());
        let mut outcome = Ok(());
        let mut previous_origin = 0;

        'rows: for (index, entry) in entries.iter_mut().enumerate() {
            // Rows of one origin are never parted, since they are acknowledged as one.
            if out.len() + (store.tree_bytes - trees_before) > budget && entry.origin != previous_origin {
                postponed.push(Postponed { step: step.number, entries: entries.split_off(index), store: mark });
                break;
            }
            previous_origin = entry.origin;
            if !entry.is_live() {
                continue;
            }

            let start = out.len();
            let error = 'row: {
                let mut gap = None;
                let data = match whole {
                    Some(part) => store.data(entry.slots[part], entry.origin),
                    None => {
                        match find(store, edits, entry, field, &mut scratch, &mut gap).map(|data| data.or(if_missing)) {
                            Ok(Some(data)) => data,
                            Ok(None) => break 'row RowError::record(format_args!("the record has no {field}")),
                            Err(error) => break 'row error,
                        }
                    }
                };
                let mut editor = Editor::new(store, edits, entry);
                let result = convert(data, &mut editor, &mut out);
                let last_edit = editor.last_edit;
                match (result, whole) {
                    (Err(error), _) => break 'row error,
                    (Ok(_), _) if !Extent::reaches(out.len()) => break 'row Extent::out_of_reach().into(),
                    (Ok(Output::Raw | Output::Text), Some(part)) => {
                        entry.slots[part] = Slot::Raw { buffer, extent: (start..out.len()).into() };
                        entry.last_edit = last_edit;
                    }
                    (Ok(Output::Json), Some(part)) => {
                        entry.slots[part] = Slot::Json { buffer, extent: (start..out.len()).into() };
                        entry.last_edit = last_edit;
                    }
                    (Ok(output), _) if let (Some(gap), Field::Data(part, _)) = (&gap, field) => {
                        appended.clear();
                        appended.extend_from_slice(&out[start..]);
                        out.truncate(start);
                        if gap.fill(&output, &appended, &mut out) {
                            match Extent::of_output(start..out.len()) {
                                Ok(extent) => entry.slots[*part as usize] = Slot::Json { buffer, extent },
                                Err(error) => break 'row error.into(),
                            }
                        }
                        entry.last_edit = last_edit;
                    }
                    (Ok(output), _) => {
                        match put(store, edits, Entry { last_edit, ..*entry }, field, output, &out[start..]) {
                            Ok(changed) => {
                                *entry = changed;
                                out.truncate(start);
                            }
                            Err(error) => break 'row error,
                        }
                    }
                }
                continue 'rows;
            };
            out.truncate(start);
            match store.fail(step.number, error) {
                Ok(state) => entry.state = state,
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        store.keep_output(out);
        outcome
    }
}

/// A nested field or a metadata entry. The latter is copied, as the editor may change where it lives. For a field in
/// JSON text, it also sets `gap`.
#[inline]
fn find<'a>(
    store: &'a Store,
    edits: &Edits,
    entry: &Entry,
    field: &'a Field,
    scratch: &'a mut Vec<u8>,
    gap: &mut Option<Gap<'a>>,
) -> Result<Option<Data<'a>>, RowError> {
    Ok(match field {
        Field::Data(part, path) => {
            let whole = store.data(entry.slots[*part as usize], entry.origin);
            let reach = whole.reach(*part, path)?;
            *gap = Gap::new(whole, reach, path);
            reach.found(path)
        }
        Field::Metadata(name) => Row::new(store, edits, entry).metadata(name).map(|value| {
            scratch.clear();
            scratch.extend_from_slice(&value);
            Data::Raw(scratch)
        }),
    })
}

/// Stores every result but the common one, bytes for a whole part.
fn put(
    store: &mut Store,
    edits: &mut Edits,
    mut entry: Entry,
    field: &Field,
    output: Output,
    appended: &[u8],
) -> Result<Entry, RowError> {
    let value = match output {
        Output::Unchanged => return Ok(entry),
        Output::Absent => Value::Null,
        Output::Raw | Output::Text if let Field::Metadata(name) = field => {
            return Ok(Entry { last_edit: edits.add(entry.last_edit, &[name], Some(appended)), ..entry });
        }
        Output::Text if let Ok(text) = str::from_utf8(appended) => text.into(),
        Output::Raw | Output::Text => Value::Bytes(appended.into()),
        Output::Json => crate::json::to_tree(appended).map_err(RowError::record)?,
        Output::Tree(value) => value,
    };
    match field {
        Field::Data(part, path) => put_data(store, &mut entry, *part, path, value),
        Field::Metadata(name) => {
            let text = Data::Tree(&value).bytes();
            if text.is_none() && !matches!(value, Value::Null) {
                return Err(RowError::record(format_args!("{field} can hold only text, not structured data")));
            }
            entry.last_edit = edits.add(entry.last_edit, &[name], text);
        }
    }
    Ok(entry)
}

fn put_data(store: &mut Store, entry: &mut Entry, part: Part, path: &[String], value: Value) {
    let slot = &mut entry.slots[part as usize];
    let mut new_bytes = weight(&value);
    // A changed tree moves to a new place, so that releasing a step's output frees it.
    let mut root = match *slot {
        Slot::Tree { index, shared: true } if !path.is_empty() => {
            let tree = &store.trees[index as usize];
            new_bytes += weight(tree);
            tree.clone()
        }
        Slot::Tree { index, shared: false } => std::mem::replace(&mut store.trees[index as usize], Value::Null),
        _ => Value::Null,
    };
    set(&mut root, path, value);
    *slot = if matches!(root, Value::Null) { Slot::Absent } else { store.add_tree(root, new_bytes, false) };
}

/// The path has been walked by [`find`], so each parent is an object or null. Only a value makes parents.
fn set(target: &mut Value, path: &[String], value: Value) {
    let Some((key, rest)) = path.split_first() else { return *target = value };
    if let Value::Object(object) = target
        && let Some(child) = object.get_mut(key)
    {
        return set(child, rest, value);
    }
    if !matches!(value, Value::Null) {
        let mut child = Value::Null;
        set(&mut child, rest, value);
        match target {
            Value::Object(object) => drop(object.insert(key.as_str(), child)),
            _ => *target = Value::Object(Object::from_iter([(key.as_str(), child)])),
        }
    }
}
