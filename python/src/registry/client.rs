//! The connection to a registry, which is made anew in each process and whose waits Ctrl-C ends.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{process, thread};

use heck::ToSnakeCase;
use http::Method;
use pyo3::prelude::*;
use schemaduct_registry_client::{CachedSource, Cancel, ClientProperties, Config, Format, Request, Result};
use schemaduct_registry_client::{SchemaFile, SchemaSource, Version};
use schemaduct_registry_server::Store;
use schemaduct_sdk::Settings;
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_sdk::settings::{ParameterType, unknown_name};
use schemaduct_serdes::{SchemaFiles, protobuf};

use super::fork::NoFork;
use super::records;
use crate::errors::{exception, registry_error};

/// How soon a wait notices a signal.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

type Object<'py> = Bound<'py, PyAny>;

/// A registry of any kind, with its cache.
#[pyclass(frozen, module = "schemaduct._native")]
pub(crate) struct Client {
    pub(super) settings: RegistrySettings,
    config: Config,
    /// It is locked only with the GIL, so never at a `fork`.
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    process: u32,
    /// Absent only while being dropped.
    source: Option<Arc<CachedSource>>,
    is_embedded: bool,
    cancel: Cancel,
}

#[pymethods]
impl Client {
    /// `settings` have their Python names. `properties` are those of a connection file.
    #[new]
    fn new(settings: HashMap<String, String>, properties: Option<HashMap<String, String>>) -> PyResult<Self> {
        let refuse = |why: String| exception("ConfigError", why);
        let properties = properties.map(|pairs| {
            ClientProperties::from_pairs("the configuration", pairs.into_iter().map(|(key, text)| (key, text.into())))
        });
        let url = properties.as_ref().and_then(ClientProperties::registry_url);
        let url = url.map(|url| Ok(("url".into(), url.expose().into())));
        let pairs = settings.into_iter().map(setting).chain(url).collect::<Result<Vec<_>, _>>().map_err(refuse)?;
        let settings = RegistrySettings::from_pairs(pairs).map_err(|faults| refuse(faults.to_string()))?;
        if settings.url.0.is_none() {
            return Err(refuse("no schema registry is named: give a URL, or the key `schema.registry.url`".into()));
        }
        let file = properties.map(|properties| properties.registry()).transpose();
        let config = file.map_err(|why| refuse(why.to_string()))?.into_iter().fold(settings.config(), Config::or);
        match config.validate().first() {
            Some(fault) => Err(refuse(fault.to_string())),
            None => Ok(Self { settings, config, connection: Mutex::default() }),
        }
    }

    /// The Python name of each setting, by its key.
    #[staticmethod]
    fn setting_names() -> HashMap<String, String> {
        RegistrySettings::parameters().into_iter().map(|known| (known.key.clone(), python_name(&known.key))).collect()
    }

    /// The URLs without their credentials.
    #[getter]
    fn location(&self) -> String {
        self.config.location()
    }

    fn has_confluent_api(&self, py: Python<'_>) -> PyResult<bool> {
        self.call(py, |source| Ok(source.has_confluent_api()))
    }

