//! Decodes messages with `avro.decode` inside another program, with no pipeline and no host.
//!
//! `cargo run -p schemaduct-examples --bin embed`

use std::error::Error;
use std::io::{self, Write};
use std::sync::Arc;

use schemaduct_avro_decode::{AvroDecode, AvroDecodeSettings};
use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaId};
use schemaduct_sdk::{Batch, Context, OwnedData, Part, Processor, Record, Settings};

const SCHEMA: &str = r#"{"type": "record", "name": "Reading", "fields": [
    {"name": "place", "type": "string"},
    {"name": "count", "type": "long"}
]}"#;

/// Each is a zero, the schema's ID in four bytes, and the Avro. The second is cut short.
const MESSAGES: [&[u8]; 3] = [b"\0\0\0\0\x01\x08hall\x54", b"\0\0\0\0\x01\x08ro", b"\0\0\0\0\x01\x08roof\x01"];

fn main() -> Result<(), Box<dyn Error>> {
    // For a registry, use the client's `HttpSource` inside a `CachedSource`.
    let schemas = MemorySource::new();
    schemas.insert(SchemaId::Id(1), Schema::new(Format::Avro, SCHEMA));
    let settings = AvroDecodeSettings::from_pairs([("field", ".Payload.After")])?;
    let mut decode = AvroDecode::open(&settings, &Context::from_schemas(Arc::new(schemas)))?;

    let records = MESSAGES.map(|message| Record { after: OwnedData::Raw(message.into()), ..Record::default() });
    let mut batch = Batch::from_iter(records);
    decode.process(&mut batch)?;

    let mut json = Vec::new();
    for (number, row) in batch.rows().enumerate() {
        if let Some(failure) = row.failure() {
            eprintln!("message {number}: {}", failure.message);
        } else {
            row.data(Part::After).write(&mut json);
            json.push(b'\n');
        }
    }
    Ok(io::stdout().write_all(&json)?)
}
