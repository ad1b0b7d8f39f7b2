//! The profile in `~/.aws`.

use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::Context;

use super::convert;
use crate::{Error, Result};

/// Each file's variable, its usual place, and what its sections have before the name of a profile.
const FILES: [(&str, &str, &str); 2] =
    [("AWS_CONFIG_FILE", "~/.aws/config", "profile"), ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", "")];

/// reqsign takes a profile that does not exist for an empty one, and so a mistyped name would sign in as the machine.
pub(super) async fn load(context: &Context) -> Result<Profile> {
    let profile = SharedConfig::new().load(context).await.map_err(convert)?;
    // Keys in the environment go before any profile.
    if profile.name() == "default" || context.env_var("AWS_ACCESS_KEY_ID").is_some() {
        return Ok(profile);
    }
    let mut paths = Vec::new();
    for (variable, usual, prefix) in FILES {
        let path = context.env_var(variable).unwrap_or_else(|| usual.into());
        let expanded = context.expand_home_dir(&path).unwrap_or_default();
        let text = context.file_read_as_string(&expanded).await.unwrap_or_default();
        if sections(&text).filter_map(|section| section.strip_prefix(prefix)).any(|name| name.trim() == profile.name())
        {
            return Ok(profile);
        }
        paths.push(format!("{path:?}"));
    }
    Err(Error::setup(format!("there is no AWS profile {:?} in {}", profile.name(), paths.join(" or "))))
}

fn sections(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.filter_map(|line| Some(line.strip_prefix('[')?.split_once(']')?.0.trim()))
}
