//! Decoded values as columns, for data that has a [`Type`] but no schema any more, such as a part of a message.

use std::sync::Arc;

use schemaduct_value::types::{Implied, Shape};
use schemaduct_value::{
    self as value, Datum, DatumSource, Decimal, Error, JsonSink, Kind, ObjectKind, Scalar, Sink, Source, Type, accept,
};
use schemaduct_value::{Span, Spelling, TemporalKind, compare_numbers, excerpt};

use crate::columns::{Column, Input, VALUE};
use crate::sink::ColumnSink;
use crate::{Columns, Decoded, Options, Result};

/// Converts the values of one type to columns.
pub struct ValueBridge {
    columns: Arc<Columns>,
    pub(crate) is_record: bool,
    sink: ColumnSink,
    writer: ValueWriter,
}

/// Writes one row of a [`ValueBridge`].
pub(crate) struct RowWriter<'a> {
    root: &'a Column,
    is_record: bool,
    sink: &'a mut ColumnSink,
    writer: &'a mut ValueWriter,
}

struct ValueWriter {
    options: Options,
    /// For each open record, which of its fields have been given.
    given: Vec<bool>,
    bytes: Vec<u8>,
    /// For each open record, the members that go to its [rest](Column::rest), each after a comma.
    rest: Vec<u8>,
}

impl ValueBridge {
    /// A record gets a column for each field, and any other type the one column `value`.
    pub fn new(value_type: &Type, options: Options) -> value::Result<Self> {
        let (record, is_record) = Self::as_record(value_type);
        let columns = Arc::new(Columns::new(&record, Input::Values, options)?);
        let writer = ValueWriter { options, given: Vec::new(), bytes: Vec::new(), rest: Vec::new() };
        Ok(Self { sink: ColumnSink::new(&columns), columns, is_record, writer })
    }

    /// The columns of every batch.
    pub fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// Makes a batch of those values that are good, and lists the others.
    pub fn decode<S: Source>(&mut self, values: impl Iterator<Item = S> + Clone) -> Result<Decoded> {
        self.fill(values, |mut source, writer| writer.write(&mut source))
    }

    /// The record whose fields are the columns of a type, and whether that is the type itself.
    pub(crate) fn as_record(value_type: &Type) -> (Type, bool) {
        match value_type.shape() {
            Shape::Record(_) => (value_type.clone(), true),
            _ => (Type::of(Shape::Null).with(&[VALUE], value_type).expect("a null gives way to a record"), false),
        }
    }

    /// Makes a batch of the rows that `read` accepts. One that it does not write is null, or zero or empty.
    pub(crate) fn fill<T>(
        &mut self,
        rows: impl Iterator<Item = T> + Clone,
        mut read: impl FnMut(T, RowWriter<'_>) -> value::Result<()>,
    ) -> Result<Decoded> {
        let Self { columns, is_record, sink, writer } = self;
        sink.fill(rows, |row, sink| read(row, RowWriter { root: &columns.root, is_record: *is_record, sink, writer }))
    }
}

impl RowWriter<'_> {
    /// Makes the row of a source's value. An error leaves none.
    pub(crate) fn write(self, source: &mut impl Source) -> value::Result<()> {
        let (mark, Self { root, is_record, sink, writer }) = (self.sink.mark(), self);
        writer.given.clear();
        writer.rest.clear();
        let written = if is_record {
            writer.value(root, source, sink)
        } else {
            sink.begin_object(ObjectKind::Typed, 1);
            writer.child(root, 0, source, sink).map(|()| sink.end_object())
        };
        written.inspect_err(|_| sink.roll_back(mark))
    }
}

