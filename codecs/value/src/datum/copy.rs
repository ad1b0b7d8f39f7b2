//! Copying into another arena.

use super::{Arena, Datum, Member};
use crate::{Limits, Result};

impl Datum<'_> {
    /// A copy that borrows only from `arena`.
    pub fn copy_to<'b>(&self, arena: &'b Arena) -> Datum<'b> {
        self.copy_within(arena, &Limits::NONE).expect("there is no limit")
    }

    /// Like [`Self::copy_to`], but it stops with an error once the copy is too large or nested too deeply. A value that
    /// holds the same part many times can be far larger than the memory that it takes.
    #[inline]
    pub fn copy_within<'b>(&self, arena: &'b Arena, limits: &Limits) -> Result<Datum<'b>> {
        let mut copy = Datum::Null;
        Copier { arena, limits, size: 0 }.value(self, &mut copy, 0)?;
        Ok(copy)
    }
}

struct Copier<'l, 'b> {
    arena: &'b Arena,
    limits: &'l Limits,
    size: usize,
}

impl<'b> Copier<'_, 'b> {
    /// Writes the copy in place, which is faster than moving it there. `depth` is the number of containers around it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, value: &Datum<'_>, copy: &mut Datum<'b>, depth: usize) -> Result<()> {
        match *value {
            Datum::Null => *copy = Datum::Null,
            Datum::Bool(value) => *copy = Datum::Bool(value),
            Datum::Int(value) => *copy = Datum::Int(value),
            Datum::UInt(value) => *copy = Datum::UInt(value),
            Datum::Float(value) => *copy = Datum::Float(value),
            Datum::Double(value) => *copy = Datum::Double(value),
            Datum::Computed(value) => *copy = Datum::Computed(value),
            Datum::Number(digits) => *copy = Datum::Number(self.bytes(digits)?),
            Datum::Exact(digits) => *copy = Datum::Exact(self.bytes(digits)?),
            Datum::Text(text) => *copy = Datum::Text(self.bytes(text)?),
            Datum::String(text) => *copy = Datum::String(self.bytes(text)?),
            Datum::Symbol(name) => *copy = Datum::Symbol(self.bytes(name)?),
            Datum::Bytes(bytes) => *copy = Datum::Bytes(self.bytes(bytes)?),
            Datum::Decimal(decimal) => {
                self.count(decimal.unscaled().len())?;
                *copy = Datum::Decimal(decimal.copy_to(self.arena));
            }
            Datum::Temporal(value) => *copy = Datum::Temporal(value),
            Datum::Uuid(bytes) => *copy = Datum::Uuid(bytes),
            Datum::List(items) => *copy = Datum::List(self.items(items, depth + 1)?),
            Datum::Object(kind, members) => *copy = Datum::Object(kind, self.members(members, depth + 1)?),
            Datum::Extension(extension) => *copy = self.items(&[extension.fallback], depth)?[0],
        }
        Ok(())
    }

    fn items(&mut self, items: &[Datum<'_>], depth: usize) -> Result<&'b [Datum<'b>]> {
        self.limits.check_nesting(depth)?;
        self.count(size_of_val(items))?;
        let copies = self.arena.bump().alloc_slice_fill_default(items.len());
        for (item, copy) in items.iter().zip(&mut *copies) {
            self.value(item, copy, depth)?;
        }
        Ok(copies)
    }

    fn members(&mut self, members: &[Member<'_>], depth: usize) -> Result<&'b [Member<'b>]> {
        self.limits.check_nesting(depth)?;
        self.count(size_of_val(members))?;
        let copies: &mut [Member<'b>] = self.arena.bump().alloc_slice_fill_default(members.len());
        for ((key, value), copy) in members.iter().zip(&mut *copies) {
            copy.0 = self.bytes(key)?;
            self.value(value, &mut copy.1, depth)?;
        }
        Ok(copies)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bytes(&mut self, bytes: &[u8]) -> Result<&'b [u8]> {
        self.count(bytes.len())?;
        Ok(self.arena.copy_bytes(bytes))
    }

    #[inline]
    fn count(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        self.limits.check_decoded(self.size)
    }
}
