//! A schema, compiled for writing.

use schemaduct_registry_client::{Format, SchemaId};
use schemaduct_value::{Result, Source};

#[cfg(feature = "protobuf")]
use super::any_message::AnyMessage;
#[cfg(feature = "avro")]
use crate::avro;
#[cfg(feature = "json-schema")]
use crate::json_schema;
#[cfg(feature = "protobuf")]
use crate::protobuf;
use crate::wire::Framer;
use crate::{EncodeOptions, ParsedSchema, SchemaOrigin, Scratch};

/// Writes the messages of one type, as frames if its schema has an ID. It never changes, so threads can share it.
#[derive(Debug)]
pub struct EncodePlan {
    pub(super) writer: Writer,
    framer: Framer,
    can_be_array: bool,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each schema, and a box would cost each record")]
pub(super) enum Writer {
    /// With its schema, which inference may have to widen.
    #[cfg(feature = "avro")]
    Avro(avro::EncodePlan, std::sync::Arc<avro::Schema>),
    #[cfg(feature = "protobuf")]
    Protobuf(protobuf::Plan),
    #[cfg(feature = "json-schema")]
    JsonSchema(json_schema::Plan),
    /// Its plans write their own frames.
    #[cfg(feature = "protobuf")]
    AnyMessage(AnyMessage),
}

impl EncodePlan {
    /// Parses and compiles a schema.
    pub fn new(origin: &SchemaOrigin, options: &EncodeOptions) -> Result<Self> {
        // Headers would differ from message to message, and a plan has only one set.
        #[cfg(feature = "protobuf")]
        if options.find_message
            && (origin.format(), &origin.message, options.id_placement)
                == (Format::Protobuf, &None, crate::wire::IdPlacement::Prefix)
            && let Some(messages) = AnyMessage::new(origin, options)?
        {
            let framer = Framer::without_prefix(origin.id);
            return Ok(Self { writer: Writer::AnyMessage(messages), framer, can_be_array: false });
        }
        Self::compile(&origin.parse(&options.accepted().limits(origin.format())?)?, origin.id, options)
    }

    pub(super) fn compile(parsed: &ParsedSchema, id: Option<SchemaId>, options: &EncodeOptions) -> Result<Self> {
        let framer = match id {
            Some(id) => Framer::new(options.wire, id, parsed, options.id_placement)?,
            // A message that no frame can name is refused even before its schema has an ID.
            None => parsed.selector(options.wire, &mut Vec::new()).map(|_| Framer::default())?,
        };
        Ok(Self { framer, ..Self::bare(parsed, options)? })
    }

    /// Compiles a schema for messages without a frame.
    pub fn bare(parsed: &ParsedSchema, options: &EncodeOptions) -> Result<Self> {
        let refusal = |format: Format| options.accepted().refusal(format);
        let parsed = &parsed.with_connect_types_if(options.connect_types);
        let writer = match *parsed {
            #[cfg(feature = "avro")]
            ParsedSchema::Avro(ref schema) => {
                let mut avro_options = options.avro.ok_or_else(|| refusal(Format::Avro))?;
                avro_options.bare_root_bytes &= options.wire.has_bare_root_bytes();
                Writer::Avro(avro::EncodePlan::new(schema, avro_options), schema.clone())
            }
            #[cfg(feature = "protobuf")]
            ParsedSchema::Protobuf(ref file, ref message) => {
                let options = options.protobuf.ok_or_else(|| refusal(Format::Protobuf))?;
                Writer::Protobuf(protobuf::Plan::new(file, message, options).map_err(schemaduct_value::Error::schema)?)
            }
            #[cfg(feature = "json-schema")]
            ParsedSchema::JsonSchema(ref schema) => {
                let options = options.json_schema.ok_or_else(|| refusal(Format::Json))?;
                Writer::JsonSchema(json_schema::Plan::new(schema, options)?)
            }
        };
        Ok(Self { writer, framer: Framer::default(), can_be_array: can_be_array(parsed) })
    }

    /// The schema that its frames name.
    pub fn id(&self) -> Option<SchemaId> {
        self.framer.id()
    }

    /// What frames its messages. The caller adds that one's [headers](Framer::headers) to each record.
    #[inline]
    pub fn framer(&self) -> &Framer {
        &self.framer
    }

    /// Whether a whole message can be an array in JSON.
    pub fn can_be_array(&self) -> bool {
        self.can_be_array
    }

    /// Appends the message for a source's value to `out`, which an error leaves as it was.
    #[inline]
    pub fn encode(&self, source: &mut impl Source, out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        self.framed(out, scratch, |out, scratch| match self.writer {
            #[cfg(feature = "avro")]
            Writer::Avro(ref plan, _) => plan.encode(source, out, &mut scratch.avro),
            #[cfg(feature = "protobuf")]
            Writer::Protobuf(ref plan) => plan.encode(source, out, &mut scratch.protobuf),
            #[cfg(feature = "json-schema")]
            Writer::JsonSchema(ref plan) => plan.encode(source, out, &mut scratch.json_schema),
            #[cfg(feature = "protobuf")]
            Writer::AnyMessage(ref messages) => {
                let root = source.mark();
                messages.encode(out, &mut |plan, out| {
                    source.rewind(root);
                    plan.encode(source, out, scratch)
                })
            }
        })
    }

    /// Appends the message for a JSON document to `out`, which an error leaves as it was.
    #[inline]
    pub fn encode_json(&self, json: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        self.framed(out, scratch, |out, scratch| match self.writer {
            #[cfg(feature = "avro")]
            Writer::Avro(ref plan, _) => plan.encode_json(json, out, &mut scratch.avro),
            #[cfg(feature = "protobuf")]
            Writer::Protobuf(ref plan) => plan.encode_json(json, out, &mut scratch.protobuf),
            #[cfg(feature = "json-schema")]
            Writer::JsonSchema(ref plan) => plan.encode_json(json, out, &mut scratch.json_schema),
            #[cfg(feature = "protobuf")]
            Writer::AnyMessage(ref messages) => {
                messages.encode(out, &mut |plan, out| plan.encode_json(json, out, scratch))
            }
        })
    }

    #[inline(always)]
    fn framed(
        &self,
        out: &mut Vec<u8>,
        scratch: &mut Scratch,
        write_body: impl FnOnce(&mut Vec<u8>, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        let start = self.framer.begin(out);
        write_body(out, scratch).inspect_err(|_| out.truncate(start))?;
        self.framer.finish(start, out, scratch);
        Ok(())
    }
}

fn can_be_array(parsed: &ParsedSchema) -> bool {
    match *parsed {
        #[cfg(feature = "avro")]
        ParsedSchema::Avro(ref schema) => schema.can_be_array(),
        #[cfg(feature = "protobuf")]
        ParsedSchema::Protobuf(_, ref message) => {
            matches!(message.full_name(), "google.protobuf.ListValue" | "google.protobuf.Value")
        }
        #[cfg(feature = "json-schema")]
        ParsedSchema::JsonSchema(ref schema) => schema.can_be_array(),
    }
}
