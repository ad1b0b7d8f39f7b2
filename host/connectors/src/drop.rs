//! `drop`, which writes nothing.

use schemaduct_pipeline::{Connector, ConnectorContext, Destination, Formatter};
use schemaduct_sdk::{Batch, Error, Rendered, Usage, settings};

settings! {
    /// The destination `drop`, which has no settings.
    #[derive(Clone, Debug)]
    pub struct DropDestination {}
}

#[derive(Default)]
struct Dropper {
    writes: u64,
}

impl Connector for DropDestination {
    type Open = dyn Destination;

    const NAME: &str = "drop";
    const SUMMARY: &str = "Takes every record, and keeps none.";

    fn usage(&self) -> Usage {
        Usage::NONE
    }

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<dyn Destination>, Error> {
        Ok(Box::new(Dropper::default()))
    }
}

impl Destination for Dropper {
    fn formatter(&self) -> Box<dyn Formatter> {
        Box::new(Self::default())
    }

    fn write(&mut self, _: &Batch, _: &Rendered) -> Result<(), Error> {
        self.writes += 1;
        Ok(())
    }

    fn durable_writes(&mut self, _: bool) -> Result<u64, Error> {
        Ok(self.writes)
    }
}

impl Formatter for Dropper {
    fn format(&mut self, batch: &mut Batch, rendered: &mut Rendered) -> Result<(), Error> {
        batch.render(rendered, |_, _| Ok(()))
    }
}
