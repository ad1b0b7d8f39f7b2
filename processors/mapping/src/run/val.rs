//! The values of a running mapping.

use std::cmp::Ordering;

use schemaduct_value::Value;

use super::{Arena, Number};
use crate::error::{Fault, Result};
use crate::syntax::Key;
use crate::time::Moment;

/// A view of a [`Value`], or of something that a mapping made. It points into the record, the program or the arena.
///
/// The tag is a whole word. With a byte, copies are made in overlapping pieces, and the processor stalls on each.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f32),
    Double(f64),
    /// A JSON number, as it was written.
    Digits(&'a [u8]),
    /// Always UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Time(&'a Moment),
    /// A decimal, date, time or UUID, with its printed form. It is that string, but keeps its type if it is only moved.
    Typed(&'a (&'a Value, &'a [u8])),
    List(&'a [Val<'a>]),
    /// No key is there twice.
    Object(&'a [Member<'a>]),
    /// What `deleted()` gives. Neither it nor nothing is ever in an array or an object.
    Deleted,
    /// What an `if` or a `match` gives when no branch is taken.
    Nothing,
}

/// A key, which is UTF-8, and its value.
pub(crate) type Member<'a> = (&'a [u8], Val<'a>);

impl<'a> Val<'a> {
    /// A string if the bytes are UTF-8.
    pub(crate) fn text_or_bytes(bytes: &'a [u8]) -> Self {
        if str::from_utf8(bytes).is_ok() { Self::Text(bytes) } else { Self::Bytes(bytes) }
    }

    pub(crate) fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    #[inline]
    pub(crate) fn is_gone(self) -> bool {
        matches!(self, Self::Deleted | Self::Nothing)
    }

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Int(_) | Self::UInt(_) | Self::Float(_) | Self::Double(_) | Self::Digits(_))
    }

    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::UInt(_) | Self::Float(_) | Self::Double(_) | Self::Digits(_) => "number",
            Self::Text(_) | Self::Typed(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Time(_) => "timestamp",
            Self::List(_) => "array",
            Self::Object(_) => "object",
            Self::Deleted => "delete",
            Self::Nothing => "nothing",
        }
    }

    #[cold]
    pub(crate) fn expected(self, wanted: &str) -> Fault {
        let article = match self {
            Self::Null | Self::Bytes(_) | Self::Nothing => "",
            Self::List(_) | Self::Object(_) => "an ",
            _ => "a ",
        };
        Fault::new(format_args!("expected {wanted}, found {article}{}", self.type_name()))
    }

    /// The bytes of a string or of bytes.
    #[inline]
    pub(crate) fn as_bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) | Self::Typed(&(_, bytes)) => Some(bytes),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn bytes(self) -> Result<&'a [u8]> {
        self.as_bytes().ok_or_else(|| self.expected("a string"))
    }

    pub(crate) fn str(self) -> Result<&'a str> {
        utf8(self.bytes()?)
    }

    /// Like [`Self::str`], without checking what is known to be UTF-8.
    #[inline]
    pub(crate) fn text(self) -> Result<&'a [u8]> {
        if let Self::Text(text) = self { Ok(text) } else { self.str().map(str::as_bytes) }
    }

    pub(crate) fn bool(self) -> Result<bool> {
        if let Self::Bool(value) = self { Ok(value) } else { Err(self.expected("a bool")) }
    }

    pub(crate) fn items(self) -> Result<&'a [Self]> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.expected("an array")) }
    }

    /// The items of an array, or else this value alone.
    pub(crate) fn spread(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub(crate) fn members(self) -> Result<&'a [Member<'a>]> {
        if let Self::Object(members) = self { Ok(members) } else { Err(self.expected("an object")) }
    }

    /// A member of an object, or an item of an array.
    #[inline]
    pub(crate) fn child(&self, key: &[u8]) -> Result<Option<&'a Self>> {
        match *self {
            Self::Object(members) => Ok(members.iter().find(|(name, _)| same(name, key)).map(|(_, value)| value)),
            Self::List(_) if key == b"*" => Err(Fault::new("`*` in a path is not supported; use `map_each`")),
            Self::List(items) => Ok(index(key).and_then(|at| items.get(at))),
            _ => Ok(None),
        }
    }

    #[inline]
    pub(crate) fn find(&self, path: &[Key]) -> Result<Option<&Self>> {
        let mut value = self;
        for key in path {
            let Some(child) = value.child(key)? else { return Ok(None) };
            value = child;
        }
        Ok(Some(value))
    }

    /// The value at `path`, or null.
    #[inline]
    pub(crate) fn get(&self, path: &[Key]) -> Result<Self> {
        Ok(*self.find(path)?.unwrap_or(&Self::Null))
    }

    /// The order of two numbers, strings or times. It is `None` beside NaN.
    pub(crate) fn order(self, other: Self) -> Result<Option<Ordering>> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Ok(Some(left.cmp(&right))),
            _ if self.is_number() => Ok(Number::of(self)?.order(Number::of(other)?)),
            (Self::Time(_), _) | (_, Self::Time(_)) if !other.is_number() => {
                Ok(Some(Moment::of(self)?.nanoseconds().cmp(&Moment::of(other)?.nanoseconds())))
            }
            _ => match self.as_bytes() {
                Some(left) => Ok(Some(left.cmp(other.bytes()?))),
                None => Err(self.expected("a number or a string")),
            },
        }
    }

    /// `depth` is the number of containers around the two.
    pub(crate) fn equals(self, other: Self, arena: &Arena<'a>, depth: usize) -> Result<bool> {
        let all_equal = |pairs: &mut dyn Iterator<Item = (Self, Self)>| {
            arena.limits.check_nesting(depth + 1)?;
            for (left, right) in pairs {
                arena.step()?;
                if !left.equals(right, arena, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => Ok(left == right),
            (Self::Digits(left), Self::Digits(right)) if left == right => Ok(true),
            (Self::Bool(left), Self::Bool(right)) => Ok(left == right),
            (Self::Null, _) | (_, Self::Null) => Ok(matches!((self, other), (Self::Null, Self::Null))),
            (Self::List(left), Self::List(right)) if left.len() == right.len() => {
                all_equal(&mut left.iter().copied().zip(right.iter().copied()))
            }
            (Self::Object(left), Self::Object(right)) if left.len() == right.len() => {
                let pairs = sorted(left, arena)?.iter().zip(sorted(right, arena)?);
                Ok(pairs.clone().all(|(left, right)| left.0 == right.0)
                    && all_equal(&mut pairs.map(|(left, right)| (left.1, right.1)))?)
            }
            _ if self.is_number() != other.is_number() => Ok(false),
            _ => Ok(matches!(self.order(other), Ok(Some(Ordering::Equal)))),
        }
    }
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Fault::new("the bytes are not UTF-8; use `encode` to make text of them"))
}

pub(super) fn sorted<'a>(members: &[Member<'a>], arena: &Arena<'a>) -> Result<&'a [Member<'a>]> {
    let members = arena.copy(members)?;
    members.sort_unstable_by_key(|(key, _)| *key);
    Ok(members)
}

/// The position that a key stands for in an array.
pub(super) fn index(key: &[u8]) -> Option<usize> {
    str::from_utf8(key).ok()?.parse().ok()
}

/// Equality that tells most keys apart without a call.
#[inline]
pub(super) fn same(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && left.last() == right.last() && left == right
}
