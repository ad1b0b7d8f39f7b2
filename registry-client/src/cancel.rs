use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;

/// Ends waits and requests at shutdown. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<State>);

impl Cancel {
    /// A handle that has not been triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every call that waits on a registry, now or later, fail as [`Cancelled`](crate::ErrorKind::Cancelled).
    /// Cached schemas are still served.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::SeqCst);
        self.0.event.notify(usize::MAX);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Completes once [`cancel`](Self::cancel) is called, on any async runtime.
    pub async fn cancelled(&self) {
        let listener = self.0.event.listen();
        if !self.is_cancelled() {
            listener.await;
        }
    }
}

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    event: Event,
}
