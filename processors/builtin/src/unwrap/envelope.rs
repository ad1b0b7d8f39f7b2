//! Finds an envelope in a record, and takes its contents out.

use std::convert::Infallible;
use std::fmt::Display;

use schemaduct_sdk::settings::LimitSettings;
use schemaduct_sdk::{
    Content, Data, Editor, Field, Form, Narrowing, Part, Row, RowError, SchemaHandle, Usage, settings,
};
use schemaduct_value::{Arena, Datum, Kind, Limits};

settings! {
    /// The settings that all `unwrap.*` processors have.
    #[derive(Clone, Debug)]
    pub struct EnvelopeSettings {
        /// The field that holds the envelope, as structured data or as JSON text.
        pub field: Field => "field" = ".Payload.After",
        /// Bounds on JSON text.
        pub limits: LimitSettings => "limits",
    }
}

/// A field that holds envelopes.
#[derive(Clone)]
pub(super) struct Envelopes {
    field: Field,
    limits: Limits,
}

impl EnvelopeSettings {
    /// The usage of a step that fills the payload from the envelope.
    pub(super) fn usage(&self) -> Usage {
        let usage = Usage::NONE.replaces(&Part::After.into(), Content::Structured).moves(Part::After, Part::After);
        usage.reads(&self.field, Form::Tree)
    }
}

impl Envelopes {
    pub(super) fn new(settings: &EnvelopeSettings) -> Self {
        Self { field: settings.field.clone(), limits: settings.limits.into() }
    }

    /// The same for envelopes in the key.
    pub(super) fn in_key(&self) -> Self {
        Self { field: Part::Key.into(), limits: self.limits }
    }

    /// The envelope of one row, which is an object, or `None` for a tombstone.
    pub(super) fn open<'a>(&self, editor: &mut Editor<'_, 'a>) -> Result<Option<Data<'a>>, RowError> {
        let mut data = editor.get(&self.field)?.ok_or_else(|| RowError::missing(&self.field))?;
        if let Some(text) = data.bytes() {
            let arena = editor.arena();
            let parsed =
                self.limits.check_decoded(text.len()).and_then(|()| Datum::from_json(text, arena, &self.limits));
            data = Data::new(parsed.map_err(|error| self.refusal(error))?, arena);
        }
        match data.kind() {
            Kind::Null => Ok(None),
            Kind::Object => Ok(Some(data)),
            _ => Err(self.not_an_object(data)),
        }
    }

    pub(super) fn not_an_object(&self, data: Data<'_>) -> RowError {
        self.refusal(format_args!("it is {}, not an object", data.kind()))
    }

    /// The text of the row's envelope, if that is all of a part and has not been parsed.
    #[inline]
    pub(super) fn raw<'r>(&self, row: Row<'r>) -> Option<&'r [u8]> {
        match &self.field {
            Field::Data(part, path) if let (Data::Raw(text), []) = (row.data(*part), &path[..]) => Some(text),
            _ => None,
        }
    }

    /// The schema of the part that holds the row's envelope.
    pub(super) fn schema<'r>(&self, row: Row<'r>) -> Option<&'r SchemaHandle> {
        if let Field::Data(part, _) = self.field { row.schema(part) } else { None }
    }

    /// What turns [that schema](Self::schema) into the one of what lies at `keys` in the envelope.
    pub(super) fn narrowing(&self, keys: &'static [&str]) -> Narrowing {
        let field = self.field.clone();
        Narrowing::new(move |whole| whole.at(field.path())?.at(keys))
    }

    /// Fails a record because of its envelope.
    pub(super) fn refusal(&self, why: impl Display) -> RowError {
        RowError::record(format_args!("cannot unwrap {}: {why}", self.field))
    }
}

/// Puts `data` from an envelope into `part`. An object or a list stays structured, bytes become raw data, and so does
/// the text of anything else.
pub(super) fn fill<'a>(editor: &mut Editor<'_, 'a>, part: Part, data: Data<'a>, schema: Option<&SchemaHandle>) {
    match data.kind() {
        Kind::Null | Kind::Object | Kind::List => editor.set(part, data, schema),
        _ => editor.set(part, Data::Raw(data.bytes().unwrap_or_else(|| text(editor.arena(), data))), None),
    }
}

/// The UTF-8 that `data` from an envelope prints as, without the quotes of a string.
pub(super) fn text<'a>(arena: &'a Arena, data: Data<'a>) -> &'a [u8] {
    data.datum().and_then(|datum| datum.as_text()).unwrap_or_else(|| {
        let Ok(text) = arena.write::<Infallible>(|out| {
            data.write_text(out);
            Ok(())
        });
        text
    })
}
