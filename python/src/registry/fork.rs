//! Keeps a `fork` and the calls to an embedded registry apart.
//!
//! SQLite notes its locks in the process's memory. A child that was forked during a write would wait for ever for a
//! lock whose thread it lacks. These are counters, since a mutex could be copied in its locked state just the same.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

const PAUSE: Duration = Duration::from_millis(1);

static CALLS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// No `fork` happens while it lives.
pub(super) struct NoFork(());

impl NoFork {
    pub(super) fn wait() -> Self {
        loop {
            CALLS.fetch_add(1, SeqCst);
            let counted = Self(());
            if FORKS.load(SeqCst) == 0 {
                return counted;
            }
            drop(counted);
            thread::sleep(PAUSE);
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

#[pyfunction]
pub(crate) fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    while CALLS.load(SeqCst) > 0 {
        thread::sleep(PAUSE);
    }
}

#[pyfunction]
pub(crate) fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

#[pyfunction]
pub(crate) fn after_fork_in_child() {
    FORKS.store(0, SeqCst);
    CALLS.store(0, SeqCst);
}
