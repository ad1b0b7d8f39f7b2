//! What a row says about a change in a database, once `unwrap.debezium` has taken it out of its event.
//!
//! Partitions have no order among them, so a destination that keeps tables needs more than a row's operation. It gets
//! that from [`Row::change`](crate::Row::change), as values and not as metadata that it would have to find and parse.

pub use schemaduct_value::is_unavailable;

use crate::Operation;

/// The header in which the delete of a change of key has the new key.
pub const NEW_KEY_HEADER: &str = "__debezium.newkey";
/// The header in which the create of a change of key has the old key.
pub const OLD_KEY_HEADER: &str = "__debezium.oldkey";

/// The facts of a change event, besides its key and its rows. Names are UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change<'a> {
    /// What has happened.
    pub kind: ChangeKind,
    /// The source's database.
    pub database: Option<&'a [u8]>,
    /// The table's schema, or its database where the source has no schemas.
    pub schema: Option<&'a [u8]>,
    /// The table. An event that does not name it has the one that its topic stands for, if that is known.
    pub table: Option<&'a [u8]>,
    /// When the change was committed, in Unix microseconds.
    pub committed_at: Option<i64>,
    /// Where the change is in the source's log.
    pub position: Option<LogPosition>,
    /// Whether this delete or create is one half of an update that has changed the key. The other half has the same
    /// table and position, and may be in another partition.
    pub is_key_change: bool,
}

/// What a change event says has happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChangeKind {
    /// The row was there when a snapshot was taken.
    Snapshot,
    /// The row was inserted. A flattened row that does not name its operation counts as this.
    #[default]
    Create,
    /// The row was updated.
    Update,
    /// The row was deleted.
    Delete,
    /// Every row was deleted.
    Truncate,
    /// An application has written a message into the log. It belongs to no table.
    Message,
    /// This only follows a delete, so that Kafka can compact its key away.
    Tombstone,
}

/// The place of a change's own record in the source's log. It stays the same when the event is sent again.
///
/// It orders a truncate among the changes of its table, and both halves of a change of key have the same. Among the
/// events of one key, their order in the partition counts instead: a transaction that was open when a snapshot began
/// is before that snapshot in the log, but not in effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogPosition {
    /// Such as Postgres's LSN.
    pub log: u64,
    /// The order among changes with the same `log`. It is 0 for the rows of a snapshot.
    pub index: u32,
}

impl ChangeKind {
    /// Debezium's `op`. A tombstone has none.
    pub fn code(self) -> &'static str {
        match self {
            Self::Snapshot => "r",
            Self::Create => "c",
            Self::Update => "u",
            Self::Delete => "d",
            Self::Truncate => "t",
            Self::Message => "m",
            Self::Tombstone => "",
        }
    }

    /// The operation of a record of this kind.
    #[inline]
    pub fn operation(self) -> Operation {
        match self {
            Self::Snapshot => Operation::Snapshot,
            Self::Create | Self::Message | Self::Tombstone => Operation::Create,
            Self::Update => Operation::Update,
            Self::Delete => Operation::Delete,
            Self::Truncate => Operation::Truncate,
        }
    }
}

impl From<Operation> for ChangeKind {
    #[inline]
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Create => Self::Create,
            Operation::Update => Self::Update,
            Operation::Delete => Self::Delete,
            Operation::Snapshot => Self::Snapshot,
            Operation::Truncate => Self::Truncate,
        }
    }
}

impl LogPosition {
    /// One number in the same order, of at most 29 digits.
    #[inline]
    pub fn to_u128(self) -> u128 {
        u128::from(self.log) << u32::BITS | u128::from(self.index)
    }

    /// The inverse of [`Self::to_u128`].
    #[inline]
    pub fn from_u128(number: u128) -> Self {
        Self { log: (number >> u32::BITS) as u64, index: number as u32 }
    }
}
