//! The messages of a JSON Schema as columns.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Field, Schema as ArrowSchema};
use schemaduct_serdes::ParsedSchema;
use schemaduct_serdes::json_schema::{self, Plan, Schema, Scratch};
use schemaduct_value::types::{Implied, Shape};
use schemaduct_value::{self as value, Error, JsonSink, JsonSource, Kind, Limits, ObjectKind, Scalar, Sink, Source};
use schemaduct_value::{accept, transfer};

use crate::columns::{Column, Input};
use crate::source::{Cells, ColumnSource};
use crate::{Columns, Decoded, Encoded, Options, Result, Row, RowBridge, ValueBridge, Writer};

/// Converts between the messages of one JSON Schema and its columns.
pub struct JsonSchemaRowBridge {
    values: ValueBridge,
    options: Options,
    /// It does not validate: a message that breaks its schema is still a row, if the columns can hold it.
    decoder: Plan,
    encoder: Plan,
    scratch: Scratch,
}

impl JsonSchemaRowBridge {
    /// An object with `properties` gets a column for each, and any other schema the one column `value`.
    pub fn new(schema: &Schema, options: Options) -> value::Result<Self> {
        let plan = |validate| {
            Plan::new(schema, json_schema::Options { validate, drop_unknown: false, limits: options.limits })
        };
        Ok(Self {
            values: ValueBridge::new(&schema.value_type(), options)?,
            decoder: plan(false)?,
            encoder: plan(options.validate)?,
            scratch: Scratch::default(),
            options,
        })
    }

    /// The batch with a column of nulls for each optional one that it lacks, as a table from another tool may.
    fn completed(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (mut fields, mut arrays) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        let given: foldhash::HashSet<_> = batch.schema_ref().fields().iter().map(|field| field.name()).collect();
        for column in self.columns().root.children.iter().filter(|_| self.values.is_record) {
            if column.implied == Implied::Null && !given.contains(column.field.name()) {
                fields.push(Arc::new(Field::clone(&column.field)));
                arrays.push(new_null_array(column.field.data_type(), batch.num_rows()));
            }
        }
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(ArrowSchema::new(fields).into(), arrays, &rows)?)
    }
}

impl RowBridge for JsonSchemaRowBridge {
    fn columns(&self) -> &Arc<Columns> {
        self.values.columns()
    }

    /// A message is the same text under any version, so it fails only if it has a value that the columns cannot hold.
    fn add_writer(&mut self, schema: &ParsedSchema) -> value::Result<Writer> {
        let ParsedSchema::JsonSchema(written) = schema else {
            return Err(Error::mismatch("the message has no JSON Schema, as the columns have"));
        };
        let (record, _) = ValueBridge::as_record(&written.value_type());
        let is_exact = Columns::new(&record, Input::Values, self.options).is_ok_and(|own| self.columns().accepts(&own));
        Ok(Writer { number: 0, is_exact })
    }

    fn decode(&mut self, rows: &[Row<'_>]) -> Result<Decoded> {
        let (Self { values, decoder, scratch, .. }, mut json) = (self, Vec::new());
        values.fill(rows.iter(), |row, writer| {
            let Some(message) = row.message else { return Ok(()) };
            json.clear();
            decoder.decode_json(message, &mut json, scratch)?;
            writer.write(&mut JsonSource::new(&json))
        })
    }

    fn encode(&mut self, batch: &RecordBatch, prefix: &[u8]) -> Result<Encoded> {
        let (columns, batch) = (self.columns().clone(), self.completed(batch)?);
        let (source, mut json) = (ColumnSource::new(columns.fields(), &batch, &self.options)?, Vec::new());
        Ok(source.drain(prefix, |cells, out| {
            json.clear();
            let mut printer = Printer { sink: JsonSink::new(&mut json), limits: &self.options.limits };
            let mut column = &columns.root;
            if !self.values.is_record {
                let mut row = cells.begin_object()?;
                cells.next_key_is(&mut row, &column.labels[0]);
                column = &column.children[0];
            }
            printer.value(column, cells)?;
            self.encoder.encode_json(&json, out, &mut self.scratch)
        }))
    }
}

/// Prints a row as the JSON that it was made of.
struct Printer<'a> {
    sink: JsonSink<'a>,
    limits: &'a Limits,
}

impl Printer<'_> {
    fn value(&mut self, column: &Column, cells: &mut Cells<'_>) -> value::Result<()> {
        match (cells.kind()?, column.value.shape()) {
            (Kind::Text, _) if column.is_json() => {
                let mut json = JsonSource::new(cells.bytes());
                transfer(&mut json, &mut self.sink, self.limits).and_then(|()| json.finish())
            }
            (Kind::Object, Shape::Record(_)) => self.record(column, cells),
            (Kind::Object, _) => self.map(&column.children[1], cells),
            (Kind::List, _) => self.list(&column.children[0], cells),
            (Kind::Number, Shape::Int32 | Shape::Int64) => self.sink.scalar(Scalar::Int(accept::integer(cells)?)),
            (Kind::Number, _) => match cells.scalar()? {
                Scalar::Decimal(decimal) => {
                    let mut digits = Vec::new();
                    decimal.print(&mut digits);
                    self.sink.scalar(Scalar::Number(&digits))
                }
                number if number.kind() == Kind::Number => self.sink.scalar(number),
                number => Err(Error::mismatch(format_args!("{number} is no number in JSON"))),
            },
            _ => self.sink.scalar(cells.scalar()?),
        }
    }

    fn record(&mut self, column: &Column, cells: &mut Cells<'_>) -> value::Result<()> {
        let mut record = cells.begin_object()?;
        self.sink.begin_object(ObjectKind::Untyped, 0);
        for (child, label) in column.children.iter().zip(&column.labels) {
            cells.next_key_is(&mut record, label);
            let outcome = if child.implied == Implied::Null && cells.null() {
                Ok(())
            } else if column.rest() == Some(label.index()) {
                self.members(cells.bytes())
            } else {
                self.sink.field(label);
                self.value(child, cells)
            };
            outcome.map_err(|error| error.in_field(label.text()))?;
        }
        self.sink.end_object();
        Ok(())
    }

    /// Adds the members of a JSON object to the open one.
    fn members(&mut self, json: &[u8]) -> value::Result<()> {
        let mut source = JsonSource::new(json);
        let mut object = source.begin_object()?;
        while let Some(key) = source.next_key(&mut object)? {
            self.sink.key(key)?;
            transfer(&mut source, &mut self.sink, self.limits)?;
        }
        source.finish()
    }

    fn map(&mut self, values: &Column, cells: &mut Cells<'_>) -> value::Result<()> {
        let (mut map, mut position) = (cells.begin_object()?, 0);
        self.sink.begin_object(ObjectKind::Untyped, 0);
        while let Some(key) = cells.next_key(&mut map)? {
            self.sink.key(key)?;
            self.value(values, cells).map_err(|error| error.in_item(position))?;
            position += 1;
        }
        self.sink.end_object();
        Ok(())
    }

    fn list(&mut self, items: &Column, cells: &mut Cells<'_>) -> value::Result<()> {
        let (mut list, mut position) = (cells.begin_list()?, 0);
        self.sink.begin_list(0);
        while cells.next_item(&mut list)? {
            self.sink.item();
            self.value(items, cells).map_err(|error| error.in_item(position))?;
            position += 1;
        }
        self.sink.end_list();
        Ok(())
    }
}
