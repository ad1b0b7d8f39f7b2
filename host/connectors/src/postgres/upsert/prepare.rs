//! The workers' part: finds each record's table and key, and makes a change of it. One that cannot be written fails.

use std::sync::Arc;

use schemaduct_sdk::change::{Change, ChangeKind};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Data, Error, Operation, Part, Row, RowError, SchemaHandle};
use schemaduct_serdes::Cache;
use schemaduct_serdes::wire::{Side, is_framed};
use schemaduct_value::{Arena, Datum, Limits};

use super::change::{Action, Cell, Changes, Entry, Place, Subject};
use super::plan::{Plan, Scratch};
use super::tables::{Known, Source, Tables};
use crate::postgres::columns::{Fields, unwrapped};
use crate::postgres::{Identifier, Table, TableName};

/// The column for a key that is a single value, unless the table or the settings name another.
const KEY_COLUMN: &str = "key";
/// How many shapes of record a worker keeps planned for one table.
const MAX_PLANS: usize = 32;
/// About what the plans of a table take, in the terms of the cache's bound.
const ROUTE_BYTES: usize = 16 << 10;
/// About what the changes of one batch may take. Each has a cell for each column, however short its record is.
const MAX_BATCH_BYTES: usize = 2 << 20;

pub(super) struct Worker {
    tables: Arc<Tables>,
    /// By the [names](Names) that a record has.
    /// There is none for tombstones that are passed over.
    routes: Cache<Vec<u8>, Option<Route>>,
    names: Names,
    /// For data that comes as JSON text.
    arena: Arena,
    scratch: Scratch,
    batches: u64,
    max_rows: usize,
}

/// A record's topic; its source's database, schema and table; and what templates give for the schema and the table.
#[derive(Default)]
struct Names {
    /// Each is followed by its length, so that the whole identifies them.
    bytes: Vec<u8>,
    bounds: [(usize, usize); 6],
    /// Whether the record is a tombstone that tells its table at best by its topic's name, which may be spelled otherwise.
    is_unnamed: bool,
    /// Whether it is a tombstone that follows a delete event, unless Kafka has compacted that away.
    is_spare: bool,
}

/// The table of some records.
struct Route {
    known: Arc<Known>,
    plans: Vec<(Shape, Plan)>,
    /// The last batch in which a failure has made it read the table's columns again.
    read_in: u64,
}

/// What tells apart the records that need different plans.
struct Shape {
    key: Option<SchemaHandle>,
    value: Option<SchemaHandle>,
    /// Whether the value is a single one, or `None` for a delete.
    is_single: Option<bool>,
}

/// The parts of a record that make a row.
struct Record<'a> {
    key: Typed<'a>,
    /// What a delete has here is not written, but tells the columns of a new table.
    value: Typed<'a>,
    is_delete: bool,
    /// What a placeholder stands for.
    unavailable: Option<Cell<'static>>,
}

#[derive(Clone, Copy)]
struct Typed<'a> {
    datum: &'a Datum<'a>,
    schema: Option<&'a SchemaHandle>,
}

impl Worker {
    pub(super) fn new(tables: Arc<Tables>) -> Self {
        let (routes, names, arena, scratch) = Default::default();
        Self { tables, routes, names, arena, scratch, batches: 0, max_rows: 256 }
    }

