//! What a person at a terminal sees of a long run: a count and a rate, a bar where the end is known, and then a summary.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use schemaduct_pipeline::Extent;

use crate::screen::bar;

/// A run that is over sooner shows nothing.
const LONG: Duration = Duration::from_secs(1);
/// How many characters the bar has.
const BAR: u64 = 20;
const TICK: Duration = Duration::from_millis(200);

static LINE: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
    ProgressBar::hidden().with_style(style)
});

/// Runs `work`, which counts in `records` and reports its `extent`. With `prints_records`, it writes them to standard output.
pub(crate) fn watch<T>(records: &Arc<AtomicU64>, extent: &Extent, prints_records: bool, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || !crate::log::is_for_people() {
        return work();
    }
    let (began, count) = (Instant::now(), || records.load(Ordering::Relaxed));
    let outcome = thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        // The line would be mixed up with records on the same screen.
        if !(prints_records && io::stdout().is_terminal()) {
            scope.spawn(move || {
                let mut wait = LONG;
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    if wait == LONG {
                        LINE.set_draw_target(ProgressDrawTarget::stderr());
                    }
                    LINE.set_position(count());
                    let (time, share) =
                        (began.elapsed(), extent.get().filter(|&(done, total)| 0 < done && done < total));
                    // The recent rate needs two counts.
                    let rate = if wait == LONG { count() as f64 / time.as_secs_f64() } else { LINE.per_sec() };
                    let counts = report(count(), time, rate);
                    LINE.set_message(share.map_or_else(|| counts.clone(), |share| with_bar(&counts, share, time)));
                    wait = TICK;
                }
                LINE.finish_and_clear();
            });
        }
        work()
    });
    let time = began.elapsed();
    if time >= LONG {
        tracing::info!("{}", report(count(), time, count() as f64 / time.as_secs_f64()));
    }
    outcome
}

/// Takes the line of progress off the screen while `write` uses it.
pub(crate) fn aside<T>(write: impl FnOnce() -> T) -> T {
    LINE.suspend(write)
}

fn report(records: u64, time: Duration, rate: f64) -> String {
    format!("{} records in {:.1} s, {} a second", HumanCount(records), time.as_secs_f64(), HumanCount(rate as u64))
}

/// The time that is left is a guess from the pace so far.
fn with_bar(counts: &str, (done, total): (u64, u64), time: Duration) -> String {
    let (share, width) = (done as f64 / total as f64, BAR as usize);
    let left = time.as_secs_f64() * (1.0 - share) / share;
    format!("{:width$}│{:3.0}%  {counts}, {left:.0} s left", bar(done, total, BAR), (share * 100.0).floor())
}
