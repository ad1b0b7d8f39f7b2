//! The one pipeline behind every command that reads messages: a source, the steps that its flags call for, a destination.

mod address;
mod codecs;
mod dead_letters;
mod debezium;
mod end;
mod input;
mod last;
mod limit;
mod output;
pub(crate) mod steps;
mod translation;
mod wording;

use std::num::NonZeroU64;
use std::path::{self, PathBuf};

use schemaduct_connectors::Records;
use schemaduct_pipeline::{
    Component, ConfiguredConnector, Connector, DeadLetterQueue, Endpoint, Options, Pipeline, Step,
};
use schemaduct_registry_client::Cancel;
use schemaduct_sdk::registry::IdPlacement;
use schemaduct_sdk::settings::{ByteSize, unknown_name};
use schemaduct_sdk::{Context, Error, Part};

pub(crate) use self::codecs::{CodecFlags, Subject};
pub(crate) use self::dead_letters::{DeadLetters, ReplayCheck};
pub(crate) use self::end::{End, EndKind, Side, has_extension};
pub(crate) use self::input::Input;
pub(crate) use self::output::Output;
pub(crate) use self::translation::Translation;
pub(crate) use self::wording::Wording;
use crate::connection::Connection;
use crate::envelope::{PartType, Readers};
use crate::registries::Registries;
use crate::{Failed, envelope, run, signals};

/// One byte of a string prints as at most six.
const JSON_GROWTH: usize = 6;
const LONGEST_LINE: usize = 1 << 30;

/// What a command has chosen.
pub(crate) struct Transfer<'a> {
    pub(crate) input: Input<'a>,
    pub(crate) output: Output,
    pub(crate) conversion: &'a Conversion<'a>,
    pub(crate) connection: &'a Connection,
    /// Steps that choose among the messages, before any is converted.
    pub(crate) filters: Vec<Step>,
    /// After how many of the chosen messages to end.
    pub(crate) limit: Option<NonZeroU64>,
    /// The step that gives the chosen messages the IDs of another registry.
    pub(crate) translation: Option<Step>,
    /// Where failed records go. Without it, the first one ends the transfer.
    pub(crate) dead_letters: Option<DeadLetterQueue>,
    /// Whether the messages are moved, and so must arrive as they were. Otherwise they are only looked at.
    pub(crate) is_strict: bool,
    /// Whether to end when the source has nothing more.
    pub(crate) drain: bool,
    /// Whether a signal lets the records in flight be delivered. Otherwise it kills the process, as it does any filter.
    pub(crate) handles_signals: bool,
}

/// What a source or a destination holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    /// A file of lines whose `framing` was not named, and so may hold nothing binary.
    Text,
    /// A file of payloads in a framing that was named.
    Payloads,
    /// A file of envelopes.
    Envelopes,
    /// An Avro container file, which holds its own schema and is read as structured data.
    Container,
    /// A Parquet or Arrow file.
    Table,
    /// A server, or the dead letters that stand for its messages.
    Messages,
}

/// What is decoded and encoded on the way.
pub(crate) struct Conversion<'a> {
    pub(crate) decode: bool,
    /// Whether messages are change events, which are decoded and unwrapped.
    pub(crate) debezium: bool,
    pub(crate) encode_key: Option<Subject<'a>>,
    pub(crate) encode_value: Option<Subject<'a>>,
    pub(crate) flags: CodecFlags,
}

impl Conversion<'_> {
    /// Leaves keys and values as they are.
    pub(crate) fn none(flags: CodecFlags) -> Self {
        Self { decode: false, debezium: false, encode_key: None, encode_value: None, flags }
    }

    /// The flags that a source or a destination may have as settings.
    fn settings<'c>(&self, connection: &'c Connection) -> impl Iterator<Item = (&'c str, String)> {
        connection.limit_settings().chain(self.flags.settings())
    }

    /// The limit for an input of JSON, which must be let in at the size that the largest message is printed at.
    pub(crate) fn json_limit(&self, connection: &Connection) -> Result<Option<ByteSize>, Error> {
        let limits = (self.encode_value.is_some() && !self.decode).then(|| connection.limits()).transpose()?;
        Ok(limits.map(|limits| as_json(limits.message)))
    }
}

