//! Runs a step on some of the rows.

use std::mem::replace;

use super::store::{State, narrow};
use super::{Batch, Row};
use crate::{Error, RowError};

impl Batch {
    /// Runs `work` with only those live rows for which `test` says yes. The others look filtered to it, and are as they
    /// were afterwards.
    pub fn only_where(
        &mut self,
        test: impl FnMut(Row<'_>) -> Result<bool, RowError>,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.hiding(|batch, _| batch.hide_unless(test).and_then(|()| work(batch)))
    }

    /// Like [`Self::only_where`], and then runs `otherwise` with the live rows for which `test` said no.
    pub fn either(
        &mut self,
        test: impl FnMut(Row<'_>) -> Result<bool, RowError>,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
        otherwise: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.hiding(|batch, first| {
            batch.hide_unless(test).and_then(|()| work(batch))?;
            for index in 0..batch.entries.len() {
                match batch.entries[index].state {
                    State::Skipped(at) if (at as usize) < first => {}
                    State::Skipped(at) if matches!(batch.hidden[at as usize], State::Failed(_)) => {}
                    State::Skipped(at) => batch.entries[index].state = batch.hidden[at as usize],
                    _ => batch.hide(index),
                }
            }
            otherwise(batch)
        })
    }

    /// Runs `work`, and brings back the rows that it has hidden. It is told where their states begin in `hidden`.
    fn hiding(&mut self, work: impl FnOnce(&mut Self, usize) -> Result<(), Error>) -> Result<(), Error> {
        let (first, postponed) = (self.hidden.len(), self.postponed.len());
        let outcome = work(self, first);
        let postponed = self.postponed.iter_mut().skip(postponed).flat_map(|rows| &mut rows.entries);
        for entry in self.entries.iter_mut().chain(postponed) {
            if let State::Skipped(at) = entry.state
                && at as usize >= first
            {
                entry.state = self.hidden[at as usize];
            }
        }
        self.hidden.truncate(first);
        outcome
    }

    /// Failed rows are hidden too, so that a `catch` under the condition does not take them.
    fn hide_unless(&mut self, mut test: impl FnMut(Row<'_>) -> Result<bool, RowError>) -> Result<(), Error> {
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            match entry.is_live().then(|| test(self.row(entry))) {
                Some(Ok(true)) => continue,
                None if !matches!(entry.state, State::Failed(_)) => continue,
                Some(Err(error)) => self.entries[index].state = self.store.fail(self.step.number, error)?,
                _ => {}
            }
            self.hide(index);
        }
        Ok(())
    }

    fn hide(&mut self, index: usize) {
        let skipped = State::Skipped(narrow(self.hidden.len()));
        self.hidden.push(replace(&mut self.entries[index].state, skipped));
    }
}
