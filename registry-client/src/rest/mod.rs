//! The Confluent REST API, as far as encoders, decoders and the `registry` commands need it.

mod apicurio;
mod json;
mod servers;
mod transport;

use std::collections::HashSet;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use schemaduct_net::http::escape;
use serde::de::DeserializeOwned;

pub use self::apicurio::ApicurioSource;
pub(crate) use self::json::IdResponse;
use self::json::{ContextId, SchemaResponse, VersionResponse};
use self::servers::{Api, Servers};
pub use self::transport::Transport;
use crate::error::{found, setup};
use crate::schema::{context_of, qualify};
use crate::{
    Config, Error, ErrorKind, Registration, Request, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version,
};

/// A Confluent-compatible registry, reached through `E`. A call tries each URL once and remembers nothing.
pub struct RestSource<E> {
    servers: Servers<E>,
    /// `:.name:`, or nothing for the default context.
    context: String,
}

impl<E: Transport> RestSource<E> {
    /// Validates `config`, and then has `connect`, which is told the number of URLs, make the transport.
    pub fn with_transport(config: &Config, connect: impl FnOnce(usize) -> Result<E>) -> Result<Self> {
        let context = config.context_name().map(|name| format!(":.{name}:")).unwrap_or_default();
        Ok(Self { servers: Servers::new(config, Api::Confluent, connect)?, context })
    }

    /// Looks for a wrong setup at every URL, since that of a standby would otherwise show only in an outage. A URL that
    /// has an outage now passes.
    pub fn probe(&self) -> Result<()> {
        self.servers.probe()
    }

    /// `path`, with the configured context, if there is one, as the value of `parameter`.
    fn in_context(&self, path: &str, parameter: &str) -> String {
        match self.context.as_str() {
            "" => path.into(),
            context => format!("{path}?{parameter}={}", escape(context)),
        }
    }

    fn list<T: DeserializeOwned + Clone + Eq + Hash>(&self, path: &str) -> Result<Vec<T>> {
        list_all(path, |path| self.servers.call(path, None))
    }

    fn find_registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        let (id, context) = match id.to_confluent() {
            SchemaId::ContentId(_) | SchemaId::GlobalId(_) => return Ok(Vec::new()),
            SchemaId::Id(id) => (id, self.context.clone()),
            SchemaId::Guid(guid) => {
                let ids: Vec<ContextId> = self.servers.call(&format!("/schemas/guids/{guid}/ids"), None)?;
                let ids = ids.into_iter().map(|ContextId { context, id }| match &*context {
                    "." => (id, String::new()),
                    context => (id, format!(":{context}:")),
                });
                let Some(nearest) = ids.min_by_key(|(_, context)| *context != self.context) else {
                    return Ok(Vec::new());
                };
                nearest
            }
        };
        let in_context = if context.is_empty() { String::new() } else { format!("&subject={}", escape(&context)) };
        let list = |deleted| self.list(&format!("/schemas/ids/{id}/versions?deleted={deleted}{in_context}"));
        let mut found = match list(false) {
            Ok(live) if !live.is_empty() => live,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => list(true)?,
        };
        found.sort();
        Ok(found)
    }

    fn subject_path(&self, subject: &str, rest: &str) -> Result<String> {
        Ok(format!("/subjects/{}{rest}", subject_segment(subject, &self.context)?))
    }

    fn call_subject<T: DeserializeOwned>(&self, subject: &str, rest: &str, body: Option<&str>) -> Result<T> {
        self.servers.call(&self.subject_path(subject, rest)?, body)
    }

    fn add_version(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let body = json::registration(schema);
        let IdResponse { id } = self.call_subject(subject, "/versions", Some(&body))?;
        // Older servers reply with the ID alone. A reference needs the version too, and an encoder the rules that the
        // new version has inherited.
        match self.call_subject::<VersionResponse>(subject, "", Some(&body)) {
            // A server that alters what it stores may never find it by the text that was sent.
            Err(error) if error.kind() == ErrorKind::NotFound => match self.version(subject, Version::Latest) {
                Ok(latest) if latest.id == SchemaId::Id(id) => Ok(latest),
                Err(other) if !other.fails_record() => Err(other),
                _ => {
                    Err(Error::new(ErrorKind::Outage, format!("it was accepted, but cannot be read back yet: {error}")))
                }
            },
            response => response?.into_version(subject),
        }
    }
}

