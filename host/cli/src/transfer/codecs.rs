//! The steps that decode and encode, in whichever format a frame or a subject has.

use schemaduct_avro_decode::TrailingBytes;
use schemaduct_pipeline::Step;
use schemaduct_registry_client::{Format, Version};
use schemaduct_registry_decode::RegistryDecodeSettings;
use schemaduct_registry_encode::RegistryEncodeSettings;
use schemaduct_sdk::registry::{
    CommonSettings, FrameDecoder, FrameEncoder, IdPlacement, Rules, SchemaSettings, UnionForm, UnknownKeys,
};
use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Data, Error, Part, Row, Settings, Template};
use schemaduct_serdes::DecodeOptions;
use schemaduct_serdes::wire::{self, Side};

use super::steps::step;
use crate::connection::Registry;

/// The settings of the decoders and encoders that an error may advise.
#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct CodecFlags {
    /// What to do with a key that the schema lacks, when encoding: error, or drop
    #[arg(long, value_name = "U", default_value = "error", value_parser = UnknownKeys::parse, hide_short_help = true)]
    unknown_fields: UnknownKeys,
    /// What to do with bytes after an Avro value, when decoding: error, or ignore
    #[arg(long, value_name = "T", default_value = "error", value_parser = TrailingBytes::parse, hide_short_help = true)]
    trailing_bytes: TrailingBytes,
    /// The JSON form of the values of Avro unions: auto, or wrapped
    #[arg(long, value_name = "U", default_value = "auto", value_parser = UnionForm::parse, hide_short_help = true)]
    pub(crate) unions: UnionForm,
    /// Whether Kafka Connect's and Debezium's logical types are real dates, times and decimals: true, or false
    #[arg(long, value_name = "B", default_value = "true", action = clap::ArgAction::Set, hide_short_help = true)]
    pub(crate) connect_types: bool,
    /// What to do with a schema whose ruleSet would change values, as encryption does: error, or ignore
    #[arg(long, value_name = "R", default_value = "error", value_parser = Rules::parse, hide_short_help = true)]
    rules: Rules,
    /// Whether JSON must fit its JSON Schema: true, or false. By default it must when encoding, and not when decoding
    #[arg(long, value_name = "B", hide_short_help = true)]
    validate: Option<bool>,
    /// Where an encoded message gets its schema's ID: in a prefix, or in a Kafka header
    #[arg(long, value_name = "P", default_value = "prefix", value_parser = IdPlacement::parse, hide_short_help = true)]
    pub(super) schema_id_placement: IdPlacement,
}

/// The schema to write with.
pub(crate) struct Subject<'a> {
    pub(crate) name: &'a str,
    pub(crate) version: Version,
    pub(crate) message: Option<&'a str>,
}

/// A step that encodes.
pub(super) struct Encoder {
    pub(super) step: Step,
    /// Whether an array can be one record of its schema.
    pub(super) takes_arrays: bool,
}

/// What they are when none is typed.
impl Default for CodecFlags {
    fn default() -> Self {
        let none = <Self as clap::Args>::augment_args(clap::Command::default()).get_matches_from([""]);
        clap::FromArgMatches::from_arg_matches(&none).expect("each flag has a default")
    }
}

impl CodecFlags {
    pub(super) const KEYS: [&str; 7] =
        ["unknownFields", "trailingBytes", "unions", "rules", "schema.idPlacement", "validate", "connectTypes"];

