//! `json.decode` and `json.encode`.

use schemaduct_sdk::settings::{DataField, LimitSettings};
use schemaduct_sdk::{
    Batch, Content, Context, Data, Error, Field, Form, Output, Processor, RowError, SchemaHandle, Usage, compact_json,
    settings,
};
use schemaduct_value::types::Shape;
use schemaduct_value::{Datum, JsonSink, Limits};

use crate::schema_of;

/// Turns JSON text into structured data.
#[derive(Clone)]
pub struct JsonDecode {
    field: Field,
    form: Form,
    limits: Limits,
    /// The type that a nested field gets. A whole part is left without a schema.
    any: SchemaHandle,
}

/// Turns structured data into JSON text.
#[derive(Clone)]
pub struct JsonEncode(Field, SchemaHandle);

settings! {
    /// The settings of [`JsonDecode`].
    #[derive(Clone, Debug)]
    pub struct JsonDecodeSettings {
        /// The field that holds the JSON text, and gets the structured data.
        pub field: DataField => "field",
        /// Bounds on the text.
        pub limits: LimitSettings => "limits",
    }
}

settings! {
    /// The settings of [`JsonEncode`].
    #[derive(Clone, Debug)]
    pub struct JsonEncodeSettings {
        /// The field that holds the data, and gets the JSON text.
        pub field: DataField => "field",
    }
}

impl Processor for JsonDecode {
    type Settings = JsonDecodeSettings;
    const NAME: &str = "json.decode";
    const SUMMARY: &str = "Turns JSON text into structured data.";
    const DESCRIPTION: &str = "It reads raw data, bytes or a string, and passes other structured data on. Numbers keep \
        every digit. Blank text becomes null.";

    fn usage(JsonDecodeSettings { field, .. }: &Self::Settings) -> Usage {
        Usage::EXACT.replaces(&field.into(), Content::Structured).moves(field.part, field.part)
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let field = Field::from(&settings.field);
        Ok(Self { form: context.form(&field), field, limits: settings.limits.into(), any: schema_of(Shape::Json) })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { field, form, limits, any } = &*self;
        let mut scratch = Vec::new();
        batch.upsert(field, |data, editor, out| {
            let Some(text) = data.text(&mut scratch) else { return Ok(Output::Unchanged) };
            if !field.path().is_empty() {
                editor.set_output_schema(any);
            }
            let (start, arena) = (out.len(), editor.arena());
            let output = limits.check_decoded(text.len()).and_then(|()| match form {
                _ if text.trim_ascii_start().is_empty() => Ok(Output::Absent),
                Form::Tree => Datum::from_json(arena.copy(text), arena, limits).map(Output::Tree),
                Form::Json => compact_json(text, limits, out)
                    .map(|()| if out[start..] == *b"null" { Output::Absent } else { Output::Json }),
            });
            output.map_err(|error| RowError::record(format_args!("{field}: {error}")))
        })
    }
}

impl Processor for JsonEncode {
    type Settings = JsonEncodeSettings;
    const NAME: &str = "json.encode";
    const SUMMARY: &str = "Turns structured data into JSON text.";
    const DESCRIPTION: &str = "The text is compact, and keeps the order of fields. It is raw data, or a string if the \
        field is nested. Raw data becomes a JSON string of its base64.";

    fn usage(JsonEncodeSettings { field }: &Self::Settings) -> Usage {
        Usage::EXACT.replaces(&field.into(), Content::Raw)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self((&settings.field).into(), schema_of(Shape::String)))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.upsert(&self.0, |data, editor, out| {
            editor.set_output_schema(&self.1);
            match data {
                Data::Absent => return Ok(Output::Unchanged),
                Data::Raw(bytes) => JsonSink::new(out).bytes(bytes),
                Data::Json(_) | Data::Tree(_) => data.write(out),
            }
            Ok(Output::String)
        })
    }
}