/// The longest line that a message of this size can be printed as, by itself or in a dead letter.
pub(crate) fn as_json(message: ByteSize) -> ByteSize {
    ByteSize(message.0.saturating_mul(JSON_GROWTH).min(LONGEST_LINE))
}

impl Medium {
    pub(crate) fn has_keys(self) -> bool {
        matches!(self, Self::Envelopes | Self::Table | Self::Messages)
    }
}

impl<'a> Transfer<'a> {
    /// A transfer that reads until its source ends, as a filter in a shell pipe does.
    pub(crate) fn new(
        input: Input<'a>,
        output: Output,
        conversion: &'a Conversion<'a>,
        connection: &'a Connection,
    ) -> Self {
        Self {
            input,
            output,
            conversion,
            connection,
            filters: Vec::new(),
            limit: None,
            translation: None,
            dead_letters: None,
            is_strict: true,
            drain: false,
            handles_signals: false,
        }
    }

    pub(crate) fn run(mut self) -> Result<(), Failed> {
        if self.conversion.flags.schema_id_placement == IdPlacement::Header && !self.output.keeps_headers {
            let why = "--schema-id-placement header needs a destination that keeps headers: Kafka, a table file, or a \
                       file of `schemaduct copy --envelope`";
            return Err(Error::config(why).into());
        }
        let (stop, has_filters) = (Cancel::new(), !self.filters.is_empty());
        let mut steps = self.steps_after_source()?;
        steps.append(&mut self.filters);
        match self.limit {
            Some(count) if has_filters => steps.push(limit::of_matches(count.get(), self.is_strict, stop.clone())),
            Some(count) => self.input = self.input.limit(count),
            None => {}
        }
        steps.extend(self.translation.take());
        let (context, takes_arrays) = self.add_codecs(&mut steps)?;
        let records = self.records(takes_arrays);
        let pipeline = Pipeline {
            id: String::new(),
            sources: vec![(self.input.source)(records)?],
            steps,
            destinations: vec![self.output.destination],
            dead_letters: self.dead_letters,
            advice: "",
        };
        check(&pipeline)?;
        let options = Options { context, drain: self.drain, stop, ..Options::default() };
        if self.handles_signals {
            signals::watch(options.stop.clone(), Cancel::new())?;
        }
        run::to_the_end(vec![pipeline], &options)
    }

    /// A file is read as JSON wherever it is known to hold that. `takes_arrays` is about the encoder of values.
    fn records(&self, takes_arrays: Option<bool>) -> Records {
        match (self.input.medium, takes_arrays.or(self.output.container_takes_arrays)) {
            (Medium::Envelopes, _) | (Medium::Text, Some(false)) => Records::Items,
            (Medium::Text, Some(true)) => Records::Values,
            (Medium::Text, None) if self.output.medium == Medium::Table || self.conversion.debezium => Records::Items,
            (Medium::Text, None) if has_extension(&self.input.path, "json") => Records::Values,
            _ => Records::Lines,
        }
    }

    fn steps_after_source(&self) -> Result<Vec<Step>, Error> {
        let Conversion { decode, debezium, encode_key, encode_value, .. } = self.conversion;
        let mut steps = Vec::new();
        if self.input.medium == Medium::Envelopes {
            steps.push(envelope::reader(
                [encode_key, encode_value].map(|subject| subject.is_some() && !decode && !debezium),
            ));
        }
        if self.input.medium == Medium::Text && encode_value.is_none() && self.is_strict {
            steps.push(steps::refuse_binary());
        }
        if !self.input.medium.has_keys() && self.output.medium.has_keys() {
            steps.push(steps::drop_keys());
        }
        if self.input.has_dead_letters && self.output.medium.has_keys() {
            steps.push(steps::drop_keys_of_files());
        }
        if matches!(self.input.medium, Medium::Text | Medium::Envelopes)
            && self.output.medium == Medium::Table
            && encode_value.is_none()
            && !debezium
        {
            steps.push(steps::parse_json(self.connection.limits()?, self.input.medium == Medium::Envelopes));
        }
        Ok(steps)
    }

