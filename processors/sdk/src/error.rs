//! The two ways in which a plugin fails: one record, or the whole call.

use std::fmt::Display;

use schemaduct_registry_client as registry;

use crate::Field;

/// A failure of a whole call. It stops the pipeline, and no record is dead-lettered for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// What an [`Error`] means to its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The configuration cannot work. The command line exits with 2.
    Config,
    /// The work failed. The command line exits with 1.
    Failed,
    /// The work failed for a reason that may pass, such as a lost connection. A pipeline that can resume restarts.
    Transient,
    /// Another writer has stored offsets that a destination was about to commit, so it has dropped what was not
    /// durable. That is no failure: the pipeline goes on from what the destination holds.
    Conflict,
    /// The work was called off, by a signal or by the reader of the output going away.
    Cancelled,
}

/// Why one row could not be handled.
#[derive(Debug, PartialEq, Eq)]
pub enum RowError {
    /// The record is bad. It is marked as failed, and the other rows go on.
    Record(Box<str>),
    /// The fault is not the record's, such as an outage or a wrong setup.
    Call(Error),
}

impl Error {
    /// An error of kind [`ErrorKind::Config`].
    pub fn config(message: impl Display) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// An error of kind [`ErrorKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// An error of kind [`ErrorKind::Transient`].
    pub fn transient(message: impl Display) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    /// An error of kind [`ErrorKind::Conflict`].
    pub fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    /// An error of kind [`ErrorKind::Cancelled`].
    pub fn cancelled(message: impl Display) -> Self {
        Self::new(ErrorKind::Cancelled, message)
    }

    /// What the error means to its caller.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error, with `place` in front of its message, unless that is empty.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        let place = place.to_string();
        if place.is_empty() { self } else { Self::new(self.kind, format_args!("{place}: {}", self.message)) }
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }
}

impl RowError {
    /// Fails the record. The host adds the processor and the record's position to `message`.
    #[cold]
    pub fn record(message: impl Display) -> Self {
        Self::Record(message.to_string().into())
    }

    /// Fails a record that lacks `field`.
    #[cold]
    pub fn missing(field: &Field) -> Self {
        Self::record(format_args!("the record has no {field}"))
    }
}

impl From<Error> for RowError {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl From<registry::Error> for Error {
    fn from(error: registry::Error) -> Self {
        if error.kind() == registry::ErrorKind::Cancelled { Self::cancelled(error) } else { Self::failed(error) }
    }
}

/// Only a bad record fails its row. An outage or a wrong setup fails the call.
impl From<registry::Error> for RowError {
    fn from(error: registry::Error) -> Self {
        if error.fails_record() { Self::record(error) } else { Self::Call(error.into()) }
    }
}
