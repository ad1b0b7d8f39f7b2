//! Reads the records of an Avro container file.

use std::fs::File;

use schemaduct_avro::DecodeOptions;
use schemaduct_avro::container::Reader;
use schemaduct_registry_client::{Format, Resolved, Schema};
use schemaduct_sdk::{Error, Form, Loader, Message, Part, SchemaHandle, Stored};
use schemaduct_serdes::{self as serdes, DecodePlan, SchemaOrigin};
use schemaduct_value::{self as value, DatumSink, JsonSink, Limits, Sink};

use super::AvroForm;
use super::split::{Boundary, MAX_ROWS, Split, Splitter};

/// The decoded size at which a batch is full. The size of what was read says nothing, since it is compressed.
const BATCH_BYTES: usize = 512 << 10;

pub(super) struct Container {
    reader: Reader,
    options: serdes::DecodeOptions,
    limits: Limits,
    form: Form,
    schema: Option<SchemaHandle>,
    has_header: bool,
    count: u64,
    /// How many bytes it has been given.
    offset: u64,
    /// How many records an earlier run has delivered. They are read again, since a block has no index.
    delivered: u64,
}

impl Container {
    pub(super) fn new(limits: Limits, AvroForm { unions, connect_types }: AvroForm, form: Form) -> Self {
        let options = DecodeOptions { unions: unions.into(), limits, ..DecodeOptions::default() };
        let reader = Reader::new(options).with_connect_types(connect_types);
        let options = serdes::DecodeOptions { connect_types, ..serdes::DecodeOptions::avro(options, None) };
        Self { reader, options, limits, form, schema: None, has_header: false, count: 0, offset: 0, delivered: 0 }
    }

    /// Loads records until the batch is full or more bytes are needed.
    fn load(&mut self, loader: &mut Loader<'_>, at_end: bool) -> value::Result<Split> {
        if !self.has_header
            && let Some(header) = self.reader.header()?
        {
            self.has_header = true;
            // A schema that passes a limit only once it is printed can still be read with.
            self.schema = header.schema.to_json(&self.limits).and_then(|json| schema_handle(json, &self.options)).ok();
        }
        loader.set_schema(Part::After, self.schema.as_ref());
        let (mut rows, mut bytes, mut is_full) = (0, 0, false);
        while !is_full && let Some((after, size)) = self.record(loader)? {
            self.count += 1;
            // A record within a compressed block has no byte offset.
            let (offset, number) = (self.count, self.count);
            if number > self.delivered {
                loader.push(Message { offset, number, key: Stored::Number, after, ..Message::default() });
                rows += 1;
            }
            bytes += size;
            is_full = rows == MAX_ROWS || bytes >= BATCH_BYTES;
        }
        if at_end && !is_full {
            self.reader.finish()?;
        }
        Ok(Split { consumed: loader.input().len(), rows, is_full })
    }

    /// The next record and its decoded size.
    #[inline]
    fn record(&mut self, loader: &mut Loader<'_>) -> value::Result<Option<(Stored, usize)>> {
        if self.form == Form::Tree {
            let mut size = None;
            let stored = loader.build(|arena| {
                let mut sink = DatumSink::new(arena);
                size = self.reader.read(&mut sink)?.then(|| sink.size());
                value::Result::Ok(sink.take())
            })?;
            return Ok(size.map(|size| (stored, size)));
        }
        let start = loader.input().len();
        let range = self.reader.read(&mut JsonSink::new(loader.input()))?.then(|| start..loader.input().len());
        Ok(range.map(|range| (Stored::Json(range.clone()), range.len())))
    }
}

impl Splitter for Container {
    fn split(&mut self, loader: &mut Loader<'_>, at_end: bool) -> Result<Split, Error> {
        // The reader keeps the file's bytes, and the batch's input then holds the JSON that they decode to.
        self.reader.push(loader.input());
        self.offset += loader.input().len() as u64;
        loader.input().clear();
        self.load(loader, at_end).map_err(|error| match self.has_header {
            true => Error::failed(format_args!("record {}: {error}", self.count + 1)),
            false => Error::failed(error),
        })
    }

    fn unit(&self) -> &'static str {
        "record"
    }

    fn boundary(&self) -> Boundary {
        Boundary { offset: self.offset, count: self.count, unfinished: 0 }
    }

    fn resume(&mut self, boundary: Boundary, _: &File) -> u64 {
        self.delivered = boundary.count;
        0
    }
}

fn schema_handle(json: String, options: &serdes::DecodeOptions) -> value::Result<SchemaHandle> {
    let text = Resolved { root: Schema::new(Format::Avro, json).into(), dependencies: Vec::new() };
    let plan = DecodePlan::new(SchemaOrigin { id: None, text, message: None }, options)?;
    Ok(plan.schema().clone())
}
