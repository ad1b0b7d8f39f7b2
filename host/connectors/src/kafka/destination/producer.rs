//! librdkafka's producer, and what its thread hears from the brokers.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedHeaders, OwnedHeaders};
use rdkafka::producer::{DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};
use schemaduct_sdk::Error;

use super::message::ProducerRecord;
use super::{Acks, KafkaDestination, Partitioning};
use crate::kafka::connection::KafkaContext;
use crate::kafka::health::Health;
use crate::network::lock;

/// About what Kafka's format adds to each message of a batch.
const RECORD_OVERHEAD: usize = 10;

pub(super) type Producer = ThreadedProducer<DeliveryContext>;

pub(super) struct DeliveryContext(Arc<DeliveryReports>);

/// The delivery reports of all the producers that a destination has in its life.
pub(super) struct DeliveryReports {
    pub(super) health: Health,
    pub(super) state: Mutex<Deliveries>,
    pub(super) changed: Condvar,
}

#[derive(Default)]
pub(super) struct Deliveries {
    /// The oldest write that is not confirmed, and all later ones.
    pub(super) writes: VecDeque<PendingWrite>,
    pub(super) memory: usize,
    /// How many reports have come, and at which count the writer wants to hear of it.
    pub(super) reported: usize,
    pub(super) awaited: usize,
    /// The messages that were refused, and those that the producer has given up with them.
    pub(super) failed: Vec<(UnsentMessage, RDKafkaErrorCode)>,
}

pub(super) struct PendingWrite {
    /// The number of its first message.
    first: usize,
    /// librdkafka does not give back the timestamp of a message that has failed.
    timestamps: Vec<Option<i64>>,
    unconfirmed: usize,
    memory: usize,
}

/// A message that is still to be sent.
pub(super) struct UnsentMessage {
    pub(super) number: usize,
    topic: String,
    partition: Option<i32>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    timestamp: Option<i64>,
    headers: Option<OwnedHeaders>,
}

/// What a producer is for.
#[derive(Clone, Copy)]
pub(super) enum ProducerMode {
    /// Many messages in flight, in batches of at most so many bytes. With `acks: all`, a refusal ends it.
    Batches(usize),
    /// One message at a time, to learn what the broker says of it. It survives a refusal.
    Probe,
}

pub(super) fn open(
    settings: &KafkaDestination,
    mode: ProducerMode,
    reports: &Arc<DeliveryReports>,
) -> Result<Producer, Error> {
    let common = [
        // For a message whose topic is not known yet.
        ("partitioner", if settings.partition == Partitioning::Fnv1a { "fnv1a_random" } else { "murmur2_random" }),
        ("compression.type", settings.compression.name()),
        // It bounds a whole request. Each message was checked when it was made.
        ("message.max.bytes", &(settings.batch_bytes.0 + 1024).to_string()),
        ("message.timeout.ms", &settings.delivery_timeout.as_millis().to_string()),
        // The writer bounds the queue, since these limits leave out keys and headers.
        ("queue.buffering.max.messages", "0"),
        ("queue.buffering.max.kbytes", "2147483647"),
    ];
    let (batching, value) = match mode {
        ProducerMode::Batches(bytes) => ("batch.size", bytes.to_string()),
        ProducerMode::Probe => ("linger.ms", "0".into()),
    };
    let order = match (settings.acks, mode) {
        // Without the second, later messages would be written past one that a broker has refused.
        (Acks::All, ProducerMode::Batches(_)) => [("enable.idempotence", "true"), ("enable.gapless.guarantee", "true")],
        (Acks::All, ProducerMode::Probe) => [("acks", "all"), ("max.in.flight", "1")],
        (Acks::One, _) => [("acks", "1"), ("max.in.flight", "1")],
        (Acks::None, _) => [("acks", "0"), ("max.in.flight", "1")],
    };
    settings
        .connection
        .client(&[&common[..], &[(batching, &*value)], &order].concat(), DeliveryContext(Arc::clone(reports)))
}

/// Whether a broker may have said this for what one message of a batch holds.
pub(super) fn is_record_error(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    is_too_large(code) || matches!(code, InvalidTimestamp | InvalidRecord | InvalidMessage)
}

pub(super) fn is_too_large(code: RDKafkaErrorCode) -> bool {
    matches!(code, RDKafkaErrorCode::MessageSizeTooLarge | RDKafkaErrorCode::MessageBatchTooLarge)
}

/// Whether a message has failed only because another has, or the whole producer.
pub(super) fn is_aborted(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    matches!(code, InvalidDifferentRecord | OutOfOrderSequenceNumber | PurgeQueue | Fatal | GaplessGuarantee)
}

