//! What each type of field accepts, in both formats.
//!
//! An untyped value is read as the field's JSON form, or as another spelling that loses nothing. A
//! [typed](Scalar::is_typed) one is converted if it keeps its meaning, and refused if not.

mod composite;
mod numbers;
mod symbols;

use std::fmt::Display;

use base64_simd::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};

pub use composite::{decimal_message, simple_name, unwrap_branch, unwrap_record};
use numbers::narrow;
pub use numbers::{decimal, decimal_with_scale, double, float, integer, integer_of, integer_text};
pub(crate) use numbers::{nearest, unscaled};
pub use symbols::Symbols;

use crate::{Error, ErrorKind, Kind, ObjectKind, Result, Scalar, Source};
use crate::{Spelling, Temporal, TemporalKind, TemporalType, excerpt};

/// `true` or `false`.
#[inline(always)]
pub fn boolean(source: &mut impl Source) -> Result<bool> {
    match source.bool() {
        Some(value) => Ok(value),
        None => {
            convert(source, Kind::Bool, |value| if let Scalar::Bool(value) = value { Some(Ok(value)) } else { None })
        }
    }
}

/// Appends the UTF-8 for a string field: a string, bytes that are UTF-8, or the text of a symbol, decimal, time or
/// UUID. Try [`Source::string`] first, which needs no copy.
pub fn string(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    convert(source, Kind::Text, |value| match value {
        Scalar::Bytes(bytes) => {
            let text = simdutf8::basic::from_utf8(bytes.bytes()).map_err(|_| Error::mismatch("they are not UTF-8"));
            Some(text.map(|_| bytes.append_to(out)))
        }
        Scalar::Temporal(value) if !value.has_text() => Some(Err(value.without_text())),
        Scalar::Float(_) | Scalar::Double(_) => None,
        _ => (value.kind() == Kind::Text).then(|| value.print_text(out)).map(Ok),
    })
}

/// Appends binary data. A decoded string gives its UTF-8, and untyped text is base64: standard or URL-safe, padded or
/// not.
#[inline]
pub fn bytes(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    convert_inline(
        source,
        "bytes",
        #[inline(always)]
        |value| match value {
            Scalar::Bytes(bytes) | Scalar::String(bytes) => {
                bytes.append_to(out);
                Some(Ok(()))
            }
            Scalar::Text(text) => Some(base64(text.bytes(), out)),
            _ => None,
        },
    )
}

/// A date, time or timestamp of this kind that has a text form.
#[inline]
pub fn temporal(source: &mut impl Source, kind: TemporalKind, spelling: Spelling) -> Result<Temporal> {
    convert_inline(
        source,
        kind,
        #[inline(always)]
        |value| match temporal_of(value, kind, spelling)? {
            Ok(value) if !value.has_text() => Some(Err(value.without_text())),
            other => Some(other),
        },
    )
}

/// The stored integer of a date, time or timestamp, which may also be given as that integer. A string of digits is
/// refused: `"20241004"` is more likely a date than a count of days.
#[inline]
pub fn ticks<T: TryFrom<i128>>(source: &mut impl Source, TemporalType { kind, unit }: TemporalType) -> Result<T> {
    convert_inline(
        source,
        kind,
        #[inline(always)]
        |value| {
            let ticks = match value {
                Scalar::Int(_) | Scalar::UInt(_) | Scalar::Number(_) | Scalar::Exact(_) | Scalar::Computed(_) => {
                    numbers::whole(value)?
                }
                _ => {
                    temporal_of(value, kind, Spelling::Lenient)?.and_then(|value| value.to_ticks(unit)).map(i128::from)
                }
            };
            Some(ticks.and_then(narrow))
        },
    )
}

/// A UUID, or its text in either case.
#[inline]
pub fn uuid(source: &mut impl Source) -> Result<[u8; 16]> {
    convert(source, "a UUID", |value| match value {
        Scalar::Uuid(bytes) => Some(Ok(bytes)),
        Scalar::String(text) | Scalar::Text(text) => Some(
            uuid_of(text.bytes())
                .ok_or_else(|| Error::mismatch(format_args!("{} is not a UUID", excerpt(text.bytes())))),
        ),
        _ => None,
    })
}

