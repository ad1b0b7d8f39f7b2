//! The `schemaduct` command line, as a library.
//!
//! A program with plugins of its own adds them to the [`catalogue`] and calls [`main`]:
//!
//! ```no_run
//! # use schemaduct_sdk::{Batch, Context, Error, Processor, settings};
//! # settings! { struct NoSettings {} }
//! # #[derive(Clone)]
//! # struct Redact;
//! # impl Processor for Redact {
//! #     type Settings = NoSettings;
//! #     const NAME: &str = "redact";
//! #     const SUMMARY: &str = "";
//! #     fn open(_: &NoSettings, _: &Context) -> Result<Self, Error> { Ok(Self) }
//! #     fn process(&mut self, _: &mut Batch) -> Result<(), Error> { Ok(()) }
//! # }
//! fn main() -> std::process::ExitCode {
//!     schemaduct::main(&schemaduct::catalogue().with_processor::<Redact>())
//! }
//! ```

mod cat;
mod completions;
mod connection;
mod convert;
mod copy;
mod envelope;
mod escape;
mod generate;
mod init;
mod inspect;
mod log;
mod monitor;
mod plugins;
mod progress;
mod reading;
mod registries;
mod registry;
mod run;
mod screen;
mod signals;
mod transfer;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use schemaduct_avro_decode::AvroDecode;
use schemaduct_avro_encode::AvroEncode;
use schemaduct_bare_protobuf::{Protobuf, ToProtobuf};
use schemaduct_benthos_registry::{SchemaRegistryDecode, SchemaRegistryEncode};
use schemaduct_builtin::field::{FieldConvert, FieldExclude, FieldRename, FieldSet};
use schemaduct_builtin::flow::{CloneRecord, Fail, Filter, Split};
use schemaduct_builtin::transcode::{Base64Decode, Base64Encode, JsonDecode, JsonEncode};
use schemaduct_builtin::unwrap::{Debezium, KafkaConnect, OpenCdc};
#[cfg(feature = "arrow")]
use schemaduct_connectors::arrow::{ArrowDestination, ArrowSource};
#[cfg(feature = "grpc")]
use schemaduct_connectors::grpc::{GrpcDestination, GrpcSource};
#[cfg(feature = "kafka")]
use schemaduct_connectors::kafka::{KafkaDestination, KafkaSource};
use schemaduct_connectors::{
    DropDestination, FileDestination, FileSource, FilesDestination, FilesSource, GenerateSource, GeneratorSource,
    LogDestination,
};
use schemaduct_jsonschema_decode::JsonSchemaDecode;
use schemaduct_jsonschema_encode::JsonSchemaEncode;
use schemaduct_mapping::{BloblangProcessor, MappingProcessor, MutationProcessor};
pub use schemaduct_pipeline::Catalogue;
use schemaduct_protobuf_decode::ProtobufDecode;
use schemaduct_protobuf_encode::ProtobufEncode;
use schemaduct_registry_decode::RegistryDecode;
use schemaduct_registry_encode::RegistryEncode;
use schemaduct_registry_translate::RegistryTranslate;
use schemaduct_sdk::{Error, ErrorKind};

use crate::log::LogOptions;
use crate::transfer::Wording;

