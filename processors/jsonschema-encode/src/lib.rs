//! The `jsonschema.encode` processor: structured data or JSON text in a record's field becomes registry-framed JSON.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_jsonschema_encode::{JsonSchemaEncode, JsonSchemaEncodeSettings};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaSource};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.register("ids-value", &Schema::new(Format::Json, r#"{"required": ["n"]}"#))?;
//! let settings = [("schema.strategy", "preRegistered"), ("schema.preRegistered.subject", "ids-value")];
//! let context = Context::from_schemas(Arc::new(schemas));
//! let mut encode = JsonSchemaEncode::open(&JsonSchemaEncodeSettings::from_pairs(settings)?, &context)?;
//!
//! let records = encode.process_record(Record { after: r#"{"n": 42}"#.into(), ..Record::default() })?;
//! assert_eq!(records[0].after, OwnedData::Raw(b"\0\0\0\0\x01{\"n\":42}".into()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::PathBuf;

use schemaduct_sdk::registry::{CommonSettings, FrameEncoder, SchemaSettings, UnknownKeys, read_json_schema_files};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, choice, settings};
use schemaduct_serdes::{EncodeOptions, json_schema};

/// Encodes JSON with the JSON Schema of a subject.
#[derive(Clone)]
pub struct JsonSchemaEncode(FrameEncoder);

settings! {
    /// The settings of [`JsonSchemaEncode`].
    #[derive(Clone, Debug)]
    pub struct JsonSchemaEncodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// Where the schema comes from: the registry (`preRegistered`), or a `.json` file (`file`). The files that its
        /// `$ref`s name become references.
        pub strategy: JsonSchemaStrategy => "schema.strategy",
        /// The subject and schema.
        pub schema: SchemaSettings => "",
        /// For `file`: more folders in which the file of a `$ref` is looked for, after that of the file which has it.
        pub import_paths: Vec<PathBuf> => "schema.file.importPaths",
        /// Whether a value that breaks the schema fails.
        pub validate: bool => "validate" = "true",
        /// What to do with a property that `additionalProperties: false` forbids.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
    }

    fn check(&self, check: &mut Check) {
        self.schema.check_for(self.strategy.name(), &[], check);
    }
}

choice! {
    /// Where the schema comes from.
    pub enum JsonSchemaStrategy {
        /// A version that the registry has.
        PreRegistered = "preRegistered",
        /// A file, which is registered.
        File = "file",
    }
}

impl Processor for JsonSchemaEncode {
    type Settings = JsonSchemaEncodeSettings;
    const NAME: &str = "jsonschema.encode";
    const SUMMARY: &str = "Turns structured data or JSON text into registry-framed JSON.";
    const DESCRIPTION: &str = "A value that breaks the JSON Schema fails its record, with the path and the keyword. \
        Numbers keep their digits, and no default is filled in.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.schema.usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = json_schema::Options {
            validate: settings.validate,
            drop_unknown: settings.unknown_fields == UnknownKeys::Drop,
            limits: settings.common.registry.limits.into(),
        };
        let (subject, strategy) =
            settings.schema.strategy(|path| read_json_schema_files(path, &settings.import_paths, &options.limits))?;
        let resolver =
            settings.schema.resolver(&settings.common, strategy, EncodeOptions::json_schema(options), context)?;
        FrameEncoder::new(&settings.common.field, subject, resolver).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
