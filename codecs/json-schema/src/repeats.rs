//! Objects that have a key twice.
//!
//! Readers differ in which value they keep, so different values are refused. Equal ones lose nothing, and Jackson writes
//! them when a class has a field with the name of its type's tag.

use foldhash::HashMap;
use schemaduct_value::{Error, Limits, Result, Text, Value};

/// Parses a document, and keeps the first of each key.
pub(crate) fn parse(json: &[u8], limits: &Limits) -> Result<Value> {
    without_repeats(Value::from_json(json, limits)?)
}

fn without_repeats(value: Value) -> Result<Value> {
    match value {
        Value::List(items) => {
            let items = items.into_iter().zip(0..).map(|(item, at)| without_repeats(item).map_err(|e| e.in_item(at)));
            items.collect::<Result<_>>().map(Value::List)
        }
        Value::Object(object) => {
            let (mut members, mut positions) = (Vec::<(Text, Value)>::new(), HashMap::default());
            for (key, member) in object {
                let member = without_repeats(member).map_err(|error| error.in_field(&key))?;
                match members.get(*positions.entry(key.clone()).or_insert(members.len())) {
                    None => members.push((key, member)),
                    Some((_, first)) if *first == member => {}
                    Some(_) => return Err(Error::malformed("the key is given twice, with two values").in_field(&key)),
                }
            }
            Ok(Value::Object(members.into_iter().collect()))
        }
        scalar => Ok(scalar),
    }
}
