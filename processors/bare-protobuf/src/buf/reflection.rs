//! Buf's reflection API: one call of the Connect protocol, made as a GET with the binary codec.

use std::thread;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use prost::Message;
use schemaduct_protobuf::Limits;
use schemaduct_registry_client::{Cancel, Config, Error, ErrorKind, HttpAnswer, HttpClient, Result};

use super::BufModule;

const METHOD: &str = "/buf.reflect.v1beta1.FileDescriptorSetService/GetFileDescriptorSet";
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// One module, as it was last fetched.
pub(super) struct Module {
    pub(super) name: String,
    client: HttpClient,
    request: Request,
    response: Response,
}

#[derive(Message)]
struct Request {
    #[prost(string, tag = "1")]
    module: String,
    #[prost(string, tag = "2")]
    version: String,
}

#[derive(Message)]
struct Response {
    #[prost(bytes = "vec", tag = "1")]
    file_descriptor_set: Vec<u8>,
    /// The commit, if the registry tells it.
    #[prost(string, tag = "2")]
    version: String,
}

impl Module {
    /// Fetches a module. An outage is waited out for `timeout`; a refusal is final.
    pub(super) fn load(settings: &BufModule, timeout: Duration, limits: &Limits, cancel: &Cancel) -> Result<Self> {
        let name = format!("bsr module {} at {}", settings.module, settings.location());
        let config = Config { request_timeout: timeout, max_schema_size: limits.schema_bytes, ..settings.config() };
        let client = HttpClient::new(&config, cancel).map_err(|error| error.context(&name))?;
        let request =
            Request { module: settings.module.clone(), version: settings.version.clone().unwrap_or_default() };
        let mut module = Self { name, client, request, response: Response::default() };

        let deadline = Instant::now() + timeout;
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_DELAY);
        let mut delays = backoff.with_jitter().without_max_times().build();
        while let Err(error) = module.update() {
            let delay = delays.next().max(error.retry_after()).unwrap_or_default();
            if error.kind() != ErrorKind::Outage || Instant::now() + delay > deadline {
                return Err(error);
            }
            tracing::warn!("{error}; trying again");
            thread::sleep(delay);
        }
        Ok(module)
    }

    /// The serialized `FileDescriptorSet`, imports included.
    pub(super) fn files(&self) -> &[u8] {
        &self.response.file_descriptor_set
    }

    /// Fetches the module again, and says whether it has changed.
    pub(super) fn update(&mut self) -> Result<bool> {
        let is_pinned_commit = !self.request.version.is_empty() && self.request.version == self.response.version;
        if is_pinned_commit {
            return Ok(false);
        }
        let Some(response) = self.fetch().map_err(|error| error.context(&self.name))? else { return Ok(false) };
        let has_changed = response.file_descriptor_set != self.files();
        self.response = response;
        Ok(has_changed)
    }

    /// The module, unless the registry says that it is still the one that is known.
    fn fetch(&self) -> Result<Option<Response>> {
        let known = HeaderValue::from_str(&self.response.version).ok().filter(|version| !version.is_empty());
        let is_conditional = known.is_some();
        let headers = HeaderMap::from_iter(known.map(|version| (header::IF_NONE_MATCH, version)));
        let message = base64_simd::URL_SAFE_NO_PAD.encode_to_string(self.request.encode_to_vec());
        let path = format!("{METHOD}?base64=1&connect=v1&encoding=proto&message={message}");
        let answer = self.client.get(&path, headers)?;
        match answer.status {
            StatusCode::NOT_MODIFIED if is_conditional => Ok(None),
            StatusCode::OK => match Response::decode(&*answer.body) {
                Ok(response) if !response.file_descriptor_set.is_empty() => Ok(Some(response)),
                _ => Err(Error::new(ErrorKind::Setup, "the answer is not that of Buf's reflection API; check `url`")),
            },
            _ => Err(self.refusal(&answer)),
        }
    }

    fn refusal(&self, HttpAnswer { status, body }: &HttpAnswer) -> Error {
        let details = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
        let said = details["code"].as_str().map(|code| {
            format!(" ({})", self.client.quote(&format!("{code}: {}", details["message"].as_str().unwrap_or_default())))
        });
        let advice = match *status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "check `api_key`",
            _ if said.is_some() => "check `module` and `version`, and `api_key` if the module is private",
            _ => "check `url`",
        };
        Error::new(ErrorKind::Setup, format!("HTTP {status}{}; {advice}", said.unwrap_or_default()))
    }
}
