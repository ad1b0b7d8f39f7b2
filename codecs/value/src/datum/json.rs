//! Reading and printing JSON text.

use super::{Arena, Datum, DatumSink};
use crate::{JsonSink, JsonSource, Kind, Limits, ObjectKind, Result, Scalar, Sink, Source};

impl<'a> Datum<'a> {
    /// Parses one JSON document, and borrows its strings from it. No number is rounded.
    pub fn from_json(json: &'a [u8], arena: &'a Arena, limits: &Limits) -> Result<Self> {
        let mut parser = Parser { source: JsonSource::new(json), sink: DatumSink::new(arena), limits };
        parser.sink.borrow_from(json);
        parser.value(0)?;
        parser.source.finish()?;
        Ok(parser.sink.take())
    }

    /// Appends the JSON form to `out`.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        self.write_json_within(out, &Limits::NONE).expect("a datum's text is UTF-8");
    }

    /// Like [`Self::write_json`], but it stops with an error once the text is too long or nested too deeply.
    #[inline]
    pub fn write_json_within(&self, out: &mut Vec<u8>, limits: &Limits) -> Result<()> {
        self.print(&mut JsonSink::new(out), 0, limits)
    }

    /// Like [`Self::write_json_within`], for a value inside `depth` containers that `sink` has open.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn print(&self, sink: &mut JsonSink<'_>, depth: usize, limits: &Limits) -> Result<()> {
        match *self {
            Self::Null => sink.null(),
            Self::Bool(value) => sink.bool(value),
            Self::Int(value) => sink.int(value),
            Self::Double(value) | Self::Computed(value) => sink.double(value),
            Self::Text(text) | Self::String(text) | Self::Symbol(text) => {
                sink.string(text.into())?;
            }
            _ => self.print_other(sink, depth, limits)?,
        }
        limits.check_decoded(sink.size())
    }

    /// The kinds that are too large or too rare to inline in the loop over a container.
    fn print_other(&self, sink: &mut JsonSink<'_>, depth: usize, limits: &Limits) -> Result<()> {
        match *self {
            Self::UInt(value) => sink.uint(value),
            Self::Float(value) => sink.float(value),
            Self::Number(digits) | Self::Exact(digits) => sink.json(digits),
            Self::Bytes(bytes) => sink.bytes(bytes),
            Self::Temporal(value) => sink.temporal(value),
            Self::Decimal(decimal) => sink.scalar(Scalar::Decimal(*decimal))?,
            Self::Uuid(bytes) => sink.scalar(Scalar::Uuid(bytes))?,
            Self::List(items) => {
                limits.check_nesting(depth + 1)?;
                sink.begin_list(items.len());
                for item in items {
                    sink.item();
                    item.print(sink, depth + 1, limits)?;
                }
                sink.end_list();
            }
            Self::Object(kind, members) => {
                limits.check_nesting(depth + 1)?;
                sink.begin_object(kind, members.len());
                for (key, value) in members {
                    sink.key((*key).into())?;
                    value.print(sink, depth + 1, limits)?;
                }
                sink.end_object();
            }
            Self::Extension(extension) => extension.fallback.print(sink, depth, limits)?,
            _ => unreachable!("`print` takes the common kinds"),
        }
        Ok(())
    }
}

struct Parser<'l, 'a> {
    source: JsonSource<'a>,
    sink: DatumSink<'a>,
    limits: &'l Limits,
}

impl Parser<'_, '_> {
    /// `depth` is the number of containers around the value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, depth: usize) -> Result<()> {
        let Self { source, sink, .. } = self;
        match source.kind()? {
            Kind::Text => sink.scalar(Scalar::Text(source.text()?))?,
            Kind::Number if let Some(value) = source.int() => sink.scalar(Scalar::Int(value))?,
            Kind::List => self.list(depth + 1)?,
            Kind::Object => self.object(depth + 1)?,
            _ => sink.scalar(source.scalar()?)?,
        }
        self.limits.check_decoded(self.sink.size())
    }

    fn list(&mut self, depth: usize) -> Result<()> {
        self.limits.check_nesting(depth)?;
        let (mut list, mut index) = (self.source.begin_list()?, 0);
        self.sink.begin_list(0);
        while self.source.next_item(&mut list)? {
            self.sink.item();
            self.value(depth).map_err(|error| error.in_item(index))?;
            index += 1;
        }
        self.sink.end_list();
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<()> {
        self.limits.check_nesting(depth)?;
        let mut object = self.source.begin_object()?;
        self.sink.begin_object(ObjectKind::Untyped, 0);
        while let Some(key) = self.source.next_key(&mut object)? {
            let key = self.sink.valid_key(key.bytes());
            self.value(depth).map_err(|error| error.in_field(key))?;
        }
        self.sink.end_object();
        Ok(())
    }
}
