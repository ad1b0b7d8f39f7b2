//! Copies schemas from one registry to another, as messages need them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;

use crate::error::{found, optional, rejected, setup};
use crate::references::unsupported;
use crate::schema::qualify;
use crate::{
    Admin, Definition, Error, ErrorKind, Registration, RegistryConfig, Result, SchemaId, SchemaSource, SubjectVersion,
    Version, VersionDetails, context_of, in_dependency_order,
};

/// The keys of a config that decide which versions a subject takes.
const COMPATIBILITY_KEYS: [&str; 2] = ["compatibility", "compatibilityPolicy"];
/// The folders of the Protobuf files that the clients of a registry without references bring with them.
const BUILT_IN_FOLDERS: [&str; 2] = ["google/protobuf/", "google/type/"];

/// Finds the schemas of one registry in another, and registers those that it lacks.
///
/// A schema goes under the subject that it has at the source, after its references and after the subject's earlier
/// versions. So the target's subject has the same history, whatever the order in which messages name its schemas.
pub struct Mirror {
    source: Arc<dyn SchemaSource>,
    target: Arc<dyn SchemaSource>,
    /// What has been translated. The ID is part of the key, since a permanent deletion frees the number of a version
    /// for another schema. The lock also keeps registrations in their order.
    translated: Mutex<HashMap<(SchemaId, Registration), SubjectVersion>>,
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
    /// The source's versions that the target holds.
    copies: HashMap<Registration, SubjectVersion>,
    /// The context of that version, whose subjects go to the target's own context.
    context: &'a str,
    definitions: HashMap<Registration, Definition>,
    histories: HashMap<String, Vec<(u32, bool)>>,
    /// What the target was asked for, and lacks.
    missing: HashSet<Registration>,
}

impl Mirror {
    /// Asks nothing of either registry until a schema is needed.
    pub fn new(source: Arc<dyn SchemaSource>, target: Arc<dyn SchemaSource>) -> Self {
        Self { source, target, translated: Mutex::default() }
    }

    /// The target's version of the source's schema `id`.
    ///
    /// An ID that the source lacks [fails the record](Error::fails_record). A schema that the target refuses is a wrong
    /// [setup](ErrorKind::Setup), since no record is to blame for it.
    pub fn translate(&self, id: SchemaId, place: MessagePlace<'_>) -> Result<SubjectVersion> {
        let registrations = self.registrations(id, place)?;
        let mut translated = self.translated.lock().unwrap_or_else(PoisonError::into_inner);
        let mut first = None;
        for wanted in registrations {
            let copy = match translated.entry((id, wanted.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.copy(id, &wanted).map_err(|error| error.context(id))?),
            };
            first.get_or_insert_with(|| copy.clone());
        }
        first.ok_or_else(|| {
            let why = "the source registry names no subject for it; its credentials must be permitted to list the \
                       subjects of an ID";
            setup(why).context(id)
        })
    }

    /// Whether all the subjects of the source's schema `id` are those of values, so that no key of `topic` has it.
    pub fn is_only_for_values(&self, id: SchemaId, topic: Option<&str>) -> Result<bool> {
        let mut all = self.source.registrations(id)?;
        all.extend(self.registrations(id, MessagePlace { topic, is_key: true })?);
        Ok(!all.is_empty() && all.iter().all(|at| at.subject.ends_with("-value")))
    }

    fn copy(&self, id: SchemaId, wanted: &Registration) -> Result<SubjectVersion> {
        let Registration { subject, version } = wanted;
        // The subjects of an ID may be out of date, or be those of another context or of another registry in Glue.
        if !self.holds(wanted, id)? {
            return Err(setup(format!(
                "the source gives it as version {version} of subject {subject:?}, which holds another schema; if that \
                 subject has just been made anew, run again, and otherwise check the source's registry and context"
            )));
        }
        let (copies, definitions, histories, missing) = Default::default();
        Job { mirror: self, context: context_of(subject), copies, definitions, histories, missing }.run(wanted)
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
        // That list may have been refused, or cached before the topic was first written to. It also leaves out
        // deleted versions.
        for (version, _) in optional(self.history(&own))?.into_iter().flatten().rev() {
            let at = Registration { subject: own.clone(), version };
            if optional(self.holds(&at, id))? == Some(true) {
                return Ok(vec![at]);
            }
        }
        let of_topic = |at: &Registration| name(at).starts_with(&format!("{topic}-"));
        if all.iter().any(of_topic) {
            all.retain(of_topic);
        }
        Ok(all)
    }

