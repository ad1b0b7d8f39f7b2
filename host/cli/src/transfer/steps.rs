//! The small steps of a copy.

use std::borrow::Cow;

use schemaduct_builtin::transcode::{JsonDecode, JsonDecodeSettings};
use schemaduct_pipeline::{Component, Step};
use schemaduct_sdk::keys::SOURCE_ID;
use schemaduct_sdk::settings::{DataField, LimitSettings};
use schemaduct_sdk::{Batch, ConfiguredProcessor, Data, Error, Output, Part, Processor, Row, RowError, Usage};
use schemaduct_serdes::wire::{Side, is_framed};

/// Refuses what a file of lines cannot be trusted to hold.
pub(crate) fn refuse_binary() -> Step {
    step_from_fn(|batch| {
        batch.retain(|row| match row.data(Part::After) {
            Data::Raw(bytes) if as_text(bytes).is_none() => Err(RowError::record(
                "the payload is binary or not UTF-8, for which a file needs a `framing`: add `?framing=length-prefixed` or \
                 `?framing=base64` to it; to look at messages, use --decode or --envelope",
            )),
            _ => Ok(true),
        })
    })
}

/// Takes away the line numbers that a file gives as keys.
pub(crate) fn drop_keys() -> Step {
    step_from_fn(|batch| batch.rewrite(&Part::Key.into(), |_, _, _| Ok(Output::Absent)))
}

/// The same for replayed dead letters, which have each record as it was read.
pub(crate) fn drop_keys_of_files() -> Step {
    step_from_fn(|batch| {
        batch.rewrite(&Part::Key.into(), |_, editor, _| {
            Ok(if file_of(editor.row()).is_some() { Output::Absent } else { Output::Unchanged })
        })
    })
}

/// The path of the file from which a command has read `row`, whose key is then only its number there.
///
/// A pipeline file delivers such keys, so its records have none of this. The IDs of its sources name their pipeline.
pub(crate) fn file_of(row: Row<'_>) -> Option<Cow<'_, [u8]>> {
    row.metadata("file.path").filter(|_| row.metadata(SOURCE_ID).is_some_and(|id| &*id == b"source"))
}

/// Turns JSON values into structured data, of which a table can make columns. Among frames, only objects are JSON.
pub(crate) fn parse_json(limits: LimitSettings, may_have_frames: bool) -> Step {
    json_decoder("", Part::After, limits, move |row| !may_have_frames || has_json_object(row))
}

/// Parses `part` in the rows for which `is_json` holds. Messages say that `activity` has failed.
pub(super) fn json_decoder(
    activity: &str,
    part: Part,
    limits: LimitSettings,
    is_json: impl Fn(Row<'_>) -> bool + Copy + Send + Sync + 'static,
) -> Step {
    let settings = JsonDecodeSettings { field: DataField { part, path: Vec::new() }, limits };
    let configured = ConfiguredProcessor::from_open(JsonDecode::usage(&settings), move |context| {
        let mut decoder = JsonDecode::open(&settings, context)?;
        Ok(move |batch: &mut Batch| batch.only_where(|row| Ok(is_json(row)), |batch| decoder.process(batch)))
    });
    step(activity, configured)
}

/// A message whose schema is named in a header has no prefix, and so may begin with any byte.
fn has_json_object(row: Row<'_>) -> bool {
    matches!(row.data(Part::After), Data::Raw(json @ [b'{', ..]) if !is_framed(json, row.schema_headers(Side::Value).as_ref()))
}

/// A step that takes structured data in any form, and that messages do not mention.
pub(crate) fn step_from_fn(
    process: impl FnMut(&mut Batch) -> Result<(), Error> + Clone + Send + Sync + 'static,
) -> Step {
    named_step_from_fn("", process)
}

/// The same, but messages say that `activity` has failed.
pub(crate) fn named_step_from_fn(
    activity: &str,
    process: impl FnMut(&mut Batch) -> Result<(), Error> + Clone + Send + Sync + 'static,
) -> Step {
    step(activity, ConfiguredProcessor::from_fn(Usage::NONE, process))
}

/// Messages say that `activity` has failed.
pub(crate) fn step(activity: &str, configured: ConfiguredProcessor) -> Step {
    Step { processor: Component { id: activity.into(), plugin: "", configured }, workers: None }
}

/// The text of `bytes`, unless they are binary: not UTF-8, or with a zero in them as every frame has.
#[inline]
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok().filter(|_| memchr::memchr(0, bytes).is_none())
}
