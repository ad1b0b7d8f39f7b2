//! The loop over a batch, in either direction.

use std::sync::{Arc, Mutex, PoisonError};

use schemaduct_sdk::registry::{Decoding, FrameDecoder, FrameEncoder, pass_tombstone};
use schemaduct_sdk::{Batch, Context, Data, Editor, Error, Field, Form, Output, RowError, Usage, choice};
use schemaduct_serdes::protobuf::{Limits, Options, Schema};
use schemaduct_serdes::{DecodeOptions, DecodePlan, EncodeOptions, EncodePlan, ParsedSchema, Scratch};
use schemaduct_value::{self as value, Datum, DatumSource, JsonSink, Paths, Result};

choice! {
    /// What the `protobuf` processor does.
    pub enum Operator {
        /// Protobuf becomes canonical proto3 JSON.
        ToJson = "to_json",
        /// JSON becomes Protobuf.
        FromJson = "from_json",
        /// Protobuf becomes structured data that keeps 64-bit numbers, bytes and timestamps.
        Decode = "decode",
    }
}

/// The plans of the message that is converted.
pub(crate) struct Plans {
    decode: DecodePlan,
    encode: EncodePlan,
    name: String,
    limits: Limits,
}

/// The plans for all workers, which a refresh may replace. A worker takes them once for each batch.
pub(crate) struct SharedPlans(Mutex<Arc<Plans>>);

#[derive(Clone)]
pub(crate) struct Converter {
    operator: Operator,
    field: Field,
    decoding: Decoding,
    plans: Arc<SharedPlans>,
    scratch: Scratch,
}

impl Operator {
    pub(crate) fn usage(self, field: &Field) -> Usage {
        match self {
            Self::FromJson => FrameEncoder::usage(field, None),
            Self::ToJson | Self::Decode => FrameDecoder::usage(field),
        }
    }
}

impl Plans {
    pub(crate) fn new(schema: &Schema, name: &str, options: Options, paths: &Paths) -> Result<Self> {
        let name = name.strip_prefix('.').unwrap_or(name);
        let parsed = ParsedSchema::Protobuf(schema.clone().into(), schema.message(name).map_err(value::Error::schema)?);
        Ok(Self {
            decode: DecodePlan::bare(
                &parsed,
                &DecodeOptions { paths: paths.clone(), connect_types: false, ..DecodeOptions::protobuf(options) },
            )?,
            encode: EncodePlan::bare(
                &parsed,
                &EncodeOptions { connect_types: false, ..EncodeOptions::protobuf(options) },
            )?,
            name: name.into(),
            limits: options.limits,
        })
    }

    /// A tree is made by way of the text, since later steps must see bytes and timestamps as the strings that JSON has.
    #[inline]
    fn to_json<'a>(
        &self,
        message: &[u8],
        decoding: Decoding,
        scratch: &mut Scratch,
        editor: &mut Editor<'_, 'a>,
        out: &mut Vec<u8>,
    ) -> Result<Option<&'a Datum<'a>>> {
        let may_skip = decoding.may_skip(editor);
        let mut print = |out: &mut Vec<u8>| match may_skip {
            true => self.decode.decode_paths(message, &mut JsonSink::new(out), scratch),
            false => self.decode.decode_json(message, out, scratch),
        };
        if decoding.form() == Form::Json {
            return print(out).map(|()| None);
        }
        editor.set_output_schema(self.decode.schema());
        let json = editor.arena().write(print)?;
        Ok(Some(editor.arena().alloc(Datum::from_json(json, editor.arena(), &self.limits)?)))
    }

    #[cold]
    fn failure(&self, why: value::Error) -> RowError {
        RowError::record(format_args!("{}: {why}", self.name))
    }
}

impl SharedPlans {
    pub(crate) fn new(plans: Plans) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Arc::new(plans))))
    }

    pub(crate) fn replace(&self, plans: Plans) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(plans);
    }

    fn get(&self) -> Arc<Plans> {
        Arc::clone(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Converter {
    pub(crate) fn new(operator: Operator, field: &Field, plans: Arc<SharedPlans>, context: &Context) -> Self {
        Self {
            operator,
            field: field.clone(),
            decoding: Decoding::new(field, context),
            plans,
            scratch: Scratch::default(),
        }
    }

    pub(crate) fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let plans = self.plans.get();
        if self.operator == Operator::FromJson { self.encode(&plans, batch) } else { self.decode(&plans, batch) }
    }

    fn decode(&mut self, plans: &Plans, batch: &mut Batch) -> Result<(), Error> {
        let Self { operator, field, decoding, scratch, .. } = self;
        batch.rewrite(field, |data, editor, out| {
            let decoded = match data.bytes() {
                Some(message) if *operator == Operator::ToJson => {
                    plans.to_json(message, *decoding, scratch, editor, out)
                }
                Some(message) => decoding.decode(&plans.decode, message, scratch, editor, out),
                None => return pass_tombstone(data, field).map(|()| Output::Unchanged),
            };
            Ok(Output::decoded(decoded.map_err(|why| plans.failure(why))?))
        })
    }

    fn encode(&mut self, plans: &Plans, batch: &mut Batch) -> Result<(), Error> {
        let Self { field, scratch, .. } = self;
        let null_is_tombstone = plans.name != "google.protobuf.Value";
        batch.rewrite(field, |data, _, out| {
            let encoded = match data {
                Data::Absent => return Ok(Output::Unchanged),
                Data::Raw(json) | Data::Json(json) if null_is_tombstone && json.trim_ascii() == b"null" => {
                    return Ok(Output::Absent);
                }
                Data::Raw(json) | Data::Json(json) => plans.encode.encode_json(json, out, scratch),
                Data::Tree(tree) => plans.encode.encode(&mut DatumSource::new(tree), out, scratch),
            };
            encoded.map(|()| Output::Raw).map_err(|why| plans.failure(why))
        })
    }
}