    pub(super) fn prepare(&mut self, batch: &mut Batch, changes: &mut Changes) -> Result<(), Error> {
        let Changes { rendered, entries, subjects } = changes;
        entries.clear();
        subjects.clear();
        subjects.push(Subject::Nothing);
        self.batches += 1;
        self.arena.reset();
        batch.postpone_after(self.max_rows);
        batch.render(rendered, |row, out| self.write(row, subjects, out).map(|entry| entries.push(entry)))?;
        if let Some(rows) = (MAX_BATCH_BYTES * entries.len()).checked_div(rendered.bytes().len()) {
            self.max_rows = rows.max(1);
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, row: Row<'_>, subjects: &mut Vec<Subject>, out: &mut Vec<u8>) -> Result<Entry, RowError> {
        let change = row.change().unwrap_or(Change { kind: row.operation().into(), ..Change::default() });
        let place = change.position.map(|position| Place { position, committed_at: change.committed_at });
        let is_key_change = change.is_key_change && place.is_some();
        let mut idle = Entry { origin: row.origin() as u32, place, is_key_change, ..Entry::default() };
        out.push(0);
        idle.bounds = [out.len() - 1, out.len(), out.len(), out.len(), out.len()];
        if change.kind == ChangeKind::Message {
            return Ok(idle);
        }
        match self.write_change(row, &change, idle, subjects, out) {
            // Its delete event has had more to go by, and has failed by itself if it had to.
            Err(RowError::Record(_)) if change.kind == ChangeKind::Tombstone => {
                out.truncate(idle.bounds[1]);
                Ok(idle)
            }
            outcome => outcome,
        }
    }

    /// Completes an `entry` that changes nothing yet.
    #[inline]
    fn write_change(
        &mut self,
        row: Row<'_>,
        change: &Change<'_>,
        mut entry: Entry,
        subjects: &mut Vec<Subject>,
        out: &mut Vec<u8>,
    ) -> Result<Entry, RowError> {
        let Self { tables, routes, names, arena, scratch, batches, .. } = self;
        let record = (row.operation() != Operation::Truncate).then(|| Record::read(row, change, tables, arena));
        let record = record.transpose()?;
        names.read(row, change, tables.settings.table.as_ref())?;
        let route = routes.get(&names.bytes[..], || names.route(tables).map(|route| (route, ROUTE_BYTES)))?;
        let Some(route) = route else { return Ok(entry) };
        let Some(record) = record else {
            if entry.place.is_none() && row.change().is_some() && row.partition().is_some() {
                return Err(RowError::record("the truncate has no position, by which to tell the rows from before it"));
            }
            subjects.push(Subject::Truncate(Arc::clone(&route.known)));
            return Ok(Entry { subject: subjects.len() as u32 - 1, ..entry });
        };

        entry.action = match change.kind {
            _ if record.is_delete => Action::Delete,
            ChangeKind::Create | ChangeKind::Snapshot => Action::Create,
            _ => Action::Update,
        };
        let mut write = |plan: &Plan| {
            out.truncate(entry.bounds[0] + 1);
            let key = match (record.key.datum, row.data(Part::Key)) {
                // A raw key is its own bytes, whereas text would be taken for base64.
                (Datum::Text(_), Data::Raw(bytes)) if plan.has_bytes_key() => &Datum::Bytes(bytes),
                (datum, _) => datum,
            };
            let key = plan.write_key(key, scratch, out)?;
            entry.bounds[1..3].copy_from_slice(&[key, out.len()]);
            entry.is_complete =
                record.is_delete || plan.write_cells(record.value.datum, record.unavailable, scratch, out)?;
            entry.bounds[3] = out.len();
            if !record.is_delete {
                plan.write_homeless_nulls(record.value.datum, out);
            }
            entry.bounds[4] = out.len();
            Ok(())
        };
        let planned = route.plans.iter().rposition(|(shape, plan)| record.fits(shape, plan));
        let plan = match planned {
            Some(at) if !route.plans[at].1.target.version.is_stale() && write(&route.plans[at].1).is_ok() => at,
            _ => route.plan(tables, &record, planned, *batches, write)?,
        };
        let target = &route.plans[plan].1.target;
        if !matches!(subjects.last(), Some(Subject::Rows(last)) if Arc::ptr_eq(last, target)) {
            subjects.push(Subject::Rows(Arc::clone(target)));
        }
        Ok(Entry { subject: subjects.len() as u32 - 1, ..entry })
    }
}

impl Route {
    /// Finds a plan with which `write` succeeds, in place of the one that is `planned`, and gives its position.
    #[cold]
    fn plan(
        &mut self,
        tables: &Tables,
        record: &Record<'_>,
        planned: Option<usize>,
        batch: u64,
        mut write: impl FnMut(&Plan) -> schemaduct_value::Result<()>,
    ) -> Result<usize, RowError> {
        let known = &self.known;
        let (key, value) = match planned.map(|at| &self.plans[at].1) {
            Some(plan) => (plan.key_fields.clone(), plan.value_fields.clone()),
            None => record.fields(tables, known)?,
        };
        let mut attempt = |key: Fields, value: Fields, must_read| {
            let version = match tables.version(known, must_read)? {
                Some(version) if !tables.settings.auto_create_table => version,
                None if !tables.settings.auto_create_table => return Err(RowError::record(known.name.missing())),
                Some(version) => {
                    // A record with another key is refused before it can change the table.
                    Plan::new(known, &version, key.clone(), value.clone())?;
                    let lacks = version.table.lacks(&key) || version.table.lacks(&value);
                    if lacks { tables.evolve(known, &key, &value)? } else { version }
                }
                None => tables.evolve(known, &key, &value)?,
            };
            let plan = Plan::new(known, &version, key, value)?;
            write(&plan).map_err(|error| RowError::record(format_args!("{}: {error}", known.name.shown())))?;
            Ok(plan)
        };
        let plan = match attempt(key.clone(), value.clone(), false) {
            // The record may need more than those before it, or someone may have changed the table for it.
            Err(RowError::Record(_)) => {
                let wider = value.widened_for(record.value.datum).filter(|_| !record.is_delete);
                let key = key.widened_for(record.key.datum).unwrap_or(key);
                attempt(key, wider.unwrap_or(value), std::mem::replace(&mut self.read_in, batch) != batch)?
            }
            outcome => outcome?,
        };
        if let Some(at) = planned.or((self.plans.len() == MAX_PLANS).then_some(0)) {
            self.plans.remove(at);
        }
        let (key, value) = (record.key.schema.cloned(), record.value.schema.cloned());
        self.plans.push((Shape { key, value, is_single: record.is_single() }, plan));
        Ok(self.plans.len() - 1)
    }
}

impl<'a> Record<'a> {
    #[inline]
    fn read(row: Row<'a>, change: &Change<'_>, tables: &Tables, arena: &'a Arena) -> Result<Self, RowError> {
        let is_delete = row.operation() == Operation::Delete || matches!(row.data(Part::After), Data::Absent);
        let value = Typed::read(row, if is_delete { Part::Before } else { Part::After }, arena)?;
        let names = &tables.settings.key;
        let has_names = |part: &Typed<'_>| names.iter().all(|name| unwrapped(part.datum).get(name).is_some());
        let key = match Typed::read(row, Part::Key, arena) {
            Ok(key) if has_names(&key) => key,
            _ if !names.is_empty() && has_names(&value) => {
                check_named_key(row, names, value.datum, arena)?;
                value
            }
            Ok(key) if names.len() == 1 && !key.is_record() && change.kind != ChangeKind::Tombstone => key,
            Ok(_) => {
                return Err(RowError::record(format_args!("neither the key nor the payload has all of {names:?}")));
            }
            Err(error) => return Err(error),
        };
        if matches!(unwrapped(key.datum), Datum::Null | Datum::Object(_, [])) {
            return Err(RowError::record("the record has no key; `key` can name the fields that identify its row"));
        }
        let unavailable = if change.is_key_change { change.position.map(Cell::Moved) } else { Some(Cell::Unchanged) };
        Ok(Self { key, value, is_delete, unavailable })
    }

