//! What each thread of a pipeline does: read a batch, run the steps, prepare it, and write what is due.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Error, Instance};

use super::destination::Staged;
use super::job::{Branch, Job};
use super::lane::{BranchRoute, Lane};
use super::lock;
use super::outlet::Halt;
use super::running::{OutcomeSender, Running};
use crate::{Flush, Held, PartitionId, Preparer};

/// A method that gives `None` has found that the pipeline has ended.
pub(super) struct Worker<'a> {
    running: &'a Arc<Running>,
    lane: &'a Lane,
    outcomes: &'a OutcomeSender,
    /// Its own instance of each step that is not ordered, by the step's number.
    instances: Vec<Option<Box<dyn Instance>>>,
    preparers: Vec<Preparer<Staged>>,
}

/// Why a batch goes no further.
enum Abort {
    Ended,
    Failed(Error),
}

impl<'a> Worker<'a> {
    pub(super) fn new(running: &'a Arc<Running>, lane: &'a Lane, outcomes: &'a OutcomeSender) -> Option<Self> {
        let steps = lane.route.nodes.iter().map(|node| node.step.as_ref().filter(|step| !step.is_ordered));
        let instances = steps.map(|step| Some(lock(&step?.instance).fork())).collect();
        let preparers = lock(&running.outlet).as_ref()?.preparers();
        Some(Self { running, lane, outcomes, instances, preparers })
    }

    /// Takes batches through the pipeline until there are no more, or it has ended.
    pub(super) fn work(mut self) -> Option<()> {
        let (running, lane) = (self.running, self.lane);
        loop {
            let mut job = lane.read(&running.stop, |flush| self.flush(flush), |partitions| self.held(partitions))?;
            job.read_at = running.latency.as_ref().map(|_| Instant::now());
            // Workers are added as batches come, so that a short run starts no threads that it cannot use.
            if job.sequence > 0
                && let Err(error) = running.add_worker(lane, self.outcomes)
            {
                job.error.get_or_insert(error);
            }
            self.convert(&mut job)?;
            let mut due = lane.schedule.finish(job);
            while let Some(mut job) = due {
                self.deliver(&mut job)?;
                if let Some(error) = job.error {
                    return self.end(Err(error));
                }
                if let Some((latency, read_at)) = running.latency.as_ref().zip(job.read_at) {
                    latency.observe(read_at.elapsed().as_secs_f64());
                }
                due = lane.schedule.written(job);
            }
        }
    }

    /// Readies the batch for writing. One that grows too large goes in parts, all but the last written here.
    fn convert(&mut self, job: &mut Job) -> Option<()> {
        let mut outcome = self.run_from(job, 0);
        while outcome.is_ok() && job.has_postponed_rows() {
            self.lane.schedule.wait_to_write(job.sequence)?;
            self.deliver(job)?;
            outcome = self.resume(job);
        }
        if let Err(abort) = outcome {
            let Abort::Failed(error) = abort else { return None };
            job.drop_rows();
            job.error = Some(error);
        }
        Some(())
    }

    /// Runs the steps from `first` to the fork, and then every branch.
    fn run_from(&mut self, job: &mut Job, first: usize) -> Result<(), Abort> {
        let route = &self.lane.route;
        let (trunk, copies) = job.branches.split_first_mut().expect("a pipeline has a destination");
        self.run_steps(&mut trunk.batch, first..route.fork, job.sequence, true)?;
        copies.iter_mut().for_each(|branch| branch.batch.copy_from(&trunk.batch));
        let mut branches = route.branches.iter().enumerate();
        branches.try_for_each(|(number, branch)| self.run_branch(job, number, branch.steps.start))
    }

    /// Goes on with the branches that have just been written.
    fn resume(&mut self, job: &mut Job) -> Result<(), Abort> {
        for number in 0..job.branches.len() {
            let branch = &mut job.branches[number];
            match (branch.end() == job.resolved).then(|| branch.batch.resume()).flatten() {
                // Only the first branch has such rows, and it gets to them when every branch is through all before
                // them.
                Some(step) if step < self.lane.route.fork => return self.run_from(job, step),
                Some(step) => self.run_branch(job, number, step)?,
                None => {}
            }
        }
        Ok(())
    }

    fn run_branch(&mut self, job: &mut Job, number: usize, first: usize) -> Result<(), Abort> {
        let route = &self.lane.route;
        let BranchRoute { steps, rate } = &route.branches[number];
        let is_last_part = job.branches[0].batch.postponed_at().is_none_or(|step| step >= route.fork);
        let Branch { batch, staged, coverage, has_held_records } = &mut job.branches[number];
        self.run_steps(batch, first..steps.end, job.sequence, is_last_part)?;
        let prepared = batch.run_step(steps.end, usize::MAX, |batch| {
            if *has_held_records {
                batch.retain(|row| Ok(coverage.place(row.origin()).is_some()))?;
            }
            rate.iter().for_each(|rate| batch.postpone_after(rate.burst));
            self.preparers[number](batch, staged)
        });
        prepared.map_err(|error| Abort::Failed(error.at(&route.nodes[steps.end].label)))
    }

    /// `is_last_part` says that no rows of this job wait outside `batch` to pass these steps.
    fn run_steps(
        &mut self,
        batch: &mut Batch,
        steps: Range<usize>,
        sequence: u64,
        is_last_part: bool,
    ) -> Result<(), Abort> {
        let Lane { schedule, route, .. } = self.lane;
        for number in steps {
            let node = &route.nodes[number];
            let step = node.step.as_ref().expect("a destination's number is in no range of steps");
            if step.is_ordered {
                schedule.wait_for_turn(number, sequence).ok_or(Abort::Ended)?;
            }
            let result = batch.run_step(number, schedule.step_budget, |batch| match &mut self.instances[number] {
                Some(instance) => instance.run(batch),
                None => lock(&step.instance).run(batch),
            });
            result.map_err(|error| Abort::Failed(error.at(&node.label)))?;
            if step.is_ordered && is_last_part && batch.postponed_at().is_none_or(|postponed| postponed > number) {
                schedule.pass_turn(number);
            }
        }
        Ok(())
    }

    /// Writes what is ready of the job, whose turn it must be.
    fn deliver(&self, job: &mut Job) -> Option<()> {
        let mut guard = lock(&self.running.outlet);
        self.unless_halted(guard.as_mut()?.deliver(&self.running.lanes, self.lane, job))
    }

    /// Finds out what has become durable since the last write. An outlet that is busy does so itself, and is waited
    /// for only if all must be made durable.
    fn flush(&self, flush: Flush) -> Option<()> {
        let Running { outlet, lanes, .. } = &**self.running;
        let outlet = if flush == Flush::All { Some(lock(outlet)) } else { outlet.try_lock().ok() };
        outlet.map_or(Some(()), |mut outlet| self.unless_halted(outlet.as_mut()?.flush(lanes, flush)))
    }

    fn held(&self, partitions: &[Arc<PartitionId>]) -> Option<Held> {
        let Running { outlet, lanes, .. } = &**self.running;
        self.unless_halted(lock(outlet).as_mut()?.held(lanes, self.lane, partitions))
    }

    fn unless_halted<T>(&self, outcome: Result<T, Halt>) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(Halt::Already) => None,
            Err(Halt::Closed) => self.end(Ok(())),
            Err(Halt::Failed(error)) => self.end(Err(error)),
        }
    }

    fn end<T>(&self, outcome: Result<(), Error>) -> Option<T> {
        _ = self.outcomes.send(outcome);
        None
    }
}
