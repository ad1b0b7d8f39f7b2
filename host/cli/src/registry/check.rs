//! `schemaduct registry check`

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use schemaduct_registry_client::{
    Admin, Definition, ErrorKind, Resolved, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version,
};
use schemaduct_registry_server::incompatibilities;
use schemaduct_sdk::Error;
use schemaduct_value::Limits;

use super::files::FileOptions;
use crate::connection::Connection;
use crate::escape::escaped;
use crate::print;

/// Stands for the version that a schema would get. No registry gives this number.
const UNREGISTERED: u32 = u32::MAX;
const MOST_TYPOS: usize = 2;

/// Tell whether `add` would be accepted, and register nothing
#[derive(clap::Args)]
#[command(
    after_help = "The status is 0 if the file and those that it uses would be accepted, 1 if not, and 2 if that could \
not be found out, as in an outage.

Example:
  schemaduct registry check orders-value order.avsc --registry http://localhost:8081"
)]
pub(crate) struct Check {
    /// The subject that it is meant for
    subject: String,
    /// An .avsc, .proto or .json file
    file: PathBuf,
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    connection: Connection,
}

/// A registry that checks each schema in place of registering it, so that `check` takes the very steps of `add`.
struct DryRun<'a> {
    registry: &'a dyn SchemaSource,
    admin: Admin<'a>,
    limits: Limits,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    /// The schemas that would be new versions, by subject.
    unregistered: HashMap<String, Arc<Schema>>,
    report: Vec<String>,
    refused: Vec<String>,
}

impl Check {
    pub(super) fn execute(self) -> Result<(), Error> {
        // Only a refusal has status 1.
        let findings = self.findings().map_err(|error| Error::config(format_args!("nothing was checked: {error}")))?;
        print(findings.report.iter().map(|line| escaped(line))).map_err(Error::config)?;
        match &findings.refused[..] {
            [] => Ok(()),
            refused => Err(Error::failed(format_args!(
                "{} is incompatible with subject {}",
                self.file.display(),
                refused.join(" and ")
            ))),
        }
    }

    fn findings(&self) -> Result<Findings, Error> {
        let limits = self.connection.limits()?.into();
        let files = self.files.read(&self.file, &limits)?;
        let registry = &*self.connection.open_existing()?.schemas;
        let dry_run = DryRun { registry, admin: super::admin(registry, "check")?, limits, findings: Mutex::default() };
        files.register_as_next(&dry_run, &self.subject)?;
        if dry_run.is_new(&self.subject).unwrap_or_default() {
            warn_of_near_subject(registry, &self.subject);
        }
        Ok(std::mem::take(&mut dry_run.findings()))
    }
}

/// A mistyped subject is a new one, which passes every check. A login that may not list subjects gets no warning.
fn warn_of_near_subject(registry: &dyn SchemaSource, subject: &str) {
    let distance = |other: &String| strsim::osa_distance(&subject.to_lowercase(), &other.to_lowercase());
    let nearest = registry.subjects().into_iter().flatten().min_by_key(distance);
    if let Some(near) = nearest.filter(|near| distance(near) <= MOST_TYPOS) {
        tracing::warn!("there is no subject {subject:?}; did you mean {near:?}?");
    }
}

impl DryRun<'_> {
    /// The registry cannot be asked about a schema whose references it lacks, so the embedded registry's rules judge it.
    fn check_here(&self, subject: &str, schema: &Arc<Schema>) -> Result<Vec<String>> {
        let config = self.admin.effective_config(subject)?;
        let earlier =
            self.admin.versions_to_check(subject, &config)?.into_iter().map(|version| {
                Ok((version, Resolved::new(self, subject, self.registry.referenced(subject, version)?)?))
            });
        let earlier = earlier.collect::<Result<_>>()?;
        incompatibilities(Resolved::new(self, subject, schema.clone())?, earlier, &config, self.limits)
    }

    fn is_new(&self, subject: &str) -> Result<bool> {
        match self.registry.versions(subject) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            versions => Ok(versions?.is_empty()),
        }
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SchemaSource for DryRun<'_> {
    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let (definition, schema) = (Definition::from(schema), Arc::new(schema.clone()));
        let as_version = |version, id| SubjectVersion {
            subject: subject.into(),
            version,
            id: SchemaId::Id(id),
            guid: None,
            global_id: None,
            schema: schema.clone(),
        };
        let reasons = if schema.references.iter().any(|to| to.version == UNREGISTERED) {
            self.check_here(subject, &schema)
        } else {
            match self.admin.look_up(subject, &definition, false) {
                Ok(Some(held)) => {
                    self.findings().report.push(format!("{subject}: already registered, as version {}", held.version));
                    return Ok(as_version(held.version, held.id));
                }
                Err(error) if error.kind() != ErrorKind::Rejected => Err(error),
                _ => self.admin.incompatibilities(subject, &definition),
            }
        };
        let reasons = match reasons {
            // The schema, or the subject's name, is not valid to this registry.
            Err(error) if error.kind() == ErrorKind::Rejected => vec![error.to_string()],
            reasons => reasons.map_err(|error| error.context(format_args!("subject {subject:?}")))?,
        };
        let verdict = match &reasons[..] {
            [] if self.is_new(subject)? => "a new subject, with no version to compare with",
            [] => "compatible",
            _ => "incompatible",
        };
        let mut findings = self.findings();
        findings.report.push(format!("{subject}: {verdict}"));
        findings.report.extend(reasons.iter().map(|reason| format!("  {reason}")));
        findings.refused.extend((!reasons.is_empty()).then(|| format!("{subject:?}")));
        findings.unregistered.insert(subject.into(), schema.clone());
        Ok(as_version(UNREGISTERED, 0))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        let unregistered = self.findings().unregistered.get(subject).filter(|_| version == UNREGISTERED).cloned();
        unregistered.map_or_else(|| self.registry.referenced(subject, version), Ok)
    }

    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.registry.schema(id)
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.registry.version(subject, version)
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.registry.subjects()
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        self.registry.versions(subject)
    }
}
