//! The calls under `/subjects` and `/compatibility`.

use schemaduct_registry_client::Version;
use serde_json::{Value, json};

use super::Call;
use super::response::{JsonBody, SchemaResponse, json};
use crate::error::{ErrorCode, Result};
use crate::store::{Db, Visibility};
use crate::subject::Subject;

pub(super) fn list(call: &Call) -> Result<JsonBody> {
    let mut subjects = call.store.read(|db| db.subjects(call.listed()))?;
    // Confluent's API has no way to find the settings of what has no schema, which an export must keep.
    if call.flag("withSettings") {
        subjects.extend(call.store.read(Db::scopes_with_settings)?);
        subjects.sort_by_cached_key(Subject::to_string);
        subjects.dedup();
    }
    let subjects = subjects.into_iter().filter(call.selection(true));
    json(call.page(subjects.map(|subject| subject.to_string()))?)
}

pub(super) fn versions(call: &Call, subject: &Subject) -> Result<JsonBody> {
    json(call.page(call.store.read(|db| db.entries(subject, call.listed()))?.iter().map(|entry| entry.version))?)
}

pub(super) fn version(call: &Call, subject: &Subject, version: Version) -> Result<SchemaResponse> {
    SchemaResponse::of_version(call, call.store.read(|db| db.version(subject, version, call.visibility()))?)
}

/// The latest version whose metadata has each `key` of the query among its properties, with the `value` in that place.
pub(super) fn latest_with_metadata(call: &Call, subject: &Subject) -> Result<JsonBody> {
    let wanted: Vec<_> = call.parameters("key").zip(call.parameters("value")).collect();
    let found = call.store.read(|db| {
        for entry in db.entries(subject, call.visibility())?.into_iter().rev() {
            let (entry, stored) = db.with_schema(entry)?;
            let metadata = stored.content.metadata.as_deref().and_then(|json| serde_json::from_str::<Value>(json).ok());
            if metadata.is_some_and(|metadata| wanted.iter().all(|&(key, value)| metadata["properties"][key] == value))
            {
                return Ok((entry, stored));
            }
        }
        Err(ErrorCode::NoSchema.with_message(format!("no version of {} has that metadata", subject.describe())))
    })?;
    json(SchemaResponse::of_version(call, found)?)
}

pub(super) fn referenced_by(call: &Call, subject: &Subject, version: Version) -> Result<JsonBody> {
    let seen = if version == Version::Latest { call.visibility() } else { Visibility::All };
    json(call.page(call.store.read(|db| db.referenced_by(&db.entry(subject, version, seen)?, call.visibility()))?)?)
}

pub(super) fn register(call: &Call, subject: &Subject) -> Result<JsonBody> {
    json(SchemaResponse::of_version(call, call.store.add(subject, call.schema_input()?)?)?)
}

pub(super) fn look_up(call: &Call, subject: &Subject) -> Result<JsonBody> {
    json(SchemaResponse::of_version(call, call.store.look_up(subject, call.schema_input()?, call.visibility())?)?)
}

pub(super) fn check(call: &Call, subject: &Subject, version: Option<Version>) -> Result<JsonBody> {
    let conflicts = call.store.check(subject, version, call.schema_input()?)?;
    let mut reply = json!({"is_compatible": conflicts.is_empty()});
    if call.flag("verbose") {
        reply["messages"] = conflicts.into();
    }
    json(reply)
}
