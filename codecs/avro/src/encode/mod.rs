//! A source to Avro bytes.

mod branches;
mod composite;
mod key_order;
mod plan;
mod respelled;
mod typed_branches;
pub(crate) mod writer;

use schemaduct_value::{JsonSource, Limits, Result, Source, TreeSource, Value, varint};

use crate::representation::Representation;
use crate::schema::Base;
use crate::{Dialect, Schema, Scratch, Unions};
use plan::Plan;
use writer::Writer;

/// How an [`Encoder`] writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct EncodeOptions {
    /// Which JSON form is expected.
    pub dialect: Dialect,
    /// Whether [`Dialect::AvroJson`] takes a decimal as the text of its number too. Text that could be either is refused.
    pub accept_numerals: bool,
    /// The form in which the values of unions are expected. The other is accepted where it is unambiguous.
    pub unions: Unions,
    /// Leaves out the keys that a record does not have, instead of refusing them.
    pub drop_unknown_fields: bool,
    /// Writes a root of type `bytes` without its length, as Confluent's serializers do.
    pub bare_root_bytes: bool,
    /// The bounds on size and nesting.
    pub limits: Limits,
}

/// How the data of one schema is encoded. It never changes, so threads can share it, each with its own [`Scratch`].
#[derive(Debug)]
pub struct EncodePlan {
    steps: Plan,
    options: EncodeOptions,
}

/// An [`EncodePlan`] with scratch space of its own, for a program that encodes on one thread.
#[derive(Debug)]
pub struct Encoder {
    plan: EncodePlan,
    scratch: Scratch,
}

impl EncodePlan {
    /// The plan for `schema`.
    pub fn new(schema: &Schema, mut options: EncodeOptions) -> Self {
        options.bare_root_bytes &= matches!(schema.root().base, Base::Bytes);
        // Where a raw union has lost its branch, the rules of our own form find it or refuse the value.
        let unions = match options.dialect {
            Dialect::Lossless => options.unions,
            dialect if dialect.has_raw_unions() => Unions::Auto,
            _ => Unions::Wrapped,
        };
        Self { steps: Plan::new(schema, Representation::Values(unions), options.dialect, options.limits), options }
    }

    /// The plan for a source of columns, which holds values as [`DecodePlan::for_columns`] gives them. Its
    /// [`next_key_is`](Source::next_key_is) must go to any field of a record.
    ///
    /// [`DecodePlan::for_columns`]: crate::DecodePlan::for_columns
    pub fn for_columns(schema: &Schema, drop_unknown: bool, limits: Limits) -> Self {
        let plan = |representation| Plan::new(schema, representation, Dialect::Lossless, limits);
        let json = Some(plan(Representation::AvroJson { drop_unknown }).into());
        let steps = Plan { json, ..plan(Representation::Columns { drop_unknown }) };
        Self { steps, options: EncodeOptions { drop_unknown_fields: drop_unknown, limits, ..EncodeOptions::default() } }
    }

    /// Appends the datum for a JSON document to `out`, which an error leaves as it was.
    pub fn encode_json(&self, json: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        let mut source = JsonSource::with_scratch(json, std::mem::take(&mut scratch.unescaped));
        let result = self.encode(&mut source, out, scratch);
        scratch.unescaped = source.into_scratch();
        result
    }

    /// Appends the datum for a source's value to `out`, which an error leaves as it was.
    #[inline]
    pub fn encode(&self, source: &mut impl Source, out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        let start = out.len();
        let result = Writer::new(&self.steps, &self.options, &mut scratch.writer, start).root(source, out);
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

impl Encoder {
    /// See [`EncodePlan::new`].
    pub fn new(schema: &Schema, options: EncodeOptions) -> Self {
        EncodePlan::new(schema, options).into()
    }

    /// Appends the datum for a JSON document to `out`, which an error leaves as it was.
    pub fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.plan.encode_json(json, out, &mut self.scratch)
    }

    /// Appends the datum for a structured value to `out`, which an error leaves as it was.
    pub fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        self.encode(&mut TreeSource::new(value), out)
    }

    /// Appends the datum for a source's value to `out`, which an error leaves as it was.
    #[inline]
    pub fn encode(&mut self, source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
        self.plan.encode(source, out, &mut self.scratch)
    }
}

impl From<EncodePlan> for Encoder {
    fn from(plan: EncodePlan) -> Self {
        Self { plan, scratch: Scratch::default() }
    }
}
