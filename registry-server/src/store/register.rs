//! Registering a schema, looking one up, and checking one against a subject.

use std::sync::Arc;

use schemaduct_registry_client::{ErrorKind, Format, Reference, Resolved, Schema, Uuid, Version};

use super::compatibility::conflicts;
use super::schemas::{Fingerprints, SchemaContent, next, with_rules};
use super::{Compatibility, Db, Mode, Normalize, Setting, Store, StoredSchema, VersionEntry, Visibility};
use crate::error::{ApiError, ErrorCode, Result};
use crate::format::{Parsed, Policy};
use crate::subject::Subject;

/// A schema as a caller sends it.
#[derive(Clone)]
pub(crate) struct SchemaInput {
    pub(crate) format: Format,
    pub(crate) text: String,
    /// The name, subject and version of each.
    pub(crate) references: Vec<(String, String, Version)>,
    /// JSON. If it is absent, that of the subject's latest version counts; `{}` means none.
    pub(crate) metadata: Option<String>,
    /// As `metadata`.
    pub(crate) rule_set: Option<String>,
    pub(crate) id: Option<u32>,
    pub(crate) version: Option<u32>,
    pub(crate) normalize: bool,
    pub(crate) provenance: Provenance,
}

/// What another registry has given a version besides its ID and number. Only an import keeps it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Provenance {
    pub(crate) guid: Option<Uuid>,
    /// In milliseconds since 1970.
    pub(crate) created: Option<i64>,
}

/// An input that has been parsed already, since parsing takes too long to do under the file's lock.
struct ParsedInput {
    parsed: Parsed,
    content: SchemaContent,
    fingerprints: Fingerprints,
    /// What its references pointed at.
    targets: Vec<VersionEntry>,
    id: Option<u32>,
    version: Option<u32>,
    normalize: bool,
    provenance: Provenance,
}

impl Store {
    /// Adds a version to `subject`, unless one already holds the schema.
    pub(crate) fn add(&self, subject: &Subject, input: SchemaInput) -> Result<(VersionEntry, StoredSchema)> {
        subject.check()?;
        let candidates = self.candidates(subject, input)?;
        let duplicate = |db: &Db| candidates.iter().find_map(|one| one.duplicate_version(db, subject).transpose());
        if let Some(known) = self.read(|db| duplicate(db).transpose())? {
            return Ok(known);
        }
        // An import is a copy of what another registry holds, whose rules may have been looser.
        if candidates[0].id.is_none() {
            candidates[0].parsed.validate()?;
        }
        self.write(|db| duplicate(db).unwrap_or_else(|| db.with_schema(self.insert(db, subject, &candidates[0])?)))
    }

    /// The version of `subject` that holds the schema.
    pub(crate) fn look_up(
        &self,
        subject: &Subject,
        input: SchemaInput,
        visibility: Visibility,
    ) -> Result<(VersionEntry, StoredSchema)> {
        self.read(|db| db.entry(subject, Version::Latest, visibility))?;
        let candidates = self.candidates(subject, input)?;
        let existing =
            |db: &Db| candidates.iter().find_map(|one| one.existing_version(db, subject, visibility).transpose());
        let missing = || ErrorCode::NoSchema.with_message(format!("schema not found in {}", subject.describe()));
        self.read(|db| existing(db).transpose())?.ok_or_else(missing)
    }

    /// The schema's incompatibilities with `version`, or if that is `None`, with the versions that registering checks.
    pub(crate) fn check(&self, subject: &Subject, version: Option<Version>, input: SchemaInput) -> Result<Vec<String>> {
        subject.check()?;
        let (level, policy, earlier) = self.read(|db| {
            let level = db.effective(subject)?;
            let earlier = match version {
                Some(version) => vec![db.version(subject, version, Visibility::Live)?],
                None => db.versions_to_check(subject, level)?,
            };
            Ok((level, db.effective(subject)?, earlier))
        })?;
        let candidate = self.prepare(subject, input)?;
        candidate.parsed.validate()?;
        self.conflicts(&candidate.parsed, level, policy, &earlier)
    }

    /// Parses a schema with all that it references.
    pub(crate) fn parse(&self, context: &str, schema: &Arc<Schema>) -> Result<Parsed> {
        let resolved =
            Resolved::new(self, &Subject::new("", context).to_string(), schema.clone()).map_err(|error| {
                let code = match error.kind() {
                    ErrorKind::Outage => ErrorCode::Timeout,
                    ErrorKind::Setup => ErrorCode::Storage,
                    _ => ErrorCode::BadSchema,
                };
                code.with_message(error)
            })?;
        Parsed::new(resolved, self.limits)
    }

