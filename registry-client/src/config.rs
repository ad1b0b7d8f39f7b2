use std::path::{Path, PathBuf};
use std::time::Duration;

use http::HeaderValue;
use schemaduct_net::http::Endpoint;
use schemaduct_net::properties::RegistryProperties;
use schemaduct_net::{Secret, Stores};

#[cfg(feature = "glue")]
use crate::glue::GlueUrl;

/// How to reach a registry. Equal configurations can share one source. Each field starts with its settings key;
/// a setting left empty is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// `url`: `http(s)://[user:password@]host[:port][/prefix]`, comma-separated for failover;
    /// `glue://REGION/REGISTRY`; or `embedded:FILE`. Print it with [`location`](Self::location).
    pub url: Secret,
    /// `auth.basic.username`: the user or API key for basic authentication.
    pub basic_username: Option<String>,
    /// `auth.basic.password`: that user's password, used as written.
    pub basic_password: Option<Secret>,
    /// `auth.bearer.token`: a fixed bearer token.
    pub bearer_token: Option<Secret>,
    /// `auth.oauth.tokenUrl`: where OAuth client credentials are exchanged for a token.
    pub oauth_token_url: Option<Secret>,
    /// `auth.oauth.clientId`: the OAuth client.
    pub oauth_client_id: Option<String>,
    /// `auth.oauth.clientSecret`: that client's secret.
    pub oauth_client_secret: Option<Secret>,
    /// `auth.oauth.scope`: the scopes to ask for, separated by spaces.
    pub oauth_scope: Option<String>,
    /// `auth.confluent.cluster`: Confluent Cloud's `lsrc-` ID, sent as `target-sr-cluster`.
    pub confluent_cluster: Option<String>,
    /// `auth.confluent.identityPool`: Confluent Cloud's pool, sent as `Confluent-Identity-Pool-Id`.
    pub confluent_identity_pool: Option<String>,
    /// `tls.ca.cert`: a PEM file of the certificates to trust, instead of the host's roots.
    pub tls_ca_cert: Option<PathBuf>,
    /// `tls.client.cert`: a PEM file with the client's certificate, then any intermediates.
    pub tls_client_cert: Option<PathBuf>,
    /// `tls.client.key`: a PEM file with its private key: PKCS#1, SEC1, or PKCS#8, plain or encrypted.
    pub tls_client_key: Option<PathBuf>,
    /// `tls.client.keyPassword`: the password of an encrypted key.
    pub tls_client_key_password: Option<Secret>,
    /// `tls.truststore.*` and `tls.keystore.*`, or those of a connection file. The PEM files above come first.
    pub tls_stores: Stores,
    /// `registry.context`: the context of IDs, and of subjects that name none, such as `.dev`.
    pub context: Option<String>,
    /// `registry.timeout`: how long to wait out an outage. By default, for ever.
    pub timeout: Option<Duration>,
    /// `registry.requestTimeout`: how long one request to one URL may take. By default, 30 seconds.
    pub request_timeout: Duration,
    /// `limits.schema`: the longest schema text, in bytes. By default, 8 MiB.
    pub max_schema_size: usize,
    /// `limits.nesting`: the deepest schema that an embedded registry takes. By default, 100 levels.
    pub max_nesting: usize,
}

/// Something wrong with one setting. Prints as the key, then the message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} {message}")]
pub struct ConfigFault {
    /// The settings key.
    pub key: &'static str,
    /// The rest of a sentence that starts with the key, such as `is required with tls.client.cert`.
    pub message: String,
}

