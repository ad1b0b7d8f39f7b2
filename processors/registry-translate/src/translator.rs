//! From a frame of the source to a frame of the target.

use std::sync::Arc;

use schemaduct_registry_client::{Error, ErrorKind, Format, MessagePlace, Mirror, Result, SchemaId, SchemaSource};
use schemaduct_sdk::Context;
use schemaduct_sdk::registry::{RegistrySettings, Side};
use schemaduct_serdes::wire::{Frame, Framer, IdPlacement, Inflater, Layout, SchemaHeaders, Selector, WireFormat};
use schemaduct_serdes::{Cache, DecodeOptions, Deserializer, ParsedSchema, Scratch};

/// A magic byte and an ID of four bytes.
const SHORTEST_PREFIX: usize = 5;

/// A key or a value, with what its record says of it.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) headers: Option<&'a SchemaHeaders<'a>>,
    pub(crate) topic: Option<&'a [u8]>,
    pub(crate) side: Side,
}

/// One thread's way to translate frames. Its clones share the mirror, which registers each schema once.
#[derive(Clone)]
pub(crate) struct Translator {
    route: Route,
    schemas: Cache<SchemaId, Framers>,
    /// By the prefix of a key and its topic: whether no key there has that schema.
    is_only_for_values: Cache<Vec<u8>, bool>,
    inflater: Inflater,
    scratch: Scratch,
    /// The key of a framer, or the JSON of a key that is tried.
    buffer: Vec<u8>,
}

#[derive(Clone)]
struct Route {
    source: Arc<dyn SchemaSource>,
    mirror: Arc<Mirror>,
    deserializer: Deserializer,
    from: WireFormat,
    to: WireFormat,
    max_message_bytes: usize,
}

/// What writes the frames of one of the source's schemas.
struct Framers {
    format: Format,
    /// By all else that a new frame depends on: see [`write_framer_key`].
    by_key: Cache<Vec<u8>, Framer>,
}

impl Translator {
    pub(crate) fn open(
        source: &RegistrySettings,
        target: &RegistrySettings,
        context: &Context,
    ) -> Result<Self, schemaduct_sdk::Error> {
        let (schemas, from) = (source.connect(context)?, source.wire_format());
        // Nothing that is decoded is passed on, so rules do not matter.
        let options = DecodeOptions { wire: from, ignore_rules: true, ..DecodeOptions::new(source.limits.into()) };
        let route = Route {
            mirror: Mirror::new(schemas.clone(), target.connect(context)?).into(),
            deserializer: Deserializer::new(schemas.clone(), options),
            source: schemas,
            from,
            to: target.wire_format(),
            max_message_bytes: source.limits.message.0,
        };
        let (schemas, is_only_for_values, inflater, scratch, buffer) = Default::default();
        Ok(Self { route, schemas, is_only_for_values, inflater, scratch, buffer })
    }

    /// A plain number can begin just as a frame does, so without a header only decoding all of it tells.
    pub(crate) fn is_framed_key(&mut self, Message { bytes, headers, topic, .. }: Message<'_>) -> Result<bool> {
        if headers.is_some_and(|headers| self.route.from.schema_id(&[], Some(headers)).is_some()) {
            return Ok(true);
        }
        let Some(id) = self.route.from.schema_id(bytes, None) else { return Ok(false) };
        self.buffer.clear();
        let decodes = match self.route.deserializer.resolve(bytes, None) {
            Ok(mut body) => body.decode_json(&mut self.buffer).is_ok(),
            Err(error) if error.fails_record() => false,
            Err(error) => return Err(error),
        };
        if !decodes || bytes.len() != size_of::<i64>() {
            return Ok(decodes);
        }
        // Among millions of numbers some decode too, as a value of one of the registry's many schemas.
        self.buffer.clear();
        self.buffer.extend_from_slice(&bytes[..SHORTEST_PREFIX]);
        self.buffer.extend_from_slice(topic.unwrap_or_default());
        let topic = || topic.and_then(|topic| str::from_utf8(topic).ok());
        let ask = || self.route.mirror.is_only_for_values(id, topic()).map(|answer| (answer, 0));
        Ok(!*self.is_only_for_values.get(&self.buffer[..], ask)?)
    }

