//! The destination behind `fallback`, which offers each record to its outputs in turn.
//!
//! An output passes a record on if it rejects failed ones, cannot prepare it, has had it refused, or has broken down.
//! Failed records are offered at all only if the first output rejects them and another does not, so none is written by
//! oversight.

mod tier;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Error, Row, Status, Usage};

use crate::{
    AnyDestination, Component, ConfiguredConnector, Destination, Flush, OnFailure, Pending, Preparer, Refusal, Upstream,
};
use tier::{Offer, Offers, Tier};

/// One of the outputs of a [fallback](ConfiguredConnector::fallback).
pub struct FallbackOutput {
    /// Where its records go.
    pub destination: Component<ConfiguredConnector<AnyDestination>>,
    /// What is done to them first.
    pub steps: Vec<Component<ConfiguredProcessor>>,
    /// Whether it passes on the records that have failed in a step.
    pub rejects_errored: bool,
}

impl ConfiguredConnector<AnyDestination> {
    /// A destination that offers each record to `outputs` in turn, until one takes it.
    pub fn fallback(outputs: Vec<FallbackOutput>) -> Self {
        let usages = outputs.iter().flat_map(|output| {
            output.steps.iter().map(|step| &step.configured.usage).chain([&output.destination.configured.usage])
        });
        let usage = Usage::composite(usages.cloned());
        let takes_failed = outputs.first().is_some_and(|first| first.rejects_errored)
            && outputs.iter().any(|output| !output.rejects_errored);
        let outputs = Arc::<[FallbackOutput]>::from(outputs);
        let validated = Arc::clone(&outputs);
        Self {
            usage: if takes_failed { usage.reads_failures() } else { usage },
            files: outputs.iter().flat_map(|output| output.destination.configured.files.clone()).collect(),
            servers: Vec::new(),
            // No single output gets every record, so none could say where a source resumes.
            holds_offsets: false,
            rate: None,
            validate: Box::new(move |upstream| {
                let problems = validated.iter().flat_map(|output| {
                    // An output's own steps may leave anything.
                    let encoder = upstream.encoder.filter(|_| output.steps.is_empty());
                    let has_id_in_header = upstream.has_id_in_header && output.steps.is_empty();
                    let ConfiguredConnector { validate, rate, .. } = &output.destination.configured;
                    let paced = rate.map(|_| "`sdk.rate.*` cannot be used inside a `fallback`".into());
                    validate(&Upstream { encoder, has_id_in_header, ..*upstream }).into_iter().chain(paced)
                });
                problems.collect()
            }),
            open: Box::new(move |context| {
                let is_last = |index| index + 1 == outputs.len();
                let tiers = outputs.iter().enumerate().map(|(index, output)| {
                    let mut own = context.clone();
                    own.state = context.state.as_ref().map(|state| state.of(&output.destination.id));
                    own.is_private |= index > 0;
                    own.is_decoded =
                        output.steps.iter().rev().find_map(Component::leaves_decoded).unwrap_or(context.is_decoded);
                    Tier::open(output, is_last(index), &own)
                });
                let tiers: Vec<_> = tiers.collect::<Result<_, _>>()?;
                let may_refuse = context.on_failure != OnFailure::Stop || tiers.iter().any(Tier::may_refuse);
                let (writes, refused) = Default::default();
                Ok(Fallback { tiers, takes_failed, may_refuse, rows: 0, writes, refused }.erase())
            }),
        }
    }
}

struct Fallback {
    tiers: Vec<Tier>,
    takes_failed: bool,
    /// If not, a record that no output takes is an error. That spares the pipeline retaining records for nothing.
    may_refuse: bool,
    /// How many live rows it has been given, and that count after each write that is not durable yet.
    rows: u64,
    writes: VecDeque<u64>,
    /// The rows that no output has taken, with the reason of the last.
    refused: BTreeMap<u64, String>,
}

impl Destination for Fallback {
    type Prepared = ();

    fn preparer(&self) -> Preparer<()> {
        let takes_failed = self.takes_failed;
        Box::new(move |batch, ()| {
            if takes_failed && batch.has_failures() {
                batch.tolerate_failures();
            }
            Ok(())
        })
    }

    fn write(&mut self, batch: &Batch, (): &mut ()) -> Result<(), Error> {
        let live = batch.rows().filter(|row| row.status() == Status::Live);
        let offers: Vec<_> = live.zip(self.rows..).map(|(record, row)| (record, Offer { row, reason: None })).collect();
        self.offer(0, &offers)?;
        self.rows += offers.len() as u64;
        self.writes.push_back(self.rows);
        Ok(())
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.flush_tiers(flush)?;
        if !self.refused.is_empty() {
            // A refusal says that every row before it is durable, whichever output has it.
            self.flush_tiers(Flush::All)?;
        }
        let oldest = self.tiers.iter().filter_map(Tier::oldest_pending).min().unwrap_or(u64::MAX);
        while self.writes.pop_front_if(|end| *end <= oldest).is_some() {}
        let refusal = self.refused.pop_first().map(|(row, reason)| Refusal { row, reason });
        Ok(Pending { writes: self.writes.len(), refusal })
    }

    fn may_refuse(&self) -> bool {
        self.may_refuse
    }

    fn mark_incomplete(&mut self) {
        self.tiers.iter_mut().for_each(Tier::mark_incomplete);
    }

    fn close(&mut self) -> Result<(), Error> {
        self.tiers.iter_mut().map(Tier::close).fold(Ok(()), Result::and)
    }
}

impl Fallback {
    /// Offers records to the output with this number, and what that passes on to the later ones.
    fn offer(&mut self, tier: usize, offers: &[(Row<'_>, Offer)]) -> Result<(), Error> {
        let Some((first, offer)) = offers.first() else { return Ok(()) };
        if let Some(output) = self.tiers.get_mut(tier) {
            let passed_on = output.offer(offers)?;
            return self.offer(tier + 1, &passed_on.to_vec());
        }
        let reason = |offer: &Offer| String::from(offer.reason.as_deref().unwrap_or_default());
        // While an output is broken the record may be good, and so must not be set aside.
        if !self.may_refuse || self.tiers.iter().any(Tier::is_broken) {
            let (position, reason) = (String::from_utf8_lossy(&first.position()).into_owned(), reason(offer));
            return Err(Error::failed(format_args!("no output takes the record at position {position}: {reason}")));
        }
        let refusal = |offer: &Offer| (offer.row, format!("no output takes the record: {}", reason(offer)));
        self.refused.extend(offers.iter().map(|(_, offer)| refusal(offer)));
        Ok(())
    }

    fn flush_tiers(&mut self, flush: Flush) -> Result<(), Error> {
        for tier in 0..self.tiers.len() {
            let mut passed_on = Offers::default();
            self.tiers[tier].flush(flush, &mut passed_on)?;
            self.offer(tier + 1, &passed_on.to_vec())?;
        }
        Ok(())
    }
}
