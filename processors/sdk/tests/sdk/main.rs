//! The SDK through its public interface.

mod batch;
mod edit;
mod opencdc;
mod reference;
mod settings;
mod template;

use schemaduct_sdk::{Batch, Field, OwnedData, Record};
use schemaduct_value::{Limits, Value};

fn tree(json: &str) -> Value {
    Value::from_json(json.as_bytes(), &Limits::default()).unwrap()
}

fn field(text: &str) -> Field {
    text.parse().unwrap()
}

fn batch_of<D: Into<OwnedData>>(payloads: impl IntoIterator<Item = D>) -> Batch {
    payloads.into_iter().map(|after| Record { after: after.into(), ..Record::default() }).collect()
}
