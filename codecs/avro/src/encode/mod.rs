//! A source to Avro bytes.

mod branches;
mod plan;
mod writer;

use schemaduct_value::{JsonSource, Limits, Result, Source, TreeSource, Value, varint};

use crate::form::Form;
use crate::schema::Base;
use crate::{Schema, Unions};
use plan::Plan;
use writer::{Scratch, Writer};

/// How an [`Encoder`] writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct EncodeOptions {
    /// The form in which the values of unions are expected. The other is accepted where it is unambiguous.
    pub unions: Unions,
    /// Leaves out the keys that a record does not have, instead of refusing them.
    pub drop_unknown_fields: bool,
    /// Writes a root of type `bytes` without its length, as Confluent's serializers do.
    pub bare_root_bytes: bool,
    /// The bounds on size and nesting.
    pub limits: Limits,
}

/// Encodes the data of one schema. It keeps its scratch space, so encoding does not allocate.
#[derive(Debug)]
pub struct Encoder {
    plan: Plan,
    options: EncodeOptions,
    scratch: Scratch,
    unescaped: Vec<u8>,
}

impl Encoder {
    /// Compiles an encoder.
    pub fn new(schema: &Schema, mut options: EncodeOptions) -> Self {
        options.bare_root_bytes &= matches!(schema.root().base, Base::Bytes);
        let plan = Plan::new(schema, Form::Values(options.unions), options.limits);
        Self { plan, options, scratch: Scratch::default(), unescaped: Vec::new() }
    }

    /// Compiles an encoder for a source of columns, which holds values as [`Decoder::for_columns`] gives them.
    ///
    /// [`Decoder::for_columns`]: crate::Decoder::for_columns
    pub fn for_columns(schema: &Schema, drop_unknown: bool, limits: Limits) -> Self {
        let json = Some(Plan::new(schema, Form::AvroJson { drop_unknown }, limits).into());
        let plan = Plan { json, ..Plan::new(schema, Form::Columns { drop_unknown }, limits) };
        let options = EncodeOptions { drop_unknown_fields: drop_unknown, limits, ..EncodeOptions::default() };
        Self { plan, options, scratch: Scratch::default(), unescaped: Vec::new() }
    }

    /// Appends the datum for a JSON document to `out`, which an error leaves as it was.
    pub fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut source = JsonSource::with_scratch(json, std::mem::take(&mut self.unescaped));
        let result = self.encode(&mut source, out);
        self.unescaped = source.into_scratch();
        result
    }

    /// Appends the datum for a structured value to `out`, which an error leaves as it was.
    pub fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        self.encode(&mut TreeSource::new(value), out)
    }

    /// Appends the datum for a source's value to `out`, which an error leaves as it was.
    #[inline]
    pub fn encode(&mut self, source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let result = Writer::new(&self.plan, &self.options, &mut self.scratch, start).root(source, out);
        match result {
            Err(_) => out.truncate(start),
            Ok(()) if self.options.bare_root_bytes => {
                let (_, end) = varint::read(out, start).expect("bytes begin with their length");
                out.drain(start..end);
            }
            Ok(()) => {}
        }
        result
    }
}