    /// Appends the new frame to `out`, and returns what wrote it, which has its headers.
    pub(crate) fn translate(&mut self, message: Message<'_>, out: &mut Vec<u8>) -> Result<&Framer> {
        let Self { route, schemas, inflater, scratch, buffer, .. } = self;
        let frame = route.from.parse(message.bytes, message.headers)?;
        let id = frame.id;
        let Framers { format, by_key } = schemas.get(&id, || {
            Ok::<_, Error>((Framers { format: route.source.schema(id)?.format, by_key: Cache::default() }, 0))
        })?;
        let frame = frame.inflated(inflater, route.max_message_bytes).map_err(|why| why.context(id))?;
        let (selector, body) = match format {
            Format::Protobuf => frame.protobuf().map(|(selector, body)| (Some(selector), body)),
            Format::Avro | Format::Json => Ok((None, frame.body())),
        }
        .map_err(|why| why.context(id))?;
        write_framer_key(message, frame.placement, selector.unwrap_or_default(), buffer);
        let framer = by_key.get(&buffer[..], || route.framer(message, frame, selector).map(|framer| (framer, 0)))?;
        framer.write(body, out, scratch);
        Ok(framer)
    }
}

impl Route {
    #[cold]
    fn framer(&mut self, message: Message<'_>, frame: Frame<'_>, selector: Option<Selector<'_>>) -> Result<Framer> {
        let topic = message.topic.and_then(|topic| str::from_utf8(topic).ok());
        let copy = || self.mirror.translate(frame.id, MessagePlace { topic, is_key: message.side == Side::Key });
        let framer = if is_alike(self.from.layout, self.to.layout) {
            // The frame keeps its form, and its selector's very bytes. So the schema need not even compile.
            let copy = copy()?;
            let id = match (self.to.layout, frame.id) {
                (Layout::Confluent, SchemaId::Guid(_)) => copy.guid.map_or(copy.id, SchemaId::Guid),
                (Layout::Confluent, _) => copy.id,
                _ => self.to.id_of(&copy, frame.placement),
            };
            Framer::with_selector(self.to, id, selector, frame.placement)
        } else {
            let schema = self.deserializer.resolve(message.bytes, message.headers)?.schema();
            let schema = schema.parsed().expect("a plan that has no reader's schema has its own");
            if self.from.has_bare_root_bytes() != self.to.has_bare_root_bytes() && is_avro_bytes(schema) {
                let why = "an Avro value of plain `bytes` has no length in Confluent's frames and has one in the others, \
                           so its body cannot stay as it is; decode and encode it instead";
                return Err(Error::new(ErrorKind::BadRecord, why).context(frame.id));
            }
            Framer::new(self.to, self.to.id_of(&copy()?, IdPlacement::Prefix), schema, IdPlacement::Prefix)
        };
        framer.map_err(|why| {
            let why = why.to_string().replace("`registry.", "`target.registry.");
            Error::new(ErrorKind::Setup, why)
                .context(format_args!("{} has no frame in the target's wire format", frame.id))
        })
    }
}

/// Whether two layouts select a Protobuf message, and write Avro, in the same way.
fn is_alike(from: Layout, to: Layout) -> bool {
    from == to || matches!((from, to), (Layout::Glue { .. }, Layout::Glue { .. }))
}

fn is_avro_bytes(schema: &ParsedSchema) -> bool {
    matches!(schema, ParsedSchema::Avro(avro) if matches!(avro.root().base, schemaduct_serdes::avro::Base::Bytes))
}

/// The topic and the side choose the subject, and the placement and the selector go into the new frame.
fn write_framer_key(message: Message<'_>, placement: IdPlacement, selector: Selector<'_>, key: &mut Vec<u8>) {
    key.clear();
    key.extend([message.side as u8, placement as u8]);
    key.extend(selector.position.unwrap_or_default().to_le_bytes());
    for part in [selector.indexes.map(|indexes| indexes.as_bytes()), selector.name, message.topic] {
        let part = part.unwrap_or_default();
        key.extend(part.len().to_le_bytes());
        key.extend_from_slice(part);
    }
}