/// The plugins that come with schemaduct.
pub fn catalogue() -> Catalogue {
    let catalogue = Catalogue::default();
    #[cfg(feature = "arrow")]
    let catalogue = catalogue.with_source::<ArrowSource>().with_destination::<ArrowDestination>();
    #[cfg(feature = "grpc")]
    let catalogue = catalogue.with_source::<GrpcSource>().with_destination::<GrpcDestination>();
    #[cfg(feature = "kafka")]
    let catalogue = catalogue.with_source::<KafkaSource>().with_destination::<KafkaDestination>();
    #[cfg(feature = "postgres")]
    let catalogue = catalogue.with_destination::<schemaduct_connectors::postgres::PostgresDestination>();
    catalogue
        .with_processor::<RegistryDecode>()
        .with_processor::<RegistryEncode>()
        .with_processor::<AvroDecode>()
        .with_processor::<AvroEncode>()
        .with_processor::<JsonSchemaDecode>()
        .with_processor::<JsonSchemaEncode>()
        .with_processor::<ProtobufDecode>()
        .with_processor::<ProtobufEncode>()
        .with_processor::<RegistryTranslate>()
        .with_processor::<SchemaRegistryDecode>()
        .with_processor::<SchemaRegistryEncode>()
        .with_processor::<Protobuf>()
        .with_processor::<ToProtobuf>()
        .with_processor::<JsonDecode>()
        .with_processor::<JsonEncode>()
        .with_processor::<Base64Decode>()
        .with_processor::<Base64Encode>()
        .with_processor::<FieldSet>()
        .with_processor::<FieldRename>()
        .with_processor::<FieldExclude>()
        .with_processor::<FieldConvert>()
        .with_processor::<Filter>()
        .with_processor::<Fail>()
        .with_processor::<CloneRecord>()
        .with_processor::<Split>()
        .with_processor::<Debezium>()
        .with_processor::<KafkaConnect>()
        .with_processor::<OpenCdc>()
        .with_processor::<MappingProcessor>()
        .with_processor::<BloblangProcessor>()
        .with_processor::<MutationProcessor>()
        .with_source::<FileSource>()
        .with_source::<FilesSource>()
        .with_source::<GenerateSource>()
        .with_source::<GeneratorSource>()
        .with_destination::<FileDestination>()
        .with_destination::<FilesDestination>()
        .with_destination::<DropDestination>()
        .with_destination::<LogDestination>()
}

/// Does what the process's arguments say, with the plugins of `catalogue`.
///
/// The status is 0 when done, 1 after a failure while running, and 2 for bad usage or a bad configuration.
pub fn main(catalogue: &Catalogue) -> ExitCode {
    let command = Command::parse();
    match &command {
        Command::Run(run) => log::to_stderr(run.log, None),
        Command::Cat(_) | Command::Inspect(_) | Command::Copy(_) => {
            log::to_stderr(LogOptions::default(), Some(Wording::Urls))
        }
        Command::Decode(_) | Command::Encode(_) | Command::Generate(_) => {
            log::to_stderr(LogOptions::default(), Some(Wording::Flags))
        }
        _ => log::to_stderr(LogOptions::default(), None),
    }
    let outcome = match command {
        Command::Run(run) => run.execute(catalogue),
        Command::Validate(validate) => validate.execute(catalogue),
        Command::Decode(decode) => decode.execute(catalogue),
        Command::Encode(encode) => encode.execute(catalogue),
        Command::Cat(cat) => cat.execute(catalogue),
        Command::Inspect(inspect) => inspect.execute(catalogue),
        Command::Copy(copy) => copy.execute(catalogue),
        Command::Generate(generate) => generate.execute(),
        Command::Registry(registry) => registry.execute().map_err(Failed::from),
        Command::Init(init) => init.execute().map_err(Failed::from),
        Command::Plugins(plugins) => plugins.execute(catalogue).map_err(Failed::from),
        Command::Completions(completions) => completions.execute().map_err(Failed::from),
    };
    outcome.map_or_else(|Failed(status)| status.into(), |()| ExitCode::SUCCESS)
}

/// Decodes and encodes schema-registry Avro, Protobuf and JSON in Conduit-style pipelines.
#[derive(Parser)]
#[command(name = "schemaduct", version)]
#[command(after_help = "Examples:
  schemaduct cat -F client.properties orders --last 10
  schemaduct init                  writes a first pipeline
  schemaduct run quickstart.yaml
  schemaduct help decode           has the flags and examples of a command")]
enum Command {
    Cat(cat::Cat),
    Inspect(inspect::Inspect),
    Init(init::Init),
    Run(run::Run),
    Validate(run::Validate),
    Decode(convert::Decode),
    Encode(convert::Encode),
    Copy(copy::Copy),
    Generate(generate::Generate),
    #[command(subcommand)]
    Registry(registry::Registry),
    Plugins(plugins::Plugins),
    Completions(completions::Completions),
}

/// A failure that has been logged, and its exit status.
struct Failed(u8);

impl Failed {
    const RUNNING: Self = Self(1);
    const CONFIG: Self = Self(2);
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        tracing::error!("{error}");
        if error.kind() == ErrorKind::Config { Self::CONFIG } else { Self::RUNNING }
    }
}

/// Writes `lines` to standard output, whose reader may have gone away.
fn print(lines: impl IntoIterator<Item = impl Display>) -> Result<(), Error> {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format_args!("cannot write standard output: {error}")))
        }
        _ => Ok(()),
    }
}
