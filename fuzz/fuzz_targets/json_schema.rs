//! A message and its JSON Schema, separated by `|`.
#![no_main]

use schemaduct_fuzz::{LIMITS, assert_is_json};
use schemaduct_json_schema::{Options, Plan, Schema, Scratch};
use schemaduct_value::{ErrorKind, Result, TreeSink, TreeSource};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'|');
    let (Some(message), Some(Ok(text))) = (parts.next(), parts.next().map(str::from_utf8)) else { return };
    let Ok(schema) = Schema::parse_leniently(text, [], &LIMITS) else { return };
    schema.value_type();
    let read = |text: &str| Schema::parse(text, [], &LIMITS).ok().map(|schema| decode(&schema, true, message));

    let json = decode(&schema, false, message);
    let Some(verdict) = read(text) else { return };
    match (&json, &verdict) {
        (Ok(_), Err(breach)) => assert_ne!(breach.kind(), ErrorKind::Malformed, "{breach}"),
        (_, Ok(_)) => assert_eq!(json, verdict),
        (Err(_), Err(_)) => return,
    }

    // A subschema that is only tried takes other paths than one that must match. Its `$id` keeps its references.
    if !text.contains("$id") && !text.contains("$schema") && text.starts_with(r#"{""#) {
        let negated = read(&format!(
            r#"{{"not":{{"allOf":[{{"$ref":"s"}}]}},"definitions":{{"s":{{"$id":"s",{}}}}}"#,
            &text[1..]
        ));
        let is_limit =
            |outcome: &Result<Vec<u8>>| outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit);
        if let Some(negated) =
            negated.filter(|negated| !is_limit(negated) && !is_limit(&verdict) && !has_root_ref(text))
        {
            assert_ne!(negated.is_ok(), verdict.is_ok());
        }
    }
});

/// Beside a `$ref`, draft 7 ignores an `$id`.
fn has_root_ref(text: &str) -> bool {
    schemaduct_value::Value::from_json(text.as_bytes(), &LIMITS).is_ok_and(|root| root.get("$ref").is_some())
}

/// Decodes to JSON and to a tree, which must agree, and which must encode to that JSON if it is valid.
fn decode(schema: &Schema, validate: bool, message: &[u8]) -> Result<Vec<u8>> {
    let plan = Plan::new(schema, Options { validate, drop_unknown: false, limits: LIMITS })?;
    let (mut scratch, mut json, mut tree, mut encoded) =
        (Scratch::default(), Vec::new(), TreeSink::default(), Vec::new());
    let direct = plan.decode_json(message, &mut json, &mut scratch);
    match plan.decode(message, &mut tree, &mut scratch) {
        // A tree is larger than its text.
        Err(error) if error.kind() == ErrorKind::Limit => {}
        Err(error) => assert_eq!(direct, Err(error)),
        Ok(()) => {
            let tree = tree.take();
            assert_eq!(tree.to_string().as_bytes(), json);
            let result = plan.encode(&mut TreeSource::new(&tree), &mut encoded, &mut scratch);
            // A decoded string where the schema allows none is converted or refused.
            if validate {
                result.unwrap();
                assert_eq!(encoded, json);
            }
            assert_is_json(&json);
        }
    }
    direct.map(|()| json)
}
