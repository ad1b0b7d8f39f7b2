//! Methods on arrays, some of which also take strings or objects.

use std::cmp::Ordering;

use memchr::memmem;
use schemaduct_value::{Datum, ObjectKind};

use super::numbers::add;
use super::objects::entry;
use super::strings::checked_like;
use super::{Builtin, Call, Parameter, builtin, optional, required, rest};
use crate::error::{EvalError, Result};
use crate::run::{DELETED, Exact, Heap, Number, Operand, equals, is_exact, order, spread, to_text};

const QUERY: &[Parameter] = &[required("query").query()];
const TEST: &[Parameter] = &[required("test").query()];

pub(super) static METHODS: &[Builtin] = &[
    builtin("length", &[], &|value, call| Ok(Datum::Int(length(value, call.heap())? as i64))),
    builtin("contains", &[required("value")], &contains),
    builtin("index", &[required("index")], &index),
    builtin("slice", &[required("low"), optional("high")], &slice),
    builtin("append", &[rest("items")], &|value, call| {
        call.heap().list(value.items()?.iter().copied().map(Ok).chain(call.values()))
    }),
    builtin("flatten", &[], &flatten),
    builtin("enumerated", &[], &enumerated),
    builtin("map_each", QUERY, &|value, call| each(value, call, |old, new| if new.is_nothing() { old } else { new })),
    builtin("filter", TEST, &|value, call| {
        each(value, call, |old, outcome| if matches!(outcome, Datum::Bool(true)) { old } else { DELETED })
    }),
    builtin("any", TEST, &|value, call| finds(true, value, call).map(Datum::Bool)),
    // As in Benthos, it does not hold for an empty array.
    builtin("all", TEST, &|value, call| Ok(Datum::Bool(!value.items()?.is_empty() && !finds(false, value, call)?))),
    builtin("sort", &[], &sort),
    builtin("sort_by", QUERY, &|value, call| sort_by(value, call, |item| call.query(item))),
    builtin("sum", &[], &sum),
    builtin("min", &[], &|value, call| extreme(value, call.heap(), Ordering::Less)),
    builtin("max", &[], &|value, call| extreme(value, call.heap(), Ordering::Greater)),
];

#[inline]
fn length<'a>(value: Datum<'a>, heap: &Heap<'a>) -> Result<usize> {
    match value {
        Datum::List(items) => Ok(items.len()),
        Datum::Object(_, members) => Ok(members.len()),
        _ if value.has_bytes() => Ok(value.bytes(heap)?.len()),
        _ => Err(value.expected("a string, an array or an object")),
    }
}

fn contains<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (heap, len, wanted) = (call.heap(), length(value, call.heap())?, call.value(0)?);
    let item = |at: usize| match value {
        Datum::Object(_, members) => Ok(members[at].1),
        _ => value.items().map(|items| items[at]),
    };
    if value.has_bytes() {
        return Ok(Datum::Bool(memmem::find(value.bytes(heap)?, to_text(wanted, heap)?).is_some()));
    }
    for at in 0..len {
        if equals(item(at)?, wanted, heap, 0)? {
            return Ok(Datum::Bool(true));
        }
    }
    Ok(Datum::Bool(false))
}

fn index<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (index, len) =
        (call.integer(0)?, if let Datum::Bytes(bytes) = value { bytes.len() } else { value.items()?.len() });
    let at = usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|&at| at < len);
    let at = at.ok_or_else(|| EvalError::new(format_args!("there is no index {index} among {len} items")))?;
    Ok(if let Datum::Bytes(bytes) = value { Datum::Int(bytes[at].into()) } else { value.items()?[at] })
}

fn slice<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let text = value.has_bytes().then(|| value.bytes(call.heap())).transpose()?;
    let len = text.map_or_else(|| value.items().map(<[_]>::len), |text| Ok(text.len()))? as i64;
    let from_start = |at: i64| if at < 0 { (at + len).max(0) } else { at };
    let (low, high) = (from_start(call.integer(0)?), from_start(call.integer_or(1, len)?).min(len));
    if low > high {
        return Err(EvalError::new(format_args!("the slice starts at {low}, after its end at {high}")));
    }
    let range = low as usize..high as usize;
    match text {
        Some(text) => checked_like(value, &text[range]),
        None => Ok(Datum::List(&value.items()?[range])),
    }
}

fn flatten<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    call.heap().list(value.items()?.iter().flat_map(spread).copied().map(Ok))
}

fn enumerated<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    call.heap().list(value.items()?.iter().zip(0..).map(|(&item, index)| {
        let members = [(&b"index"[..], Datum::Int(index)), (b"value", item)];
        call.heap().object(ObjectKind::Untyped, members.into_iter().map(Ok))
    }))
}

