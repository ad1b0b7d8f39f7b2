//! Runs pipelines.
//!
//! There are no stages with threads of their own. Each worker takes a batch all the way: it reads it, runs every
//! step and formats it, while the data is in its core's cache. Workers meet only to read, one at a time, and to
//! write, in the order of reading. So one core pays for no hand-off, and on several, I/O overlaps conversion.

mod dead_letters;
mod outlet;
mod schedule;
mod worker;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use schemaduct_registry_client::Cancel;
use schemaduct_sdk::{Context, Error, Needs};

use crate::{Component, ConfiguredConnector, ConnectorContext, Pipeline, Source};
use dead_letters::DeadLetters;
use outlet::{Names, Outlet, Sink};
use schedule::Schedule;
use worker::{Intake, OpenStep, Running};

/// What applies to all the pipelines of a run.
#[derive(Clone, Default)]
pub struct Options {
    /// Where plugins get their schemas.
    pub context: Context,
    /// Whether each source ends when it has nothing more, instead of waiting.
    pub drain: bool,
    /// Makes sources read no more. What has been read is still delivered.
    pub stop: Cancel,
}

/// Opens `pipelines` and runs them side by side. The iterator waits for each to end, and gives how it did.
///
/// All processors are opened first and then all sources, so that a fault in either leaves no output behind.
pub fn start(
    pipelines: &[Pipeline],
    options: &Options,
) -> Result<impl Iterator<Item = Result<(), Error>> + use<>, Error> {
    let steps: Vec<_> = pipelines.iter().map(|pipeline| open_steps(pipeline, options)).collect::<Result<_, _>>()?;
    let sources =
        pipelines.iter().zip(&steps).map(|(pipeline, (_, needs))| open(&pipeline.source, "source", *needs, options));
    let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
    let parts = pipelines.iter().zip(steps).zip(sources);
    let running = parts.map(|((pipeline, (steps, _)), source)| assemble(pipeline, source, steps, options));

    let (sender, outcomes) = mpsc::channel();
    for running in running.collect::<Result<Vec<_>, _>>()? {
        let sender = sender.clone();
        spawn(move || drop(sender.send(Arc::new(running).run())))?;
    }
    Ok(outcomes.into_iter())
}

/// Opens the processors, each told what those behind it need, and returns what the first of them needs.
fn open_steps(pipeline: &Pipeline, options: &Options) -> Result<(Vec<OpenStep>, Needs), Error> {
    let mut needs = vec![pipeline.destination.configured.usage.needs(Needs::JSON)];
    for step in pipeline.steps.iter().rev() {
        needs.insert(0, step.processor.configured.usage.needs(needs[0]));
    }
    let steps = pipeline.steps.iter().zip(&needs[1..]).map(|(step, &needs)| {
        let (label, processor) = (step.processor.label("processor"), &step.processor.configured);
        let instance = processor.open(&options.context.with_needs(needs)).map_err(|error| error.at(&label))?;
        let is_ordered = processor.is_ordered || step.workers == Some(NonZeroUsize::MIN);
        Ok(OpenStep { label, instance: Mutex::new(instance), is_ordered })
    });
    Ok((steps.collect::<Result<_, Error>>()?, needs[0]))
}

fn open<T: ?Sized>(
    connector: &Component<ConfiguredConnector<T>>,
    role: &str,
    needs: Needs,
    options: &Options,
) -> Result<Box<T>, Error> {
    let context =
        ConnectorContext { id: &connector.id, drain: options.drain, plugin: options.context.with_needs(needs) };
    (connector.configured.open)(&context).map_err(|error| error.at(connector.label(role)))
}

fn assemble(
    pipeline: &Pipeline,
    source: Box<dyn Source>,
    steps: Vec<OpenStep>,
    options: &Options,
) -> Result<Running, Error> {
    let sink = |component| {
        let destination = open(component, "destination", Needs::JSON, options)?;
        Ok::<_, Error>(Sink::new(component.label("destination"), destination))
    };
    let destination = sink(&pipeline.destination)?;
    let dead_letters = match &pipeline.dead_letters {
        Some(queue) => Some(DeadLetters::new(queue, sink(&queue.destination)?, &pipeline.source.id)),
        None => None,
    };
    let processors = pipeline.steps.iter().map(|step| (step.processor.id.clone(), step.processor.label("processor")));
    let names = Names {
        source: pipeline.source.id.clone(),
        unit: source.unit(),
        steps: processors.chain([(pipeline.destination.id.clone(), destination.label.clone())]).collect(),
        advice: pipeline.advice,
    };
    let asked_for = pipeline.steps.iter().filter_map(|step| step.workers).filter(|workers| workers.get() > 1).max();
    let workers = asked_for.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let acknowledges = source.wants_acknowledgement();
    Ok(Running {
        schedule: Schedule::new(workers, steps.len()),
        intake: Mutex::new(Intake::new(pipeline.source.label("source"), source)),
        destination_label: destination.label.clone(),
        outlet: Mutex::new(Outlet::new(destination, dead_letters, names, acknowledges)),
        steps,
        acknowledges,
        stop: options.stop.clone(),
    })
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    /// What a main thread usually has. Codecs recurse as deep as their nesting limit.
    const STACK_BYTES: usize = 8 << 20;
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.map(drop).map_err(|error| Error::failed(format_args!("cannot start a thread: {error}")))
}

/// A plugin that panics fails its pipeline, which must then still be able to close.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
