//! One call of Glue's JSON API, and what each kind of refusal means for the caller.

use http::{Request, header};
use schemaduct_net::aws::{Aws, redact};
use schemaduct_net::http::{Client, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorKind, Result};

const SERVICE: &str = "glue";
const MEDIA_TYPE: &str = "application/x-amz-json-1.1";

pub(super) struct Api {
    aws: Aws,
    client: Client,
    url: String,
}

/// Glue sends nearly every refusal with HTTP 400, so only this tells throttling from a missing schema.
#[derive(Deserialize)]
struct Refusal {
    /// The error's name, perhaps after a namespace and `#`.
    #[serde(rename = "__type")]
    kind: String,
    #[serde(default, alias = "Message")]
    message: Option<String>,
}

impl Api {
    pub(super) fn new(aws: Aws, client: Client) -> Result<Self> {
        Ok(Self { url: aws.endpoint(SERVICE)?, aws, client })
    }

    pub(super) fn call<T: DeserializeOwned>(&self, action: &str, input: &Value) -> Result<T> {
        self.send(action, &input.to_string()).map_err(|error| error.context(format_args!("Glue at {}", self.url)))
    }

    fn send<T: DeserializeOwned>(&self, action: &str, body: &str) -> Result<T> {
        let url = format!("{}/", self.url);
        let request = Request::post(&url)
            .header(header::CONTENT_TYPE, MEDIA_TYPE)
            .header("x-amz-target", format!("AWSGlue.{action}"))
            .body(())
            .map_err(|error| Error::new(ErrorKind::Setup, error.to_string()))?;
        let mut headers = self.aws.sign(SERVICE, request.into_parts().0, body.as_bytes())?.headers;
        // The client adds it again, with the body.
        headers.remove(header::CONTENT_TYPE);
        let response = self.client.send(&url, headers.clone(), Some((MEDIA_TYPE, body)))?;
        if response.status.is_success() {
            return serde_json::from_slice(&response.body).map_err(|_| foreign(&response));
        }
        let Ok(Refusal { kind, message }) = serde_json::from_slice(&response.body) else {
            return Err(response.outage().map_or_else(|| foreign(&response), Error::from));
        };
        let message = redact(&message.unwrap_or_default(), &headers);
        Err(classify(&response, action, &redact(kind.rsplit('#').next().unwrap_or_default(), &headers), &message))
    }
}

fn classify(response: &Response, action: &str, name: &str, message: &str) -> Error {
    let setup = |advice: &str| Error::new(ErrorKind::Setup, format!("{name}: {message}; {advice}"));
    let kind = match name {
        // No record is to blame for a mistyped URL. Only the text says what is missing.
        "EntityNotFoundException" if message.starts_with("Registry is not found") => {
            return setup("check the region and the registry in the url");
        }
        "EntityNotFoundException" => ErrorKind::NotFound,
        "InvalidInputException" | "ValidationException" => ErrorKind::Rejected,
        // In both cases another writer is at work on the same schema, and the next attempt finds what it has made.
        "AlreadyExistsException" | "ConcurrentModificationException" => ErrorKind::Outage,
        "ThrottlingException"
        | "TooManyRequestsException"
        | "RequestLimitExceeded"
        | "OperationTimeoutException"
        | "InternalServiceException" => ErrorKind::Outage,
        _ if response.outage().is_some() => ErrorKind::Outage,
        "AccessDeniedException" => return setup(&format!("the AWS credentials need the permission glue:{action}")),
        "ResourceNumberLimitExceededException" => return setup("delete unused versions, or raise the quota"),
        _ => return setup("check the AWS credentials, the region and this machine's clock"),
    };
    Error::new(kind, format!("{name}: {message}")).with_retry_after(response.retry_after)
}

fn foreign(response: &Response) -> Error {
    let message = format!("{} with a reply that is not Glue's; check AWS_ENDPOINT_URL", response.summary());
    Error::new(ErrorKind::Setup, message)
}
