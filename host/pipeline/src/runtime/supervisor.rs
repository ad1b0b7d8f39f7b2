//! Restarts a pipeline after a failure that a retry can cure, or a conflict with another writer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use schemaduct_net::Backoff;
use schemaduct_sdk::{Error, ErrorKind};

use super::open::Opener;
use super::running::Running;
use crate::{AckMode, PipelineStatus};

/// The wait doubles from the first to the second, as in Conduit.
const MIN_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(600);
/// The same for conflicts in a row, as writers that share no group have. The one that waits lets the other get on.
const MIN_CONFLICT_DELAY: Duration = Duration::from_millis(50);
const MAX_CONFLICT_DELAY: Duration = Duration::from_secs(30);
/// A pipeline that has run this long has recovered, even if no record came.
const RECOVERED_AFTER: Duration = Duration::from_secs(300);

/// Runs the pipeline until it ends well, or fails for good.
pub(super) fn supervise(mut opener: Opener, running: Running) -> Result<(), Error> {
    opener.options.from_start = false;
    let outcome = run(&opener, running);
    set_status(&opener, if outcome.is_ok() { PipelineStatus::Stopped } else { PipelineStatus::Degraded });
    outcome
}

fn run(opener: &Opener, first: Running) -> Result<(), Error> {
    // Any other source would lose the records that were in flight, or repeat all that it has read.
    let can_resume = first.lanes.iter().all(|lane| lane.ack_mode != AckMode::None);
    let (mut opened, mut restarts) = (Ok(first), 0);
    let mut backoff = Backoff::new(MIN_DELAY, MAX_DELAY);
    let mut conflict_backoff = Backoff::new(MIN_CONFLICT_DELAY, MAX_CONFLICT_DELAY);
    loop {
        let (running, started) = (opened.map(Arc::new), Instant::now());
        let outcome = running.clone().and_then(|running| {
            set_status(opener, PipelineStatus::Running);
            running.run()
        });
        let Err(error) = outcome else { return Ok(()) };
        if running.as_ref().is_ok_and(|running| running.has_acknowledged() || started.elapsed() >= RECOVERED_AFTER) {
            restarts = 0;
            backoff.reset();
            conflict_backoff.reset();
        }
        if error.kind() == ErrorKind::Conflict && can_resume {
            tracing::info!("{error}; {} goes on from what is stored", opener.pipeline.label());
            running.iter().for_each(|running| running.release());
            if !opener.options.stop.sleep(conflict_backoff.next_delay()) {
                return Ok(());
            }
            opened = opener.open();
            continue;
        }
        opener.meters.iter().for_each(|meters| _ = meters.errors.inc());
        let is_given_up = opener.options.stop.is_cancelled() || opener.options.max_restarts == Some(restarts);
        if error.kind() != ErrorKind::Transient || !can_resume || is_given_up {
            return Err(error);
        }

        let delay = backoff.next_delay();
        tracing::warn!("{error}; restarting {} in {delay:?}", opener.pipeline.label());
        set_status(opener, PipelineStatus::Recovering);
        running.iter().for_each(|running| running.release());
        if !opener.options.stop.sleep(delay) {
            return Err(error);
        }
        restarts += 1;
        opener.meters.iter().for_each(|meters| _ = meters.restarts.inc());
        opened = opener.open();
    }
}

fn set_status(opener: &Opener, status: PipelineStatus) {
    opener.meters.iter().for_each(|meters| meters.set_status(status));
}