/// The UUID that `text` spells.
#[inline]
pub fn uuid_of(text: &[u8]) -> Option<[u8; 16]> {
    uuid::Uuid::try_parse_ascii(text).ok().map(uuid::Uuid::into_bytes)
}

/// What `read` makes of a string, for the types that are nothing but text of a certain form.
pub fn text<T>(source: &mut impl Source, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    convert(source, Kind::Text, |value| match value {
        Scalar::String(text) | Scalar::Text(text) => Some(read(text.bytes())),
        _ => None,
    })
}

/// Takes one value by a `rule`, which answers `None` for the types that cannot become what is `wanted`. Either way an
/// error names both types.
#[inline(never)]
pub fn convert<T>(
    source: &mut impl Source,
    wanted: impl Display,
    rule: impl FnOnce(Scalar<'_>) -> Option<Result<T>>,
) -> Result<T> {
    convert_inline(source, wanted, rule)
}

/// [`convert`] for the types that [`Source`] has no shortcut for. Inlined, the rule tests the source's own value, and
/// no [`Scalar`] is built in between.
#[inline(always)]
fn convert_inline<T>(
    source: &mut impl Source,
    wanted: impl Display,
    rule: impl FnOnce(Scalar<'_>) -> Option<Result<T>>,
) -> Result<T> {
    unwrap_branch(source)?;
    if source.object_kind() == Some(ObjectKind::Typed) {
        let converted = composite::with_scalar(source, |value| outcome(value, &wanted, rule(value)));
        return converted.unwrap_or_else(|| Err(expected(&wanted, Kind::Object)));
    }
    let mark = source.mark();
    match source.scalar() {
        Ok(value) => outcome(value, &wanted, rule(value)),
        Err(error) if error.kind() == ErrorKind::Mismatch => {
            source.rewind(mark);
            Err(unexpected(source, &wanted))
        }
        Err(error) => Err(error),
    }
}

/// Words a rule's answer for `value`.
#[inline(always)]
fn outcome<T>(value: Scalar<'_>, wanted: &dyn Display, answer: Option<Result<T>>) -> Result<T> {
    match answer {
        Some(Err(why)) if value.is_typed() => Err(cannot_become(value.describe(), wanted, why)),
        Some(result) => result,
        None => Err(expected(wanted, value.describe())),
    }
}

/// The error for a value that is not of the `wanted` sort.
#[cold]
pub fn unexpected(source: &mut impl Source, wanted: impl Display) -> Error {
    match source.kind() {
        Ok(found @ (Kind::List | Kind::Object)) => expected(&wanted, found),
        Ok(_) => source.scalar().map_or_else(|error| error, |found| expected(&wanted, found.describe())),
        Err(malformed) => malformed,
    }
}

#[cold]
fn expected(wanted: &dyn Display, found: impl Display) -> Error {
    Error::mismatch(format_args!("expected {wanted}, found {found}"))
}

#[cold]
fn cannot_become(found: &str, wanted: &dyn Display, why: Error) -> Error {
    Error::new(why.kind(), format_args!("expected {wanted}, found {found}: {}", why.message()))
}

#[inline(always)]
fn temporal_of(value: Scalar<'_>, kind: TemporalKind, spelling: Spelling) -> Option<Result<Temporal>> {
    match value {
        Scalar::Temporal(value) if value.kind() == kind => Some(Ok(value)),
        Scalar::String(text) | Scalar::Text(text) => Some(Temporal::parse(kind, text.bytes(), spelling)),
        _ => None,
    }
}

fn base64(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let alphabets =
        if text.len().is_multiple_of(4) { [STANDARD, URL_SAFE] } else { [STANDARD_NO_PAD, URL_SAFE_NO_PAD] };
    if alphabets.iter().any(|alphabet| alphabet.decode_append(text, out).is_ok()) {
        return Ok(());
    }
    Err(Error::mismatch(format_args!("{} is not base64", excerpt(text))))
}