    fn schema<'py>(&self, id: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, id) = (id.py(), records::read_id(id)?);
        records::schema(py, &*self.call(py, move |source| source.schema(id))?)
    }

    fn referenced<'py>(&self, py: Python<'py>, subject: String, version: u32) -> PyResult<Object<'py>> {
        records::schema(py, &*self.call(py, move |source| source.referenced(&subject, version))?)
    }

    fn version<'py>(&self, py: Python<'py>, subject: String, version: &str) -> PyResult<Object<'py>> {
        let version: Version = version.parse().map_err(|why| registry_error(&why))?;
        records::version(py, &self.call(py, move |source| source.version(&subject, version))?)
    }

    /// The latest version as it was at most `refresh` seconds ago, or in an outage the last that was seen.
    fn latest<'py>(&self, py: Python<'py>, subject: String, refresh: f64) -> PyResult<Object<'py>> {
        let refresh = Duration::try_from_secs_f64(refresh).unwrap_or(Duration::MAX);
        records::version(py, &self.call(py, move |source| source.latest(&subject, refresh))?)
    }

    fn register<'py>(&self, subject: String, schema: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, schema, limits) = (schema.py(), records::read_schema(schema)?, self.settings.limits.into());
        let register = move |source: &dyn SchemaSource| {
            if schema.format != Format::Protobuf || !schema.references.is_empty() {
                return source.register(&subject, &schema);
            }
            // Some registries need references to the built-in files that it imports.
            let imports = protobuf::imports("schema", &schema.text, &limits).unwrap_or_default();
            let root = SchemaFile { name: "schema".into(), text: schema.text, imports };
            SchemaFiles { format: schema.format, root, imports: Vec::new() }.register(source, &subject)
        };
        records::version(py, &self.call(py, register)?)
    }

    fn subjects(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.call(py, |source| source.subjects())
    }

    fn versions(&self, py: Python<'_>, subject: String) -> PyResult<Vec<u32>> {
        self.call(py, move |source| source.versions(&subject))
    }

    /// The JSON that Confluent's API gives for a GET, or with a `body` for a POST.
    fn request(&self, py: Python<'_>, path: String, body: Option<String>) -> PyResult<String> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        self.call(py, move |source| source.request(&Request { method, path, body }))
    }
}

impl Client {
    /// Makes the call on a thread of its own, and looks for signals meanwhile. A call that is interrupted goes on until
    /// its timeout, since other threads may be waiting for the same answer.
    fn call<T: Send + 'static>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&dyn SchemaSource) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (source, is_embedded) = self.source().map_err(|why| registry_error(&why))?;
        let (sender, mut receiver) = mpsc::channel();
        thread::Builder::new().name("schemaduct".into()).spawn(move || {
            let _no_fork = is_embedded.then(NoFork::wait);
            drop(sender.send(call(&*source)));
        })?;
        loop {
            let waiting = &mut receiver;
            match py.detach(move || waiting.recv_timeout(SIGNAL_PERIOD)) {
                Ok(answer) => return answer.map_err(|why| registry_error(&why)),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return Err(exception("RegistryError", "the call has failed")),
            }
        }
    }

    /// This process's connection, and whether that is to an embedded registry.
    fn source(&self) -> Result<(Arc<CachedSource>, bool)> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Connection { process, source: Some(source), is_embedded, .. }) = &*connection
            && *process == process::id()
        {
            return Ok((source.clone(), *is_embedded));
        }
        let (cancel, store) = (Cancel::new(), Store::from_config(&self.config)?);
        let is_embedded = store.is_some();
        let source = Arc::new(match store {
            Some(store) => CachedSource::new(store, &self.config, &cancel),
            None => CachedSource::connect(&self.config, &cancel)?,
        });
        *connection = Some(Connection { process: process::id(), source: Some(source.clone()), is_embedded, cancel });
        Ok((source, is_embedded))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.process == process::id() {
            self.cancel.cancel();
        } else {
            // After a `fork` its threads are gone, and its sockets and locks are still the parent's.
            std::mem::forget(self.source.take());
        }
    }
}

/// The key and the value of a setting that has its Python name. A bare length of time is in seconds.
fn setting((name, value): (String, String)) -> Result<(String, String), String> {
    let known = RegistrySettings::parameters();
    let names: Vec<_> = known.iter().map(|known| python_name(&known.key)).collect();
    let found = known.iter().zip(&names).find(|(known, own)| **own == name || known.key == name);
    let (known, _) = found.ok_or_else(|| unknown_name("setting", &name, names.iter().map(String::as_str)))?;
    let is_seconds = known.kind == ParameterType::Duration && value.parse::<f64>().is_ok();
    Ok((known.key.clone(), if is_seconds { value + "s" } else { value }))
}

fn python_name(key: &str) -> String {
    key.trim_start_matches("registry.").to_snake_case()
}
