//! Change events. Debezium itself wrote the files in examples/debezium, from the SQL in tests/interop/debezium.

mod events;
#[cfg(feature = "arrow")]
mod tables;
mod values;

use std::fs;
use std::sync::Arc;

use schemaduct_registry_server::Store;
use schemaduct_sdk::keys::COLLECTION;
use schemaduct_sdk::settings::{Defaults, Node};
use schemaduct_sdk::{Batch, Context, Data, Instance, Message, Part, Row, Stored, Stream};
use serde_json::Value;

use crate::support::{Folder, Ran, repository};

/// The envelopes of one of the files.
fn fixture(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(repository(&format!("examples/debezium/{name}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A folder with the examples, and in `r.db` the schemas of avro.jsonl.
fn with_registry() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(repository("examples"), folder.path("examples")).unwrap();
    run(&folder, "registry import examples/debezium/registry.json").succeeded();
    folder
}

fn run(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.schemaduct(&[]).args(line.split(' ')).env("SCHEMADUCT_REGISTRY", "embedded:r.db"))
}

/// The bytes of an envelope's `key` or `value`.
fn part(envelope: &Value, name: &str) -> Option<Vec<u8>> {
    match (&envelope[name], envelope[format!("{name}Base64")].as_str()) {
        (_, Some(base64)) => Some(base64_simd::STANDARD.decode_to_vec(base64).unwrap()),
        (Value::Null, _) => None,
        (Value::String(text), _) => Some(text.clone().into_bytes()),
        // The converter's own order, which has a quicker way through the step.
        (json, _) if json.get("schema").is_some() => {
            Some(format!(r#"{{"schema":{},"payload":{}}}"#, json["schema"], json["payload"]).into_bytes())
        }
        (json, _) => Some(json.to_string().into_bytes()),
    }
}

/// Steps that end in `unwrap.debezium`.
struct Steps(Vec<Box<dyn Instance>>);

impl Steps {
    fn new(context: &Context, steps: &[(&str, &[(&str, &str)])]) -> Self {
        let catalogue = schemaduct::catalogue();
        let open = |(name, settings): &(&str, &[(&str, &str)])| {
            let plugin = catalogue.processors().iter().find(|plugin| plugin.name() == *name).unwrap();
            let configured = plugin.configure(&Node::from_pairs(settings.iter().copied()), &Defaults::default());
            configured.unwrap().open(context).unwrap()
        };
        Self(steps.iter().map(open).collect())
    }

    fn json() -> Self {
        Self::new(&Context::default(), &[("unwrap.debezium", &[])])
    }

    fn run(&mut self, envelopes: &[Value]) -> Batch {
        let mut batch = Batch::default();
        for envelope in envelopes {
            let topic = envelope["topic"].as_str().unwrap();
            let mut loader = batch.load(&Arc::new(Stream::new([(COLLECTION.into(), topic.into())].into())));
            for header in envelope["headers"].as_array().into_iter().flatten() {
                loader.header(&part(header, "key").unwrap(), part(header, "value").as_deref());
            }
            let [key, after] = ["key", "value"]
                .map(|name| part(envelope, name).map_or(Stored::Absent, |bytes| Stored::Raw(loader.copy(&bytes))));
            loader.push(Message { key, after, ..Message::default() });
        }
        self.0.iter_mut().for_each(|step| step.run(&mut batch).unwrap());
        batch
    }
}

/// The same changes, as Avro and as JSON with schemas, unwrapped.
fn avro_and_json() -> [Batch; 2] {
    let folder = with_registry();
    let context = Context::from_schemas(Arc::new(Store::open(folder.path("r.db")).unwrap()));
    let steps = [("avro.decode", &[("field", ".Key")][..]), ("avro.decode", &[]), ("unwrap.debezium", &[])];
    let batches = [Steps::new(&context, &steps).run(&fixture("avro")), Steps::json().run(&fixture("json"))];
    batches.iter().for_each(|batch| assert_eq!(batch.rows().find_map(|row| row.failure()), None));
    batches
}

fn json(row: Row<'_>, part: Part) -> Value {
    let mut text = Vec::new();
    match row.data(part) {
        Data::Absent => return Value::Null,
        data => data.write_text(&mut text),
    }
    serde_json::from_slice(&text).unwrap()
}
