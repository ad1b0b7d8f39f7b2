//! One output of a fallback, and the records that it passes on to the next.

use std::collections::VecDeque;

use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, Error, ErrorKind, Instance, Needs, Output, Part, Row, Status};

use super::FallbackOutput;
use crate::runtime::MAX_RETAINED_BYTES;
use crate::{AnyDestination, AnyPrepared, ConnectorContext, Flush, Pending, Preparer, Refusal};

/// The metadata entry that tells an output why the one before it did not take a record.
const REASON: &str = "fallback_error";

pub(super) struct Tier {
    label: String,
    rejects_errored: bool,
    steps: Vec<Box<dyn Instance>>,
    /// Absent if it could not be opened.
    open: Option<(Box<AnyDestination>, Preparer<AnyPrepared>)>,
    /// Once a write has failed it gets no more, since what is appended to half a message could not be read.
    breakdown: Option<Error>,
    batch: Batch,
    prepared: AnyPrepared,
    /// The groups of offers that are not all durable, and how many writes they come to.
    pending: VecDeque<Written>,
    pending_writes: usize,
    /// How many live rows it has written.
    rows: u64,
    /// How many records it has taken that another has passed on.
    rescued: usize,
}

/// Records that no output has taken yet.
#[derive(Default)]
pub(super) struct Offers {
    batch: Batch,
    /// In step with the rows.
    offers: Vec<Offer>,
}

#[derive(Clone)]
pub(super) struct Offer {
    /// How many live rows the fallback was given before it.
    pub(super) row: u64,
    /// Why the previous output did not take it.
    pub(super) reason: Option<Box<str>>,
}

/// Offers that were written together.
#[derive(Default)]
struct Written {
    /// The lowest [`Offer::row`] in it or in any later one.
    oldest: u64,
    writes: usize,
    /// How many live rows the output had written before.
    first_row: u64,
    /// The rest is filled only for an output that may refuse rows. This has the origin of each live row.
    origins: Vec<usize>,
    /// By origin: the record as it was offered, and its [`Offer::row`] unless it has been passed on.
    records: Batch,
    rows: Vec<Option<u64>>,
}

impl Tier {
    pub(super) fn open(output: &FallbackOutput, is_last: bool, context: &ConnectorContext<'_>) -> Result<Self, Error> {
        let mut needs = output.destination.configured.usage.needs(Needs::NOTHING);
        let mut steps = Vec::new();
        for step in output.steps.iter().rev() {
            let instance = step.configured.open(&context.plugin.with_needs(needs.clone()));
            steps.insert(0, instance.map_err(|error| error.at(step.label("processor")))?);
            needs = step.configured.usage.needs(needs);
        }
        let mut tier = Self {
            label: output.destination.label("output"),
            rejects_errored: output.rejects_errored,
            steps,
            open: None,
            breakdown: None,
            batch: Batch::default(),
            prepared: AnyPrepared::default(),
            pending: VecDeque::new(),
            pending_writes: 0,
            rows: 0,
            rescued: 0,
        };
        match (output.destination.configured.open)(context) {
            Ok(destination) => {
                let preparer = destination.preparer();
                tier.open = Some((destination, preparer));
            }
            Err(error) if is_last || error.kind() == ErrorKind::Config => return Err(error.at(&tier.label)),
            Err(error) => tier.break_down(error),
        }
        Ok(tier)
    }

    pub(super) fn may_refuse(&self) -> bool {
        self.open.as_ref().is_some_and(|(destination, _)| destination.may_refuse())
    }

    pub(super) fn is_broken(&self) -> bool {
        self.breakdown.is_some()
    }

    /// The lowest [`Offer::row`] that it has taken and not made durable.
    pub(super) fn oldest_pending(&self) -> Option<u64> {
        self.pending.front().map(|written| written.oldest)
    }

