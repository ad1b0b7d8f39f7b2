//! `unwrap.kafkaconnect`, for the `{"schema": ..., "payload": ...}` of Kafka Connect's JSON converter.

use schemaduct_sdk::{
    Batch, Context, Data, Editor, Error, Form, Narrowing, Operation, Part, Processor, RowError, SchemaHandle, Usage,
};
use schemaduct_value::Kind;

use super::envelope::{Envelopes, UnwrapSettings, fill};

/// Unwraps a Kafka Connect message.
#[derive(Clone)]
pub struct KafkaConnect {
    values: Messages,
    keys: Keys,
}

/// A field that may hold Kafka Connect's messages.
#[derive(Clone)]
pub(super) struct Messages {
    envelopes: Envelopes,
    /// From the schema of the field's part to that of the field, and to that of the `payload` in it.
    bare_schema: Narrowing,
    payload_schema: Narrowing,
}

/// What such a field holds.
pub(super) struct Message<'s, 'a> {
    /// The payload if it is wrapped, and otherwise all of the field.
    pub(super) value: Data<'a>,
    pub(super) schema: Option<&'s SchemaHandle>,
    pub(super) is_wrapped: bool,
}

/// Unwraps the keys that Kafka Connect writes.
#[derive(Clone)]
pub(super) struct Keys(Messages);

impl Processor for KafkaConnect {
    type Settings = UnwrapSettings;
    const NAME: &str = "unwrap.kafkaconnect";
    const SUMMARY: &str = "Replaces a record's payload with that of the Kafka Connect message in it.";
    const DESCRIPTION: &str = "The operation becomes `create`. A key in such an envelope is unwrapped too. \
        A message with other fields than `schema` and `payload` fails.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.usage().reads(&Part::Key.into(), Form::Tree)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let envelopes = Envelopes::new(settings);
        Ok(Self { keys: Keys::beside(&envelopes), values: Messages::new(envelopes) })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { values, keys } = self;
        batch.edit(|editor| {
            match values.open(editor)? {
                Message { value, schema, is_wrapped: true } => {
                    editor.set_operation(Operation::Create);
                    editor.set(Part::Before, Data::Absent, None);
                    fill(editor, Part::After, value, schema);
                }
                Message { value: Data::Absent, .. } => {}
                Message { value, .. } => {
                    return Err(values.envelopes.refusal(payload(value).err().unwrap_or_default()));
                }
            }
            // A tombstone's key is unwrapped too, or it would not match the records that it deletes.
            keys.unwrap(editor, true)
        })
    }
}

impl Messages {
    pub(super) fn new(envelopes: Envelopes) -> Self {
        Self { bare_schema: envelopes.narrowing(&[]), payload_schema: envelopes.narrowing(&["payload"]), envelopes }
    }

    #[inline]
    pub(super) fn open<'a>(&mut self, editor: &mut Editor<'_, 'a>) -> Result<Message<'_, 'a>, RowError> {
        let whole = self.envelopes.open(editor)?.unwrap_or(Data::Absent);
        let schema = self.envelopes.schema(editor.row());
        Ok(match payload(whole) {
            Ok(value) => Message { value, schema: self.payload_schema.of(schema), is_wrapped: true },
            Err(_) => Message { value: whole, schema: self.bare_schema.of(schema), is_wrapped: false },
        })
    }
}

impl Keys {
    pub(super) fn beside(values: &Envelopes) -> Self {
        Self(Messages::new(values.in_key()))
    }

    /// Unwraps the key if it is an envelope. It may lack `schema` only where an envelope is `expected`.
    #[inline]
    pub(super) fn unwrap(&mut self, editor: &mut Editor<'_, '_>, expected: bool) -> Result<(), RowError> {
        // Most other keys are told apart here, without the cost of an error.
        let is_plain = match editor.row().data(Part::Key) {
            key if let Some(text) = key.bytes() => !text.trim_ascii_start().starts_with(b"{"),
            key => !matches!(key.kind(), Kind::Object | Kind::Text),
        };
        let Messages { envelopes, payload_schema, .. } = &mut self.0;
        if !is_plain
            && let Ok(Some(key)) = envelopes.open(editor)
            && (expected || key.get("schema").is_some())
            && let Ok(payload) = payload(key)
        {
            let schema = payload_schema.of(editor.row().schema(Part::Key));
            fill(editor, Part::Key, payload, schema);
        }
        Ok(())
    }
}

/// The payload of a Kafka Connect message, or why this is none.
///
/// A plain row may have a column named `payload`. Taking it for a message would lose its other columns, or make a
/// tombstone of it.
#[inline]
fn payload(message: Data<'_>) -> Result<Data<'_>, &'static str> {
    let payload = message.get("payload").ok_or("it has no `payload`")?;
    if message.members().any(|(name, _)| name != "payload" && name != "schema") {
        return Err("it is no Kafka Connect message, as it has other fields than `schema` and `payload`");
    }
    if payload == Data::Absent && message.get("schema").is_none() {
        return Err("it is no Kafka Connect tombstone, as its null `payload` has no `schema` beside it");
    }
    Ok(payload)
}
