//! Finds where the last N messages of each partition begin.
//!
//! Offsets cannot say, since compaction, aborted transactions and the markers of transactions leave gaps in them, and
//! `since` and `until` leave messages out. So the messages are counted, in windows that grow backwards from the end.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset};
use schemaduct_pipeline::POLL_TIMEOUT;

use super::client::{KafkaConsumer, PAUSE};
use super::watermarks::{PartitionRange, TIMEOUT, Watermarks};
use super::{KafkaSource, TopicPartition};

/// By how much the distance from the end grows with each window.
const GROWTH: i64 = 4;

/// Moves each start back until there are N messages after it, or all that the partition has.
pub(super) struct Tail {
    watermarks: Watermarks,
    /// The partitions that have yet to be searched, in order.
    waiting: Vec<TopicPartition>,
    /// Those under way, by number. They are of one topic, since the end of a partition is reported without its topic.
    searches: BTreeMap<i32, Search>,
}

/// The search in one partition. Its window is from `range.start` to just before `until`.
struct Search {
    id: TopicPartition,
    range: PartitionRange,
    until: i64,
    /// How many messages are wanted besides those from `until` on.
    missing: usize,
    /// The offsets of the window's latest messages, up to `missing` of them.
    found: VecDeque<i64>,
}

impl Tail {
    /// Searches those partitions whose start is a guess, which is N offsets before their end.
    pub(super) fn new(watermarks: Watermarks) -> Self {
        let waiting = watermarks.iter().filter(|(_, range)| range.is_guessed).map(|(id, _)| id.clone()).collect();
        Self { watermarks, waiting, searches: BTreeMap::new() }
    }

    /// Searches for a while, and gives the watermarks once it is done. `consumer` must have no other partitions.
    pub(super) fn advance(
        &mut self,
        consumer: &KafkaConsumer,
        settings: &KafkaSource,
    ) -> Result<Option<Watermarks>, KafkaError> {
        let began = Instant::now();
        while began.elapsed() < POLL_TIMEOUT {
            if self.searches.is_empty() && !self.begin_topic(consumer)? {
                return Ok(Some(std::mem::take(&mut self.watermarks)));
            }
            match consumer.poll(PAUSE) {
                Some(Ok(message)) => {
                    let is_wanted = settings.is_in_period(&message);
                    self.observe(consumer, message.partition(), message.offset(), is_wanted)?;
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => self.observe(consumer, partition, i64::MAX, false)?,
                _ => {}
            }
        }
        Ok(None)
    }

    /// Says whether there was another topic to search.
    fn begin_topic(&mut self, consumer: &KafkaConsumer) -> Result<bool, KafkaError> {
        let Some(topic) = self.waiting.first().map(|id| id.topic.clone()) else { return Ok(false) };
        for id in self.waiting.extract_if(.., |id| id.topic == topic) {
            let range = self.watermarks[&id];
            let missing = (range.end - range.start).try_into().unwrap_or(usize::MAX);
            self.searches.insert(id.partition, Search { id, until: range.end, range, missing, found: VecDeque::new() });
        }
        let starts = self.searches.values().map(|search| (&search.id, Offset::Offset(search.range.start)));
        consumer.assign(&TopicPartition::list(starts))?;
        Ok(true)
    }

    /// Takes the next offset of a partition, which is the greatest of all at its end.
    fn observe(
        &mut self,
        consumer: &KafkaConsumer,
        partition: i32,
        offset: i64,
        is_wanted: bool,
    ) -> Result<(), KafkaError> {
        let Some(search) = self.searches.get_mut(&partition) else { return Ok(()) };
        if is_wanted && offset < search.until {
            search.count(offset);
        }
        if offset < search.until - 1 {
            return Ok(());
        }
        if let Some(start) = search.next_window() {
            return consumer.seek(&search.id.topic, partition, Offset::Offset(start), TIMEOUT);
        }
        self.watermarks.insert(search.id.clone(), search.range);
        consumer.pause(&TopicPartition::list([(&search.id, Offset::Invalid)]))?;
        self.searches.remove(&partition);
        if self.searches.is_empty() {
            // A pause would outlast the assignment.
            let partitions = consumer.assignment()?;
            consumer.unassign()?;
            consumer.resume(&partitions)?;
        }
        Ok(())
    }
}

impl Search {
    fn count(&mut self, offset: i64) {
        if self.found.len() == self.missing {
            self.found.pop_front();
        }
        self.found.push_back(offset);
    }

    /// Follows the end of a window. Gives the start of the next, unless `range.start` is the answer now.
    fn next_window(&mut self) -> Option<i64> {
        let PartitionRange { low, end, start, .. } = self.range;
        self.missing -= self.found.len();
        if self.missing == 0 {
            self.range.start = self.found[0];
            return None;
        }
        self.found.clear();
        (self.until, self.range.start) = (start, low.max(end - (end - start).saturating_mul(GROWTH)));
        (start > low).then_some(self.range.start)
    }
}
