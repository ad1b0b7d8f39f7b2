//! Encodes the value of one field: a scalar, a message, a list or a map.

use schemaduct_value::{Error, JsonSource, Kind as Json, Result, Source, Span, accept, excerpt, varint};

use super::Writer;
use crate::plan::{Enum, Field, Form, Kind, Message, Plain, Plan, Presence, Shape};
use crate::wire::{
    self, DELIMITED, END_GROUP, FIXED32, FIXED64, Raw, SET_ITEM, SET_MESSAGE, SET_NUMBER, START_GROUP, VARINT, Wire,
};

/// What was written for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    Zero,
    Other,
    /// Nothing, for an unknown enum name that is dropped.
    Nothing,
}

impl Written {
    #[inline]
    fn of(bits_or_len: u64) -> Self {
        if bits_or_len == 0 { Self::Zero } else { Self::Other }
    }

    /// Takes back the singular field that begins at `start`, unless it belongs on the wire.
    #[inline(always)]
    fn settle(self, field: &Field, out: &mut Vec<u8>, start: usize) {
        if self == Self::Nothing || (self == Self::Zero) & (field.presence == Presence::Implicit) {
            out.truncate(start);
        }
    }
}

impl<'a, S: Source> Writer<'a, S> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn message(&mut self, message: &'a Message) -> Result<()> {
        if self.source.holds_json()
            && let Some(twin) = self.plan.twin_of(message)
        {
            return self.json_text(twin);
        }
        match message.form {
            Form::Object if S::HAS_EVERY_FIELD => self.columns(message),
            Form::Object => self.members(message, false),
            _ => self.well_known(message),
        }
    }

    #[inline(never)]
    fn json_text(&mut self, (plan, message): (&Plan, &Message)) -> Result<()> {
        let Self { source, out, scratch, start, depth, .. } = self;
        let source = &mut JsonSource::new(source.text()?.bytes());
        Writer { plan, source, out, scratch, start: *start, depth: *depth }.message(message)?;
        source.finish()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn field(&mut self, field: &'a Field) -> Result<()> {
        match field.shape {
            Shape::Single => {
                let start = self.out.len();
                field.encoded_tag.write(self.out);
                self.value(field)?.settle(field, self.out, start);
                Ok(())
            }
            Shape::List | Shape::PackedList => self.list(field),
            Shape::Map => self.map(field),
        }
    }

    /// Writes an extension of a `MessageSet`.
    #[inline(never)]
    pub(super) fn set_item(&mut self, extension: &'a Field) -> Result<()> {
        self.tag(SET_ITEM);
        self.number_field(SET_NUMBER, wire::number(extension.tag).into());
        self.tag(SET_MESSAGE);
        self.embedded(self.plan.message_of(extension.kind).expect("a MessageSet holds messages"), SET_MESSAGE)?;
        self.tag(wire::tag(wire::number(SET_ITEM), END_GROUP));
        Ok(())
    }

    /// Writes a varint field, unless it is zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn number_field(&mut self, tag: u32, bits: u64) {
        if bits != 0 {
            self.tag(tag);
            varint::write_any(self.out, bits);
        }
    }

    #[inline(never)]
    fn list(&mut self, field: &'a Field) -> Result<()> {
        let mut list = self.source.begin_list()?;
        self.enter()?;
        let start = self.out.len();
        let packed = (field.shape == Shape::PackedList).then(|| {
            self.tag(wire::tag(wire::number(field.tag), DELIMITED));
            self.open_length()
        });
        // A packed list of numbers can be long, so each common kind gets a loop with no choice in it.
        let (source, out) = (&mut *self.source, &mut *self.out);
        match (packed, field.kind, wire::wire_type(field.tag)) {
            (Some(_), Kind::Double, _) => numbers(source, list, out, FIXED64, double_bits)?,
            (Some(_), Kind::Float, _) => numbers(source, list, out, FIXED32, float_bits)?,
            (Some(_), Kind::Int32, VARINT) => numbers(source, list, out, VARINT, int32_bits)?,
            (Some(_), Kind::Int64, VARINT) => numbers(source, list, out, VARINT, int64_bits)?,
            _ => self.items(field, &mut list, packed.is_some())?,
        }
        self.check_size()?;
        if packed.is_some_and(|content| self.close_length(content) == 0) {
            self.out.truncate(start);
        }
        self.leave();
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items(&mut self, field: &'a Field, list: &mut S::Cursor, is_packed: bool) -> Result<()> {
        let mut count = 0;
        while self.source.next_item(list)? {
            let item = self.out.len();
            if !is_packed {
                field.encoded_tag.write(self.out);
            }
            if self.value(field).map_err(|error| error.in_item(count))? == Written::Nothing {
                self.out.truncate(item);
            }
            self.check_size()?;
            count += 1;
        }
        Ok(())
    }

    #[inline(never)]
    fn map(&mut self, map: &'a Field) -> Result<()> {
        let (_, [key_field, value_field]) = self.plan.entry_of(map);
        let mut object = self.source.begin_object()?;
        self.enter()?;
        let (first_entry, first_key) = (self.out.len(), self.scratch.keys.len());
        while let Some(text) = self.source.next_key(&mut object)? {
            let start = self.out.len();
            map.encoded_tag.write(self.out);
            self.out.push(0);
            let content = self.out.len();
            let mut key = write_key(self.out, key_field, text).map_err(|error| error.in_field(text.bytes()))?;
            // In a column a null value stands for the default, which is what an entry without one has.
            if !(S::HAS_EVERY_FIELD && self.source.null()) {
                value_field.encoded_tag.write(self.out);
                if self.value(value_field).map_err(|error| self.in_entry(error, key_field, key))? == Written::Nothing {
                    self.out.truncate(start);
                    continue;
                }
            }
            let len = self.close_length(content);
            self.check_size()?;
            if key_field.kind.is_string() {
                key.at += self.out.len() - len - content;
                self.scratch.keys.push_text(Raw { at: key.at - self.start, ..key }, &self.out[self.start..]);
            } else {
                self.scratch.keys.push_number(key.bits);
            }
        }
        let mut repeated = None;
        self.scratch.keys.close(first_key, &self.out[self.start..], |earlier| _ = repeated.get_or_insert(earlier));
        self.leave();
        match repeated {
            Some(position) => self.refuse_key(map, first_entry, position),
            None => Ok(()),
        }
    }

    /// Fails with the key at `position` in the map that has been written from `first_entry` on.
    #[cold]
    fn refuse_key(&mut self, map: &Field, first_entry: usize, position: usize) -> Result<()> {
        let ([key_field, _], groups) = (self.plan.entry_of(map).1, &mut self.scratch.groups);
        groups.reset(&self.plan.options.limits);
        let mut entries = Wire::new(self.out, Raw { bits: (self.out.len() - first_entry) as u64, at: first_entry });
        let mut entry = Raw::default();
        for _ in 0..=position {
            entry = entries.tag().and_then(|tag| entries.value(tag, groups))?;
        }
        let [key, _] = Wire::new(self.out, entry).last_of([key_field.tag, 0], groups)?;
        Err(self.in_entry(Error::mismatch("the key is given twice"), key_field, key.unwrap_or_default()))
    }

    #[cold]
    fn in_entry(&self, error: Error, key_field: &Field, key: Raw) -> Error {
        match key_field.kind {
            kind if kind.is_string() => error.in_field(key.span(self.out).bytes()),
            kind => error.in_field(kind.key_text(key.bits, &mut itoa::Buffer::new())),
        }
    }

    /// Writes one value, without its tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, field: &'a Field) -> Result<Written> {
        match self.plan.message_of(field.kind) {
            Some(message) => self.embedded(message, field.tag).map(|()| Written::Other),
            None => self.scalar(field),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, field: &'a Field) -> Result<Written> {
        let kind = match field.kind {
            Kind::String => Plain::String,
            Kind::Double => Plain::Double,
            Kind::Bool => Plain::Bool,
            Kind::Int32 => Plain::Int32,
            Kind::Int64 => Plain::Int64,
            _ => return self.other_scalar(field),
        };
        plain(self.source, self.out, kind, field.tag)
    }

    /// The less common kinds, kept apart so that the loops which inline [`Self::value`] stay small.
    #[inline(never)]
    fn other_scalar(&mut self, field: &'a Field) -> Result<Written> {
        let bits = match field.kind {
            Kind::Float => float_bits(self.source)?,
            Kind::JsonNumber => double_bits(self.source)?,
            Kind::JsonNull => u64::from(!self.source.null()),
            Kind::Uint32 => accept::integer::<u32>(self.source)?.into(),
            Kind::Uint64 => accept::integer::<u64>(self.source)?,
            Kind::Sint32 => varint::zigzag(accept::integer::<i32>(self.source)?.into()),
            Kind::Sint64 => varint::zigzag(accept::integer::<i64>(self.source)?),
            Kind::Enum(index) => match self.enumeration(&self.plan.enums[index as usize])? {
                Some(number) => number as u64,
                None => return Ok(Written::Nothing),
            },
            Kind::UncheckedString => return self.unchecked_string(),
            _ => return self.bytes(),
        };
        write_number(self.out, field.tag, bits);
        Ok(Written::of(bits))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn embedded(&mut self, message: &'a Message, tag: u32) -> Result<()> {
        if wire::wire_type(tag) == START_GROUP {
            self.message(message)?;
            self.tag(wire::tag(wire::number(tag), END_GROUP));
        } else {
            let content = self.open_length();
            self.message(message)?;
            self.close_length(content);
        }
        Ok(())
    }

    fn bytes(&mut self) -> Result<Written> {
        let (value, content) = (self.source.mark(), self.open_length());
        if let Err(error) = accept::bytes(self.source, self.out) {
            self.source.rewind(value);
            self.loose_base64().ok_or(error)?;
        }
        Ok(Written::of(self.close_length(content) as u64))
    }

    /// Canonical JSON also allows base64 whose last digit has bits to spare that are not zero.
    #[cold]
    fn loose_base64(&mut self) -> Option<()> {
        let text = self.source.text().ok().filter(|_| !self.plan.options.is_lossless())?;
        let standard = text.bytes().iter().map(|&digit| match digit {
            b'-' => b'+',
            b'_' => b'/',
            _ => digit,
        });
        self.scratch.moved.clear();
        self.scratch.moved.extend(standard);
        self.out.extend_from_slice(base64_simd::forgiving_decode_inplace(&mut self.scratch.moved).ok()?);
        Some(())
    }

    fn unchecked_string(&mut self) -> Result<Written> {
        if self.source.kind()? != Json::Object || !self.plan.options.is_lossless() {
            return Ok(Written::of(write_text(self.out, self.source.text()?).bits));
        }
        let refuse = || Error::mismatch("expected a string, found an object");
        let mut object = self.source.begin_object()?;
        let wanted = self.plan.labels.bytes.text().as_bytes();
        self.source.next_key(&mut object)?.filter(|key| key.bytes() == wanted).ok_or_else(refuse)?;
        let written = self.bytes()?;
        self.source.next_key(&mut object)?.map_or(Ok(written), |_| Err(refuse()))
    }

    /// The number of an enum value, or `None` for an unknown one that is dropped.
    #[inline]
    fn enumeration(&mut self, enumeration: &Enum) -> Result<Option<i32>> {
        let drops_unknown = self.plan.options.drop_unknown && !S::HAS_EVERY_FIELD;
        let refuse = |value: String| Error::mismatch(format_args!("{value} is not a value of {}", enumeration.name));
        let number = match self.source.kind()? {
            Json::Text => {
                let name = self.source.text()?.bytes();
                match enumeration.by_name.get(name) {
                    Some(position) => return Ok(Some(enumeration.values[position].0)),
                    None if matches!(name, [b'-' | b'0'..=b'9', ..]) => accept::integer_text(name)?,
                    None if drops_unknown => return Ok(None),
                    None => return Err(refuse(excerpt(name))),
                }
            }
            Json::Number => accept::integer(self.source)?,
            Json::Null if enumeration.is_null && self.source.null() => 0,
            _ => return Err(self.source.unexpected(format_args!("a value of {}", enumeration.name))),
        };
        match enumeration.label(number) {
            None if enumeration.is_closed && drops_unknown => Ok(None),
            None if enumeration.is_closed => Err(refuse(number.to_string())),
            _ => Ok(Some(number)),
        }
    }
}

/// Writes the fields of a source that [has every one](Source::HAS_EVERY_FIELD), as long as they are plain, and
/// returns the others.
///
/// As arguments of its own, the source and the output are known not to overlap, and so stay in registers.
#[inline(never)]
pub(super) fn plain_fields<'a, S: Source>(
    source: &mut S,
    object: S::Cursor,
    out: &mut Vec<u8>,
    mut fields: &'a [Field],
) -> Result<&'a [Field]> {
    while let [field, rest @ ..] = fields
        && let Some(kind) = field.plain
    {
        if is_set(source, object, field) {
            let start = out.len();
            field.encoded_tag.write(out);
            let written = plain(source, out, kind, VARINT).map_err(|error| error.in_field(field.label().text()))?;
            written.settle(field, out, start);
        }
        fields = rest;
    }
    Ok(fields)
}

