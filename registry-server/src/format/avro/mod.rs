//! Avro, whose schemas are JSON.

mod defaults;
mod normal;
mod validate;

use schemaduct_avro::{Schema, incompatibilities, without_comments};
use schemaduct_registry_client::Resolved;
use schemaduct_value::{Limits, Value};

use super::{invalid, json_depth, parse_json, without_bom};
use crate::error::Result;
use normal::NamedTypes;

const PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

pub(super) struct Avro {
    schema: Schema,
    json: Value,
    references: Vec<Value>,
    limits: Limits,
}

impl Avro {
    pub(super) fn new(source: &Resolved, limits: &Limits) -> Result<Self> {
        let root = without_bom(&source.root.text);
        let references = source.dependencies.iter().map(|other| other.schema.text.as_str());
        Ok(Self {
            schema: Schema::parse(root, references.clone(), limits).map_err(invalid)?,
            json: parse_json(&without_comments(root), limits)?,
            references: references.map(|text| parse_json(&without_comments(text), limits)).collect::<Result<_>>()?,
            limits: *limits,
        })
    }

    pub(super) fn json(&self) -> &Value {
        &self.json
    }

    /// With every name qualified and every attribute in a fixed order.
    pub(super) fn normal(&self) -> Result<Value> {
        NamedTypes::new(&self.references).normal(&self.json, json_depth(&self.limits))
    }

    /// The normal form of each schema that it references.
    pub(super) fn normal_references(&self) -> Result<Vec<Value>> {
        let types = NamedTypes::new(&self.references);
        self.references.iter().map(|json| types.normal(json, json_depth(&self.limits))).collect()
    }

    /// The normal form, with each referenced type defined where it is first used.
    pub(super) fn resolved(&self) -> Result<Value> {
        NamedTypes::new(&self.references).resolved(&self.json, json_depth(&self.limits))
    }

    pub(super) fn validate(&self) -> Result<()> {
        validate::validate(&self.normal()?)?;
        defaults::check(&NamedTypes::new(self.references.iter().chain([&self.json])))
    }

    pub(super) fn cannot_read(&self, writer: &Self) -> Vec<String> {
        incompatibilities(&writer.schema, &self.schema, &self.limits).iter().map(ToString::to_string).collect()
    }
}

pub(super) fn text<'a>(json: &'a Value, key: &str) -> Option<&'a str> {
    json.get(key)?.as_str()
}

pub(super) fn list<'a>(json: &'a Value, key: &str) -> &'a [Value] {
    match json.get(key) {
        Some(Value::List(items)) => items,
        _ => &[],
    }
}

/// The namespace and name that `json` defines, if it is a record, enum or fixed that stands in `namespace`.
pub(super) fn defined_name<'a>(json: &'a Value, namespace: &'a str) -> Option<(&'a str, &'a str)> {
    let name =
        text(json, "name").filter(|_| matches!(text(json, "type"), Some("record" | "error" | "enum" | "fixed")))?;
    Some(name.rsplit_once('.').unwrap_or((text(json, "namespace").unwrap_or(namespace), name)))
}

pub(super) fn full_name(namespace: &str, name: &str) -> String {
    if namespace.is_empty() || name.contains('.') {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}
