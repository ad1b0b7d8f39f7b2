//! Logs that a server is down or silent, and decides how long to wait for it.

use std::pin::pin;
use std::time::{Duration, Instant};

use schemaduct_net::LogThrottle;
use schemaduct_sdk::{Error, ErrorKind};
use tokio::time::timeout;

/// A server that takes longer to answer counts as down.
const SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Outage<'a> {
    /// The connector's ID.
    id: &'a str,
    /// Zero is no limit.
    limit: Duration,
    since: Option<Instant>,
    throttle: LogThrottle,
}

impl<'a> Outage<'a> {
    /// One that has not begun.
    pub(super) fn new(id: &'a str, limit: Duration) -> Self {
        Self { id, limit, since: None, throttle: LogThrottle::default() }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    /// Gives the error back, unless it is worth waiting out.
    pub(super) fn tolerate(&mut self, error: Error) -> Result<(), Error> {
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        if error.kind() != ErrorKind::Transient || (!self.limit.is_zero() && lasted >= self.limit) {
            return Err(error);
        }
        if self.throttle.allow() {
            tracing::warn!("{}: waiting for Postgres: {error}", self.id);
        }
        Ok(())
    }

    /// Waits for `request`. A backend that is frozen, or that waits for a lock, keeps its connection open and says
    /// nothing. The request is not sent again meanwhile, since the backend may still carry it out.
    pub(super) async fn watch<T>(&mut self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let (mut request, sent) = (pin!(request), Instant::now());
        loop {
            match timeout(SILENCE, &mut request).await {
                Ok(outcome) => return outcome,
                Err(_) => self.tolerate(Error::transient(format!("no answer for {} s", sent.elapsed().as_secs())))?,
            }
        }
    }
}
