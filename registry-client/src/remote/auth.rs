//! The `Authorization` header: fixed, or from OAuth client credentials (RFC 6749, section 4.4).

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, header};
use serde_json::Value;

use super::transport::{self, Transport};
use crate::rest::exchange::{basic, header_value};
use crate::rest::{escape, setup};
use crate::{Config, Error, ErrorKind, Reply, Result, Secret};

/// A token is renewed this long before it expires, or halfway through its life if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// For a token that does not say. If it expires sooner, the registry's 401 renews it.
const ASSUMED_LIFE: Duration = Duration::from_secs(3600);
/// Nothing else in a token endpoint's refusal is quoted, since it may repeat the request.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub(super) enum Auth {
    Fixed(Option<HeaderValue>),
    OAuth(OAuth),
}

pub(super) struct OAuth {
    url: Secret,
    client_id: String,
    client_secret: Secret,
    scope: Option<String>,
    token: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    issued: Instant,
    life: Duration,
}

impl Auth {
    pub(super) fn new(config: &Config) -> Result<Self> {
        Ok(match config {
            Config { basic_username: Some(name), basic_password: Some(password), .. } => {
                Self::Fixed(Some(basic(&format!("{name}:{}", password.expose()))?))
            }
            Config { bearer_token: Some(token), .. } => Self::Fixed(Some(bearer(token.expose())?)),
            Config {
                oauth_token_url: Some(url), oauth_client_id: Some(id), oauth_client_secret: Some(secret), ..
            } => Self::OAuth(OAuth {
                url: url.clone(),
                client_id: id.clone(),
                client_secret: secret.clone(),
                scope: config.oauth_scope.clone(),
                token: Mutex::default(),
            }),
            _ => Self::Fixed(None),
        })
    }

    pub(super) fn header(&self, transport: &Transport) -> Result<Option<HeaderValue>> {
        match self {
            Self::Fixed(header) => Ok(header.clone()),
            Self::OAuth(oauth) => {
                oauth.header(transport).map(Some).map_err(|error| error.context("no token from auth.oauth.tokenUrl"))
            }
        }
    }

    /// Forgets a token that the registry refused, and says whether another can be had.
    pub(super) fn discard(&self, refused: Option<&HeaderValue>) -> bool {
        let Self::OAuth(oauth) = self else { return false };
        oauth.lock().take_if(|token| Some(&token.header) == refused);
        true
    }
}

impl OAuth {
    /// The lock is held throughout, so that concurrent callers share one exchange.
    fn header(&self, transport: &Transport) -> Result<HeaderValue> {
        let mut held = self.lock();
        if let Some(token) = held.as_ref().filter(|token| !token.needs_renewal()) {
            return Ok(token.header.clone());
        }
        match (self.exchange(transport), held.as_ref()) {
            (Ok(token), _) => Ok(held.insert(token).header.clone()),
            (Err(error), Some(old)) if error.kind() == ErrorKind::Outage && old.issued.elapsed() < old.life => {
                tracing::warn!("keeping the OAuth token, since its renewal failed: {error}");
                Ok(old.header.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    fn exchange(&self, transport: &Transport) -> Result<Token> {
        let post = |headers: &[(header::HeaderName, HeaderValue)], credentials: &str| {
            let scope = self.scope.as_ref().map(|scope| format!("&scope={}", escape(scope))).unwrap_or_default();
            let form = format!("grant_type=client_credentials{scope}{credentials}");
            let accept = (header::ACCEPT, HeaderValue::from_static("application/json"));
            let headers: HeaderMap = headers.iter().cloned().chain([accept]).collect();
            transport.send(self.url.expose(), headers, Some(("application/x-www-form-urlencoded", &form)))
        };
        let (id, secret) = (escape(&self.client_id), escape(self.client_secret.expose()));
        let issued = Instant::now();
        let mut reply = post(&[(header::AUTHORIZATION, basic(&format!("{id}:{secret}"))?)], "")?;
        // Section 2.3.1 allows the credentials in the form instead, and some issuers take only that.
        if matches!(reply.status.as_u16(), 400 | 401) {
            reply = post(&[], &format!("&client_id={id}&client_secret={secret}"))?;
        }
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let Some(token) = body["access_token"].as_str().filter(|_| reply.status.is_success()) else {
            return Err(refusal(&reply, &body));
        };
        // Microsoft Entra's first API version sends the number as text.
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        Ok(Token { header: bearer(token)?, issued, life: seconds.map_or(ASSUMED_LIFE, Duration::from_secs) })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Token>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Token {
    fn needs_renewal(&self) -> bool {
        self.issued.elapsed() >= self.life - RENEWAL_MARGIN.min(self.life / 2)
    }
}

fn bearer(token: &str) -> Result<HeaderValue> {
    header_value(&format!("Bearer {}", token.trim()))
}

fn refusal(reply: &Reply, body: &Value) -> Error {
    let summary = reply.summary();
    if reply.is_outage() {
        return Error::new(ErrorKind::Outage, summary).with_retry_after(reply.retry_after);
    }
    transport::fault(reply).unwrap_or_else(|| {
        let code = ERROR_CODES.into_iter().find(|&code| body["error"] == code).unwrap_or("no access_token");
        setup(format!("{summary} ({code}); check the auth.oauth.* settings"))
    })
}
