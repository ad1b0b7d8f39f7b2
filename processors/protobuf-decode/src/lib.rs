//! The `protobuf.decode` processor: registry-framed Protobuf in a record's field becomes structured data.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_protobuf_decode::{ProtobufDecode, ProtobufDecodeSettings};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.insert(SchemaId::Id(1), Schema::new(Format::Protobuf, "syntax = 'proto3'; message Id { int64 n = 1; }"));
//! let settings = ProtobufDecodeSettings::from_pairs([("field", ".Key")])?;
//! let mut decode = ProtobufDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let key = OwnedData::Raw(vec![0, 0, 0, 0, 1, 0, 8, 42]);
//! let records = decode.process_record(Record { key, ..Record::default() })?;
//! assert!(matches!(&records[0].key, OwnedData::Tree(id) if id.to_string() == r#"{"n":42}"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use schemaduct_sdk::registry::{CommonSettings, FrameDecoder, Rules};
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, choice, settings};
use schemaduct_serdes::DecodeOptions;
use schemaduct_serdes::protobuf::{Enums, Limits, Names, Options};

/// Decodes Protobuf by the schema ID and message indexes in each message.
#[derive(Clone)]
pub struct ProtobufDecode(FrameDecoder);

settings! {
    /// The settings of [`ProtobufDecode`].
    #[derive(Clone, Debug)]
    pub struct ProtobufDecodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// How values are given.
        pub reading: ProtobufReading => "",
        /// What to do with a schema whose `ruleSet` changes values on reading, as field encryption does. Rules are never
        /// applied.
        pub rules: Rules => "rules" = "error",
    }
}

settings! {
    /// The settings of all decoders for Protobuf.
    #[derive(Clone, Copy, Debug)]
    pub struct ProtobufReading {
        /// The keys of Protobuf fields: their `declared` names, or their `json` names, which are usually lowerCamelCase.
        pub names: FieldNames => "names" = "declared",
        /// Whether a Protobuf enum is given by its `name` or its `number`.
        pub enums: EnumForm => "enums" = "name",
        /// Whether Protobuf fields without presence appear when they hold zero or nothing.
        pub emit_defaults: bool => "emitDefaults" = "true",
        /// What to do with Protobuf fields that the schema lacks. `keep` puts their bytes under `@unknown`, from where
        /// an encoder writes them back.
        pub unknown_fields: UnknownFields => "unknownFields" = "keep",
    }
}

choice! {
    /// The keys of fields.
    pub enum FieldNames {
        /// As the schema declares them.
        Declared = "declared",
        /// As canonical Protobuf JSON has them.
        Json = "json",
    }
}

choice! {
    /// How enums are given.
    pub enum EnumForm {
        /// By name, unless the number has none.
        Name = "name",
        /// By number.
        Number = "number",
    }
}

choice! {
    /// What to do with fields that the schema lacks.
    pub enum UnknownFields {
        /// Keep their bytes.
        Keep = "keep",
        /// Leave them out.
        Drop = "drop",
    }
}

impl ProtobufReading {
    /// The codec's options.
    pub fn options(self, limits: Limits) -> Options {
        Options {
            names: if self.names == FieldNames::Json { Names::Json } else { Names::Declared },
            enums: if self.enums == EnumForm::Number { Enums::Number } else { Enums::Name },
            emit_defaults: self.emit_defaults,
            drop_unknown: self.unknown_fields == UnknownFields::Drop,
            limits,
            ..Options::default()
        }
    }
}

impl Processor for ProtobufDecode {
    type Settings = ProtobufDecodeSettings;
    const NAME: &str = "protobuf.decode";
    const SUMMARY: &str = "Turns registry-framed Protobuf into structured data.";
    const DESCRIPTION: &str = "Each message names its schema, which is fetched from the registry once, and its type within \
        that schema. No value is changed: `protobuf.encode` gives the same values back.";

    fn usage(settings: &Self::Settings) -> Usage {
        FrameDecoder::usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = settings.reading.options(settings.common.registry.limits.into());
        let options =
            DecodeOptions { ignore_rules: settings.rules == Rules::Ignore, ..DecodeOptions::protobuf(options) };
        FrameDecoder::open(&settings.common, options, context).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
