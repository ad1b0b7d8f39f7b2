//! The settings that Kafka and the registry share: a connection file, and Java's stores.

use std::path::PathBuf;

use schemaduct_registry_client::{ClientProperties, Secret, Store, Stores};

use super::{Check, NodeKind, Parameter, Reader, Setting};

/// A Java `client.properties` or a kcat file, which the host supplies when it is not set.
///
/// It is the one setting whose file is read when it is parsed, since it holds other settings.
#[derive(Clone, Debug, Default)]
pub struct ConfigFile {
    properties: Option<ClientProperties>,
    is_default: bool,
    /// Whether a `url` is set beside it, and so is not the host's default.
    has_own_url: bool,
}

/// Why a `url` that is not set has no default either.
pub(super) enum NoUrl {
    NotGiven,
    NotInFile,
    UnreadableFile,
}

crate::settings! {
    /// Certificates and keys as Java keeps them. Embed it under the key `tls`.
    #[derive(Clone, Debug)]
    pub struct StoreSettings {
        /// A PKCS#12, JKS or PEM file of the certificates to trust, instead of the host's roots.
        pub truststore: Option<PathBuf> => "truststore.path",
        /// The trust store's password.
        pub truststore_password: Option<Secret> => "truststore.password",
        /// A PKCS#12, JKS or PEM file with this client's certificate and private key.
        pub keystore: Option<PathBuf> => "keystore.path",
        /// The key store's password.
        pub keystore_password: Option<Secret> => "keystore.password",
    }

    fn check(&self, check: &mut Check) {
        if self.truststore_password.is_some() && self.truststore.is_none() {
            check.fault("truststore.path", "is needed with its password");
        }
        if self.keystore_password.is_some() && self.keystore.is_none() {
            check.fault("keystore.path", "is needed with its password");
        }
    }
}

impl ConfigFile {
    /// What it holds, if there is one.
    pub fn properties(&self) -> Option<&ClientProperties> {
        self.properties.as_ref()
    }

    /// Whether it is the host's default, and so was not given for this plugin's servers.
    pub fn is_default(&self) -> bool {
        self.is_default
    }

    /// What it holds, if that is meant for the servers in `used`. Its credentials go only to those that it has
    /// `named`. If it names none, they go to those that it is given together with.
    pub fn for_servers<T: PartialEq>(&self, named: &[T], used: &[T]) -> Option<&ClientProperties> {
        let applies =
            if named.is_empty() { !self.is_default } else { used.iter().all(|server| named.contains(server)) };
        self.properties().filter(|_| applies)
    }

    /// As [`for_servers`](Self::for_servers), for registries. The host's default one is not given together with it.
    pub(crate) fn for_registries(&self, named: &[String], used: &[String]) -> Option<&ClientProperties> {
        self.for_servers(named, used).filter(|_| self.has_own_url || !named.is_empty())
    }

    /// The registry for a `url` that is not set: that of the `config` beside it, the host's, or that of the host's file.
    pub(super) fn default_url(reader: &Reader<'_>, url_key: &str) -> Result<Secret, NoUrl> {
        let url_in = |path: &PathBuf| {
            ClientProperties::read(path).map_err(|_| NoUrl::UnreadableFile)?.registry_url().ok_or(NoUrl::NotInFile)
        };
        let own = match reader.peek(&format!("{}config", url_key.trim_end_matches("url"))).map(|node| &node.kind) {
            Some(NodeKind::Text(path)) => Some(PathBuf::from(path.trim())),
            _ => None,
        };
        match (own, reader.defaults.registry.clone()) {
            (Some(own), hosts) => url_in(&own).or_else(|why| hosts.ok_or(why)),
            (None, Some(hosts)) => Ok(hosts),
            (None, None) => url_in(reader.defaults.config.as_ref().ok_or(NoUrl::NotGiven)?),
        }
    }
}

impl Setting for ConfigFile {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let own = Option::<PathBuf>::read(reader, key, default)?;
        let properties = own.as_deref().or(reader.defaults.config.as_deref()).map(ClientProperties::read).transpose();
        let properties = properties.map_err(|error| reader.fault(key, error)).ok()?;
        let has_own_url = reader.peek(&format!("{}url", key.trim_end_matches("config"))).is_some();
        Some(Self { properties, is_default: own.is_none(), has_own_url })
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        Option::<PathBuf>::describe(parameter, parameters);
    }
}

impl StoreSettings {
    /// The stores that it names.
    pub fn stores(&self) -> Stores {
        let store = |setting, path: &Option<PathBuf>, password: &Option<Secret>| {
            path.as_ref().map(|path| Store { password: password.clone(), ..Store::file(setting, path) })
        };
        let trust = store("tls.truststore.path", &self.truststore, &self.truststore_password);
        let key = store("tls.keystore.path", &self.keystore, &self.keystore_password);
        Stores { trust, certificate: key.clone(), key, ..Stores::default() }
    }
}
