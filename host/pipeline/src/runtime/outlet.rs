//! The ordered end of a pipeline, where records are written or fail, and become durable.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use schemaduct_sdk::{Error, ErrorKind, Failure, Status};

use super::destination::{OpenDestination, RecordId, Refused, Staged};
use super::failures::{FailedRecord, FailurePolicy, Stop};
use super::job::Job;
use super::lane::Lane;
use crate::{Flush, Held, PartitionId, Prepared, Preparer};

pub(super) struct Outlet {
    destinations: Vec<OpenDestination>,
    policy: FailurePolicy,
    /// How many records, of all sources, have been written, filtered or set aside.
    records: u64,
    /// The same count for all the pipelines of a run.
    all_records: Arc<AtomicU64>,
    /// The lane that reads each partition, where destinations hold offsets.
    readers: HashMap<Arc<PartitionId>, usize>,
    has_halted: bool,
    /// The earliest record that a destination has refused, and that was not tolerated.
    refusal: Option<Stop>,
}

/// Why nothing more is written.
pub(super) enum Halt {
    /// An earlier call has said why.
    Already,
    /// Nobody reads the output any more.
    Closed,
    Failed(Error),
}

impl Outlet {
    pub(super) fn new(destinations: Vec<OpenDestination>, policy: FailurePolicy, all_records: Arc<AtomicU64>) -> Self {
        Self {
            destinations,
            policy,
            records: 0,
            all_records,
            readers: HashMap::new(),
            has_halted: false,
            refusal: None,
        }
    }

    pub(super) fn preparers(&self) -> Vec<Preparer<Staged>> {
        self.destinations.iter().map(OpenDestination::preparer).collect()
    }

    /// Writes the branches that end at the job's frontier, up to the first failed record that is not tolerated.
    pub(super) fn deliver(&mut self, lanes: &[Lane], lane: &Lane, job: &mut Job) -> Result<(), Halt> {
        self.unless_halted(|outlet| {
            let first_record = RecordId {
                lane: lane.number,
                in_lane: job.first_record,
                in_pipeline: outlet.records - job.resolved as u64,
            };
            let stop = outlet.policy.apply(lane, failed_records(job, first_record)).err();
            let end =
                stop.as_ref().map_or_else(|| job.frontier(), |stop| (stop.at.in_lane - job.first_record) as usize);
            if stop.is_some() {
                job.branches.iter_mut().for_each(|branch| branch.truncate(end));
            }
            outlet.write(job, first_record, end)?;
            stop.map_or_else(|| outlet.flush_each(lanes, Flush::Due), |stop| Err(stop.error))
        })
    }

    /// Flushes the destinations, and tells each lane how many of its records no crash can lose.
    pub(super) fn flush(&mut self, lanes: &[Lane], flush: Flush) -> Result<(), Halt> {
        self.unless_halted(|outlet| outlet.flush_each(lanes, flush))
    }

    /// Makes all that was written durable, and asks what is held of the partitions that `lane` reads from now on.
    pub(super) fn held(&mut self, lanes: &[Lane], lane: &Lane, partitions: &[Arc<PartitionId>]) -> Result<Held, Halt> {
        self.unless_halted(|outlet| {
            outlet.flush_each(lanes, Flush::All)?;
            outlet.readers.retain(|_, reader| *reader != lane.number);
            for partition in partitions {
                if let Some(other) = outlet.readers.insert(Arc::clone(partition), lane.number) {
                    return Err(Error::config(format_args!(
                        "{} and {} both read {partition}, but a destination that holds offsets takes each message once",
                        lanes[other].id, lane.id
                    )));
                }
            }
            let held = outlet.destinations.iter_mut().map(|destination| destination.held(partitions));
            let destinations = held.collect::<Result<_, _>>()?;
            let predates_offsets = outlet.destinations.iter().any(OpenDestination::predates_offsets);
            Ok(Held { destinations, predates_offsets })
        })
    }

    /// Makes all that was written durable, and closes the destinations.
    pub(super) fn close(&mut self, lanes: &[Lane], has_failed: bool) -> Result<(), Error> {
        self.has_halted = true;
        let flushed = self.flush_each(lanes, Flush::All);
        if has_failed || flushed.is_err() {
            self.destinations.iter_mut().for_each(OpenDestination::mark_incomplete);
        }
        let closed = self.destinations.iter_mut().map(OpenDestination::close).fold(Ok(()), Result::and);
        let queue_closed = self.policy.dead_letters.as_mut().map_or(Ok(()), |queue| queue.close());
        flushed.and(closed).and(queue_closed)
    }

