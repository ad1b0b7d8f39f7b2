//! What `cat` and `inspect` share: a transfer that looks at the messages of any source, and stops at none of them.

mod dead_letters;
mod framing;
mod place;
mod range;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use schemaduct_pipeline::Catalogue;
use schemaduct_sdk::Error;
use schemaduct_sdk::host::HostBatch;

pub(crate) use self::dead_letters::Cause;
use self::framing::FramingCheck;
pub(crate) use self::place::{Place, time};
use self::range::Range;
use crate::Failed;
use crate::connection::Connection;
use crate::envelope::{LeftOut, PartType, Query, Readers};
use crate::transfer::steps::step_from_fn;
use crate::transfer::{CodecFlags, Conversion, End, EndKind, Input, Medium, Output, Side, Transfer, refuse_flag};

/// Someone is waiting for these commands, so they give up on a cluster that does not answer.
pub(crate) const CONNECT_TIMEOUT: &str = "10s";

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
        let is_topic_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        let may_be_topic = (is_topic_name && !["-", ".", ".."].contains(&name)) || name.starts_with('^');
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
        let readers = Readers { registry, flags: self.flags, key_type: self.key_type, value_type: self.value_type };
        let left_out = LeftOut::default();

        let mut filters = Vec::new();
        filters.extend((medium != Medium::Envelopes).then(|| dead_letters::opener(are_dead_letters)));
        filters.push(step_from_fn(|batch| {
            batch.tolerate_failures();
            Ok(())
        }));
        filters.extend(self.range.filter().filter(|_| source.kind != EndKind::Kafka));
        filters.extend(self.query.as_ref().map(|query| query.lenient_filter(&readers, left_out.clone())));

        let conversion = Conversion::none(self.flags);
        let mut input = Input::url(&source, medium, &conversion, &self.connection, catalogue);
        if medium == Medium::Text {
            input = input.adapted(|_| FramingCheck::default());
        }
        let transfer =
            Transfer::new(input.last(self.last, follows), make_output(&readers), &conversion, &self.connection);
        let outcome = Transfer { filters, limit: self.limit, is_strict: false, drain: !follows, ..transfer }.run();
        left_out.report();
        outcome
    }

    /// Gives the source the settings that the flags stand for.
    fn complete(&self, source: &mut End, follows: bool) -> Result<(), Error> {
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