    /// Whether the source's version `at` has the schema `id`.
    fn holds(&self, at: &Registration, id: SchemaId) -> Result<bool> {
        let Registration { subject, version } = at;
        let held = match Admin::of(&*self.source) {
            Some(source) => Some(version_of(subject, source.version(subject, *version)?)?),
            None => found(self.source.version(subject, Version::Number(*version)))?,
        };
        Ok(match held {
            Some(held) => held.id.to_confluent() == id || held.ids().any(|own| own == id || own == id.to_confluent()),
            // Of a disabled version, only the schema is given.
            None => self.source.referenced(subject, *version)?.text == self.source.schema(id)?.text,
        })
    }

    /// The versions of the source's `subject`, with whether they are soft-deleted.
    fn history(&self, subject: &str) -> Result<Vec<(u32, bool)>> {
        if let Some(source) = Admin::of(&*self.source) {
            return source.all_versions(subject);
        }
        match self.source.versions(subject) {
            // The files that Glue's clients bring are in no subject.
            Err(error) if error.fails_record() => Ok(Vec::new()),
            versions => Ok(versions?.into_iter().map(|version| (version, false)).collect()),
        }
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
                return Err(setup(unsupported(&used.subject).to_string()).context(cannot_register(at)));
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
                    let is_reference = at != wanted && needed.contains(at);
                    if let Some(target) = target.filter(|_| is_deleted && !is_reference) {
                        self.delete_like_source(at, target, &copy)?;
                    }
                    self.copies.insert(at.clone(), copy);
                }
            }
        }
        Ok(self.copies[wanted].clone())
    }

    /// Looks `at` up in the target, after its references.
    fn is_in_target(&mut self, at: &Registration) -> Result<bool> {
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
                Some(definition) => optional(self.look_up(subject, &definition, is_deleted))?.flatten(),
                None => None,
            };
            match held {
                Some(held) => {
                    self.require_same_rules(&at, held.schema.has_read_rules)?;
                    self.copies.insert(at, held);
                }
                None => _ = self.missing.insert(at),
            }
        }
        Ok(self.copies.contains_key(at))
    }

    /// The version of the target's `subject` that holds `definition`. A soft-deleted one counts only if `deleted` is set.
    fn look_up(&self, subject: &str, definition: &Definition, deleted: bool) -> Result<Option<SubjectVersion>> {
        let registry = &*self.mirror.target;
        let Some(target) = Admin::of(registry) else {
            for version in registry.versions(subject)?.into_iter().rev() {
                let held = registry.version(subject, Version::Number(version))?;
                if held.schema.text == definition.schema && *held.schema == definition.to_schema()? {
                    return Ok(Some(held));
                }
            }
            return Ok(None);
        };
        let Some(mut held) = target.look_up(subject, definition, deleted)? else { return Ok(None) };
        // That may be a later version with the same text, whose metadata or rules the question has inherited.
        let exact = inheriting_nothing(definition.clone(), &held.definition);
        if exact != *definition {
            held = optional(target.look_up(subject, &exact, deleted))?.flatten().unwrap_or(held);
        }
        version_of(subject, held).map(Some)
    }

    fn is_known(&self, at: &Registration) -> bool {
        self.copies.contains_key(at) || self.missing.contains(at)
    }

    fn register(&mut self, at: &Registration) -> Result<SubjectVersion> {
        let unordered = || rejected("it refers to a version that could not be registered before it");
        let definition = self.definition_for_target(at)?.ok_or_else(unordered)?;
        let (subject, registry) = (self.target_subject(&at.subject), &*self.mirror.target);
        let copy = match Admin::of(registry) {
            Some(target) => {
                optional(self.adopt_compatibility(&at.subject, target))?;
                register_uncached(target, subject, &definition)?
            }
            None => {
                // Only Confluent's API has rules.
                self.require_same_rules(at, false)?;
                registry.register(subject, &definition.to_schema()?)?
            }
        };
        self.require_same_rules(at, copy.schema.has_read_rules)?;
        if definition.to_schema()?.has_rules && !copy.schema.has_rules {
            tracing::warn!("the target does not keep the ruleSet of version {} of {:?}", at.version, at.subject);
        }
        Ok(copy)
    }

    /// A version that others refer to stays, since a later message may need one of those, and no registry takes a
    /// reference to a deleted version.
    fn delete_like_source(&self, at: &Registration, target: Admin<'_>, copy: &SubjectVersion) -> Result<()> {
        if let Some(source) = Admin::of(&*self.mirror.source)
            && optional(source.is_referenced(&at.subject, at.version))? == Some(true)
        {
            return Ok(());
        }
        let SubjectVersion { subject, version, .. } = copy;
        if optional(target.delete(subject, Some(*version), false))?.is_none() {
            tracing::warn!(
                "the target refuses to delete version {version} of {subject:?}, which is deleted at the source"
            );
        }
        Ok(())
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
    fn require_same_rules(&self, at: &Registration, copy_has_read_rules: bool) -> Result<()> {
        let why = match (self.definitions[at].to_schema()?.has_read_rules, copy_has_read_rules) {
            (true, false) => "has a ruleSet that consumers must apply, which the target registry does not keep",
            (false, true) => "gets a ruleSet in the target registry that it lacks at the source",
            _ => return Ok(()),
        };
        Err(setup(format!("version {} of subject {:?} {why}", at.version, at.subject)))
    }

    /// The definition with the target's versions in its references, or `None` if one of those is not there.
    fn definition_for_target(&mut self, at: &Registration) -> Result<Option<Definition>> {
        let mut definition = self.definition(at)?.clone();
        for (reference, used) in definition.references.iter_mut().zip(self.references(at)?) {
            let Some(copy) = self.copies.get(&used) else { return Ok(None) };
            (reference.subject, reference.version) = (self.target_subject(&used.subject).into(), copy.version);
        }
        if let Some(previous) = self.previous(at)? {
            definition = inheriting_nothing(definition, self.definition(&previous)?);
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
            let Mirror { source, target, .. } = self.mirror;
            let mut definition = match Admin::of(&**source) {
                Some(source) => source.version(&at.subject, at.version)?.definition,
                None => Definition::from(&*source.referenced(&at.subject, at.version)?),
            };
            if !target.takes_references() {
                // A source of the target's kind has no references but to the files that their clients bring.
                let is_built_in = |name: &str| BUILT_IN_FOLDERS.iter().any(|folder| name.starts_with(folder));
                definition.references.retain(|to| source.takes_references() && !is_built_in(&to.name));
            }
            self.definitions.insert(at.clone(), definition);
        }
        Ok(&self.definitions[at])
    }

    fn history(&mut self, subject: &str) -> Result<&[(u32, bool)]> {
        if !self.histories.contains_key(subject) {
            self.histories.insert(subject.into(), self.mirror.history(subject)?);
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

/// A definition inherits the metadata and rules of a subject's `latest` version, unless it gives empty ones. They are
/// given only where need be, since older servers refuse those fields.
fn inheriting_nothing(definition: Definition, latest: &Definition) -> Definition {
    Definition {
        metadata: definition.metadata.or(latest.metadata.as_ref().map(|_| json!({}))),
        rule_set: definition.rule_set.or(latest.rule_set.as_ref().map(|_| json!({}))),
        ..definition
    }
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

fn cannot_register(at: &Registration) -> String {
    format!("cannot register version {} of subject {:?} in the target registry", at.version, at.subject)
}

fn refused(at: &Registration, error: Error) -> Error {
    let what = cannot_register(at);
    if !error.fails_record() {
        return error.context(what);
    }
    let advice = "; if the source's history breaks the subject's compatibility level, set that to NONE in the target";
    setup(format!("{what}: {error}{}", if error.to_string().contains("incompatible") { advice } else { "" }))
}