    /// The flags as settings, for a source or a destination that converts by itself.
    pub(super) fn settings<'a>(self) -> impl Iterator<Item = (&'a str, String)> {
        let values = [
            self.unknown_fields.name(),
            self.trailing_bytes.name(),
            self.unions.name(),
            self.rules.name(),
            self.schema_id_placement.name(),
            // A blank setting has its default.
            self.validate.map_or("", |validate| if validate { "true" } else { "false" }),
            if self.connect_types { "true" } else { "false" },
        ];
        Self::KEYS.into_iter().zip(values.map(String::from))
    }

    /// Whether frames are to be read otherwise than a table reads them by itself.
    pub(super) fn changes_decoding(self) -> bool {
        self.trailing_bytes == TrailingBytes::Ignore || self.validate == Some(true)
    }

    /// The options with which `registry.decode` would decode.
    fn decode_options(self, registry: &Registry) -> DecodeOptions {
        let defaults: RegistryDecodeSettings = self.configure(&["trailingBytes", "unions", "rules", "validate"], &[]);
        RegistryDecodeSettings { common: self.common(registry, Part::After), ..defaults }.options()
    }

    pub(super) fn value_decoder(self, registry: &Registry) -> Step {
        self.decoder("decoding", registry, Part::After, FrameDecoder::process)
    }

    /// Decodes the keys that look like frames, for an encoder.
    pub(super) fn key_decoder(self, registry: &Registry) -> Step {
        self.decoder("decoding the key", registry, Part::Key, |decoder, batch| {
            batch.only_where(|row| Ok(has_framed_key(row)), |batch| decoder.process(batch))
        })
    }

    /// How a part is decoded for an envelope.
    pub(crate) fn envelope_options(mut self, registry: &Registry, part: Part) -> DecodeOptions {
        // A key may be a number that begins just as a frame does, and trailing bytes are what gives that away.
        if part == Part::Key {
            self.trailing_bytes = TrailingBytes::Error;
        }
        self.decode_options(registry)
    }

    /// The schema is compiled at once, so that a wrong subject is reported even when no record comes.
    pub(super) fn encoder(self, registry: &Registry, part: Part, subject: &Subject<'_>) -> Result<Encoder, Error> {
        let &Subject { name, version, message } = subject;
        let (id, flag) =
            if part == Part::Key { ("encoding the key", "--key-message") } else { ("encoding", "--message") };
        let found = registry.schemas.version(name, version)?;
        if message.is_some() && found.schema.format != Format::Protobuf {
            return Err(Error::config(format_args!("{flag} is for Protobuf, and {name} is {}", found.schema.format)));
        }
        // An encoder's subject is a template, and the flag is not.
        let template = Template::parse(&name.replace("{{", r#"{{"{{"}}"#)).map_err(Error::config)?;
        let message = message.map(str::trim).filter(|message| !message.is_empty()).map(String::from);
        let keys = ["unknownFields", "unions", "rules", "schema.idPlacement", "validate"];
        let settings: RegistryEncodeSettings = self.configure(&keys, &[("schema.preRegistered.subject", "any")]);
        let schema = SchemaSettings {
            registered_subject: Some(template),
            version: Version::Number(found.version),
            ..settings.schema
        };
        let settings = RegistryEncodeSettings { common: self.common(registry, part), schema, message, ..settings };
        let (template, resolver) = settings.resolver(&registry.context)?;
        let mut subject = resolver.subject(name);
        subject.refresh().map_err(|error| Error::failed(error.to_string().replace("`message`", flag)))?;
        let configured = ConfiguredProcessor::from_open(FrameEncoder::usage(&part.into(), None), move |_| {
            let mut encoder = FrameEncoder::new(&part.into(), template.clone(), resolver.clone())?;
            Ok(move |batch: &mut Batch| encoder.process(batch))
        });
        Ok(Encoder { step: step(id, configured), takes_arrays: subject.plan()?.can_be_array() })
    }

    fn common(self, registry: &Registry, part: Part) -> CommonSettings {
        CommonSettings { field: part.into(), connect_types: self.connect_types, registry: registry.settings.clone() }
    }

    /// A processor's settings, from the flags for `keys` and from `more`.
    fn configure<S: Settings>(self, keys: &[&str], more: &[(&'static str, &str)]) -> S {
        let flags = self.settings().filter(|(key, _)| keys.contains(key));
        let pairs: Vec<_> = flags.chain(more.iter().map(|&(key, value)| (key, value.into()))).collect();
        S::from_pairs(pairs.iter().map(|(key, value)| (*key, value.as_str())))
            .expect("the flags take the values of the settings")
    }

    pub(super) fn decoder(
        self,
        id: &str,
        registry: &Registry,
        part: Part,
        process: impl Fn(&mut FrameDecoder, &mut Batch) -> Result<(), Error> + Copy + Send + Sync + 'static,
    ) -> Step {
        let (settings, options) = (self.common(registry, part), self.decode_options(registry));
        let configured = ConfiguredProcessor::from_open(FrameDecoder::usage(&settings.field), move |context| {
            let mut decoder = FrameDecoder::open(&settings, options.clone(), context)?;
            Ok(move |batch: &mut Batch| process(&mut decoder, batch))
        });
        step(id, configured)
    }
}

#[inline]
fn has_framed_key(row: Row<'_>) -> bool {
    let Data::Raw(key) = row.data(Part::Key) else { return false };
    wire::is_framed(key, row.schema_headers(Side::Key).as_ref())
}
