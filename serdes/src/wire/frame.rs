//! Splits a record into its schema's ID, its message selector and its body.

use schemaduct_registry_client::{Error, Result, SchemaId, Uuid};
use schemaduct_value::excerpt;

use super::headers::Role;
use super::selector::{split_type_ref, take_varint};
use super::{Apicurio, IdPlacement, Indexes, Inflater, Layout, SchemaHeaders, Selector, WireFormat, bad_frame};
use super::{GLUE_PLAIN, GLUE_ZLIB, MAGIC_GLUE, MAGIC_GUID, MAGIC_ID};

/// A message whose schema is known. The frame does not say which format follows; the schema does.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The schema that the message was written with.
    pub id: SchemaId,
    /// Where that was named.
    pub placement: IdPlacement,
    layout: Layout,
    /// All of the data that is not the ID.
    payload: &'a [u8],
    is_compressed: bool,
    /// What the headers say of a Protobuf message: Confluent's indexes, or Apicurio's name.
    selector_header: Option<&'a [u8]>,
}

/// Whether a record looks like a frame of any wire format.
#[inline]
pub fn is_framed(data: &[u8], headers: Option<&SchemaHeaders<'_>>) -> bool {
    headers.is_some_and(SchemaHeaders::has_id)
        || [Layout::Confluent, Layout::Glue { compress: false }].iter().any(|layout| layout.split(data).is_some())
}

impl WireFormat {
    /// Reads the ID of a record. Headers go before a prefix, since a bare message may begin just as a prefix does.
    pub fn parse<'a>(self, data: &'a [u8], headers: Option<&SchemaHeaders<'a>>) -> Result<Frame<'a>> {
        match self.layout.read_headers(data, headers) {
            Some(frame) => frame,
            None => self.layout.split(data).ok_or_else(|| self.layout.not_a_frame(data)),
        }
    }

    /// The schema that a record names, if it is a frame of this wire format. Unlike [`Self::parse`], this costs nothing
    /// when it is not.
    #[inline]
    pub fn schema_id(self, data: &[u8], headers: Option<&SchemaHeaders<'_>>) -> Option<SchemaId> {
        match self.layout.read_headers(data, headers) {
            Some(frame) => frame.ok().map(|frame| frame.id),
            None => self.layout.split(data).map(|frame| frame.id),
        }
    }

    /// The frame, if it is of the kind that most are: Confluent's, with an ID in its prefix.
    #[inline(always)]
    pub(crate) fn parse_usual<'a>(&self, data: &'a [u8], headers: Option<&SchemaHeaders<'a>>) -> Option<Frame<'a>> {
        match (self.layout, headers, data) {
            (Layout::Confluent, None, [MAGIC_ID, ..]) => Layout::Confluent.split(data),
            _ => None,
        }
    }
}

impl<'a> Frame<'a> {
    /// The frame with its payload decompressed, if it was compressed. It may grow to `max_bytes`.
    #[inline(always)]
    pub fn inflated(self, inflater: &'a mut Inflater, max_bytes: usize) -> Result<Self> {
        if !self.is_compressed {
            return Ok(self);
        }
        Ok(Self { payload: inflater.inflate(self.payload, max_bytes)?, is_compressed: false, ..self })
    }

    /// The body of an Avro or JSON message. The frame must have been [inflated](Self::inflated).
    #[inline(always)]
    pub fn body(self) -> &'a [u8] {
        self.payload
    }

    /// The body, if this is Confluent's usual frame for the first message of a Protobuf file.
    #[cfg(feature = "protobuf")]
    #[inline(always)]
    pub(crate) fn first_message_body(self) -> Option<&'a [u8]> {
        match (self.layout, self.selector_header, self.payload) {
            (Layout::Confluent, None, [0, body @ ..]) | (Layout::Confluent, Some([0]), body) => Some(body),
            _ => None,
        }
    }

    /// The selector and the body of a Protobuf message. The frame must have been [inflated](Self::inflated).
    #[inline]
    pub fn protobuf(self) -> Result<(Selector<'a>, &'a [u8])> {
        let (mut selector, mut body) = (Selector::default(), self.payload);
        match self.layout {
            Layout::Confluent => {
                let (indexes, rest) = Indexes::split(self.selector_header.unwrap_or(body))?;
                selector.indexes = Some(indexes);
                if self.selector_header.is_none() {
                    body = rest;
                }
            }
            Layout::Glue { .. } => {
                let missing = || bad_frame("the message index is missing, cut short, or has more than 32 bits");
                selector.position = Some(take_varint(&mut body).ok_or_else(missing)?);
            }
            Layout::Apicurio(apicurio) => {
                selector.name = self.selector_header.filter(|name| !name.is_empty());
                if apicurio.has_type_ref && !(apicurio.header_replaces_type_ref && selector.name.is_some()) {
                    let (name, rest) = split_type_ref(body).ok_or_else(missing_type_ref)?;
                    (selector.name, body) = (Some(name), rest);
                }
                if apicurio.has_indexes {
                    let (indexes, rest) = Indexes::split(body)?;
                    (selector.indexes, body) = (Some(indexes), rest);
                }
            }
        }
        Ok((selector, body))
    }
}

