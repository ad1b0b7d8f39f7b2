//! Requests to a service that is no Confluent registry, over the same transport.

use http::{HeaderMap, StatusCode, header};

use super::auth::Auth;
use super::transport::{self, Transport};
use crate::rest::servers::quote;
use crate::{Cancel, Config, Error, ErrorKind, Result};

/// Reads from one server, with the TLS, proxies, redirects, `auth.*` settings and limits of an
/// [`HttpSource`](super::HttpSource). It makes one attempt at each request.
pub struct HttpClient {
    transport: Transport,
    auth: Auth,
    base: String,
}

/// What the service itself has answered.
#[derive(Debug)]
pub struct HttpAnswer {
    /// The status, which is never one of an outage.
    pub status: StatusCode,
    /// The body.
    pub body: Vec<u8>,
}

impl HttpClient {
    /// A client for the one URL of `config`, which must be [valid](Config::validate). It makes no request.
    pub fn new(config: &Config, cancel: &Cancel) -> Result<Self> {
        Ok(Self { transport: Transport::new(config, 1, cancel)?, auth: Auth::new(config)?, base: config.location() })
    }

    /// GETs `path` below the URL. An error is an outage, or says that the request cannot reach the service.
    pub fn get(&self, path: &str, mut headers: HeaderMap) -> Result<HttpAnswer> {
        headers.extend(self.auth.header(&self.transport)?.map(|value| (header::AUTHORIZATION, value)));
        let reply = self.transport.send(&format!("{}{path}", self.base), headers, None)?;
        if reply.is_outage() {
            return Err(Error::new(ErrorKind::Outage, reply.summary()).with_retry_after(reply.retry_after));
        }
        match transport::fault(&reply).filter(|_| reply.status != StatusCode::NOT_MODIFIED) {
            Some(fault) => Err(fault),
            None => Ok(HttpAnswer { status: reply.status, body: reply.body }),
        }
    }

    /// Makes the server's words fit for one line of a log, without the credentials that it was sent.
    pub fn quote(&self, message: &str) -> String {
        quote(message, self.auth.header(&self.transport).ok().flatten().as_ref())
    }
}
