//! Finds the IDs of a cluster and its topics, by which destinations hold offsets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use schemaduct_pipeline::PartitionId;
use schemaduct_sdk::Error;

use super::client::{KafkaConsumer, PAUSE};
use super::watermarks::{QueryError, TIMEOUT};
use super::{KafkaSource, TopicPartition};
use crate::network::lock;

/// How many topics are asked about at once, since each takes a round trip.
const CONCURRENT_QUESTIONS: usize = 8;
/// How many polls must find no line of the log before a topic counts as having no ID. One may find another event.
const QUIET_POLLS: usize = 20;

/// Asks the cluster afresh. The consumer must have no partitions, since this polls it.
pub(super) fn identify(
    consumer: &KafkaConsumer,
    settings: &KafkaSource,
    ids: &[TopicPartition],
) -> Result<Vec<Arc<PartitionId>>, QueryError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let topics = Vec::from_iter(BTreeSet::from_iter(ids.iter().map(|id| id.topic.as_str())));
    describe(consumer, &topics)?;
    let topic_ids = &consumer.context().topic_ids;
    let topic_id = |topic: &str| settings.topic_id.clone().or_else(|| lock(topic_ids).get(topic));
    for _ in 0..QUIET_POLLS {
        read_log(consumer);
        if topics.iter().all(|topic| topic_id(topic).is_some()) {
            break;
        }
    }
    // It came with the metadata, unless the brokers have none.
    let cluster = consumer.client().fetch_cluster_id(TIMEOUT).unwrap_or_default();
    let identified = ids.iter().map(|TopicPartition { topic, partition }| {
        let topic_id = topic_id(topic).ok_or_else(|| QueryError::Permanent(has_no_id(topic)))?;
        Ok(Arc::new(PartitionId { cluster: cluster.clone(), topic: topic.clone(), topic_id, partition: *partition }))
    });
    identified.collect()
}

/// Has librdkafka log the ID of each topic, which it does only for those that it is asked about by name.
fn describe(consumer: &KafkaConsumer, topics: &[&str]) -> Result<(), KafkaError> {
    let describe_one = |topic: &&str| {
        let metadata = consumer.fetch_metadata(Some(topic), TIMEOUT)?;
        let error = metadata.topics().iter().find_map(|topic| topic.error()).map(RDKafkaErrorCode::from);
        if error == Some(RDKafkaErrorCode::UnknownTopicOrPartition) {
            consumer.context().mark_outdated();
        }
        error.map_or(Ok(()), |code| Err(KafkaError::MetadataFetch(code)))
    };
    thread::scope(|scope| {
        let shares = topics.chunks(topics.len().div_ceil(CONCURRENT_QUESTIONS));
        let asking = Vec::from_iter(shares.map(|share| scope.spawn(move || share.iter().try_for_each(describe_one))));
        asking.into_iter().try_for_each(|asking| asking.join().unwrap_or(Err(KafkaError::Canceled)))
    })
}

/// Polls until no more lines are queued.
fn read_log(consumer: &KafkaConsumer) {
    let mut read = None;
    let lines = || Some(lock(&consumer.context().topic_ids).lines);
    while std::mem::replace(&mut read, lines()) != read {
        consumer.poll(PAUSE);
    }
}

fn has_no_id(topic: &str) -> Error {
    Error::config(format_args!(
        "the brokers give the topic {topic} no ID, so if it were deleted and created again, the destination would take \
         its messages for those that it holds; set `topicID` to any name, and change that whenever a topic is recreated"
    ))
}
