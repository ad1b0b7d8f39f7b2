//! `builtin:kafka`, which reads and writes Kafka topics through librdkafka.

mod connection;
mod destination;
mod health;
mod source;
mod topics;

use std::fmt;

pub use connection::{KafkaConnection, SaslMechanism};
pub use destination::{Acks, Compression, KafkaDestination, KafkaFormat, Partitioning};
use schemaduct_sdk::settings::Scalar;
pub use source::{
    KafkaSource, Offsets, OpenTransaction, PartitionInfo, Start, TopicInfo, list_topics, open_transactions,
};
pub use topics::Topics;

/// The name of a Kafka topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(String);

impl Topic {
    /// Applies Kafka's rule for names.
    fn check(name: &[u8]) -> Result<&str, String> {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        match str::from_utf8(name) {
            Ok("" | "." | "..") => {}
            Ok(text) if name.len() <= 249 && name.iter().all(is_allowed) => return Ok(text),
            _ => {}
        }
        let start = name[..name.len().min(60)].escape_ascii();
        Err(format!("`{start}` is no topic name, which is 1 to 249 of `A-Z a-z 0-9 . _ -`"))
    }
}

impl Scalar for Topic {
    fn parse(text: &str) -> Result<Self, String> {
        Self::check(text.as_bytes()).map(|name| Self(name.into()))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
