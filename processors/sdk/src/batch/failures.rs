//! Lets steps and destinations handle failed rows, which are otherwise passed over.

use super::Batch;
use super::host::HostBatch;
use super::store::State;
use crate::Error;

impl Batch {
    /// Runs `work` with the failed rows alone, whose [failures](super::Row::failure) it can read. Afterwards they are live,
    /// unless it has failed them anew.
    pub(crate) fn catch(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        if !self.has_failures() {
            return Ok(());
        }
        let postponed = self.postponed.len();
        self.tolerate_failures();
        let outcome = self.only_where(|row| Ok(row.failure().is_some()), work);
        self.settle(postponed, |_| State::Live);
        // A row that is postponed from here on would not be known as one that an outer catch has yet to finish.
        self.step.budget = None;
        outcome
    }

    /// Runs `work` with the failed rows among the live ones. Those that it does not filter are still failed afterwards.
    pub(crate) fn including_failed(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        if !self.has_failures() {
            return work(self);
        }
        let postponed = self.postponed.len();
        self.tolerate_failures();
        let outcome = work(self);
        self.settle(postponed, State::Failed);
        outcome
    }

    /// Gives the flagged rows their state. Those in parts that were postponed since have not been handled yet.
    pub(super) fn settle(&mut self, postponed: usize, handled: fn(u32) -> State) {
        let unhandled = self.postponed.iter_mut().skip(postponed).flat_map(|rows| &mut rows.entries);
        let rows = self.entries.iter_mut().map(|entry| (entry, handled));
        for (entry, state) in rows.chain(unhandled.map(|entry| (entry, State::Failed as fn(u32) -> State))) {
            if let State::Flagged(failure) = entry.state {
                entry.state = state(failure);
            }
        }
    }
}
