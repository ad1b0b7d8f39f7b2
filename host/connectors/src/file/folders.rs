//! A new name is durable only once the folder that holds it is synced.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Creates `folder` and those above it, so that they survive a crash.
pub(crate) fn create(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(Path::new(".").join(folder))?;
    let new = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(&folder)?;
    folder.ancestors().skip(1).take(new).try_for_each(sync)
}

pub(crate) fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
