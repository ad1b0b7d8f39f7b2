//! Turns the URL of a source or a destination into a plugin and its settings.

use std::path::Path;
use std::{env, fmt};

use heck::ToShoutySnakeCase;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
#[cfg(feature = "kafka")]
use schemaduct_connectors::kafka::{KafkaConnection, Topics};
use schemaduct_pipeline::{Component, ConfiguredConnector, ConnectorPlugin};
use schemaduct_sdk::Error;
#[cfg(feature = "kafka")]
use schemaduct_sdk::Settings;
use schemaduct_sdk::settings::{Defaults, Node, Parameter, unknown_name};

use super::Medium;
use super::address::{Address, decoded};
use crate::connection::Connection;

const SCHEMES: [&str; 7] = ["file", "grpc", "grpcs", "kafka", "postgres", "postgresql", "s3"];

pub(crate) struct End {
    pub(crate) kind: EndKind,
    side: Side,
    settings: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EndKind {
    File,
    Columns,
    Kafka,
    Grpc,
    Postgres,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    From,
    To,
    /// The one source of `cat` or `inspect`, which has no flag.
    Source,
    DeadLetters,
}

impl End {
    pub(crate) fn parse(url: &str, side: Side) -> Result<Self, Error> {
        Self::read(&Address::new(url), side).map_err(|fault| Error::config(fault).at(side))
    }

    /// The topics of the cluster that `-F` names. `query` is empty, or begins with `?`.
    pub(crate) fn topic(topics: &str, query: &str) -> Result<Self, Error> {
        Self::parse(&format!("kafka://{query}"), Side::Source)
            .and_then(|mut end| end.set_by_flag("topics", topics).map(|()| end))
    }

    /// The setting that the URL gives, or else the environment.
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        let value = self.in_url(key).map(String::from).or_else(|| self.variable(key));
        value.map(|value| value.trim().into())
    }

    /// Sets `key`, unless the URL or the environment does.
    pub(crate) fn default(&mut self, key: &str, value: &str) {
        if self.variable(key).is_none() {
            self.set(key, value);
        }
    }

    /// Sets `key`, which the URL must not have set too.
    pub(crate) fn set_by_flag(&mut self, key: &str, value: &str) -> Result<(), Error> {
        if self.in_url(key).is_some() {
            return Err(Error::config(format_args!("the URL has `{key}`, which another argument sets too")));
        }
        self.replace(key, value);
        Ok(())
    }

    /// Sets `key`, whatever it was.
    pub(crate) fn replace(&mut self, key: &str, value: &str) {
        self.settings.retain(|(other, _)| other != key);
        self.settings.push((key.into(), value.into()));
    }

    /// Whether it is a file of dead letters, or a topic, whose records are given as they were first read.
    pub(crate) fn replays_dead_letters(&self) -> bool {
        self.get("format").as_deref() == Some("dead-letter")
    }

    /// Whether it is a source that tells a group or a peer which messages have been delivered.
    pub(crate) fn acknowledges(&self) -> bool {
        let joins_group = self.get("joinGroup").is_none_or(|joins| !joins.eq_ignore_ascii_case("false"));
        self.kind == EndKind::Grpc || (self.kind == EndKind::Kafka && joins_group)
    }

    /// Whether it is a Kafka destination that would take each record's topic from the record.
    pub(crate) fn lacks_topic(&self) -> bool {
        self.kind == EndKind::Kafka && self.get("topic").is_none()
    }

    /// Whether it is a file that is read once, and of which the user has not said how.
    pub(crate) fn is_plain_file(&self) -> bool {
        let is_followed = self.get("follow").is_some_and(|follow| !follow.eq_ignore_ascii_case("false"));
        self.kind == EndKind::File && self.get("framing").is_none() && !is_followed
    }

