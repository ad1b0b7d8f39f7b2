//! `--limit`

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use schemaduct_pipeline::{Adapter, Progress, RecordSource, Step};
use schemaduct_registry_client::Cancel;
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Error, Status, Usage};

use super::steps::step;

/// Ends a source after so many records. Those that it has read beyond them are never acknowledged.
pub(super) struct Limit {
    /// How many have yet to be delivered, which outlasts a restart of the pipeline.
    undelivered: Arc<AtomicU64>,
    allowed: u64,
    loaded: u64,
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
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let progress = source.read(batch, budget);
        batch.truncate((self.allowed - self.loaded).try_into().unwrap_or(usize::MAX));
        self.loaded += batch.rows().len() as u64;
        // A fault lies behind the records that were loaded, and so is beyond the limit too.
        if self.loaded == self.allowed { Ok(Progress::Ended) } else { progress }
    }

    fn acknowledged(&mut self, records: u64) {
        self.undelivered.store(self.allowed - records, Ordering::Relaxed);
    }
}

/// The limit behind a filter: a step that lets so many records pass, cuts off all behind them, and stops the source.
///
/// What it cuts off is in no destination's offsets, but may be acknowledged, so it must not follow a source that passes
/// that on. If the pipeline `is_strict`, failed records do not count.
pub(super) fn of_matches(mut left: u64, is_strict: bool, stop: Cancel) -> Step {
    let mut configured = ConfiguredProcessor::from_fn(Usage::NONE, move |batch| {
        let kept = batch.rows().take_while(|row| {
            let is_kept = left > 0;
            left -= u64::from(is_kept && row.status() == Status::Live && !(is_strict && row.failure().is_some()));
            is_kept
        });
        batch.truncate(kept.count());
        if left == 0 {
            stop.cancel();
        }
        Ok(())
    });
    configured.is_ordered = true;
    step("", configured)
}
