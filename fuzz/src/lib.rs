//! What must hold for both codecs, whatever the input.

pub mod avro;
pub mod protobuf;

use schemaduct_value::{ErrorKind, Limits, Result, Value};

/// Low enough that an input at a limit is still quick.
pub const LIMITS: Limits =
    Limits { message_bytes: 1 << 16, decoded_bytes: 1 << 18, nesting: 40, schema_bytes: 1 << 16 };

/// A reader and a writer for one schema.
pub trait Codec {
    /// Parts of the messages with which the writer may refuse what the reader printed.
    const READ_ONLY: &[&str];
    /// Parts of the messages with which the reader may refuse what the writer wrote.
    const WRITE_ONLY: &[&str];

    fn decode_json(&mut self, message: &[u8], json: &mut Vec<u8>) -> Result<()>;
    fn decode_value(&mut self, message: &[u8]) -> Result<Value>;
    fn encode_json(&mut self, json: &[u8], message: &mut Vec<u8>) -> Result<()>;
    fn encode_value(&mut self, value: &Value, message: &mut Vec<u8>) -> Result<()>;
}

/// What is read from `message` can be written, as JSON or as a tree, and then reads the same again.
pub fn check_read<C: Codec>(codec: &mut C, message: &[u8]) {
    let Ok((json, tree)) = decode(codec, message) else { return };
    // The two need not give the same bytes, since only the tree keeps the bits of a NaN.
    for encoded in [encode(codec, json.as_bytes()), appended(|out| codec.encode_value(&tree, out))] {
        if let Some(encoded) = unless_excused(encoded, C::READ_ONLY, &json)
            && let Some((again, _)) = unless_excused(decode(codec, &encoded), &[], &json)
        {
            assert_eq!(again, json);
        }
    }
}

/// Only JSON is accepted. What is written for it can be read, and that is written the same again.
pub fn check_write<C: Codec>(codec: &mut C, json: &[u8]) {
    let Ok(message) = encode(codec, json) else { return };
    assert_is_json(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
    let input = String::from_utf8_lossy(json);
    if unless_excused(decode(codec, &message), C::WRITE_ONLY, &input).is_some() {
        check_read(codec, &message);
    }
}

/// Decodes to JSON and to a tree, which must agree.
pub fn decode(codec: &mut impl Codec, message: &[u8]) -> Result<(String, Value)> {
    let json = appended(|out| codec.decode_json(message, out));
    let json = json.inspect(|json| assert_is_json(json)).map(|json| String::from_utf8(json).expect("JSON is UTF-8"));
    let tree = codec.decode_value(message);
    assert_agree(&json, &tree.as_ref().map(Value::to_string).map_err(Clone::clone));
    Ok((json?, tree?))
}

/// Encodes JSON and its tree, which must agree.
fn encode(codec: &mut impl Codec, json: &[u8]) -> Result<Vec<u8>> {
    let direct = appended(|out| codec.encode_json(json, out));
    if let Ok(tree) = Value::from_json(json, &LIMITS) {
        assert_agree(&direct, &appended(|out| codec.encode_value(&tree, out)));
    }
    direct
}

/// What `append` adds to a buffer. It must keep what was there, and add nothing if it fails.
fn appended(append: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Vec<u8>> {
    const KEPT: &[u8] = b"kept";
    let mut out = KEPT.to_vec();
    let result = append(&mut out);
    assert!(out.starts_with(KEPT) && (result.is_ok() || out == KEPT));
    result.map(|()| out.split_off(KEPT.len()))
}

/// Text and a tree differ in size, so either may reach a limit alone.
#[track_caller]
fn assert_agree<T: PartialEq + std::fmt::Debug>(direct: &Result<T>, tree: &Result<T>) {
    if ![direct, tree].iter().any(|result| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit)) {
        assert_eq!(direct, tree);
    }
}

#[track_caller]
fn unless_excused<T>(result: Result<T>, excuses: &[&str], input: &str) -> Option<T> {
    if let Err(error) = &result {
        let is_excused = excuses.iter().any(|excuse| error.message().contains(excuse));
        assert!(is_excused || error.kind() == ErrorKind::Limit, "{error}, for {input}");
    }
    result.ok()
}

#[track_caller]
pub fn assert_is_json(text: &[u8]) {
    if let Err(error) = serde_json::from_slice::<serde::de::IgnoredAny>(text) {
        panic!("{error}, in {}", String::from_utf8_lossy(text));
    }
}
