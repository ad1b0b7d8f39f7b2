//! What the topics hold when a run begins, and so where it starts and where a drain ends.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::MetadataTopic;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};
use schemaduct_pipeline::POLL_TIMEOUT;
use schemaduct_sdk::Error;

use super::client::KafkaConsumer;
use super::{COMMIT_METADATA, KafkaSource, Start, TopicPartition};
use crate::kafka::Topics;

/// How long one question to the cluster may take before it is asked again.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Watermarks = BTreeMap<TopicPartition, PartitionRange>;

#[derive(Clone, Copy, Default)]
pub(super) struct PartitionRange {
    /// The offset of the oldest message, or of the first that `since` admits.
    pub(super) low: i64,
    /// The offset after the newest message that is in no open transaction, or what `end` names.
    pub(super) end: i64,
    /// Where to start while the group has no offset.
    pub(super) start: i64,
    /// Whether `start` is N offsets before the end, where N messages are wanted.
    pub(super) is_guessed: bool,
}

/// What decides the watermarks.
pub(super) struct Query {
    pub(super) settings: KafkaSource,
    pub(super) start: Start,
    pub(super) resumed: Resumed,
}

/// The topics in which the group's offsets count for more than `start`.
#[derive(Clone)]
pub(super) enum Resumed {
    None,
    AllBut(BTreeSet<String>),
}

pub(super) enum QueryError {
    Transient(String),
    MissingTopic(Error),
    Permanent(Error),
}

impl QueryError {
    /// For a partition of which an answer says nothing.
    pub(super) fn unanswered() -> Self {
        KafkaError::MetadataFetch(RDKafkaErrorCode::OffsetNotAvailable).into()
    }
}

impl Resumed {
    pub(super) const ALL: Self = Self::AllBut(BTreeSet::new());

    pub(super) fn contains(&self, topic: &str) -> bool {
        matches!(self, Self::AllBut(others) if !others.contains(topic))
    }
}

impl Query {
    pub(super) fn fetch(&self, consumer: &KafkaConsumer) -> Result<Watermarks, QueryError> {
        let settings = &self.settings;
        let ids = partitions(consumer, settings)?;
        for (key, numbers) in settings.named_partitions() {
            require_partitions(key, &numbers, &ids, settings)?;
        }
        let read_before = self.read_before(consumer, &ids)?;
        let at = |time| offsets_at(consumer, &ids, time);
        let at_time = |time: Option<i64>| time.map(|time| at(Offset::Offset(time))).transpose();
        let (lows, ends) = (at(Offset::Beginning)?, at(Offset::End)?);
        let at_start = at_time(if let Start::Time(time) = self.start { Some(time) } else { None })?;
        let at_since = at_time(settings.since.map(|since| since.0))?;

        let mut watermarks = Watermarks::new();
        for id in &ids {
            let (&oldest, &newest) = lows.get(id).zip(ends.get(id)).ok_or_else(QueryError::unanswered)?;
            let end = settings.end.as_ref().and_then(|end| end.of(id.partition)).map_or(newest, |end| end.min(newest));
            let found =
                |offsets: &BTreeMap<TopicPartition, i64>| offsets.get(id).map_or(end, |&offset| offset.min(end));
            let low = at_since.as_ref().map_or(oldest, found).min(end);
            // This connector commits the start of every partition. So where it has read the topic before, a partition
            // with no offset was added since, and nothing in it may be skipped.
            let place = if read_before.contains(id.topic.as_str()) { &Start::Earliest } else { &self.start };
            let start = match place {
                Start::Earliest => low,
                Start::Latest => end,
                Start::Last(count) => end - count,
                Start::Time(_) => at_start.as_ref().map_or(end, found),
                Start::Offsets(offsets) => match offsets.named.get(&id.partition) {
                    Some(start) if !(oldest..=newest).contains(start) => {
                        let fault = format!("{id} has no offset {start}; it begins at {oldest} and ends at {newest}");
                        return Err(QueryError::Permanent(Error::config(format_args!("`start`: {fault}"))));
                    }
                    _ => offsets.of(id.partition).unwrap_or(end),
                },
            };
            let start = start.clamp(low, end);
            let is_guessed = matches!(place, Start::Last(_)) && low < start && start < end;
            watermarks.insert(id.clone(), PartitionRange { low, end, start, is_guessed });
        }
        Ok(watermarks)
    }

    /// The topics that this connector has read in this group. The topics of patterns count as one, so that a topic
    /// that was created between two runs is read whole.
    fn read_before<'a>(
        &self,
        consumer: &KafkaConsumer,
        ids: &'a [TopicPartition],
    ) -> Result<BTreeSet<&'a str>, QueryError> {
        let resumed = || ids.iter().filter(|id| self.resumed.contains(&id.topic));
        let list = committed_list(consumer, &resumed().cloned().collect::<Vec<_>>())?;
        let scope = |topic: &str| self.settings.topics.is_named(topic).then(|| topic.to_owned());
        let mut scopes = BTreeMap::<_, Vec<_>>::new();
        for element in list.elements() {
            element.error()?;
            scopes.entry(scope(element.topic())).or_default().push(element);
        }
        scopes.retain(|_, elements| self.are_own_offsets(elements));
        Ok(resumed().map(|id| id.topic.as_str()).filter(|topic| scopes.contains_key(&scope(topic))).collect())
    }

    /// Whether the group has offsets, and they are taken for this connector's. Other clients commit only what they read.
    ///
    /// Conduit's have its member's ID as their metadata. Those with none may be Java's or an earlier version's of this
    /// connector, so they count as ours, which skips nothing, unless the settings say where to start.
    fn are_own_offsets(&self, elements: &[TopicPartitionListElem<'_>]) -> bool {
        let settings = &self.settings;
        let has_offsets = elements.iter().any(|element| matches!(element.offset(), Offset::Offset(_)));
        let is_marked = elements.iter().any(|element| element.metadata() == COMMIT_METADATA);
        let is_bare = elements.iter().all(|element| element.metadata().is_empty());
        let names_start = settings.start.is_some() || settings.read_from_beginning.is_some();
        // No other client uses the group that is named after the connector.
        has_offsets && (settings.group_id.is_none() || is_marked || (is_bare && !names_start))
    }
}

