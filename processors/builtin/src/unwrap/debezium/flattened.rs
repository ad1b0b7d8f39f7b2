//! Rows that Debezium's `ExtractNewRecordState` has taken out of their events.
//!
//! Its settings `add.fields` and `add.headers` keep some of an event's fields, under names that begin with `__`.

use schemaduct_sdk::Editor;
use schemaduct_sdk::change::ChangeKind;
use schemaduct_value::types::Shape;
use schemaduct_value::{Datum, Member, ObjectKind, Type};

use super::event::kind;
use super::source::Source;

pub(super) struct Flattened<'a> {
    pub(super) kind: ChangeKind,
    /// The row without the fields that were added to it.
    pub(super) columns: Datum<'a>,
    pub(super) source: Source<'a>,
    /// Whether it has `__deleted`, and so its topic has a row for each delete.
    pub(super) is_marked: bool,
}

/// Which of an event's fields has been added to a row.
pub(super) enum Added<'a> {
    Op,
    Deleted,
    /// The connector's own clock: `ts_ms`, `ts_us` or `ts_ns`.
    Clock(&'a [u8]),
    Source(&'a [u8]),
    Transaction(&'a [u8]),
}

impl<'a> Flattened<'a> {
    pub(super) fn read(
        object_kind: ObjectKind,
        members: &'a [Member<'a>],
        editor: &Editor<'_, 'a>,
    ) -> Result<Self, String> {
        let (arena, mut source) = (editor.arena(), source_in_headers(editor));
        let mut op = editor.row().header("__op").map(|op| header_value(op, editor));
        let (mut deleted, mut count) = (None, 0);
        for (key, value) in members {
            match Added::of(key) {
                Some(Added::Op) => op = Some(value),
                Some(Added::Deleted) => deleted = Some(value),
                Some(Added::Source(key)) => source.set(key, value),
                Some(Added::Clock(_) | Added::Transaction(_)) => {}
                None => count += 1,
            }
        }
        let columns = if count == members.len() {
            members
        } else {
            let mut columns = members.iter().filter(|(key, _)| Added::of(key).is_none()).copied();
            arena.collect((0..count).map(|_| columns.next().unwrap_or_default()))
        };
        let is_deleted = deleted.is_some_and(|flag| *flag == Datum::Bool(true) || flag.as_text() == Some(b"true"));
        let kind = match op.and_then(Datum::as_text) {
            _ if is_deleted => ChangeKind::Delete,
            Some(op) => kind(op)?,
            None => ChangeKind::Create,
        };
        Ok(Self { kind, columns: Datum::Object(object_kind, columns), source, is_marked: deleted.is_some() })
    }
}

impl<'a> Added<'a> {
    /// A table's own column may begin with `__` too, so only names that are surely Debezium's count.
    #[inline]
    pub(super) fn of(key: &'a [u8]) -> Option<Self> {
        match key.strip_prefix(b"__")? {
            b"op" => Some(Self::Op),
            b"deleted" => Some(Self::Deleted),
            key @ (b"ts_ms" | b"ts_us" | b"ts_ns") => Some(Self::Clock(key)),
            key if let Some(key) = key.strip_prefix(b"source_") => Some(Self::Source(key)),
            key if let Some(key) = key.strip_prefix(b"transaction_") => Some(Self::Transaction(key)),
            key @ (b"txId" | b"snapshot" | b"gtid" | b"commit_scn") => Some(Self::Source(key)),
            key => Source::knows(key).then_some(Self::Source(key)),
        }
    }
}

/// The type of [`Flattened::columns`].
pub(super) fn columns_type(row: &Type) -> Option<Type> {
    let Shape::Record(fields) = row.shape() else { return Some(row.clone()) };
    let mut added = fields.iter().filter(|field| Added::of(field.name.as_bytes()).is_some());
    added.try_fold(row.clone(), |row, field| row.without(&[&field.name]))
}

pub(super) fn source_in_headers<'a>(editor: &Editor<'_, 'a>) -> Source<'a> {
    let mut source = Source::EMPTY;
    for (name, value) in editor.row().headers() {
        if let (Some(Added::Source(key)), Some(value)) = (Added::of(name), value) {
            source.set(key, header_value(value, editor));
        }
    }
    source
}

/// Connect writes a header as bare text, unless its `header.converter` is one for JSON.
fn header_value<'a>(value: &[u8], editor: &Editor<'_, 'a>) -> &'a Datum<'a> {
    let arena = editor.arena();
    let json =
        matches!(value, [b'"' | b'{', ..]).then(|| Datum::from_json(arena.copy(value), arena, &Default::default()));
    arena.alloc(match json {
        Some(Ok(json)) => *json.get("payload").unwrap_or(&json),
        _ => str::from_utf8(value).map_or(Datum::Null, |text| Datum::Text(arena.copy(text.as_bytes()))),
    })
}
