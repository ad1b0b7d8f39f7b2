//! Takes values straight from the wire.

use super::{Context, Occurrence, Occurrences, ReadResult, Stop};
use crate::plan::{Field, Message};
use crate::wire::{Raw, Wire};

/// `SKIPS` is for a plan's pruned root, so that reading a whole message never has to look for skips.
pub(super) struct InOrder<'a, const SKIPS: bool>(Wire<'a>);

impl<'a, const SKIPS: bool> Occurrences<'a> for InOrder<'a, SKIPS> {
    const UNCHECKED: bool = true;
    type Rest = ();

    #[inline]
    fn open(context: &mut Context<'a, '_>, _: &'a Message, first: Raw, (): ()) -> ReadResult<Self> {
        Ok(Self(Wire::new(context.input, first)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self, context: &mut Context<'a, '_>, message: &'a Message) -> ReadResult<Option<Occurrence<'a>>> {
        while !self.0.is_empty() {
            if SKIPS && let Some(skips) = message.skips {
                self.0.move_to(context.next_wanted(skips, self.0.offset()..self.0.end(), context.depth)?);
                if self.0.is_empty() {
                    break;
                }
            }
            let start = self.0.offset();
            let tag = self.0.tag()?;
            if let Some((position, field)) = message.field(tag) {
                let value = self.0.value(tag, &mut context.scratch.groups)?;
                return Ok(Some(Occurrence { position, field, value, is_packed: tag != field.tag }));
            }
            self.0 = after_unknown(self.0, context, message, tag, start)?;
        }
        Ok(None)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_of(&mut self, context: &mut Context<'a, '_>, _: usize, field: &Field) -> ReadResult<Option<(Raw, bool)>> {
        if !self.0.take_tag(field.tag) {
            return Ok(None);
        }
        Ok(Some((self.0.value(field.tag, &mut context.scratch.groups)?, false)))
    }

    #[inline]
    fn rest_of(&mut self, _: &Context<'a, '_>, _: usize) {}

    #[inline]
    fn close(self, _: &mut Context<'a, '_>) {}
}

#[inline(never)]
fn after_unknown<'a>(
    mut wire: Wire<'a>,
    context: &mut Context<'a, '_>,
    message: &Message,
    tag: u32,
    start: usize,
) -> ReadResult<Wire<'a>> {
    if message.is_set {
        return Err(Stop::DISORDER);
    }
    wire.skip(tag, &mut context.scratch.groups)?;
    context.keep_unknown(start..wire.offset());
    Ok(wire)
}
