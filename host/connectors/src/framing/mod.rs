//! How the messages in a stream of bytes are told apart.

mod container;
mod documents;
mod ends;
mod join;
mod lines;
mod prefixed;
mod split;
mod text;
mod values;

use schemaduct_sdk::registry::UnionForm;
use schemaduct_sdk::{Form, choice};
use schemaduct_value::Limits;

use self::text::Text;
pub(crate) use join::{Joiner, Strictness};
pub(crate) use split::{Boundary, Split, Splitter};

choice! {
    /// How the messages in a file are told apart.
    pub enum Framing {
        /// Each is a line.
        Lines = "lines",
        /// Each is a JSON document, which may span lines or share one. They are written as lines.
        Json = "json",
        /// Each follows its length in four bytes, big-endian. A length of -1 is a tombstone.
        LengthPrefixed = "length-prefixed",
        /// Each follows its length as a varint, which is Protobuf's delimited form.
        Varint = "varint",
        /// Each is a line of base64.
        Base64 = "base64",
        /// The file is one message.
        Whole = "whole",
        /// The file is an Avro container, whose records are structured data.
        Avro = "avro",
    }
}

choice! {
    /// What each record of a file of lines is.
    pub enum Records {
        /// A line.
        Lines = "lines",
        /// A JSON value, which may go on over more lines.
        Values = "values",
        /// Such a value, or an item of an array that stands in the place of one.
        Items = "items",
    }
}

impl Records {
    /// Reads records of JSON within `limits`. `None` leaves the file to its framing.
    pub(crate) fn splitter(self, limits: Limits) -> Option<Box<dyn Splitter>> {
        (self != Self::Lines).then(|| Text::splitter(values::Values::new(self == Self::Items), limits.message_bytes))
    }
}

/// How the values of a container's records are given.
#[derive(Clone, Copy)]
pub(crate) struct AvroForm {
    pub(crate) unions: UnionForm,
    pub(crate) connect_types: bool,
}

impl Framing {
    /// Reads this framing, within `limits`. The rest says how a container's records are given.
    pub(crate) fn splitter(self, limits: Limits, avro: AvroForm, form: Form) -> Box<dyn Splitter> {
        let limit = limits.message_bytes;
        match self {
            Self::Lines => Text::splitter(lines::Lines::default(), limit),
            Self::Json => Text::splitter(documents::Documents::default(), limit),
            Self::LengthPrefixed => split::by(prefixed::LengthPrefixed, limit),
            Self::Varint => split::by(prefixed::Varint, limit),
            Self::Base64 => Text::splitter(lines::Base64::default(), limit),
            Self::Whole => split::by(split::Whole::default(), limit),
            Self::Avro => Box::new(container::Container::new(limits, avro, form)),
        }
    }
}
