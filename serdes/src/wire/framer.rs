//! Writes the frames of one schema.

use schemaduct_registry_client::{SchemaId, SubjectVersion};
use schemaduct_value::{Error, Result, varint};

use super::headers::Role;
use super::selector::write_type_ref;
use super::{Apicurio, IdPlacement, Layout, Selector, Side, WireFormat};
use super::{GLUE_PLAIN, GLUE_ZLIB, MAGIC_GLUE, MAGIC_GUID, MAGIC_ID};
use crate::{ParsedSchema, Scratch};

/// What makes the messages of one type into frames. By default it leaves them bare.
#[derive(Clone, Debug, Default)]
pub struct Framer {
    id: Option<SchemaId>,
    prefix: Vec<u8>,
    /// How much of the prefix stays as it is, if the rest is compressed with the body.
    compressed_from: Option<usize>,
    headers: Vec<(Role, Vec<u8>)>,
}

impl WireFormat {
    /// The one among a version's IDs that frames name it by.
    pub fn id_of(self, version: &SubjectVersion, placement: IdPlacement) -> SchemaId {
        let preferred = match (self.layout, placement) {
            (Layout::Confluent, IdPlacement::Header) | (Layout::Glue { .. }, _) => version.guid.map(SchemaId::Guid),
            (Layout::Apicurio(Apicurio { has_global_id: true, .. }), _) => version.global_id.map(SchemaId::GlobalId),
            _ => None,
        };
        preferred.unwrap_or(version.id)
    }
}

impl Framer {
    /// For the messages of `schema`. It fails if the wire format cannot name that ID, or that Protobuf message.
    pub fn new(wire: WireFormat, id: SchemaId, schema: &ParsedSchema, placement: IdPlacement) -> Result<Self> {
        Self::with_selector(wire, id, schema.selector(wire, &mut Vec::new())?, placement)
    }

    /// For messages that come from frames of the same layout. Only Protobuf has a `selector`.
    pub fn with_selector(
        wire: WireFormat,
        id: SchemaId,
        selector: Option<Selector<'_>>,
        placement: IdPlacement,
    ) -> Result<Self> {
        let framer = match wire.layout {
            Layout::Confluent => Self::confluent(id, selector, placement),
            Layout::Glue { compress } => Self::glue(compress, id, selector, placement),
            Layout::Apicurio(apicurio) => Self::apicurio(apicurio, id, selector, placement),
        };
        Ok(Self { id: Some(id), ..framer? })
    }

    /// For a plan whose parts each frame their own messages.
    #[cfg(feature = "protobuf")]
    pub(crate) fn without_prefix(id: Option<SchemaId>) -> Self {
        Self { id, ..Self::default() }
    }

    /// The schema that its frames name.
    pub fn id(&self) -> Option<SchemaId> {
        self.id
    }

    /// What stands in front of each body, unless the frames are compressed.
    pub fn plain_prefix(&self) -> Option<&[u8]> {
        self.compressed_from.is_none().then_some(&self.prefix)
    }

    /// Whether each record needs [headers](Self::headers).
    #[inline]
    pub fn has_headers(&self) -> bool {
        !self.headers.is_empty()
    }

    /// The Kafka headers that each record needs.
    pub fn headers(&self, side: Side) -> impl Iterator<Item = (&'static str, &[u8])> {
        self.headers.iter().map(move |(role, value)| (side.header(*role), &value[..]))
    }

    /// Appends the frame of a bare message.
    #[inline]
    pub fn write(&self, body: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) {
        let start = self.begin(out);
        out.extend_from_slice(body);
        self.finish(start, out, scratch);
    }

    /// Appends what goes before a body, and returns where the frame starts.
    #[inline(always)]
    pub(crate) fn begin(&self, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.extend_from_slice(&self.prefix);
        start
    }

    /// Ends the frame, once its body has been appended.
    #[inline(always)]
    pub(crate) fn finish(&self, start: usize, out: &mut Vec<u8>, scratch: &mut Scratch) {
        if let Some(plain) = self.compressed_from {
            scratch.deflater.deflate(out, start + plain);
        }
    }

