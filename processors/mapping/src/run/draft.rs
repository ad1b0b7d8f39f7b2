//! `root` while it is being built.

use bumpalo::collections::Vec as BumpVec;
use schemaduct_value::excerpt;

use super::val::{index, same};
use super::{Arena, Val};
use crate::error::{Fault, Result};
use crate::syntax::Key;

/// Only the containers that an assignment goes into are opened. All else stays a view of where it came from.
pub(super) enum Draft<'a> {
    Closed(Val<'a>),
    List(&'a mut BumpVec<'a, Draft<'a>>),
    Object(&'a mut BumpVec<'a, (&'a [u8], Draft<'a>)>),
}

/// The members that an opened object can take before it has to move.
const ROOM: usize = 12;

impl<'a> Draft<'a> {
    pub(super) fn is_unset(&self) -> bool {
        matches!(self, Self::Closed(Val::Nothing))
    }

    pub(super) fn get(&self, path: &[Key], arena: &Arena<'a>) -> Result<Val<'a>> {
        let child = match (self, path.first()) {
            (Self::Closed(value), _) => return value.get(path),
            (Self::List(items), None) => return arena.list(items.iter().map(|item| item.get(&[], arena))),
            (Self::Object(members), None) => {
                let closed = arena.fill(members.len(), (&b""[..], Val::Null))?;
                for (slot, (key, value)) in closed.iter_mut().zip(members.iter()) {
                    slot.0 = key;
                    match value {
                        Self::Closed(value) => slot.1 = *value,
                        open => slot.1 = open.get(&[], arena)?,
                    }
                }
                return Ok(Val::Object(closed));
            }
            (Self::List(_), Some(_)) => return self.get(&[], arena)?.get(path),
            (Self::Object(members), Some(key)) => members.iter().find(|(name, _)| same(name, key)),
        };
        child.map_or(Ok(Val::Null), |(_, child)| child.get(&path[1..], arena))
    }

    /// Makes the parents that are missing or null.
    pub(super) fn set(&mut self, path: &'a [Key], value: Val<'a>, arena: &Arena<'a>) -> Result<()> {
        let mut target = self;
        for key in path {
            target = target.entry(key, arena)?;
        }
        *target = Self::Closed(value);
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &[Key], arena: &Arena<'a>) -> Result<()> {
        let Some((key, rest)) = path.split_first() else { return Ok(()) };
        match self.open(arena)? {
            Self::Object(members) if let Some(at) = members.iter().position(|(name, _)| same(name, key)) => {
                match rest {
                    [] => drop(members.remove(at)),
                    _ => members[at].1.remove(rest, arena)?,
                }
            }
            Self::List(items) if let Some(at) = index(key).filter(|&at| at < items.len()) => match rest {
                [] => drop(items.remove(at)),
                _ => items[at].remove(rest, arena)?,
            },
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn entry(&mut self, key: &'a [u8], arena: &Arena<'a>) -> Result<&mut Self> {
        if matches!(self, Self::Closed(Val::Null)) {
            *self = Self::Closed(Val::Nothing);
        }
        match self.open(arena)? {
            Self::Object(members) => {
                let at = members.iter().position(|(name, _)| same(name, key)).unwrap_or(members.len());
                if at == members.len() {
                    arena.push(members, (key, Self::Closed(Val::Null)))?;
                }
                Ok(&mut members[at].1)
            }
            Self::List(items) => {
                let len = items.len();
                if key == b"-" {
                    arena.push(items, Self::Closed(Val::Null))?;
                    return Ok(&mut items[len]);
                }
                let item = index(key).and_then(|at| items.get_mut(at));
                item.ok_or_else(|| Fault::new(format_args!("cannot set {} in an array of {len}", excerpt(key))))
            }
            Self::Closed(other) => Err(other.expected(&format!("an object to set {} in", excerpt(key)))),
        }
    }

    #[inline]
    fn open(&mut self, arena: &Arena<'a>) -> Result<&mut Self> {
        match *self {
            Self::Closed(Val::Nothing) => *self = Self::Object(arena.keep(arena.vec(ROOM)?)?),
            Self::Closed(Val::Object(members)) => {
                let mut opened = arena.vec(members.len() + ROOM)?;
                opened.extend(members.iter().map(|&(key, value)| (key, Self::Closed(value))));
                *self = Self::Object(arena.keep(opened)?);
            }
            Self::Closed(Val::List(items)) => {
                let mut opened = arena.vec(items.len())?;
                opened.extend(items.iter().copied().map(Self::Closed));
                *self = Self::List(arena.keep(opened)?);
            }
            _ => {}
        }
        Ok(self)
    }
}
