//! The consumer: it fetches the topics' watermarks, joins the group, loads messages and commits offsets.

mod assignment;
mod ends;
mod reconnect;
mod resume;
mod startup;

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use schemaduct_pipeline::{
    AckMode, AskHeld, ConnectorContext, Coverage, Extent, Lag, POLL_TIMEOUT, Progress, RecordSource,
};
use schemaduct_sdk::{Batch, Error};

use self::assignment::AssignedPartition;
use super::client::{KafkaConsumer, MIN_COMMIT_INTERVAL, PAUSE};
use super::events::{Rebalance, commit_outcome};
use super::offsets::InFlight;
use super::tail::Tail;
use super::watermarks::{QueryError, Resumed, TIMEOUT, Watermarks};
use super::{KafkaSource, Start, TopicPartition};
use crate::network::lock;

/// In seconds. A short one is tried first, since after a crash the partitions wait that long for a new owner.
const SESSION_TIMEOUTS: [u64; 4] = [10, 45, 120, 300];
/// What a record adds to a batch besides its data, so that tombstones fill one too.
const RECORD_BYTES: usize = 16;
/// From how many held offsets on a seek, which drops all that has been fetched, is quicker than reading through them.
const SEEK_DISTANCE: i64 = 5000;

pub(super) struct KafkaReader {
    /// `None` once it is closed.
    consumer: Option<Arc<KafkaConsumer>>,
    member: Member,
}

/// What the reader knows besides its consumer.
struct Member {
    /// The connector's ID.
    id: String,
    settings: KafkaSource,
    /// Whether the watermarks are of a single topic, so that a partition's number tells it.
    has_one_topic: bool,
    group: String,
    start: Start,
    drains: bool,
    /// Whether destinations hold offsets, which then count for more than the group's.
    resumes_from_held: bool,
    /// What it has covered for them since the pipeline last asked.
    coverage: Coverage,
    gaps_covered_at: Instant,
    lag: Lag,
    extent: Extent,
    opened_at: Instant,
    /// Those that the brokers have not refused. The first is in use.
    session_timeouts: VecDeque<Duration>,
    resumed: Resumed,
    /// An attempt runs on a thread of its own, so that a broker that is down cannot hold up a stop.
    fetching: Option<JoinHandle<Result<Watermarks, QueryError>>>,
    /// It holds the watermarks between their fetch and their use.
    tail: Option<Tail>,
    watermarks: Option<Watermarks>,
    /// What still holds of the watermarks of an earlier consumer. Partitions that it lacks are new.
    inherited: Option<Watermarks>,
    /// The search for new partitions that is under way, which gives the time for the next.
    looking: Option<JoinHandle<Instant>>,
    next_look: Instant,
    /// This member's partitions in order, or `None` while the group has not decided.
    assignment: Option<Vec<AssignedPartition>>,
    /// The index of the latest message's partition, which the next most often has too.
    current: usize,
    in_flight: InFlight,
    revoked_at: Option<Instant>,
    /// When offsets were last committed for `commitOffsetsSize`, and how many records were delivered by then.
    committed: (Instant, u64),
}

impl KafkaReader {
    pub(super) fn open(settings: &KafkaSource, context: &ConnectorContext<'_>) -> Result<Self, Error> {
        let drains = context.drain || settings.end.is_some();
        let reads_all = settings.read_from_beginning.unwrap_or(context.holds_offsets)
            || drains
            || context.from_start
            || settings.has_period();
        let member = Member {
            id: context.id.into(),
            settings: settings.clone(),
            resumed: if settings.joins_group && !context.from_start { Resumed::ALL } else { Resumed::None },
            has_one_topic: false,
            group: settings.group_id.as_deref().unwrap_or(context.id).into(),
            start: settings.start.clone().unwrap_or(if reads_all { Start::Earliest } else { Start::Latest }),
            drains,
            resumes_from_held: context.holds_offsets,
            coverage: Coverage::default(),
            gaps_covered_at: Instant::now(),
            lag: context.lag.clone(),
            extent: context.extent.clone(),
            opened_at: Instant::now(),
            session_timeouts: match settings.session_timeout {
                Some(timeout) => [timeout].into(),
                None => SESSION_TIMEOUTS.map(Duration::from_secs).into(),
            },
            fetching: None,
            tail: None,
            watermarks: None,
            inherited: None,
            looking: None,
            next_look: Instant::now(),
            assignment: None,
            current: 0,
            in_flight: InFlight::default(),
            revoked_at: None,
            committed: (Instant::now(), 0),
        };
        Ok(Self { consumer: Some(member.connect()?), member })
    }
}

