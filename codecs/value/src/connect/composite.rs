//! The structs that stand for a single value: Debezium's `VariableScaleDecimal` and its `Structured*` times.
//!
//! A decoder gives the single value only if an encoder would make the same fields of it. Any other stays an object.

use super::structured::Extras;
use super::{Base, TextTime, interval, structured};
use crate::types::Shape;
use crate::{Decimal, Error, Label, ObjectKind, Result, Scalar, Sink, Source, accept, excerpt};

/// What such a struct stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Composite {
    /// A decimal with a scale of its own.
    Decimal,
    /// The text of a date or a time.
    Time(TextTime),
    /// The text of an [`Interval`](super::Interval).
    Interval,
}

/// Where a field's value is among the [`Parts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// An integer, at this position of [`Parts::numbers`].
    Number(usize),
    /// A string, at this position of [`Parts::bytes`].
    Text(usize),
    /// Binary data, at this position of [`Parts::bytes`].
    Bytes(usize),
}

/// The values of a struct's fields. `None` is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts<'a> {
    /// Those that are integers.
    pub numbers: [Option<i64>; 9],
    /// The others.
    pub bytes: [Option<&'a [u8]>; 2],
}

/// The fields that one schema gives such a struct.
#[derive(Clone, Debug)]
pub struct Layout {
    composite: Composite,
    fields: Box<[(Label, Slot)]>,
    extras: Extras,
}

// The numbers from years to seconds come first.
pub(super) const NANOS: usize = 6;
pub(super) const OFFSET: usize = 7;
pub(super) const PRECISION: usize = 8;
pub(super) const ZONE: usize = 0;
pub(super) const SPECIAL: usize = 1;
const SCALE: usize = 0;
const UNSCALED: usize = 0;

impl Composite {
    /// The shape of the single values.
    pub fn shape(self) -> Shape {
        if self == Self::Decimal { Shape::BigDecimal } else { Shape::String }
    }

    /// The layout of a struct with these fields, if each is known and has the usual type.
    pub fn layout<'a>(self, fields: impl IntoIterator<Item = (&'a str, Option<Base>)>) -> Option<Layout> {
        let field = |((name, base), index)| match (self.slot(name)?, base?) {
            (slot @ Slot::Number(_), Base::Int32 | Base::Int64)
            | (slot @ Slot::Text(_), Base::String)
            | (slot @ Slot::Bytes(_), Base::Bytes) => Some((Label::new(name, index), slot)),
            _ => None,
        };
        let fields: Box<[_]> = fields.into_iter().zip(0..).map(field).collect::<Option<_>>()?;
        let has = |wanted| fields.iter().any(|&(_, slot)| slot == wanted);
        let extras = Extras { has_precision: has(Slot::Number(PRECISION)), has_zone: has(Slot::Text(ZONE)) };
        (fields.len() >= 2).then_some(Layout { composite: self, fields, extras })
    }

    fn slot(self, name: &str) -> Option<Slot> {
        let counts = match (self, name) {
            (Self::Decimal, "scale") => return Some(Slot::Number(SCALE)),
            (Self::Decimal, "value") => return Some(Slot::Bytes(UNSCALED)),
            (Self::Decimal, _) => return None,
            (_, "nanos") => return Some(Slot::Number(NANOS)),
            (_, "precision") => return Some(Slot::Number(PRECISION)),
            (Self::Interval, _) => ["years", "months", "days", "hours", "minutes", "seconds"],
            (_, "offsetSeconds") => return Some(Slot::Number(OFFSET)),
            (_, "zoneId") => return Some(Slot::Text(ZONE)),
            (_, "specialValue") => return Some(Slot::Text(SPECIAL)),
            _ => ["year", "month", "day", "hour", "minute", "second"],
        };
        counts.iter().position(|&count| count == name).map(Slot::Number)
    }
}

impl Layout {
    /// The fields in their order.
    #[inline]
    pub fn fields(&self) -> &[(Label, Slot)] {
        &self.fields
    }

