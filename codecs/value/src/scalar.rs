//! The values that pass between a codec and a [`Sink`](crate::Sink) or a [`Source`](crate::Source).

use std::fmt;

use crate::json::number::{read_int, write_double, write_floating, write_int, write_uint};
use crate::span::append_with;
use crate::{Decimal, Span, Temporal};

/// Any value but a list or an object.
///
/// What a decoder made is *typed*: an encoder converts it exactly or refuses it. [`Text`](Self::Text),
/// [`Number`](Self::Number) and [`Computed`](Self::Computed) are *untyped*: they have no schema behind them, so an
/// encoder reads them as the JSON form of whichever field they meet.
#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    /// Null.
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
    /// A string. A sink gets it straight from the wire and must check that it is UTF-8; a source gives only UTF-8.
    String(Span<'a>),
    /// An enum symbol.
    Symbol(Span<'a>),
    /// Binary data.
    Bytes(Span<'a>),
    /// An exact decimal.
    Decimal(Decimal<'a>),
    /// A date, time or timestamp.
    Temporal(Temporal),
    /// A UUID.
    Uuid([u8; 16]),
    /// Like [`Number`](Self::Number), from a message of a JSON Schema. It is never rounded to fit a float.
    Exact(&'a [u8]),
    /// UTF-8 from a JSON string, or built by a program. For a `bytes` field it is base64.
    Text(Span<'a>),
    /// The characters of a JSON number that is no 64-bit integer.
    Number(&'a [u8]),
    /// A float that a program computed. Unlike a [`Double`](Self::Double), it is rounded to fit a 32-bit field.
    Computed(f64),
}

/// What a value looks like when it is printed as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number.
    Number,
    /// A string, or anything that prints as one: bytes, a decimal, a time, NaN.
    Text,
    /// An array.
    List,
    /// An object.
    Object,
}

/// Where an object came from, which settles whether it is the wrapper of a union's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ObjectKind {
    /// From JSON text, or built by a program. `{"long": 5}` may be a wrapper.
    #[default]
    Untyped,
    /// A record, message or map that a decoder made. It is never a wrapper.
    Typed,
    /// The wrapper that a decoder put around a union's value. Its one key names the branch.
    Branch,
}

impl ObjectKind {
    /// The kind of the object once its members have been changed.
    #[inline]
    pub fn edited(self) -> Self {
        if self == Self::Branch { Self::Untyped } else { self }
    }
}

impl<'a> Scalar<'a> {
    /// The value of a number in JSON's grammar: an integer if it is written as one that 64 bits hold, or else its digits.
    #[inline(always)]
    pub fn from_number(digits: &'a [u8]) -> Self {
        if let Some((value, _)) = read_int(digits, 0) {
            return Self::Int(value);
        }
        // The integers that 64 bits hold, and that `read_int` leaves, have 19 or 20 characters.
        let may_fit = matches!(digits.len(), 19 | 20) && !digits.contains(&b'.');
        let Some(Ok(text)) = may_fit.then(|| str::from_utf8(digits)) else { return Self::Number(digits) };
        text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::UInt)).unwrap_or(Self::Number(digits))
    }

    /// What the value looks like as JSON.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) | Self::UInt(_) | Self::Number(_) | Self::Exact(_) => Kind::Number,
            Self::Float(value) if value.is_finite() => Kind::Number,
            Self::Double(value) | Self::Computed(value) if value.is_finite() => Kind::Number,
            Self::Temporal(value) if !value.has_text() => Kind::Number,
            _ => Kind::Text,
        }
    }

    /// Whether only a decoder makes this variant. Null, booleans and integers are the same whoever made them.
    #[inline]
    pub fn is_typed(self) -> bool {
        !matches!(
            self,
            Self::Null
                | Self::Bool(_)
                | Self::Int(_)
                | Self::UInt(_)
                | Self::Text(_)
                | Self::Number(_)
                | Self::Computed(_)
        )
    }

    /// The value's type, for a message: "a decimal".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::UInt(_) | Self::Number(_) | Self::Exact(_) | Self::Computed(_) => "a number",
            Self::Float(_) => "a float",
            Self::Double(_) => "a double",
            Self::String(_) | Self::Text(_) => "a string",
            Self::Symbol(_) => "an enum symbol",
            Self::Bytes(_) => "bytes",
            Self::Decimal(_) => "a decimal",
            Self::Temporal(value) => value.kind().describe(),
            Self::Uuid(_) => "a UUID",
        }
    }

    /// Appends the JSON form, without the quotes and escapes of a string.
    pub fn print_text(self, out: &mut Vec<u8>) {
        let start = out.len();
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Int(value) => write_int(out, value),
            Self::UInt(value) => write_uint(out, value),
            Self::Float(value) => write_floating(out, value),
            Self::Double(value) | Self::Computed(value) => write_double(out, value),
            Self::String(text) | Self::Symbol(text) | Self::Text(text) => return text.append_to(out),
            Self::Bytes(bytes) => return base64_simd::STANDARD.encode_append(bytes.bytes(), out),
            Self::Decimal(value) => value.print(out),
            Self::Temporal(value) => value.print(out),
            Self::Uuid(bytes) => print_uuid(out, bytes),
            Self::Number(digits) | Self::Exact(digits) => out.extend_from_slice(digits),
        }
        // NaN and the infinities are printed in quotes.
        if out.get(start) == Some(&b'"') {
            out.pop();
            out.remove(start);
        }
    }
}

#[inline]
pub(crate) fn print_uuid(out: &mut Vec<u8>, bytes: [u8; 16]) {
    append_with::<36>(out, |room| uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(room).len());
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print_text(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List => "an array",
            Self::Object => "an object",
        })
    }
}
