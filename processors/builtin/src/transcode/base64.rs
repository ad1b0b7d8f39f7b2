//! `base64.decode` and `base64.encode`.

use base64_simd::STANDARD;
use schemaduct_sdk::{
    Batch, Content, Context, Data, Error, Field, Output, Processor, RowError, SchemaHandle, Usage, settings,
};
use schemaduct_value::types::Shape;
use schemaduct_value::{Datum, DatumSource, Kind, accept};

use crate::schema_of;

/// Turns base64 into the bytes that it stands for.
#[derive(Clone)]
pub struct Base64Decode(Field);

/// Turns bytes or text into base64.
#[derive(Clone)]
pub struct Base64Encode(Field, SchemaHandle);

settings! {
    /// The settings of [`Base64Decode`] and [`Base64Encode`].
    #[derive(Clone, Debug)]
    pub struct Base64Settings {
        /// The field or metadata entry to change.
        pub field: Field => "field",
    }
}

impl Processor for Base64Decode {
    type Settings = Base64Settings;
    const NAME: &str = "base64.decode";
    const SUMMARY: &str = "Turns base64 into the bytes that it stands for.";
    const DESCRIPTION: &str = "It takes the standard and the URL-safe alphabet, with or without padding and line \
        breaks. A nested field becomes a string if the result is UTF-8, and bytes if not.";

    fn usage(settings: &Self::Settings) -> Usage {
        Usage::EXACT.replaces(&settings.field, Content::Raw)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self(settings.field.clone()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let (field, mut scratch) = (&self.0, Vec::new());
        batch.upsert(field, |data, _, out| {
            if data == Data::Absent {
                return Ok(Output::Unchanged);
            }
            let text = data.text(&mut scratch).ok_or_else(|| refusal(field, data))?;
            if STANDARD.decode_append(text, out).is_err() {
                let unbroken = String::from_utf8_lossy(text).replace(['\r', '\n'], "");
                let decoded = accept::bytes(&mut DatumSource::new(&Datum::Text(unbroken.as_bytes())), out);
                decoded.map_err(|error| RowError::record(format_args!("{field}: {error}")))?;
            }
            Ok(Output::String)
        })
    }
}

impl Processor for Base64Encode {
    type Settings = Base64Settings;
    const NAME: &str = "base64.encode";
    const SUMMARY: &str = "Turns bytes or text into base64.";
    const DESCRIPTION: &str = "It writes the standard alphabet, with padding. A number or a boolean is taken as text.";

    fn usage(settings: &Self::Settings) -> Usage {
        Base64Decode::usage(settings)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self(settings.field.clone(), schema_of(Shape::String)))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let mut printed = Vec::new();
        batch.upsert(&self.0, |data, editor, out| {
            editor.set_output_schema(&self.1);
            let bytes = match (data.bytes(), data.kind()) {
                (Some(bytes), _) => bytes,
                (_, Kind::Null) => return Ok(Output::Unchanged),
                (_, Kind::List | Kind::Object) => return Err(refusal(&self.0, data)),
                _ => {
                    printed.clear();
                    data.write_text(&mut printed);
                    &printed
                }
            };
            STANDARD.encode_append(bytes, out);
            Ok(Output::Text)
        })
    }
}

fn refusal(field: &Field, data: Data<'_>) -> RowError {
    RowError::record(format_args!("{field} is {}, not text or bytes", data.kind()))
}