    /// What the struct stands for, for a message: "a decimal".
    pub fn describe(&self) -> &'static str {
        match self.composite {
            Composite::Decimal => "a decimal",
            Composite::Time(kind) => kind.describe(),
            Composite::Interval => interval::DESCRIPTION,
        }
    }

    /// The single value that the parts stand for. Its text replaces what `buffer` holds.
    #[inline]
    pub fn join<'a>(&self, parts: &Parts<'a>, buffer: &'a mut Vec<u8>) -> Option<Scalar<'a>> {
        if self.composite == Composite::Decimal {
            let scale = parts.numbers[SCALE]?.try_into().ok()?;
            return Decimal::new(parts.bytes[UNSCALED]?, scale).ok().map(Scalar::Decimal);
        }
        buffer.clear();
        structured::print(self.composite, self.extras, parts, buffer)?;
        let text: &[u8] = buffer;
        (structured::parse(self.composite, self.extras, text)? == *parts).then(|| Scalar::String(text.into()))
    }

    /// The parts of a single value, or `None` for a value of another type. Their bytes replace what `buffer` holds.
    pub fn split<'a>(&self, value: Scalar<'_>, buffer: &'a mut Vec<u8>) -> Option<Result<Parts<'a>>> {
        buffer.clear();
        if self.composite == Composite::Decimal {
            return Some(accept::unscaled(value, u32::MAX, None, buffer)?.map(|scale| {
                let mut parts = Parts::default();
                (parts.numbers[SCALE], parts.bytes[UNSCALED]) = (Some(scale.into()), Some(&buffer[..]));
                parts
            }));
        }
        let (Scalar::String(_) | Scalar::Text(_) | Scalar::Temporal(_)) = value else { return None };
        value.print_text(buffer);
        let text: &[u8] = buffer;
        let parts = structured::parse(self.composite, self.extras, text).filter(|parts| self.holds(parts));
        Some(parts.ok_or_else(|| Error::mismatch(format_args!("{} is not {}", excerpt(text), self.describe()))))
    }

    /// Takes a JSON object that has just these fields, in their order, and pushes its single value. Otherwise it returns
    /// false, and consumes nothing.
    pub fn read(&self, source: &mut impl Source, sink: &mut impl Sink, buffers: &mut [Vec<u8>; 2]) -> Result<bool> {
        let (mark, [stored, text]) = (source.mark(), buffers);
        match self.members(source, stored).and_then(|parts| self.join(&parts, text)) {
            Some(value) => sink.scalar(value).map(|()| true),
            None => {
                source.rewind(mark);
                Ok(false)
            }
        }
    }

    /// Pushes the parts as an object.
    pub fn write(&self, parts: &Parts<'_>, sink: &mut impl Sink) -> Result<()> {
        sink.begin_object(ObjectKind::Typed, self.fields.len());
        for (label, slot) in &self.fields {
            sink.field(label);
            let value = match *slot {
                Slot::Number(at) => parts.numbers[at].map(Scalar::Int),
                Slot::Text(at) => parts.bytes[at].map(|text| Scalar::String(text.into())),
                Slot::Bytes(at) => parts.bytes[at].map(|bytes| Scalar::Bytes(bytes.into())),
            };
            sink.scalar(value.unwrap_or(Scalar::Null))?;
        }
        sink.end_object();
        Ok(())
    }

    fn members<'a>(&self, source: &mut impl Source, stored: &'a mut Vec<u8>) -> Option<Parts<'a>> {
        let (mut object, mut parts, mut ranges) = (source.begin_object().ok()?, Parts::default(), [None, None]);
        stored.clear();
        for (label, slot) in &self.fields {
            if !source.next_key_is(&mut object, label) {
                source.next_key(&mut object).ok()?.filter(|key| key.bytes() == label.text().as_bytes())?;
            }
            let start = stored.len();
            match *slot {
                _ if source.null() => continue,
                Slot::Number(at) => parts.numbers[at] = Some(source.integer()?),
                Slot::Text(_) => source.string()?.append_to(stored),
                Slot::Bytes(_) => accept::bytes(source, stored).ok()?,
            }
            if let Slot::Text(at) | Slot::Bytes(at) = *slot {
                ranges[at] = Some(start..stored.len());
            }
        }
        let stored: &[u8] = stored;
        parts.bytes = ranges.map(|range| Some(&stored[range?]));
        matches!(source.next_key(&mut object), Ok(None)).then_some(parts)
    }

    /// Whether each part that is set has a field.
    fn holds(&self, parts: &Parts<'_>) -> bool {
        let is_set = |(_, slot): &&(Label, Slot)| match *slot {
            Slot::Number(at) => parts.numbers[at].is_some(),
            Slot::Text(at) | Slot::Bytes(at) => parts.bytes[at].is_some(),
        };
        let set = parts.numbers.iter().flatten().count() + parts.bytes.iter().flatten().count();
        self.fields.iter().filter(is_set).count() == set
    }
}
