//! How to reach a cluster: the settings that the source and the destination share.

use std::fmt::Display;
use std::fs;
use std::time::Duration;

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use schemaduct_sdk::settings::{Check, NonEmpty, Secret};
use schemaduct_sdk::{Error, choice, settings};

choice! {
    /// How a user and password are sent.
    pub enum SaslMechanism {
        /// As they are.
        Plain = "PLAIN",
        /// As a SCRAM proof with SHA-256.
        ScramSha256 = "SCRAM-SHA-256",
        /// As a SCRAM proof with SHA-512.
        ScramSha512 = "SCRAM-SHA-512",
    }
}

settings! {
    /// How to reach a Kafka cluster.
    #[derive(Clone, Debug)]
    pub struct KafkaConnection {
        /// The brokers to ask for the rest of the cluster, as `host:port` with commas between.
        pub servers: NonEmpty<String> => "servers",
        /// The name by which brokers know this client in their logs and quotas.
        pub client_id: String => "clientID" = "schemaduct",
        /// Whether to connect with TLS. The default is to do so if any other TLS setting is given.
        pub tls: Option<bool> => "tls.enabled",
        /// The certificates that brokers must be signed by, as PEM text or a file. The default is the host's roots.
        pub ca_cert: Option<Secret> => "caCert",
        /// This client's certificate, as PEM text or a file.
        pub client_cert: Option<Secret> => "clientCert",
        /// The private key of `clientCert`, as PEM text or a file.
        pub client_key: Option<Secret> => "clientKey",
        /// Accepts any certificate, so that anyone on the way can pass for a broker.
        pub insecure_skip_verify: bool => "insecureSkipVerify" = "false",
        /// How to log in. `PLAIN` without TLS shows the password to the network.
        pub sasl_mechanism: Option<SaslMechanism> => "saslMechanism",
        /// Who logs in.
        pub sasl_username: Option<String> => "saslUsername",
        /// The password of `saslUsername`.
        pub sasl_password: Option<Secret> => "saslPassword",
    }

    fn check(&self, check: &mut Check) {
        if self.servers.iter().any(|server| server.contains(['/', '@', ' '])) {
            check.fault("servers", "expected `host:port` with commas between, and no scheme or user");
        }
        let tls = [("clientCert", self.client_cert.is_some()), ("clientKey", self.client_key.is_some())];
        let sasl = [
            ("saslMechanism", self.sasl_mechanism.is_some()),
            ("saslUsername", self.sasl_username.is_some()),
            ("saslPassword", self.sasl_password.is_some()),
        ];
        for group in [&tls[..], &sasl] {
            let Some((given, _)) = group.iter().find(|(_, is_given)| *is_given) else { continue };
            for (key, _) in group.iter().filter(|(_, is_given)| !is_given) {
                check.fault(key, format_args!("is needed with `{given}`"));
            }
        }
    }
}

impl KafkaConnection {
    /// The servers, with one spelling for those that differ only in case, default port or name of the loopback.
    pub(super) fn addresses(&self) -> Vec<String> {
        let address = |server: &String| {
            let server = server.to_ascii_lowercase();
            match server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((&server, "9092")) {
                ("127.0.0.1" | "[::1]", port) => format!("localhost:{port}"),
                (host, port) => format!("{host}:{port}"),
            }
        };
        self.servers.iter().map(address).collect()
    }

    /// The error for a cluster that has been waited for in vain.
    pub(super) fn unanswered(&self, waited: Duration) -> Error {
        let servers = self.servers.join(",");
        Error::failed(format_args!(
            "Kafka at {} has not answered within {waited:?}; if it is up, check `tls.enabled` and `saslMechanism`",
            servers.escape_debug()
        ))
    }

    /// A consumer or producer with librdkafka's `properties`. It connects in the background.
    pub(super) fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        properties: &[(&str, &str)],
        context: C,
    ) -> Result<T, Error> {
        let mut config = ClientConfig::new();
        config
            // There are debug lines only where `properties` ask for them, and `Health` logs none.
            .set_log_level(RDKafkaLogLevel::Debug)
            .set("bootstrap.servers", self.servers.join(","))
            .set("client.id", &self.client_id)
            .set("reconnect.backoff.max.ms", "2000")
            // How long a topic may take to appear before it counts as missing.
            .set("topic.metadata.propagation.max.ms", "5000")
            .set("socket.keepalive.enable", "true");
        self.secure(&mut config)?;
        for &(name, value) in properties {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(|error| match error {
            // Its own message would show the value, which may be a secret.
            KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason) => Error::config(reason),
            other => Error::config(other),
        })
    }

    fn secure(&self, config: &mut ClientConfig) -> Result<(), Error> {
        let pems = [
            ("caCert", "ssl.ca.pem", &self.ca_cert),
            ("clientCert", "ssl.certificate.pem", &self.client_cert),
            ("clientKey", "ssl.key.pem", &self.client_key),
        ];
        let has_tls = self.tls.unwrap_or(self.insecure_skip_verify || pems.iter().any(|(.., pem)| pem.is_some()));
        if has_tls {
            for (key, property, given) in pems {
                if let Some(given) = given {
                    config.set(property, pem(key, given.expose())?);
                }
            }
            if self.ca_cert.is_none() {
                // The OpenSSL that is built in does not know where this host keeps its roots.
                config.set("ssl.ca.location", "probe");
            }
            if self.insecure_skip_verify {
                config.set("enable.ssl.certificate.verification", "false");
                config.set("ssl.endpoint.identification.algorithm", "none");
            }
        }
        if let (Some(mechanism), Some(user), Some(password)) =
            (self.sasl_mechanism, &self.sasl_username, &self.sasl_password)
        {
            config.set("security.protocol", if has_tls { "sasl_ssl" } else { "sasl_plaintext" });
            config.set("sasl.mechanism", mechanism.name());
            config.set("sasl.username", user).set("sasl.password", password.expose());
        } else if has_tls {
            config.set("security.protocol", "ssl");
        }
        Ok(())
    }
}

/// The error does not repeat the setting, which may be a key in some other form.
fn pem(key: &str, setting: &str) -> Result<String, Error> {
    if setting.contains("-----BEGIN ") {
        return Ok(setting.into());
    }
    let fault = |why: &dyn Display| Error::config(format_args!("`{key}` is neither PEM text nor a PEM file: {why}"));
    let bytes = fs::read(setting).map_err(|why| fault(&why))?;
    schemaduct_sdk::decode_text(&bytes).map(Into::into).map_err(|why| fault(&why))
}
