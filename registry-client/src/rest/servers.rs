//! Failover among a registry's URLs, and what each kind of response means for the caller.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use http::{HeaderMap, HeaderValue, Method, header};
use schemaduct_net::http::{Endpoint, Response, basic_auth, quote, sensitive_header};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::apicurio::Problem;
use super::json::ErrorResponse;
use super::transport::Transport;
use crate::error::setup;
use crate::{Config, Error, ErrorKind, Result};

const ACCEPTED_TYPES: &str = "application/vnd.schemaregistry.v1+json, application/json;q=0.9";

/// Whose REST API the servers have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Confluent,
    Apicurio,
}

/// A request, but for its server.
pub(super) struct Call<'a> {
    pub(super) method: &'a Method,
    pub(super) path: &'a str,
    /// Those that only this request has.
    pub(super) headers: HeaderMap,
    /// The media type and the text.
    pub(super) body: Option<(&'a str, &'a str)>,
}

/// What the body of a response is read as.
pub(super) trait Reply: Sized {
    fn parse(body: &[u8]) -> Option<Self>;
}

/// A body that need not be JSON.
pub(super) struct Text(pub(super) String);

/// What Apicurio's `/system/info` answers.
#[derive(Deserialize)]
struct SystemInfo {
    #[serde(rename = "version")]
    _version: IgnoredAny,
}

pub(super) struct Servers<E> {
    transport: E,
    api: Api,
    servers: Vec<Server>,
    /// The one that answered last.
    preferred: AtomicUsize,
    headers: HeaderMap,
}

struct Server {
    url: String,
    authorization: Option<HeaderValue>,
    /// Whether it has ever answered as a registry. If so, any other kind of answer is an outage, not a wrong URL.
    is_confirmed: AtomicBool,
}

/// Why a request gave no value.
enum Failure {
    /// Its meaning needs no further request.
    Definite(Error),
    /// A 403.
    Forbidden(Error),
    /// A 400 or 404 that could come from the registry, about this request, or from whatever else is at the URL.
    Ambiguous(Error),
}

impl<E: Transport> Servers<E> {
    pub(super) fn new(config: &Config, api: Api, connect: impl FnOnce(usize) -> Result<E>) -> Result<Self> {
        config.require_valid()?;
        let endpoints = config.endpoints().map_err(|fault| setup(format!("url {fault}")))?;
        let server = |endpoint: &Endpoint| {
            let authorization = endpoint.credentials.as_ref().map(|pair| basic_auth(pair.expose())).transpose()?;
            Ok(Server { url: endpoint.base(), authorization, is_confirmed: AtomicBool::new(false) })
        };
        let mut headers = HeaderMap::new();
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static(if api == Api::Confluent { ACCEPTED_TYPES } else { "*/*" }),
        );
        let cloud_headers = [
            ("target-sr-cluster", &config.confluent_cluster),
            ("confluent-identity-pool-id", &config.confluent_identity_pool),
        ];
        for (name, value) in cloud_headers {
            if let Some(value) = value {
                headers.insert(name, sensitive_header(value.trim())?);
            }
        }
        Ok(Self {
            servers: endpoints.iter().map(server).collect::<Result<_>>()?,
            transport: connect(endpoints.len())?,
            api,
            preferred: AtomicUsize::new(0),
            headers,
        })
    }

    pub(super) fn urls(&self) -> Vec<&str> {
        self.servers.iter().map(|server| server.url.as_str()).collect()
    }

    /// GETs `path`, or POSTs `body` to it.
    pub(super) fn call<T: Reply>(&self, path: &str, body: Option<&str>) -> Result<T> {
        self.call_with(if body.is_some() { &Method::POST } else { &Method::GET }, path, body)
    }

    pub(super) fn call_with<T: Reply>(&self, method: &Method, path: &str, body: Option<&str>) -> Result<T> {
        let media_type = match self.api {
            Api::Confluent => "application/vnd.schemaregistry.v1+json",
            Api::Apicurio => "application/json",
        };
        self.send(&Call { method, path, headers: HeaderMap::new(), body: body.map(|body| (media_type, body)) })
    }

    pub(super) fn send<T: Reply>(&self, call: &Call<'_>) -> Result<T> {
        self.fail_over(|server| self.call_server(server, call))
    }

    pub(super) fn probe(&self) -> Result<()> {
        self.servers.iter().try_for_each(|server| {
            let error = match self.probe_server(server) {
                // Credentials that may read schemas need not be permitted to list subjects.
                Ok(()) | Err(Failure::Forbidden(_)) => return Ok(()),
                Err(Failure::Ambiguous(error)) => server.not_a_registry(&error.to_string()),
                Err(Failure::Definite(error)) => error,
            };
            if error.kind() == ErrorKind::Outage { Ok(()) } else { Err(error.context(&server.url)) }
        })
    }

    /// The answer of the first URL that has no outage.
    fn fail_over<T>(&self, request: impl Fn(&Server) -> Result<T>) -> Result<T> {
        let mut outages = Vec::new();
        let in_turn = self.servers.iter().enumerate().cycle().skip(self.preferred.load(Relaxed));
        for (index, server) in in_turn.take(self.servers.len()) {
            match request(server).map_err(|error| error.context(&server.url)) {
                Err(error) if error.kind() == ErrorKind::Outage => outages.push(error),
                answer => {
                    if answer.as_ref().err().is_none_or(Error::fails_record) {
                        self.preferred.store(index, Relaxed);
                        outages.iter().for_each(|outage| tracing::warn!("failed over to {}: {outage}", server.url));
                    }
                    return answer;
                }
            }
        }
        let causes: Vec<_> = outages.iter().map(Error::to_string).collect();
        let retry_after = outages.iter().filter_map(Error::retry_after).max();
        Err(Error::new(ErrorKind::Outage, causes.join("; ")).with_retry_after(retry_after))
    }

    /// A 400 or 404 fails a record only if a probe shows that a registry sent it. A wrong path prefix, or an ingress whose backend is
    /// restarting, answers 404 to everything, and must not fill the dead-letter queue.
    fn call_server<T: Reply>(&self, server: &Server, call: &Call<'_>) -> Result<T> {
        match self.request(server, call) {
            Ok(value) => return Ok(value),
            Err(Failure::Definite(error) | Failure::Forbidden(error)) => return Err(error),
            Err(Failure::Ambiguous(_)) => {}
        }
        match self.probe_server(server) {
            Err(Failure::Ambiguous(error)) => Err(server.not_a_registry(&error.to_string())),
            Err(Failure::Definite(error) | Failure::Forbidden(error)) if !error.fails_record() => Err(error),
            // Asked again, since the registry may have come back only just before the probe.
            _ => self
                .request(server, call)
                .map_err(|(Failure::Definite(error) | Failure::Forbidden(error) | Failure::Ambiguous(error))| error),
        }
    }

    /// Makes a cheap call that every registry has.
    fn probe_server(&self, server: &Server) -> Result<(), Failure> {
        let get = |path| Call { method: &Method::GET, path, headers: HeaderMap::new(), body: None };
        match self.api {
            Api::Confluent => self.request::<Vec<IgnoredAny>>(server, &get("/subjects?limit=1")).map(drop),
            Api::Apicurio => self.request::<SystemInfo>(server, &get("/system/info")).map(drop),
        }
    }

    fn request<T: Reply>(&self, server: &Server, call: &Call<'_>) -> Result<T, Failure> {
        let send = |authorization: &Option<HeaderValue>| {
            let mut headers = self.headers.clone();
            headers.extend(call.headers.clone());
            headers.extend(authorization.clone().map(|value| (header::AUTHORIZATION, value)));
            self.transport.request(call.method, &format!("{}{}", server.url, call.path), headers, call.body)
        };
        let mut authorization = server.authorization.clone().or(self.transport.authorization()?);
        let mut response = send(&authorization)?;
        if response.status == 401 && self.transport.discard_authorization(authorization.as_ref()) {
            authorization = self.transport.authorization()?;
            response = send(&authorization)?;
        }
        if let status @ (401 | 403) = response.status.as_u16() {
            // The body is not quoted: some servers repeat the credentials that they refused.
            let advice = self.transport.credentials_advice(status, authorization.is_some());
            let error = setup(format!("{}; {advice}", response.summary()));
            return Err(if status == 403 { Failure::Forbidden(error) } else { Failure::Definite(error) });
        }
        if !response.status.is_success() {
            return Err(server.classify(self.api, &response, authorization.as_ref()));
        }
        let unreadable =
            || server.not_a_registry(&format!("{}, but not the JSON that was expected", response.summary()));
        let value = T::parse(&response.body).ok_or_else(unreadable)?;
        server.is_confirmed.store(true, Relaxed);
        Ok(value)
    }
}

