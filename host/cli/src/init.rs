//! `schemaduct init`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use schemaduct_sdk::Error;

use crate::print;

/// These are links to the files under examples/, since a package holds nothing outside its own folder.
const PIPELINE: &str = include_str!("../quickstart/quickstart.yaml");
const DATA: [(&str, &str); 3] = [
    ("quickstart/order.avsc", include_str!("../quickstart/order.avsc")),
    ("quickstart/order.proto", include_str!("../quickstart/order.proto")),
    ("quickstart/orders.jsonl", include_str!("../quickstart/orders.jsonl")),
];

/// Write a pipeline to start from, with its data, and print the command that runs it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct init\n  schemaduct run quickstart.yaml")]
pub(crate) struct Init {
    /// The folder to write into, which is created if need be [default: the current one]
    dir: Option<PathBuf>,
}

impl Init {
    pub(crate) fn execute(self) -> Result<(), Error> {
        let pipeline = PIPELINE.replace("examples/", "");
        let folder = self.dir.as_deref().unwrap_or(Path::new(""));
        let files =
            DATA.into_iter().chain([("quickstart.yaml", &*pipeline)]).map(|(name, text)| (folder.join(name), text));
        let missing: Vec<_> =
            files.filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes())).collect();
        if let Some((path, _)) = missing.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
            let why = format!("{} exists already, so nothing was written; name another folder", path.display());
            return Err(Error::config(why));
        }
        for (path, text) in missing {
            create(&path, text)
                .map_err(|error| Error::failed(format_args!("cannot write {}: {error}", path.display())))?;
            tracing::info!("wrote {}", path.display());
        }
        tracing::info!("run it with:");
        // The paths in a pipeline file start at the working directory.
        let enter = self.dir.map(|dir| {
            let dir = if dir.to_string_lossy().starts_with('-') { Path::new(".").join(dir) } else { dir };
            format!("cd {} && ", shell_words::quote(&dir.to_string_lossy()))
        });
        print([enter.unwrap_or_default() + "schemaduct run quickstart.yaml"])
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
