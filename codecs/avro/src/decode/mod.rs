//! Avro bytes to a sink.

mod composite;
mod input;
mod plan;
mod prune;
pub(crate) mod reader;
mod resolve;
mod skip;

use schemaduct_value::{Error, JsonSink, Limits, Paths, Result, Sink, TreeSink, Value, varint};

use crate::representation::Representation;
use crate::schema::{Base, Node};
use crate::{Dialect, Schema, Scratch, Unions};
use plan::{Plan, Step};
use prune::Pruned;
use reader::Reader;

/// How a [`Decoder`] reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeOptions {
    /// Which JSON form is spoken.
    pub dialect: Dialect,
    /// How the values of unions are printed.
    pub unions: Unions,
    /// Allows bytes after the datum. They usually mean the wrong schema.
    pub ignore_trailing_bytes: bool,
    /// Reads a root of type `bytes` without its length, as Confluent's serializers write it.
    pub bare_root_bytes: bool,
    /// The bounds on size and nesting.
    pub limits: Limits,
}

/// How the data of one schema is decoded. It never changes, so threads can share it, each with its own [`Scratch`].
#[derive(Debug)]
pub struct DecodePlan {
    steps: Plan,
    options: DecodeOptions,
    pruned: Option<Pruned>,
}

impl DecodePlan {
    /// The plan for data written with `schema`.
    pub fn new(schema: &Schema, options: DecodeOptions) -> Self {
        Self::resolving(schema, schema, options)
    }

    /// The plan for data written with `writer`, which gives it the shape of `reader`.
    ///
    /// Where the two do not match, decoding fails for the data that reaches that place. [`incompatibilities`] lists
    /// such places beforehand.
    pub fn resolving(writer: &Schema, reader: &Schema, mut options: DecodeOptions) -> Self {
        options.bare_root_bytes &= matches!(writer.root().base, Base::Bytes);
        Self {
            steps: resolve::resolve(
                writer.root(),
                reader.root(),
                Representation::of_values(options.dialect, options.unions),
                options.limits,
            )
            .0,
            options,
            pruned: None,
        }
    }

    /// The plan for a sink of columns, and whether `reader` keeps every value of `writer` as it is.
    ///
    /// A union of several types is an object with the branch as its one field, and a record within another of its type
    /// is a string of Avro's own JSON. Of the logical types only dates, times and decimals of a fixed scale count. A field
    /// that only `writer` has fails the datum, unless `drop_unknown` is set.
    pub fn for_columns(writer: &Schema, reader: &Schema, drop_unknown: bool, limits: Limits) -> (Self, bool) {
        let (mut steps, losses) =
            resolve::resolve(writer.root(), reader.root(), Representation::Columns { drop_unknown }, limits);
        steps.json = Some(
            resolve::resolve(writer.root(), reader.root(), Representation::AvroJson { drop_unknown }, limits).0.into(),
        );
        (Self { steps, options: DecodeOptions { limits, ..DecodeOptions::default() }, pruned: None }, losses.is_empty())
    }

    /// Prepares [`Self::decode_paths`] to build at least `paths`, and to skip as much of the rest as it can.
    #[must_use]
    pub fn with_paths(mut self, paths: &Paths) -> Self {
        if !paths.is_all() && self.steps.json.is_none() {
            self.pruned = Some(prune::prune(&mut self.steps, paths));
        }
        self
    }

    /// Whether [`Self::decode_paths`] leaves out all that is not among its paths, which go into nothing but records.
    pub fn has_exact_paths(&self) -> bool {
        self.pruned.as_ref().is_some_and(|pruned| pruned.is_exact)
    }

