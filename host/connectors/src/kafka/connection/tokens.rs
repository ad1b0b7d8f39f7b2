//! Where the tokens come from that a client logs in with, for `OAUTHBEARER` and for MSK's IAM.

use std::time::{Duration, SystemTime};

use rdkafka::ClientConfig;
use rdkafka::client::OAuthToken;
use schemaduct_net::aws::{Aws, AwsOptions, Role, msk_region};
use schemaduct_net::http::{Client, ClientCredentials, ClientOptions, OAuth, escape};
use schemaduct_net::properties::{Sasl, SaslMechanism};
use schemaduct_net::tls::SettingNames;
use schemaduct_net::{Cancel, Error, Result, Secret, Stores};

use super::KafkaConnection;

const TLS_SETTINGS: SettingNames =
    SettingNames { ca: "`oauth.caCert`", cert: "the client certificate", key: "its key", password: None };
/// A token is fetched within a poll, which a stop has to wait for.
const LIMITS: ClientOptions = ClientOptions {
    timeout: Duration::from_secs(10),
    timeout_setting: "10s",
    max_body: 1 << 20,
    max_body_setting: "the connector",
};
/// librdkafka asks again before a token expires. A fixed one is the same then, and the broker judges it.
const FIXED_LIFETIME: Duration = Duration::from_secs(3600);

pub(in crate::kafka) enum Tokens {
    Fixed(Secret),
    Issuer(Box<(OAuth, Client)>),
    Msk(Box<Aws>),
}

/// Has librdkafka's own OAuth client fetch the tokens of a login that has extensions, since rdkafka gives no way to
/// send those with a token of ours.
///
/// Other logins do not use that client. It takes only a JSON Web Token with a subject, from an issuer that accepts
/// basic authentication. It cannot tell an outage from a refusal, and quotes what the issuer says, which may repeat the
/// request. So when it fails, [`Tokens`] is asked for the reason.
pub(super) fn send_extensions(sasl: &Sasl, config: &mut ClientConfig) -> Result<()> {
    let Sasl { token_url: Some(url), client_id: Some(id), client_secret: Some(secret), .. } = sasl else {
        return Ok(());
    };
    if sasl.mechanism != Some(SaslMechanism::OAuthBearer) || sasl.extensions.is_empty() {
        return Ok(());
    }
    let pair = |(name, value): &(String, String)| format!("{name}={}", value.replace('\\', "\\\\").replace(',', "\\,"));
    config
        .set("sasl.oauthbearer.method", "oidc")
        .set("sasl.oauthbearer.token.endpoint.url", url.expose())
        .set("sasl.oauthbearer.client.id", id)
        .set("sasl.oauthbearer.client.secret", secret.expose())
        .set("sasl.oauthbearer.extensions", sasl.extensions.iter().map(pair).collect::<Vec<_>>().join(","));
    if let Some(scope) = &sasl.scope {
        // It goes into the form as it is.
        config.set("sasl.oauthbearer.scope", escape(scope).to_string());
    }
    match &sasl.token_trust {
        Some(store) => config.set("https.ca.pem", store.trusted_pem()?.expose()),
        None => config.set("https.ca.location", "probe"),
    };
    Ok(())
}

impl Tokens {
    /// `None` for a login with a password. It makes no request.
    pub(super) fn open(connection: &KafkaConnection) -> Result<Option<Self>> {
        let sasl = connection.cluster.sasl.clone();
        Ok(match sasl {
            Sasl { mechanism: Some(SaslMechanism::AwsMskIam), .. } => {
                let named = connection.cluster.servers.iter().find_map(|server| msk_region(server));
                let role = |arn| Role { arn, session_name: sasl.aws_session_name, external_id: sasl.aws_external_id };
                let options = AwsOptions {
                    region: connection.aws_region.as_deref().or(named).map(String::from),
                    profile: sasl.aws_profile,
                    role: sasl.aws_role.map(role),
                };
                Some(Self::Msk(Aws::new(options, &Cancel::new())?.into()))
            }
            Sasl { mechanism: Some(SaslMechanism::OAuthBearer), token: Some(token), .. } => Some(Self::Fixed(token)),
            Sasl { mechanism: Some(SaslMechanism::OAuthBearer), .. } => {
                let oauth = OAuth::new(ClientCredentials {
                    token_url: sasl.token_url.unwrap_or_default(),
                    client_id: sasl.client_id.unwrap_or_default(),
                    client_secret: sasl.client_secret.unwrap_or_default(),
                    scope: sasl.scope,
                    settings: "oauth.*",
                });
                let stores = Stores { trust: sasl.token_trust, ..Stores::default() };
                Some(Self::Issuer((oauth, Client::with_stores(&stores, TLS_SETTINGS, LIMITS, &Cancel::new())?).into()))
            }
            _ => None,
        })
    }

    /// A token that has not expired.
    pub(in crate::kafka) fn current(&self) -> Result<OAuthToken> {
        let (token, expires) = match self {
            Self::Fixed(token) => (token.clone(), SystemTime::now() + FIXED_LIFETIME),
            Self::Issuer(issuer) => {
                issuer.0.token(&issuer.1).map_err(|error| error.context("no token from the OAuth issuer"))?
            }
            Self::Msk(aws) => {
                let signed = aws.msk_token().map_err(|error| error.context("no token for MSK"))?;
                (signed.token, signed.expires)
            }
        };
        // librdkafka would quote such a token in its error.
        if !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::setup("the token for Kafka holds a space or a character that is not ASCII"));
        }
        if expires <= SystemTime::now() {
            return Err(Error::setup("the token for Kafka has already expired; check the clock"));
        }
        let millis = expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        // The broker takes the principal from the token.
        Ok(OAuthToken { token: token.expose().into(), principal_name: "schemaduct".into(), lifetime_ms: millis as i64 })
    }
}
