use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use schemaduct_net::{Backoff, LogThrottle};

use crate::{Cancel, Config, Error, ErrorKind, Result, SchemaSource};

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Jitter adds up to as much again.
const LONGEST_DELAY: Duration = Duration::from_millis(2500);

/// Retries the calls to a source while it has an outage.
///
/// Each attempt has a thread of its own, so that a source that is blocked cannot delay the deadline or cancellation.
/// An embedded registry is called directly: it answers in less time than a thread takes to start, and bounds its waits.
pub(super) struct Retrier {
    source: Arc<dyn SchemaSource>,
    location: String,
    is_embedded: bool,
    timeout: Option<Duration>,
    cancel: Cancel,
}

impl Retrier {
    pub(super) fn new(source: Arc<dyn SchemaSource>, config: &Config, cancel: &Cancel) -> Self {
        let is_embedded = config.embedded().is_some();
        Self { source, location: config.location(), is_embedded, timeout: config.timeout, cancel: cancel.clone() }
    }

    pub(super) fn source(&self) -> &dyn SchemaSource {
        &*self.source
    }

    pub(super) fn location(&self) -> &str {
        &self.location
    }

    pub(super) fn call<T: Send + 'static>(
        &self,
        request: impl Fn(&dyn SchemaSource) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let started = Instant::now();
        let deadline = self.timeout.and_then(|timeout| started.checked_add(timeout));
        let mut backoff = Backoff::new(FIRST_DELAY, LONGEST_DELAY).with_jitter();
        let (mut last_failure, mut throttle) = (None, LogThrottle::default());
        loop {
            let failure = match self.attempt(deadline, request.clone()) {
                None => break,
                Some(Err(error)) if error.kind() == ErrorKind::Outage => error,
                Some(answer) => {
                    if last_failure.is_some() && answer.as_ref().err().is_none_or(Error::fails_record) {
                        let waited = started.elapsed();
                        tracing::info!("the schema registry at {} is back after {waited:.1?}", self.location);
                    }
                    return answer;
                }
            };
            if throttle.allow() {
                tracing::warn!("the schema registry is unavailable; waiting and retrying: {failure}");
            }
            let resume =
                Instant::now().checked_add(backoff.next_delay().max(failure.retry_after().unwrap_or_default()));
            last_failure = Some(failure);
            self.wait(resume.into_iter().chain(deadline).min(), || None::<()>);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        Err(self.give_up(last_failure))
    }

    /// Runs `job` in the background, and wakes every [`wait`](Self::wait) when it is done.
    pub(super) fn spawn(&self, job: impl FnOnce(&dyn SchemaSource) + Send + 'static) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(self.give_up(None));
        }
        let (source, cancel) = (self.source.clone(), self.cancel.clone());
        let thread = thread::Builder::new().name("registry-call".to_owned()).spawn(move || {
            job(&*source);
            cancel.wake();
        });
        thread.map(drop).map_err(|error| Error::new(ErrorKind::Outage, format!("cannot start a thread: {error}")))
    }

    /// Blocks until `ready` gives a value; `None` at the deadline or on cancellation.
    pub(super) fn wait<T>(&self, deadline: Option<Instant>, ready: impl Fn() -> Option<T>) -> Option<T> {
        self.cancel.wait_for(deadline, ready)
    }

    fn attempt<T: Send + 'static>(
        &self,
        deadline: Option<Instant>,
        request: impl FnOnce(&dyn SchemaSource) -> Result<T> + Send + 'static,
    ) -> Option<Result<T>> {
        if self.is_embedded {
            return (!self.cancel.is_cancelled()).then(|| request(&*self.source));
        }
        let (sender, receiver) = mpsc::channel();
        let job =
            move |source: &dyn SchemaSource| drop(sender.send(catch_unwind(AssertUnwindSafe(|| request(source)))));
        if let Err(error) = self.spawn(job) {
            return Some(Err(error));
        }
        let outcome = self.wait(deadline, || receiver.try_recv().ok())?;
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn give_up(&self, last_failure: Option<Error>) -> Error {
        let location = &self.location;
        let Some(timeout) = self.timeout.filter(|_| !self.cancel.is_cancelled()) else {
            return Error::new(
                ErrorKind::Cancelled,
                format!("cancelled the call to the schema registry at {location}"),
            );
        };
        let cause = last_failure.unwrap_or_else(|| Error::new(ErrorKind::Outage, format!("{location} did not answer")));
        cause.context(format_args!("the schema registry is still unavailable after {timeout:?} (registry.timeout)"))
    }
}
