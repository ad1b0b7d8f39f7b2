//! What can stand between a source and its pipeline.

use schemaduct_sdk::{Batch, Error};

use crate::{AckMode, AskHeld, ConfiguredConnector, ConnectorContext, Coverage, Progress, RecordSource};

/// Reads a source in the pipeline's stead. If the source wants acknowledgement, the Nth record must stand for its Nth.
pub trait Adapter: Send + 'static {
    /// Does what [`RecordSource::read`] does, with what it reads from `source`.
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error>;

    /// The offsets of what it has just loaded. Those of records that it has cut off the batch's end are ignored.
    fn coverage(&mut self, source: &mut dyn RecordSource) -> Coverage {
        source.coverage()
    }

    /// Hears what [`RecordSource::acknowledge`] is told.
    fn acknowledged(&mut self, _records: u64) {}
}

struct Adapted<A> {
    source: Box<dyn RecordSource>,
    adapter: A,
}

impl ConfiguredConnector<dyn RecordSource> {
    /// The same source, with a new adapter in front of it each time that it is opened.
    #[must_use]
    pub fn adapted<A: Adapter>(self, adapter: impl Fn(&ConnectorContext<'_>) -> A + Send + Sync + 'static) -> Self {
        let open = self.open;
        let open = move |context: &ConnectorContext<'_>| {
            Ok(Box::new(Adapted { source: open(context)?, adapter: adapter(context) }) as Box<dyn RecordSource>)
        };
        Self { open: Box::new(open), ..self }
    }
}

impl<A: Adapter> RecordSource for Adapted<A> {
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        self.adapter.read(&mut *self.source, batch, budget)
    }

    fn resume(&mut self, ask: &mut AskHeld<'_>) -> Result<(), Error> {
        self.source.resume(ask)
    }

    fn coverage(&mut self) -> Coverage {
        self.adapter.coverage(&mut *self.source)
    }

    fn stop(&mut self) -> Progress {
        self.source.stop()
    }

    fn unit(&self) -> &'static str {
        self.source.unit()
    }

    fn ack_mode(&self) -> AckMode {
        self.source.ack_mode()
    }

    fn nack(&mut self, record: u64, reason: &str) {
        self.source.nack(record, reason);
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        self.adapter.acknowledged(records);
        self.source.acknowledge(records)
    }

    fn close(&mut self) -> Result<(), Error> {
        self.source.close()
    }
}
