//! The bodies of requests and responses. Unknown fields are ignored, and an absent one may also be null.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Definition, Result, Schema, SchemaId, SubjectVersion};

#[derive(Deserialize)]
pub(super) struct SchemaResponse {
    pub(super) subject: Option<String>,
    #[serde(flatten)]
    definition: Definition,
}

#[derive(Deserialize)]
pub(super) struct VersionResponse {
    id: u32,
    version: u32,
    guid: Option<String>,
    #[serde(flatten)]
    schema: SchemaResponse,
}

#[derive(Deserialize)]
pub(crate) struct IdResponse {
    pub(crate) id: u32,
}

#[derive(Deserialize)]
pub(super) struct ContextId {
    pub(super) context: String,
    pub(super) id: u32,
}

#[derive(Deserialize)]
pub(super) struct ErrorResponse {
    pub(super) error_code: u32,
    pub(super) message: Option<String>,
}

impl SchemaResponse {
    pub(super) fn into_schema(self) -> Result<Schema> {
        self.definition.to_schema()
    }
}

impl Schema {
    /// Sets [`has_rules`](Self::has_rules) and [`has_read_rules`](Self::has_read_rules) from a registry's `ruleSet`.
    pub fn with_rule_set(self, rule_set: &Value) -> Self {
        let rules = |list: &str| rule_set[list].as_array().into_iter().flatten();
        let has_rules = rule_set.as_object().is_some_and(|lists| lists.keys().any(|list| rules(list).next().is_some()));
        // Migration rules serve only a consumer that asks for another version, and conditions change no value.
        let has_read_rules = rules("domainRules").chain(rules("encodingRules")).any(|rule| {
            let encrypts = rule["type"].as_str().is_some_and(|name| name.starts_with("ENCRYPT"));
            rule["disabled"] != true && (encrypts || rule["kind"] != "CONDITION" && rule["mode"] != "WRITE")
        });
        Self { has_rules, has_read_rules, ..self }
    }
}

impl VersionResponse {
    pub(super) fn into_version(self, subject: &str) -> Result<SubjectVersion> {
        Ok(SubjectVersion {
            subject: subject.to_owned(),
            version: self.version,
            id: SchemaId::Id(self.id),
            global_id: None,
            guid: self.guid.and_then(|guid| guid.parse().ok()),
            schema: self.schema.into_schema()?.into(),
        })
    }
}

pub(super) fn registration(schema: &Schema) -> String {
    json!(Definition::from(schema)).to_string()
}
