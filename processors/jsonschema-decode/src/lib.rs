//! The `jsonschema.decode` processor: registry-framed JSON in a record's field becomes structured data.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_jsonschema_decode::{JsonSchemaDecode, JsonSchemaDecodeSettings};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(1), Schema::new(Format::Json, r#"{"required": ["n"]}"#));
//! let settings = JsonSchemaDecodeSettings::from_pairs([("validate", "true")])?;
//! let mut decode = JsonSchemaDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let records = decode.process_record(Record { after: "\0\0\0\0\x01{\"n\": 42}".into(), ..Record::default() })?;
//! assert!(matches!(&records[0].after, OwnedData::Tree(value) if value.to_string() == r#"{"n":42}"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use schemaduct_sdk::registry::{CommonSettings, FrameDecoder, Rules};
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, settings};
use schemaduct_serdes::{DecodeOptions, json_schema};

/// Decodes JSON whose frame names a JSON Schema.
#[derive(Clone)]
pub struct JsonSchemaDecode(FrameDecoder);

settings! {
    /// The settings of [`JsonSchemaDecode`].
    #[derive(Clone, Debug)]
    pub struct JsonSchemaDecodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// Whether a message that breaks its schema fails. Java and Go producers do not validate, so topics hold such
        /// messages.
        pub validate: bool => "validate" = "false",
        /// What to do with a schema whose `ruleSet` changes values on reading, as field encryption does. Rules are never
        /// applied.
        pub rules: Rules => "rules" = "error",
    }
}

impl Processor for JsonSchemaDecode {
    type Settings = JsonSchemaDecodeSettings;
    const NAME: &str = "jsonschema.decode";
    const SUMMARY: &str = "Turns registry-framed JSON into structured data.";
    const DESCRIPTION: &str = "Each message names its JSON Schema, which is fetched from the registry once. No value is \
        changed, and numbers keep their digits.";

    fn usage(settings: &Self::Settings) -> Usage {
        FrameDecoder::usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let limits = settings.common.registry.limits.into();
        let options = json_schema::Options { validate: settings.validate, limits, ..Default::default() };
        let options =
            DecodeOptions { ignore_rules: settings.rules == Rules::Ignore, ..DecodeOptions::json_schema(options) };
        FrameDecoder::open(&settings.common, options, context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
