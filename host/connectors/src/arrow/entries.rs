//! What a record is to a table: its key and its value with their schemas, and the change that it describes.

use schemaduct_arrow::table::{Change, Content, Layout, Topic};
use schemaduct_sdk::change::ChangeKind;
use schemaduct_sdk::{Batch, Data, Error, Operation, Part, Row, RowError, Status};
use schemaduct_serdes::wire::Side;
use schemaduct_serdes::{Deserializer, SchemaHandle};
use schemaduct_value::Datum;

use super::infer::{Inferred, InferredSchemas};
use super::keys::Keys;
use super::schemas::Messages;

type Typed<'a> = Option<(&'a SchemaHandle, Content<'a>)>;

/// Each worker has a clone.
#[derive(Clone)]
pub(super) struct Entries {
    values: Values,
    /// `None` without a registry.
    keys: Option<Keys>,
}

#[derive(Clone)]
struct Values {
    frames: Result<Deserializer, Error>,
    /// The schema that the settings give to all records.
    given: Option<SchemaHandle>,
    /// Whether raw ones have that schema already, and no frame.
    are_bare: bool,
    has_changes: bool,
    inferred: InferredSchemas,
    /// What has been inferred for the present batch.
    by_topic: Vec<(Topic, Inferred)>,
}

impl Entries {
    pub(super) fn new(given: Option<SchemaHandle>, messages: &Messages, layout: &Layout) -> Self {
        let options = messages.decode_options();
        let values = Values {
            frames: messages.registry().map(|schemas| Deserializer::new(schemas.clone(), options.clone())),
            given,
            are_bare: messages.bare.is_some(),
            has_changes: layout.has_changes,
            inferred: InferredSchemas::new(layout.clone()),
            by_topic: Vec::new(),
        };
        Self { values, keys: messages.registry().ok().map(|schemas| Keys::new(schemas.clone(), options)) }
    }

    pub(super) fn given(&self) -> Option<&SchemaHandle> {
        self.values.given.as_ref()
    }

    pub(super) fn begin_batch(&mut self) {
        self.values.by_topic.clear();
    }

    /// A record's value, key and change, unless it adds no row.
    #[inline]
    pub(super) fn of<'a>(
        &'a mut self,
        batch: &Batch,
        position: usize,
        row: Row<'a>,
    ) -> Result<Option<(Typed<'a>, Typed<'a>, Option<Change>)>, RowError> {
        let change = if self.values.has_changes {
            let Some(change) = change_of(row)? else { return Ok(None) };
            Some(change)
        } else if row.operation() == Operation::Truncate {
            return Err(RowError::record("only a table of changes has a row for a truncate; set `changes: true`"));
        } else {
            None
        };
        let topic = row.collection();
        let key = match (row.data(Part::Key), &mut self.keys) {
            (Data::Raw(key), Some(keys)) => keys.resolve(key, row.schema_headers(Side::Key).as_ref(), topic)?,
            (Data::Tree(tree), _) => row.schema(Part::Key).map(|schema| (schema, Content::Tree(tree))),
            _ => None,
        };
        Ok(Some((self.values.find(batch, position, row, topic)?, key, change)))
    }
}

impl Values {
    /// The schema of a row's value, and that value. A tombstone has no schema.
    #[inline]
    fn find<'a>(
        &'a mut self,
        batch: &Batch,
        position: usize,
        row: Row<'a>,
        topic: Option<&[u8]>,
    ) -> Result<Typed<'a>, RowError> {
        let content = match value_of(row, self.has_changes) {
            Data::Absent if self.has_changes => {
                let schema = self.given.as_ref().or(own_schema(row, true));
                return Ok(schema.map(|schema| (schema, Content::Tree(&Datum::Null))));
            }
            Data::Absent => return Ok(None),
            Data::Raw(message) if self.are_bare => Content::Message(message),
            Data::Raw(frame) => {
                let frames = self.frames.as_mut().map_err(|error| error.clone())?;
                let body = frames.resolve(frame, row.schema_headers(Side::Value).as_ref())?;
                return Ok(Some(match &self.given {
                    Some(given) => (given, Content::Foreign(body.plan, body.bytes)),
                    None => (body.schema(), Content::Message(body.bytes)),
                }));
            }
            Data::Tree(tree) => Content::Tree(tree),
            Data::Json(json) => Content::Json(json),
        };
        if let Some(schema) = self.given.as_ref().or_else(|| own_schema(row, self.has_changes)) {
            return Ok(Some((schema, content)));
        }
        let inferred = infer(&mut self.inferred, &mut self.by_topic, batch, topic, self.has_changes);
        Ok(Some((inferred.schema_of(position).map_err(RowError::record)?, content)))
    }
}

/// What fills the value's columns. For a delete that is the row as it was, or else its key.
#[inline]
pub(super) fn value_of(row: Row<'_>, has_changes: bool) -> Data<'_> {
    row.data(value_part(row, has_changes))
}

#[inline]
fn value_part(row: Row<'_>, has_changes: bool) -> Part {
    if !has_changes || row.operation() != Operation::Delete {
        return Part::After;
    }
    let is_row = |&part: &Part| matches!(row.data(part), Data::Tree(Datum::Object(..)));
    [Part::Before, Part::Key].into_iter().find(is_row).unwrap_or(Part::After)
}

/// The schema that a structured value has kept, if that tells its type. A delete's key gets the columns of its table.
fn own_schema(row: Row<'_>, has_changes: bool) -> Option<&SchemaHandle> {
    let part = value_part(row, has_changes);
    let schema = if part == Part::Key { row.schema(Part::After).or(row.schema(part)) } else { row.schema(part) };
    let is_tree = has_changes || matches!(row.data(part), Data::Tree(_));
    schema.filter(|schema| schema.parsed().is_some() || is_tree && schema.value_type().is_some())
}

/// `None` for an event that changes no table.
fn change_of(row: Row<'_>) -> Result<Option<Change>, RowError> {
    let change = row.change().ok_or_else(|| RowError::record("with `changes`, it must come from `unwrap.debezium`"))?;
    let (op, position) = (change.kind.code(), change.position.map(|position| (position.log, position.index)));
    let adds_row = !matches!(change.kind, ChangeKind::Tombstone | ChangeKind::Message);
    Ok(adds_row.then_some(Change { op, committed_at: change.committed_at, position }))
}

/// One schema for all the batch's values of this topic that have none.
fn infer<'a>(
    inferred: &mut InferredSchemas,
    by_topic: &'a mut Vec<(Topic, Inferred)>,
    batch: &Batch,
    topic: Option<&[u8]>,
    has_changes: bool,
) -> &'a Inferred {
    let known = by_topic.iter().position(|(known, _)| known.as_deref().map(str::as_bytes) == topic);
    let position = known.unwrap_or_else(|| {
        let adds_row = |row: Row<'_>| !has_changes || matches!(change_of(row), Ok(Some(_)));
        let lacks_schema = |row| own_schema(row, has_changes).is_none() && adds_row(row);
        let rows = batch.rows().enumerate().filter(|(_, row)| row.status() == Status::Live);
        let rows = rows.filter(|&(_, row)| row.collection() == topic && lacks_schema(row));
        let values: Vec<_> = rows.map(|(position, row)| (position, value_of(row, has_changes))).collect();
        let topic: Topic = topic.map(|name| String::from_utf8_lossy(name).into());
        by_topic.push((topic.clone(), inferred.widen(&topic, &values)));
        by_topic.len() - 1
    });
    &by_topic[position].1
}
