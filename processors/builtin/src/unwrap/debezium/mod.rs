//! `unwrap.debezium`.

mod event;
mod flattened;
mod metadata;
mod source;
mod topics;

use schemaduct_sdk::change::{Change, ChangeKind, NEW_KEY_HEADER, OLD_KEY_HEADER};
use schemaduct_sdk::{
    Batch, Context, Data, Editor, Error, Narrowing, Operation, Part, Processor, RowError, SchemaHandle, Usage,
};
use schemaduct_value::{Datum, Member, ObjectKind};

use self::event::{Event, Value};
use self::flattened::Flattened;
use self::metadata::Metadata;
use self::topics::{Deletes, Topics};
use super::connect::{Keys, Messages, UnwrapSettings};
use super::envelope::{Envelopes, fill};

/// Unwraps a Debezium change event.
#[derive(Clone)]
pub struct Debezium {
    values: Messages,
    keys: Keys,
    rows: Rows,
}

/// Fills rows from the events that are in them.
#[derive(Clone)]
struct Rows {
    envelopes: Envelopes,
    /// From the schema of an event to those of its `before`, `after` and `message`.
    parts: [Narrowing; 3],
    /// From the schema of a flattened row to that of its table's columns.
    columns: Narrowing,
    topics: Topics,
    /// There is none if nothing would read it.
    metadata: Option<Metadata>,
}

impl Processor for Debezium {
    type Settings = UnwrapSettings;
    const NAME: &str = "unwrap.debezium";
    const SUMMARY: &str = "Replaces a record with the Debezium change event in it.";
    const DESCRIPTION: &str = "The event may be bare, as a decoder gives it, or the `payload` of a Kafka Connect \
        message. It may also be a row that `ExtractNewRecordState` has flattened. The fields of its `source` become \
        metadata entries, `ts_ms` becomes `opencdc.readAt`, and its other fields become entries that begin with \
        `debezium.`. Heartbeats, transaction markers and schema changes are dropped. An insert, an update or a snapshot \
        that has no `after` fails.";

    fn usage(settings: &Self::Settings) -> Usage {
        settings.usage()
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let (values, keys) = settings.messages();
        let rows = Rows {
            envelopes: Envelopes::new(&settings.envelope),
            parts: ["before", "after", "message"].map(|key| Narrowing::new(move |event| event.at(&[key]))),
            columns: Narrowing::new(flattened::columns_type),
            topics: Topics::default(),
            metadata: context.needs_metadata().then(Metadata::default),
        };
        Ok(Self { values, keys, rows })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { values, keys, rows } = self;
        let mut has_doubts = false;
        batch.edit(|editor| {
            let message = values.open(editor)?;
            match message.value.datum() {
                Some(Datum::Null) => has_doubts |= !rows.tombstone(editor),
                Some(Datum::Object(kind, members)) => match Value::of(members) {
                    Ok(Value::Event(event)) => rows.event(&event, members, message.schema, editor)?,
                    Ok(Value::Row) => rows.flattened(kind, members, message.schema, editor)?,
                    Ok(Value::Notice) => editor.filter(),
                    Err(why) => return Err(rows.envelopes.refusal(why)),
                },
                _ => return Err(rows.envelopes.not_an_object(message.value)),
            }
            // A tombstone's key is unwrapped too, or it would not match the records that it deletes.
            keys.unwrap(editor, message.is_wrapped)
        })?;
        if !has_doubts {
            return Ok(());
        }
        // The rest of the batch may have shown what the topic holds.
        batch.edit(|editor| {
            let row = editor.row();
            if row.operation() == Operation::Create && row.change().is_some_and(|it| it.kind == ChangeKind::Delete) {
                rows.tombstone(editor);
            }
            Ok(())
        })
    }
}

impl Rows {
    fn event<'a>(
        &mut self,
        event: &Event<'a>,
        members: &'a [Member<'a>],
        schema: Option<&SchemaHandle>,
        editor: &mut Editor<'_, 'a>,
    ) -> Result<(), RowError> {
        if let Some(metadata) = &mut self.metadata {
            metadata.of_event(members, editor).map_err(|why| self.envelopes.refusal(why))?;
        }
        let mut change = event.source.change(event.kind);
        let [before, after, message] = &mut self.parts;
        if event.kind == ChangeKind::Message {
            (change.schema, change.table) = (None, None);
            editor.set(Part::Before, Data::Absent, None);
            fill(editor, Part::After, event.message.into(), message.of(schema));
        } else {
            self.topics.note(editor.row(), Deletes::Events, change.table);
            fill(editor, Part::Before, event.before.into(), before.of(schema));
            fill(editor, Part::After, event.after.into(), after.of(schema));
        }
        set_change(change, editor);
        Ok(())
    }

    fn flattened<'a>(
        &mut self,
        kind: ObjectKind,
        members: &'a [Member<'a>],
        schema: Option<&SchemaHandle>,
        editor: &mut Editor<'_, 'a>,
    ) -> Result<(), RowError> {
        let row = Flattened::read(kind, members, editor).map_err(|why| self.envelopes.refusal(why))?;
        if let Some(metadata) = &mut self.metadata {
            metadata.of_flattened(members, editor).map_err(|why| self.envelopes.refusal(why))?;
        }
        let mut change = row.source.change(row.kind);
        let deletes = if row.is_marked { Deletes::Events } else { Deletes::Tombstones };
        if self.topics.note(editor.row(), deletes, change.table) {
            topics::name_table(&mut change, editor);
        }
        let (columns, schema) = (Data::new(row.columns, editor.arena()), self.columns.of(schema));
        let [before, after] =
            if row.kind == ChangeKind::Delete { [columns, Data::Absent] } else { [Data::Absent, columns] };
        editor.set(Part::Before, before, schema);
        editor.set(Part::After, after, schema);
        set_change(change, editor);
        Ok(())
    }

    /// Says whether it is known what a tombstone of this topic means. Until then it counts as a delete, since one too
    /// many does no harm.
    fn tombstone(&mut self, editor: &mut Editor<'_, '_>) -> bool {
        let topic = self.topics.find(editor.row());
        let deletes = topic.map(|topic| topic.deletes);
        let kind = if deletes == Some(Deletes::Events) { ChangeKind::Tombstone } else { ChangeKind::Delete };
        let mut change = flattened::source_in_headers(editor).change(kind);
        if topic.is_none_or(|topic| topic.names_table) {
            topics::name_table(&mut change, editor);
        }
        [Part::Before, Part::After].into_iter().for_each(|side| editor.set(side, Data::Absent, None));
        if deletes == Some(Deletes::Tombstones) {
            set_change(change, editor);
        } else {
            editor.set_change(&change);
        }
        topic.is_some()
    }
}

#[inline]
fn set_change(change: Change<'_>, editor: &mut Editor<'_, '_>) {
    let is_key_change = match change.kind {
        ChangeKind::Delete => editor.row().header(NEW_KEY_HEADER).is_some(),
        ChangeKind::Create => editor.row().header(OLD_KEY_HEADER).is_some(),
        _ => false,
    };
    editor.set_operation(change.kind.operation());
    editor.set_change(&Change { is_key_change, ..change });
}
