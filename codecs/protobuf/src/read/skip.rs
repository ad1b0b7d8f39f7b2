//! Passes over fields without building them.
//!
//! It checks their framing, down through the messages and packed lists in them. It gives no reasons. At a fault, or
//! near the limit of nesting, it gives up, and the message is then read whole.

use std::ops::Range;

use schemaduct_value::varint;

use super::{Context, ReadResult, Stop};
use crate::plan::{RareSkip, Skip};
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
        self.scratch.skipped.clear();
        let levels = self.plan.options.limits.nesting.saturating_sub(depth);
        let end = self.skip(skips, start, wire.end(), levels).ok_or(Stop::DISORDER)?;
        if end > start {
            wire.move_to(end);
        }
        Ok(end > start)
    }

    /// The offset of the first tag from `at` that is not to be skipped, or else `end`. `index` is that of the skips.
    ///
    /// The fields may open `levels` of containers. A message counts as two, for itself and the list that it may be in.
    /// It does not recurse for them, since a call would cost more than a small message does.
    #[inline(never)]
    fn skip(&mut self, mut index: u32, mut at: usize, mut end: usize, levels: usize) -> Option<usize> {
        let (plan, input, outer) = (self.plan, self.input, self.scratch.skipped.len());
        let most = outer + levels.checked_sub(1)? / 2;
        let mut by_tag = &*plan.skips[index as usize].by_tag;
        loop {
            // An offset may run past `end`, which is then refused.
            if at >= end {
                if at > end || self.scratch.skipped.len() == outer {
                    return (at == end).then_some(at);
                }
                (index, end) = self.scratch.skipped.pop()?;
                by_tag = &plan.skips[index as usize].by_tag;
                continue;
            }
            let (tag, start) = match *input.get(at)? {
                low @ ..0x80 => (low.into(), at + 1),
                low if let Some(&high @ ..0x80) = input.get(at + 1) => {
                    (u32::from(low & 0x7f) | u32::from(high) << 7, at + 2)
                }
                _ => long_tag(input, at)?,
            };
            let found;
            let skip = match by_tag.get(tag as usize) {
                Some(skip) => skip,
                None => {
                    found = plan.skips[index as usize].find(plan, tag);
                    &found
                }
            };
            match skip {
                Skip::Varint => at = varint::end(input, start)?,
                Skip::Bytes => at = content(input, start)?.1,
                Skip::Message(inner) if self.scratch.skipped.len() < most => {
                    self.scratch.skipped.push((index, end));
                    (at, end) = content(input, start)?;
                    (index, by_tag) = (*inner, &plan.skips[*inner as usize].by_tag);
                }
                Skip::Message(_) => return None,
                Skip::Rare(RareSkip::Fixed(len)) => at = start + usize::from(*len),
                Skip::Rare(RareSkip::Stop) => return (self.scratch.skipped.len() == outer).then_some(at),
                Skip::Rare(RareSkip::Packed(wire_type)) => at = packed(input, (*wire_type).into(), start)?,
                Skip::Rare(RareSkip::Group) => {
                    let levels = levels - 2 * (self.scratch.skipped.len() - outer);
                    at = self.skip_group(index, tag, start..end, levels)?;
                }
            }
        }
    }

    #[inline(never)]
    fn skip_group(&mut self, skips: u32, tag: u32, rest: Range<usize>, levels: usize) -> Option<usize> {
        let mut wire = Wire::new(self.input, Raw { bits: self.input.get(rest.clone())?.len() as u64, at: rest.start });
        let content = wire.value(tag, &mut self.scratch.groups).ok()?.range();
        if let Some(inner) = self.plan.skips[skips as usize].message_under(self.plan, tag) {
            self.skip(inner, content.start, content.end, levels.checked_sub(2)?).filter(|&end| end == content.end)?;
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
