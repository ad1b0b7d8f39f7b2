//! A schema, compiled for reading.

use schemaduct_registry_client::Format;
use schemaduct_value::{Result, Sink};

#[cfg(feature = "json-schema")]
use crate::json_schema;
#[cfg(feature = "protobuf")]
use crate::protobuf;
use crate::{DecodeOptions, ParsedSchema, SchemaHandle, SchemaOrigin, Scratch};
#[cfg(feature = "avro")]
use crate::{avro, schema::with_connect_types};

/// Reads the bare messages of one type. It never changes, so threads can share it.
#[derive(Debug)]
#[repr(C)] // What each record reads comes first, so that with many schemas it shares a cache line.
pub struct DecodePlan {
    can_be_bytes: bool,
    schema: SchemaHandle,
    reader: Reader,
    /// The schema of what [`Self::decode_exact_paths`] gives, if it can give anything.
    exact_schema: Option<SchemaHandle>,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each schema, and a box would cost each record")]
enum Reader {
    #[cfg(feature = "avro")]
    Avro(avro::DecodePlan),
    #[cfg(feature = "protobuf")]
    Protobuf(protobuf::Plan),
    #[cfg(feature = "json-schema")]
    JsonSchema(json_schema::Plan),
}

impl DecodePlan {
    /// Parses and compiles a schema, such as one that a file carries.
    pub fn new(origin: SchemaOrigin, options: &DecodeOptions) -> Result<Self> {
        let parsed = origin.parse(&options.accepted().limits(origin.format())?)?;
        Self::compile(&parsed, Some(origin), options)
    }

    /// Compiles a schema whose text is not at hand. Its handle has no origin.
    pub fn bare(parsed: &ParsedSchema, options: &DecodeOptions) -> Result<Self> {
        Self::compile(parsed, None, options)
    }

    pub(super) fn compile(
        parsed: &ParsedSchema,
        origin: Option<SchemaOrigin>,
        options: &DecodeOptions,
    ) -> Result<Self> {
        let refusal = |format: Format| options.accepted().refusal(format);
        let (paths, parsed) = (&options.paths, &parsed.with_connect_types_if(options.connect_types));
        let exact_schema = |is_exact: bool| is_exact.then(|| SchemaHandle::of_paths(paths.clone()));
        match *parsed {
            #[cfg(feature = "avro")]
            ParsedSchema::Avro(ref writer) => {
                let mut avro_options = options.avro.ok_or_else(|| refusal(Format::Avro))?;
                avro_options.bare_root_bytes &= options.wire.has_bare_root_bytes();
                let typed = |reader| {
                    if options.connect_types { with_connect_types(reader) } else { std::sync::Arc::clone(reader) }
                };
                let reader = options.avro_reader.as_ref().map(typed);
                let (reader, origin) = reader.as_ref().map_or((writer, origin), |reader| (reader, None));
                let parsed = ParsedSchema::Avro(reader.clone());
                let (schema, avro::DecodeOptions { dialect, unions, .. }) = (reader.clone(), avro_options);
                let schema = match dialect {
                    avro::Dialect::Lossless => {
                        SchemaHandle::new(origin, Some(parsed), move || Some(schema.value_type(unions)))
                    }
                    // Such values are no longer those of the schema, so a table must go by their own types.
                    _ => SchemaHandle::new(None, None, move || Some(schema.dialect_type(dialect))),
                };
                let plan = avro::DecodePlan::resolving(writer, reader, avro_options).with_paths(paths);
                Ok(Self {
                    exact_schema: exact_schema(plan.has_exact_paths()),
                    reader: Reader::Avro(plan),
                    schema,
                    can_be_bytes: reader.can_be_bytes() && !matches!(dialect, avro::Dialect::AvroJson { .. }),
                })
            }
            #[cfg(feature = "protobuf")]
            ParsedSchema::Protobuf(ref file, ref message) => {
                let options = options.protobuf.ok_or_else(|| refusal(Format::Protobuf))?;
                let plan = protobuf::Plan::new(file, message, options).map_err(schemaduct_value::Error::schema)?;
                let (plan, file, root) = (plan.with_paths(paths), file.clone(), message.clone());
                // Few pipelines ask for the type, so compiling again for them is cheaper than sharing the plan.
                let value_type = move || Some(protobuf::Plan::new(&file, &root, options).ok()?.value_type());
                Ok(Self {
                    exact_schema: exact_schema(plan.has_exact_paths()),
                    reader: Reader::Protobuf(plan),
                    schema: SchemaHandle::new(origin, Some(parsed.clone()), value_type),
                    can_be_bytes: message.full_name() == "google.protobuf.BytesValue",
                })
            }
            #[cfg(feature = "json-schema")]
            ParsedSchema::JsonSchema(ref schema) => {
                let options = options.json_schema.ok_or_else(|| refusal(Format::Json))?;
                let (plan, schema) = (json_schema::Plan::new(schema, options)?, schema.clone());
                Ok(Self {
                    reader: Reader::JsonSchema(plan.with_paths(paths)),
                    schema: SchemaHandle::new(origin, Some(parsed.clone()), move || Some(schema.value_type())),
                    exact_schema: None,
                    can_be_bytes: false,
                })
            }
        }
    }

