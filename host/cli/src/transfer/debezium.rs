//! The steps of `copy --debezium`, which turn each message into the change that it describes.

use schemaduct_builtin::unwrap::{Debezium, UnwrapSettings};
use schemaduct_pipeline::Step;
use schemaduct_sdk::settings::LimitSettings;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Data, Error, Part, Processor, Row, Settings};
use schemaduct_serdes::wire::{Side, is_framed};

use super::CodecFlags;
use super::steps::{json_decoder, step, step_from_fn};
use crate::connection::Registry;

/// A topic may hold frames of any format, or JSON with or without its schema.
pub(super) fn steps(flags: CodecFlags, registry: &Registry) -> Vec<Step> {
    let limits = registry.settings.limits;
    let mut steps = if registry.is_named {
        let values = flags.decoder("decoding", registry, Part::After, |decoder, batch| {
            batch.only_where(|row| Ok(has_binary_value(row)), |batch| decoder.process(batch))
        });
        vec![flags.key_decoder(registry), values]
    } else {
        vec![refuse_frames()]
    };
    steps.extend([json_decoder("decoding the key", Part::Key, limits, has_bare_json_key), unwrap(flags, limits)]);
    steps
}

fn unwrap(flags: CodecFlags, limits: LimitSettings) -> Step {
    let mut settings = UnwrapSettings::from_pairs::<&str, &str>([]).expect("each setting has a default");
    (settings.envelope.limits, settings.connect_types) = (limits, flags.connect_types);
    let configured = ConfiguredProcessor::from_open(Debezium::usage(&settings), move |context| {
        let mut unwrap = Debezium::open(&settings, context)?;
        Ok(move |batch: &mut Batch| unwrap.process(batch))
    });
    step("reading the change event", configured)
}

/// Every frame would fail, so this is no fault of one record.
fn refuse_frames() -> Step {
    let why = "an event is framed with the ID of a schema, and no registry is named; give --registry URL, or a file \
               for -F that has one";
    step_from_fn(move |batch| {
        batch.retain(|row| {
            let has_frame = has_frame(row, Part::Key, Side::Key) || has_frame(row, Part::After, Side::Value);
            if has_frame { Err(Error::failed(why).into()) } else { Ok(true) }
        })
    })
}

fn has_frame(row: Row<'_>, part: Part, side: Side) -> bool {
    matches!(row.data(part), Data::Raw(bytes) if is_framed(bytes, row.schema_headers(side).as_ref()))
}

/// What is neither a frame nor JSON goes to the decoder too, which says what wire format would read it.
#[inline]
fn has_binary_value(row: Row<'_>) -> bool {
    let Data::Raw(value) = row.data(Part::After) else { return false };
    !matches!(value.trim_ascii(), [b'{', ..] | b"null") || has_frame(row, Part::After, Side::Value)
}

/// A key that has its schema in front is left as text, from which the schema is found quickest.
#[inline]
fn has_bare_json_key(row: Row<'_>) -> bool {
    matches!(row.data(Part::Key), Data::Raw(key @ [b'{', ..]) if !key.starts_with(br#"{"schema":{"#))
}
