//! What a destination implements.

use std::any::Any;
use std::sync::Arc;

use schemaduct_sdk::{Batch, Error, Rendered};

use crate::{Coverage, OffsetSet, PartitionId};

/// Where records go. Workers prepare several batches at once, and it then gets them one at a time, in order.
pub trait Destination: Send + 'static {
    /// What a batch is turned into: [`Rendered`] for bytes, `()` for nothing, or a type of the destination's own.
    type Prepared: Prepared + Default;

    /// A preparer for one worker.
    fn preparer(&self) -> Preparer<Self::Prepared>;

    /// Writes or queues the live rows of `batch`, of which there may be none. It waits while its queue is full.
    ///
    /// What it leaves in `prepared` is reused for a later batch. A [cancelled](Error::cancelled) error says that the
    /// reader has gone away, and ends the pipeline quietly.
    fn write(&mut self, batch: &Batch, prepared: &mut Self::Prepared) -> Result<(), Error>;

    /// What the pipeline calls instead of [`write`](Self::write). It is for a destination that
    /// [holds offsets](crate::Connector::holds_offsets), and gives it none that it holds, nor their rows.
    ///
    /// The write is durable once its rows and its `coverage` are, and the two must become so in one commit. A batch
    /// without rows may cover offsets too. A commit that finds any of them stored must drop all that is not durable,
    /// and fail with a [conflict](Error::conflict). No flush follows that.
    fn write_covering(
        &mut self,
        batch: &Batch,
        prepared: &mut Self::Prepared,
        _coverage: &Coverage,
    ) -> Result<(), Error> {
        self.write(batch, prepared)
    }

    /// The offsets that any writer has committed by now, at least those of `partitions`. It follows a [`Flush::All`]
    /// whenever a source gets partitions.
    fn held(&mut self, _partitions: &[Arc<PartitionId>]) -> Result<OffsetSet, Error> {
        Ok(OffsetSet::default())
    }

    /// Whether it has rows from before it held offsets. Only the source's consumer group knows how far those go.
    fn predates_offsets(&self) -> bool {
        false
    }

    /// Says which writes would not yet survive a crash.
    ///
    /// It is called after each batch, now and then while there is none, and with [`Flush::All`] before the end. After
    /// an error it is never called again, since a sync that succeeds says nothing of what an earlier one has lost.
    fn flush(&mut self, flush: Flush) -> Result<Pending, Error>;

    /// Whether a flush may give a [`Refusal`]. If so, the pipeline remembers each record until its write is durable.
    fn may_refuse(&self) -> bool {
        false
    }

    /// Comes before [`close`](Self::close) if the run has failed, for an output that can tell its reader so.
    fn mark_incomplete(&mut self) {}

    /// Lets go of its files or its server. It writes nothing that the last flush has left unwritten.
    fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// The destination as [`Connector::open`](crate::Connector::open) returns it.
    fn erase(self) -> Box<AnyDestination>
    where
        Self: Sized,
    {
        Box::new(Erased(self))
    }
}

/// The part of a destination's work that runs on a worker. It overwrites what an earlier batch has left in the
/// prepared value, and fails the rows that cannot be written, usually through [`Batch::render`].
///
/// One that would make too much of a batch can first [postpone](schemaduct_sdk::host::HostBatch::postpone_after) some
/// rows.
pub type Preparer<P> = Box<dyn FnMut(&mut Batch, &mut P) -> Result<(), Error> + Send>;

/// A batch in the form that a destination writes.
pub trait Prepared: Any + Send {
    /// Keeps only what came of the batch's first `rows` rows, live or not. The pipeline stops at the next one.
    fn truncate(&mut self, rows: usize);

    /// How many bytes it has to write.
    fn size(&self) -> usize;

    /// How many bytes of memory it holds, in use or not.
    fn capacity(&self) -> usize;
}

/// How much a flush must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// Only what has become due by the destination's own rules, such as a sync each second.
    Due,
    /// Wait until every write is durable, or a row is refused.
    All,
}

/// What a flush has left undone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    /// How many of the latest writes are not durable yet.
    pub writes: usize,
    /// The row at which the destination has paused.
    pub refusal: Option<Refusal>,
}

/// A row that was refused after it was written, for what it holds. An outage or a wrong setup is an [`Error`] instead.
///
/// Every row before it is durable, or was refused earlier. The destination pauses there, as far as its server allows.
/// If the pipeline tolerates the failure it flushes again at once, and the destination goes on with the next row.
/// If not, the destination is closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// How many live rows were written before it, since the destination was opened.
    pub row: u64,
    /// What the server said.
    pub reason: String,
}

/// A [`Destination`] of any type.
pub type AnyDestination = dyn Destination<Prepared = AnyPrepared>;

/// What an [`AnyDestination`] has prepared.
#[derive(Default)]
pub struct AnyPrepared(Option<Box<dyn Prepared>>);

struct Erased<D>(D);

impl Pending {
    /// Every write is durable.
    pub const NONE: Self = Self::writes(0);

    /// The latest `writes` are not durable yet.
    pub const fn writes(writes: usize) -> Self {
        Self { writes, refusal: None }
    }
}

impl<D: Destination> Destination for Erased<D> {
    type Prepared = AnyPrepared;

    fn preparer(&self) -> Preparer<AnyPrepared> {
        let mut prepare = self.0.preparer();
        Box::new(move |batch, prepared| prepare(batch, prepared.downcast()))
    }

    fn write(&mut self, batch: &Batch, prepared: &mut AnyPrepared) -> Result<(), Error> {
        self.0.write(batch, prepared.downcast())
    }

    fn write_covering(&mut self, batch: &Batch, prepared: &mut AnyPrepared, coverage: &Coverage) -> Result<(), Error> {
        self.0.write_covering(batch, prepared.downcast(), coverage)
    }

    fn held(&mut self, partitions: &[Arc<PartitionId>]) -> Result<OffsetSet, Error> {
        self.0.held(partitions)
    }

    fn predates_offsets(&self) -> bool {
        self.0.predates_offsets()
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.0.flush(flush)
    }

    fn may_refuse(&self) -> bool {
        self.0.may_refuse()
    }

    fn mark_incomplete(&mut self) {
        self.0.mark_incomplete();
    }

    fn close(&mut self) -> Result<(), Error> {
        self.0.close()
    }
}

impl AnyPrepared {
    fn downcast<P: Prepared + Default>(&mut self) -> &mut P {
        let prepared: &mut dyn Any = &mut **self.0.get_or_insert_with(|| Box::new(P::default()));
        prepared.downcast_mut().expect("a prepared value is used with one destination only")
    }
}

impl Prepared for AnyPrepared {
    fn truncate(&mut self, rows: usize) {
        self.0.iter_mut().for_each(|prepared| prepared.truncate(rows));
    }

    fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |prepared| prepared.size())
    }

    fn capacity(&self) -> usize {
        self.0.as_ref().map_or(0, |prepared| prepared.capacity())
    }
}

impl Prepared for Rendered {
    fn truncate(&mut self, rows: usize) {
        Rendered::truncate(self, rows);
    }

    fn size(&self) -> usize {
        self.bytes().len()
    }

    fn capacity(&self) -> usize {
        Rendered::capacity(self)
    }
}

impl Prepared for () {
    fn truncate(&mut self, _: usize) {}

    fn size(&self) -> usize {
        0
    }

    fn capacity(&self) -> usize {
        0
    }
}
