//! A directory of table files, to which any number of writers add sets of files, with each Kafka message only once.
//!
//! A writer stages files where no reader sees them, and then appends a commit to the directory's log. The commit names
//! the files, and all the offsets that the directory holds with them. Only a file that a commit names is ever
//! published, and no commit is made of offsets that are held already. `docs/lake.md` has the whole argument.

mod checkpoint;
mod folder;
mod log;
mod set;
mod store;

use std::collections::HashSet;
use std::time::Duration;

pub use folder::Folder;
use schemaduct_pipeline::OffsetSet;
use schemaduct_sdk::Error;
pub use store::{Staged, Store, Upload};

use self::log::{Commit, Log};
pub(super) use self::set::after_time;
use self::set::{Marker, SetId};
pub(super) use self::store::{MAX_NAME_BYTES, SAMPLE_SIZE, STATE_FOLDER, check_path};

/// A writer of a directory. After an error it can only be closed.
pub struct Lake {
    store: Box<dyn Store>,
    log: Log,
    /// How long after its start a set may still be committed.
    lifetime: Duration,
    /// Whether sets are committed in the log. Without offsets there is nothing to agree on, so they are just published.
    is_logged: bool,
    set: Option<OpenSet>,
}

/// What has been written since the last commit.
struct OpenSet {
    id: SetId,
    /// In Unix seconds.
    expires: u64,
    offsets: OffsetSet,
    /// There is none until the first file.
    marker: Option<Marker>,
    files: usize,
}

impl Lake {
    /// Finishes what other writers have committed, and removes what they have abandoned.
    pub fn open(store: impl Store + 'static, lifetime: Duration) -> Result<Self, Error> {
        let mut lake = Self { store: Box::new(store), log: Log::default(), lifetime, is_logged: false, set: None };
        lake.sweep()?;
        if lake.log.is_empty() {
            lake.log.head.predates_offsets = lake.store.adopt()?;
        }
        Ok(lake)
    }

    /// The offsets that the directory holds now. A writer first asks for them before a set begins that covers any.
    pub fn held(&mut self) -> Result<&OffsetSet, Error> {
        if !self.is_logged {
            assert!(
                self.set.as_ref().is_none_or(|set| set.files == 0),
                "a set is committed before offsets are asked for"
            );
            self.store.check_create()?;
            self.is_logged = true;
        }
        self.log.catch_up(&*self.store)?;
        Ok(&self.log.head.offsets)
    }

    /// Whether the directory had files before it had a log, whose offsets it therefore does not know.
    pub fn predates_offsets(&self) -> bool {
        self.log.head.predates_offsets
    }

    /// The path of a file that some writer has published, if one is soon found.
    pub fn any_file(&self) -> Result<Option<String>, Error> {
        let has_time = |path: &str| path.rsplit('/').next().is_some_and(|name| after_time(name.as_bytes()).is_some());
        Ok(self.store.sample()?.into_iter().find(|path| check_path(path).is_ok() && has_time(path)))
    }

    /// The open set's ID, with which the names of its files begin.
    pub fn set(&mut self) -> &str {
        self.open_set().id.as_str()
    }

    /// The offsets that the open set covers. Those of a row are added before it is written.
    pub fn offsets(&mut self) -> &mut OffsetSet {
        assert!(self.is_logged, "a source asks what is held before it reads");
        &mut self.open_set().offsets
    }

    /// Whether the open set covers any offsets.
    pub fn has_uncommitted_offsets(&self) -> bool {
        self.set.as_ref().is_some_and(|set| !set.offsets.is_empty())
    }

    /// A new file of the open set, in `folder`, which may be empty.
    pub fn create(&mut self, folder: &str, extension: &str) -> Result<Box<dyn Upload>, Error> {
        let (is_logged, set) = (self.is_logged, self.open_set());
        set.files += 1;
        let name = set.id.file_name(set.files, extension);
        let path = if folder.is_empty() { name } else { format!("{folder}/{name}") };
        check_path(&path)?;
        if set.marker.is_none() {
            let marker =
                set.marker.insert(Marker::new(set.id.clone(), set.expires, is_logged, &set.offsets)).to_string();
            self.store.mark(&marker)?;
        }
        self.store.stage(&path)
    }