    /// Adds the decoders, the encoders, and what the destination needs behind them. Returns the context that has their
    /// registry, and whether an array can be one value, if values are encoded.
    fn add_codecs(&self, steps: &mut Vec<Step>) -> Result<(Context, Option<bool>), Error> {
        let Conversion { decode, debezium, encode_key, encode_value, flags } = self.conversion;
        let (from, to) = (self.input.medium, self.output.medium);
        let has_frames = *decode && !debezium && from != Medium::Container;
        let decodes_keys =
            has_frames && (to == Medium::Envelopes || encode_key.is_some() || self.output.has_key_columns);
        // A table makes its columns straight from frames, which is quicker, but only by the default settings.
        let takes_frames = to == Medium::Table && encode_value.is_none() && !flags.changes_decoding();
        // A table source decodes its own rows, by the schema that its file carries.
        let decodes_values = has_frames && !takes_frames && from != Medium::Table;
        let encodes = encode_key.is_some() || encode_value.is_some();
        if !decodes_values && !decodes_keys && !encodes && !debezium {
            steps.extend(self.step_before_destination(None));
            return Ok((Registries::default().context(Cancel::new()), None));
        }
        let open = if *debezium && !encodes { Connection::open_if_named } else { Connection::open_for };
        let registry = open(self.connection, &self.input.path)?;
        if *debezium {
            steps.extend(debezium::steps(*flags, &registry));
        }
        // An envelope names the schemas of its parts, so its writer decodes those that go to no encoder.
        let mut left_to_writer = Vec::new();
        let parts = [(Part::Key, decodes_keys, encode_key), (Part::After, decodes_values, encode_value)];
        for (part, _, encoder) in parts.into_iter().filter(|&(_, is_decoded, _)| is_decoded) {
            match part {
                _ if to == Medium::Envelopes && encoder.is_none() => left_to_writer.push(part),
                Part::Key => steps.push(flags.key_decoder(&registry)),
                _ => steps.push(flags.value_decoder(&registry)),
            }
        }
        let key = encode_key.as_ref().map(|subject| flags.encoder(&registry, Part::Key, subject)).transpose()?;
        let value = encode_value.as_ref().map(|subject| flags.encoder(&registry, Part::After, subject)).transpose()?;
        let takes_arrays = value.as_ref().map(|encoder| encoder.takes_arrays);
        steps.extend(key.into_iter().chain(value).map(|encoder| encoder.step));
        let readers = Readers::new(registry, *flags, PartType::FrameOrBytes, PartType::Frame);
        steps.extend(self.step_before_destination(Some((&readers, &left_to_writer))));
        Ok((readers.registry.context, takes_arrays))
    }

    fn step_before_destination(&self, decoded: Option<(&Readers, &[Part])>) -> Option<Step> {
        match self.output.medium {
            Medium::Envelopes => Some(envelope::exact_writer(decoded)),
            Medium::Text if self.input.medium != Medium::Text && !self.conversion.decode => {
                Some(steps::refuse_binary())
            }
            _ => None,
        }
    }
}

/// Finds what is wrong between the ends of a pipeline, before any is opened.
fn check(pipeline: &Pipeline) -> Result<(), Error> {
    let identity = |file: &PathBuf| file.canonicalize().or_else(|_| path::absolute(file)).ok();
    let files: Vec<_> = pipeline.outputs().flat_map(|output| output.configured.files()).map(identity).collect();
    if matches!(&files[..], [records, dead_letters] if records == dead_letters) {
        return Err(
            Error::config("they would be mixed with the output; name a file of their own").at(Side::DeadLetters)
        );
    }
    pipeline.validate(&pipeline.destinations[0]).first().map_or(Ok(()), |problem| Err(Error::config(problem)))
}

/// A URL may begin with `-?`, and so clap gives a mistyped flag of the command `C` in its place too.
pub(crate) fn refuse_flag<C: clap::Args>(url: &str) -> Result<(), Error> {
    if !url.starts_with('-') || url == "-" || url.starts_with("-?") {
        return Ok(());
    }
    let command = C::augment_args(clap::Command::default());
    let flags: Vec<_> = command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect();
    let name = url.split('=').next().unwrap_or_default();
    Err(Error::config(unknown_name("flag", name, flags.iter().map(String::as_str))))
}

/// It needs no name, since the errors of a file have the file's.
pub(crate) fn connector<C: Connector>(settings: C) -> Endpoint<C::Open> {
    Component { id: String::new(), plugin: "", configured: ConfiguredConnector::new(settings) }.into()
}
