//! Turns the values of a message's fields into events, wherever the values come from.

use std::marker::PhantomData;

use schemaduct_value::{Error, JsonSink, ObjectKind, Result, Scalar, Sink};

use super::{Context, Occurrence, Occurrences, ReadResult, Stop};
use crate::Enums;
use crate::plan::{Enum, Field, FieldType, JsonForm, Message, Plain, Presence, Repetition};
use crate::wire::{self, FIXED32, FIXED64, Raw, VARINT, Wire};

pub(super) struct Reader<'a, 's, S, O> {
    pub(super) context: Context<'a, 's>,
    pub(super) sink: &'s mut S,
    occurrences: PhantomData<O>,
}

impl<'a, 's, S: Sink, O: Occurrences<'a>> Reader<'a, 's, S, O> {
    #[inline]
    pub(super) fn new(context: Context<'a, 's>, sink: &'s mut S) -> Self {
        Self { context, sink, occurrences: PhantomData }
    }

    #[inline]
    pub(super) fn root(&mut self, root: u32, content: Raw) -> ReadResult {
        self.message(&self.context.plan.messages[root as usize], content, O::Rest::default())?;
        self.check_size()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn message(&mut self, message: &'a Message, content: Raw, rest: O::Rest) -> ReadResult {
        if let Some(twin) = message.twin {
            return self.column_message(message, twin, content, rest);
        }
        if !message.form.is_object() {
            return self.well_known(message, content, rest);
        }
        self.object(message, content, rest)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn object(&mut self, message: &'a Message, content: Raw, rest: O::Rest) -> ReadResult {
        self.enter()?;
        // Few members take less than four bytes, and a small message must not reserve room for a large schema.
        let expected = message.fields.len().min(message.expected.len() + content.bits as usize / 4);
        self.sink.begin_object(ObjectKind::Typed, expected);
        self.members(message, content, rest)?;
        self.sink.end_object();
        self.leave()
    }

    /// Columns have a fixed depth, so a message within another of its type is put out as JSON text.
    #[inline(never)]
    fn column_message(&mut self, message: &'a Message, twin: u32, content: Raw, rest: O::Rest) -> ReadResult {
        let (plan, json_message) = self.context.plan.twin(twin);
        let is_always_json = json_message.is_json() && self.context.depth > 0;
        if !is_always_json && !self.context.scratch.open.contains(&twin) {
            self.context.scratch.open.push(twin);
            return self.object(message, content, rest).inspect(|()| _ = self.context.scratch.open.pop());
        }
        let Context { input, ref mut scratch, depth, .. } = self.context;
        let mut json = std::mem::take(&mut scratch.json);
        json.clear();
        Reader::<_, O>::new(Context { plan, input, scratch, depth }, &mut JsonSink::new(&mut json)).message(
            json_message,
            content,
            rest,
        )?;
        self.sink.scalar(Scalar::String((&json).into()))?;
        scratch.json = json;
        Ok(())
    }

    /// Puts out the fields of a message: with their names if its form has members, and else bare.
    #[inline(never)]
    pub(super) fn members(&mut self, message: &'a Message, content: Raw, rest: O::Rest) -> ReadResult {
        let (offset, unknown_from) = (content.at, self.context.scratch.unknown.len());
        let mut values = O::open(&mut self.context, message, content, rest)?;
        let (mut unread, mut oneofs, mut expected) = (0, 0, 0);
        while let Some(next) = values.next(&mut self.context, message)? {
            let Occurrence { position, field, value, is_packed } = next;
            if O::UNCHECKED && (position < unread || oneofs & field.oneof_bit != 0) {
                return Err(Stop::DISORDER);
            }
            if expected < field.expected_before {
                self.absent(message, &message.expected[expected as usize..field.expected_before as usize], offset)?;
            }
            (unread, oneofs, expected) = (position + 1, oneofs | field.oneof_bit, field.expected_through);
            if field.omits_zero && field.repetition == Repetition::Single && field.kind.normalize(value.bits) == 0 {
                continue;
            }
            self.announce(message, field);
            let result = if field.plain == Some(Plain::String) {
                self.scalar(FieldType::String, value)
            } else if field.repetition == Repetition::Single {
                self.value(field.kind, value, |context| values.rest_of(context, position))
            } else {
                let result;
                (values, result) = self.repeated(values, position, field, value, is_packed);
                result
            };
            result.map_err(|stop| stop.within(message, field, value.at))?;
        }
        values.close(&mut self.context);
        if (expected as usize) < message.expected.len() {
            self.absent(message, &message.expected[expected as usize..], offset)?;
        }
        if unread == 0 && message.form == JsonForm::Value {
            return Err(Error::mismatch("a Value with nothing set has no JSON form").at(offset).into());
        }
        self.unknown(message, unknown_from, offset)
    }

    /// The values of a message that has just two singular fields. One that is absent is zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn pair<T>(
        &mut self,
        message: &'a Message,
        content: Raw,
        rest: O::Rest,
        then: impl FnOnce(&mut Self, Raw, Raw, O::Rest) -> ReadResult<T>,
    ) -> ReadResult<T> {
        let (at, unknown_from) = (content.at, self.context.scratch.unknown.len());
        let mut values = O::open(&mut self.context, message, content, rest)?;
        let zero = Raw { bits: 0, at };
        let first = values.next_of(&mut self.context, 0, &message.fields[0])?.map_or(zero, |(value, _)| value);
        let second = values.next_of(&mut self.context, 1, &message.fields[1])?.map_or(zero, |(value, _)| value);
        let rest = values.rest_of(&self.context, 1);
        self.expect_end(&mut values, message, unknown_from, at)?;
        let result = then(self, first, second, rest);
        values.close(&mut self.context);
        result
    }

    /// Checks that a message whose JSON form has no room for unknown fields holds nothing more.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn expect_end(
        &mut self,
        values: &mut O,
        message: &'a Message,
        unknown_from: usize,
        at: usize,
    ) -> ReadResult {
        if values.next(&mut self.context, message)?.is_some() {
            return Err(Stop::DISORDER);
        }
        if self.context.scratch.unknown.len() > unknown_from {
            Err(self.no_room(message, unknown_from, at))
        } else {
            Ok(())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn enter(&mut self) -> ReadResult {
        self.context.depth += 1;
        Ok(self.context.plan.options.limits.check_nesting(self.context.depth)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn leave(&mut self) -> ReadResult {
        self.context.depth -= 1;
        self.check_size()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn check_size(&self) -> ReadResult {
        Ok(self.context.plan.options.limits.check_decoded(self.sink.size())?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn announce(&mut self, message: &Message, field: &Field) {
        if message.form.has_members() {
            self.sink.field(field.label());
        }
    }

    /// Puts out the defaults of fields that are not on the wire.
    #[inline(never)]
    fn absent(&mut self, message: &'a Message, positions: &[u32], offset: usize) -> ReadResult {
        for &position in positions {
            let field = &message.fields[position as usize];
            self.announce(message, field);
            let zero = Raw { bits: 0, at: offset };
            let result = match field.repetition {
                _ if field.presence == Presence::Required && O::UNCHECKED => Err(Stop::DISORDER),
                _ if field.presence == Presence::Required => Err(Error::mismatch("a required field is missing").into()),
                _ if field.presence == Presence::Explicit => self.sink.scalar(Scalar::Null).map_err(Stop::from),
                Repetition::Single => self.value(field.kind, zero, |_| O::Rest::default()),
                _ => self.begin(field, 0).and_then(|()| self.end(field)),
            };
            result.map_err(|stop| stop.within(message, field, offset))?;
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unknown(&mut self, message: &Message, from: usize, offset: usize) -> ReadResult {
        let unknown = &mut self.context.scratch.unknown;
        if unknown.len() > from {
            if !message.form.has_members() || !self.context.plan.can_hold_unknown {
                return Err(self.no_room(message, from, offset));
            }
            self.sink.field(&self.context.plan.labels.unknown);
            self.sink.scalar(Scalar::Bytes((&unknown[from..]).into()))?;
            unknown.truncate(from);
        }
        Ok(())
    }

    /// The fault of a message whose unknown fields, which start at `from`, cannot be put out.
    #[cold]
    pub(super) fn no_room(&self, message: &Message, from: usize, at: usize) -> Stop {
        let (name, unknown) = (&message.name, &self.context.scratch.unknown[from..]);
        let why = if self.context.plan.can_hold_unknown {
            "unknown fields, which its JSON form cannot keep".into()
        } else {
            let tag = Wire::new(unknown, Raw { bits: unknown.len() as u64, at: 0 }).tag().unwrap_or_default();
            let place = if self.context.plan.options.is_lossless() { "no column can" } else { "canonical JSON cannot" };
            format!("the unknown field {}, which {place} keep", wire::number(tag))
        };
        Error::mismatch(format_args!("{name} holds {why} (unknownFields: drop)")).at(at).into()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn begin(&mut self, repeated: &Field, expected: usize) -> ReadResult {
        if repeated.repetition == Repetition::Map {
            self.sink.begin_object(ObjectKind::Typed, expected)
        } else {
            self.sink.begin_list(expected)
        }
        self.enter()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(&mut self, repeated: &Field) -> ReadResult {
        if repeated.repetition == Repetition::Map {
            self.sink.end_object()
        } else {
            self.sink.end_list()
        }
        self.leave()
    }

    /// Puts out a list or a map. `values` is passed through by value, so that the caller can keep it in registers.
    #[inline(never)]
    fn repeated(
        &mut self,
        mut values: O,
        position: usize,
        field: &'a Field,
        first: Raw,
        is_packed: bool,
    ) -> (O, ReadResult) {
        let result = self.begin(field, 0).and_then(|()| match field.repetition {
            Repetition::Map => self.entries(&mut values, position, field, first),
            _ => self.items(&mut values, position, field, (first, is_packed)),
        });
        (values, result.and_then(|()| self.end(field)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items(&mut self, values: &mut O, position: usize, field: &'a Field, first: (Raw, bool)) -> ReadResult {
        let (mut next, mut count) = (Some(first), 0);
        while let Some((value, is_packed)) = next {
            if is_packed {
                count = self.packed(field, value, count)?;
            } else {
                self.item(field, value).map_err(|stop| stop.map(|error| error.in_item(count).at(value.at)))?;
                count += 1;
            }
            next = values.next_of(&mut self.context, position, field)?;
        }
        // An empty packed list counts as absent, which the index sees to.
        if count == 0 { Err(Stop::DISORDER) } else { Ok(()) }
    }

    /// A packed list can be long, so each common kind gets a loop with no choice in it.
    #[inline(never)]
    fn packed(&mut self, field: &'a Field, list: Raw, count: usize) -> ReadResult<usize> {
        match (field.kind, wire::wire_type(field.tag)) {
            (FieldType::Double, _) => self.numbers(FieldType::Double, FIXED64, list, count),
            (FieldType::Float, _) => self.numbers(FieldType::Float, FIXED32, list, count),
            (FieldType::Int32, VARINT) => self.numbers(FieldType::Int32, VARINT, list, count),
            (FieldType::Int64, VARINT) => self.numbers(FieldType::Int64, VARINT, list, count),
            (kind, wire_type) => self.numbers(kind, wire_type, list, count),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn numbers(&mut self, kind: FieldType, wire_type: u32, list: Raw, mut count: usize) -> ReadResult<usize> {
        let mut wire = Wire::new(self.context.input, list);
        while !wire.is_empty() {
            let value =
                wire.value(wire_type, &mut self.context.scratch.groups).map_err(|error| error.in_item(count))?;
            self.sink.item();
            match kind {
                FieldType::Float => self.sink.scalar(Scalar::Float(f32::from_bits(value.bits as u32)))?,
                _ => self.scalar(kind, value)?,
            }
            self.check_size()?;
            count += 1;
        }
        Ok(count)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn item(&mut self, field: &Field, value: Raw) -> ReadResult {
        self.sink.item();
        self.value(field.kind, value, |_| O::Rest::default())?;
        self.check_size()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entries(&mut self, values: &mut O, position: usize, map: &'a Field, first: Raw) -> ReadResult {
        let (entry, [key_field, value_field]) = self.context.plan.entry_of(map);
        let (mut next, first_key) = (Some((first, false)), self.context.scratch.keys.open());
        while let Some((content, _)) = next {
            self.pair(entry, content, O::Rest::default(), |this, key, value, rest| {
                this.entry(key_field, key, value_field, value, rest)
            })?;
            next = values.next_of(&mut self.context, position, map)?;
        }
        let mut repeats = false;
        self.context.scratch.keys.close(first_key, self.context.input, |_, _| repeats = true);
        if repeats { Err(Stop::DISORDER) } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entry(&mut self, key_field: &Field, key: Raw, value_field: &Field, value: Raw, rest: O::Rest) -> ReadResult {
        if O::UNCHECKED {
            self.context.push_key(key_field, key);
        }
        let mut digits = itoa::Buffer::new();
        let text = match key_field.kind {
            kind if kind.is_string() => key.span(self.context.input),
            kind => kind.key_text(key.bits, &mut digits).into(),
        };
        self.sink.key(text).map_err(|error| error.at(key.at))?;
        let result = self.value(value_field.kind, value, |_| rest);
        result.map_err(|stop| stop.map(|error| error.in_field(text.bytes()).at(value.at)))?;
        self.check_size()
    }

    /// Puts out one value. `rest` is asked for the further parts of a message.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, kind: FieldType, value: Raw, rest: impl FnOnce(&Context<'a, 's>) -> O::Rest) -> ReadResult {
        match self.context.plan.message_of(kind) {
            Some(message) => self.message(message, value, rest(&self.context)),
            None => self.scalar(kind, value),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, kind: FieldType, value: Raw) -> ReadResult {
        let Context { plan, input, .. } = self.context;
        Ok(match kind {
            FieldType::String => self.sink.scalar(Scalar::String(value.span(input))),
            FieldType::Double => self.sink.scalar(Scalar::Double(f64::from_bits(value.bits))),
            FieldType::Int32 => self.sink.scalar(Scalar::Int((value.bits as i32).into())),
            FieldType::Int64 if !plan.quotes_integers => self.sink.scalar(Scalar::Int(value.bits as i64)),
            FieldType::Bool => self.sink.scalar(Scalar::Bool(value.bits != 0)),
            FieldType::Enum(index) => return self.enumeration(&plan.enums[index as usize], value.bits as i32),
            _ => return self.other_scalar(kind, value),
        }?)
    }

    /// The less common kinds, kept apart so that the loops which inline [`Self::value`] stay small.
    #[inline(never)]
    fn other_scalar(&mut self, kind: FieldType, value: Raw) -> ReadResult {
        let Context { plan, input, .. } = self.context;
        let bits = kind.normalize(value.bits);
        Ok(match kind {
            FieldType::Int64 | FieldType::Sint64 | FieldType::Uint64 if plan.quotes_integers => {
                self.sink.scalar(Scalar::String(kind.key_text(value.bits, &mut itoa::Buffer::new()).into()))
            }
            FieldType::Uint64 => self.sink.scalar(Scalar::UInt(bits)),
            FieldType::Float => self.sink.scalar(Scalar::Float(f32::from_bits(bits as u32))),
            FieldType::Bytes => self.sink.scalar(Scalar::Bytes(value.span(input))),
            FieldType::UncheckedString => return self.unchecked_string(value),
            FieldType::JsonNull if bits == 0 => self.sink.scalar(Scalar::Null),
            FieldType::JsonNumber if f64::from_bits(bits).is_finite() => {
                self.sink.scalar(Scalar::Double(f64::from_bits(bits)))
            }
            FieldType::JsonNull => Err(Error::mismatch("a Value with an undeclared null has no JSON form")),
            FieldType::JsonNumber => Err(Error::mismatch("a Value that is NaN or infinite has no JSON form")),
            _ => self.sink.scalar(Scalar::Int(bits as i64)),
        }?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enumeration(&mut self, enumeration: &Enum, number: i32) -> ReadResult {
        Ok(match enumeration.label(number) {
            Some(_) if enumeration.is_null && number == 0 => self.sink.scalar(Scalar::Null),
            Some(label) if self.context.plan.options.enums == Enums::Name => self.sink.symbol(label),
            None if enumeration.is_closed && O::UNCHECKED => return Err(Stop::DISORDER),
            _ => self.enum_number(number),
        }?)
    }

    /// The column of an enum holds text.
    #[inline(never)]
    fn enum_number(&mut self, number: i32) -> Result<()> {
        if self.context.plan.is_for_columns() {
            self.sink.scalar(Scalar::String(itoa::Buffer::new().format(number).into()))
        } else {
            self.sink.scalar(Scalar::Int(number.into()))
        }
    }

    fn unchecked_string(&mut self, value: Raw) -> ReadResult {
        let text = value.span(self.context.input);
        if text.bytes().is_ascii() || str::from_utf8(text.bytes()).is_ok() || !self.context.plan.options.is_lossless() {
            return Ok(self.sink.scalar(Scalar::String(text))?);
        }
        self.enter()?;
        self.sink.begin_object(ObjectKind::Typed, 1);
        self.sink.field(&self.context.plan.labels.bytes);
        self.sink.scalar(Scalar::Bytes(text))?;
        self.sink.end_object();
        self.leave()
    }
}
