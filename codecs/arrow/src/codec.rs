//! Kafka records to a batch and back.

use std::convert::Infallible;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use schemaduct_registry_client::{Format, Resolved, SchemaId, SchemaSource};
use schemaduct_serdes::wire::{Framer, IdPlacement, SchemaHeaders, Side};
use schemaduct_serdes::{Cache, DecodeOptions, Deserializer};
use schemaduct_serdes::{ParsedSchema, SchemaHandle, SchemaOrigin};
use schemaduct_value as value;

use crate::envelope::{EnvelopeBuilder, without_failed};
use crate::{AvroRowBridge, Decoded, Envelope, Options, ProtobufRowBridge, Record, Records};
use crate::{JsonSchemaRowBridge, Result, Row, RowBridge, RowError, Writer};

/// A [`RowCodec`] for registry-framed Protobuf.
pub type ProtobufBatchCodec = RowCodec<ProtobufRowBridge>;
/// A [`RowCodec`] for registry-framed Avro.
pub type AvroBatchCodec = RowCodec<AvroRowBridge>;
/// A [`RowCodec`] for registry-framed JSON.
pub type JsonSchemaBatchCodec = RowCodec<JsonSchemaRowBridge>;

/// Converts between Kafka records and a batch with a row for each. The columns never change: a record of another
/// version of the schema is read as the codec's own.
///
/// After the payload's columns come those of [`Envelope::Record`].
pub struct RowCodec<B: ?Sized = dyn RowBridge> {
    bridge: Box<B>,
    schema: SchemaRef,
    /// `None` for bare messages.
    framing: Option<Framing>,
}

struct Framing {
    frames: Deserializer,
    framer: Framer,
    /// A schema never changes, so why one is unusable is kept too.
    writers: Cache<SchemaHandle, value::Result<Writer>>,
}

impl ProtobufBatchCodec {
    /// The codec for a message of the registry's schema `id`: the one of that full name, or else its only one.
    pub fn new(schemas: Arc<dyn SchemaSource>, id: SchemaId, message: Option<&str>, options: Options) -> Result<Self> {
        let (framing, parsed) = Framing::new(schemas, id, Format::Protobuf, message, options)?;
        let ParsedSchema::Protobuf(file, message) = parsed else { unreachable!("its format was checked") };
        Ok(Self::with(ProtobufRowBridge::new(&file, &message, options)?.into(), Some(framing)))
    }
}

impl AvroBatchCodec {
    /// The codec for the registry's schema `id`.
    pub fn new(schemas: Arc<dyn SchemaSource>, id: SchemaId, options: Options) -> Result<Self> {
        let (framing, parsed) = Framing::new(schemas, id, Format::Avro, None, options)?;
        let ParsedSchema::Avro(schema) = parsed else { unreachable!("its format was checked") };
        Ok(Self::with(
            AvroRowBridge::new(&schema, Options { bare_root_bytes: options.wire.has_bare_root_bytes(), ..options })?
                .into(),
            Some(framing),
        ))
    }
}

impl JsonSchemaBatchCodec {
    /// The codec for the registry's schema `id`.
    pub fn new(schemas: Arc<dyn SchemaSource>, id: SchemaId, options: Options) -> Result<Self> {
        let (framing, parsed) = Framing::new(schemas, id, Format::Json, None, options)?;
        let ParsedSchema::JsonSchema(schema) = parsed else { unreachable!("its format was checked") };
        Ok(Self::with(JsonSchemaRowBridge::new(&schema, options)?.into(), Some(framing)))
    }
}

impl<B: RowBridge + 'static> RowCodec<B> {
    /// The codec for values that are bare messages.
    pub fn bare(bridge: B) -> Self {
        Self::with(bridge.into(), None)
    }

    /// The same codec, with a type that does not tell its format.
    pub fn erased(self) -> RowCodec {
        RowCodec { bridge: self.bridge, schema: self.schema, framing: self.framing }
    }
}

impl<B: RowBridge + ?Sized> RowCodec<B> {
    /// The columns of every batch.
    pub fn arrow_schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Whether the columns keep all that the schema which `record` names can hold.
    pub fn fits(&mut self, record: &Record<'_>) -> Result<bool> {
        Ok(self.unframe(record, &mut Vec::new())?.is_ok_and(|writer| writer.is_exact))
    }

