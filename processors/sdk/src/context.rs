//! What a plugin is given when it opens.

use std::sync::Arc;

use schemaduct_registry_client::{Config, SchemaSource};
use schemaduct_value::Paths;

use crate::usage::Need;
use crate::{Error, Field, Form, Needs};

/// What the host offers a plugin. By default it has no registry, and asks for trees.
#[derive(Clone)]
pub struct Context {
    registries: Arc<Registries>,
    needs: Needs,
    is_preview: bool,
}

type Registries = dyn Fn(&Config) -> Result<Arc<dyn SchemaSource>, Error> + Send + Sync;

impl Context {
    /// A context in which `registries` connects to a registry. It should give equal configurations one source.
    pub fn new(registries: impl Fn(&Config) -> Result<Arc<dyn SchemaSource>, Error> + Send + Sync + 'static) -> Self {
        Self { registries: Arc::new(registries), needs: Needs::TREES, is_preview: false }
    }

    /// A context whose schemas all come from `source`, whatever registry the settings name.
    pub fn from_schemas(source: Arc<dyn SchemaSource>) -> Self {
        Self::new(move |_| Ok(Arc::clone(&source)))
    }

    /// The same context for a plugin whose output is needed as `needs` says.
    #[must_use]
    pub fn with_needs(&self, needs: Needs) -> Self {
        Self { registries: Arc::clone(&self.registries), needs, is_preview: false }
    }

    /// The same context, but `registries` connects to a registry.
    #[must_use]
    pub fn with_registries(
        &self,
        registries: impl Fn(&Config) -> Result<Arc<dyn SchemaSource>, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { registries: Arc::new(registries), ..self.clone() }
    }

    /// The schemas of the registry that `config` describes.
    pub fn schemas(&self, config: &Config) -> Result<Arc<dyn SchemaSource>, Error> {
        (self.registries)(config)
    }

    /// The form in which to put structured data into `field`.
    pub fn form(&self, field: &Field) -> Form {
        self.needs.form(field)
    }

    /// The paths that later steps read of what is put into `field`. The rest may be left out.
    pub fn paths(&self, field: &Field) -> Paths {
        self.needs.paths(field)
    }

    /// Whether a later step or a destination may read the metadata entries that this plugin sets.
    pub fn needs_metadata(&self) -> bool {
        self.needs.metadata
    }

    pub(crate) fn need(&self, field: &Field) -> Need {
        self.needs.of(field)
    }

    /// The same context for a decoder whose output is only a [preview](crate::host::Preview).
    pub(crate) fn for_preview(self) -> Self {
        Self { is_preview: true, ..self }
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.is_preview
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new(|_| Err(Error::config("this context has no schema registry; make it with Context::from_schemas")))
    }
}
