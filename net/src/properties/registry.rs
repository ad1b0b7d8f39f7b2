//! What a connection file says about a schema registry, in the keys of Confluent's Java and Python clients.

use super::entries::Entries;
use super::{Sasl, stores};
use crate::{Result, Secret, Stores};

const PREFIX: &str = "schema.registry.";
const HARMLESS: [&str; 3] =
    ["bearer.auth.cache.expiry.buffer.seconds", "bearer.auth.scope.claim.name", "bearer.auth.sub.claim.name"];
/// The login and TLS of Apicurio's serializers, in versions 2 and 3.
const APICURIO_SECURITY: [&str; 4] =
    ["apicurio.auth.", "apicurio.registry.auth.", "apicurio.registry.request.ssl.", "apicurio.registry.tls."];

/// How to log in to a registry.
#[derive(Clone, Debug, Default)]
pub struct RegistryProperties {
    /// The user or API key for basic authentication.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A fixed bearer token.
    pub token: Option<Secret>,
    /// Where OAuth client credentials are exchanged for a token.
    pub token_url: Option<Secret>,
    /// The OAuth client.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// Confluent Cloud's ID of the registry.
    pub cluster: Option<String>,
    /// Confluent Cloud's identity pool.
    pub identity_pool: Option<String>,
    /// The certificates and the key for TLS.
    pub stores: Stores,
}

impl RegistryProperties {
    pub(super) fn read(all: &Entries) -> Result<Self> {
        all.refuse(&APICURIO_SECURITY)?;
        let mut bare = all.clone();
        let mut prefixed = bare.take_below(PREFIX);
        let mut properties = Self::default();
        // The bare `ssl.*` keys are Kafka's, unless the file is a registry client's alone.
        let is_alone =
            prefixed.get("url").is_none() && bare.get("url").is_some() && bare.get("bootstrap.servers").is_none();
        let tls = if is_alone { &mut bare } else { &mut prefixed };
        properties.stores = stores::take(tls)?;
        tls.refuse(&["ssl.", "enable.ssl."])?;

        let mut entries = prefixed.or(bare);
        if let Some(key) = entries.find(&["proxy"]) {
            return Err(entries.fault(key, "is not supported; name the proxy in HTTPS_PROXY"));
        }
        let kafka = || Sasl::take(&mut all.clone());
        properties.take_bearer(&mut entries, kafka)?;
        let source = entries.choice(&["basic.auth.credentials.source"], &["USER_INFO", "URL", "SASL_INHERIT"])?;
        match (source, entries.secret(&["basic.auth.user.info"])?) {
            (Some("SASL_INHERIT"), _) => {
                Sasl { username: properties.username, password: properties.password, .. } = kafka()?
            }
            (None | Some("USER_INFO"), Some(both)) => {
                let both = both.expose().split_once(':');
                let (username, password) =
                    both.ok_or_else(|| entries.fault("basic.auth.user.info", "must be `USER:PASSWORD`"))?;
                (properties.username, properties.password) = (Some(username.into()), Some(password.into()));
            }
            _ => {}
        }
        entries.pass_over(&HARMLESS);
        entries.refuse(&["basic.auth.", "bearer.auth."])?;
        Ok(properties)
    }

    fn take_bearer(&mut self, entries: &mut Entries, kafka: impl Fn() -> Result<Sasl>) -> Result<()> {
        let sources = ["STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"];
        let source = entries.choice(&["bearer.auth.credentials.source"], &sources)?;
        let mut login = Sasl {
            token: entries.secret(&["bearer.auth.token"])?,
            token_url: entries.secret(&["bearer.auth.issuer.endpoint.url"])?,
            client_id: entries.text(&["bearer.auth.client.id"])?,
            client_secret: entries.secret(&["bearer.auth.client.secret"])?,
            scope: entries.text(&["bearer.auth.scope"])?,
            ..Sasl::default()
        };
        if source == Some("SASL_OAUTHBEARER_INHERIT") {
            login = login.or(kafka()?);
        }
        let pool = login.extensions.iter().find(|(name, _)| name == "identityPoolId").map(|(_, pool)| pool.clone());
        self.cluster = entries.text(&["bearer.auth.logical.cluster"])?;
        self.identity_pool = entries.text(&["bearer.auth.identity.pool.id"])?.or(pool);
        if source == Some("STATIC_TOKEN") || (source.is_none() && login.token.is_some()) {
            self.token = login.token;
        } else {
            (self.token_url, self.scope) = (login.token_url, login.scope);
            (self.client_id, self.client_secret) = (login.client_id, login.client_secret);
        }
        Ok(())
    }
}

/// A bare `url` is Python's spelling, but in other files it may be a database's.
pub(super) fn url(entries: &Entries) -> Option<Secret> {
    let bare = || entries.get("url").filter(|url| url.to_ascii_lowercase().starts_with("http"));
    entries.get("schema.registry.url").filter(|url| !url.is_empty()).or_else(bare).map(Secret::from)
}
