//! A directory on a file system. A file is staged in `_schemaduct/staged`, and published by renaming it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use schemaduct_sdk::Error;
use walkdir::{DirEntry, WalkDir};

use super::set::after_time;
use super::store::{SAMPLE_SIZE, STATE_FOLDER, Staged, Store, Upload};
use crate::arrow::local::{LocalUpload, create_locked, if_found, is_unlocked, names};
use crate::arrow::single::remove_abandoned;
use crate::arrow::target::unwritable;
use crate::file::{creation_mode, folders};

/// With it, the name of a staged file matches no `*.parquet`.
const STAGED_SUFFIX: &str = ".staged";

/// A [`Store`] on a file system.
pub struct Folder {
    root: PathBuf,
    state: PathBuf,
    staged: PathBuf,
    /// The permissions of new files.
    mode: u32,
    /// The latest marker, whose lock tells others that this process lives.
    marker: Cell<Option<File>>,
}

impl Folder {
    /// Creates `root` if it is missing. Only their owner may read the files of a private directory.
    pub fn open(root: &Path, is_private: bool) -> Result<Self, Error> {
        let writable = || Ok(rustix::fs::access(root, rustix::fs::Access::WRITE_OK)?);
        folders::create(root).and_then(|()| writable()).map_err(|error| unwritable(root, error))?;
        let (state, mode) = (root.join(STATE_FOLDER), creation_mode(is_private));
        Ok(Self { root: root.into(), staged: state.join("staged"), state, mode, marker: Cell::default() })
    }

    fn create_empty(&self, name: &str) -> io::Result<File> {
        within(&self.state, || File::options().append(true).create(true).mode(self.mode).open(self.state.join(name)))
    }

    fn staged_place(&self, path: &str) -> PathBuf {
        self.staged.join(format!("{}{STAGED_SUFFIX}", path.rsplit('/').next().unwrap_or(path)))
    }

    /// Runs `work` on the state folder.
    fn in_state<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, Error> {
        work().map_err(|error| unwritable(&self.state, error))
    }
}

impl Store for Folder {
    fn list(&self) -> Result<Vec<String>, Error> {
        // A folder is read in no order, so a listing counts only if nothing has changed under it.
        self.in_state(|| {
            let mut earlier = names(&self.state)?;
            loop {
                let later = names(&self.state)?;
                if later == earlier {
                    return Ok(later);
                }
                earlier = later;
            }
        })
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        // Its writer may not have synced it yet, and nothing may be done on the word of a file that can still be lost.
        self.in_state(|| if_found(fs::read(self.state.join(name)).and_then(|read| sync(&self.state).map(|()| read))))
    }

    fn create(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.in_state(|| {
            let (mut builder, prefix) = (tempfile::Builder::new(), format!("{name}."));
            builder.prefix(&prefix).permissions(Permissions::from_mode(self.mode));
            let mut file = within(&self.state, || builder.tempfile_in(&self.state))?;
            file.write_all(content)?;
            file.as_file().sync_all()?;
            // What a commit names must be durable before it is.
            [&self.staged, &self.state, &self.root].into_iter().try_for_each(|folder| sync(folder))?;
            match file.persist_noclobber(self.state.join(name)).map_err(|refused| refused.error) {
                // Whoever has made that commit also removes the attempts at it.
                Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(()),
                created => created.and_then(|_| sync(&self.state)),
            }
        })
    }

    fn touch(&self, names: &[String]) -> Result<(), Error> {
        self.in_state(|| names.iter().try_for_each(|name| self.create_empty(name).map(drop)))?;
        self.in_state(|| sync(&self.state))
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        if names.is_empty() {
            return Ok(());
        }
        // What replaces them may be another writer's, and not synced yet.
        self.in_state(|| sync(&self.state))?;
        self.in_state(|| names.iter().try_for_each(|name| if_found(fs::remove_file(self.state.join(name))).map(drop)))
    }

    fn mark(&self, name: &str) -> Result<(), Error> {
        let marker = self.in_state(|| create_locked(&self.state.join(name), || self.create_empty(name)))?;
        self.marker.set(Some(marker));
        Ok(())
    }

    fn is_abandoned(&self, marker: &str) -> Option<bool> {
        is_unlocked(&self.state.join(marker))
    }

    fn stage(&self, path: &str) -> Result<Box<dyn Upload>, Error> {
        let place = self.staged_place(path);
        let upload = within(&self.staged, || LocalUpload::create(&place, path, self.mode));
        Ok(Box::new(upload.map_err(|error| unwritable(&place, error))?))
    }

    fn staged(&self) -> Result<Vec<Staged>, Error> {
        let file = |name: &String| Some(Staged { path: name.strip_suffix(STAGED_SUFFIX)?.into(), ..Staged::default() });
        Ok(self.in_state(|| names(&self.staged))?.iter().filter_map(file).collect())
    }

    fn publish(&self, files: &[Staged]) -> Result<Vec<String>, Error> {
        let (mut changed, mut missing) = (BTreeSet::new(), Vec::new());
        for Staged { path, .. } in files {
            let (from, to) = (self.staged_place(path), self.root.join(path));
            let folders = Path::new(path).ancestors().skip(1).map(|folder| self.root.join(folder));
            let rename = || loop {
                match fs::rename(&from, &to) {
                    Err(error) if error.kind() != ErrorKind::NotFound => break Err(error),
                    Err(_) if from.try_exists()? => fs::create_dir_all(to.with_file_name(""))?,
                    Err(_) => break to.try_exists(),
                    Ok(()) => break Ok(true),
                }
            };
            if !rename().map_err(|error| unwritable(&to, error))? {
                missing.push(path.clone());
            }
            // This is so even if another writer has renamed it, since that one may not have synced them yet.
            changed.extend(folders.chain([self.staged.clone()]));
        }
        changed.iter().try_for_each(|folder| sync(folder).map_err(|error| unwritable(folder, error)))?;
        Ok(missing)
    }

    fn discard(&self, files: &[Staged]) -> Result<(), Error> {
        let remove = |file: &Staged| if_found(fs::remove_file(self.staged_place(&file.path))).map(drop);
        self.in_state(|| files.iter().try_for_each(remove))
    }

    fn sample(&self) -> Result<Vec<String>, Error> {
        // What cannot be listed is not a part of the table.
        let files = WalkDir::new(&self.root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let path = |file: DirEntry| Some(file.path().strip_prefix(&self.root).ok()?.to_str()?.into());
        Ok(files.take(SAMPLE_SIZE).filter_map(path).collect())
    }

    fn adopt(&self) -> Result<bool, Error> {
        let names = remove_abandoned(&self.root).map_err(|error| unwritable(&self.root, error))?;
        Ok(names.iter().any(|name| after_time(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"."))))
    }

    /// A directory that has never had a message from Kafka is left with nothing but its table.
    fn close(&self) {
        _ = fs::remove_dir(&self.staged);
        _ = fs::remove_dir(&self.state);
    }
}

impl Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.display().fmt(f)
    }
}

/// Has `create` make a file in `folder`, which is made first if it is missing. A writer that closes may remove it again.
fn within<T>(folder: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..8 {
        if let Some(created) = if_found(create())? {
            return Ok(created);
        }
        if_found(fs::create_dir_all(folder))?;
    }
    create()
}

fn sync(folder: &Path) -> io::Result<()> {
    if_found(folders::sync(folder)).map(drop)
}
