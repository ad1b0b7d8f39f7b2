//! One bare message to structured data, in the form and with the paths that later steps need.

use schemaduct_serdes::{DecodePlan, Scratch};
use schemaduct_value::{Datum, JsonSink, Result};

use crate::usage::{Level, Need};
use crate::{Context, Editor, Field, Form, Part};

/// What a decoder makes of each message. Its plans must be compiled with the [paths](Context::paths) of its field.
#[derive(Clone, Copy, Debug)]
pub struct Decoding {
    level: Level,
    extent: Extent,
    /// The part of which it gives a [preview](crate::host::Preview).
    preview: Option<Part>,
}

/// How much of a message is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Whole,
    Most,
    Few,
}

impl Decoding {
    /// What `context` asks of a decoder of `field`.
    pub fn new(field: &Field, context: &Context) -> Self {
        let Need { level, paths } = context.need(field);
        let extent = match (paths.is_all(), paths.has_others()) {
            (true, _) => Extent::Whole,
            (false, true) => Extent::Most,
            (false, false) => Extent::Few,
        };
        let preview = if let Field::Data(part, _) = field { context.is_preview().then_some(*part) } else { None };
        Self { level, extent, preview }
    }

    /// The form that is asked for.
    pub fn form(self) -> Form {
        self.level.form()
    }

    /// Whether the row's message may be [decoded to the paths](DecodePlan::decode_paths). Ask once for each row.
    #[inline(always)]
    pub fn may_skip(self, editor: &mut Editor<'_, '_>) -> bool {
        self.extent != Extent::Whole && self.preview.is_none_or(|part| editor.begin_preview(part))
    }

    /// Gives the tree of `message`, or else has appended JSON to `out`.
    ///
    /// An [`Output`](crate::Output) is too large for registers, so the caller makes one last of all, with
    /// [`Output::decoded`](crate::Output::decoded).
    #[inline(always)]
    pub fn decode<'a>(
        self,
        plan: &DecodePlan,
        message: &[u8],
        scratch: &mut Scratch,
        editor: &mut Editor<'_, 'a>,
        out: &mut Vec<u8>,
    ) -> Result<Option<&'a Datum<'a>>> {
        let may_skip = self.may_skip(editor);
        if self.level == Level::Json && !plan.can_be_bytes() {
            let decoded = if may_skip {
                plan.decode_paths(message, &mut JsonSink::new(out), scratch)
            } else {
                plan.decode_json(message, out, scratch)
            };
            return decoded.map(|()| None);
        }
        if self.level == Level::ExactJson
            && may_skip
            && let Some(schema) = plan.decode_exact_paths(message, &mut JsonSink::new(out), scratch)
        {
            editor.set_output_schema(schema);
            return Ok(None);
        }
        let (mut message, arena, sink) = (message, editor.arena(), editor.sink());
        if !may_skip || self.extent == Extent::Most {
            // One copy of the whole message is cheaper than one of each string in it.
            let copy = &*arena.copy(message);
            sink.borrow_from(copy);
            message = copy;
        }
        if may_skip { plan.decode_paths(message, sink, scratch) } else { plan.decode(message, sink, scratch) }?;
        let root = sink.take_root();
        editor.set_output_schema(plan.schema());
        Ok(Some(root))
    }
}