    /// What an input may mean: first with the metadata and rules that it inherits, if there are any, then as it stands.
    ///
    /// Producers register their schema without either. If it did not inherit, a new version would end field encryption.
    fn candidates(&self, subject: &Subject, input: SchemaInput) -> Result<Vec<ParsedInput>> {
        let latest =
            self.read(|db| db.latest(subject, Visibility::Live)?.map(|entry| db.with_schema(entry)).transpose())?;
        // An import, which gives its ID, is a copy of what another registry holds.
        let heir = latest.filter(|_| input.id.is_none()).map(|(_, StoredSchema { content, .. })| SchemaInput {
            metadata: input.metadata.clone().or(content.metadata),
            rule_set: input.rule_set.clone().or(content.rule_set),
            ..input.clone()
        });
        let heir = heir.filter(|heir| heir.metadata != input.metadata || heir.rule_set != input.rule_set);
        heir.into_iter().chain([input]).map(|input| self.prepare(subject, input)).collect()
    }

    fn prepare(&self, subject: &Subject, input: SchemaInput) -> Result<ParsedInput> {
        let SchemaInput { format, text, references, metadata, rule_set, id, version, normalize, provenance } = input;
        let [metadata, rule_set] = [metadata, rule_set].map(|json| json.filter(|json| json != "{}"));
        self.limits.check_schema(text.len()).map_err(|error| ErrorCode::TooLarge.with_message(error))?;
        let (targets, Normalize(always_normalize)) = self.read(|db| {
            let targets = references.iter().map(|(name, target, version)| {
                let visibility = if *version == Version::Latest { Visibility::Live } else { Visibility::All };
                let target = db.entry(&Subject::new(target, &subject.context), *version, visibility);
                target.map_err(|error| bad_reference(name, error))
            });
            Ok((targets.collect::<Result<Vec<_>>>()?, db.effective(subject)?))
        })?;
        let pinned = references.into_iter().zip(&targets);
        let references =
            pinned.map(|((name, subject, _), target)| Reference { name, subject, version: target.version });
        let sent = Schema { references: references.collect(), ..Schema::new(format, text) };
        let sent = Arc::new(with_rules(sent, rule_set.as_deref()));
        let parsed = self.parse(&subject.context, &sent)?;
        let forms = parsed.forms()?;
        // An import keeps its text, whatever the subject's config.
        let normalize = normalize || always_normalize && id.is_none();
        let text = if normalize { forms.normal.clone() } else { forms.stored };
        let schema = Arc::new(Schema { text, references: sent.references.clone(), ..*sent });
        let content = SchemaContent { schema, metadata, rule_set, descriptor: forms.descriptor };
        let canonical = if normalize { &forms.normal } else { &forms.canonical };
        // The order of references matters only without `normalize`, as does the order of attributes.
        let mut sorted = Schema::new(format, "");
        sorted.references = sent.references.clone();
        sorted.references.sort_by(|a, b| a.name.cmp(&b.name));
        let normal = SchemaContent { schema: sorted.into(), ..content.clone() }.digest(&forms.normal);
        let fingerprints = Fingerprints { canonical: content.digest(canonical), normal };
        Ok(ParsedInput { parsed, content, fingerprints, targets, id, version, normalize, provenance })
    }

    /// Runs under the write lock and changes nothing until its checks are done, so the store's reader agrees with `db`.
    fn insert(&self, db: &Db, subject: &Subject, candidate: &ParsedInput) -> Result<VersionEntry> {
        let importing = db.writable(subject)? == Mode::Import;
        for (reference, target) in candidate.content.schema.references.iter().zip(&candidate.targets) {
            let now = db.numbered(&target.subject, target.version)?;
            if !now.is_some_and(|now| now.schema == target.schema && (importing || !now.deleted)) {
                let deleted = format!("version {} of {} is deleted", target.version, target.subject.describe());
                return Err(bad_reference(&reference.name, ErrorCode::NoVersion.with_message(deleted)));
            }
        }
        let last = db.latest(subject, Visibility::All)?.map_or(0, |entry| entry.version);
        let version = candidate.version.map_or_else(|| next(last, "versions"), Ok)?;
        let not_allowed = |why: &str| Err(ErrorCode::NotAllowed.with_message(format!("{} {why}", subject.describe())));
        let matching = db.matching(&subject.context, &candidate.fingerprints, candidate.normalize)?;
        let known = match (importing, candidate.id) {
            (true, Some(id)) => db.import(subject, version, id, &matching)?,
            (true, None) => return not_allowed("is in IMPORT mode, which needs the schema's id"),
            (false, None) if version == last + 1 => {
                self.require_compatible(db, subject, &candidate.parsed)?;
                matching.first().copied()
            }
            (false, _) => return not_allowed("is not in IMPORT mode, so the registry chooses the id and version"),
        };
        let Provenance { guid, created } = if importing { candidate.provenance } else { Provenance::default() };
        let insert =
            || db.insert_schema(&subject.context, candidate.id, guid, &candidate.content, &candidate.fingerprints);
        db.insert_entry(subject, version, known.map_or_else(insert, Ok)?, created)
    }

