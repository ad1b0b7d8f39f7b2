//! Makes metadata entries of the fields of an event.

use schemaduct_sdk::keys::READ_AT;
use schemaduct_sdk::{Data, Editor};
use schemaduct_value::{self as value, Datum, Kind, Member, accept};

use super::flattened::Added;
use crate::unwrap::envelope::text;

const NANOS_PER_MILLI: i128 = 1_000_000;

#[derive(Clone, Default)]
pub(super) struct Metadata {
    /// The name of the entry that is being made.
    name: String,
}

impl Metadata {
    pub(super) fn of_event<'a>(&mut self, members: &'a [Member<'a>], editor: &mut Editor<'_, 'a>) -> value::Result<()> {
        let mut source = &[][..];
        for (key, value) in members {
            match (*key, value) {
                (b"before" | b"after" | b"message" | b"op", _) => {}
                (b"source", Datum::Object(_, members)) => source = members,
                _ => self.add_own(key, value, editor)?,
            }
        }
        // These come last, so that they win.
        source.iter().for_each(|(key, value)| self.add("", key, value.into(), editor));
        Ok(())
    }

    /// The fields that were added to a flattened row get the names that they would have had from its event.
    pub(super) fn of_flattened<'a>(
        &mut self,
        members: &'a [Member<'a>],
        editor: &mut Editor<'_, 'a>,
    ) -> value::Result<()> {
        for (key, value) in members {
            match Added::of(key) {
                Some(Added::Clock(key)) => self.add_own(key, value, editor)?,
                Some(Added::Source(key)) => self.add("", key, value.into(), editor),
                Some(Added::Transaction(key)) => self.add("debezium.transaction.", key, value.into(), editor),
                Some(Added::Op | Added::Deleted) | None => {}
            }
        }
        Ok(())
    }

    /// For a field of the event itself.
    fn add_own<'a>(&mut self, key: &[u8], value: &'a Datum<'a>, editor: &mut Editor<'_, 'a>) -> value::Result<()> {
        if key == b"ts_ms" && *value != Datum::Null {
            let millis = accept::integer_text::<i64>(text(editor.arena(), value.into()));
            let nanos = i128::from(millis.map_err(|error| error.in_field("ts_ms"))?) * NANOS_PER_MILLI;
            editor.set_metadata(READ_AT, itoa::Buffer::new().format(nanos));
        } else {
            self.add("debezium.", key, value.into(), editor);
        }
        Ok(())
    }

    /// Sets one entry, or for an object one for each value in it.
    fn add<'a>(&mut self, prefix: &str, key: &[u8], data: Data<'a>, editor: &mut Editor<'_, 'a>) {
        let len = self.name.len();
        self.name.extend([prefix, &String::from_utf8_lossy(key)]);
        match data.kind() {
            Kind::Null => {}
            Kind::Object => data.members().for_each(|(key, data)| self.add(".", key.as_bytes(), data, editor)),
            _ => editor.set_metadata(&self.name, text(editor.arena(), data)),
        }
        self.name.truncate(len);
    }
}