impl Server {
    fn classify(&self, api: Api, response: &Response, authorization: Option<&HeaderValue>) -> Failure {
        let summary = response.summary();
        let details = serde_json::from_slice::<ErrorResponse>(&response.body).ok();
        let problem = Problem::parse(&response.body).filter(|_| api == Api::Apicurio);
        let explained = |kind| match (&problem, &details) {
            (Some(problem), _) => Error::new(kind, format!("{summary}: {}", quote(&problem.message(), authorization))),
            (None, Some(ErrorResponse { error_code, message })) => {
                let message = quote(message.as_deref().unwrap_or_default(), authorization);
                Error::new(kind, format!("{summary}: {message} (error code {error_code})"))
            }
            (None, None) => Error::new(kind, &summary),
        };
        let code = details.as_ref().map(|details| details.error_code);
        Failure::Definite(match (response.status.as_u16(), code) {
            (405 | 501, Some(_)) | (501, _) => {
                explained(ErrorKind::Setup).context("the registry does not offer this call")
            }
            _ if response.outage().is_some() => explained(ErrorKind::Outage).with_retry_after(response.retry_after),
            (404, _) if matches!(code, Some(40400..=40499)) || problem.as_ref().is_some_and(Problem::is_not_found) => {
                self.is_confirmed.store(true, Relaxed);
                explained(ErrorKind::NotFound)
            }
            (404, _) => return Failure::Ambiguous(explained(ErrorKind::NotFound)),
            (400, _) => return Failure::Ambiguous(explained(ErrorKind::Rejected)),
            // The registry is in read-only or import mode.
            (422, Some(42205)) => explained(ErrorKind::Setup),
            (409, _) => explained(ErrorKind::Rejected).context("the schema is incompatible with the subject"),
            (413 | 414 | 422, _) => explained(ErrorKind::Rejected),
            _ => setup(format!("{}; check the url", explained(ErrorKind::Setup))),
        })
    }

    fn not_a_registry(&self, answer: &str) -> Error {
        if self.is_confirmed.load(Relaxed) {
            Error::new(ErrorKind::Outage, format!("{answer}; something else is answering in the registry's place"))
        } else {
            setup(format!("{answer}; this is not a schema registry: check the url's scheme, port and path"))
        }
    }
}

impl<T: DeserializeOwned> Reply for T {
    /// The parser's own message is left out, as it may quote the body.
    fn parse(body: &[u8]) -> Option<Self> {
        serde_json::from_slice(body).ok()
    }
}

impl Reply for Text {
    fn parse(body: &[u8]) -> Option<Self> {
        str::from_utf8(body).ok().map(|text| Self(text.into()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Definite(error)
    }
}
