//! The registry settings of the processors, as flags and environment variables.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use heck::{ToKebabCase, ToShoutySnakeCase};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use schemaduct_registry_client::{Cancel, ClientProperties, Config, MemorySource, SchemaSource, Secret};
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_sdk::settings::{Defaults, Faults, LimitSettings, Node, Parameter};
use schemaduct_sdk::{Context, Error, Settings};

use crate::registries::Registries;

/// Someone is waiting for a command, so unlike a pipeline it gives up on an outage.
const TIMEOUT: &str = "10s";

/// The settings that were given, by key. `tls.ca.cert` is `--tls-ca-cert` and `SCHEMADUCT_TLS_CA_CERT`.
pub(crate) struct Connection {
    settings: Vec<(String, String)>,
    /// The connection file, where it was not typed for this connection. It then serves only the hosts that it names.
    default_config: Option<PathBuf>,
    /// The registry of the variable. A connection file's login goes there only if the file names it.
    default_registry: Option<Secret>,
}

/// An open connection.
pub(crate) struct Registry {
    pub(crate) settings: RegistrySettings,
    pub(crate) context: Context,
    pub(crate) schemas: Arc<dyn SchemaSource>,
    /// If not, it is an empty one that stands in.
    pub(crate) is_named: bool,
}

impl Connection {
    fn settings(&self) -> Result<RegistrySettings, Error> {
        self.configure([], RegistrySettings::parse)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(given, value)| given == key && !value.trim().is_empty()).map(|(_, value)| &**value)
    }

    /// The connection file of `-F` or its variable.
    fn config(&self) -> Option<&Path> {
        self.get("config").map(Path::new).or(self.default_config.as_deref())
    }

    pub(crate) fn has_config(&self) -> bool {
        self.config().is_some()
    }

    /// Whether a registry is named, by its flag or in the connection file.
    pub(crate) fn has_registry(&self) -> bool {
        self.get("url").is_some() || self.default_registry.is_some() || self.config().is_some_and(names_registry)
    }

    fn file_replaces_default_registry(&self) -> bool {
        let origins = |url: Secret| Config::new(url).origins();
        let named = self.get("config").and_then(|path| ClientProperties::read(Path::new(path)).ok()?.registry_url());
        named.zip(self.default_registry.clone()).is_some_and(|(named, default)| origins(named) != origins(default))
    }

    /// The second cluster and registry of a command. Of the first it has the limits and timeouts, and no credentials
    /// but those that the connection file has for the very same hosts.
    pub(crate) fn target(&self, config: Option<&Path>, registry: Option<&str>) -> Self {
        let is_shared = |key: &str| key.starts_with("limits.") || key.to_ascii_lowercase().ends_with("timeout");
        let mut settings: Vec<_> = self.settings.iter().filter(|(key, _)| is_shared(key)).cloned().collect();
        settings.extend(config.map(|path| ("config".into(), path.to_string_lossy().into())));
        settings.extend(registry.map(|url| ("url".into(), url.into())));
        let default_config = self.config().filter(|_| config.is_none()).map(Path::to_owned);
        Self { settings, default_config, default_registry: None }
    }

    /// The same connection with `more` settings, which replace those that it has.
    pub(crate) fn with(mut self, more: Vec<(&str, &str)>) -> Self {
        self.settings.retain(|(key, _)| more.iter().all(|(other, _)| other != key));
        self.settings.extend(more.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// Gives `parse` the settings of a Kafka connector, with the connection file unless they have their own.
    pub(crate) fn configure_kafka<'a, T>(
        &'a self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
        parse: impl FnOnce(&Node, &Defaults) -> Result<T, Faults>,
    ) -> Result<T, Error> {
        let mut settings: Vec<_> = settings.into_iter().collect();
        if settings.iter().all(|(key, _)| *key != "config") {
            settings.extend(self.get("config").map(|path| ("config", path)));
        }
        let defaults = Defaults { config: self.default_config.clone(), ..Defaults::default() };
        parse(&Node::from_pairs(settings), &defaults).map_err(Error::config)
    }

    /// The limits, which apply even where no registry is named.
    pub(crate) fn limits(&self) -> Result<LimitSettings, Error> {
        self.optional_settings().map(|all| all.limits)
    }

    fn optional_settings(&self) -> Result<RegistrySettings, Error> {
        self.configure([], |node, _| RegistrySettings::parse(node, &Defaults::default()))
    }

    /// The flags for the limits, as settings.
    pub(crate) fn limit_settings(&self) -> impl Iterator<Item = (&str, String)> {
        self.settings.iter().filter(|(key, _)| key.starts_with("limits.")).map(|(key, value)| (&**key, value.clone()))
    }

    /// Connects to a registry that is to be read. An embedded one that does not exist is a mistyped name.
    pub(crate) fn open_existing(&self) -> Result<Registry, Error> {
        let config = self.settings()?.config();
        match config.embedded().filter(|file| !file.exists()) {
            Some(file) => Err(Error::config(format_args!("there is no registry at {}", file.display()))),
            None => self.open(),
        }
    }

    /// As [`open_existing`](Self::open_existing), for a command that reads `input`. The command before it in a shell
    /// pipe may be the one that creates the registry, so a missing one is looked for again when input comes.
    pub(crate) fn open_for(&self, input: &Path) -> Result<Registry, Error> {
        let stdin = io::stdin();
        self.open_existing().or_else(|error| {
            let is_missing = self.settings()?.config().embedded().is_some_and(|file| !file.exists());
            if !is_missing || input != "-" || stdin.is_terminal() {
                return Err(error);
            }
            retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)).map_err(|_| error)?;
            self.open_existing()
        })
    }

    /// As [`open_for`](Self::open_for), for a command that may meet no frame. With no registry, no schema is found.
    pub(crate) fn open_if_named(&self, input: &Path) -> Result<Registry, Error> {
        if self.has_registry() {
            return self.open_for(input);
        }
        let (settings, schemas) = (self.optional_settings()?, Arc::new(MemorySource::new()));
        Ok(Registry { settings, context: Context::from_schemas(schemas.clone()), schemas, is_named: false })
    }

    pub(crate) fn open(&self) -> Result<Registry, Error> {
        let (settings, context) = (self.settings()?, Registries::default().context(Cancel::new()));
        Ok(Registry { schemas: context.schemas(&settings.config())?, settings, context, is_named: true })
    }

    /// Gives `parse` these settings and `more`, and words its faults in terms of flags.
    pub(crate) fn configure<'a, T>(
        &'a self,
        more: impl IntoIterator<Item = (&'a str, &'a str)>,
        parse: impl FnOnce(&Node, &Defaults) -> Result<T, Faults>,
    ) -> Result<T, Error> {
        let node = Node::from_pairs(self.settings.iter().map(|(key, value)| (&**key, &**value)).chain(more));
        let (registry, config) = (self.default_registry.clone(), self.default_config.clone());
        let defaults = Defaults { registry, config, registry_required: true };
        parse(&node, &defaults).map_err(|faults| {
            let mut keys: Vec<_> = RegistrySettings::parameters().into_iter().map(|parameter| parameter.key).collect();
            keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
            let message = faults.to_string().replace("`url`", "`--registry`").replace("`config`", "`--config`");
            let dotted = keys.iter().filter(|key| key.contains('.'));
            Error::config(dotted.fold(message, |message, key| message.replace(key, &format!("--{}", flag(key)))))
        })
    }
}

