//! Writes records to Kafka topics.

mod message;
mod partitions;
mod producer;
mod writer;

use std::time::Duration;

use schemaduct_pipeline::{AnyDestination, Connector, ConnectorContext, Destination, Upstream};
use schemaduct_sdk::keys::COLLECTION;
use schemaduct_sdk::settings::{ByteSize, Check, Parameter, Reader, Setting};
use schemaduct_sdk::{Error, Form, Part, Template, Usage, choice, settings};

use super::{KafkaConnection, Topic};
use crate::RecordFormat;

choice! {
    /// Who must have a record before it counts as delivered.
    pub enum Acks {
        /// Every replica that is in sync.
        All = "all",
        /// The partition's leader.
        One = "one",
        /// Nobody.
        None = "none",
    }
}

choice! {
    /// How batches of messages are compressed.
    pub enum Compression {
        /// Not at all.
        None = "none",
        /// With gzip.
        Gzip = "gzip",
        /// With Snappy.
        Snappy = "snappy",
        /// With LZ4.
        Lz4 = "lz4",
        /// With Zstandard.
        Zstd = "zstd",
    }
}

choice! {
    /// How a record's partition is chosen.
    pub enum Partitioning {
        /// By the murmur2 hash of its key.
        Key = "key",
        /// By the FNV-1a hash of its key.
        Fnv1a = "fnv1a",
        /// It keeps the number of the partition that it was read from.
        Source = "source",
        /// Its number is in the metadata entry `kafka_output_partition`.
        Metadata = "metadata",
    }
}

settings! {
    /// The settings of the destination `builtin:kafka`.
    #[derive(Clone, Debug)]
    pub struct KafkaDestination {
        /// How to reach the cluster.
        pub connection: KafkaConnection => "",
        /// The topic, or a Go template that gives each record's. The default is the metadata entry
        /// `opencdc.collection`, which for a record from Kafka is the topic that it was read from.
        pub topic: Option<Template> => "topic",
        /// `key` hashes the key as Java's producer does, and spreads records that have none. `fnv1a` hashes it
        /// as Go's Sarama does. `source` keeps the number of the partition that a record was read from, and `metadata`
        /// takes it from the entry `kafka_output_partition`.
        pub partition: Partitioning => "partition" = "key",
        /// Who must have a record before it counts as delivered: `all` replicas that are in sync, `one`, or `none`.
        /// Only `all` is idempotent and survives the loss of a broker.
        pub acks: Acks => "acks" = "all",
        /// How batches of messages are compressed.
        pub compression: Compression => "compression" = "snappy",
        /// The largest batch, and so the largest message, before compression. It must not be above the topic's
        /// `max.message.bytes`.
        pub batch_bytes: ByteSize => "batchBytes" = "1000012",
        /// How long a record may wait for a broker before the pipeline fails. With 0 it waits for ever.
        pub delivery_timeout: Duration => "deliveryTimeout" = "0",
        /// What to write as a message's value.
        pub format: KafkaFormat => "",
    }

    fn check(&self, check: &mut Check) {
        if let Some(Err(fault)) = self.topic.as_ref().and_then(Template::as_constant).map(|t| Topic::check(t.as_bytes())) {
            check.fault("topic", fault);
        }
        if !(512..=512 << 20).contains(&self.batch_bytes.0) {
            check.fault("batchBytes", "must be from 512 bytes to 512MiB");
        }
        if !matches!(self.delivery_timeout.as_millis(), 0 | 10..=2_073_600_000) {
            check.fault("deliveryTimeout", "must be from 10ms to 576h, or 0");
        }
    }
}

/// A [`RecordFormat`], and whether the user chose it.
#[derive(Clone, Debug)]
pub struct KafkaFormat {
    record: RecordFormat,
    is_named: bool,
}

impl Connector for KafkaDestination {
    type Open = AnyDestination;

    const NAME: &str = "kafka";
    const SUMMARY: &str = "Writes records to Kafka topics.";
    const DESCRIPTION: &str = "A message has the record's key. With `sdk.record.format: payload` it also has its \
        headers and timestamp, and an absent payload is a tombstone.";

    fn usage(&self) -> Usage {
        let usage = self.format.record.usage().reads(&Part::Key.into(), Form::Json);
        self.topic.iter().fold(usage, |usage, topic| topic.usage(usage))
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        let wraps = upstream.encoder.filter(|_| !self.format.is_named).map(|encoder| {
            format!(
                "the output of `{encoder}` would be wrapped in JSON, which consumers cannot decode; \
                 set `sdk.record.format: payload` to write it as it is, or `opencdc/json` to have it wrapped"
            )
        });
        let is_same_cluster = self.connection.addresses().iter().any(|server| upstream.servers.contains(server));
        let loops = (self.topic.is_none() && is_same_cluster).then(|| {
            format!(
                "without `topic`, each record would go back to the topic that it was read from, for ever; \
                 name a topic, or a template such as `{{{{ index .Metadata \"{COLLECTION}\" }}}}-out`"
            )
        });
        wraps.into_iter().chain(loops).collect()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        Ok(writer::KafkaWriter::open(self, context.id)?.erase())
    }
}

impl Setting for KafkaFormat {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let is_named = reader.get("sdk.record.format").is_some();
        Some(Self { record: RecordFormat::read(reader, key, default)?, is_named })
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        RecordFormat::describe(parameter, parameters);
    }
}
