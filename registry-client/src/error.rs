use std::fmt::Display;
use std::time::Duration;

/// The result of reading a frame or asking for a schema.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure whose [`kind`](Self::kind) says what to do. Its text is complete, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

/// What a caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The registry cannot answer now. Try again later; no record is to blame.
    Outage,
    /// The URL, credentials, certificates or limits are wrong. Stop; trying again will not help.
    Setup,
    /// The registry has no such ID, subject or version.
    NotFound,
    /// The bytes are not a frame, or name a schema of another format.
    BadRecord,
    /// A schema or subject name is invalid, or the schema is incompatible with its subject.
    Rejected,
    /// The host is shutting down.
    Cancelled,
}

impl Error {
    /// An error that prints as `message`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), retry_after: None }))
    }

    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether only the record that led here has failed. Otherwise the call has, and nothing may be dead-lettered.
    pub fn fails_record(&self) -> bool {
        matches!(self.kind(), ErrorKind::NotFound | ErrorKind::BadRecord | ErrorKind::Rejected)
    }

    /// How long the registry asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Sets [`retry_after`](Self::retry_after).
    #[cfg(feature = "rest")]
    pub(crate) fn with_retry_after(mut self, delay: Option<Duration>) -> Self {
        self.0.retry_after = delay;
        self
    }

    /// Puts what was being done in front of the message.
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }
}

impl From<schemaduct_net::Error> for Error {
    fn from(error: schemaduct_net::Error) -> Self {
        let kind = match error.kind {
            schemaduct_net::ErrorKind::Outage => ErrorKind::Outage,
            schemaduct_net::ErrorKind::Setup => ErrorKind::Setup,
            schemaduct_net::ErrorKind::Cancelled => ErrorKind::Cancelled,
        };
        Self(Box::new(Details { kind, message: error.message, retry_after: error.retry_after }))
    }
}

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

#[cfg(feature = "rest")]
pub(crate) fn setup(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Setup, message)
}

pub(crate) fn rejected(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Rejected, message)
}

/// Turns "not found" into `None`.
#[cfg(feature = "rest")]
pub(crate) fn found<T>(answer: Result<T>) -> Result<Option<T>> {
    answer.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// The answer to a call that the work can do without, or `None` if it was refused.
#[cfg(feature = "rest")]
pub(crate) fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if matches!(error.kind(), ErrorKind::Outage | ErrorKind::Cancelled) => Err(error),
        answer => Ok(answer.ok()),
    }
}
