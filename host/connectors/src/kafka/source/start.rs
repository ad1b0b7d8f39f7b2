//! The settings that say where a source starts and ends.

use std::collections::BTreeMap;

use schemaduct_sdk::settings::Scalar;

use crate::Time;

/// Where a consumer group that has no offsets starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// At the oldest message.
    Earliest,
    /// After the newest message.
    Latest,
    /// This many messages before the end of each partition.
    Last(i64),
    /// At the first message of this time or later, in Unix milliseconds.
    Time(i64),
    /// At these offsets, by partition. Other partitions start at their end.
    Offsets(Offsets),
}

/// Offsets by partition, written as `PARTITION:OFFSET` with commas between.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    /// Those of the partitions that are named.
    pub named: BTreeMap<i32, i64>,
    /// That of all other partitions, written as `*:OFFSET`.
    pub others: Option<i64>,
}

impl Offsets {
    pub(super) fn of(&self, partition: i32) -> Option<i64> {
        self.named.get(&partition).copied().or(self.others)
    }

    fn with(mut self, pair: &str) -> Option<Self> {
        match pair.trim().split_once(':')? {
            ("*", offset) => self.others = Some(natural(offset)?),
            (partition, offset) => _ = self.named.insert(natural(partition)?.try_into().ok()?, natural(offset)?),
        }
        Some(self)
    }
}

impl Scalar for Start {
    fn parse(text: &str) -> Result<Self, String> {
        let last = || natural(text.strip_prefix('-')?).map(Self::Last);
        let offsets = || Offsets::parse(text).ok().map(Self::Offsets);
        let time = || Time::parse(text).ok().map(|time| Self::Time(time.0));
        match text.to_ascii_lowercase().as_str() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            _ => last().or_else(offsets).or_else(time).ok_or_else(|| {
                let (forms, text) = (Time::FORMS, text.escape_debug());
                format!("expected `earliest`, `latest`, `-N`, `PARTITION:OFFSET`, {forms}, found `{text}`")
            }),
        }
    }
}

impl Scalar for Offsets {
    fn parse(text: &str) -> Result<Self, String> {
        let unknown = || format!("expected `PARTITION:OFFSET` with commas between, found `{}`", text.escape_debug());
        text.split(',').try_fold(Self::default(), Self::with).ok_or_else(unknown)
    }
}

fn natural(text: &str) -> Option<i64> {
    text.trim().parse().ok().filter(|&number| number >= 0)
}
