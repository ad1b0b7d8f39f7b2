//! Runs pipelines.
//!
//! There are no stages with threads of their own. Each worker takes a batch all the way: it reads it, runs every
//! step and prepares it for each destination, while the data is in its core's cache. Workers meet only to read, one at
//! a time, and to write, in the order of reading. So one core pays for no hand-off, and on several, I/O overlaps
//! conversion.
//!
//! Each source has a lane, with workers and an order of its own. The lanes of a pipeline share its outlet.

mod dead_letters;
mod destination;
mod failures;
mod job;
mod lane;
mod open;
mod outlet;
mod rate;
mod retained;
mod running;
mod schedule;
mod supervisor;
mod worker;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

pub(crate) use rate::Rate;
pub(crate) use retained::MAX_RETAINED_BYTES;
use schemaduct_net::Cancel;
use schemaduct_sdk::{Context, Error};

use crate::{Metrics, Pipeline};
use open::Opener;

/// What applies to all the pipelines of a run.
#[derive(Clone, Default)]
pub struct Options {
    /// Where plugins get their schemas.
    pub context: Context,
    /// Whether each source ends when it has nothing more, instead of waiting.
    pub drain: bool,
    /// Makes sources read no more. What has been read is still delivered.
    pub stop: Cancel,
    /// Where connectors keep their state. Without it they keep none.
    pub state_dir: Option<PathBuf>,
    /// Whether sources forget where they had got to.
    pub from_start: bool,
    /// How many restarts in a row may acknowledge nothing before a pipeline is given up. By default, any number.
    pub max_restarts: Option<u32>,
    /// Where to count what happens.
    pub metrics: Option<Metrics>,
    /// Counts the records that have been written, filtered or dead-lettered.
    pub records: Arc<AtomicU64>,
    /// How much of a bounded source has been read.
    pub extent: crate::Extent,
}

/// Opens `pipelines` and runs them side by side. The iterator waits for each to end, and gives how it did.
///
/// All processors are opened first and then all sources, so that a fault in either leaves no output behind.
pub fn start(
    pipelines: Vec<Pipeline>,
    options: &Options,
) -> Result<impl Iterator<Item = Result<(), Error>> + use<>, Error> {
    let openers: Vec<_> = pipelines.into_iter().map(|pipeline| Opener::new(pipeline, options)).collect();
    let routes: Vec<_> = openers.iter().map(Opener::routes).collect::<Result<_, _>>()?;
    let sources = openers.iter().zip(&routes).map(|(opener, routes)| opener.sources(routes));
    let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
    let running = openers.iter().zip(routes).zip(sources);
    let running = running.map(|((opener, routes), sources)| opener.assemble(routes, sources));

    let (sender, outcomes) = mpsc::channel();
    for (running, opener) in running.collect::<Result<Vec<_>, _>>()?.into_iter().zip(openers) {
        let sender = sender.clone();
        spawn(move || drop(sender.send(supervisor::supervise(opener, running))))?;
    }
    Ok(outcomes.into_iter())
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    /// What a main thread usually has. Codecs recurse as deep as their nesting limit.
    const STACK_BYTES: usize = 8 << 20;
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.map(drop).map_err(|error| Error::failed(format_args!("cannot start a thread: {error}")))
}

/// A plugin that panics fails its pipeline, which must then still be able to close.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
