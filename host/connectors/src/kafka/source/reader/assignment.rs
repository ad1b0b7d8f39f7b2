//! Takes the partitions that a member is given, and gives them up.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use schemaduct_pipeline::AskHeld;
use schemaduct_sdk::Error;

use super::Member;
use crate::kafka::source::client::KafkaConsumer;
use crate::kafka::source::cursor::Cursor;
use crate::kafka::source::events::{Rebalance, commit_outcome};
use crate::kafka::source::load::PartitionLoader;
use crate::kafka::source::watermarks::{self, PartitionRange, Resumed, Watermarks, unless_transient};
use crate::kafka::source::{Start, TopicPartition};
use crate::network::lock;

/// How long a rebalance waits for the records in flight. Their partitions' next owner reads later ones again.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct AssignedPartition {
    pub(super) id: TopicPartition,
    pub(super) loader: PartitionLoader,
    /// If destinations hold offsets.
    pub(super) cursor: Option<Cursor>,
    /// The group's offset when it was assigned.
    pub(super) committed: Option<i64>,
    /// The first offset that this assignment reads.
    pub(super) start: i64,
    /// The offset after the latest message that was read.
    pub(super) next: i64,
    /// Where it ended when the run began. A drain reads nothing from there on.
    pub(super) end: i64,
    /// Whether all before `end` has been read.
    pub(super) is_drained: bool,
}

impl Member {
    /// Makes the changes that the group has asked for, and says whether all are made. Where destinations hold offsets,
    /// partitions are taken only with `ask`.
    pub(super) fn rebalance(
        &mut self,
        consumer: &KafkaConsumer,
        mut ask: Option<&mut AskHeld<'_>>,
    ) -> Result<bool, Error> {
        let rebalances = &consumer.context().rebalances;
        loop {
            // The lock is not kept, since a poll may queue another.
            let Some(rebalance) = lock(rebalances).front().cloned() else { return Ok(true) };
            let is_made = match rebalance {
                Rebalance::Assign(_) if self.resumes_from_held && ask.is_none() => false,
                Rebalance::Assign(ids) => self.assign(consumer, &ids, ask.as_deref_mut())?,
                Rebalance::Revoke => self.revoke(consumer)?,
            };
            if !is_made {
                return Ok(false);
            }
            lock(rebalances).pop_front();
        }
    }

    /// A partition that is newer than the watermarks is read from its beginning, but not by a drain.
    pub(super) fn range_of(&self, id: &TopicPartition) -> PartitionRange {
        self.watermarks.as_ref().and_then(|watermarks| watermarks.get(id)).copied().unwrap_or_default()
    }

    fn assign(
        &mut self,
        consumer: &KafkaConsumer,
        ids: &[TopicPartition],
        ask: Option<&mut AskHeld<'_>>,
    ) -> Result<bool, Error> {
        let resumed: Vec<_> = ids.iter().filter(|id| self.resumed.contains(&id.topic)).cloned().collect();
        let Some(committed) = unless_transient(consumer, watermarks::committed(consumer, &resumed))? else {
            return Ok(false);
        };
        let mut partitions = Vec::from_iter(ids.iter().map(|id| {
            let (range, committed) = (self.range_of(id), committed.get(id).copied());
            let start = committed.unwrap_or(range.start);
            AssignedPartition {
                id: id.clone(),
                loader: PartitionLoader::new(&self.group, id),
                cursor: None,
                committed,
                start,
                next: start,
                end: range.end,
                is_drained: range.low == range.end || start == range.end,
            }
        }));
        partitions.sort_by(|a, b| a.id.cmp(&b.id));
        let resumed_from = match ask.map(|ask| self.resume_from_held(consumer, &mut partitions, ask)) {
            Some(outcome) => match unless_transient(consumer, outcome)? {
                Some(is_held) => is_held.then_some(", from the offsets that the destination holds"),
                None => return Ok(false),
            },
            None => (!committed.is_empty()).then_some(", from the group's offsets"),
        };
        // A group wants offsets for all the partitions of a member, so only without one can some be left out.
        let fetches_all = self.settings.joins_group || !self.drains;
        let fetched = partitions.iter().filter(|partition| fetches_all || !partition.is_drained);
        let starts = fetched.map(|partition| (&partition.id, Offset::Offset(partition.next)));
        consumer.assign(&TopicPartition::list(starts)).map_err(Error::failed)?;
        self.log_assignment(&partitions, resumed_from);
        self.assignment = Some(partitions);
        *lock(&consumer.context().statistics) = None;
        if self.settings.joins_group {
            self.resumed = Resumed::ALL;
            self.commit_starts(consumer)?;
        }
        Ok(true)
    }

    /// Or else a run after a crash would start at a later "latest", and skip what came between.
    fn commit_starts(&self, consumer: &KafkaConsumer) -> Result<(), Error> {
        // An offset beyond the end may be reset, and librdkafka commits no stored one below one that it has committed.
        let is_valid = |partition: &&AssignedPartition| {
            partition.start <= partition.end || partition.committed.is_none() || partition.cursor.is_some()
        };
        let partitions = self.assignment.iter().flatten().filter(is_valid);
        let starts = TopicPartition::commits(partitions.map(|partition| (&partition.id, partition.start)));
        consumer.store_offsets(&starts).map_err(Error::failed)?;
        let outcome = if self.resumes_from_held {
            // The group may be ahead of the destination, and lag monitors should see that.
            commit_outcome(consumer.commit(&starts, CommitMode::Sync))
        } else {
            self.commit(consumer)
        };
        outcome.unwrap_or_else(|reason| consumer.context().report_failed_commit(reason));
        Ok(())
    }

    fn log_assignment(&self, partitions: &[AssignedPartition], resumed_from: Option<&str>) {
        let is_at_end = partitions.iter().all(|partition| partition.start == partition.end);
        let partitions = partitions.len();
        let (id, group) = (&self.id, &self.group);
        let all = self.watermarks.as_ref().map_or(0, Watermarks::len).max(partitions);
        let from = resumed_from.unwrap_or(match self.start {
            Start::Latest if is_at_end && partitions > 0 => {
                ", from their end; `start: earliest` would read older messages too"
            }
            _ => "",
        });
        if self.settings.joins_group {
            tracing::info!("{id}: reading {partitions} of {all} partitions in the group {group}{from}");
        } else if !from.is_empty() {
            tracing::info!("{id}: reading {partitions} partitions in no group{from}");
        }
    }

    /// Whether to wait longer for the records in flight before their partitions are given up.
    pub(super) fn awaits_in_flight(&mut self, consumer: &KafkaConsumer) -> bool {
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
}
