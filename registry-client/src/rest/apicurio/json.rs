//! The bodies of Apicurio's requests and responses. An alias is the name that a field has in version 2.

use serde::Deserialize;
use serde_json::Value;

use crate::Format;

/// Versions with a name, such as `1.0.0`, are numbered from here by their global IDs. That keeps them apart from
/// those whose name is a number, and in the order in which they were made.
const FIRST_NAMED_VERSION: u32 = 1_000_000_000;

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub(super) struct VersionMetadata {
    pub(super) version: String,
    pub(super) global_id: u64,
    pub(super) content_id: u64,
    #[serde(alias = "type")]
    pub(super) artifact_type: String,
    state: Option<String>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub(super) struct Artifact {
    /// There is none for the default group.
    pub(super) group_id: Option<String>,
    #[serde(alias = "id")]
    pub(super) artifact_id: String,
    #[serde(alias = "type")]
    pub(super) artifact_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ArtifactReference {
    pub(super) name: String,
    pub(super) group_id: Option<String>,
    pub(super) artifact_id: String,
    /// With none, the latest is meant.
    pub(super) version: Option<String>,
}

/// A page of artifacts or of versions.
#[derive(Deserialize)]
pub(super) struct Page<T> {
    #[serde(rename = "artifacts", alias = "versions")]
    pub(super) items: Vec<T>,
}

/// What version 3 answers to a registration.
#[derive(Deserialize)]
pub(super) struct Created {
    pub(super) version: VersionMetadata,
}

#[derive(Deserialize)]
pub(in crate::rest) struct Problem {
    /// The class of the server's exception.
    name: String,
    #[serde(alias = "message")]
    title: Option<String>,
    causes: Option<Vec<Cause>>,
}

#[derive(Deserialize)]
struct Cause {
    description: Option<String>,
    context: Option<String>,
}

impl VersionMetadata {
    /// Whether serializers may use it. The registry does not give the content of the others by their global IDs.
    pub(super) fn is_usable(&self) -> bool {
        !matches!(self.state.as_deref(), Some("DISABLED" | "DRAFT"))
    }

    /// There is none for a named version whose global ID is in the billions.
    pub(super) fn number(&self) -> Option<u32> {
        plain_number(&self.version).or_else(|| FIRST_NAMED_VERSION.checked_add(self.global_id.try_into().ok()?))
    }
}

impl Problem {
    /// Whether an artifact, a version or some content is missing. A wrong path is a plain `NotFoundException`.
    pub(in crate::rest) fn is_not_found(&self) -> bool {
        self.name.strip_suffix("NotFoundException").is_some_and(|what| !what.is_empty())
    }

    pub(in crate::rest) fn message(&self) -> String {
        let causes = self.causes.iter().flatten().map(|Cause { description, context }| {
            let place = context.as_ref().map(|context| format!(" (at {context})")).unwrap_or_default();
            format!("; {}{place}", description.as_deref().unwrap_or_default())
        });
        self.title.as_ref().unwrap_or(&self.name).clone() + &causes.collect::<String>()
    }
}

/// The number of a version whose name is just that.
pub(super) fn plain_number(name: &str) -> Option<u32> {
    name.parse().ok().filter(|&number| is_plain(number) && number.to_string() == name)
}

/// Whether a version's number is also its name.
pub(super) fn is_plain(number: u32) -> bool {
    (1..FIRST_NAMED_VERSION).contains(&number)
}

/// The format of a schema, where its text could be of no other. Apicurio sends content without its type.
pub(super) fn evident_format(text: &str) -> Option<Format> {
    let Ok(schema) = serde_json::from_str::<Value>(text) else {
        // Avro's schemas may have comments, and then are not JSON either.
        return (!text.contains(r#""type""#)).then_some(Format::Protobuf);
    };
    match schema["type"].as_str() {
        Some("record" | "enum" | "fixed") => Some(Format::Avro),
        Some("object") => Some(Format::Json),
        _ if schema.is_array() || schema.is_string() => Some(Format::Avro),
        _ => None,
    }
}
