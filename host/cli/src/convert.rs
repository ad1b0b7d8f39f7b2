//! `schemaduct decode` and `schemaduct encode`, which are presets of `copy` from a file to standard output.

use std::path::{Path, PathBuf};

use schemaduct_connectors::{FileSource, Framing};
use schemaduct_pipeline::{Catalogue, DeadLetterQueue};
use schemaduct_registry_client::Version;
use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Error, Settings};

use crate::Failed;
use crate::connection::Connection;
use crate::transfer::{CodecFlags, Conversion, DeadLetters, Input, Medium, Output, Subject, Transfer, connector};

/// Turn registry-framed Avro, Protobuf or JSON into JSON lines
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct decode --registry http://localhost:8081 orders.bin")]
#[command(mut_arg("url", |url| url.required_unless_present_any(["framing", "config"])))]
#[command(mut_arg("unknown_fields", |flag| flag.hide(true)))]
#[command(mut_arg("schema_id_placement", |flag| flag.hide(true)))]
pub(crate) struct Decode {
    /// The frames, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// How the frames are told apart: length-prefixed, varint, base64, whole or lines; or avro, for a container file
    #[arg(long, value_name = "F", default_value = "length-prefixed", value_parser = Framing::parse)]
    framing: Framing,
    #[command(flatten)]
    dead_letters: DeadLetters,
    #[command(flatten)]
    flags: CodecFlags,
    #[command(flatten)]
    connection: Connection,
}

/// Turn JSON into registry-framed Avro, Protobuf or JSON
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct encode --subject orders-value --registry embedded:r.db orders.jsonl")]
#[command(mut_arg("trailing_bytes", |flag| flag.hide(true)))]
pub(crate) struct Encode {
    /// JSON lines, pretty-printed documents or an array of records; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The subject whose schema to write with
    #[arg(long, value_name = "S")]
    subject: String,
    /// The version of the subject
    #[arg(long, value_name = "N", default_value = "latest")]
    version: Version,
    /// The full name of the Protobuf message, unless the schema has just one
    #[arg(long, value_name = "M")]
    message: Option<String>,
    /// How the frames are told apart: length-prefixed, varint, base64, whole or lines
    #[arg(long, value_name = "F", default_value = "length-prefixed", value_parser = Framing::parse)]
    framing: Framing,
    #[command(flatten)]
    dead_letters: DeadLetters,
    #[command(flatten)]
    flags: CodecFlags,
    #[command(flatten)]
    connection: Connection,
}

impl Decode {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        let conversion = Conversion { decode: true, ..Conversion::none(self.flags) };
        let dead_letters = self.dead_letters.queue(&[], &self.connection, catalogue)?;
        to_stdout(&self.file, Some(self.framing), None, &conversion, &self.connection, dead_letters)
    }
}

impl Encode {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        if self.framing == Framing::Avro {
            let why =
                "a container holds no frames; write one with `schemaduct copy FILE 'OUT.avro?schema.path=SCHEMA'`";
            return Err(Error::config(why).into());
        }
        let subject = Subject { name: &self.subject, version: self.version, message: self.message.as_deref() };
        let conversion = Conversion { encode_value: Some(subject), ..Conversion::none(self.flags) };
        let dead_letters = self.dead_letters.queue(&[], &self.connection, catalogue)?;
        to_stdout(&self.file, None, Some(self.framing), &conversion, &self.connection, dead_letters)
    }
}

/// The side that has no framing holds JSON.
fn to_stdout(
    input: &Path,
    input_framing: Option<Framing>,
    output_framing: Option<Framing>,
    conversion: &Conversion<'_>,
    connection: &Connection,
    dead_letters: Option<DeadLetterQueue>,
) -> Result<(), Failed> {
    let mut source = FileSource::from_pairs([("path", "-"), ("follow", "false")]).expect("the settings are valid");
    source.path = input.into();
    source.framing = input_framing.unwrap_or(Framing::Lines);
    (source.unions, source.connect_types) = (conversion.flags.unions, conversion.flags.connect_types);
    source.limits = connection.limits()?;
    source.limits.message = conversion.json_limit(connection)?.unwrap_or(source.limits.message);
    let medium = match input_framing {
        None => Medium::Text,
        Some(Framing::Avro) => Medium::Container,
        Some(_) => Medium::Payloads,
    };
    let input = Input::new(medium, input.into(), |records| Ok(connector(FileSource { records, ..source })));
    Transfer { dead_letters, ..Transfer::new(input, Output::stdout(output_framing), conversion, connection) }.run()
}
