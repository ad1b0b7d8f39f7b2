//! The token that Amazon MSK takes for IAM, through SASL's OAUTHBEARER.

use std::time::{Duration, SystemTime};

use reqsign_aws_v4::RequestSigner;
use reqsign_core::time::Timestamp;

use super::{Aws, is_region};
use crate::{Error, Result, Secret};

const LIFETIME: Duration = Duration::from_secs(900);

/// What a Kafka client logs in to MSK with.
#[derive(Debug)]
pub struct MskToken {
    /// A presigned URL, in base64url. Nothing ever requests it: the broker checks its signature.
    pub token: Secret,
    /// When it must have been replaced.
    pub expires: SystemTime,
}

impl Aws {
    /// Makes a new token.
    pub fn msk_token(&self) -> Result<MskToken> {
        let url = format!("https://kafka.{}.amazonaws.com/?Action=kafka-cluster%3AConnect", self.region);
        let (request, ()) = http::Request::get(url).body(()).map_err(|e| Error::setup(e.to_string()))?.into_parts();
        let (mut credential, now) = (self.current()?, Timestamp::now());
        // AWS's signers always ask for 900 seconds, which reqsign refuses of credentials that expire sooner.
        let expires = credential.expires_in.take().map_or(now + LIFETIME, |expires| expires.min(now + LIFETIME));
        let signer = RequestSigner::new("kafka-cluster", &self.region).with_time(now);
        let signed = self.sign_with(signer, credential, request, b"", Some(LIFETIME))?;
        let url = format!("{}&User-Agent=schemaduct%2F{}", signed.uri, env!("CARGO_PKG_VERSION"));
        let token = base64_simd::URL_SAFE_NO_PAD.encode_to_string(url).into();
        Ok(MskToken { token, expires: expires.as_system_time() })
    }
}

/// The region in the address of an MSK broker, such as `b-1.shop.x1y2.c3.kafka.eu-west-1.amazonaws.com:9098`.
pub fn msk_region(broker: &str) -> Option<&str> {
    let (name, _) = broker.rsplit_once(".amazonaws.").or_else(|| broker.rsplit_once(".api.aws"))?;
    let mut labels = name.rsplit('.');
    let (region, service) = labels.next().zip(labels.next())?;
    (is_region(region) && service.starts_with("kafka")).then_some(region)
}
