//! `unwrap.opencdc`, which reads what the `opencdc/json` format writes.

use schemaduct_sdk::{Batch, Context, Data, Editor, Error, Narrowing, Operation, Part, Processor, RowError, Usage};
use schemaduct_value::{Datum, DatumSource, Kind, accept};

use super::envelope::{EnvelopeSettings, Envelopes, text};

/// Where a record holds each of [`Part::ALL`].
const PARTS: [&[&str]; 3] = [&["key"], &["payload", "before"], &["payload", "after"]];

/// Unwraps an OpenCDC record.
#[derive(Clone)]
pub struct OpenCdc {
    records: Envelopes,
    schemas: [Narrowing; 3],
}

impl Processor for OpenCdc {
    type Settings = EnvelopeSettings;
    const NAME: &str = "unwrap.opencdc";
    const SUMMARY: &str = "Replaces a record with the OpenCDC record in it.";
    const DESCRIPTION: &str = "Everything but the position is replaced. A key or a side of the payload that is a string \
        is the base64 of raw data.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.usage()
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let records = Envelopes::new(settings);
        Ok(Self { schemas: PARTS.map(|keys| records.narrowing(keys)), records })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.edit(|editor| self.records.open(editor)?.map_or(Ok(()), |record| self.record(record, editor)))
    }
}

impl OpenCdc {
    fn record<'a>(&mut self, record: Data<'a>, editor: &mut Editor<'_, 'a>) -> Result<(), RowError> {
        let member = |name, kinds: &[Kind]| match record.get(name) {
            Some(data) if kinds.contains(&data.kind()) => Ok(data),
            Some(data) => Err(self.records.refusal(format_args!("its `{name}` is {}, not {}", data.kind(), kinds[0]))),
            None => Err(self.records.refusal(format_args!("it is no OpenCDC record, as it has no `{name}`"))),
        };
        let operation = text(editor.arena(), member("operation", &[Kind::Text, Kind::Number])?);
        let operation = String::from_utf8_lossy(operation).parse().map_err(|why| self.records.refusal(why))?;
        editor.set_operation(operation);
        editor.clear_metadata();
        for (name, data) in member("metadata", &[Kind::Object, Kind::Null])?.members() {
            editor.set_metadata(&name, text(editor.arena(), data));
        }
        let payload = member("payload", &[Kind::Object])?;
        let (before, after) = (payload.get("before"), payload.get("after"));
        if would_become_tombstone(operation, before, after) {
            let why = "is no delete, but has no `payload.after`, and would be written as a tombstone";
            return Err(self.records.refusal(format_args!("the operation {} {why}", operation.name())));
        }
        let schemas = self.schemas.each_mut().map(|narrowing| narrowing.of(self.records.schema(editor.row())));
        for (part, data) in Part::ALL.into_iter().zip([record.get("key"), before, after]) {
            match data.unwrap_or(Data::Absent) {
                data @ Data::Tree(datum) if data.kind() == Kind::Text => {
                    // A string is base64 here even if a decoder made it.
                    let base64 = datum.as_text().map_or(*datum, Datum::Text);
                    let bytes = editor.arena().write(|out| accept::bytes(&mut DatumSource::new(&base64), out));
                    let refusal =
                        |why| self.records.refusal(format_args!("its `{}`: {why}", PARTS[part as usize].join(".")));
                    editor.set(part, Data::Raw(bytes.map_err(refusal)?), None);
                }
                data => editor.set(part, data, schemas[part as usize]),
            }
        }
        Ok(())
    }
}

/// Whether a record that is neither a delete nor a tombstone already has nothing to write.
fn would_become_tombstone(operation: Operation, before: Option<Data<'_>>, after: Option<Data<'_>>) -> bool {
    match (operation, before, after) {
        (Operation::Delete | Operation::Truncate, ..) => false,
        // This is how `opencdc/json` holds a tombstone whose source knows no operations.
        (Operation::Create, None | Some(Data::Absent), Some(Data::Absent)) => false,
        _ => matches!(after, None | Some(Data::Absent)),
    }
}
