//! How the messages in a stream of bytes are told apart.

mod join;
mod lines;
mod prefixed;
mod split;

use schemaduct_sdk::choice;

pub(crate) use join::Joiner;
pub(crate) use split::{Split, Splitter};

choice! {
    /// How the messages in a file are told apart.
    pub enum Framing {
        /// Each is a line.
        Lines = "lines",
        /// Each follows its length in four bytes, big-endian. A length of -1 is a tombstone.
        LengthPrefixed = "length-prefixed",
        /// Each follows its length as a varint, which is Protobuf's delimited form.
        Varint = "varint",
        /// Each is a line of base64.
        Base64 = "base64",
        /// The file is one message.
        Whole = "whole",
    }
}

impl Framing {
    /// Reads this framing, refusing messages of more than `limit` bytes.
    pub(crate) fn splitter(self, limit: usize) -> Box<dyn Splitter> {
        match self {
            Self::Lines => split::by(lines::Lines::default(), limit),
            Self::LengthPrefixed => split::by(prefixed::LengthPrefixed, limit),
            Self::Varint => split::by(prefixed::Varint, limit),
            Self::Base64 => split::by(lines::Base64::default(), limit),
            Self::Whole => split::by(split::Whole::default(), limit),
        }
    }
}
