//! Registering a schema, looking one up, and checking one against a subject.

use std::sync::Arc;

use schemaduct_registry_client::{ErrorKind, Format, Reference, Resolved, Schema, Version};

use super::schemas::{Content, Identity, next};
use super::{Db, Entry, Level, Mode, Normalize, Setting, Store, Stored, Visibility};
use crate::error::{Code, Refusal, Result};
use crate::format::Parsed;
use crate::subject::Subject;

/// A schema as a caller sends it.
pub(crate) struct Draft {
    pub(crate) format: Format,
    pub(crate) text: String,
    /// The name, subject and version of each.
    pub(crate) references: Vec<(String, String, Version)>,
    pub(crate) metadata: Option<String>,
    pub(crate) rule_set: Option<String>,
    pub(crate) id: Option<u32>,
    pub(crate) version: Option<u32>,
    pub(crate) normalize: bool,
}

/// A draft that has been parsed, which takes too long to do under the file's lock.
struct Candidate {
    parsed: Parsed,
    content: Content,
    identity: Identity,
    /// What its references pointed at.
    targets: Vec<Entry>,
    id: Option<u32>,
    version: Option<u32>,
    normalize: bool,
}

impl Store {
    /// Adds a version to `subject`, unless one already holds the schema.
    pub(crate) fn add(&self, subject: &Subject, draft: Draft) -> Result<(Entry, Stored)> {
        subject.check()?;
        let candidate = self.prepare(subject, draft)?;
        if let Some(known) = self.read(|db| candidate.repeated(db, subject))? {
            return Ok(known);
        }
        candidate.parsed.validate()?;
        self.write(|db| match candidate.repeated(db, subject)? {
            Some(known) => Ok(known),
            None => db.with_schema(self.insert(db, subject, &candidate)?),
        })
    }

    /// The version of `subject` that holds the schema.
    pub(crate) fn look_up(&self, subject: &Subject, draft: Draft, visibility: Visibility) -> Result<(Entry, Stored)> {
        self.read(|db| db.entry(subject, Version::Latest, visibility))?;
        let candidate = self.prepare(subject, draft)?;
        let missing = || Code::NoSchema.because(format!("schema not found in {}", subject.describe()));
        self.read(|db| candidate.held(db, subject, visibility))?.ok_or_else(missing)
    }

    /// Why the schema may not follow `version`, or else the versions that a registration would be checked against.
    pub(crate) fn check(&self, subject: &Subject, version: Option<Version>, draft: Draft) -> Result<Vec<String>> {
        let (level, earlier) = self.read(|db| {
            let level = db.effective(subject)?;
            Ok(match version {
                Some(version) => (level, vec![db.version(subject, version, Visibility::Live)?]),
                None => (level, db.predecessors(subject, level)?),
            })
        })?;
        let candidate = self.prepare(subject, draft)?;
        candidate.parsed.validate()?;
        self.conflicts(&candidate.parsed, level, &earlier)
    }

    /// Parses a schema with all that it references.
    pub(crate) fn parse(&self, context: &str, schema: &Arc<Schema>) -> Result<Parsed> {
        let resolved =
            Resolved::new(self, &Subject::new("", context).to_string(), schema.clone()).map_err(|error| {
                let code = match error.kind() {
                    ErrorKind::Outage => Code::Timeout,
                    ErrorKind::Setup => Code::Storage,
                    _ => Code::BadSchema,
                };
                code.because(error)
            })?;
        Parsed::new(resolved, self.limits)
    }

    fn prepare(&self, subject: &Subject, draft: Draft) -> Result<Candidate> {
        let Draft { format, text, references, metadata, rule_set, id, version, normalize } = draft;
        self.limits.check_schema(text.len()).map_err(|error| Code::TooLarge.because(error))?;
        let (targets, Normalize(always_normalize)) = self.read(|db| {
            let targets = references.iter().map(|(name, target, version)| {
                let visibility = if *version == Version::Latest { Visibility::Live } else { Visibility::All };
                let target = db.entry(&Subject::new(target, &subject.context), *version, visibility);
                target.map_err(|refusal| bad_reference(name, refusal))
            });
            Ok((targets.collect::<Result<Vec<_>>>()?, db.effective(subject)?))
        })?;
        let pinned = references.into_iter().zip(&targets);
        let references =
            pinned.map(|((name, subject, _), target)| Reference { name, subject, version: target.version });
        let sent = Arc::new(Schema { format, text, references: references.collect(), has_rules: rule_set.is_some() });
        let parsed = self.parse(&subject.context, &sent)?;
        let spellings = parsed.spellings()?;
        let normalize = normalize || always_normalize;
        let text = if normalize { spellings.normal.clone() } else { spellings.stored };
        let schema = Arc::new(Schema { text, references: sent.references.clone(), ..*sent });
        let content = Content { schema, metadata, rule_set, descriptor: spellings.descriptor };
        let canonical = if normalize { &spellings.normal } else { &spellings.canonical };
        // The order of references counts as the order of attributes does: only without `normalize`.
        let mut sorted = Schema::new(format, "");
        sorted.references = sent.references.clone();
        sorted.references.sort_by(|a, b| a.name.cmp(&b.name));
        let normal = Content { schema: sorted.into(), ..content.clone() }.digest(&spellings.normal);
        let identity = Identity { canonical: content.digest(canonical), normal };
        Ok(Candidate { parsed, content, identity, targets, id, version, normalize })
    }

