//! `schemaduct copy`, which is a pipeline from one URL to another.

use std::num::{NonZeroU64, NonZeroUsize};

use schemaduct_pipeline::Catalogue;
use schemaduct_registry_client::Version;
use schemaduct_sdk::Error;
use schemaduct_sdk::settings::unknown_name;

use crate::Failed;
use crate::connection::Connection;
use crate::transfer::{CodecFlags, Conversion, End, EndKind, Input, Medium, Output, Side, Subject, Transfer};

const HELP: &str = "\
URLs:
  -                                          standard input or output
  file:///PATH?framing=F  or  PATH           a payload on each line; a .parquet or .arrow file, or DIRECTORY/, has columns
  kafka://HOST:PORT?topic=T                  without group_id it joins no group and commits nothing
  grpc://HOST:PORT?topic=T  or  grpcs://     a client, or with server_mode=true a server
  postgres://USER:PASSWORD@HOST/DB?table=T   as --to; auto_create_table=true makes the table

The query takes the connector's settings, which `schemaduct plugins NAME` lists. So does the environment, which
suits secrets: SCHEMADUCT_FROM_SASL_PASSWORD, SCHEMADUCT_TO_PASSWORD.

Examples:
  The last ten messages of a topic, with keys and values decoded:
    schemaduct copy 'kafka://localhost:9092?topic=orders' - --last 10 --decode --envelope --registry http://localhost:8081

  Typed events with keys, from lines such as {\"key\":{\"id\":7},\"value\":{\"total\":\"9.50\"}}:
    schemaduct copy events.jsonl 'kafka://localhost:9092?topic=orders' --envelope \\
      --encode orders-value --encode-key orders-key --registry http://localhost:8081

  A gRPC server that fills a table:
    schemaduct copy --from 'grpc://127.0.0.1:50051?server_mode=true&topic=orders' \\
      --to 'postgres://me@localhost/app?table=orders&auto_create_table=true'";

/// Move messages between Kafka, gRPC, files, Parquet and Postgres
#[derive(clap::Args)]
#[command(after_help = HELP, mut_arg("url", |url| url.required(false)))]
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
    /// End when the source has nothing more, instead of waiting; Kafka is then read from its beginning
    #[arg(long)]
    drain: bool,
    /// End after N messages
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// Copy only the newest N messages of a Kafka topic, whichever partitions they are in, and end
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
    /// Read and write files as JSON lines of key, value, headers, partition, offset and timestamp
    #[arg(long)]
    envelope: bool,
    /// Turn registry-framed Avro or Protobuf into JSON; with --envelope or --encode-key, framed keys too
    #[arg(long)]
    decode: bool,
    /// Turn JSON values into frames, with the latest schema of this subject
    #[arg(long, value_name = "SUBJECT")]
    encode: Option<String>,
    /// The same for keys
    #[arg(long, value_name = "SUBJECT")]
    encode_key: Option<String>,
    /// The full name of the values' Protobuf message, unless the schema has just one
    #[arg(long, value_name = "M", requires = "encode")]
    message: Option<String>,
    /// The same for keys
    #[arg(long, value_name = "M", requires = "encode_key")]
    key_message: Option<String>,
    #[command(flatten)]
    flags: CodecFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Copy {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        let (from, to) = self.ends()?;
        self.check(&from, &to).map_err(Error::config)?;
        let conversion = Conversion {
            decode: self.decode,
            encode_key: subject(self.encode_key.as_deref(), self.key_message.as_deref()),
            encode_value: subject(self.encode.as_deref(), self.message.as_deref()),
            flags: self.flags,
        };
        let input = Input::url(&from, from.medium(self.envelope), &conversion, &self.connection, catalogue);
        let output = Output::url(&to, to.medium(self.envelope), &conversion, &self.connection, catalogue)?;
        Transfer {
            drain: self.drain || self.last.is_some(),
            handles_signals: true,
            ..Transfer::new(input.last(self.last).limit(self.limit), output, &conversion, &self.connection)
        }
        .run()
    }

    fn ends(&self) -> Result<(End, End), Error> {
        let mut urls = self.first.iter().chain(&self.second).chain(&self.others);
        urls.clone().try_for_each(|url| refuse_flag(url))?;
        let (from, to) = (self.from.as_ref().or_else(|| urls.next()), self.to.as_ref().or_else(|| urls.next()));
        let (Some(from), Some(to), None) = (from, to, urls.next()) else {
            return Err(Error::config("`copy` takes one source and one destination: --from URL --to URL"));
        };
        let (mut from, to) = (End::parse(from, Side::From)?, End::parse(to, Side::To)?);
        if let Some(count) = self.last {
            if from.kind != EndKind::Kafka || from.get("groupID").or(from.get("start")).is_some() {
                return Err(Error::config("--last needs a Kafka source with no `group_id` and no `start`"));
            }
            from.default("start", &format!("-{count}"));
        }
        if (self.decode || to.medium(self.envelope) == Medium::Container) && from.kind == EndKind::Columns {
            from.default("decode", "true");
        }
        Ok((from, to))
    }

    fn check(&self, from: &End, to: &End) -> Result<(), &'static str> {
        let (read, written) = (from.medium(self.envelope), to.medium(self.envelope));
        let faults = [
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
            (
                from.kind == EndKind::File && to.kind == EndKind::Kafka && to.get("topic").is_none(),
                "--to: a file names no topic, so add `?topic=TOPIC`",
            ),
            (
                from.is_same_topic(to) && !self.drain && self.limit.is_none() && self.last.is_none(),
                "the source and the destination are the same topic, so it would never end; add --drain",
            ),
        ];
        faults.into_iter().find(|(is_wrong, _)| *is_wrong).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}

fn subject<'a>(name: Option<&'a str>, message: Option<&'a str>) -> Option<Subject<'a>> {
    name.map(|name| Subject { name, version: Version::Latest, message })
}

/// A URL may begin with `-?`, and so clap gives a mistyped flag in its place too.
fn refuse_flag(url: &str) -> Result<(), Error> {
    if !url.starts_with('-') || url == "-" || url.starts_with("-?") {
        return Ok(());
    }
    let command = <Copy as clap::Args>::augment_args(clap::Command::default());
    let flags: Vec<_> = command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect();
    let name = url.split('=').next().unwrap_or_default();
    Err(Error::config(unknown_name("flag", name, flags.iter().map(String::as_str))))
}