impl Layout {
    /// The frame, if `data` has a prefix.
    #[inline(always)]
    pub(super) fn split(self, data: &[u8]) -> Option<Frame<'_>> {
        fn take<const N: usize>(bytes: &[u8], id: impl FnOnce([u8; N]) -> SchemaId) -> Option<(SchemaId, &[u8])> {
            bytes.split_first_chunk().map(|(first, rest)| (id(*first), rest))
        }
        let uuid = |bytes| SchemaId::Guid(Uuid::from_bytes(bytes));
        let (id, payload) = match (self, data) {
            (Self::Confluent, [MAGIC_ID, rest @ ..]) => take(rest, |id| SchemaId::Id(u32::from_be_bytes(id))),
            (Self::Confluent, [MAGIC_GUID, rest @ ..]) => take(rest, uuid),
            (Self::Glue { .. }, [MAGIC_GLUE, GLUE_PLAIN | GLUE_ZLIB, rest @ ..]) => take(rest, uuid),
            (Self::Apicurio(apicurio), [MAGIC_ID, rest @ ..]) if apicurio.has_long_id => {
                take(rest, |id| apicurio.id(u64::from_be_bytes(id)))
            }
            (Self::Apicurio(apicurio), [MAGIC_ID, rest @ ..]) => {
                take(rest, |id| apicurio.id(u32::from_be_bytes(id).into()))
            }
            _ => None,
        }?;
        let is_compressed = matches!((self, data), (Self::Glue { .. }, [_, GLUE_ZLIB, ..]));
        Some(Frame { id, placement: IdPlacement::Prefix, layout: self, payload, is_compressed, selector_header: None })
    }

    /// The frame, if its headers name a schema in this layout's way.
    fn read_headers<'a>(self, payload: &'a [u8], headers: Option<&SchemaHeaders<'a>>) -> Option<Result<Frame<'a>>> {
        let headers = headers?;
        let named = match self {
            Self::Confluent => {
                let header = headers.get(Role::Prefix)?;
                let fault = || self.not_a_frame(header).context("the Kafka header with the schema ID");
                self.split(header).map(|prefix| (prefix.id, Some(prefix.payload))).ok_or_else(fault)
            }
            Self::Glue { .. } => return None,
            Self::Apicurio(_) => apicurio_id(headers)?.map(|id| (id, headers.get(Role::MessageName))),
        };
        Some(named.map(|(id, selector_header)| Frame {
            id,
            placement: IdPlacement::Header,
            layout: self,
            payload,
            is_compressed: false,
            selector_header,
        }))
    }

    #[cold]
    fn not_a_frame(self, data: &[u8]) -> Error {
        let short =
            |needed| format!("the header is too short: {} of {needed} bytes, counting the magic byte", data.len());
        bad_frame(match (self, data) {
            (_, []) => "the data is empty, so it has no magic byte or schema ID".to_owned(),
            (Self::Apicurio(Apicurio { has_long_id: true, .. }), [MAGIC_ID, ..]) => short(9),
            (Self::Confluent | Self::Apicurio(_), [MAGIC_ID, ..]) => short(5),
            (Self::Confluent, [MAGIC_GUID, ..]) => short(17),
            (Self::Glue { .. }, [MAGIC_GLUE] | [MAGIC_GLUE, GLUE_PLAIN | GLUE_ZLIB, ..]) => short(18),
            (Self::Glue { .. }, [MAGIC_GLUE, other, ..]) => {
                format!("unknown compression byte {other:#04x}, where 0 or 5 (zlib) was expected")
            }
            (_, [first, ..]) => {
                let (expected, name) = match self {
                    Self::Confluent => ("0 or 1", "Confluent"),
                    Self::Glue { .. } => ("3", "AWS Glue"),
                    Self::Apicurio(_) => ("0, or a header with the ID,", "Apicurio"),
                };
                let guess = super::guess_content(data)
                    .map_or_else(|| format!("the data is not in the {name} wire format"), String::from);
                format!("unknown magic byte {first:#04x}, where {expected} was expected: {guess}")
            }
        })
    }
}

/// The content ID goes first, as it does for Apicurio's deserializers.
fn apicurio_id(headers: &SchemaHeaders<'_>) -> Option<Result<SchemaId>> {
    let (value, id): (_, fn(u64) -> SchemaId) = match headers.get(Role::ContentId) {
        Some(value) => (value, SchemaId::ContentId),
        None => (headers.get(Role::GlobalId)?, SchemaId::GlobalId),
    };
    Some(match (value.try_into(), headers.get(Role::Encoding)) {
        (Ok(number), None | Some(b"BINARY")) => Ok(id(u64::from_be_bytes(number))),
        (Ok(_), Some(other)) => Err(bad_frame(format!(
            "a Kafka header gives the Avro encoding as {}, and only BINARY is supported",
            excerpt(other)
        ))),
        (Err(_), _) => Err(bad_frame(format!("the Kafka header with the schema ID has {} bytes, not 8", value.len()))),
    })
}

#[cold]
fn missing_type_ref() -> Error {
    bad_frame(
        "the Protobuf message does not begin with a reference to its type; if the producer sends none, set \
         `registry.apicurio.typeRef: false`, and if it sends Confluent's indexes, `registry.wireFormat: confluent`",
    )
}
