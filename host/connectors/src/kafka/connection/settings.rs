//! The settings of a connection as users write them, and how `config` completes them.

use schemaduct_net::http::Endpoint;
use schemaduct_net::properties::{KafkaProperties, Sasl, SaslMechanism};
use schemaduct_net::{Store, Stores};
use schemaduct_sdk::settings;
use schemaduct_sdk::settings::{Check, ConfigFile, Scalar, Secret, StoreSettings, Validation, unknown_name};

use super::properties::{self, Properties};
use super::{KafkaConnection, addresses};

settings! {
    #[derive(Clone, Debug)]
    pub(super) struct ConnectionSettings {
        /// The brokers to ask for the rest of the cluster, as `host:port` with commas between. It is required unless
        /// `config` names them.
        servers: Vec<String> => "servers",
        /// A Java `client.properties` or a kcat file, from which the brokers, TLS and the login are taken where no
        /// other setting gives them. By default the `-F` flag, then the variable `SCHEMADUCT_CONFIG`.
        config: ConfigFile => "config",
        /// The name by which brokers know this client in their logs and quotas. The default is `schemaduct`.
        client_id: Option<String> => "clientID",
        /// Whether to connect with TLS. The default is to do so if any other TLS setting is given, and for MSK's IAM.
        tls: Option<bool> => "tls.enabled",
        /// The certificates that brokers must be signed by, as PEM text or a file. The default is the host's roots.
        ca_cert: Option<Secret> => "caCert",
        /// This client's certificate, as PEM text or a file.
        client_cert: Option<Secret> => "clientCert",
        /// The private key of `clientCert`, as PEM text or a file.
        client_key: Option<Secret> => "clientKey",
        /// The password of an encrypted `clientKey`, or of a key that has its own in a JKS key store.
        client_key_password: Option<Secret> => "clientKeyPassword",
        stores: StoreSettings => "tls",
        /// Accepts any certificate, so that anyone on the way can pass for a broker. The default is not to.
        insecure_skip_verify: Option<bool> => "insecureSkipVerify",
        /// How to log in. `PLAIN` and `OAUTHBEARER` without TLS show the password or the token to the network.
        mechanism: Option<Mechanism> => "saslMechanism",
        /// Who logs in with `PLAIN` or SCRAM.
        username: Option<String> => "saslUsername",
        /// The password of `saslUsername`.
        password: Option<Secret> => "saslPassword",
        /// For `OAUTHBEARER`: where client credentials are exchanged for a token, which is renewed before it expires.
        token_url: Option<Secret> => "oauth.tokenUrl",
        /// The OAuth client.
        oauth_client_id: Option<String> => "oauth.clientId",
        /// That client's secret.
        oauth_client_secret: Option<Secret> => "oauth.clientSecret",
        /// The OAuth scopes to ask for, separated by spaces.
        scope: Option<String> => "oauth.scope",
        /// The certificates that the server of `oauth.tokenUrl` must be signed by, as PEM text or a file.
        token_ca_cert: Option<Secret> => "oauth.caCert",
        /// A fixed token, in place of `oauth.tokenUrl`.
        token: Option<Secret> => "oauth.token",
        /// What brokers are sent beside the token, as `NAME=VALUE` with commas between. Confluent Cloud needs
        /// `logicalCluster` and `identityPoolId`.
        extensions: Option<Extensions> => "oauth.extensions",
        /// For `AWS_MSK_IAM`: the cluster's region. The default is the one in the brokers' names, and then AWS's own.
        aws_region: Option<String> => "aws.region",
        /// The AWS profile to take credentials from. By default they are found as AWS's own tools find them.
        aws_profile: Option<String> => "aws.profile",
        /// The ARN of an IAM role to assume with those credentials.
        aws_role: Option<String> => "aws.roleArn",
        /// The external ID that the role asks for.
        aws_external_id: Option<Secret> => "aws.externalId",
        /// Any property of librdkafka by its name, such as `properties.client.rack`, except those that delivery rests on.
        properties: Properties => "properties",
    }

    fn check(&self, check: &mut Check) {
        match (&self.client_cert, &self.client_key) {
            (Some(_), None) => check.fault("clientKey", "is needed with `clientCert`"),
            (None, Some(_)) => check.fault("clientCert", "is needed with `clientKey`"),
            (Some(_), _) if self.stores.keystore.is_some() => check.fault("clientCert", "contradicts `tls.keystore.path`"),
            _ => {}
        }
        if self.ca_cert.is_some() && self.stores.truststore.is_some() {
            check.fault("caCert", "contradicts `tls.truststore.path`");
        }
        if self.token.is_some() && self.token_url.is_some() {
            check.fault("oauth.token", "contradicts `oauth.tokenUrl`");
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Mechanism(SaslMechanism);

#[derive(Clone, Debug)]
struct Extensions(Vec<(String, String)>);

/// Keys, and what is wrong with each.
type Faults = Vec<(&'static str, String)>;

impl Scalar for Mechanism {
    const RULE: Option<Validation> = Some(Validation::Inclusion(&SaslMechanism::NAMES));

    fn parse(text: &str) -> Result<Self, String> {
        SaslMechanism::named(text).map(Self).ok_or_else(|| unknown_name("value", text, SaslMechanism::NAMES))
    }
}

impl Scalar for Extensions {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(Sasl::parse_extensions(text)?))
    }
}

impl ConnectionSettings {
    pub(super) fn resolve(self) -> Result<KafkaConnection, Faults> {
        let (own_sasl, own_stores) = (self.sasl(), self.stores());
        let (mut file, warning) = self.file().map_err(|error| vec![("config", error.message)])?;
        if self.token_url.as_ref().is_some_and(|url| Some(url) != file.sasl.token_url.as_ref()) {
            // The file's secret is for the file's issuer.
            (file.sasl.client_secret, file.sasl.token) = (None, None);
        }
        let sasl = own_sasl.clone().or(file.sasl);
        let implies_tls = own_stores != Stores::default()
            || self.insecure_skip_verify == Some(true)
            || own_sasl.mechanism == Some(SaslMechanism::AwsMskIam);
        let cluster = KafkaProperties {
            servers: if self.servers.is_empty() { file.servers } else { self.servers },
            client_id: self.client_id.or(file.client_id),
            tls: self.tls.unwrap_or(file.tls || implies_tls),
            stores: own_stores.or(file.stores),
            skips_verification: self.insecure_skip_verify.unwrap_or(file.skips_verification),
            sasl,
            tls_properties: file.tls_properties,
            others: properties::from_file(file.others).chain(self.properties.0).collect(),
        };
        let mut faults = login_faults(&own_sasl, &cluster.sasl);
        if cluster.servers.is_empty() {
            faults.push(("servers", "is required, or else `bootstrap.servers` in `config`".into()));
        }
        if cluster.servers.iter().any(|server| server.contains(['/', '@', ' '])) {
            faults.push(("servers", "expected `host:port` with commas between, and no scheme or user".into()));
        }
        if faults.is_empty() {
            Ok(KafkaConnection { cluster, aws_region: self.aws_region, warning })
        } else {
            Err(faults)
        }
    }

    /// What `config` has for these servers, and a warning if that is less than the user may expect.
    fn file(&self) -> schemaduct_net::Result<(KafkaProperties, Option<&'static str>)> {
        let Some(all) = self.config.properties() else { return Ok(Default::default()) };
        let named = addresses(&all.kafka_servers());
        if self.config.for_servers(&named, &addresses(&self.servers)).is_some() {
            return Ok((all.kafka()?, None));
        }
        let file = all.kafka().unwrap_or_default();
        let has_credentials = file.sasl.mechanism.is_some() || file.stores.key.is_some();
        if self.config.is_default() {
            let warning = "the default `config` names no `bootstrap.servers`, so its login is sent to none";
            return Ok((KafkaProperties::default(), (has_credentials && named.is_empty()).then_some(warning)));
        }
        let warning = has_credentials.then_some("`config` names other brokers, so its login is not sent to these");
        // A login that is given beside the file must not lose the file's encryption.
        let keeps_tls = file.tls && self.mechanism.is_some();
        let stores = Stores { trust: file.stores.trust.filter(|_| keeps_tls), ..Stores::default() };
        Ok((KafkaProperties { tls: keeps_tls, stores, ..KafkaProperties::default() }, warning))
    }

    fn stores(&self) -> Stores {
        let stores = self.stores.stores();
        Stores {
            trust: pem("caCert", &self.ca_cert).or(stores.trust),
            certificate: pem("clientCert", &self.client_cert).or(stores.certificate),
            key: pem("clientKey", &self.client_key).or(stores.key),
            key_password: self.client_key_password.clone(),
            ..Stores::default()
        }
    }

    fn sasl(&self) -> Sasl {
        let own = self.clone();
        Sasl {
            mechanism: own.mechanism.map(|mechanism| mechanism.0),
            username: own.username,
            password: own.password,
            token: own.token,
            token_url: own.token_url,
            token_trust: pem("oauth.caCert", &own.token_ca_cert),
            client_id: own.oauth_client_id,
            client_secret: own.oauth_client_secret,
            scope: own.scope,
            extensions: own.extensions.map(|extensions| extensions.0).unwrap_or_default(),
            aws_profile: own.aws_profile,
            aws_role: own.aws_role,
            aws_session_name: None,
            aws_external_id: own.aws_external_id,
        }
    }
}

fn pem(setting: &'static str, given: &Option<Secret>) -> Option<Store> {
    given.clone().map(|text| Store::text_or_file(setting, text))
}

/// What the `whole` login lacks, and which of the user's `own` settings it would ignore.
fn login_faults(own: &Sasl, whole: &Sasl) -> Faults {
    let password =
        |sasl: &Sasl| vec![("saslUsername", sasl.username.is_some()), ("saslPassword", sasl.password.is_some())];
    let client = |sasl: &Sasl| {
        vec![
            ("oauth.tokenUrl", sasl.token_url.is_some()),
            ("oauth.clientId", sasl.client_id.is_some()),
            ("oauth.clientSecret", sasl.client_secret.is_some()),
        ]
    };
    let oauth =
        [client(own), vec![("oauth.token", own.token.is_some()), ("oauth.extensions", !own.extensions.is_empty())]]
            .concat();
    let aws = vec![("aws.profile", own.aws_profile.is_some()), ("aws.roleArn", own.aws_role.is_some())];
    let (needed, unused) = match whole.mechanism {
        None => (vec![], [password(own), oauth, aws].concat()),
        Some(SaslMechanism::OAuthBearer) => {
            (if whole.token.is_some() { vec![] } else { client(whole) }, [password(own), aws].concat())
        }
        Some(SaslMechanism::AwsMskIam) => (vec![], [password(own), oauth].concat()),
        Some(_) => (password(whole), [oauth, aws].concat()),
    };
    let mut unused = unused.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| key);
    let Some(name) = whole.mechanism.map(SaslMechanism::name) else {
        return Vec::from_iter(unused.next().map(|key| ("saslMechanism", format!("is needed with `{key}`"))));
    };
    let missing = needed.into_iter().filter(|(_, is_given)| !is_given);
    let mut faults: Faults = missing.map(|(key, _)| (key, format!("is needed to log in with {name}"))).collect();
    faults.extend(unused.map(|key| (key, format!("is not used to log in with {name}"))));
    match whole.token_url.as_ref().map(|url| Endpoint::parse(url.expose())) {
        Some(Err(fault)) => faults.push(("oauth.tokenUrl", fault.into())),
        Some(Ok(Endpoint { credentials: Some(_), .. })) => {
            faults.push(("oauth.tokenUrl", "must not hold credentials: use `oauth.clientId`".into()));
        }
        _ => {}
    }
    if whole.mechanism == Some(SaslMechanism::OAuthBearer) && !whole.extensions.is_empty() {
        let is_valid = |(name, value): &(String, String)| {
            let has_letters = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic());
            has_letters && name != "auth" && value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        };
        if whole.token.is_some() {
            faults.push(("oauth.extensions", "need `oauth.tokenUrl`, and cannot be sent with a fixed token".into()));
        } else if !whole.extensions.iter().all(is_valid) {
            faults.push(("oauth.extensions", "a name must be letters other than `auth`, and a value ASCII".into()));
        }
    }
    faults
}
