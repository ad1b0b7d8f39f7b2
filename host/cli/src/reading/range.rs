//! Which messages to read, by time, partition and offset.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use schemaduct_connectors::Time;
use schemaduct_pipeline::Step;
use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Error, Row, RowError};

use super::Cause;
use crate::transfer::End;
use crate::transfer::steps::step_from_fn;

#[derive(Clone, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Range {
    /// Only messages from this time on: 2026-10-04T12:00:00Z, 2026-10-04, Unix milliseconds, or an age such as 90m, 1h or 2d
    #[arg(long, value_name = "T", value_parser = millis)]
    since: Option<i64>,
    /// Only messages from before this time
    #[arg(long, value_name = "T", value_parser = millis)]
    until: Option<i64>,
    /// Only these partitions, with commas between
    #[arg(long, short, value_name = "P", value_delimiter = ',', value_parser = clap::value_parser!(i32).range(0..))]
    partition: Vec<i32>,
    /// Only the message at PARTITION:OFFSET, those from PARTITION:FIRST.. on, or PARTITION:FIRST..LAST
    #[arg(long, short, value_name = "P:O", value_parser = offsets, conflicts_with = "partition")]
    offset: Option<Offsets>,
}

#[derive(Clone)]
struct Offsets {
    partition: i32,
    range: RangeInclusive<i64>,
}

impl Range {
    pub(super) fn is_given(&self) -> bool {
        self.since.or(self.until).is_some() || !self.partition.is_empty() || self.offset.is_some()
    }

    /// Whether it may have messages of `partition` from `offset` on.
    #[cfg(feature = "kafka")]
    pub(super) fn reaches(&self, partition: i32, offset: i64) -> bool {
        match &self.offset {
            Some(offsets) => offsets.partition == partition && offset <= *offsets.range.end(),
            None => self.partition.is_empty() || self.partition.contains(&partition),
        }
    }

    /// Refuses a range in which no message can lie.
    pub(super) fn check(&self) -> Result<(), Error> {
        if self.since.zip(self.until).is_some_and(|(since, until)| until <= since) {
            return Err(Error::config("--until must be later than --since, and so a smaller age"));
        }
        Ok(())
    }

    /// Has a Kafka source fetch only these messages.
    pub(super) fn give_to_kafka(&self, source: &mut End) -> Result<(), Error> {
        for (key, millis) in [("since", self.since), ("until", self.until)] {
            if let Some(millis) = millis {
                source.set_by_flag(key, &Timestamp::from_millisecond(millis).map_err(Error::config)?.to_string())?;
            }
        }
        let partitions = self.partition.iter().chain(self.offset.iter().map(|offsets| &offsets.partition));
        let partitions: Vec<_> = partitions.map(i32::to_string).collect();
        if !partitions.is_empty() {
            source.set_by_flag("partitions", &partitions.join(","))?;
        }
        if let Some(Offsets { partition, range }) = &self.offset {
            if source.get("topics").is_some_and(|topics| topics.contains(['^', ','])) {
                return Err(Error::config("--offset needs a single topic"));
            }
            source.set_by_flag("start", &format!("{partition}:{}", range.start()))?;
            if let Some(end) = range.end().checked_add(1) {
                source.set_by_flag("end", &format!("{partition}:{end}"))?;
            }
        }
        Ok(())
    }

    /// The step that does the same for any other source, if there is a range.
    pub(super) fn filter(&self) -> Option<Step> {
        let range = self.clone();
        self.is_given().then(|| step_from_fn(move |batch| batch.retain(|row| range.contains(row))))
    }

    /// A range of something that the messages lack is a mistake in the command, which finding nothing would hide.
    fn contains(&self, row: Row<'_>) -> Result<bool, RowError> {
        let lacks = |what, flags| Error::failed(format_args!("{} has no {what} for {flags}", super::Place::of(row)));
        if row.failure().is_some() {
            return Ok(true);
        }
        if self.since.or(self.until).is_some() {
            let failed_at = Cause::of(row).and_then(|cause| cause.failed_at);
            let time = failed_at.or(row.created_at_millis()?).ok_or_else(|| lacks("time", "--since or --until"))?;
            if self.since.is_some_and(|since| time < since) || self.until.is_some_and(|until| time >= until) {
                return Ok(false);
            }
        }
        if self.partition.is_empty() && self.offset.is_none() {
            return Ok(true);
        }
        let own = row.partition().ok_or_else(|| lacks("partition", "--partition or --offset"))?;
        Ok(match &self.offset {
            Some(Offsets { partition, range }) => {
                own == *partition && row.kafka_offset().is_some_and(|offset| range.contains(&offset.cast_signed()))
            }
            None => self.partition.contains(&own),
        })
    }
}

fn millis(text: &str) -> Result<i64, String> {
    Time::parse(text).map(|time| time.0)
}

fn offsets(text: &str) -> Result<Offsets, &'static str> {
    let natural = |text: &str| text.trim().parse::<i64>().ok().filter(|&number| number >= 0);
    let parse = || {
        let (partition, offsets) = text.split_once(':')?;
        let (first, last) = offsets.split_once("..").unwrap_or((offsets, offsets));
        let range = natural(first)?..=if last.trim().is_empty() { i64::MAX } else { natural(last)? };
        Some(Offsets { partition: natural(partition)?.try_into().ok()?, range }).filter(|own| !own.range.is_empty())
    };
    parse().ok_or("expected a partition and its offsets, such as 2:1500, 2:1500.. or 2:1500..1600")
}
