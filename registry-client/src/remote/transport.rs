//! One HTTP exchange: blocking, cancellable, and bounded in time and size.

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, Method, header};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Url};
use tokio::runtime::{self, Runtime};

use super::{TlsFiles, TlsKeys, causes, root_cause};
use crate::rest::setup;
use crate::{Cancel, Config, Error, ErrorKind, Reply, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
/// A server's mistake must not put a pipeline to sleep for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// The most that is read of an error's body, and the room in any other for what is not schema text.
const ENVELOPE_BYTES: usize = 1 << 20;
/// JSON spells a byte in at most six, as in `\u003c`.
const ESCAPE_GROWTH: usize = 6;
const PROXY_ADVICE: &str = "check the credentials in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY";

pub(super) struct Transport {
    client: Client,
    /// Absent only while being dropped.
    runtime: Option<Runtime>,
    max_body: usize,
    cancel: Cancel,
}

impl Transport {
    pub(super) fn new(config: &Config, url_count: usize, cancel: &Cancel) -> Result<Self> {
        // A URL that hangs must leave time for the others.
        let share = config.timeout.filter(|_| url_count > 1).map(|timeout| timeout.div_f64(url_count as f64));
        // Only within one origin, since neither headers, a token request's form nor the client certificate may leave.
        let redirects = Policy::custom(|next| match next.previous() {
            [first, rest @ ..] if rest.len() < MAX_REDIRECTS && first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        });
        let client = Client::builder()
            .user_agent(concat!("schemaduct/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(TlsFiles::of_registry(config).client_config()?)
            .redirect(redirects)
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(share.map_or(config.request_timeout, |share| share.min(config.request_timeout)))
            .build()
            .map_err(classify)?;
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).thread_name("registry-http").enable_all().build();
        Ok(Self {
            client,
            runtime: Some(runtime.map_err(|error| setup(format!("cannot start the HTTP client: {error}")))?),
            max_body: config.max_schema_size.saturating_mul(ESCAPE_GROWTH).saturating_add(ENVELOPE_BYTES),
            cancel: cancel.clone(),
        })
    }

    /// GETs `url`, or POSTs a body, given as its media type and text.
    pub(super) fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Reply> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = self.client.request(method, url).headers(headers);
        if let Some((media_type, text)) = body {
            request = request.header(header::CONTENT_TYPE, media_type).body(text.to_owned());
        }
        // A channel rather than `block_on`, which panics when the caller is itself async.
        let (sender, receiver) = mpsc::channel();
        let (cancel, max_body) = (self.cancel.clone(), self.max_body);
        if let Some(runtime) = &self.runtime {
            runtime.spawn(async move {
                let reply = tokio::select! {
                    biased;
                    () = cancel.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the request was cancelled")),
                    reply = exchange(request, max_body) => reply,
                };
                drop(sender.send(reply));
            });
        }
        receiver.recv().unwrap_or_else(|_| Err(setup("the HTTP client has stopped")))
    }
}

impl Drop for Transport {
    /// Dropping a runtime waits for its threads, which a slow DNS look-up holds up and async code forbids.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The wrong setup behind a reply that says that the request never reached its service.
pub(super) fn fault(reply: &Reply) -> Option<Error> {
    let summary = reply.summary();
    match reply.status.as_u16() {
        407 => Some(setup(format!("{summary}; {PROXY_ADVICE}"))),
        300..400 => {
            let target = reply.redirect.as_ref().map(|origin| format!(" to {origin}")).unwrap_or_default();
            Some(setup(format!(
                "{summary}{target}; a redirect is followed only to the same scheme, host and port, at most \
                 {MAX_REDIRECTS} times: give the final URL"
            )))
        }
        _ => None,
    }
}

/// Reads `Retry-After`, in seconds or as a date.
fn retry_after(text: &str) -> Option<Duration> {
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(LONGEST_RETRY_AFTER))
}

async fn exchange(request: RequestBuilder, max_body: usize) -> Result<Reply> {
    let mut response = request.send().await.map_err(classify)?;
    let header = |name| response.headers().get(name)?.to_str().ok();
    let location = header(header::LOCATION).and_then(|location| Url::parse(location).ok());
    let mut reply = Reply {
        status: response.status(),
        body: Vec::new(),
        retry_after: header(header::RETRY_AFTER).and_then(retry_after),
        redirect: location.map(|url| url.origin().ascii_serialization()),
    };
    if !reply.status.is_success() {
        // The status decides, even if the body is endless or breaks off.
        while reply.body.len() < ENVELOPE_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            reply.body.extend_from_slice(&chunk);
        }
        return Ok(reply);
    }
    while let Some(chunk) = response.chunk().await.map_err(classify)? {
        if chunk.len() > max_body - reply.body.len() {
            return Err(setup(format!("the reply is over the limit of {max_body} bytes set by limits.schema")));
        }
        reply.body.extend_from_slice(&chunk);
    }
    Ok(reply)
}

/// Tells a wrong setup from an outage, by the causes of a failed exchange.
fn classify(error: reqwest::Error) -> Error {
    let plain = error.url().is_some_and(|url| url.scheme() == "http");
    let error = error.without_url();
    let root = root_cause(&error);
    if let Some(fault) = TlsKeys::REGISTRY.setup_fault(&error) {
        fault
    } else if causes(&error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) {
        setup(format!("the reply is not HTTP ({root}); check the port, and whether the URL needs https://"))
    } else if root.contains("proxy authorization required") {
        // The type of this error is private to hyper-util.
        setup(format!("HTTP 407 Proxy Authentication Required; {PROXY_ADVICE}"))
    } else if root.starts_with("unsupported scheme socks") {
        setup("SOCKS proxies are not supported; name an HTTP proxy in HTTPS_PROXY or HTTP_PROXY, or use NO_PROXY")
    } else if error.is_builder() {
        setup(format!("{root}; check the URL"))
    } else if error.is_connect() {
        Error::new(ErrorKind::Outage, format!("cannot connect: {root}"))
    } else if error.is_timeout() {
        Error::new(ErrorKind::Outage, "the request timed out (registry.requestTimeout)")
    } else {
        // A TLS server may hang up on plain HTTP without a word, just as a restarting one does.
        let hint = if plain { "; if this lasts, check whether the URL needs https://" } else { "" };
        Error::new(ErrorKind::Outage, format!("the connection broke: {root}{hint}"))
    }
}
