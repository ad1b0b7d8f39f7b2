//! The jsonschema crate. The output is a copy of the frame's body, which is quicker than printing what was parsed.

use std::fs;
use std::path::Path;

use harness::{Codec, Result};
use jsonschema::Validator;
use jsonschema::json::JsonText;
use serde_json::Value;

/// On a tree that serde_json has built.
pub(crate) struct OnTree(Validator);

/// On the crate's own tokens, with no tree.
pub(crate) struct OnText(Validator<JsonText>);

impl Codec for OnTree {
    type Value = ();
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        Ok(Self(jsonschema::validator_for(&schema(stem)?)?))
    }

    fn decode_json(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<()> {
        copy_if_valid(frame, out, |body| Ok(self.0.is_valid(&serde_json::from_slice(body)?)))
    }
}

impl Codec for OnText {
    type Value = ();
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        Ok(Self(jsonschema::options_for::<JsonText>().build(&schema(stem)?)?))
    }

    fn decode_json(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<()> {
        copy_if_valid(frame, out, |body| Ok(self.0.is_valid(JsonText::parse(body)?.root())))
    }
}

fn schema(stem: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(stem.with_extension("json"))?)?)
}

fn copy_if_valid(frame: &[u8], out: &mut Vec<u8>, is_valid: impl FnOnce(&[u8]) -> Result<bool>) -> Result<()> {
    let body = frame.strip_prefix(&[0, 0, 0, 0, 1]).ok_or("the frame names another schema")?;
    if !is_valid(body)? {
        return Err("the message breaks its schema".into());
    }
    out.extend_from_slice(body);
    Ok(())
}
