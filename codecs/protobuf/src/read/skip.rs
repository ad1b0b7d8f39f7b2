//! Passes over fields without building them.
//!
//! It checks their framing, down through the messages and packed lists in them. It gives no reasons. At a fault, or
//! near the limit of nesting, it gives up, and the message is then read whole.

use std::ops::Range;

use schemaduct_value::varint;

use super::{Context, ReadResult, Stop};
use crate::plan::Skip;
use crate::wire::{self, FIXED32, FIXED64, Raw, VARINT, Wire};

impl<'a> Context<'a, '_> {
    /// Passes over the fields that a pruned message lacks, from the tag at `start`. Returns whether there were any.
    #[inline(never)]
    pub(super) fn skip_fields(
        &mut self,
        skips: u32,
        wire: &mut Wire<'a>,
        start: usize,
        depth: usize,
    ) -> ReadResult<bool> {
        let end = self.next_wanted(skips, start..wire.end(), depth)?;
        if end > start {
            wire.move_to(end);
        }
        Ok(end > start)
    }

    /// The offset of the first tag in `rest` that a pruned message at `depth` does not skip, or else the end of `rest`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn next_wanted(&mut self, skips: u32, rest: Range<usize>, depth: usize) -> ReadResult<usize> {
        self.skip(skips, rest, self.plan.options.limits.nesting.saturating_sub(depth)).ok_or(Stop::DISORDER)
    }

    /// The fields may open `levels` of containers. A message counts as two, for itself and the list that it may be in.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn skip(&mut self, index: u32, rest: Range<usize>, levels: usize) -> Option<usize> {
        let (plan, input, mut at) = (self.plan, self.input, rest.start);
        let (message, skips) = (input.get(..rest.end).filter(|_| levels > 0)?, &plan.skips[index as usize]);
        let by_short_tag: &[Skip; 0x80] = skips.by_tag.first_chunk()?;
        // An offset may run past the end of the message, which ends the loop and is then refused.
        while let Some(&first) = message.get(at) {
            let (tag, start, skip) = if first < 0x80 {
                (first.into(), at + 1, by_short_tag[usize::from(first)])
            } else {
                let (tag, start) = match message.get(at + 1) {
                    Some(&second @ ..0x80) => (u32::from(first & 0x7f) | u32::from(second) << 7, at + 2),
                    _ => long_tag(message, at)?,
                };
                (tag, start, skips.by_tag.get(tag as usize).copied().unwrap_or_else(|| skips.find(plan, tag)))
            };
            at = match skip {
                Skip::Varint => varint_end(input, start)?,
                Skip::Bytes => content(message, start)?.1,
                Skip::Message(inner) => {
                    let (start, end) = content(message, start)?;
                    self.skip_message(inner, start..end, levels).then_some(end)?
                }
                Skip::Time(inner) => {
                    let (start, end) = content(message, start)?;
                    let is_usual = levels > 2 && after_seconds_and_nanos(input, start..end) == Some(end);
                    (is_usual || self.skip_message(inner, start..end, levels)).then_some(end)?
                }
                Skip::Fixed(len) => start + usize::from(len),
                Skip::Stop => return Some(at),
                Skip::Packed(wire_type) => packed(input, wire_type.into(), start)?,
                Skip::Group => self.skip_group(index, tag, start..rest.end, levels)?,
            };
        }
        (at == rest.end).then_some(at)
    }

    /// Whether `content` is a well-formed message. `levels` are those of the message around it.
    #[inline(never)]
    fn skip_message(&mut self, index: u32, content: Range<usize>, levels: usize) -> bool {
        self.skip(index, content.clone(), levels.saturating_sub(2)) == Some(content.end)
    }

    #[cold]
    fn skip_group(&mut self, skips: u32, tag: u32, rest: Range<usize>, levels: usize) -> Option<usize> {
        let mut wire = Wire::new(self.input, Raw { bits: self.input.get(rest.clone())?.len() as u64, at: rest.start });
        let content = wire.value(tag, &mut self.scratch.groups).ok()?.range();
        let inner = self.plan.skips[skips as usize].message_under(self.plan, tag);
        inner.is_none_or(|inner| self.skip_message(inner, content, levels)).then_some(wire.offset())
    }
}

/// Passes over the two fields of a time as writers put them. Times are common, and so small that a call would cost more.
#[inline(always)]
fn after_seconds_and_nanos(input: &[u8], content: Range<usize>) -> Option<usize> {
    let (message, mut at) = (input.get(..content.end)?, content.start);
    for number in [1, 2] {
        if message.get(at) == Some(&(wire::tag(number, VARINT) as u8)) {
            at = varint::short_end(input, at + 1, 8)?;
        }
    }
    Some(at)
}

#[inline(always)]
fn varint_end(input: &[u8], at: usize) -> Option<usize> {
    varint::short_end(input, at, 8).or_else(|| long_varint_end(input, at))
}

#[cold]
fn long_varint_end(input: &[u8], at: usize) -> Option<usize> {
    varint::read(input, at).map(|(_, end)| end)
}

/// Where the content after the length at `at` starts and ends.
#[inline(always)]
fn content(input: &[u8], at: usize) -> Option<(usize, usize)> {
    match *input.get(at)? {
        len @ ..0x80 => Some((at + 1, at + 1 + usize::from(len))),
        low if let Some(&high @ ..0x80) = input.get(at + 1) => {
            Some((at + 2, at + 2 + (usize::from(low & 0x7f) | usize::from(high) << 7)))
        }
        _ => long_content(input, at),
    }
}

#[cold]
fn long_content(input: &[u8], at: usize) -> Option<(usize, usize)> {
    let (len, start) = varint::read(input, at)?;
    (len <= (input.len() - start) as u64).then(|| (start, start + len as usize))
}

#[cold]
fn long_tag(input: &[u8], at: usize) -> Option<(u32, usize)> {
    let mut wire = Wire::new(input, Raw { bits: (input.len() - at) as u64, at });
    Some((wire.tag().ok()?, wire.offset()))
}

/// The end of a packed list, if it holds a whole number of values.
#[inline(never)]
fn packed(input: &[u8], wire_type: u32, at: usize) -> Option<usize> {
    let (mut at, end) = content(input, at)?;
    match wire_type {
        FIXED64 => (end - at).is_multiple_of(8).then_some(end),
        FIXED32 => (end - at).is_multiple_of(4).then_some(end),
        _ => {
            while at < end {
                at = varint_end(input, at)?;
            }
            (at == end).then_some(end)
        }
    }
}
