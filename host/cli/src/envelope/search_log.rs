//! What a search says on standard error: which messages it could not search, and why it may have found none.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indicatif::HumanCount;
use schemaduct_sdk::{Data, Row};
use schemaduct_value::{Datum, Paths};

use crate::escape::escaped;
use crate::reading::Place;

/// Each worker has a clone, which takes the lock only for what is new to it, and for a message that is left out.
#[derive(Clone)]
pub(crate) struct SearchLog {
    /// The paths that the query reads.
    paths: Arc<[Vec<String>]>,
    /// The indexes of those that this worker has found in no message yet.
    unseen: Vec<usize>,
    has_missed: bool,
    has_matched: bool,
    totals: Arc<Mutex<Totals>>,
}

#[derive(Default)]
struct Totals {
    has_missed: bool,
    has_matched: bool,
    /// For each path, what some message has there.
    examples: Vec<Option<String>>,
    failed: u64,
    /// How many messages lacked a field that the query needed, and the first such field.
    lacking: Option<(u64, String)>,
}

impl SearchLog {
    pub(super) fn new(paths: &Paths) -> Self {
        let paths = leaves(paths);
        let totals = Mutex::new(Totals { examples: vec![None; paths.len()], ..Totals::default() }).into();
        Self { unseen: (0..paths.len()).collect(), paths: paths.into(), has_missed: false, has_matched: false, totals }
    }

    #[inline]
    pub(super) fn note_match(&mut self) {
        if !self.has_matched {
            self.has_matched = true;
            lock(&self.totals).has_matched = true;
        }
    }

    #[inline]
    pub(super) fn note_miss(&mut self, row: Row<'_>, envelope: Datum<'_>) {
        if !self.has_matched && (!self.has_missed || !self.unseen.is_empty()) {
            self.look_for_examples(row, envelope);
        }
    }

    /// The query has failed. On a tombstone or another kind of record that is to be expected, and is counted apart.
    #[cold]
    pub(super) fn note_query_error(&mut self, row: Row<'_>, envelope: Datum<'_>, error: &str) {
        self.note_miss(row, envelope);
        match self.paths.iter().find(|path| follow(envelope, path).is_none()).filter(|_| error.contains("null")) {
            Some(path) => lock(&self.totals).lacking.get_or_insert_with(|| (0, quoted(path))).0 += 1,
            None => self.note_failure(row, error),
        }
    }

    #[cold]
    pub(super) fn note_failure(&self, row: Row<'_>, error: &str) {
        let mut totals = lock(&self.totals);
        totals.failed += 1;
        if totals.failed == 1 {
            tracing::warn!("--where failed on {}, which is left out: {}", Place::of(row), escaped(error));
        }
    }

    /// Sums up a search that has ended.
    pub(crate) fn report(&self) {
        let totals = lock(&self.totals);
        if let Some((count, path)) = &totals.lacking {
            tracing::info!("messages left out, since they lack a field such as {path}: {}", HumanCount(*count));
        }
        if totals.failed > 0 {
            tracing::warn!("messages left out, since --where failed on them: {}", HumanCount(totals.failed));
        }
        if totals.has_missed && !totals.has_matched {
            let clauses = self.paths.iter().zip(&totals.examples).map(|(path, example)| match example {
                Some(example) => format!("; {example}"),
                None => format!("; no message has {}", quoted(path)),
            });
            tracing::info!("--where matched nothing{}", clauses.collect::<String>());
        }
    }

    fn look_for_examples(&mut self, row: Row<'_>, envelope: Datum<'_>) {
        if !std::mem::replace(&mut self.has_missed, true) {
            lock(&self.totals).has_missed = true;
        }
        self.unseen.retain(|&index| {
            let Some((path, value)) = follow(envelope, &self.paths[index]) else { return true };
            let describe = || format!("in {}, {} is {}", Place::of(row), quoted(path), kind(value));
            lock(&self.totals).examples[index].get_or_insert_with(describe);
            false
        });
    }
}

fn leaves(paths: &Paths) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for (name, inner) in paths.members() {
        let (name, below) = (vec![String::from_utf8_lossy(name).into_owned()], leaves(inner));
        found.extend(below.iter().map(|path| [&name[..], &path[..]].concat()));
        found.extend(below.is_empty().then_some(name));
    }
    found
}

/// The value at `path`, or else a list on the way to it, with as much of the path as leads there. Null counts as none.
fn follow<'p, 'a>(mut value: Datum<'a>, path: &'p [String]) -> Option<(&'p [String], Datum<'a>)> {
    for (depth, name) in path.iter().enumerate() {
        if let Datum::List(_) = value {
            return Some((&path[..depth], value));
        }
        value = *value.get(name)?;
    }
    (value != Datum::Null).then_some((path, value))
}

fn kind(value: Datum<'_>) -> String {
    match value {
        Datum::Bytes(_) => "binary".into(),
        Datum::Decimal(_) => "a decimal".into(),
        Datum::Temporal(_) => "a date or a time".into(),
        Datum::List(_) => "an array, which `.any(item -> ...)` searches".into(),
        _ => Data::from(&value).kind().to_string(),
    }
}

fn quoted(path: &[String]) -> String {
    format!("`{}`", escaped(&path.join(".")))
}

fn lock(totals: &Mutex<Totals>) -> MutexGuard<'_, Totals> {
    totals.lock().unwrap_or_else(PoisonError::into_inner)
}
