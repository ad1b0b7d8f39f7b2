//! Learns the IDs of topics, and so notices one that has been deleted and created again.
//!
//! librdkafka would read on in the new topic from its offset in the old one. It tells of the new ID only in a debug
//! line, which it queues ahead of all messages and before it fetches any by that ID.

use std::collections::{BTreeMap, BTreeSet};

/// What stands for the ID where a broker has none: sixteen zero bytes in base64.
const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

#[derive(Default)]
pub(super) struct TopicIds {
    latest: BTreeMap<String, String>,
    /// The topics whose ID has changed.
    pub(super) recreated: BTreeSet<String>,
    /// How many lines it has read.
    pub(super) lines: u64,
}

impl TopicIds {
    /// The ID as Kafka's own tools print it, in the URL-safe alphabet.
    pub(super) fn get(&self, topic: &str) -> Option<String> {
        self.latest.get(topic).map(|id| id.replace('+', "-").replace('/', "_"))
    }

    /// Reads a line of librdkafka's log, and gives the topic if it shows that one is recreated.
    pub(super) fn observe<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        self.lines += 1;
        let (before, ids) = line.split_once(" changed id from ")?;
        let (topic, id) = (before.rsplit(' ').next()?, ids.rsplit(' ').next().filter(|&id| id != NO_ID)?);
        let has_changed = self.latest.insert(topic.into(), id.into()).is_some_and(|earlier| earlier != id);
        (has_changed && self.recreated.insert(topic.into())).then_some(topic)
    }
}
