//! What a source implements.

use std::time::Duration;

use schemaduct_sdk::{Batch, Error};

use crate::{AskHeld, Coverage};

/// The longest that [`RecordSource::read`] waits for a record, and so the longest that a stop goes unnoticed.
pub const POLL_TIMEOUT: Duration = Duration::from_millis(100);

/// Where records come from. The workers of a pipeline take turns at it.
///
/// Acknowledgements count the records that it has loaded since it was opened.
pub trait RecordSource: Send {
    /// Loads the records that are ready into the empty `batch`: about `budget` bytes of them, or a single larger one.
    ///
    /// It never waits for a second record, and waits at most [`POLL_TIMEOUT`] for the first. Records that it has
    /// loaded are delivered even if it returns an error.
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error>;

    /// Is called before each read. If a destination [holds offsets](crate::ConnectorContext::holds_offsets), a source
    /// that gains or loses partitions must `ask` about those that it then has, before it loads from any.
    fn resume(&mut self, _ask: &mut AskHeld<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// The offsets that the latest read has covered, if a destination holds offsets.
    fn coverage(&mut self) -> Coverage {
        Coverage::default()
    }

    /// Is called before each read of a pipeline that is stopping. A source that has buffered records, which would
    /// be lost, takes in no more and answers [`Progress::More`] until it has loaded them.
    fn stop(&mut self) -> Progress {
        Progress::Ended
    }

    /// What [`Message::number`](schemaduct_sdk::Message::number) counts, for error messages.
    fn unit(&self) -> &'static str {
        "record"
    }

    /// Which of the following methods it wants called.
    fn ack_mode(&self) -> AckMode {
        AckMode::None
    }

    /// The first `records` are durably delivered, filtered, dead-lettered or handed back.
    fn acknowledge(&mut self, _records: u64) -> Result<(), Error> {
        Ok(())
    }

    /// Hands a failed record back to its sender. `record` counts from 0, and has not been acknowledged yet.
    fn nack(&mut self, _record: u64, _reason: &str) {}

    /// Follows the last acknowledgement. The process may exit before the source is dropped.
    fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// What a source wants to be told of its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckMode {
    /// Nothing, since it cannot read them again. Its pipeline is never restarted.
    None,
    /// When they are durable. Once it is opened again, it goes on with the first that was not acknowledged.
    Ack,
    /// Also which have failed. Without a dead-letter queue it gets those back, and the pipeline goes on.
    AckOrNack,
}

/// What a source expects after a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// There may be more records.
    More,
    /// A sender waits for its acknowledgement. All that has been loaded is made durable and acknowledged before the
    /// next read, instead of whenever the destinations get to it.
    Awaited,
    /// There will be no more records.
    Ended,
}
