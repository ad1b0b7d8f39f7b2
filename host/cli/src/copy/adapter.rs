//! What stands between a source and its pipeline, and `--limit`, the simplest such thing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use schemaduct_pipeline::{ConfiguredConnector, Progress, Source};
use schemaduct_sdk::{Batch, Error};

/// Reads a source in the pipeline's stead. If the source wants acknowledgement, the Nth record must stand for its Nth.
pub(super) trait Adapter: Send + 'static {
    fn read(&mut self, source: &mut dyn Source, batch: &mut Batch, room: usize) -> Result<Progress, Error>;

    fn acknowledged(&mut self, _records: u64) {}
}

/// Ends a source after so many records. Those that it has read beyond them are never acknowledged.
pub(super) struct Limit {
    /// How many have yet to be delivered, which outlasts a restart of the pipeline.
    undelivered: Arc<AtomicU64>,
    allowed: u64,
    loaded: u64,
}

struct Adapted<A> {
    source: Box<dyn Source>,
    adapter: A,
}

/// Puts a new adapter in front of `source` each time that it is opened.
pub(super) fn adapt<A: Adapter>(
    source: ConfiguredConnector<dyn Source>,
    adapter: impl Fn() -> A + Send + Sync + 'static,
) -> ConfiguredConnector<dyn Source> {
    source.wrapped(move |source| Box::new(Adapted { source, adapter: adapter() }))
}

impl Limit {
    pub(super) fn new(records: u64) -> Self {
        Self { undelivered: Arc::new(records.into()), allowed: records, loaded: 0 }
    }

    pub(super) fn resumed(&self) -> Self {
        Self {
            undelivered: Arc::clone(&self.undelivered),
            allowed: self.undelivered.load(Ordering::Relaxed),
            loaded: 0,
        }
    }
}

impl Adapter for Limit {
    fn read(&mut self, source: &mut dyn Source, batch: &mut Batch, room: usize) -> Result<Progress, Error> {
        let progress = source.read(batch, room);
        batch.truncate((self.allowed - self.loaded).try_into().unwrap_or(usize::MAX));
        self.loaded += batch.rows().len() as u64;
        // A fault lies behind the records that were loaded, and so is beyond the limit too.
        if self.loaded == self.allowed { Ok(Progress::Ended) } else { progress }
    }

    fn acknowledged(&mut self, records: u64) {
        self.undelivered.store(self.allowed - records, Ordering::Relaxed);
    }
}

impl<A: Adapter> Source for Adapted<A> {
    fn read(&mut self, batch: &mut Batch, room: usize) -> Result<Progress, Error> {
        self.adapter.read(&mut *self.source, batch, room)
    }

    fn holds_records(&self) -> bool {
        self.source.holds_records()
    }

    fn unit(&self) -> &'static str {
        self.source.unit()
    }

    fn wants_acknowledgement(&self) -> bool {
        self.source.wants_acknowledgement()
    }

    fn is_awaited(&self) -> bool {
        self.source.is_awaited()
    }

    fn can_refuse(&self) -> bool {
        self.source.can_refuse()
    }

    fn refuse(&mut self, record: u64, reason: &str) {
        self.source.refuse(record, reason);
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        self.adapter.acknowledged(records);
        self.source.acknowledge(records)
    }

    fn close(&mut self) -> Result<(), Error> {
        self.source.close()
    }
}
