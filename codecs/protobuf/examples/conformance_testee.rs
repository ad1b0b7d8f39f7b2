//! Answers the requests of Google's conformance runner on stdin and stdout.
//!
//! Its arguments are the `.proto` files of the runner's test messages. Text-format tests are skipped.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};

use prost::{Message, Oneof};
use schemaduct_protobuf::{Decoder, Encoder, Limits, Options, Plan, Schema};

const FORMAT_BINARY: i32 = 1;
const FORMAT_JSON: i32 = 2;
const CATEGORY_IGNORE_UNKNOWN: i32 = 3;

#[derive(Message)]
struct Request {
    #[prost(bytes = "vec", optional, tag = "1")]
    binary: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "2")]
    json: Option<Vec<u8>>,
    #[prost(int32, tag = "3")]
    output_format: i32,
    #[prost(string, tag = "4")]
    message_type: String,
    #[prost(int32, tag = "5")]
    category: i32,
}

#[derive(Oneof)]
enum Response {
    #[prost(string, tag = "1")]
    ParseError(String),
    #[prost(bytes = "vec", tag = "3")]
    Binary(Vec<u8>),
    #[prost(bytes = "vec", tag = "4")]
    Json(Vec<u8>),
    #[prost(string, tag = "5")]
    Skipped(String),
    #[prost(string, tag = "6")]
    SerializeError(String),
}

struct Plans {
    lossless: Plan,
    canonical: Plan,
    ignoring_unknown: Plan,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut plans = HashMap::new();
    for path in std::env::args().skip(1) {
        let schema = Schema::compile(&path, &std::fs::read_to_string(&path)?, &[], &Limits::default())?;
        for message in schema.root().messages() {
            let plan = |options| Plan::new(&schema, &message, options);
            let lossless = plan(Options::default())?;
            let canonical = plan(Options::canonical())?;
            let ignoring_unknown = plan(Options { drop_unknown: true, ..Options::canonical() })?;
            plans.insert(message.full_name().to_owned(), Plans { lossless, canonical, ignoring_unknown });
        }
    }

    let (mut stdin, mut stdout) = (io::stdin().lock(), io::stdout().lock());
    loop {
        let mut len = [0; 4];
        match stdin.read_exact(&mut len) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            other => other?,
        }
        let mut bytes = vec![0; u32::from_le_bytes(len) as usize];
        stdin.read_exact(&mut bytes)?;
        let request = Request::decode(&bytes[..])?;
        let response = match plans.get(&request.message_type) {
            Some(plans) => answer(plans, request).unwrap_or_else(|refusal| refusal),
            // An empty list of the tests that are expected to fail.
            None if request.message_type == "conformance.FailureSet" => Response::Binary(Vec::new()),
            None => return Err(format!("no file declares {}", request.message_type).into()),
        };
        bytes.clear();
        response.encode(&mut bytes);
        stdout.write_all(&[&(bytes.len() as u32).to_le_bytes(), &bytes[..]].concat())?;
        stdout.flush()?;
    }
}

fn answer(plans: &Plans, request: Request) -> Result<Response, Response> {
    let skipped = || Response::Skipped("only binary and JSON are supported".into());
    let unparsable = |error: schemaduct_value::Error| Response::ParseError(error.to_string());
    let unwritable = |error: schemaduct_value::Error| Response::SerializeError(error.to_string());
    // Decoding parses and prints in one pass, so only the kind of a fault tells which of the two it belongs to.
    let undecodable = |error: schemaduct_value::Error| match error.kind() {
        schemaduct_value::ErrorKind::Mismatch => unwritable(error),
        _ => unparsable(error),
    };
    let (mut decoder, mut encoder, mut out) = (Decoder::default(), Encoder::default(), Vec::new());
    let binary = match (request.binary, request.json, request.output_format) {
        (Some(binary), _, FORMAT_BINARY) => {
            let mut json = Vec::new();
            decoder.decode_json(&plans.lossless, &binary, &mut json).map_err(undecodable)?;
            encoder.encode_json(&plans.lossless, &json, &mut out).map_err(unwritable)?;
            return Ok(Response::Binary(out));
        }
        (Some(binary), _, FORMAT_JSON) => binary,
        (_, Some(json), FORMAT_BINARY | FORMAT_JSON) => {
            let ignores_unknown = request.category == CATEGORY_IGNORE_UNKNOWN;
            let plan = if ignores_unknown { &plans.ignoring_unknown } else { &plans.canonical };
            let mut binary = Vec::new();
            encoder.encode_json(plan, &json, &mut binary).map_err(unparsable)?;
            binary
        }
        _ => return Err(skipped()),
    };
    if request.output_format == FORMAT_BINARY {
        return Ok(Response::Binary(binary));
    }
    decoder.decode_json(&plans.canonical, &binary, &mut out).map_err(undecodable)?;
    Ok(Response::Json(out))
}