    /// The schema of the values that it gives.
    #[inline]
    pub fn schema(&self) -> &SchemaHandle {
        &self.schema
    }

    /// Whether a whole message can be binary data, which JSON text would not tell from a string.
    #[inline]
    pub fn can_be_bytes(&self) -> bool {
        self.can_be_bytes
    }

    /// Pushes the value of `message` into a sink, which an error leaves as it was.
    #[inline]
    pub fn decode(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        match self.reader {
            #[cfg(feature = "avro")]
            Reader::Avro(ref plan) => plan.decode(message, sink, &mut scratch.avro),
            #[cfg(feature = "protobuf")]
            Reader::Protobuf(ref plan) => plan.decode(message, sink, &mut scratch.protobuf),
            #[cfg(feature = "json-schema")]
            Reader::JsonSchema(ref plan) => plan.decode(message, sink, &mut scratch.json_schema),
        }
    }

    /// Like [`Self::decode`], but it may leave out all that is not among the [paths](DecodeOptions::paths) of its
    /// options. Of that it checks only the framing. An error is the one that [`Self::decode`] gives.
    #[inline]
    pub fn decode_paths(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        if self.skip_others(message, sink, scratch) { Ok(()) } else { self.decode(message, sink, scratch) }
    }

    /// Pushes those paths and nothing else, and gives a schema that [says so](SchemaHandle::lacks). Where the schema or
    /// the message does not allow that, it leaves the sink as it was.
    #[inline]
    pub fn decode_exact_paths(
        &self,
        message: &[u8],
        sink: &mut impl Sink,
        scratch: &mut Scratch,
    ) -> Option<&SchemaHandle> {
        self.exact_schema.as_ref().filter(|_| self.skip_others(message, sink, scratch))
    }

    #[inline]
    fn skip_others(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> bool {
        match self.reader {
            #[cfg(feature = "avro")]
            Reader::Avro(ref plan) => plan.decode_paths(message, sink, &mut scratch.avro),
            #[cfg(feature = "protobuf")]
            Reader::Protobuf(ref plan) => plan.decode_paths(message, sink, &mut scratch.protobuf),
            #[cfg(feature = "json-schema")]
            Reader::JsonSchema(ref plan) => plan.decode_paths(message, sink, &mut scratch.json_schema),
        }
    }

    /// Appends the JSON form of `message` to `json`, which an error leaves as it was.
    #[inline]
    pub fn decode_json(&self, message: &[u8], json: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        match self.reader {
            #[cfg(feature = "avro")]
            Reader::Avro(ref plan) => plan.decode_json(message, json, &mut scratch.avro),
            #[cfg(feature = "protobuf")]
            Reader::Protobuf(ref plan) => plan.decode_json(message, json, &mut scratch.protobuf),
            #[cfg(feature = "json-schema")]
            Reader::JsonSchema(ref plan) => plan.decode_json(message, json, &mut scratch.json_schema),
        }
    }
}