    /// The refusal at which the pipeline has stopped. It can come to light only on closing, after the failure of a
    /// later record. It is still the one to report, since the records between the two were not written.
    pub(super) fn refusal(&self) -> Option<Error> {
        self.refusal.as_ref().map(|stop| stop.error.clone())
    }

    /// The outlet stays halted if `work` fails or panics.
    fn unless_halted<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Halt> {
        if std::mem::replace(&mut self.has_halted, true) {
            return Err(Halt::Already);
        }
        let value = work(self)
            .map_err(|error| if error.kind() == ErrorKind::Cancelled { Halt::Closed } else { Halt::Failed(error) })?;
        self.has_halted = false;
        Ok(value)
    }

    /// Writes the branches that hold no more than the job's first `end` records.
    fn write(&mut self, job: &mut Job, first_record: RecordId, end: usize) -> Result<(), Error> {
        let new = end.saturating_sub(job.resolved) as u64;
        self.records += new;
        job.resolved = end;
        for (destination, branch) in self.destinations.iter_mut().zip(&mut job.branches) {
            if branch.end() > end {
                continue;
            }
            let coverage = branch.coverage.take_before(end);
            if !branch.batch.is_empty() || !coverage.is_empty() {
                job.size += branch.batch.size() + branch.staged.prepared.size();
                destination.write(&branch.batch, &mut branch.staged, &coverage, first_record)?;
                destination.checkpoint(first_record.plus(end));
            }
        }
        self.all_records.fetch_add(new, Ordering::Relaxed);
        Ok(())
    }

    /// Flushes every destination whatever fails, and gives the first error.
    fn flush_each(&mut self, lanes: &[Lane], flush: Flush) -> Result<(), Error> {
        let numbers = 0..self.destinations.len();
        let mut flushed = numbers.map(|number| self.flush_one(number, lanes, flush)).fold(Ok(()), Result::and);
        // The queue comes last, and its checkpoints are taken only now. So they cover the dead letters of the rows
        // that the destinations have refused on their way to these counts.
        let Self { destinations, policy, .. } = self;
        let durable =
            |lane| destinations.iter().map(|destination| destination.durable_records(lane)).min().unwrap_or(0);
        if let Some(queue) = &mut policy.dead_letters {
            for lane in 0..lanes.len() {
                queue.destination.checkpoint(RecordId { lane, in_lane: durable(lane), ..RecordId::default() });
            }
            flushed = flushed.and(queue.flush(flush));
        }
        for (number, lane) in lanes.iter().enumerate() {
            let queue = policy.dead_letters.as_ref();
            lane.set_durable(queue.map_or_else(|| durable(number), |queue| queue.destination.durable_records(number)));

            let refusing = || destinations.iter().filter(|destination| destination.may_refuse());
            policy.forget_before(RecordId {
                lane: number,
                in_lane: refusing().map(|destination| destination.durable_records(number)).min().unwrap_or(u64::MAX),
                in_pipeline: refusing().map(OpenDestination::durable_total).min().unwrap_or(self.records),
            });
        }
        flushed
    }

    /// Flushes one destination, and applies the failure policy to each record that it refuses.
    fn flush_one(&mut self, number: usize, lanes: &[Lane], flush: Flush) -> Result<(), Error> {
        let destination = &mut self.destinations[number];
        while let Some(Refused { id, record, reason }) = destination.flush(flush)? {
            let lane = &lanes[id.lane];
            let failure = Failure { step: lane.route.branches[number].steps.end, message: reason.into() };
            let failed = record.rows().map(|row| FailedRecord { id, row, failure: &failure });
            if let Err(stop) = self.policy.apply(lane, failed) {
                destination.stop_at(id);
                let error = stop.error.clone();
                self.refusal = self.refusal.take().into_iter().chain([stop]).min_by_key(|stop| stop.at.in_pipeline);
                return Err(error);
            }
        }
        Ok(())
    }
}

/// The failures among the records that every branch has newly got through, in the order of the records.
fn failed_records(job: &Job, first_record: RecordId) -> Vec<FailedRecord<'_>> {
    let due = job.resolved..job.frontier();
    let batches = job.branches.iter().map(|branch| &branch.batch).filter(|batch| batch.has_failures());
    let rows = batches.flat_map(|batch| batch.rows()).filter(|row| due.contains(&row.origin()));
    let mut failed = Vec::from_iter(rows.filter_map(|row| match row.status() {
        Status::Failed(failure) => Some(FailedRecord { id: first_record.plus(row.origin()), row, failure }),
        Status::Live | Status::Filtered => None,
    }));
    failed.sort_by_key(|record| record.id.in_lane);
    failed
}
