//! The `to_protobuf` processor.

use std::path::Path;

use schemaduct_protobuf_encode::compile_proto_files;
use schemaduct_sdk::settings::{Check, LimitSettings};
use schemaduct_sdk::{Batch, Context, Error, Field, Processor, Usage, settings};
use schemaduct_serdes::protobuf::Options;
use schemaduct_value::Paths;

use crate::conversion::{Converter, Operator, Plans, SharedPlans};

/// Turns JSON into bare Protobuf, by one `.proto` file.
#[derive(Clone)]
pub struct ToProtobuf(Converter);

settings! {
    /// The settings of [`ToProtobuf`].
    #[derive(Clone, Debug)]
    pub struct ToProtobufSettings {
        /// The `.proto` file, with or without `file://` in front. Its imports are looked for in its own folder, and
        /// then in each folder above it.
        pub proto_path: String => "proto_path",
        /// The full name of the message.
        pub message: String => "message",
        /// The field that is converted.
        pub field: Field => "field" = ".Payload.After",
        /// Bounds on messages and schemas.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        if self.path().contains("://") {
            check.fault("proto_path", "must be a file on this machine");
        }
    }
}

impl Processor for ToProtobuf {
    type Settings = ToProtobufSettings;
    const NAME: &str = "to_protobuf";
    const SUMMARY: &str = "Turns JSON or structured data into bare Protobuf, by one .proto file.";

    fn usage(settings: &Self::Settings) -> Usage {
        Operator::FromJson.usage(&settings.field)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let options = Options { limits: settings.limits.into(), ..Options::canonical() };
        let schema = compile_proto_files(Path::new(settings.path()), &[], &options.limits)?;
        let plans = Plans::new(&schema, &settings.message, options, &Paths::ALL).map_err(Error::config)?;
        Ok(Self(Converter::new(Operator::FromJson, &settings.field, SharedPlans::new(plans), context)))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.0.process(batch)
    }
}

impl ToProtobufSettings {
    /// It is not read as a URL, in which `file://./a.proto` would have the host `.`.
    fn path(&self) -> &str {
        self.proto_path.strip_prefix("file://").unwrap_or(&self.proto_path)
    }
}
