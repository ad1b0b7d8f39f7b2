//! The codec, through its public interface. The official test suite runs in tests/interop/json-schema.

mod conversions;
mod limits;
mod messages;
mod schemas;

use schemaduct_json_schema::{Options, Plan, Schema, Scratch};
use schemaduct_value::{Limits, Result, TreeSink};

const MODERN: &str = "'$schema':'https://json-schema.org/draft/2020-12/schema'";

/// Tests write JSON with single quotes.
fn quoted(text: &str) -> String {
    text.replace('\'', "\"")
}

fn parse(text: &str, references: &[(&str, &str)]) -> Result<Schema> {
    let references: Vec<_> = references.iter().map(|&(name, text)| (name, quoted(text))).collect();
    Schema::parse(&quoted(text), references.iter().map(|(name, text)| (*name, &**text)), &Limits::default())
}

fn validating(schema: &Schema) -> Plan {
    Plan::new(schema, Options { validate: true, ..Options::default() }).unwrap()
}

#[track_caller]
fn plan(schema: &str) -> Plan {
    validating(&parse(schema, &[]).unwrap())
}

/// The compact JSON of a message, or its error. Text and a tree must agree.
#[track_caller]
fn decode(plan: &Plan, message: impl AsRef<[u8]>) -> Result<String, String> {
    let message: Vec<_> = message.as_ref().iter().map(|&byte| if byte == b'\'' { b'"' } else { byte }).collect();
    let (mut scratch, mut json, mut tree) = (Scratch::default(), b"before".to_vec(), TreeSink::default());
    let direct = plan.decode_json(&message, &mut json, &mut scratch);
    assert_eq!(plan.decode(&message, &mut tree, &mut scratch), direct);
    let json = String::from_utf8(json).unwrap().strip_prefix("before").unwrap().to_owned();
    assert_eq!(json, if direct.is_ok() { tree.take().to_string() } else { String::new() });
    direct.map(|()| json.replace('"', "'")).map_err(|error| error.to_string().replace('"', "'"))
}

#[track_caller]
fn assert_mentions<T: std::fmt::Debug, E: ToString>(result: Result<T, E>, words: &str) {
    let error = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(words), "no {words:?} in {error:?}");
}
