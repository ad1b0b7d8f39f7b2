//! Equality and order.

use std::cmp::Ordering;

use schemaduct_value::{Datum, Member, same_key};

use super::exact::{Exact, is_exact};
use super::{Heap, Number, Operand};
use crate::error::{EvalError, Result};
use crate::time::ZonedTime;

/// The order of two numbers, times or strings. It is `None` beside NaN.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn order<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Option<Ordering>> {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => Ok(Some(left.cmp(&right))),
        _ => order_any(left, right, heap),
    }
}

fn order_any<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>) -> Result<Option<Ordering>> {
    let (left, right) = (comparand(left, right)?, comparand(right, left)?);
    if left.is_number() && (right.is_number() || !left.has_bytes() || !right.has_bytes()) {
        return order_numbers(left, right);
    }
    if !left.has_bytes() {
        return Err(left.expected("a number or a string"));
    }
    Ok(Some(match (left, right) {
        (Datum::Temporal(left), Datum::Temporal(right)) => left
            .order(right)
            .ok_or_else(|| EvalError::new("a time of day cannot be compared with a date or a timestamp"))?,
        _ if (left.is_timestamp() || right.is_timestamp()) && !left.is_number() && !right.is_number() => {
            ZonedTime::of(left, heap)?.nanoseconds().cmp(&ZonedTime::of(right, heap)?.nanoseconds())
        }
        _ if left.is_timestamp() || right.is_timestamp() => {
            return Err(EvalError::new("a timestamp cannot be compared with a number; use `ts_unix`"));
        }
        _ => left.bytes(heap)?.cmp(right.bytes(heap)?),
    }))
}

/// A time that is too far off to have a text prints as its stored integer, and beside a number it is that integer.
fn comparand<'a>(value: Datum<'a>, other: Datum<'a>) -> Result<Datum<'a>> {
    Ok(match value {
        Datum::Temporal(time)
            if other.is_number()
                && !time.has_text()
                && let Some(unit) = time.unit() =>
        {
            Datum::Int(time.to_ticks(unit)?)
        }
        _ => value,
    })
}

fn order_numbers(left: Datum<'_>, right: Datum<'_>) -> Result<Option<Ordering>> {
    if !is_exact(left) && !is_exact(right) {
        return Ok(Number::of(left)?.order(Number::of(right)?));
    }
    Ok(match (Exact::of(left)?, Exact::of(right)?) {
        (Some(left), Some(right)) => Some(left.order(right)),
        // Infinity and NaN compare with any finite number as they do with zero.
        (None, _) => Number::of(left)?.float().partial_cmp(&0.0),
        (_, None) => 0.0.partial_cmp(&Number::of(right)?.float()),
    })
}

/// `depth` is the number of containers around the two.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn equals<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>, depth: usize) -> Result<bool> {
    match (left, right) {
        _ if let (Some(left), Some(right)) = (left.as_text(), right.as_text()) => Ok(same_key(left, right)),
        (Datum::Int(left), Datum::Int(right)) => Ok(left == right),
        (Datum::Temporal(left), Datum::Temporal(right)) => Ok(left.order(right) == Some(Ordering::Equal)),
        (Datum::Null, other) | (other, Datum::Null) => Ok(matches!(other, Datum::Null)),
        _ => equals_any(left, right, heap, depth),
    }
}

fn equals_any<'a>(left: Datum<'a>, right: Datum<'a>, heap: &Heap<'a>, depth: usize) -> Result<bool> {
    let all_equal = |pairs: &mut dyn Iterator<Item = (Datum<'a>, Datum<'a>)>| {
        heap.limits.check_nesting(depth + 1)?;
        for (left, right) in pairs {
            heap.charge_step()?;
            if !equals(left, right, heap, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let (left, right) = (comparand(left, right)?, comparand(right, left)?);
    match (left, right) {
        (Datum::Number(left) | Datum::Exact(left), Datum::Number(right) | Datum::Exact(right)) if left == right => {
            Ok(true)
        }
        (Datum::Bool(left), Datum::Bool(right)) => Ok(left == right),
        (Datum::List(left), Datum::List(right)) if left.len() == right.len() => {
            all_equal(&mut left.iter().copied().zip(right.iter().copied()))
        }
        (Datum::Object(_, left), Datum::Object(_, right)) if left.len() == right.len() => {
            let pairs = sorted(left, heap)?.iter().zip(sorted(right, heap)?);
            Ok(pairs.clone().all(|(left, right)| left.0 == right.0)
                && all_equal(&mut pairs.map(|(left, right)| (left.1, right.1)))?)
        }
        _ if !(left.is_number() && right.is_number() || left.has_bytes() && right.has_bytes()) => Ok(false),
        // Values that have no order, such as a timestamp and a word, are unequal.
        _ => match order(left, right, heap) {
            Err(error) if error.can_be_caught() => Ok(false),
            result => Ok(result? == Some(Ordering::Equal)),
        },
    }
}

pub(super) fn sorted<'a>(members: &[Member<'a>], heap: &Heap<'a>) -> Result<&'a [Member<'a>]> {
    let members = heap.copy(members)?;
    members.sort_unstable_by_key(|(key, _)| *key);
    Ok(members)
}
