//! Opens a reader's consumer, closes it, and replaces it when it is outdated.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use schemaduct_sdk::Error;

use super::Member;
use crate::kafka::source::client::{self, KafkaConsumer, PAUSE};
use crate::kafka::source::events::{ConsumerEvents, commit_outcome};
use crate::kafka::source::watermarks::Resumed;
use crate::kafka::source::{TopicPartition, lag, watermarks};
use crate::network::lock;

/// How often a source looks for new topics of its patterns, and without a group for new partitions. A large or a distant
/// cluster is asked less often, so that answering takes it a small share of the time.
const MIN_METADATA_INTERVAL: Duration = Duration::from_secs(1);
const MAX_METADATA_INTERVAL: Duration = Duration::from_secs(5);
const METADATA_SHARE: u32 = 50;

impl Member {
    pub(super) fn connect(&self) -> Result<Arc<KafkaConsumer>, Error> {
        let &session_timeout = self.session_timeouts.front().ok_or_else(|| {
            Error::failed(
                "the brokers refuse the session timeout; set `sessionTimeout` between their \
                 `group.min.session.timeout.ms` and `group.max.session.timeout.ms`",
            )
        })?;
        let events = ConsumerEvents::for_source(&self.id, &self.settings, self.lag.clone(), self.resumes_from_held);
        let consumer = Arc::new(client::open(&self.settings, &self.group, session_timeout, self.drains, events)?);
        if self.lag.is_wanted() && self.settings.joins_group {
            lag::watch(&consumer, self.lag.clone())?;
        }
        Ok(consumer)
    }

    /// Commits, and closes the consumer.
    pub(super) fn disconnect(&self, consumer: &KafkaConsumer) -> Result<(), RDKafkaErrorCode> {
        let mut rewound = Ok(());
        if let (true, Some(partitions)) = (self.settings.joins_group, &self.assignment) {
            // Offsets of a deleted topic may have been committed to its successor, where they would skip messages.
            // This poll learns of one that was recreated since the last read.
            consumer.poll(PAUSE);
            let recreated = lock(&consumer.context().topic_ids).recreated.clone();
            let ids = partitions.iter().map(|partition| &partition.id).filter(|id| recreated.contains(&id.topic));
            let beginnings = TopicPartition::commits(ids.map(|id| (id, 0)));
            if beginnings.count() > 0 {
                // It fails only for partitions that are gone. Storing is not enough, since only a rise is committed.
                _ = consumer.store_offsets(&beginnings);
                rewound = commit_outcome(consumer.commit(&beginnings, CommitMode::Sync));
            }
        }
        let committed = self.commit(consumer);
        client::close(consumer);
        rewound.and(committed)
    }

    /// Replaces an outdated consumer. librdkafka cannot change its session timeout, and would hold a new topic to the
    /// leader epochs of the old one.
    pub(super) fn reconnect(&mut self, old: &KafkaConsumer) -> Result<Arc<KafkaConsumer>, Error> {
        self.disconnect(old).unwrap_or_else(|reason| old.context().report_failed_commit(reason));
        if old.context().is_session_refused() {
            self.session_timeouts.pop_front();
        }
        let mut topic_ids = std::mem::take(&mut *lock(&old.context().topic_ids));
        let recreated = std::mem::take(&mut topic_ids.recreated);
        if let Some(topic) = recreated.first().filter(|_| self.resumes_from_held && self.settings.topic_id.is_some()) {
            return Err(Error::failed(format_args!("the topic {topic} was recreated, so `topicID` needs a new name")));
        }
        if let Resumed::AllBut(others) = &mut self.resumed {
            others.extend(recreated.iter().cloned());
        }
        self.inherited = self.watermarks.take().or(self.inherited.take());
        if let Some(inherited) = &mut self.inherited {
            for partition in self.assignment.take().into_iter().flatten() {
                inherited.entry(partition.id).or_default().start = partition.next;
            }
            inherited.retain(|id, _| !recreated.contains(&id.topic));
        }
        self.in_flight.forget();
        (self.fetching, self.tail, self.revoked_at) = (None, None, None);

        let consumer = self.connect()?;
        consumer.context().health.mark_connected();
        *lock(&consumer.context().topic_ids) = topic_ids;
        Ok(consumer)
    }

    /// A group shares out the partitions that are added to its topics. Without one, the source must look for them,
    /// as it always must for the topics of a pattern.
    pub(super) fn look_for_partitions(&mut self, consumer: &Arc<KafkaConsumer>) -> Result<(), Error> {
        let Some(watermarks) = &self.watermarks else { return Ok(()) };
        let is_left_to_group = self.settings.joins_group && !self.settings.topics.has_pattern();
        if let Some(Ok(next_look)) = self.looking.take_if(|looking| looking.is_finished()).map(JoinHandle::join) {
            self.next_look = next_look;
        }
        if is_left_to_group || self.drains || self.looking.is_some() || Instant::now() < self.next_look {
            return Ok(());
        }
        let (consumer, settings) = (Arc::clone(consumer), self.settings.clone());
        let known: BTreeSet<_> = watermarks.keys().cloned().collect();
        let look = move || {
            let began = Instant::now();
            let is_new = |id: &TopicPartition| (!settings.joins_group || id.partition == 0) && !known.contains(id);
            if watermarks::partitions(&consumer, &settings).is_ok_and(|ids| ids.iter().any(is_new)) {
                consumer.context().mark_outdated();
            }
            began + (began.elapsed() * METADATA_SHARE).clamp(MIN_METADATA_INTERVAL, MAX_METADATA_INTERVAL)
        };
        self.looking = Some(thread::Builder::new().spawn(look).map_err(Error::failed)?);
        Ok(())
    }
}
