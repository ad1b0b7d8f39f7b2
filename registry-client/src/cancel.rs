use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::{Event, EventListener};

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
        self.wake();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Completes once [`cancel`](Self::cancel) is called, on any async runtime.
    pub async fn cancelled(&self) {
        loop {
            let listener = self.listen();
            if self.is_cancelled() {
                return;
            }
            listener.await;
        }
    }

    /// Listens for cancellation or a [`wake`](Self::wake), so that one wait can cover both shutdown and its own end.
    pub(crate) fn listen(&self) -> EventListener {
        self.0.event.listen()
    }

    pub(crate) fn wake(&self) {
        self.0.event.notify(usize::MAX);
    }
}

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    event: Event,
}
