//! A mapping, a zero byte, and a payload.
#![no_main]

use schemaduct_mapping::{Interpolation, Mapping, Runner};
use schemaduct_sdk::{Batch, Form, OwnedData, Part, Record, Status};
use schemaduct_value::{Limits, Value};

/// Mappings that name one of these need not give the same result twice.
const UNSTEADY: [&str; 5] = ["now", "timestamp_unix", "uuid_v4", "count", "random_int"];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, payload) = input.split_once('\0').unwrap_or((input, r#"{"a":[1,"x",{"b":2.5}]}"#));
    let mut runner = Runner::new(Limits { decoded_bytes: 1 << 20, ..Limits::default() });
    let batch = || Batch::from_iter([Record { after: payload.into(), ..Record::default() }]);
    if let Ok(text) = source.parse::<Interpolation>() {
        let _ = runner.interpolate(&text, batch().rows().next().unwrap(), &mut Vec::new());
    }
    let mapping = match source.parse::<Mapping>() {
        Ok(mapping) => mapping,
        Err(error) => return assert!((1..=source.split('\n').count()).contains(&error.line)),
    };
    for apply in [Runner::map, Runner::mutate] {
        let [json, tree] = [Form::Json, Form::Tree].map(|form| {
            let mut batch = batch();
            apply(&mut runner, &mapping, &mut batch, form).unwrap();
            let row = batch.rows().next().unwrap();
            (row.status() == Status::Live).then(|| OwnedData::from(row.data(Part::After)))
        });
        if let Some(OwnedData::Json(json)) = json {
            Value::from_json(&json, &Limits::default()).unwrap();
            if let Some(OwnedData::Tree(tree)) = tree
                && !UNSTEADY.iter().any(|name| source.contains(name))
            {
                assert_eq!(tree.to_string().as_bytes(), json);
            }
        }
    }
});
