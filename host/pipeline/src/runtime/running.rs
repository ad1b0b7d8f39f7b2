//! An open pipeline, from its first record to its closing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::histogram::Histogram;
use schemaduct_net::Cancel;
use schemaduct_sdk::Error;

use super::lane::Lane;
use super::outlet::Outlet;
use super::worker::Worker;
use super::{lock, spawn};

/// What the workers of a pipeline share.
pub(super) struct Running {
    pub(super) label: String,
    pub(super) lanes: Vec<Lane>,
    /// `None` once it is [released](Self::release).
    pub(super) outlet: Mutex<Option<Outlet>>,
    pub(super) stop: Cancel,
    pub(super) latency: Option<Histogram>,
}

/// A worker sends here to end its pipeline at once. When every worker has dropped its sender, all sources have ended.
pub(super) type OutcomeSender = Sender<Result<(), Error>>;

impl Running {
    /// Runs the pipeline to its end. After a failure it does not wait for the other workers, which may be waiting
    /// out a registry's outage; they write nothing more.
    pub(super) fn run(self: Arc<Self>) -> Result<(), Error> {
        let (outcomes, ended) = mpsc::channel();
        let started = self.lanes.iter().try_for_each(|lane| self.add_worker(lane, &outcomes));
        drop(outcomes);
        let outcome = started.and_then(|()| ended.recv().unwrap_or(Ok(())));
        self.lanes.iter().for_each(|lane| lane.schedule.end());
        let close = || self.close(outcome.is_err());
        let closed = catch_unwind(AssertUnwindSafe(close)).unwrap_or_else(|_| Err(self.panicked()));
        let refusal = lock(&self.outlet).as_ref().and_then(Outlet::refusal);
        refusal.map_or(outcome.and(closed), Err)
    }

    pub(super) fn has_acknowledged(&self) -> bool {
        self.lanes.iter().any(Lane::has_acknowledged)
    }

    /// Drops the connectors of a pipeline that has ended, without waiting for its workers, so that they can be
    /// opened again.
    pub(super) fn release(&self) {
        lock(&self.outlet).take();
        self.lanes.iter().for_each(Lane::release);
    }

    pub(super) fn add_worker(self: &Arc<Self>, lane: &Lane, outcomes: &OutcomeSender) -> Result<(), Error> {
        if !lane.schedule.add_worker() {
            return Ok(());
        }
        let (running, lane, outcomes) = (Arc::clone(self), lane.number, outcomes.clone());
        spawn(move || {
            let work = || Worker::new(&running, &running.lanes[lane], &outcomes)?.work();
            if catch_unwind(AssertUnwindSafe(work)).is_err() {
                _ = outcomes.send(Err(running.panicked()));
            }
        })
    }

    /// Closes every connector, whatever fails, and gives the first error.
    fn close(&self, has_failed: bool) -> Result<(), Error> {
        let closed = lock(&self.outlet).as_mut().map_or(Ok(()), |outlet| outlet.close(&self.lanes, has_failed));
        self.lanes.iter().map(Lane::close).fold(closed, Result::and)
    }

    fn panicked(&self) -> Error {
        Error::failed(format_args!("{} stopped, since a plugin panicked", self.label))
    }
}
