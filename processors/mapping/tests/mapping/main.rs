//! The mapping language, through its processors and its runner.

mod language;
mod limits;
mod paths;
mod records;
mod typed;

use schemaduct_mapping::{BloblangProcessor, MappingProcessor, MappingSettings, MutationProcessor};
use schemaduct_sdk::Batch;
use schemaduct_sdk::{Context, Data, Form, Instance, Needs, OwnedData, Processor, Record, Settings, Status};
use schemaduct_value::{Limits, Value};

fn open(processor: &str, settings: &[(&str, &str)], form: Form) -> Result<Box<dyn Instance>, String> {
    let settings =
        MappingSettings::from_pairs(settings.iter().copied()).map_err(|faults| format!("refused: {faults}"))?;
    let context = Context::default().with_needs(if form == Form::Json { Needs::JSON } else { Needs::TREES });
    Ok(match processor {
        "mapping" => Box::new(MappingProcessor::open(&settings, &context).unwrap()),
        "bloblang" => Box::new(BloblangProcessor::open(&settings, &context).unwrap()),
        "mutation" => Box::new(MutationProcessor::open(&settings, &context).unwrap()),
        other => panic!("no processor {other}"),
    })
}

fn record(after: impl Into<OwnedData>) -> Record {
    Record { after: after.into(), metadata: [("topic".into(), "orders".into())].into(), ..Record::default() }
}

fn tree(json: &str) -> Option<Value> {
    Value::from_json(json.as_bytes(), &Limits::default()).ok()
}

/// What has become of each row, as `cases.txt` writes it.
fn outcomes(batch: &Batch) -> Vec<String> {
    let outcomes = batch.rows().map(|row| match (row.status(), row.data(schemaduct_sdk::Part::After)) {
        (Status::Filtered, _) => "dropped".into(),
        (Status::Failed(failure), _) => format!("error: {}", failure.message),
        (Status::Live, Data::Absent) => "null".into(),
        (Status::Live, data) => {
            let mut payload = Vec::new();
            data.write(&mut payload);
            String::from_utf8_lossy(&payload).into()
        }
    });
    outcomes.collect()
}

fn outcome(processor: &str, settings: &[(&str, &str)], input: OwnedData, form: Form) -> String {
    let mut batch = Batch::from_iter([record(input)]);
    match open(processor, settings, form) {
        Ok(mut instance) => instance.run(&mut batch).map(|()| outcomes(&batch).remove(0)).unwrap(),
        Err(refusal) => refusal,
    }
}
