//! `mode: upsert`, which keeps a row for each key, in any number of tables.
//!
//! Workers [prepare] each record as a [change] for its table, which they create or widen through the shared [tables].
//! One thread [folds](fold) the changes by key, and [commits](commit) them together with their offsets.
//!
//! Only the changes of one key arrive in order. What it takes to be right in spite of that is kept in a schema of our
//! own, the [state]: a [journal] for truncates, and the values that [move](moves) with a change of key.

mod apply;
mod change;
mod commit;
mod fold;
mod journal;
mod moves;
mod offsets;
mod plan;
mod prepare;
mod staging;
mod state;
mod tables;
mod transaction;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use schemaduct_pipeline::{Coverage, Destination, Flush, OffsetSet, PartitionId, Pending, Preparer};
use schemaduct_sdk::{Batch, Error, Usage};

use self::change::{Changes, Write};
use self::commit::Committer;
use self::prepare::Worker;
use self::tables::Tables;
use super::link::Link;
use super::{PostgresDestination, TableName};
use crate::outbox::{self, Outbox};

pub(super) struct Writer {
    tables: Arc<Tables>,
    outbox: Outbox<Write>,
    committer: Option<JoinHandle<()>>,
}

pub(super) fn usage(settings: &PostgresDestination) -> Usage {
    let usage = Usage::TREES.ignores_metadata();
    match &settings.table {
        Some(TableName::Template { schema, name, .. }) => {
            schema.iter().chain([name]).fold(usage, |usage, template| template.usage(usage))
        }
        _ => usage,
    }
}

impl Writer {
    pub(super) fn open(settings: &PostgresDestination, id: &str) -> Result<Self, Error> {
        let tables = Arc::new(Tables::open(settings, id)?);
        let (runtime, link, ()) = Link::open(settings, id, async |_| Ok(()))?;
        let (outbox, outgoing) = outbox::new();
        let committer = Committer::new(link, outgoing, tables.scope.clone());
        let committer = thread::Builder::new().spawn(move || runtime.block_on(committer.run()));
        Ok(Self { tables, outbox, committer: Some(committer.map_err(Error::failed)?) })
    }
}

impl Destination for Writer {
    type Prepared = Changes;

    fn preparer(&self) -> Preparer<Changes> {
        let mut worker = Worker::new(Arc::clone(&self.tables));
        Box::new(move |batch, changes| worker.prepare(batch, changes))
    }

    fn write(&mut self, batch: &Batch, changes: &mut Changes) -> Result<(), Error> {
        self.write_covering(batch, changes, &Coverage::default())
    }

    fn write_covering(&mut self, _: &Batch, changes: &mut Changes, coverage: &Coverage) -> Result<(), Error> {
        let write = Write::new(changes, coverage);
        let size = write.size();
        self.outbox.push_owned(write, size)
    }

    fn held(&mut self, _: &[Arc<PartitionId>]) -> Result<OffsetSet, Error> {
        self.tables.held()
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.outbox.flush(flush)
    }

    fn may_refuse(&self) -> bool {
        true
    }

    fn close(&mut self) -> Result<(), Error> {
        self.outbox.close();
        _ = self.committer.take().map(JoinHandle::join);
        Ok(())
    }
}
