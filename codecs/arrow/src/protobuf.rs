//! Protobuf messages as columns.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, SchemaRef, TimeUnit};
use foldhash::HashSet;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use schemaduct_protobuf::{Decoder, Encoder, Plan, Schema, is_well_known};
use schemaduct_registry_client::{Format, Resolved};
use schemaduct_value::{self as value, Error, Limits};

use crate::layout::{JSON, PROTO_ENUM, Walk, map_of, marked};
use crate::sink::ColumnSink;
use crate::source::ColumnSource;
use crate::{Decoded, Encoded, Options, Result, Row, RowBridge, RowError, TimestampUnit, Writer};

/// Converts between one type of Protobuf message and a column for each of its fields.
pub struct ProtobufRowBridge {
    message: MessageDescriptor,
    options: Options,
    plan: Plan,
    decoder: Decoder,
    encoder: Encoder,
    sink: ColumnSink,
}

impl ProtobufRowBridge {
    /// The bridge for `message`, which is one of the messages of `schema`.
    pub fn new(schema: &Schema, message: &MessageDescriptor, options: Options) -> value::Result<Self> {
        let plan = Plan::for_columns(schema, message, options.drop_unknown, options.limits).map_err(Error::schema)?;
        let sink = ColumnSink::new(fields(&mut Walk::new(options), &plan, message)?);
        Ok(Self {
            message: message.clone(),
            options,
            plan,
            decoder: Decoder::default(),
            encoder: Encoder::default(),
            sink,
        })
    }

    /// The bridge for a message of any descriptor pool, such as that of a generated type.
    pub fn from_descriptor(message: &MessageDescriptor, options: Options) -> value::Result<Self> {
        let set = message.parent_pool().encode_to_vec();
        let schema = Schema::from_descriptor_set(&set, &options.limits).map_err(Error::schema)?;
        Self::new(&schema, &schema.message(message.full_name()).map_err(Error::schema)?, options)
    }

    /// [`RowBridge::rows_to_batch`] for generated messages.
    pub fn messages_to_batch(&mut self, messages: &[impl prost::Message]) -> Result<RecordBatch> {
        self.rows_to_batch(&messages.iter().map(prost::Message::encode_to_vec).collect::<Vec<_>>())
    }

    /// [`RowBridge::batch_to_rows`] for generated messages.
    pub fn batch_to_messages<M: prost::Message + Default>(&mut self, batch: &RecordBatch) -> Result<Vec<M>> {
        let rows = self.batch_to_rows(batch)?.into_iter().enumerate();
        rows.map(|(row, bytes)| M::decode(&*bytes).map_err(|why| RowError { row, cause: Error::mismatch(why) }.into()))
            .collect()
    }
}

impl RowBridge for ProtobufRowBridge {
    fn arrow_schema(&self) -> SchemaRef {
        self.sink.schema()
    }

    /// Every version is read as the bridge's own, so one that gives a field number another meaning is refused.
    fn add_writer(&mut self, schema: &Resolved, indexes: &[u32]) -> value::Result<Writer> {
        let schema = compile(schema, &self.options.limits)?;
        let written = schema.message_at(indexes).map_err(Error::schema)?;
        if written.full_name() != self.message.full_name() {
            let (written, own) = (written.full_name(), self.message.full_name());
            return Err(Error::mismatch(format_args!(
                "the message is a {written}, and the columns are those of {own}"
            )));
        }
        let plan = Plan::for_columns(&schema, &written, true, self.options.limits).map_err(Error::schema)?;
        Ok(Writer { number: 0, is_exact: compare((&plan, written), (&self.plan, self.message.clone()))? })
    }

    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded> {
        self.sink.fill(rows.iter().copied(), |message, _, sink| self.decoder.decode(&self.plan, message, sink))
    }

    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded> {
        let source = ColumnSource::new(&self.sink.schema(), batch, self.options.drop_unknown)?;
        Ok(source.drain(prefix, |source, out| self.encoder.encode(&self.plan, source, out)))
    }
}

pub(crate) fn compile(schema: &Resolved, limits: &Limits) -> value::Result<Schema> {
    schema.root.require_format(Format::Protobuf).map_err(Error::schema)?;
    Schema::compile("schema", &schema.root.text, &schema.references().collect::<Vec<_>>(), limits)
        .map_err(Error::schema)
}

type Messages = Walk<MessageDescriptor>;

/// A column for each field, in the order of their declaration.
fn fields(walk: &mut Messages, plan: &Plan, message: &MessageDescriptor) -> value::Result<Vec<Field>> {
    let mut declared: Vec<_> = message.fields().collect();
    declared.sort_by_key(|field| field.path().last().copied());
    walk.path.push(message.clone());
    let columns = declared.iter().map(|field| column(walk, plan, field).map_err(|error| error.in_field(field.name())));
    let columns = columns.collect();
    walk.path.pop();
    columns
}

