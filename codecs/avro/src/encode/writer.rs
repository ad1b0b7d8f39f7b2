//! The one Avro writer: it follows a plan and pulls values from any source.

use schemaduct_value::{
    Error, JsonSource, Keys, Kind, ObjectKind, Result, Scalar, Source, Span, accept, excerpt, skip, varint,
};

use super::EncodeOptions;
use super::branches::Trials;
use super::key_order::KeyOrders;
use super::plan::{Enum, Field, Nullable, Op, Plan, Rare, Record, Step};
use crate::schema::{Composite, DURATION_PARTS};

/// Buffers that outlive a datum.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    /// For each open record whose keys came out of order, where each field was written, as (start, length).
    spans: Vec<(usize, usize)>,
    unordered: Vec<u8>,
    /// The bytes that a dialect gives as text, or the parts of a single value.
    pub(super) bytes: Vec<u8>,
    key_orders: KeyOrders,
    pub(super) keys: Keys,
}

const UNSEEN: (usize, usize) = (usize::MAX, 0);

pub(super) struct Writer<'a, S: Source> {
    pub(super) plan: &'a Plan,
    pub(super) options: &'a EncodeOptions,
    pub(super) scratch: &'a mut Scratch,
    /// Where the datum begins in the output.
    start: usize,
    pub(super) tried: Option<Trials<S::Mark>>,
}

impl<'a, S: Source> Writer<'a, S> {
    #[inline(always)]
    pub(super) fn new(plan: &'a Plan, options: &'a EncodeOptions, scratch: &'a mut Scratch, start: usize) -> Self {
        Self { plan, options, scratch, start, tried: None }
    }

    #[inline(always)]
    pub(super) fn root(mut self, source: &mut S, out: &mut Vec<u8>) -> Result<()> {
        self.scratch.keys.truncate(0);
        self.nested(&self.plan.root, source, out, 0)?;
        source.finish()?;
        self.check_size(out.len())
    }

