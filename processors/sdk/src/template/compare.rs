//! Equality and order. Go refuses to compare values of different types, but here a number may be spelt as text.

use std::cmp::Ordering;

use schemaduct_value::{Arena, Datum, compare_numbers};

use super::Result;
use super::value::{describe, json, plain, to_go};

#[inline]
pub(super) fn equal<'a>(left: Datum<'a>, right: Datum<'a>, arena: &'a Arena) -> Result<bool> {
    match (left, right) {
        (Datum::Null, other) | (other, Datum::Null) => Ok(matches!(other, Datum::Null)),
        (
            Datum::Decimal(_) | Datum::Number(_) | Datum::Exact(_),
            Datum::Decimal(_) | Datum::Number(_) | Datum::Exact(_),
        ) => order(left, right, arena).map(Ordering::is_eq),
        (Datum::Temporal(left), Datum::Temporal(right)) => Ok(left.order(right) == Some(Ordering::Equal)),
        (Datum::List(_), Datum::List(_)) | (Datum::Object(..), Datum::Object(..)) => {
            Ok(to_go(left, arena) == to_go(right, arena))
        }
        _ => match (plain(left, arena), plain(right, arena)) {
            (Datum::Text(left), Datum::Text(right)) => Ok(left == right),
            (left, right) => order(left, right, arena).map(Ordering::is_eq),
        },
    }
}

pub(super) fn order<'a>(left: Datum<'a>, right: Datum<'a>, arena: &'a Arena) -> Result<Ordering> {
    if let (Datum::Temporal(left), Datum::Temporal(right)) = (left, right) {
        return left.order(right).ok_or_else(|| "cannot compare a time of day with a date or a timestamp".into());
    }
    let (left, right) = (plain(left, arena), plain(right, arena));
    let order = match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => Some(left.cmp(&right)),
        (Datum::Double(left), Datum::Double(right)) => left.partial_cmp(&right),
        (Datum::Bool(left), Datum::Bool(right)) => Some(left.cmp(&right)),
        (Datum::Text(left), Datum::Text(right)) => Some(order_texts(left, right)),
        _ if let (Some(left), Some(right)) = (exact_float(left), exact_float(right)) => left.partial_cmp(&right),
        _ => digits(left, arena).zip(digits(right, arena)).and_then(|(left, right)| compare_numbers(left, right)),
    };
    order.ok_or_else(|| format!("cannot compare {} with {}", describe(left), describe(right)))
}

/// Numbers and timestamps in JSON text are strings too, and their order is not that of their characters.
fn order_texts(left: &[u8], right: &[u8]) -> Ordering {
    // The look at one character spares other text the making of an error.
    let time = |text: &str| text.get(10..11).filter(|&mark| mark == "T").and_then(|_| text.parse().ok());
    let by_value = || {
        let (left, right) = (str::from_utf8(left).ok()?, str::from_utf8(right).ok()?);
        compare_numbers(left, right).or_else(|| Some(jiff::Timestamp::cmp(&time(left)?, &time(right)?)))
    };
    by_value().unwrap_or_else(|| left.cmp(right))
}

fn exact_float(value: Datum<'_>) -> Option<f64> {
    match value {
        Datum::Double(value) => Some(value),
        Datum::Int(value) => (value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some(value as f64),
        _ => None,
    }
}

/// A number as it prints, or text that may spell one.
fn digits<'a>(value: Datum<'a>, arena: &'a Arena) -> Option<&'a str> {
    match value {
        Datum::Text(text) => str::from_utf8(text).ok(),
        Datum::Int(_) | Datum::UInt(_) | Datum::Double(_) => str::from_utf8(json(value, arena)).ok(),
        _ => None,
    }
}
