//! Copies schemas from one registry to another, as messages need them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;

use crate::admin::found;
use crate::references::unsupported;
use crate::schema::qualify;
use crate::{
    Admin, Definition, Error, ErrorKind, Registration, RegistryConfig, Result, SchemaId, SchemaSource, SubjectVersion,
    Version, VersionDetails, context_of, in_dependency_order,
};

/// The keys of a config that decide which versions a subject takes.
const COMPATIBILITY_KEYS: [&str; 2] = ["compatibility", "compatibilityPolicy"];

/// Finds the schemas of one registry in another, and registers those that it lacks.
///
/// A schema goes under the subject that it has at the source, after its references and after the subject's earlier
/// versions. So the target's subject has the same history, whatever the order in which messages name its schemas.
pub struct Mirror {
    source: Arc<dyn SchemaSource>,
    target: Arc<dyn SchemaSource>,
    /// The source's versions that the target is known to hold. The lock also keeps registrations in their order.
    copies: Mutex<HashMap<Registration, SubjectVersion>>,
}

/// Where a message was found, which tells the subjects that its schema is likely to have.
#[derive(Clone, Copy, Debug)]
pub struct MessagePlace<'a> {
    /// The topic, if it is known.
    pub topic: Option<&'a str>,
    /// Whether it is a key.
    pub is_key: bool,
}

/// The work for one version, and what it has learnt so far.
struct Job<'a> {
    mirror: &'a Mirror,
    copies: &'a mut HashMap<Registration, SubjectVersion>,
    /// The context of that version, whose subjects go to the target's own context.
    context: &'a str,
    definitions: HashMap<Registration, Definition>,
    /// The versions of each subject at the source, with whether they are soft-deleted.
    histories: HashMap<String, Vec<(u32, bool)>>,
    /// What the target was asked for, and lacks.
    missing: HashSet<Registration>,
}

impl Mirror {
    /// Asks nothing of either registry until a schema is needed.
    pub fn new(source: Arc<dyn SchemaSource>, target: Arc<dyn SchemaSource>) -> Self {
        Self { source, target, copies: Mutex::default() }
    }

    /// The target's version of the source's schema `id`.
    ///
    /// An ID that the source lacks [fails the record](Error::fails_record). A schema that the target refuses is a wrong
    /// [setup](ErrorKind::Setup), since no record is to blame for it.
    pub fn translate(&self, id: SchemaId, place: MessagePlace<'_>) -> Result<SubjectVersion> {
        let registrations = self.registrations(id, place)?;
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let mut first = None;
        for wanted in &registrations {
            let job = Job {
                mirror: self,
                copies: &mut copies,
                context: context_of(&wanted.subject),
                definitions: HashMap::new(),
                histories: HashMap::new(),
                missing: HashSet::new(),
            };
            first.get_or_insert(job.run(wanted).map_err(|error| error.context(id))?);
        }
        first.ok_or_else(|| {
            let why = "the source registry names no subject for it; its credentials must be permitted to list the \
                       subjects of an ID";
            Error::new(ErrorKind::Setup, why).context(id)
        })
    }

    /// The versions to copy for `id`. A common schema, such as `"string"`, may be in thousands of subjects, so those that
    /// are named after the topic are preferred.
    fn registrations(&self, id: SchemaId, place: MessagePlace<'_>) -> Result<Vec<Registration>> {
        self.source.schema(id)?;
        let mut all = self.source.registrations(id)?;
        let Some(topic) = place.topic else { return Ok(all) };
        let own = format!("{topic}-{}", if place.is_key { "key" } else { "value" });
        let name = |at: &Registration| at.subject[context_of(&at.subject).len()..].to_owned();
        if let Some(at) = all.iter().find(|at| name(at) == own) {
            return Ok(vec![at.clone()]);
        }
        // That list may have been refused, or cached before the topic was first written to.
        if let Some(version) = self.version_with(id, &own)? {
            return Ok(vec![Registration { subject: own, version }]);
        }
        let of_topic = |at: &Registration| name(at).starts_with(&format!("{topic}-"));
        if all.iter().any(of_topic) {
            all.retain(of_topic);
        }
        Ok(all)
    }

