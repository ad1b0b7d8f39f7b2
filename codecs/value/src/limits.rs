use crate::{Error, ErrorKind, Result};

/// Bounds on what a codec takes in and gives out. A refusal names the setting that raises the bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of a message, read or written (`limits.message`).
    pub message_bytes: usize,
    /// The size of a decoded message, as JSON text or as a tree (`limits.decoded`).
    pub decoded_bytes: usize,
    /// The depth of records, lists and maps within a value or a schema (`limits.nesting`).
    pub nesting: usize,
    /// The size of a schema's text (`limits.schema`).
    pub schema_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        // One byte of a string or a list of booleans prints as at most six.
        Self { message_bytes: 64 << 20, decoded_bytes: 6 * (64 << 20), nesting: 100, schema_bytes: 8 << 20 }
    }
}

impl Limits {
    pub(crate) const NONE: Self =
        Self { message_bytes: usize::MAX, decoded_bytes: usize::MAX, nesting: usize::MAX, schema_bytes: usize::MAX };

    /// Refuses a message of more than [`Self::message_bytes`].
    #[inline]
    pub fn check_message(&self, bytes: usize) -> Result<()> {
        check(bytes, self.message_bytes, "the message's size in bytes", "message")
    }

    /// Refuses decoded output of more than [`Self::decoded_bytes`].
    #[inline]
    pub fn check_decoded(&self, bytes: usize) -> Result<()> {
        check(bytes, self.decoded_bytes, "the decoded size in bytes", "decoded")
    }

    /// Refuses a container at a depth beyond [`Self::nesting`]. The outermost one has depth 1.
    #[inline]
    pub fn check_nesting(&self, depth: usize) -> Result<()> {
        check(depth, self.nesting, "the nesting depth", "nesting")
    }

    /// Refuses schema text of more than [`Self::schema_bytes`].
    pub fn check_schema(&self, bytes: usize) -> Result<()> {
        check(bytes, self.schema_bytes, "the schema's size in bytes", "schema")
    }
}

#[inline]
fn check(actual: usize, limit: usize, what: &str, setting: &str) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn refuse(limit: usize, what: &str, setting: &str) -> Error {
        Error::new(ErrorKind::Limit, format_args!("{what} is over the limit of {limit} (limits.{setting})"))
    }
    if actual > limit { Err(refuse(limit, what, setting)) } else { Ok(()) }
}