impl RecordSource for KafkaReader {
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let Self { consumer: Some(consumer), member } = self else { return Ok(Progress::Ended) };
        if consumer.context().is_outdated() {
            if member.awaits_in_flight(consumer) {
                thread::sleep(PAUSE);
            } else {
                *consumer = member.reconnect(consumer)?;
            }
            return Ok(Progress::More);
        }
        member.look_for_partitions(consumer)?;
        if !member.prepare(consumer)? {
            consumer.context().health.check()?;
            return Ok(Progress::More);
        }
        let is_assigned = member.rebalance(consumer, None)?;
        let (mut size, mut timeout) = (0, if is_assigned && !member.is_drained() { POLL_TIMEOUT } else { PAUSE });
        while size < budget {
            let message = match consumer.poll(std::mem::take(&mut timeout)) {
                Some(Ok(message)) => message,
                Some(Err(KafkaError::PartitionEOF(number))) => {
                    member.note_partition_end(consumer, number);
                    continue;
                }
                // An error has been passed to `ConsumerEvents` with its reason, which decides whether to go on.
                _ => break,
            };
            // The message may be from the middle of a topic that is new.
            if consumer.context().is_outdated() {
                return Ok(Progress::More);
            }
            size += RECORD_BYTES + member.load(consumer, &message, batch)?;
        }
        consumer.context().health.check()?;
        if let Some(statistics) = lock(&consumer.context().statistics).take() {
            member.detect_partition_ends(&statistics);
        }
        if is_assigned && !consumer.context().is_outdated() {
            member.cover_trailing_gaps(consumer, batch.rows().len());
        }
        member.report_extent();
        Ok(if member.is_drained() { Progress::Ended } else { Progress::More })
    }

    fn resume(&mut self, ask: &mut AskHeld<'_>) -> Result<(), Error> {
        let Self { consumer: Some(consumer), member: member @ Member { resumes_from_held: true, .. } } = self else {
            return Ok(());
        };
        let events = consumer.context();
        if events.is_outdated() || matches!(lock(&events.rebalances).front(), Some(Rebalance::Revoke)) {
            // What is in flight is committed now, so the next owner finds it held. The read that follows lets go.
            return ask(&[]).map(drop);
        }
        member.rebalance(consumer, Some(ask)).map(drop)
    }

    fn coverage(&mut self) -> Coverage {
        std::mem::take(&mut self.member.coverage)
    }

    fn ack_mode(&self) -> AckMode {
        let Member { settings, resumes_from_held, start, .. } = &self.member;
        // Any other start moves with the end of a partition, so a restart could skip what was in flight.
        let has_fixed_start = matches!(start, Start::Earliest | Start::Time(_));
        if settings.joins_group || (*resumes_from_held && has_fixed_start) { AckMode::Ack } else { AckMode::None }
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        self.consumer.as_deref().map_or(Ok(()), |consumer| self.member.acknowledge(consumer, records))
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(consumer) = self.consumer.take() else { return Ok(()) };
        let Err(reason) = self.member.disconnect(&consumer) else { return Ok(()) };
        if self.member.resumes_from_held {
            consumer.context().report_failed_commit(reason);
            return Ok(());
        }
        Err(Error::failed(format_args!("cannot commit offsets, so the next run reads some records again: {reason}")))
    }
}