    /// What it holds. With `--envelope`, a file of lines holds envelopes.
    pub(crate) fn medium(&self, has_envelopes: bool) -> Medium {
        match (self.kind, self.get("framing").as_deref()) {
            (EndKind::File, _) if self.replays_dead_letters() => Medium::Messages,
            (EndKind::File, None | Some("lines" | "json")) if has_envelopes => Medium::Envelopes,
            (EndKind::File, None) => Medium::Text,
            (EndKind::File, Some("avro")) => Medium::Container,
            (EndKind::File, Some(_)) => Medium::Payloads,
            (EndKind::Columns, _) => Medium::Table,
            (EndKind::Kafka | EndKind::Grpc | EndKind::Postgres, _) => Medium::Messages,
        }
    }

    /// Whether it reads or writes the topic that `to` writes. Each comes with the connection that it is given.
    #[cfg(feature = "kafka")]
    pub(crate) fn is_same_topic(&self, own: &Connection, to: &Self, connection: &Connection) -> bool {
        let servers = |end: &Self, connection| end.kafka_connection(connection).map(|kafka| kafka.addresses());
        let topics = self.get(if self.side.is_source() { "topics" } else { "topic" });
        let topics = topics.and_then(|topics| Topics::parse(&topics).ok());
        self.kind == EndKind::Kafka
            && to.kind == EndKind::Kafka
            && topics.zip(to.get("topic")).is_some_and(|(topics, topic)| topics.contains(&topic))
            && matches!((servers(self, own), servers(to, connection)), (Ok(own), Ok(other)) if own.iter().any(|server| other.contains(server)))
    }

    #[cfg(not(feature = "kafka"))]
    pub(crate) fn is_same_topic(&self, _: &Connection, _: &Self, _: &Connection) -> bool {
        false
    }

    /// Those of its settings that say how to reach a cluster.
    #[cfg(feature = "kafka")]
    pub(crate) fn kafka_connection(&self, connection: &Connection) -> Result<KafkaConnection, Error> {
        let parameters = KafkaConnection::parameters();
        let settings = self.settings_for(&parameters, &[]);
        let is_own = |key: &str| key.starts_with("properties.") || parameters.iter().any(|known| known.key == key);
        let pairs = settings.iter().filter(|(key, _)| is_own(key)).map(|(key, value)| (key.as_str(), value.as_str()));
        connection.configure_kafka(pairs, KafkaConnection::parse)
    }

    /// Finds its plugin among `plugins`, and gives it the settings of the URL, of the environment, and those of
    /// `flags` that it has, in that order of precedence.
    pub(crate) fn configure<T: ?Sized>(
        &self,
        plugins: &[ConnectorPlugin<T>],
        flags: &[(&str, String)],
        connection: &Connection,
    ) -> Result<Component<ConfiguredConnector<T>>, Error> {
        let (name, side) = (self.kind.plugin(), self.side);
        let Some(plugin) = plugins.iter().find(|plugin| plugin.name() == name) else {
            let role = if side.is_source() { "source" } else { "destination" };
            return Err(Error::config(format_args!("there is no `{name}` {role}")).at(side));
        };
        let has_registry = self.kind == EndKind::Columns && self.get("importPaths").is_none();
        // The registry's settings have the limits among them.
        let flags: Vec<_> = flags.iter().filter(|(key, _)| !(has_registry && key.starts_with("limits."))).collect();
        let settings = self.settings_for(&plugin.spec().parameters, &flags);
        let pairs = settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let configured = if has_registry {
            connection.configure(pairs, |node, defaults| plugin.configure(node, defaults))
        } else if self.kind == EndKind::Kafka {
            connection.configure_kafka(pairs, |node, defaults| plugin.configure(node, defaults))
        } else {
            plugin.configure(&Node::from_pairs(pairs), &Defaults::default()).map_err(Error::config)
        };
        let configured = configured.map_err(|error| error.at(side))?;
        let id = match (self.kind, side) {
            (_, Side::DeadLetters) => side.to_string(),
            // The errors of a file have its name in them.
            (EndKind::File | EndKind::Columns, _) => String::new(),
            // It is also the default group's ID, which a cluster's ACLs may name. Messages show it as `--from`.
            (EndKind::Kafka, Side::From) => "copy:from".into(),
            (_, Side::Source) => name.into(),
            _ => side.to_string(),
        };
        Ok(Component { id, plugin: "", configured })
    }