    fn confluent(id: SchemaId, selector: Option<Selector<'_>>, placement: IdPlacement) -> Result<Self> {
        let mut prefix = match (id, id.to_confluent()) {
            (SchemaId::GlobalId(_), _) => return Err(unfit(id, "a Confluent frame", "apicurio2")),
            (_, SchemaId::Id(number)) => [&[MAGIC_ID][..], &number.to_be_bytes()].concat(),
            (_, SchemaId::Guid(guid)) => [&[MAGIC_GUID][..], guid.as_bytes()].concat(),
            _ => return Err(too_long(id)),
        };
        if let Some(selector) = selector {
            prefix.extend_from_slice(selector.indexes.ok_or_else(foreign_selector)?.as_bytes());
        }
        Ok(match placement {
            IdPlacement::Prefix => Self { prefix, ..Self::default() },
            IdPlacement::Header => Self { headers: vec![(Role::Prefix, prefix)], ..Self::default() },
        })
    }

    fn glue(compress: bool, id: SchemaId, selector: Option<Selector<'_>>, placement: IdPlacement) -> Result<Self> {
        if placement == IdPlacement::Header {
            return Err(Error::schema("AWS Glue's wire format has no headers; set `schema.idPlacement: prefix`"));
        }
        let SchemaId::Guid(version) = id else { return Err(unfit(id, "an AWS Glue frame", "confluent")) };
        let mut prefix =
            [&[MAGIC_GLUE, if compress { GLUE_ZLIB } else { GLUE_PLAIN }][..], version.as_bytes()].concat();
        let compressed_from = compress.then_some(prefix.len());
        if let Some(selector) = selector {
            varint::write(&mut prefix, selector.position.ok_or_else(foreign_selector)?.into());
        }
        Ok(Self { prefix, compressed_from, ..Self::default() })
    }

    fn apicurio(choices: Apicurio, id: SchemaId, selector: Option<Selector<'_>>, at: IdPlacement) -> Result<Self> {
        let number = id.number().ok_or_else(|| unfit(id, "an Apicurio frame", "confluent` or `glue"))?;
        // A registry that has one kind of ID lends it for either.
        let is_global = if let SchemaId::Id(_) = id { choices.has_global_id } else { id == SchemaId::GlobalId(number) };
        let mut framer = Self::default();
        match at {
            IdPlacement::Header => {
                let role = if is_global { Role::GlobalId } else { Role::ContentId };
                framer.headers.push((role, number.to_be_bytes().into()));
            }
            IdPlacement::Prefix if is_global != choices.has_global_id => {
                let kind = if is_global { "globalId" } else { "contentId" };
                let why = "would be taken for the other kind of ID";
                return Err(Error::schema(format_args!("{id} {why}; set `registry.apicurio.id: {kind}`")));
            }
            IdPlacement::Prefix if choices.has_long_id => {
                framer.prefix = [&[MAGIC_ID][..], &number.to_be_bytes()].concat();
            }
            IdPlacement::Prefix => {
                // Java reads it as a signed number.
                let number = i32::try_from(number).map_err(|_| too_long(id))?;
                framer.prefix = [&[MAGIC_ID][..], &number.to_be_bytes()].concat();
            }
        }
        let Some(selector) = selector else { return Ok(framer) };
        let is_in_header = at == IdPlacement::Header;
        if let Some(name) = selector.name.filter(|_| is_in_header) {
            framer.headers.push((Role::MessageName, name.into()));
        }
        if choices.has_type_ref && !(choices.header_replaces_type_ref && is_in_header) {
            write_type_ref(selector.name.ok_or_else(foreign_selector)?, &mut framer.prefix);
        }
        if choices.has_indexes {
            framer.prefix.extend_from_slice(selector.indexes.ok_or_else(foreign_selector)?.as_bytes());
        }
        Ok(framer)
    }
}

fn unfit(id: SchemaId, frame: &str, wire_format: &str) -> Error {
    Error::schema(format_args!("{frame} cannot hold {id}; set `registry.wireFormat: {wire_format}`"))
}

fn too_long(id: SchemaId) -> Error {
    Error::schema(format_args!("{id} needs more than 4 bytes; Apicurio's frames have `registry.apicurio.idBytes: 8`"))
}

fn foreign_selector() -> Error {
    Error::schema("the Protobuf message is selected in the way of another wire format")
}