/// Logs a transient error, and gives `None` so that the caller tries again.
pub(super) fn unless_transient<T>(
    consumer: &KafkaConsumer,
    outcome: Result<T, QueryError>,
) -> Result<Option<T>, Error> {
    match outcome {
        Ok(answer) => Ok(Some(answer)),
        Err(QueryError::Permanent(error) | QueryError::MissingTopic(error)) => Err(error),
        Err(QueryError::Transient(reason)) => {
            consumer.context().health.warn_waiting(&reason);
            thread::sleep(POLL_TIMEOUT);
            Ok(None)
        }
    }
}

/// The group's offsets, for those of `ids` that have one.
pub(super) fn committed(
    consumer: &KafkaConsumer,
    ids: &[TopicPartition],
) -> Result<BTreeMap<TopicPartition, i64>, QueryError> {
    offsets(&committed_list(consumer, ids)?)
}

fn committed_list(consumer: &KafkaConsumer, ids: &[TopicPartition]) -> Result<TopicPartitionList, KafkaError> {
    let list = TopicPartition::list(ids.iter().map(|id| (id, Offset::Invalid)));
    if ids.is_empty() { Ok(list) } else { consumer.committed_offsets(list, TIMEOUT) }
}

/// The first offset at or after `time`, which may also be the beginning or the end, for the partitions that have one.
pub(super) fn offsets_at(
    consumer: &KafkaConsumer,
    ids: &[TopicPartition],
    time: Offset,
) -> Result<BTreeMap<TopicPartition, i64>, QueryError> {
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    offsets(&consumer.offsets_for_times(TopicPartition::list(ids.iter().map(|id| (id, time))), TIMEOUT)?)
}

/// The partitions that `topics` and `partitions` select now.
pub(super) fn partitions(consumer: &KafkaConsumer, settings: &KafkaSource) -> Result<Vec<TopicPartition>, QueryError> {
    let mut ids = partitions_of_topics(consumer, &settings.topics)?;
    if ids.is_empty() {
        return Err(QueryError::MissingTopic(Error::failed(format_args!("no topic matches `{}`", settings.topics))));
    }
    let wanted: Vec<_> = settings.partitions.iter().map(|&number| number.try_into().unwrap_or(i32::MAX)).collect();
    require_partitions("partitions", &wanted, &ids, settings)?;
    ids.retain(|id| wanted.is_empty() || wanted.contains(&id.partition));
    Ok(ids)
}

pub(super) fn partitions_of_topics(
    consumer: &KafkaConsumer,
    topics: &Topics,
) -> Result<Vec<TopicPartition>, QueryError> {
    let mut ids = Vec::new();
    for name in &topics.names {
        for topic in consumer.fetch_metadata(Some(&name.0), TIMEOUT)?.topics() {
            ids.extend(partitions_of(topic)?);
        }
    }
    if topics.has_pattern() {
        for topic in consumer.fetch_metadata(None, TIMEOUT)?.topics() {
            if topics.contains(topic.name()) && !topics.is_named(topic.name()) {
                ids.extend(partitions_of(topic)?);
            }
        }
    }
    Ok(ids)
}

fn partitions_of(topic: &MetadataTopic) -> Result<impl Iterator<Item = TopicPartition>, QueryError> {
    let unreadable = |reason| Error::failed(format_args!("cannot read the topic {}: {reason}", topic.name()));
    match topic.error().map(RDKafkaErrorCode::from) {
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
            Err(QueryError::MissingTopic(unreadable("it does not exist")))
        }
        Some(RDKafkaErrorCode::TopicAuthorizationFailed) => {
            Err(QueryError::Permanent(unreadable("this user is not authorized")))
        }
        Some(code) => Err(KafkaError::MetadataFetch(code).into()),
        None => {
            Ok(topic.partitions().iter().map(|one| TopicPartition { topic: topic.name().into(), partition: one.id() }))
        }
    }
}

/// Fails if the setting `key` names a partition that is not among `ids`.
fn require_partitions(
    key: &str,
    numbers: &[i32],
    ids: &[TopicPartition],
    settings: &KafkaSource,
) -> Result<(), QueryError> {
    let Some(missing) = numbers.iter().find(|&&number| ids.iter().all(|id| id.partition != number)) else {
        return Ok(());
    };
    let among = if key == "partitions" || settings.partitions.is_empty() { "" } else { " among `partitions`" };
    let fault = format!("`{key}`: {} has no partition {missing}{among}", settings.topics);
    Err(QueryError::Permanent(Error::config(fault)))
}

fn offsets(list: &TopicPartitionList) -> Result<BTreeMap<TopicPartition, i64>, QueryError> {
    let mut offsets = BTreeMap::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(TopicPartition::of(&element), offset);
        }
    }
    Ok(offsets)
}

impl From<KafkaError> for QueryError {
    fn from(error: KafkaError) -> Self {
        match error.rdkafka_error_code() {
            Some(code @ (RDKafkaErrorCode::TopicAuthorizationFailed | RDKafkaErrorCode::GroupAuthorizationFailed)) => {
                Self::Permanent(Error::failed(code))
            }
            _ => Self::Transient(error.to_string()),
        }
    }
}
