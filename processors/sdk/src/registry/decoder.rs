//! Frames to structured data, by the schema that each frame names.

use schemaduct_registry_client::SchemaId;
use schemaduct_serdes::{Body, DecodeOptions, Deserializer};
use schemaduct_value::Datum;

use super::{CommonSettings, Decoding, Side, side_of};
use crate::{Batch, Context, Data, Editor, Error, Field, Output, Part, RowError, Usage};

/// A decoding processor, but for its name and settings. Its clones share their plans.
#[derive(Clone)]
pub struct FrameDecoder {
    field: Field,
    decoding: Decoding,
    deserializer: Deserializer,
}

impl FrameDecoder {
    /// What a decoder needs and leaves. A step with this usage may be opened twice, for a
    /// [preview](crate::host::Preview) and its completion, so it must do nothing but decode with a [`Decoding`].
    pub fn usage(field: &Field) -> Usage {
        Usage::decoder(field)
    }

    /// Connects to the registry. Schemas are fetched as frames name them.
    pub fn open(settings: &CommonSettings, options: DecodeOptions, context: &Context) -> Result<Self, Error> {
        let options = DecodeOptions {
            wire: settings.registry.wire_format(),
            paths: context.paths(&settings.field),
            connect_types: settings.connect_types,
            ..options
        };
        let deserializer = Deserializer::new(settings.registry.connect(context)?, options);
        Ok(Self { field: settings.field.clone(), decoding: Decoding::new(&settings.field, context), deserializer })
    }

    /// Decodes the field of every live row.
    pub fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        // A batch without headers gets a loop that does not look for them.
        if batch.may_have_headers() {
            self.decode_rows::<true>(batch, |_, _| {})
        } else {
            self.decode_rows::<false>(batch, |_, _| {})
        }
    }

    /// Like [`Self::process`], and gives `note` each row that it has decoded, with its schema's ID. A row that is decoded
    /// in two steps is given at the first.
    pub fn process_with(
        &mut self,
        batch: &mut Batch,
        mut note: impl FnMut(&mut Editor<'_, '_>, SchemaId),
    ) -> Result<(), Error> {
        let part = if let Field::Data(part, _) = self.field { Some(part) } else { None };
        self.decode_rows::<true>(batch, |editor, id| {
            if !part.is_some_and(|part| editor.row().is_previewed(part)) {
                note(editor, id);
            }
        })
    }

    fn decode_rows<const HAS_HEADERS: bool>(
        &mut self,
        batch: &mut Batch,
        mut note: impl FnMut(&mut Editor<'_, '_>, SchemaId),
    ) -> Result<(), Error> {
        let Self { field, decoding, deserializer } = self;
        let side = side_of(field).filter(|_| batch.may_have_headers());
        batch.rewrite(field, |data, editor, out| match data.bytes() {
            Some(bytes) => {
                let side = side.filter(|_| HAS_HEADERS);
                Ok(Output::decoded(decode_frame(deserializer, bytes, side, *decoding, editor, out, &mut note)?))
            }
            None => pass_tombstone(data, field).map(|()| Output::Unchanged),
        })
    }
}

#[inline(always)]
fn decode_frame<'a>(
    deserializer: &mut Deserializer,
    bytes: &[u8],
    side: Option<Side>,
    decoding: Decoding,
    editor: &mut Editor<'_, 'a>,
    out: &mut Vec<u8>,
    note: &mut impl FnMut(&mut Editor<'_, '_>, SchemaId),
) -> Result<Option<&'a Datum<'a>>, RowError> {
    let arena = editor.arena();
    // A preview has removed the headers already.
    let is_completion = |side, editor: &Editor<'_, '_>| {
        editor.row().is_previewed(if side == Side::Key { Part::Key } else { Part::After })
    };
    let headers = side.and_then(|side| {
        let row = if is_completion(side, editor) { editor.row().original() } else { editor.row() };
        Some(row.schema_headers(side)?.copied(|value| arena.copy_bytes(value)))
    });
    let outdated = side.filter(|&side| headers.is_some() && !is_completion(side, editor));
    let Body { id, bytes, plan, scratch } = deserializer.resolve(bytes, headers.as_ref())?;
    // A row counts as previewed from its decoding on, so it is noted first. If it fails, that is undone.
    note(editor, id);
    let tree = decoding.decode(plan, bytes, scratch, editor, out);
    let tree = tree.map_err(|why| RowError::record(format_args!("{id}: {why}")))?;
    if let Some(side) = outdated {
        editor.remove_schema_headers(side);
    }
    Ok(tree)
}

/// What a decoder makes of a field that has no bytes: a tombstone passes, and structured data fails.
#[inline(never)]
pub fn pass_tombstone(data: Data<'_>, field: &Field) -> Result<(), RowError> {
    match data {
        Data::Absent => Ok(()),
        _ => Err(RowError::record(format_args!("{field} holds structured data, not the bytes of a message"))),
    }
}
