//! The consumer: it fetches the topics' watermarks, joins the group, loads messages and commits offsets.

mod reconnect;
mod startup;

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, Statistics};
use schemaduct_pipeline::{AckMode, ConnectorContext, Extent, Lag, POLL_TIMEOUT, Progress, RecordSource};
use schemaduct_sdk::{Batch, Error};

use super::client::{KafkaConsumer, MIN_COMMIT_INTERVAL, PAUSE};
use super::events::{Rebalance, commit_outcome};
use super::load::PartitionLoader;
use super::offsets::InFlight;
use super::tail::Tail;
use super::watermarks::{self, QueryError, Resumed, Watermarks, unless_transient};
use super::{KafkaSource, Start, TopicPartition};
use crate::network::lock;

/// How long a rebalance waits for the records in flight. Their partitions' next owner reads later ones again.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(10);
/// In seconds. A short one is tried first, since after a crash the partitions wait that long for a new owner.
const SESSION_TIMEOUTS: [u64; 4] = [10, 45, 120, 300];
/// What a record adds to a batch besides its data, so that tombstones fill one too.
const RECORD_BYTES: usize = 16;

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
    metadata_checked_at: Instant,
    /// This member's partitions in order, or `None` while the group has not decided.
    assignment: Option<Vec<AssignedPartition>>,
    /// The index of the latest message's partition, which the next most often has too.
    current: usize,
    in_flight: InFlight,
    revoked_at: Option<Instant>,
    /// When offsets were last committed for `commitOffsetsSize`, and how many records were delivered by then.
    committed: (Instant, u64),
}

struct AssignedPartition {
    id: TopicPartition,
    loader: PartitionLoader,
    /// The first offset that this assignment reads.
    start: i64,
    /// The offset after the latest message that was read.
    next: i64,
    /// Where it ended when the run began. A drain reads nothing from there on.
    end: i64,
    /// Whether all before `end` has been read.
    is_drained: bool,
}