    fn version_with(&self, id: SchemaId, subject: &str) -> Result<Option<u32>> {
        for version in optional(self.source.versions(subject))?.into_iter().flatten().rev() {
            let held = optional(self.source.version(subject, Version::Number(version)))?;
            if held.is_some_and(|held| held.ids().any(|own| own == id || own == id.to_confluent())) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }
}

impl Job<'_> {
    fn run(mut self, wanted: &Registration) -> Result<SubjectVersion> {
        let mut needed = HashSet::from([wanted.clone()]);
        let order = in_dependency_order([wanted.clone()], |at| -> Result<_> {
            // History ends at a version that the target has. An older one that came after it would become the latest.
            if self.is_in_target(at)? {
                return Ok(Vec::new());
            }
            let references = self.references(at)?;
            if let Some(used) = references.first().filter(|_| !self.mirror.target.takes_references()) {
                return Err(
                    Error::new(ErrorKind::Setup, unsupported(&used.subject).to_string()).context(cannot_register(at))
                );
            }
            needed.extend(references.iter().cloned());
            Ok(self.previous(at)?.into_iter().chain(references).collect())
        })?;
        for at in &order {
            if self.copies.contains_key(at) {
                continue;
            }
            let is_deleted = self.history(&at.subject)?.contains(&(at.version, true));
            let target = Admin::of(&*self.mirror.target);
            if is_deleted && target.is_none() && !needed.contains(at) {
                continue;
            }
            match self.register(at) {
                // A version is often deleted because it was a mistake.
                Err(error) if error.fails_record() && is_deleted && !needed.contains(at) => {}
                Err(error) => return Err(refused(at, error)),
                Ok(copy) => {
                    // One that others refer to stays, since no registry takes a reference to a deleted version.
                    let is_referenced = at != wanted && needed.contains(at);
                    if let Some(target) = target.filter(|_| is_deleted && !is_referenced) {
                        delete_like_source(target, &copy)?;
                    }
                    self.copies.insert(at.clone(), copy);
                }
            }
        }
        Ok(self.copies[wanted].clone())
    }

    /// Looks `at` up in the target, after its references.
    fn is_in_target(&mut self, at: &Registration) -> Result<bool> {
        let Some(target) = Admin::of(&*self.mirror.target) else { return Ok(self.copies.contains_key(at)) };
        let order =
            in_dependency_order(
                [at.clone()],
                |at| {
                    if self.is_known(at) { Ok(Vec::new()) } else { self.references(at) }
                },
            )?;
        for at in order {
            if self.is_known(&at) {
                continue;
            }
            // A version that is live at the source must be live in the target too.
            let is_deleted = self.history(&at.subject)?.contains(&(at.version, true));
            let subject = self.target_subject(&at.subject);
            let held = match self.definition_for_target(&at)? {
                Some(definition) => optional(target.look_up(subject, &definition, is_deleted))?.flatten(),
                None => None,
            };
            match held {
                Some(held) => {
                    _ = self.copies.insert(at.clone(), self.with_same_rules(&at, version_of(subject, held)?)?)
                }
                None => _ = self.missing.insert(at),
            }
        }
        Ok(self.copies.contains_key(at))
    }

    fn is_known(&self, at: &Registration) -> bool {
        self.copies.contains_key(at) || self.missing.contains(at)
    }

    fn register(&mut self, at: &Registration) -> Result<SubjectVersion> {
        let unordered =
            || Error::new(ErrorKind::Rejected, "it refers to a version that could not be registered before it");
        let definition = self.definition_for_target(at)?.ok_or_else(unordered)?;
        let (subject, registry) = (self.target_subject(&at.subject), &*self.mirror.target);
        let copy = match Admin::of(registry) {
            Some(target) => {
                optional(self.adopt_compatibility(&at.subject, target))?;
                register_uncached(target, subject, &definition)?
            }
            None => registry.register(subject, &definition.to_schema()?)?,
        };
        self.with_same_rules(at, copy)
    }

    /// Gives a subject that is new to the target the source's compatibility level, under which its history was accepted.
    fn adopt_compatibility(&self, subject: &str, target: Admin<'_>) -> Result<()> {
        let Some(source) = Admin::of(&*self.mirror.source) else { return Ok(()) };
        let name = self.target_subject(subject);
        if found(self.mirror.target.versions(name))?.is_some_and(|versions| !versions.is_empty()) {
            return Ok(());
        }
        let inherited = target.effective_config(name)?;
        let differs =
            |(key, value): &(String, _)| COMPATIBILITY_KEYS.contains(&&**key) && inherited.get(key) != Some(value);
        let config: RegistryConfig = source.effective_config(subject)?.into_iter().filter(differs).collect();
        if !config.is_empty() && target.config(name)?.is_none() {
            target.set_config(name, &config)?;
            tracing::info!("the target's new subject {name:?} has {}, as at the source", json!(config));
        }
        Ok(())
    }

    /// Consumers would read ciphertext as a value, or decrypt what is plain, if one side had such rules alone.
    fn with_same_rules(&self, at: &Registration, copy: SubjectVersion) -> Result<SubjectVersion> {
        let why = match (self.definitions[at].to_schema()?.has_read_rules, copy.schema.has_read_rules) {
            (true, false) => "has a ruleSet that consumers must apply, which the target registry does not keep",
            (false, true) => "gets a ruleSet in the target registry that it lacks at the source",
            _ => return Ok(copy),
        };
        Err(Error::new(ErrorKind::Setup, format!("version {} of subject {:?} {why}", at.version, at.subject)))
    }

