//! A version with all that a registry keeps of it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Format, Reference, Result, Schema};

/// The settings of a registry, a context or a subject, by the names that `PUT /config` takes.
pub type RegistryConfig = Map<String, Value>;

/// A schema with its metadata and rules: all that decides whether two registrations get one ID.
///
/// What has its default value is not written, since servers from before Protobuf support refuse those fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// The format. Without one it is Avro.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_type: Option<String>,
    /// The schemas that it uses directly.
    #[serde(default, deserialize_with = "default_if_null", skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// Tags and properties.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    /// The rules that clients apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<Value>,
    /// The text.
    pub schema: String,
}

/// One version of a subject, in the JSON of Confluent's API.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VersionDetails {
    /// Counted from 1.
    pub version: u32,
    /// The ID of its schema.
    pub id: u32,
    /// Absent on registries that have no GUIDs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<String>,
    /// When it was registered, in milliseconds since 1970, if the registry says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ts: Option<i64>,
    /// Its schema.
    #[serde(flatten)]
    pub definition: Definition,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SchemaReply {
    #[serde(flatten)]
    pub(super) definition: Definition,
    pub(super) max_id: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct Mode {
    pub(super) mode: String,
}

#[derive(Deserialize)]
pub(super) struct Verdict {
    pub(super) is_compatible: bool,
    #[serde(default, deserialize_with = "default_if_null")]
    pub(super) messages: Vec<String>,
}

impl Definition {
    /// The schema as codecs take it. It fails for a format that is not known.
    pub fn to_schema(&self) -> Result<Schema> {
        let format =
            self.schema_type.as_deref().filter(|name| !name.is_empty()).map_or(Ok(Format::Avro), str::parse)?;
        let schema = Schema { references: self.references.clone(), ..Schema::new(format, &self.schema) };
        Ok(schema.with_rule_set(self.rule_set.as_ref().unwrap_or(&Value::Null)))
    }
}

impl From<&Schema> for Definition {
    fn from(schema: &Schema) -> Self {
        Self {
            schema_type: (schema.format != Format::Avro).then(|| schema.format.to_string()),
            references: schema.references.clone(),
            metadata: None,
            rule_set: None,
            schema: schema.text.clone(),
        }
    }
}

fn default_if_null<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