    fn require_compatible(&self, db: &Db, subject: &Subject, new: &Parsed) -> Result<()> {
        let level = db.effective(subject)?;
        let conflicts = self.conflicts(new, level, db.effective(subject)?, &db.versions_to_check(subject, level)?)?;
        if conflicts.is_empty() {
            return Ok(());
        }
        let (subject, level, conflicts) = (subject.describe(), level.as_str(), conflicts.join("; "));
        Err(ErrorCode::Incompatible
            .with_message(format!("the schema is incompatible with {subject} ({level}): {conflicts}")))
    }

    /// The conflicts with the first of `earlier` that has any.
    fn conflicts(
        &self,
        new: &Parsed,
        level: Compatibility,
        policy: Policy,
        earlier: &[(VersionEntry, StoredSchema)],
    ) -> Result<Vec<String>> {
        let parsed = earlier
            .iter()
            .map(|(entry, stored)| Ok((entry.version, self.parse(&stored.context, &stored.content.schema)?)));
        conflicts(new, level, policy, parsed)
    }
}

impl ParsedInput {
    fn existing_version(
        &self,
        db: &Db,
        subject: &Subject,
        visibility: Visibility,
    ) -> Result<Option<(VersionEntry, StoredSchema)>> {
        let matching = db.matching(&subject.context, &self.fingerprints, self.normalize)?;
        let entry =
            matching.into_iter().find_map(|schema| db.entry_with_schema(subject, schema, visibility).transpose());
        entry.map(|entry| db.with_schema(entry?)).transpose()
    }

    /// The existing version that makes this registration unnecessary, if any.
    fn duplicate_version(&self, db: &Db, subject: &Subject) -> Result<Option<(VersionEntry, StoredSchema)>> {
        let existing = match self.version {
            None => self.existing_version(db, subject, Visibility::Live)?,
            Some(version) => {
                let matching = db.matching(&subject.context, &self.fingerprints, self.normalize)?;
                let entry = db.numbered(subject, version)?.filter(|at| !at.deleted && matching.contains(&at.schema));
                entry.map(|entry| db.with_schema(entry)).transpose()?
            }
        };
        Ok(existing.filter(|(_, stored)| self.id.is_none_or(|id| id == stored.id)))
    }
}

impl Db {
    /// The versions that a new one is checked against, the latest first.
    fn versions_to_check(&self, subject: &Subject, level: Compatibility) -> Result<Vec<(VersionEntry, StoredSchema)>> {
        let entries = match self.latest(subject, Visibility::Live)? {
            Some(_) if level.transitive => self.entries(subject, Visibility::Live)?,
            latest => Vec::from_iter(latest),
        };
        entries.into_iter().rev().map(|entry| self.with_schema(entry)).collect()
    }

    /// Checks that an import overwrites nothing, and returns the key of its schema if that is already stored.
    fn import(&self, subject: &Subject, version: u32, id: u32, matching: &[i64]) -> Result<Option<i64>> {
        if let Some(entry) = self.numbered(subject, version)? {
            let existing = self.schema_by_key(entry.schema)?.id;
            let message = format!("version {version} of {} already exists, with ID {existing}", subject.describe());
            return Err(
                if existing == id { ErrorCode::NotAllowed } else { ErrorCode::IdMismatch }.with_message(message)
            );
        }
        match self.schema_by_id(&subject.context, id) {
            Ok(stored) if matching.contains(&stored.key) => Ok(Some(stored.key)),
            Ok(_) => Err(ErrorCode::NotAllowed.with_message(format!("ID {id} belongs to another schema"))),
            Err(error) if error.code == ErrorCode::NoSchema => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Reports a missing reference as an invalid schema. A 404 would seem to be about the subject of the request.
fn bad_reference(name: &str, error: ApiError) -> ApiError {
    if error.code.status() == 404 {
        ErrorCode::BadSchema.with_message(format!("reference {name:?}: {error}"))
    } else {
        error
    }
}
