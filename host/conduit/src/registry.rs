//! The registry as a processor sees it: outages are waited out, and the latest versions are remembered.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use schemaduct_registry_client::{
    ApicurioSource, Config, Error, ErrorKind, RestSource, Result, Schema, SchemaId, SchemaSource, SubjectVersion,
    Version,
};
use schemaduct_serdes::Cache;

use crate::egress::Egress;
use crate::host::{Host, retry};

/// After how many records `latest` is asked for again when their times cannot tell that it is due.
const UNTIMED_RECORDS: u64 = 10_000;

/// The processors keep their plans, so only what they ask for again and again is kept here.
pub(crate) struct Registry {
    host: &'static dyn Host,
    source: Box<dyn SchemaSource>,
    /// Each subject's latest version, and when it was asked for.
    latest: Mutex<Cache<String, (SubjectVersion, Moment)>>,
    read_at: AtomicU64,
    records: AtomicU64,
}

/// A module's only clock is its records.
#[derive(Clone, Copy)]
struct Moment {
    /// When the current record was read, in Unix nanoseconds, or 0 if it does not say.
    read_at: u64,
    records: u64,
}

impl Registry {
    /// Finds a wrong setup before the first record does. An outage is left for the records to wait out, since Conduit
    /// dead-letters one that is on its way when a processor fails to open.
    pub(crate) fn connect(config: &Config, egress: Egress) -> Result<Self> {
        let host = egress.host;
        let source: Box<dyn SchemaSource> = if config.apicurio_version().is_some() {
            let source = ApicurioSource::with_transport(config, |_| Ok(egress))?;
            source.probe().map(|()| Box::new(source))?
        } else {
            let source = RestSource::with_transport(config, |_| Ok(egress))?;
            source.probe().map(|()| Box::new(source))?
        };
        Ok(Self { host, source, latest: Mutex::default(), read_at: 0.into(), records: 0.into() })
    }

    /// Moves the [clock](Moment) to the next record.
    pub(crate) fn note_record(&self, read_at: Option<u64>) {
        self.read_at.store(read_at.unwrap_or(0), Relaxed);
        self.records.fetch_add(1, Relaxed);
    }

    fn retrying<T>(&self, request: impl Fn(&dyn SchemaSource) -> Result<T>) -> Result<T> {
        let is_outage = |answer: &Result<T>| matches!(answer, Err(error) if error.kind() == ErrorKind::Outage);
        retry(self.host, || request(&*self.source), is_outage)
    }
}

impl SchemaSource for Registry {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.retrying(|source| source.schema(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.retrying(|source| source.version(subject, version))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.retrying(|source| source.referenced(subject, version))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.retrying(|source| source.register(subject, schema))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.retrying(|source| source.subjects())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        self.retrying(|source| source.versions(subject))
    }

    fn latest(&self, subject: &str, refresh: Duration) -> Result<SubjectVersion> {
        let now = Moment { read_at: self.read_at.load(Relaxed), records: self.records.load(Relaxed) };
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let (known, asked) = latest.get(subject, || {
            let found = self.version(subject, Version::Latest)?;
            let size = found.schema.text.len();
            Ok::<_, Error>(((found, now), size))
        })?;
        if now.is_past(*asked, refresh) {
            *asked = now;
            // The known version is still valid, so a failure holds up no record.
            if let Ok(found) = self.source.version(subject, Version::Latest) {
                *known = found;
            }
        }
        Ok(known.clone())
    }
}

impl Moment {
    /// Not every source sets the time, and `unwrap.debezium` replaces it with one that may run backwards.
    fn is_past(self, earlier: Self, period: Duration) -> bool {
        let is_untimed = self.read_at == 0 || self.read_at < earlier.read_at;
        Duration::from_nanos(self.read_at.saturating_sub(earlier.read_at)) >= period
            || (is_untimed && self.records - earlier.records >= UNTIMED_RECORDS)
    }
}