impl Drop for KafkaReader {
    fn drop(&mut self) {
        match &self.consumer {
            Some(consumer) if self.member.settings.joins_group => consumer.context().leave(consumer),
            // There is no broker to wait for. Left to itself, rdkafka would take a tenth of a second to notice.
            Some(consumer) => super::client::close(consumer),
            None => {}
        }
    }
}

impl Member {
    /// Returns how many bytes of data it has loaded.
    #[inline]
    fn load(
        &mut self,
        consumer: &KafkaConsumer,
        message: &BorrowedMessage<'_>,
        batch: &mut Batch,
    ) -> Result<usize, Error> {
        let partitions = self.assignment.as_deref_mut().unwrap_or_default();
        let has_one_topic = self.has_one_topic;
        let is_at =
            |id: &TopicPartition| id.partition == message.partition() && (has_one_topic || id.topic == message.topic());
        if !partitions.get(self.current).is_some_and(|partition| is_at(&partition.id)) {
            let Some(index) = partitions.iter().position(|partition| is_at(&partition.id)) else { return Ok(0) };
            self.current = index;
        }
        let (partition, offset) = (&mut partitions[self.current], message.offset());
        partition.is_drained |= offset + 1 >= partition.end;
        if self.drains && offset >= partition.end {
            // What was written after the drain began is left for the next run.
            consumer.pause(&TopicPartition::list([(&partition.id, Offset::Invalid)])).map_err(Error::failed)?;
            return Ok(0);
        }
        let is_selected = self.settings.is_in_period(message);
        if let Some(cursor) = &mut partition.cursor {
            let (origin, next) = (batch.rows().len(), cursor.next_needed(offset));
            cursor.reach(offset, origin, &mut self.coverage);
            if next > offset {
                cursor.skip_to(next);
                partition.is_drained |= next >= partition.end;
                if std::mem::replace(&mut partition.next, next) < next && next - offset >= SEEK_DISTANCE {
                    // Without it the held messages are only read in vain.
                    _ = consumer.seek(&partition.id.topic, partition.id.partition, Offset::Offset(next), TIMEOUT);
                }
                return Ok(0);
            } else if is_selected {
                cursor.load(offset, origin, &mut self.coverage);
            } else {
                cursor.leave_out();
            }
        }
        let size = if is_selected { partition.loader.load(message, batch) } else { 0 };
        partition.next = offset + 1;
        if self.settings.joins_group {
            self.in_flight.add(self.current, offset);
        }
        Ok(size)
    }

    fn acknowledge(&mut self, consumer: &KafkaConsumer, records: u64) -> Result<(), Error> {
        let (offsets, partitions) =
            (self.in_flight.acknowledge(records), self.assignment.as_deref().unwrap_or_default());
        if offsets.is_empty() {
            return Ok(());
        }
        let offsets = offsets.iter().map(|(&index, &offset)| {
            let AssignedPartition { id, cursor, .. } = &partitions[index];
            (id, cursor.as_ref().map_or(offset, |cursor| cursor.next_needed(offset)))
        });
        consumer.store_offsets(&TopicPartition::commits(offsets)).map_err(Error::failed)?;
        let (time, count) = self.committed;
        if records - count >= self.settings.commit_size && time.elapsed() >= MIN_COMMIT_INTERVAL {
            self.committed = (Instant::now(), records);
            consumer.commit_consumer_state(CommitMode::Async).map_err(Error::failed)?;
        }
        Ok(())
    }

    /// Commits the stored offsets, and waits for the answer.
    fn commit(&self, consumer: &KafkaConsumer) -> Result<(), RDKafkaErrorCode> {
        if self.assignment.is_none() || !self.settings.joins_group {
            return Ok(());
        }
        commit_outcome(consumer.commit_consumer_state(CommitMode::Sync))
    }
}
