//! Offsets of one partition.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Offsets as half-open ranges that are in order and do not touch. They are stored as text: `0..120,200..250`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct OffsetRanges(Vec<Range<u64>>);

impl OffsetRanges {
    /// No offsets.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds `offsets`.
    pub fn insert(&mut self, offsets: Range<u64>) {
        if offsets.is_empty() {
            return;
        }
        let touched = self.0.partition_point(|own| own.end < offsets.start)
            ..self.0.partition_point(|own| own.start <= offsets.end);
        let merge = |all: Range<u64>, own: &Range<u64>| all.start.min(own.start)..all.end.max(own.end);
        let merged = self.0[touched.clone()].iter().fold(offsets, merge);
        self.0.splice(touched, [merged]);
    }

    /// Takes `offsets` out.
    pub fn remove(&mut self, offsets: Range<u64>) {
        let overlapped = self.overlapped(&offsets);
        if !overlapped.is_empty() {
            let rest = [self.0[overlapped.start].start..offsets.start, offsets.end..self.0[overlapped.end - 1].end];
            self.0.splice(overlapped, rest.into_iter().filter(|range| !range.is_empty()));
        }
    }

    /// Whether it has `offset`.
    pub fn contains(&self, offset: u64) -> bool {
        self.next_missing(offset) != offset
    }

    /// Whether it has any of `offsets`.
    pub fn overlaps(&self, offsets: Range<u64>) -> bool {
        !self.overlapped(&offsets).is_empty()
    }

    /// The first offset that it lacks, from `offset` on.
    pub fn next_missing(&self, offset: u64) -> u64 {
        let next = self.0.get(self.0.partition_point(|own| own.end <= offset));
        next.filter(|own| own.start <= offset).map_or(offset, |own| own.end)
    }

    /// The parts of `offsets` that it has.
    pub fn within(&self, offsets: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let overlapped = self.0[self.overlapped(&offsets)].iter();
        overlapped.map(move |own| own.start.max(offsets.start)..own.end.min(offsets.end))
    }

    /// The parts of `offsets` that it lacks.
    pub fn gaps(&self, offsets: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let (mut start, end) = (offsets.start, offsets.end);
        let bounds = self.within(offsets).chain(std::iter::once(end..end));
        bounds.map(move |own| std::mem::replace(&mut start, own.end)..own.start).filter(|gap| !gap.is_empty())
    }

    /// The offsets that `other` has too.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.iter().flat_map(|own| other.within(own)).collect())
    }

    /// The ranges, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u64>> + ExactSizeIterator {
        self.0.iter().cloned()
    }

    /// Whether it has no offset.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lowest offset.
    pub fn start(&self) -> Option<u64> {
        self.0.first().map(|first| first.start)
    }

    /// The offset after the highest.
    pub fn end(&self) -> Option<u64> {
        self.0.last().map(|last| last.end)
    }

    /// The indexes of the ranges that share an offset with `offsets`.
    fn overlapped(&self, offsets: &Range<u64>) -> Range<usize> {
        if offsets.is_empty() {
            return 0..0;
        }
        self.0.partition_point(|own| own.end <= offsets.start)..self.0.partition_point(|own| own.start < offsets.end)
    }
}

impl From<Range<u64>> for OffsetRanges {
    fn from(offsets: Range<u64>) -> Self {
        let mut ranges = Self::new();
        ranges.insert(offsets);
        ranges
    }
}

impl fmt::Display for OffsetRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ranges = self.0.iter().enumerate();
        ranges.try_for_each(|(index, own)| write!(f, "{}{}..{}", if index == 0 { "" } else { "," }, own.start, own.end))
    }
}

impl FromStr for OffsetRanges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Kafka's offsets are signed.
        let offset = |text: &str| u64::try_from(text.parse::<i64>().ok()?).ok();
        let mut ranges = Self::new();
        for part in text.split_terminator(',') {
            let range = part.split_once("..").and_then(|(start, end)| Some(offset(start)?..offset(end)?));
            let fault = || format!("`{}` is no range of offsets, such as `0..120`", part.escape_debug());
            ranges.insert(range.filter(|range| !range.is_empty()).ok_or_else(fault)?);
        }
        Ok(ranges)
    }
}

impl From<OffsetRanges> for String {
    fn from(ranges: OffsetRanges) -> Self {
        ranges.to_string()
    }
}

impl TryFrom<String> for OffsetRanges {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