impl ValueWriter {
    fn value(&mut self, column: &Column, source: &mut impl Source, sink: &mut ColumnSink) -> value::Result<()> {
        if column.field.is_nullable() && source.null() {
            // This message holds null as a value, and is left out of its record when it is unset.
            let holds_null = column.value.name() == Some("google.protobuf.Value");
            return if holds_null { sink.scalar(Scalar::String("null".into())) } else { Ok(()) };
        }
        let shape = column.value.shape();
        if !matches!(shape, Shape::Union(_)) {
            accept::unwrap_branch(source)?;
        }
        let bytes = &mut self.bytes;
        bytes.clear();
        // Of a JSON Schema's single values, only Connect's logical types have names.
        if column.has_json_schema() && !column.is_json() && column.value.name().is_none() {
            check_json_kind(shape, source)?;
        }
        let scalar = match *shape {
            _ if column.is_json() => {
                value::transfer(source, &mut JsonSink::new(bytes), &self.options.limits)?;
                Scalar::String((&*bytes).into())
            }
            Shape::Record(_) => return self.record(column, source, sink),
            Shape::Union(_) => return self.union(column, source, sink),
            Shape::List(_) => return self.list(column, source, sink),
            Shape::Map { .. } => return self.map(column, source, sink),
            Shape::Null | Shape::Json => return Err(accept::unexpected(source, Kind::Null)),
            Shape::Boolean => Scalar::Bool(accept::boolean(source)?),
            Shape::Int32 => Scalar::Int(accept::integer::<i32>(source)?.into()),
            Shape::UInt32 => Scalar::Int(accept::integer::<u32>(source)?.into()),
            Shape::Int64 => Scalar::Int(accept::integer(source)?),
            Shape::UInt64 => Scalar::UInt(accept::integer(source)?),
            Shape::Float32 if column.has_json_schema() => {
                source.scalar()?.print_text(bytes);
                Scalar::Float(accept::float(&mut DatumSource::new(&Datum::Exact(bytes)))?)
            }
            Shape::Float32 => Scalar::Float(accept::float(source)?),
            Shape::Float64 if column.has_json_schema() => Scalar::Double(exact_double(source, bytes)?),
            Shape::Float64 => Scalar::Double(accept::double(source)?),
            Shape::Instant => Scalar::Temporal(accept::temporal(source, TemporalKind::Timestamp, Spelling::Lenient)?),
            Shape::Temporal(of) if column.field.data_type().primitive_width() == Some(4) => {
                Scalar::Int(accept::ticks::<i32>(source, of)?.into())
            }
            Shape::Temporal(of) => Scalar::Int(accept::ticks(source, of)?),
            Shape::Decimal { precision, scale } => {
                accept::decimal(source, precision, scale, bytes)?;
                Scalar::Decimal(Decimal::new(bytes, scale as i32)?)
            }
            Shape::BigDecimal => {
                let scale = accept::decimal_with_scale(source, bytes)?;
                Scalar::Decimal(Decimal::new(bytes, scale)?)
            }
            Shape::Bytes | Shape::Fixed(_) => {
                accept::bytes(source, bytes)?;
                if matches!(*shape, Shape::Fixed(size) if size != bytes.len()) {
                    return Err(Error::mismatch(format_args!("expected {shape}, found {} bytes", bytes.len())));
                }
                Scalar::Bytes((&*bytes).into())
            }
            Shape::Enum { is_open: true, .. } if source.kind()? == Kind::Number => {
                source.scalar()?.print_text(bytes);
                Scalar::String((&*bytes).into())
            }
            Shape::String | Shape::Enum { .. } | Shape::Uuid => match source.string() {
                Some(text) => return sink.scalar(Scalar::String(text)),
                None => {
                    if column.has_json_schema() { json_string(source, bytes) } else { accept::string(source, bytes) }?;
                    Scalar::String((&*bytes).into())
                }
            },
        };
        sink.scalar(scalar)
    }

    /// A field of a record, or a branch of a union.
    fn child(
        &mut self,
        parent: &Column,
        at: usize,
        source: &mut impl Source,
        sink: &mut ColumnSink,
    ) -> value::Result<()> {
        sink.field(&parent.labels[at]);
        self.value(&parent.children[at], source, sink).map_err(|error| error.in_field(parent.labels[at].text()))
    }

