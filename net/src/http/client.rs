//! One HTTP exchange: blocking, cancellable, and bounded in time and size.

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, Method, header};
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, RequestBuilder, Url};
use tokio::runtime::{self, Runtime};

use super::Response;
use crate::tls::{SettingNames, TlsFiles, Verification};
use crate::{Cancel, Error, ErrorKind, Result, Stores, causes, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
/// A longer `Retry-After` is cut to this, so that a server's mistake cannot stall a pipeline for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
/// The most that is read of an error's body.
const MAX_ERROR_BODY: usize = 1 << 20;
const PROXY_ADVICE: &str = "check the credentials in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY";

/// An HTTP client that makes one attempt at each request. It takes its proxies from the usual variables.
///
/// Requests run on a thread of the client's own, so it may be made, called and dropped inside async code too.
pub struct Client {
    client: reqwest::Client,
    /// Absent only while being dropped.
    runtime: Option<Runtime>,
    options: ClientOptions,
    tls_names: SettingNames,
    cancel: Cancel,
}

/// The limits of a [`Client`], each with the setting that its error names.
#[derive(Clone, Copy, Debug)]
pub struct ClientOptions {
    /// How long one request may take.
    pub timeout: Duration,
    /// Such as `registry.requestTimeout`.
    pub timeout_setting: &'static str,
    /// The largest body of a successful response, in bytes.
    pub max_body: usize,
    /// Such as `limits.schema`.
    pub max_body_setting: &'static str,
}

impl Client {
    /// Reads the PEM files. It makes no request.
    pub fn new(tls: TlsFiles<'_>, options: ClientOptions, cancel: &Cancel) -> Result<Self> {
        Self::with_stores(&tls.stores(), tls.names, options, cancel)
    }

    /// As [`new`](Self::new), for certificates and keys in any form. Advice in errors uses `names`.
    pub fn with_stores(stores: &Stores, names: SettingNames, options: ClientOptions, cancel: &Cancel) -> Result<Self> {
        Self::build(reqwest::Client::builder(), stores, names, options, cancel)
    }

    /// As [`new`](Self::new), but it connects directly whatever the proxy variables say.
    #[cfg(feature = "aws")]
    pub(crate) fn without_proxy(tls: TlsFiles<'_>, options: ClientOptions, cancel: &Cancel) -> Result<Self> {
        Self::build(reqwest::Client::builder().no_proxy(), &tls.stores(), tls.names, options, cancel)
    }

    fn build(
        builder: ClientBuilder,
        stores: &Stores,
        names: SettingNames,
        options: ClientOptions,
        cancel: &Cancel,
    ) -> Result<Self> {
        // Redirects stay within one origin, so that credentials and the client certificate reach no other server.
        let redirects = Policy::custom(|next| match next.previous() {
            [first, rest @ ..] if rest.len() < MAX_REDIRECTS && first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        });
        let verification = match stores {
            Stores { skips_verification: true, .. } => Verification::None,
            Stores { skips_host_check: true, .. } => Verification::Chain,
            _ => Verification::Full,
        };
        let client = builder
            .user_agent(concat!("schemaduct/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(stores.client_config(names, verification, rustls::DEFAULT_VERSIONS)?)
            .redirect(redirects)
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(options.timeout)
            .build()
            .map_err(|error| classify(error, options.timeout_setting, names))?;
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).thread_name("http-client").enable_all().build();
        Ok(Self {
            client,
            runtime: Some(runtime.map_err(|error| Error::setup(format!("cannot start the HTTP client: {error}")))?),
            options,
            tls_names: names,
            cancel: cancel.clone(),
        })
    }

    /// GETs `url`, or POSTs a body, given as its media type and text.
    pub fn send(&self, url: &str, headers: HeaderMap, body: Option<(&str, &str)>) -> Result<Response> {
        self.request(if body.is_some() { Method::POST } else { Method::GET }, url, headers, body)
    }

    /// As [`send`](Self::send), with any method.
    pub fn request(
        &self,
        method: Method,
        url: &str,
        headers: HeaderMap,
        body: Option<(&str, &str)>,
    ) -> Result<Response> {
        let mut request = self.client.request(method, url).headers(headers);
        if let Some((media_type, text)) = body {
            request = request.header(header::CONTENT_TYPE, media_type).body(text.to_owned());
        }
        Ok(self.run(exchange(request, self.options, self.tls_names))?.0)
    }

    /// Sends any request, and gives the response with its headers.
    #[cfg(feature = "aws")]
    pub fn execute(&self, request: http::Request<bytes::Bytes>) -> Result<(Response, HeaderMap)> {
        self.run(self.exchange(request))
    }

    /// As [`execute`](Self::execute), for a future that is being [`run`](Self::run).
    #[cfg(feature = "aws")]
    pub(crate) fn exchange(
        &self,
        request: http::Request<bytes::Bytes>,
    ) -> impl Future<Output = Result<(Response, HeaderMap)>> + use<> {
        let (parts, body) = request.into_parts();
        let request = self.client.request(parts.method, parts.uri.to_string()).headers(parts.headers).body(body);
        exchange(request, self.options, self.tls_names)
    }

    /// Runs `task` on the client's thread, and blocks until it ends or is cancelled.
    pub(crate) fn run<T: Send + 'static>(&self, task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        // A channel rather than `block_on`, which panics when the caller is itself async.
        let (sender, receiver) = mpsc::channel();
        let cancel = self.cancel.clone();
        if let Some(runtime) = &self.runtime {
            runtime.spawn(async move {
                let response = tokio::select! {
                    biased;
                    () = cancel.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the request was cancelled")),
                    response = task => response,
                };
                drop(sender.send(response));
            });
        }
        receiver.recv().unwrap_or_else(|_| Err(Error::setup("the HTTP client has stopped")))
    }
}

impl Drop for Client {
    /// Dropping a runtime waits for its threads, which a slow DNS look-up holds up and async code forbids.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Reads `Retry-After`, in seconds or as a date.
fn retry_after(text: &str) -> Option<Duration> {
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(MAX_RETRY_AFTER))
}

async fn exchange(
    request: RequestBuilder,
    options: ClientOptions,
    tls_names: SettingNames,
) -> Result<(Response, HeaderMap)> {
    let failed = |error| classify(error, options.timeout_setting, tls_names);
    let mut incoming = request.send().await.map_err(failed)?;
    let headers = std::mem::take(incoming.headers_mut());
    let header = |name| headers.get(name)?.to_str().ok();
    let retry_after = header(header::RETRY_AFTER).and_then(retry_after);
    let mut response = Response { status: incoming.status(), body: Vec::new(), retry_after };
    check_arrival(&response, &headers)?;
    if !response.status.is_success() {
        // The status decides, even if the body is endless or breaks off.
        while response.body.len() < MAX_ERROR_BODY
            && let Ok(Some(chunk)) = incoming.chunk().await
        {
            response.body.extend_from_slice(&chunk);
        }
        return Ok((response, headers));
    }
    let ClientOptions { max_body, max_body_setting, .. } = options;
    while let Some(chunk) = incoming.chunk().await.map_err(failed)? {
        if chunk.len() > max_body - response.body.len() {
            return Err(Error::setup(format!(
                "the reply is over the limit of {max_body} bytes set by {max_body_setting}"
            )));
        }
        response.body.extend_from_slice(&chunk);
    }
    Ok((response, headers))
}

/// Fails for a response that says that the request never reached its service: a proxy's refusal, or a redirect.
fn check_arrival(response: &Response, headers: &HeaderMap) -> Result<()> {
    let header = |name| headers.get(name)?.to_str().ok();
    match response.status.as_u16() {
        407 => Err(Error::setup(format!("{}; {PROXY_ADVICE}", response.summary()))),
        301 if let Some(region) = header("x-amz-bucket-region") => {
            Err(Error::setup(format!("the bucket is in the region {region}; set that in AWS_REGION")))
        }
        300..=303 | 305..400 => {
            let origin = header("location").and_then(|location| Url::parse(location).ok()).map(|url| url.origin());
            let target = origin.map(|origin| format!(" to {}", origin.ascii_serialization())).unwrap_or_default();
            Err(Error::setup(format!(
                "{}{target}; a redirect is followed only to the same scheme, host and port, at most \
                 {MAX_REDIRECTS} times: give the final URL",
                response.summary()
            )))
        }
        _ => Ok(()),
    }
}

/// Tells a wrong setup from an outage, by the causes of a failed exchange.
fn classify(error: reqwest::Error, timeout_setting: &str, tls_names: SettingNames) -> Error {
    let plain = error.url().is_some_and(|url| url.scheme() == "http");
    let error = error.without_url();
    let root = root_cause(&error);
    if let Some(fault) = tls_names.setup_fault(&error) {
        fault
    } else if causes(&error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) {
        Error::setup(format!("the reply is not HTTP ({root}); check the port, and whether the URL needs https://"))
    } else if root.contains("proxy authorization required") {
        // The type of this error is private to hyper-util.
        Error::setup(format!("HTTP 407 Proxy Authentication Required; {PROXY_ADVICE}"))
    } else if root.starts_with("unsupported scheme socks") {
        Error::setup(
            "SOCKS proxies are not supported; name an HTTP proxy in HTTPS_PROXY or HTTP_PROXY, or use NO_PROXY",
        )
    } else if error.is_builder() {
        Error::setup(format!("{root}; check the URL"))
    } else if error.is_connect() {
        Error::new(ErrorKind::Outage, format!("cannot connect: {root}"))
    } else if error.is_timeout() {
        Error::new(ErrorKind::Outage, format!("the request timed out ({timeout_setting})"))
    } else {
        // A TLS server may hang up on plain HTTP without a word, just as a restarting one does.
        let hint = if plain { "; if this lasts, check whether the URL needs https://" } else { "" };
        Error::new(ErrorKind::Outage, format!("the connection broke: {root}{hint}"))
    }
}
