//! A `SchemaSource` of Python as one of ours.

use std::cell::Cell;
use std::sync::Arc;

use pyo3::prelude::*;
use schemaduct_registry_client::{Error, ErrorKind, Resolved, Result, Schema, SchemaId, SchemaSource};
use schemaduct_registry_client::{SubjectVersion, Version};
use schemaduct_sdk::Settings;
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_serdes::wire::WireFormat;
use schemaduct_value::Limits;

use super::{Client, records};
use crate::errors::{class, registry_error};

thread_local! {
    /// The exception behind the last error on this thread that is no record's fault.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// It is asked only on the thread that Python has called, since Ctrl-C reaches no other.
pub(crate) struct PythonSource {
    object: Py<PyAny>,
    pub(crate) wire: WireFormat,
    pub(crate) limits: Limits,
}

impl PythonSource {
    /// Without a `client`, the wire format and the limits are the defaults.
    pub(crate) fn new(object: Py<PyAny>, client: Option<&Client>) -> Self {
        let defaults = || RegistrySettings::from_pairs::<&str, &str>([]).expect("every setting has a default");
        let settings = client.map_or_else(defaults, |client| client.settings.clone());
        Self { object, wire: settings.wire_format(), limits: settings.limits.into() }
    }

    /// The exception for an error that has come from a source, which is the source's own if it has raised one.
    pub(crate) fn exception(error: &Error) -> PyErr {
        RAISED.take().unwrap_or_else(|| registry_error(error))
    }

    /// A schema of `subject`, with all that it references.
    pub(crate) fn resolve(&self, subject: &str, schema: Arc<Schema>) -> PyResult<Resolved> {
        Resolved::new(self, subject, schema).map_err(|error| Self::exception(&error))
    }

    fn ask(
        &self,
        call: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<Arc<Schema>> {
        Python::attach(|py| {
            let schema = call(self.object.bind(py)).and_then(|schema| records::read_schema(&schema));
            schema.map(Arc::new).map_err(|error| {
                let is = |name| class(py, name).is_ok_and(|class| error.is_instance(py, &class));
                let message = error.value(py).to_string();
                if is("NotFoundError") {
                    Error::new(ErrorKind::NotFound, message)
                } else if is("SchemaError") {
                    Error::new(ErrorKind::Rejected, message)
                } else {
                    RAISED.set(Some(error));
                    Error::new(ErrorKind::Setup, message)
                }
            })
        })
    }
}

/// Subjects are looked up and registered in Python.
impl SchemaSource for PythonSource {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.ask(|source| source.call_method1("schema", (records::id(source.py(), id)?,)))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.ask(|source| source.call_method1("referenced", (subject, version)))
    }

    fn version(&self, _: &str, _: Version) -> Result<SubjectVersion> {
        only_reads()
    }

    fn register(&self, _: &str, _: &Schema) -> Result<SubjectVersion> {
        only_reads()
    }

    fn subjects(&self) -> Result<Vec<String>> {
        only_reads()
    }

    fn versions(&self, _: &str) -> Result<Vec<u32>> {
        only_reads()
    }
}

fn only_reads<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Setup, "this source gives only the schemas of IDs and references"))
}
