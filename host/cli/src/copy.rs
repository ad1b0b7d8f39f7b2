//! `schemaduct copy`, which is a pipeline from one URL to another.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use schemaduct_pipeline::{Catalogue, Step};
use schemaduct_registry_client::Version;
use schemaduct_sdk::Error;

use crate::Failed;
use crate::connection::Connection;
use crate::envelope::{PartType, Query, Readers};
use crate::transfer::{
    CodecFlags, Conversion, DeadLetters, End, EndKind, Input, Medium, Output, ReplayCheck, Side, Subject, Transfer,
    Translation, refuse_flag,
};

const HELP: &str = "\
URLs:
  -                                          standard input or output; as --to, `-?format=arrow` is an Arrow stream
  file:///PATH?framing=F  or  PATH           a payload on each line; a .parquet or .arrow file, or DIRECTORY/, has columns
  kafka://HOST:PORT?topic=T                  without group_id it joins no group and commits nothing
  grpc://HOST:PORT?topic=T  or  grpcs://     a client, or with server_mode=true a server
  postgres://USER:PASSWORD@HOST/DB?table=T   as --to; auto_create_table=true makes the table

From Kafka into a DIRECTORY/ or an upsert table, it starts at the beginning, and resumes from what is there.

The query takes the connector's settings, which `schemaduct plugins NAME` lists. So does the environment, which
suits secrets: SCHEMADUCT_FROM_SASL_PASSWORD, SCHEMADUCT_TO_PASSWORD.

