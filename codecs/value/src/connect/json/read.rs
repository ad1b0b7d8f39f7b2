//! Follows the steps of a `JsonConverter`'s schema over a payload.

use super::{Op, Step, Struct};
use crate::{Decimal, Error, Kind, Label, Limits, ObjectKind, Result, Scalar, Sink, Source, Temporal, accept, skip};

/// The schema is not recursive, so its own depth bounds that of the payload.
pub(super) struct Reader<'a, S, K> {
    pub(super) source: &'a mut S,
    pub(super) sink: &'a mut K,
    pub(super) buffers: &'a mut [Vec<u8>; 2],
    pub(super) limits: &'a Limits,
}

impl<S: Source, K: Sink> Reader<'_, S, K> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn value(&mut self, step: &Step) -> Result<()> {
        let Self { source, sink, .. } = self;
        match step.op {
            _ if step.is_optional && source.null() => sink.scalar(Scalar::Null),
            Op::Boolean => sink.scalar(Scalar::Bool(accept::boolean(*source)?)),
            Op::Int32 => sink.scalar(Scalar::Int(accept::integer::<i32>(*source)?.into())),
            Op::Int64 => sink.scalar(Scalar::Int(accept::integer(*source)?)),
            Op::String => match source.string() {
                Some(text) => sink.scalar(Scalar::String(text)),
                None => Err(accept::unexpected(*source, Kind::Text)),
            },
            _ => self.other(&step.op),
        }
    }

    /// The types that are too large or too rare to inline in the loop over a struct.
    #[inline(never)]
    fn other(&mut self, op: &Op) -> Result<()> {
        let (source, bytes) = (&mut *self.source, &mut self.buffers[0]);
        bytes.clear();
        let value = match *op {
            Op::Float => Scalar::Float(accept::float(source)?),
            Op::Double => Scalar::Double(accept::double(source)?),
            Op::Bytes => accept::bytes(source, bytes).map(|()| Scalar::Bytes((&*bytes).into()))?,
            Op::Temporal(temporal_type) => {
                let ticks = if temporal_type.is_wide() {
                    accept::integer(source)?
                } else {
                    accept::integer::<i32>(source)?.into()
                };
                Scalar::Temporal(Temporal::from_ticks(temporal_type, ticks))
            }
            Op::Decimal(decimal) => {
                // With `decimal.format=NUMERIC` it is a number.
                if source.kind()? == Kind::Number {
                    accept::convert(source, "a decimal", |value| decimal.append(value, bytes))?;
                } else {
                    accept::bytes(source, bytes)?;
                }
                Scalar::Decimal(Decimal::new(bytes, decimal.scale)?)
            }
            Op::Array(ref item) => return self.list(|this| this.value(item)),
            Op::Entries(ref fields) => return self.list(|this| this.entry(fields)),
            Op::Map(ref value) => return self.map(value),
            Op::Composite(ref layout, _) if layout.read(source, self.sink, self.buffers)? => return Ok(()),
            Op::Struct(ref structure) | Op::Composite(_, ref structure) => return self.structure(structure),
            Op::Boolean | Op::Int32 | Op::Int64 | Op::String => unreachable!("`value` takes the common types"),
        };
        self.sink.scalar(value)
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let (mut list, mut index) = (self.source.begin_list()?, 0);
        self.sink.begin_list(0);
        while self.source.next_item(&mut list)? {
            self.sink.item();
            item(self).map_err(|error| error.in_item(index))?;
            self.limits.check_decoded(self.sink.size())?;
            index += 1;
        }
        self.sink.end_list();
        Ok(())
    }

    fn entry(&mut self, fields: &[(Label, Step); 2]) -> Result<()> {
        let not_a_pair = || Error::mismatch("expected a key and a value");
        let mut pair = self.source.begin_list()?;
        self.sink.begin_object(ObjectKind::Typed, 2);
        for field in fields {
            if !self.source.next_item(&mut pair)? {
                return Err(not_a_pair());
            }
            self.field(field)?;
        }
        self.sink.end_object();
        if self.source.next_item(&mut pair)? { Err(not_a_pair()) } else { Ok(()) }
    }

    fn map(&mut self, value: &Step) -> Result<()> {
        let (mut object, mut index) = (self.source.begin_object()?, 0);
        self.sink.begin_object(ObjectKind::Typed, 0);
        while let Some(key) = self.source.next_key(&mut object)? {
            self.sink.key(key)?;
            self.value(value).map_err(|error| error.in_item(index))?;
            self.limits.check_decoded(self.sink.size())?;
            index += 1;
        }
        self.sink.end_object();
        Ok(())
    }

    fn structure(&mut self, structure: &Struct) -> Result<()> {
        let (mut object, mut rest) = (self.source.begin_object()?, &structure.fields[..]);
        self.sink.begin_object(ObjectKind::Typed, rest.len());
        while let [field, later @ ..] = rest
            && self.source.next_key_is(&mut object, &field.0)
        {
            self.field(field)?;
            rest = later;
        }
        self.unordered_fields(structure, rest, object)?;
        self.sink.end_object();
        Ok(())
    }

    /// Takes what is left of an object, and gives the `rest` of the fields. A converter leaves nothing for this to do.
    fn unordered_fields(&mut self, structure: &Struct, rest: &[(Label, Step)], mut object: S::Cursor) -> Result<()> {
        let (first, mut marks) = (structure.fields.len() - rest.len(), vec![None; rest.len()]);
        while let Some(key) = self.source.next_key(&mut object)? {
            let refusal = |why| Error::mismatch(why).in_field(key.bytes());
            let position = structure.positions.get(key).ok_or_else(|| refusal("the schema has no such field"))?;
            let unseen = position.checked_sub(first).filter(|&at| marks[at].is_none());
            let at = unseen.ok_or_else(|| refusal("the key appears twice"))?;
            marks[at] = Some(self.source.mark());
            skip(self.source, 0, self.limits)?;
        }
        let end = self.source.mark();
        for (field @ (label, step), mark) in rest.iter().zip(marks) {
            match mark {
                Some(mark) => {
                    self.source.rewind(mark);
                    self.field(field)?;
                }
                None if step.is_optional => {
                    self.sink.field(label);
                    self.sink.scalar(Scalar::Null)?;
                }
                None => return Err(Error::mismatch("the field is missing").in_field(label.text())),
            }
        }
        self.source.rewind(end);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field(&mut self, (label, step): &(Label, Step)) -> Result<()> {
        self.sink.field(label);
        self.value(step).map_err(|error| error.in_field(label.text()))
    }
}
