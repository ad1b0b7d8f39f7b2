//! What the protocol needs of the place where a directory is.

use std::fmt::Display;
use std::io::Write;

use schemaduct_sdk::Error;
use serde::{Deserialize, Serialize};

/// The folder within a directory that has its log and its markers. Query engines pass over names that begin with `_`.
pub(in crate::arrow) const STATE_FOLDER: &str = "_schemaduct";
/// One page of a listing on S3.
pub(in crate::arrow) const SAMPLE_SIZE: usize = 1000;
/// The longest name that file systems take.
pub(in crate::arrow) const MAX_NAME_BYTES: usize = 255;

/// A directory, locally or in a bucket. A `name` is that of a file in its state folder.
///
/// What a call has done survives a crash once it returns, and every later call sees it. A call that takes several
/// items may be interrupted after any of them. Outages are waited out.
pub trait Store: Display + Send {
    /// The names in the state folder. A file that was replaced by one with a greater name, which was created before the
    /// first was removed, is never missed together with it.
    fn list(&self) -> Result<Vec<String>, Error>;

    /// A file's content, unless it is gone.
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error>;

    /// Creates a file with all its content at once, and does nothing if it exists.
    fn create(&self, name: &str, content: &[u8]) -> Result<(), Error>;

    /// Fails if [`create`](Self::create) would replace a file after all.
    fn check_create(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Creates empty files.
    fn touch(&self, names: &[String]) -> Result<(), Error>;

    /// Removes those of the files that exist.
    fn remove(&self, names: &[String]) -> Result<(), Error>;

    /// Creates the empty file that stands for this writer's open set.
    fn mark(&self, name: &str) -> Result<(), Error> {
        self.touch(&[name.into()])
    }

    /// Whether the writer that made a marker has ended, if the store can tell.
    fn is_abandoned(&self, _marker: &str) -> Option<bool> {
        None
    }

    /// Begins a file that no reader sees until it is published at `path`.
    fn stage(&self, path: &str) -> Result<Box<dyn Upload>, Error>;

    /// The files that have been begun, and neither published nor discarded. They are only fit to be discarded.
    fn staged(&self) -> Result<Vec<Staged>, Error>;

    /// Makes each file visible, in one step that also ends its being staged. So no file is ever published twice.
    ///
    /// Gives the paths of those that were neither staged nor visible.
    fn publish(&self, files: &[Staged]) -> Result<Vec<String>, Error>;

    /// Removes those of the files that are still staged.
    fn discard(&self, files: &[Staged]) -> Result<(), Error>;

    /// What tells this directory from others whose files [`staged`](Self::staged) may list too.
    fn scope(&self) -> &str {
        ""
    }

    /// Takes over a directory that has no log, and says whether it has files of version 0.1, which kept none.
    fn adopt(&self) -> Result<bool, Error> {
        Ok(false)
    }

    /// The paths of the first thousand files that a listing of the whole directory gives.
    fn sample(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    /// The time in Unix seconds. No message is lost or repeated if it is wrong.
    fn now(&self) -> u64 {
        jiff::Timestamp::now().as_second().try_into().unwrap_or(0)
    }

    /// Follows the writer's last call.
    fn close(&self) {}
}

/// A file that is being staged.
pub trait Upload: Write + Send {
    /// Makes it durable. There is no file if another writer has discarded it meanwhile.
    fn finish(self: Box<Self>) -> Result<Option<Staged>, Error>;
}

/// What any writer needs in order to publish a file.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Staged {
    /// Its place in the directory, with `/` between folders.
    pub path: String,
    /// On S3, the ID of its multipart upload.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub upload: String,
    /// On S3, the ETags of its parts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
}

/// Refuses a path that could leave the directory, or that readers would pass over.
pub(in crate::arrow) fn check_path(path: &str) -> Result<(), Error> {
    let is_plain = |name: &str| {
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with(['.', '_']) && !name.contains(char::is_control)
    };
    if path.split('/').all(is_plain) {
        return Ok(());
    }
    let rule = "must have 1 to 255 bytes and no control character, and must not begin with `.` or `_`";
    Err(Error::failed(format_args!("{path:?} cannot be a path in a table: each of its names {rule}")))
}
