//! The registry's state and rules.

mod compatibility;
mod delete;
mod file;
mod register;
mod schemas;
mod settings;
mod source;
mod versions;

use std::path::Path;
use std::sync::Arc;

use schemaduct_registry_client::{Config, Error};
use schemaduct_value::Limits;

use crate::error::{ApiError, Result};
pub use compatibility::incompatibilities;
pub(crate) use file::Db;
use file::File;
pub(crate) use register::{Provenance, SchemaInput};
pub(crate) use schemas::StoredSchema;
pub(crate) use settings::{Compatibility, Mode, Normalize, Setting};
pub(crate) use versions::{VersionEntry, Visibility};

/// A registry in a file, which any number of threads and processes may share. Clones share one open file.
///
/// Nothing is cached, so each call sees all that any process has committed.
#[derive(Clone, Debug)]
pub struct Store {
    file: Arc<File>,
    /// The path as it was given, for messages.
    location: Arc<str>,
    limits: Limits,
    /// Whether a read waits for locks.
    waits_for_lock: bool,
}

impl Store {
    /// Opens the registry at `path`, and creates it and its folders if they are missing.
    ///
    /// A file that is damaged, is no registry, or comes from a newer release is refused, and left as it is.
    pub fn open(path: impl AsRef<Path>) -> std::result::Result<Self, Error> {
        let location = path.as_ref().display().to_string();
        let file = File::open(path.as_ref()).map_err(|error| error.into_client_error(&location))?;
        Ok(Self { file: file.into(), location: location.into(), limits: Limits::default(), waits_for_lock: true })
    }

    /// Opens the registry of an `embedded:FILE` URL, with the configured limits. Any other URL has none.
    pub fn from_config(config: &Config) -> std::result::Result<Option<Self>, Error> {
        let limits = Limits { schema_bytes: config.max_schema_size, nesting: config.max_nesting, ..Limits::default() };
        config.embedded().map(|file| Ok(Self::open(file)?.with_limits(limits))).transpose()
    }

    /// Replaces the default bounds on the size and nesting of new schemas.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Checks the whole file for damage. A large file is otherwise checked only before it is first written.
    pub(crate) fn verify(&self) -> std::result::Result<(), Error> {
        self.file.verify().map_err(|error| self.client_error(error))
    }

    /// Sets whether reads wait for a lock, or time out at once.
    pub(crate) fn set_waits_for_lock(&mut self, waits_for_lock: bool) {
        self.waits_for_lock = waits_for_lock;
    }

    pub(crate) fn max_schema_size(&self) -> usize {
        self.limits.schema_bytes
    }

    /// Runs queries on one state of the file. `read` must not call back into the store.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        if self.waits_for_lock { self.file.read(read) } else { self.file.try_read(read) }
    }

    /// Makes all of the changes, durably, or none.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.file.write(write)
    }

    fn client_error(&self, error: ApiError) -> Error {
        error.into_client_error(&self.location)
    }
}
