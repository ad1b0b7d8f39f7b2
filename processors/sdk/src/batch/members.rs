//! Removes and renames fields, in JSON text as well as in trees.

use schemaduct_value::{Object, Text, Value};
use smallvec::SmallVec;

use super::draft::{Draft, value_at};
use super::store::Slot;
use super::{Batch, Editor};
use crate::json::{self, Member};
use crate::{Error, Field, Part, Reference, RowError};

impl Batch {
    /// Removes `targets` from every live row. A part becomes absent, and a field that is missing is passed over.
    ///
    /// A row fails, untouched, if a field lies below raw data or anything else that is no object.
    pub fn remove(&mut self, targets: &[Reference]) -> Result<(), Error> {
        self.revise(|draft| {
            targets.iter().try_for_each(|target| draft.remove_outside_trees(target))?;
            for target in targets {
                if let Reference::Field(Field::Data(part, path)) = target
                    && let Some((key, parents)) = path.split_last()
                    && let Some(object) = draft.object_mut(*part, parents)
                {
                    object.remove(key);
                }
            }
            Ok(())
        })
    }

    /// Gives each field its new key, one after the other, in every live row. A field keeps its place in its object,
    /// and one that is missing is passed over.
    ///
    /// A row fails, untouched, if a new key is taken or a field lies below anything that is no object.
    pub fn rename(&mut self, renamings: &[(Field, Text)]) -> Result<(), Error> {
        let mut in_trees = SmallVec::<[_; 8]>::new();
        self.revise(|draft| {
            in_trees.clear();
            let outcome = renamings.iter().try_for_each(|(field, new)| match field {
                Field::Metadata(name) => draft.rename_metadata(name, new).ok_or_else(|| taken(field, new)),
                Field::Data(part, path) => {
                    let Some((old, parents)) = path.split_last() else {
                        return Err(Error::config(format_args!("{field} cannot be renamed")).into());
                    };
                    let Some(object) = draft.object_mut(*part, parents) else {
                        return draft.edit_json(*part, path, |text, object, out| {
                            rename_in_json(text, object, old, new, out).ok_or_else(|| taken(field, new))
                        });
                    };
                    if object.get(new).is_some() {
                        return object.get(old).map_or(Ok(()), |_| Err(taken(field, new)));
                    }
                    object.rename(old, new);
                    in_trees.push((*part, parents, old, new));
                    Ok(())
                }
            });
            if outcome.is_err() {
                for (part, parents, old, new) in in_trees.drain(..).rev() {
                    draft.object_mut(part, parents).expect("it was just changed").rename(new, &old.as_str().into());
                }
            }
            outcome
        })
    }
}

impl Draft<'_> {
    /// Of a field in a tree, it only checks that it can be reached.
    #[inline]
    fn remove_outside_trees(&mut self, target: &Reference) -> Result<(), RowError> {
        match target {
            Reference::Field(Field::Data(part, path)) => match (path.last(), self.slot(*part)) {
                (None, _) => self.entry.slots[*part as usize] = Slot::Absent,
                (Some(_), slot @ Slot::Tree { .. }) => {
                    self.store.data(slot, self.entry.origin).reach(*part, path)?;
                }
                (Some(key), _) => self.edit_json(*part, path, |text, object, out| {
                    remove_from_json(text, object, key, out);
                    Ok(())
                })?,
            },
            Reference::Field(Field::Metadata(name)) => self.set_metadata(name, None),
            Reference::Metadata => {
                let mut editor = Editor::new(self.store, self.edits, &self.entry);
                editor.clear_metadata();
                self.entry.last_edit = editor.last_edit;
            }
            Reference::Payload => self.entry.slots[Part::Before as usize..].fill(Slot::Absent),
            Reference::Record | Reference::Position | Reference::Operation => {
                return Err(Error::config("a record's position and operation cannot be removed").into());
            }
        }
        Ok(())
    }

    /// Gives `None` if the new name is taken.
    fn rename_metadata(&mut self, old: &str, new: &str) -> Option<()> {
        let Some(value) = self.row().metadata(old).map(|value| SmallVec::<[u8; 128]>::from_slice(&value)) else {
            return Some(());
        };
        self.row().metadata(new).is_none().then(|| {
            self.set_metadata(old, None);
            self.set_metadata(new, Some(&value));
        })
    }

    #[inline]
    fn object_mut(&mut self, part: Part, path: &[String]) -> Option<&mut Object> {
        match value_at(self.tree_mut(part)?, path)? {
            Value::Object(object) => Some(object),
            _ => None,
        }
    }
}

/// Appends `text` without the members `key` of `object`, which is a slice of it. With none, it appends nothing.
#[inline]
fn remove_from_json(text: &[u8], object: &[u8], key: &str, out: &mut Vec<u8>) {
    let (base, mut copied) = (json::offset_of(object, text), 0);
    for Member { start, value } in json::members_named(object, key) {
        out.extend_from_slice(&text[copied..base + start]);
        copied = base + value.end;
        // A member takes the comma behind it along, and the last one the comma in front.
        if object.get(value.end) == Some(&b',') {
            copied += 1;
        } else {
            out.pop_if(|byte| *byte == b',');
        }
    }
    if copied > 0 {
        out.extend_from_slice(&text[copied..]);
    }
}

/// Like [`remove_from_json`], but changes the key. Gives `None` if the new one is taken.
#[inline]
fn rename_in_json(text: &[u8], object: &[u8], old: &str, new: &str, out: &mut Vec<u8>) -> Option<()> {
    let (base, mut copied) = (json::offset_of(object, text), 0);
    for Member { start, value } in json::members_named(object, old) {
        out.extend_from_slice(&text[copied..base + start]);
        json::write_string(new, out);
        copied = base + value.start - 1;
    }
    if copied > 0 {
        out.extend_from_slice(&text[copied..]);
    }
    (copied == 0 || json::members_named(object, new).next().is_none()).then_some(())
}

#[cold]
fn taken(field: &Field, new: &str) -> RowError {
    RowError::record(format_args!("cannot rename {field}: there is a field `{new}` already"))
}
