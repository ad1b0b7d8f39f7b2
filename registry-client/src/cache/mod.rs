//! Caching and retries, over a source that makes one attempt at each call.

mod latest;
mod results;
mod retry;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::latest::Latest;
use self::results::ResultCache;
use self::retry::Retrier;
use crate::{
    Cancel, Config, Error, ErrorKind, Registration, Request, Result, Schema, SchemaId, SchemaSource, SubjectVersion,
    Version,
};

/// Remembers the answers of another source, and waits out its outages.
///
/// Concurrent misses make one call. What is missing or rejected is remembered for three seconds; other failures are
/// not remembered. An outage is retried with backoff, and logged, until [`Config::timeout`] or cancellation.
pub struct CachedSource {
    retrier: Retrier,
    max_schema_size: usize,
    schemas: ResultCache<SchemaKey, Arc<Schema>>,
    versions: ResultCache<VersionKey, SubjectVersion>,
    latest: ResultCache<String, Arc<Latest>>,
    registrations: ResultCache<SchemaId, Vec<Registration>>,
}

/// How look-ups were answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheStatistics {
    /// Without a call of their own to the registry.
    pub hits: u64,
    /// With one.
    pub misses: u64,
}

impl CachedSource {
    /// Wraps `source`, which is the registry that `config` describes.
    pub fn new(source: impl SchemaSource + 'static, config: &Config, cancel: &Cancel) -> Self {
        Self {
            retrier: Retrier::new(Arc::new(source), config, cancel),
            max_schema_size: config.max_schema_size,
            schemas: ResultCache::new(|schema| size(schema)),
            versions: ResultCache::new(|version| size(&version.schema)),
            latest: ResultCache::new(|latest| size(&latest.known().schema)),
            registrations: ResultCache::new(|all| all.iter().map(|one| size_of_val(one) + one.subject.len()).sum()),
        }
    }

    /// The registry on the network that `config` describes, whichever API it has. It makes no request.
    #[cfg(feature = "http")]
    pub fn connect(config: &Config, cancel: &Cancel) -> Result<Self> {
        #[cfg(feature = "glue")]
        if config.glue_address().is_some() {
            return Ok(Self::new(crate::GlueSource::new(config, cancel)?, config, cancel));
        }
        Ok(match config.apicurio_version() {
            Some(_) => Self::new(crate::ApicurioSource::new(config, cancel)?, config, cancel),
            None => Self::new(crate::HttpSource::new(config, cancel)?, config, cancel),
        })
    }

    /// How the look-ups so far were answered.
    pub fn statistics(&self) -> CacheStatistics {
        let all = [self.schemas.statistics(), self.versions.statistics(), self.latest.statistics()];
        CacheStatistics { hits: all.iter().map(|one| one.hits).sum(), misses: all.iter().map(|one| one.misses).sum() }
    }

    fn fetch_schema(&self, key: SchemaKey) -> Result<Arc<Schema>> {
        let schema = self.schemas.get(&key, || {
            let key = key.clone();
            self.retrier.call(move |source| match &key {
                SchemaKey::Id(id) => source.schema(*id),
                SchemaKey::Reference(subject, version) => source.referenced(subject, *version),
            })
        })?;
        self.check_size(&schema, ErrorKind::Setup).map_err(|error| error.context(key))?;
        Ok(schema)
    }

    fn fetch_version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        let subject = subject.to_owned();
        self.retrier.call(move |source| source.version(&subject, version))
    }

    fn within_limit(&self, found: SubjectVersion) -> Result<SubjectVersion> {
        let name = || SchemaKey::Reference(found.subject.clone(), found.version);
        self.check_size(&found.schema, ErrorKind::Setup).map_err(|error| error.context(name()))?;
        Ok(found)
    }

    fn check_size(&self, schema: &Schema, kind: ErrorKind) -> Result<()> {
        let (size, limit) = (schema.text.len(), self.max_schema_size);
        if size > limit {
            let message = format!("the schema has {size} bytes, over the limit of {limit} (limits.schema)");
            return Err(Error::new(kind, message));
        }
        Ok(())
    }

    /// Drops the cached "not found" answers for a new schema, since one pipeline may decode what it has just encoded.
    fn invalidate_after_registration(&self, subject: &str, added: &SubjectVersion) {
        for id in added.ids() {
            self.schemas.invalidate_failure(&SchemaKey::Id(id));
        }
        self.schemas.invalidate_failure(&SchemaKey::Reference(subject.to_owned(), added.version));
        self.versions.invalidate_failure(&VersionKey::Number(subject.to_owned(), added.version));
        if let Some(latest) = self.latest.invalidate_failure(subject) {
            latest.advance_to(added);
        }
    }
}

impl SchemaSource for CachedSource {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.fetch_schema(SchemaKey::Id(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        let fetch = || self.fetch_version(subject, version);
        self.within_limit(match version {
            Version::Latest => fetch()?,
            Version::Number(number) => self.versions.get(&VersionKey::Number(subject.to_owned(), number), fetch)?,
        })
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.fetch_schema(SchemaKey::Reference(subject.to_owned(), version))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.check_size(schema, ErrorKind::Rejected).map_err(|error| error.context(format!("subject {subject:?}")))?;
        self.versions.get(&VersionKey::BySchema(subject.to_owned(), schema.clone()), || {
            let request = (subject.to_owned(), schema.clone());
            let added = self.retrier.call(move |source| source.register(&request.0, &request.1))?;
            self.invalidate_after_registration(subject, &added);
            Ok(added)
        })
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.retrier.call(|source| source.subjects())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let subject = subject.to_owned();
        self.retrier.call(move |source| source.versions(&subject))
    }

    fn latest(&self, subject: &str, refresh: Duration) -> Result<SubjectVersion> {
        let latest = self.latest.get(subject, || self.fetch_version(subject, Version::Latest).map(Latest::new))?;
        self.within_limit(latest.refreshed(subject, refresh, &self.retrier))
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        self.registrations.get(&id, || self.retrier.call(move |source| source.registrations(id)))
    }

    fn takes_references(&self) -> bool {
        self.retrier.source().takes_references()
    }

    fn needs_built_in_references(&self) -> bool {
        self.retrier.source().needs_built_in_references()
    }

    fn has_confluent_api(&self) -> bool {
        self.retrier.source().has_confluent_api()
    }

    fn request(&self, request: &Request) -> Result<String> {
        let request = request.clone();
        self.retrier.call(move |source| source.request(&request))
    }
}

impl fmt::Debug for CachedSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CachedSource").field("location", &self.retrier.location()).finish_non_exhaustive()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum SchemaKey {
    Id(SchemaId),
    Reference(String, u32),
}

impl fmt::Display for SchemaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Reference(subject, version) => write!(f, "subject {subject:?} version {version}"),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum VersionKey {
    Number(String, u32),
    BySchema(String, Schema),
}

fn size(schema: &Schema) -> usize {
    let references = schema.references.iter().map(|one| size_of_val(one) + one.name.len() + one.subject.len());
    schema.text.len() + references.sum::<usize>()
}
