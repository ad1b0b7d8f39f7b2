//! `field.set`.

use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{
    Batch, Context, Data, Error, Field, Operation, Output, Part, Processor, Reference, Row, RowError, Template, Usage,
    settings,
};

/// Sets a field to the text of a template.
#[derive(Clone)]
pub struct FieldSet(FieldSetSettings);

settings! {
    /// The settings of [`FieldSet`].
    #[derive(Clone, Debug)]
    pub struct FieldSetSettings {
        /// The field to set: `.Operation`, a metadata entry, the key, a side of the payload, or something inside them.
        pub field: Reference => "field",
        /// The text to put there, as a Go template over the record.
        pub value: Template => "value",
    }

    fn check(&self, check: &mut Check) {
        match (&self.field, self.value.as_constant().map(str::parse::<Operation>)) {
            (Reference::Operation, Some(Err(why))) => check.fault("value", why),
            (Reference::Operation | Reference::Field(_), _) => {}
            _ => check.fault("field", "must be .Operation, a metadata entry, or a place that holds data"),
        }
    }
}

impl Processor for FieldSet {
    type Settings = FieldSetSettings;
    const NAME: &str = "field.set";
    const SUMMARY: &str = "Sets a field to the text of a template.";
    const DESCRIPTION: &str = "The field is made if it is missing, and so are the objects above it, but a tombstone \
        stays one. The value is always text; `field.convert` gives it another type.";

    fn usage(settings: &Self::Settings) -> Usage {
        let usage = settings.value.usage(Usage::EXACT);
        match &settings.field {
            // Another part stays as it is where the template looks into a tombstone.
            Reference::Field(field @ Field::Data(Part::After, path)) if path.is_empty() => usage.removes(field),
            Reference::Field(field) => usage.edits(field),
            _ => usage,
        }
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        Ok(Self(settings.clone()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let FieldSetSettings { field, value } = &self.0;
        let Reference::Field(field) = field else { return set_operation(batch, value) };
        batch.upsert(field, |_, editor, out| {
            let row = editor.row();
            let is_set = !would_invent_payload(row, field) && value.render_unless_tombstone(row, out)?;
            Ok(if is_set { Output::Text } else { Output::Unchanged })
        })
    }
}

/// An absent side of the payload has a meaning: the row did not exist yet, or exists no more.
#[inline]
fn would_invent_payload(row: Row<'_>, field: &Field) -> bool {
    let is_absent = |part| matches!(row.data(part), Data::Absent);
    match field {
        Field::Metadata(_) | Field::Data(Part::Key, _) => false,
        Field::Data(_, path) if path.is_empty() => is_absent(Part::After) && is_absent(Part::Before),
        Field::Data(part, _) => is_absent(*part),
    }
}

fn set_operation(batch: &mut Batch, value: &Template) -> Result<(), Error> {
    let mut name = Vec::new();
    batch.edit(|editor| {
        name.clear();
        if value.render_unless_tombstone(editor.row(), &mut name)? {
            editor.set_operation(String::from_utf8_lossy(&name).parse().map_err(RowError::record)?);
        }
        Ok(())
    })
}
