//! The value that passes between steps.

mod arena;
mod copy;
mod edit;
mod json;
mod object;
mod sink;
mod source;

use std::any::Any;
use std::fmt;

pub use arena::Arena;
pub use object::{key_position, same_key};
pub use sink::DatumSink;
pub use source::{DatumCursor, DatumSource};

use crate::{Decimal, Limits, ObjectKind, Temporal, TreeSink, TreeSource, Value, transfer};

/// Structured data that borrows its parts from an [`Arena`], or from the bytes that it was read from. Copying one is
/// free, and there is nothing to drop. It displays as its JSON form.
///
/// ```
/// use schemaduct_value::{Arena, Datum, Limits};
///
/// let arena = Arena::default();
/// let order = Datum::from_json(br#"{"id":7,"customer":{"name":"Ada"}}"#, &arena, &Limits::default())?;
/// let edited = order.remove(&["id"], &arena).set(&["customer", "vip"], Datum::Bool(true), &arena)?;
/// assert_eq!(edited.to_string(), r#"{"customer":{"name":"Ada","vip":true}}"#);
/// assert_eq!(order.at(&["id"]), Some(Datum::Int(7)));
/// # Ok::<(), schemaduct_value::Error>(())
/// ```
///
/// Text is held as bytes, because without unsafe code a `str` would need a second pass to check it. Whoever makes a
/// datum by hand must keep to what each variant says, or printing it panics.
// With a tag of one byte, copies are made in overlapping pieces, and the processor stalls on each. With eight, an
// object's kind would not fit beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u32)]
pub enum Datum<'a> {
    /// Null.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// A signed integer, or an unsigned one of up to 32 bits.
    Int(i64),
    /// An unsigned 64-bit integer.
    UInt(u64),
    /// A 32-bit float.
    Float(f32),
    /// A 64-bit float.
    Double(f64),
    /// A 64-bit float that a step computed. Unlike a double, it may be rounded to fit a 32-bit field.
    Computed(f64),
    /// A JSON number that is no 64-bit integer. It keeps its digits, since only a schema can say what it is.
    Number(&'a [u8]),
    /// Such a number from a message of a JSON Schema. It is never rounded to fit a float.
    Exact(&'a [u8]),
    /// UTF-8 that came from JSON text, or that a step built. An encoder reads it as the JSON form of the field's type,
    /// so it may stand for bytes, a decimal or a time.
    Text(&'a [u8]),
    /// UTF-8 that a schema declared to be a string.
    String(&'a [u8]),
    /// The name of an enum's symbol, in UTF-8.
    Symbol(&'a [u8]),
    /// Binary data, printed as base64.
    Bytes(&'a [u8]),
    /// An exact decimal, printed as a string.
    Decimal(&'a Decimal<'a>),
    /// A date, time or timestamp.
    Temporal(Temporal),
    /// A UUID, printed with hyphens.
    Uuid([u8; 16]),
    /// A list.
    List(&'a [Datum<'a>]),
    /// A record, message or map, in which no key occurs twice.
    Object(ObjectKind, &'a [Member<'a>]),
    /// A value that a step uses while it runs. [`Datum::copy_to`] leaves none in its copy.
    Extension(&'a Extension<'a>),
}

/// A key in UTF-8, and its value.
pub type Member<'a> = (&'a [u8], Datum<'a>);

/// Lets a step keep values of its own among data, such as a mapping's time in a named zone.
#[derive(Debug)]
pub struct Extension<'a> {
    /// What is printed, copied or encoded in its place. It is no list or object.
    pub fallback: Datum<'a>,
    /// What only the step understands.
    pub state: &'a (dyn Any + Send + Sync),
}

impl<'a> Datum<'a> {
    /// A copy of `value`.
    pub fn from_value(value: &Value, arena: &'a Arena) -> Self {
        let mut sink = DatumSink::new(arena);
        transfer(&mut TreeSource::new(value), &mut sink, &Limits::NONE).expect("a value's text is UTF-8");
        sink.take()
    }

    /// A copy that owns its parts.
    pub fn to_value(&self) -> Value {
        let mut sink = TreeSink::default();
        transfer(&mut DatumSource::new(self), &mut sink, &Limits::NONE).expect("a datum's text is UTF-8");
        sink.take()
    }

    /// The UTF-8 of text, a string or a symbol.
    #[inline]
    pub fn as_text(&self) -> Option<&'a [u8]> {
        match *self {
            Self::Text(text) | Self::String(text) | Self::Symbol(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

/// An extension equals only itself, since its state cannot be compared.
impl PartialEq for Extension<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
