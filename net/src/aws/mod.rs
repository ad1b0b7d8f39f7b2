//! AWS: finding credentials as its SDKs do, and signing with them.

mod context;
mod credentials;
mod msk;
mod profile;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::request::Parts;
use reqsign_aws_v4::{Credential, PayloadChecksumMode, PayloadHash, Profile, RequestSigner};
use reqsign_core::hash::hex_sha256;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, SignRequest, SigningCredential};
use reqsign_crypto_rustcrypto::RustCryptoProvider;

pub use self::msk::{MskToken, msk_region};
use crate::http::{Client, ClientOptions, Endpoint, quote};
use crate::{Cancel, Error, ErrorKind, Result, Secret, causes};

/// Credentials are renewed this long before they expire. EC2 has the next ones ready by then.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

/// What overrides the `AWS_*` variables and the files in `~/.aws`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AwsOptions {
    /// The region. Without it, that of `AWS_REGION`, `AWS_DEFAULT_REGION` or the profile.
    pub region: Option<String>,
    /// The profile to use, in place of `AWS_PROFILE` and of any keys in the environment.
    pub profile: Option<String>,
    /// A role to assume with the credentials that are found.
    pub role: Option<Role>,
}

/// An IAM role to assume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    /// Its ARN.
    pub arn: String,
    /// The session's name in CloudTrail. By default, `schemaduct`.
    pub session_name: Option<String>,
    /// The external ID that its trust policy asks for.
    pub external_id: Option<Secret>,
}

/// The keys that a request is signed with.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// The access key's ID.
    pub access_key_id: Secret,
    /// The secret access key.
    pub secret_access_key: Secret,
    /// The token of temporary credentials.
    pub session_token: Option<Secret>,
    /// When they expire, if their source says.
    pub expires: Option<SystemTime>,
}

/// One identity in one region. It keeps its credentials until they are due for renewal.
///
/// Calls block, and may be made from any thread, inside async code too.
pub struct Aws {
    region: String,
    role: Option<Role>,
    profile: Profile,
    context: Context,
    /// Its thread runs reqsign's futures.
    client: Arc<Client>,
    cached: Mutex<Option<Credential>>,
}

impl Aws {
    /// Reads the environment and the profile. It looks for no credentials until they are needed.
    pub fn new(options: AwsOptions, cancel: &Cancel) -> Result<Self> {
        Self::load(options, false, cancel)
    }

    /// As [`new`](Self::new). But a store that only speaks S3's API may have no region, or one such as `auto`.
    pub fn for_s3(options: AwsOptions, cancel: &Cancel) -> Result<Self> {
        Self::load(options, true, cancel)
    }

    fn load(options: AwsOptions, is_s3: bool, cancel: &Cancel) -> Result<Self> {
        let mut env = context::environment(&options);
        let (context, client) = context::new(&env, cancel)?;
        let loading = context.clone().with_env(env.clone());
        let profile = client.run(async move { profile::load(&loading).await })?;
        let region = options.region.or_else(|| profile.region().map(str::to_owned));
        let region = region.or_else(|| is_s3.then(|| "us-east-1".to_owned()));
        let region = region.ok_or_else(|| Error::setup("the AWS region is not known: set AWS_REGION"))?;
        if !(is_region(&region) || is_s3 && is_word(&region)) {
            return Err(Error::setup(format!("{region:?} is not an AWS region, such as eu-west-1")));
        }
        // STS is asked in this region, unless the environment names another. reqsign would use the global endpoint.
        env.envs.entry("AWS_REGION".to_owned()).or_insert_with(|| region.clone());
        env.envs.entry("AWS_STS_REGIONAL_ENDPOINTS".to_owned()).or_insert_with(|| "regional".to_owned());
        let context = context.with_env(env);
        Ok(Self { region, role: options.role, profile, context, client, cached: Mutex::default() })
    }

    /// The region that requests are signed for.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// The PEM file that `AWS_CA_BUNDLE` names, of the certificates to trust instead of the host's roots.
    pub fn ca_bundle(&self) -> Option<PathBuf> {
        self.context.env_var(context::CA_BUNDLE).map(PathBuf::from)
    }

    /// A client for a service, which trusts what `AWS_CA_BUNDLE` names.
    pub fn http_client(&self, options: ClientOptions) -> Result<Client> {
        Client::new(context::tls_files(self.ca_bundle().as_deref()), options, &Cancel::new())
    }

