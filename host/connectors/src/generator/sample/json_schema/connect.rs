//! The logical types of Kafka Connect and Debezium, which a `title` names.

use schemaduct_value::TemporalKind;

use super::rules::Rules;
use crate::generator::sample::meaning::Meaning;
use crate::generator::sample::place::Place;
use crate::generator::sample::text;

const DAY: i64 = 86_400;

/// A recent date or time as the count that the type stores, if it is such a type.
pub(super) fn time(rules: &Rules<'_>, place: &mut Place<'_>) -> Option<Meaning> {
    let title = rules.annotation("title")?;
    let name =
        title.strip_prefix("org.apache.kafka.connect.data.").or_else(|| title.strip_prefix("io.debezium.time."))?;
    let seconds = text::recent(place);
    let count = match name {
        "Date" => seconds.div_euclid(DAY),
        "Time" => seconds.rem_euclid(DAY) * 1_000,
        "MicroTime" => seconds.rem_euclid(DAY) * 1_000_000,
        "NanoTime" => seconds.rem_euclid(DAY) * 1_000_000_000,
        "Timestamp" => seconds.checked_mul(1_000)?,
        "MicroTimestamp" => seconds.checked_mul(1_000_000)?,
        "NanoTimestamp" => seconds.checked_mul(1_000_000_000)?,
        _ => return None,
    };
    Some(Meaning::Number { min: count, max: count, places: 0 })
}

/// The digits after the point, if the value is a decimal.
pub(super) fn scale(rules: &Rules<'_>) -> Option<u32> {
    rules.nodes.iter().find_map(|node| node.connect_scale())
}

/// The string of a small decimal or of a time, if it is such a type.
pub(super) fn string(rules: &Rules<'_>, place: &mut Place<'_>) -> Option<String> {
    if scale(rules).is_some() {
        return Some(base64_simd::STANDARD.encode_to_string(place.random.i16(128..10_000).to_be_bytes()));
    }
    let is_timestamp = rules.annotation("title")? == "io.debezium.time.ZonedTimestamp";
    is_timestamp.then(|| text::time(TemporalKind::Timestamp, place))
}
