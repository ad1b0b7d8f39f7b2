//! Connects to schema registries.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use schemaduct_registry_client::{CachedSource, Cancel, Config, SchemaSource};
use schemaduct_registry_server::Store;
use schemaduct_sdk::{Context, Error};

/// The registries that have been connected to. Equal configurations share one source and its cache.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registries(Arc<Mutex<Sources>>);

type Sources = Vec<(Config, Arc<CachedSource>)>;

impl Registries {
    /// A context that connects to registries. `cancel` ends their waits.
    pub(crate) fn context(self, cancel: Cancel) -> Context {
        Context::new(move |config| {
            let mut sources = self.sources();
            if let Some((_, source)) = sources.iter().find(|(known, _)| known == config) {
                return Ok(Arc::clone(source) as Arc<dyn SchemaSource>);
            }
            let source = Arc::new(connect(config, &cancel)?);
            sources.push((config.clone(), Arc::clone(&source)));
            Ok(source)
        })
    }

    fn sources(&self) -> MutexGuard<'_, Sources> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Registries {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let all: Vec<_> = self.sources().iter().map(|(_, source)| source.statistics()).collect();
        for (name, help, count) in [
            ("schema_cache_hits", "Schema look-ups that the cache answered.", all.iter().map(|one| one.hits).sum()),
            ("schema_cache_misses", "Schema look-ups that went to a registry.", all.iter().map(|one| one.misses).sum()),
        ] {
            let counter = ConstCounter::<u64>::new(count);
            counter.encode(encoder.encode_descriptor(name, help, None, counter.metric_type())?)?;
        }
        Ok(())
    }
}

fn connect(config: &Config, cancel: &Cancel) -> Result<CachedSource, Error> {
    match Store::from_config(config)? {
        Some(store) => Ok(CachedSource::new(store, config, cancel)),
        None => CachedSource::connect(config, cancel).map_err(Error::config),
    }
}