/// The error of a message that has failed through no fault of its own.
pub(super) fn undelivered(error: &KafkaError, topic: &str, partition: Option<i32>) -> Error {
    use RDKafkaErrorCode::*;
    let reason = match (error.rdkafka_error_code(), partition) {
        (Some(UnknownPartition), Some(partition)) => format!("it has no partition {partition}"),
        (Some(UnknownTopic | UnknownTopicOrPartition), _) => "it does not exist, and was not created".into(),
        (Some(MessageTimedOut), _) => "no broker took the message within `deliveryTimeout`".into(),
        (Some(code), _) => code.to_string(),
        (None, _) => error.to_string(),
    };
    let kind = if error.rdkafka_error_code() == Some(MessageTimedOut) { Error::transient } else { Error::failed };
    kind(format!("cannot write the topic {topic}: {reason}"))
}

impl KafkaContext for DeliveryContext {
    fn health(&self) -> &Health {
        &self.0.health
    }
}

impl ClientContext for DeliveryContext {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.health().token()
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.health.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // The writer asks the producer itself about a fatal error, since it may be able to go on with another.
        if !error.rdkafka_error_code().is_some_and(is_aborted) {
            self.0.health.error(&error, reason);
        }
    }
}

impl ProducerContext for DeliveryContext {
    /// The number of the message.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let DeliveryReports { health, state, changed } = &*self.0;
        let mut state = lock(state);
        state.reported += 1;
        match result {
            Ok(_) if state.confirm(number) || state.reported == state.awaited => health.mark_connected(),
            Ok(_) => return,
            Err((error, message)) => match error.rdkafka_error_code() {
                Some(code) if is_record_error(code) || is_aborted(code) => {
                    let write = state.write_of(number);
                    let unsent = UnsentMessage {
                        number,
                        topic: message.topic().into(),
                        partition: Some(message.partition()).filter(|&partition| partition >= 0),
                        key: message.key().map(Vec::from),
                        value: message.payload().map(Vec::from),
                        timestamp: write.timestamps[number - write.first],
                        headers: message.headers().map(BorrowedHeaders::detach),
                    };
                    state.failed.push((unsent, code));
                }
                _ => health.fail(undelivered(error, message.topic(), Some(message.partition()))),
            },
        }
        drop(state);
        changed.notify_one();
    }
}

impl Deliveries {
    /// Adds a write that has a message for each of `timestamps`, numbered from `first`.
    pub(super) fn add(&mut self, first: usize, timestamps: Vec<Option<i64>>, memory: usize) {
        self.memory += memory;
        self.writes.push_back(PendingWrite { first, unconfirmed: timestamps.len(), timestamps, memory });
        self.forget_confirmed();
    }

    /// Notes that a message has arrived or is refused for good. Says whether that has completed the oldest write.
    pub(super) fn confirm(&mut self, number: usize) -> bool {
        self.write_of(number).unconfirmed -= 1;
        self.forget_confirmed()
    }

    fn write_of(&mut self, number: usize) -> &mut PendingWrite {
        let later = self.writes.partition_point(|write| write.first <= number);
        &mut self.writes[later - 1]
    }

    fn forget_confirmed(&mut self) -> bool {
        let before = self.writes.len();
        while let Some(write) = self.writes.pop_front_if(|write| write.unconfirmed == 0) {
            self.memory -= write.memory;
        }
        self.writes.len() < before
    }
}

impl UnsentMessage {
    pub(super) fn record(&self) -> ProducerRecord<'_> {
        ProducerRecord {
            topic: &self.topic,
            partition: self.partition,
            payload: self.value.as_deref(),
            key: self.key.as_deref(),
            timestamp: self.timestamp,
            headers: self.headers.clone(),
            delivery_opaque: self.number,
        }
    }

    /// Roughly the bytes that it takes in a batch, before compression.
    pub(super) fn size(&self) -> usize {
        let headers = self.headers.iter().flat_map(rdkafka::message::Headers::iter);
        let headers: usize = headers.map(|header| header.key.len() + header.value.map_or(0, <[u8]>::len)).sum();
        [&self.key, &self.value].into_iter().flatten().map(Vec::len).sum::<usize>() + headers + RECORD_OVERHEAD
    }
}

impl From<ProducerRecord<'_>> for UnsentMessage {
    fn from(
        ProducerRecord { topic, partition, payload, key, timestamp, headers, delivery_opaque }: ProducerRecord<'_>,
    ) -> Self {
        let (key, value) = (key.map(Vec::from), payload.map(Vec::from));
        Self { number: delivery_opaque, topic: topic.into(), partition, key, value, timestamp, headers }
    }
}
