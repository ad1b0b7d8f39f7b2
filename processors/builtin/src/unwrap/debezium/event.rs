//! Tells apart the values on Debezium's topics, and finds the parts of a change event.

use schemaduct_sdk::change::ChangeKind;
use schemaduct_value::{Datum, Member, excerpt, key_position};

use super::source::Source;

/// What an object on one of Debezium's topics is.
pub(super) enum Value<'a> {
    Event(Event<'a>),
    /// A row that has been taken out of its event already.
    Row,
    /// A heartbeat, the beginning or end of a transaction, or a change of schema. None of them changes a row.
    Notice,
}

pub(super) struct Event<'a> {
    pub(super) kind: ChangeKind,
    pub(super) before: &'a Datum<'a>,
    pub(super) after: &'a Datum<'a>,
    pub(super) message: &'a Datum<'a>,
    pub(super) source: Source<'a>,
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn of(members: &'a [Member<'a>]) -> Result<Self, String> {
        let [mut before, mut after, mut message, mut op, mut source] = [&Datum::Null; 5];
        for (key, value) in members {
            match *key {
                b"before" => before = value,
                b"after" => after = value,
                b"message" => message = value,
                b"op" => op = value,
                b"source" => source = value,
                _ => {}
            }
        }
        let (Some(op), Datum::Object(_, source)) = (op.as_text(), source) else {
            return Self::without_change(members, [before, after], op, source);
        };
        let kind = kind(op)?;
        match (kind, after, message) {
            (ChangeKind::Snapshot | ChangeKind::Create | ChangeKind::Update, Datum::Null, _) => Err(format!(
                "op {} is no delete, but has no `after`, and would be written as a tombstone; for MongoDB, set \
                 Debezium's `capture.mode` to `change_streams_update_full`",
                excerpt(op)
            )),
            (ChangeKind::Message, _, Datum::Null) => Err(format!("op {} has no `message`", excerpt(op))),
            _ => Ok(Self::Event(Event { kind, before, after, message, source: Source::read(source) })),
        }
    }

    /// A table may have columns with an event's names, but hardly with objects in them.
    fn without_change(
        members: &[Member<'_>],
        rows: [&Datum<'_>; 2],
        op: &Datum<'_>,
        source: &Datum<'_>,
    ) -> Result<Self, String> {
        let has = |key: &str| key_position(members, key.as_bytes()).is_some();
        let is_object = |value: &Datum<'_>| matches!(value, Datum::Object(..));
        let is_heartbeat = matches!(members, [(b"ts_ms", _)]);
        // Protobuf leaves out the counts that a beginning has as null.
        let is_boundary = |(key, value): &Member<'_>| match *key {
            b"status" => matches!(value.as_text(), Some(b"BEGIN" | b"END")),
            b"data_collections" => matches!(value, Datum::List(_)),
            key => matches!(key, b"id" | b"ts_ms"),
        };
        let is_transaction = ["id", "status", "data_collections"].into_iter().all(has)
            && (has("event_count") || members.iter().all(is_boundary));
        let is_schema_change = is_object(source) && (has("ddl") || has("tableChanges"));
        match (rows.into_iter().any(is_object), op.as_text(), is_object(source)) {
            _ if is_heartbeat || is_transaction || is_schema_change => Ok(Self::Notice),
            (true, None, true) => Err("it is no Debezium change event, as it has no `op`".into()),
            (true, Some(_), false) => Err("it is no Debezium change event, as it has no `source`".into()),
            _ => Ok(Self::Row),
        }
    }
}

/// What the `op` of an event stands for.
#[inline]
pub(super) fn kind(op: &[u8]) -> Result<ChangeKind, String> {
    match op {
        b"c" => Ok(ChangeKind::Create),
        b"u" | b"$unset" => Ok(ChangeKind::Update),
        b"d" => Ok(ChangeKind::Delete),
        b"r" => Ok(ChangeKind::Snapshot),
        b"t" => Ok(ChangeKind::Truncate),
        b"m" => Ok(ChangeKind::Message),
        _ => Err(format!("op {} is not c, u, d, r, t or m", excerpt(op))),
    }
}
