//! Methods on objects.

use schemaduct_value::{Datum, Member, ObjectKind};

use super::{Builtin, Call, Parameter, Prepare, builtin, required, rest};
use crate::error::{EvalError, Result};
use crate::run::{DELETED, Heap, Operand, find, get, spread};
use crate::syntax::Key;

const PATH: &[Parameter] = &[required("path").prepared::<Path>()];
const PATHS: &[Parameter] = &[rest("paths")];

pub(super) static METHODS: &[Builtin] = &[
    builtin("get", PATH, &|value, call| get(&value, &call.prepared::<Path>(0)?.0).copied()),
    builtin("exists", PATH, &|value, call| Ok(Datum::Bool(find(&value, &call.prepared::<Path>(0)?.0)?.is_some()))),
    builtin("with", PATHS, &|value, call| select(true, value, call)),
    builtin("without", PATHS, &|value, call| select(false, value, call)),
    builtin("keys", &[], &keys),
    builtin("values", &[], &|value, call| call.heap().list(value.members()?.iter().map(|(_, value)| Ok(*value)))),
    builtin("key_values", &[], &|value, call| {
        call.heap().list(value.members()?.iter().map(|&member| entry(value, member, call)))
    }),
    builtin("map_each_key", &[required("query").query()], &map_each_key),
    builtin("assign", &[required("with")], &|value, call| combine(value, call, |_, later, _| Ok(later))),
    builtin("merge", &[required("with")], &|value, call| combine(value, call, concatenate)),
];

/// Keys with dots between them, in which `~1` is a dot and `~0` a tilde.
pub(crate) struct Path(pub(crate) Vec<Key>);

/// What two values under one key become, unless both are objects.
type OnConflict = for<'a> fn(Datum<'a>, Datum<'a>, &Heap<'a>) -> Result<Datum<'a>>;

impl Prepare for Path {
    fn prepare(path: &str) -> Result<Self> {
        let keys = path.split('.').filter(|_| !path.is_empty());
        Ok(Self(keys.map(|key| key.replace("~1", ".").replace("~0", "~").into_bytes().into()).collect()))
    }
}

/// A member of `object`, as a query sees it.
pub(super) fn entry<'a>(object: Datum<'a>, (key, value): Member<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    Ok(Datum::Object(ObjectKind::Untyped, call.heap().copy(&[(&b"key"[..], key_of(object, key)), (b"value", value)])?))
}

/// A key of `object` as a value. That of a decoded map is a decoded string, so it is never read as base64.
fn key_of<'a>(object: Datum<'a>, key: &'a [u8]) -> Datum<'a> {
    if matches!(object, Datum::Object(ObjectKind::Typed, _)) { Datum::String(key) } else { Datum::Text(key) }
}

fn select<'a>(keeps: bool, value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let paths = call.heap().collect(call.values().map(|path| path?.text(call.heap())))?;
    select_paths(keeps, value, paths, call.heap(), 1)
}

fn select_paths<'a>(
    keeps: bool,
    object: Datum<'a>,
    paths: &[&'a [u8]],
    heap: &Heap<'a>,
    depth: usize,
) -> Result<Datum<'a>> {
    heap.limits.check_nesting(depth)?;
    let selected = object.members()?.iter().map(|&(key, value)| {
        let rests = || paths.iter().filter_map(|path| after_key(path, key));
        let is_named = rests().any(<[u8]>::is_empty);
        let value = match value {
            _ if is_named || rests().next().is_none() => {
                if is_named == keeps {
                    value
                } else {
                    DELETED
                }
            }
            Datum::Object(..) => {
                select_paths(keeps, value, heap.collect(rests().map(|rest| Ok(&rest[1..])))?, heap, depth + 1)?
            }
            _ => value,
        };
        Ok((key, value))
    });
    heap.object(object.edited_kind(), selected)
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

fn keys<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let keys = call.heap().collect(value.members()?.iter().map(|(key, _)| Ok(key_of(value, key))))?;
    keys.sort_unstable_by_key(|key| key.as_text());
    Ok(Datum::List(keys))
}

fn map_each_key<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let renamed = value.members()?.iter().map(|&(key, value)| {
        Ok(match call.query(Datum::Text(key))? {
            new if new.is_nothing() => Some((key, value)),
            new if new.is_deleted() => None,
            new => Some((new.text(call.heap())?, value)),
        })
    });
    let members = call.heap().collect(renamed.filter_map(Result::transpose))?;
    Datum::object_with(value.edited_kind(), members, |_, _| {
        Err(EvalError::new("two keys become the same, so one value would be lost"))
    })
}

fn combine<'a>(value: Datum<'a>, call: Call<'_, 'a>, on_conflict: OnConflict) -> Result<Datum<'a>> {
    match (value, call.value(0)?) {
        (Datum::List(_), other) => concatenate(value, other, call.heap()),
        (Datum::Object(..), other) if matches!(other, Datum::Null) || other.is_absent() => Ok(value),
        (Datum::Object(..), other) => combine_members(value, other, on_conflict, call.heap(), 1),
        _ => Err(value.expected("an object or an array")),
    }
}

fn combine_members<'a>(
    earlier: Datum<'a>,
    later: Datum<'a>,
    on_conflict: OnConflict,
    heap: &Heap<'a>,
    depth: usize,
) -> Result<Datum<'a>> {
    heap.limits.check_nesting(depth)?;
    let members = heap.collect(earlier.members()?.iter().chain(later.members()?).copied().map(Ok))?;
    Datum::object_with(earlier.edited_kind(), members, |earlier, later| match (earlier, later) {
        (Datum::Object(..), Datum::Object(..)) => combine_members(earlier, later, on_conflict, heap, depth + 1),
        _ => on_conflict(earlier, later, heap),
    })
}

/// An array of two values, or of their items where they are arrays.
fn concatenate<'a>(first: Datum<'a>, second: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    heap.list(spread(&first).iter().chain(spread(&second)).copied().map(Ok))
}
