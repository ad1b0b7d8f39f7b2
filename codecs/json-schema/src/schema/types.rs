//! Sets of JSON's types.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use schemaduct_value::{Kind, Numeral, Value};

/// A set of JSON's types. By default it has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Types(u8);

#[allow(missing_docs, reason = "these are the specification's types")]
impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    /// The numbers that are no integers.
    pub const FRACTION: Self = Self(8);
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);

    /// Each name that `type` takes, with its words for a message. `number` comes before the `integer` within it.
    const NAMED: [(Self, &str, &str); 7] = [
        (Self::NULL, "null", "null"),
        (Self::BOOLEAN, "boolean", "a boolean"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::STRING, "string", "a string"),
        (Self::ARRAY, "array", "an array"),
        (Self::OBJECT, "object", "an object"),
    ];

    /// Whether it has all of `other`.
    #[inline(always)]
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it has any of `other`.
    #[inline(always)]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The one type that a JSON value has.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Int(_) | Value::UInt(_) => Self::INTEGER,
            Value::Number(digits) if Numeral::parse(digits.as_bytes()).is_some_and(Numeral::is_whole) => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::List(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
            _ => Self::STRING,
        }
    }

    #[inline(always)]
    pub(crate) fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Null => Self::NULL,
            Kind::Bool => Self::BOOLEAN,
            Kind::Number => Self::NUMBER,
            Kind::Text => Self::STRING,
            Kind::List => Self::ARRAY,
            Kind::Object => Self::OBJECT,
        }
    }

    /// What a value of the keyword `type` stands for.
    pub(super) fn parse(value: &Value) -> Option<Self> {
        let named = |name: &Value| Some(Self::NAMED.iter().find(|named| name.as_str() == Some(named.1))?.0);
        match value {
            Value::List(names) if !names.is_empty() => {
                names.iter().try_fold(Self::NONE, |types, name| Some(types | named(name)?))
            }
            name => named(name),
        }
    }
}

impl Default for Types {
    fn default() -> Self {
        Self::ALL
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Types {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// As in "null or a string".
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = if self.has(Self::FRACTION) { *self | Self::NUMBER } else { *self };
        let mut words = Vec::new();
        for (types, _, word) in Self::NAMED {
            if left.has(types) {
                words.push(word);
                left = left - types;
            }
        }
        f.write_str(&if words.is_empty() { "no value".into() } else { words.join(" or ") })
    }
}