/// Goes to a field of a source that has every one, and says whether it has a value.
#[inline(always)]
pub(super) fn is_set<S: Source>(source: &mut S, object: S::Cursor, field: &Field) -> bool {
    source.go_to_field(object, field.index as usize);
    !source.null()
}

/// Writes a value of one of the commonest kinds. An integer takes the wire type of `tag`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn plain(source: &mut impl Source, out: &mut Vec<u8>, kind: Plain, tag: u32) -> Result<Written> {
    let bits = match kind {
        Plain::String => return Ok(Written::of(write_text(out, source.text()?).bits)),
        Plain::Double => {
            let bits = double_bits(source)?;
            out.extend_from_slice(&bits.to_le_bytes());
            return Ok(Written::of(bits));
        }
        Plain::Bool => {
            let value = accept::boolean(source)?;
            out.push(value.into());
            return Ok(Written::of(value.into()));
        }
        Plain::Int32 => int32_bits(source)?,
        Plain::Int64 => int64_bits(source)?,
    };
    write_number(out, tag, bits);
    Ok(Written::of(bits))
}

/// Writes the items of a packed list. No number takes over five times the room of its text, so the size can be checked
/// afterwards.
#[inline(never)]
fn numbers<S: Source>(
    source: &mut S,
    mut list: S::Cursor,
    out: &mut Vec<u8>,
    wire_type: u32,
    bits: impl Fn(&mut S) -> Result<u64>,
) -> Result<()> {
    let mut count = 0;
    while source.next_item(&mut list)? {
        write_number(out, wire_type, bits(source).map_err(|error| error.in_item(count))?);
        count += 1;
    }
    Ok(())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn double_bits(source: &mut impl Source) -> Result<u64> {
    accept::double(source).map(f64::to_bits)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn float_bits(source: &mut impl Source) -> Result<u64> {
    accept::float(source).map(|value| value.to_bits().into())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn int32_bits(source: &mut impl Source) -> Result<u64> {
    accept::integer::<i32>(source).map(|value| value as u64)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn int64_bits(source: &mut impl Source) -> Result<u64> {
    accept::integer::<i64>(source).map(|value| value as u64)
}

/// Writes a length and the text, and returns where the text lies.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write_text(out: &mut Vec<u8>, text: Span<'_>) -> Raw {
    text.append_after(text.len(), out);
    Raw { bits: text.len() as u64, at: out.len() - text.len() }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_number(out: &mut Vec<u8>, tag: u32, bits: u64) {
    match wire::wire_type(tag) {
        VARINT => varint::write_any(out, bits),
        FIXED64 => out.extend_from_slice(&bits.to_le_bytes()),
        _ => out.extend_from_slice(&(bits as u32).to_le_bytes()),
    }
}

/// Writes the key of a map entry with its tag, and returns it as it would be read.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write_key(out: &mut Vec<u8>, field: &Field, text: Span<'_>) -> Result<Raw> {
    field.encoded_tag.write(out);
    let bits = match (field.kind, text.bytes()) {
        (Kind::String | Kind::UncheckedString, _) => return Ok(write_text(out, text)),
        (Kind::Bool, b"false") => 0,
        (Kind::Bool, b"true") => 1,
        (Kind::Bool, _) => return Err(Error::mismatch("the key must be \"true\" or \"false\"")),
        (Kind::Int32, text) => accept::integer_text::<i32>(text)? as u64,
        (Kind::Uint32, text) => accept::integer_text::<u32>(text)?.into(),
        (Kind::Uint64, text) => accept::integer_text::<u64>(text)?,
        (Kind::Sint32, text) => varint::zigzag(accept::integer_text::<i32>(text)?.into()),
        (Kind::Sint64, text) => varint::zigzag(accept::integer_text::<i64>(text)?),
        (_, text) => accept::integer_text::<i64>(text)? as u64,
    };
    write_number(out, field.tag, bits);
    Ok(Raw { bits, at: 0 })
}
