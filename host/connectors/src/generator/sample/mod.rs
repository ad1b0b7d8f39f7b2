//! Makes up plausible records for a schema, in any format.
//!
//! A record is drafted as JSON, encoded, and decoded again. So it is known to encode, and is in just the form that a
//! decoder prints. If the encoder refuses a part of it, that part is drawn again.

mod connect;
mod json_schema;
mod meaning;
mod number;
mod place;
mod text;
mod typed;

use std::cell::RefCell;
use std::collections::HashMap;

use schemaduct_serdes::avro::Unions;
use schemaduct_serdes::{DecodeOptions, DecodePlan, EncodeOptions, EncodePlan, ParsedSchema, Scratch};
use schemaduct_value::{Error, Limits, Result, Type};

use self::meaning::Meaning;
use self::place::Search;

/// However high `limits.nesting` is, the drafts go no deeper, since each level takes much of the stack.
const MAX_LEVELS: usize = 100;

pub(super) struct Sampler {
    draft: Draft,
    encoder: EncodePlan,
    decoder: DecodePlan,
    levels: usize,
    meanings: RefCell<HashMap<String, Meaning>>,
    scratch: Scratch,
    json: Vec<u8>,
    message: Vec<u8>,
}

/// What a record is drafted from.
enum Draft {
    Type(Type),
    JsonSchema(json_schema::Writer),
}

impl Sampler {
    /// Drafts always have Connect's types, so that they are plausible. `connect_types` says how they are printed.
    pub(super) fn new(schema: &ParsedSchema, connect_types: bool, limits: Limits) -> Result<Self> {
        let mut options = EncodeOptions::new(limits);
        options.avro.iter_mut().for_each(|avro| avro.unions = Unions::Wrapped);
        let decoder =
            |connect_types| DecodePlan::bare(schema, &DecodeOptions { connect_types, ..DecodeOptions::new(limits) });
        let draft = match &schema.with_connect_types() {
            ParsedSchema::JsonSchema(schema) => Draft::JsonSchema(json_schema::Writer::new(schema.clone())),
            ParsedSchema::Avro(schema) => Draft::Type(schema.value_type(Unions::Wrapped)),
            ParsedSchema::Protobuf(..) => {
                let value_type = decoder(true)?.schema().value_type().cloned();
                Draft::Type(value_type.ok_or_else(|| Error::schema("the message has no type"))?)
            }
        };
        let (encoder, decoder) = (EncodePlan::bare(schema, &options)?, decoder(connect_types)?);
        let (meanings, scratch, json, message) = Default::default();
        Ok(Self { draft, encoder, decoder, levels: limits.nesting.min(MAX_LEVELS), meanings, scratch, json, message })
    }

    /// Appends the JSON of the record that `seed` stands for. Its times end at `until`, in seconds since 1970.
    pub(super) fn write(&mut self, seed: u64, until: i64, out: &mut Vec<u8>) -> Result<()> {
        let Self { draft, encoder, decoder, levels, meanings, scratch, json, message } = self;
        let mut search = Search::new(seed, until, meanings);
        loop {
            json.clear();
            message.clear();
            let drafted = match draft {
                Draft::Type(of) => typed::write(of, &mut search.root(*levels), json),
                Draft::JsonSchema(writer) => writer.write_root(&mut search.root(*levels), json),
            };
            let encoded = drafted.and_then(|()| encoder.encode_json(json, message, scratch));
            match encoded.and_then(|()| decoder.decode_json(message, out, scratch)) {
                Err(refusal) if search.redraw(&refusal) => {}
                outcome => return outcome,
            }
        }
    }
}
