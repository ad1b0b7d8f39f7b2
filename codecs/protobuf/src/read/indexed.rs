//! Takes values from an index of one message, which is sorted by field and lacks the values that later ones replace.

use std::ops::Range;

use schemaduct_value::{Text, varint};

use super::{Context, Occurrence, Occurrences, ReadResult, Stop};
use crate::plan::{Enum, Field, FieldType, Message, Repetition};
use crate::sorter::Placed;
use crate::wire::{self, DELIMITED, Raw, SET_ITEM, SET_MESSAGE, SET_NUMBER, Wire};

pub(super) struct Indexed {
    /// Where the message's entries start in `Scratch::entries`.
    start: usize,
    unread: Range<usize>,
}

/// One value of a field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// From the highest bits down, so that entries sort by it: the field's position, the offset, and whether the
    /// value is a packed list.
    place: u64,
    bits: u64,
}

impl Entry {
    /// Takes the place of a value that no longer counts.
    const SUPERSEDED: Self = Self { place: u64::MAX, bits: 0 };

    #[inline]
    fn new(position: usize, value: Raw, is_packed: bool) -> Self {
        Self { place: (position as u64) << 32 | (value.at as u64) << 1 | u64::from(is_packed), bits: value.bits }
    }

    #[inline]
    fn value(self) -> Raw {
        Raw { bits: self.bits, at: (self.place as u32 >> 1) as usize }
    }

    #[inline]
    fn is_packed(self) -> bool {
        self.place & 1 == 1
    }
}

impl Placed for Entry {
    #[inline]
    fn position(self) -> usize {
        (self.place >> 32) as usize
    }

    #[inline]
    fn rank(self) -> u64 {
        self.place
    }
}

impl<'a> Occurrences<'a> for Indexed {
    const UNCHECKED: bool = false;
    /// Positions in `Scratch::entries`.
    type Rest = Range<usize>;

    #[inline]
    fn open(context: &mut Context<'a, '_>, message: &'a Message, first: Raw, rest: Range<usize>) -> ReadResult<Self> {
        let start = context.scratch.entries.len();
        context.scan(message, first)?;
        for part in rest {
            context.scan(message, context.scratch.entries[part].value())?;
        }
        context.settle(message, start)?;
        Ok(Self { start, unread: start..context.scratch.entries.len() })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self, context: &mut Context<'a, '_>, message: &'a Message) -> ReadResult<Option<Occurrence<'a>>> {
        Ok(self.unread.next().map(|next| {
            let entry = context.scratch.entries[next];
            let position = entry.position();
            Occurrence {
                position,
                field: &message.fields[position],
                value: entry.value(),
                is_packed: entry.is_packed(),
            }
        }))
    }

    #[inline]
    fn next_of(
        &mut self,
        context: &mut Context<'a, '_>,
        position: usize,
        _: &Field,
    ) -> ReadResult<Option<(Raw, bool)>> {
        Ok(self.take(context, position).map(|entry| (entry.value(), entry.is_packed())))
    }

    #[inline]
    fn rest_of(&mut self, context: &Context<'a, '_>, position: usize) -> Range<usize> {
        let start = self.unread.start;
        while self.take(context, position).is_some() {}
        start..self.unread.start
    }

    #[inline]
    fn close(self, context: &mut Context<'a, '_>) {
        context.scratch.entries.truncate(self.start);
    }
}

impl Indexed {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&mut self, context: &Context<'_, '_>, position: usize) -> Option<Entry> {
        let entry = *context.scratch.entries[self.unread.clone()].first().filter(|next| next.position() == position)?;
        self.unread.start += 1;
        Some(entry)
    }
}

