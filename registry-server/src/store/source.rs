//! The store as `embedded:FILE`.

use std::sync::Arc;

use schemaduct_registry_client::{Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version};

use super::{Db, Draft, Entry, Store, Stored, Visibility};
use crate::subject::{DEFAULT_CONTEXT, Subject};

impl SchemaSource for Store {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        let stored = self.ask(|db| match id {
            SchemaId::Id(id) => db.schema_by_id(DEFAULT_CONTEXT, id),
            SchemaId::Guid(guid) => db.schema_by_guid(DEFAULT_CONTEXT, guid),
        });
        Ok(stored?.content.schema)
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.ask(|db| db.version(&named(subject), version, Visibility::Live)).map(subject_version)
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        let (_, stored) = self.ask(|db| db.version(&named(subject), Version::Number(version), Visibility::All))?;
        Ok(stored.content.schema)
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let references = schema.references.iter().cloned();
        let draft = Draft {
            format: schema.format,
            text: schema.text.clone(),
            references: references.map(|to| (to.name, to.subject, Version::Number(to.version))).collect(),
            metadata: None,
            rule_set: None,
            id: None,
            version: None,
            normalize: false,
        };
        self.add(&named(subject), draft).map(subject_version).map_err(|refusal| self.explain(refusal))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        Ok(self.ask(|db| db.subjects(Visibility::Live))?.iter().map(Subject::to_string).collect())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let entries = self.ask(|db| db.entries(&named(subject), Visibility::Live))?;
        Ok(entries.iter().map(|entry| entry.version).collect())
    }
}

impl Store {
    fn ask<T>(&self, query: impl FnOnce(&Db) -> crate::error::Result<T>) -> Result<T> {
        self.read(query).map_err(|refusal| self.explain(refusal))
    }
}

fn named(subject: &str) -> Subject {
    Subject::new(subject, DEFAULT_CONTEXT)
}

fn subject_version((entry, stored): (Entry, Stored)) -> SubjectVersion {
    let (subject, version) = (entry.subject.to_string(), entry.version);
    SubjectVersion { subject, version, id: stored.id, guid: Some(stored.guid), schema: stored.content.schema }
}
