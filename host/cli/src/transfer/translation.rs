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
        let Some(url) = &self.to_registry else { return Ok(None) };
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