    /// Pushes [some paths](Self::with_paths) of `datum` into a sink, and checks only the framing of the rest.
    ///
    /// It returns false, and leaves the sink as it was, if the datum has a fault or is unusual, or if the plan has no
    /// paths. Then [decode](Self::decode) it whole.
    #[inline]
    pub fn decode_paths(&self, datum: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> bool {
        let read = |Pruned { root, .. }: &Pruned| read_datum(self, root, &mut scratch.reader, datum, sink).is_ok();
        self.pruned.as_ref().is_some_and(read)
    }

    /// Appends the JSON form of `datum` to `json`, which an error leaves as it was.
    pub fn decode_json(&self, datum: &[u8], json: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        self.decode(datum, &mut JsonSink::new(json), scratch)
    }

    /// Pushes `datum` into a sink, which an error leaves as it was.
    #[inline]
    pub fn decode(&self, datum: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        read_datum(self, &self.steps.root, &mut scratch.reader, datum, sink)
    }
}

/// A [`DecodePlan`] with scratch space of its own, for a program that decodes on one thread.
#[derive(Debug)]
pub struct Decoder {
    plan: DecodePlan,
    scratch: Scratch,
    tree: TreeSink,
}

impl Decoder {
    /// See [`DecodePlan::new`].
    pub fn new(schema: &Schema, options: DecodeOptions) -> Self {
        DecodePlan::new(schema, options).into()
    }

    /// See [`DecodePlan::resolving`].
    pub fn resolving(writer: &Schema, reader: &Schema, options: DecodeOptions) -> Self {
        DecodePlan::resolving(writer, reader, options).into()
    }

    /// Appends the JSON form of `datum` to `json`, which an error leaves as it was.
    pub fn decode_json(&mut self, datum: &[u8], json: &mut Vec<u8>) -> Result<()> {
        self.plan.decode_json(datum, json, &mut self.scratch)
    }

    /// The structured value of `datum`.
    pub fn decode_value(&mut self, datum: &[u8]) -> Result<Value> {
        self.plan.decode(datum, &mut self.tree, &mut self.scratch).map(|()| self.tree.take())
    }

    /// Pushes `datum` into a sink, which an error leaves as it was.
    #[inline]
    pub fn decode(&mut self, datum: &[u8], sink: &mut impl Sink) -> Result<()> {
        self.plan.decode(datum, sink, &mut self.scratch)
    }

    /// Pushes the first datum of `data` into a sink, and returns its length. Container files hold data end to end.
    #[cfg(feature = "container")]
    pub(crate) fn decode_first(&mut self, data: &[u8], sink: &mut impl Sink) -> Result<usize> {
        let (mark, limits) = (sink.mark(), &self.plan.options.limits);
        let len =
            Reader::new(&self.plan.steps, limits, &mut self.scratch.reader, data).root(&self.plan.steps.root, sink);
        len.and_then(|len| limits.check_message(len).map(|()| len)).inspect_err(|_| sink.roll_back(mark))
    }
}

impl From<DecodePlan> for Decoder {
    fn from(plan: DecodePlan) -> Self {
        Self { plan, scratch: Scratch::default(), tree: TreeSink::default() }
    }
}

/// Every reason why `reader` cannot read all that `writer` may hold, each with its field path.
///
/// This is the verdict of the resolution that [`Decoder::resolving`] uses, with one addition. A changed time unit is
/// converted there but listed here, since other Avro libraries would take the number in the wrong unit.
pub fn incompatibilities(writer: &Schema, reader: &Schema, limits: &Limits) -> Vec<Error> {
    resolve::resolve(writer.root(), reader.root(), Representation::Values(Unions::Wrapped), *limits).1
}

/// The value of a field's default, from its bytes.
pub(crate) fn default_value(node: Node<'_>, bytes: &[u8], representation: Representation) -> Option<Value> {
    let (limits, mut sink) = (Limits::default(), TreeSink::default());
    let (plan, _) = resolve::resolve(node, node, representation, limits);
    Reader::new(&plan, &limits, &mut Default::default(), bytes).root(&plan.root, &mut sink).ok()?;
    Some(sink.take())
}

#[inline(always)]
fn read_datum(
    DecodePlan { steps: plan, options, .. }: &DecodePlan,
    root: &Step,
    scratch: &mut reader::Scratch,
    datum: &[u8],
    sink: &mut impl Sink,
) -> Result<()> {
    options.limits.check_message(datum.len())?;
    let mark = sink.mark();
    let read = |scratch: &mut reader::Scratch, datum: &[u8], sink: &mut _| {
        let end = Reader::new(plan, &options.limits, scratch, datum).root(root, sink)?;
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
