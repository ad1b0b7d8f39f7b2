//! The arguments of `Deserializer` as the options of the codecs.

use std::num::NonZeroUsize;
use std::sync::Arc;

use pyo3::prelude::*;
use schemaduct_registry_client::Format;
use schemaduct_serdes::protobuf::{Enums, Names};
use schemaduct_serdes::wire::Side;
use schemaduct_serdes::{DecodeOptions, ParsedSchema, SchemaOrigin, avro};

use crate::errors::exception;
use crate::kafka::side_named;
use crate::registry::{PythonSource, format_of, read_schema};
use crate::values::Tuples;

/// Python has checked that each text is one of its choices.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Arguments<'py> {
    field: String,
    format: Option<String>,
    reader_schema: Option<Bound<'py, PyAny>>,
    unions: String,
    plain_json: bool,
    connect_types: bool,
    validate: bool,
    trailing_bytes: String,
    rules: String,
    names: String,
    enums: String,
    emit_defaults: bool,
    unknown_fields: String,
    threads: Option<NonZeroUsize>,
}

pub(super) struct Options {
    pub(super) side: Side,
    pub(super) tuples: Tuples,
    pub(super) plain_json: bool,
    pub(super) threads: Option<NonZeroUsize>,
    pub(super) for_objects: DecodeOptions,
    /// For JSON and Arrow.
    pub(super) exact: DecodeOptions,
    pub(super) columns: schemaduct_arrow::Options,
    /// Whether messages are read in a way that the readers for columns do not have.
    pub(super) has_own_reading: bool,
}

impl Options {
    pub(super) fn new(given: Arguments<'_>, source: &PythonSource) -> PyResult<Self> {
        let (limits, wire) = (source.limits, source.wire);
        let tuples = match &*given.unions {
            "records" => Tuples::Records,
            "all" => Tuples::All,
            _ => Tuples::None,
        };
        let (drop_unknown, ignores_trailing) = (given.unknown_fields == "drop", given.trailing_bytes == "ignore");
        let mut exact = DecodeOptions {
            wire,
            connect_types: given.connect_types,
            ignore_rules: given.rules == "ignore",
            avro_reader: given.reader_schema.map(|schema| reader(&schema, source)).transpose()?,
            ..DecodeOptions::new(limits)
        };
        let format = given.format.as_deref().map(format_of).transpose()?;
        let takes = |own| format.is_none_or(|format| format == own);
        exact.avro = exact.avro.filter(|_| takes(Format::Avro)).map(|avro| avro::DecodeOptions {
            unions: if tuples == Tuples::All { avro::Unions::Wrapped } else { avro::Unions::Auto },
            ignore_trailing_bytes: ignores_trailing,
            ..avro
        });
        exact.protobuf = exact.protobuf.filter(|_| takes(Format::Protobuf));
        if let Some(protobuf) = &mut exact.protobuf {
            protobuf.names = if given.names == "json" { Names::Json } else { Names::Declared };
            protobuf.enums = if given.enums == "number" { Enums::Number } else { Enums::Name };
            (protobuf.emit_defaults, protobuf.drop_unknown) = (given.emit_defaults, drop_unknown);
        }
        exact.json_schema = exact.json_schema.filter(|_| takes(Format::Json));
        exact.json_schema.iter_mut().for_each(|json_schema| json_schema.validate = given.validate);

        let dialect = avro::Dialect::Fastavro { raw_unions: tuples == Tuples::None };
        let avro = exact.avro.map(|avro| avro::DecodeOptions { dialect, ..avro });
        let bare_root_bytes = wire.has_bare_root_bytes();
        Ok(Self {
            side: side_named(&given.field).unwrap_or(Side::Value),
            tuples,
            plain_json: given.plain_json,
            threads: given.threads,
            columns: schemaduct_arrow::Options { drop_unknown, bare_root_bytes, wire, limits, ..Default::default() },
            has_own_reading: exact.avro_reader.is_some() || ignores_trailing || given.validate,
            for_objects: DecodeOptions { avro, ..exact.clone() },
            exact,
        })
    }
}

fn reader(schema: &Bound<'_, PyAny>, source: &PythonSource) -> PyResult<Arc<avro::Schema>> {
    let origin = SchemaOrigin { id: None, text: source.resolve("", read_schema(schema)?.into())?, message: None };
    match origin.parse(&source.limits) {
        Ok(ParsedSchema::Avro(schema)) => Ok(schema),
        Ok(_) => Err(exception("ConfigError", "only Avro has a reader's schema")),
        Err(why) => Err(exception("SchemaError", format_args!("the reader's schema cannot be used: {why}"))),
    }
}
