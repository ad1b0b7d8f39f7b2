//! Protobuf messages as columns.

use std::sync::Arc;

use arrow_array::RecordBatch;
use foldhash::HashSet;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use schemaduct_protobuf::{Plan, Schema, Scratch};
use schemaduct_serdes::ParsedSchema;
use schemaduct_value::{self as value, Error};

use crate::columns::Input;
use crate::sink::ColumnSink;
use crate::source::ColumnSource;
use crate::{Columns, Decoded, Encoded, Options, Result, Row, RowBridge, RowError, Writer};

/// Converts between one type of Protobuf message and a column for each of its fields.
pub struct ProtobufRowBridge {
    message: MessageDescriptor,
    options: Options,
    plan: Plan,
    columns: Arc<Columns>,
    scratch: Scratch,
    sink: ColumnSink,
}

impl ProtobufRowBridge {
    /// The bridge for `message`, which is one of the messages of `schema`.
    pub fn new(schema: &Schema, message: &MessageDescriptor, options: Options) -> value::Result<Self> {
        let plan = Plan::for_columns(schema, message, options.drop_unknown, options.limits).map_err(Error::schema)?;
        let values = Plan::new(schema, message, Default::default()).map_err(Error::schema)?;
        let columns = Arc::new(Columns::new(&values.column_type(), Input::Messages, options)?);
        let (sink, scratch) = (ColumnSink::new(&columns), Scratch::default());
        Ok(Self { message: message.clone(), options, plan, columns, scratch, sink })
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
    fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// Every version is read as the bridge's own, so one that gives a field number another meaning is refused.
    fn add_writer(&mut self, schema: &ParsedSchema) -> value::Result<Writer> {
        let ParsedSchema::Protobuf(schema, written) = schema else {
            return Err(Error::mismatch("the message is not Protobuf, as the columns are"));
        };
        if written.full_name() != self.message.full_name() {
            let (written, own) = (written.full_name(), self.message.full_name());
            return Err(Error::mismatch(format_args!(
                "the message is a {written}, and the columns are those of {own}"
            )));
        }
        let plan = Plan::for_columns(schema, written, true, self.options.limits).map_err(Error::schema)?;
        Ok(Writer { number: 0, is_exact: compare((&plan, written.clone()), (&self.plan, self.message.clone()))? })
    }

    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded> {
        self.sink.fill(rows.iter(), |row, sink| {
            row.message.map_or(Ok(()), |message| self.plan.decode(message, sink, &mut self.scratch))
        })
    }

    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded> {
        let source = ColumnSource::new(self.columns.fields(), batch, &self.options)?;
        Ok(source.drain(prefix, |source, out| self.plan.encode(source, out, &mut self.scratch)))
    }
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
