//! The destination's ordered part: which table each row goes to, and when the files are finished.
//!
//! Each topic has a table for each set of columns, with a file of its own. All files are finished together, as a set,
//! so that whatever was written before is then durable.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use schemaduct_arrow::table::{Rows, TableSchema, Topic};
use schemaduct_pipeline::{Coverage, Destination, Flush, OffsetSet, PartitionId, Pending, Preparer};
use schemaduct_sdk::{Batch, Error};

use super::files::{Unfinished, Writers};
use super::metadata::RowSchema;
use super::prepare::{Converter, PreparedRows};
use super::target::Target;
use super::{ArrowDestination, batch_bytes};

/// A set is finished once it has more files than this. Reading it opens them all.
const MAX_OPEN_FILES: usize = 256;
/// The bound on the tables and routes that are remembered once their files are finished.
const MAX_REMEMBERED: usize = 4096;
/// How much memory the tombstones may take that wait for a record of their topic with a schema.
const MAX_WAITING_BYTES: usize = 8 << 20;

pub(super) struct Tables {
    settings: ArrowDestination,
    converter: Converter,
    writers: Writers,
    target: Target,
    /// The oldest first.
    tables: Vec<Table>,
    /// The positions of those with a file, in the order in which they got it.
    open: Vec<usize>,
    /// The table for the rows of a topic and a schema. An entry keeps alive the schema whose address is in its key.
    routes: HashMap<(Topic, usize), (usize, Arc<TableSchema>)>,
    /// The table of each topic's last value. A tombstone names no schema, so it goes there too.
    latest: HashMap<Topic, usize>,
    /// The tombstones of topics that have had no value yet.
    waiting: Vec<Rows>,
    waiting_bytes: usize,
    /// The sequence number of the next batch's first row.
    sequence: i64,
    /// When the first row came that is in no finished file.
    since: Option<Instant>,
    pending_writes: usize,
    /// Why a write failed. Its rows may be in some files and not in others, so none is finished after that.
    failure: Option<Error>,
}

struct Table {
    topic: Topic,
    columns: Arc<TableSchema>,
    schema: Arc<RowSchema>,
    file: Option<Unfinished>,
}

impl Tables {
    pub(super) fn new(settings: ArrowDestination, converter: Converter, writers: Writers, target: Target) -> Self {
        Self {
            settings,
            converter,
            writers,
            target,
            tables: Vec::new(),
            open: Vec::new(),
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
        if self.open.len() > MAX_OPEN_FILES {
            self.finish_set()?;
        }
        self.pending_writes += 1;
        self.target.cover(coverage);
        if !parts.is_empty() || self.target.has_uncommitted_offsets() {
            self.since.get_or_insert_with(Instant::now);
        }
        let may_wait = self.waiting_bytes < MAX_WAITING_BYTES && self.waiting.len() < MAX_OPEN_FILES;
        self.append(parts, may_wait)?;
        self.bound_memory()
    }

    /// The newest table of the part's topic in which its rows mean the same, or else a new one.
    fn route(&mut self, part: &Rows) -> usize {
        let columns = part.schema();
        let key = (part.topic().clone(), Arc::as_ptr(columns).addr());
        if let Some(&(table, _)) = self.routes.get(&key) {
            return table;
        }
        let schema = RowSchema::of(columns);
        let accepts = |table: &Table| {
            table.topic == *part.topic() && table.schema.covers(&schema) && table.columns.accepts(columns)
        };
        let table = self.tables.iter().rposition(accepts).unwrap_or_else(|| {
            let (topic, schema) = (part.topic().clone(), schema.into());
            self.routes.retain(|(other, _), _| *other != topic);
            self.tables.push(Table { topic, columns: columns.clone(), schema, file: None });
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
        let (mut by_table, tables_before) = (BTreeMap::<_, Vec<_>>::new(), self.tables.len());
        for part in values {
            let table = self.route(&part);
            self.latest.insert(part.topic().clone(), table);
            by_table.entry(table).or_default().push(part);
        }
        if self.tables.len() > tables_before || !may_wait {
            tombstones.append(&mut self.waiting);
            self.waiting_bytes = 0;
        }
        for part in tombstones {
            let table =
                match self.latest.get(part.topic()).filter(|&&table| self.tables[table].columns.accepts(part.schema()))
                {
                    Some(&table) => table,
                    None if may_wait && !self.latest.contains_key(part.topic()) => {
                        self.waiting_bytes += batch_bytes(part.batch());
                        self.waiting.push(part);
                        continue;
                    }
                    None => self.route(&part),
                };
            by_table.entry(table).or_default().push(part);
        }
        by_table.into_iter().try_for_each(|(position, parts)| {
            let Table { columns, schema, file, .. } = &mut self.tables[position];
            let rows = Rows::merge(columns, &parts).map_err(Error::failed)?;
            let file = match file {
                Some(file) => file,
                none => {
                    let file = none.insert(self.writers.begin(&mut self.target, columns.arrow_schema(), schema)?);
                    self.open.push(position);
                    file
                }
            };
            file.write(rows.batch())
        })
    }

    /// Ends the largest row groups, until those that are left fit their memory.
    fn bound_memory(&mut self) -> Result<(), Error> {
        while self.files().map(Unfinished::memory).sum::<usize>() >= self.settings.row_group_size.0.max(1) {
            let largest =
                self.open.iter().max_by_key(|&&table| self.tables[table].file.as_ref().map(Unfinished::memory));
            let Some(file) = largest.and_then(|&table| self.tables[table].file.as_mut()) else { break };
            file.end_row_group()?;
        }
        Ok(())
    }

    fn files(&self) -> impl Iterator<Item = &Unfinished> {
        self.open.iter().filter_map(|&table| self.tables[table].file.as_ref())
    }

    fn is_due(&self) -> bool {
        let ArrowDestination { roll_size, roll_age, .. } = self.settings;
        let is_full = || self.files().any(|file| file.size() >= roll_size.0);
        self.since.is_none_or(|since| self.target.is_directory() && (since.elapsed() >= roll_age || is_full()))
    }

    fn finish_set(&mut self) -> Result<(), Error> {
        self.append(Vec::new(), false)?;
        let files = self.open.drain(..).filter_map(|table| self.tables[table].file.take());
        self.target.commit(files.map(Unfinished::complete).collect::<Result<_, _>>()?)?;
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
        self.target.held()
    }

    fn predates_offsets(&self) -> bool {
        self.target.predates_offsets()
    }

    fn close(&mut self) -> Result<(), Error> {
        if self.tables.is_empty() && !self.target.is_directory() {
            tracing::warn!("{} was not written, since it would have no rows", self.settings.path.display());
        }
        self.target.close()
    }
}
