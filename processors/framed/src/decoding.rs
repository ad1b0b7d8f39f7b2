//! Frames to structured data, by the schema that each frame names.

use std::sync::Arc;

use schemaduct_registry_client::wire::Frame;
use schemaduct_registry_client::{Format, Resolved, SchemaId, SchemaSource};
use schemaduct_sdk::{Batch, Content, Context, Data, Error, Field, Form, Output, RowError, Usage};
use schemaduct_value::Value;

use crate::cache::{Cache, text_bytes};
use crate::{CommonSettings, schema_header};

/// A format's part in decoding.
pub trait Decode: Clone + Send + 'static {
    /// The format that schemas must have.
    const FORMAT: Format;
    /// A compiled schema.
    type Plan: Send;

    /// Compiles a schema, or says why it cannot be used.
    fn compile(&self, schema: &Resolved) -> Result<Self::Plan, String>;

    /// Decodes a frame's body into a tree, or appends it to `json`. An error needs no schema ID.
    fn decode(
        &mut self,
        plan: &mut Self::Plan,
        frame: Frame<'_>,
        form: Form,
        json: &mut Vec<u8>,
    ) -> Result<Output, String>;
}

/// A decoding processor, but for its name and settings. A clone compiles plans of its own, as they hold scratch space.
pub struct Decoding<D: Decode> {
    format: D,
    field: Field,
    form: Form,
    schemas: Arc<dyn SchemaSource>,
    /// A schema never changes, so why one is unusable is kept too. The registry's own failures are not.
    plans: Cache<SchemaId, Result<D::Plan, String>>,
}

impl<D: Decode> Decoding<D> {
    /// What a decoder needs and leaves.
    pub fn usage(settings: &CommonSettings) -> Usage {
        Usage::NONE.replaces(&settings.field, Content::Structured)
    }

    /// Connects to the registry. Schemas are fetched as frames name them.
    pub fn open(format: D, settings: &CommonSettings, context: &Context) -> Result<Self, Error> {
        let schemas = context.schemas(&settings.registry.config())?;
        Ok(Self {
            format,
            field: settings.field.clone(),
            form: context.form(&settings.field),
            schemas,
            plans: Cache::default(),
        })
    }

    /// Decodes the field of every live row.
    #[inline]
    pub fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { format, field, form, schemas, plans } = self;
        let header_name = schema_header(field);
        batch.rewrite(field, |data, editor, out| {
            let Some(bytes) = data.bytes() else { return without_bytes(data, field) };
            let header = header_name.and_then(|name| editor.row().header(name));
            let has_header = header.is_some();
            let frame = match header {
                Some(header) => Frame::from_kafka_header(header, bytes)?,
                None => Frame::parse(bytes)?,
            };
            let id = frame.id;
            let output = match plans.get(&id, || fetch(format, &**schemas, id))? {
                Ok(plan) => format.decode(plan, frame, *form, out).map_err(|why| failure(id, &why))?,
                Err(why) => return Err(failure(id, why)),
            };
            if let Some(name) = header_name.filter(|_| has_header) {
                editor.remove_header(name);
            }
            Ok(output)
        })
    }
}

impl<D: Decode> Clone for Decoding<D> {
    fn clone(&self) -> Self {
        let Self { format, field, form, schemas, plans: _ } = self;
        Self {
            format: format.clone(),
            field: field.clone(),
            form: *form,
            schemas: schemas.clone(),
            plans: Cache::default(),
        }
    }
}

type Compiled<D> = (Result<<D as Decode>::Plan, String>, usize);

fn fetch<D: Decode>(format: &D, schemas: &dyn SchemaSource, id: SchemaId) -> Result<Compiled<D>, RowError> {
    let schema = Resolved::by_id(schemas, id)?;
    let plan = schema.root.require_format(D::FORMAT).map_err(|error| error.to_string());
    let plan = plan.and_then(|()| format.compile(&schema).map_err(|why| format!("the schema cannot be used: {why}")));
    Ok((plan, text_bytes(&schema)))
}

#[inline(never)]
fn without_bytes(data: Data<'_>, field: &Field) -> Result<Output, RowError> {
    match data {
        Data::Absent | Data::Tree(Value::Null) => Ok(Output::Unchanged),
        _ => Err(RowError::record(format_args!("{field} holds structured data, not the bytes of a message"))),
    }
}

#[cold]
pub(crate) fn failure(id: SchemaId, why: &dyn std::fmt::Display) -> RowError {
    RowError::record(format_args!("{id}: {why}"))
}