impl Args for Connection {
    fn augment_args(command: Command) -> Command {
        command.args(RegistrySettings::parameters().into_iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Connection {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |Parameter { key, .. }| matches.get_one::<String>(&key).map(|value| (key, value.clone()));
        let mut settings: Vec<_> = RegistrySettings::parameters().into_iter().filter_map(given).collect();
        // An empty variable is as good as none, but keeps clap from applying the default.
        for (_, value) in settings.iter_mut().filter(|(key, value)| key == "registry.timeout" && value.is_empty()) {
            *value = TIMEOUT.into();
        }
        let is_variable = |key: &str| matches.value_source(key) == Some(ValueSource::EnvVariable);
        let mut take_variable = |wanted: &str| {
            let (_, value) = settings.extract_if(.., |(key, _)| key == wanted && is_variable(key)).last()?;
            Some(value).filter(|value| !value.trim().is_empty())
        };
        let default_config = take_variable("config").map(PathBuf::from);
        let default_registry = take_variable("url").map(|url| Secret::from(url.trim()));
        let mut connection = Self { settings, default_config, default_registry };
        // Another registry may be left in the environment. A typed file wins over it, and must not be sent its login.
        if connection.file_replaces_default_registry() {
            let is_for_one_registry =
                |key: &str| ["auth.", "tls.", "registry.context"].iter().any(|start| key.starts_with(start));
            connection.settings.retain(|(key, _)| !(is_for_one_registry(key) && is_variable(key)));
        }
        Ok(connection)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|connection| *self = connection)
    }
}

fn argument(Parameter { key, description, default, .. }: Parameter) -> Arg {
    let flag = flag(&key);
    let argument = Arg::new(&key).env(format!("SCHEMADUCT_{}", flag.to_shouty_snake_case())).hide_env_values(true);
    // A secret may begin with a hyphen, and clap would quote it as an unknown flag.
    let is_credential = key.starts_with("auth.") || key.to_ascii_lowercase().ends_with("password");
    let argument = argument.long(flag).value_name("VALUE").help_heading("Registry").allow_hyphen_values(is_credential);
    match &*key {
        "config" => argument
            .short('F')
            .value_name("FILE")
            .help("A Java client.properties or a kcat file, for Kafka and the registry"),
        "url" => argument
            .value_name("URL")
            .help("The schema registry: http(s)://..., glue://REGION/REGISTRY or embedded:FILE"),
        "registry.timeout" => argument.default_value(TIMEOUT).help("How long to wait out an outage of the registry"),
        _ => argument.default_values((!default.is_empty()).then_some(default)).help(description).hide_short_help(true),
    }
}

/// A file that cannot be read counts too, so that its error is shown where the registry is opened.
fn names_registry(config: &Path) -> bool {
    ClientProperties::read(config).map_or(true, |properties| properties.registry_url().is_some())
}

/// The name of the flag for a setting.
pub(crate) fn flag(key: &str) -> String {
    if key == "url" { "registry".into() } else { key.to_kebab_case() }
}
