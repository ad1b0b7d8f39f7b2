//! Finding members, and keeping the keys of an object distinct.

use std::collections::hash_map::Entry;
use std::convert::Infallible;

use foldhash::HashMap;

use super::{Datum, Member, ObjectKind};

/// Up to this many members, comparing keys costs less than hashing them.
const FEW_MEMBERS: usize = 48;

impl<'a> Datum<'a> {
    /// An object of `members`. As in other JSON readers, the last of repeated keys counts.
    #[inline]
    pub fn object(kind: ObjectKind, members: &'a mut [Member<'a>]) -> Self {
        Self::Object(kind, without_repeats(members))
    }

    /// An object in which the values of a repeated key are combined, at the place of the first.
    #[inline]
    pub fn object_with<E>(
        kind: ObjectKind,
        members: &'a mut [Member<'a>],
        combine: impl FnMut(Self, Self) -> Result<Self, E>,
    ) -> Result<Self, E> {
        Ok(Self::Object(kind, combine_repeats(members, combine)?))
    }

    /// The member of an object, if this is one and has it.
    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&'a Self> {
        let Self::Object(_, members) = *self else { return None };
        key_position(members, key.as_ref()).map(|at| &members[at].1)
    }
}

pub(super) fn without_repeats<'a>(members: &'a mut [Member<'a>]) -> &'a [Member<'a>] {
    let Ok(members) = combine_repeats(members, |_, later| Ok::<_, Infallible>(later));
    members
}

#[inline]
fn combine_repeats<'a, E>(
    members: &'a mut [Member<'a>],
    mut combine: impl FnMut(Datum<'a>, Datum<'a>) -> Result<Datum<'a>, E>,
) -> Result<&'a [Member<'a>], E> {
    let (mut kept, mut seen) = (0, [0_u64; 4]);
    let mut positions = (members.len() > FEW_MEMBERS).then(HashMap::default);
    for at in 0..members.len() {
        let key = members[at].0;
        let earlier = match positions.as_mut().map(|positions| positions.entry(key)) {
            Some(Entry::Occupied(entry)) => Some(*entry.get()),
            Some(Entry::Vacant(entry)) => {
                entry.insert(kept);
                None
            }
            None if is_surely_new(&mut seen, key) => None,
            None => key_position(&members[..kept], key),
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
    Ok(&members[..kept])
}

/// Whether two keys are equal. Up to sixteen bytes are compared as two words that overlap, without a call.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn same_key(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }
    left.len() == right.len()
        && match left.len() {
            8..=16 => same_ends::<8>(left, right),
            4..8 => same_ends::<4>(left, right),
            2..4 => same_ends::<2>(left, right),
            1 => same_ends::<1>(left, right),
            _ => left == right,
        }
}

/// Where `key` is among the members of an object.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn key_position<T>(members: &[(&[u8], T)], key: &[u8]) -> Option<usize> {
    // The loop is written out because the compiler does not inline `position` with a test of this size.
    for (at, (name, _)) in members.iter().enumerate() {
        if same_key(name, key) {
            return Some(at);
        }
    }
    None
}

/// A Bloom filter with one hash, which spares most keys of a small object any comparison.
#[inline]
fn is_surely_new(seen: &mut [u64; 4], key: &[u8]) -> bool {
    let byte = |byte: Option<&u8>| usize::from(*byte.unwrap_or(&0));
    let hash = key.len() * 29 + byte(key.first()) * 7 + byte(key.last());
    let (word, bit) = (&mut seen[hash / 64 % 4], 1 << (hash % 64));
    std::mem::replace(word, *word | bit) & bit == 0
}
