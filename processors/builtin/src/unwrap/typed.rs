//! Gives the `payload` of a Kafka Connect message the types of the `schema` beside it.
//!
//! Each message repeats its schema, which is often ten times the size of its payload. So a schema is compiled once and
//! found again by its text, and in a message that is laid out as the converter writes it, only the payload is parsed.

use std::convert::Infallible;
use std::sync::Arc;

use schemaduct_sdk::{Cache, SchemaHandle, SharedCache};
use schemaduct_value::connect::ConnectSchema;
use schemaduct_value::{Arena, Datum, DatumSink, JsonSource, Limits, Result, Source, json_container_end};

const BEFORE_SCHEMA: &[u8] = br#"{"schema":"#;
const BEFORE_PAYLOAD: &[u8] = br#","payload":"#;

/// The schemas that have been seen. Its clones give one schema the same handle.
#[derive(Clone)]
pub(super) struct Schemas {
    limits: Limits,
    shared: Arc<SharedCache<Vec<u8>, Result<Arc<Schema>>>>,
    own: Cache<Vec<u8>, Result<Arc<Schema>>>,
    last: Option<Arc<Schema>>,
    /// A buffer in which a parsed schema is printed.
    text: Vec<u8>,
}

struct Schema {
    text: Vec<u8>,
    compiled: ConnectSchema,
    handle: SchemaHandle,
}

impl Schemas {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, shared: Arc::default(), own: Cache::default(), last: None, text: Vec::new() }
    }

    /// The payload of a message as the converter writes it. Any other message, and one with a fault, gives `None`, and is
    /// left to [`Self::convert`].
    #[inline]
    pub(super) fn decode<'a>(&mut self, message: &[u8], arena: &'a Arena) -> Option<Datum<'a>> {
        let rest = message.strip_prefix(BEFORE_SCHEMA).filter(|rest| rest.starts_with(b"{"))?;
        self.limits.check_decoded(message.len()).ok()?;
        if self.last.as_ref().is_none_or(|last| !rest.starts_with(&last.text)) {
            self.select(&rest[..json_container_end(rest, 0)]).ok()?;
        }
        let schema = self.last.as_ref()?;
        let payload = &*arena.copy(rest[schema.text.len()..].strip_prefix(BEFORE_PAYLOAD)?.strip_suffix(b"}")?);
        let (mut source, mut sink) = (JsonSource::new(payload), DatumSink::new(arena));
        sink.borrow_from(payload);
        schema.compiled.decode(&mut source, &mut sink).and_then(|()| source.finish()).ok()?;
        Some(sink.take())
    }

    /// The same for a message that has been parsed.
    pub(super) fn convert<'a>(
        &mut self,
        schema: &Datum<'_>,
        payload: &Datum<'_>,
        arena: &'a Arena,
    ) -> Result<Datum<'a>> {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        schema.write_json(&mut text);
        let selected = self.select(&text).map_err(|error| error.in_field("schema"));
        let payload =
            selected.and_then(|schema| schema.convert(payload, arena).map_err(|error| error.in_field("payload")));
        self.text = text;
        payload
    }

    /// The schema of the payload that was last given.
    pub(super) fn handle(&self) -> Option<&SchemaHandle> {
        self.last.as_ref().map(|schema| &schema.handle)
    }

    fn select(&mut self, text: &[u8]) -> Result<&ConnectSchema> {
        let compile = || {
            let compiled = ConnectSchema::parse(text, &self.limits)?;
            let handle = SchemaHandle::from_type(compiled.value_type().clone());
            Ok(Arc::new(Schema { text: text.into(), compiled, handle }))
        };
        let find = || Ok::<_, Infallible>((self.shared.get(&text.to_vec(), text.len(), compile), text.len()));
        let Ok(schema) = self.own.get(text, find);
        Ok(&self.last.insert(schema.clone()?).compiled)
    }
}
