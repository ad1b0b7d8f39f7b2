//! Readers and writers borrow their schema, so each schema is leaked.

use std::fs;
use std::marker::PhantomData;
use std::path::Path;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use harness::{Codec, Result};
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error};
use serde_avro_fast::de::DeserializerState;
use serde_avro_fast::ser::SerializerConfig;
use serde_transcode::Transcoder;

use crate::json::Json;

/// Transcodes, with no value in between.
pub struct SerdeAvroFast<J> {
    schema: &'static serde_avro_fast::Schema,
    /// Keeps the buffers that reorder fields.
    config: SerializerConfig<'static>,
    json: PhantomData<J>,
}

impl<J: Json> Codec for SerdeAvroFast<J> {
    type Value = ();
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        let schema = Box::leak(Box::new(fs::read_to_string(stem.with_extension("avsc"))?.parse()?));
        Ok(Self { schema, config: SerializerConfig::new(schema), json: PhantomData })
    }

    fn decode_json(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        J::write(&Transcoder::new(DeserializerState::from_slice(message, self.schema).deserializer()), out)
    }

    fn encode_json(&mut self, json: &[u8], out: &mut Vec<u8>) -> Result<()> {
        J::read(json, ToDatum { config: &mut self.config, out })
    }
}

struct ToDatum<'a> {
    config: &'a mut SerializerConfig<'static>,
    out: &'a mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for ToDatum<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        serde_avro_fast::to_datum(&Transcoder::new(json), self.out, self.config).map(drop).map_err(D::Error::custom)
    }
}

pub struct ApacheAvro {
    reader: GenericDatumReader<'static>,
    writer: GenericDatumWriter<'static>,
}

impl Codec for ApacheAvro {
    type Value = Value;
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        // The default of 32 counts unions too, and refuses `tree`.
        apache_avro::util::max_decode_recursion_depth(100);
        let schema = apache_avro::Schema::parse_str(&fs::read_to_string(stem.with_extension("avsc"))?)?;
        let schema = Box::leak(Box::new(schema));
        Ok(Self {
            reader: GenericDatumReader::builder(schema).build()?,
            writer: GenericDatumWriter::builder(schema).validate(false).build()?,
        })
    }

    fn decode_value(&mut self, mut message: &[u8]) -> Result<Value> {
        Ok(self.reader.read_value(&mut message)?)
    }

    fn encode_value(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.writer.write_value_ref(out, value).map(drop)?)
    }
}
