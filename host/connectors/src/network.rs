//! What the connectors that speak to a server have in common.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How often a lasting outage is logged.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps an outage in the log without flooding it.
#[derive(Default)]
pub(crate) struct Reminder {
    logged_at: Option<Instant>,
}

impl Reminder {
    /// Whether to log the outage now. If so, it counts as logged.
    pub(crate) fn take_turn(&mut self) -> bool {
        let is_due = self.logged_at.is_none_or(|time| time.elapsed() >= REMINDER_INTERVAL);
        if is_due {
            self.logged_at = Some(Instant::now());
        }
        is_due
    }
}

/// A connector must still be able to close after one of its threads has panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