    fn in_url(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(other, value)| other == key && !value.trim().is_empty()).map(|(_, value)| &**value)
    }

    fn variable(&self, key: &str) -> Option<String> {
        let name = format!("SCHEMADUCT_{} {key}", self.side.flag()).to_shouty_snake_case();
        env::var(name).ok().filter(|value| !value.is_empty())
    }

    /// Sets `key`, unless the query does.
    fn set(&mut self, key: &str, value: &str) {
        if self.in_url(key).is_none() && !value.is_empty() {
            self.replace(key, value);
        }
    }

    fn read(address: &Address<'_>, side: Side) -> Result<Self, String> {
        let ends_in = |known| Path::new(address.place).extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
        let kind = match address.scheme.as_deref() {
            // It would be taken for a path, and a folder would be named after its password.
            None if let Some((scheme, _)) = address.place.split_once(':')
                && SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known)) =>
            {
                return Err(format!("expected `//` after `{scheme}:`"));
            }
            None if address.is_mistaken_for_path() => {
                let url = "a URL such as `postgres://USER@HOST/DATABASE?table=T`";
                return Err(format!("this names a server, for which write {url}; for a file, put `file:` in front"));
            }
            None | Some("file") => {
                let is_directory =
                    address.place.ends_with('/') || (address.place != "-" && Path::new(address.place).is_dir());
                let names_table =
                    |(key, value): &(String, String)| key == "format" && ["arrow", "parquet"].contains(&&**value);
                let is_stream = address.place == "-" && !side.is_source() && address.pairs()?.iter().any(names_table);
                let is_table = ends_in("parquet") || ends_in("arrow") || is_directory || is_stream;
                if is_table { EndKind::Columns } else { EndKind::File }
            }
            Some("s3") => {
                let name =
                    address.place.split_once('/').and_then(|(_, key)| key.rsplit('/').next()).unwrap_or_default();
                if name.contains('.') && !ends_in("parquet") && !ends_in("arrow") && !address.place.contains('@') {
                    return Err(
                        "only tables can be on S3: name a .parquet or .arrow file, or a prefix that ends in `/`".into(),
                    );
                }
                EndKind::Columns
            }
            Some("kafka") => EndKind::Kafka,
            Some("grpc" | "grpcs") => EndKind::Grpc,
            Some("postgres" | "postgresql") => EndKind::Postgres,
            Some(other) => return Err(unknown_name("scheme", other, SCHEMES)),
        };
        // This comes first, as it refuses what could show a password.
        let server =
            matches!(kind, EndKind::Kafka | EndKind::Grpc | EndKind::Postgres).then(|| address.server()).transpose()?;
        let mut end = Self { kind, side, settings: address.pairs()? };
        match (kind, server) {
            (EndKind::Kafka, Some(server)) => {
                end.rename("url", "servers");
                end.rename("username", "saslUsername");
                end.rename("password", "saslPassword");
                end.set("servers", server.hosts);
                end.set("saslUsername", &decoded(server.user.unwrap_or_default())?);
                end.set("saslPassword", &decoded(server.password.unwrap_or_default())?);
                end.set("topic", server.path);
                end.complete_kafka();
            }
            (EndKind::Grpc, Some(server)) => {
                if server.user.is_some() || !server.path.is_empty() {
                    return Err("expected `grpc://HOST:PORT?topic=TOPIC`, with no user and no path".into());
                }
                let is_secure = address.scheme.as_deref() == Some("grpcs");
                end.set("url", &format!("{}://{}", if is_secure { "https" } else { "http" }, server.hosts));
                let url = end.get("url").unwrap_or_default().to_ascii_lowercase();
                if is_secure && !url.starts_with("https://") && !url.starts_with("grpcs://") {
                    return Err("`url` would replace grpcs:// with plain text; begin it with grpcs:// too".into());
                }
            }
            (EndKind::Postgres, _) => {
                end.set("url", &format!("postgres://{}", address.place));
                // The other keys are added to it as a query, which would become part of the last keyword's value.
                if !end.get("url").is_some_and(|url| url.to_ascii_lowercase().starts_with("postgres")) {
                    return Err("`url` must be a URL here; keywords go in its query, as in `postgres://?host=H`".into());
                }
            }
            _ if address.scheme.as_deref() == Some("s3") => {
                // This refuses what could show a password.
                address
                    .server()
                    .map(drop)
                    .or_else(|fault| if address.place.contains(':') { Err(fault) } else { Ok(()) })?;
                end.set("path", &format!("s3://{}", address.place));
            }
            _ => {
                let path = if address.scheme.is_some() { decoded(address.place)? } else { address.place.into() };
                end.set("path", &path);
                if has_extension(path.as_ref(), "avro") {
                    end.default("framing", "avro");
                }
                end.complete_file();
            }
        }
        Ok(end)
    }

    fn complete_kafka(&mut self) {
        match self.side {
            Side::To => return self.default("sdk.record.format", "payload"),
            Side::DeadLetters => return,
            Side::From | Side::Source => {}
        }
        if self.in_url("topic").is_some() {
            self.rename("topic", "topics");
        }
        self.rename("group_id", "groupID");
        match self.get("groupID") {
            Some(_) => self.default("start", "earliest"),
            None => self.default("joinGroup", "false"),
        }
    }

    fn complete_file(&mut self) {
        match (self.kind, self.side) {
            (EndKind::File, Side::From | Side::Source) => self.default("follow", "false"),
            (EndKind::File, Side::To) => self.default("sdk.record.format", "payload"),
            _ => {}
        }
    }

    fn rename(&mut self, alias: &str, key: &str) {
        self.settings.iter_mut().filter(|(other, _)| other == alias).for_each(|(other, _)| *other = key.into());
    }

    fn settings_for(&self, parameters: &[Parameter], flags: &[&(&str, String)]) -> Vec<(String, String)> {
        let mut settings = self.settings.clone();
        if self.kind == EndKind::Postgres {
            // The other keys are libpq's, which the connector reads in its URL.
            let others = settings.extract_if(.., |(key, _)| parameters.iter().all(|known| known.key != *key));
            let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
            let query: String = others.map(|(key, value)| format!("&{key}={}", escaped(&value))).collect();
            for (_, url) in settings.iter_mut().filter(|(key, _)| key == "url") {
                *url = format!("{url}{}{query}", if url.contains('?') { "" } else { "?" });
            }
        }
        for Parameter { key, .. } in parameters {
            let flag = || flags.iter().find(|(flag, _)| flag == key).map(|(_, value)| value.clone());
            if !settings.iter().any(|(given, _)| given == key) {
                settings.extend(self.variable(key).or_else(flag).map(|value| (key.clone(), value)));
            }
        }
        settings
    }
}

/// Whether `path` ends in `extension`, perhaps followed by that of a compression.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    ["", ".gz", ".gzip", ".zst", ".zstd"]
        .iter()
        .any(|compression| name.ends_with(&format!(".{extension}{compression}")))
}

impl EndKind {
    fn plugin(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Columns => "arrow",
            Self::Kafka => "kafka",
            Self::Grpc => "grpc",
            Self::Postgres => "postgres",
        }
    }
}

impl Side {
    fn is_source(self) -> bool {
        matches!(self, Self::From | Self::Source)
    }

    /// It also names the variables that have its settings.
    fn flag(self) -> &'static str {
        match self {
            Self::From | Self::Source => "from",
            Self::To => "to",
            Self::DeadLetters => "dead-letters",
        }
    }
}

/// What stands in front of its errors.
impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Source { Ok(()) } else { write!(f, "--{}", self.flag()) }
    }
}
