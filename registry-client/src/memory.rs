use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, ErrorKind, Registration, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version};

/// Schemas held in memory, for programs that know theirs in advance, and for tests.
///
/// It checks neither validity nor compatibility, and stores [`Schema::has_rules`] as given.
#[derive(Debug, Default)]
pub struct MemorySource(Mutex<Contents>);

impl MemorySource {
    /// An empty source. Registration counts IDs from 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores `schema` under an ID or GUID of the caller's choice. Registering it afterwards keeps that ID.
    pub fn insert(&self, id: SchemaId, schema: Schema) {
        self.lock().insert(id, Arc::new(schema));
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SchemaSource for MemorySource {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        let schemas = &self.lock().schemas;
        schemas.get(&id).or(schemas.get(&id.to_confluent())).cloned().ok_or_else(|| id.not_found())
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        let contents = self.lock();
        let versions = contents.subject(subject)?;
        let found = match version {
            Version::Latest => versions.last(),
            Version::Number(number) => versions.iter().find(|held| held.version == number),
        };
        let missing = || Error::new(ErrorKind::NotFound, format!("subject {subject:?} has no version {version}"));
        found.cloned().ok_or_else(missing)
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        Ok(self.version(subject, Version::Number(version))?.schema)
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let mut contents = self.lock();
        let schema = Arc::new(schema.clone());
        let id = SchemaId::Id(contents.intern(&schema)?);
        let versions = contents.subjects.entry(subject.to_owned()).or_default();
        if let Some(held) = versions.iter().find(|held| held.id == id) {
            return Ok(held.clone());
        }
        let version = versions.last().map_or(1, |last| last.version + 1);
        let added = SubjectVersion { subject: subject.to_owned(), version, id, guid: None, global_id: None, schema };
        versions.push(added.clone());
        Ok(added)
    }

    fn subjects(&self) -> Result<Vec<String>> {
        Ok(self.lock().subjects.keys().cloned().collect())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        Ok(self.lock().subject(subject)?.iter().map(|held| held.version).collect())
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        let contents = self.lock();
        let holders =
            contents.subjects.values().flatten().filter(|held| contents.schemas.get(&id) == Some(&held.schema));
        Ok(holders.map(|held| Registration { subject: held.subject.clone(), version: held.version }).collect())
    }
}

#[derive(Debug, Default)]
struct Contents {
    schemas: HashMap<SchemaId, Arc<Schema>>,
    ids: HashMap<Arc<Schema>, u32>,
    highest_id: u32,
    subjects: BTreeMap<String, Vec<SubjectVersion>>,
}

impl Contents {
    fn subject(&self, subject: &str) -> Result<&Vec<SubjectVersion>> {
        let missing = || Error::new(ErrorKind::NotFound, format!("subject {subject:?} was not found"));
        self.subjects.get(subject).ok_or_else(missing)
    }

    fn insert(&mut self, id: SchemaId, schema: Arc<Schema>) {
        let replaced = self.schemas.insert(id, schema.clone());
        if let SchemaId::Id(id) = id {
            replaced.and_then(|replaced| self.ids.remove(&replaced));
            self.ids.insert(schema, id);
            self.highest_id = self.highest_id.max(id);
        }
    }

    fn intern(&mut self, schema: &Arc<Schema>) -> Result<u32> {
        if let Some(&id) = self.ids.get(schema) {
            return Ok(id);
        }
        let id = self.highest_id.checked_add(1).ok_or_else(|| Error::new(ErrorKind::Rejected, "no IDs are left"))?;
        self.insert(SchemaId::Id(id), schema.clone());
        Ok(id)
    }
}
