//! From a frame to the plan that reads it.

#[cfg(feature = "protobuf")]
mod messages;
mod plan;

use std::fmt::Display;
use std::sync::Arc;

use schemaduct_registry_client::{Error, ErrorKind, Format, Resolved, Result, SchemaId, SchemaSource};
use schemaduct_value::{self as value, Sink};

pub use self::plan::DecodePlan;
use crate::cache::SharedCache;
use crate::schema::text_bytes;
use crate::wire::{Frame, Inflater, SchemaHeaders, WireFormat};
use crate::{Cache, DecodeOptions, SchemaHandle, SchemaOrigin, Scratch};

/// Decodes frames, each by the schema that it names.
///
/// Give each thread a clone. The clones share their plans, and take a lock only at a schema that is new to them.
#[derive(Clone)]
pub struct Deserializer {
    shared: Arc<Shared>,
    wire: WireFormat,
    plans: Cache<SchemaId, Compiled>,
    inflater: Inflater,
    scratch: Scratch,
}

/// The body of a frame, with the plan that reads it.
#[derive(Debug)]
pub struct Body<'a> {
    /// The schema that the frame names.
    pub id: SchemaId,
    /// The bare message.
    pub bytes: &'a [u8],
    /// The plan for the frame's schema.
    pub plan: &'a Arc<DecodePlan>,
    /// The deserializer's scratch space.
    pub scratch: &'a mut Scratch,
}

struct Shared {
    schemas: Arc<dyn SchemaSource>,
    options: DecodeOptions,
    max_inflated_bytes: usize,
    plans: SharedCache<SchemaId, Compiled>,
}

/// A schema never changes, so the reason why one is unusable is cached too. The registry's own failures are not.
type Compiled = Result<Plans>;

/// The plans for one schema ID.
#[derive(Clone)]
enum Plans {
    /// The body follows the ID.
    Single(Arc<DecodePlan>),
    /// The frame goes on to select one of the schema's messages.
    #[cfg(feature = "protobuf")]
    ByMessage(messages::MessagePlans),
}

impl Deserializer {
    /// Fetches nothing until a frame names it.
    pub fn new(schemas: Arc<dyn SchemaSource>, options: DecodeOptions) -> Self {
        let (wire, max_inflated_bytes) = (options.wire, options.accepted().max_message_bytes());
        let shared = Arc::new(Shared { schemas, options, max_inflated_bytes, plans: SharedCache::default() });
        Self { shared, wire, plans: Cache::default(), inflater: Inflater::default(), scratch: Scratch::default() }
    }

    /// Parses a frame and finds its plan, without decoding the body. `headers` are those that the record has for `data`.
    #[inline(always)]
    pub fn resolve<'a>(&'a mut self, data: &'a [u8], headers: Option<&SchemaHeaders<'a>>) -> Result<Body<'a>> {
        // The usual frame has a copy of the code to itself, from which all that concerns the others falls away.
        match self.wire.parse_usual(data, headers) {
            Some(frame) => self.find_plan(frame).map_err(|error| WireFormat::default().advise(error, data, None)),
            None => self.resolve_other(data, headers),
        }
    }

    #[inline(never)]
    fn resolve_other<'a>(&'a mut self, data: &'a [u8], headers: Option<&SchemaHeaders<'a>>) -> Result<Body<'a>> {
        let wire = self.wire;
        // A header that is damaged, or another wire format's, still says that the message has a schema of its own.
        let is_unframed = || !headers.is_some_and(SchemaHeaders::has_id) && wire.schema_id(data, None).is_none();
        if let Some(id) = self.shared.options.default_id.filter(|_| is_unframed()) {
            return self.unframed(id, data);
        }
        let body = wire.parse(data, headers).and_then(|frame| self.find_plan(frame));
        body.map_err(|error| wire.advise(error, data, headers))
    }

    fn unframed<'a>(&'a mut self, id: SchemaId, bytes: &'a [u8]) -> Result<Body<'a>> {
        let Self { shared, plans, scratch, .. } = self;
        match plans.get(&id, || shared.fetch(id))? {
            Ok(Plans::Single(plan)) => Ok(Body { id, bytes, plan, scratch }),
            #[cfg(feature = "protobuf")]
            Ok(Plans::ByMessage(_)) => {
                Err(bad_record(id, "the message has no header, and `default_schema_id` cannot be a Protobuf schema"))
            }
            Err(why) => Err(why.clone()),
        }
    }

    #[inline(always)]
    fn find_plan<'a>(&'a mut self, frame: Frame<'a>) -> Result<Body<'a>> {
        let (Self { shared, plans, inflater, scratch, .. }, id) = (self, frame.id);
        let plans = plans.get(&id, || shared.fetch(id))?;
        let frame = frame.inflated(inflater, shared.max_inflated_bytes).map_err(|why| why.context(id))?;
        let (plan, bytes) = match plans {
            Ok(Plans::Single(plan)) => (&*plan, frame.body()),
            #[cfg(feature = "protobuf")]
            Ok(Plans::ByMessage(messages)) => messages.select(frame, &shared.options)?,
            Err(why) => return Err(why.clone()),
        };
        Ok(Body { id, bytes, plan, scratch })
    }
}

