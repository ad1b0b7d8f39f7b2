//! The registry as a processor sees it: outages are waited out, and the latest versions are remembered.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use schemaduct_framed::Cache;
use schemaduct_registry_client::{
    Config, Error, ErrorKind, RestSource, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version,
};

use crate::egress::Egress;
use crate::host::{Host, outlast};

/// The processors keep their plans, so only what they ask for again and again is kept here.
pub(crate) struct Registry {
    host: &'static dyn Host,
    source: RestSource<Egress>,
    /// Each subject's latest version, and when it was asked for.
    latest: Mutex<Cache<String, (SubjectVersion, u64)>>,
    now: AtomicU64,
}

impl Registry {
    /// Finds a wrong setup before the first record does. An outage is left for the records to wait out, since Conduit
    /// dead-letters one that is on its way when a processor fails to open.
    pub(crate) fn connect(config: &Config, egress: Egress) -> Result<Self> {
        let host = egress.host;
        let source = RestSource::with_exchange(config, |_| Ok(egress))?;
        source.probe().or_else(|error| if error.kind() == ErrorKind::Outage { Ok(()) } else { Err(error) })?;
        Ok(Self { host, source, latest: Mutex::default(), now: AtomicU64::new(0) })
    }

    /// A module's only clock is the time at which each record was read, in Unix nanoseconds.
    pub(crate) fn advance_clock(&self, now: u64) {
        self.now.fetch_max(now, Relaxed);
    }

    fn patiently<T>(&self, request: impl Fn(&RestSource<Egress>) -> Result<T>) -> Result<T> {
        let is_outage = |answer: &Result<T>| matches!(answer, Err(error) if error.kind() == ErrorKind::Outage);
        outlast(self.host, || request(&self.source), is_outage)
    }
}

impl SchemaSource for Registry {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.patiently(|source| source.schema(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.patiently(|source| source.version(subject, version))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.patiently(|source| source.referenced(subject, version))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.patiently(|source| source.register(subject, schema))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.patiently(|source| source.subjects())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        self.patiently(|source| source.versions(subject))
    }

    fn latest(&self, subject: &str, refresh: Duration) -> Result<SubjectVersion> {
        let now = self.now.load(Relaxed);
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let (known, asked) = latest.get(subject, || {
            let found = self.version(subject, Version::Latest)?;
            let size = found.schema.text.len();
            Ok::<_, Error>(((found, now), size))
        })?;
        if Duration::from_nanos(now - *asked) >= refresh {
            *asked = now;
            // The known version is still valid, so a failure holds up no record.
            if let Ok(found) = self.source.version(subject, Version::Latest) {
                *known = found;
            }
        }
        Ok(known.clone())
    }
}
