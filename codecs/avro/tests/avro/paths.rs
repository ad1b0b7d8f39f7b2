//! Decoding some paths, against decoding the whole datum.

use fastrand::Rng;
use schemaduct_avro::{DecodeOptions, DecodePlan, Dialect, Schema, Scratch, Unions};
use schemaduct_value::{JsonSink, Limits, Paths};
use serde_json::Value as Json;

use crate::differential::{Case, cases};
use crate::random::Shape;
use crate::random_paths::{random_paths, select};
use crate::{bytes, schema};

/// What is no matter of framing, and so passes in a field that is skipped.
const UNCHECKED: [&str; 4] = ["UTF-8", "a decimal needs", "unions: wrapped", "limits.decoded"];

const DIALECTS: [Dialect; 4] = [
    Dialect::Lossless,
    Dialect::Lossless,
    Dialect::AvroJson { raw_unions: false },
    Dialect::Native { raw_unions: true, debezium: false },
];

fn whole(plan: &DecodePlan, datum: &[u8]) -> Result<Json, String> {
    let mut json = Vec::new();
    plan.decode_json(datum, &mut json, &mut Scratch::default()).map_err(|error| error.to_string())?;
    Ok(serde_json::from_slice(&json).unwrap())
}

fn pruned(plan: &DecodePlan, datum: &[u8]) -> Option<Json> {
    let mut json = Vec::new();
    let is_decoded = plan.decode_paths(datum, &mut JsonSink::new(&mut json), &mut Scratch::default());
    assert_eq!(is_decoded, !json.is_empty());
    is_decoded.then(|| serde_json::from_slice(&json).unwrap())
}

fn only(path: &[&str]) -> Paths {
    let mut paths = Paths::NONE;
    paths.add(path, &Paths::ALL);
    paths
}

/// A reader's schema, whose records have lost fields and have the others in another order. Some types no longer fit.
fn evolved(shape: &Shape, rng: &mut Rng) -> Shape {
    match shape {
        Shape::Record(name, fields) => {
            let mut fields: Vec<_> = fields.iter().map(|(name, shape)| (name.clone(), evolved(shape, rng))).collect();
            fields.retain(|_| rng.u8(..6) > 0);
            rng.shuffle(&mut fields);
            Shape::Record(name.clone(), fields)
        }
        Shape::Union(branches) => {
            let mut branches: Vec<_> = branches.iter().map(|branch| evolved(branch, rng)).collect();
            rng.shuffle(&mut branches);
            branches.truncate(rng.usize(1..12));
            Shape::Union(branches)
        }
        Shape::Array(items) => Shape::Array(evolved(items, rng).into()),
        Shape::Map(values) => Shape::Map(evolved(values, rng).into()),
        other => other.clone(),
    }
}

#[test]
fn random_paths_have_what_the_whole_datum_has_and_damage_to_the_framing_is_found() {
    let (mut smaller, mut refused) = (0, 0);
    for Case { mut rng, shape, datum, schema: writer, .. } in cases().take(2500) {
        let mut text = if rng.bool() { evolved(&shape, &mut rng) } else { shape.clone() }.schema();
        if rng.u8(..4) == 0 {
            let added = serde_json::json!({"name": "added", "type": "long", "default": 7});
            text["fields"].as_array_mut().unwrap().insert(0, added);
        }
        let reader = Schema::parse(&text.to_string(), [], &Limits::default()).unwrap();
        let options = DecodeOptions {
            dialect: rng.choice(DIALECTS).unwrap(),
            unions: rng.choice([Unions::Auto, Unions::Wrapped]).unwrap(),
            limits: Limits { decoded_bytes: 1 << 14, ..Limits::default() },
            ..DecodeOptions::default()
        };
        let plan = DecodePlan::resolving(&writer, &reader, options);
        let paths = random_paths(&mut rng, &whole(&plan, &datum).unwrap_or_default());
        let (plan, name) = (plan.with_paths(&paths), format!("{paths:?} of {} as {text}", shape.schema()));
        for round in 0..4 {
            let mut datum = datum.clone();
            match (round, rng.usize(..datum.len().max(1))) {
                (1, at) => datum.truncate(at),
                (2.., at) if !datum.is_empty() => datum[at] = rng.u8(..) >> rng.u32(..8),
                _ => {}
            }
            match (whole(&plan, &datum), pruned(&plan, &datum)) {
                (Ok(whole), Some(pruned)) => {
                    let kept = if plan.has_exact_paths() { &Paths::ALL } else { &paths };
                    assert_eq!(select(&pruned, kept), select(&whole, &paths), "{name}");
                    smaller += usize::from(pruned != whole);
                }
                (Ok(_), None) => assert!(round > 1 || paths.is_all(), "it gave up on {name}"),
                (Err(why), Some(_)) => assert!(UNCHECKED.iter().any(|it| why.contains(it)), "{why}: {name}"),
                (Err(_), None) => refused += 1,
            }
        }
    }
    assert!(smaller > 2000 && refused > 2000, "{smaller} were smaller, {refused} refused");
}

#[test]
fn a_recursive_record_is_pruned_at_each_level_and_keeps_to_the_limit_of_nesting() {
    let list = schema(
        "{'type':'record','name':'L','fields':[{'name':'a','type':'int'},{'name':'next','type':['null','L']},
          {'name':'b','type':'int'}]}",
    );
    let datum = |length: usize| [[2, 2].repeat(length - 1), vec![2, 0], vec![4; length]].concat();
    let plan = DecodePlan::new(&list, DecodeOptions::default()).with_paths(&only(&["next", "next", "b"]));
    assert_eq!(pruned(&plan, &datum(100)).unwrap().to_string(), r#"{"next":{"next":{"b":2}}}"#);
    assert_eq!(pruned(&plan, &datum(101)), None);
    assert!(whole(&plan, &datum(101)).unwrap_err().contains("limits.nesting"));
}

#[test]
fn blocks_are_skipped_by_their_items_and_endless_empty_ones_are_given_up() {
    let plan = |items: &str| {
        let fields = format!("[{{'name':'a','type':{{'type':'array','items':{items}}}}},{{'name':'b','type':'int'}}]");
        let schema = schema(&format!("{{'type':'record','name':'R','fields':{fields}}}"));
        DecodePlan::new(&schema, DecodeOptions::default()).with_paths(&only(&["b"]))
    };
    // Two blocks, of which the first states a wrong size.
    assert_eq!(pruned(&plan("'int'"), &bytes("03 7e 02 04 02 06 00 0e")).unwrap().to_string(), r#"{"b":7}"#);
    let endless = bytes("fe ff ff ff ff ff ff ff 7f 00 0e");
    for items in ["'null'", "{'type':'record','name':'E','fields':[]}"] {
        assert_eq!(pruned(&plan(items), &endless), None);
    }
}
