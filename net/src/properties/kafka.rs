//! What a connection file says about Kafka.

use super::entries::Entries;
use super::jaas::{self, Jaas, class_name};
use super::stores;
use crate::{Result, Secret, Store, Stores};

const SECURITY: [&str; 6] = ["security.", "ssl.", "sasl.", "https.", "enable.ssl.", "enable.sasl."];
/// librdkafka honours these itself.
const TLS_PROPERTIES: [&str; 5] =
    ["ssl.cipher.suites", "ssl.crl.location", "ssl.curves.list", "ssl.providers", "ssl.sigalgs.list"];
/// They time a login, concern a broker, or concern Kerberos, which is refused where it is chosen.
const HARMLESS: [&str; 14] = [
    "sasl.enabled.mechanisms",
    "sasl.kerberos.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.mechanism.",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "security.inter.broker.protocol",
];
const HARMLESS_OPTIONS: [&str; 7] =
    ["awsDebugCreds", "awsMaxBackOffTimeMs", "awsMaxRetries", "awsStsRegion", "debug", "serviceName", "user_"];
const CLASS_KEYS: [&str; 3] =
    ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class", "sasl.oauthbearer.jwt.retriever.class"];
/// Kafka's, Strimzi's and AWS's, whose work is done here.
const CLASSES: [&str; 6] = [
    "OAuthBearerLoginCallbackHandler",
    "ClientCredentialsJwtRetriever",
    "DefaultJwtRetriever",
    "JaasClientOauthLoginCallbackHandler",
    "IAMClientCallbackHandler",
    "IAMOAuthBearerLoginCallbackHandler",
];

/// How to reach a Kafka cluster.
#[derive(Clone, Debug, Default)]
pub struct KafkaProperties {
    /// The brokers to ask first.
    pub servers: Vec<String>,
    /// The name by which brokers know the client.
    pub client_id: Option<String>,
    /// Whether to connect with TLS.
    pub tls: bool,
    /// The certificates and the key for TLS.
    pub stores: Stores,
    /// Whether any certificate is accepted.
    pub skips_verification: bool,
    /// How to log in.
    pub sasl: Sasl,
    /// The keys of librdkafka's that restrict TLS, such as `ssl.cipher.suites`. They must be applied.
    pub tls_properties: Vec<(String, Secret)>,
    /// The keys that have no bearing on security. Those that librdkafka knows may be applied.
    pub others: Vec<(String, Secret)>,
}

/// A login to Kafka. Its mechanism decides which other fields count.
#[derive(Clone, Debug, Default)]
pub struct Sasl {
    /// `None` for no login.
    pub mechanism: Option<SaslMechanism>,
    /// Who logs in with a password.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A fixed OAuth token.
    pub token: Option<Secret>,
    /// Where OAuth client credentials are exchanged for a token.
    pub token_url: Option<Secret>,
    /// The certificates that the server of `token_url` must be signed by.
    pub token_trust: Option<Store>,
    /// The OAuth client.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// The names and values that a broker is sent beside a token.
    pub extensions: Vec<(String, String)>,
    /// The AWS profile.
    pub aws_profile: Option<String>,
    /// The ARN of an IAM role to assume.
    pub aws_role: Option<String>,
    /// The name of that role's session.
    pub aws_session_name: Option<String>,
    /// The external ID that the role asks for.
    pub aws_external_id: Option<Secret>,
}

/// How a client proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaslMechanism {
    /// With a user and password as they are.
    Plain,
    /// With a SCRAM proof with SHA-256.
    ScramSha256,
    /// With a SCRAM proof with SHA-512.
    ScramSha512,
    /// With an OAuth token.
    OAuthBearer,
    /// With a token that is signed by AWS credentials.
    AwsMskIam,
}

impl SaslMechanism {
    /// Kafka's names for the mechanisms, in the order of their declaration.
    pub const NAMES: [&str; 5] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"];

