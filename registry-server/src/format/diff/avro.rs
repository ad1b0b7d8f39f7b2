//! The outline of an Avro schema: its root, each named type, and each field.

use schemaduct_registry_client::Resolved;
use schemaduct_value::{Limits, Value};

use super::Outline;
use crate::error::Result;
use crate::format::avro::{Avro, defined_name, full_name, list, text};

/// The attributes whose values are schemas.
const NESTED: [&str; 3] = ["type", "items", "values"];

pub(super) fn outline(schema: &Resolved, limits: &Limits, outline: &mut Outline) -> Result<()> {
    let avro = Avro::new(schema, limits)?;
    let root = by_name(&avro.normal()?, "", outline);
    outline.add("root".into(), vec![("type".into(), root.to_string())], None);
    for reference in avro.normal_references()? {
        by_name(&reference, "", outline);
    }
    Ok(())
}

/// Adds the types that `json` defines to the outline, and returns it with their full names in their place. So it makes
/// no difference where a type is defined, or in which file.
fn by_name(json: &Value, namespace: &str, outline: &mut Outline) -> Value {
    if let Some((namespace, name)) = defined_name(json, namespace) {
        let name = full_name(namespace, name);
        let path = outline.add(name.clone(), attributes(json, &["name", "namespace", "fields"]), None);
        for field in list(json, "fields") {
            let name = text(field, "name").unwrap_or_default();
            let field = with_nested_by_name(field, &["type"], namespace, outline);
            outline.add(format!("{path}.{name}"), attributes(&field, &["name"]), Some((path.clone(), name.into())));
        }
        return name.as_str().into();
    }
    match json {
        Value::List(branches) => Value::List(branches.iter().map(|one| by_name(one, namespace, outline)).collect()),
        _ => with_nested_by_name(json, &NESTED, namespace, outline),
    }
}

fn with_nested_by_name(json: &Value, nested: &[&str], namespace: &str, outline: &mut Outline) -> Value {
    let Value::Object(members) = json else { return json.clone() };
    let members = members.iter().map(|(key, value)| {
        (key.clone(), if nested.contains(&&**key) { by_name(value, namespace, outline) } else { value.clone() })
    });
    Value::Object(members.collect())
}

fn attributes(json: &Value, left_out: &[&str]) -> Vec<(String, String)> {
    let Value::Object(members) = json else { return Vec::new() };
    let kept = members.iter().filter(|(key, _)| !left_out.contains(&&***key));
    kept.map(|(key, value)| (key.to_string(), value.to_string())).collect()
}
