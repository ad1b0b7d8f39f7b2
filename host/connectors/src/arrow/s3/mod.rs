//! Amazon S3, and stores that speak its API.

mod bucket;
mod object;
mod store;
mod transport;
mod upload;

use std::fmt;
use std::path::Path;

pub(super) use bucket::Bucket;
pub(super) use object::Object;
use object_store::path::Path as Key;
use schemaduct_net::http::Endpoint;
use schemaduct_sdk::settings;
use schemaduct_sdk::settings::Check;

const SCHEME: &str = "s3://";

settings! {
    /// How a `path` that begins with `s3://` is reached.
    #[derive(Clone, Debug)]
    pub struct S3Settings {
        /// For S3: the URL of a compatible store. By default that of `AWS_ENDPOINT_URL`, or else Amazon's.
        pub endpoint: Option<String> => "s3.endpoint",
        /// For S3: the bucket's region. By default that of `AWS_REGION` or the profile, or else `us-east-1`.
        pub region: Option<String> => "s3.region",
        /// For S3: the AWS profile to sign in with, in place of any keys in the environment.
        pub profile: Option<String> => "s3.profile",
        /// For S3: the ARN of a role to assume.
        pub role: Option<String> => "s3.role",
    }

    fn check(&self, check: &mut Check) {
        match self.endpoint.as_deref().map(Endpoint::parse) {
            Some(Err(fault)) => check.fault("s3.endpoint", fault),
            Some(Ok(Endpoint { credentials: Some(_), .. })) => check.fault("s3.endpoint", NO_CREDENTIALS),
            _ => {}
        }
    }
}

const NO_CREDENTIALS: &str = "takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile";

/// `s3://BUCKET/KEY`. As in AWS's own tools, the key has no escapes.
#[derive(Clone)]
pub(super) struct S3Url {
    bucket: String,
    key: Key,
}

impl S3Url {
    /// `None` for a local path. An error is the rest of a sentence about `path`, and never quotes it.
    pub(super) fn parse(path: &Path) -> Option<Result<Self, &'static str>> {
        let (scheme, rest) = path.to_str()?.split_at_checked(SCHEME.len())?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
            && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        scheme.eq_ignore_ascii_case(SCHEME).then(|| match Key::parse(key) {
            _ if !is_name && rest.contains('@') => Err(NO_CREDENTIALS),
            _ if !is_name => Err("must be s3://BUCKET/PREFIX/; the address of a compatible store is `s3.endpoint`"),
            Ok(parsed) if !key.starts_with('/') => Ok(Self { bucket: bucket.into(), key: parsed }),
            _ => Err("has an empty name, `.`, `..` or a control character in its key"),
        })
    }

    /// Reports what is wrong with a `path` setting.
    pub(super) fn check(path: &Path, check: &mut Check) {
        match Self::parse(path) {
            Some(Err(fault)) => check.fault("path", fault),
            // It would become a local folder that is named after the scheme.
            None if path.to_string_lossy().split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/')) => {
                check.fault("path", "must be a local path, or begin with s3://");
            }
            _ => {}
        }
    }

    /// The folder that it is in, and its name there.
    pub(super) fn parent(&self) -> (Self, &str) {
        let parent = Self { bucket: self.bucket.clone(), key: self.key.parent().unwrap_or_default() };
        (parent, self.key.filename().unwrap_or_default())
    }
}

/// As a folder, with a final slash.
impl fmt::Display for S3Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.key.as_ref().is_empty() { "" } else { "/" };
        write!(f, "{SCHEME}{}/{}{slash}", self.bucket, self.key)
    }
}
