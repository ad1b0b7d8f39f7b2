//! What most processors do: replace one field in every live row.

use std::ops::Range;
use std::sync::LazyLock;

use schemaduct_value::types::Shape;
use schemaduct_value::{Arena, Datum, Type};

use super::schemas::NestedField;
use super::store::{Extent, Slot};
use super::{Batch, Editor};
use crate::{Data, Error, Field, Part, RowError, SchemaHandle, json};

/// What becomes of the field in one row.
#[derive(Debug)]
pub enum Output<'a> {
    /// It stays as it is.
    Unchanged,
    /// It becomes absent, or null if it is nested.
    Absent,
    /// It becomes the bytes that were appended to the buffer.
    Raw,
    /// It becomes the text that was appended to the buffer: raw data, or a string if it is nested and UTF-8.
    ///
    /// An encoder reads such a string as it reads JSON, so for a field of bytes it must be base64.
    Text,
    /// Like [`Self::Text`], but the string stands only for itself, as one that a decoder made does.
    String,
    /// It becomes the compact JSON that was appended to the buffer.
    ///
    /// A string there is taken for text. So give a root that is bytes as a tree, whatever form was asked for.
    Json,
    /// It becomes this tree, which lives in the [editor's arena](Editor::arena).
    Tree(Datum<'a>),
    /// Like [`Self::Tree`], for a root that is in the arena already, and so needs no copy.
    Root(&'a Datum<'a>),
}

impl Batch {
    /// Replaces `field` in every live row with what `convert` makes of it.
    ///
    /// `convert` gets the field's data, the row, and a buffer to append its result to. It must leave alone what
    /// the buffer holds already. A row that fails is left untouched. So is, without a call, a row whose nested
    /// field or metadata entry does not exist, which fails too; a field below null is given as absent.
    ///
    /// A part that is replaced loses its schema, unless `convert` [gives a new one](Editor::set_output_schema).
    #[inline]
    pub fn rewrite(
        &mut self,
        field: &Field,
        convert: impl for<'a> FnMut(Data<'_>, &mut Editor<'_, 'a>, &mut Vec<u8>) -> Result<Output<'a>, RowError>,
    ) -> Result<(), Error> {
        self.replace(field, None, convert)
    }

    /// Like [`Self::rewrite`], but a field that does not exist is given as absent, and is made if it gets a value.
    #[inline]
    pub fn upsert(
        &mut self,
        field: &Field,
        convert: impl for<'a> FnMut(Data<'_>, &mut Editor<'_, 'a>, &mut Vec<u8>) -> Result<Output<'a>, RowError>,
    ) -> Result<(), Error> {
        self.replace(field, Some(Data::Absent), convert)
    }

    #[inline]
    fn replace(
        &mut self,
        field: &Field,
        if_missing: Option<Data<'static>>,
        mut convert: impl for<'a> FnMut(Data<'_>, &mut Editor<'_, 'a>, &mut Vec<u8>) -> Result<Output<'a>, RowError>,
    ) -> Result<(), Error> {
        let whole = match field {
            Field::Data(part, path) if path.is_empty() => Some(*part),
            _ => None,
        };
        let mut nested_fields = std::mem::take(&mut self.nested_fields);
        let nested = nested_fields.of(field);
        let outcome = self.edit_with_output(|editor, out| {
            let data = match whole {
                Some(part) => editor.data(part),
                None => editor.get(field)?.or(if_missing).ok_or_else(|| RowError::missing(field))?,
            };
            let start = out.len();
            editor.pass.output_schema = None;
            let output = convert(data, editor, out)?;
            match (whole, field) {
                (Some(part), _) => return Ok(editor.replace_part(part, output, start..out.len())?),
                (None, Field::Data(part, path)) => {
                    let value = output.into_datum(&out[start..], editor.arena())?;
                    editor.replace_nested(*part, path, value, nested)?;
                }
                (None, Field::Metadata(name)) => editor.replace_metadata(name, output, &out[start..])?,
            }
            out.truncate(start);
            Ok(())
        });
        self.nested_fields = nested_fields;
        outcome
    }
}

