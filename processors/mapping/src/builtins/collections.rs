//! Methods on arrays, some of which also take strings or objects.

use std::cmp::Ordering;

use memchr::memmem;

use super::objects::entry;
use super::strings::checked_like;
use super::{Builtin, Call, Parameter, builtin, optional, required, rest};
use crate::error::{Fault, Result};
use crate::run::{Number, Val};

const QUERY: &[Parameter] = &[required("query").query()];
const TEST: &[Parameter] = &[required("test").query()];

pub(super) static METHODS: &[Builtin] = &[
    builtin("length", &[], |value, _| length(value).map(Val::count)),
    builtin("contains", &[required("value")], contains),
    builtin("index", &[required("index")], index),
    builtin("slice", &[required("low"), optional("high")], slice),
    builtin("append", &[rest("items")], |value, call| {
        call.arena().list(value.items()?.iter().copied().map(Ok).chain(call.values()))
    }),
    builtin("flatten", &[], flatten),
    builtin("map_each", QUERY, |value, call| {
        each(value, call, |old, new| if matches!(new, Val::Nothing) { old } else { new })
    }),
    builtin("filter", TEST, |value, call| {
        each(value, call, |old, verdict| if matches!(verdict, Val::Bool(true)) { old } else { Val::Deleted })
    }),
    builtin("any", TEST, |value, call| finds(true, value, call).map(Val::Bool)),
    // As in Benthos, it does not hold for an empty array.
    builtin("all", TEST, |value, call| Ok(Val::Bool(!value.items()?.is_empty() && !finds(false, value, call)?))),
    builtin("sort", &[], |value, call| sort(value, call, Ok)),
    builtin("sort_by", QUERY, |value, call| sort(value, call, |item| call.query(item))),
    builtin("sum", &[], sum),
    builtin("min", &[], |value, _| extreme(value, Ordering::Less)),
    builtin("max", &[], |value, _| extreme(value, Ordering::Greater)),
];

fn length(value: Val<'_>) -> Result<usize> {
    match value {
        Val::List(items) => Ok(items.len()),
        Val::Object(members) => Ok(members.len()),
        _ => value.as_bytes().map(<[u8]>::len).ok_or_else(|| value.expected("a string, an array or an object")),
    }
}

fn contains<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let (len, wanted) = (length(value)?, call.value(0)?);
    let item = |at: usize| match value {
        Val::Object(members) => Ok(members[at].1),
        _ => value.items().map(|items| items[at]),
    };
    if let Some(text) = value.as_bytes() {
        return Ok(Val::Bool(memmem::find(text, wanted.spelled(call.arena())?).is_some()));
    }
    for at in 0..len {
        if item(at)?.equals(wanted, call.arena(), 0)? {
            return Ok(Val::Bool(true));
        }
    }
    Ok(Val::Bool(false))
}

fn index<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let (index, len) =
        (call.integer(0)?, if let Val::Bytes(bytes) = value { bytes.len() } else { value.items()?.len() });
    let at = usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|&at| at < len);
    let at = at.ok_or_else(|| Fault::new(format_args!("there is no index {index} among {len} items")))?;
    Ok(if let Val::Bytes(bytes) = value { Val::Int(bytes[at].into()) } else { value.items()?[at] })
}

fn slice<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let text = value.as_bytes();
    let len = text.map_or_else(|| value.items().map(<[_]>::len), |text| Ok(text.len()))? as i64;
    let from_start = |at: i64| if at < 0 { (at + len).max(0) } else { at };
    let (low, high) = (from_start(call.integer(0)?), from_start(call.integer_or(1, len)?).min(len));
    if low > high {
        return Err(Fault::new(format_args!("the slice starts at {low}, after its end at {high}")));
    }
    let range = low as usize..high as usize;
    match text {
        Some(text) => checked_like(value, &text[range]),
        None => Ok(Val::List(&value.items()?[range])),
    }
}

fn flatten<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    call.arena().list(value.items()?.iter().flat_map(Val::spread).copied().map(Ok))
}

/// Replaces each item or member with what `decide` makes of it and of the query's result.
#[inline]
fn each<'a>(value: Val<'a>, call: Call<'_, 'a>, decide: impl Fn(Val<'a>, Val<'a>) -> Val<'a>) -> Result<Val<'a>> {
    match value {
        Val::List(items) => call.arena().list(items.iter().map(|&item| Ok(decide(item, call.query(item)?)))),
        Val::Object(members) => call
            .arena()
            .object(members.iter().map(|&(key, old)| Ok((key, decide(old, call.query(entry((key, old), call)?)?))))),
        _ => Err(value.expected("an array or an object")),
    }
}

/// Whether the test gives `verdict` for some item.
fn finds<'a>(verdict: bool, value: Val<'a>, call: Call<'_, 'a>) -> Result<bool> {
    for &item in value.items()? {
        if call.query(item)?.bool()? == verdict {
            return Ok(true);
        }
    }
    Ok(false)
}

fn sort<'a>(value: Val<'a>, call: Call<'_, 'a>, key: impl Fn(Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
    let keyed = call.arena().collect(value.items()?.iter().map(|&item| Ok((comparable(key(item)?)?, item))))?;
    // Sorting needs a total order, which only keys of one type have.
    let type_of = |key: Val<'_>| if key.as_bytes().is_some() { "string" } else { key.type_name() };
    if let Some((other, _)) = keyed.iter().find(|(key, _)| type_of(*key) != type_of(keyed[0].0)) {
        return Err(other.expected(&format!("a {} like the first", type_of(keyed[0].0))));
    }
    keyed.sort_by(|(left, _), (right, _)| left.order(*right).ok().flatten().expect("the keys are comparable"));
    call.arena().list(keyed.iter().map(|(_, item)| Ok(*item)))
}

/// Refuses what has no order, and reads a number's digits once.
fn comparable(value: Val<'_>) -> Result<Val<'_>> {
    let value = if value.is_number() { Number::of(value)?.into() } else { value };
    value.order(value)?.map(|_| value).ok_or_else(|| Fault::new("NaN has no order"))
}

fn sum<'a>(value: Val<'a>, _: Call<'_, 'a>) -> Result<Val<'a>> {
    if value.is_number() {
        return Ok(value);
    }
    Ok(value.items()?.iter().try_fold(Number::Int(0), |total, &item| total.plus(Number::of(item)?))?.into())
}

fn extreme(value: Val<'_>, side: Ordering) -> Result<Val<'_>> {
    let mut best = *value.items()?.first().ok_or_else(|| Fault::new("the array is empty"))?;
    for &item in value.items()? {
        if comparable(Number::of(item)?.into())?.order(best)? == Some(side) {
            best = item;
        }
    }
    Ok(best)
}
