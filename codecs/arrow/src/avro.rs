//! Avro records as columns.

use std::sync::Arc;

use arrow_array::RecordBatch;
use schemaduct_avro::{Base, DecodePlan, EncodePlan, Schema, Scratch};
use schemaduct_serdes::ParsedSchema;
use schemaduct_value::{self as value, Error, varint};

use crate::columns::{Input, VALUE};
use crate::sink::ColumnSink;
use crate::source::ColumnSource;
use crate::{Columns, Decoded, Encoded, Options, Result, Row, RowBridge, Writer};

/// Converts between the data of one Avro schema and its columns.
pub struct AvroRowBridge {
    /// Its root is a record.
    schema: Schema,
    columns: Arc<Columns>,
    options: Options,
    /// For each writer.
    decoders: Vec<DecodePlan>,
    encoder: EncodePlan,
    scratch: Scratch,
    sink: ColumnSink,
}

impl AvroRowBridge {
    /// A record gets a column for each field, and any other type the one column `value`.
    pub fn new(schema: &Schema, mut options: Options) -> value::Result<Self> {
        options.bare_root_bytes &= matches!(schema.root().base, Base::Bytes);
        let schema = as_record(schema);
        let columns = Arc::new(Columns::new(&schema.column_type(), Input::Messages, options)?);
        Ok(Self {
            sink: ColumnSink::new(&columns),
            decoders: vec![DecodePlan::for_columns(&schema, &schema, options.drop_unknown, options.limits).0],
            encoder: EncodePlan::for_columns(&schema, options.drop_unknown, options.limits),
            scratch: Scratch::default(),
            schema,
            columns,
            options,
        })
    }
}

impl RowBridge for AvroRowBridge {
    fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// The writer's schema is resolved onto the bridge's own. A record fails if it reaches a place where they differ.
    fn add_writer(&mut self, schema: &ParsedSchema) -> value::Result<Writer> {
        let ParsedSchema::Avro(writer) = schema else {
            return Err(Error::mismatch("the message is not Avro, as the columns are"));
        };
        let Options { drop_unknown, limits, .. } = self.options;
        let (decoder, is_exact) = DecodePlan::for_columns(&as_record(writer), &self.schema, drop_unknown, limits);
        self.decoders.push(decoder);
        Ok(Writer { number: self.decoders.len() - 1, is_exact })
    }

    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded> {
        let (lacks_length, mut prefixed) = (self.options.bare_root_bytes, Vec::new());
        self.sink.fill(rows.iter(), |&Row { message, writer }, sink| {
            let Some(mut datum) = message else { return Ok(()) };
            if lacks_length {
                prefixed.clear();
                varint::write(&mut prefixed, varint::zigzag(datum.len() as i64));
                prefixed.extend_from_slice(datum);
                datum = &prefixed;
            }
            self.decoders[writer].decode(datum, sink, &mut self.scratch)
        })
    }

    /// A small record takes so little time that listing the rows and finding each one's writer would show.
    fn rows_to_batch(&mut self, messages: &[impl AsRef<[u8]>]) -> Result<RecordBatch> {
        if self.options.bare_root_bytes {
            return self.decode(&messages.iter().map(Row::own).collect::<Vec<_>>())?.whole();
        }
        let (decoder, scratch) = (&self.decoders[0], &mut self.scratch);
        self.sink.fill(messages.iter(), |datum, sink| decoder.decode(datum.as_ref(), sink, scratch))?.whole()
    }

    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded> {
        let source = ColumnSource::new(self.columns.fields(), batch, &self.options)?;
        Ok(source.drain(prefix, |source, out| {
            let start = out.len();
            self.encoder.encode(source, out, &mut self.scratch)?;
            if self.options.bare_root_bytes {
                let length = out[start..].iter().take_while(|&&byte| byte >= 0x80).count() + 1;
                out.drain(start..start + length);
            }
            Ok(())
        }))
    }
}

fn as_record(schema: &Schema) -> Schema {
    if matches!(schema.root().base, Base::Record(_)) { schema.clone() } else { schema.in_record(VALUE) }
}