    /// Writes what it can of `offers`, and gives back the others in their order.
    pub(super) fn offer(&mut self, offers: &[(Row<'_>, Offer)]) -> Result<Offers, Error> {
        let rejection = |row: Row<'_>| Some(row.failure().filter(|_| self.rejects_errored)?.message.clone());
        let mut reasons: Vec<_> = offers.iter().map(|(row, _)| rejection(*row)).collect();
        let (accepted, mut failures): (Vec<_>, Vec<_>) =
            offers.iter().zip(&mut reasons).filter(|(_, reason)| reason.is_none()).unzip();
        match self.write(&accepted, &mut failures) {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => self.break_down(error),
            Ok(()) => {}
        }
        if let Some(error) = &self.breakdown {
            failures.into_iter().for_each(|failure| *failure = Some(error.to_string().into()));
        }

        let mut passed_on = Offers::default();
        for ((row, offer), reason) in offers.iter().zip(reasons) {
            match (reason, &offer.reason) {
                (Some(reason), _) => passed_on.push(*row, offer.row, reason),
                (None, Some(earlier)) => self.count_rescue(earlier),
                (None, None) => {}
            }
        }
        Ok(passed_on)
    }

    /// Flushes the output, and adds the records that it refuses to `passed_on`.
    pub(super) fn flush(&mut self, flush: Flush, passed_on: &mut Offers) -> Result<(), Error> {
        let is_needed = self.breakdown.is_none() || !self.pending.is_empty();
        let Some((destination, _)) = self.open.as_mut().filter(|_| is_needed) else { return Ok(()) };
        let retained = self.pending.iter().take_while(|_| destination.may_refuse()).map(Written::memory);
        let flush = if retained.sum::<usize>() > MAX_RETAINED_BYTES { Flush::All } else { flush };
        let writes = loop {
            match destination.flush(flush).map_err(|error| error.at(&self.label))? {
                Pending { writes, refusal: None } => break writes,
                Pending { refusal: Some(Refusal { row, reason }), .. } => {
                    let refused = self.pending.iter_mut().find_map(|written| written.take(row));
                    if let Some((record, row)) = refused {
                        passed_on.push(record, row, reason.into());
                    }
                }
            }
        };
        while let Some(written) = self.pending.pop_front_if(|next| self.pending_writes - next.writes >= writes) {
            self.pending_writes -= written.writes;
        }
        Ok(())
    }

    pub(super) fn mark_incomplete(&mut self) {
        if let Some((destination, _)) = &mut self.open {
            destination.mark_incomplete();
        }
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        if self.rescued > 0 {
            tracing::warn!("records that fell back to {}: {}", self.label, self.rescued);
        }
        self.open.as_mut().map_or(Ok(()), |(destination, _)| destination.close()).map_err(|error| error.at(&self.label))
    }

    /// Runs the steps and writes the records. `failures` is in step with `offers`, and gets the reason of each that
    /// fails.
    fn write(&mut self, offers: &[&(Row<'_>, Offer)], failures: &mut [&mut Option<Box<str>>]) -> Result<(), Error> {
        let Self { steps, open: Some((destination, prepare)), breakdown: None, batch, prepared, .. } = self else {
            return Ok(());
        };
        let Some(oldest) = offers.iter().map(|(_, offer)| offer.row).min() else { return Ok(()) };
        let (mut written, may_refuse) =
            (Written { oldest, first_row: self.rows, ..Written::default() }, destination.may_refuse());
        batch.clear();
        offers.iter().for_each(|(row, _)| batch.push_copy(*row));
        if may_refuse {
            written.records.copy_from(batch);
        }
        if offers.iter().any(|(_, offer)| offer.reason.is_some()) {
            let mut reasons = offers.iter().map(|(_, offer)| offer.reason.as_deref().unwrap_or_default());
            batch.rewrite(&Part::After.into(), |_, editor, _| {
                editor.set_metadata(REASON, reasons.next().unwrap_or_default());
                Ok(Output::Unchanged)
            })?;
        }
        steps.iter_mut().try_for_each(|step| step.run(batch))?;
        // A preparer may leave rows for later.
        while written.writes == 0 || batch.resume().is_some() {
            prepare(batch, prepared)?;
            destination.write(batch, prepared)?;
            written.writes += 1;
            for row in batch.rows() {
                match row.status() {
                    Status::Failed(failure) => {
                        _ = failures[row.origin()].get_or_insert_with(|| failure.message.clone())
                    }
                    Status::Live if may_refuse => written.origins.push(row.origin()),
                    Status::Live | Status::Filtered => {}
                }
            }
        }
        if may_refuse {
            let rows = offers.iter().zip(failures).map(|((_, offer), failure)| failure.is_none().then_some(offer.row));
            written.rows = rows.collect();
        }
        self.rows += written.origins.len() as u64;
        self.pending_writes += written.writes;
        // Records that an earlier output has refused come after later ones.
        for earlier in self.pending.iter_mut().rev().take_while(|earlier| earlier.oldest > oldest) {
            earlier.oldest = oldest;
        }
        self.pending.push_back(written);
        Ok(())
    }

    fn count_rescue(&mut self, reason: &str) {
        if self.rescued == 0 {
            tracing::warn!("{} gets a record that was not taken before it, and any later ones: {reason}", self.label);
        }
        self.rescued += 1;
    }

    fn break_down(&mut self, error: Error) {
        let error = error.at(&self.label);
        tracing::warn!("{error}; it gets no more records");
        self.breakdown = Some(error);
    }
}

impl Offers {
    pub(super) fn to_vec(&self) -> Vec<(Row<'_>, Offer)> {
        self.batch.rows().zip(self.offers.iter().cloned()).collect()
    }

    fn push(&mut self, record: Row<'_>, row: u64, reason: Box<str>) {
        self.batch.push_copy(record);
        self.offers.push(Offer { row, reason: Some(reason) });
    }
}

impl Written {
    /// The record behind one of the output's live rows and its [`Offer::row`], unless it has been passed on already.
    fn take(&mut self, row: u64) -> Option<(Row<'_>, u64)> {
        let &origin = self.origins.get(usize::try_from(row.checked_sub(self.first_row)?).ok()?)?;
        self.records.rows().nth(origin).zip(self.rows[origin].take())
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.records.capacity() + size_of_val(&self.origins[..]) + size_of_val(&self.rows[..])
    }
}