    /// The definition with the target's versions in its references, or `None` if one of those is not there.
    fn definition_for_target(&mut self, at: &Registration) -> Result<Option<Definition>> {
        let mut definition = self.definition(at)?.clone();
        for (reference, used) in definition.references.iter_mut().zip(self.references(at)?) {
            let Some(copy) = self.copies.get(&used) else { return Ok(None) };
            (reference.subject, reference.version) = (self.target_subject(&used.subject).into(), copy.version);
        }
        // A version inherits the metadata and rules of the one before it, unless it gives empty ones.
        if let Some(previous) = self.previous(at)? {
            let previous = self.definition(&previous)?;
            definition.metadata = definition.metadata.or(previous.metadata.as_ref().map(|_| json!({})));
            definition.rule_set = definition.rule_set.or(previous.rule_set.as_ref().map(|_| json!({})));
        }
        Ok(Some(definition))
    }

    fn target_subject<'s>(&self, subject: &'s str) -> &'s str {
        subject.strip_prefix(self.context).unwrap_or(subject)
    }

    fn references(&mut self, at: &Registration) -> Result<Vec<Registration>> {
        let (context, references) = (context_of(&at.subject), self.definition(at)?.references.iter());
        Ok(references.map(|to| Registration { subject: qualify(&to.subject, context), version: to.version }).collect())
    }

    fn previous(&mut self, at: &Registration) -> Result<Option<Registration>> {
        let earlier = self.history(&at.subject)?.iter().rfind(|(version, _)| *version < at.version);
        Ok(earlier.map(|&(version, _)| Registration { subject: at.subject.clone(), version }))
    }

    fn definition(&mut self, at: &Registration) -> Result<&Definition> {
        if !self.definitions.contains_key(at) {
            let definition = match Admin::of(&*self.mirror.source) {
                Some(source) => source.version(&at.subject, at.version)?.definition,
                None => Definition::from(&*self.mirror.source.referenced(&at.subject, at.version)?),
            };
            self.definitions.insert(at.clone(), definition);
        }
        Ok(&self.definitions[at])
    }

    fn history(&mut self, subject: &str) -> Result<&[(u32, bool)]> {
        if !self.histories.contains_key(subject) {
            let history = match Admin::of(&*self.mirror.source) {
                Some(source) => source.all_versions(subject)?,
                None => self.mirror.source.versions(subject)?.into_iter().map(|version| (version, false)).collect(),
            };
            self.histories.insert(subject.into(), history);
        }
        Ok(&self.histories[subject])
    }
}

/// [`SchemaSource::register`] sends neither metadata nor rules, and may remember a version that has been deleted since.
fn register_uncached(target: Admin<'_>, subject: &str, definition: &Definition) -> Result<SubjectVersion> {
    let id = target.register(subject, definition)?;
    for (version, _) in target.all_versions(subject)?.into_iter().rev() {
        let held = target.version(subject, version)?;
        if held.id == id {
            return version_of(subject, held);
        }
    }
    Err(Error::new(ErrorKind::Outage, format!("it was accepted as schema ID {id}, but cannot be read back yet")))
}

fn delete_like_source(target: Admin<'_>, SubjectVersion { subject, version, .. }: &SubjectVersion) -> Result<()> {
    if optional(target.delete(subject, Some(*version), false))?.is_none() {
        tracing::warn!("the target refuses to delete version {version} of {subject:?}, which is deleted at the source");
    }
    Ok(())
}

fn version_of(subject: &str, held: VersionDetails) -> Result<SubjectVersion> {
    let (guid, schema) = (held.guid.and_then(|guid| guid.parse().ok()), held.definition.to_schema()?.into());
    Ok(SubjectVersion {
        subject: subject.into(),
        version: held.version,
        id: SchemaId::Id(held.id),
        guid,
        global_id: None,
        schema,
    })
}

/// The answer to a call that the work can do without, or `None` if it was refused.
fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if matches!(error.kind(), ErrorKind::Outage | ErrorKind::Cancelled) => Err(error),
        answer => Ok(answer.ok()),
    }
}

fn cannot_register(at: &Registration) -> String {
    format!("cannot register version {} of subject {:?} in the target registry", at.version, at.subject)
}

fn refused(at: &Registration, error: Error) -> Error {
    let what = cannot_register(at);
    if !error.fails_record() {
        return error.context(what);
    }
    let advice = "if the source's history breaks the subject's compatibility level, set that to NONE in the target";
    Error::new(ErrorKind::Setup, format!("{what}: {error}; {advice}"))
}
