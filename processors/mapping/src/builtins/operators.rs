//! Operators. Each is a method of its left operand.

use std::cmp::Ordering;

use schemaduct_value::Datum;

use super::{Builtin, Call, builtin, numbers, types};
use crate::error::{EvalError, Result};
use crate::run::{Exact, Number, Operand, equals, is_exact, order};

/// With how tightly each binds. One that begins with another comes first.
pub(crate) static BINARY: &[(u8, Builtin)] = &[
    (0, operator("&&", &|left, call| Ok(Datum::Bool(truth(left)? && truth(call.value(0)?)?)))),
    (0, operator("||", &|left, call| Ok(Datum::Bool(truth(left)? || truth(call.value(0)?)?)))),
    (1, EQUAL),
    (1, operator("!=", &|left, call| Ok(Datum::Bool(!equals(left, call.value(0)?, call.heap(), 0)?)))),
    (1, operator("<=", &|left, call| compare(left, call, Ordering::is_le))),
    (1, operator(">=", &|left, call| compare(left, call, Ordering::is_ge))),
    (1, operator("<", &|left, call| compare(left, call, Ordering::is_lt))),
    (1, operator(">", &|left, call| compare(left, call, Ordering::is_gt))),
    (2, operator("+", &add)),
    (2, operator("-", &|left, call| numbers::subtract(left, call.value(0)?, call.heap()))),
    (3, operator("*", &|left, call| numbers::multiply(left, call.value(0)?, call.heap()))),
    (3, operator("/", &|left, call| numbers::divide(left, call.value(0)?))),
    (3, operator("%", &|left, call| numbers::remainder(left, call.value(0)?, call.heap()))),
    (3, Builtin { name: "|", ..types::OR }),
];

pub(crate) const EQUAL: Builtin =
    operator("==", &|left, call| equals(left, call.value(0)?, call.heap(), 0).map(Datum::Bool));
pub(crate) const NOT: Builtin = operator("!", &|value, _| Ok(Datum::Bool(!value.bool()?)));
pub(crate) const NEGATE: Builtin = operator("-", &|value, call| numbers::subtract(Datum::Int(0), value, call.heap()));
/// `value.(query)`
pub(crate) const WITHIN: Builtin = operator("", &|value, call| call.query(value));

const fn operator<F>(name: &'static str, method: &'static F) -> Builtin
where
    F: for<'a> Fn(Datum<'a>, Call<'_, 'a>) -> Result<Datum<'a>> + Sync,
{
    builtin(name, &[], method)
}

/// A bool, or a number, which is true unless it is zero.
#[inline(always)]
pub(super) fn truth(value: Datum<'_>) -> Result<bool> {
    if let Datum::Bool(value) = value { Ok(value) } else { truth_of_number(value) }
}

fn truth_of_number(value: Datum<'_>) -> Result<bool> {
    match value {
        _ if is_exact(value) => Ok(!Exact::finite(value)?.is_zero()),
        _ if value.is_number() => Ok(Number::float_of(value)? != 0.0),
        _ => value.bool(),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn compare<'a>(left: Datum<'a>, call: Call<'_, 'a>, holds: impl Fn(Ordering) -> bool) -> Result<Datum<'a>> {
    Ok(Datum::Bool(order(left, call.value(0)?, call.heap())?.is_some_and(holds)))
}

fn add<'a>(left: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let right = call.value(0)?;
    // A decimal is a number beside a number, and text beside a string.
    if left.is_number() && (right.is_number() || !left.has_bytes() || !right.has_bytes()) {
        return numbers::add(left, right, call.heap());
    }
    if !left.has_bytes() {
        return Err(left.expected("a number or a string"));
    }
    // Two times, or a time and a decimal, both have a text, but joining them is not what was meant.
    let is_printed = |value: Datum<'_>| matches!(value, Datum::Decimal(_) | Datum::Temporal(_)) || value.is_timestamp();
    if is_printed(left) && is_printed(right) {
        return Err(EvalError::new("a date or a time can be joined only to a string; for arithmetic, use `ts_unix`"));
    }
    let (first, second) = (left.bytes(call.heap())?, right.bytes(call.heap())?);
    let mut joined = call.heap().vec(first.len() + second.len())?;
    joined.extend_from_slices_copy(&[first, second]);
    let joined = joined.into_bump_slice();
    if !matches!((left, right), (Datum::Bytes(_), _) | (_, Datum::Bytes(_))) {
        return Ok(Datum::Text(joined));
    }
    // Binary data may happen to be UTF-8. As untyped text, a `bytes` field would then read it as base64.
    Ok(if str::from_utf8(joined).is_ok() { Datum::String(joined) } else { Datum::Bytes(joined) })
}
