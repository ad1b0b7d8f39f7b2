//! What reqsign is given to work with: the environment, files, processes and HTTP.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use bytes::Bytes;
use http::uri::Scheme;
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, HttpSend, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_sleep_tokio::TokioSleep;

use super::AwsOptions;
use crate::http::{Client, ClientOptions};
use crate::tls::{SettingNames, TlsFiles};
use crate::{Cancel, Result};

const LIMITS: ClientOptions = ClientOptions {
    timeout: Duration::from_secs(30),
    timeout_setting: "30 s",
    max_body: 1 << 20,
    max_body_setting: "the look-up of AWS credentials",
};
/// Long enough for a `credential_process` that waits for a sign-in in a browser.
const PROCESS_TIMEOUT: Duration = Duration::from_secs(300);
pub(super) const CA_BUNDLE: &str = "AWS_CA_BUNDLE";

/// The process's variables, with the profile of `options`. One that is empty counts as unset, as in AWS's SDKs.
pub(super) fn environment(options: &AwsOptions) -> StaticEnv {
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let envs = variables.filter(|(_, value)| !value.is_empty()).collect();
    let mut env = StaticEnv { home_dir: env::home_dir(), envs };
    if let Some(profile) = &options.profile {
        env.envs.insert("AWS_PROFILE".to_owned(), profile.clone());
        env.envs.remove("AWS_ACCESS_KEY_ID");
        env.envs.remove("AWS_WEB_IDENTITY_TOKEN_FILE");
    }
    env
}

/// A context that still lacks its environment, and a client that can run the futures which use it.
pub(super) fn new(env: &StaticEnv, cancel: &Cancel) -> Result<(Context, Arc<Client>)> {
    let tls = tls_files(env.envs.get(CA_BUNDLE).map(Path::new));
    let client = Arc::new(Client::new(tls, LIMITS, cancel)?);
    let context = Context::new()
        .with_crypto(RustCryptoProvider)
        .with_file_read(TokioFileRead)
        .with_sleep(TokioSleep)
        .with_command_execute(TokioCommandExecute.with_timeout(PROCESS_TIMEOUT))
        .with_http_send(Http { https: client.clone(), plain: Client::without_proxy(tls, LIMITS, cancel)? });
    Ok((context, client))
}

pub(super) fn tls_files(ca: Option<&Path>) -> TlsFiles<'_> {
    let names = SettingNames { ca: CA_BUNDLE, cert: "a client certificate", key: "its key", password: None };
    TlsFiles { names, ca, cert: None, key: None, password: None }
}

struct Http {
    https: Arc<Client>,
    /// The endpoints of an instance or a container speak plain HTTP. A proxy would see the credentials that they give,
    /// or answer with those of its own machine.
    plain: Client,
}

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let client = if request.uri().scheme() == Some(&Scheme::HTTPS) { &self.https } else { &self.plain };
        let response = client.exchange(request).await;
        let (response, _) =
            response.map_err(|error| reqsign_core::Error::unexpected("no answer").with_source(error))?;
        Ok(http::Response::builder().status(response.status).body(response.body.into())?)
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}
