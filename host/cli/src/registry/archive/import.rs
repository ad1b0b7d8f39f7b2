//! `schemaduct registry import`
//!
//! Each step first looks at what the registry has, so an import that failed goes on where it stopped when it is run again.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemaduct_registry_client::{
    Admin, Definition, Error, ErrorKind, Format, RegistryConfig, Resolved, Result, Schema, VersionDetails, context_of,
    in_dependency_order, qualify,
};
use schemaduct_registry_server::differences;
use schemaduct_sdk as sdk;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::file::{Archive, Context, Subject, Version};
use crate::connection::{Connection, Registry};

/// The mode in which a registry takes the caller's IDs, and refuses the registrations of producers.
const IMPORT: &str = "IMPORT";
/// The subject that briefly holds a placeholder, to use up an ID.
const PLACEHOLDER: &str = "schemaduct-reserved-id";

/// Load a file that `export` has written, under the same IDs and versions. It overwrites no schema
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry import registry.json --registry embedded:registry.db")]
pub(crate) struct Import {
    /// The file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

struct Importer<'a> {
    registry: &'a Registry,
    admin: Admin<'a>,
    archive: &'a Archive,
    /// The registry's subjects before the import.
    existing: Vec<String>,
    is_interrupted: Arc<AtomicBool>,
}

/// A version of the file, and what is left to do for it.
struct Task<'a> {
    subject: &'a str,
    version: &'a Version,
    is_missing: bool,
    must_delete: bool,
}

impl Import {
    pub(in crate::registry) fn execute(self) -> Result<(), sdk::Error> {
        let unusable = |why| sdk::Error::config(format_args!("cannot import {}: {why}", self.file.display()));
        let bytes = self.read().map_err(|why| unusable(why.to_string()))?;
        let archive = Archive::parse(&bytes).map_err(unusable)?;
        let registry = self.connection.open()?;
        let admin = crate::registry::admin(&*registry.schemas, "import")?;
        let existing = super::local_names(&registry, admin.all_subjects()?);
        let importer =
            Importer { registry: &registry, admin, archive: &archive, existing, is_interrupted: Arc::default() };
        let tasks = importer.plan().map_err(|error| error.context("nothing was imported"))?;
        // The first signal ends the import between two calls, so that the mode is put back. A second ends it at once.
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, importer.is_interrupted.clone())
                .and_then(|_| flag::register(signal, importer.is_interrupted.clone()))
                .map_err(|error| sdk::Error::failed(format_args!("cannot watch for signals: {error}")))?;
        }
        importer.run(&tasks).map_err(|error| {
            sdk::Error::failed(format_args!("{error}; the import is incomplete, and goes on if it is run again"))
        })?;
        let added = tasks.iter().filter(|task| task.is_missing).count();
        tracing::info!("the registry has the file's {}, of which {added} were added", archive.summary());
        Ok(())
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.file == *"-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(&self.file) }
    }
}

