//! `avro.mapping`, which changes Avro schemas on their way from the registry.

use std::sync::Arc;

use schemaduct_mapping::{Mapping, Runner};
use schemaduct_registry_client::{
    Error, ErrorKind, Format, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version,
};
use schemaduct_sdk::{Batch, Form, Part, Record, Status};
use schemaduct_value::Limits;

/// A registry whose Avro schemas pass through a mapping when a decoder fetches them.
pub(crate) struct MappedSchemas {
    pub(crate) schemas: Arc<dyn SchemaSource>,
    pub(crate) mapping: Mapping,
    pub(crate) limits: Limits,
}

impl MappedSchemas {
    fn map(&self, schema: Arc<Schema>) -> Result<Arc<Schema>> {
        if schema.format != Format::Avro {
            return Ok(schema);
        }
        let failed =
            |why: &str| Error::new(ErrorKind::BadRecord, format!("`avro.mapping` failed on the schema: {why}"));
        let mut batch = Batch::from_iter([Record { after: schema.text.as_str().into(), ..Record::default() }]);
        Runner::new(self.limits).map(&self.mapping, &mut batch, Form::Json).map_err(|why| failed(&why.to_string()))?;
        let (row, mut text) = (batch.rows().next().expect("a mapping leaves its row in the batch"), Vec::new());
        match row.status() {
            Status::Live => row.data(Part::After).write(&mut text),
            Status::Filtered => return Err(failed("it has deleted it")),
            Status::Failed(failure) => return Err(failed(&failure.message)),
        }
        let text = String::from_utf8(text).map_err(|_| failed("its result is not UTF-8"))?;
        Ok(Arc::new(Schema { text, ..Schema::clone(&schema) }))
    }
}

impl SchemaSource for MappedSchemas {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.map(self.schemas.schema(id)?).map_err(|error| error.context(id))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.map(self.schemas.referenced(subject, version)?)
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.schemas.version(subject, version)
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.schemas.register(subject, schema)
    }

    fn subjects(&self) -> Result<Vec<String>> {
        self.schemas.subjects()
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        self.schemas.versions(subject)
    }
}