impl Context<'_, '_> {
    /// Adds an entry for each value in one part of a message, and keeps its unknown fields.
    fn scan(&mut self, message: &Message, part: Raw) -> ReadResult {
        let mut wire = Wire::new(self.input, part);
        while !wire.is_empty() {
            let start = wire.offset();
            let tag = wire.tag()?;
            let is_known = match message.field(tag) {
                Some((position, field)) => {
                    let value = wire.value(tag, &mut self.scratch.groups).map_err(Stop::from);
                    let added = value.and_then(|value| self.add(position, field, value, tag != field.tag));
                    added.map_err(|stop| stop.within(message, field, start))?
                }
                None if let Some(skips) = message.skips
                    && self.skip_fields(skips, &mut wire, start, self.depth)? =>
                {
                    true
                }
                None => {
                    let value = wire.skip(tag, &mut self.scratch.groups)?;
                    message.is_set && tag == SET_ITEM && self.add_set_item(message, value)?
                }
            };
            if !is_known {
                self.keep_unknown(start..wire.offset());
            }
        }
        Ok(())
    }

    /// Returns false for what a closed enum does not declare, which makes the value, or its map entry, unknown.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, position: usize, field: &Field, value: Raw, is_packed: bool) -> ReadResult<bool> {
        let plan = self.plan;
        if let Some(closed) = plan.closed_enum(field.kind) {
            if is_packed {
                return self.add_declared(position, field, closed, value).map(|()| true);
            } else if closed.label(value.bits as i32).is_none() {
                return Ok(false);
            }
        } else if field.repetition == Repetition::Map
            && let Some(closed) = plan.closed_enum(plan.entry_of(field).1[1].kind)
            && closed.label(self.key_and_value(field, value)?[1].bits as i32).is_none()
        {
            return Ok(false);
        }
        if !is_packed || value.bits != 0 {
            self.scratch.entries.push(Entry::new(position, value, is_packed));
        }
        Ok(true)
    }

    /// Splits a packed list of a closed enum into its declared values and unknown fields.
    fn add_declared(&mut self, position: usize, field: &Field, closed: &Enum, list: Raw) -> ReadResult {
        let mut wire = Wire::new(self.input, list);
        while !wire.is_empty() {
            let value = wire.value(field.tag, &mut self.scratch.groups)?;
            if closed.label(value.bits as i32).is_some() {
                self.scratch.entries.push(Entry::new(position, value, false));
            } else if self.plan.options.keeps_unknown_fields() {
                varint::write(&mut self.scratch.unknown, field.tag.into());
                varint::write(&mut self.scratch.unknown, value.bits);
            }
        }
        Ok(())
    }

    /// Returns false unless the item holds an extension that the schema knows.
    fn add_set_item(&mut self, set: &Message, item: Raw) -> ReadResult<bool> {
        let parts = Wire::new(self.input, item).last_of([SET_NUMBER, SET_MESSAGE], &mut self.scratch.groups)?;
        if let [Some(Raw { bits: number @ ..0x2000_0000, .. }), Some(value)] = parts
            && let Some((position, _)) = set.field(wire::tag(number as u32, DELIMITED))
        {
            self.scratch.entries.push(Entry::new(position, value, false));
            return Ok(true);
        }
        Ok(false)
    }

    fn key_and_value(&mut self, map: &Field, entry: Raw) -> ReadResult<[Raw; 2]> {
        let tags = self.plan.entry_of(map).1.map(|field| field.tag);
        Ok(Wire::new(self.input, entry).last_of(tags, &mut self.scratch.groups)?.map(Option::unwrap_or_default))
    }

    /// Sorts the entries from `start`, and removes those that later ones replace.
    fn settle(&mut self, message: &Message, start: usize) -> ReadResult {
        if !message.oneofs.is_empty() && self.settle_oneofs(message, start)? {
            self.sweep(start);
        }
        if !self.scratch.sorter.sort(&mut self.scratch.entries[start..], message.fields.len()) {
            return Ok(());
        }
        let (mut from, mut superseded) = (start, false);
        while let entries @ [first, ..] = &self.scratch.entries[from..] {
            let count = entries.iter().take_while(|entry| entry.position() == first.position()).count();
            if count > 1 {
                superseded |= self.settle_field(message, from..from + count)?;
            }
            from += count;
        }
        if superseded {
            self.sweep(start);
        }
        Ok(())
    }

    fn sweep(&mut self, start: usize) {
        self.scratch.entries.extract_if(start.., |entry| entry.place == Entry::SUPERSEDED.place).for_each(drop);
    }

    /// Of a oneof, only the values after the last one of any other member count. Returns whether any do not.
    fn settle_oneofs(&mut self, message: &Message, start: usize) -> ReadResult<bool> {
        let bits = self.scratch.entries[start..].iter().map(|entry| message.fields[entry.position()].oneof_bit);
        if { bits }.try_fold(0, |seen, bit| (seen & bit == 0).then_some(seen | bit)).is_some() {
            return Ok(false);
        }
        self.scratch.oneofs.clear();
        self.scratch.oneofs.resize(message.oneofs.len(), None);
        let mut superseded = false;
        for at in (start..self.scratch.entries.len()).rev() {
            let position = self.scratch.entries[at].position();
            let Some(oneof) = message.fields[position].oneof else { continue };
            let member = self.scratch.oneofs[oneof as usize].get_or_insert(position);
            if *member != position {
                *member = usize::MAX;
                self.supersede(message, at)?;
                superseded = true;
            }
        }
        Ok(superseded)
    }

    /// Of a singular scalar and of a map key, only the last value counts. Returns whether any do not.
    fn settle_field(&mut self, message: &Message, entries: Range<usize>) -> ReadResult<bool> {
        let field = &message.fields[self.scratch.entries[entries.start].position()];
        match (field.repetition, field.kind) {
            (Repetition::Single, FieldType::Message(_)) | (Repetition::List | Repetition::PackedList, _) => Ok(false),
            (Repetition::Single, _) => {
                (entries.start..entries.end - 1).try_for_each(|at| self.supersede(message, at))?;
                Ok(true)
            }
            (Repetition::Map, _) => {
                let first_key = self.scratch.keys.open();
                for at in entries.clone() {
                    let entry = self.scratch.entries[at].value();
                    let [key, _] =
                        self.key_and_value(field, entry).map_err(|stop| stop.within(message, field, entry.at))?;
                    self.push_key(self.plan.entry_of(field).1[0], key);
                }
                // No entry of a map is packed, so that bit is free to mark the ones to remove.
                let map = &mut self.scratch.entries[entries.clone()];
                self.scratch.keys.close(first_key, self.input, |earlier, _| map[earlier].place |= 1);
                let mut superseded = false;
                for at in entries {
                    if self.scratch.entries[at].is_packed() {
                        self.supersede(message, at)?;
                        superseded = true;
                    }
                }
                Ok(superseded)
            }
        }
    }

    fn supersede(&mut self, message: &Message, at: usize) -> ReadResult {
        let entry = std::mem::replace(&mut self.scratch.entries[at], Entry::SUPERSEDED);
        self.check(message, &message.fields[entry.position()], entry.value(), self.depth)
    }

    /// A value that is replaced must still be well formed: otherwise the bytes are probably not this message at all.
    fn check(&mut self, message: &Message, field: &Field, value: Raw, depth: usize) -> ReadResult {
        let checked = match self.plan.message_of(field.kind) {
            Some(inner) => self.check_fields(inner, value, depth + 1),
            None if field.kind == FieldType::String => {
                Text::from_utf8(value.span(self.input)).map(drop).map_err(Stop::from)
            }
            None => Ok(()),
        };
        checked.map_err(|stop| stop.within(message, field, value.at))
    }

    fn check_fields(&mut self, message: &Message, content: Raw, depth: usize) -> ReadResult {
        self.plan.options.limits.check_nesting(depth)?;
        let mut wire = Wire::new(self.input, content);
        while !wire.is_empty() {
            let start = wire.offset();
            let tag = wire.tag()?;
            if let Some(skips) = message.skips
                && self.skip_fields(skips, &mut wire, start, depth)?
            {
                continue;
            }
            let value = wire.skip(tag, &mut self.scratch.groups)?;
            match message.field(tag) {
                Some((_, field)) if tag == field.tag => self.check(message, field, value, depth)?,
                Some((_, field)) => {
                    let mut packed = Wire::new(self.input, value);
                    while !packed.is_empty() {
                        packed.value(field.tag, &mut self.scratch.groups)?;
                    }
                }
                None => {}
            }
        }
        Ok(())
    }
}