    /// [`Self::any`], without the call in between for a record.
    #[inline(always)]
    pub(super) fn nested(&mut self, step: &'a Step, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        match *step {
            Step { nullable: None, op: Op::Record(index) } => self.record(index, source, out, depth + 1),
            _ => self.any(step, source, out, depth),
        }
    }

    /// [`Self::step`] as a call, for where a copy of it would not pay.
    #[inline(never)]
    fn any(&mut self, step: &'a Step, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        self.step(step, source, out, depth)
    }

    /// Writes a value that lies within `depth` containers.
    #[inline(always)]
    fn step(&mut self, step: &'a Step, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        if let Some(Nullable { null_byte, union }) = step.nullable {
            if source.null() {
                out.push(null_byte);
                return Ok(());
            }
            if source.object_kind().is_some() {
                return self.union(union as usize, source, out, depth);
            }
            out.push(null_byte ^ 2);
        }
        self.value(&step.op, source, out, depth)
    }

    #[inline(always)]
    fn value(&mut self, op: &'a Op, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        match op {
            Op::Boolean => out.push(accept::boolean(source)?.into()),
            Op::Int => write_long(out, accept::integer::<i32>(source)?.into()),
            Op::Long => write_long(out, accept::integer(source)?),
            Op::Double => out.extend_from_slice(&accept::double(source)?.to_le_bytes()),
            Op::Float => out.extend_from_slice(&accept::float(source)?.to_le_bytes()),
            Op::String => match source.string() {
                Some(text) => write_sized(out, text),
                None => converted_string(source, out)?,
            },
            Op::Record(index) => self.record(*index, source, out, depth + 1)?,
            Op::Union(index) => self.union(*index, source, out, depth)?,
            Op::Enum(enumeration) => {
                let mark = source.mark();
                let index = match source.string() {
                    Some(symbol) if let Some(index) = enumeration.symbols.get(symbol) => index,
                    _ => {
                        source.rewind(mark);
                        symbol(source, enumeration)?
                    }
                };
                write_count(out, index);
            }
            Op::Array(item) => self.array(item, source, out, depth + 1)?,
            Op::Map(value) => self.map(value, source, out, depth + 1)?,
            Op::Rare(rare) => self.rare(rare, source, out)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn record(&mut self, index: usize, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        if !S::IS_UNTYPED
            && let Some(plan) = &self.plan.json
            && let Some(text) = source.string()
        {
            let json = &mut JsonSource::new(text.bytes());
            Writer::new(plan, self.options, self.scratch, self.start).record(index, json, out, depth)?;
            return json.finish();
        }
        self.options.limits.check_nesting(depth)?;
        let record = &self.plan.records[index];
        if source.object_kind() == Some(ObjectKind::Branch) {
            accept::unwrap_record(source, &record.name, |key| record.names.get(key).is_some())?;
        }
        let mut object = source.begin_object()?;
        if !self.scratch.key_orders.is_steady(record.key_order) && self.plan.json.is_none() {
            return self.unordered_fields(record, 0, object, source, out, depth);
        }
        for Field { step, label } in &record.fields {
            if !source.next_key_is(&mut object, label) {
                return self.unordered_fields(record, label.index(), object, source, out, depth);
            }
            self.step(step, source, out, depth).map_err(|error| error.in_field(label.text()))?;
        }
        while let Some(key) = source.next_key(&mut object)? {
            match record.names.get(key) {
                Some(_) => return Err(repeated(key.bytes())),
                None => self.unknown(record, key.bytes()).and_then(|()| skip(source, depth, &self.options.limits))?,
            }
        }
        Ok(())
    }

    /// Writes the fields from `first` on as their keys arrive, and then puts the bytes in the schema's order.
    #[inline(never)]
    fn unordered_fields(
        &mut self,
        record: &'a Record,
        first: usize,
        mut object: S::Cursor,
        source: &mut S,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        let (start, spans_start) = (out.len(), self.scratch.spans.len());
        self.scratch.spans.resize(spans_start + record.fields.len() - first, UNSEEN);
        let (mut expected, is_steady) = (first, self.scratch.key_orders.is_steady(record.key_order));
        let written = loop {
            let guess = is_steady.then(|| self.scratch.key_orders.guess(record.key_order, expected));
            let index = match guess.and_then(|guess| record.fields.get(guess)) {
                Some(guess) if source.next_key_is(&mut object, &guess.label) => guess.label.index(),
                _ => match self.next_known_key(record, &mut object, source, depth) {
                    Ok(Some(index)) => index,
                    end => break end.map(drop),
                },
            };
            // While the order is not steady, the first key is enough to tell when it has become so.
            if is_steady || expected == first {
                self.scratch.key_orders.learn(record.key_order, expected, index);
            }
            expected = index + 1;
            let Field { step, label } = &record.fields[index];
            let Some(slot) =
                index.checked_sub(first).map(|at| spans_start + at).filter(|&at| self.scratch.spans[at] == UNSEEN)
            else {
                break Err(repeated(label.text().as_bytes()));
            };
            let field_start = out.len();
            if let Err(error) = self.step(step, source, out, depth) {
                break Err(error.in_field(label.text()));
            }
            self.scratch.spans[slot] = (field_start - start, out.len() - field_start);
        };
        let result = written.and_then(|()| self.put_in_order(record, first, start, spans_start, out));
        self.scratch.spans.truncate(spans_start);
        result
    }

    #[inline(always)]
    fn next_known_key(
        &self,
        record: &Record,
        object: &mut S::Cursor,
        source: &mut S,
        depth: usize,
    ) -> Result<Option<usize>> {
        while let Some(key) = source.next_key(object)? {
            match record.names.get(key) {
                None => self.unknown(record, key.bytes()).and_then(|()| skip(source, depth, &self.options.limits))?,
                known => return Ok(known),
            }
        }
        Ok(None)
    }

    fn put_in_order(
        &mut self,
        record: &Record,
        first: usize,
        start: usize,
        spans_start: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Scratch { spans, unordered, .. } = &mut *self.scratch;
        unordered.clear();
        unordered.extend_from_slice(&out[start..]);
        // Padding, so that even the last span is copied as one block.
        unordered.extend_from_slice(&[0; 32]);
        out.truncate(start);
        for (index, &(from, len)) in (first..).zip(&spans[spans_start..]) {
            match (unordered.get(from..).and_then(|rest| Span::prefix(rest, len)), &record.absent[index]) {
                (Some(written), _) => written.append_to(out),
                (None, Ok(default)) if let [byte] = **default => out.push(byte),
                (None, Ok(default)) => out.extend_from_slice(default),
                (None, Err(error)) => return Err(error.clone().in_field(record.fields[index].label.text())),
            }
        }
        self.check_size(out.len())
    }

    fn unknown(&self, record: &Record, key: &[u8]) -> Result<()> {
        if self.options.drop_unknown_fields {
            return Ok(());
        }
        let why = format_args!("record {} has no such field (`unknownFields: drop` leaves it out)", record.name);
        Err(Error::mismatch(why).in_field(key))
    }

    #[inline(never)]
    pub(super) fn rare(&mut self, rare: &'a Rare, source: &mut S, out: &mut Vec<u8>) -> Result<()> {
        match *rare {
            Rare::Null | Rare::RootNull if source.null() => {}
            Rare::RootNull if source.object_kind().is_some() => wrapped_null(source)?,
            Rare::Null | Rare::RootNull => return Err(accept::unexpected(source, Kind::Null)),
            Rare::Ticks { wide: true, temporal_type } => write_long(out, accept::ticks(source, temporal_type)?),
            Rare::Ticks { wide: false, temporal_type } => {
                write_long(out, accept::ticks::<i32>(source, temporal_type)?.into())
            }
            Rare::Bytes { size } => write_bytes(out, size, |out| accept::bytes(source, out))?,
            Rare::CodePoints { size } => {
                write_bytes(out, size, |out| accept::text(source, |text| code_points(text, out)))?
            }
            Rare::Decimal { size: None, precision, scale } => {
                with_length(out, |out| accept::decimal(source, precision, scale, out))?
            }
            Rare::Decimal { size: Some(size), precision, scale } => {
                let start = out.len();
                self.check_size(start + size as usize)?;
                accept::decimal(source, precision, scale, out)?;
                // The schema's precision was checked against its size, so the value fits.
                let padding = size as usize - (out.len() - start);
                let sign = if out[start] >= 0x80 { 0xff } else { 0 };
                out.resize(start + size as usize, sign);
                out[start..].rotate_right(padding);
            }
            Rare::BigDecimal => with_length(out, |out| {
                let scale = with_length(out, |out| accept::decimal_with_scale(source, out))?;
                write_long(out, scale.into());
                Ok(())
            })?,
            Rare::ConnectDecimal(decimal) => {
                with_length(out, |out| accept::convert(source, "a decimal", |value| decimal.append(value, out)))?
            }
            Rare::Composite(ref composite, record) => self.composite(composite, record, source, out)?,
            Rare::Uuid => out.extend_from_slice(&accept::uuid(source)?),
            Rare::Duration => duration(source, out)?,
            Rare::Respelled(ref rare) => self.respelled(rare, source, out)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn composite(&mut self, composite: &Composite, record: usize, source: &mut S, out: &mut Vec<u8>) -> Result<()> {
        accept::unwrap_branch(source)?;
        if source.object_kind().is_some() {
            // Its fields are no containers, so the depth does not matter.
            return self.record(record, source, out, 1);
        }
        accept::convert(source, composite.layout.describe(), |value| {
            let parts = composite.layout.split(value, &mut self.scratch.bytes)?;
            Some(parts.and_then(|parts| super::composite::write(composite, &parts, out)))
        })
    }

    #[inline(never)]
    fn array(&mut self, item: &'a Step, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        self.options.limits.check_nesting(depth)?;
        accept::unwrap_branch(source)?;
        // A list of numbers can be long, so each kind gets a loop in which the step is a constant.
        match (item.nullable, &item.op) {
            (None, Op::Int) => self.items(source, out, |this, source, out| this.value(&Op::Int, source, out, depth)),
            (None, Op::Long) => self.items(source, out, |this, source, out| this.value(&Op::Long, source, out, depth)),
            (None, Op::Float) => {
                self.items(source, out, |this, source, out| this.value(&Op::Float, source, out, depth))
            }
            (None, Op::Double) => {
                self.items(source, out, |this, source, out| this.value(&Op::Double, source, out, depth))
            }
            (None, &Op::Record(index)) => {
                self.items(source, out, |this, source, out| this.record(index, source, out, depth + 1))
            }
            _ => self.items(source, out, |this, source, out| this.step(item, source, out, depth)),
        }
    }

    #[inline(never)]
    fn items(
        &mut self,
        source: &mut S,
        out: &mut Vec<u8>,
        write: impl Fn(&mut Self, &mut S, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (mut list, start, mut count) = (source.begin_list()?, out.len(), 0);
        out.push(0);
        while source.next_item(&mut list)? {
            write(self, source, out).map_err(|error| error.in_item(count))?;
            self.check_size(out.len())?;
            count += 1;
        }
        end_block(out, start, count);
        Ok(())
    }

    #[inline(never)]
    fn map(&mut self, value: &'a Step, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        self.options.limits.check_nesting(depth)?;
        if source.object_kind() == Some(ObjectKind::Branch) {
            accept::unwrap_record(source, "a map", |_| false)?;
        }
        let (mut object, start, mut count) = (source.begin_object()?, out.len(), 0);
        let first_key = self.scratch.keys.open();
        out.push(0);
        while let Some(key) = source.next_key(&mut object)? {
            write_sized(out, key);
            let key = out.len() - key.len()..out.len();
            self.scratch.keys.push_text(key.start - start..key.end - start, &out[start..]);
            self.step(value, source, out, depth).map_err(|error| error.in_field(&out[key]))?;
            self.check_size(out.len())?;
            count += 1;
        }
        let mut fault = None;
        self.scratch.keys.close(first_key, &out[start..], |_, key| _ = fault.get_or_insert_with(|| repeated(key)));
        fault.map_or(Ok(()), Err)?;
        end_block(out, start, count);
        Ok(())
    }

    #[inline(always)]
    fn check_size(&self, end: usize) -> Result<()> {
        self.options.limits.check_message(end - self.start)
    }
}

#[inline(always)]
pub(super) fn write_long(out: &mut Vec<u8>, value: i64) {
    varint::write_any(out, varint::zigzag(value));
}

/// Writes a length or an index, which usually takes one byte.
#[inline(always)]
pub(super) fn write_count(out: &mut Vec<u8>, count: usize) {
    varint::write(out, 2 * count as u64);
}

#[inline(always)]
fn write_sized(out: &mut Vec<u8>, bytes: Span<'_>) {
    bytes.append_after(2 * bytes.len(), out);
}

/// Puts the length of what `write` appends before it.
#[inline(always)]
fn with_length<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<T>) -> Result<T> {
    out.push(0);
    let start = out.len();
    let result = write(out)?;
    varint::patch(out, start - 1, 2 * (out.len() - start) as u64);
    Ok(result)
}

/// Writes what `write` appends as bytes of this fixed size, or else after a length.
#[inline(always)]
pub(super) fn write_bytes(
    out: &mut Vec<u8>,
    size: Option<u32>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let Some(size) = size else { return with_length(out, write) };
    let start = out.len();
    write(out)?;
    if out.len() - start != size as usize {
        return Err(Error::mismatch(format_args!("expected {size} bytes, found {}", out.len() - start)));
    }
    Ok(())
}

#[inline(never)]
fn converted_string(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    with_length(out, |out| accept::string(source, out))
}

fn symbol(source: &mut impl Source, Enum { description, symbols }: &Enum) -> Result<usize> {
    accept::convert(source, description, |value| match value {
        Scalar::Symbol(name) | Scalar::String(name) | Scalar::Text(name) => {
            Some(symbols.find(value).ok_or_else(|| symbols.unknown(excerpt(name.bytes()), description)))
        }
        _ => None,
    })
}

pub(super) fn code_points(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    for character in String::from_utf8_lossy(text).chars() {
        let refuse = |_| Error::mismatch(format_args!("{character:?} stands for no byte"));
        out.push(character.try_into().map_err(refuse)?);
    }
    Ok(())
}

/// Ends an array or a map as one block. With no items, the zero that was kept for the count ends it.
#[inline(always)]
fn end_block(out: &mut Vec<u8>, start: usize, count: usize) {
    if count > 0 {
        varint::patch(out, start, 2 * count as u64);
        out.push(0);
    }
}

fn duration(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    accept::unwrap_branch(source)?;
    let (mut object, mut parts) = (source.begin_object()?, [None; 3]);
    while let Some(key) = source.next_key(&mut object)? {
        let index = DURATION_PARTS.iter().position(|part| part.as_bytes() == key.bytes());
        let index = index
            .ok_or_else(|| Error::mismatch("a duration has months, days and milliseconds").in_field(key.bytes()))?;
        let value: u32 = accept::integer(source).map_err(|error| error.in_field(DURATION_PARTS[index]))?;
        if parts[index].replace(value).is_some() {
            return Err(repeated(DURATION_PARTS[index].as_bytes()));
        }
    }
    for (part, name) in parts.into_iter().zip(DURATION_PARTS) {
        out.extend(part.ok_or_else(|| Error::mismatch("the field is missing").in_field(name))?.to_le_bytes());
    }
    Ok(())
}

fn wrapped_null(source: &mut impl Source) -> Result<()> {
    let mut object = source.begin_object()?;
    let is_wrapper = source.next_key(&mut object)?.is_some_and(|key| key.bytes() == b"null")
        && source.null()
        && source.next_key(&mut object)?.is_none();
    if is_wrapper { Ok(()) } else { Err(Error::mismatch("expected {\"null\": null}")) }
}

#[cold]
fn repeated(key: &[u8]) -> Error {
    Error::mismatch("the key appears twice").in_field(key)
}
