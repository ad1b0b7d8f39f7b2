//! Debezium's placeholder for a large value that an update has left alone, and that the log therefore lacks.

use crate::{Datum, TemporalKind};

/// The default of Debezium's `unavailable.value.placeholder`.
pub const UNAVAILABLE: &[u8] = b"__debezium_unavailable_value";
/// Bytes in JSON that has no schema.
const AS_BASE64: &[u8] = b"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// An hstore as JSON, with the placeholder as its only key and value.
const AS_JSON: &[u8] = br#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#;
/// Java's `UUID.nameUUIDFromBytes` of the placeholder.
const AS_UUID: u128 = 0xb68a_35a7_17ad_35b3_af2a_ae46_edb4_545a;
const AS_UUID_TEXT: &[u8] = b"b68a35a7-17ad-35b3-af2a-ae46edb4545a";
const SECONDS_PER_DAY: i64 = 86_400;

/// Whether a column's value is the placeholder, in the form that Debezium gives it for the column's type.
///
/// ```
/// use schemaduct_value::{Datum, UNAVAILABLE, is_unavailable};
///
/// assert!(is_unavailable(&Datum::List(&[Datum::Bytes(UNAVAILABLE)])));
/// assert!(!is_unavailable(&Datum::String(b"available")));
/// ```
#[inline]
pub fn is_unavailable(value: &Datum<'_>) -> bool {
    match *value {
        Datum::Text(text) | Datum::String(text) | Datum::Symbol(text) => {
            matches!(text, UNAVAILABLE | AS_BASE64 | AS_JSON)
        }
        Datum::Bytes(bytes) => bytes == UNAVAILABLE,
        Datum::List(items) => is_unavailable_list(items),
        Datum::Object(_, [(key, value)]) => *key == UNAVAILABLE && value.as_text() == Some(UNAVAILABLE),
        _ => false,
    }
}

fn is_unavailable_list(items: &[Datum<'_>]) -> bool {
    match *items {
        [Datum::Uuid(uuid)] => uuid == AS_UUID.to_be_bytes(),
        [Datum::Bytes(bytes)] => bytes == UNAVAILABLE,
        [item] => matches!(item.as_text(), Some(UNAVAILABLE | AS_BASE64 | AS_UUID_TEXT)),
        _ => items.len() == UNAVAILABLE.len() && items.iter().zip(UNAVAILABLE).all(|(item, &byte)| counts(item, byte)),
    }
}

/// An array of integers or of dates gets one item for each byte.
fn counts(item: &Datum<'_>, byte: u8) -> bool {
    match *item {
        Datum::Int(number) => number == i64::from(byte),
        Datum::Temporal(date) => {
            date.kind() == TemporalKind::Date && date.seconds() == i64::from(byte) * SECONDS_PER_DAY
        }
        _ => false,
    }
}
