//! Frames with a JSON Schema, validated, as `jsonschema.decode` reads them.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use harness::{Codec, Result};
use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
use schemaduct_serdes::{DecodeOptions, Deserializer, json_schema};

pub(crate) struct Frames(Deserializer);

impl Codec for Frames {
    type Value = ();
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        let schemas = MemorySource::new();
        schemas.insert(SchemaId::Id(1), Schema::new(Format::Json, fs::read_to_string(stem.with_extension("json"))?));
        let options = DecodeOptions::json_schema(json_schema::Options { validate: true, ..Default::default() });
        Ok(Self(Deserializer::new(Arc::new(schemas), options)))
    }

    fn decode_json(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Ok(self.0.resolve(frame, None)?.decode_json(out)?)
    }
}
