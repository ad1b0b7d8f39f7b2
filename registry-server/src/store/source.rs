//! The store as `embedded:FILE`.

use std::sync::Arc;

use schemaduct_registry_client::{Registration, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version};

use super::{Db, Provenance, SchemaInput, Store, StoredSchema, VersionEntry, Visibility};
use crate::error::ErrorCode;
use crate::subject::{DEFAULT_CONTEXT, Subject};

impl SchemaSource for Store {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        Ok(self.query_store(|db| find(db, id))?.content.schema)
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.query_store(|db| db.version(&named(subject), version, Visibility::Live)).map(subject_version)
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        let (_, stored) =
            self.query_store(|db| db.version(&named(subject), Version::Number(version), Visibility::All))?;
        Ok(stored.content.schema)
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let references = schema.references.iter().cloned();
        let input = SchemaInput {
            format: schema.format,
            text: schema.text.clone(),
            references: references.map(|to| (to.name, to.subject, Version::Number(to.version))).collect(),
            metadata: None,
            rule_set: None,
            id: None,
            version: None,
            normalize: false,
            provenance: Provenance::default(),
        };
        self.add(&named(subject), input).map(subject_version).map_err(|error| self.client_error(error))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        Ok(self.query_store(|db| db.subjects(Visibility::Live))?.iter().map(Subject::to_string).collect())
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let entries = self.query_store(|db| db.entries(&named(subject), Visibility::Live))?;
        Ok(entries.iter().map(|entry| entry.version).collect())
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        let entries = self.query_store(|db| match find(db, id) {
            Err(error) if error.code == ErrorCode::NoSchema => Ok(Vec::new()),
            stored => db.entries_with_schema(stored?.key, Visibility::All),
        })?;
        let only_deleted = entries.iter().all(|entry| entry.deleted);
        let entries = entries.into_iter().filter(|entry| only_deleted || !entry.deleted);
        Ok(entries.map(|entry| Registration { subject: entry.subject.to_string(), version: entry.version }).collect())
    }

    #[cfg(feature = "server")]
    fn has_confluent_api(&self) -> bool {
        true
    }

    #[cfg(feature = "server")]
    fn request(&self, request: &schemaduct_registry_client::Request) -> Result<String> {
        crate::http::answer_in_process(self, request).map_err(|error| self.client_error(error))
    }
}

impl Store {
    fn query_store<T>(&self, query: impl FnOnce(&Db) -> crate::error::Result<T>) -> Result<T> {
        self.read(query).map_err(|error| self.client_error(error))
    }
}

fn find(db: &Db, id: SchemaId) -> crate::error::Result<StoredSchema> {
    match id.to_confluent() {
        SchemaId::Id(id) => db.schema_by_id(DEFAULT_CONTEXT, id),
        SchemaId::Guid(guid) => db.schema_by_guid(DEFAULT_CONTEXT, guid),
        SchemaId::ContentId(_) | SchemaId::GlobalId(_) => {
            Err(ErrorCode::NoSchema.with_message(format!("{id} not found")))
        }
    }
}

fn named(subject: &str) -> Subject {
    Subject::new(subject, DEFAULT_CONTEXT)
}

fn subject_version((entry, stored): (VersionEntry, StoredSchema)) -> SubjectVersion {
    let (subject, version) = (entry.subject.to_string(), entry.version);
    SubjectVersion {
        subject,
        version,
        id: SchemaId::Id(stored.id),
        guid: Some(stored.guid),
        global_id: None,
        schema: stored.content.schema,
    }
}
