//! `inspect --json`

use serde_json::{Value, json};

use super::tally::{Group, Groups, Kind, Sighting, Sizes, Tally};
use crate::reading::Place;
use crate::transfer::Wording;

pub(super) fn of(tally: &Tally) -> Value {
    json!({
        "messages": tally.values.messages(),
        "bytes": tally.values.bytes() + tally.keys.bytes(),
        "values": groups(&tally.values, "tombstone"),
        "keys": groups(&tally.keys, "none"),
        "deadLetters": groups(&tally.dead_letters, ""),
    })
}

/// `null` is the name of the kind that has no data.
fn groups(groups: &Groups, null: &str) -> Value {
    groups.by_kind.iter().map(|(kind, own)| group(kind, own, null)).collect()
}

fn group(kind: &Kind, group: &Group, null: &str) -> Value {
    let name = match kind {
        Kind::Schema(_) => "schema",
        Kind::Structured => "structured",
        Kind::Json => "json",
        Kind::Scalar => "scalar",
        Kind::Text => "text",
        Kind::Binary => "binary",
        Kind::Null => null,
        Kind::Failure(_) => "failure",
        Kind::OtherFailures => "otherFailures",
    };
    let mut json = json!({"kind": name});
    if let Kind::Schema(schema) = kind {
        json["schema"] = schema.json.parse().expect("it was written as JSON");
    }
    if let Some(reason) = &group.reason {
        json["reason"] = Wording::Urls.apply(reason).into();
    }
    let (Sizes { min, max, total }, (first, last)) = (group.sizes, group.ends());
    json["messages"] = group.messages.into();
    json["bytes"] = json!({"min": min, "mean": group.mean_size(), "max": max, "total": total});
    json["first"] = sighting(first);
    json["last"] = sighting(last);
    let partitions = group.spans.iter().filter_map(|((topic, partition), span)| {
        let (topic, first, last) = (topic.as_deref(), span.first.place.offset, span.last.place.offset);
        Some(json!({"topic": topic, "partition": (*partition)?, "messages": span.messages, "first": first, "last": last}))
    });
    json["partitions"] = partitions.collect();
    if group.reason.is_some() {
        json["places"] = group.places.iter().map(place).collect();
    }
    json
}

fn sighting(sighting: &Sighting) -> Value {
    let mut json = place(&sighting.place);
    json["timestamp"] = sighting.time.into();
    json
}

fn place(Place { topic, partition, offset }: &Place) -> Value {
    match partition {
        Some(partition) => json!({"topic": topic.as_deref(), "partition": partition, "offset": offset}),
        None => json!({"record": offset}),
    }
}
