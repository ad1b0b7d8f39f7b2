//! Runs every conversion through both JSON text and the tree, and insists that they agree.

use std::cell::RefCell;

use schemaduct_protobuf::{Decoder, Encoder, Limits, Options, Plan, Schema};
use schemaduct_value::{Error, Value};

const IMPORTS: &str = "import 'google/protobuf/any.proto'; import 'google/protobuf/duration.proto';
    import 'google/protobuf/empty.proto'; import 'google/protobuf/field_mask.proto';
    import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto';
    import 'google/protobuf/wrappers.proto'; import 'google/type/date.proto'; import 'confluent/type/decimal.proto';";

pub(crate) const PROTO2: &str = "syntax = 'proto2';";
pub(crate) const PROTO3: &str = "syntax = 'proto3';";
pub(crate) const EDITION: &str = "edition = '2023';";

/// A plan for the first message of a schema, with one decoder and one encoder for all its records.
pub(crate) struct Codec {
    pub(crate) schema: Schema,
    plan: Plan,
    decoder: RefCell<Decoder>,
    encoder: RefCell<Encoder>,
}

impl Codec {
    pub(crate) fn new(head: &str, declarations: &str) -> Self {
        let text = format!("{head} package p; {IMPORTS} {declarations}");
        let schema = Schema::compile("test.proto", &text, &[], &Limits::default());
        Self::of(schema.unwrap_or_else(|error| panic!("{error} in {text}")), Options::default())
    }

    pub(crate) fn of(schema: Schema, options: Options) -> Self {
        let plan = Plan::new(&schema, &schema.message_at(&[0]).unwrap(), options).unwrap();
        Self { schema, plan, decoder: RefCell::default(), encoder: RefCell::default() }
    }

    pub(crate) fn with(&self, options: Options) -> Self {
        Self::of(self.schema.clone(), options)
    }

    pub(crate) fn tree(&self, message: &[u8]) -> Result<Value, Error> {
        self.decoder.borrow_mut().decode_value(&self.plan, message)
    }

    pub(crate) fn decode(&self, message: &[u8]) -> Result<String, Error> {
        let mut json = b"before".to_vec();
        let result = self.decoder.borrow_mut().decode_json(&self.plan, message, &mut json);
        let json = String::from_utf8(json).unwrap().strip_prefix("before").unwrap().to_owned();
        assert!(result.is_ok() || json.is_empty());
        let result = result.map(|()| json);
        assert_eq!(self.tree(message).map(|tree| tree.to_string()), result);
        result
    }

    pub(crate) fn encode(&self, json: &str) -> Result<Vec<u8>, Error> {
        let mut out = b"before".to_vec();
        let result = self.encoder.borrow_mut().encode_json(&self.plan, json.as_bytes(), &mut out);
        let out = out.strip_prefix(b"before").unwrap().to_vec();
        assert!(result.is_ok() || out.is_empty());
        let result = result.map(|()| out);
        match Value::from_json(json.as_bytes(), &Limits { nesting: 200, ..Limits::default() }) {
            Ok(tree) => assert_eq!(self.encode_tree(&tree), result, "{json}"),
            Err(_) => assert!(result.is_err(), "{json}"),
        }
        result
    }

    pub(crate) fn encode_tree(&self, tree: &Value) -> Result<Vec<u8>, Error> {
        let mut out = Vec::new();
        self.encoder.borrow_mut().encode_value(&self.plan, tree, &mut out).map(|()| out)
    }

    #[track_caller]
    pub(crate) fn decodes(&self, message: &str, json: &str) {
        assert_eq!(self.decode(&bytes(message)).as_deref(), Ok(json));
    }

    #[track_caller]
    pub(crate) fn encodes(&self, json: &str, message: &str) {
        assert_eq!(self.encode(json).map(hex::encode), Ok(message.replace(' ', "")));
    }

    #[track_caller]
    pub(crate) fn converts(&self, message: &str, json: &str) {
        self.decodes(message, json);
        self.encodes(json, message);
        assert_eq!(self.encode_tree(&self.tree(&bytes(message)).unwrap()), Ok(bytes(message)));
    }

    #[track_caller]
    pub(crate) fn refuses_message(&self, message: &str, fault: &str) {
        let error = self.decode(&bytes(message)).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }

    #[track_caller]
    pub(crate) fn refuses_json(&self, json: &str, fault: &str) {
        let error = self.encode(json).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

pub(crate) fn bytes(spaced_hex: &str) -> Vec<u8> {
    hex::decode(spaced_hex.replace(' ', "")).unwrap()
}

pub(crate) fn dropping_unknown() -> Options {
    Options { drop_unknown: true, ..Options::default() }
}
