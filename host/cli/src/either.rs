//! The two steps that together decode a stream of Avro and Protobuf.

use std::collections::HashMap;
use std::sync::Arc;

use schemaduct_avro_decode::{AvroDecode, AvroDecodeSettings};
use schemaduct_protobuf_decode::{ProtobufDecode, ProtobufDecodeSettings};
use schemaduct_registry_client::wire::Frame;
use schemaduct_registry_client::{Format, SchemaId, SchemaSource};
use schemaduct_sdk::{Batch, Context, Data, Error, Part, Processor, Row, RowError, Usage};

/// `protobuf.decode`, for just the frames that name a Protobuf schema.
#[derive(Clone)]
pub(crate) struct DecodeProtobuf {
    decode: ProtobufDecode,
    formats: Formats,
}

/// `avro.decode`, for whatever is still raw. So it is also the one to say what is wrong with something else.
#[derive(Clone)]
pub(crate) struct DecodeRest(AvroDecode);

#[derive(Clone)]
struct Formats {
    schemas: Arc<dyn SchemaSource>,
    known: HashMap<SchemaId, Format>,
    latest: Option<(SchemaId, Format)>,
}

impl Processor for DecodeProtobuf {
    type Settings = ProtobufDecodeSettings;
    const NAME: &str = ProtobufDecode::NAME;
    const SUMMARY: &str = ProtobufDecode::SUMMARY;

    fn usage(_: &Self::Settings) -> Usage {
        Usage::NONE
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let schemas = context.schemas(&settings.common.registry.config())?;
        let formats = Formats { schemas, known: HashMap::new(), latest: None };
        Ok(Self { decode: ProtobufDecode::open(settings, context)?, formats })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.only_where(|row| Ok(self.formats.of(row)? == Some(Format::Protobuf)), |batch| self.decode.process(batch))
    }
}

impl Processor for DecodeRest {
    type Settings = AvroDecodeSettings;
    const NAME: &str = AvroDecode::NAME;
    const SUMMARY: &str = AvroDecode::SUMMARY;

    fn usage(_: &Self::Settings) -> Usage {
        Usage::NONE
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        AvroDecode::open(settings, context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.only_where(|row| Ok(matches!(row.data(Part::After), Data::Raw(_))), |batch| self.0.process(batch))
    }
}

impl Formats {
    /// The format of the row's schema, unless it is no frame or the registry does not know the schema.
    #[inline]
    fn of(&mut self, row: Row<'_>) -> Result<Option<Format>, RowError> {
        let Some(Ok(Frame { id, .. })) = row.data(Part::After).bytes().map(Frame::parse) else { return Ok(None) };
        if self.latest.is_none_or(|(latest, _)| latest != id) {
            self.latest = self.look_up(id)?.map(|format| (id, format));
        }
        Ok(self.latest.map(|(_, format)| format))
    }

    fn look_up(&mut self, id: SchemaId) -> Result<Option<Format>, RowError> {
        if let Some(&format) = self.known.get(&id) {
            return Ok(Some(format));
        }
        match self.schemas.schema(id) {
            Ok(schema) => Ok(Some(*self.known.entry(id).or_insert(schema.format))),
            Err(error) if error.fails_record() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
