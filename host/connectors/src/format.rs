//! What a destination writes for a record.

use schemaduct_sdk::settings::{Check, Parameter, Reader, Setting};
use schemaduct_sdk::{Data, Operation, Part, Row, RowError, Template, Usage, choice, settings};

const FORMAT_KEY: &str = "sdk.record.format";

choice! {
    /// What a destination writes for a record.
    pub enum Format {
        /// The whole record as JSON.
        OpenCdc = "opencdc/json",
        /// The bytes or the JSON of `.Payload.After` alone.
        Payload = "payload",
        /// The text of a template.
        Template = "template",
    }
}

settings! {
    /// The settings that every destination has.
    #[derive(Clone, Debug)]
    pub struct RecordFormat {
        /// What to write for a record: all of it as `opencdc/json`, the bytes or JSON of its `payload`
        /// (`.Payload.After`) alone, or the text of a `template`.
        pub format: Format => "sdk.record.format" = "opencdc/json",
        /// The Go template of the `template` format.
        pub template: Option<Template> => "sdk.record.format.options",
    }

    fn check(&self, check: &mut Check) {
        if (self.format == Format::Template) != self.template.is_some() {
            check.fault("sdk.record.format.options", "is needed with `sdk.record.format: template`, and only then");
        }
    }
}

/// A [`RecordFormat`] whose default is `payload`.
#[derive(Clone, Debug)]
pub struct PayloadByDefault(pub RecordFormat);

/// What was written for a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    /// Nothing, since the payload is absent.
    Tombstone,
    /// Compact JSON, which is never empty and has no line break.
    Json,
    /// Any bytes.
    Bytes,
}

impl RecordFormat {
    pub(crate) fn usage(&self) -> Usage {
        self.template.as_ref().map_or(Usage::NONE, |template| template.usage(Usage::EXACT))
    }

    #[inline(always)]
    pub(crate) fn write(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<Written, RowError> {
        self.check_operation(row)?;
        if self.format == Format::Payload {
            let data = row.data(Part::After);
            data.write(out);
            return Ok(match data {
                Data::Absent => Written::Tombstone,
                Data::Raw(_) => Written::Bytes,
                Data::Json(_) | Data::Tree(_) => Written::Json,
            });
        }
        if let Some(template) = &self.template {
            return template.render(row, out).map(|()| Written::Bytes);
        }
        row.write_json(out);
        Ok(Written::Json)
    }

    /// A truncate has no payload, so only a format that has the operation can tell it from a tombstone.
    #[inline(always)]
    pub(crate) fn check_operation(&self, row: Row<'_>) -> Result<(), RowError> {
        if row.operation() == Operation::Truncate && self.format != Format::OpenCdc {
            return Err(RowError::record(
                "a truncate has no payload, and would be written as a tombstone; write `opencdc/json`, or drop it with \
                 a `filter` on .Operation",
            ));
        }
        Ok(())
    }
}

impl Setting for PayloadByDefault {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let is_named = reader.get(FORMAT_KEY).is_some();
        let record = RecordFormat::read(reader, key, default)?;
        Some(Self(if is_named { record } else { RecordFormat { format: Format::Payload, ..record } }))
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        RecordFormat::describe(parameter, parameters);
        for parameter in parameters.iter_mut().filter(|parameter| parameter.key == FORMAT_KEY) {
            parameter.default = Format::Payload.name();
        }
    }
}
