//! The `protobuf` processor.

use std::path::PathBuf;
use std::sync::Arc;

use schemaduct_sdk::settings::{Check, LimitSettings};
use schemaduct_sdk::{Batch, Content, Context, Error, Field, Processor, Usage, settings};
use schemaduct_serdes::protobuf::{Dialect, Enums, Names, Options};

use crate::buf::{self, BufSettings, Refresh};
use crate::conversion::{Converter, Operator, Plans, SharedPlans};
use crate::folders;

/// Converts between bare Protobuf and canonical proto3 JSON.
#[derive(Clone)]
pub struct Protobuf {
    converter: Converter,
    _refresh: Option<Arc<Refresh>>,
}

settings! {
    /// The settings of [`Protobuf`].
    #[derive(Clone, Debug)]
    pub struct ProtobufSettings {
        /// `to_json` and `from_json` convert to and from canonical proto3 JSON. `decode` is `to_json`, except that
        /// 64-bit integers, bytes and timestamps keep their types.
        pub operator: Operator => "operator",
        /// The full name of the message, which may be a nested one.
        pub message: String => "message",
        /// The field that is converted.
        pub field: Field => "field" = ".Payload.After",
        /// Whether `from_json` skips keys and enum names that the schema lacks, instead of failing.
        pub discard_unknown: bool => "discard_unknown" = "false",
        /// Whether `to_json` and `decode` give fields their declared names, instead of their JSON names.
        pub use_proto_names: bool => "use_proto_names" = "false",
        /// Whether `to_json` and `decode` give enums as numbers.
        pub use_enum_numbers: bool => "use_enum_numbers" = "false",
        /// Whether `to_json` and `decode` also give fields that hold zero or nothing, and messages that are not set as null.
        pub emit_unpopulated: bool => "emit_unpopulated" = "false",
        /// Folders whose `.proto` files, at any depth, are all compiled. With neither this nor `bsr`, the working
        /// directory.
        pub import_paths: Vec<PathBuf> => "import_paths",
        /// Modules in Buf's registry.
        pub buf: BufSettings => "",
        /// Bounds on messages and schemas.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        if !self.import_paths.is_empty() && !self.buf.modules.0.is_empty() {
            check.fault("import_paths", "cannot be combined with `bsr`");
        }
    }
}

impl Processor for Protobuf {
    type Settings = ProtobufSettings;
    const NAME: &str = "protobuf";
    const SUMMARY: &str = "Converts between bare Protobuf and canonical proto3 JSON.";
    const DESCRIPTION: &str = "The schema comes from folders of `.proto` files or from Buf's registry. Canonical JSON \
        has no place for fields that the schema lacks, so `to_json` and `decode` leave them out.";

    fn usage(settings: &Self::Settings) -> Usage {
        match settings.operator {
            // A decoder that gives previews is opened twice, and each would follow Buf's registry by itself.
            Operator::ToJson | Operator::Decode if !settings.buf.modules.0.is_empty() => {
                Usage::EXACT.replaces(&settings.field, Content::Structured)
            }
            operator => operator.usage(&settings.field),
        }
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let (options, paths) = (settings.options(), context.paths(&settings.field));
        let (plans, refresh) = if settings.buf.modules.0.is_empty() {
            let schema = folders::compile_folders("import_paths", &settings.import_paths, &options.limits)?;
            (SharedPlans::new(Plans::new(&schema, &settings.message, options, &paths).map_err(Error::config)?), None)
        } else {
            let (plans, refresh) = buf::follow(&settings.buf, &settings.message, options, paths)?;
            (plans, Some(Arc::new(refresh)))
        };
        Ok(Self { converter: Converter::new(settings.operator, &settings.field, plans, context), _refresh: refresh })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.converter.process(batch)
    }
}

impl ProtobufSettings {
    fn options(&self) -> Options {
        Options {
            dialect: if self.operator == Operator::Decode { Dialect::CanonicalWithNumbers } else { Dialect::Canonical },
            names: if self.use_proto_names { Names::Declared } else { Names::Json },
            enums: if self.use_enum_numbers { Enums::Number } else { Enums::Name },
            emit_defaults: self.emit_unpopulated,
            emit_nulls: self.emit_unpopulated,
            drop_unknown: self.discard_unknown,
            refuse_unknown: false,
            limits: self.limits.into(),
        }
    }
}
