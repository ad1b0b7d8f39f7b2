//! Finds out when the consumer has come to the end of a partition, whose last offsets may hold no message.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::{Offset, Statistics};

use super::Member;
use super::assignment::AssignedPartition;
use crate::kafka::source::client::KafkaConsumer;

/// How often a follower covers the offsets that it has passed without a message.
const GAP_INTERVAL: Duration = Duration::from_secs(1);

impl Member {
    /// The last offsets of a partition may hold no message: a transaction's marker, or a gap left by compaction.
    pub(super) fn note_partition_end(&mut self, consumer: &KafkaConsumer, number: i32) {
        let is_open = |partition: &&mut AssignedPartition| partition.id.partition == number && !partition.is_drained;
        let mut position = None;
        for partition in self.assignment.iter_mut().flatten().filter(is_open) {
            // The topic is not told. Among several, the consumer's position shows which has passed its last marker.
            partition.is_drained = self.has_one_topic || {
                let position = position.get_or_insert_with(|| consumer.position().unwrap_or_default());
                let offset = position.find_partition(&partition.id.topic, number).map(|element| element.offset());
                matches!(offset, Some(Offset::Offset(offset)) if offset >= partition.end)
            };
        }
    }

    /// Finds the ends that [`note_partition_end`](Self::note_partition_end) could not tell apart, a second later.
    pub(super) fn detect_partition_ends(&mut self, statistics: &Statistics) {
        for partition in self.assignment.iter_mut().flatten() {
            let topic = statistics.topics.get(&partition.id.topic);
            let Some(state) = topic.and_then(|topic| topic.partitions.get(&partition.id.partition)) else {
                continue;
            };
            // Statistics overtake the messages that are queued, so they count only if none was.
            partition.is_drained |=
                state.fetch_state == "active" && state.fetchq_cnt == 0 && state.eof_offset >= partition.end;
        }
    }

    /// A follower reports too, so that a command can tell when it has caught up.
    pub(super) fn report_extent(&self) {
        let Some(partitions) = &self.assignment else { return };
        let (mut done, mut total) = (0, 0);
        for &AssignedPartition { start, next, end, is_drained, .. } in partitions {
            let after_start = |offset: i64| u64::try_from(offset - start).unwrap_or(0);
            done += after_start(if is_drained { end } else { next });
            total += after_start(end);
        }
        self.extent.set(done, total);
    }

    pub(super) fn is_drained(&self) -> bool {
        self.drains && self.assignment.as_ref().is_some_and(|all| all.iter().all(|partition| partition.is_drained))
    }

    /// Covers the markers and aborted messages behind each partition's latest message. If retention removed them while
    /// they were uncovered, they would look like lost messages. `origin` is the next record's.
    pub(super) fn cover_trailing_gaps(&mut self, consumer: &KafkaConsumer, origin: usize) {
        if !self.resumes_from_held || (self.gaps_covered_at.elapsed() < GAP_INTERVAL && !self.is_drained()) {
            return;
        }
        self.gaps_covered_at = Instant::now();
        let partitions = self.assignment.as_deref_mut().unwrap_or_default();
        for element in consumer.position().unwrap_or_default().elements() {
            let sought = (element.topic(), element.partition());
            if let Offset::Offset(position) = element.offset()
                && let Ok(index) = partitions.binary_search_by_key(&sought, |own| (&own.id.topic, own.id.partition))
                && let AssignedPartition { cursor: Some(cursor), end, .. } = &mut partitions[index]
            {
                cursor.reach(if self.drains { position.min(*end) } else { position }, origin, &mut self.coverage);
            }
        }
    }
}
