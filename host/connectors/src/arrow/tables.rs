//! The destination's ordered part: which table each row goes to, and when the files are finished.
//!
//! Each topic has a table for each set of columns. The files of all tables are finished together, as a
//! [set](FileSet), so that whatever was written before is then durable.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use schemaduct_arrow::table::{Rows, TableSchema, Topic};
use schemaduct_pipeline::{Coverage, Destination, Flush, OffsetSet, PartitionId, Pending, Preparer};
use schemaduct_sdk::{Batch, Error};

use super::ArrowDestination;
use super::metadata::RowSchema;
use super::prepare::{Converter, PreparedRows};
use super::set::FileSet;

/// The bound on the tables and routes that are remembered once their files are finished.
const MAX_REMEMBERED: usize = 4096;
/// How much memory the tombstones may take that wait for a record of their topic with a schema.
const MAX_WAITING_BYTES: usize = 8 << 20;

pub(super) struct Tables {
    path: PathBuf,
    roll_age: Duration,
    converter: Converter,
    set: FileSet,
    /// The oldest first. A table's position is its number.
    tables: Vec<Arc<Table>>,
    /// The table for the rows of a topic and a schema. An entry keeps alive the schema whose address is in its key.
    routes: HashMap<(Topic, usize), (usize, Arc<TableSchema>)>,
    /// The table of each topic's last value. A tombstone names no schema, so it goes there too.
    latest: HashMap<Topic, usize>,
    /// The tombstones of topics that have had no value yet.
    waiting: Vec<Rows>,
    waiting_bytes: usize,
    /// The sequence number of the next batch's first row.
    sequence: i64,
    /// When the first row or offset came that is not committed.
    since: Option<Instant>,
    pending_writes: usize,
    /// Why a write failed. Its rows may be in some files and not in others, so none is finished after that.
    failure: Option<Error>,
}

/// What the rows of a file have in common.
pub(super) struct Table {
    pub(super) topic: Topic,
    pub(super) columns: Arc<TableSchema>,
    pub(super) schema: RowSchema,
}

impl Tables {
    pub(super) fn new(settings: &ArrowDestination, converter: Converter, set: FileSet) -> Self {
        Self {
            path: settings.path.clone(),
            roll_age: settings.roll_age,
            converter,
            set,
            tables: Vec::new(),
            routes: HashMap::default(),
            latest: HashMap::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            sequence: 0,
            since: None,
            pending_writes: 0,
            failure: None,
        }
    }

    fn take(&mut self, batch: &Batch, prepared: &mut PreparedRows, coverage: &Coverage) -> Result<(), Error> {
        let parts = prepared.take(self.sequence)?;
        self.sequence += batch.rows().len() as i64;
        if self.set.is_at_limit() {
            self.finish_set()?;
        }
        self.pending_writes += 1;
        self.set.target_mut().cover(coverage);
        if !parts.is_empty() || self.set.target().has_uncommitted_offsets() {
            self.since.get_or_insert_with(Instant::now);
        }
        self.append(parts, self.waiting_bytes < MAX_WAITING_BYTES)
    }

    /// The newest table of the part's topic in which its rows mean the same, or else a new one.
    fn route(&mut self, part: &Rows) -> usize {
        let columns = part.schema();
        let key = (part.topic().clone(), Arc::as_ptr(columns).addr());
        if let Some(&(table, _)) = self.routes.get(&key) {
            return table;
        }
        let schema = RowSchema::of(columns);
        let accepts = |table: &Arc<Table>| {
            table.topic == *part.topic() && table.schema.covers(&schema) && table.columns.accepts(columns)
        };
        let table = self.tables.iter().rposition(accepts).unwrap_or_else(|| {
            let topic = part.topic().clone();
            self.routes.retain(|(other, _), _| *other != topic);
            self.tables.push(Table { topic, columns: columns.clone(), schema }.into());
            self.tables.len() - 1
        });
        if self.routes.len() >= MAX_REMEMBERED {
            self.routes.clear();
        }
        self.routes.insert(key, (table, columns.clone()));
        table
    }

    /// Adds parts to their tables. Tombstones that have none wait, if they `may_wait`.
    fn append(&mut self, parts: Vec<Rows>, may_wait: bool) -> Result<(), Error> {
        let (values, mut tombstones): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.schema().has_values());
        let (mut by_table, topics_before) = (BTreeMap::<_, Vec<_>>::new(), self.latest.len());
        for part in values {
            let table = self.route(&part);
            self.latest.insert(part.topic().clone(), table);
            by_table.entry(table).or_default().push(part);
        }
        if self.latest.len() > topics_before || !may_wait {
            tombstones.append(&mut self.waiting);
            self.waiting_bytes = 0;
        }
        for part in tombstones {
            let table = match self.latest.get(part.topic()) {
                Some(&table) if self.tables[table].columns.accepts(part.schema()) => table,
                None if may_wait => {
                    self.waiting_bytes += part.batch().get_array_memory_size();
                    self.waiting.push(part);
                    continue;
                }
                _ => self.route(&part),
            };
            by_table.entry(table).or_default().push(part);
        }
        by_table.into_iter().try_for_each(|(number, parts)| {
            let table = &self.tables[number];
            self.set.write(number, table, Rows::merge(&table.columns, &parts).map_err(Error::failed)?.batch())
        })
    }

    fn is_due(&self) -> bool {
        let is_over = |since: Instant| since.elapsed() >= self.roll_age || self.set.is_full();
        self.since.is_none_or(|since| self.set.target().is_directory() && is_over(since))
    }

    fn finish_set(&mut self) -> Result<(), Error> {
        self.append(Vec::new(), false)?;
        self.set.finish()?;
        if self.tables.len() > MAX_REMEMBERED {
            (self.tables, self.routes, self.latest) = Default::default();
        }
        (self.since, self.pending_writes) = (None, 0);
        Ok(())
    }
}

impl Destination for Tables {
    type Prepared = PreparedRows;

    fn preparer(&self) -> Preparer<PreparedRows> {
        self.converter.preparer()
    }

    fn write(&mut self, batch: &Batch, prepared: &mut PreparedRows) -> Result<(), Error> {
        self.write_covering(batch, prepared, &Coverage::default())
    }

    fn write_covering(&mut self, batch: &Batch, prepared: &mut PreparedRows, coverage: &Coverage) -> Result<(), Error> {
        self.failure
            .clone()
            .map_or_else(|| self.take(batch, prepared, coverage), Err)
            .inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.failure.clone().map_or(Ok(()), Err)?;
        if flush == Flush::All || self.is_due() {
            self.finish_set().inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        Ok(Pending::writes(self.pending_writes))
    }

    fn held(&mut self, _: &[Arc<PartitionId>]) -> Result<OffsetSet, Error> {
        self.set.target_mut().held()
    }

    fn predates_offsets(&self) -> bool {
        self.set.target().predates_offsets()
    }

    fn close(&mut self) -> Result<(), Error> {
        if self.tables.is_empty() && !self.set.target().is_directory() {
            tracing::warn!("{} was not written, since it would have no rows", self.path.display());
        }
        self.set.target_mut().close()
    }
}
