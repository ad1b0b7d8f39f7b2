//! The calls that administer a registry, written once for every source that has Confluent's API.

mod json;

use std::hash::Hash;

use http::Method;
use schemaduct_net::http::escape;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

pub use self::json::{Definition, RegistryConfig, VersionDetails};
use self::json::{Mode, SchemaReply, Verdict};
use crate::error::{found, optional, setup};
use crate::rest::{IdResponse, list_all, subject_segment};
use crate::{Error, ErrorKind, Request, Result, SchemaSource};

/// Checks, deletions, settings and imports, over HTTP or on an embedded registry.
///
/// A *scope* is what a setting belongs to: a subject, a context written as `:.name:`, or the empty string for the whole
/// registry.
#[derive(Clone, Copy)]
pub struct Admin<'a>(&'a dyn SchemaSource);

impl<'a> Admin<'a> {
    /// `None` for a registry that has another API than Confluent's.
    pub fn of(source: &'a dyn SchemaSource) -> Option<Self> {
        source.has_confluent_api().then_some(Self(source))
    }

    /// The subjects, with those that are soft-deleted.
    pub fn all_subjects(self) -> Result<Vec<String>> {
        self.list("/subjects?deleted=true").map_err(|error| error.context("listing subjects"))
    }

    /// The subjects, with those that are soft-deleted, and the other scopes that may have settings. Only this project's
    /// server lists the subjects that have settings and no schema; the others ignore the parameter.
    pub fn all_scopes(self) -> Result<Vec<String>> {
        let listed = self.list("/subjects?deleted=true&withSettings=true");
        listed.map_err(|error| error.context("listing subjects"))
    }

    /// The contexts as scopes, but for the default one. A registry that does not list them gives none.
    pub fn contexts(self) -> Result<Vec<String>> {
        let names = optional(self.list::<String>("/contexts")).map_err(|error| error.context("listing contexts"))?;
        Ok(names.into_iter().flatten().filter(|name| name != ".").map(|name| format!(":{name}:")).collect())
    }

    /// Each version of `subject` in rising order, with whether it is soft-deleted. An unknown subject has none.
    pub fn all_versions(self, subject: &str) -> Result<Vec<(u32, bool)>> {
        let sorted = |rest: &str| {
            let listed = found(subject_path(subject, rest).and_then(|path| self.list(&path)))
                .map_err(|error| error.context(format_args!("subject {subject:?}")))?;
            let mut versions: Vec<u32> = listed.unwrap_or_default();
            versions.sort_unstable();
            Ok::<_, Error>(versions)
        };
        // In this order, a version that is added meanwhile is not taken for a deleted one.
        let (all, live) = (sorted("/versions?deleted=true")?, sorted("/versions")?);
        Ok(all.into_iter().map(|version| (version, live.binary_search(&version).is_err())).collect())
    }

    /// A version, even if it is soft-deleted.
    pub fn version(self, subject: &str, version: u32) -> Result<VersionDetails> {
        self.get(&subject_path(subject, &format!("/versions/{version}?deleted=true"))?)
            .map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    /// Whether a schema refers to that version, even one that is soft-deleted.
    pub(crate) fn is_referenced(self, subject: &str, version: u32) -> Result<bool> {
        let path = subject_path(subject, &format!("/versions/{version}/referencedby?deleted=true"))?;
        self.get::<Vec<IgnoredAny>>(&path).map(|users| !users.is_empty())
    }

    /// The schema of an ID in `context`, which is a scope, and the highest ID that was ever given there if the
    /// registry says.
    pub fn schema(self, context: &str, id: u32) -> Result<Option<(Definition, Option<u32>)>> {
        let in_context = if context.is_empty() { String::new() } else { format!("&subject={}", escape(context)) };
        let reply = found(self.get::<SchemaReply>(&format!("/schemas/ids/{id}?fetchMaxId=true{in_context}")));
        let reply = reply.map_err(|error| error.context(format_args!("schema ID {id}")))?;
        Ok(reply.map(|reply| (reply.definition, reply.max_id)))
    }

    /// The version of `subject` that holds `definition`. A soft-deleted one counts only if `deleted` is set.
    pub fn look_up(self, subject: &str, definition: &Definition, deleted: bool) -> Result<Option<VersionDetails>> {
        let path = subject_path(subject, &format!("?deleted={deleted}"))?;
        found(self.call(Method::POST, path, Some(json!(definition))))
    }

    /// Adds a version to `subject`, unless one already holds `definition`, and returns the ID.
    pub fn register(self, subject: &str, definition: &Definition) -> Result<u32> {
        self.post_version(subject, json!(definition))
    }

    /// Adds a version under its own number and ID, which takes the mode `IMPORT`. It returns the ID that was given.
    pub fn import(self, subject: &str, details: &VersionDetails) -> Result<u32> {
        match self.post_version(subject, json!(details)) {
            // Some servers refuse a field that they do not know.
            Err(error) if error.kind() == ErrorKind::Rejected && (details.guid.is_some() || details.ts.is_some()) => {
                self.post_version(subject, json!(VersionDetails { guid: None, ts: None, ..details.clone() }))
            }
            id => id,
        }
    }

    /// The reasons for which `subject` would refuse `definition` as its next version.
    pub fn incompatibilities(self, subject: &str, definition: &Definition) -> Result<Vec<String>> {
        let check = |version: &str| -> Result<Vec<String>> {
            let path = format!("/compatibility{}", subject_path(subject, &format!("/versions{version}?verbose=true"))?);
            Ok(match self.call(Method::POST, path, Some(json!(definition)))? {
                Verdict { is_compatible: true, .. } => Vec::new(),
                Verdict { messages, .. } if messages.is_empty() => vec!["the registry gives no reason".into()],
                Verdict { messages, .. } => messages,
            })
        };
        match check("") {
            // Not every server has that call, and some do not answer it for a new subject.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Setup) => {
                for version in self.versions_to_check(subject, &self.effective_config(subject)?)? {
                    let reasons = check(&format!("/{version}"))?;
                    if !reasons.is_empty() {
                        return Ok(reasons);
                    }
                }
                Ok(Vec::new())
            }
            reasons => reasons,
        }
    }

