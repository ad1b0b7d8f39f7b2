//! Schemas, versions and IDs, to and from the classes of `schemaduct._schemas`.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyTuple};
use schemaduct_registry_client::{Format, Reference, Schema, SchemaId, SubjectVersion, Uuid};

use crate::errors::exception;

type Object<'py> = Bound<'py, PyAny>;

pub(crate) fn format_of(name: &str) -> PyResult<Format> {
    name.parse().map_err(|why| exception("ConfigError", why))
}

pub(crate) fn read_schema(schema: &Object<'_>) -> PyResult<Schema> {
    let reference = |to: PyResult<Object<'_>>| {
        let to = to?;
        let (name, subject) = (to.getattr("name")?.extract()?, to.getattr("subject")?.extract()?);
        Ok(Reference { name, subject, version: to.getattr("version")?.extract()? })
    };
    Ok(Schema {
        format: format_of(schema.getattr("format")?.extract()?)?,
        text: schema.getattr("text")?.extract()?,
        references: schema.getattr("references")?.try_iter()?.map(reference).collect::<PyResult<_>>()?,
        has_rules: schema.getattr("has_rules")?.is_truthy()?,
        has_read_rules: schema.getattr("has_read_rules")?.is_truthy()?,
    })
}

pub(crate) fn read_version(version: &Object<'_>) -> PyResult<SubjectVersion> {
    let guid = version.getattr("guid")?;
    Ok(SubjectVersion {
        subject: version.getattr("subject")?.extract()?,
        version: version.getattr("version")?.extract()?,
        id: read_id(&version.getattr("id")?)?,
        guid: (!guid.is_none()).then(|| read_uuid(&guid)).transpose()?,
        global_id: version.getattr("global_id")?.extract()?,
        schema: Arc::new(read_schema(&version.getattr("schema")?)?),
    })
}

pub(super) fn read_id(id: &Object<'_>) -> PyResult<SchemaId> {
    Ok(if id.is_instance(&class(id.py(), "GlobalId")?)? {
        SchemaId::GlobalId(id.extract()?)
    } else if id.is_instance_of::<PyInt>() {
        SchemaId::ContentId(id.extract()?).to_confluent()
    } else {
        SchemaId::Guid(read_uuid(id)?)
    })
}

pub(super) fn schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Object<'py>> {
    let reference = |to: &Reference| class(py, "Reference")?.call1((&to.name, &to.subject, to.version));
    let references = PyTuple::new(py, schema.references.iter().map(reference).collect::<PyResult<Vec<_>>>()?)?;
    let format = schema.format.as_str().to_ascii_lowercase();
    class(py, "Schema")?.call1((&schema.text, format, references, schema.has_rules, schema.has_read_rules))
}

pub(super) fn version<'py>(py: Python<'py>, found: &SubjectVersion) -> PyResult<Object<'py>> {
    let (schema, guid) = (schema(py, &found.schema)?, found.guid.map(|guid| id(py, SchemaId::Guid(guid))).transpose()?);
    class(py, "SchemaVersion")?.call1((&found.subject, found.version, id(py, found.id)?, schema, guid, found.global_id))
}

pub(super) fn id(py: Python<'_>, id: SchemaId) -> PyResult<Object<'_>> {
    match id {
        SchemaId::Guid(guid) => class(py, "UUID")?.call1((py.None(), PyBytes::new(py, guid.as_bytes()))),
        SchemaId::GlobalId(number) => class(py, "GlobalId")?.call1((number,)),
        SchemaId::Id(_) | SchemaId::ContentId(_) => id.number().into_bound_py_any(py),
    }
}

fn read_uuid(uuid: &Object<'_>) -> PyResult<Uuid> {
    uuid.getattr("int")?.extract().map(Uuid::from_u128)
}

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    py.import("schemaduct._schemas")?.getattr(name)
}
