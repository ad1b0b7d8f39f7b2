//! The `avro.encode` processor: structured data or JSON text in a record's field becomes registry-framed Avro.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_avro_encode::{AvroEncode, AvroEncodeSettings};
//! use schemaduct_registry_client::MemorySource;
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let settings = [("schema.strategy", "autoRegister"), ("schema.autoRegister.subject", "readings-value")];
//! let context = Context::from_schemas(Arc::new(MemorySource::new()));
//! let mut encode = AvroEncode::open(&AvroEncodeSettings::from_pairs(settings)?, &context)?;
//!
//! let records = encode.process_record(Record { after: r#"{"celsius": 21}"#.into(), ..Record::default() })?;
//! assert_eq!(records[0].after, OwnedData::Raw(vec![0, 0, 0, 0, 1, 42]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use schemaduct_sdk::registry::{CommonSettings, FrameEncoder, SchemaSettings, UnionForm, UnknownKeys, read_avro_files};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Context, Error, Processor, Template, Usage, choice, settings};
use schemaduct_serdes::{EncodeOptions, Strategy, avro};

/// Encodes Avro with the schema of a subject.
#[derive(Clone)]
pub struct AvroEncode(FrameEncoder);

settings! {
    /// The settings of [`AvroEncode`].
    #[derive(Clone, Debug)]
    pub struct AvroEncodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// Where the schema comes from: the registry (`preRegistered`), an `.avsc` file (`file`), or the records
        /// themselves (`autoRegister`).
        pub strategy: AvroStrategy => "schema.strategy",
        /// The subject and schema.
        pub schema: SchemaSettings => "",
        /// For `autoRegister`: the subject, whose latest schema is widened whenever a record does not fit it. It may
        /// be a template.
        pub inferred_subject: Option<Template> => "schema.autoRegister.subject",
        /// The form in which the values of unions are expected. The other is accepted where it is unambiguous.
        pub unions: UnionForm => "unions" = "auto",
        /// What to do with a key that the schema lacks.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
    }

    fn check(&self, check: &mut Check) {
        self.schema.check_for(self.strategy.name(), &[("schema.autoRegister.subject", self.inferred_subject.is_some())], check);
    }
}

choice! {
    /// Where the schema comes from.
    pub enum AvroStrategy {
        /// A version that the registry has.
        PreRegistered = "preRegistered",
        /// The records.
        AutoRegister = "autoRegister",
        /// A file, which is registered.
        File = "file",
    }
}

impl Processor for AvroEncode {
    type Settings = AvroEncodeSettings;
    const NAME: &str = "avro.encode";
    const SUMMARY: &str = "Turns structured data or JSON text into registry-framed Avro.";
    const DESCRIPTION: &str = "A value that does not fit the schema fails its record, with the field's path. Nothing is \
        rounded, cut or dropped.";

    fn usage(settings: &Self::Settings) -> Usage {
        let usage = settings.schema.usage(&settings.common.field);
        settings.inferred_subject.iter().fold(usage, |usage, subject| subject.usage(usage))
    }

    fn is_ordered(settings: &Self::Settings) -> bool {
        settings.strategy == AvroStrategy::AutoRegister
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = avro::EncodeOptions {
            dialect: avro::Dialect::Lossless,
            accept_numerals: false,
            unions: settings.unions.into(),
            drop_unknown_fields: settings.unknown_fields == UnknownKeys::Drop,
            bare_root_bytes: true,
            limits: settings.common.registry.limits.into(),
        };
        let (subject, strategy) = match &settings.inferred_subject {
            Some(subject) => (subject.clone(), Strategy::Inferred),
            None => settings.schema.strategy(|path| read_avro_files(path, &[], &options.limits))?,
        };
        let resolver = settings.schema.resolver(&settings.common, strategy, EncodeOptions::avro(options), context)?;
        FrameEncoder::new(&settings.common.field, subject, resolver).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
