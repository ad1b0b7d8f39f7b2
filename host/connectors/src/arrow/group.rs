//! The records of a batch that have one topic and one schema, on their way to rows.

use std::sync::Arc;

use schemaduct_arrow::table::{Rows, TableSchema};
use schemaduct_arrow::{
    self as arrow, Decoded, Envelope, EnvelopeBuilder, Options, Record, Row, RowBridge, ValueBridge, row_bridge,
};
use schemaduct_sdk::{Batch, Data, Error, Part, RowError};
use schemaduct_serdes::{DecodePlan, EncodeOptions, EncodePlan, ParsedSchema, SchemaHandle, Scratch};
use schemaduct_value::{self as value, Arena, Datum, DatumSink, DatumSource};

use super::metadata::RowSchema;
use super::prepare::GroupRows;
use super::schemas::Messages;
use super::{FileFormat, Topic, files};

/// A record's value.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Tombstone,
    /// Without its frame.
    Message(&'a [u8]),
    /// A message that has a schema of its own, with the plan that reads it.
    Foreign(&'a DecodePlan, &'a [u8]),
    Structured(Data<'a>),
}

pub(super) struct Group {
    topic: Topic,
    /// `None` for tombstones.
    handle: Option<SchemaHandle>,
    /// Or why the schema cannot have columns.
    conversion: Result<Conversion, String>,
    is_begun: bool,
    /// Where the records are in their batch.
    positions: Vec<i64>,
    envelopes: EnvelopeBuilder,
}

struct Conversion {
    columns: Arc<TableSchema>,
    schema: Arc<RowSchema>,
    values: Values,
}

enum Values {
    Tombstones,
    Messages(Box<MessageBuffer>),
    /// Data that steps have narrowed has a type, but no schema to encode it with.
    Narrowed(Box<ValueBridge>),
}

/// Structured data is encoded into it, so that a schema's rows are the same whether or not a step has decoded them.
struct MessageBuffer {
    bridge: Box<dyn RowBridge>,
    encoder: EncodePlan,
    scratch: Scratch,
    arena: Arena,
    /// The messages, end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Group {
    pub(super) fn new(topic: Topic, handle: Option<SchemaHandle>, messages: &Messages, format: FileFormat) -> Self {
        let conversion = Conversion::new(handle.as_ref(), messages.options, format).map_err(|why| {
            let id = handle.as_ref().and_then(|handle| handle.origin()?.id);
            format!("{}the schema cannot be used: {why}", id.map(|id| format!("{id}: ")).unwrap_or_default())
        });
        let envelopes = EnvelopeBuilder::new(Envelope::Table);
        Self { topic, handle, conversion, is_begun: false, positions: Vec::new(), envelopes }
    }

    pub(super) fn topic(&self) -> &Topic {
        &self.topic
    }

    #[inline]
    pub(super) fn has_topic(&self, topic: Option<&[u8]>) -> bool {
        self.topic.as_deref().map(str::as_bytes) == topic
    }

    #[inline]
    pub(super) fn is_for(&self, topic: Option<&[u8]>, schema: Option<&SchemaHandle>) -> bool {
        self.handle.as_ref() == schema && self.has_topic(topic)
    }

    /// Notes that a batch has records for it, and says whether that is news.
    pub(super) fn begin(&mut self) -> bool {
        !std::mem::replace(&mut self.is_begun, true)
    }

    /// Adds the record at `position`. A failure leaves the group as it was.
    #[inline]
    pub(super) fn push(
        &mut self,
        position: usize,
        value: Payload<'_>,
        key: Option<&[u8]>,
        envelope: &Record<'_>,
    ) -> Result<(), RowError> {
        if let Values::Messages(buffer) = &mut self.conversion.as_mut().map_err(RowError::record)?.values {
            buffer.push(value).map_err(RowError::record)?;
        }
        self.positions.push(position as i64);
        let is_tombstone = matches!(value, Payload::Tombstone);
        Ok(self.envelopes.push(key, is_tombstone, envelope).map_err(Error::failed)?)
    }

    /// Converts the records that were pushed, and adds those that cannot be rows to `failures`.
    pub(super) fn finish(
        &mut self,
        batch: &Batch,
        failures: &mut Vec<(usize, RowError)>,
    ) -> Result<Option<GroupRows>, Error> {
        self.is_begun = false;
        let Some(Conversion { columns, schema, values }) =
            self.conversion.as_mut().ok().filter(|_| !self.positions.is_empty())
        else {
            return Ok(None);
        };
        let decoded = values.decode(batch, &self.positions).map_err(Error::failed)?;
        let rows = Rows::new(columns, decoded, &mut self.envelopes, self.topic.as_deref(), &self.positions);
        let (rows, failed) = rows.map_err(Error::failed)?;
        let failed = failed.into_iter();
        failures.extend(failed.map(|failure| (self.positions[failure.row] as usize, RowError::record(failure.cause))));
        self.positions.clear();
        Ok(Some(GroupRows { topic: self.topic.clone(), schema: schema.clone(), rows }))
    }
}

impl Conversion {
    fn new(handle: Option<&SchemaHandle>, options: Options, format: FileFormat) -> value::Result<Self> {
        let (columns, values) = match handle.map(|handle| (handle, handle.parsed())) {
            None => (TableSchema::for_tombstones(), Values::Tombstones),
            Some((_, Some(parsed))) => {
                let buffer = MessageBuffer::new(parsed, options)?;
                (TableSchema::new(buffer.bridge.columns().clone())?, Values::Messages(buffer.into()))
            }
            Some((narrowed, None)) => {
                let unknown = || value::Error::schema("its type is not known");
                let bridge = ValueBridge::new(narrowed.value_type().ok_or_else(unknown)?, options)?;
                (TableSchema::new(bridge.columns().clone())?, Values::Narrowed(bridge.into()))
            }
        };
        files::check_depth(columns.arrow_schema(), format)?;
        let origin = handle.and_then(SchemaHandle::origin);
        let message = match handle.and_then(SchemaHandle::parsed) {
            Some(ParsedSchema::Protobuf(_, message)) => Some(message.full_name().into()),
            _ => None,
        };
        let schema = RowSchema {
            id: origin.and_then(|origin| origin.id),
            text: origin.map(|origin| origin.text.clone()),
            message,
        };
        Ok(Self { columns: columns.into(), schema: schema.into(), values })
    }
}

impl Values {
    fn decode(&mut self, batch: &Batch, positions: &[i64]) -> arrow::Result<Option<Decoded>> {
        match self {
            Self::Tombstones => Ok(None),
            Self::Messages(buffer) => buffer.decode().map(Some),
            Self::Narrowed(bridge) => {
                let data: Vec<_> =
                    batch.rows().map(|row| row.data(Part::After).datum().unwrap_or(Datum::Null)).collect();
                bridge.decode(positions.iter().map(|&position| DatumSource::new(&data[position as usize]))).map(Some)
            }
        }
    }
}

impl MessageBuffer {
    fn new(parsed: &ParsedSchema, options: Options) -> value::Result<Self> {
        // The schema has Connect's types already, if its values have them.
        let mut encoding =
            EncodeOptions { wire: options.wire, connect_types: false, ..EncodeOptions::new(options.limits) };
        encoding.avro.iter_mut().for_each(|avro| avro.drop_unknown_fields = options.drop_unknown);
        encoding.protobuf.iter_mut().for_each(|protobuf| protobuf.drop_unknown = options.drop_unknown);
        // A table takes a frame that breaks its JSON Schema, and so it takes the same message once it is decoded.
        encoding.json_schema.iter_mut().for_each(|json_schema| json_schema.validate = false);
        Ok(Self {
            bridge: row_bridge(parsed, options)?,
            encoder: EncodePlan::bare(parsed, &encoding)?,
            scratch: Scratch::default(),
            arena: Arena::default(),
            bytes: Vec::new(),
            ends: Vec::new(),
        })
    }

    #[inline]
    fn push(&mut self, value: Payload<'_>) -> value::Result<()> {
        let Self { encoder, scratch, arena, bytes, .. } = self;
        match value {
            Payload::Message(message) => bytes.extend_from_slice(message),
            Payload::Foreign(plan, message) => {
                arena.reset();
                let mut sink = DatumSink::new(arena);
                plan.decode(message, &mut sink, scratch)?;
                encoder.encode(&mut DatumSource::new(&sink.take()), bytes, scratch)?;
            }
            Payload::Structured(Data::Tree(datum)) => encoder.encode(&mut DatumSource::new(datum), bytes, scratch)?,
            Payload::Structured(Data::Json(json)) => encoder.encode_json(json, bytes, scratch)?,
            Payload::Structured(Data::Absent | Data::Raw(_)) | Payload::Tombstone => {}
        }
        self.ends.push(self.bytes.len());
        Ok(())
    }

    fn decode(&mut self) -> arrow::Result<Decoded> {
        let mut start = 0;
        let message =
            |&end: &usize| Row { message: Some(&self.bytes[std::mem::replace(&mut start, end)..end]), writer: 0 };
        let decoded = self.bridge.decode(&self.ends.iter().map(message).collect::<Vec<_>>());
        self.bytes.clear();
        self.ends.clear();
        decoded
    }
}
