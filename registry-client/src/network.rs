//! The network: HTTP and TLS, and the credentials of the `auth.*` settings.

use http::{HeaderMap, HeaderValue, Method};
use schemaduct_net::http::{Client, ClientCredentials, ClientOptions, OAuth, Response, basic_auth, bearer_auth};
use schemaduct_net::tls::{SettingNames, TlsFiles};

use crate::{ApicurioSource, Cancel, Config, RestSource, Result, Transport};

const TLS_SETTINGS: SettingNames = SettingNames {
    ca: "tls.ca.cert",
    cert: "tls.client.cert",
    key: "tls.client.key",
    password: Some("tls.client.keyPassword"),
};
/// The room in a response for what is not schema text.
const ENVELOPE_BYTES: usize = 1 << 20;
/// JSON spells a byte in at most six, as in `\u003c`.
const ESCAPE_GROWTH: usize = 6;

/// A Confluent-compatible registry, over HTTP or HTTPS.
///
/// A call tries each URL once and remembers nothing, so a pipeline puts a `CachedSource` over it. Requests run on a
/// thread of the source's own: it may be made, called and dropped inside async code too.
pub type HttpSource = RestSource<HttpTransport>;

/// The [`Transport`] of an [`HttpSource`].
pub struct HttpTransport {
    client: Client,
    auth: Auth,
}

enum Auth {
    Fixed(Option<HeaderValue>),
    OAuth(OAuth),
}

impl HttpSource {
    /// Validates `config` and reads its PEM files. It makes no request.
    pub fn new(config: &Config, cancel: &Cancel) -> Result<Self> {
        Self::with_transport(config, |url_count| HttpTransport::new(config, url_count, cancel))
    }
}

impl ApicurioSource<HttpTransport> {
    /// Validates `config` and reads its PEM files. It makes no request.
    pub fn new(config: &Config, cancel: &Cancel) -> Result<Self> {
        Self::with_transport(config, |url_count| HttpTransport::new(config, url_count, cancel))
    }
}

impl HttpTransport {
    fn new(config: &Config, url_count: usize, cancel: &Cancel) -> Result<Self> {
        Ok(Self { client: client(config, url_count, cancel)?, auth: auth(config)? })
    }
}

impl Transport for HttpTransport {
    fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Response> {
        Ok(self.client.send(url, headers, body)?)
    }

    fn request(&self, method: &Method, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Response> {
        Ok(self.client.request(method.clone(), url, headers, body)?)
    }

    fn credentials_advice(&self, status: u16, was_authorized: bool) -> &'static str {
        match (status, was_authorized) {
            (401, false) => {
                "the registry needs credentials: set auth.basic.username and auth.basic.password, auth.bearer.token, \
                 or auth.oauth.*; a connection file's go only to the registry that it names"
            }
            (401, true) => "check the credentials in the auth.* settings or the url",
            _ => "check the auth.* credentials, and what they are permitted to do",
        }
    }

    fn authorization(&self) -> Result<Option<HeaderValue>> {
        Ok(match &self.auth {
            Auth::Fixed(header) => header.clone(),
            Auth::OAuth(oauth) => {
                Some(oauth.header(&self.client).map_err(|error| error.context("no token from auth.oauth.tokenUrl"))?)
            }
        })
    }

    fn discard_authorization(&self, refused: Option<&HeaderValue>) -> bool {
        let (Auth::OAuth(oauth), Some(refused)) = (&self.auth, refused) else { return false };
        oauth.discard(refused);
        true
    }
}

pub(crate) fn client(config: &Config, url_count: usize, cancel: &Cancel) -> Result<Client> {
    let tls = TlsFiles {
        names: TLS_SETTINGS,
        ca: config.tls_ca_cert.as_deref(),
        cert: config.tls_client_cert.as_deref(),
        key: config.tls_client_key.as_deref(),
        password: config.tls_client_key_password.as_ref(),
    };
    // A URL that hangs must leave time for the others.
    let share = config.timeout.filter(|_| url_count > 1).map(|timeout| timeout.div_f64(url_count as f64));
    let options = ClientOptions {
        timeout: share.map_or(config.request_timeout, |share| share.min(config.request_timeout)),
        timeout_setting: "registry.requestTimeout",
        max_body: config.max_schema_size.saturating_mul(ESCAPE_GROWTH).saturating_add(ENVELOPE_BYTES),
        max_body_setting: "limits.schema",
    };
    Ok(Client::with_stores(&tls.stores().or(config.tls_stores.clone()), TLS_SETTINGS, options, cancel)?)
}

fn auth(config: &Config) -> Result<Auth> {
    Ok(match config {
        Config { basic_username: Some(name), basic_password: Some(password), .. } => {
            Auth::Fixed(Some(basic_auth(&format!("{name}:{}", password.expose()))?))
        }
        Config { bearer_token: Some(token), .. } => Auth::Fixed(Some(bearer_auth(token.expose())?)),
        Config { oauth_token_url: Some(url), oauth_client_id: Some(id), oauth_client_secret: Some(secret), .. } => {
            Auth::OAuth(OAuth::new(ClientCredentials {
                token_url: url.clone(),
                client_id: id.clone(),
                client_secret: secret.clone(),
                scope: config.oauth_scope.clone(),
                settings: "auth.oauth.*",
            }))
        }
        _ => Auth::Fixed(None),
    })
}
