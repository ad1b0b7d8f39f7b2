//! Where the schemas of messages come from.

use std::path::PathBuf;
use std::sync::Arc;

use schemaduct_arrow::{Options, row_bridge};
use schemaduct_bare_protobuf::compile_folders;
use schemaduct_registry_client::{Resolved, SchemaSource, Version};
use schemaduct_sdk::registry::{RegistrySettings, Rules, UnknownKeys};
use schemaduct_sdk::settings::{Check, LimitSettings, Parameter, Reader, Setting};
use schemaduct_sdk::{Context, Error, settings};
use schemaduct_serdes::wire::{IdPlacement, WireFormat};
use schemaduct_serdes::{DecodeOptions, ParsedSchema, SchemaOrigin};

const IMPORT_PATHS: &str = "importPaths";

settings! {
    /// What the messages of `builtin:arrow` are.
    #[derive(Clone, Debug)]
    pub struct MessageSettings {
        /// The full name of a Protobuf message. It is required with `importPaths`, and with a `subject` whose schema
        /// has several.
        pub message: Option<String> => "message",
        /// A registry, or `.proto` files.
        pub schemas: Schemas => "",
        /// What to do with a field or a column that the schema lacks.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
        /// Whether the logical types of Kafka Connect and Debezium are real dates, times and decimals. A record that a
        /// step has decoded keeps the types that it has.
        pub connect_types: bool => "connectTypes" = "true",
        /// What to do with a schema that has a `ruleSet`, such as field encryption, which is never applied.
        pub rules: Rules => "rules" = "error",
    }

    fn check(&self, check: &mut Check) {
        if self.are_bare() && self.message.is_none() {
            check.fault("message", "is required with `importPaths`");
        }
    }
}

/// Where schemas come from.
#[derive(Clone, Debug)]
pub enum Schemas {
    /// Messages are framed, and name their schema in this registry. Without frames, none need be named.
    Registry(Box<RegistrySettings>),
    /// Messages are bare Protobuf, declared in the `.proto` files below these folders.
    Folders(Vec<PathBuf>, LimitSettings),
}

/// [`MessageSettings`], opened.
pub(super) struct Messages {
    /// The error is for when a registry is needed after all.
    registry: Result<Arc<dyn SchemaSource>, Error>,
    /// The type of every message, if they are bare.
    pub(super) bare: Option<ParsedSchema>,
    pub(super) name: Option<String>,
    pub(super) options: Options,
    pub(super) ignore_rules: bool,
}

impl MessageSettings {
    pub(super) fn are_bare(&self) -> bool {
        matches!(self.schemas, Schemas::Folders(..))
    }

    /// Connects to the registry, or compiles the files and checks that the message has columns.
    pub(super) fn open(&self, context: &Context, options: Options) -> Result<Messages, Error> {
        let unnamed = Error::config("no schema registry is named; set `url`, --registry, or SCHEMADUCT_REGISTRY");
        let (registry, bare, limits) = match &self.schemas {
            Schemas::Registry(registry) => match context.schemas(&registry.config()) {
                Err(_) if registry.url.0.is_none() => (Err(unnamed), None, registry.limits),
                schemas => (Ok(schemas?), None, registry.limits),
            },
            Schemas::Folders(folders, limits) => {
                let files = compile_folders(IMPORT_PATHS, folders, &(*limits).into())?;
                let message = files.message(self.message.as_deref().unwrap_or_default()).map_err(Error::config)?;
                (Err(unnamed), Some(ParsedSchema::Protobuf(files.into(), message)), *limits)
            }
        };
        let drop_unknown = self.unknown_fields == UnknownKeys::Drop;
        let wire = match &self.schemas {
            Schemas::Registry(registry) => registry.wire_format(),
            Schemas::Folders(..) => WireFormat::default(),
        };
        let bare_root_bytes = wire.has_bare_root_bytes();
        let options = Options {
            drop_unknown,
            bare_root_bytes,
            connect_types: self.connect_types,
            wire,
            limits: limits.into(),
            ..options
        };
        if let Some(bare) = &bare {
            row_bridge(bare, options).map_err(Error::config)?;
        }
        let ignore_rules = self.rules == Rules::Ignore;
        Ok(Messages { registry, bare, name: self.message.clone(), options, ignore_rules })
    }
}

impl Setting for Schemas {
    fn read(reader: &mut Reader<'_>, prefix: &str, _: &str) -> Option<Self> {
        match Vec::<PathBuf>::read(reader, IMPORT_PATHS, "")? {
            folders if folders.is_empty() => {
                let registry = reader.with_optional_registry(|reader| RegistrySettings::read(reader, prefix, ""));
                Some(Self::Registry(registry?.into()))
            }
            folders => Some(Self::Folders(folders, LimitSettings::read(reader, "limits", "")?)),
        }
    }

    fn describe(group: Parameter, parameters: &mut Vec<Parameter>) {
        let doc = ["For bare Protobuf messages, in place of a registry: the folders that hold their `.proto` files."];
        Vec::<PathBuf>::describe(Parameter::new(IMPORT_PATHS.into(), "", &doc), parameters);
        RegistrySettings::describe(group, parameters);
    }
}

impl Messages {
    /// How frames and bare messages are decoded.
    pub(super) fn decode_options(&self) -> DecodeOptions {
        let Options { wire, connect_types, limits, .. } = self.options;
        DecodeOptions { wire, connect_types, ignore_rules: self.ignore_rules, ..DecodeOptions::new(limits) }
    }

    pub(super) fn registry(&self) -> Result<&Arc<dyn SchemaSource>, Error> {
        self.registry.as_ref().map_err(Error::clone)
    }

    /// The schema of a subject's version, with the ID that frames have for it `at` that place.
    pub(super) fn subject(&self, subject: &str, version: Version, at: IdPlacement) -> Result<SchemaOrigin, Error> {
        let schemas = &**self.registry()?;
        let found = schemas.version(subject, version)?;
        let id = self.options.wire.id_of(&found, at);
        let text = Resolved::new(schemas, subject, found.schema)?;
        Ok(SchemaOrigin { id: Some(id), text, message: self.name.clone() })
    }
}