    /// The mechanism that has one of the [`NAMES`](Self::NAMES).
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Plain, Self::ScramSha256, Self::ScramSha512, Self::OAuthBearer, Self::AwsMskIam];
        all.into_iter().find(|mechanism| mechanism.name() == name)
    }

    /// Kafka's name for it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl KafkaProperties {
    pub(super) fn read(mut entries: Entries) -> Result<Self> {
        let protocol = entries.choice(&["security.protocol"], &["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"])?;
        if let (None, Some(key)) = (protocol, entries.find(&["sasl.jaas.config", "sasl.password"])) {
            return Err(entries.fault(key, "needs `security.protocol`: SASL_SSL or SASL_PLAINTEXT"));
        }
        // A Connect worker's file or Spring's has its keys below a prefix. Passing them over would connect in the clear.
        let asks_for_security = |(key, value): &(&str, &str)| {
            let value = value.to_ascii_uppercase();
            key.to_ascii_lowercase().ends_with("security.protocol") && (value.contains("SSL") || value.contains("SASL"))
        };
        if let (None, Some((key, _))) = (protocol, entries.iter().find(asks_for_security)) {
            let why =
                "is not read; write `security.protocol` and the keys that go with it in lower case, with no prefix";
            return Err(entries.fault(key, why));
        }
        let protocol = protocol.unwrap_or_default();
        let (servers, client_id) = (servers(&mut entries), entries.text(&["client.id"])?);
        let mut properties = Self { servers, client_id, tls: protocol.ends_with("SSL"), ..Self::default() };
        entries.pass_over(&HARMLESS);
        // As in Kafka's own clients, the protocol decides which keys count.
        if protocol.starts_with("SASL") {
            properties.sasl = Sasl::take(&mut entries)?;
        } else {
            entries.pass_over(&["sasl.", "enable.sasl.", "https."]);
        }
        if properties.tls {
            properties.stores = stores::take(&mut entries)?;
            let verifies = entries.choice(&["enable.ssl.certificate.verification"], &["true", "false"])?;
            properties.skips_verification = verifies == Some("false");
            for key in TLS_PROPERTIES {
                properties.tls_properties.extend(entries.secret(&[key])?.map(|value| (key.into(), value)));
            }
        } else {
            entries.pass_over(&["ssl.", "enable.ssl."]);
        }
        entries.refuse(&SECURITY)?;
        Ok(Self { others: entries.into_pairs(), ..properties })
    }
}

