//! What `cat` and `inspect` share: a transfer that looks at the messages of any source, and stops at none of them.

mod dead_letters;
mod framing;
mod place;
mod range;
#[cfg(feature = "kafka")]
mod transactions;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemaduct_pipeline::{Catalogue, Step};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Data, Error, Part, Status};

pub(crate) use self::dead_letters::Cause;
use self::framing::FramingCheck;
pub(crate) use self::place::{Place, time};
use self::range::Range;
use crate::Failed;
use crate::connection::Connection;
use crate::envelope::{self, PartType, Query, Readers};
use crate::transfer::steps::{file_of, step_from_fn};
use crate::transfer::{
    CodecFlags, Conversion, End, EndKind, Input, Medium, Output, Side, Transfer, as_json, has_extension, refuse_flag,
};

/// Someone is waiting for these commands, so they give up on a cluster that does not answer.
pub(crate) const CONNECT_TIMEOUT: &str = "10s";
/// A name with one of these is a file's. Topics too are often named `.json` or `.avro`.
const FILE_EXTENSIONS: [&str; 6] = ["arrow", "bin", "jsonl", "ndjson", "parquet", "txt"];

/// Which messages to read, and how to decode them.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[command(mut_arg("unknown_fields", |flag| flag.hide(true)), mut_arg("schema_id_placement", |flag| flag.hide(true)))]
pub(crate) struct Reading {
    /// Only the newest N messages, whichever partitions they are in
    #[arg(long, value_name = "N", conflicts_with = "offset")]
    last: Option<NonZeroUsize>,
    #[command(flatten)]
    range: Range,
    /// Only messages for which this Bloblang query over the envelope holds: 'value.customer.id == 7'
    #[arg(long = "where", value_name = "QUERY")]
    query: Option<Query>,
    /// End after N messages that match
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// How keys were serialized, if not as frames, JSON or text
    #[arg(long, value_name = "K", default_value = "auto", ignore_case = true)]
    key_type: PartType,
    /// The same for values
    #[arg(long, value_name = "V", default_value = "auto", ignore_case = true, hide_possible_values = true)]
    value_type: PartType,
    /// The file holds envelopes, as `cat` and `copy --envelope` write them
    #[arg(long)]
    envelope: bool,
    #[command(flatten)]
    flags: CodecFlags,
    #[command(flatten)]
    pub(crate) connection: Connection,
}

impl Reading {
    /// The source that a URL, a path or the name of a topic stands for, as an argument of the command `C`.
    pub(crate) fn source<C: clap::Args>(&self, text: &str) -> Result<End, Error> {
        refuse_flag::<C>(text)?;
        let name = text.split_once('?').map_or(text, |(name, _)| name);
        let is_topic_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-,".contains(&byte));
        let is_file_name = ["-", ".", ".."].contains(&name)
            || FILE_EXTENSIONS.iter().any(|extension| has_extension(name.as_ref(), extension))
            || text[name.len()..].contains("framing=");
        let may_be_topic = (is_topic_name && !is_file_name) || name.starts_with('^');
        let mut source = match (may_be_topic && self.connection.has_config(), Path::new(name).exists()) {
            (true, true) => {
                let advice = format!("write ./{name} for the file, or kafka:///{name} for the topic");
                return Err(Error::config(format_args!("{name} is a file, and could be a topic too; {advice}")));
            }
            // A question mark is part of a pattern.
            (true, false) if name.starts_with('^') => End::topic(text, "")?,
            (true, false) => End::topic(name, &text[name.len()..])?,
            (false, false) if may_be_topic && !name.contains('.') => {
                let advice = format!("for a topic, give -F client.properties, or write kafka://HOST:PORT/{name}");
                return Err(Error::config(format_args!("there is no file {name}; {advice}")));
            }
            (false, false) if self.connection.has_config() && name.contains('*') && !name.contains(['/', ':']) => {
                let advice = "a pattern of topics is a regular expression that begins with `^`, such as '^orders.*'";
                return Err(Error::config(format_args!("there is no file {name}; {advice}")));
            }
            (false, _) => End::parse(text, Side::Source)?,
        };
        if source.kind == EndKind::Kafka {
            source.default("connectTimeout", CONNECT_TIMEOUT);
        }
        Ok(source)
    }

