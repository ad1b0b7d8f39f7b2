//! schemaduct's codecs with their default options, through their public interface.

mod json_schema;
mod mapping;

use std::fs;
use std::path::Path;

use harness::{Codec, Result};
use schemaduct_avro as avro;
use schemaduct_protobuf as protobuf;
use schemaduct_value::{Limits, Value};

fn main() -> Result<()> {
    match std::env::args().skip(1).collect::<Vec<_>>().split_first() {
        Some((format, rest)) if format == "avro" => harness::run::<Avro>(rest),
        Some((format, rest)) if format == "protobuf" => harness::run::<Protobuf>(rest),
        Some((format, rest)) if format == "json-schema" => harness::run::<json_schema::Frames>(rest),
        Some((format, rest)) if format == "mapping" => harness::run::<mapping::Mapper>(rest),
        _ => Err("the first argument is avro, protobuf, json-schema or mapping".into()),
    }
}

struct Avro {
    decoder: avro::Decoder,
    encoder: avro::Encoder,
}

impl Codec for Avro {
    type Value = Value;
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        let schema = avro::Schema::parse(&fs::read_to_string(stem.with_extension("avsc"))?, [], &Limits::default())?;
        Ok(Self {
            decoder: avro::Decoder::new(&schema, Default::default()),
            encoder: avro::Encoder::new(&schema, Default::default()),
        })
    }

    fn decode_json(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Ok(self.decoder.decode_json(message, out)?)
    }

    fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Ok(self.encoder.encode_json(json, out)?)
    }

    fn decode_value(&mut self, message: &[u8]) -> Result<Value> {
        Ok(self.decoder.decode_value(message)?)
    }

    fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.encoder.encode_value(value, out)?)
    }
}

struct Protobuf {
    plan: protobuf::Plan,
    decoder: protobuf::Decoder,
    encoder: protobuf::Encoder,
}

impl Codec for Protobuf {
    type Value = Value;
    const MESSAGE_INDEXES: &[u8] = &[0];

    fn open(stem: &Path) -> Result<Self> {
        let descriptors = fs::read(stem.with_extension("desc"))?;
        let schema = protobuf::Schema::from_descriptor_set(&descriptors, &Limits::default())?;
        let plan = protobuf::Plan::new(&schema, &schema.message_at(&[0])?, Default::default())?;
        Ok(Self { plan, decoder: Default::default(), encoder: Default::default() })
    }

    fn decode_json(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Ok(self.decoder.decode_json(&self.plan, message, out)?)
    }

    fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Ok(self.encoder.encode_json(&self.plan, json, out)?)
    }

    fn decode_value(&mut self, message: &[u8]) -> Result<Value> {
        Ok(self.decoder.decode_value(&self.plan, message)?)
    }

    fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.encoder.encode_value(&self.plan, value, out)?)
    }
}
