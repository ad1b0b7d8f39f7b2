//! Opens and closes librdkafka's consumers.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use schemaduct_sdk::Error;

use super::events::ConsumerEvents;
use super::{KafkaSource, Start};

pub(super) const MIN_COMMIT_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait before looking again at something that sends no event.
pub(super) const PAUSE: Duration = Duration::from_millis(5);

pub(super) type KafkaConsumer = BaseConsumer<ConsumerEvents>;

/// The consumer that reads a pipeline's records.
pub(super) fn open(
    settings: &KafkaSource,
    group: &str,
    session_timeout: Duration,
    drains: bool,
    events: ConsumerEvents,
) -> Result<KafkaConsumer, Error> {
    let commit_interval = settings.commit_delay.clamp(MIN_COMMIT_INTERVAL, Duration::from_secs(86_400));
    let looks_for_ends = drains || matches!(settings.start, Some(Start::Last(_)));
    let properties = [
        // librdkafka wants one even to be assigned partitions, but then only asks who its coordinator is.
        ("group.id", group),
        // Every member gives up all its partitions in a rebalance, so that a drain never ends on half a share.
        ("group.protocol", "classic"),
        ("partition.assignment.strategy", "range,roundrobin"),
        ("session.timeout.ms", &session_timeout.as_millis().to_string()),
        ("heartbeat.interval.ms", "1000"),
        ("enable.auto.commit", if settings.joins_group { "true" } else { "false" }),
        ("auto.commit.interval.ms", &commit_interval.as_millis().to_string()),
        ("statistics.interval.ms", if drains { "1000" } else { "0" }),
        ("enable.partition.eof", if looks_for_ends { "true" } else { "false" }),
        // A fetch that waits at the end of one partition holds up the next one from the same broker.
        ("fetch.wait.max.ms", if drains { "10" } else { "100" }),
        // For `TopicIds`.
        ("debug", "metadata"),
        // Only the offsets of delivered records are committed.
        ("enable.auto.offset.store", "false"),
        // For an offset that retention has passed. A silent jump would be covered like a gap that compaction has left.
        ("auto.offset.reset", if events.resumes_from_held { "error" } else { "earliest" }),
        ("isolation.level", "read_committed"),
        ("check.crcs", "true"),
        // Each message of a response takes about 300 bytes more once it is unpacked, so responses are kept small.
        ("fetch.max.bytes", "1048576"),
        ("queued.max.messages.kbytes", "16384"),
        // With a longer queue, the fetching thread and the reader fight over malloc's lock for most of the time.
        ("queued.min.messages", "10000"),
        // The default would leave so short a queue empty most of the time.
        ("fetch.queue.backoff.ms", "1"),
    ];
    settings.connection.client(&properties, events)
}

/// Leaves the group now, not when the last thread drops the consumer, so that the others need not wait for it.
pub(super) fn close(consumer: &KafkaConsumer) {
    consumer.context().leave(consumer);
    if consumer.close_queue().is_ok() {
        while !consumer.closed() {
            consumer.poll(PAUSE);
        }
    }
}
