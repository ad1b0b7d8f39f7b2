//! Carries object_store's requests, with the credentials and the HTTP client that the other connectors have.
//!
//! object_store would retry a request with its first signature, which is good for 15 minutes. So requests are signed
//! here, anew for each attempt, and an outage of any length is waited out.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use http::header::IF_NONE_MATCH;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use schemaduct_net::aws::{Aws, AwsOptions, Role, redact};
use schemaduct_net::http::{self as net_http, Client, quote};
use schemaduct_net::{self as net, Backoff, Cancel, ErrorKind, LogThrottle};
use serde::Deserialize;

use super::S3Settings;
use crate::network::lock;

const LIMITS: net_http::ClientOptions = net_http::ClientOptions {
    timeout: Duration::from_secs(120),
    timeout_setting: "120 s",
    max_body: 1 << 30,
    max_body_setting: "the S3 client",
};
/// The codes that ask for another attempt, whatever status they come with.
const RETRYABLE: [&str; 6] = [
    "ConditionalRequestConflict",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
];

/// Its calls block. Clones share their connections.
#[derive(Clone)]
pub(super) struct Transport {
    pub(super) endpoint: String,
    pub(super) aws: Arc<Aws>,
    client: Arc<Client>,
    throttle: Arc<Mutex<LogThrottle>>,
    /// Whether an upload is completed only if its key is free, for which object_store has no call.
    never_overwrites: bool,
}

/// Why a request has failed. It holds no secret.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    /// There is none if the store has not answered.
    status: Option<StatusCode>,
    code: String,
    is_outage: bool,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ErrorBody {
    code: String,
    message: String,
}

impl Transport {
    pub(super) fn new(settings: &S3Settings, never_overwrites: bool) -> net::Result<Self> {
        let role = settings.role.clone().map(|arn| Role { arn, session_name: None, external_id: None });
        let options = AwsOptions { region: settings.region.clone(), profile: settings.profile.clone(), role };
        let aws = Aws::for_s3(options, &Cancel::new())?;
        let endpoint = match &settings.endpoint {
            Some(endpoint) => endpoint.trim_end_matches('/').into(),
            None => aws.endpoint("s3")?,
        };
        let client = aws.http_client(LIMITS)?.into();
        Ok(Self { endpoint, aws: aws.into(), client, throttle: Arc::default(), never_overwrites })
    }

    /// Sends a request as often as it takes to get an answer that is not an outage.
    pub(super) fn send(&self, mut request: Request<Bytes>) -> Result<http::Response<Bytes>, Fault> {
        if is_completion(&request) && self.never_overwrites {
            request.headers_mut().insert(IF_NONE_MATCH, HeaderValue::from_static("*"));
        }
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2)).with_jitter();
        loop {
            let began = Instant::now();
            let fault = match self.attempt(&request) {
                // A process that was suspended may have sent a signature that had expired.
                Err(fault) if fault.is_outage || began.elapsed() > LIMITS.timeout => fault,
                answer => return answer,
            };
            // Some stores fail for ever to complete an upload that is gone. Listing its parts tells the two apart.
            if is_completion(&request) && fault.is(StatusCode::INTERNAL_SERVER_ERROR) {
                let list_parts = Request::get(request.uri()).body(Bytes::new()).map_err(|error| Fault::of(&error))?;
                self.attempt(&list_parts).err().filter(Fault::is_missing).map_or(Ok(()), Err)?;
            }
            if lock(&self.throttle).allow() {
                tracing::warn!("waiting for S3 at {}: {fault}", self.endpoint);
            }
            thread::sleep(backoff.next_delay());
        }
    }

    fn attempt(&self, request: &Request<Bytes>) -> Result<http::Response<Bytes>, Fault> {
        let signed = self.sign(request)?;
        let sent = signed.headers().clone();
        let (response, headers) = self.client.execute(signed).map_err(|error| Fault::of(&error))?;
        let error = || quick_xml::de::from_reader::<_, ErrorBody>(&*response.body).unwrap_or_default();
        // S3 may find that a completion fails only after it has sent the status.
        if response.status.is_success() && (!is_completion(request) || error().code.is_empty()) {
            let mut reply = http::Response::new(response.body.into());
            (*reply.status_mut(), *reply.headers_mut()) = (response.status, headers);
            return Ok(reply);
        }
        let ErrorBody { code, message } = error();
        let is_outage = RETRYABLE.contains(&&*code)
            || (response.outage().is_some() && response.status != StatusCode::NOT_IMPLEMENTED);
        let said = if code.is_empty() { String::new() } else { redact(&format!(", {code}: {message}"), &sent) };
        Err(Fault { status: Some(response.status), code, is_outage, message: format!("{}{said}", response.summary()) })
    }

    fn sign(&self, request: &Request<Bytes>) -> Result<Request<Bytes>, Fault> {
        let found = self.aws.credentials().map_err(|error| Fault::of(&error))?;
        let credential = AwsCredential {
            key_id: found.access_key_id.expose().into(),
            secret_key: found.secret_access_key.expose().into(),
            token: found.session_token.map(|token| token.expose().into()),
        };
        let mut signed = request.clone().map(HttpRequestBody::from);
        let authorizer = AwsAuthorizer::new(&credential, "s3", self.aws.region());
        authorizer.try_authorize(&mut signed, None).map_err(|error| Fault::of(&error))?;
        Ok(signed.map(|_| request.body().clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let response = self.send(Request::from_parts(head, body.collect().await?.to_bytes()));
        Ok(response.map_err(|fault| HttpError::new(HttpErrorKind::Unknown, fault))?.map(Into::into))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

impl Fault {
    /// Finds the fault among the causes of an error, which may have come through object_store.
    pub(super) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(fault) = net::causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return fault.clone();
        }
        let (is_outage, message) = match error.downcast_ref::<net::Error>() {
            Some(error) => (error.kind == ErrorKind::Outage, error.to_string()),
            None => (false, quote(&error.to_string(), None)),
        };
        Self { status: None, code: String::new(), is_outage, message }
    }

    /// Whether a key or an upload does not exist, in a bucket that does.
    pub(super) fn is_missing(&self) -> bool {
        (self.is(StatusCode::NOT_FOUND) && self.code != "NoSuchBucket") || self.code == "NoSuchUpload"
    }

    pub(super) fn is(&self, status: StatusCode) -> bool {
        self.status == Some(status)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// Whether it is a CompleteMultipartUpload.
fn is_completion(request: &Request<Bytes>) -> bool {
    request.method() == Method::POST && request.uri().query().is_some_and(|query| query.starts_with("uploadId="))
}