    fn is_single(&self) -> Option<bool> {
        (!self.is_delete).then(|| !self.value.is_record())
    }

    #[inline]
    fn fits(&self, shape: &Shape, plan: &Plan) -> bool {
        (shape.key.as_ref(), shape.value.as_ref(), shape.is_single)
            == (self.key.schema, self.value.schema, self.is_single())
            && plan.key_fields.serves(self.key.datum)
    }

    /// Those of the key, and those of the value.
    fn fields(&self, tables: &Tables, known: &Known) -> Result<(Fields, Fields), RowError> {
        let names = &tables.settings.key;
        let in_key = |error| RowError::record(format_args!("the key: {error}"));
        let mut key = self.key.fields().map_err(in_key)?;
        if key.is_single() {
            let table = tables.version(known, false)?.map(|version| Arc::clone(&version.table));
            let primary = table.as_ref().and_then(|table| match table.keys.first()?[..] {
                [only] => Some(&*table.columns[only].name.0),
                _ => None,
            });
            key = key
                .single_named(names.first().map(String::as_str).or(primary).unwrap_or(KEY_COLUMN))
                .map_err(in_key)?;
        } else if !names.is_empty() {
            key = key.select(names).map_err(in_key)?;
        }
        let value = match self.value.fields() {
            // What a delete has of its row may be incomplete, so only a schema is believed.
            Ok(value) if self.is_delete && (value.is_inferred() || value.is_single()) => key.clone(),
            Err(_) if self.is_delete => key.clone(),
            value => value.map_err(RowError::record)?,
        };
        Ok((key, value))
    }
}

/// A change event is about the row with its own key. One of other fields must be seen to name the same row.
fn check_named_key(row: Row<'_>, names: &[String], value: &Datum<'_>, arena: &Arena) -> Result<(), RowError> {
    if row.change().is_none() {
        return Ok(());
    }
    let before = Typed::read(row, Part::Before, arena)?;
    let has_own_key = !matches!(row.data(Part::Key), Data::Absent);
    for name in names {
        let [old, new] = [before.datum, value].map(|row| unwrapped(row).get(name).map(unwrapped));
        let is_blank = |old: &Datum<'_>| matches!(old, Datum::Int(0)) || old.as_text().is_some_and(<[u8]>::is_empty);
        let why = match old {
            Some(old) if row.operation() == Operation::Delete && has_own_key && is_blank(old) => {
                "is blank in the delete, as it is unless the source table has `REPLICA IDENTITY FULL`"
            }
            Some(Datum::Null) | None => continue,
            _ if old != new => "has changed, so the row with the old value would stay",
            _ => continue,
        };
        return Err(RowError::record(format_args!("{name:?}, which `key` names, {why}")));
    }
    Ok(())
}

impl<'a> Typed<'a> {
    /// Raw data is JSON, as in Conduit. A raw key may also be plain text or bytes.
    #[inline]
    fn read(row: Row<'a>, part: Part, arena: &'a Arena) -> Result<Self, RowError> {
        let (side, name) = if part == Part::Key { (Side::Key, "key") } else { (Side::Value, "payload") };
        let datum = match row.data(part) {
            Data::Tree(datum) => return Ok(Self { datum, schema: row.schema(part) }),
            Data::Absent => return Ok(Self { datum: &Datum::Null, schema: row.schema(part) }),
            Data::Raw(frame) if is_framed(frame, row.schema_headers(side).as_ref()) => {
                return Err(RowError::record(format_args!("the {name} is framed with a schema's ID; decode it first")));
            }
            Data::Raw(key) if part == Part::Key && str::from_utf8(key).is_err() => Datum::Bytes(key),
            Data::Raw(key) if part == Part::Key && !key.trim_ascii_start().starts_with(b"{") => Datum::Text(key),
            Data::Raw(json) | Data::Json(json) => Datum::from_json(json, arena, &Limits::default())
                .map_err(|error| RowError::record(format_args!("the {name} is neither decoded nor JSON: {error}")))?,
        };
        Ok(Self { datum: arena.alloc(datum), schema: None })
    }

