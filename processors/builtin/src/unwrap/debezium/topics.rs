//! What is known about each topic. A tombstone has only a key, so its meaning and its table come from there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use schemaduct_sdk::change::Change;
use schemaduct_sdk::{Editor, Row};

/// Past this many topics, all are forgotten and learnt again.
const MAX_TOPICS: usize = 100_000;

/// How a topic says that a row was deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deletes {
    /// By an event or a marked row, which a tombstone follows.
    Events,
    /// By a tombstone alone.
    Tombstones,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Topic {
    pub(super) deletes: Deletes,
    /// Whether it is named `PREFIX.SCHEMA.TABLE`, as it is unless events are routed elsewhere.
    pub(super) names_table: bool,
}

#[derive(Clone, Default)]
pub(super) struct Topics {
    /// A delete and its tombstone may go to different workers.
    shared: Arc<Mutex<HashMap<Box<[u8]>, Topic>>>,
    /// The topic of this worker's last row. Rows come in runs, so most need no lock and no look-up.
    last_name: Vec<u8>,
    last: Option<Topic>,
}

impl Topics {
    /// Learns from a row that is no tombstone. Says whether its topic is named after its table, as far as it can tell.
    #[inline]
    pub(super) fn note(&mut self, row: Row<'_>, deletes: Deletes, table: Option<&[u8]>) -> bool {
        let name = row.collection().unwrap_or_default();
        let topic = Topic { deletes, names_table: table.is_none_or(|table| is_named_after(name, table)) };
        if self.last != Some(topic) || self.last_name != name {
            self.share(name, topic);
        }
        topic.names_table
    }

    pub(super) fn find(&self, row: Row<'_>) -> Option<Topic> {
        let name = row.collection().unwrap_or_default();
        self.last.filter(|_| self.last_name == name).or_else(|| self.lock().get(name).copied())
    }

    fn share(&mut self, name: &[u8], topic: Topic) {
        name.clone_into(&mut self.last_name);
        self.last = Some(topic);
        let mut topics = self.lock();
        if let Some(known) = topics.get_mut(name) {
            *known = topic;
            return;
        }
        if topics.len() == MAX_TOPICS {
            topics.clear();
        }
        topics.insert(name.into(), topic);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Box<[u8]>, Topic>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Debezium writes `_` for each character that a topic's name cannot have.
#[inline]
fn is_named_after(topic: &[u8], table: &[u8]) -> bool {
    if topic.strip_suffix(table).is_some_and(|rest| rest.ends_with(b".")) {
        return true;
    }
    let legal =
        |letter: char| if letter.is_ascii_alphanumeric() || "._-".contains(letter) { letter as u8 } else { b'_' };
    let mut topic = topic.iter().rev();
    String::from_utf8_lossy(table).chars().rev().chain(['.']).all(|letter| topic.next() == Some(&legal(letter)))
}

/// Gives `change` the schema and the table that it lacks, from the name of the row's topic.
pub(super) fn name_table<'a>(change: &mut Change<'a>, editor: &Editor<'_, 'a>) {
    let Some(topic) = editor.row().collection() else { return };
    let mut names = editor.arena().copy_bytes(topic).rsplitn(3, |&byte| byte == b'.');
    let (table, schema, prefix) = (names.next(), names.next(), names.next());
    change.table = change.table.or(table);
    // `__db` without `__schema` is the schema only where the topic says so.
    if change.schema == change.database {
        change.schema = schema.filter(|_| prefix.is_some()).or(change.schema);
    }
}