impl<'a> Editor<'_, 'a> {
    /// `appended` is a range of the step's output.
    #[inline(always)]
    fn replace_part(&mut self, part: Part, output: Output<'a>, appended: Range<usize>) -> Result<(), Error> {
        let (buffer, extent) = (self.pass.buffer, Extent::of_output(appended)?);
        let mut schema = self.pass.output_schema;
        match output {
            Output::Unchanged => return Ok(()),
            Output::Absent => self.set_data(part, Data::Absent),
            Output::Raw | Output::Text | Output::String => {
                (self.entry.slots[part as usize], schema) = (Slot::Raw { buffer, extent }, None)
            }
            Output::Json => self.entry.slots[part as usize] = Slot::Json { buffer, extent },
            Output::Root(root) => self.set_data(part, root.into()),
            Output::Tree(datum) => self.set_data(part, Data::new(datum, self.arena())),
        }
        self.entry.schemas[part as usize] = schema;
        Ok(())
    }

    fn replace_nested(
        &mut self,
        part: Part,
        path: &[String],
        value: Option<&'a Datum<'a>>,
        nested: &mut NestedField,
    ) -> Result<(), RowError> {
        let (root, arena) = (if let Data::Tree(root) = self.part(part)? { root } else { &Datum::Null }, self.arena());
        // Null makes neither a missing field nor its parents.
        let value = value.filter(|value| !matches!(value, Datum::Null) || root.at(path).is_some());
        if let Some(&value) = value {
            self.set_data(part, Data::new(root.set(path, value, arena).map_err(RowError::record)?, arena));
        }
        let given = self.pass.output_schema.map(|index| self.schemas.get(index));
        let Some(whole) = self.row().schema(part) else { return Ok(()) };
        // A null that the step has passed over no longer has its old type, since the field's other values may not.
        let known = value.or_else(|| matches!(root.at(path), None | Some(Datum::Null)).then_some(&Datum::Null));
        if let Some(schema) = given.or(known.map(implied_schema)) {
            let narrowed = nested.narrowing(path, schema, value.is_some()).of(Some(whole));
            self.entry.schemas[part as usize] = narrowed.map(|schema| self.schemas.index(schema));
        }
        Ok(())
    }

    fn replace_metadata(&mut self, name: &str, output: Output<'a>, appended: &[u8]) -> Result<(), RowError> {
        if let Output::Raw | Output::Text | Output::String = output {
            self.set_metadata(name, appended);
            return Ok(());
        }
        match output.into_datum(appended, self.arena())?.map(Data::from) {
            None => {}
            Some(Data::Absent) => self.remove_metadata(name),
            Some(data) if let Some(text) = data.bytes() => self.set_metadata(name, text),
            Some(_) => {
                let field = Field::Metadata(name.into());
                return Err(RowError::record(format_args!("{field} can hold only text, not structured data")));
            }
        }
        Ok(())
    }
}

impl<'a> Output<'a> {
    /// This tree, or without one the JSON that was appended to the buffer.
    #[inline(always)]
    pub fn decoded(tree: Option<&'a Datum<'a>>) -> Self {
        tree.map_or(Self::Json, Self::Root)
    }

    /// The new value of a nested field, unless it is unchanged.
    #[inline(always)]
    fn into_datum(self, appended: &[u8], arena: &'a Arena) -> Result<Option<&'a Datum<'a>>, RowError> {
        Ok(Some(match self {
            Self::Unchanged => return Ok(None),
            Self::Absent => &Datum::Null,
            Self::Text if str::from_utf8(appended).is_ok() => arena.alloc(Datum::Text(arena.copy(appended))),
            Self::String if str::from_utf8(appended).is_ok() => arena.alloc(Datum::String(arena.copy(appended))),
            Self::Raw | Self::Text | Self::String => arena.alloc(Datum::Bytes(arena.copy(appended))),
            Self::Json => arena.alloc(json::parse(appended, arena).map_err(RowError::record)?),
            Self::Tree(datum) => arena.alloc(datum),
            Self::Root(root) => root,
        }))
    }
}

/// The schema of a nested field whose step gave none. The fields around it keep their types.
fn implied_schema(value: &Datum<'_>) -> &'static SchemaHandle {
    static SCHEMAS: LazyLock<[SchemaHandle; 4]> = LazyLock::new(|| {
        [Shape::Null, Shape::String, Shape::Bytes, Shape::Json]
            .map(|shape| SchemaHandle::from_type(Type::of(shape).with_nullable(true)))
    });
    let [null, string, bytes, any] = &*SCHEMAS;
    match value {
        Datum::Null => null,
        Datum::Text(_) | Datum::String(_) => string,
        Datum::Bytes(_) => bytes,
        _ => any,
    }
}