    fn is_record(self) -> bool {
        matches!(unwrapped(self.datum), Datum::Object(..))
    }

    fn fields(self) -> schemaduct_value::Result<Fields> {
        self.schema.and_then(SchemaHandle::value_type).map_or_else(|| Fields::infer(self.datum), Fields::of)
    }
}

impl Names {
    #[inline]
    fn read(&mut self, row: Row<'_>, change: &Change<'_>, table: Option<&TableName>) -> Result<(), RowError> {
        let Self { bytes, bounds, is_unnamed, is_spare } = self;
        bytes.clear();
        // A run may begin between a delete and its tombstone, which has none of the event's metadata.
        let is_bare = change.kind == ChangeKind::Delete && row.operation() == Operation::Create;
        *is_spare = change.kind == ChangeKind::Tombstone;
        *is_unnamed = *is_spare || is_bare && table.is_none();
        let given = [row.collection(), change.database, change.schema, change.table];
        let templates = match table {
            Some(TableName::Template { schema, name, .. }) if !*is_spare => [schema.as_ref(), Some(name)],
            _ => [None, None],
        };
        for (number, bound) in bounds.iter_mut().enumerate() {
            let start = bytes.len();
            match given.get(number) {
                Some(name) => bytes.extend_from_slice(name.unwrap_or_default()),
                None => match templates[number - given.len()].iter().try_for_each(|it| it.render(row, bytes)) {
                    Err(_) if is_bare => *is_unnamed = true,
                    rendered => rendered?,
                },
            }
            *bound = (start, bytes.len());
            bytes.extend(((bound.1 - start) as u32).to_le_bytes());
        }
        bytes.extend([*is_unnamed, *is_spare].map(u8::from));
        Ok(())
    }

    #[cold]
    fn route(&self, tables: &Tables) -> Result<Option<Route>, RowError> {
        let [topic, database, schema, table, given_schema, given_name] =
            self.bounds.map(|(start, end)| &self.bytes[start..end]);
        let identifier = |name| {
            let name = str::from_utf8(name).map_err(|_| "it is not UTF-8".into()).and_then(Identifier::from_message);
            name.map_err(|why| RowError::record(format_args!("the name of the record's table or its schema: {why}")))
        };
        let named = |schema: Option<_>, name| {
            Ok::<_, RowError>(Table { schema: schema.map(identifier).transpose()?, name: identifier(name)? })
        };
        let text = |name| String::from_utf8_lossy(name).replace('\0', " ");
        let name = match &tables.settings.table {
            Some(TableName::Fixed(table)) => table.clone(),
            // A topic that is not named after its table may have several, with the same keys.
            _ if self.is_spare && table.is_empty() => return Ok(None),
            _ if self.is_unnamed
                && let Some(table) = tables.of_topic(&text(topic))? =>
            {
                table
            }
            Some(TableName::Template { .. }) if self.is_spare => return Ok(None),
            Some(TableName::Template { .. }) if self.is_unnamed => {
                let why =
                    "the tombstone lacks what the template `table` needs, and its topic has had no table or several";
                return Err(RowError::record(why));
            }
            Some(TableName::Template { schema, .. }) => named(schema.as_ref().map(|_| given_schema), given_name)?,
            None if !table.is_empty() => named(Some(schema).filter(|schema| !schema.is_empty()), table)?,
            None if !topic.is_empty() => named(None, topic)?,
            None => return Err(RowError::record("the record names no table, and has no topic; set `table`")),
        };
        let table = if database.is_empty() { String::new() } else { [database, schema, table].map(text).join(".") };
        let known = tables.register(name, Source { topic: text(topic), table })?;
        Ok(Some(Route { known, plans: Vec::new(), read_in: 0 }))
    }
}
