//! A schema as text, and parsed by the codec of its format.

use std::sync::Arc;

use schemaduct_registry_client::{Format, Resolved, SchemaId};
use schemaduct_value::{Error, Limits, Result};

#[cfg(feature = "avro")]
use crate::avro;
#[cfg(feature = "json-schema")]
use crate::json_schema;
#[cfg(feature = "protobuf")]
use crate::protobuf;
use crate::wire::{Selector, WireFormat};

/// A schema as a registry or a file holds it.
#[derive(Clone, Debug)]
pub struct SchemaOrigin {
    /// What frames name it by, if it is in a registry.
    pub id: Option<SchemaId>,
    /// Its format, its text, and the text of all that it references.
    pub text: Resolved,
    /// The full name of a Protobuf message. It may be left out if the schema has just one at its top level.
    pub message: Option<String>,
}

/// The type of one kind of message, in the terms of its format.
#[derive(Clone, Debug)]
pub enum ParsedSchema {
    /// An Avro schema.
    #[cfg(feature = "avro")]
    Avro(Arc<avro::Schema>),
    /// A Protobuf file with its imports, and one of their messages.
    #[cfg(feature = "protobuf")]
    Protobuf(Arc<protobuf::Schema>, prost_reflect::MessageDescriptor),
    /// A JSON Schema. It may fail its [check](json_schema::Schema::check), since reading needs none.
    #[cfg(feature = "json-schema")]
    JsonSchema(json_schema::Schema),
}

impl SchemaOrigin {
    /// The language of the schema.
    pub fn format(&self) -> Format {
        self.text.root.format
    }

    /// Parses the text, and finds the message in it.
    pub fn parse(&self, limits: &Limits) -> Result<ParsedSchema> {
        match self.format() {
            #[cfg(feature = "avro")]
            Format::Avro => {
                let references = self.text.references().map(|(_, text)| text);
                Ok(ParsedSchema::Avro(avro::Schema::parse(&self.text.root.text, references, limits)?.into()))
            }
            #[cfg(feature = "protobuf")]
            Format::Protobuf => {
                let file = protobuf_schema(&self.text, limits).map_err(Error::schema)?;
                let message = self.message.as_ref().map_or_else(|| file.default_message(), |name| file.message(name));
                Ok(ParsedSchema::Protobuf(file.into(), message.map_err(Error::schema)?))
            }
            #[cfg(feature = "json-schema")]
            Format::Json => json_schema::Schema::parse_leniently(&self.text.root.text, self.text.references(), limits)
                .map(ParsedSchema::JsonSchema),
            #[cfg(not(feature = "avro"))]
            Format::Avro => Err(wrong_format(Format::Avro, SUPPORTED)),
            #[cfg(not(feature = "protobuf"))]
            Format::Protobuf => Err(wrong_format(Format::Protobuf, SUPPORTED)),
            #[cfg(not(feature = "json-schema"))]
            Format::Json => Err(wrong_format(Format::Json, SUPPORTED)),
        }
    }
}

impl ParsedSchema {
    /// The same schema, in which the logical types of Kafka Connect and Debezium are real dates, times and decimals.
    #[must_use]
    pub fn with_connect_types(&self) -> Self {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref schema) => Self::Avro(with_connect_types(schema)),
            #[cfg(feature = "protobuf")]
            Self::Protobuf(ref file, ref message) => Self::Protobuf(file.with_connect_types().into(), message.clone()),
            #[cfg(feature = "json-schema")]
            Self::JsonSchema(ref schema) => Self::JsonSchema(schema.with_connect_types()),
        }
    }

    /// [`Self::with_connect_types`], if a setting asks for them.
    #[must_use]
    pub fn with_connect_types_if(&self, connect_types: bool) -> Self {
        if connect_types { self.with_connect_types() } else { self.clone() }
    }

    /// How frames select its message, for a format whose frames do. Indexes are spelled in `buffer`.
    #[cfg_attr(not(feature = "protobuf"), allow(unused_variables, clippy::ptr_arg))]
    pub(crate) fn selector<'a>(&'a self, wire: WireFormat, buffer: &'a mut Vec<u8>) -> Result<Option<Selector<'a>>> {
        #[cfg(feature = "protobuf")]
        #[allow(irrefutable_let_patterns, reason = "Protobuf may be the only format of the build")]
        if let Self::Protobuf(file, message) = self {
            return crate::select::selector(file, message, wire, buffer).map(Some);
        }
        Ok(None)
    }
}

/// Most schemas have none, and are shared instead of copied.
#[cfg(feature = "avro")]
pub(crate) fn with_connect_types(schema: &Arc<avro::Schema>) -> Arc<avro::Schema> {
    if schema.has_connect_names() { schema.with_connect_types().into() } else { schema.clone() }
}

/// The formats of this build.
#[allow(dead_code, reason = "a build that has them all refuses none")]
const SUPPORTED: &[Format] = &[
    #[cfg(feature = "avro")]
    Format::Avro,
    #[cfg(feature = "protobuf")]
    Format::Protobuf,
    #[cfg(feature = "json-schema")]
    Format::Json,
];

/// Compiles a Protobuf file with its references.
#[cfg(feature = "protobuf")]
pub fn protobuf_schema(text: &Resolved, limits: &Limits) -> Result<protobuf::Schema, protobuf::SchemaError> {
    protobuf::Schema::compile("schema", &text.root.text, &text.references().collect::<Vec<_>>(), limits)
}

/// The error for a schema that is in none of the `accepted` formats.
#[cold]
pub(crate) fn wrong_format(format: Format, accepted: &[Format]) -> Error {
    let describe = |format: &Format| match format {
        Format::Avro => "an Avro schema",
        Format::Protobuf => "a Protobuf schema",
        Format::Json => "a JSON Schema",
    };
    let accepted: Vec<_> = accepted.iter().map(describe).collect();
    Error::schema(format_args!("it is {} (schemaType {format}), not {}", describe(&format), accepted.join(" or ")))
}

/// The size of a schema's text with that of its references, which is what a [`Cache`](crate::Cache) counts.
pub(crate) fn text_bytes(text: &Resolved) -> usize {
    text.root.text.len() + text.references().map(|(_, text)| text.len()).sum::<usize>()
}
