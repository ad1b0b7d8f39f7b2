//! The dead-letter queue, and Conduit's window that decides whether a failure is tolerated.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use prometheus_client::metrics::counter::Counter;
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::keys::{NACK_ERROR, NACK_NODE};
use schemaduct_sdk::{Batch, Error, Message, Row, Stored, Stream};

use super::destination::{OpenDestination, RecordId, Refused, Staged};
use super::failures::FailedRecord;
use super::lane::Lane;
use crate::{Coverage, DeadLetterQueue, Flush, Preparer};

pub(super) struct DeadLetters {
    pub(super) destination: OpenDestination,
    prepare: Preparer<Staged>,
    window: Window,
    /// What follows each write.
    flush: Flush,
    /// The stream of the latest failed record, and that of its dead letter.
    streams: Option<(Arc<Stream>, Arc<Stream>)>,
    /// The dead letters that are not written yet, and the time at which the first of them was made.
    batch: Batch,
    now: Option<i64>,
    staged: Staged,
    written: usize,
    /// Why it takes no more dead letters.
    failure: Option<Error>,
    counter: Option<Counter>,
}

/// At most `threshold` of any `size` consecutive records may fail.
struct Window {
    size: u64,
    threshold: usize,
    /// The recent failed records in order, by their numbers in the pipeline.
    failures: VecDeque<u64>,
}

impl DeadLetters {
    /// Where a destination `holds_offsets`, dead letters are made durable at once. It may commit the offset of a failed
    /// record as soon as it has it, and the record is then never read again.
    pub(super) fn new(
        queue: &DeadLetterQueue,
        destination: OpenDestination,
        holds_offsets: bool,
        counter: Option<Counter>,
    ) -> Self {
        let threshold = queue.threshold.try_into().unwrap_or(usize::MAX);
        Self {
            prepare: destination.preparer(),
            destination,
            window: Window { size: queue.window_size, threshold, failures: VecDeque::new() },
            flush: if holds_offsets { Flush::All } else { Flush::Due },
            streams: None,
            batch: Batch::default(),
            now: None,
            staged: Staged::default(),
            written: 0,
            failure: None,
            counter,
        }
    }

    /// Makes a dead letter of the record, if the window tolerates it. Says whether it does.
    pub(super) fn push(&mut self, FailedRecord { id, row, failure }: FailedRecord<'_>, lane: &Lane) -> bool {
        if !self.window.tolerates(id.in_pipeline) {
            return false;
        }
        if self.batch.is_empty() {
            self.now = SystemTime::now().duration_since(UNIX_EPOCH).ok().and_then(|now| now.as_nanos().try_into().ok());
            if self.written == 0 {
                let label = &self.destination.label;
                tracing::warn!("{}; it and later failures go to {label}", lane.describe(row, failure));
            }
        }
        self.streams.take_if(|(source, _)| !Arc::ptr_eq(source, row.stream()));
        let (_, stream) = self.streams.get_or_insert_with(|| {
            let stream = Stream::new(BTreeMap::new()).with_position_of(&format!("{}/", lane.id), row.stream());
            (Arc::clone(row.stream()), Arc::new(stream))
        });
        let mut loader = self.batch.load(stream);
        loader.header(NACK_ERROR.as_bytes(), Some(failure.message.as_bytes()));
        loader.header(NACK_NODE.as_bytes(), Some(lane.node_of(failure).id.as_bytes()));
        let start = loader.input().len();
        row.write_as_read(loader.input());
        let after = Stored::Json(start..loader.input().len());
        loader.push(Message { offset: row.offset(), timestamp: self.now, after, ..Message::default() });
        true
    }

    /// Writes the dead letters that have been made.
    pub(super) fn write(&mut self) -> Result<(), Error> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let written = self.failure.clone().map_or_else(|| self.write_batch(), Err);
        self.batch.clear();
        written.inspect_err(|error| self.failure = Some(error.clone()))?;
        self.flush(self.flush)
    }

    /// A dead letter that is refused has nowhere else to go, and so is an error.
    pub(super) fn flush(&mut self, flush: Flush) -> Result<(), Error> {
        let flushed = self.destination.flush(flush).and_then(|refused| {
            let Some(Refused { record, reason, .. }) = refused else { return Ok(()) };
            self.destination.stop();
            let position = record.rows().map(|row| String::from_utf8_lossy(&row.position()).into_owned());
            let (label, position) = (&self.destination.label, String::from_iter(position));
            Err(Error::failed(format_args!("{label} refused the dead letter at position {position}: {reason}")))
        });
        flushed.inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Notes that no record before the one with this number in the pipeline can fail any more.
    pub(super) fn forget_before(&mut self, record: u64) {
        let Window { size, failures, .. } = &mut self.window;
        while failures.pop_front_if(|failed| record.saturating_sub(*failed) >= *size).is_some() {}
    }

    /// Why a failure was not tolerated, and how it would be.
    pub(super) fn advice(&self) -> String {
        let Window { size, threshold, .. } = self.window;
        format!(
            "the dead-letter-queue tolerates {threshold} of the latest {size} records failing; \
             raise its `window-nack-threshold`, or set `window-size: 0` to tolerate all"
        )
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        if self.written > 0 {
            tracing::warn!("failed records written to {}: {}", self.destination.label, self.written);
        }
        self.destination.close()
    }

    fn write_batch(&mut self) -> Result<(), Error> {
        let Self { destination, batch, staged, .. } = self;
        (self.prepare)(batch, staged).map_err(|error| error.at(&destination.label))?;
        if let Some(failure) = batch.rows().find_map(Row::failure) {
            return Err(Error::failed(&failure.message).at(&destination.label));
        }
        destination.write(batch, staged, &Coverage::default(), RecordId::default())?;
        self.written += batch.rows().len();
        self.counter.iter().for_each(|counter| _ = counter.inc_by(batch.rows().len() as u64));
        // A preparer may leave rows for later.
        if batch.resume().is_some() { self.write_batch() } else { Ok(()) }
    }
}

impl Window {
    /// Counts the failure of `record` if it can. A refusal can come after the failures of later records.
    fn tolerates(&mut self, record: u64) -> bool {
        let Self { size, threshold, failures } = self;
        if *size == 0 {
            return true;
        }
        let at = failures.partition_point(|&failed| failed <= record);
        failures.insert(at, record);
        // Each run of `threshold + 1` failures that includes this one, by its last.
        let mut ends = at.max(*threshold)..failures.len().min(at.saturating_add(*threshold).saturating_add(1));
        let is_exceeded = ends.any(|end| failures[end] - failures[end - *threshold] < *size);
        if is_exceeded {
            failures.remove(at);
        }
        !is_exceeded
    }
}
