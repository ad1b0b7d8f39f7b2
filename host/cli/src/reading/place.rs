//! Where a message is, in a few characters.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use schemaduct_sdk::Row;

use crate::escape::escaped;

/// Prints as `orders 2:1500`, or for a file as `#7`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) topic: Option<Arc<str>>,
    pub(crate) partition: Option<i32>,
    /// Its offset in a partition. Without one, its line or its count in the file.
    pub(crate) offset: u64,
}

impl Place {
    pub(crate) fn of(row: Row<'_>) -> Self {
        Self::sharing(row, &mut None)
    }

    /// Like [`Self::of`], but it shares the name in `topic` if that is the row's, and else leaves the row's there.
    #[inline]
    pub(crate) fn sharing(row: Row<'_>, topic: &mut Option<Arc<str>>) -> Self {
        if topic.as_deref().map(str::as_bytes) != row.collection() {
            *topic = row.collection().map(|name| String::from_utf8_lossy(name).into());
        }
        let in_kafka = row.partition().zip(row.kafka_offset());
        let offset = in_kafka.map(|(_, offset)| offset).or(row.number()).unwrap_or(row.offset());
        Self { topic: topic.clone(), partition: in_kafka.map(|(partition, _)| partition), offset }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.topic.iter().try_for_each(|topic| write!(f, "{} ", escaped(topic)))?;
        match self.partition {
            Some(partition) => write!(f, "{partition}:{}", self.offset),
            None => write!(f, "#{}", self.offset),
        }
    }
}

/// A time in Unix milliseconds, in a form that `--since` takes. One that is too far off stays a number.
pub(crate) fn time(millis: i64, decimals: usize) -> String {
    Timestamp::from_millisecond(millis).map_or_else(|_| millis.to_string(), |time| format!("{time:.decimals$}"))
}