impl Sasl {
    /// Reads extensions that are written as `NAME=VALUE` with commas between.
    pub fn parse_extensions(text: &str) -> Result<Vec<(String, String)>, &'static str> {
        let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('='));
        let pairs = pairs.map(|pair| pair.map(|(name, value)| (name.trim().into(), value.trim().into())));
        pairs.collect::<Option<_>>().ok_or("must be `NAME=VALUE` with commas between")
    }

    pub(super) fn take(entries: &mut Entries) -> Result<Self> {
        let spellings = ["sasl.mechanism", "sasl.mechanisms"];
        let mut names = spellings.iter().filter_map(|key| entries.get(key));
        if names.all(|name| name.is_empty() || name.eq_ignore_ascii_case("GSSAPI")) {
            let others = SaslMechanism::NAMES.join(", ");
            return Err(entries.fault(
                spellings[0],
                format_args!("is GSSAPI or missing, and Kerberos is not supported; use one of {others}"),
            ));
        }
        let mut mechanism = entries.choice(&spellings, &SaslMechanism::NAMES)?.and_then(SaslMechanism::named);
        for key in CLASS_KEYS {
            match entries.text(&[key])?.as_deref().map(class_name) {
                Some(class) if !CLASSES.contains(&class) => {
                    return Err(entries.fault(key, "names a class that only Java can run"));
                }
                Some(class) if class.starts_with("IAM") => mechanism = Some(SaslMechanism::AwsMskIam),
                _ => {}
            }
        }
        entries.choice(&["sasl.oauthbearer.method"], &["default", "oidc"])?;
        entries.choice(&["sasl.oauthbearer.grant.type"], &["client_credentials"])?;
        let extensions = Self::parse_extensions(&entries.text(&["sasl.oauthbearer.extensions"])?.unwrap_or_default());
        let own = Self {
            mechanism,
            username: entries.text(&["sasl.username"])?,
            password: entries.secret(&["sasl.password"])?,
            token_url: entries.secret(&["sasl.oauthbearer.token.endpoint.url"])?,
            token_trust: stores::store(entries, &["https.ca.pem", "https.ca.location"], None)?,
            client_id: entries
                .text(&["sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"])?,
            client_secret: entries
                .secret(&["sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"])?,
            scope: entries.text(&["sasl.oauthbearer.scope"])?,
            extensions: extensions.map_err(|fault| entries.fault("sasl.oauthbearer.extensions", fault))?,
            ..Self::default()
        };
        match entries.secret(&["sasl.jaas.config"])? {
            Some(text) => Ok(own.or(Self::from_jaas(Jaas::parse(text.expose())?)?)),
            None => Ok(own),
        }
    }

    /// This login, with the fields of `other` that it lacks.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            mechanism: self.mechanism.or(other.mechanism),
            username: self.username.or(other.username),
            password: self.password.or(other.password),
            token: self.token.or(other.token),
            token_url: self.token_url.or(other.token_url),
            token_trust: self.token_trust.or(other.token_trust),
            client_id: self.client_id.or(other.client_id),
            client_secret: self.client_secret.or(other.client_secret),
            scope: self.scope.or(other.scope),
            extensions: if self.extensions.is_empty() { other.extensions } else { self.extensions },
            aws_profile: self.aws_profile.or(other.aws_profile),
            aws_role: self.aws_role.or(other.aws_role),
            aws_session_name: self.aws_session_name.or(other.aws_session_name),
            aws_external_id: self.aws_external_id.or(other.aws_external_id),
        }
    }

    /// The options that begin with `oauth.` are Strimzi's.
    fn from_jaas(Jaas { module, mut options }: Jaas) -> Result<Self> {
        if !["PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule", "IAMLoginModule"].contains(&&*module) {
            return Err(jaas::fault(
                "must name PlainLoginModule, ScramLoginModule, OAuthBearerLoginModule or IAMLoginModule",
            ));
        }
        options.pass_over(&HARMLESS_OPTIONS);
        options.pass_over(&["ssl.protocol", "ssl.truststore.type", "oauth.ssl.truststore.type"]);
        let extensions = ["extension_", "oauth.sasl.extension."].map(|prefix| options.take_below(prefix).into_pairs());
        let trust_password = options.secret(&["ssl.truststore.password", "oauth.ssl.truststore.password"])?;
        let trust_keys = ["ssl.truststore.certificates", "ssl.truststore.location", "oauth.ssl.truststore.location"];
        let sasl = Self {
            mechanism: None,
            username: options.text(&["username"])?,
            password: options.secret(&["password"])?,
            token: options.secret(&["oauth.access.token"])?,
            token_url: options.secret(&["oauth.token.endpoint.uri"])?,
            token_trust: stores::store(&mut options, &trust_keys, trust_password)?,
            client_id: options.text(&["clientId", "oauth.client.id"])?,
            client_secret: options.secret(&["clientSecret", "oauth.client.secret"])?,
            scope: options.text(&["scope", "oauth.scope"])?,
            extensions: extensions.into_iter().flatten().map(|(name, value)| (name, value.expose().into())).collect(),
            aws_profile: options.text(&["awsProfileName"])?,
            aws_role: options.text(&["awsRoleArn"])?,
            aws_session_name: options.text(&["awsRoleSessionName"])?,
            aws_external_id: options.secret(&["awsRoleExternalId"])?,
        };
        // Any other name may be the rest of a password that lacks its quotes.
        if let Some(name) = options.find(&["aws", "oauth.", "ssl.", "tokenauth", "unsecured"]) {
            return Err(options.fault(name, "is an option of `sasl.jaas.config` that is not supported"));
        }
        if options.find(&[""]).is_some() {
            return Err(jaas::fault(
                "has an option that is not known; check the letter case of the names, and the quotes",
            ));
        }
        Ok(sasl)
    }
}

/// Java also takes a listener's name before a host, as in `SASL_SSL://host:9092`.
pub(super) fn servers(entries: &mut Entries) -> Vec<String> {
    let spellings = ["bootstrap.servers", "metadata.broker.list"];
    let list = spellings.iter().find_map(|key| entries.get(key)).unwrap_or_default();
    let servers = list.split([',', ' ']).filter_map(|server| server.rsplit("://").next());
    let servers = servers.filter(|server| !server.is_empty()).map(String::from).collect();
    entries.pass_over(&spellings);
    servers
}
