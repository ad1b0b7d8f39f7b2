//! What a directory and a single file share on a file system: files that are not finished, and their locks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use schemaduct_sdk::Error;

use super::lake::{Staged, Upload};
use super::target::unwritable;

/// A file that is written under another name than it will have.
pub(super) struct LocalUpload {
    file: File,
    place: PathBuf,
    path: String,
}

impl LocalUpload {
    /// A new file at `place`, which is to be published at `path`.
    pub(super) fn create(place: &Path, path: &str, mode: u32) -> io::Result<Self> {
        let file = File::options().write(true).create_new(true).mode(mode).open(place)?;
        Ok(Self { file, place: place.into(), path: path.into() })
    }
}

impl Write for LocalUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for LocalUpload {
    fn finish(self: Box<Self>) -> Result<Option<Staged>, Error> {
        let exists = self.file.sync_all().and_then(|()| self.place.try_exists());
        let exists = exists.map_err(|error| unwritable(&self.place, error))?;
        Ok(exists.then(|| Staged { path: self.path, ..Staged::default() }))
    }
}

/// Has `create` make the file at `path`, and locks it for as long as it is open.
pub(super) fn create_locked(path: &Path, create: impl Fn() -> io::Result<File>) -> io::Result<File> {
    loop {
        let file = create()?;
        // On a file system without locks nothing is taken for abandoned either.
        _ = file.lock();
        // Another run may have started, and removed it, just before the lock.
        if path.try_exists()? {
            return Ok(file);
        }
    }
}

/// Whether no process holds the lock of a file, if that can be told.
pub(super) fn is_unlocked(path: &Path) -> Option<bool> {
    match File::open(path).ok()?.try_lock_shared() {
        Ok(()) => Some(true),
        Err(fs::TryLockError::WouldBlock) => Some(false),
        Err(fs::TryLockError::Error(_)) => None,
    }
}

/// The names in a folder, in order. There are none if it is missing.
pub(super) fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = if_found(fs::read_dir(folder))?.into_iter().flatten();
    let names = entries.filter_map(|entry| entry.map(|entry| entry.file_name().into_string().ok()).transpose());
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
