//! The `registry.encode` processor: structured data or JSON text in a record's field becomes a registry-framed message,
//! in the format of its subject's schema.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaSource};
//! use schemaduct_registry_encode::{RegistryEncode, RegistryEncodeSettings};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let schemas = MemorySource::new();
//! schemas.register("counts-value", &Schema::new(Format::Avro, r#""long""#))?;
//! let settings = RegistryEncodeSettings::from_pairs([("schema.preRegistered.subject", "counts-value")])?;
//! let mut encode = RegistryEncode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;
//!
//! let records = encode.process_record(Record { after: "42".into(), ..Record::default() })?;
//! assert_eq!(records[0].after, OwnedData::Raw(vec![0, 0, 0, 0, 1, 84]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::{Path, PathBuf};

use schemaduct_protobuf_encode::read_proto_files;
use schemaduct_registry_client::Format;
use schemaduct_sdk::registry::{
    CommonSettings, FrameEncoder, SchemaSettings, UnionForm, UnknownKeys, read_avro_files, read_json_schema_files,
    schema_file_error,
};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Context, Error, Processor, Template, Usage, choice, settings};
use schemaduct_serdes::{EncodeOptions, SchemaFiles, SubjectResolver, json_schema};
use schemaduct_value::Limits;

/// Encodes with the schema of a subject, whichever format that has.
#[derive(Clone)]
pub struct RegistryEncode(FrameEncoder);

settings! {
    /// The settings of [`RegistryEncode`].
    #[derive(Clone, Debug)]
    pub struct RegistryEncodeSettings {
        /// The field and the registry.
        pub common: CommonSettings => "",
        /// Where the schema comes from: the registry (`preRegistered`), or a file (`file`), whose extension says its
        /// format.
        pub strategy: RegistryStrategy => "schema.strategy" = "preRegistered",
        /// The subject and schema.
        pub schema: SchemaSettings => "",
        /// For `file`: the folders in which the files that it uses are looked for.
        pub import_paths: Vec<PathBuf> => "schema.file.importPaths",
        /// For Protobuf: the full name of the message. It is needed unless the schema has just one top-level message.
        pub message: Option<String> => "message",
        /// For Avro: the form in which the values of unions are expected. The other is accepted where it is unambiguous.
        pub unions: UnionForm => "unions" = "auto",
        /// For JSON Schema: whether a value that breaks the schema fails.
        pub validate: bool => "validate" = "true",
        /// What to do with a key that the schema lacks.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
    }

    fn check(&self, check: &mut Check) {
        self.schema.check_for(self.strategy.name(), &[], check);
    }
}

choice! {
    /// Where the schema comes from.
    pub enum RegistryStrategy {
        /// A version that the registry has.
        PreRegistered = "preRegistered",
        /// A file, which is registered.
        File = "file",
    }
}

impl RegistryEncodeSettings {
    /// The subject, and what finds its schema and compiles it as this processor does.
    pub fn resolver(&self, context: &Context) -> Result<(Template, SubjectResolver), Error> {
        let (limits, drops_unknown) = (self.common.registry.limits.into(), self.unknown_fields == UnknownKeys::Drop);
        let mut options = EncodeOptions::new(limits);
        if let (Some(avro), Some(protobuf)) = (&mut options.avro, &mut options.protobuf) {
            avro.unions = self.unions.into();
            avro.drop_unknown_fields = drops_unknown;
            protobuf.drop_unknown = drops_unknown;
        }
        options.json_schema =
            Some(json_schema::Options { validate: self.validate, drop_unknown: drops_unknown, limits });
        let (subject, strategy) = self.schema.strategy(|path| {
            let unknown = || schema_file_error(path, "its name must end in .avsc, .proto or .json, to tell its format");
            read_schema_files(format_of(path).ok_or_else(unknown)?, path, &self.import_paths, &limits)
        })?;
        let resolver = self.schema.resolver(&self.common, strategy, options, context)?;
        Ok((subject, resolver.with_message(self.message.clone())))
    }
}

impl Processor for RegistryEncode {
    type Settings = RegistryEncodeSettings;
    const NAME: &str = "registry.encode";
    const SUMMARY: &str = "Turns structured data or JSON text into registry-framed Avro, Protobuf or JSON.";
    const DESCRIPTION: &str = "The subject's schema says the format, so the subjects of a template may mix formats. A \
        value that does not fit the schema fails its record, with the field's path. Nothing is rounded, cut or dropped.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.schema.usage(&settings.common.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let (subject, resolver) = settings.resolver(context)?;
        FrameEncoder::new(&settings.common.field, subject, resolver).map(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}

/// The format that a schema file's extension stands for.
pub fn format_of(path: &Path) -> Option<Format> {
    match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "avsc" => Some(Format::Avro),
        "proto" => Some(Format::Protobuf),
        "json" => Some(Format::Json),
        _ => None,
    }
}

/// Reads and checks a schema file, with the files that it uses.
pub fn read_schema_files(
    format: Format,
    path: &Path,
    import_paths: &[PathBuf],
    limits: &Limits,
) -> Result<SchemaFiles, Error> {
    match format {
        Format::Avro => read_avro_files(path, import_paths, limits),
        Format::Protobuf => read_proto_files(path, import_paths, limits),
        Format::Json => read_json_schema_files(path, import_paths, limits),
    }
}
