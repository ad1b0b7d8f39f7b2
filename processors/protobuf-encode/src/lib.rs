//! The `protobuf.encode` processor: structured data or JSON text in a record's field becomes registry-framed Protobuf.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_protobuf_encode::{ProtobufEncode, ProtobufEncodeSettings};
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaSource};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.register("ids-value", &Schema::new(Format::Protobuf, "syntax = 'proto3'; message Id { int64 n = 1; }"))?;
//! let settings = [("schema.strategy", "preRegistered"), ("schema.preRegistered.subject", "ids-value")];
//! let context = Context::from_schemas(Arc::new(schemas));
//! let mut encode = ProtobufEncode::open(&ProtobufEncodeSettings::from_pairs(settings)?, &context)?;
//!
//! let records = encode.process_record(Record { after: r#"{"n": 42}"#.into(), ..Record::default() })?;
//! assert_eq!(records[0].after, OwnedData::Raw(vec![0, 0, 0, 0, 1, 0, 8, 42]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod files;

use std::path::PathBuf;

use schemaduct_sdk::registry::{CommonSettings, FrameEncoder, SchemaSettings, UnknownKeys};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Context, Error, Processor, Usage, choice, settings};
use schemaduct_serdes::EncodeOptions;
use schemaduct_serdes::protobuf::Options;

pub use files::{compile_proto_files, read_proto_files};

/// Encodes Protobuf with the schema of a subject.
#[derive(Clone)]
pub struct ProtobufEncode(FrameEncoder);

settings! {
    /// The settings of [`ProtobufEncode`].
    #[derive(Clone, Debug)]
    pub struct ProtobufEncodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// Where the schema comes from: the registry (`preRegistered`), or a `.proto` file (`file`), whose imports
        /// become references.
        pub strategy: ProtobufStrategy => "schema.strategy",
        /// The subject and schema.
        pub schema: SchemaSettings => "",
        /// For `file`: the folders in which imports are looked for. By default the file's own folder, and then each
        /// folder above it.
        pub import_paths: Vec<PathBuf> => "schema.file.importPaths",
        /// The full name of the message, which may be a nested one. It is needed unless the schema has just one
        /// top-level message.
        pub message: Option<String> => "message",
        /// What to do with a key or an enum name that the schema lacks.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
    }

    fn check(&self, check: &mut Check) {
        self.schema.check_for(self.strategy.name(), &[], check);
    }
}

choice! {
    /// Where the schema comes from.
    pub enum ProtobufStrategy {
        /// A version that the registry has.
        PreRegistered = "preRegistered",
        /// A file, which is registered.
        File = "file",
    }
}

impl Processor for ProtobufEncode {
    type Settings = ProtobufEncodeSettings;
    const NAME: &str = "protobuf.encode";
    const SUMMARY: &str = "Turns structured data or JSON text into registry-framed Protobuf.";
    const DESCRIPTION: &str = "Keys may be declared names or JSON names. A value that does not fit the schema fails its \
        record, with the field's path. Nothing is rounded, cut or dropped.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.schema.usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = Options {
            drop_unknown: settings.unknown_fields == UnknownKeys::Drop,
            limits: settings.common.registry.limits.into(),
            ..Options::default()
        };
        let (subject, strategy) =
            settings.schema.strategy(|path| read_proto_files(path, &settings.import_paths, &options.limits))?;
        let resolver =
            settings.schema.resolver(&settings.common, strategy, EncodeOptions::protobuf(options), context)?;
        let resolver = resolver.with_message(settings.message.clone());
        FrameEncoder::new(&settings.common.field, subject, resolver).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}