impl<'a> Importer<'a> {
    /// The versions, each after those that it refers to. It finds all conflicts before anything is changed.
    fn plan(&self) -> Result<Vec<Task<'a>>> {
        let (mut tasks, mut keys) = (HashMap::new(), Vec::new());
        for subject in &self.archive.subjects {
            for task in self.plan_subject(subject)? {
                let key = (subject.name.clone(), task.version.version);
                keys.push(key.clone());
                tasks.insert(key, task);
            }
        }
        let order = in_dependency_order(keys, |key| {
            let Some(Task { subject, version, .. }) = tasks.get(key) else {
                return self.registry.schemas.referenced(&key.0, key.1).map(|_| Vec::new()).map_err(|error| {
                    error.context(format_args!("the file refers to version {} of {:?}, and lacks it", key.1, key.0))
                });
            };
            let used = version.references.iter().map(|to| (qualify(&to.subject, context_of(subject)), to.version));
            Ok(used.map(|(name, number)| (name.strip_prefix(":.:").unwrap_or(&name).to_owned(), number)).collect())
        })?;
        Ok(order.iter().filter_map(|key| tasks.remove(key)).collect())
    }

    fn plan_subject(&self, Subject { name, versions, .. }: &'a Subject) -> Result<Vec<Task<'a>>> {
        let held: HashMap<_, _> =
            if self.existing.binary_search(name).is_ok() { self.admin.all_versions(name)? } else { Vec::new() }
                .into_iter()
                .collect();
        let mut tasks = Vec::new();
        for version in versions {
            let is_deleted = held.get(&version.version).copied();
            if let Some(why) = self.conflict(name, version, is_deleted)? {
                return Err(setup(format!("version {} of subject {name:?} {why}", version.version)));
            }
            let must_delete = version.deleted && is_deleted != Some(true);
            tasks.push(Task { subject: name, version, is_missing: is_deleted.is_none(), must_delete });
        }
        // A subject's own mode would get round that of a read-only registry.
        if tasks.iter().any(|task| task.is_missing)
            && let Some(mode) = self.admin.effective_mode(name)?.filter(|mode| mode.starts_with("READONLY"))
        {
            return Err(setup(format!("the registry has subject {name:?} in the mode {mode:?}")));
        }
        Ok(tasks)
    }

    /// Why the registry cannot hold a version. `is_deleted` is set if it has one of that number.
    fn conflict(&self, subject: &str, version: &Version, is_deleted: Option<bool>) -> Result<Option<String>> {
        let wanted = version.details();
        if is_deleted == Some(true) && !version.deleted {
            return Ok(Some("is soft-deleted in the registry, but not in the file".into()));
        }
        let held = match is_deleted.map(|_| self.admin.version(subject, wanted.version)).transpose()? {
            Some(held) if held.id != wanted.id => {
                return Ok(Some(format!("has ID {} in the file, and {} in the registry", wanted.id, held.id)));
            }
            Some(held) => Some(held.definition),
            None if self.existing.is_empty() => None,
            None => self.admin.schema(context_of(subject), wanted.id)?.map(|(held, _)| held),
        };
        let is_other = held.map(|held| self.is_same(subject, &held, &wanted.definition)).transpose()? == Some(false);
        Ok(is_other.then(|| format!("has ID {}, which the registry has given to another schema", wanted.id)))
    }

    /// A registry may lay a schema out in its own way.
    fn is_same(&self, subject: &str, held: &Definition, wanted: &Definition) -> Result<bool> {
        let (held, wanted) = (held.to_schema()?, wanted.to_schema()?);
        if held == wanted || held.references != wanted.references || held.has_read_rules != wanted.has_read_rules {
            return Ok(held == wanted);
        }
        let resolve = |schema: Schema| Resolved::new(&*self.registry.schemas, subject, schema.into());
        Ok(differences(&resolve(held)?, &resolve(wanted)?, self.registry.settings.limits.into())?.is_empty())
    }

    fn run(&self, tasks: &[Task<'_>]) -> Result<()> {
        let missing: Vec<_> = tasks.iter().filter(|task| task.is_missing).collect();
        for group in missing.chunk_by(|a, b| a.subject == b.subject) {
            self.add(group[0].subject, group.iter().map(|task| task.version.details()))?;
        }
        // A version cannot be deleted while a live one refers to it.
        for &Task { subject, version, .. } in tasks.iter().rev().filter(|task| task.must_delete) {
            let what = format!("deleting version {} of subject {subject:?}", version.version);
            self.admin.delete(subject, Some(version.version), false).map_err(|error| error.context(what))?;
        }
        self.archive.contexts.iter().try_for_each(|context| self.reserve_ids(context))?;
        self.verify(tasks)?;
        self.apply_settings()
    }

    /// Only this subject is in import mode, and only meanwhile, so producers can go on registering under the others.
    fn add(&self, subject: &str, mut versions: impl Iterator<Item = VersionDetails>) -> Result<()> {
        let mut add_all = || versions.try_for_each(|details| self.add_version(subject, &details));
        let own_mode = self.admin.mode(subject)?;
        if own_mode.is_none() && self.admin.effective_mode(subject)?.as_deref() == Some(IMPORT) {
            return add_all();
        }
        let added = match self.admin.set_mode(subject, Some(IMPORT)) {
            Ok(()) => add_all(),
            // The call may have had its effect.
            Err(error) if error.kind() == ErrorKind::Outage => Err(error),
            Err(error) => return Err(error.context(format_args!("cannot put subject {subject:?} in the mode IMPORT"))),
        };
        // If it was in import mode before, an import that was killed has left it so.
        let restored = self.admin.set_mode(subject, own_mode.as_deref().filter(|mode| *mode != IMPORT));
        let left = format!("subject {subject:?} may still be in the mode IMPORT, in which producers cannot register");
        match (added, restored) {
            (added, Ok(())) => added,
            (Err(error), Err(_)) | (Ok(()), Err(error)) => Err(error.context(left)),
        }
    }

    fn add_version(&self, subject: &str, details: &VersionDetails) -> Result<()> {
        self.check_interruption()?;
        let what = format!("importing version {} of subject {subject:?}", details.version);
        match self.admin.import(subject, details).map_err(|error| error.context(&what))? {
            id if id == details.id => Ok(()),
            id => Err(setup(format!("{what}: the registry gave it ID {id} in place of {}", details.id))),
        }
    }

    /// Messages may still name the ID of a schema that was deleted for good, so no new schema may get it. The API has
    /// one way to use an ID up: to import a schema under it, and delete that.
    fn reserve_ids(&self, context: &Context) -> Result<()> {
        let scope = context.scope();
        let subject = qualify(PLACEHOLDER, &scope);
        let in_context = self.archive.subjects.iter().filter(|subject| context_of(&subject.name) == scope);
        let highest = in_context.flat_map(|subject| &subject.versions).map(|version| version.id).max();
        let mut has_placeholder = self.existing.contains(&subject);
        if let Some((highest, id)) = highest.zip(context.max_id).filter(|(highest, id)| highest < id)
            && self.admin.schema(&scope, highest)?.and_then(|(_, given)| given) < Some(id)
            && self.admin.schema(&scope, id)?.is_none()
        {
            let text = json!({"type": "fixed", "name": format!("reserved_{id}"), "size": 1}).to_string();
            let definition = Definition::from(&Schema::new(Format::Avro, text));
            self.add(&subject, [VersionDetails { version: 1, id, guid: None, ts: None, definition }].into_iter())?;
            has_placeholder = true;
        }
        if has_placeholder {
            if self.admin.all_versions(&subject)?.iter().any(|&(_, is_deleted)| !is_deleted) {
                self.admin.delete(&subject, None, false)?;
            }
            self.admin.delete(&subject, None, true)?;
        }
        Ok(())
    }

    /// Reads every version back, since a server drops what it does not know without a word.
    fn verify(&self, tasks: &[Task<'_>]) -> Result<()> {
        let mut other_guids = 0;
        for Task { subject, version, .. } in tasks {
            self.check_interruption()?;
            let (wanted, held) = (version.details(), self.admin.version(subject, version.version)?);
            let has_metadata = |details: &VersionDetails| {
                details.definition.metadata.as_ref().is_some_and(|metadata| *metadata != json!({}))
            };
            let has_rules = |details: &VersionDetails| details.definition.to_schema().is_ok_and(|one| one.has_rules);
            let lost = [
                ("ID", held.id != wanted.id),
                ("metadata", has_metadata(&wanted) && !has_metadata(&held)),
                ("ruleSet", has_rules(&wanted) && !has_rules(&held)),
            ];
            if let Some((part, _)) = lost.into_iter().find(|&(_, is_lost)| is_lost) {
                let what = format!("version {} of subject {subject:?}", wanted.version);
                return Err(setup(format!("the registry has not kept the {part} of {what}")));
            }
            other_guids += usize::from(wanted.guid.is_some() && held.guid != wanted.guid);
        }
        if other_guids > 0 {
            tracing::warn!(
                "the registry has not kept the GUID of {other_guids} of the versions, so it cannot serve messages that \
                 name their schema by GUID"
            );
        }
        Ok(())
    }

    /// Settings come last, and modes after config, since either could refuse or alter what comes before.
    fn apply_settings(&self) -> Result<()> {
        let names: HashSet<_> = self.archive.subjects.iter().map(|subject| &*subject.name).collect();
        let mut scopes = Vec::new();
        for context in &self.archive.contexts {
            let scope = context.scope();
            let is_other =
                |name: &&String| name.starts_with(&scope) && !names.contains(&***name) && !name.ends_with(PLACEHOLDER);
            match self.existing.iter().find(is_other) {
                None => scopes.push((scope, &context.config, &context.mode)),
                Some(other)
                    if self.lacks_config(&scope, &context.config)? || self.lacks_mode(&scope, &context.mode)? =>
                {
                    tracing::warn!(
                        "{} keeps its own config and mode, since they apply to subjects that the file lacks, such as {other:?}",
                        describe(&scope)
                    );
                }
                Some(_) => {}
            }
        }
        for Subject { name, config, mode, .. } in &self.archive.subjects {
            if mode.is_none() && self.admin.mode(name)?.as_deref() == Some(IMPORT) {
                self.admin.set_mode(name, None)?;
            }
            scopes.push((name.clone(), config, mode));
        }
        for (scope, config, _) in &scopes {
            self.check_interruption()?;
            if let (true, Some(config)) = (self.lacks_config(scope, config)?, config) {
                let what = format!("setting the config of {}", describe(scope));
                self.set_config(scope, config).map_err(|error| error.context(what))?;
            }
        }
        for (scope, _, mode) in scopes.iter().rev() {
            if self.lacks_mode(scope, mode)? {
                let what = format!("setting the mode of {}", describe(scope));
                self.admin.set_mode(scope, mode.as_deref()).map_err(|error| error.context(what))?;
            }
            if let Some(mode) = mode.as_deref().filter(|mode| *mode != "READWRITE") {
                tracing::warn!(
                    "{} has the mode {mode:?}, as in the file, so producers cannot register",
                    describe(scope)
                );
            }
        }
        Ok(())
    }

    /// Reads the config back, since a server drops the keys that it does not know.
    fn set_config(&self, scope: &str, config: &RegistryConfig) -> Result<()> {
        self.admin.set_config(scope, config)?;
        let held = self.admin.config(scope)?.unwrap_or_default();
        for (key, value) in config.iter().filter(|(key, _)| !held.contains_key(*key)) {
            // New versions would go without their encryption.
            if key.ends_with("RuleSet") {
                return Err(setup(format!("the registry has not kept its {key:?}")));
            }
            if *value != false {
                tracing::warn!("{} has not kept the setting {key:?}", describe(scope));
            }
        }
        Ok(())
    }

    fn lacks_config(&self, scope: &str, wanted: &Option<RegistryConfig>) -> Result<bool> {
        let Some(wanted) = wanted else { return Ok(false) };
        let held = self.admin.config(scope)?.unwrap_or_default();
        Ok(wanted.iter().any(|(key, value)| held.get(key) != Some(value)))
    }

    fn lacks_mode(&self, scope: &str, wanted: &Option<String>) -> Result<bool> {
        Ok(wanted.is_some() && self.admin.mode(scope)? != *wanted)
    }

    fn check_interruption(&self) -> Result<()> {
        if self.is_interrupted.load(Ordering::Relaxed) { Err(setup("a signal has ended it".into())) } else { Ok(()) }
    }
}

fn describe(scope: &str) -> String {
    match scope {
        "" => "the registry".into(),
        _ if scope == context_of(scope) => format!("context {scope:?}"),
        _ => format!("subject {scope:?}"),
    }
}

fn setup(message: String) -> Error {
    Error::new(ErrorKind::Setup, message)
}
