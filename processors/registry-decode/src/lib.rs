//! The `registry.decode` processor: a registry-framed message of any format in a record's field becomes structured data.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
//! use schemaduct_registry_decode::{RegistryDecode, RegistryDecodeSettings};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(1), Schema::new(Format::Protobuf, "syntax = 'proto3'; message Id { int64 n = 1; }"));
//! let settings = RegistryDecodeSettings::from_pairs([("field", ".Key")])?;
//! let mut decode = RegistryDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let key = OwnedData::Raw(vec![0, 0, 0, 0, 1, 0, 8, 42]);
//! let records = decode.process_record(Record { key, ..Record::default() })?;
//! assert!(matches!(&records[0].key, OwnedData::Tree(id) if id.to_string() == r#"{"n":42}"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use schemaduct_avro_decode::AvroReading;
use schemaduct_protobuf_decode::ProtobufReading;
use schemaduct_sdk::registry::{CommonSettings, FrameDecoder, Rules};
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, settings};
use schemaduct_serdes::{DecodeOptions, json_schema};

/// Decodes each message in the format of the schema that it names.
#[derive(Clone)]
pub struct RegistryDecode(FrameDecoder);

settings! {
    /// The settings of [`RegistryDecode`].
    #[derive(Clone, Debug)]
    pub struct RegistryDecodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// For Avro.
        pub avro: AvroReading => "",
        /// For Protobuf.
        pub protobuf: ProtobufReading => "",
        /// For JSON Schema: whether a message that breaks its schema fails. Java and Go producers do not validate, so
        /// topics hold such messages.
        pub validate: bool => "validate" = "false",
        /// What to do with a schema whose `ruleSet` changes values on reading, as field encryption does. Rules are never
        /// applied.
        pub rules: Rules => "rules" = "error",
    }
}

impl RegistryDecodeSettings {
    /// The options with which a `Deserializer` decodes as this processor does.
    pub fn options(&self) -> DecodeOptions {
        let limits = self.common.registry.limits.into();
        DecodeOptions {
            avro: Some(self.avro.options(limits)),
            protobuf: Some(self.protobuf.options(limits)),
            json_schema: Some(json_schema::Options { validate: self.validate, limits, ..Default::default() }),
            ignore_rules: self.rules == Rules::Ignore,
            connect_types: self.common.connect_types,
            wire: self.common.registry.wire_format(),
            ..DecodeOptions::new(limits)
        }
    }
}

impl Processor for RegistryDecode {
    type Settings = RegistryDecodeSettings;
    const NAME: &str = "registry.decode";
    const SUMMARY: &str = "Turns registry-framed Avro, Protobuf or JSON into structured data.";
    const DESCRIPTION: &str = "Each message names its schema, which is fetched from the registry once and says the \
        format. So one stream may mix formats. No value is changed: `registry.encode` gives the same values back.";

    fn usage(settings: &Self::Settings) -> Usage {
        FrameDecoder::usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        FrameDecoder::open(&settings.common, settings.options(), context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
