//! The tables that records go to, as all workers share them. They are read, created and widened on a connection of their
//! own, since the committer may be paused at a refused row.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use schemaduct_pipeline::OffsetSet;
use schemaduct_sdk::{Error, RowError};
use tokio::runtime::Runtime;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::plan::Target;
use super::{offsets, state};
use crate::postgres::columns::{Fields, TableColumns, evolve};
use crate::postgres::error::{failure, has_class};
use crate::postgres::link::{Link, Server, text};
use crate::postgres::{Identifier, PostgresDestination, Table, TableName};

pub(super) struct Tables {
    pub(super) settings: PostgresDestination,
    /// Whose offsets these are. Pipelines that write one topic to different tables each have their own.
    pub(super) scope: String,
    shared: Mutex<Shared>,
}

struct Shared {
    /// It is there until the tables are dropped.
    link: Option<(Runtime, Link)>,
    /// By the name that records give.
    names: HashMap<(Table, Source), Arc<Known>>,
    /// By their ID.
    versions: HashMap<i32, Arc<Version>>,
}

/// A table that has a row in `schemaduct.tables`.
pub(super) struct Known {
    pub(super) id: i32,
    /// It always has its schema.
    pub(super) name: Table,
}

/// The columns that a table had at some time.
pub(super) struct Version {
    pub(super) table: Arc<TableColumns>,
    is_stale: AtomicBool,
    /// For each key by which it is written.
    targets: Mutex<Vec<Weak<Target>>>,
}

/// Where a record comes from. A part that is not known is empty.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) topic: String,
    /// The database, schema and table of a change event.
    pub(super) table: String,
}

impl Tables {
    pub(super) fn open(settings: &PostgresDestination, id: &str) -> Result<Self, Error> {
        let (runtime, link, scope) = Link::open(settings, id, async |server| {
            let client = server.client();
            let names = match &settings.table {
                None => String::new(),
                Some(TableName::Template { text, .. }) => text.clone(),
                Some(TableName::Fixed(table)) => {
                    if !settings.auto_create_table
                        && TableColumns::read(client, table).await.map_err(failure)?.is_none()
                    {
                        return Err(Error::config(table.missing()));
                    }
                    table.to_string()
                }
            };
            state::open(client).await?;
            // A name with no schema stands for another table to a user with a schema of their own.
            let query = "SELECT concat(CASE WHEN current_schema() <> 'public' THEN current_schema() || ': ' END, $1)";
            Ok(client.query_typed_one(query, &[text(&names)]).await.map_err(failure)?.get(0))
        })?;
        let shared = Shared { link: Some((runtime, link)), names: HashMap::new(), versions: HashMap::new() };
        Ok(Self { settings: settings.clone(), scope, shared: Mutex::new(shared) })
    }

    pub(super) fn held(&self) -> Result<OffsetSet, Error> {
        self.lock().ask(async |server| offsets::held(server.client(), &self.scope).await)
    }

    /// Notes that `source` writes to the table of this name.
    pub(super) fn register(&self, name: Table, source: Source) -> Result<Arc<Known>, RowError> {
        let (mut shared, key) = (self.lock(), (name, source));
        if let Some(known) = shared.names.get(&key) {
            return Ok(Arc::clone(known));
        }
        let registered = shared.ask(async |server| blame(self.insert(server.client(), &key.0, &key.1).await));
        let known = Arc::new(registered.map_err(|error| error.at(key.0.shown()))?.map_err(RowError::record)??);
        shared.names.insert(key, Arc::clone(&known));
        Ok(known)
    }

    /// The table that has had records of this topic, in this run or an earlier one, if there is just one.
    pub(super) fn of_topic(&self, topic: &str) -> Result<Option<Table>, Error> {
        let query = "SELECT DISTINCT schema_name, table_name FROM schemaduct.tables
            JOIN schemaduct.sources ON table_id = id WHERE (scope, topic) = ($1, $2)";
        let parameters = [text(&self.scope), text(&topic)];
        let rows =
            self.lock().ask(async |server| server.client().query_typed(query, &parameters).await.map_err(failure))?;
        let [only] = &rows[..] else { return Ok(None) };
        Ok(Some(Table { schema: Some(Identifier(only.get(0))), name: Identifier(only.get(1)) }))
    }

    /// The table's columns, if it exists. They are read again if they are stale, or if it `must_read`.
    pub(super) fn version(&self, known: &Known, must_read: bool) -> Result<Option<Arc<Version>>, Error> {
        let mut shared = self.lock();
        if let Some(version) = shared.versions.get(&known.id).filter(|version| !must_read && !version.is_stale()) {
            return Ok(Some(Arc::clone(version)));
        }
        let table =
            shared.ask(async |server| TableColumns::read(server.client(), &known.name).await.map_err(failure))?;
        table.map(|table| shared.replace(known, table)).transpose()
    }

    /// Creates the table, or adds and widens columns, so that it holds these fields.
    pub(super) fn evolve(&self, known: &Known, key: &Fields, value: &Fields) -> Result<Arc<Version>, RowError> {
        let (mut shared, place) = (self.lock(), format!("cannot create or change {}", known.name.shown()));
        let evolved = shared.ask(async |server| blame(evolve(server.client(), &known.name, key, value).await));
        let table = evolved.map_err(|error| error.at(&place))?.map_err(|why| RowError::record(why.at(&place)))?;
        Ok(shared.replace(known, table)?)
    }

