//! The ordered end of a pipeline, where each record is written, dead-lettered, or stops it.

use std::collections::VecDeque;

use schemaduct_sdk::{Batch, Error, ErrorKind, Failure, Rendered, Row, Status};

use super::dead_letters::DeadLetters;
use crate::{Destination, Formatter};

pub(super) struct Outlet {
    destination: Sink,
    dead_letters: Option<DeadLetters>,
    names: Names,
    /// How many of the source's records have been written, filtered or dead-lettered.
    records: u64,
    /// The deliveries that may not be durable yet, if the source wants to know.
    pending: Option<VecDeque<Checkpoint>>,
    durable_records: u64,
    has_halted: bool,
}

/// A destination, and how much it has been given.
pub(super) struct Sink {
    pub(super) label: String,
    pub(super) destination: Box<dyn Destination>,
    writes: u64,
}

/// What messages about a failed record need.
pub(super) struct Names {
    pub(super) source: String,
    pub(super) unit: &'static str,
    /// The ID and the label of each step, and then of the destination.
    pub(super) steps: Vec<(String, String)>,
    pub(super) advice: &'static str,
}

/// Why nothing more is written.
pub(super) enum Halt {
    /// Nobody reads the output any more, or the pipeline has ended already.
    Closed,
    Failed(Error),
}

/// So many records are durable once so many writes are.
struct Checkpoint {
    records: u64,
    writes: u64,
    dead_letter_writes: u64,
}

impl Outlet {
    pub(super) fn new(destination: Sink, dead_letters: Option<DeadLetters>, names: Names, acknowledges: bool) -> Self {
        let pending = acknowledges.then(VecDeque::new);
        Self { destination, dead_letters, names, records: 0, pending, durable_records: 0, has_halted: false }
    }

    pub(super) fn formatter(&self) -> Box<dyn Formatter> {
        self.destination.destination.formatter()
    }

    /// Writes the batch, up to the first failed record that is not tolerated.
    pub(super) fn deliver(&mut self, batch: &mut Batch, rendered: &mut Rendered) -> Result<(), Halt> {
        // It stays halted unless this call gets to its end.
        if std::mem::replace(&mut self.has_halted, true) {
            return Err(Halt::Closed);
        }
        let stop = batch.has_failures().then(|| self.set_failures_aside(batch)).flatten();
        if let Some((origin, _)) = stop {
            let rows = batch.rows().take_while(|row| row.origin() < origin).count();
            batch.truncate(rows);
            rendered.truncate(rows);
        }
        let written = self.write(batch, rendered);
        match (stop, written) {
            (_, Err(error)) if error.kind() == ErrorKind::Cancelled => return Err(Halt::Closed),
            (_, Err(error)) | (Some((_, error)), _) => return Err(Halt::Failed(error)),
            (None, Ok(())) => self.has_halted = false,
        }
        Ok(())
    }

    /// How many of the source's records no crash can lose. With `all`, those are first made all that were delivered.
    pub(super) fn durable_records(&mut self, all: bool) -> Result<u64, Error> {
        if let Some(pending) = self.pending.as_mut().filter(|pending| !pending.is_empty()) {
            let writes = self.destination.durable_writes(all)?;
            let dead_letter_writes =
                self.dead_letters.as_mut().map_or(Ok(0), |queue| queue.sink.durable_writes(all))?;
            let is_durable =
                |next: &mut Checkpoint| next.writes <= writes && next.dead_letter_writes <= dead_letter_writes;
            while let Some(checkpoint) = pending.pop_front_if(is_durable) {
                self.durable_records = checkpoint.records;
            }
        }
        Ok(self.durable_records)
    }

    /// Closes the destinations, and returns how many records are durable.
    pub(super) fn close(&mut self) -> Result<u64, Error> {
        self.has_halted = true;
        let durable = self.durable_records(true);
        let queue_closed = self.dead_letters.as_mut().map_or(Ok(()), DeadLetters::close);
        self.destination.close().and(queue_closed).and(durable)
    }

    fn write(&mut self, batch: &Batch, rendered: &Rendered) -> Result<(), Error> {
        let (Some(first), Some(last)) = (batch.rows().next(), batch.rows().next_back()) else { return Ok(()) };
        self.destination.write(batch, rendered)?;
        self.records += (last.origin() - first.origin() + 1) as u64;
        if let Some(pending) = &mut self.pending {
            let dead_letter_writes = self.dead_letters.as_ref().map_or(0, |queue| queue.sink.writes);
            pending.push_back(Checkpoint {
                records: self.records,
                writes: self.destination.writes,
                dead_letter_writes,
            });
        }
        Ok(())
    }

    /// Dead-letters the failures that are tolerated. Returns the origin at which the pipeline stops, if any, and why.
    fn set_failures_aside(&mut self, batch: &Batch) -> Option<(usize, Error)> {
        let first_origin = batch.rows().next()?.origin();
        let mut previous = None;
        // A record that was split counts once, however many of its rows fail.
        let mut failures = batch
            .rows()
            .filter_map(|row| if let Status::Failed(failure) = row.status() { Some((row, failure)) } else { None })
            .filter(|(row, _)| previous.replace(row.origin()) != Some(row.origin()))
            .peekable();
        let &(first, failure) = failures.peek()?;
        let names = &self.names;
        let stop = |row: Row<'_>, failure, reason: &str| {
            Some((row.origin(), Error::failed(format_args!("{}\n{reason}", names.describe(row, failure)))))
        };
        let Some(queue) = &mut self.dead_letters else { return stop(first, failure, names.advice) };

        let refused = failures.find(|&(row, failure)| {
            let record = self.records + (row.origin() - first_origin) as u64;
            !queue.take(record, row, failure, names)
        });
        match queue.flush() {
            Ok(()) => refused.and_then(|(row, failure)| stop(row, failure, &queue.advice())),
            Err(error) => stop(first, failure, &format!("and it could not be dead-lettered: {error}")),
        }
    }
}

impl Sink {
    pub(super) fn new(label: String, destination: Box<dyn Destination>) -> Self {
        Self { label, destination, writes: 0 }
    }

    pub(super) fn write(&mut self, batch: &Batch, rendered: &Rendered) -> Result<(), Error> {
        self.writes += 1;
        self.destination.write(batch, rendered).map_err(|error| error.at(&self.label))
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        self.destination.close().map_err(|error| error.at(&self.label))
    }

    fn durable_writes(&mut self, all: bool) -> Result<u64, Error> {
        self.destination.durable_writes(all).map_err(|error| error.at(&self.label))
    }
}

impl Names {
    pub(super) fn describe(&self, row: Row<'_>, failure: &Failure) -> String {
        let record = row.number().map_or_else(|| "the record".into(), |number| format!("{} {number}", self.unit));
        let position = String::from_utf8_lossy(&row.position()).into_owned();
        let (_, step) = &self.steps[failure.step];
        format!("{step} failed on {record} of {}, position {position}: {}", self.source, failure.message)
    }
}
