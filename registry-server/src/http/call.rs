//! A request, taken apart.

use std::str::FromStr;

use axum::body::Bytes;
use axum::http::{Method, Uri};
use percent_encoding::percent_decode_str;
use schemaduct_registry_client::{Format, Version};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Store;
use crate::error::{ErrorCode, Result};
use crate::store::{Provenance, SchemaInput, Visibility};
use crate::subject::{DEFAULT_CONTEXT, Subject};

pub(super) struct Call {
    pub(super) store: Store,
    pub(super) method: Method,
    /// The decoded segments, after any `/contexts/NAME`.
    pub(super) path: Vec<String>,
    /// That name, with its dot.
    path_context: Option<String>,
    query: Vec<(String, String)>,
    body: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaRequest {
    schema: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<ReferenceRequest>>,
    metadata: Option<Value>,
    rule_set: Option<Value>,
    id: Option<i32>,
    version: Option<i32>,
    guid: Option<String>,
    ts: Option<i64>,
}

#[derive(Deserialize)]
struct ReferenceRequest {
    name: String,
    subject: String,
    version: i32,
}

impl Call {
    pub(super) fn new(store: Store, method: Method, uri: &Uri, body: Bytes) -> Result<Self> {
        // Split first: a subject may hold an escaped slash.
        let segments = uri.path().trim_matches('/').split('/').map(|segment| {
            let decoded = percent_decode_str(segment).decode_utf8();
            decoded.map(String::from).map_err(|_| ErrorCode::BadRequest.with_message("the path is not UTF-8"))
        });
        let mut path = segments.collect::<Result<Vec<_>>>()?;
        let in_context = path.len() > 2 && path[0] == "contexts";
        let path_context = in_context.then(|| path.drain(..2).map(|name| context_name(&name)).next_back()).flatten();
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Ok(Self { store, method, path, path_context, query, body })
    }

    pub(super) fn subject(&self, text: &str) -> Subject {
        Subject::new(text, self.path_context.as_deref().unwrap_or(DEFAULT_CONTEXT))
    }

    /// The context of an ID. The `subject` parameter does nothing but choose it.
    pub(super) fn context(&self) -> String {
        self.subject(self.parameter("subject").unwrap_or_default()).context
    }

    /// Which subjects `subjectPrefix` selects. Without it, a listing covers one context or, if `wide`, all.
    pub(super) fn selection(&self, wide: bool) -> impl Fn(&Subject) -> bool {
        let default = if wide && self.path_context.is_none() { ":*:" } else { "" };
        let text = self.parameter("subjectPrefix").unwrap_or(default);
        let (anywhere, prefix) = (text.strip_prefix(":*:"), self.subject(text));
        move |subject| match anywhere {
            Some(name) => subject.name.starts_with(name),
            None => subject.context == prefix.context && subject.name.starts_with(&prefix.name),
        }
    }

    pub(super) fn parameter(&self, name: &'static str) -> Option<&str> {
        self.parameters(name).next()
    }

    /// Every value of a parameter that may be repeated.
    pub(super) fn parameters(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn flag(&self, name: &'static str) -> bool {
        self.parameter(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) fn visibility(&self) -> Visibility {
        if self.flag("deleted") { Visibility::All } else { Visibility::Live }
    }

    /// As [`visibility`](Self::visibility), for the listings that also have `deletedOnly`.
    pub(super) fn listed(&self) -> Visibility {
        if self.flag("deletedOnly") { Visibility::Deleted } else { self.visibility() }
    }

    /// The part of a listing that `offset` and `limit` ask for.
    pub(super) fn page<T>(&self, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let count = |name| match self.parameter(name).filter(|text| !text.is_empty()).map(i64::from_str) {
            Some(Err(_)) => {
                Err(ErrorCode::BadRequest.with_message(format!("the parameter {name} is not a whole number")))
            }
            number => Ok(number.and_then(|number| usize::try_from(number.ok()?).ok())),
        };
        Ok(items.into_iter().skip(count("offset")?.unwrap_or(0)).take(count("limit")?.unwrap_or(usize::MAX)).collect())
    }

    pub(super) fn body<T: DeserializeOwned>(&self) -> Result<T> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body)
            .map_err(|error| ErrorCode::BadRequest.with_message(format!("invalid request body: {error}")))
    }

    pub(super) fn schema_input(&self) -> Result<SchemaInput> {
        let request: SchemaRequest = self.body()?;
        let format = request.schema_type.filter(|name| !name.is_empty()).map_or(Ok(Format::Avro), |name| name.parse());
        let references = request.references.into_iter().flatten();
        // Clients that have no ID or version to give send 0 or -1.
        let given = |number: Option<i32>| number.filter(|&number| number > 0).map(i32::unsigned_abs);
        Ok(SchemaInput {
            format: format.map_err(|error| ErrorCode::BadSchema.with_message(error))?,
            text: request.schema.ok_or_else(|| ErrorCode::BadSchema.with_message("the request has no \"schema\""))?,
            references: references
                .map(|to| Ok((to.name, to.subject, version(&to.version.to_string())?)))
                .collect::<Result<_>>()?,
            metadata: attachment(request.metadata, "metadata", ErrorCode::BadSchema)?,
            rule_set: attachment(request.rule_set, "ruleSet", ErrorCode::BadRuleSet)?,
            id: given(request.id),
            version: given(request.version),
            normalize: self.flag("normalize"),
            provenance: Provenance { guid: request.guid.and_then(|guid| guid.parse().ok()), created: request.ts },
        })
    }
}

pub(super) fn version(text: &str) -> Result<Version> {
    text.parse().map_err(|error| ErrorCode::BadVersion.with_message(error))
}

/// Clients write a context as `dev`, `.dev` or `:.dev:`. A colon within would end its name.
pub(super) fn context_name(text: &str) -> String {
    let name = text.trim_start_matches(':').split(':').next().unwrap_or_default();
    format!(".{}", name.strip_prefix('.').unwrap_or(name))
}

/// Metadata or rules as JSON with sorted keys. Clients differ in whether they send the empty parts, so those go.
fn attachment(json: Option<Value>, name: &str, code: ErrorCode) -> Result<Option<String>> {
    let Some(mut json) = json else { return Ok(None) };
    json.sort_all_objects();
    let parts = json.as_object_mut().ok_or_else(|| code.with_message(format!("{name} must be an object")))?;
    parts.retain(|_, part| {
        !(part.is_null() || part.as_array().is_some_and(Vec::is_empty) || *part == serde_json::json!({}))
    });
    Ok(Some(json.to_string()))
}