    /// Runs under the write lock and changes nothing until its checks are done, so the store's reader agrees with `db`.
    fn insert(&self, db: &Db, subject: &Subject, candidate: &Candidate) -> Result<Entry> {
        let importing = db.writable(subject)? == Mode::Import;
        for (reference, target) in candidate.content.schema.references.iter().zip(&candidate.targets) {
            let now = db.numbered(&target.subject, target.version)?;
            if !now.is_some_and(|now| now.schema == target.schema && (importing || !now.deleted)) {
                let deleted = format!("version {} of {} is deleted", target.version, target.subject.describe());
                return Err(bad_reference(&reference.name, Code::NoVersion.because(deleted)));
            }
        }
        let last = db.latest(subject, Visibility::All)?.map_or(0, |entry| entry.version);
        let version = candidate.version.map_or_else(|| next(last, "versions"), Ok)?;
        let not_allowed = |why: &str| Err(Code::NotAllowed.because(format!("{} {why}", subject.describe())));
        let matching = db.matching(&subject.context, &candidate.identity, candidate.normalize)?;
        let known = match (importing, candidate.id) {
            (true, Some(id)) => db.import(subject, version, id, &matching)?,
            (true, None) => return not_allowed("is in IMPORT mode, which needs the schema's id"),
            (false, None) if version == last + 1 => {
                self.require_compatible(db, subject, &candidate.parsed)?;
                matching.first().copied()
            }
            (false, _) => return not_allowed("is not in IMPORT mode, so the registry chooses the id and version"),
        };
        let insert = || db.insert_schema(&subject.context, candidate.id, &candidate.content, &candidate.identity);
        db.insert_entry(subject, version, known.map_or_else(insert, Ok)?)
    }

    fn require_compatible(&self, db: &Db, subject: &Subject, new: &Parsed) -> Result<()> {
        let level = db.effective(subject)?;
        let conflicts = self.conflicts(new, level, &db.predecessors(subject, level)?)?;
        if conflicts.is_empty() {
            return Ok(());
        }
        let (subject, level, conflicts) = (subject.describe(), level.as_str(), conflicts.join("; "));
        Err(Code::Incompatible.because(format!("the schema is incompatible with {subject} ({level}): {conflicts}")))
    }

    /// The conflicts with the first of `earlier` that has any.
    fn conflicts(&self, new: &Parsed, level: Level, earlier: &[(Entry, Stored)]) -> Result<Vec<String>> {
        let mut conflicts = Vec::new();
        for (Entry { version, .. }, stored) in earlier {
            if !conflicts.is_empty() || !(level.backward || level.forward) {
                break;
            }
            let old = self.parse(&stored.context, &stored.content.schema)?;
            if level.backward {
                let reasons = new.cannot_read(&old)?.into_iter();
                conflicts.extend(reasons.map(|why| format!("the new schema cannot read version {version}: {why}")));
            }
            if level.forward {
                let reasons = old.cannot_read(new)?.into_iter();
                conflicts.extend(reasons.map(|why| format!("version {version} cannot read the new schema: {why}")));
            }
        }
        Ok(conflicts)
    }
}

impl Candidate {
    fn held(&self, db: &Db, subject: &Subject, visibility: Visibility) -> Result<Option<(Entry, Stored)>> {
        let matching = db.matching(&subject.context, &self.identity, self.normalize)?;
        let entry = matching.into_iter().find_map(|schema| db.holding(subject, schema, visibility).transpose());
        entry.map(|entry| db.with_schema(entry?)).transpose()
    }

    /// The version that this registration would only repeat.
    fn repeated(&self, db: &Db, subject: &Subject) -> Result<Option<(Entry, Stored)>> {
        let held = match self.version {
            None => self.held(db, subject, Visibility::Live)?,
            Some(version) => {
                let matching = db.matching(&subject.context, &self.identity, self.normalize)?;
                let entry = db.numbered(subject, version)?.filter(|at| !at.deleted && matching.contains(&at.schema));
                entry.map(|entry| db.with_schema(entry)).transpose()?
            }
        };
        Ok(held.filter(|(_, stored)| self.id.is_none_or(|id| id == stored.id)))
    }
}

impl Db {
    /// The versions that a new one is checked against, the latest first.
    fn predecessors(&self, subject: &Subject, level: Level) -> Result<Vec<(Entry, Stored)>> {
        let entries = match self.latest(subject, Visibility::Live)? {
            Some(_) if level.transitive => self.entries(subject, Visibility::Live)?,
            latest => Vec::from_iter(latest),
        };
        entries.into_iter().rev().map(|entry| self.with_schema(entry)).collect()
    }

    /// Checks that an import overwrites nothing, and returns the key of its schema if that is already stored.
    fn import(&self, subject: &Subject, version: u32, id: u32, matching: &[i64]) -> Result<Option<i64>> {
        if let Some(entry) = self.numbered(subject, version)? {
            let held = self.schema_by_key(entry.schema)?.id;
            let message = format!("version {version} of {} already exists, with ID {held}", subject.describe());
            return Err(if held == id { Code::NotAllowed } else { Code::IdMismatch }.because(message));
        }
        match self.schema_by_id(&subject.context, id) {
            Ok(stored) if matching.contains(&stored.key) => Ok(Some(stored.key)),
            Ok(_) => Err(Code::NotAllowed.because(format!("ID {id} belongs to another schema"))),
            Err(refusal) if refusal.code == Code::NoSchema => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }
}

/// What a reference lacks is a fault of the schema, not of the subject that was asked for.
fn bad_reference(name: &str, refusal: Refusal) -> Refusal {
    if refusal.code.status() == 404 {
        Code::BadSchema.because(format!("reference {name:?}: {refusal}"))
    } else {
        refusal
    }
}
