//! Where a destination's files go: a directory or a single file, on a file system or in a bucket.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemaduct_pipeline::{ConnectorContext, Coverage, OffsetSet};
use schemaduct_sdk::Error;

use super::lake::{Folder, Lake, Staged, Upload};
use super::parallel::{PARALLEL_CALLS, in_parallel};
use super::partition::Partitioning;
use super::s3::{Bucket, S3Url};
use super::single::Single;
use super::{ArrowDestination, FileFormat};
use crate::network::lock;

/// How long after `roll.age` a set may still be committed. S3's lifecycle rules abort no upload in less than a day.
const GRACE: Duration = Duration::from_secs(12 * 3600);
/// Finishing a file up to this size is mostly waiting, so several are finished at once.
const SMALL_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Target {
    kind: Kind,
    extension: &'static str,
    finishing: Arc<Mutex<Finishing>>,
    /// How many files the open set has.
    created: usize,
}

enum Kind {
    Directory(Lake),
    Single(Single),
}

/// A file of the open set, which no reader sees yet.
pub(super) struct NewFile {
    upload: Box<dyn Upload>,
    size: u64,
    finishing: Arc<Mutex<Finishing>>,
}

/// The proof that a file is complete.
pub(super) struct StagedFile(());

/// The open set's complete files.
#[derive(Default)]
struct Finishing {
    waiting: Vec<Box<dyn Upload>>,
    done: Vec<Option<Staged>>,
}

impl Target {
    /// Checks that files can be written, and finishes or removes what killed runs have left.
    pub(super) fn open(
        settings: &ArrowDestination,
        partitioning: &Partitioning,
        context: &ConnectorContext<'_>,
    ) -> Result<Self, Error> {
        let (path, lifetime) = (&settings.path, settings.roll_age.saturating_add(GRACE));
        let kind = match (S3Url::parse(path).transpose().map_err(Error::config)?, is_directory(path)) {
            (None, true) => Kind::Directory(Lake::open(Folder::open(path, context.is_private)?, lifetime)?),
            (None, false) => Kind::Single(Single::local(path, context.is_private)?),
            (Some(url), true) => {
                let bucket = Bucket::open(url, &settings.s3, false)?;
                bucket.check_writable()?;
                Kind::Directory(Lake::open(bucket, lifetime)?)
            }
            (Some(url), false) => {
                Kind::Single(Single::in_bucket(path, Bucket::open(url.parent().0, &settings.s3, true)?)?)
            }
        };
        if let Kind::Directory(lake) = &kind
            && let Some(file) = lake.any_file()?
        {
            let refused = |why| Error::config(format_args!("cannot write {}: {why}", path.display()));
            partitioning.check_matches(&file).map_err(refused)?;
        }
        Ok(Self { kind, extension: settings.file_format().name(), finishing: Arc::default(), created: 0 })
    }

    pub(super) fn is_directory(&self) -> bool {
        matches!(self.kind, Kind::Directory(_))
    }

    /// The open set's ID.
    pub(super) fn set(&mut self) -> &str {
        match &mut self.kind {
            Kind::Directory(lake) => lake.set(),
            Kind::Single(single) => single.set(),
        }
    }

    /// Adds the offsets of a write to the open set. It comes before the write's files are created.
    pub(super) fn cover(&mut self, coverage: &Coverage) {
        if let Kind::Directory(lake) = &mut self.kind
            && !coverage.is_empty()
        {
            coverage.add_to(lake.offsets());
        }
    }

    /// Whether there is something to commit even without a file.
    pub(super) fn has_uncommitted_offsets(&self) -> bool {
        matches!(&self.kind, Kind::Directory(lake) if lake.has_uncommitted_offsets())
    }

    /// A new file of the open set. `folder` is empty, or escaped names with `/` between them.
    pub(super) fn create(&mut self, folder: &str) -> Result<NewFile, Error> {
        let upload = match &mut self.kind {
            Kind::Directory(lake) => lake.create(folder, self.extension)?,
            Kind::Single(single) => single.create()?,
        };
        self.created += 1;
        Ok(NewFile { upload, size: 0, finishing: self.finishing.clone() })
    }

    /// Makes the open set visible, with all that it covers. `files` must be all of its files.
    pub(super) fn commit(&mut self, files: Vec<StagedFile>) -> Result<(), Error> {
        assert_eq!(files.len(), std::mem::take(&mut self.created), "a set is committed with all its files");
        let mut finishing = lock(&self.finishing);
        finishing.finish_waiting()?;
        let files = std::mem::take(&mut finishing.done);
        match &mut self.kind {
            Kind::Directory(lake) => lake.commit(files),
            Kind::Single(single) => single.commit(files),
        }
    }

    /// The offsets that the directory holds now, whoever has written them.
    pub(super) fn held(&mut self) -> Result<OffsetSet, Error> {
        if let Kind::Directory(lake) = &mut self.kind { lake.held().cloned() } else { Ok(OffsetSet::default()) }
    }

    pub(super) fn predates_offsets(&self) -> bool {
        matches!(&self.kind, Kind::Directory(lake) if lake.predates_offsets())
    }

    /// Discards what has not been committed.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        match &mut self.kind {
            Kind::Directory(lake) => lake.close(),
            Kind::Single(single) => single.close(),
        }
    }
}

impl NewFile {
    /// How many bytes have been written.
    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// Has the file synced or uploaded. The failure of a small one is that of a later call, or of the commit.
    pub(super) fn finish(self) -> Result<StagedFile, Error> {
        let mut finishing = lock(&self.finishing);
        finishing.waiting.push(self.upload);
        if self.size > SMALL_FILE_BYTES || finishing.waiting.len() == PARALLEL_CALLS {
            finishing.finish_waiting()?;
        }
        Ok(StagedFile(()))
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.upload.write(bytes).inspect(|&written| self.size += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finishing {
    fn finish_waiting(&mut self) -> Result<(), Error> {
        self.done.extend(in_parallel(std::mem::take(&mut self.waiting), Upload::finish)?);
        Ok(())
    }
}

/// Whether a destination's `path` names a directory. Only a new name with the extension of a table is a single file.
pub(super) fn is_directory(path: &Path) -> bool {
    FileFormat::of(path).is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/") || path.is_dir()
}

pub(super) fn unwritable(path: &Path, why: impl Display) -> Error {
    Error::failed(format_args!("cannot write {}: {why}", path.display()))
}
