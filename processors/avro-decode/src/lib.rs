//! The `avro.decode` processor: registry-framed Avro in a record's field becomes structured data.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_avro_decode::{AvroDecode, AvroDecodeSettings};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//! use schemaduct_value::Value;
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(1), Schema::new(Format::Avro, r#""long""#));
//! let settings = AvroDecodeSettings::from_pairs([("field", ".Key")])?;
//! let mut decode = AvroDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let records = decode.process_record(Record { key: OwnedData::Raw(vec![0, 0, 0, 0, 1, 84]), ..Record::default() })?;
//! assert_eq!(records[0].key, OwnedData::Tree(Value::Int(42)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::PathBuf;
use std::sync::Arc;

use schemaduct_sdk::registry::{CommonSettings, FrameDecoder, Rules, UnionForm, parse_avro_files};
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, choice, settings};
use schemaduct_serdes::{DecodeOptions, avro};
use schemaduct_value::Limits;

/// Decodes Avro by the schema ID in each message.
#[derive(Clone)]
pub struct AvroDecode(FrameDecoder);

settings! {
    /// The settings of [`AvroDecode`].
    #[derive(Clone, Debug)]
    pub struct AvroDecodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// How values are given.
        pub reading: AvroReading => "",
        /// An `.avsc` file. Every message is given this schema's shape, by Avro's rules of resolution.
        pub reader_path: Option<PathBuf> => "schema.reader.path",
        /// What to do with a schema whose `ruleSet` changes values on reading, as field encryption does. Rules are never
        /// applied.
        pub rules: Rules => "rules" = "error",
    }
}

settings! {
    /// The settings of all decoders for Avro.
    #[derive(Clone, Copy, Debug)]
    pub struct AvroReading {
        /// How the values of Avro unions are given: `auto` leaves them bare unless the branch would be lost, and `wrapped`
        /// gives every branch but null as `{"<name>": value}`.
        pub unions: UnionForm => "unions" = "auto",
        /// What to do with bytes after an Avro value, which usually mean the wrong schema.
        pub trailing_bytes: TrailingBytes => "trailingBytes" = "error",
    }
}

choice! {
    /// What to do with bytes after the value.
    pub enum TrailingBytes {
        /// Fail the record.
        Error = "error",
        /// Leave them unread.
        Ignore = "ignore",
    }
}

impl AvroReading {
    /// The codec's options.
    pub fn options(self, limits: Limits) -> avro::DecodeOptions {
        avro::DecodeOptions {
            dialect: avro::Dialect::Lossless,
            unions: self.unions.into(),
            ignore_trailing_bytes: self.trailing_bytes == TrailingBytes::Ignore,
            bare_root_bytes: true,
            limits,
        }
    }
}

impl Processor for AvroDecode {
    type Settings = AvroDecodeSettings;
    const NAME: &str = "avro.decode";
    const SUMMARY: &str = "Turns registry-framed Avro into structured data.";
    const DESCRIPTION: &str = "Each message names its schema, which is fetched from the registry once. No value is changed: \
        `avro.encode` gives the same values back.";

    fn usage(settings: &Self::Settings) -> Usage {
        FrameDecoder::usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = settings.reading.options(settings.common.registry.limits.into());
        let reader = settings.reader_path.as_ref().map(|path| parse_avro_files(path, &options.limits).map(Arc::new));
        let ignore_rules = settings.rules == Rules::Ignore;
        let options = DecodeOptions { ignore_rules, ..DecodeOptions::avro(options, reader.transpose()?) };
        FrameDecoder::open(&settings.common, options, context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
