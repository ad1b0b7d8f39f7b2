//! What the REST client needs of HTTP.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};

use super::setup;
use crate::Result;

/// Makes HTTP requests for a [`RestSource`](super::RestSource), which needs no network of its own.
pub trait Exchange: Send + Sync {
    /// GETs `url`, or POSTs a body, given as its media type and text. An error says that the server was not reached,
    /// and whether that is an [outage](crate::ErrorKind::Outage) or a wrong [setup](crate::ErrorKind::Setup).
    fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Reply>;

    /// What the user should do about a 401 or 403, by whether the request had an `Authorization` header.
    fn credentials_advice(&self, status: u16, was_authorized: bool) -> &'static str;

    /// The `Authorization` header for a URL that holds no credentials.
    fn authorization(&self) -> Result<Option<HeaderValue>> {
        Ok(None)
    }

    /// Forgets an [authorization](Self::authorization) that was refused, and says whether another can be had.
    fn discard(&self, _refused: Option<&HeaderValue>) -> bool {
        false
    }
}

/// What a server has answered.
#[derive(Debug)]
pub struct Reply {
    /// The status.
    pub status: StatusCode,
    /// The body.
    pub body: Vec<u8>,
    /// How long the server asks to be left alone.
    pub retry_after: Option<Duration>,
    /// The scheme, host and port of a redirect that was not followed.
    pub redirect: Option<String>,
}

impl Reply {
    pub(crate) fn summary(&self) -> String {
        let reason = self.status.canonical_reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        format!("HTTP {}{reason}", self.status.as_u16())
    }

    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 425 | 429 | 500..)
    }
}

/// The `Authorization` header for `user:password`.
pub(crate) fn basic(credentials: &str) -> Result<HeaderValue> {
    header_value(&format!("Basic {}", base64_simd::STANDARD.encode_to_string(credentials)))
}

/// A value that the HTTP libraries will not print.
pub(crate) fn header_value(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text).map_err(|_| setup("a credential holds a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}