impl Config {
    /// The defaults, for the registry at `url`.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self {
            url: url.into(),
            basic_username: None,
            basic_password: None,
            bearer_token: None,
            oauth_token_url: None,
            oauth_client_id: None,
            oauth_client_secret: None,
            oauth_scope: None,
            confluent_cluster: None,
            confluent_identity_pool: None,
            tls_ca_cert: None,
            tls_client_cert: None,
            tls_client_key: None,
            tls_client_key_password: None,
            tls_stores: Stores::default(),
            context: None,
            timeout: None,
            request_timeout: Duration::from_secs(30),
            max_schema_size: 8 << 20,
            max_nesting: 100,
        }
    }

    /// The file of an `embedded:FILE` URL, which the caller opens itself.
    pub fn embedded(&self) -> Option<&Path> {
        self.url.expose().trim().strip_prefix("embedded:").map(Path::new)
    }

    /// The version of Apicurio's own API, if the URL leads to that.
    pub fn apicurio_version(&self) -> Option<u8> {
        let (_, version) = self.url.expose().split_once("/apis/registry/").filter(|_| self.embedded().is_none())?;
        Some(if version.starts_with("v2") { 2 } else { 3 })
    }

    /// What follows `glue://` in the URL of an AWS Glue registry.
    pub fn glue_address(&self) -> Option<&str> {
        self.url.expose().trim().strip_prefix("glue://")
    }

    /// The URLs without their credentials, for messages.
    pub fn location(&self) -> String {
        #[cfg(feature = "glue")]
        if let Some(Ok(url)) = self.glue_address().map(GlueUrl::parse) {
            return url.location();
        }
        match (self.embedded(), self.endpoints()) {
            (Some(file), _) => format!("embedded:{}", file.display()),
            (None, Ok(endpoints)) => endpoints.iter().map(Endpoint::base).collect::<Vec<_>>().join(","),
            (None, Err(_)) => "an invalid URL".to_owned(),
        }
    }

    /// The scheme, host and port of each URL, which say whether two configurations name the same servers.
    pub fn origins(&self) -> Vec<String> {
        let origin = |Endpoint { uri, .. }| {
            let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
            let port = uri.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
            format!("{scheme}://{}:{port}", host.to_ascii_lowercase())
        };
        self.endpoints().map_or_else(|_| vec![self.location()], |all| all.into_iter().map(origin).collect())
    }

    /// Takes from a connection file what is not set here. The caller has checked that the file is for these
    /// [`origins`](Self::origins). A way to log in that is set here replaces any other of the file's.
    #[must_use]
    pub fn or(mut self, file: RegistryProperties) -> Self {
        let has_basic = self.basic_username.is_some() || self.basic_password.is_some();
        let has_oauth = self.oauth_client_id.is_some() || self.oauth_client_secret.is_some();
        let has_login_in_url = self.endpoints().is_ok_and(|all| all.iter().any(|url| url.credentials.is_some()));
        // The file's client secret is for the file's issuer.
        let has_other_issuer = self.oauth_token_url.is_some() && self.oauth_token_url != file.token_url;
        if self.bearer_token.is_none() && !has_login_in_url && !has_other_issuer {
            if !has_oauth {
                self.basic_username = self.basic_username.or(file.username);
                self.basic_password = self.basic_password.or(file.password);
            }
            if !has_basic {
                self.bearer_token = file.token.filter(|_| !has_oauth);
                self.oauth_token_url = file.token_url;
                self.oauth_client_id = self.oauth_client_id.or(file.client_id);
                self.oauth_client_secret = self.oauth_client_secret.or(file.client_secret);
                self.oauth_scope = self.oauth_scope.or(file.scope);
            }
        }
        self.confluent_cluster = self.confluent_cluster.or(file.cluster);
        self.confluent_identity_pool = self.confluent_identity_pool.or(file.identity_pool);
        Self { tls_stores: self.tls_stores.or(file.stores), ..self }
    }

    /// Every fault that can be found without I/O; none if the configuration is valid.
    pub fn validate(&self) -> Vec<ConfigFault> {
        let mut faults = Faults::default();
        let url_has_credentials = self.check_urls(&mut faults);
        self.check_groups(url_has_credentials, &mut faults);
        self.check_values(&mut faults);
        faults.0
    }

    /// Fails with all the faults that [`validate`](Self::validate) finds.
    #[cfg(feature = "rest")]
    pub(crate) fn require_valid(&self) -> crate::Result<()> {
        let faults: Vec<_> = self.validate().iter().map(ToString::to_string).collect();
        if faults.is_empty() { Ok(()) } else { Err(crate::Error::new(crate::ErrorKind::Setup, faults.join("; "))) }
    }

    /// The context's name without its dot; `None` for the default context.
    pub(crate) fn context_name(&self) -> Option<&str> {
        let name = self.context.as_deref()?.trim_matches(':');
        Some(name.strip_prefix('.').unwrap_or(name)).filter(|name| !name.is_empty())
    }

    /// The comma-separated URLs. An error never quotes them.
    pub(crate) fn endpoints(&self) -> Result<Vec<Endpoint>, &'static str> {
        let urls = self.url.expose().split(',').map(str::trim).filter(|url| !url.is_empty());
        let endpoints = urls.map(|url| match Endpoint::parse(url) {
            Err(Endpoint::WRONG_SCHEME) => {
                Err("must start with http:// or https://, or be embedded:FILE or glue://REGION/REGISTRY")
            }
            parsed => parsed,
        });
        let endpoints = endpoints.collect::<Result<Vec<_>, _>>()?;
        if endpoints.is_empty() {
            return Err("is required: give an http:// or https:// URL, or embedded:FILE");
        }
        if endpoints.iter().any(|endpoint| endpoint.uri.query().is_some()) {
            return Err("must not have a query (?...)");
        }
        Ok(endpoints)
    }

    fn check_urls(&self, faults: &mut Faults) -> bool {
        match self.oauth_token_url.as_ref().map(|url| Endpoint::parse(url.expose())) {
            Some(Err(message)) => faults.add("auth.oauth.tokenUrl", message),
            Some(Ok(Endpoint { credentials: Some(_), .. })) => {
                faults.add("auth.oauth.tokenUrl", "must not hold credentials: use auth.oauth.clientId");
            }
            _ => {}
        }
        if let Some(file) = self.embedded() {
            faults.add_if(file.as_os_str().is_empty(), "url", "needs a file name after embedded:");
            faults.add_if(
                self.context_name().is_some(),
                "registry.context",
                "cannot be used with an embedded: registry",
            );
            return false;
        }
        if let Some(address) = self.glue_address() {
            self.check_glue(address, faults);
            return false;
        }
        let endpoints = self.endpoints().inspect_err(|message| faults.add("url", *message));
        endpoints.is_ok_and(|endpoints| endpoints.iter().any(|endpoint| endpoint.credentials.is_some()))
    }

    #[cfg(feature = "glue")]
    fn check_glue(&self, address: &str, faults: &mut Faults) {
        if let Err(message) = GlueUrl::parse(address) {
            faults.add("url", message);
        }
        let logins = [
            ("auth.basic.username", self.basic_username.is_some()),
            ("auth.bearer.token", self.bearer_token.is_some()),
            ("auth.oauth.tokenUrl", self.oauth_token_url.is_some()),
        ];
        for (key, is_set) in logins {
            faults.add_if(is_set, key, "cannot be used with Glue, which takes AWS credentials");
        }
        faults.add_if(self.context_name().is_some(), "registry.context", "cannot be used with Glue");
    }

    #[cfg(not(feature = "glue"))]
    fn check_glue(&self, _address: &str, faults: &mut Faults) {
        faults.add("url", "names AWS Glue, which this build cannot reach");
    }

    fn check_groups(&self, url_has_credentials: bool, faults: &mut Faults) {
        let basic = [
            ("auth.basic.username", self.basic_username.is_some()),
            ("auth.basic.password", self.basic_password.is_some()),
        ];
        let oauth = [
            ("auth.oauth.tokenUrl", self.oauth_token_url.is_some()),
            ("auth.oauth.clientId", self.oauth_client_id.is_some()),
            ("auth.oauth.clientSecret", self.oauth_client_secret.is_some()),
        ];
        let identity =
            [("tls.client.cert", self.tls_client_cert.is_some()), ("tls.client.key", self.tls_client_key.is_some())];
        let has_lone_password = self.tls_client_key_password.is_some() && self.tls_stores.key.is_none();
        faults.require_together(&identity, &[("tls.client.keyPassword", has_lone_password)]);
        let methods = [
            url_has_credentials.then_some("credentials in url"),
            faults.require_together(&basic, &[]),
            self.bearer_token.as_ref().map(|_| "auth.bearer.token"),
            faults.require_together(&oauth, &[("auth.oauth.scope", self.oauth_scope.is_some())]),
        ];
        let mut methods = methods.into_iter().flatten();
        if let Some(first) = methods.next() {
            methods.for_each(|key| faults.add(key, format!("cannot be combined with {first}")));
        }
    }

    fn check_values(&self, faults: &mut Faults) {
        let headers = [
            ("auth.bearer.token", self.bearer_token.as_ref().map(Secret::expose)),
            ("auth.confluent.cluster", self.confluent_cluster.as_deref()),
            ("auth.confluent.identityPool", self.confluent_identity_pool.as_deref()),
        ];
        for (key, value) in headers {
            let unfit = value.is_some_and(|value| HeaderValue::from_str(value.trim()).is_err());
            faults.add_if(unfit, key, "must not hold a line break or other control character");
        }
        let colon = self.basic_username.as_ref().is_some_and(|name| name.contains(':'));
        faults.add_if(colon, "auth.basic.username", "must not hold a colon: the password goes in auth.basic.password");
        let odd = self.context_name().is_some_and(|name| name.contains(|c: char| c == ':' || c.is_control()));
        faults.add_if(odd, "registry.context", "must be a context's name, such as .dev");
        faults.add_if(self.timeout == Some(Duration::ZERO), "registry.timeout", "must be more than zero");
        faults.add_if(self.request_timeout.is_zero(), "registry.requestTimeout", "must be more than zero");
        faults.add_if(self.max_schema_size == 0, "limits.schema", "must be more than zero");
    }
}

#[derive(Default)]
struct Faults(Vec<ConfigFault>);

/// A settings key, and whether it is set.
type Presence = (&'static str, bool);

impl Faults {
    fn add(&mut self, key: &'static str, message: impl Into<String>) {
        self.0.push(ConfigFault { key, message: message.into() });
    }

    fn add_if(&mut self, wrong: bool, key: &'static str, message: &str) {
        if wrong {
            self.add(key, message);
        }
    }

    /// If any key of a group is set, reports the required ones that are not, and returns the first that is.
    fn require_together(&mut self, required: &[Presence], optional: &[Presence]) -> Option<&'static str> {
        let (present, _) = required.iter().chain(optional).find(|(_, set)| *set)?;
        for (key, set) in required {
            self.add_if(!set, key, &format!("is required with {present}"));
        }
        Some(present)
    }
}
