//! Connects to schema registries.

use std::sync::{Arc, Mutex, PoisonError};

use schemaduct_registry_client::{CachedSource, Cancel, Config, HttpSource, SchemaSource};
use schemaduct_registry_server::Store;
use schemaduct_sdk::{Context, Error};
use schemaduct_value::Limits;

/// A context in which equal configurations share one source and its cache. `cancel` ends their waits.
pub(crate) fn context(cancel: Cancel) -> Context {
    let sources = Mutex::new(Vec::<(Config, Arc<dyn SchemaSource>)>::new());
    Context::new(move |config| {
        let mut sources = sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, source)) = sources.iter().find(|(known, _)| known == config) {
            return Ok(Arc::clone(source));
        }
        let source: Arc<dyn SchemaSource> = Arc::new(connect(config, &cancel)?);
        sources.push((config.clone(), Arc::clone(&source)));
        Ok(source)
    })
}

fn connect(config: &Config, cancel: &Cancel) -> Result<CachedSource, Error> {
    Ok(match config.embedded() {
        Some(file) => {
            let limits =
                Limits { schema_bytes: config.max_schema_size, nesting: config.max_nesting, ..Limits::default() };
            CachedSource::new(Store::open(file)?.with_limits(limits), config, cancel)
        }
        None => CachedSource::new(HttpSource::new(config, cancel).map_err(Error::config)?, config, cancel),
    })
}
