//! A destination that is one file, `NAME.parquet`. Rows that it cannot hold go to `NAME.2.parquet` and so on.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use schemaduct_sdk::Error;
use tempfile::TempPath;

use super::lake::{Staged, Store, Upload};
use super::local::{LocalUpload, create_locked, is_unlocked, names};
use super::s3::Bucket;
use super::target::unwritable;
use crate::file::{creation_mode, folders};

/// Query engines pass over names that begin with a dot.
const HIDDEN_PREFIX: &str = ".schemaduct-";
const HIDDEN_SUFFIX: &str = ".unfinished";

pub(super) struct Single {
    /// The file that was asked for.
    path: PathBuf,
    /// How many names have been used.
    names: usize,
    set: String,
    place: Place,
}

enum Place {
    /// Files are written under hidden names, and get their own when they are committed.
    Local {
        folder: PathBuf,
        mode: u32,
        /// The open set's files, which are removed when they are dropped.
        hidden: Vec<TempPath>,
        /// An empty file, whose lock tells others that those are not abandoned.
        lock: Option<(TempPath, File)>,
    },
    /// An upload has its name from the start. The bucket's prefix is the file's folder.
    S3 { bucket: Bucket, uploads: Vec<String> },
}

impl Single {
    /// Makes the folder, and removes what killed runs have left in it.
    pub(super) fn local(path: &Path, is_private: bool) -> Result<Self, Error> {
        if path.symlink_metadata().is_ok() {
            return Err(exists(path));
        }
        let folder = Path::new(".").join(path.with_file_name(""));
        folders::create(&folder).and_then(|()| remove_abandoned(&folder)).map_err(|error| unwritable(path, error))?;
        Ok(Self::new(path, Place::Local { folder, mode: creation_mode(is_private), hidden: Vec::new(), lock: None }))
    }

    pub(super) fn in_bucket(path: &Path, bucket: Bucket) -> Result<Self, Error> {
        bucket.check_readable()?;
        if bucket.head(&file_name(path))?.is_some() {
            return Err(exists(path));
        }
        Ok(Self::new(path, Place::S3 { bucket, uploads: Vec::new() }))
    }

    fn new(path: &Path, place: Place) -> Self {
        Self { path: path.into(), names: 0, set: new_set(), place }
    }

    pub(super) fn set(&self) -> &str {
        &self.set
    }

    pub(super) fn create(&mut self) -> Result<Box<dyn Upload>, Error> {
        match &mut self.place {
            Place::Local { folder, mode, hidden, lock } => {
                let mut create = || {
                    if lock.is_none() {
                        let path = folder.join(format!("{HIDDEN_PREFIX}{}{HIDDEN_SUFFIX}", self.set));
                        let file = create_locked(&path, || File::create(&path))?;
                        *lock = Some((TempPath::try_from_path(path)?, file));
                    }
                    let place = folder.join(format!("{HIDDEN_PREFIX}{}.{}{HIDDEN_SUFFIX}", self.set, hidden.len()));
                    let upload = LocalUpload::create(&place, "", *mode)?;
                    hidden.push(TempPath::try_from_path(place)?);
                    io::Result::Ok(upload)
                };
                Ok(Box::new(create().map_err(|error| unwritable(&self.path, error))?))
            }
            Place::S3 { bucket, uploads } => loop {
                let path = next_name(&self.path, &mut self.names);
                if bucket.head(&file_name(&path))?.is_none() {
                    warn_if_other(&self.path, &path);
                    uploads.push(file_name(&path));
                    return bucket.stage(&file_name(&path));
                }
            },
        }
    }

    pub(super) fn commit(&mut self, files: Vec<Option<Staged>>) -> Result<(), Error> {
        let removed = || unwritable(&self.path, "it was removed before it was complete");
        let files: Vec<_> = files.into_iter().collect::<Option<_>>().ok_or_else(removed)?;
        if files.is_empty() {
            return Ok(());
        }
        self.set = new_set();
        match &mut self.place {
            Place::Local { folder, hidden, lock, .. } => {
                for mut file in hidden.drain(..) {
                    loop {
                        let path = next_name(&self.path, &mut self.names);
                        match file.persist_noclobber(&path) {
                            Ok(()) => break warn_if_other(&self.path, &path),
                            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => file = refused.path,
                            Err(refused) => return Err(unwritable(&path, refused.error)),
                        }
                    }
                }
                *lock = None;
                folders::sync(folder).map_err(|error| unwritable(&self.path, error))
            }
            Place::S3 { bucket, .. } => bucket.publish(&files)?.is_empty().then_some(()).ok_or_else(removed),
        }
    }

    /// Discards what has not been committed, and what killed runs have uploaded under the same names.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        match &mut self.place {
            Place::Local { hidden, lock, .. } => (*hidden, *lock) = Default::default(),
            Place::S3 { uploads, .. } if uploads.is_empty() => {}
            Place::S3 { bucket, uploads } => {
                let mut staged = bucket.staged()?;
                staged.retain(|file| uploads.contains(&file.path));
                bucket.discard(&staged)?;
            }
        }
        Ok(())
    }
}

/// Removes the hidden files of runs that were killed, and gives the names that were in the folder.
///
/// The records in such a file were never acknowledged. One that cannot be removed does no harm.
pub(super) fn remove_abandoned(folder: &Path) -> io::Result<Vec<String>> {
    let names = names(folder)?;
    for name in &names {
        let Some(middle) = name.strip_prefix(HIDDEN_PREFIX).and_then(|name| name.strip_suffix(HIDDEN_SUFFIX)) else {
            continue;
        };
        let set = middle.split('.').next().unwrap_or(middle);
        let lock = folder.join(format!("{HIDDEN_PREFIX}{set}{HIDDEN_SUFFIX}"));
        if is_unlocked(&lock).unwrap_or_else(|| !lock.exists()) {
            _ = fs::remove_file(folder.join(name));
        }
    }
    Ok(names)
}

/// The name after the `used` ones of the series that begins with `first`.
fn next_name(first: &Path, used: &mut usize) -> PathBuf {
    *used += 1;
    let extension = first.extension().unwrap_or_default().to_ascii_lowercase();
    if *used == 1 { first.into() } else { first.with_extension(format!("{used}.{}", extension.display())) }
}

fn warn_if_other(asked: &Path, path: &Path) {
    if asked != path {
        tracing::warn!("{} is taken, so further rows are in {}", asked.display(), path.display());
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn new_set() -> String {
    format!("{:016x}", RandomState::new().hash_one(jiff::Timestamp::now()))
}

fn exists(path: &Path) -> Error {
    Error::config(format_args!("{} exists, and is never overwritten; remove it, or name a directory", path.display()))
}