    /// Makes a batch of those records that are good, and lists the others. An outage of the registry fails the call.
    pub fn decode(&mut self, records: &[Record<'_>]) -> Result<Decoded> {
        let (mut messages, mut found, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let mut envelopes = EnvelopeBuilder::new(Envelope::Record);
        for (row, record) in records.iter().enumerate() {
            envelopes.check_room(record.key, record)?;
            envelopes.push(record.key, record.value.is_none(), record);
            let start = messages.len();
            match self.unframe(record, &mut messages)? {
                Ok(writer) => found.push((row, record.value.map(|_| start..messages.len()), writer.number)),
                Err(cause) => failures.push(RowError { row, cause }),
            }
        }
        let rows =
            found.iter().cloned().map(|(_, range, writer)| Row { message: range.map(|at| &messages[at]), writer });
        let decoded = self.bridge.decode(&rows.collect::<Vec<_>>())?;
        failures.extend(decoded.failures.into_iter().map(|failure| RowError { row: found[failure.row].0, ..failure }));
        failures.sort_by_key(|failure| failure.row);
        let envelopes = without_failed(envelopes.finish(), records.len(), &failures)?;
        let batch = RecordBatch::try_new(self.arrow_schema(), [decoded.batch.columns(), &envelopes].concat())?;
        Ok(Decoded { batch, failures, ..decoded })
    }

    /// Gives `take` the record of each row in turn, or its fault. Only the payload's columns must be there.
    pub fn encode(&mut self, batch: &RecordBatch, mut take: impl FnMut(Result<Record<'_>, RowError>)) -> Result<()> {
        let framer = self.framing.as_ref().map(|framing| &framing.framer);
        let records = Records::new(batch, Envelope::Record, |payload| match framer {
            Some(framer) => self.bridge.encode_frames(payload, framer),
            None => self.bridge.encode(payload, &[]),
        })?;
        for row in 0..records.rows() {
            let mut record = records.record(row);
            if let (Ok(record), Some(framer)) = (&mut record, framer) {
                record.set_schema_headers(framer);
            }
            take(record);
        }
        Ok(())
    }

    fn with(bridge: Box<B>, framing: Option<Framing>) -> Self {
        let payload = bridge.columns().fields().iter().map(|field| Envelope::Record.escape(field));
        let schema = Schema::new(payload.chain(Envelope::Record.fields()).collect::<Vec<_>>()).into();
        Self { schema, bridge, framing }
    }

    /// Appends a record's bare message to `out`, and returns its writer or the record's fault.
    fn unframe(&mut self, record: &Record<'_>, out: &mut Vec<u8>) -> Result<value::Result<Writer>> {
        let (Some(Framing { frames, writers, .. }), Some(frame)) = (&mut self.framing, record.value) else {
            out.extend_from_slice(record.value.unwrap_or_default());
            return Ok(Ok(Writer { number: 0, is_exact: true }));
        };
        let headers = SchemaHeaders::find(Side::Value, record.headers.iter().copied());
        let body = match frames.resolve(frame, headers.as_ref()) {
            Err(error) if error.fails_record() => return Ok(Err(value::Error::malformed(error))),
            body => body?,
        };
        out.extend_from_slice(body.bytes);
        let parsed = body.schema().parsed().expect("a frame's schema is whole");
        let Ok(writer) = writers.get(body.schema(), || Ok::<_, Infallible>((self.bridge.add_writer(parsed), 0)));
        Ok(writer.clone())
    }
}

impl<'a> Record<'a> {
    /// Gives the record the schema headers of the framer that has written its value. Consumers would believe older
    /// ones rather than the value itself.
    pub fn set_schema_headers(&mut self, framer: &'a Framer) {
        if self.value.is_some() {
            self.headers.retain(|(name, _)| !Side::Value.is_schema_header(name));
            self.headers.extend(framer.headers(Side::Value).map(|(name, value)| (name.as_bytes(), Some(value))));
        }
    }
}

impl Framing {
    fn new(
        schemas: Arc<dyn SchemaSource>,
        id: SchemaId,
        format: Format,
        message: Option<&str>,
        Options { limits, wire, connect_types, .. }: Options,
    ) -> Result<(Self, ParsedSchema)> {
        let text = Resolved::by_id(&*schemas, id)?;
        text.root.require_format(format).map_err(value::Error::schema)?;
        let origin = SchemaOrigin { id: Some(id), text, message: message.map(Into::into) };
        let parsed = origin.parse(&limits)?.with_connect_types_if(connect_types);
        let framer = Framer::new(wire, id, &parsed, IdPlacement::Prefix)?;
        let frames = Deserializer::new(schemas, DecodeOptions { wire, connect_types, ..DecodeOptions::new(limits) });
        Ok((Self { frames, framer, writers: Cache::default() }, parsed))
    }
}