    /// The versions of `subject` that a new one must be compatible with under `config`, the latest first.
    pub fn versions_to_check(self, subject: &str, config: &RegistryConfig) -> Result<Vec<u32>> {
        let level = config.get("compatibility").and_then(Value::as_str).unwrap_or_default();
        let count = if level.ends_with("_TRANSITIVE") { usize::MAX } else { 1 };
        Ok(found(self.0.versions(subject))?.into_iter().flatten().rev().take(count).collect())
    }

    /// Deletes a version, or the whole subject. What is deleted permanently must be soft-deleted already.
    pub fn delete(self, subject: &str, version: Option<u32>, permanent: bool) -> Result<()> {
        let version = version.map(|version| format!("/versions/{version}")).unwrap_or_default();
        let query = if permanent { "?permanent=true" } else { "" };
        self.change(Method::DELETE, subject_path(subject, &format!("{version}{query}"))?, None)
    }

    /// The config that is set on `scope` itself.
    pub fn config(self, scope: &str) -> Result<Option<RegistryConfig>> {
        Ok(found(self.get(&scope_path("/config", scope)?))?.map(as_settable))
    }

    /// The config that applies to `scope`: its own, or the nearest that it inherits.
    pub fn effective_config(self, scope: &str) -> Result<RegistryConfig> {
        Ok(self.effective("/config", scope)?.map(as_settable).unwrap_or_default())
    }

    /// Sets the keys that `config` has.
    pub fn set_config(self, scope: &str, config: &RegistryConfig) -> Result<()> {
        self.change(Method::PUT, scope_path("/config", scope)?, Some(json!(config)))
    }

    /// The mode that is set on `scope` itself, such as `READONLY`.
    pub fn mode(self, scope: &str) -> Result<Option<String>> {
        Ok(found(self.get(&scope_path("/mode", scope)?))?.map(|Mode { mode }| mode))
    }

    /// The mode that applies to `scope`: its own, or the nearest that it inherits.
    pub fn effective_mode(self, scope: &str) -> Result<Option<String>> {
        Ok(self.effective("/mode", scope)?.map(|Mode { mode }| mode))
    }

    /// Sets the mode of `scope`, or lets it inherit one. It may hold schemas already.
    pub fn set_mode(self, scope: &str, mode: Option<&str>) -> Result<()> {
        let path = scope_path("/mode", scope)?;
        match mode {
            Some(mode) => self.change(Method::PUT, path + "?force=true", Some(json!({ "mode": mode }))),
            None => found(self.change(Method::DELETE, path, None)).map(drop),
        }
    }

    fn effective<T: DeserializeOwned>(self, root: &str, scope: &str) -> Result<Option<T>> {
        match found(self.get(&(scope_path(root, scope)? + "?defaultToGlobal=true")))? {
            // Not every server has that parameter, or answers for a subject that has no versions.
            None => found(self.get(root)),
            setting => Ok(setting),
        }
    }

    fn post_version(self, subject: &str, body: Value) -> Result<u32> {
        Ok(self.call::<IdResponse>(Method::POST, subject_path(subject, "/versions")?, Some(body))?.id)
    }

    fn list<T: DeserializeOwned + Clone + Eq + Hash>(self, path: &str) -> Result<Vec<T>> {
        list_all(path, |path| self.get(path))
    }

    fn get<T: DeserializeOwned>(self, path: &str) -> Result<T> {
        self.call(Method::GET, path.into(), None)
    }

    fn change(self, method: Method, path: String, body: Option<Value>) -> Result<()> {
        self.call::<IgnoredAny>(method, path, body).map(drop)
    }

    fn call<T: DeserializeOwned>(self, method: Method, path: String, body: Option<Value>) -> Result<T> {
        let request = Request { method, path, body: body.map(|body| body.to_string()) };
        // The parser's own message is left out, as it may quote the reply.
        serde_json::from_str(&self.0.request(&request)?).map_err(|_| {
            let Request { method, path, .. } = request;
            setup(format!("the reply to {method} {path} is not that of Confluent's API"))
        })
    }
}

/// A config is read with another name for its level than it is set with.
fn as_settable(config: RegistryConfig) -> RegistryConfig {
    let rename = |name: String| if name == "compatibilityLevel" { "compatibility".into() } else { name };
    config.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (rename(name), value)).collect()
}

fn subject_path(subject: &str, rest: &str) -> Result<String> {
    Ok(format!("/subjects/{}{rest}", subject_segment(subject, "")?))
}

fn scope_path(root: &str, scope: &str) -> Result<String> {
    Ok(if scope.is_empty() { root.into() } else { format!("{root}/{}", subject_segment(scope, "")?) })
}