Examples:
  One country's orders as JSON, with those that fail set aside:
    schemaduct copy 'kafka://localhost:9092?topic=orders' de.jsonl --drain --decode \\
      --where 'value.country == \"DE\"' --dead-letters dead.jsonl --registry http://localhost:8081

  Typed events with keys, from lines such as {\"key\":{\"id\":7},\"value\":{\"total\":\"9.50\"}}:
    schemaduct copy events.jsonl 'kafka://localhost:9092?topic=orders' --envelope \\
      --encode orders-value --encode-key orders-key --registry http://localhost:8081

  A topic to a cluster that has a registry of its own:
    schemaduct copy 'kafka://a:9092?topic=orders' 'kafka://b:9092?topic=orders&partition=source' --drain \\
      --registry http://a:8081 --to-registry http://b:8081

  A live mirror of the tables that Debezium captures:
    schemaduct copy 'kafka://localhost:9092?topic=^pg\\..*' 'postgres://me@localhost/replica?auto_create_table=true' \\
      --debezium --registry http://localhost:8081

  A gRPC server that fills a table:
    schemaduct copy --from 'grpc://127.0.0.1:50051?server_mode=true&topic=orders' \\
      --to 'postgres://me@localhost/app?table=orders&auto_create_table=true'";

/// Move messages between Kafka, gRPC, files, Parquet and Postgres
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Copy {
    /// The source, in place of --from
    #[arg(value_name = "FROM", allow_hyphen_values = true)]
    first: Option<String>,
    /// The destination, in place of --to
    #[arg(value_name = "TO", allow_hyphen_values = true)]
    second: Option<String>,
    /// Taken only to be refused, since clap would quote them and their passwords.
    #[arg(hide = true)]
    others: Vec<String>,
    /// Where to read
    #[arg(long, value_name = "URL", allow_hyphen_values = true)]
    from: Option<String>,
    /// Where to write
    #[arg(long, value_name = "URL", allow_hyphen_values = true)]
    to: Option<String>,
    /// The client.properties or kcat file of the cluster that is written to, if it is not that of -F
    #[arg(long, value_name = "FILE")]
    to_config: Option<PathBuf>,
    /// End when the source has nothing more, instead of waiting; Kafka is then read from its beginning
    #[arg(long)]
    drain: bool,
    /// Copy only messages for which this Bloblang query over the envelope holds, and tombstones: 'value.total > 100'
    #[arg(long = "where", value_name = "QUERY")]
    query: Option<Query>,
    /// For --where: how keys were serialized, if not as frames, JSON or text
    #[arg(
        long,
        value_name = "K",
        default_value = "auto",
        ignore_case = true,
        requires = "query",
        hide_short_help = true
    )]
    key_type: PartType,
    /// End after N messages
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// Copy only the newest N messages of a Kafka topic, whichever partitions they are in, and end
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
    /// Read and write files as JSON lines of key, value, headers, topic, partition, offset and timestamp
    #[arg(long)]
    envelope: bool,
    /// Turn registry-framed Avro, Protobuf or JSON into JSON; with --envelope or --encode-key, framed keys too
    #[arg(long)]
    decode: bool,
    /// Read Debezium's change events, in any format: keep Postgres tables equal to their source, or write change tables
    #[arg(long, conflicts_with = "to_registry")]
    debezium: bool,
    /// Turn JSON values into frames, with the schema of this subject
    #[arg(long, value_name = "SUBJECT")]
    encode: Option<String>,
    /// The same for keys
    #[arg(long, value_name = "SUBJECT")]
    encode_key: Option<String>,
    /// The version of the values' subject
    #[arg(long, value_name = "N", default_value = "latest", requires = "encode")]
    version: Version,
    /// The same for keys
    #[arg(long, value_name = "N", default_value = "latest", requires = "encode_key")]
    key_version: Version,
    /// The full name of the values' Protobuf message, unless the schema has just one
    #[arg(long, value_name = "M", requires = "encode")]
    message: Option<String>,
    /// The same for keys
    #[arg(long, value_name = "M", requires = "encode_key")]
    key_message: Option<String>,
    #[command(flatten)]
    translation: Translation,
    #[command(flatten)]
    dead_letters: DeadLetters,
    #[command(flatten)]
    flags: CodecFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Copy {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        let (from, to) = self.ends()?;
        // The login for one cluster must not be sent to another.
        let is_second = self.to_config.is_some() || (from.kind == EndKind::Kafka && to.kind == EndKind::Kafka);
        let second = is_second.then(|| self.connection.target(self.to_config.as_deref(), None));
        let target = second.as_ref().unwrap_or(&self.connection);
        self.check(&from, &to, target).map_err(Error::config)?;
        let conversion = Conversion {
            decode: self.decode,
            debezium: self.debezium,
            encode_key: self.encode_key.as_deref().map(|name| Subject {
                name,
                version: self.key_version,
                message: self.key_message.as_deref(),
            }),
            encode_value: self.encode.as_deref().map(|name| Subject {
                name,
                version: self.version,
                message: self.message.as_deref(),
            }),
            flags: self.flags,
        };
        let mut input = Input::url(&from, from.medium(self.envelope), &conversion, &self.connection, catalogue);
        if from.kind == EndKind::File
            && from.get("format").is_none()
            && matches!(to.kind, EndKind::Kafka | EndKind::Grpc)
        {
            input = input.adapted(|_| ReplayCheck::default());
        }
        let output = Output::url(&to, to.medium(self.envelope), &conversion, target, catalogue)?;
        Transfer {
            filters: self.query.iter().map(|query| self.filter(query, &from)).collect::<Result<_, _>>()?,
            limit: self.limit,
            translation: self.translation.step(
                &self.connection,
                self.to_config.as_deref(),
                from.get("path").unwrap_or_default().as_ref(),
            )?,
            dead_letters: self.dead_letters.queue(
                &[(&from, &self.connection), (&to, target)],
                &self.connection,
                catalogue,
            )?,
            drain: self.drain || self.last.is_some(),
            handles_signals: true,
            ..Transfer::new(input.last(self.last, false, Vec::new()), output, &conversion, &self.connection)
        }
        .run()
    }

    fn filter(&self, query: &Query, from: &End) -> Result<Step, Error> {
        let registry = self.connection.open_if_named(from.get("path").unwrap_or_default().as_ref())?;
        let is_json = |subject: &Option<String>| subject.is_some() && !self.decode && !self.debezium;
        let key_type = if is_json(&self.encode_key) { PartType::Json } else { self.key_type };
        let value_type = if is_json(&self.encode) { PartType::Json } else { PartType::Auto };
        Ok(query.strict_filter(&Readers::new(registry, self.flags, key_type, value_type)))
    }

    fn ends(&self) -> Result<(End, End), Error> {
        let mut urls = self.first.iter().chain(&self.second).chain(&self.others);
        urls.clone().try_for_each(|url| refuse_flag::<Self>(url))?;
        let (from, to) = (self.from.as_ref().or_else(|| urls.next()), self.to.as_ref().or_else(|| urls.next()));
        let (Some(from), Some(to), None) = (from, to, urls.next()) else {
            return Err(Error::config("`copy` takes one source and one destination: --from URL --to URL"));
        };
        let (mut from, mut to) = (End::parse(from, Side::From)?, End::parse(to, Side::To)?);
        if let Some(count) = self.last {
            if from.kind != EndKind::Kafka || from.get("groupID").or(from.get("start")).is_some() {
                return Err(Error::config("--last needs a Kafka source with no `group_id` and no `start`"));
            }
            from.default("start", &format!("-{count}"));
        }
        if (self.decode || to.medium(self.envelope) == Medium::Container) && from.kind == EndKind::Columns {
            from.default("decode", "true");
        }
        match to.kind {
            EndKind::Postgres if self.debezium => to.default("mode", "upsert"),
            EndKind::Columns if self.debezium => to.default("changes", "true"),
            _ => {}
        }
        Ok((from, to))
    }

    fn check(&self, from: &End, to: &End, target: &Connection) -> Result<(), &'static str> {
        let (read, written) = (from.medium(self.envelope), to.medium(self.envelope));
        let is_missing_name = |path: String| path != "-" && !path.contains(['.', '/']) && !Path::new(&path).exists();
        let faults = [
            (
                self.connection.has_config() && from.is_plain_file() && from.get("path").is_some_and(is_missing_name),
                "--from: there is no such file; for a topic, write kafka:///TOPIC",
            ),
            (
                self.envelope && read != Medium::Envelopes && written != Medium::Envelopes,
                "--envelope needs a file of lines, or `-`, at one end",
            ),
            (
                self.decode && read == Medium::Text,
                "--decode reads binary data, for which a file needs a `framing`: add `?framing=length-prefixed` to it",
            ),
            (
                self.encode.is_some() && written == Medium::Text,
                "--encode writes binary data, for which a file needs a `framing`: add `?framing=length-prefixed` to it",
            ),
            (
                self.encode.is_some() && written == Medium::Container,
                "--encode writes frames, which a container does not hold; give a new one `?schema.path=FILE` instead",
            ),
            (
                self.encode_key.is_some() && !read.has_keys(),
                "--encode-key needs keys, which a file has only with --envelope",
            ),
            (from.kind == EndKind::File && to.lacks_topic(), "--to: a file names no topic, so add `?topic=TOPIC`"),
            (
                self.to_config.is_some() && to.kind != EndKind::Kafka && !self.translation.is_wanted(),
                "--to-config needs a Kafka destination, or --to-registry",
            ),
            (
                self.translation.is_wanted()
                    && (read == Medium::Container || matches!(written, Medium::Container | Medium::Table)),
                "--to-registry moves frames, which a container or a table file does not hold",
            ),
            (
                self.translation.is_wanted() && from.is_same_topic(&self.connection, to, target),
                "--to-registry would write another registry's IDs into the topic that is read; name the second cluster \
                 in the URL or with --to-config",
            ),
            (
                self.query.is_some() && self.limit.is_some() && from.acknowledges(),
                "--limit with --where reads beyond its last match, which a group or a gRPC peer would count as delivered",
            ),
            (
                from.is_same_topic(&self.connection, to, target)
                    && !self.drain
                    && self.limit.is_none()
                    && self.last.is_none(),
                "the source and the destination are the same topic, so it would never end; add --drain",
            ),
        ];
        faults.into_iter().find(|(is_wrong, _)| *is_wrong).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}
