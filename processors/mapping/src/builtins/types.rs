//! Methods on errors, nulls and types.

use schemaduct_value::{Digits, excerpt};

use super::operators::truth;
use super::{Builtin, Call, Parameter, Role, builtin, optional, required};
use crate::error::{Fault, Result};
use crate::run::{Number, Val};
use crate::time::Moment;

pub(super) static METHODS: &[Builtin] = &[
    OR,
    builtin("catch", &[required("fallback").query()], |value, _| Ok(value))
        .rescuing(|fault, call| call.query(call.arena().text(fault.message())?)),
    builtin(
        "not_null",
        &[],
        |value, _| if matches!(value, Val::Null) { Err(value.expected("a value")) } else { Ok(value) },
    ),
    builtin("apply", &[Parameter { role: Role::MapName, ..required("mapping") }], |value, call| {
        call.frame.apply(call.bytes(0)?, value)
    }),
    builtin("type", &[], |value, _| Ok(Val::Text(value.type_name().as_bytes()))),
    builtin("string", &[], string),
    builtin("bytes", &[], |value, call| value.spelled(call.arena()).map(Val::Bytes)),
    builtin("number", DEFAULT, |value, call| number(value).or_else(|fault| default(fault, call))).rescuing(default),
    builtin("bool", DEFAULT, |value, call| bool(value).or_else(|fault| default(fault, call))).rescuing(default),
    builtin("timestamp", &[], |value, call| Ok(Val::Time(call.arena().keep(Moment::of(value)?)?))),
    builtin("array", &[], |value, call| call.arena().list(value.spread().iter().copied().map(Ok))),
];

pub(super) const OR: Builtin = builtin("or", &[required("fallback")], |value, call| match value {
    Val::Null | Val::Deleted | Val::Nothing => call.value(0),
    _ => Ok(value),
})
.rescuing(|_, call| call.value(0));

const DEFAULT: &[Parameter] = &[optional("default")];

fn default<'a>(fault: Fault, call: Call<'_, 'a>) -> Result<Val<'a>> {
    if call.has(0) { call.value(0) } else { Err(fault) }
}

fn string<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    if matches!(value, Val::Bytes(_)) { value.text() } else { value.spelled(call.arena()) }.map(Val::Text)
}

fn number(value: Val<'_>) -> Result<Val<'_>> {
    match value.as_bytes() {
        Some(text) => Ok(match Number::parse(text)? {
            // It stays as a JSON number of the input does, until arithmetic makes a float of it.
            Number::Double(_) if has_many_digits(text) => Val::Digits(text),
            number => number.into(),
        }),
        None if value.is_number() => Ok(value),
        None => Err(value.expected("a number or a string")),
    }
}

/// Whether `text` is a JSON number that a float may not hold.
fn has_many_digits(text: &[u8]) -> bool {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits > f64::DIGITS as usize && str::from_utf8(text).is_ok_and(|text| Digits::new(text).is_some())
}

fn bool(value: Val<'_>) -> Result<Val<'_>> {
    Ok(Val::Bool(match value.as_bytes() {
        Some(b"1" | b"t" | b"T" | b"true" | b"TRUE" | b"True") => true,
        Some(b"0" | b"f" | b"F" | b"false" | b"FALSE" | b"False") => false,
        Some(text) => return Err(Fault::new(format_args!("{} is not a bool", excerpt(text)))),
        None => truth(value)?,
    }))
}
