//! Reads Kafka topics as a member of a consumer group.

mod client;
mod cursor;
mod events;
mod identity;
mod lag;
mod listing;
mod load;
mod offsets;
mod reader;
mod start;
mod tail;
mod topic_ids;
mod watermarks;

use std::fmt;
use std::time::Duration;

pub use listing::{OpenTransaction, PartitionInfo, TopicInfo, list_topics, open_transactions};
use rdkafka::message::BorrowedMessage;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Message, TopicPartitionList};
use schemaduct_pipeline::{Connector, ConnectorContext, RecordSource};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Error, settings};
pub use start::{Offsets, Start};

use super::{KafkaConnection, Topics};
use crate::Time;

/// The metadata of every offset that is committed. It tells this connector's groups from those that it takes over.
const COMMIT_METADATA: &str = "schemaduct/1";

settings! {
    /// The settings of the source `builtin:kafka`.
    #[derive(Clone, Debug)]
    pub struct KafkaSource {
        /// How to reach the cluster.
        pub connection: KafkaConnection => "",
        /// The topics to read, with commas between. One that begins with `^` is a regular expression, which also finds
        /// topics that are created later.
        pub topics: Topics => "topics",
        /// The consumer group, whose members share the partitions and whose offsets a restart resumes from. The
        /// default is `PIPELINE:CONNECTOR`, with their IDs.
        pub group_id: Option<String> => "groupID",
        /// Whether to be a member of a group. If not, it reads every partition from `start` and commits nothing.
        pub joins_group: bool => "joinGroup" = "true",
        /// Where a new group starts: `earliest`, `latest`, `-N` for the last N messages of each partition, a time such
        /// as `2026-10-04T12:00:00Z`, an age such as `1h`, or `PARTITION:OFFSET` with commas between, which starts other
        /// partitions at their end. The default is `latest`, but `earliest` with `--drain`, `--from-start`, a range, or a
        /// destination that holds offsets.
        pub start: Option<Start> => "start",
        /// Reads only the messages whose timestamp is this or later: a time, a day, or an age such as `1h`. This and
        /// the other ranges need `joinGroup: false`.
        pub since: Option<Time> => "since",
        /// Reads only the messages whose timestamp is before this.
        pub until: Option<Time> => "until",
        /// Reads only these partitions, with commas between.
        pub partitions: Vec<u32> => "partitions",
        /// Ends before these offsets, as `PARTITION:OFFSET` with commas between, and elsewhere as `--drain` does.
        pub end: Option<Offsets> => "end",
        /// For a destination that holds offsets: whether to stop if retention has deleted messages that it lacks.
        pub fails_on_data_loss: bool => "failOnDataLoss" = "true",
        /// For a destination that holds offsets: a name that stands for the ID of every topic, where the brokers give
        /// none. With a new name the topics count as new ones.
        pub topic_id: Option<String> => "topicID",
        /// How long to wait for the cluster's first answer. By default, for ever.
        pub connect_timeout: Option<Duration> => "connectTimeout",
        /// `true` is Conduit's way to say `start: earliest`.
        pub read_from_beginning: Option<bool> => "readFromBeginning",
        /// The longest that the offset of a delivered record stays uncommitted.
        pub commit_delay: Duration => "commitOffsetsDelay" = "5s",
        /// After this many delivered records, offsets are committed sooner, but at most ten times a second.
        pub commit_size: u64 => "commitOffsetsSize" = "1000",
        /// How long the partitions of a member that has crashed wait for a new owner. The default is the first of
        /// 10s, 45s, 2m and 5m that the brokers allow.
        pub session_timeout: Option<Duration> => "sessionTimeout",
        /// Whether to keep trying when the group refuses this member, as one with another assignor does.
        pub retry_group_join_errors: bool => "retryGroupJoinErrors" = "true",
    }

    fn check(&self, check: &mut Check) {
        if self.group_id.is_some() && !self.joins_group {
            check.fault("groupID", "contradicts `joinGroup`");
        }
        if self.read_from_beginning == Some(true) && self.start.as_ref().is_some_and(|start| *start != Start::Earliest) {
            check.fault("start", "contradicts `readFromBeginning`");
        }
        if self.session_timeout.is_some_and(|timeout| !(3000..=300_000).contains(&timeout.as_millis())) {
            check.fault("sessionTimeout", "must be from 3s to 5m");
        }
        for (key, _) in self.named_partitions().filter(|(_, partitions)| !partitions.is_empty()) {
            if !self.topics.is_single() {
                check.fault(key, "`PARTITION:OFFSET` needs a single topic");
            }
        }
        let ranges = [
            ("since", self.since.is_some()),
            ("until", self.until.is_some()),
            ("partitions", !self.partitions.is_empty()),
            ("end", self.end.is_some()),
        ];
        for (key, _) in ranges.into_iter().filter(|&(_, is_given)| is_given && self.joins_group) {
            check.fault(key, "cannot be used in a consumer group, which must read everything; set `joinGroup: false`");
        }
        if self.since.zip(self.until).is_some_and(|(since, until)| until <= since) {
            check.fault("until", "must be later than `since`");
        }
    }
}

impl KafkaSource {
    /// The partitions for which `start` and `end` give an offset.
    fn named_partitions(&self) -> impl Iterator<Item = (&str, Vec<i32>)> {
        let start = if let Some(Start::Offsets(offsets)) = &self.start { Some(offsets) } else { None };
        let both = [("start", start), ("end", self.end.as_ref())];
        both.into_iter().filter_map(|(key, offsets)| Some((key, offsets?.named.keys().copied().collect())))
    }

    fn has_period(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// Producers choose timestamps, which need not rise within a partition. So each message is asked for its own.
    #[inline]
    fn is_in_period(&self, message: &BorrowedMessage<'_>) -> bool {
        let is_within =
            |time| self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until);
        !self.has_period() || message.timestamp().to_millis().map(Time).is_some_and(is_within)
    }
}

impl Connector for KafkaSource {
    type Open = dyn RecordSource;

    const NAME: &str = "kafka";
    const SUMMARY: &str = "Reads Kafka topics as a member of a consumer group.";
    const DESCRIPTION: &str = "A record has the message's key and value as raw data, its topic as \
        `opencdc.collection`, its time as `opencdc.createdAt`, and each header as `kafka.header.NAME`. Its offset is \
        committed once every destination has it. Into a destination that holds offsets, it resumes from those.";

    fn servers(&self) -> Vec<String> {
        self.connection.addresses()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        Ok(Box::new(reader::KafkaReader::open(self, context)?))
    }
}

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct TopicPartition {
    topic: String,
    partition: i32,
}

impl TopicPartition {
    fn of(element: &TopicPartitionListElem<'_>) -> Self {
        Self { topic: element.topic().into(), partition: element.partition() }
    }

    /// librdkafka's list of these partitions. An offset may be one of its logical ones.
    fn list<'a>(offsets: impl IntoIterator<Item = (&'a Self, rdkafka::Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (id, offset) in offsets {
            // It refuses only negative offsets, and then leaves the element without one.
            _ = list.add_partition(&id.topic, id.partition).set_offset(offset);
        }
        list
    }

    /// The list that stores or commits these offsets.
    fn commits<'a>(offsets: impl IntoIterator<Item = (&'a Self, i64)>) -> TopicPartitionList {
        let list = Self::list(offsets.into_iter().map(|(id, offset)| (id, rdkafka::Offset::Offset(offset))));
        list.elements().iter_mut().for_each(|element| element.set_metadata(COMMIT_METADATA));
        list
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of {}", self.partition, self.topic)
    }
}
