//! A destination, and how far it has made the records of each source durable.

use std::collections::VecDeque;

use schemaduct_sdk::{Batch, Error, Rendered, Status};

use super::lane::Lane;
use super::rate::{Pacer, Rate};
use crate::metrics::Traffic;
use crate::{Destination, Formatter};

pub(super) struct Sink {
    pub(super) label: String,
    destination: Box<dyn Destination>,
    writes: u64,
    pending: VecDeque<Checkpoint>,
    /// For each lane.
    durable_records: Vec<u64>,
    pacer: Option<Pacer>,
    traffic: Option<Traffic>,
}

/// So many records of a lane are durable once so many writes are.
struct Checkpoint {
    lane: usize,
    records: u64,
    writes: u64,
}

impl Sink {
    pub(super) fn new(
        label: String,
        destination: Box<dyn Destination>,
        lanes: usize,
        rate: Option<Rate>,
        traffic: Option<Traffic>,
    ) -> Self {
        let pacer = rate.map(Pacer::new);
        Self {
            label,
            destination,
            writes: 0,
            pending: VecDeque::new(),
            durable_records: vec![0; lanes],
            pacer,
            traffic,
        }
    }

    pub(super) fn formatter(&self) -> Box<dyn Formatter> {
        self.destination.formatter()
    }

    pub(super) fn write(&mut self, batch: &Batch, rendered: &Rendered) -> Result<(), Error> {
        let live = || batch.rows().filter(|row| row.status() == Status::Live).count();
        self.pacer.iter_mut().for_each(|pacer| pacer.wait_for(live()));
        self.writes += 1;
        self.destination.write(batch, rendered).map_err(|error| error.at(&self.label))?;
        if let Some(Traffic { records, bytes }) = &self.traffic {
            records.inc_by(live() as u64);
            bytes.inc_by(rendered.bytes().len() as u64);
        }
        Ok(())
    }

    /// Notes that the writes so far hold all that it is to get of the lane's first `records`.
    pub(super) fn cover(&mut self, lane: &Lane, records: u64) {
        if lane.acknowledges {
            self.pending.push_back(Checkpoint { lane: lane.number, records, writes: self.writes });
        }
    }

    /// Asks the destination what is durable, if any source waits to hear. With `all`, it sees to it that all is.
    pub(super) fn settle(&mut self, all: bool) -> Result<(), Error> {
        if !self.pending.is_empty() {
            let writes = self.destination.durable_writes(all).map_err(|error| error.at(&self.label))?;
            while let Some(checkpoint) = self.pending.pop_front_if(|next| next.writes <= writes) {
                self.durable_records[checkpoint.lane] = checkpoint.records;
            }
        }
        Ok(())
    }

    pub(super) fn durable_records(&self, lane: &Lane) -> u64 {
        self.durable_records[lane.number]
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        self.destination.close().map_err(|error| error.at(&self.label))
    }
}