    async fn insert(
        &self,
        client: &Client,
        name: &Table,
        source: &Source,
    ) -> Result<Result<Known, RowError>, tokio_postgres::Error> {
        let query = "SELECT (SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = to_regclass($1)), coalesce(current_schema(), 'public')::text";
        let found = client.query_typed_one(query, &[text(&name.to_string())]).await?;
        let existing = found.get::<_, Option<String>>(0);
        if existing.is_none() && !self.settings.auto_create_table {
            return Ok(Err(RowError::record(name.missing())));
        }
        let schema = existing.or(name.schema.clone().map(|schema| schema.0)).unwrap_or_else(|| found.get(1));
        let name = Table { schema: Some(Identifier(schema.clone())), ..name.clone() };
        if schema.starts_with("pg_") || ["information_schema", state::SCHEMA].contains(&&*schema) {
            return Ok(Err(RowError::record(format_args!("{} is in a schema that is reserved", name.shown()))));
        }

        client.batch_execute(crate::postgres::columns::BEGIN_DDL).await?;
        let statement = "
            WITH old AS (SELECT id FROM schemaduct.tables WHERE (schema_name, table_name) = ($1, $2)),
                new AS (INSERT INTO schemaduct.tables (schema_name, table_name)
                    SELECT $1, $2 WHERE NOT EXISTS (TABLE old) RETURNING id),
                own AS (TABLE old UNION TABLE new),
                noted AS (INSERT INTO schemaduct.sources SELECT id, $3, $4, $5 FROM own ON CONFLICT DO NOTHING)
            SELECT id, topic, source FROM own LEFT JOIN schemaduct.sources ON table_id = id AND scope = $3
                AND (nullif(topic, '') <> nullif($4, '') OR nullif(source, '') <> nullif($5, '')) LIMIT 1";
        let parameters = [&schema, &name.name.0, &self.scope, &source.topic, &source.table].map(|value| text(value));
        let row = client.query_typed_one(statement, &parameters).await;
        let other =
            row.as_ref().ok().and_then(|row| Some(Source { topic: row.get::<_, Option<_>>(1)?, table: row.get(2) }));
        let rival = other.filter(|_| self.settings.table.is_none());
        client.batch_execute(if rival.is_some() { "ROLLBACK" } else { "COMMIT" }).await?;
        let known = Known { id: row?.get(0), name };
        Ok(rival.map_or(Ok(known), |rival| {
            Err(RowError::Call(Error::config(format_args!(
                "{rival} and {source} would go to one table; give `table` a template that tells them apart, or if \
                 they are the same, delete the first from schemaduct.sources"
            ))))
        }))
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    fn ask<T>(&mut self, request: impl AsyncFnMut(&Server) -> Result<T, Error>) -> Result<T, Error> {
        let (runtime, link) = self.link.as_mut().expect("only dropping takes the link");
        runtime.block_on(link.retry(|| false, request))
    }

    fn replace(&mut self, known: &Known, table: TableColumns) -> Result<Arc<Version>, Error> {
        match self.versions.get(&known.id) {
            Some(old) if *old.table == table && !old.is_stale() => return Ok(Arc::clone(old)),
            Some(old) => old.mark_stale(),
            None => {
                let statement = "UPDATE schemaduct.tables SET relation = $2 WHERE id = $1 AND relation IS NULL";
                let parameters = [(&known.id as _, Type::INT4), (&table.oid as _, Type::OID)];
                self.ask(async |server| server.client().query_typed(statement, &parameters).await.map_err(failure))?;
            }
        }
        let version = Arc::new(Version { table: table.into(), is_stale: false.into(), targets: Mutex::default() });
        self.versions.insert(known.id, Arc::clone(&version));
        Ok(version)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // On a thread of its own, since this one may belong to another runtime.
        if let Some((runtime, link)) = self.link.take() {
            _ = std::thread::Builder::new().spawn(move || runtime.block_on(link.close())).map(|thread| thread.join());
        }
    }
}

impl Version {
    #[inline]
    pub(super) fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed)
    }

    /// Makes workers read the table's columns again.
    pub(super) fn mark_stale(&self) {
        self.is_stale.store(true, Ordering::Relaxed);
    }

    /// All workers get the same for the same `key`, so that their changes are folded together.
    pub(super) fn target(self: &Arc<Self>, known: &Arc<Known>, key: &[usize]) -> Arc<Target> {
        let mut targets = self.targets.lock().unwrap_or_else(PoisonError::into_inner);
        targets.retain(|target| target.strong_count() > 0);
        targets.iter().filter_map(Weak::upgrade).find(|target| target.key == key).unwrap_or_else(|| {
            let target = Arc::new(Target::new(Arc::clone(known), Arc::clone(self), key));
            targets.push(Arc::downgrade(&target));
            target
        })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.table.escape_debug(), self.topic.escape_debug()) {
            (table, _) if self.topic.is_empty() => write!(f, "the table {table}"),
            (_, topic) if self.table.is_empty() => write!(f, "the topic {topic}"),
            (table, topic) => write!(f, "the table {table} of the topic {topic}"),
        }
    }
}

/// The inner error is for what a record asks that no table can give, such as too many columns or a key of `xml`.
fn blame<T>(outcome: Result<T, tokio_postgres::Error>) -> Result<Result<T, Error>, Error> {
    let codes = [SqlState::UNDEFINED_OBJECT, SqlState::WRONG_OBJECT_TYPE, SqlState::DUPLICATE_OBJECT];
    match outcome {
        Err(error)
            if error
                .as_db_error()
                .is_some_and(|it| has_class(it, &["0A", "22", "54"]) || codes.contains(it.code())) =>
        {
            Ok(Err(failure(error)))
        }
        outcome => outcome.map(Ok).map_err(failure),
    }
}