impl<'a> Body<'a> {
    /// See [`DecodePlan::schema`].
    #[inline]
    pub fn schema(&self) -> &'a SchemaHandle {
        self.plan.schema()
    }

    /// See [`DecodePlan::decode`].
    #[inline]
    pub fn decode(&mut self, sink: &mut impl Sink) -> value::Result<()> {
        self.plan.decode(self.bytes, sink, self.scratch)
    }

    /// See [`DecodePlan::decode_paths`].
    #[inline]
    pub fn decode_paths(&mut self, sink: &mut impl Sink) -> value::Result<()> {
        self.plan.decode_paths(self.bytes, sink, self.scratch)
    }

    /// See [`DecodePlan::decode_json`].
    #[inline]
    pub fn decode_json(&mut self, json: &mut Vec<u8>) -> value::Result<()> {
        self.plan.decode_json(self.bytes, json, self.scratch)
    }
}

impl Shared {
    /// The registry is asked outside the lock, so that an outage holds up only the threads that need this schema.
    #[cold]
    fn fetch(&self, id: SchemaId) -> Result<(Compiled, usize)> {
        let text = Resolved::by_id(&*self.schemas, id)?;
        if text.root.has_read_rules && !self.options.ignore_rules {
            let why = "the schema has a ruleSet that consumers must apply, such as field encryption; set `rules: ignore` \
                       on a decoder (for a command, --rules ignore) to read the values as they are stored";
            return Err(Error::new(ErrorKind::Setup, why).context(id));
        }
        let size = text_bytes(&text);
        Ok((self.plans.get(&id, size, || self.compile(id, text)), size))
    }

    fn compile(&self, id: SchemaId, text: Resolved) -> Compiled {
        let origin = SchemaOrigin { id: Some(id), text, message: None };
        self.options.accepted().limits(origin.format()).map_err(|why| bad_record(id, why))?;
        let plans = match origin.format() {
            Format::Avro | Format::Json => {
                DecodePlan::new(origin, &self.options).map(|plan| Plans::Single(plan.into()))
            }
            #[cfg(feature = "protobuf")]
            Format::Protobuf => messages::MessagePlans::new(origin, &self.options).map(Plans::ByMessage),
            #[cfg(not(feature = "protobuf"))]
            Format::Protobuf => Err(self.options.accepted().refusal(Format::Protobuf)),
        };
        plans.map_err(|why| bad_record(id, format_args!("the schema cannot be used: {why}")))
    }
}

#[cold]
fn bad_record(id: SchemaId, why: impl Display) -> Error {
    Error::new(ErrorKind::BadRecord, format!("{id}: {why}"))
}
