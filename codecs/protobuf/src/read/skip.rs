//! Passes over fields without building them.
//!
//! It checks their framing, down through the messages and packed lists in them. It gives no reasons. At a fault, or
//! near the limit of nesting, it gives up, and the message is then read whole.

use schemaduct_value::varint;

use super::{Context, ReadResult, Stop};
use crate::plan::{Skip, Skips};
use crate::wire::{FIXED32, FIXED64, Raw, Wire};

impl<'a> Context<'a, '_> {
    /// Passes over the fields that a pruned message lacks, from the tag at `start`. Returns whether there were any.
    #[inline]
    pub(super) fn skip_fields(
        &mut self,
        skips: u32,
        wire: &mut Wire<'a>,
        start: usize,
        depth: usize,
    ) -> ReadResult<bool> {
        let levels = self.plan.options.limits.nesting.saturating_sub(depth);
        let end = self.skip(&self.plan.skips[skips as usize], start, wire.end(), levels).ok_or(Stop::DISORDER)?;
        if end > start {
            wire.move_to(end);
        }
        Ok(end > start)
    }

    /// The offset of the first tag from `at` that is not to be skipped, or else `end`.
    ///
    /// The fields may open `levels` of containers. A message counts as two, for itself and the list that it may be in.
    fn skip(&mut self, skips: &Skips, mut at: usize, end: usize, levels: usize) -> Option<usize> {
        let (plan, input, levels) = (self.plan, self.input, levels.checked_sub(1)?);
        // An offset may run past `end`, which ends the loop and is refused below.
        while at < end {
            let (tag, start) = match *input.get(at..)? {
                [low @ ..0x80, ..] => (low.into(), at + 1),
                [low, high @ ..0x80, ..] => (u32::from(low & 0x7f) | u32::from(high) << 7, at + 2),
                _ => long_tag(input, at)?,
            };
            at = match skips.by_tag.get(tag as usize).copied().unwrap_or_else(|| skips.find(plan, tag)) {
                Skip::Varint => varint::end(input, start)?,
                Skip::Fixed64 => start + 8,
                Skip::Fixed32 => start + 4,
                Skip::Bytes => content(input, start)?.1,
                Skip::Message(index) => {
                    let (start, end) = content(input, start)?;
                    self.skip_message(index, start, end, levels)?
                }
                Skip::Group(message) => self.skip_group(message, tag, start, end, levels)?,
                Skip::Packed(wire_type) => packed(input, wire_type, start)?,
                Skip::Stop => break,
            };
        }
        (at <= end).then_some(at)
    }

    #[inline(always)]
    fn skip_message(&mut self, index: u32, start: usize, end: usize, levels: usize) -> Option<usize> {
        self.skip(&self.plan.skips[index as usize], start, end, levels.checked_sub(1)?).filter(|&stop| stop == end)
    }

    #[inline(never)]
    fn skip_group(&mut self, message: Option<u32>, tag: u32, start: usize, end: usize, levels: usize) -> Option<usize> {
        let rest = Raw { bits: end.checked_sub(start).filter(|_| end <= self.input.len())? as u64, at: start };
        let mut wire = Wire::new(self.input, rest);
        let content = wire.value(tag, &mut self.scratch.groups).ok()?.range();
        if let Some(index) = message {
            self.skip_message(index, content.start, content.end, levels)?;
        }
        Some(wire.offset())
    }
}

/// Where the content after the length at `at` starts and ends.
#[inline(always)]
fn content(input: &[u8], at: usize) -> Option<(usize, usize)> {
    match *input.get(at)? {
        len @ ..0x80 => Some((at + 1, at + 1 + usize::from(len))),
        _ => long_content(input, at),
    }
}

#[inline(never)]
fn long_content(input: &[u8], at: usize) -> Option<(usize, usize)> {
    let (len, start) = varint::read(input, at)?;
    (len <= (input.len() - start) as u64).then(|| (start, start + len as usize))
}

#[inline(never)]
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
                at = varint::end(input, at)?;
            }
            (at == end).then_some(end)
        }
    }
}
