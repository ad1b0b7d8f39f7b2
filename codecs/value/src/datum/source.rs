use std::hash::{Hash, Hasher};

use super::{Datum, Member, same_key};
use crate::accept::unexpected;
use crate::{Kind, Label, ObjectKind, Result, Scalar, Source, Span};

/// Reads a [`Datum`] with its types.
#[derive(Debug)]
pub struct DatumSource<'a> {
    current: &'a Datum<'a>,
}

/// What remains of a list or an object in a [`DatumSource`].
#[derive(Clone, Copy, Debug)]
pub struct DatumCursor<'a> {
    items: &'a [Datum<'a>],
    members: &'a [Member<'a>],
}

/// A value, compared by its address.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a>(&'a Datum<'a>);

impl<'a> DatumSource<'a> {
    /// Stands at `root`.
    #[inline]
    pub fn new(root: &'a Datum<'a>) -> Self {
        Self { current: root }
    }
}

impl<'a> Source for DatumSource<'a> {
    type Mark = Place<'a>;
    type Cursor = DatumCursor<'a>;

    #[inline]
    fn mark(&self) -> Place<'a> {
        Place(self.current)
    }

    #[inline]
    fn rewind(&mut self, mark: Place<'a>) {
        self.current = mark.0;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        Ok(match self.current {
            Datum::Null => Kind::Null,
            Datum::Bool(_) => Kind::Bool,
            Datum::Int(_) | Datum::UInt(_) | Datum::Number(_) | Datum::Exact(_) => Kind::Number,
            Datum::Float(value) if value.is_finite() => Kind::Number,
            Datum::Double(value) | Datum::Computed(value) if value.is_finite() => Kind::Number,
            Datum::Temporal(value) if !value.has_text() => Kind::Number,
            Datum::List(_) => Kind::List,
            Datum::Object(..) => Kind::Object,
            Datum::Extension(extension) => Self::new(&extension.fallback).kind()?,
            _ => Kind::Text,
        })
    }

    #[inline]
    fn object_kind(&self) -> Option<ObjectKind> {
        if let Datum::Object(kind, _) = *self.current { Some(kind) } else { None }
    }

    #[inline]
    fn null(&mut self) -> bool {
        matches!(self.current, Datum::Null)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self) -> Result<Scalar<'_>> {
        Ok(match *self.current {
            Datum::Null => Scalar::Null,
            Datum::Bool(value) => Scalar::Bool(value),
            Datum::Int(value) => Scalar::Int(value),
            Datum::UInt(value) => Scalar::UInt(value),
            Datum::Float(value) => Scalar::Float(value),
            Datum::Double(value) => Scalar::Double(value),
            Datum::Computed(value) => Scalar::Computed(value),
            Datum::Number(digits) => Scalar::Number(digits),
            Datum::Exact(digits) => Scalar::Exact(digits),
            Datum::Text(text) => Scalar::Text(text.into()),
            Datum::String(text) => Scalar::String(text.into()),
            Datum::Symbol(name) => Scalar::Symbol(name.into()),
            Datum::Bytes(bytes) => Scalar::Bytes(bytes.into()),
            Datum::Decimal(decimal) => Scalar::Decimal(*decimal),
            Datum::Temporal(value) => Scalar::Temporal(value),
            Datum::Uuid(bytes) => Scalar::Uuid(bytes),
            Datum::List(_) | Datum::Object(..) => return Err(unexpected(self, "a single value")),
            Datum::Extension(extension) => {
                self.current = &extension.fallback;
                return self.scalar();
            }
        })
    }

    #[inline]
    fn bool(&mut self) -> Option<bool> {
        if let Datum::Bool(value) = *self.current { Some(value) } else { None }
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        if let Datum::Int(value) = *self.current { Some(value) } else { None }
    }

    #[inline]
    fn float(&mut self) -> Option<f32> {
        if let Datum::Float(value) = *self.current { Some(value) } else { None }
    }

    #[inline]
    fn double(&mut self) -> Option<f64> {
        if let Datum::Double(value) | Datum::Computed(value) = *self.current { Some(value) } else { None }
    }

    #[inline]
    fn string(&mut self) -> Option<Span<'_>> {
        if let Datum::String(text) | Datum::Text(text) = *self.current { Some(text.into()) } else { None }
    }

    #[inline]
    fn begin_list(&mut self) -> Result<DatumCursor<'a>> {
        match self.current {
            Datum::List(items) => Ok(DatumCursor { items, members: &[] }),
            _ => Err(unexpected(self, Kind::List)),
        }
    }

    #[inline]
    fn next_item(&mut self, list: &mut DatumCursor<'a>) -> Result<bool> {
        Ok(list.items.split_off_first().map(|item| self.current = item).is_some())
    }

    #[inline]
    fn begin_object(&mut self) -> Result<DatumCursor<'a>> {
        match self.current {
            Datum::Object(_, members) => Ok(DatumCursor { items: &[], members }),
            _ => Err(unexpected(self, Kind::Object)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_is(&mut self, object: &mut DatumCursor<'a>, guess: &Label) -> bool {
        match object.members {
            [(key, value), rest @ ..] if same_key(key, guess.text().as_bytes()) => {
                (self.current, object.members) = (value, rest);
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn next_key(&mut self, object: &mut DatumCursor<'a>) -> Result<Option<Span<'_>>> {
        Ok(object.members.split_off_first().map(|(key, value)| {
            self.current = value;
            key.into()
        }))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Place<'_> {}

impl Hash for Place<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
