//! Finds the files that a source reads, and puts them in order.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use object_store::ObjectMeta;
use schemaduct_sdk::Error;
use walkdir::WalkDir;

use super::FileFormat;
use super::input::Input;
use super::lake::after_time;
use super::s3::{Bucket, Object, S3Settings, S3Url};
use super::source::{MAX_MERGED, unreadable};

/// About how much is read ahead of the objects of one set together.
const READ_AHEAD_BYTES: usize = 64 << 20;

/// The files that have not been opened yet.
pub(super) struct Listing {
    /// The directory, or the folder of a single file.
    root: PathBuf,
    bucket: Option<Bucket>,
    files: std::vec::IntoIter<Listed>,
    /// How many files each series in a bucket has.
    series: HashMap<PathBuf, usize>,
}

struct Listed {
    /// Within the root.
    path: PathBuf,
    object: Option<Box<ObjectMeta>>,
}

impl Listing {
    pub(super) fn new(path: &Path, s3: &S3Settings) -> Result<Self, Error> {
        let (root, bucket, mut files) = match S3Url::parse(path).transpose().map_err(Error::config)? {
            Some(url) => {
                let (bucket, files) = list_bucket(path, url, s3)?;
                (bucket.to_string().into(), Some(bucket), files)
            }
            None if path.metadata().map_err(|error| unreadable(path, error))?.is_dir() => {
                (path.into(), None, list_folder(path).map_err(|error| unreadable(path, error))?)
            }
            None => {
                warn_of_second(path, second_of_series(path).exists());
                (PathBuf::new(), None, vec![Listed { path: path.into(), object: None }])
            }
        };
        if files.is_empty() {
            tracing::warn!("{} holds no .parquet or .arrow file", path.display());
        }
        files.sort_by_cached_key(|file| {
            let (series, number) = series(&file.path);
            (series, file.path.parent().map(PathBuf::from), number, file.path.clone())
        });
        let mut counts = HashMap::new();
        for file in files.iter().filter(|file| file.object.is_some()) {
            *counts.entry(series(&file.path).0).or_default() += 1;
        }
        Ok(Self { root, bucket, files: files.into_iter(), series: counts })
    }

    pub(super) fn len(&self) -> usize {
        self.files.len()
    }

    /// The first folder of the path of a file that was [opened](Self::open_next), which is its topic if there are several.
    pub(super) fn top_folder<'a>(&self, path: &'a Path) -> Option<&'a OsStr> {
        path.strip_prefix(&self.root).ok()?.parent()?.iter().next()
    }

    /// The next file, and its whole path.
    pub(super) fn open_next(&mut self) -> Option<(PathBuf, io::Result<Input>)> {
        let Listed { path, object } = self.files.next()?;
        let whole = self.root.join(&path);
        let input = match self.bucket.clone().zip(object) {
            Some((bucket, meta)) => {
                let budget = READ_AHEAD_BYTES / self.series[&series(&path).0].min(MAX_MERGED);
                Ok(Input::S3(Object::new(bucket, *meta, budget)))
            }
            None => File::open(&whole).map(|file| Input::Local(file.into())),
        };
        Some((whole, input))
    }
}

fn list_folder(root: &Path) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    // A link that leads nowhere matters only if it has the name of a table.
    let is_dangling = |error: &walkdir::Error| {
        error.path().is_some_and(|path| path.is_symlink() && !path.exists() && !is_table(path.file_name()))
    };
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_table(Some(entry.file_name())) => {
                files.extend(entry.path().strip_prefix(root).map(|path| Listed { path: path.into(), object: None }));
            }
            Err(error) if !is_dangling(&error) => return Err(io::Error::other(error)),
            _ => {}
        }
    }
    Ok(files)
}

fn list_bucket(path: &Path, url: S3Url, settings: &S3Settings) -> Result<(Bucket, Vec<Listed>), Error> {
    let listed = |path: &str, object| Listed { path: path.into(), object: Some(Box::new(object)) };
    let may_be_file = FileFormat::of(path).is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
    if may_be_file {
        let (parent, name) = url.parent();
        let bucket = Bucket::open(parent, settings, false)?;
        // The answer to a HEAD has no reason, which a listing gives.
        if let Some(object) = bucket.head(name).or_else(|error| bucket.check_readable().and(Err(error)))? {
            let second = second_of_series(name.as_ref());
            warn_of_second(path, matches!(bucket.head(&second.to_string_lossy()), Ok(Some(_))));
            return Ok((bucket, vec![listed(name, object)]));
        }
    }
    let bucket = Bucket::open(url, settings, false)?;
    let files = bucket.walk("", |object| {
        let path = bucket.path(object.location.as_ref())?.to_owned();
        // An empty object stands for a folder.
        let is_data = object.size > 0 && is_table(Path::new(&path).file_name());
        (is_data && !Path::new(&path).iter().any(is_hidden)).then(|| listed(&path, object))
    })?;
    if files.is_empty() && may_be_file { Err(unreadable(path, "there is no such object")) } else { Ok((bucket, files)) }
}

fn is_table(name: Option<&OsStr>) -> bool {
    name.is_some_and(|name| !is_hidden(name) && FileFormat::of(name.as_ref()).is_some())
}

/// Names that begin with `.` or `_` are by custom not part of a table, but for a partition's `_COLUMN=VALUE`.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='))
}

/// `t.parquet` and 1 for itself, and `t.parquet` and 10 for `t.10.parquet`. The series of a set spans folders.
fn series(path: &Path) -> (PathBuf, u64) {
    let name = path.file_name().filter(|name| after_time(name.as_encoded_bytes()).is_some());
    let path = name.map_or(path, Path::new);
    let stem = path.with_extension("");
    match stem.extension().and_then(|number| number.to_str()?.parse().ok()) {
        Some(number) => (stem.with_extension(path.extension().unwrap_or_default()), number),
        None => (path.into(), 1),
    }
}

fn second_of_series(path: &Path) -> PathBuf {
    path.with_extension(format!("2.{}", path.extension().unwrap_or_default().display()))
}

fn warn_of_second(path: &Path, exists: bool) {
    if exists {
        tracing::warn!("{} is not read; name the directory to read both files", second_of_series(path).display());
    }
}
