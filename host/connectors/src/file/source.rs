//! Reads records from a file.

use std::path::PathBuf;

use schemaduct_pipeline::{Connector, ConnectorContext, RecordSource};
use schemaduct_sdk::keys::SOURCE_ID;
use schemaduct_sdk::registry::UnionForm;
use schemaduct_sdk::settings::{ByteSize, Check, LimitSettings};
use schemaduct_sdk::{Error, Part, settings};

use super::reader::Reader;
use crate::{Framing, Records};

/// The largest `limits.message`, which keeps a batch's input within its reach.
const MAX_MESSAGE: ByteSize = ByteSize(1 << 30);

settings! {
    /// The settings of the source `builtin:file`.
    #[derive(Clone, Debug)]
    pub struct FileSource {
        /// The file to read, or `-` for standard input. One that is named `.gz` or `.zst` is decompressed.
        pub path: PathBuf => "path",
        /// How messages are told apart: one on each of the `lines`; as `json` documents, pretty-printed or not;
        /// `length-prefixed` with four bytes, big-endian and -1 for a tombstone; after a `varint` length; in `base64`,
        /// one a line; the `whole` file as one; or the structured records of an `avro` container file.
        pub framing: Framing => "framing" = "lines",
        /// For `lines` of JSON, with `follow: false`: whether the records are the `lines`; or the `values`, which may
        /// go on over more lines; or those with the `items` of an array in its place. Each has its first line as key.
        pub records: Records => "records" = "lines",
        /// Whether to wait at the end of the file for more, and to go on from the same place after a restart.
        /// A pipe, standard input, a compressed file and a `whole` file always end.
        pub follow: bool => "follow" = "true",
        /// For `avro`: the JSON form of the values of unions.
        pub unions: UnionForm => "unions" = "auto",
        /// For `avro`: whether the logical types of Kafka Connect and Debezium are real dates, times and decimals, and not the numbers
        /// and bytes that they are stored as.
        pub connect_types: bool => "connectTypes" = "true",
        /// Bounds on a message. A block of a container counts as one, and only containers have use for the others.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        if self.records != Records::Lines && (self.framing != Framing::Lines || self.follow) {
            check.fault("records", "needs `framing: lines` and `follow: false`");
        }
        if self.limits.message > MAX_MESSAGE {
            check.fault("limits.message", "must be from 1 byte to 1GiB");
        }
    }
}

impl Connector for FileSource {
    type Open = dyn RecordSource;

    const NAME: &str = "file";
    const SUMMARY: &str = "Reads messages from a file or from standard input.";
    const DESCRIPTION: &str = "Each message is the raw `.Payload.After` of a `create` record. The key is its line \
        or its count in the file, and the position is the byte offset of its end.";

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        let metadata = [(SOURCE_ID.into(), context.id.into())];
        let mut reader = Reader::open(self, metadata.into(), context.plugin.form(&Part::After.into()))?;
        reader.report_to(context.extent.clone());
        if self.follow {
            reader.follow(context)?;
        }
        Ok(Box::new(reader))
    }
}