    fn record(&mut self, column: &Column, source: &mut impl Source, sink: &mut ColumnSink) -> value::Result<()> {
        let (mut object, first, mut next) = (source.begin_object()?, self.given.len(), 0);
        let (rest, rest_start) = (column.rest(), self.rest.len());
        self.given.resize(first + column.children.len(), false);
        sink.begin_object(ObjectKind::Typed, 0);
        loop {
            let guess = column.labels.get(next).filter(|_| rest != Some(next));
            if !guess.is_some_and(|guess| source.next_key_is(&mut object, guess)) {
                let Some(key) = source.next_key(&mut object)? else { break };
                match column.positions.get(key).filter(|&position| rest != Some(position)) {
                    Some(position) => next = position,
                    None if rest.is_some() => {
                        self.begin_rest_member(key)?;
                        value::transfer(source, &mut JsonSink::new(&mut self.rest), &self.options.limits)?;
                        continue;
                    }
                    None if self.options.drop_unknown => {
                        value::skip(source, 0, &self.options.limits)?;
                        continue;
                    }
                    None => {
                        let why = "no column can keep this field (unknownFields: drop)";
                        return Err(Error::mismatch(why).in_field(key.bytes()));
                    }
                }
            }
            if std::mem::replace(&mut self.given[first + next], true) {
                return Err(Error::mismatch("the field is given twice").in_field(column.labels[next].text()));
            }
            if rest.is_some() && column.children[next].implied == Implied::Null && source.null() {
                self.begin_rest_member(column.labels[next].text().span())?;
                self.rest.extend_from_slice(b"null");
            } else {
                self.child(column, next, source, sink)?;
            }
            next += 1;
        }
        if let Some(rest) = rest.filter(|_| self.rest.len() > rest_start) {
            self.rest[rest_start] = b'{';
            self.rest.push(b'}');
            sink.field(&column.labels[rest]);
            sink.scalar(Scalar::String((&self.rest[rest_start..]).into()))?;
            self.rest.truncate(rest_start);
        }
        // In a required property of a JSON Schema, a null would come back as one that was there.
        let needs_value =
            |child: &Column| !child.field.is_nullable() || child.has_json_schema() && child.implied == Implied::Other;
        let children = column.children.iter().zip(&column.labels).zip(self.given.drain(first..));
        for ((child, label), _) in children.filter(|((child, _), is_given)| !is_given && needs_value(child)) {
            match (child.implied, child.value.shape()) {
                (Implied::Zero, Shape::Enum { symbols, .. }) => {
                    sink.field(label);
                    sink.scalar(Scalar::String(symbols.first().map_or("", String::as_str).into()))?;
                }
                // A cell that is left alone is zero.
                (Implied::Zero, _) => {}
                _ => return Err(Error::mismatch("the field is missing").in_field(label.text())),
            }
        }
        sink.end_object();
        Ok(())
    }

    fn begin_rest_member(&mut self, key: Span<'_>) -> value::Result<()> {
        // A new sink puts a comma before a key.
        JsonSink::new(&mut self.rest).key(key)
    }

    fn union(&mut self, column: &Column, source: &mut impl Source, sink: &mut ColumnSink) -> value::Result<()> {
        let branch = if source.object_kind() == Some(ObjectKind::Branch) {
            let mut wrapper = source.begin_object()?;
            let name = source.next_key(&mut wrapper)?.map_or(&[][..], |name| name.bytes());
            match column.positions.get(name) {
                Some(branch) => branch,
                None if name == b"null" && column.field.is_nullable() => return Ok(()),
                None => return Err(Error::mismatch(format_args!("the union has no branch {}", excerpt(name)))),
            }
        } else {
            bare_branch(column, source)?.ok_or_else(|| accept::unexpected(source, "a branch of the union"))?
        };
        sink.begin_object(ObjectKind::Branch, 1);
        self.child(column, branch, source, sink).map(|()| sink.end_object())
    }

    fn list(&mut self, column: &Column, source: &mut impl Source, sink: &mut ColumnSink) -> value::Result<()> {
        let (mut list, mut index) = (source.begin_list()?, 0);
        sink.begin_list(0);
        while source.next_item(&mut list)? {
            sink.item();
            self.value(&column.children[0], source, sink).map_err(|error| error.in_item(index))?;
            self.options.limits.check_decoded(sink.size())?;
            index += 1;
        }
        sink.end_list();
        Ok(())
    }

