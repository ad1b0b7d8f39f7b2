//! What to make of the errors that librdkafka reports while it retries: wait and say so, or give up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use schemaduct_net::{ErrorKind, LogThrottle};
use schemaduct_sdk::Error;

use super::connection::Tokens;
use crate::network::lock;

/// How librdkafka begins to report a failed attempt at a token.
const NO_TOKEN: &str = "Failed to acquire SASL OAUTHBEARER token";
/// What it is told of an attempt of ours, which has been dealt with by then.
const ALREADY_REPORTED: &str = "see the log";

pub(super) struct Health {
    /// The connector's ID.
    id: String,
    has_connected: AtomicBool,
    throttle: Mutex<LogThrottle>,
    failure: OnceLock<Error>,
    tokens: OnceLock<Tokens>,
}

impl Health {
    pub(super) fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            has_connected: false.into(),
            throttle: Mutex::default(),
            failure: OnceLock::new(),
            tokens: OnceLock::new(),
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    /// Gives the first error that waiting cannot cure, if there has been one.
    pub(super) fn check(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    /// Notes that the cluster has accepted these settings. A broker that restarts can break off a handshake or a
    /// login, so from now on those are waited out too.
    pub(super) fn mark_connected(&self) {
        self.has_connected.store(true, Ordering::Relaxed);
    }

    pub(super) fn log_in_with(&self, tokens: Tokens) {
        self.tokens.get_or_init(|| tokens);
    }

    /// Answers librdkafka's request for a token. After a failure it keeps the one that it has, and asks again later.
    pub(super) fn token(&self) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        let unset = || schemaduct_net::Error::setup("a token needs `saslMechanism` and the `oauth.*` settings");
        let token = self.tokens.get().ok_or_else(unset).and_then(Tokens::current);
        match &token {
            Err(error) if error.kind == ErrorKind::Setup && !self.has_connected.load(Ordering::Relaxed) => {
                self.fail(Error::failed(error));
            }
            Err(error) => self.warn_waiting(&error.message),
            Ok(_) => {}
        }
        Ok(token.map_err(|_| ALREADY_REPORTED)?)
    }

    /// The `reason` of librdkafka's own OAuth client is not shown, since it may hold the secret. Ours finds the cause.
    fn explain_missing_token(&self, reason: &str) {
        if !reason.ends_with(ALREADY_REPORTED) && self.token().is_ok() {
            self.warn_waiting(
                "no token for a login with `oauth.extensions`; if this lasts, check that the issuer accepts basic \
                 authentication, and gives JSON Web Tokens with `sub` and `exp`",
            );
        }
    }

    pub(super) fn error(&self, error: &KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        match error.rdkafka_error_code() {
            Some(Authentication) if reason.starts_with(NO_TOKEN) => self.explain_missing_token(reason),
            Some(Authentication | SSL) if !self.has_connected.load(Ordering::Relaxed) => self.fail(Error::failed(reason)),
            Some(
                Fatal | TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed
                // librdkafka skips what it cannot read, so reading on would lose it.
                | BadMessage | BadCompression | NotImplemented,
            ) => self.fail(Error::failed(reason)),
            Some(AllBrokersDown) => self.warn_waiting("no broker answers; if they are up, check `tls.enabled` and `saslMechanism`"),
            _ => self.warn_waiting(reason),
        }
    }

    pub(super) fn warn_waiting(&self, reason: &str) {
        if lock(&self.throttle).allow() {
            tracing::warn!("{}: waiting for Kafka: {reason}", self.id);
        }
    }

    pub(super) fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // Failures of a connection, a token or the whole client also come as errors, and the properties are not the user's.
        if level as i32 <= RDKafkaLogLevel::Warning as i32
            && !matches!(facility, "FAIL" | "FATAL" | "OIDC" | "CONFWARN")
        {
            let message = message.split_once("]: ").map_or(message, |(_thread, message)| message);
            tracing::warn!("{}: {message}", self.id);
        }
    }
}
