//! What the registry needs to know of each schema language.

mod avro;
pub(crate) mod diff;
mod json_schema;
mod protobuf;

use std::fmt::Display;
use std::thread;

use schemaduct_registry_client::{Format, Resolved};
use schemaduct_value::{Limits, Value};

use crate::error::{ApiError, ErrorCode, Result};
use avro::Avro;
use json_schema::JsonSchema;
use protobuf::Protobuf;

/// A schema that parses, together with all that it references.
pub(crate) struct Parsed {
    language: Language,
    format: Format,
    limits: Limits,
}

enum Language {
    Avro(Avro),
    Protobuf(Protobuf),
    Json(JsonSchema),
}

/// How JSON Schemas are compared. The other formats have one set of rules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Policy {
    /// The reader must accept all that the writer's schema allows.
    Strict,
    /// Writers are trusted to send only the properties that they declare, and readers to ignore the others.
    Lenient,
}

/// The ways to write one schema.
pub(crate) struct SchemaForms {
    /// What is kept and returned.
    pub(crate) stored: String,
    /// Equal for schemas that get one ID.
    pub(crate) canonical: String,
    /// Takes the place of both of the above with `normalize=true`.
    pub(crate) normal: String,
    /// Base64 of the `FileDescriptorProto`, if that is what was given.
    pub(crate) descriptor: Option<String>,
}

impl Parsed {
    pub(crate) fn new(resolved: Resolved, limits: Limits) -> Result<Self> {
        let format = resolved.root.format;
        if let Some(other) = resolved.dependencies.iter().find(|other| other.schema.format != format) {
            return Err(invalid(format_args!("reference {:?} is {}, not {format}", other.name, other.schema.format)));
        }
        let language = on_deep_stack(&limits, || match format {
            Format::Avro => Avro::new(&resolved, &limits).map(Language::Avro),
            Format::Protobuf => Protobuf::new(resolved, &limits).map(Language::Protobuf),
            Format::Json => JsonSchema::new(&resolved, &limits).map(Language::Json),
        })?;
        Ok(Self { language, format, limits })
    }

    /// Applies the rules that only new registrations must meet.
    pub(crate) fn validate(&self) -> Result<()> {
        match &self.language {
            Language::Avro(avro) => on_deep_stack(&self.limits, || avro.validate()),
            Language::Protobuf(_) => Ok(()),
            Language::Json(schema) => schema.validate(),
        }
    }

    pub(crate) fn forms(&self) -> Result<SchemaForms> {
        let of_json = |json: &Value, normal: Value| {
            let compact = json.to_string();
            SchemaForms { stored: compact.clone(), canonical: compact, normal: normal.to_string(), descriptor: None }
        };
        on_deep_stack(&self.limits, || match &self.language {
            Language::Avro(avro) => Ok(of_json(avro.json(), avro.normal()?)),
            Language::Protobuf(protobuf) => protobuf.forms(),
            Language::Json(schema) => Ok(of_json(schema.json(), sorted(schema.json()))),
        })
    }

    /// The reasons why this schema cannot read what `writer` wrote.
    pub(crate) fn cannot_read(&self, writer: &Self, policy: Policy) -> Result<Vec<String>> {
        on_deep_stack(&self.limits, || {
            Ok(match (&self.language, &writer.language) {
                (Language::Protobuf(reader), Language::Protobuf(writer)) => reader.cannot_read(writer),
                (Language::Avro(reader), Language::Avro(writer)) => reader.cannot_read(writer),
                (Language::Json(reader), Language::Json(writer)) => reader.cannot_read(writer, policy),
                _ => vec![format!("the writer is {} and the reader is {}", writer.format, self.format)],
            })
        })
    }

    /// The form that needs no parser of text or no references: a Protobuf descriptor, or Avro with its references
    /// written in place.
    pub(crate) fn expanded(&self) -> Result<String> {
        on_deep_stack(&self.limits, || match &self.language {
            Language::Avro(avro) => Ok(avro.resolved()?.to_string()),
            Language::Protobuf(protobuf) => Ok(protobuf.serialized()),
            Language::Json(schema) => Ok(schema.json().to_string()),
        })
    }
}

/// The same JSON with the keys of every object in order.
fn sorted(json: &Value) -> Value {
    match json {
        Value::List(items) => Value::List(items.iter().map(sorted).collect()),
        Value::Object(members) => {
            let members: std::collections::BTreeMap<&str, _> =
                members.iter().map(|(key, value)| (&**key, value)).collect();
            Value::Object(members.into_iter().map(|(key, value)| (key, sorted(value))).collect())
        }
        scalar => scalar.clone(),
    }
}

/// One level of a schema takes up to four of JSON: a record, its list of fields, a field, and a union.
fn json_depth(limits: &Limits) -> usize {
    limits.nesting.saturating_add(1).saturating_mul(4)
}

fn parse_json(text: &str, limits: &Limits) -> Result<Value> {
    Value::from_json(without_bom(text).as_bytes(), &Limits { nesting: json_depth(limits), ..*limits }).map_err(invalid)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

fn invalid(cause: impl Display) -> ApiError {
    ErrorCode::BadSchema.with_message(format!("invalid schema: {cause}"))
}

/// The libraries that parse schemas recurse with large frames, and the caller's stack may be small.
fn on_deep_stack<T: Send>(limits: &Limits, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const BYTES_A_LEVEL: usize = 256 << 10;
    let size = limits.nesting.max(Limits::default().nesting).saturating_mul(BYTES_A_LEVEL);
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(size).spawn_scoped(scope, work);
        let worker =
            worker.map_err(|error| ErrorCode::Storage.with_message(format!("cannot start a thread: {error}")))?;
        worker.join().unwrap_or_else(|_| Err(invalid("the parser failed on it")))
    })
}
