//! `schemaduct generate`, which is a preset of `copy` from the source `generator` to standard output.

use std::path::PathBuf;

use schemaduct_connectors::{GeneratorSource, Time};
use schemaduct_registry_client::Version;
use schemaduct_sdk::Settings;
use schemaduct_sdk::settings::Scalar;

use crate::Failed;
use crate::connection::Connection;
use crate::transfer::{CodecFlags, Conversion, Input, Medium, Output, Transfer, connector};

/// Make up plausible records for a subject's schema, as JSON lines
#[derive(clap::Args)]
#[command(after_help = "Examples:
  schemaduct generate --subject orders-value --count 3
  schemaduct generate --subject orders-value --count 1000 --seed 7 | schemaduct encode --subject orders-value")]
pub(crate) struct Generate {
    /// The subject whose schema the records are to fit
    #[arg(long, value_name = "S")]
    subject: String,
    /// How many records to make
    #[arg(long, value_name = "N", default_value = "10")]
    count: u64,
    /// Make the same records each time, on any day [default: other ones each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The records' times lie in the 30 days before this time, day or age [default: now, or with a seed 2027-01-01]
    #[arg(long, value_name = "T", value_parser = Time::parse)]
    until: Option<Time>,
    /// The version of the subject
    #[arg(long, value_name = "N", default_value = "latest")]
    version: Version,
    /// The full name of the Protobuf message, unless the schema has just one
    #[arg(long, value_name = "M")]
    message: Option<String>,
    /// Whether Kafka Connect's and Debezium's logical types are real dates, times and decimals: true, or false
    #[arg(long, value_name = "B", default_value = "true", action = clap::ArgAction::Set, hide_short_help = true)]
    connect_types: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Generate {
    pub(crate) fn execute(self) -> Result<(), Failed> {
        self.connection.open_existing()?;
        // To the source, a count of 0 means no end.
        if self.count == 0 {
            return Ok(());
        }
        let (count, version) = (self.count.to_string(), self.version.to_string());
        let settings = [
            ("format.type", "subject"),
            ("format.options.subject", &self.subject),
            ("format.options.version", &version),
            ("format.options.message", self.message.as_deref().unwrap_or_default()),
            ("recordCount", &count),
        ];
        let mut source = self.connection.configure(settings, GeneratorSource::parse)?;
        (source.seed, source.until, source.connect_types) = (self.seed, self.until, self.connect_types);
        let input = Input::new(Medium::Payloads, PathBuf::new(), |_| Ok(connector(source)));
        let conversion = Conversion::none(CodecFlags::default());
        Transfer::new(input, Output::stdout(None), &conversion, &self.connection).run()
    }
}
