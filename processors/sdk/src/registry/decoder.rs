//! Frames to structured data, by the schema that each frame names.

use schemaduct_serdes::{Body, DecodeOptions, DecodePlan, Deserializer, Scratch};
use schemaduct_value::{self as value, Datum, DatumSink};

use super::{CommonSettings, Side, side_of};
use crate::{Batch, Content, Context, Data, Editor, Error, Field, Form, Output, RowError, Usage};

/// A decoding processor, but for its name and settings. Its clones share their plans.
#[derive(Clone)]
pub struct FrameDecoder {
    field: Field,
    form: Form,
    deserializer: Deserializer,
}

impl FrameDecoder {
    /// What a decoder needs and leaves.
    pub fn usage(field: &Field) -> Usage {
        Usage::NONE.replaces(field, Content::Structured)
    }

    /// Connects to the registry. Schemas are fetched as frames name them.
    pub fn open(settings: &CommonSettings, options: DecodeOptions, context: &Context) -> Result<Self, Error> {
        let options = DecodeOptions { wire: settings.registry.wire_format(), ..options };
        let deserializer = Deserializer::new(settings.registry.connect(context)?, options);
        Ok(Self { field: settings.field.clone(), form: context.form(&settings.field), deserializer })
    }

    /// Decodes the field of every live row.
    pub fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.decode_rows(batch, Err)
    }

    /// Like [`Self::process`], but a field that does not decode stays as it is, and its row does not fail.
    pub fn process_leniently(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.decode_rows(batch, |error| if let RowError::Record(_) = error { Ok(()) } else { Err(error) })
    }

    fn decode_rows(&mut self, batch: &mut Batch, recover: fn(RowError) -> Result<(), RowError>) -> Result<(), Error> {
        let Self { field, form, deserializer } = self;
        let side = side_of(field).filter(|_| batch.may_have_headers());
        batch.rewrite(field, |data, editor, out| {
            let failure = match data.bytes() {
                Some(bytes) => match decode_frame(deserializer, bytes, side, *form, editor, out) {
                    Ok(tree) => return Ok(Output::decoded(tree)),
                    Err(error) => Err(error),
                },
                None => pass_tombstone(data, field),
            };
            failure.or_else(recover).map(|()| Output::Unchanged)
        })
    }
}

/// Decodes one bare message in the form that later steps need. It gives the tree, or else has appended JSON to `out`.
///
/// An [`Output`] is too large for registers, so the caller makes one last of all, with [`Output::decoded`].
#[inline(always)]
pub fn decode_message<'a>(
    plan: &DecodePlan,
    message: &[u8],
    form: Form,
    scratch: &mut Scratch,
    editor: &mut Editor<'_, 'a>,
    out: &mut Vec<u8>,
) -> value::Result<Option<&'a Datum<'a>>> {
    if form == Form::Json && !plan.can_be_bytes() {
        return plan.decode_json(message, out, scratch).map(|()| None);
    }
    // One copy of the whole message is cheaper than one of each string in it.
    let (message, mut sink) = (editor.arena().copy(message), DatumSink::new(editor.arena()));
    sink.borrow_from(message);
    plan.decode(message, &mut sink, scratch)?;
    editor.set_output_schema(plan.schema());
    Ok(Some(editor.arena().alloc(sink.take())))
}

#[inline(always)]
fn decode_frame<'a>(
    deserializer: &mut Deserializer,
    bytes: &[u8],
    side: Option<Side>,
    form: Form,
    editor: &mut Editor<'_, 'a>,
    out: &mut Vec<u8>,
) -> Result<Option<&'a Datum<'a>>, RowError> {
    let arena = editor.arena();
    let headers =
        side.and_then(|side| Some(editor.row().schema_headers(side)?.copied(|value| arena.copy_bytes(value))));
    let Body { id, bytes, plan, scratch } = deserializer.resolve(bytes, headers.as_ref())?;
    let tree = decode_message(plan, bytes, form, scratch, editor, out);
    let tree = tree.map_err(|why| RowError::record(format_args!("{id}: {why}")))?;
    if let Some(side) = side.filter(|_| headers.is_some()) {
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
