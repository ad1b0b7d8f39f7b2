//! The credential chain.

use std::time::Duration;

use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider, RequestSigner, SharedConfig,
    StaticCredentialProvider,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, ProvideCredential, Signer, SigningCredential};

use super::{Role, convert};
use crate::{Error, ErrorKind, Result};

/// Away from EC2 nothing answers at the metadata address, and a user is waiting to be told what is missing.
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
const ADVICE: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or run with an IAM role";

/// Finds credentials, and assumes `role` with them. `is_renewal` says that some were found before.
pub(super) async fn find(context: &Context, region: &str, role: Option<Role>, is_renewal: bool) -> Result<Credential> {
    let found = match configured(context).await? {
        Some(credential) => credential,
        None => instance(context, is_renewal).await?,
    };
    if !found.is_valid_at(Timestamp::now()) {
        return Err(Error::setup("those that were found are empty or have expired; sign in again"));
    }
    match role {
        Some(role) => assume(context, region, &found, role).await,
        None => Ok(found),
    }
}

/// Asks each source that the environment or the profile can name.
///
/// One that is named but fails ends the search. reqsign's own chain would go on to the next, and so a pod whose token
/// is refused would act as its node.
async fn configured(context: &Context) -> Result<Option<Credential>> {
    let mut profile = DefaultCredentialProvider::builder();
    let loaded = SharedConfig::new().load(context).await.map_err(convert)?;
    // A profile that assumes a role may take its first credentials from any source, and reports that one's failure.
    if loaded.get("role_arn").is_none() {
        profile = profile.no_web_identity().no_process().no_ecs().no_imds();
    }
    require_with(context, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")?;
    if let found @ Some(_) = ask(context, "the profile", profile.build()).await? {
        return Ok(found);
    }
    require_with(context, "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")?;
    if let found @ Some(_) =
        ask(context, "the web identity", AssumeRoleWithWebIdentityCredentialProvider::new()).await?
    {
        return Ok(found);
    }
    if let found @ Some(_) = ask(context, "credential_process", ProcessCredentialProvider::new()).await? {
        return Ok(found);
    }
    ask(context, "the container's endpoint", ECSCredentialProvider::new()).await
}

async fn ask(
    context: &Context,
    name: &str,
    source: impl ProvideCredential<Credential = Credential>,
) -> Result<Option<Credential>> {
    source.provide_credential(context).await.map_err(|error| convert(error).context(name))
}

/// reqsign passes over a source that has only one of its two variables.
fn require_with(context: &Context, given: &str, needed: &str) -> Result<()> {
    match (context.env_var(given), context.env_var(needed)) {
        (Some(_), None) => Err(Error::setup(format!("{given} is set, but {needed} is not"))),
        _ => Ok(()),
    }
}

/// Asks the instance's metadata service, unless `AWS_EC2_METADATA_DISABLED` is `true`.
async fn instance(context: &Context, is_renewal: bool) -> Result<Credential> {
    let source = IMDSv2CredentialProvider::new();
    let failure = match tokio::time::timeout(METADATA_TIMEOUT, source.provide_credential(context)).await {
        Ok(Ok(found)) => return found.ok_or_else(|| Error::setup(ADVICE)),
        Ok(Err(error)) => convert(error),
        Err(_) => Error::new(ErrorKind::Outage, "no answer"),
    };
    // Until the service has answered once, its silence most likely means that this is no EC2 instance.
    let failure = failure.context("the instance's metadata");
    Err(if is_renewal { failure } else { Error::setup(format!("{ADVICE} ({failure})")) })
}

async fn assume(context: &Context, region: &str, found: &Credential, role: Role) -> Result<Credential> {
    let mut keys = StaticCredentialProvider::new(&found.access_key_id, &found.secret_access_key);
    if let Some(token) = &found.session_token {
        keys = keys.with_session_token(token);
    }
    let signer = Signer::new(context.clone(), keys, RequestSigner::new("sts", region));
    let mut source = AssumeRoleCredentialProvider::new(role.arn.clone(), signer)
        .with_role_session_name(role.session_name.unwrap_or_else(|| "schemaduct".to_owned()))
        .with_region(region.to_owned())
        .with_regional_sts_endpoint();
    if let Some(id) = role.external_id {
        source = source.with_external_id(id.expose().to_owned());
    }
    let assumed = source.provide_credential(context).await.map_err(convert);
    assumed
        .and_then(|assumed| assumed.ok_or_else(|| Error::setup("STS gave no credentials")))
        .map_err(|error| error.context(format_args!("cannot assume the role {:?}", role.arn)))
}
