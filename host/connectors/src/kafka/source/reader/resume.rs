//! Decides where to read each partition of an assignment, if destinations hold offsets.

use std::ops::Range;
use std::sync::Arc;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use schemaduct_pipeline::{AskHeld, Held, OffsetRanges, PartitionId};
use schemaduct_sdk::Error;

use super::Member;
use super::assignment::AssignedPartition;
use crate::kafka::source::client::KafkaConsumer;
use crate::kafka::source::cursor::Cursor;
use crate::kafka::source::identity::identify;
use crate::kafka::source::watermarks::{QueryError, offsets_at};
use crate::kafka::source::{Start, TopicPartition};

/// What is known of one partition.
struct Known<'a> {
    id: &'a Arc<PartitionId>,
    held: &'a Held,
    /// From its oldest message to its end.
    log: Range<u64>,
    /// The group's offset.
    committed: Option<u64>,
    /// Where `start` and `since` begin, or how far an earlier consumer of this run has got.
    start: u64,
}

impl Member {
    /// Moves each partition's start to the first offset that a destination needs, and gives it a cursor. Says whether the
    /// destinations hold anything of them.
    pub(super) fn resume_from_held(
        &mut self,
        consumer: &KafkaConsumer,
        partitions: &mut [AssignedPartition],
        ask: &mut AskHeld<'_>,
    ) -> Result<bool, QueryError> {
        let ids: Vec<TopicPartition> = partitions.iter().map(|partition| partition.id.clone()).collect();
        let identified = identify(consumer, &self.settings, &ids)?;
        let held = ask(&identified).map_err(QueryError::Permanent)?;
        // These come after what is held, so that no other member can have stored more than they show.
        let (lows, ends) = (offsets_at(consumer, &ids, Offset::Beginning)?, offsets_at(consumer, &ids, Offset::End)?);

        let mut gaps = Vec::new();
        for (partition, id) in partitions.iter_mut().zip(&identified) {
            let (low, end) = lows.get(&partition.id).zip(ends.get(&partition.id)).ok_or_else(QueryError::unanswered)?;
            let known = Known {
                id,
                held: &held,
                log: low.cast_unsigned()..end.cast_unsigned(),
                committed: partition.committed.map(i64::cast_unsigned),
                start: self.range_of(&partition.id).start.cast_unsigned(),
            };
            match self.plan(&known, partition) {
                Ok(gap) => gaps.push((id, gap)),
                Err(error) => {
                    // The offsets may be those of a topic that was recreated after its ID was read.
                    identify(consumer, &self.settings, &ids)?;
                    let (is_outdated, reason) = (consumer.context().is_outdated(), "a topic has changed");
                    return Err(if is_outdated {
                        QueryError::Transient(reason.into())
                    } else {
                        QueryError::Permanent(error)
                    });
                }
            }
        }
        gaps.into_iter().for_each(|(id, gap)| self.coverage.push_gap(0, id, gap));
        Ok(identified.iter().any(|id| held.in_each(id).any(|offsets| !offsets.is_empty())))
    }

    /// Gives the offsets that are to count as held without being read.
    fn plan(&self, known: &Known<'_>, partition: &mut AssignedPartition) -> Result<Range<u64>, Error> {
        let Known { id, held, log, committed, .. } = known;
        if let Some(beyond) = held.in_each(id).filter_map(OffsetRanges::end).find(|&end| end > log.end) {
            return Err(Error::failed(format_args!(
                "the destination holds {id} up to offset {beyond}, but it ends at {}, so the brokers have lost messages \
                 or the topic is another; to read the topics again from their beginning, give `topicID` a new name",
                log.end
            )));
        }
        let reads_all = self.start == Start::Earliest && self.settings.since.is_none();
        let mut wanted = if reads_all { 0 } else { self.chosen_start(known) };
        let mut excused = self.check_retention(known, wanted)?;
        if let Some(committed) = committed.filter(|&committed| committed <= log.end)
            && held.predates_offsets
            && held.in_each(id).all(OffsetRanges::is_empty)
        {
            (wanted, excused) = (committed, log.start.min(committed)..committed);
        }

        // The last messages must all be read to be counted. The pipeline then leaves out those that are held.
        let counts_last = matches!(self.start, Start::Last(_));
        let skipped = if counts_last { OffsetRanges::new() } else { held.in_all(id, committed.unwrap_or(known.start)) };
        let start = skipped.next_missing(wanted.min(log.end).max(log.start));
        let uncovered = (!counts_last && !self.settings.has_period()).then_some(start);
        partition.cursor = Some(Cursor::new(Arc::clone(id), skipped, uncovered));
        (partition.start, partition.next) = (start.cast_signed(), start.cast_signed());
        partition.is_drained = partition.start >= partition.end;
        Ok(excused)
    }

    /// Where to begin if not at the oldest message. In a group, and for `latest`, `start` applies only the first time.
    fn chosen_start(&self, Known { id, held, committed, start, .. }: &Known<'_>) -> u64 {
        if !self.settings.joins_group && self.start != Start::Latest {
            return *start;
        }
        let ends = held.destinations.iter().map(|offsets| offsets.as_ref().and_then(|offsets| offsets.get(id).end()));
        ends.filter_map(|end| end.or(*committed)).min().unwrap_or(*start)
    }

    /// Fails if offsets from `wanted` on are gone that follow some which a destination holds, unless that is allowed.
    /// Then it gives a range that has them all.
    fn check_retention(&self, Known { id, held, log, .. }: &Known<'_>, wanted: u64) -> Result<Range<u64>, Error> {
        let first_lost = |offsets: &OffsetRanges| offsets.gaps(offsets.start()?.max(wanted)..log.start).next();
        let Some(lost) = held.in_each(id).filter_map(first_lost).min_by_key(|lost| lost.start) else { return Ok(0..0) };
        let loss = format!("offsets {} to {} of {id} were deleted before they were read", lost.start, lost.end - 1);
        if self.settings.fails_on_data_loss {
            let advice = "to go on without them, set `failOnDataLoss` to `false`";
            return Err(Error::failed(format_args!("{loss}, so the destination would be incomplete; {advice}")));
        }
        tracing::warn!("{}: {loss}", self.id);
        Ok(lost.start..log.start)
    }
}
