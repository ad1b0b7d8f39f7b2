//! `schema_registry_decode`.

use std::sync::Arc;
use std::time::Duration;

use schemaduct_mapping::Mapping;
use schemaduct_registry_client::SchemaId;
use schemaduct_sdk::registry::{FrameDecoder, Rules};
use schemaduct_sdk::settings::{Check, Optional};
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, choice, settings};
use schemaduct_serdes::{DecodeOptions, avro, json_schema, protobuf};

use crate::connection::Connection;
use crate::mapped_schemas::MappedSchemas;

/// The metadata entry that gets each message's schema ID.
const SCHEMA_ID: &str = "schema_id";

/// Decodes a frame of any format into the form that Benthos gives it.
#[derive(Clone)]
pub struct SchemaRegistryDecode(FrameDecoder);

settings! {
    /// The settings of [`SchemaRegistryDecode`].
    #[derive(Clone)]
    pub struct DecodeSettings {
        /// The field and the registry.
        connection: Connection => "",
        /// The schema of messages that have no header. It cannot be a Protobuf one.
        default_id: Option<u32> => "default_schema_id",
        /// Whether the values of Avro unions are bare, and not `{"<name>": value}`. Their branches may then be lost.
        raw_unions: Option<bool> => "avro.raw_unions",
        /// The older name of `avro.raw_unions`, and Bento's.
        raw_json: bool => "avro_raw_json" = "false",
        /// Whether decimals are numbers, and dates and times are timestamps, in place of their base types.
        preserves_logical_types: bool => "avro.preserve_logical_types" = "false",
        /// With `avro.preserve_logical_types`, whether Debezium's dates and times are timestamps too.
        translates_connect_types: bool => "avro.translate_kafka_connect_types" = "false",
        /// A Bloblang mapping that changes each Avro schema before it is used.
        schema_mapping: Optional<Mapping> => "avro.mapping",
        /// Not supported, and must be empty.
        schema_metadata: Option<String> => "avro.store_schema_metadata",
        /// Whether Protobuf fields have their declared names, instead of their JSON names.
        uses_proto_names: bool => "protobuf.use_proto_names" = "false",
        /// Whether Protobuf enums are numbers.
        uses_enum_numbers: bool => "protobuf.use_enum_numbers" = "false",
        /// Whether Protobuf fields appear when they hold zero or nothing.
        emits_defaults: bool => "protobuf.emit_default_values" = "false",
        /// The same, and a message that is not set is null.
        emits_unpopulated: bool => "protobuf.emit_unpopulated" = "false",
        /// Whether Protobuf is canonical JSON. If not, 64-bit integers are numbers.
        is_canonical: bool => "protobuf.serialize_to_json" = "true",
        /// Not supported, and must be false.
        coerces_json: bool => "json.coerce_data" = "false",
        /// Has no effect: a schema never changes, and the cache is bounded by size.
        _cache_duration: Option<Duration> => "cache_duration",
        /// Has no effect on what can be read: any namespace is taken, and keeps its name.
        _sanitizes_namespaces: Option<bool> => "sanitize_namespace_names",
        /// What to do with Protobuf fields that the schema lacks, for which canonical JSON has no place.
        unknown_fields: UnknownFields => "unknownFields" = "error",
        /// What to do with bytes after an Avro value, which usually mean the wrong schema.
        trailing_bytes: TrailingBytes => "trailingBytes" = "error",
        /// What to do with a schema whose `ruleSet` changes values on reading. Rules are never applied.
        rules: Rules => "rules" = "error",
    }

    fn check(&self, check: &mut Check) {
        if self.schema_metadata.is_some() {
            let why = "is not supported; a decoded value keeps its schema, and tables take their columns from that";
            check.fault("avro.store_schema_metadata", why);
        }
        if self.coerces_json {
            check.fault("json.coerce_data", "is not supported; numbers keep their digits, and tables are typed by the schema");
        }
    }
}

choice! {
    enum UnknownFields {
        Error = "error",
        Drop = "drop",
    }
}

choice! {
    enum TrailingBytes {
        Error = "error",
        Ignore = "ignore",
    }
}

impl Processor for SchemaRegistryDecode {
    type Settings = DecodeSettings;
    const NAME: &str = "schema_registry_decode";
    const SUMMARY: &str = "Decodes a frame of any format, with the settings and the forms of Benthos.";
    const DESCRIPTION: &str = "Avro becomes Avro's own JSON encoding, Protobuf becomes canonical JSON, and JSON is \
        validated. The metadata entry `schema_id` gets the schema's ID.";

    fn usage(settings: &DecodeSettings) -> Usage {
        FrameDecoder::usage(&settings.connection.own().field)
    }

    fn open(settings: &DecodeSettings, context: &Context) -> Result<Self, Error> {
        let (common, mapping) = (settings.connection.common(), settings.schema_mapping.0.clone());
        let limits = common.registry.limits.into();
        let mut context = settings.connection.context(context);
        if let Some(mapping) = mapping {
            let unmapped = context.clone();
            context = context.with_registries(move |config| {
                Ok(Arc::new(MappedSchemas { schemas: unmapped.schemas(config)?, mapping: mapping.clone(), limits }))
            });
        }
        FrameDecoder::open(&common, settings.options(), &context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let mut digits = itoa::Buffer::new();
        self.0.process_with(batch, |editor, id| match id.number() {
            Some(number) => editor.set_metadata(SCHEMA_ID, digits.format(number)),
            None => editor.set_metadata(SCHEMA_ID, id.text()),
        })
    }
}

impl DecodeSettings {
    fn options(&self) -> DecodeOptions {
        let limits = self.connection.own().registry.limits.into();
        let raw_unions = self.raw_unions.unwrap_or(self.raw_json);
        let avro = avro::DecodeOptions {
            dialect: match self.preserves_logical_types {
                true => avro::Dialect::Native { raw_unions, debezium: self.translates_connect_types },
                false => avro::Dialect::AvroJson { raw_unions },
            },
            ignore_trailing_bytes: self.trailing_bytes == TrailingBytes::Ignore,
            limits,
            ..Default::default()
        };
        let protobuf = protobuf::Options {
            dialect: match self.is_canonical {
                true => protobuf::Dialect::Canonical,
                false => protobuf::Dialect::CanonicalWithNumbers,
            },
            names: if self.uses_proto_names { protobuf::Names::Declared } else { protobuf::Names::Json },
            enums: if self.uses_enum_numbers { protobuf::Enums::Number } else { protobuf::Enums::Name },
            emit_defaults: self.emits_defaults || self.emits_unpopulated,
            emit_nulls: self.emits_unpopulated,
            refuse_unknown: self.unknown_fields == UnknownFields::Error,
            limits,
            ..Default::default()
        };
        DecodeOptions {
            avro: Some(avro),
            protobuf: Some(protobuf),
            json_schema: Some(json_schema::Options { validate: true, drop_unknown: false, limits }),
            // Zero is Benthos's way to name none.
            default_id: self.default_id.filter(|&id| id != 0).map(SchemaId::Id),
            ignore_rules: self.rules == Rules::Ignore,
            ..DecodeOptions::new(limits)
        }
    }
}
