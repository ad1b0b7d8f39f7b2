//! `unwrap.kafkaconnect`, for the `{"schema": ..., "payload": ...}` of Kafka Connect's JSON converter.

use schemaduct_sdk::{
    Batch, Context, Data, Editor, Error, Form, Narrowing, Operation, Part, Processor, RowError, SchemaHandle, Usage,
    settings,
};
use schemaduct_value::Kind;

use super::envelope::{EnvelopeSettings, Envelopes, fill};
use super::typed::Schemas;

settings! {
    /// The settings of `unwrap.kafkaconnect` and `unwrap.debezium`.
    #[derive(Clone, Debug)]
    pub struct UnwrapSettings {
        /// Where the message is.
        pub envelope: EnvelopeSettings => "",
        /// Whether a JSON `payload` gets the types of the `schema` beside it, such as dates, times and decimals.
        pub connect_types: bool => "connectTypes" = "true",
    }
}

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
    /// There are none without `connectTypes`.
    schemas: Option<Schemas>,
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
        settings.usage()
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let (values, keys) = settings.messages();
        Ok(Self { values, keys })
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

impl UnwrapSettings {
    pub(super) fn usage(&self) -> Usage {
        self.envelope.usage().reads(&Part::Key.into(), Form::Tree)
    }

    /// What finds the messages in the field, and in the key.
    pub(super) fn messages(&self) -> (Messages, Keys) {
        let values = Envelopes::new(&self.envelope);
        let messages = |envelopes: Envelopes| Messages {
            bare_schema: envelopes.narrowing(&[]),
            payload_schema: envelopes.narrowing(&["payload"]),
            schemas: self.connect_types.then(|| Schemas::new(self.envelope.limits.into())),
            envelopes,
        };
        let keys = Keys(messages(values.in_key()));
        (messages(values), keys)
    }
}

impl Messages {
    #[inline]
    pub(super) fn open<'a>(&mut self, editor: &mut Editor<'_, 'a>) -> Result<Message<'_, 'a>, RowError> {
        if let Some(value) = self.decode(editor) {
            return Ok(self.typed(value));
        }
        let whole = self.envelopes.open(editor)?.unwrap_or(Data::Absent);
        match payload(whole) {
            Ok(payload) => self.wrapped(whole, payload, editor),
            Err(_) => {
                let schema = self.bare_schema.of(self.envelopes.schema(editor.row()));
                Ok(Message { value: whole, schema, is_wrapped: false })
            }
        }
    }

    /// The typed payload of a message that is still the text that the converter wrote.
    #[inline]
    fn decode<'a>(&mut self, editor: &Editor<'_, 'a>) -> Option<Data<'a>> {
        let (text, arena) = (self.envelopes.raw(editor.row())?, editor.arena());
        self.schemas.as_mut()?.decode(text, arena).map(|payload| Data::new(payload, arena))
    }

    fn typed<'a>(&self, value: Data<'a>) -> Message<'_, 'a> {
        Message { value, schema: self.schemas.as_ref().and_then(Schemas::handle), is_wrapped: true }
    }

    /// A payload that a decoder has made has its types already.
    fn wrapped<'a>(
        &mut self,
        whole: Data<'a>,
        payload: Data<'a>,
        editor: &Editor<'_, 'a>,
    ) -> Result<Message<'_, 'a>, RowError> {
        let decoded = self.envelopes.schema(editor.row());
        if let (Some(schemas), None) = (&mut self.schemas, decoded)
            && let (Some(Data::Tree(schema)), Data::Tree(payload)) = (whole.get("schema"), payload)
            && schema.get("type").is_some()
        {
            let value = schemas.convert(schema, payload, editor.arena()).map_err(|why| self.envelopes.refusal(why))?;
            return Ok(self.typed(Data::new(value, editor.arena())));
        }
        Ok(Message { value: payload, schema: self.payload_schema.of(decoded), is_wrapped: true })
    }
}

impl Keys {
    /// Unwraps the key if it is an envelope. It may lack `schema` only where an envelope is `expected`.
    #[inline]
    pub(super) fn unwrap(&mut self, editor: &mut Editor<'_, '_>, expected: bool) -> Result<(), RowError> {
        // Most other keys are told apart here, without the cost of an error.
        let is_plain = match editor.row().data(Part::Key) {
            key if let Some(text) = key.bytes() => !text.trim_ascii_start().starts_with(b"{"),
            key => !matches!(key.kind(), Kind::Object | Kind::Text),
        };
        let key = if is_plain {
            return Ok(());
        } else if let Some(key) = self.0.decode(editor) {
            self.0.typed(key)
        } else if let Ok(Some(key)) = self.0.envelopes.open(editor)
            && let Ok(payload) = payload(key)
            && (expected || key.get("schema").is_some())
        {
            self.0.wrapped(key, payload, editor)?
        } else {
            return Ok(());
        };
        fill(editor, Part::Key, key.value, key.schema);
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