impl<E: Transport> SchemaSource for RestSource<E> {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        if matches!(id, SchemaId::GlobalId(_)) && self.servers.urls().iter().any(|url| url.contains("/apis/ccompat/")) {
            let why = "Apicurio's compatible API would take it for a content ID; end `url` in /apis/registry/v2 or v3";
            return Err(setup(why).context(id));
        }
        let schema = match id.to_confluent() {
            SchemaId::Id(id) => self
                .servers
                .call(&self.in_context(&format!("/schemas/ids/{id}"), "subject"), None)
                .and_then(SchemaResponse::into_schema),
            SchemaId::ContentId(_) | SchemaId::GlobalId(_) => return Err(id.not_found()),
            // A GUID is found in any context, and the schema's references lie in that one.
            SchemaId::Guid(guid) => {
                self.servers.call(&format!("/schemas/guids/{guid}"), None).and_then(|mut response: SchemaResponse| {
                    let subject = response.subject.take().unwrap_or_default();
                    let mut schema = response.into_schema()?;
                    for reference in &mut schema.references {
                        reference.subject = qualify(&reference.subject, context_of(&subject));
                    }
                    Ok(schema)
                })
            }
        };
        schema.map(Arc::new).map_err(|error| error.context(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.call_subject(subject, &format!("/versions/{version}"), None)
            .and_then(|response: VersionResponse| response.into_version(subject))
            .map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.call_subject(subject, &format!("/versions/{version}?deleted=true"), None)
            .and_then(SchemaResponse::into_schema)
            .map(Arc::new)
            .map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.add_version(subject, schema).map_err(|error| error.context(format_args!("registering under {subject:?}")))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.list(&self.in_context("/subjects", "subjectPrefix")).map_err(|error| error.context("listing subjects"))
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let response = self.subject_path(subject, "/versions").and_then(|path| self.list(&path));
        let mut versions: Vec<u32> = response.map_err(|error| error.context(format_args!("subject {subject:?}")))?;
        versions.sort_unstable();
        Ok(versions)
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        optional_registrations(id, self.find_registrations(id))
    }

    fn has_confluent_api(&self) -> bool {
        true
    }

    fn request(&self, Request { method, path, body }: &Request) -> Result<String> {
        let path = match self.context.trim_matches(':') {
            "" => path.clone(),
            context => format!("/contexts/{}{path}", escape(context)),
        };
        self.servers.call_with::<serde_json::Value>(method, &path, body.as_deref()).map(|reply| reply.to_string())
    }
}

impl<E: Transport> fmt::Debug for RestSource<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestSource").field("urls", &self.servers.urls()).finish_non_exhaustive()
    }
}

/// What [`SchemaSource::registrations`] gives, which is nothing if the registry will not say.
fn optional_registrations(id: SchemaId, found: Result<Vec<Registration>>) -> Result<Vec<Registration>> {
    found.or_else(|error| match error.kind() {
        ErrorKind::Outage | ErrorKind::Cancelled => Err(error.context(format_args!("the subjects of {id}"))),
        _ => {
            tracing::debug!("the registry does not name the subjects of {id}: {error}");
            Ok(Vec::new())
        }
    })
}

/// Reads a whole listing. A server may cut one short, and gives no sign of that, so the rest is always asked for.
pub(crate) fn list_all<T: Clone + Eq + Hash>(path: &str, get: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let separator = if path.contains('?') { '&' } else { '?' };
    let (mut items, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
    let mut page: Vec<T> = get(path)?;
    loop {
        let known = items.len();
        offset += page.len();
        items.extend(page.into_iter().filter(|item| seen.insert(item.clone())));
        // A server that has no paging sends the same items again.
        if items.len() == known {
            return Ok(items);
        }
        page = found(get(&format!("{path}{separator}offset={offset}")))?.unwrap_or_default();
    }
}

/// `subject` as one segment of a path, in `context` unless it names its own.
pub(crate) fn subject_segment(subject: &str, context: &str) -> Result<String> {
    // However they are escaped, these would lead to another path.
    if matches!(subject, "" | "." | "..") {
        return Err(Error::new(ErrorKind::Rejected, "that is not a valid subject name"));
    }
    Ok(escape(&qualify(subject, context)).to_string())
}
