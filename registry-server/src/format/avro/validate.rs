//! Checks a new schema's names, symbols, fields and unions with apache-avro.
//!
//! That library refuses much that Java's accepts: letters beyond ASCII, hyphens in namespaces, error types, and many
//! defaults of logical types. Its validators can be relaxed only for the whole process. So it is shown the schema's
//! skeleton, in which those do not occur.

use std::collections::HashSet;

use schemaduct_value::Value;
use serde_json::{Value as Json, json};

use super::{Library, PRIMITIVES, defined_name, text};
use crate::error::Result;
use crate::format::invalid;

/// `normal` is in normal form, so every name in it is a full name.
pub(super) fn validate(normal: &Value, library: &Library) -> Result<()> {
    let skeleton = Skeleton { library, declared: HashSet::new() }.schema(normal);
    apache_avro::Schema::parse(skeleton).map(drop).map_err(invalid)
}

struct Skeleton<'a> {
    library: &'a Library<'a>,
    declared: HashSet<&'a str>,
}

impl<'a> Skeleton<'a> {
    fn schema(&mut self, schema: &'a Value) -> Json {
        match schema {
            Value::String(name) if PRIMITIVES.contains(&&**name) => json!(**name),
            Value::String(full) => {
                let (namespace, name) = full.rsplit_once('.').unwrap_or(("", full));
                let name = ascii_full_name(namespace, name);
                // A referenced type was checked when it was registered, so any type of its name will do.
                let is_new = self.library.contains(full) && self.declared.insert(full);
                if is_new { json!({"type": "fixed", "name": name, "size": 1}) } else { json!(name) }
            }
            Value::List(branches) => branches.iter().map(|branch| self.schema(branch)).collect(),
            Value::Object(_) => self.object(schema),
            _ => Json::Null,
        }
    }

    fn object(&mut self, schema: &'a Value) -> Json {
        let (kind, keys): (_, &[_]) = match text(schema, "type") {
            Some("record" | "error") => ("record", &["fields"]),
            Some("enum") => ("enum", &["symbols", "default"]),
            Some("fixed") => ("fixed", &["size"]),
            Some("array") => ("array", &["items"]),
            Some("map") => ("map", &["values"]),
            _ => return schema.get("type").map_or(json!({}), |inner| self.schema(inner)),
        };
        let mut skeleton = json!({"type": kind});
        if let Some((namespace, name)) = defined_name(schema, "") {
            skeleton["name"] = ascii_full_name(namespace, name).into();
        }
        for (key, value) in keys.iter().filter_map(|&key| Some((key, schema.get(key)?))) {
            skeleton[key] = match (key, value) {
                ("fields", Value::List(fields)) => fields.iter().map(|field| self.field(field)).collect(),
                ("items" | "values", _) => self.schema(value),
                _ => plain(value),
            };
        }
        skeleton
    }

    fn field(&mut self, field: &'a Value) -> Json {
        let name = field.get("name").map(|name| ("name", plain(name)));
        name.into_iter().chain(field.get("type").map(|schema| ("type", self.schema(schema)))).collect()
    }
}

/// A name, a list of names, or a size.
fn plain(value: &Value) -> Json {
    match value {
        Value::String(name) => ascii(name, char::is_alphanumeric).into(),
        Value::List(items) => items.iter().map(plain).collect(),
        Value::Int(number) => json!(number),
        _ => Json::Null,
    }
}

/// A name without a namespace gets a leading dot, so that it does not take the namespace around it.
fn ascii_full_name(namespace: &str, name: &str) -> String {
    let is_usual = |part: &str| part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let parts = namespace.split('.').map(|part| {
        let part = ascii(part, |_| true);
        if is_usual(&part) || namespace.is_empty() { part } else { format!("_x{part}") }
    });
    format!("{}.{}", parts.collect::<Vec<_>>().join("."), ascii(name, char::is_alphanumeric))
}

/// Spells out the characters that are `allowed` although apache-avro would refuse them.
fn ascii(name: &str, allowed: impl Fn(char) -> bool) -> String {
    let is_spelled_out = |c: char| !c.is_ascii_alphanumeric() && c != '_' && allowed(c);
    name.chars().map(|c| if is_spelled_out(c) { format!("_u{:04X}", u32::from(c)) } else { c.into() }).collect()
}
