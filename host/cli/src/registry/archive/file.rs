//! The export file. Unknown keys are refused, since a mistyped one would lose what it holds.

use std::collections::HashSet;

use schemaduct_registry_client::{Definition, Reference, RegistryConfig, VersionDetails};
use schemaduct_sdk::decode_text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT: &str = "schemaduct-registry-export";
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Archive {
    format: String,
    format_version: u32,
    /// The default context, `.`, comes first. Its settings are those of the whole registry.
    pub(super) contexts: Vec<Context>,
    pub(super) subjects: Vec<Subject>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Context {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) config: Option<RegistryConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mode: Option<String>,
    /// The highest ID that was ever given, whose schema may be gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_id: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) config: Option<RegistryConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mode: Option<String>,
    pub(super) versions: Vec<Version>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Version {
    pub(super) version: u32,
    pub(super) id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    guid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) deleted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_type: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) references: Vec<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule_set: Option<Value>,
    schema: String,
}

/// What is read first, so that a later format is not reported by its unknown keys.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object that `registry export` has written")]
struct Header {
    format: Option<String>,
    format_version: Option<u32>,
}

impl Archive {
    pub(super) fn new(contexts: Vec<Context>, subjects: Vec<Subject>) -> Self {
        Self { format: FORMAT.into(), format_version: FORMAT_VERSION, contexts, subjects }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = decode_text(bytes).map_err(|why| why.to_string())?;
        let header: Header = serde_json::from_str(&text).map_err(|why| why.to_string())?;
        match (header.format.as_deref(), header.format_version) {
            (Some(FORMAT), Some(FORMAT_VERSION)) => {}
            (Some(FORMAT), Some(other)) => {
                return Err(format!("its formatVersion is {other}, and this release reads {FORMAT_VERSION}"));
            }
            _ => return Err("it lacks the `format` and `formatVersion` that `registry export` writes".into()),
        }
        let mut archive: Self = serde_json::from_str(&text).map_err(|why| why.to_string())?;
        archive.contexts.sort_by(|a, b| a.name.cmp(&b.name));
        archive.subjects.iter_mut().for_each(|subject| subject.versions.sort_by_key(|version| version.version));
        archive.check().map(|()| archive)
    }

    pub(super) fn summary(&self) -> String {
        let versions: usize = self.subjects.iter().map(|subject| subject.versions.len()).sum();
        let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        format!("{} of {}", count(versions, "version"), count(self.subjects.len(), "subject"))
    }

    fn check(&self) -> Result<(), String> {
        if let Some(Context { name, .. }) = self.contexts.iter().find(|context| !context.name.starts_with('.')) {
            return Err(format!("the name of context {name:?} must begin with a dot"));
        }
        let mut names = HashSet::new();
        for Subject { name, versions, .. } in &self.subjects {
            if name.is_empty() || !names.insert(name) {
                return Err(format!("subject {name:?} is empty, or occurs twice"));
            }
            if let Some([twice, _]) = versions.array_windows().find(|[a, b]| a.version == b.version) {
                return Err(format!("version {} of subject {name:?} occurs twice", twice.version));
            }
            for held in versions {
                let place = format!("version {} of subject {name:?}", held.version);
                // A registry takes any other number to mean that it may choose one.
                if [held.id, held.version].iter().any(|number| !(1..=i32::MAX.unsigned_abs()).contains(number)) {
                    return Err(format!("{place}: IDs and versions go from 1 to {}", i32::MAX));
                }
                held.details().definition.to_schema().map_err(|why| format!("{place}: {why}"))?;
            }
        }
        Ok(())
    }
}

impl Context {
    /// The context as subjects begin with it, which is nothing for the default one.
    pub(super) fn scope(&self) -> String {
        if self.name == "." { String::new() } else { format!(":{}:", self.name) }
    }
}

impl Version {
    pub(super) fn new(details: VersionDetails, deleted: bool) -> Self {
        let VersionDetails { version, id, guid, ts, definition } = details;
        let Definition { schema_type, references, metadata, rule_set, schema } = definition;
        Self { version, id, guid, ts, deleted, schema_type, references, metadata, rule_set, schema }
    }

    pub(super) fn details(&self) -> VersionDetails {
        let definition = Definition {
            schema_type: self.schema_type.clone(),
            references: self.references.clone(),
            metadata: self.metadata.clone(),
            rule_set: self.rule_set.clone(),
            schema: self.schema.clone(),
        };
        VersionDetails { version: self.version, id: self.id, guid: self.guid.clone(), ts: self.ts, definition }
    }
}