    /// Gives the messages of `source` to the output that `make_output` makes. Unless it `follows`, it ends with them.
    pub(crate) fn run(
        &self,
        mut source: End,
        follows: bool,
        catalogue: &Catalogue,
        make_output: impl FnOnce(&Readers) -> Output,
    ) -> Result<(), Failed> {
        // The source would give the records without their reasons.
        let are_dead_letters = source.replays_dead_letters();
        if are_dead_letters {
            source.replace("format", "raw");
        }
        self.complete(&mut source, follows)?;
        let (medium, path) = (source.medium(self.envelope), source.get("path").unwrap_or_default());
        let registry = self.connection.open_if_named(path.as_ref())?;
        let readers = Readers::new(registry, self.flags, self.key_type, self.value_type);
        let (search, log) = self.query.as_ref().map(|query| query.lenient_filter(&readers)).unzip();
        let has_messages = Arc::new(AtomicBool::new(false));

        let opener = || (medium != Medium::Envelopes).then(|| dead_letters::opener(are_dead_letters));
        // A Kafka source keeps to the range by itself.
        let range = || self.range.filter().filter(|_| source.kind != EndKind::Kafka);
        let filters = [opener(), Some(tolerate_failures()), range(), Some(note_messages(&has_messages)), search];
        let filters = filters.into_iter().flatten().collect();
        let range_of_last = range().map_or_else(Vec::new, |range| {
            vec![opener().unwrap_or_else(|| envelope::reader([false; 2])), tolerate_failures(), range]
        });

        let conversion = Conversion::none(self.flags);
        let mut input = Input::url(&source, medium, &conversion, &self.connection, catalogue);
        if medium == Medium::Text {
            input = input.adapted(|_| FramingCheck::default());
        }
        let input = input.last(self.last, follows, range_of_last);
        let transfer = Transfer::new(input, make_output(&readers), &conversion, &self.connection);
        #[cfg(feature = "kafka")]
        let transactions = match source.kind {
            EndKind::Kafka if !follows => transactions::TransactionCheck::start(&source, &self.connection),
            _ => None,
        };
        let outcome = Transfer { filters, limit: self.limit, is_strict: false, drain: !follows, ..transfer }.run();
        if let Some(log) = log {
            log.report();
            if let Some(count) = self.last.filter(|_| outcome.is_ok()) {
                tracing::info!("--where searched only what --last {count} chose; --since reaches further back");
            }
        }
        readers.warn_if_no_schema_was_found();
        if outcome.is_ok() && self.range.is_given() && !has_messages.load(Ordering::Relaxed) {
            tracing::info!("there is no message in that range");
        }
        #[cfg(feature = "kafka")]
        if let Some(transactions) = transactions {
            transactions.report(&self.range);
        }
        outcome
    }

    /// Gives the source the settings that the flags stand for.
    fn complete(&self, source: &mut End, follows: bool) -> Result<(), Error> {
        self.range.check()?;
        // Any line may be a dead letter or an envelope, which is longer than its message.
        if matches!(source.medium(self.envelope), Medium::Text | Medium::Envelopes) {
            source.default("limits.message", &as_json(self.connection.limits()?.message).0.to_string());
        }
        if self.limit.is_some() && source.kind == EndKind::Grpc {
            return Err(Error::config("--limit would drop messages that a gRPC peer has handed over"));
        }
        match source.kind {
            EndKind::Kafka => {
                if source.get("topics").is_none() {
                    return Err(Error::config("name a topic, as in kafka://HOST:PORT/TOPIC; `inspect` lists them"));
                }
                if source.acknowledges() {
                    return Err(Error::config("looking at a topic joins no group; to consume it in one, use `copy`"));
                }
                self.range.give_to_kafka(source)?;
                match self.last {
                    Some(count) => source.set_by_flag("start", &format!("-{count}"))?,
                    None => source.default("start", "earliest"),
                }
            }
            EndKind::File if follows => source.replace("follow", "true"),
            // A table that carries its schema can be read without a registry, but then has no frames to name it.
            EndKind::Columns if !self.connection.has_registry() => source.default("decode", "true"),
            _ => {}
        }
        Ok(())
    }
}

/// Lets the messages that the source could not read go on, to be shown with their errors.
fn tolerate_failures() -> Step {
    step_from_fn(|batch| {
        if !batch.has_failures() {
            return Ok(());
        }
        batch.tolerate_failures();
        batch.edit(|editor| {
            // A line that is no envelope still has its number as its key.
            if editor.row().failure().is_some() && file_of(editor.row()).is_some() {
                editor.set(Part::Key, Data::Absent, None);
            }
            Ok(())
        })
    })
}

fn note_messages(has_messages: &Arc<AtomicBool>) -> Step {
    let has_messages = Arc::clone(has_messages);
    step_from_fn(move |batch| {
        has_messages.fetch_or(batch.rows().any(|row| row.status() == Status::Live), Ordering::Relaxed);
        Ok(())
    })
}
