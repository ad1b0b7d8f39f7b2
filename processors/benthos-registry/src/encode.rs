//! `schema_registry_encode`.

use std::time::Duration;

use schemaduct_mapping::{Interpolation, Runner};
use schemaduct_sdk::registry::{FrameEncoder, Rules, SubjectName, UnknownKeys};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Context, Error, Processor, Row, RowError, Usage, settings};
use schemaduct_serdes::{EncodeOptions, Strategy, avro, json_schema, protobuf};

use crate::connection::Connection;

/// Encodes the forms of Benthos with the latest schema of a subject.
#[derive(Clone)]
pub struct SchemaRegistryEncode(FrameEncoder<InterpolatedSubject>);

#[derive(Clone)]
struct InterpolatedSubject {
    name: Interpolation,
    runner: Runner,
}

settings! {
    /// The settings of [`SchemaRegistryEncode`].
    #[derive(Clone)]
    pub struct EncodeSettings {
        /// The field and the registry.
        connection: Connection => "",
        /// The subject whose latest schema is used. It may have `${! }`.
        subject: Interpolation => "subject",
        /// How often to ask the registry which version is the latest.
        refresh: Duration => "refresh_period" = "10m",
        /// Whether the values of Avro unions are expected bare, and not as `{"<name>": value}`. Either way the other form
        /// is taken where it is unambiguous.
        raw_unions: Option<bool> => "avro.raw_json",
        /// The older name of `avro.raw_json`, and Bento's.
        raw_json: bool => "avro_raw_json" = "false",
        /// How text is read for Avro's bytes and decimals. If true, as base64 and as a number. If false, as a character
        /// for each byte. By default as the latter, but a decimal may be a number too, and is refused if it could be both.
        preserves_logical_types: Option<bool> => "avro.preserve_logical_types",
        /// The full name of the Protobuf message. By default, the one top-level message that the value fits.
        message: Option<String> => "message",
        /// Not supported, and must be empty.
        schema_metadata: Option<String> => "schema_metadata",
        /// Belongs to `schema_metadata`, and must be empty.
        format: Option<String> => "format",
        /// Belongs to `schema_metadata`, and has no effect.
        _normalizes: Option<bool> => "normalize",
        /// Belongs to `schema_metadata`, and has no effect.
        _record_name: Option<String> => "avro.record_name",
        /// Belongs to `schema_metadata`, and has no effect.
        _namespace: Option<String> => "avro.namespace",
        /// What to do with a key that the schema lacks.
        unknown_fields: UnknownKeys => "unknownFields" = "error",
        /// What to do with a schema that has a `ruleSet`, such as field encryption, which is never applied.
        rules: Rules => "rules" = "error",
    }

    fn check(&self, check: &mut Check) {
        if self.schema_metadata.is_some() {
            let why = "is not supported; `avro.encode` registers a schema from a file, or one that it infers";
            check.fault("schema_metadata", why);
        } else if self.format.is_some() {
            check.fault("format", "is only used with `schema_metadata`; the subject's schema says what the format is");
        }
    }
}

impl Processor for SchemaRegistryEncode {
    type Settings = EncodeSettings;
    const NAME: &str = "schema_registry_encode";
    const SUMMARY: &str = "Encodes with a subject's latest schema, with the settings and the forms of Benthos.";
    const DESCRIPTION: &str = "It takes what `schema_registry_decode` gives, in any format.";

    fn usage(settings: &EncodeSettings) -> Usage {
        settings.subject.add_usage(FrameEncoder::usage(&settings.connection.own().field, None))
    }

    fn is_ordered(settings: &EncodeSettings) -> bool {
        settings.subject.is_ordered()
    }

    fn open(settings: &EncodeSettings, context: &Context) -> Result<Self, Error> {
        let common = settings.connection.common();
        let resolver = common
            .registry
            .resolver(
                Strategy::Latest { refresh: settings.refresh },
                settings.options(),
                &settings.connection.context(context),
            )?
            .with_message(settings.message.clone())
            .with_rules_ignored(settings.rules == Rules::Ignore);
        let runner = Runner::new(common.registry.limits.into());
        FrameEncoder::new(&common.field, InterpolatedSubject { name: settings.subject.clone(), runner }, resolver)
            .map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}

impl EncodeSettings {
    fn options(&self) -> EncodeOptions {
        let limits = self.connection.own().registry.limits.into();
        let (raw_unions, drop_unknown) =
            (self.raw_unions.unwrap_or(self.raw_json), self.unknown_fields == UnknownKeys::Drop);
        let avro = avro::EncodeOptions {
            dialect: match self.preserves_logical_types {
                Some(true) => avro::Dialect::Native { raw_unions, debezium: true },
                _ => avro::Dialect::AvroJson { raw_unions },
            },
            accept_numerals: self.preserves_logical_types.is_none(),
            drop_unknown_fields: drop_unknown,
            limits,
            ..Default::default()
        };
        EncodeOptions {
            avro: Some(avro),
            protobuf: Some(protobuf::Options { drop_unknown, limits, ..protobuf::Options::canonical() }),
            json_schema: Some(json_schema::Options { validate: true, drop_unknown, limits }),
            find_message: true,
            connect_types: false,
            ..EncodeOptions::new(limits)
        }
    }
}

impl SubjectName for InterpolatedSubject {
    /// In Benthos a missing subject fails messages and not the pipeline, so that it can be registered later.
    fn constant(&self) -> Option<&str> {
        None
    }

    #[inline]
    fn render(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        self.runner.interpolate(&self.name, row, out)
    }
}
