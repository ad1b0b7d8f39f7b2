//! The destination's settings.

use std::path::PathBuf;
use std::time::Duration;

use schemaduct_arrow::table::Layout;
use schemaduct_arrow::{Options, TimestampUnit};
use schemaduct_pipeline::{AnyDestination, Connector, ConnectorContext, Destination};
use schemaduct_registry_client::Version;
use schemaduct_sdk::settings::{ByteSize, Check};
use schemaduct_sdk::{Error, Form, Part, Usage, choice, settings};
use schemaduct_serdes::wire::IdPlacement;
use schemaduct_serdes::{DecodePlan, SchemaHandle};

use super::files::MAX_ARROW_DEPTH;
use super::partition::Partitioning;
use super::prepare::Converter;
use super::s3::{S3Settings, S3Url};
use super::schemas::Messages;
use super::set::FileSet;
use super::stream::Stream;
use super::tables::Tables;
use super::target::{Target, is_directory};
use super::{FileFormat, MessageSettings};

settings! {
    /// The settings of the destination `builtin:arrow`.
    #[derive(Clone, Debug)]
    pub struct ArrowDestination {
        /// A new `.parquet` or `.arrow` file, or else a directory, in which files are started and finished in turn.
        /// It may begin with `s3://BUCKET/`.
        /// `-` is an Arrow stream on standard output.
        pub path: PathBuf => "path",
        /// For a directory: its levels of folders. Each is `topic`, `day` or `hour` of the message's time in UTC, or a column.
        pub partition_by: Vec<String> => "partitionBy",
        /// For a directory: the format of its files. The default is `parquet`.
        pub format: Option<FileFormat> => "format",
        /// For a directory: the size at which a file is finished.
        pub roll_size: ByteSize => "roll.size" = "128MiB",
        /// For a directory: how long after its first record a file is finished.
        pub roll_age: Duration => "roll.age" = "5m",
        /// For Parquet: how pages are compressed.
        pub compression: ParquetCompression => "compression" = "snappy",
        /// For Parquet: the memory that rows may take before they are written out as a row group.
        pub row_group_size: ByteSize => "rowGroupSize" = "32MiB",
        /// With many partitions: how large the temporary file for their rows may grow before all files are finished.
        pub spill_size: ByteSize => "spillSize" = "2GiB",
        /// The unit of Protobuf timestamps: `us`, with finer digits in a column of their own, or `ns`, which ends in the year 2262.
        pub timestamp_unit: TimeUnit => "timestampUnit" = "us",
        /// Takes the rows of `unwrap.debezium` as changes: each has its table's columns, then `__op` and its commit's time and position.
        pub changes: bool => "changes" = "false",
        /// The subject whose schema all records are converted to. By default they keep their own, or one is inferred.
        pub subject: Option<String> => "subject",
        /// The subject's version: a number, or `latest`.
        pub version: Version => "version" = "latest",
        /// What the messages are.
        pub messages: MessageSettings => "",
        /// How a bucket is reached.
        pub s3: S3Settings => "",
    }

    fn check(&self, check: &mut Check) {
        S3Url::check(&self.path, check);
        if self.format.zip(FileFormat::of(&self.path)).is_some_and(|(given, implied)| given != implied) {
            check.fault("format", "differs from the extension of `path`");
        }
        if self.is_stream() && self.format == Some(FileFormat::Parquet) {
            check.fault("format", "must be `arrow` on standard output, since Parquet is read from its end");
        }
        match Partitioning::new(&self.partition_by) {
            Err(fault) => check.fault("partitionBy", fault),
            Ok(_) if !self.partition_by.is_empty() && !self.is_directory() => {
                check.fault("partitionBy", "needs a directory as the `path`");
            }
            Ok(_) => {}
        }
        if ["{{", "${!"].iter().any(|opening| self.path.to_string_lossy().contains(opening)) {
            check.fault("path", "cannot be a template; for folders by topic, day or column, set `partitionBy`");
        }
        if self.messages.message.is_some() && !self.messages.are_bare() && self.subject.is_none() {
            check.fault("message", "needs `importPaths` or `subject`, since a framed message names its own type");
        }
        if self.subject.is_some() && self.messages.are_bare() {
            check.fault("subject", "is not used with `importPaths`");
        }
    }
}

choice! {
    /// How the pages of a Parquet file are compressed.
    pub enum ParquetCompression {
        /// Not at all.
        None = "none",
        /// Snappy, which every reader knows.
        Snappy = "snappy",
        /// gzip.
        Gzip = "gzip",
        /// Zstandard.
        Zstd = "zstd",
    }
}

choice! {
    /// The unit of a timestamp column.
    pub enum TimeUnit {
        /// Microseconds.
        Micros = "us",
        /// Nanoseconds.
        Nanos = "ns",
    }
}

impl Connector for ArrowDestination {
    type Open = AnyDestination;

    const NAME: &str = "arrow";
    const SUMMARY: &str = "Writes a registry's messages, or structured records, as the rows of Parquet or Arrow files.";
    const DESCRIPTION: &str = "Messages need no decoding step. A file appears under its name only when it is \
        complete, and its records are acknowledged only then. No file is ever overwritten. A directory gets each \
        message from Kafka exactly once.";

    fn usage(&self) -> Usage {
        // JSON text would lose the types of decoded values.
        let parts = [Part::After, Part::Key].into_iter().chain(self.changes.then_some(Part::Before));
        parts.fold(Usage::NONE, |usage, part| usage.reads(&part.into(), Form::Tree))
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn holds_offsets(&self) -> bool {
        self.is_directory()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        let options = Options {
            timestamp_unit: match self.timestamp_unit {
                TimeUnit::Micros => TimestampUnit::Micros,
                TimeUnit::Nanos => TimestampUnit::Nanos,
            },
            pad_empty_structs: self.file_format() == FileFormat::Parquet,
            ..Options::default()
        };
        let messages = self.messages.open(&context.plugin, options)?;
        let partitioning = Partitioning::new(&self.partition_by).map_err(Error::config)?;
        let layout = Layout {
            options: messages.options,
            has_changes: self.changes,
            reserved: partitioning.names(),
            max_depth: (self.file_format() == FileFormat::Arrow).then_some(MAX_ARROW_DEPTH),
        };
        let converter = Converter::new(self.given_schema(&messages)?, &messages, layout, partitioning.clone());
        if self.is_stream() {
            return Ok(Stream::open(converter, messages)?.erase());
        }
        let target = Target::open(self, &partitioning, context)?;
        Ok(Tables::new(self, converter, FileSet::new(self, partitioning, target)?).erase())
    }
}

impl ArrowDestination {
    pub(super) fn file_format(&self) -> FileFormat {
        let usual = if self.is_stream() { FileFormat::Arrow } else { FileFormat::Parquet };
        FileFormat::of(&self.path).or(self.format).unwrap_or(usual)
    }

    fn is_stream(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    fn is_directory(&self) -> bool {
        !self.is_stream() && is_directory(&self.path)
    }

    /// The schema that the settings name, if they name one.
    fn given_schema(&self, messages: &Messages) -> Result<Option<SchemaHandle>, Error> {
        let options = messages.decode_options();
        let plan = match (&messages.bare, &self.subject) {
            (Some(bare), _) => DecodePlan::bare(bare, &options),
            (None, Some(subject)) => {
                DecodePlan::new(messages.subject(subject, self.version, IdPlacement::Prefix)?, &options)
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(plan.map_err(Error::config)?.schema().clone()))
    }
}
