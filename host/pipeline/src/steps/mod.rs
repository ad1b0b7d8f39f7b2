//! The steps that Benthos-style configs need, and that no catalogue lists.

mod flow;
mod kafka;
mod log;

pub use flow::{Case, branch, switch};
pub use kafka::{KafkaAddress, KafkaHeaders, KafkaMetadata, PARTITION_METADATA, TOPIC_METADATA};
pub use log::Log;
