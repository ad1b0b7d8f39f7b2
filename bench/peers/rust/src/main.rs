//! The Rust peers, each on its fastest route.

mod avro;
mod json;
mod json_schema;
mod protobuf;

use avro::{ApacheAvro, SerdeAvroFast};
use harness::{Result, run};
use json::{SerdeJson, Sonic};
use protobuf::ProstReflect;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (library, rest) = arguments.split_first().ok_or("the first argument names a library")?;
    match library.as_str() {
        "serde_avro_fast" => run::<SerdeAvroFast<SerdeJson>>(rest),
        "serde_avro_fast+sonic-rs" => run::<SerdeAvroFast<Sonic>>(rest),
        "apache-avro" => run::<ApacheAvro>(rest),
        "prost-reflect" => run::<ProstReflect<SerdeJson>>(rest),
        "prost-reflect+sonic-rs" => run::<ProstReflect<Sonic>>(rest),
        "jsonschema" => run::<json_schema::OnTree>(rest),
        "jsonschema+json-text" => run::<json_schema::OnText>(rest),
        _ => Err(format!("unknown library {library}").into()),
    }
}
