//! The JSON libraries that a serde peer can be paired with.

use harness::Result;
use serde::Serialize;
use serde::de::DeserializeSeed;

pub trait Json {
    fn write(value: &impl Serialize, out: &mut Vec<u8>) -> Result<()>;
    fn read<'a, S: DeserializeSeed<'a>>(json: &'a [u8], seed: S) -> Result<S::Value>;
}

pub struct SerdeJson;

impl Json for SerdeJson {
    fn write(value: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
        Ok(serde_json::to_writer(out, value)?)
    }

    fn read<'a, S: DeserializeSeed<'a>>(json: &'a [u8], seed: S) -> Result<S::Value> {
        // One check of the whole text is quicker than the check of each string that `from_slice` makes.
        let mut deserializer = serde_json::Deserializer::from_str(simdutf8::basic::from_utf8(json)?);
        let value = seed.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(value)
    }
}

pub struct Sonic;

impl Json for Sonic {
    fn write(value: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
        Ok(sonic_rs::to_writer(out, value)?)
    }

    fn read<'a, S: DeserializeSeed<'a>>(json: &'a [u8], seed: S) -> Result<S::Value> {
        let mut deserializer = sonic_rs::Deserializer::from_slice(json);
        let value = seed.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(value)
    }
}
