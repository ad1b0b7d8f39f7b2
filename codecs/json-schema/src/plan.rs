//! A schema, compiled for reading and writing messages.

use std::mem::take;

use schemaduct_value::{Discard, JsonSink, JsonSource, Limits, Paths, Result, Sink, Source};

use crate::branches::Chooser;
use crate::convert::Converter;
use crate::read::{Buffers, Reader, Steps, Stop};
use crate::select::{SelectingSink, Selection};
use crate::typed::TypedReader;
use crate::{Node, Schema, repeats};

/// How a [`Plan`] reads and writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Refuses a message that breaks the schema. Without it, a message need only be well-formed JSON.
    pub validate: bool,
    /// When encoding, leaves out the properties that `additionalProperties: false` forbids.
    pub drop_unknown: bool,
    /// The bounds on size and nesting.
    pub limits: Limits,
}

/// Reads and writes the messages of one schema. It never changes, so threads can share it, each with its own [`Scratch`].
#[derive(Debug)]
pub struct Plan {
    steps: Steps,
    schema: Schema,
    options: Options,
    selection: Option<Selection>,
    /// Whether the schema marks any string as base64.
    has_bytes: bool,
    /// Whether any of Connect's types is printed otherwise than it is stored.
    converts: bool,
}

/// The buffers that plans work in.
#[derive(Debug, Default)]
pub struct Scratch {
    reader: Buffers,
    unescaped: Vec<u8>,
    /// The JSON of a source's value before it is validated, or that of a message before its values get their types.
    converted: Vec<u8>,
    text: Vec<u8>,
    buffers: [Vec<u8>; 2],
}

impl Plan {
    /// It fails if it is to validate with a schema that fails its [check](Schema::check).
    pub fn new(schema: &Schema, options: Options) -> Result<Self> {
        if options.validate {
            schema.check()?;
        }
        let has_bytes = schema.nodes().iter().any(Node::is_base64);
        Ok(Self {
            steps: Steps::new(schema, options.validate),
            schema: schema.clone(),
            options,
            selection: None,
            has_bytes,
            converts: schema.has_connect_types() && schema.outlines().all.iter().any(|own| own.connect.converts()),
        })
    }

    /// Prepares [`Self::decode_paths`] to build `paths` alone. Lists are built whole.
    #[must_use]
    pub fn with_paths(self, paths: &Paths) -> Self {
        Self { selection: (!paths.is_all()).then(|| Selection::new(paths)), ..self }
    }

    /// Pushes [some paths](Self::with_paths) of `message` into a sink. The rest is checked and validated all the same.
    ///
    /// It returns false, and leaves the sink as it was, if the message has a fault or the plan has no paths. Then
    /// [decode](Self::decode) it whole.
    #[inline]
    pub fn decode_paths(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> bool {
        let decode = |selection| self.decode(message, &mut SelectingSink::new(selection, sink), scratch).is_ok();
        self.selection.as_ref().is_some_and(decode)
    }

    /// Pushes the value of `message` into a sink, which an error leaves as it was.
    ///
    /// Its strings and numbers are [typed](schemaduct_value::Scalar::is_typed), and a string that the schema marks as
    /// base64 is bytes.
    #[inline(never)]
    pub fn decode(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        self.options.limits.check_message(message.len())?;
        if self.has_bytes || self.converts {
            self.read_with_types(message, sink, scratch)
        } else {
            self.read(message, sink, scratch)
        }
    }

    /// Appends `message` as one line of compact JSON to `json`, which an error leaves as it was.
    pub fn decode_json(&self, message: &[u8], json: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        self.options.limits.check_message(message.len())?;
        if self.converts {
            return self.read_with_types(message, &mut JsonSink::new(json), scratch);
        }
        self.compact(message, json, scratch)
    }

    /// Appends the message for a JSON document to `out`, which an error leaves as it was.
    pub fn encode_json(&self, json: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        if self.options.drop_unknown || self.converts {
            self.encode(&mut JsonSource::new(json), out, scratch)
        } else {
            self.write(json, out, scratch)
        }
    }

    /// Appends the message for a source's value to `out`, which an error leaves as it was.
    ///
    /// A typed value, such as a decimal or a date, takes the form that the schema has for it, or is refused.
    #[inline(never)]
    pub fn encode(&self, source: &mut impl Source, out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        let mut json = take(&mut scratch.converted);
        json.clear();
        let (outlines, sink) = (self.schema.outlines(), JsonSink::new(&mut json));
        let converted = Converter {
            outlines,
            options: &self.options,
            sink,
            text: &mut scratch.text,
            buffers: &mut scratch.buffers,
        }
        .root(source);
        let result = converted.and_then(|()| self.write(&json, out, scratch));
        scratch.converted = json;
        result
    }

    fn write(&self, json: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        let start = out.len();
        self.compact(json, out, scratch)?;
        self.options.limits.check_message(out.len() - start).inspect_err(|_| out.truncate(start))
    }

    /// Most producers write compact JSON, which is checked and then copied whole.
    fn compact(&self, json: &[u8], out: &mut Vec<u8>, scratch: &mut Scratch) -> Result<()> {
        if !seems_spaced(json) {
            match self.attempt(json, &mut Discard::default(), true, scratch) {
                Ok(true) => return self.options.limits.check_decoded(json.len()).map(|()| out.extend_from_slice(json)),
                Ok(false) | Err(Stop::RepeatedKey) => {}
                Err(stop) => return Err(stop.into_error()),
            }
        }
        self.read(json, &mut JsonSink::new(out), scratch)
    }

    fn read(&self, json: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        let outcome = match self.attempt(json, sink, false, scratch) {
            Err(Stop::RepeatedKey) => {
                let json = repeats::parse(json, &self.options.limits)?.to_string();
                self.attempt(json.as_bytes(), sink, false, scratch)
            }
            outcome => outcome,
        };
        outcome.map(drop).map_err(Stop::into_error)
    }

    #[inline(never)]
    fn read_with_types(&self, message: &[u8], sink: &mut impl Sink, scratch: &mut Scratch) -> Result<()> {
        let (mark, outlines, mut json) = (sink.mark(), self.schema.outlines(), take(&mut scratch.converted));
        json.clear();
        let result = self.compact(message, &mut json, scratch).and_then(|()| {
            let (chooser, source) = (Chooser { outlines, options: &self.options }, JsonSource::new(&json));
            TypedReader { chooser, source, buffers: &mut scratch.buffers }.value(outlines.root, sink, 0)
        });
        scratch.converted = json;
        result.inspect_err(|_| sink.roll_back(mark))
    }

    /// Reads the text once, and says whether it is compact. A sink that `discards` need not be given every value.
    fn attempt(&self, json: &[u8], sink: &mut impl Sink, discards: bool, scratch: &mut Scratch) -> Result<bool, Stop> {
        let (mark, source) = (sink.mark(), JsonSource::with_scratch(json, take(&mut scratch.unescaped)));
        let mut reader =
            Reader::new(&self.steps, &self.schema, &self.options.limits, json, source, &mut scratch.reader);
        let outcome = reader.root(sink, discards);
        scratch.unescaped = reader.into_scratch();
        outcome.inspect_err(|_| sink.roll_back(mark))
    }
}

/// Whether the first colon has a space after it, as Python writes it. It only saves reading such text twice.
fn seems_spaced(json: &[u8]) -> bool {
    json.iter().take(64).skip_while(|&&byte| byte != b':').nth(1) == Some(&b' ')
}
