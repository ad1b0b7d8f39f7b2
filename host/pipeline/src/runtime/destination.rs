//! An open destination, and how far it has made the records of each source durable.

use std::collections::VecDeque;
use std::sync::Arc;

use schemaduct_sdk::{Batch, Error, ErrorKind, Status};

use super::rate::RateLimiter;
use super::retained::{MAX_RETAINED_BYTES, Retained, Retention};
use crate::metrics::Traffic;
use crate::{
    AnyDestination, AnyPrepared, ConfiguredConnector, Coverage, Flush, OffsetSet, PartitionId, Pending, Prepared,
    Preparer, Refusal,
};

pub(super) struct OpenDestination {
    pub(super) label: String,
    destination: Box<AnyDestination>,
    holds_offsets: bool,
    /// `None` if it never refuses a row.
    retention: Option<Retention>,
    writes: u64,
    durable_writes: u64,
    /// The checkpoints whose writes are not all durable, each with the number of writes before it.
    checkpoints: VecDeque<(u64, RecordId)>,
    /// For each lane, how many of its records are durable here.
    durable_records: Vec<u64>,
    /// The same count for all lanes together.
    durable_total: u64,
    /// The writes that are not durable, if rows may be refused.
    unconfirmed: VecDeque<Unconfirmed>,
    retained_bytes: usize,
    rows: u64,
    /// Set by a failed flush, a conflict, or a refusal that stops the pipeline. Nothing more becomes durable then.
    is_stopped: bool,
    limiter: Option<RateLimiter>,
    traffic: Option<Traffic>,
}

/// A record's place in its pipeline. As a checkpoint, it stands for all the records of its lane before it.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordId {
    pub(super) lane: usize,
    /// How many records of its lane came before it.
    pub(super) in_lane: u64,
    /// How many records of any lane came before it.
    pub(super) in_pipeline: u64,
}

/// What a worker has made of a batch for one destination.
#[derive(Default)]
pub(super) struct Staged {
    pub(super) prepared: AnyPrepared,
    pub(super) retained: Retained,
}

/// A record that a destination has refused.
pub(super) struct Refused {
    pub(super) id: RecordId,
    /// Holds the record alone, as far as it was retained.
    pub(super) record: Batch,
    pub(super) reason: String,
}

struct Unconfirmed {
    /// How many live rows were written before it.
    first_row: u64,
    /// The first record of its batch.
    first_record: RecordId,
    retained: Retained,
}

impl OpenDestination {
    /// `retention` applies if the destination may refuse rows.
    pub(super) fn new(
        label: String,
        destination: Box<AnyDestination>,
        lanes: usize,
        retention: Retention,
        configured: &ConfiguredConnector<AnyDestination>,
        traffic: Option<Traffic>,
    ) -> Self {
        Self {
            label,
            retention: destination.may_refuse().then_some(retention),
            destination,
            holds_offsets: configured.holds_offsets,
            writes: 0,
            durable_writes: 0,
            checkpoints: VecDeque::new(),
            durable_records: vec![0; lanes],
            durable_total: 0,
            unconfirmed: VecDeque::new(),
            retained_bytes: 0,
            rows: 0,
            is_stopped: false,
            limiter: configured.rate.map(RateLimiter::new),
            traffic,
        }
    }

    pub(super) fn may_refuse(&self) -> bool {
        self.retention.is_some()
    }

    pub(super) fn preparer(&self) -> Preparer<Staged> {
        let (mut prepare, retention) = (self.destination.preparer(), self.retention);
        Box::new(move |batch, staged| {
            prepare(batch, &mut staged.prepared)?;
            if let Some(retention) = retention {
                staged.retained = Retained::new(batch, retention);
            }
            Ok(())
        })
    }

