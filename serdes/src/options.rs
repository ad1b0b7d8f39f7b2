//! Which formats are accepted, and how each is converted.

use schemaduct_registry_client::{Format, SchemaId};
use schemaduct_value::{Error, Limits, Paths, Result};

#[cfg(feature = "avro")]
use crate::avro;
#[cfg(feature = "json-schema")]
use crate::json_schema;
#[cfg(feature = "protobuf")]
use crate::protobuf;
use crate::schema::wrong_format;
use crate::wire::{IdPlacement, WireFormat};

/// How to decode each format. A schema is refused if its format has no options.
#[derive(Clone, Debug)]
pub struct DecodeOptions {
    /// For Avro.
    #[cfg(feature = "avro")]
    pub avro: Option<avro::DecodeOptions>,
    /// The schema whose shape every Avro message is given, by Avro's rules of resolution.
    #[cfg(feature = "avro")]
    pub avro_reader: Option<std::sync::Arc<avro::Schema>>,
    /// For Protobuf.
    #[cfg(feature = "protobuf")]
    pub protobuf: Option<protobuf::Options>,
    /// The paths that [`DecodePlan::decode_paths`](crate::DecodePlan::decode_paths) builds. The default is all.
    pub paths: Paths,
    /// For JSON Schema.
    #[cfg(feature = "json-schema")]
    pub json_schema: Option<json_schema::Options>,
    /// Whether to read frames whose schema has rules that a consumer should apply, such as field encryption. Rules are
    /// never applied, so by default they are refused.
    pub ignore_rules: bool,
    /// The schema of messages that are no frames. It cannot be a Protobuf one, whose frames also select a message.
    pub default_id: Option<SchemaId>,
    /// Whether the logical types of Kafka Connect and Debezium are real dates, times and decimals. By default they are.
    pub connect_types: bool,
    /// How frames name their schemas.
    pub wire: WireFormat,
}

/// How to encode each format. A schema is refused if its format has no options.
#[derive(Clone, Debug)]
pub struct EncodeOptions {
    /// For Avro.
    #[cfg(feature = "avro")]
    pub avro: Option<avro::EncodeOptions>,
    /// For Protobuf.
    #[cfg(feature = "protobuf")]
    pub protobuf: Option<protobuf::Options>,
    /// For JSON Schema.
    #[cfg(feature = "json-schema")]
    pub json_schema: Option<json_schema::Options>,
    /// Whether the logical types of Kafka Connect and Debezium are real dates, times and decimals. By default they are.
    pub connect_types: bool,
    /// How frames name their schemas.
    pub wire: WireFormat,
    /// Where they do.
    pub id_placement: IdPlacement,
    /// Whether a Protobuf schema with several top-level messages, none of which is named, writes each value as the one
    /// that it fits. Otherwise such a schema is refused.
    pub find_message: bool,
}

impl Default for DecodeOptions {
    fn default() -> Self {
        Self {
            #[cfg(feature = "avro")]
            avro: None,
            #[cfg(feature = "avro")]
            avro_reader: None,
            #[cfg(feature = "protobuf")]
            protobuf: None,
            #[cfg(feature = "json-schema")]
            json_schema: None,
            paths: Paths::default(),
            ignore_rules: false,
            default_id: None,
            connect_types: true,
            wire: WireFormat::default(),
        }
    }
}

impl Default for EncodeOptions {
    fn default() -> Self {
        Self {
            #[cfg(feature = "avro")]
            avro: None,
            #[cfg(feature = "protobuf")]
            protobuf: None,
            #[cfg(feature = "json-schema")]
            json_schema: None,
            connect_types: true,
            wire: WireFormat::default(),
            id_placement: IdPlacement::default(),
            find_message: false,
        }
    }
}

impl DecodeOptions {
    /// Accepts every format, as Confluent's serializers write it, and loses nothing. JSON is not validated.
    pub fn new(limits: Limits) -> Self {
        Self {
            #[cfg(feature = "avro")]
            avro: Some(avro::DecodeOptions { bare_root_bytes: true, limits, ..Default::default() }),
            #[cfg(feature = "protobuf")]
            protobuf: Some(protobuf::Options { limits, ..Default::default() }),
            #[cfg(feature = "json-schema")]
            json_schema: Some(json_schema::Options { limits, ..Default::default() }),
            ..Self::default()
        }
    }

