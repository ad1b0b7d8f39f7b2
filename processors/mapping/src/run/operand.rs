//! How the language sees a [`Datum`]: its type, and its value as each type that an operation can ask for.

use std::any::Any;

use schemaduct_value::{Datum, Extension, Member, ObjectKind, TemporalKind, key_position};

use super::Heap;
use super::exact::ExactNumber;
use crate::error::{EvalError, Result};
use crate::syntax::Key;
use crate::time::ZonedTime;

/// What `deleted()` gives. Neither it nor [`NOTHING`] is ever in an array or an object.
pub(crate) const DELETED: Datum<'static> = Datum::Extension(&DELETED_MARK);
/// What an `if` or a `match` gives when no branch is taken.
pub(crate) const NOTHING: Datum<'static> = Datum::Extension(&NOTHING_MARK);

// These are told by their addresses, which is quicker than asking for the type of a state.
static DELETED_MARK: Extension<'static> = Extension { fallback: Datum::Null, state: &() };
static NOTHING_MARK: Extension<'static> = Extension { fallback: Datum::Null, state: &() };

/// The methods that mappings add to [`Datum`].
pub(crate) trait Operand<'a>: Copy {
    fn datum(self) -> Datum<'a>;

    /// The state of an extension, if it is a `T`.
    #[inline]
    fn state<T: Any>(self) -> Option<&'a T> {
        if let Datum::Extension(extension) = self.datum() { extension.state.downcast_ref() } else { None }
    }

    /// Whether it is deleted or nothing.
    #[inline]
    fn is_absent(self) -> bool {
        self.is_deleted() || self.is_nothing()
    }

    #[inline]
    fn is_deleted(self) -> bool {
        matches!(self.datum(), Datum::Extension(mark) if *mark == DELETED_MARK)
    }

    #[inline]
    fn is_nothing(self) -> bool {
        matches!(self.datum(), Datum::Extension(mark) if *mark == NOTHING_MARK)
    }

    #[inline]
    fn is_number(self) -> bool {
        match self.datum() {
            Datum::Int(_) | Datum::UInt(_) | Datum::Float(_) | Datum::Double(_) | Datum::Computed(_) => true,
            Datum::Number(_) | Datum::Exact(_) | Datum::Decimal(_) => true,
            other => other.state::<ExactNumber>().is_some(),
        }
    }

    #[inline]
    fn is_timestamp(self) -> bool {
        match self.datum() {
            Datum::Temporal(time) => time.kind() == TemporalKind::Timestamp,
            other => other.state::<ZonedTime>().is_some(),
        }
    }

    /// Whether [`Self::bytes`] takes it.
    #[inline]
    fn has_bytes(self) -> bool {
        match self.datum() {
            Datum::Text(_) | Datum::String(_) | Datum::Symbol(_) | Datum::Bytes(_) => true,
            Datum::Decimal(_) | Datum::Temporal(_) | Datum::Uuid(_) => true,
            other => other.is_timestamp(),
        }
    }

    fn type_name(self) -> &'static str {
        match self.datum() {
            Datum::Null => "null",
            Datum::Bool(_) => "bool",
            Datum::Bytes(_) => "bytes",
            Datum::List(_) => "array",
            Datum::Object(..) => "object",
            _ if self.is_number() => "number",
            _ if self.is_timestamp() => "timestamp",
            _ if self.is_deleted() => "delete",
            _ if self.is_nothing() => "nothing",
            _ => "string",
        }
    }

    #[cold]
    fn expected(self, wanted: &str) -> EvalError {
        let name = self.type_name();
        let article = match name {
            "null" | "bytes" | "nothing" => "",
            "array" | "object" => "an ",
            _ => "a ",
        };
        EvalError::new(format_args!("expected {wanted}, found {article}{name}"))
    }

    /// The bytes of a string or of bytes. A decimal, date, time or UUID is printed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bytes(self, heap: &Heap<'a>) -> Result<&'a [u8]> {
        match self.datum() {
            Datum::Text(bytes) | Datum::String(bytes) | Datum::Symbol(bytes) | Datum::Bytes(bytes) => Ok(bytes),
            other => printed(other, heap),
        }
    }

    fn str(self, heap: &Heap<'a>) -> Result<&'a str> {
        utf8(self.bytes(heap)?)
    }

    /// Like [`Self::str`], without checking what is known to be UTF-8.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn text(self, heap: &Heap<'a>) -> Result<&'a [u8]> {
        self.datum().as_text().map_or_else(|| self.str(heap).map(str::as_bytes), Ok)
    }

    #[inline]
    fn bool(self) -> Result<bool> {
        if let Datum::Bool(value) = self.datum() { Ok(value) } else { Err(self.expected("a bool")) }
    }

    #[inline]
    fn items(self) -> Result<&'a [Datum<'a>]> {
        if let Datum::List(items) = self.datum() { Ok(items) } else { Err(self.expected("an array")) }
    }

    #[inline]
    fn members(self) -> Result<&'a [Member<'a>]> {
        if let Datum::Object(_, members) = self.datum() { Ok(members) } else { Err(self.expected("an object")) }
    }

    /// The kind of an object that is made by changing this one.
    #[inline]
    fn edited_kind(self) -> ObjectKind {
        if let Datum::Object(kind, _) = self.datum() { kind.edited() } else { ObjectKind::Untyped }
    }
}

impl<'a> Operand<'a> for Datum<'a> {
    #[inline]
    fn datum(self) -> Self {
        self
    }
}

#[inline(never)]
fn printed<'a>(value: Datum<'a>, heap: &Heap<'a>) -> Result<&'a [u8]> {
    if value.has_bytes() { super::to_text(value, heap) } else { Err(value.expected("a string")) }
}

/// The value at `path`, whose keys may also be positions in arrays.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn find<'v, 'a>(mut value: &'v Datum<'a>, path: &[Key]) -> Result<Option<&'v Datum<'a>>> {
    for key in path {
        let child = match *value {
            Datum::Object(_, members) => key_position(members, key).map(|at| &members[at].1),
            Datum::List(items) => item(items, key)?,
            _ => None,
        };
        let Some(child) = child else { return Ok(None) };
        value = child;
    }
    Ok(Some(value))
}

#[inline(never)]
fn item<'a>(items: &'a [Datum<'a>], key: &[u8]) -> Result<Option<&'a Datum<'a>>> {
    if key == b"*" {
        return Err(EvalError::new("`*` in a path is not supported; use `map_each`"));
    }
    Ok(index(key).and_then(|at| items.get(at)))
}

/// The value at `path`, or null.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn get<'v, 'a>(value: &'v Datum<'a>, path: &[Key]) -> Result<&'v Datum<'a>> {
    Ok(find(value, path)?.unwrap_or(&Datum::Null))
}

/// The items of an array, or else the value alone.
pub(crate) fn spread<'v, 'a>(value: &'v Datum<'a>) -> &'v [Datum<'a>] {
    if let Datum::List(items) = value { items } else { std::slice::from_ref(value) }
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| EvalError::new("the bytes are not UTF-8; use `encode` to make text of them"))
}

/// The position that a key stands for in an array.
pub(super) fn index(key: &[u8]) -> Option<usize> {
    str::from_utf8(key).ok()?.parse().ok()
}
