//! The log: numbered commits, of which only the last, the head, is kept.
//!
//! Whoever creates the file `N.commit` has made commit N. Once its files are published, a checkpoint replaces it.
//!
//! Since old commits are removed, a writer that has stalled can create `N.commit` a second time. Such a file is never
//! the head, and only the head is ever acted on.

use schemaduct_pipeline::OffsetSet;
use schemaduct_sdk::Error;
use serde::{Deserialize, Serialize};

use super::checkpoint;
use super::set::Marker;
use super::store::{STATE_FOLDER, Staged, Store, check_path};

const VERSION: u32 = 1;
/// Numbers are padded, so that their names sort as they do.
const DIGITS: usize = 12;

/// A commit as it is stored, in JSON.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Commit {
    pub(super) version: u32,
    pub(super) set: String,
    /// In Unix seconds. It never goes back, and no set that had expired by then is committed later.
    pub(super) time: u64,
    pub(super) predates_offsets: bool,
    /// All that the directory holds.
    pub(super) offsets: OffsetSet,
    /// A checkpoint has none.
    pub(super) files: Vec<Staged>,
}

/// What a writer knows of the log. The files of its head have been published.
#[derive(Default)]
pub(super) struct Log {
    /// 0 before the first commit.
    number: u64,
    pub(super) head: Commit,
}

/// The head, as a listing shows it.
#[derive(PartialEq, Eq)]
enum Head {
    None,
    Commit(u64),
    Checkpoint(u64, Vec<u8>),
    /// A part of a checkpoint, and no commit.
    Damaged(u64),
}

impl Log {
    pub(super) fn is_empty(&self) -> bool {
        self.number == 0
    }

    /// Tries to make the commit after the head. Only [`Self::catch_up`] can tell whether that has worked.
    pub(super) fn append(&self, store: &dyn Store, commit: &Commit) -> Result<(), Error> {
        store.create(&commit_name(self.number + 1), &commit.to_json())
    }

    /// Reads the head, and finishes it if its writer has not. Gives the markers of the other sets.
    pub(super) fn catch_up(&mut self, store: &dyn Store) -> Result<Vec<Marker>, Error> {
        let mut names = store.list()?;
        let (number, json, is_finished) = loop {
            let head = Head::of(&names);
            let json = match head {
                Head::None if self.is_empty() => {
                    return Ok(names.iter().filter_map(|name| Marker::parse(name)).collect());
                }
                Head::Checkpoint(number, json) => break (number, json, true),
                Head::Commit(number) => store.read(&commit_name(number))?,
                Head::None | Head::Damaged(_) => None,
            };
            // If it is still the head, it was not removed and created again before it was read.
            names = store.list()?;
            match (Head::of(&names) == head, head, json) {
                (true, Head::Commit(number), Some(json)) => break (number, json, false),
                (true, Head::Damaged(number), _) => {
                    return Err(unusable(store, number, "some of its files are missing"));
                }
                (true, Head::None, _) => return Err(unusable(store, self.number, "it has been removed")),
                _ => {}
            }
        };
        if number < self.number {
            return Err(unusable(store, self.number, "it has been removed, or the store lists files late"));
        }
        let mut head = Commit::parse(&json).map_err(|why| unusable(store, number, why))?;
        if !is_finished {
            let missing = store.publish(&std::mem::take(&mut head.files))?;
            // Once another writer has finished the commit, its files may be compacted away.
            if let Some(path) = missing.first()
                && Head::of(&store.list()?) == Head::Commit(number)
            {
                let advice = "see \"A committed file is missing\" in docs/lake.md";
                return Err(unusable(store, number, format_args!("its file {path} is missing; {advice}")));
            }
            store.touch(&checkpoint::encode(&format!("{number:0DIGITS$}"), &head.to_json()))?;
        }
        let (own, markers): (Vec<_>, _) =
            names.iter().filter_map(|name| Marker::parse(name)).partition(|marker| marker.set.as_str() == head.set);
        let is_replaced =
            |(other, rest): (u64, &str)| other < number || (other == number && !checkpoint::is_part(rest));
        names.retain(|name| split(name).is_some_and(is_replaced));
        names.extend(own.iter().map(ToString::to_string));
        store.remove(&names)?;
        *self = Self { number, head };
        Ok(markers)
    }
}

impl Head {
    fn of(names: &[String]) -> Self {
        let entries = || {
            names
                .iter()
                .filter_map(|name| split(name))
                .filter(|&(_, rest)| rest == "commit" || checkpoint::is_part(rest))
        };
        let Some(number) = entries().map(|(number, _)| number).max() else { return Self::None };
        let own: Vec<_> = entries().filter(|entry| entry.0 == number).map(|entry| entry.1).collect();
        match checkpoint::decode(&own) {
            Some(json) => Self::Checkpoint(number, json),
            None if own.contains(&"commit") => Self::Commit(number),
            None => Self::Damaged(number),
        }
    }
}

impl Commit {
    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has no map")
    }

    fn parse(json: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(json)?;
        if version > VERSION {
            return Err(format!("it has version {version} of the format, which needs a newer schemaduct").into());
        }
        let commit: Self = serde_json::from_slice(json)?;
        commit.files.iter().try_for_each(|file| check_path(&file.path))?;
        Ok(commit)
    }
}

impl Default for Commit {
    fn default() -> Self {
        let (set, offsets, files) = Default::default();
        Self { version: VERSION, set, time: 0, predates_offsets: false, offsets, files }
    }
}

fn commit_name(number: u64) -> String {
    format!("{number:0DIGITS$}.commit")
}

/// The number with which a name begins, and what follows its dot.
fn split(name: &str) -> Option<(u64, &str)> {
    let (number, rest) = name.split_once('.').filter(|(number, _)| number.len() == DIGITS)?;
    Some((number.parse().ok()?, rest))
}

fn unusable(store: &dyn Store, number: u64, why: impl std::fmt::Display) -> Error {
    let what = "which says what messages it holds";
    Error::failed(format_args!("cannot write {store}: commit {number} in {STATE_FOLDER}, {what}, is unusable: {why}"))
}