    fn map(&mut self, column: &Column, source: &mut impl Source, sink: &mut ColumnSink) -> value::Result<()> {
        let (mut object, mut index) = (source.begin_object()?, 0);
        sink.begin_object(ObjectKind::Typed, 0);
        while let Some(key) = source.next_key(&mut object)? {
            sink.key(key)?;
            self.value(&column.children[1], source, sink).map_err(|error| error.in_item(index))?;
            self.options.limits.check_decoded(sink.size())?;
            index += 1;
        }
        sink.end_object();
        Ok(())
    }
}

/// A message need not obey its JSON Schema. The string `"12"` in a column of integers would come back as a number.
fn check_json_kind(shape: &Shape, source: &mut impl Source) -> value::Result<()> {
    let is_number =
        matches!(shape, Shape::Int32 | Shape::Int64 | Shape::Float32 | Shape::Float64 | Shape::Decimal { .. });
    if is_number && source.kind()? != Kind::Number { Err(accept::unexpected(source, Kind::Number)) } else { Ok(()) }
}

/// The string of a JSON Schema's message, in which bytes are base64.
fn json_string(source: &mut impl Source, text: &mut Vec<u8>) -> value::Result<()> {
    let mark = source.mark();
    if let Ok(bytes @ Scalar::Bytes(_)) = source.scalar() {
        bytes.print_text(text);
        return Ok(());
    }
    source.rewind(mark);
    accept::string(source, text)
}

/// A JSON number as a double, if the shortest digits of that are the same number.
fn exact_double(source: &mut impl Source, text: &mut Vec<u8>) -> value::Result<f64> {
    const ALWAYS_EXACT_DIGITS: usize = 15;
    let mark = source.mark();
    source.scalar()?.print_text(text);
    source.rewind(mark);
    let (double, length) = (accept::double(source)?, text.len());
    if length > ALWAYS_EXACT_DIGITS || text.iter().any(u8::is_ascii_alphabetic) {
        Scalar::Double(double).print_text(text);
        let (given, kept) = str::from_utf8(text).unwrap_or_default().split_at(length);
        if compare_numbers(given, kept).is_none_or(|order| order.is_ne()) {
            let why = "would be rounded in a column of doubles; with `multipleOf`, a number gets a column of decimals";
            return Err(Error::mismatch(format_args!("{} {why}", excerpt(given))));
        }
    }
    Ok(double)
}

/// The branch for which a decoder gives the source's value without a wrapper. The value is not consumed.
fn bare_branch(union: &Column, source: &mut impl Source) -> value::Result<Option<usize>> {
    let Shape::Union(branches) = union.value.shape() else { return Ok(None) };
    let (mark, kind) = (source.mark(), source.kind()?);
    let scalar = (!matches!(kind, Kind::List | Kind::Object)).then(|| source.scalar()).transpose()?;
    let holds = |shape: &Shape| match (scalar, shape) {
        (Some(Scalar::Int(value)), Shape::Int32) => i32::try_from(value).is_ok(),
        (Some(Scalar::Bool(_)), Shape::Boolean)
        | (Some(Scalar::Int(_)), Shape::Int64)
        | (Some(Scalar::Float(_)), Shape::Float32)
        | (Some(Scalar::Double(_)), Shape::Float64)
        | (Some(Scalar::String(_) | Scalar::Uuid(_)), Shape::String | Shape::Uuid)
        | (Some(Scalar::Symbol(_)), Shape::Enum { .. })
        | (Some(Scalar::Bytes(_)), Shape::Bytes | Shape::Fixed(_))
        | (Some(Scalar::Decimal(_)), Shape::Decimal { .. } | Shape::BigDecimal)
        | (Some(Scalar::Temporal(_)), Shape::Temporal(_)) => true,
        (None, Shape::List(_)) => kind == Kind::List,
        (None, Shape::Record(_) | Shape::Map { .. }) => kind == Kind::Object,
        _ => false,
    };
    let mut candidates = branches.iter().zip(&union.children);
    let branch = candidates.position(|(branch, column)| !branch.is_wrapped && holds(column.value.shape()));
    source.rewind(mark);
    Ok(branch)
}
