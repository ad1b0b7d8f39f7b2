//! What topics a cluster has, and how much is in each.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::metadata::{MetadataPartition, MetadataTopic};
use schemaduct_sdk::Error;

use super::TopicPartition;
use super::client::{KafkaConsumer, PAUSE};
use super::events::ConsumerEvents;
use super::watermarks::{QueryError, TIMEOUT, offsets_at, partitions_of_topics, unless_transient};
use crate::kafka::topics::is_internal;
use crate::kafka::{KafkaConnection, Topics};

/// One topic of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    /// Its name.
    pub name: String,
    /// Whether the brokers keep it for themselves, as they do `__consumer_offsets`.
    pub is_internal: bool,
    /// Its partitions, in order.
    pub partitions: Vec<PartitionInfo>,
}

/// One partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionInfo {
    /// Its number.
    pub id: i32,
    /// How many brokers hold it.
    pub replicas: usize,
    /// From the oldest message to after the newest that is in no open transaction. `None` while it has no leader.
    pub offsets: Option<Range<i64>>,
}

/// A transaction that is neither committed nor aborted. Consumers read nothing of its partition from there on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenTransaction {
    /// The topic's name.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// From its first message to the end of the partition.
    pub offsets: Range<i64>,
}

/// The topics that this user may see, in the order of their names. It waits out an outage for `timeout`.
pub fn list_topics(connection: &KafkaConnection, timeout: Duration) -> Result<Vec<TopicInfo>, Error> {
    ask(connection, "read_committed", timeout, describe_topics)
}

/// The oldest open transaction of each partition of `topics` that has one.
pub fn open_transactions(
    connection: &KafkaConnection,
    topics: &Topics,
    timeout: Duration,
) -> Result<Vec<OpenTransaction>, Error> {
    let topics = topics.clone();
    // In this order, a message that comes between the two questions is not taken for one.
    let ends = ask(connection, "read_uncommitted", timeout, move |consumer| {
        offsets_at(consumer, &partitions_of_topics(consumer, &topics)?, Offset::End)
    })?;
    let ids: Vec<_> = ends.keys().cloned().collect();
    let stable = ask(connection, "read_committed", timeout, move |consumer| offsets_at(consumer, &ids, Offset::End))?;
    let open = stable.into_iter().filter_map(|(id, start)| {
        let offsets = start..*ends.get(&id)?;
        (!offsets.is_empty()).then_some(OpenTransaction { topic: id.topic, partition: id.partition, offsets })
    });
    Ok(open.collect())
}

/// Runs `query` on a consumer of its own, since each has one isolation level for all its questions.
fn ask<T: Send + 'static>(
    connection: &KafkaConnection,
    isolation_level: &str,
    timeout: Duration,
    query: impl Fn(&KafkaConsumer) -> Result<T, QueryError> + Clone + Send + 'static,
) -> Result<T, Error> {
    let (began, properties) = (Instant::now(), [("isolation.level", isolation_level)]);
    let consumer: Arc<KafkaConsumer> = Arc::new(connection.client(&properties, ConsumerEvents::new("kafka"))?);
    loop {
        // A query blocks, and only a poll tells of a wrong password.
        let (asked, query) = (Arc::clone(&consumer), query.clone());
        let attempt = thread::Builder::new().spawn(move || query(&asked)).map_err(Error::failed)?;
        while !attempt.is_finished() {
            consumer.poll(PAUSE);
            consumer.context().health.check()?;
            if began.elapsed() > timeout {
                return Err(connection.unanswered(timeout));
            }
        }
        let outcome = attempt.join().map_err(|_| Error::failed("a question to the cluster panicked"))?;
        if let Some(answer) = unless_transient(&consumer, outcome)? {
            return Ok(answer);
        }
    }
}

fn describe_topics(consumer: &KafkaConsumer) -> Result<Vec<TopicInfo>, QueryError> {
    let metadata = consumer.fetch_metadata(None, TIMEOUT)?;
    let id = |topic: &MetadataTopic, partition: &MetadataPartition| TopicPartition {
        topic: topic.name().into(),
        partition: partition.id(),
    };
    let all = metadata.topics().iter().flat_map(|topic| topic.partitions().iter().map(move |one| (topic, one)));
    let led: Vec<_> = all.filter(|(_, partition)| partition.leader() >= 0).map(|(topic, one)| id(topic, one)).collect();
    let (lows, ends) = (offsets_at(consumer, &led, Offset::Beginning)?, offsets_at(consumer, &led, Offset::End)?);

    let mut topics = Vec::new();
    for topic in metadata.topics() {
        let describe = |partition: &MetadataPartition| {
            let id = id(topic, partition);
            let offsets = lows.get(&id).zip(ends.get(&id)).map(|(&low, &end)| low..end);
            PartitionInfo { id: id.partition, replicas: partition.replicas().len(), offsets }
        };
        let mut partitions: Vec<_> = topic.partitions().iter().map(describe).collect();
        partitions.sort_by_key(|partition| partition.id);
        topics.push(TopicInfo { name: topic.name().into(), is_internal: is_internal(topic.name()), partitions });
    }
    topics.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(topics)
}
