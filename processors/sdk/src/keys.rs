//! The names of the metadata entries on which plugins agree. They are Conduit's.

/// The topic or table that a record belongs to.
pub const COLLECTION: &str = "opencdc.collection";
/// When a record was made, in Unix nanoseconds.
pub const CREATED_AT: &str = "opencdc.createdAt";
/// When a record was read, in Unix nanoseconds.
pub const READ_AT: &str = "opencdc.readAt";
/// The full ID of a record's source.
pub const SOURCE_ID: &str = "conduit.source.connector.id";
/// Why a record failed. It marks a dead letter.
pub const NACK_ERROR: &str = "conduit.dlq.nack.error";
/// The full ID of the plugin at which a dead letter's record failed.
pub const NACK_NODE: &str = "conduit.dlq.nack.node.id";
/// What stands before the name of a Kafka header.
pub const KAFKA_HEADER_PREFIX: &str = "kafka.header.";
