//! A team's own connection file: Java's `client.properties`, or the file of kcat or another librdkafka client.
//!
//! One file may describe a Kafka cluster, a schema registry, or both. Keys that concern neither are passed over, and a
//! security key that cannot be honoured is an error for whoever uses that part. No error quotes a value.

mod entries;
mod jaas;
mod kafka;
mod registry;
mod stores;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use self::entries::Entries;
pub use self::kafka::{KafkaProperties, Sasl, SaslMechanism};
pub use self::registry::RegistryProperties;
use crate::{Error, Result, Secret};

/// Such a file is a few lines, or a few certificates.
const MAX_BYTES: u64 = 1 << 20;

/// A pipe, such as that of `-F <(command)`, can be read only once, and several plugins may name it.
static PIPES: Mutex<BTreeMap<PathBuf, ClientProperties>> = Mutex::new(BTreeMap::new());

/// The keys and values of a connection file.
#[derive(Clone, Debug)]
pub struct ClientProperties {
    /// What errors call it.
    name: String,
    entries: Entries,
}

impl ClientProperties {
    /// Reads a file. It opens none of the stores that the file names.
    pub fn read(path: &Path) -> Result<Self> {
        if cfg!(target_family = "wasm") {
            return Err(Error::setup("a module cannot read files"));
        }
        if path.to_string_lossy().contains('\n') {
            return Err(Error::setup("must be the path of a properties file, not its content"));
        }
        let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = pipes.get(path) {
            return Ok(known.clone());
        }
        let (name, mut bytes) = (format!("{path:?}"), Vec::new());
        let unreadable = |error: io::Error| Error::setup(format!("cannot read {name}: {error}"));
        File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
        let properties = Self::parse(&name, &bytes)?;
        if !path.is_file() {
            pipes.insert(path.into(), properties.clone());
        }
        Ok(properties)
    }

    /// Parses the content of a file, which errors will call `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::setup(format!("{name} is over the limit of 1 MiB for a properties file")));
        }
        Ok(Self { name: name.into(), entries: Entries::parse(bytes).map_err(|error| error.context(name))? })
    }

    /// Takes the same keys and values from elsewhere, such as the dictionary of a Python client.
    pub fn from_pairs(name: &str, pairs: impl IntoIterator<Item = (String, Secret)>) -> Self {
        Self { name: name.into(), entries: pairs.into_iter().collect() }
    }

    /// The brokers that it names. Its Kafka credentials are for these alone.
    pub fn kafka_servers(&self) -> Vec<String> {
        kafka::servers(&mut self.entries.clone())
    }

    /// How it says to reach Kafka.
    pub fn kafka(&self) -> Result<KafkaProperties> {
        KafkaProperties::read(self.entries.clone()).map_err(|error| error.context(&self.name))
    }

    /// The registry that it names, with commas between several URLs. Its registry credentials are for these alone.
    pub fn registry_url(&self) -> Option<Secret> {
        registry::url(&self.entries)
    }

    /// How it says to reach the registry.
    pub fn registry(&self) -> Result<RegistryProperties> {
        RegistryProperties::read(&self.entries).map_err(|error| error.context(&self.name))
    }
}
