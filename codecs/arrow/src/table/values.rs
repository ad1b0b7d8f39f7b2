//! The keys or the values of one schema, on their way to columns.

use std::sync::Arc;

use schemaduct_serdes::{DecodePlan, EncodeOptions, EncodePlan, ParsedSchema, SchemaHandle, Scratch};
use schemaduct_value::{self as value, Arena, Datum, DatumSink, DatumSource, Error, Type};

use super::Layout;
use crate::{Columns, Decoded, Options, Result, Row, RowBridge, ValueBridge, row_bridge};

/// A key or a value.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// A message without its frame.
    Message(&'a [u8]),
    /// A message that has another schema, with the plan that reads it.
    Foreign(&'a DecodePlan, &'a [u8]),
    /// Decoded data.
    Tree(&'a Datum<'a>),
    /// Decoded data that has been printed. Its schema must be a whole one.
    Json(&'a [u8]),
}

pub(super) enum Values {
    Messages(Box<MessageBuffer>),
    /// Data that has a type, but no schema to encode it with. It is fetched when the batch is finished.
    Trees(Box<ValueBridge>),
}

/// Structured data is encoded into it, so that a schema's rows are the same whether or not a step has decoded them.
pub(super) struct MessageBuffer {
    bridge: Box<dyn RowBridge>,
    encoder: EncodePlan,
    scratch: Scratch,
    arena: Arena,
    /// The messages, end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Values {
    pub(super) fn new(schema: &SchemaHandle, options: Options) -> value::Result<Self> {
        match schema.parsed() {
            Some(parsed) => Ok(Self::Messages(MessageBuffer::new(parsed, for_tables(options))?.into())),
            None => Self::trees(value_type(schema)?, options),
        }
    }

    /// A change may lack any field: a delete can have just the key's, and an update none that is unavailable.
    pub(super) fn of_value(schema: &SchemaHandle, layout: &Layout) -> value::Result<Self> {
        if !layout.has_changes {
            return Self::new(schema, layout.options);
        }
        Self::trees(&value_type(schema)?.with_optional_fields(), layout.options)
    }

    fn trees(of: &Type, options: Options) -> value::Result<Self> {
        Ok(Self::Trees(ValueBridge::new(of, for_tables(options))?.into()))
    }

    pub(super) fn columns(&self) -> &Arc<Columns> {
        match self {
            Self::Messages(buffer) => buffer.bridge.columns(),
            Self::Trees(bridge) => bridge.columns(),
        }
    }

    /// An error leaves it as it was.
    #[inline]
    pub(super) fn push(&mut self, content: Content<'_>) -> value::Result<()> {
        match (self, content) {
            (Self::Messages(buffer), _) => buffer.push(content),
            (Self::Trees(_), Content::Tree(_)) => Ok(()),
            (Self::Trees(_), _) => Err(Error::mismatch("it has not been decoded")),
        }
    }

    /// Adds an empty message in the place of one that was refused.
    pub(super) fn push_blank(&mut self) {
        if let Self::Messages(buffer) = self {
            buffer.ends.push(buffer.bytes.len());
        }
    }

    /// Converts the `bare` messages, or else all that was pushed. `trees` gives the same again, if it is asked.
    pub(super) fn decode<'a>(&mut self, bare: &[Row<'_>], trees: impl FnOnce() -> Vec<Datum<'a>>) -> Result<Decoded> {
        match self {
            Self::Messages(buffer) if !bare.is_empty() => buffer.bridge.decode(bare),
            Self::Messages(buffer) => buffer.decode(),
            Self::Trees(bridge) => bridge.decode(trees().iter().map(DatumSource::new)),
        }
    }

    /// Frees the room that it has kept for another batch like the last.
    pub(super) fn shrink(&mut self) {
        // A bridge keeps no room after an empty batch.
        _ = self.decode(&[], Vec::new);
        if let Self::Messages(buffer) = self {
            (buffer.bytes, buffer.ends, buffer.arena) = Default::default();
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
    fn push(&mut self, content: Content<'_>) -> value::Result<()> {
        let Self { encoder, scratch, arena, bytes, .. } = self;
        match content {
            Content::Message(message) => bytes.extend_from_slice(message),
            Content::Foreign(plan, message) => {
                arena.reset();
                let mut sink = DatumSink::new(arena);
                plan.decode(message, &mut sink, scratch)?;
                encoder.encode(&mut DatumSource::new(&sink.take()), bytes, scratch)?;
            }
            Content::Tree(datum) => encoder.encode(&mut DatumSource::new(datum), bytes, scratch)?,
            Content::Json(json) => encoder.encode_json(json, bytes, scratch)?,
        }
        self.ends.push(self.bytes.len());
        Ok(())
    }

    fn decode(&mut self) -> Result<Decoded> {
        let mut start = 0;
        let message =
            |&end: &usize| Row { message: Some(&self.bytes[std::mem::replace(&mut start, end)..end]), writer: 0 };
        let decoded = self.bridge.decode(&self.ends.iter().map(message).collect::<Vec<_>>());
        self.bytes.clear();
        self.ends.clear();
        decoded
    }
}

fn for_tables(options: Options) -> Options {
    Options { split_days: true, ..options }
}

fn value_type(schema: &SchemaHandle) -> value::Result<&Type> {
    schema.value_type().ok_or_else(|| Error::schema("its type is not known"))
}
