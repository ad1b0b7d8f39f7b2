//! The trait that every processor implements.

use crate::{Batch, Context, Error, Record, Settings, Status, Usage};

/// A step that changes records.
///
/// It is opened once and then cloned for each worker thread, so a clone should share what is dear to make.
pub trait Processor: Clone + Send + 'static {
    /// What a pipeline file can say about the processor.
    type Settings: Settings;

    /// The plugin's name in pipeline files, such as `avro.decode`.
    const NAME: &'static str;
    /// One sentence on what it does.
    const SUMMARY: &'static str;
    /// The rest of its reference page.
    const DESCRIPTION: &'static str = "";
    /// The plugin's version, without a leading `v`.
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    /// Who made it.
    const AUTHOR: &'static str = "";

    /// What it needs of a record's data and leaves there. Saying less than the default lets decoders skip the tree, or
    /// the fields that no step reads.
    fn usage(_settings: &Self::Settings) -> Usage {
        Usage::TREES
    }

    /// Whether its results depend on the order of records. If so, one instance gets every batch, in order.
    fn is_ordered(_settings: &Self::Settings) -> bool {
        false
    }

    /// Does the I/O that the processor needs before its first record.
    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error>;

    /// Handles the live rows of `batch`. A bad record fails its row; an error is for faults that are not a record's.
    fn process(&mut self, batch: &mut Batch) -> Result<(), Error>;

    /// Handles one owned record, and returns what becomes of it: nothing if it is filtered, an error if it fails.
    fn process_record(&mut self, record: Record) -> Result<Vec<Record>, Error> {
        let mut batch = Batch::from_iter([record]);
        self.process(&mut batch)?;
        let results = batch.rows().filter_map(|row| match row.status() {
            Status::Live => Some(Ok(row.to_record())),
            Status::Filtered => None,
            Status::Failed(failure) => Some(Err(Error::failed(&failure.message))),
        });
        results.collect()
    }
}
