//! `--to-registry`, which gives frames the IDs of a second registry.

use std::path::Path;

use schemaduct_pipeline::Step;
use schemaduct_registry_translate::{Keys, RegistryTranslate, RegistryTranslateSettings, Target, Unframed};
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Error, Processor, Settings};

use super::steps::step;
use crate::connection::{Connection, Registry};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Translation {
    /// Give frames the IDs that their schemas have in this registry, and register those that it lacks
    #[arg(long, value_name = "URL", conflicts_with_all = ["decode", "encode", "encode_key"])]
    to_registry: Option<String>,
    /// Another setting of that registry, such as tls.ca.cert=ca.pem. It has none of --registry's logins
    #[arg(long, value_name = "KEY=VALUE", requires = "to_registry", hide_short_help = true)]
    to_registry_setting: Vec<String>,
    /// Which keys get its IDs: auto, for those that decode completely, or keep, for none
    #[arg(long, value_name = "K", default_value = "auto", value_parser = Keys::parse)]
    #[arg(requires = "to_registry", hide_short_help = true)]
    keys: Keys,
    /// What to do with a value that names no schema: error, or keep
    #[arg(long, value_name = "U", default_value = "error", value_parser = Unframed::parse)]
    #[arg(requires = "to_registry", hide_short_help = true)]
    unframed: Unframed,
    /// Leave the IDs in frames as they are, although --to-config names another registry
    #[arg(long, requires = "to_config", conflicts_with = "to_registry", hide_short_help = true)]
    keep_ids: bool,
}

impl Translation {
    pub(crate) fn is_wanted(&self) -> bool {
        self.to_registry.is_some()
    }

    /// `to_config` is the connection file of the second cluster, and `input` the file that is read, if any.
    pub(crate) fn step(
        &self,
        source: &Connection,
        to_config: Option<&Path>,
        input: &Path,
    ) -> Result<Option<Step>, Error> {
        let Some(url) = &self.to_registry else {
            if to_config.is_some() && !self.keep_ids && has_other_registry(source, &source.target(to_config, None)) {
                return Err(Error::config(
                    "--to-config names another registry, where the IDs in frames may mean other schemas; add \
                     --to-registry with its URL to give them its IDs, or --keep-ids to leave them as they are",
                ));
            }
            return Ok(None);
        };
        // As from a variable that is not set. It would fall back on the registry of the source's connection file.
        if url.trim().is_empty() {
            return Err(Error::config("--to-registry is empty"));
        }
        // The text is not quoted, since it may be a password.
        let malformed = || Error::config("--to-registry-setting takes KEY=VALUE");
        let more = self.to_registry_setting.iter().map(|pair| pair.split_once('=').ok_or_else(malformed));
        let target = source.target(to_config, Some(url)).with(more.collect::<Result<_, _>>()?);
        // Its faults keep the names of settings, since the flags of those names belong to the source.
        let target = target.configure([], |node, defaults| Ok(RegistrySettings::parse(node, defaults)))?;
        let target = target.map_err(|faults| Error::config(faults).at("--to-registry"))?;
        let Registry { settings: source, context, .. } = source.open_for(input)?;
        let settings =
            RegistryTranslateSettings { source, target: Target(target), keys: self.keys, unframed: self.unframed };
        let mut translate = RegistryTranslate::open(&settings, &context)?;
        let process = move |batch: &mut Batch| translate.process(batch);
        Ok(Some(step("translating", ConfiguredProcessor::from_fn(RegistryTranslate::usage(&settings), process))))
    }
}

fn has_other_registry(source: &Connection, target: &Connection) -> bool {
    let servers = |connection: &Connection| {
        connection.configure([], RegistrySettings::parse).map(|settings| settings.config().origins()).ok()
    };
    servers(source).zip(servers(target)).is_some_and(|(source, target)| source != target)
}