    /// Makes the open set visible. `files` are what all its uploads have [finished](Upload::finish) as.
    ///
    /// A [conflict](Error::conflict) says that the directory has some of the set's offsets already. It may have them
    /// from this very set, if another writer has finished the commit.
    pub fn commit(&mut self, files: Vec<Option<Staged>>) -> Result<(), Error> {
        // Once it is taken, `close` will not discard a set whose commit may have been made.
        let Some(set) = self.set.take() else { return Ok(()) };
        let files: Vec<_> = files.into_iter().flatten().collect();
        let is_whole = files.len() == set.files;
        if !self.is_logged {
            let is_published = is_whole && self.store.publish(&files)?.is_empty();
            if !is_published {
                let why = "files were removed before they were published, so their records are not acknowledged";
                return Err(Error::transient(format_args!("cannot write {}: {why}", self.store)));
            }
            return self.store.remove(&Vec::from_iter(set.marker.map(|marker| marker.to_string())));
        }
        loop {
            let markers = self.log.catch_up(&*self.store)?;
            let head = &self.log.head;
            if head.set == set.id.as_str() {
                return if markers.iter().any(|marker| self.is_dead(marker)) { self.sweep() } else { Ok(()) };
            }
            let time = head.time.max(self.store.now());
            let why = if head.offsets.overlaps(&set.offsets) {
                "another writer has committed some of the same messages"
            } else if set.expires < time || !is_whole {
                "its unfinished files were taken for abandoned"
            } else {
                let mut offsets = head.offsets.clone();
                offsets.add(&set.offsets);
                let commit = Commit { set: set.id.to_string(), time, offsets, files: files.clone(), ..*head };
                self.log.append(&*self.store, &commit)?;
                continue;
            };
            self.store.discard(&files)?;
            self.store.remove(&Vec::from_iter(set.marker.map(|marker| marker.to_string())))?;
            return Err(Error::conflict(format_args!("{}: {why}", self.store)));
        }
    }

    /// Discards what has not been committed.
    pub fn close(&mut self) -> Result<(), Error> {
        if let Some(marker) = self.set.take().and_then(|set| set.marker) {
            self.store.remove(&[marker.to_string()])?;
        }
        self.sweep()?;
        self.store.close();
        Ok(())
    }

    fn open_set(&mut self) -> &mut OpenSet {
        self.set.get_or_insert_with(|| OpenSet {
            id: SetId::new(self.store.scope()),
            expires: self.store.now().max(self.log.head.time).saturating_add(self.lifetime.as_secs()),
            offsets: OffsetSet::default(),
            marker: None,
            files: 0,
        })
    }

    /// Discards the staged files of all sets that can no longer be committed.
    fn sweep(&mut self) -> Result<(), Error> {
        // A marker is made before the first file. So files are listed first, and one without a marker has lost it.
        let mut staged = self.store.staged()?;
        let markers = self.log.catch_up(&*self.store)?;
        let (dead, live): (Vec<_>, Vec<_>) = markers.iter().partition(|marker| self.is_dead(marker));
        let live: HashSet<_> = live.iter().map(|marker| &marker.set).collect();
        staged.retain(|file| SetId::of_file(&file.path, self.store.scope()).is_some_and(|set| !live.contains(&set)));
        self.store.discard(&staged)?;
        self.store.remove(&dead.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    /// Whether no commit after the head can name the marker's set. All up to the head have been published.
    fn is_dead(&self, marker: &Marker) -> bool {
        let head = &self.log.head;
        if marker.is_logged {
            marker.expires < head.time || marker.witness.as_ref().is_some_and(|witness| witness.is_in(&head.offsets))
        } else {
            // If its writer lives after all, that fails to publish, and acknowledges nothing.
            self.store.is_abandoned(&marker.to_string()).unwrap_or(marker.expires < self.store.now())
        }
    }
}