    /// The URL of a service such as `glue`, without a final slash: the one that is configured, or else AWS's own.
    pub fn endpoint(&self, service: &str) -> Result<String> {
        let variable = format!("AWS_ENDPOINT_URL_{}", service.to_ascii_uppercase());
        let configured = match self.context.env_var(&variable) {
            Some(url) => Some((variable.as_str(), url)),
            None => self.profile.endpoint_url().map(|url| ("AWS_ENDPOINT_URL (or endpoint_url)", url.to_owned())),
        };
        let ignore = self.context.env_var("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
        let ignore = ignore.as_deref().or_else(|| self.profile.get("ignore_configured_endpoint_urls"));
        match configured.filter(|_| !ignore.is_some_and(|ignore| ignore.eq_ignore_ascii_case("true"))) {
            Some((setting, url)) => match Endpoint::parse(url.trim()) {
                Ok(endpoint) => Ok(endpoint.base()),
                Err(fault) => Err(Error::setup(format!("{setting} {fault}"))),
            },
            None => Ok(format!("https://{service}.{}.{}", self.region, dns_suffix(&self.region))),
        }
    }

    /// The current credentials, for a library that signs by itself.
    pub fn credentials(&self) -> Result<Credentials> {
        let Credential { access_key_id, secret_access_key, session_token, expires_in } = self.current()?;
        Ok(Credentials {
            access_key_id: access_key_id.into(),
            secret_access_key: secret_access_key.into(),
            session_token: session_token.map(Secret::from),
            expires: expires_in.map(Timestamp::as_system_time),
        })
    }

    /// Adds the headers of Signature Version 4 to a request for `service` that will be sent with `body`.
    pub fn sign(&self, service: &str, request: Parts, body: &[u8]) -> Result<Parts> {
        let signer = RequestSigner::new(service, &self.region);
        self.sign_with(signer, self.current()?, request, body, None)
    }

    /// Signs in the headers, or with a `lifetime`, in the query.
    fn sign_with(
        &self,
        signer: RequestSigner,
        credential: Credential,
        mut request: Parts,
        body: &[u8],
        lifetime: Option<Duration>,
    ) -> Result<Parts> {
        request.extensions.insert(hex_sha256(&RustCryptoProvider, body).and_then(PayloadHash::new).map_err(convert)?);
        let (signer, context) =
            (signer.with_payload_checksum_mode(PayloadChecksumMode::NoHeader), self.context.clone());
        self.client.run(async move {
            signer.sign_request(&context, &mut request, Some(&credential), lifetime).await.map_err(convert)?;
            Ok(request)
        })
    }

    fn current(&self) -> Result<Credential> {
        // The lock is held throughout, so that concurrent callers share one look-up.
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(credential) = cached.as_ref().filter(|credential| !needs_renewal(credential)) {
            return Ok(credential.clone());
        }
        let (context, region, role) = (self.context.clone(), self.region.clone(), self.role.clone());
        let is_renewal = cached.is_some();
        let found = self.client.run(async move { credentials::find(&context, &region, role, is_renewal).await });
        match (found.map_err(|error| error.context("no AWS credentials")), cached.as_ref()) {
            (Ok(new), _) => Ok(cached.insert(new).clone()),
            (Err(error), Some(old)) if error.kind == ErrorKind::Outage && old.is_valid() => {
                tracing::warn!("keeping the AWS credentials, since their renewal failed: {error}");
                Ok(old.clone())
            }
            (Err(error), _) => Err(error),
        }
    }
}

/// Whether `name` has the form of a region, such as `eu-west-1`. It becomes a part of host names.
pub fn is_region(name: &str) -> bool {
    name.contains('-') && name.split('-').all(is_word)
}

fn is_word(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
}

/// Makes a service's message fit for a log, without the credentials and the signature in the `headers` that it answers.
pub fn redact(message: &str, headers: &HeaderMap) -> String {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let part = |start, end| header("authorization")?.split_once(start)?.1.split(end).next();
    let secrets = [header("x-amz-security-token"), part("Credential=", '/'), part("Signature=", ',')];
    // After a wrong signature, the other lines repeat the whole request.
    let line = message.lines().next().unwrap_or_default().to_owned();
    quote(&secrets.into_iter().flatten().fold(line, |line, secret| line.replace(secret, "[redacted]")), None)
}

fn dns_suffix(region: &str) -> &'static str {
    match region.split_once('-') {
        Some(("cn", _)) => "amazonaws.com.cn",
        Some(("eusc", _)) => "amazonaws.eu",
        _ => "amazonaws.com",
    }
}

fn needs_renewal(credential: &Credential) -> bool {
    match credential.expires_in {
        Some(_) => !credential.is_valid_at(Timestamp::now() + RENEWAL_MARGIN),
        // Temporary keys in a profile do not say when they expire, and another program replaces them in the file.
        None => credential.session_token.is_some(),
    }
}

/// Of an error's causes only ours and the system's are quoted, since a parser's may repeat what it was given.
fn convert(error: reqsign_core::Error) -> Error {
    let mut message = error.to_string();
    message.extend(error.context().iter().filter_map(|note| Some(format!(" {}", note.strip_prefix("file: ")?))));
    let mut kind = if error.is_retryable() { ErrorKind::Outage } else { ErrorKind::Setup };
    if let Some(cause) = causes(&error).find_map(|cause| cause.downcast_ref::<Error>()) {
        (kind, message) = (cause.kind, format!("{message}: {cause}"));
    } else if let Some(cause) = causes(&error).find_map(|cause| cause.downcast_ref::<std::io::Error>()) {
        message = format!("{message}: {cause}");
    }
    Error::new(kind, quote(&message, None))
}
