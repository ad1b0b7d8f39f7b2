//! The Avro codec through its public interface. Every conversion here runs on both the JSON and the tree path.

#[cfg(feature = "container")]
mod container;
mod dialects;
mod differential;
mod inference;
mod limits;
mod paths;
mod random;
#[path = "../../../value/tests/value/random_paths.rs"]
mod random_paths;
mod resolution;
mod schemas;
mod typed;
mod unions;
mod values;

use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder, Schema};
use schemaduct_value::{Limits, Value};

/// Parses a schema. Here and in JSON values, single quotes stand for double ones.
fn schema(text: &str) -> Schema {
    Schema::parse(&quoted(text), [], &Limits::default()).unwrap()
}

fn quoted(text: &str) -> String {
    text.replace('\'', "\"")
}

/// A record `R` whose one field `a` has this type.
fn holder(field_type: &str) -> String {
    format!("{{'type':'record','name':'R','fields':[{{'name':'a','type':{field_type}}}]}}")
}

fn bytes(hex: &str) -> Vec<u8> {
    hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

/// The JSON form or the message, which must be the same on both paths.
fn decode_with(decoder: &mut Decoder, datum: &[u8]) -> Result<String, String> {
    let mut json = b"kept".to_vec();
    let result = decoder.decode_json(datum, &mut json);
    let json = String::from_utf8(json).unwrap().strip_prefix("kept").unwrap().to_owned();
    assert_eq!(result.is_err(), json.is_empty());
    let result = result.map(|()| json).map_err(|error| error.to_string());
    assert_eq!(decoder.decode_value(datum).map(|value| value.to_string()).map_err(|error| error.to_string()), result);
    result
}

/// The datum or the message, which must be the same on both paths.
fn encode_with(encoder: &mut Encoder, json: &str) -> Result<Vec<u8>, String> {
    let (mut direct, mut from_tree) = (b"kept".to_vec(), b"kept".to_vec());
    let result = encoder.encode_json(json.as_bytes(), &mut direct);
    if let Ok(tree) = Value::from_json(json.as_bytes(), &Limits { nesting: 400, ..Limits::default() }) {
        assert_eq!(encoder.encode_value(&tree, &mut from_tree), result, "{json}");
    }
    assert_eq!(direct, from_tree, "{json}");
    result.map(|()| direct.split_off(4)).map_err(|error| error.to_string())
}

fn decode(schema_text: &str, hex: &str) -> Result<String, String> {
    decode_with(&mut Decoder::new(&schema(schema_text), DecodeOptions::default()), &bytes(hex))
}

fn encode(schema_text: &str, json: &str) -> Result<Vec<u8>, String> {
    encode_with(&mut Encoder::new(&schema(schema_text), EncodeOptions::default()), &quoted(json))
}

/// Checks that a field of this type prints so, and encodes back.
#[track_caller]
fn both_ways(field_type: &str, hex: &str, json: &str) {
    assert_eq!(decode(&holder(field_type), hex), Ok(quoted(&format!("{{'a':{json}}}"))), "{field_type}");
    accepts(field_type, json, hex);
}

#[track_caller]
fn accepts(field_type: &str, json: &str, hex: &str) {
    assert_eq!(encode(&holder(field_type), &format!("{{'a':{json}}}")), Ok(bytes(hex)), "{field_type}");
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, part: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}