fn column(walk: &mut Messages, plan: &Plan, field: &FieldDescriptor) -> value::Result<Field> {
    let (name, kind) = (field.name(), field.kind());
    if let Some(entry) = kind.as_message().filter(|_| field.is_map()) {
        return walk.column(|walk| {
            let key = single(walk, plan, "key", &entry.map_entry_key_field().kind())?;
            let value = single(walk, plan, "value", &entry.map_entry_value_field().kind())?;
            Ok(Field::new(name, map_of(key, value.with_nullable(true)), false))
        });
    }
    if field.is_list() {
        return walk.column(|walk| Ok(Field::new_list(name, Arc::new(single(walk, plan, "item", &kind)?), false)));
    }
    let column = single(walk, plan, name, &kind)?.with_nullable(plan.has_presence(field));
    Ok(match oneof(field) {
        Some(oneof) => marked(column, "krabka.proto.oneof", oneof),
        None => column,
    })
}

/// The column for one value, which is not nullable.
fn single(walk: &mut Messages, plan: &Plan, name: &str, kind: &Kind) -> value::Result<Field> {
    let of = |data_type| Field::new(name, data_type, false);
    let json = |message: &MessageDescriptor| {
        marked(marked(of(DataType::Utf8), JSON, "true"), "krabka.proto.message", message.full_name())
    };
    walk.column(|walk| {
        Ok(match kind {
            Kind::Double => of(DataType::Float64),
            Kind::Float => of(DataType::Float32),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => of(DataType::Int32),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 | Kind::Uint32 | Kind::Fixed32 => of(DataType::Int64),
            Kind::Uint64 | Kind::Fixed64 => of(DataType::UInt64),
            Kind::Bool => of(DataType::Boolean),
            Kind::String => of(DataType::Utf8),
            Kind::Bytes => of(DataType::Binary),
            Kind::Enum(values) => marked(of(DataType::Utf8), PROTO_ENUM, values.full_name()),
            Kind::Message(message) if walk.path.contains(message) => json(message),
            Kind::Message(message) => match is_well_known(message).then(|| message.name()) {
                Some("Timestamp") => of(match walk.options.timestamp_unit {
                    TimestampUnit::Micros => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                    TimestampUnit::Nanos => DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
                }),
                Some("Struct" | "Value" | "ListValue") => json(message),
                Some(_)
                    if let Some(wrapped) = message.get_field_by_name("value").filter(|field| field.number() == 1) =>
                {
                    marked(single(walk, plan, name, &wrapped.kind())?, "krabka.proto.wrapper", message.full_name())
                }
                _ => {
                    let children = fields(walk, plan, message)?;
                    of(walk.struct_of(children))
                }
            },
        })
    })
}

/// The name of the field's oneof, unless that only stands for proto3's `optional`.
fn oneof(field: &FieldDescriptor) -> Option<String> {
    let oneof = field.containing_oneof().filter(|_| !field.field_descriptor_proto().proto3_optional());
    oneof.map(|oneof| oneof.name().into())
}

/// Whether reading the written message as our own keeps all of it. It fails where that would change a value.
fn compare(
    (written_plan, written): (&Plan, MessageDescriptor),
    (own_plan, own): (&Plan, MessageDescriptor),
) -> value::Result<bool> {
    let (mut pending, mut seen, mut is_exact) = (vec![(written, own)], HashSet::default(), true);
    while let Some((written, own)) = pending.pop() {
        if !seen.insert((written.full_name().to_owned(), own.full_name().to_owned())) {
            continue;
        }
        is_exact &= own.fields().all(|field| !field.is_required() || written.get_field(field.number()).is_some());
        for from in written.fields() {
            let Some(to) = own.get_field(from.number()) else {
                is_exact = false;
                continue;
            };
            let is_alike = match (from.kind(), to.kind()) {
                (Kind::Message(from), Kind::Message(to)) => {
                    is_exact &= from.full_name() == to.full_name();
                    pending.push((from, to));
                    true
                }
                (Kind::Enum(from), Kind::Enum(to)) => {
                    let is_kept =
                        |number, name: &str| to.get_value_by_name(name).is_some_and(|own| own.number() == number);
                    is_exact &= from.values().all(|value| is_kept(value.number(), value.name()));
                    true
                }
                (Kind::Int32 | Kind::Uint32, Kind::Int64)
                | (Kind::Uint32, Kind::Uint64)
                | (Kind::Sint32, Kind::Sint64)
                | (Kind::String, Kind::Bytes) => true,
                (from, to) => from == to,
            };
            let keeps_all_values = from.is_map() == to.is_map() && (to.is_list() || !from.is_list());
            // Of two members of a oneof only the last is kept, so the writer must know that they exclude each other.
            let rivals = to.containing_oneof().into_iter().flat_map(|oneof| oneof.fields().collect::<Vec<_>>());
            let mut rivals =
                rivals.filter_map(|rival| written.get_field(rival.number())).filter(|rival| *rival != from);
            if !is_alike
                || !keeps_all_values
                || rivals.any(|rival| oneof(&from).is_none() || oneof(&rival) != oneof(&from))
            {
                return Err(Error::mismatch(format_args!("{} has another type than its column", from.full_name())));
            }
            is_exact &= from.name() == to.name()
                && from.cardinality() == to.cardinality()
                && written_plan.has_presence(&from) == own_plan.has_presence(&to);
        }
    }
    Ok(is_exact)
}
