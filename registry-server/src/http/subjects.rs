//! The calls under `/subjects` and `/compatibility`.

use schemaduct_registry_client::Version;
use serde_json::json;

use super::Call;
use super::reply::{Reply, SchemaReply, json};
use crate::error::Result;
use crate::store::Visibility;
use crate::subject::Subject;

pub(super) fn list(call: &Call) -> Result<Reply> {
    let subjects = call.store.read(|db| db.subjects(call.listed()))?.into_iter().filter(call.selection(true));
    json(call.page(subjects.map(|subject| subject.to_string()))?)
}

pub(super) fn versions(call: &Call, subject: &Subject) -> Result<Reply> {
    json(call.page(call.store.read(|db| db.entries(subject, call.listed()))?.iter().map(|entry| entry.version))?)
}

pub(super) fn version(call: &Call, subject: &Subject, version: Version) -> Result<SchemaReply> {
    SchemaReply::of_version(call, call.store.read(|db| db.version(subject, version, call.visibility()))?)
}

pub(super) fn referrers(call: &Call, subject: &Subject, version: Version) -> Result<Reply> {
    let seen = if version == Version::Latest { call.visibility() } else { Visibility::All };
    json(call.page(call.store.read(|db| db.referrers(&db.entry(subject, version, seen)?, call.visibility()))?)?)
}

pub(super) fn register(call: &Call, subject: &Subject) -> Result<Reply> {
    json(SchemaReply::of_version(call, call.store.add(subject, call.draft()?)?)?)
}

pub(super) fn look_up(call: &Call, subject: &Subject) -> Result<Reply> {
    json(SchemaReply::of_version(call, call.store.look_up(subject, call.draft()?, call.visibility())?)?)
}

pub(super) fn check(call: &Call, subject: &Subject, version: Option<Version>) -> Result<Reply> {
    let conflicts = call.store.check(subject, version, call.draft()?)?;
    let mut reply = json!({"is_compatible": conflicts.is_empty()});
    if call.flag("verbose") {
        reply["messages"] = conflicts.into();
    }
    json(reply)
}
