//! Refuses a binary file that is read as lines. It would fall into pieces, each of which would be shown as a bad message.

use schemaduct_pipeline::{Adapter, Progress, RecordSource};
use schemaduct_sdk::{Batch, Data, Error, Part};

/// Looks at the first line only. A zero in a later one is that line's own fault.
#[derive(Default)]
pub(super) struct FramingCheck {
    has_looked: bool,
}

impl Adapter for FramingCheck {
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let progress = source.read(batch, budget);
        let first = batch.rows().next().filter(|_| !std::mem::replace(&mut self.has_looked, true));
        if first.is_some_and(|row| matches!(row.data(Part::After), Data::Raw(line) if line.contains(&0))) {
            batch.clear();
            return Err(Error::failed(
                "the file is binary, and so needs a `framing`: for the output of `encode`, add \
                 `?framing=length-prefixed` to its name",
            ));
        }
        progress
    }
}