    /// `first_record` is the record of `batch` whose origin is 0.
    pub(super) fn write(
        &mut self,
        batch: &Batch,
        staged: &mut Staged,
        coverage: &Coverage,
        first_record: RecordId,
    ) -> Result<(), Error> {
        let live = || batch.rows().filter(|row| row.status() == Status::Live).count();
        self.limiter.iter_mut().for_each(|limiter| limiter.wait_for(live()));
        let size = staged.prepared.size();
        let written = self.destination.write_covering(batch, &mut staged.prepared, coverage);
        self.is_stopped |= written.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict);
        written.map_err(|error| error.at(&self.label))?;
        self.writes += 1;
        if self.may_refuse() {
            let (first_row, retained) = (self.rows, std::mem::take(&mut staged.retained));
            self.rows += retained.rows();
            self.retained_bytes += retained.memory();
            self.unconfirmed.push_back(Unconfirmed { first_row, first_record, retained });
        }
        if let Some(Traffic { records, bytes }) = &self.traffic {
            records.inc_by(live() as u64);
            bytes.inc_by(size as u64);
        }
        Ok(())
    }

    /// `None` if it holds no offsets.
    pub(super) fn held(&mut self, partitions: &[Arc<PartitionId>]) -> Result<Option<OffsetSet>, Error> {
        let ask = || if partitions.is_empty() { Ok(OffsetSet::default()) } else { self.destination.held(partitions) };
        self.holds_offsets.then(ask).transpose().map_err(|error| error.at(&self.label))
    }

    pub(super) fn predates_offsets(&self) -> bool {
        self.destination.predates_offsets()
    }

    /// Notes that the writes so far hold all that it is to get of the records of a lane before `next`.
    pub(super) fn checkpoint(&mut self, next: RecordId) {
        // It replaces the lane's last checkpoint if nothing was written since, so an idle pipeline piles up none.
        let mut latest = self.checkpoints.iter_mut().rev().take_while(|(writes, _)| *writes == self.writes);
        match latest.find(|(_, earlier)| earlier.lane == next.lane) {
            Some((_, earlier)) => *earlier = next,
            None => self.checkpoints.push_back((self.writes, next)),
        }
        self.confirm(self.durable_writes);
    }

    /// Finds out what is durable. After a refusal, either flush again or [stop](Self::stop_at).
    pub(super) fn flush(&mut self, flush: Flush) -> Result<Option<Refused>, Error> {
        if self.is_stopped {
            return Ok(None);
        }
        let flush = if self.retained_bytes > MAX_RETAINED_BYTES { Flush::All } else { flush };
        let outcome = self.destination.flush(flush).and_then(|Pending { writes, refusal }| match refusal {
            Some(refusal) => self.refused(refusal).map(Some),
            None => {
                self.confirm(self.writes.saturating_sub(writes as u64));
                Ok(None)
            }
        });
        self.is_stopped = outcome.is_err();
        outcome.map_err(|error| error.at(&self.label))
    }

    /// Leaves the destination paused at the record that it has just refused. Those before it are durable.
    pub(super) fn stop_at(&mut self, refused: RecordId) {
        self.durable_records[refused.lane] = refused.in_lane;
        self.stop();
    }

    pub(super) fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub(super) fn durable_records(&self, lane: usize) -> u64 {
        self.durable_records[lane]
    }

    pub(super) fn durable_total(&self) -> u64 {
        self.durable_total
    }

    pub(super) fn mark_incomplete(&mut self) {
        self.destination.mark_incomplete();
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        self.destination.close().map_err(|error| error.at(&self.label))
    }

    fn refused(&mut self, Refusal { row, reason }: Refusal) -> Result<Refused, Error> {
        let has_row = |write: &Unconfirmed| (write.first_row..write.first_row + write.retained.rows()).contains(&row);
        let Some(earlier_writes) = self.unconfirmed.iter().position(has_row) else {
            return Err(Error::failed(format_args!("it refused a row that is in no pending write: {reason}")));
        };
        self.confirm(self.durable_writes + earlier_writes as u64);
        let Unconfirmed { first_row, first_record, retained } = &self.unconfirmed[0];
        let (origin, record) = retained.restore((row - first_row) as usize);
        Ok(Refused { id: first_record.plus(origin), record, reason })
    }

    /// Notes that the first `writes` are durable.
    fn confirm(&mut self, writes: u64) {
        while self.durable_writes < writes {
            self.durable_writes += 1;
            self.retained_bytes -= self.unconfirmed.pop_front().map_or(0, |write| write.retained.memory());
        }
        while let Some((_, next)) = self.checkpoints.pop_front_if(|(needed, _)| *needed <= self.durable_writes) {
            (self.durable_records[next.lane], self.durable_total) = (next.in_lane, next.in_pipeline);
        }
    }
}

impl RecordId {
    /// The record that comes so many later in the same batch.
    pub(super) fn plus(self, records: usize) -> Self {
        let records = records as u64;
        Self { in_lane: self.in_lane + records, in_pipeline: self.in_pipeline + records, ..self }
    }
}
