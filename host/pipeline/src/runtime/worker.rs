//! What each thread of a pipeline does: read a batch, run the steps, format it, and write what is due.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use schemaduct_registry_client::Cancel;
use schemaduct_sdk::{Error, Instance};

use super::outlet::{Halt, Outlet};
use super::schedule::{Job, Schedule};
use super::{lock, spawn};
use crate::{Formatter, Progress, Source};

/// What the workers of a pipeline share.
pub(super) struct Running {
    pub(super) schedule: Schedule,
    pub(super) intake: Mutex<Intake>,
    pub(super) steps: Vec<OpenStep>,
    pub(super) outlet: Mutex<Outlet>,
    pub(super) destination_label: String,
    pub(super) acknowledges: bool,
    pub(super) stop: Cancel,
}

pub(super) struct OpenStep {
    pub(super) label: String,
    /// The only instance of an ordered step. Of any other, the one that workers copy.
    pub(super) instance: Mutex<Box<dyn Instance>>,
    pub(super) is_ordered: bool,
}

pub(super) struct Intake {
    label: String,
    source: Box<dyn Source>,
    batches: u64,
    acknowledged: u64,
    has_ended: bool,
}

struct Worker {
    running: Arc<Running>,
    /// Its own instance of each step that is not ordered.
    instances: Vec<Option<Box<dyn Instance>>>,
    formatter: Box<dyn Formatter>,
}

impl Running {
    /// Runs the pipeline to its end. After a failure it does not wait for the other workers, which may be waiting
    /// out a registry's outage; they write nothing more.
    pub(super) fn run(self: Arc<Self>) -> Result<(), Error> {
        self.add_worker()?;
        let outcome = self.schedule.wait_for_end();
        let close = || {
            let durable = lock(&self.outlet).close();
            if self.acknowledges { lock(&self.intake).close(durable) } else { durable.map(drop) }
        };
        outcome.and(catch_unwind(AssertUnwindSafe(close)).unwrap_or_else(|_| Err(self.panicked())))
    }

    fn add_worker(self: &Arc<Self>) -> Result<(), Error> {
        if !self.schedule.hire() {
            return Ok(());
        }
        let running = Arc::clone(self);
        spawn(move || match catch_unwind(AssertUnwindSafe(|| Worker::new(Arc::clone(&running)).work())) {
            Ok(_) => running.schedule.retire(),
            Err(_) => running.schedule.end(Err(running.panicked())),
        })
    }

    fn panicked(&self) -> Error {
        Error::failed(format_args!("the pipeline of {} stopped, since a plugin panicked", self.destination_label))
    }

    /// The next batch, unless there is none to come.
    fn read(&self) -> Option<Job> {
        let mut intake = lock(&self.intake);
        while !intake.has_ended && (!self.stop.is_cancelled() || intake.source.holds_records()) {
            let mut job = self.schedule.admit()?;
            let progress = self.acknowledge(&mut intake).and_then(|()| intake.read(&mut job));
            intake.has_ended = progress != Ok(Progress::More);
            job.error = progress.err();
            if job.batch.is_empty() && job.error.is_none() {
                self.schedule.unused(job);
                continue;
            }
            job.sequence = intake.batches;
            intake.batches += 1;
            self.schedule.expect(&job);
            return Some(job);
        }
        None
    }

    fn acknowledge(&self, intake: &mut Intake) -> Result<(), Error> {
        // A destination that is busy is asked the next time.
        match self.acknowledges.then(|| self.outlet.try_lock()) {
            Some(Ok(mut outlet)) => intake.acknowledge(outlet.durable_records(false)?),
            _ => Ok(()),
        }
    }

    /// Writes the rows that are in the job's batch, whose turn it must be. `None` means that the pipeline has ended.
    fn deliver(&self, job: &mut Job) -> Option<()> {
        job.size += job.batch.size() + job.rendered.bytes().len();
        let delivered = lock(&self.outlet).deliver(&mut job.batch, &mut job.rendered);
        let end = |halt| match halt {
            Halt::Closed => self.schedule.end(Ok(())),
            Halt::Failed(error) => self.schedule.end(Err(error)),
        };
        delivered.map_err(end).ok()
    }
}

impl Intake {
    pub(super) fn new(label: String, source: Box<dyn Source>) -> Self {
        Self { label, source, batches: 0, acknowledged: 0, has_ended: false }
    }

    fn read(&mut self, job: &mut Job) -> Result<Progress, Error> {
        self.source.read(&mut job.batch, job.room).map_err(|error| error.at(&self.label))
    }

    fn close(&mut self, durable: Result<u64, Error>) -> Result<(), Error> {
        self.has_ended = true;
        let acknowledged = durable.and_then(|records| self.acknowledge(records));
        acknowledged.and(self.source.close().map_err(|error| error.at(&self.label)))
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        if records > self.acknowledged {
            self.acknowledged = records;
            self.source.acknowledge(records).map_err(|error| error.at(&self.label))?;
        }
        Ok(())
    }
}

impl Worker {
    fn new(running: Arc<Running>) -> Self {
        let instances =
            running.steps.iter().map(|step| (!step.is_ordered).then(|| lock(&step.instance).fork())).collect();
        let formatter = lock(&running.outlet).formatter();
        Self { running, instances, formatter }
    }

    /// Takes batches through the pipeline until there are no more, or it has ended.
    fn work(mut self) -> Option<()> {
        loop {
            let mut job = self.running.read()?;
            // Workers are added as batches come, so that a short run starts no threads that it cannot use.
            if job.sequence > 0
                && let Err(error) = self.running.add_worker()
            {
                job.error.get_or_insert(error);
            }
            self.convert(&mut job)?;
            let mut due = self.running.schedule.finish(job);
            while let Some(mut job) = due {
                self.running.deliver(&mut job)?;
                if let Some(error) = job.error {
                    self.running.schedule.end(Err(error));
                    return None;
                }
                due = self.running.schedule.written(job);
            }
        }
    }

    /// Readies the batch for writing. One that grows too large goes in parts, all but the last written here.
    fn convert(&mut self, job: &mut Job) -> Option<()> {
        let mut first_step = 0;
        loop {
            if let Err(error) = self.run_steps(job, first_step)? {
                job.batch.clear();
                job.error = Some(error);
            }
            if job.batch.postponed_at().is_none() {
                return Some(());
            }
            self.running.schedule.wait_for_turn(self.instances.len(), job)?;
            self.running.deliver(job)?;
            first_step = job.batch.resume()?;
        }
    }

    fn run_steps(&mut self, job: &mut Job, first_step: usize) -> Option<Result<(), Error>> {
        let Running { schedule, steps, destination_label, .. } = &*self.running;
        for (number, (step, own)) in steps.iter().zip(&mut self.instances).enumerate().skip(first_step) {
            if step.is_ordered {
                schedule.wait_for_turn(number, job)?;
            }
            let result = job.batch.run_step(number, schedule.step_budget, |batch| match own {
                Some(instance) => instance.run(batch),
                None => lock(&step.instance).run(batch),
            });
            if let Err(error) = result {
                return Some(Err(error.at(&step.label)));
            }
            if step.is_ordered && job.batch.postponed_at().is_none_or(|postponed| postponed > number) {
                schedule.pass_turn(number);
            }
        }
        let formatted =
            job.batch.run_step(steps.len(), usize::MAX, |batch| self.formatter.format(batch, &mut job.rendered));
        Some(formatted.map_err(|error| error.at(destination_label)))
    }
}
