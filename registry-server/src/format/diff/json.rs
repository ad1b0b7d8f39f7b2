//! The outline of a JSON Schema: each subschema, with the keywords that hold no others.

use schemaduct_registry_client::Resolved;
use schemaduct_value::{Limits, Value};

use super::Outline;
use crate::error::Result;
use crate::format::{parse_json, sorted};

/// The keywords that hold subschemas by name.
const NAMED: [&str; 5] = ["properties", "$defs", "definitions", "patternProperties", "dependentSchemas"];
/// The keywords that hold a subschema, or a list of them.
const NESTED: [&str; 14] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedProperties",
];
/// The keywords whose lists have no order.
const SETS: [&str; 3] = ["enum", "required", "type"];

pub(super) fn outline(schema: &Resolved, limits: &Limits, outline: &mut Outline) -> Result<()> {
    add("$".into(), &parse_json(&schema.root.text, limits)?, outline);
    for (name, text) in schema.references() {
        add(format!("{name}: $"), &parse_json(text, limits)?, outline);
    }
    Ok(())
}

fn add(path: String, schema: &Value, outline: &mut Outline) {
    let Value::Object(keywords) = schema else {
        outline.add(path, vec![(String::new(), sorted(schema).to_string())], None);
        return;
    };
    let (mut attributes, mut nested) = (Vec::new(), Vec::new());
    for (keyword, value) in keywords.iter() {
        let keyword: &str = keyword;
        match value {
            Value::Object(members) if NAMED.contains(&keyword) && !members.is_empty() => {
                let holder = if keyword == "properties" { String::new() } else { format!("/{keyword}") };
                nested.extend(members.iter().map(|(name, member)| (format!("{holder}{}", step(name)), member)));
            }
            Value::Object(_) if NESTED.contains(&keyword) => nested.push((format!("/{keyword}"), value)),
            Value::List(items) if NESTED.contains(&keyword) && !items.is_empty() => {
                nested.extend(items.iter().enumerate().map(|(index, item)| (format!("/{keyword}[{index}]"), item)));
            }
            Value::List(items) if SETS.contains(&keyword) => {
                let mut items: Vec<_> = items.iter().map(|item| sorted(item).to_string()).collect();
                items.sort();
                attributes.push((keyword.to_owned(), format!("[{}]", items.join(","))));
            }
            _ => attributes.push((keyword.to_owned(), sorted(value).to_string())),
        }
    }
    let path = outline.add(path, attributes, None);
    for (step, subschema) in nested {
        add(format!("{path}{step}"), subschema, outline);
    }
}

/// A name is quoted where it could be taken for several steps.
fn step(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    if is_plain { format!(".{name}") } else { format!("[{}]", Value::from(name)) }
}
