//! What can stand between a source and its pipeline.

use schemaduct_sdk::{Batch, Error};

use crate::{ConfiguredConnector, ConnectorContext, Progress, Source};

/// Reads a source in the pipeline's stead. If the source wants acknowledgement, the Nth record must stand for its Nth.
pub trait Adapter: Send + 'static {
    /// Does what [`Source::read`] does, with what it reads from `source`.
    fn read(&mut self, source: &mut dyn Source, batch: &mut Batch, room: usize) -> Result<Progress, Error>;

    /// Hears what [`Source::acknowledge`] is told.
    fn acknowledged(&mut self, _records: u64) {}
}

struct Adapted<A> {
    source: Box<dyn Source>,
    adapter: A,
}

impl ConfiguredConnector<dyn Source> {
    /// The same source, with a new adapter in front of it each time that it is opened.
    #[must_use]
    pub fn adapted<A: Adapter>(self, adapter: impl Fn(&ConnectorContext<'_>) -> A + Send + Sync + 'static) -> Self {
        let open = self.open;
        let open = move |context: &ConnectorContext<'_>| {
            Ok(Box::new(Adapted { source: open(context)?, adapter: adapter(context) }) as Box<dyn Source>)
        };
        Self { open: Box::new(open), ..self }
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
