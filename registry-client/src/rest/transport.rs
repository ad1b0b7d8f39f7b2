//! What the REST client needs of HTTP.

use http::{HeaderMap, HeaderValue, Method};
use schemaduct_net::http::Response;

use crate::{Error, ErrorKind, Result};

/// Makes HTTP requests for a [`RestSource`](super::RestSource), which needs no network of its own.
pub trait Transport: Send + Sync {
    /// GETs `url`, or POSTs a body, given as its media type and text. An error says that the server was not reached,
    /// and whether that is an [outage](crate::ErrorKind::Outage) or a wrong [setup](crate::ErrorKind::Setup).
    fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Response>;

    /// As [`send`](Self::send), with any method. Only the calls that administer a registry need PUT and DELETE.
    fn request(&self, method: &Method, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Response> {
        match (method, body) {
            (&Method::GET, None) | (&Method::POST, Some(_)) => self.send(url, headers, body),
            _ => Err(Error::new(ErrorKind::Setup, format!("this transport cannot send {method}"))),
        }
    }

    /// What the user should do about a 401 or 403, by whether the request had an `Authorization` header.
    fn credentials_advice(&self, status: u16, was_authorized: bool) -> &'static str;

    /// The `Authorization` header for a URL that holds no credentials.
    fn authorization(&self) -> Result<Option<HeaderValue>> {
        Ok(None)
    }

    /// Drops an [authorization](Self::authorization) that the server has refused, and says whether another can be had.
    fn discard_authorization(&self, _refused: Option<&HeaderValue>) -> bool {
        false
    }
}
