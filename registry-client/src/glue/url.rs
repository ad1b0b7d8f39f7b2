//! `glue://REGION/REGISTRY`

use percent_encoding::percent_decode_str;
use schemaduct_net::aws::{AwsOptions, Role, is_region};

const MODES: [&str; 8] = ["NONE", "DISABLED", "BACKWARD", "BACKWARD_ALL", "FORWARD", "FORWARD_ALL", "FULL", "FULL_ALL"];

/// The parts of a Glue registry's URL.
pub(crate) struct GlueUrl {
    pub(super) aws: AwsOptions,
    pub(super) registry: String,
    /// The mode of the schemas that are created.
    pub(super) compatibility: &'static str,
}

impl GlueUrl {
    /// Reads what follows `glue://`. An error is the rest of a sentence that starts with `url`, and never quotes it.
    pub(crate) fn parse(address: &str) -> Result<Self, &'static str> {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let (region, registry) = path.split_once('/').unwrap_or((path, ""));
        let (region, registry) = (region.to_ascii_lowercase(), decode(registry.trim_end_matches('/')));
        if !region.is_empty() && !is_region(&region) {
            return Err("must be glue://REGION/REGISTRY, with a region such as eu-west-1 and no credentials");
        }
        if !registry.is_empty() && !is_name(&registry) {
            return Err("must be glue://REGION/REGISTRY, with a registry named by letters, digits and - _ $ # .");
        }
        let mut url = Self {
            aws: AwsOptions { region: Some(region).filter(|region| !region.is_empty()), ..AwsOptions::default() },
            // These are the defaults of AWS's serializers.
            registry: if registry.is_empty() { "default-registry".to_owned() } else { registry },
            compatibility: "BACKWARD",
        };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').map(|(key, value)| (key, decode(value))) {
                Some(("profile", name)) if !name.is_empty() => url.aws.profile = Some(name),
                Some(("role", arn)) if !arn.is_empty() => {
                    url.aws.role = Some(Role { arn, session_name: None, external_id: None });
                }
                Some(("compatibility", mode)) => {
                    url.compatibility = MODES.into_iter().find(|known| known.eq_ignore_ascii_case(&mode)).ok_or(
                        "has a compatibility that is not NONE, DISABLED, or BACKWARD, FORWARD or FULL with or without _ALL",
                    )?;
                }
                _ => return Err("may have only profile=NAME, role=ARN and compatibility=MODE after its ?"),
            }
        }
        Ok(url)
    }

    /// The URL without its options, for messages.
    pub(crate) fn location(&self) -> String {
        format!("glue://{}/{}", self.aws.region.as_deref().unwrap_or_default(), self.registry)
    }
}

/// Whether Glue allows a registry or a schema to have this name.
pub(super) fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_$#.".contains(&b))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