/// Replaces each item or member with what `decide` makes of it and of the query's result.
#[cfg_attr(not(debug_assertions), inline(always))]
fn each<'a>(
    value: Datum<'a>,
    call: Call<'_, 'a>,
    decide: impl Fn(Datum<'a>, Datum<'a>) -> Datum<'a>,
) -> Result<Datum<'a>> {
    match value {
        Datum::List(items) => call.heap().list(items.iter().map(|&item| Ok(decide(item, call.query(item)?)))),
        Datum::Object(kind, members) => call.heap().object(
            kind.edited(),
            members.iter().map(|&(key, old)| Ok((key, decide(old, call.query(entry(value, (key, old), call)?)?)))),
        ),
        _ => Err(value.expected("an array or an object")),
    }
}

/// Whether the test gives `outcome` for some item.
fn finds<'a>(outcome: bool, value: Datum<'a>, call: Call<'_, 'a>) -> Result<bool> {
    for &item in value.items()? {
        if call.query(item)?.bool()? == outcome {
            return Ok(true);
        }
    }
    Ok(false)
}

fn sort<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let items = value.items()?;
    if !items.iter().all(|item| item.as_text().is_some()) {
        return sort_by(value, call, Ok);
    }
    let sorted = call.heap().copy(items)?;
    sorted.sort_by_key(Datum::as_text);
    Ok(Datum::List(sorted))
}

fn sort_by<'a>(
    value: Datum<'a>,
    call: Call<'_, 'a>,
    key: impl Fn(Datum<'a>) -> Result<Datum<'a>>,
) -> Result<Datum<'a>> {
    let heap = call.heap();
    let keyed = heap.collect(value.items()?.iter().map(|&item| Ok((key(item)?, item))))?;
    let Some(&(first, _)) = keyed.first() else { return Ok(value) };
    let all = |test: fn(Datum<'a>) -> bool| keyed.iter().all(|(key, _)| test(*key));
    // Sorting needs a total order, which only keys of one type have.
    if all(Datum::is_number) || all(is_time) {
        for (key, _) in keyed.iter_mut() {
            *key = comparable(*key, first, heap)?;
        }
        keyed.sort_by(|(left, _), (right, _)| {
            order(*left, *right, heap).ok().flatten().expect("the keys have an order")
        });
    } else if all(is_string) {
        for (key, _) in keyed.iter_mut() {
            *key = Datum::Text(key.bytes(heap)?);
        }
        keyed.sort_by_key(|(key, _)| key.as_text());
    } else {
        return Err(match keyed.iter().find(|(key, _)| key.type_name() != first.type_name()) {
            Some((other, _)) if first.is_number() || first.has_bytes() => {
                other.expected(&format!("a {} like the first", first.type_name()))
            }
            _ => first.expected("a number or a string"),
        });
    }
    Ok(Datum::List(heap.collect(keyed.iter().map(|(_, item)| Ok(*item)))?))
}

/// Whether it is a date, a time or a timestamp.
fn is_time(value: Datum<'_>) -> bool {
    matches!(value, Datum::Temporal(_)) || value.is_timestamp()
}

/// Whether it is ordered by its text when it is beside a string.
fn is_string(value: Datum<'_>) -> bool {
    value.has_bytes() && !value.is_timestamp()
}

/// Refuses a number or a time that has no order beside `other`, and reads a number's digits once.
fn comparable<'a>(value: Datum<'a>, other: Datum<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
    let value = if is_time(value) && is_time(other) || is_exact(value) { value } else { Number::of(value)?.into() };
    order(value, other, heap)?.map(|_| value).ok_or_else(|| EvalError::new("NaN has no order"))
}

fn sum<'a>(value: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    if value.is_number() {
        return Ok(value);
    }
    let items = value.items()?;
    // Starting from an exact number keeps the floats before it from being rounded.
    let zero = match items.iter().find(|item| is_exact(**item)) {
        Some(&exact) => Exact::finite(Datum::Int(0))?.into_datum(&[exact], call.heap())?,
        None => Datum::Int(0),
    };
    items.iter().try_fold(zero, |total, &item| add(total, item, call.heap()))
}

fn extreme<'a>(value: Datum<'a>, heap: &Heap<'a>, side: Ordering) -> Result<Datum<'a>> {
    let mut best = *value.items()?.first().ok_or_else(|| EvalError::new("the array is empty"))?;
    for &item in value.items()? {
        if order(comparable(item, best, heap)?, best, heap)? == Some(side) {
            best = item;
        }
    }
    Ok(best)
}
