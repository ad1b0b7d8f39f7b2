//! How to reach a cluster: the settings that the source and the destination share, and the clients that they make.

mod properties;
mod settings;
mod tokens;

use std::time::Duration;

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use schemaduct_net::properties::KafkaProperties;
pub use schemaduct_net::properties::SaslMechanism;
use schemaduct_net::{Secret, StoreLocation};
use schemaduct_sdk::settings::{Parameter, Reader, Setting};
use schemaduct_sdk::{Error, Settings};

use self::settings::ConnectionSettings;
pub(super) use self::tokens::Tokens;
use super::health::Health;

/// How to reach a Kafka cluster: the settings that were given, completed from `config`.
#[derive(Clone, Debug)]
pub struct KafkaConnection {
    cluster: KafkaProperties,
    aws_region: Option<String>,
    /// Why `config` is not used, where that may surprise.
    warning: Option<&'static str>,
}

/// What hears from a client.
pub(super) trait KafkaContext: ClientContext {
    fn health(&self) -> &Health;
}

impl Settings for KafkaConnection {}

impl Setting for KafkaConnection {
    fn read(reader: &mut Reader<'_>, prefix: &str, default: &str) -> Option<Self> {
        let connection = ConnectionSettings::read(reader, prefix, default)?.resolve();
        connection.map_err(|faults| faults.into_iter().for_each(|(key, fault)| reader.fault(key, fault))).ok()
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        ConnectionSettings::describe(parameter, parameters);
    }
}

impl KafkaConnection {
    /// The servers, with one spelling for those that differ only in case, default port or name of the loopback.
    pub fn addresses(&self) -> Vec<String> {
        addresses(&self.cluster.servers)
    }

    /// The error for a cluster that has been waited for in vain.
    pub(super) fn unanswered(&self, waited: Duration) -> Error {
        let servers = self.cluster.servers.join(",");
        Error::failed(format_args!(
            "Kafka at {} has not answered within {waited:?}; if it is up, check `tls.enabled` and `saslMechanism`",
            servers.escape_debug()
        ))
    }

    /// A consumer or producer with librdkafka's `properties`, and then the user's. It connects in the background.
    pub(super) fn client<C: KafkaContext, T: FromClientConfigAndContext<C>>(
        &self,
        properties: &[(&str, &str)],
        context: C,
    ) -> Result<T, Error> {
        let (KafkaProperties { servers, client_id, tls, sasl, others, .. }, health) = (&self.cluster, context.health());
        if let Some(warning) = self.warning {
            tracing::warn!("{}: {warning}", health.id());
        }
        let mut config = ClientConfig::new();
        config
            // There are debug lines only where `properties` ask for them, and `Health` logs none.
            .set_log_level(RDKafkaLogLevel::Debug)
            .set("bootstrap.servers", servers.join(","))
            .set("client.id", client_id.as_deref().unwrap_or("schemaduct"))
            .set("reconnect.backoff.max.ms", "2000")
            // How long a topic may take to appear before it counts as missing.
            .set("topic.metadata.propagation.max.ms", "5000")
            .set("socket.keepalive.enable", "true");
        if *tls {
            self.encrypt(&mut config).map_err(Error::config)?;
        }
        if let Some(mechanism) = sasl.mechanism {
            config.set("security.protocol", if *tls { "sasl_ssl" } else { "sasl_plaintext" });
            if let Some(tokens) = Tokens::open(self).map_err(Error::config)? {
                health.log_in_with(tokens);
                tokens::send_extensions(sasl, &mut config).map_err(Error::config)?;
                config.set("sasl.mechanism", SaslMechanism::OAuthBearer.name());
            } else {
                config.set("sasl.mechanism", mechanism.name());
                config.set("sasl.username", sasl.username.as_deref().unwrap_or_default());
                config.set("sasl.password", sasl.password.as_ref().map_or("", Secret::expose));
            }
        }
        for (name, value) in
            properties.iter().copied().chain(others.iter().map(|(name, value)| (&**name, value.expose())))
        {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(|error| match error {
            // Its own message would show the value, which may be a secret.
            KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason) => Error::config(reason),
            KafkaError::Nul(_) => Error::config("a Kafka setting holds a NUL character"),
            other => Error::config(other),
        })
    }

    fn encrypt(&self, config: &mut ClientConfig) -> schemaduct_net::Result<()> {
        let KafkaProperties { stores, skips_verification, tls_properties, .. } = &self.cluster;
        config.set("security.protocol", "ssl");
        match stores.trust.as_ref().map(|store| (store, &store.location)) {
            // The OpenSSL that is built in does not know where this host keeps its roots.
            None => config.set("ssl.ca.location", "probe"),
            Some((_, StoreLocation::File(path))) if path.is_dir() => {
                config.set("ssl.ca.location", path.to_string_lossy())
            }
            Some((store, _)) => config.set("ssl.ca.pem", store.trusted_pem()?.expose()),
        };
        if let Some((chain, key)) = stores.identity_pem()? {
            config.set("ssl.certificate.pem", chain.expose()).set("ssl.key.pem", key.expose());
            // Without one, OpenSSL would ask at the terminal for the password of an encrypted key.
            config.set("ssl.key.password", stores.password_of_key().map_or("none", Secret::expose));
        }
        if *skips_verification {
            config.set("enable.ssl.certificate.verification", "false");
        }
        if *skips_verification || stores.skips_host_check {
            config.set("ssl.endpoint.identification.algorithm", "none");
        }
        for (name, value) in tls_properties {
            config.set(name, value.expose());
        }
        Ok(())
    }
}

fn addresses(servers: &[String]) -> Vec<String> {
    let address = |server: &String| {
        let server = server.to_ascii_lowercase();
        match server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((&server, "9092")) {
            ("127.0.0.1" | "[::1]", port) => format!("localhost:{port}"),
            (host, port) => format!("{host}:{port}"),
        }
    };
    servers.iter().map(address).collect()
}
