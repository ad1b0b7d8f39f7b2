//! The [`Value`] tree as a source.

use std::hash::{Hash, Hasher};

use super::Member;
use crate::accept::unexpected;
use crate::{Decimal, Digits, Kind, Label, ObjectKind, Result, Scalar, Source, Span, Value};

/// Reads a [`Value`]. Its strings and numbers are typed only within an [`Object`](crate::Object) that a decoder made.
#[derive(Debug)]
pub struct TreeSource<'a> {
    at: Place<'a>,
    unscaled: Vec<u8>,
}

/// What remains of a list or an object in a [`TreeSource`].
#[derive(Clone, Copy, Debug)]
pub struct TreeCursor<'a> {
    items: &'a [Value],
    members: &'a [Member],
    is_typed: bool,
}

/// A value, compared by its address.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    value: &'a Value,
    is_typed: bool,
}

impl<'a> TreeSource<'a> {
    /// Stands at `root`.
    #[inline]
    pub fn new(root: &'a Value) -> Self {
        Self { at: Place { value: root, is_typed: false }, unscaled: Vec::new() }
    }
}

impl<'a> TreeCursor<'a> {
    #[inline]
    fn place_of(&self, member: &'a Member) -> Place<'a> {
        Place { value: &member.value, is_typed: self.is_typed && !member.is_changed }
    }
}

impl<'a> Source for TreeSource<'a> {
    type Mark = Place<'a>;
    type Cursor = TreeCursor<'a>;

    #[inline]
    fn mark(&self) -> Place<'a> {
        self.at
    }

    #[inline]
    fn rewind(&mut self, mark: Place<'a>) {
        self.at = mark;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        Ok(match *self.at.value {
            Value::Null => Kind::Null,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) | Value::UInt(_) | Value::Number(_) => Kind::Number,
            Value::Float(value) => Scalar::Float(value).kind(),
            Value::Double(value) => Scalar::Double(value).kind(),
            Value::Temporal(value) => Scalar::Temporal(value).kind(),
            Value::List(_) => Kind::List,
            Value::Object(_) => Kind::Object,
            _ => Kind::Text,
        })
    }

    #[inline]
    fn object_kind(&self) -> Option<ObjectKind> {
        if let Value::Object(object) = self.at.value { Some(object.kind) } else { None }
    }

    #[inline]
    fn null(&mut self) -> bool {
        matches!(self.at.value, Value::Null)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self) -> Result<Scalar<'_>> {
        Ok(match self.at.value {
            Value::Null => Scalar::Null,
            Value::Bool(value) => Scalar::Bool(*value),
            Value::Int(value) => Scalar::Int(*value),
            Value::UInt(value) => Scalar::UInt(*value),
            Value::Float(value) => Scalar::Float(*value),
            Value::Double(value) if self.at.is_typed => Scalar::Double(*value),
            Value::Double(value) => Scalar::Computed(*value),
            Value::Number(digits) if self.at.is_typed => Scalar::Exact(digits.0.as_bytes()),
            Value::Number(digits) => Scalar::Number(digits.0.as_bytes()),
            Value::String(text) if self.at.is_typed => Scalar::String(text.span()),
            Value::String(text) => Scalar::Text(text.span()),
            Value::Bytes(bytes) => Scalar::Bytes(bytes.into()),
            // One that is too long to parse still prints as a string, and a decimal field refuses that string.
            Value::Decimal(Digits(text)) => {
                Decimal::parse(text.as_bytes(), &mut self.unscaled).map_or(Scalar::Text(text.span()), Scalar::Decimal)
            }
            Value::Temporal(value) => Scalar::Temporal(*value),
            Value::Uuid(bytes) => Scalar::Uuid(*bytes),
            Value::List(_) | Value::Object(_) => return Err(unexpected(self, "a single value")),
        })
    }

    #[inline]
    fn bool(&mut self) -> Option<bool> {
        if let Value::Bool(value) = *self.at.value { Some(value) } else { None }
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        if let Value::Int(value) = *self.at.value { Some(value) } else { None }
    }

    #[inline]
    fn float(&mut self) -> Option<f32> {
        match *self.at.value {
            Value::Float(value) => Some(value),
            Value::Int(value) if !self.at.is_typed => Some(value as f32),
            Value::UInt(value) if !self.at.is_typed => Some(value as f32),
            _ => None,
        }
    }

    #[inline]
    fn double(&mut self) -> Option<f64> {
        match *self.at.value {
            Value::Double(value) => Some(value),
            Value::Int(value) if !self.at.is_typed => Some(value as f64),
            Value::UInt(value) if !self.at.is_typed => Some(value as f64),
            _ => None,
        }
    }

    #[inline]
    fn string(&mut self) -> Option<Span<'_>> {
        if let Value::String(text) = self.at.value { Some(text.span()) } else { None }
    }

    #[inline]
    fn begin_list(&mut self) -> Result<TreeCursor<'a>> {
        match self.at.value {
            Value::List(items) => Ok(TreeCursor { items, members: &[], is_typed: self.at.is_typed }),
            _ => Err(unexpected(self, Kind::List)),
        }
    }

    #[inline]
    fn next_item(&mut self, list: &mut TreeCursor<'a>) -> Result<bool> {
        Ok(list.items.split_off_first().map(|value| self.at = Place { value, is_typed: list.is_typed }).is_some())
    }

    #[inline]
    fn begin_object(&mut self) -> Result<TreeCursor<'a>> {
        match self.at.value {
            Value::Object(object) => {
                Ok(TreeCursor { items: &[], members: &object.members, is_typed: object.kind != ObjectKind::Untyped })
            }
            _ => Err(unexpected(self, Kind::Object)),
        }
    }

    #[inline]
    fn next_key_is(&mut self, object: &mut TreeCursor<'a>, guess: &Label) -> bool {
        match object.members {
            [member, rest @ ..] if member.key == *guess.text() => {
                (self.at, object.members) = (object.place_of(member), rest);
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn next_key(&mut self, object: &mut TreeCursor<'a>) -> Result<Option<Span<'_>>> {
        Ok(object.members.split_off_first().map(|member| {
            self.at = object.place_of(member);
            member.key.span()
        }))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.value, other.value)
    }
}

impl Eq for Place<'_> {}

impl Hash for Place<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.value, state);
    }
}
