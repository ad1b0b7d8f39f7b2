//! Avro bytes to a sink.

mod discard;
mod input;
mod plan;
mod reader;
mod resolve;

use schemaduct_value::{Error, JsonSink, Limits, Result, Sink, TreeSink, Value, varint};

use crate::form::Form;
use crate::schema::Base;
use crate::{Schema, Unions};
use plan::Plan;
use reader::{Reader, Scratch};

/// How a [`Decoder`] reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeOptions {
    /// How the values of unions are printed.
    pub unions: Unions,
    /// Allows bytes after the datum. They usually mean the wrong schema.
    pub ignore_trailing_bytes: bool,
    /// Reads a root of type `bytes` without its length, as Confluent's serializers write it.
    pub bare_root_bytes: bool,
    /// The bounds on size and nesting.
    pub limits: Limits,
}

/// Decodes the data of one schema. It keeps its scratch space, so decoding to JSON does not allocate.
#[derive(Debug)]
pub struct Decoder {
    plan: Plan,
    options: DecodeOptions,
    scratch: Scratch,
    tree: TreeSink,
}

impl Decoder {
    /// Compiles a decoder for data written with `schema`.
    pub fn new(schema: &Schema, options: DecodeOptions) -> Self {
        Self::resolving(schema, schema, options)
    }

    /// Compiles a decoder for data written with `writer`, which gives it the shape of `reader`.
    ///
    /// Where the two do not match, decoding fails for the data that reaches that place. [`incompatibilities`] lists
    /// such places beforehand.
    pub fn resolving(writer: &Schema, reader: &Schema, mut options: DecodeOptions) -> Self {
        options.bare_root_bytes &= matches!(writer.root().base, Base::Bytes);
        let (plan, _) = resolve::resolve(writer, reader, Form::Values(options.unions), options.limits);
        Self { plan, options, scratch: Scratch::default(), tree: TreeSink::default() }
    }

    /// Compiles a decoder for a sink of columns, and says whether `reader` keeps every value of `writer` as it is.
    ///
    /// A union of several types is an object with the branch as its one field. Of the logical types only dates, times
    /// and decimals of a fixed scale count. A field that only `writer` has fails the datum, unless `drop_unknown` is set.
    pub fn for_columns(writer: &Schema, reader: &Schema, drop_unknown: bool, limits: Limits) -> (Self, bool) {
        let (mut plan, losses) = resolve::resolve(writer, reader, Form::Columns { drop_unknown }, limits);
        plan.json = Some(resolve::resolve(writer, reader, Form::AvroJson { drop_unknown }, limits).0.into());
        let options = DecodeOptions { limits, ..DecodeOptions::default() };
        (Self { plan, options, scratch: Scratch::default(), tree: TreeSink::default() }, losses.is_empty())
    }

    /// Appends the JSON form of `datum` to `json`, which an error leaves as it was.
    pub fn decode_json(&mut self, datum: &[u8], json: &mut Vec<u8>) -> Result<()> {
        self.decode(datum, &mut JsonSink::new(json))
    }

    /// The structured value of `datum`.
    pub fn decode_value(&mut self, datum: &[u8]) -> Result<Value> {
        read_whole(&self.plan, &self.options, &mut self.scratch, datum, &mut self.tree)?;
        Ok(self.tree.take())
    }

    /// Pushes `datum` into a sink, which an error leaves as it was.
    #[inline]
    pub fn decode(&mut self, datum: &[u8], sink: &mut impl Sink) -> Result<()> {
        read_whole(&self.plan, &self.options, &mut self.scratch, datum, sink)
    }

    /// Pushes the first datum of `data` into a sink, and returns its length. Container files hold data end to end.
    #[cfg(feature = "container")]
    pub(crate) fn decode_first(&mut self, data: &[u8], sink: &mut impl Sink) -> Result<usize> {
        let mark = sink.mark();
        let len = Reader::new(&self.plan, &self.options.limits, &mut self.scratch, data).root(sink);
        len.and_then(|len| self.options.limits.check_message(len).map(|()| len)).inspect_err(|_| sink.roll_back(mark))
    }
}

/// Every reason why `reader` cannot read all that `writer` may hold, each with its field path.
///
/// This is the verdict of the resolution that [`Decoder::resolving`] uses, with one addition. A changed time unit is
/// converted there but listed here, since other Avro libraries would take the number in the wrong unit.
pub fn incompatibilities(writer: &Schema, reader: &Schema, limits: &Limits) -> Vec<Error> {
    resolve::resolve(writer, reader, Form::Values(Unions::Wrapped), *limits).1
}

#[inline(always)]
fn read_whole(
    plan: &Plan,
    options: &DecodeOptions,
    scratch: &mut Scratch,
    datum: &[u8],
    sink: &mut impl Sink,
) -> Result<()> {
    options.limits.check_message(datum.len())?;
    let mark = sink.mark();
    let read = |scratch: &mut Scratch, datum: &[u8], sink: &mut _| {
        let end = Reader::new(plan, &options.limits, scratch, datum).root(sink)?;
        if end < datum.len() && !options.ignore_trailing_bytes {
            Err(left_over(datum.len() - end).at(end))
        } else {
            Ok(())
        }
    };
    let result = if options.bare_root_bytes {
        let mut prefixed = std::mem::take(&mut scratch.prefixed);
        prefixed.clear();
        varint::write(&mut prefixed, varint::zigzag(datum.len() as i64));
        prefixed.extend_from_slice(datum);
        let result = read(scratch, &prefixed, sink);
        scratch.prefixed = prefixed;
        result
    } else {
        read(scratch, datum, sink)
    };
    result.inspect_err(|_| sink.roll_back(mark))
}

#[cold]
fn left_over(count: usize) -> Error {
    Error::malformed(format_args!(
        "{count} trailing {} the value, which usually means the wrong schema (`trailingBytes: ignore` allows it)",
        if count == 1 { "byte follows" } else { "bytes follow" }
    ))
}
