//! OAuth's client credentials grant (RFC 6749, section 4.4).

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use http::{HeaderMap, HeaderValue, header};
use serde_json::Value;

use super::{Client, basic_auth, bearer_auth, escape};
use crate::{Error, ErrorKind, Result, Secret};

/// A token is renewed this long before it expires, or halfway through its life if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// A token that claims a longer life is renewed all the same.
const MAX_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
/// For a token that does not say. If it expires sooner, a server's 401 renews it.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);
/// Nothing else in a token endpoint's refusal is quoted, since it may repeat the request.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

/// What an OAuth client logs in with.
#[derive(Clone, Debug)]
pub struct ClientCredentials {
    /// The issuer's token endpoint.
    pub token_url: Secret,
    /// The client.
    pub client_id: String,
    /// Its secret.
    pub client_secret: Secret,
    /// The scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// What errors tell the user to check, such as `auth.oauth.*`.
    pub settings: &'static str,
}

/// Fetches access tokens, and keeps each until it is due for renewal.
pub struct OAuth {
    credentials: ClientCredentials,
    token: Mutex<Option<Token>>,
}

#[derive(Clone)]
struct Token {
    text: Secret,
    header: HeaderValue,
    issued: Instant,
    lifetime: Duration,
}

impl OAuth {
    /// It makes no request until a token is needed.
    pub fn new(credentials: ClientCredentials) -> Self {
        Self { credentials, token: Mutex::default() }
    }

    /// Forgets the token in `refused`, unless another thread has replaced it already.
    pub fn discard(&self, refused: &HeaderValue) {
        self.lock().take_if(|token| token.header == refused);
    }

    /// The `Authorization` header, with a token that is fetched through `client` if need be.
    pub fn header(&self, client: &Client) -> Result<HeaderValue> {
        self.current(client).map(|token| token.header)
    }

    /// The token itself, and when it expires.
    pub fn token(&self, client: &Client) -> Result<(Secret, SystemTime)> {
        let Token { text, issued, lifetime, .. } = self.current(client)?;
        Ok((text, SystemTime::now() + lifetime.saturating_sub(issued.elapsed())))
    }

    fn current(&self, client: &Client) -> Result<Token> {
        // The lock is held throughout, so that concurrent callers share one exchange.
        let mut cached = self.lock();
        if let Some(token) = cached.as_ref().filter(|token| !token.needs_renewal()) {
            return Ok(token.clone());
        }
        match (self.exchange(client), cached.as_ref()) {
            (Ok(token), _) => Ok(cached.insert(token).clone()),
            (Err(error), Some(old)) if error.kind == ErrorKind::Outage && old.issued.elapsed() < old.lifetime => {
                tracing::warn!("keeping the OAuth token, since its renewal failed: {error}");
                Ok(old.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    fn exchange(&self, client: &Client) -> Result<Token> {
        let ClientCredentials { token_url, client_id, client_secret, scope, settings } = &self.credentials;
        let post = |headers: &[(header::HeaderName, HeaderValue)], credentials: &str| {
            let scope = scope.as_ref().map(|scope| format!("&scope={}", escape(scope))).unwrap_or_default();
            let form = format!("grant_type=client_credentials{scope}{credentials}");
            let accept = (header::ACCEPT, HeaderValue::from_static("application/json"));
            let headers: HeaderMap = headers.iter().cloned().chain([accept]).collect();
            client.send(token_url.expose(), headers, Some(("application/x-www-form-urlencoded", &form)))
        };
        let (id, secret) = (escape(client_id), escape(client_secret.expose()));
        let issued = Instant::now();
        let mut response = post(&[(header::AUTHORIZATION, basic_auth(&format!("{id}:{secret}"))?)], "")?;
        // Section 2.3.1 allows the credentials in the form instead, and some issuers take only that.
        if matches!(response.status.as_u16(), 400 | 401) {
            response = post(&[], &format!("&client_id={id}&client_secret={secret}"))?;
        }
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let Some(token) = body["access_token"].as_str().filter(|_| response.status.is_success()) else {
            let code = ERROR_CODES.into_iter().find(|&code| body["error"] == code).unwrap_or("no access_token");
            let refusal = || Error::setup(format!("{} ({code}); check the {settings} settings", response.summary()));
            return Err(response.outage().unwrap_or_else(refusal));
        };
        // Microsoft Entra's first API version sends the number as text.
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        Ok(Token {
            text: token.trim().into(),
            header: bearer_auth(token)?,
            issued,
            lifetime: seconds
                .map(Duration::from_secs)
                .or_else(|| time_to_expiry(token))
                .unwrap_or(DEFAULT_LIFETIME)
                .min(MAX_LIFETIME),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Token>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What is left until the `exp` of a JSON Web Token.
fn time_to_expiry(token: &str) -> Option<Duration> {
    let claims = base64_simd::URL_SAFE_NO_PAD.decode_to_vec(token.split('.').nth(1)?).ok()?;
    let expires = Duration::from_secs(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64()?);
    expires.checked_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?)
}

impl Token {
    fn needs_renewal(&self) -> bool {
        self.issued.elapsed() >= self.lifetime - RENEWAL_MARGIN.min(self.lifetime / 2)
    }
}
