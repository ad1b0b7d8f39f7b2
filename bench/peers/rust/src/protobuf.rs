use std::fs;
use std::marker::PhantomData;
use std::path::Path;

use harness::{Codec, Result};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde::{Serialize, Serializer};

use crate::json::Json;

pub struct ProstReflect<J> {
    descriptor: MessageDescriptor,
    json: PhantomData<J>,
}

impl<J: Json> Codec for ProstReflect<J> {
    type Value = DynamicMessage;
    const MESSAGE_INDEXES: &[u8] = &[0];

    fn open(stem: &Path) -> Result<Self> {
        let pool = DescriptorPool::decode(&fs::read(stem.with_extension("desc"))?[..])?;
        let descriptor = pool.files().last().and_then(|file| file.messages().next()).ok_or("no message")?;
        Ok(Self { descriptor, json: PhantomData })
    }

    fn decode_json(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        J::write(&WithNumbers(self.decode_value(message)?), out)
    }

    fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.encode_value(&J::read(json, self.descriptor.clone())?, out)
    }

    fn decode_value(&mut self, message: &[u8]) -> Result<DynamicMessage> {
        Ok(DynamicMessage::decode(self.descriptor.clone(), message)?)
    }

    fn encode_value(&mut self, value: &DynamicMessage, out: &mut Vec<u8>) -> Result<()> {
        // `encode` would walk the message once more, for its length.
        value.encode_raw(out);
        Ok(())
    }
}

/// Prints 64-bit integers as numbers, as we do, which is quicker than as text.
struct WithNumbers(DynamicMessage);

impl Serialize for WithNumbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.0.serialize_with_options(serializer, &SerializeOptions::new().stringify_64_bit_integers(false))
    }
}
