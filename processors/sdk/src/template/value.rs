//! How a template sees a value: as the Go type that its JSON form would have.

use std::convert::Infallible;

use gtmpl_ng::Value as Go;
use schemaduct_value::{Arena, Datum, Limits};

/// The value as null, a boolean, an `Int`, `UInt` or `Double`, `Text`, a list or an object.
///
/// A decimal, a time and bytes are their printed text. So is a number that has more digits than a double holds.
#[inline]
pub(super) fn plain<'a>(value: Datum<'a>, arena: &'a Arena) -> Datum<'a> {
    match value {
        Datum::Null | Datum::Bool(_) | Datum::Int(_) | Datum::UInt(_) | Datum::List(_) | Datum::Object(..) => value,
        Datum::Text(text) | Datum::String(text) | Datum::Symbol(text) => Datum::Text(text),
        Datum::Double(number) | Datum::Computed(number) if number.is_finite() => Datum::Double(number),
        _ => reread(value, arena),
    }
}

fn reread<'a>(value: Datum<'a>, arena: &'a Arena) -> Datum<'a> {
    match json(value, arena) {
        // Only strings have escapes.
        [b'"', text @ .., b'"'] => Datum::Text(text),
        digits => match Datum::from_json(digits, arena, &Limits::default()) {
            Ok(integer @ (Datum::Int(_) | Datum::UInt(_))) => integer,
            _ => exact_double(digits, arena).map_or(Datum::Text(digits), Datum::Double),
        },
    }
}

/// The double that a printed number is, unless the number has more digits than a double holds.
fn exact_double(printed: &[u8], arena: &Arena) -> Option<f64> {
    let number = str::from_utf8(printed).ok()?.parse().ok().filter(|number: &f64| number.is_finite())?;
    let digits = printed.iter().take_while(|byte| !b"eE".contains(byte)).filter(|byte| byte.is_ascii_digit()).count();
    (digits <= f64::DIGITS as usize || json(Datum::Double(number), arena) == printed).then_some(number)
}

pub(super) fn json<'a>(value: Datum<'a>, arena: &'a Arena) -> &'a [u8] {
    if let Datum::Number(digits) | Datum::Exact(digits) = value {
        return digits;
    }
    let Ok(text) = arena.write(|out| {
        value.write_json(out);
        Ok::<_, Infallible>(())
    });
    text
}

/// The value of a whole number, whichever type it has.
pub(super) fn integer(value: Datum<'_>, arena: &Arena) -> Option<i64> {
    match plain(value, arena) {
        Datum::Int(number) => Some(number),
        Datum::UInt(number) => number.try_into().ok(),
        Datum::Double(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
        _ => None,
    }
}

/// Whether `if` takes the value: all but null, false, zero, and what is empty.
#[inline]
pub(super) fn is_true(value: Datum<'_>, arena: &Arena) -> bool {
    !matches!(
        plain(value, arena),
        Datum::Null
            | Datum::Bool(false)
            | Datum::Int(0)
            | Datum::UInt(0)
            | Datum::Double(0.0)
            | Datum::Text([])
            | Datum::List([])
            | Datum::Object(_, [])
    )
}

/// Names the type of a [plain] value. Errors never quote a value, since it may be a part of the payload.
pub(super) fn describe(value: Datum<'_>) -> &'static str {
    match value {
        Datum::Null => "a missing value",
        Datum::Bool(_) => "a boolean",
        Datum::Text(_) => "text",
        Datum::List(_) => "a list",
        Datum::Object(..) => "an object",
        _ => "a number",
    }
}

/// A copy for gtmpl, which formats as Go's `fmt` does.
pub(super) fn to_go(value: Datum<'_>, arena: &Arena) -> Go {
    let string = |text| String::from_utf8_lossy(text).into_owned();
    match plain(value, arena) {
        Datum::Bool(value) => value.into(),
        Datum::Int(value) => value.into(),
        Datum::UInt(value) => value.into(),
        Datum::Double(value) => value.into(),
        Datum::Text(text) => string(text).into(),
        Datum::List(items) => Go::Array(items.iter().map(|&item| to_go(item, arena)).collect()),
        Datum::Object(_, members) => {
            Go::Map(members.iter().map(|&(key, value)| (string(key), to_go(value, arena))).collect())
        }
        _ => Go::Nil,
    }
}
