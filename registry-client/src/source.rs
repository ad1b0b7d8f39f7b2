use std::sync::Arc;
use std::time::Duration;

use http::Method;

use crate::{Error, ErrorKind, Result, Schema, SchemaId, SubjectVersion, Version};

/// Where schemas come from. Calls block, and may be made from any thread.
///
/// An implementation makes one attempt and keeps nothing: `CachedSource` adds caching and retries.
/// What is absent is [`NotFound`](crate::ErrorKind::NotFound), in an error that names what was asked for.
pub trait SchemaSource: Send + Sync {
    /// The schema that a frame names, even if it is soft-deleted.
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>>;

    /// A version of `subject` that is not deleted.
    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion>;

    /// The target of a reference, even if it is soft-deleted, since old data still needs it.
    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>>;

    /// Adds `schema` to `subject`, or finds the version that already holds it. An invalid or incompatible schema is
    /// [`Rejected`](crate::ErrorKind::Rejected).
    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion>;

    /// The subjects that are not deleted.
    fn subjects(&self) -> Result<Vec<String>>;

    /// The versions of `subject` that are not deleted, in rising order.
    fn versions(&self, subject: &str) -> Result<Vec<u32>>;

    /// The latest version of `subject`, as it was no longer than `refresh` ago.
    ///
    /// An encoder calls this once per batch, and compiles again when the `id` has changed. Only a caching source
    /// overrides it. `refresh` is an argument because encoders with different settings share one source.
    fn latest(&self, subject: &str, refresh: Duration) -> Result<SubjectVersion> {
        let _ = refresh;
        self.version(subject, Version::Latest)
    }

    /// The versions that hold the schema `id`, in order of subject and version. Soft-deleted ones are given only if
    /// there are no others.
    ///
    /// A registry that lacks this call, or refuses it to these credentials, gives none. So an error is an outage or a
    /// cancellation, and a program that only labels its output needs no permission beyond reading schemas.
    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        let _ = id;
        Ok(Vec::new())
    }

    /// Whether a schema that is registered may have references.
    fn takes_references(&self) -> bool {
        true
    }

    /// Whether the registry's other clients need references even to Protobuf's built-in imports.
    fn needs_built_in_references(&self) -> bool {
        false
    }

    /// Whether the registry has Confluent's REST API, and so takes a [`request`](Self::request).
    fn has_confluent_api(&self) -> bool {
        false
    }

    /// Makes any call of Confluent's REST API, and returns the JSON of the reply. It is never cached.
    fn request(&self, request: &Request) -> Result<String> {
        Err(Error::new(ErrorKind::Setup, format!("this registry has no call {} {}", request.method, request.path)))
    }
}

/// A place where a schema is registered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "rest", derive(serde::Deserialize))]
pub struct Registration {
    /// The subject.
    pub subject: String,
    /// Counted from 1.
    pub version: u32,
}

/// A call of Confluent's REST API.
#[derive(Clone, Debug)]
pub struct Request {
    /// The HTTP method.
    pub method: Method,
    /// The path and query, already escaped, as in `/subjects/a%2Fb/versions?deleted=true`.
    pub path: String,
    /// JSON.
    pub body: Option<String>,
}