    /// Accepts only Avro.
    #[cfg(feature = "avro")]
    pub fn avro(options: avro::DecodeOptions, reader: Option<std::sync::Arc<avro::Schema>>) -> Self {
        Self { avro: Some(options), avro_reader: reader, ..Self::default() }
    }

    /// Accepts only Protobuf.
    #[cfg(feature = "protobuf")]
    pub fn protobuf(options: protobuf::Options) -> Self {
        Self { protobuf: Some(options), ..Self::default() }
    }

    /// Accepts only JSON Schema.
    #[cfg(feature = "json-schema")]
    pub fn json_schema(options: json_schema::Options) -> Self {
        Self { json_schema: Some(options), ..Self::default() }
    }

    pub(crate) fn accepted(&self) -> Accepted {
        Accepted::of([
            #[cfg(feature = "avro")]
            self.avro.map(|options| (Format::Avro, options.limits)),
            #[cfg(feature = "protobuf")]
            self.protobuf.map(|options| (Format::Protobuf, options.limits)),
            #[cfg(feature = "json-schema")]
            self.json_schema.map(|options| (Format::Json, options.limits)),
        ])
    }
}

impl EncodeOptions {
    /// Accepts every format, as Confluent's serializers write it, and drops nothing. JSON is validated.
    pub fn new(limits: Limits) -> Self {
        Self {
            #[cfg(feature = "avro")]
            avro: Some(avro::EncodeOptions { bare_root_bytes: true, limits, ..Default::default() }),
            #[cfg(feature = "protobuf")]
            protobuf: Some(protobuf::Options { limits, ..Default::default() }),
            #[cfg(feature = "json-schema")]
            json_schema: Some(json_schema::Options { validate: true, drop_unknown: false, limits }),
            ..Self::default()
        }
    }

    /// Accepts only Avro.
    #[cfg(feature = "avro")]
    pub fn avro(options: avro::EncodeOptions) -> Self {
        Self { avro: Some(options), ..Self::default() }
    }

    /// Accepts only Protobuf.
    #[cfg(feature = "protobuf")]
    pub fn protobuf(options: protobuf::Options) -> Self {
        Self { protobuf: Some(options), ..Self::default() }
    }

    /// Accepts only JSON Schema.
    #[cfg(feature = "json-schema")]
    pub fn json_schema(options: json_schema::Options) -> Self {
        Self { json_schema: Some(options), ..Self::default() }
    }

    pub(crate) fn accepted(&self) -> Accepted {
        Accepted::of([
            #[cfg(feature = "avro")]
            self.avro.map(|options| (Format::Avro, options.limits)),
            #[cfg(feature = "protobuf")]
            self.protobuf.map(|options| (Format::Protobuf, options.limits)),
            #[cfg(feature = "json-schema")]
            self.json_schema.map(|options| (Format::Json, options.limits)),
        ])
    }
}

/// The formats that have options, each with its limits.
pub(crate) struct Accepted(Vec<(Format, Limits)>);

impl Accepted {
    fn of<const N: usize>(formats: [Option<(Format, Limits)>; N]) -> Self {
        Self(formats.into_iter().flatten().collect())
    }

    /// The limits for a schema in `format`, or else its refusal.
    pub(crate) fn limits(&self, format: Format) -> Result<Limits> {
        let found = self.0.iter().find(|(accepted, _)| *accepted == format);
        found.map(|(_, limits)| *limits).ok_or_else(|| self.refusal(format))
    }

    /// The size of the largest message that any of the formats reads.
    pub(crate) fn max_message_bytes(&self) -> usize {
        self.0.iter().map(|(_, limits)| limits.message_bytes).max().unwrap_or(0)
    }

    pub(crate) fn refusal(&self, format: Format) -> Error {
        wrong_format(format, &self.0.iter().map(|(accepted, _)| *accepted).collect::<Vec<_>>())
    }
}
