//! Operators. Each is a method of its left operand.

use std::cmp::Ordering;

use super::{Builtin, Call, Run, builtin, types};
use crate::error::{Fault, Result};
use crate::run::{Number, Val};

/// With how tightly each binds. One that begins with another comes first.
pub(crate) static BINARY: &[(u8, Builtin)] = &[
    (0, operator("&&", |left, call| Ok(Val::Bool(truth(left)? && truth(call.value(0)?)?)))),
    (0, operator("||", |left, call| Ok(Val::Bool(truth(left)? || truth(call.value(0)?)?)))),
    (1, EQUAL),
    (1, operator("!=", |left, call| Ok(Val::Bool(!left.equals(call.value(0)?, call.arena(), 0)?)))),
    (1, operator("<=", |left, call| compare(left, call, Ordering::is_le))),
    (1, operator(">=", |left, call| compare(left, call, Ordering::is_ge))),
    (1, operator("<", |left, call| compare(left, call, Ordering::is_lt))),
    (1, operator(">", |left, call| compare(left, call, Ordering::is_gt))),
    (2, operator("+", add)),
    (2, operator("-", |left, call| subtract(Number::of(left)?, call.value(0)?))),
    (3, operator("*", multiply)),
    (3, operator("/", divide)),
    (3, operator("%", remainder)),
    (3, Builtin { name: "|", ..types::OR }),
];

pub(crate) const EQUAL: Builtin =
    operator("==", |left, call| left.equals(call.value(0)?, call.arena(), 0).map(Val::Bool));
pub(crate) const NOT: Builtin = operator("!", |value, _| Ok(Val::Bool(!value.bool()?)));
pub(crate) const NEGATE: Builtin = operator("-", |value, _| subtract(Number::Int(0), value));
/// `value.(query)`
pub(crate) const WITHIN: Builtin = operator("", |value, call| call.query(value));

const fn operator(name: &'static str, run: Run) -> Builtin {
    builtin(name, &[], run)
}

/// A bool, or a number, which is true unless it is zero.
pub(super) fn truth(value: Val<'_>) -> Result<bool> {
    if value.is_number() { Ok(Number::of(value)?.float() != 0.0) } else { value.bool() }
}

#[inline]
fn compare<'a>(left: Val<'a>, call: Call<'_, 'a>, holds: fn(Ordering) -> bool) -> Result<Val<'a>> {
    Ok(Val::Bool(left.order(call.value(0)?)?.is_some_and(holds)))
}

fn add<'a>(left: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let right = call.value(0)?;
    if left.is_number() {
        return Ok(Number::of(left)?.plus(Number::of(right)?)?.into());
    }
    let first = left.as_bytes().ok_or_else(|| left.expected("a number or a string"))?;
    let second = right.spelled_time(call.arena())?;
    let mut joined = call.arena().vec(first.len() + second.len())?;
    joined.extend_from_slices_copy(&[first, second]);
    Ok(match (left, right) {
        (Val::Bytes(_), _) | (_, Val::Bytes(_)) => Val::text_or_bytes(joined.into_bump_slice()),
        _ => Val::Text(joined.into_bump_slice()),
    })
}

fn subtract(left: Number, right: Val<'_>) -> Result<Val<'_>> {
    Ok(left.combine(Number::of(right)?, i128::checked_sub, |left, right| left - right)?.into())
}

fn multiply<'a>(left: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    Ok(Number::of(left)?.combine(Number::of(call.value(0)?)?, i128::checked_mul, |left, right| left * right)?.into())
}

fn divide<'a>(left: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let (left, right) = (Number::of(left)?.float(), Number::of(call.value(0)?)?);
    if right.float() == 0.0 {
        return Err(zero_divisor());
    }
    Ok(Number::Double(left).combine(right, |_, _| None, |left, right| left / right)?.into())
}

fn remainder<'a>(left: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let result = Number::whole(left)?.checked_rem(Number::whole(call.value(0)?)?).ok_or_else(zero_divisor)?;
    Ok(Number::narrow(Some(result), true)?.into())
}

fn zero_divisor() -> Fault {
    Fault::new("the divisor is zero")
}
