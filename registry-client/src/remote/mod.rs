//! The network: HTTP and TLS, and the credentials of the `auth.*` settings.

mod auth;
mod client;
mod tls;
mod transport;

use http::{HeaderMap, HeaderValue};

use self::auth::Auth;
pub use self::client::{HttpAnswer, HttpClient};
pub use self::tls::{TlsFiles, TlsKeys, causes, root_cause};
use self::transport::Transport;
use crate::{Cancel, Config, Exchange, Reply, RestSource, Result};

/// A Confluent-compatible registry, over HTTP or HTTPS.
///
/// A call tries each URL once and remembers nothing, so a pipeline puts a `CachedSource` over it. Requests run on a
/// thread of the source's own: it may be made, called and dropped inside async code too.
pub type HttpSource = RestSource<Network>;

/// The [`Exchange`] of an [`HttpSource`].
pub struct Network {
    transport: Transport,
    auth: Auth,
}

impl HttpSource {
    /// Validates `config` and reads its PEM files. It makes no request.
    pub fn new(config: &Config, cancel: &Cancel) -> Result<Self> {
        Self::with_exchange(config, |url_count| {
            Ok(Network { transport: Transport::new(config, url_count, cancel)?, auth: Auth::new(config)? })
        })
    }
}

impl Exchange for Network {
    fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Reply> {
        let reply = self.transport.send(url, headers, body)?;
        transport::fault(&reply).map_or(Ok(reply), Err)
    }

    fn credentials_advice(&self, status: u16, was_authorized: bool) -> &'static str {
        match (status, was_authorized) {
            (401, false) => {
                "the registry needs credentials: set auth.basic.username and auth.basic.password, auth.bearer.token, \
                 or auth.oauth.*"
            }
            (401, true) => "check the credentials in the auth.* settings or the url",
            _ => "check the auth.* credentials, and what they are permitted to do",
        }
    }

    fn authorization(&self) -> Result<Option<HeaderValue>> {
        self.auth.header(&self.transport)
    }

    fn discard(&self, refused: Option<&HeaderValue>) -> bool {
        self.auth.discard(refused)
    }
}
