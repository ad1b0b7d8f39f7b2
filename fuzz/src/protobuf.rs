//! The Protobuf codec, and messages that between them have every kind of field.

use std::sync::LazyLock;

use schemaduct_protobuf::{Decoder, Encoder, Options, Plan, Schema};
use schemaduct_value::{Result, Value};

use crate::{Codec, LIMITS};

pub struct Protobuf<'a>(&'a Plan, Decoder, Encoder);

const MESSAGES: [&str; 5] = ["fuzz.Scalars", "fuzz.Nested", "fuzz.WellKnown", "fuzz.Edition", "google.protobuf.Value"];

/// For each message, the lossless plan and the canonical one.
static PLANS: LazyLock<[[Plan; 2]; MESSAGES.len()]> = LazyLock::new(|| {
    let references = [("proto3.proto", include_str!("proto3.proto"))];
    let schema = Schema::compile("edition.proto", include_str!("edition.proto"), &references, &LIMITS).unwrap();
    MESSAGES.map(|name| {
        [Options::default(), Options::canonical()].map(|options| {
            Plan::new(&schema, &schema.message(name).unwrap(), Options { limits: LIMITS, ..options }).unwrap()
        })
    })
});

impl<'a> Protobuf<'a> {
    /// The codec for the message that a letter stands for: `a` is the first. A capital asks for canonical JSON.
    pub fn chosen_by(letter: u8) -> Self {
        let plans = &PLANS[usize::from(letter.to_ascii_lowercase().wrapping_sub(b'a')) % MESSAGES.len()];
        Self::new(&plans[usize::from(letter.is_ascii_uppercase())])
    }

    pub fn new(plan: &'a Plan) -> Self {
        Self(plan, Decoder::default(), Encoder::default())
    }
}

impl Codec for Protobuf<'_> {
    const READ_ONLY: &'static [&'static str] = &[];
    const WRITE_ONLY: &'static [&'static str] = &[];

    fn decode_json(&mut self, message: &[u8], json: &mut Vec<u8>) -> Result<()> {
        self.1.decode_json(self.0, message, json)
    }

    fn decode_value(&mut self, message: &[u8]) -> Result<Value> {
        self.1.decode_value(self.0, message)
    }

    fn encode_json(&mut self, json: &[u8], message: &mut Vec<u8>) -> Result<()> {
        self.2.encode_json(self.0, json, message)
    }

    fn encode_value(&mut self, value: &Value, message: &mut Vec<u8>) -> Result<()> {
        self.2.encode_value(self.0, value, message)
    }
}
