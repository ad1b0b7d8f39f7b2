//! A mock broker on loopback, and a client's view of it.

use std::ops::Range;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Cluster {
    pub(super) mock: MockCluster<'static, DefaultProducerContext>,
    partitions: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sent {
    pub(super) partition: i32,
    pub(super) key: Option<Vec<u8>>,
    pub(super) value: Option<Vec<u8>>,
    pub(super) timestamp: Option<i64>,
    pub(super) headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Cluster {
    pub(super) fn new(topics: &[&str], partitions: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        topics.iter().for_each(|topic| mock.create_topic(topic, partitions, 1).unwrap());
        Self { mock, partitions }
    }

    /// A connector for this cluster.
    pub(super) fn connector(&self, settings: Value) -> (&'static str, Value) {
        super::kafka(&self.mock.bootstrap_servers(), settings)
    }

    pub(super) fn send(&self, topic: &str, messages: impl IntoIterator<Item = Sent>) {
        let producer: BaseProducer = self.config().set("enable.idempotence", "true").create().unwrap();
        for Sent { partition, key, value, timestamp, headers } in messages {
            let add = |all: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
                all.insert(Header { key, value: value.as_ref() })
            };
            let headers = Some(headers.iter().fold(OwnedHeaders::new(), add));
            let record =
                BaseRecord { key: key.as_ref(), payload: value.as_ref(), timestamp, headers, ..BaseRecord::to(topic) };
            producer.send(record.partition(partition)).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    /// Deals the numbers out to the partitions in turn.
    pub(super) fn send_numbers(&self, topic: &str, numbers: Range<i32>) {
        let message =
            |n: i32| Sent { partition: n % self.partitions, value: Some(n.to_string().into()), ..Sent::default() };
        self.send(topic, numbers.map(message));
    }

    /// All of a topic, by partition and then by offset.
    pub(super) fn messages(&self, topic: &str) -> Vec<Sent> {
        let consumer = self.consumer("reader");
        let ends =
            (0..self.partitions).map(|partition| consumer.fetch_watermarks(topic, partition, TIMEOUT).unwrap().1);
        let count: i64 = ends.sum();
        consumer.assign(&self.list(topic, Offset::Beginning)).unwrap();
        let next = |_| {
            let message = consumer.poll(TIMEOUT).unwrap().unwrap();
            let headers = message.headers().into_iter().flat_map(Headers::iter);
            Sent {
                partition: message.partition(),
                key: message.key().map(Vec::from),
                value: message.payload().map(Vec::from),
                timestamp: message.timestamp().to_millis(),
                headers: headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect(),
            }
        };
        let mut messages: Vec<_> = (0..count).map(next).collect();
        messages.sort_by_key(|message| message.partition);
        messages
    }

    /// A group's offset in each partition.
    pub(super) fn committed(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        let list = self.consumer(group).committed_offsets(self.list(topic, Offset::Invalid), TIMEOUT).unwrap();
        list.elements().iter().map(|element| element.offset().to_raw().filter(|&offset| offset >= 0)).collect()
    }

    /// Gives a group this offset in each partition.
    #[cfg(feature = "arrow")]
    pub(super) fn commit(&self, group: &str, topic: &str, offset: i64) {
        self.consumer(group)
            .commit(&self.list(topic, Offset::Offset(offset)), rdkafka::consumer::CommitMode::Sync)
            .unwrap();
    }

    fn list(&self, topic: &str, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, self.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.config().set("group.id", group).set("enable.auto.commit", "false").create().unwrap()
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.mock.bootstrap_servers());
        config
    }
}
