//! The memory of one run. Everything is counted, so that no mapping can take more than its limit.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;
use schemaduct_value::Limits;

use super::{Member, Val};
use crate::error::{Fault, Result};

pub(crate) struct Arena<'a> {
    bump: &'a Bump,
    scratch: RefCell<&'a mut Vec<u8>>,
    left: Cell<usize>,
    pub(crate) limits: &'a Limits,
}

impl<'a> Arena<'a> {
    pub(super) fn new(bump: &'a Bump, scratch: &'a mut Vec<u8>, limits: &'a Limits) -> Self {
        Self { bump, scratch: RefCell::new(scratch), left: Cell::new(limits.decoded_bytes), limits }
    }

    /// Fails unless `bytes` more could be spent.
    #[inline]
    pub(crate) fn afford(&self, bytes: usize) -> Result<()> {
        if bytes <= self.left.get() { Ok(()) } else { Err(self.exhausted()) }
    }

    #[inline]
    pub(crate) fn spend(&self, bytes: usize) -> Result<()> {
        self.afford(bytes)?;
        self.left.set(self.left.get() - bytes);
        Ok(())
    }

    /// Counts a step that allocates nothing as if it made one value, so that the limit also ends runaway work.
    #[inline]
    pub(crate) fn step(&self) -> Result<()> {
        self.spend(size_of::<Val<'_>>())
    }

    /// The value is never dropped, so it must own no memory outside the arena.
    #[inline]
    pub(crate) fn keep<T>(&self, value: T) -> Result<&'a mut T> {
        self.spend(size_of::<T>())?;
        Ok(self.bump.alloc(value))
    }

    #[inline]
    pub(crate) fn copy<T: Copy>(&self, items: &[T]) -> Result<&'a mut [T]> {
        self.spend(size_of_val(items))?;
        Ok(self.bump.alloc_slice_copy(items))
    }

    /// Room for items that are then written in place, which is faster than moving them there.
    #[inline]
    pub(crate) fn fill<T: Copy>(&self, len: usize, item: T) -> Result<&'a mut [T]> {
        self.spend(len.saturating_mul(size_of::<T>()))?;
        Ok(self.bump.alloc_slice_fill_copy(len, item))
    }

    #[inline]
    pub(crate) fn text(&self, text: &str) -> Result<Val<'a>> {
        Ok(Val::Text(self.copy(text.as_bytes())?))
    }

    /// A vector with room for `capacity` items. Use [`Self::push`] for any beyond that.
    #[inline]
    pub(crate) fn vec<T>(&self, capacity: usize) -> Result<BumpVec<'a, T>> {
        self.spend(capacity.saturating_mul(size_of::<T>()))?;
        Ok(BumpVec::with_capacity_in(capacity, self.bump))
    }

    #[inline]
    pub(crate) fn push<T>(&self, items: &mut BumpVec<'a, T>, item: T) -> Result<()> {
        if items.len() == items.capacity() {
            self.spend(2 * size_of_val(&items[..]))?;
        }
        items.push(item);
        Ok(())
    }

    #[inline]
    pub(crate) fn collect<T>(&self, items: impl Iterator<Item = Result<T>>) -> Result<&'a mut [T]> {
        let (least, most) = items.size_hint();
        let mut collected = self.vec(most.unwrap_or(least))?;
        for item in items {
            self.push(&mut collected, item?)?;
        }
        Ok(collected.into_bump_slice_mut())
    }

    /// An array of the items that are not deleted or nothing.
    #[inline]
    pub(crate) fn list(&self, items: impl Iterator<Item = Result<Val<'a>>>) -> Result<Val<'a>> {
        Ok(Val::List(self.collect(items.filter(|item| !matches!(item, Ok(item) if item.is_gone())))?))
    }

    /// An object of the members that are not deleted or nothing. The last of equal keys counts.
    #[inline]
    pub(crate) fn object(&self, members: impl Iterator<Item = Result<Member<'a>>>) -> Result<Val<'a>> {
        let members = self.collect(members.filter(|member| !matches!(member, Ok((_, value)) if value.is_gone())))?;
        Self::unite(members, |_, later| Ok(later))
    }

    /// An object in which the values of equal keys are combined, at the place of the first.
    #[inline]
    pub(crate) fn unite(
        members: &'a mut [Member<'a>],
        mut combine: impl FnMut(Val<'a>, Val<'a>) -> Result<Val<'a>>,
    ) -> Result<Val<'a>> {
        const FEW: usize = 48;
        let (mut kept, mut seen) = (0, [0_u64; 4]);
        let mut positions = (members.len() > FEW).then(HashMap::<_, _, foldhash::fast::RandomState>::default);
        for at in 0..members.len() {
            let key = members[at].0;
            let earlier = match positions.as_mut().map(|positions| positions.entry(key)) {
                Some(Entry::Occupied(entry)) => Some(*entry.get()),
                Some(Entry::Vacant(entry)) => {
                    entry.insert(kept);
                    None
                }
                None if is_surely_new(&mut seen, key) => None,
                None => members[..kept].iter().position(|(other, _)| *other == key),
            };
            if let Some(earlier) = earlier {
                members[earlier].1 = combine(members[earlier].1, members[at].1)?;
            } else {
                if kept < at {
                    members[kept] = members[at];
                }
                kept += 1;
            }
        }
        Ok(Val::Object(&members[..kept]))
    }

    /// The bytes that `write` appends. One that can append much more than it reads must call [`Self::afford`].
    #[inline]
    pub(crate) fn write(&self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<&'a [u8]> {
        // It is taken out, since `write` may evaluate an expression that writes too.
        let mut buffer = std::mem::take(*self.scratch.borrow_mut());
        buffer.clear();
        let written = write(&mut buffer).and_then(|()| self.copy(&buffer));
        **self.scratch.borrow_mut() = buffer;
        Ok(written?)
    }

    #[cold]
    fn exhausted(&self) -> Fault {
        let limit = self.limits.decoded_bytes;
        Fault::limit(format_args!("the size of the mapping's values is over the limit of {limit} (limits.decoded)"))
    }
}

/// A one-bit Bloom filter, which spares most keys of a small object any comparison.
#[inline]
fn is_surely_new(seen: &mut [u64; 4], key: &[u8]) -> bool {
    let byte = |byte: Option<&u8>| usize::from(*byte.unwrap_or(&0));
    let hash = key.len() * 29 + byte(key.first()) * 7 + byte(key.last());
    let (word, bit) = (&mut seen[hash / 64 % 4], 1 << (hash % 64));
    std::mem::replace(word, *word | bit) & bit == 0
}
