//! Makes up values for the logical types of Kafka Connect and Debezium, where their shape does not say enough.

use schemaduct_value::connect::TextTime;
use schemaduct_value::types::Meaning;
use schemaduct_value::{Result, TemporalKind, Unit};

use super::number::Numbers;
use super::place::{Place, write_literal, write_string};
use super::text;

/// Writes a value, unless any of the type's shape will do.
pub(super) fn write(meaning: &Meaning, place: &mut Place<'_>, out: &mut Vec<u8>) -> Option<Result<()>> {
    let mut number = |numbers: Numbers, place: &mut Place<'_>| {
        Some(numbers.draw(place).and_then(|digits| write_literal(&digits, out)))
    };
    let word = |place: &mut Place<'_>| text::word(&mut place.random);
    let text = match meaning {
        Meaning::Int8 => return number(Numbers::integers(i8::MIN, i8::MAX), place),
        Meaning::Int16 => return number(Numbers::integers(i16::MIN, i16::MAX), place),
        Meaning::Year => return Some(write_literal(&place.random.u16(1970..2030).to_string(), out)),
        Meaning::Duration(unit) => {
            let per_second: u64 = if *unit == Unit::Nanos { 1_000_000_000 } else { 1_000_000 };
            return Some(write_literal(&(place.random.u64(1..86_400) * per_second).to_string(), out));
        }
        Meaning::Bits { length } => {
            let highest = u8::MAX >> (8 - length.unwrap_or(8).min(8));
            base64_simd::STANDARD.encode_to_string([place.random.u8(1..=highest)])
        }
        Meaning::Json => format!(r#"{{"{}": "{}"}}"#, word(place), word(place)),
        Meaning::Xml => format!("<note>{}</note>", word(place)),
        Meaning::Ltree => format!("{}.{}", word(place), word(place)),
        Meaning::TsVector => format!("'{}'", word(place)),
        Meaning::Enum { allowed } | Meaning::EnumSet { allowed } => place.random.choice(allowed)?.clone(),
        Meaning::Interval => format!("P0Y0M{}DT{}H0M0S", place.random.u8(..30), place.random.u8(..24)),
        // Debezium ends even a date with a Z.
        Meaning::Time(TextTime::Date) => text::time(TemporalKind::Date, place) + "Z",
        Meaning::Time(TextTime::Time | TextTime::ZonedTime) => text::time(TemporalKind::Time, place) + "Z",
        Meaning::Time(_) => text::time(TemporalKind::Timestamp, place),
        _ => return None,
    };
    write_string(&text, out);
    Some(Ok(()))
}
