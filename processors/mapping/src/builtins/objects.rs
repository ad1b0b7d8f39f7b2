//! Methods on objects.

use super::{Builtin, Call, Parameter, Prepare, builtin, required, rest};
use crate::error::{Fault, Result};
use crate::run::{Arena, Member, Val};
use crate::syntax::Key;

const PATH: &[Parameter] = &[required("path").prepared::<Path>()];
const PATHS: &[Parameter] = &[rest("paths")];

pub(super) static METHODS: &[Builtin] = &[
    builtin("get", PATH, |value, call| value.get(&call.prepared::<Path>(0)?.0)),
    builtin("exists", PATH, |value, call| Ok(Val::Bool(value.find(&call.prepared::<Path>(0)?.0)?.is_some()))),
    builtin("with", PATHS, |value, call| select(true, value, call)),
    builtin("without", PATHS, |value, call| select(false, value, call)),
    builtin("keys", &[], keys),
    builtin("values", &[], |value, call| call.arena().list(value.members()?.iter().map(|(_, value)| Ok(*value)))),
    builtin("key_values", &[], |value, call| {
        call.arena().list(value.members()?.iter().map(|&member| entry(member, call)))
    }),
    builtin("map_each_key", &[required("query").query()], map_each_key),
    builtin("assign", &[required("with")], |value, call| combine(value, call, |_, later, _| Ok(later))),
    builtin("merge", &[required("with")], |value, call| combine(value, call, concatenate)),
];

/// Keys with dots between them, in which `~1` is a dot and `~0` a tilde.
pub(super) struct Path(pub(super) Vec<Key>);

/// What two values under one key become, unless both are objects.
type Clash = for<'a> fn(Val<'a>, Val<'a>, &Arena<'a>) -> Result<Val<'a>>;

impl Prepare for Path {
    fn prepare(path: &str) -> Result<Self> {
        let keys = path.split('.').filter(|_| !path.is_empty());
        Ok(Self(keys.map(|key| key.replace("~1", ".").replace("~0", "~").into_bytes().into()).collect()))
    }
}

/// A member, as a query sees it.
pub(super) fn entry<'a>((key, value): Member<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Object(call.arena().copy(&[(&b"key"[..], Val::Text(key)), (b"value", value)])?))
}

fn select<'a>(keeps: bool, value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let paths = call.arena().collect(call.values().map(|path| path?.text()))?;
    select_paths(keeps, value.members()?, paths, call.arena(), 1)
}

fn select_paths<'a>(
    keeps: bool,
    members: &[Member<'a>],
    paths: &[&'a [u8]],
    arena: &Arena<'a>,
    depth: usize,
) -> Result<Val<'a>> {
    arena.limits.check_nesting(depth)?;
    let selected = members.iter().map(|&(key, value)| {
        let rests = || paths.iter().filter_map(|path| after_key(path, key));
        let is_named = rests().any(<[u8]>::is_empty);
        let value = match value {
            _ if is_named || rests().next().is_none() => {
                if is_named == keeps {
                    value
                } else {
                    Val::Deleted
                }
            }
            Val::Object(inner) => {
                select_paths(keeps, inner, arena.collect(rests().map(|rest| Ok(&rest[1..])))?, arena, depth + 1)?
            }
            _ => value,
        };
        Ok((key, value))
    });
    arena.object(selected)
}

/// What follows `key` in a path that begins with it: nothing, or a dot and more.
fn after_key<'a>(mut path: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    for &byte in key {
        path = match (byte, path) {
            (b'.', [b'~', b'1', rest @ ..]) | (b'~', [b'~', b'0', rest @ ..]) => rest,
            (b'.', _) | (_, [b'~', b'0' | b'1', ..]) => return None,
            _ => path.strip_prefix(&[byte])?,
        };
    }
    matches!(path, [] | [b'.', ..]).then_some(path)
}

fn keys<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let keys = call.arena().collect(value.members()?.iter().map(|(key, _)| Ok(Val::Text(key))))?;
    keys.sort_unstable_by_key(|key| key.as_bytes());
    Ok(Val::List(keys))
}

fn map_each_key<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let renamed = value.members()?.iter().map(|&(key, value)| {
        Ok(match call.query(Val::Text(key))? {
            Val::Nothing => Some((key, value)),
            Val::Deleted => None,
            new => Some((new.text()?, value)),
        })
    });
    let members = call.arena().collect(renamed.filter_map(Result::transpose))?;
    Arena::unite(members, |_, _| Err(Fault::new("two keys become the same, so one value would be lost")))
}

fn combine<'a>(value: Val<'a>, call: Call<'_, 'a>, clash: Clash) -> Result<Val<'a>> {
    match (value, call.value(0)?) {
        (Val::List(_), other) => concatenate(value, other, call.arena()),
        (Val::Object(_), Val::Null | Val::Deleted | Val::Nothing) => Ok(value),
        (Val::Object(members), other) => combine_members(members, other.members()?, clash, call.arena(), 1),
        _ => Err(value.expected("an object or an array")),
    }
}

fn combine_members<'a>(
    earlier: &[Member<'a>],
    later: &[Member<'a>],
    clash: Clash,
    arena: &Arena<'a>,
    depth: usize,
) -> Result<Val<'a>> {
    arena.limits.check_nesting(depth)?;
    Arena::unite(arena.collect(earlier.iter().chain(later).copied().map(Ok))?, |earlier, later| {
        match (earlier, later) {
            (Val::Object(earlier), Val::Object(later)) => combine_members(earlier, later, clash, arena, depth + 1),
            _ => clash(earlier, later, arena),
        }
    })
}

/// An array of two values, or of their items where they are arrays.
fn concatenate<'a>(first: Val<'a>, second: Val<'a>, arena: &Arena<'a>) -> Result<Val<'a>> {
    arena.list(first.spread().iter().chain(second.spread()).copied().map(Ok))
}