impl KafkaReader {
    pub(super) fn open(settings: &KafkaSource, context: &ConnectorContext<'_>) -> Result<Self, Error> {
        let drains = context.drain || settings.end.is_some();
        let reads_all =
            settings.read_from_beginning == Some(true) || drains || context.from_start || settings.has_period();
        let member = Member {
            id: context.id.into(),
            settings: settings.clone(),
            resumed: if settings.joins_group && !context.from_start { Resumed::ALL } else { Resumed::None },
            has_one_topic: false,
            group: settings.group_id.as_deref().unwrap_or(context.id).into(),
            start: settings.start.clone().unwrap_or(if reads_all { Start::Earliest } else { Start::Latest }),
            drains,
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
            metadata_checked_at: Instant::now(),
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
        let is_assigned = member.rebalance(consumer)?;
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
        member.report_extent();
        Ok(if member.is_drained() { Progress::Ended } else { Progress::More })
    }

    fn ack_mode(&self) -> AckMode {
        if self.member.settings.joins_group { AckMode::Ack } else { AckMode::None }
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        self.consumer.as_deref().map_or(Ok(()), |consumer| self.member.acknowledge(consumer, records))
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some(consumer) = self.consumer.take() else { return Ok(()) };
        self.member.disconnect(&consumer).map_err(|reason| {
            Error::failed(format_args!("cannot commit offsets, so the next run reads some records again: {reason}"))
        })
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
    /// Makes the changes that the group has asked for. Says whether all are made.
    fn rebalance(&mut self, consumer: &KafkaConsumer) -> Result<bool, Error> {
        let mut rebalances = lock(&consumer.context().rebalances);
        while let Some(rebalance) = rebalances.front() {
            let is_made = match rebalance {
                Rebalance::Assign(ids) => self.assign(consumer, ids)?,
                Rebalance::Revoke => self.revoke(consumer)?,
            };
            if !is_made {
                return Ok(false);
            }
            rebalances.pop_front();
        }
        Ok(true)
    }

    fn assign(&mut self, consumer: &KafkaConsumer, ids: &[TopicPartition]) -> Result<bool, Error> {
        let resumed: Vec<_> = ids.iter().filter(|id| self.resumed.contains(&id.topic)).cloned().collect();
        let Some(committed) = unless_transient(consumer, watermarks::committed(consumer, &resumed))? else {
            return Ok(false);
        };
        let (mut partitions, mut commits, mut is_at_end) = (Vec::new(), Vec::new(), true);
        for id in ids {
            // A partition that is newer than the watermarks is read from its beginning, but not by a drain.
            let range = self.watermarks.as_ref().and_then(|watermarks| watermarks.get(id)).copied().unwrap_or_default();
            let start = committed.get(id).copied().unwrap_or(range.start);
            is_at_end &= start == range.end;
            // An offset beyond the end may be reset, and librdkafka commits none below one that it has committed.
            commits.extend((start <= range.end || !committed.contains_key(id)).then_some((id, start)));
            partitions.push(AssignedPartition {
                id: id.clone(),
                loader: PartitionLoader::new(&self.group, id),
                start,
                next: start,
                end: range.end,
                is_drained: range.low == range.end || start == range.end,
            });
        }
        partitions.sort_by(|a, b| a.id.cmp(&b.id));
        // A group wants offsets for all the partitions of a member, so only without one can some be left out.
        let fetches_all = self.settings.joins_group || !self.drains;
        let fetched = partitions.iter().filter(|partition| fetches_all || !partition.is_drained);
        let starts = fetched.map(|partition| (&partition.id, Offset::Offset(partition.next)));
        consumer.assign(&TopicPartition::list(starts)).map_err(Error::failed)?;
        self.log_assignment(ids.len(), !committed.is_empty(), is_at_end);
        self.assignment = Some(partitions);
        *lock(&consumer.context().statistics) = None;
        if self.settings.joins_group {
            self.resumed = Resumed::ALL;
            // Or else a run after a crash would start at a later "latest", and skip what came between.
            consumer.store_offsets(&TopicPartition::commits(commits)).map_err(Error::failed)?;
            self.commit(consumer).unwrap_or_else(|reason| consumer.context().report_failed_commit(reason));
        }
        Ok(true)
    }

    fn log_assignment(&self, partitions: usize, is_resumed: bool, is_at_end: bool) {
        let (id, group) = (&self.id, &self.group);
        let all = self.watermarks.as_ref().map_or(0, Watermarks::len).max(partitions);
        let from = match self.start {
            _ if is_resumed => ", from the group's offsets",
            Start::Latest if is_at_end && partitions > 0 => {
                ", from their end; `start: earliest` would read older messages too"
            }
            _ => "",
        };
        if self.settings.joins_group {
            tracing::info!("{id}: reading {partitions} of {all} partitions in the group {group}{from}");
        } else if !from.is_empty() {
            tracing::info!("{id}: reading {partitions} partitions in no group{from}");
        }
    }

    /// Whether to wait longer for the records in flight before their partitions are given up.
    fn awaits_in_flight(&mut self, consumer: &KafkaConsumer) -> bool {
        let waited = self.revoked_at.get_or_insert_with(Instant::now).elapsed();
        !self.in_flight.is_empty() && waited < REVOKE_TIMEOUT && !consumer.assignment_lost()
    }

    fn revoke(&mut self, consumer: &KafkaConsumer) -> Result<bool, Error> {
        if self.awaits_in_flight(consumer) {
            return Ok(false);
        }
        if self.drains {
            // A pause would outlast the assignment, and the partition may come back with offsets left to read.
            consumer.assignment().and_then(|partitions| consumer.resume(&partitions)).map_err(Error::failed)?;
        }
        // It commits the stored offsets before it joins the group again.
        consumer.unassign().map_err(Error::failed)?;
        self.in_flight.forget();
        (self.assignment, self.revoked_at) = (None, None);
        Ok(true)
    }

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
        let size = if self.settings.is_in_period(message) { partition.loader.load(message, batch) } else { 0 };
        partition.next = offset + 1;
        if self.settings.joins_group {
            self.in_flight.add(self.current, offset);
        }
        Ok(size)
    }

    /// The last offsets of a partition may hold no message: a transaction's marker, or a gap left by compaction.
    fn note_partition_end(&mut self, consumer: &KafkaConsumer, number: i32) {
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
    fn detect_partition_ends(&mut self, statistics: &Statistics) {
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
    fn report_extent(&self) {
        let Some(partitions) = &self.assignment else { return };
        let (mut done, mut total) = (0, 0);
        for &AssignedPartition { start, next, end, is_drained, .. } in partitions {
            let after_start = |offset: i64| u64::try_from(offset - start).unwrap_or(0);
            done += after_start(if is_drained { end } else { next });
            total += after_start(end);
        }
        self.extent.set(done, total);
    }

    fn is_drained(&self) -> bool {
        self.drains && self.assignment.as_ref().is_some_and(|all| all.iter().all(|partition| partition.is_drained))
    }

    fn acknowledge(&mut self, consumer: &KafkaConsumer, records: u64) -> Result<(), Error> {
        let (offsets, partitions) =
            (self.in_flight.acknowledge(records), self.assignment.as_deref().unwrap_or_default());
        if offsets.is_empty() {
            return Ok(());
        }
        let offsets = offsets.iter().map(|(&index, &offset)| (&partitions[index].id, offset));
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
