//! A lane is one source of a pipeline, with the route that its records take and their order.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::counter::Counter;
use schemaduct_net::Cancel;
use schemaduct_sdk::keys::COLLECTION;
use schemaduct_sdk::{Batch, Data, Error, Failure, Instance, Part, Row};

use super::job::Job;
use super::schedule::Schedule;
use super::{Rate, lock};
use crate::metrics::Traffic;
use crate::{AckMode, Component, ConfiguredConnector, Flush, Held, PartitionId, Progress, RecordSource};

/// The length from which a line's number is too little to find a record by.
const LONG_LINE: u64 = 1000;

pub(super) struct Lane {
    /// Its place among the lanes of its pipeline.
    pub(super) number: usize,
    /// The source's full ID.
    pub(super) id: String,
    pub(super) route: Route,
    pub(super) schedule: Schedule,
    pub(super) ack_mode: AckMode,
    /// How many of the source's records no crash can lose. The outlet sets it, so a busy one delays no reader.
    durable: AtomicU64,
    /// The source, as the place where a record can fail.
    node: Node,
    unit: &'static str,
    /// What a command calls its source: the file, if it reads one.
    name_in_command: Option<String>,
    /// The numbers and reasons of the records that are still to be handed back, and how many there have been in all.
    nacks: Mutex<Vec<(u64, String)>>,
    nacked: AtomicU64,
    /// `None` once it is released.
    open: Mutex<Option<OpenSource>>,
    traffic: Option<Traffic>,
}

/// The steps and destinations that the records of one source can pass, by the numbers that their failures carry.
pub(super) struct Route {
    pub(super) nodes: Vec<Arc<Node>>,
    /// How many steps come before the branches.
    pub(super) fork: usize,
    pub(super) branches: Vec<BranchRoute>,
}

/// The way to one destination, whose own number is the one after its steps.
pub(super) struct BranchRoute {
    pub(super) steps: Range<usize>,
    pub(super) rate: Option<Rate>,
}

/// A step or a destination. The lanes that pass it share it.
pub(super) struct Node {
    pub(super) id: String,
    pub(super) label: String,
    pub(super) failures: Option<Counter>,
    pub(super) step: Option<OpenStep>,
}

pub(super) struct OpenStep {
    /// The only instance of an ordered step. Of any other, the one that workers copy.
    pub(super) instance: Mutex<Box<dyn Instance>>,
    pub(super) is_ordered: bool,
}

struct OpenSource {
    source: Box<dyn RecordSource>,
    batches: u64,
    records: u64,
    acknowledged: u64,
    /// What its latest read has said.
    progress: Progress,
    /// What the destinations held when it last asked.
    held: Held,
}

impl Lane {
    pub(super) fn new(
        number: usize,
        component: &Component<ConfiguredConnector<dyn RecordSource>>,
        source: Box<dyn RecordSource>,
        route: Route,
        schedule: Schedule,
        traffic: Option<Traffic>,
    ) -> Self {
        Self {
            number,
            id: component.id_or("source").into(),
            route,
            schedule,
            ack_mode: source.ack_mode(),
            durable: AtomicU64::new(0),
            nacks: Mutex::default(),
            nacked: AtomicU64::new(0),
            node: Node {
                id: component.id_or("source").into(),
                label: component.label("source"),
                failures: None,
                step: None,
            },
            unit: source.unit(),
            name_in_command: component.plugin.is_empty().then(|| match &component.configured.files[..] {
                [file] if file.as_os_str() == "-" => "standard input".into(),
                [file] => file.display().to_string(),
                _ => component.id.clone(),
            }),
            open: Mutex::new(Some(OpenSource {
                source,
                batches: 0,
                records: 0,
                acknowledged: 0,
                progress: Progress::More,
                held: Held::default(),
            })),
            traffic,
        }
    }

    /// The next batch, unless there is none to come. It calls `flush` while the source is idle or awaited, and
    /// `held` when the source's partitions change.
    pub(super) fn read(
        &self,
        stop: &Cancel,
        flush: impl Fn(Flush) -> Option<()>,
        held: impl Fn(&[Arc<PartitionId>]) -> Option<Held>,
    ) -> Option<Job> {
        let mut guard = lock(&self.open);
        let (open, mut is_idle) = (guard.as_mut()?, false);
        while open.progress != Progress::Ended && !(stop.is_cancelled() && open.source.stop() == Progress::Ended) {
            if open.progress == Progress::Awaited {
                self.schedule.wait_to_write(open.batches)?;
                flush(Flush::All)?;
            } else if is_idle {
                flush(Flush::Due)?;
            }
            let resumed = self.resume(open, &held)?;
            let mut job = self.schedule.admit(self.route.branches.len())?;
            let batch = &mut job.branches[0].batch;
            let progress = resumed
                .and_then(|()| self.acknowledge(open))
                .and_then(|()| open.source.read(batch, job.budget).map_err(|error| error.at(&self.node.label)));
            open.progress = *progress.as_ref().unwrap_or(&Progress::Ended);
            job.error = progress.err();
            let records = batch.rows().len();
            job.cover(&open.source.coverage().take_before(records), &open.held);
            is_idle = job.is_empty() && job.error.is_none();
            if is_idle {
                self.schedule.give_back(job);
                continue;
            }
            (job.sequence, job.first_record) = (open.batches, open.records);
            open.batches += 1;
            open.records += records as u64;
            self.schedule.note_size(&job);
            drop(guard);
            self.count(&job.branches[0].batch);
            return Some(job);
        }
        None
    }

    pub(super) fn set_durable(&self, records: u64) {
        if self.ack_mode != AckMode::None {
            self.durable.store(records, Ordering::Release);
        }
    }

    pub(super) fn has_acknowledged(&self) -> bool {
        self.durable.load(Ordering::Acquire) > 0
    }

    /// Has the source hand a record back, which has failed at the step or destination `label`. It must not count as
    /// durable yet.
    pub(super) fn nack(&self, record: u64, label: &str, reason: &str) {
        if self.nacked.fetch_add(1, Ordering::Relaxed) == 0 {
            let Self { unit, id, .. } = self;
            let failure = failed_on(label, &format!("{unit} {} of {id}", record + 1), reason);
            tracing::warn!("{failure}; it and later failures are refused to their senders");
        }
        lock(&self.nacks).push((record, reason.into()));
    }

    pub(super) fn close(&self) -> Result<(), Error> {
        if let count @ 1.. = self.nacked.load(Ordering::Relaxed) {
            tracing::warn!("failed records refused by {}: {count}", self.node.label);
        }
        // A source that wants no last call may be in the middle of a read, which is not worth waiting for.
        let mut guard = (self.ack_mode != AckMode::None).then(|| lock(&self.open));
        let Some(open) = guard.as_mut().and_then(|guard| guard.as_mut()) else { return Ok(()) };
        open.progress = Progress::Ended;
        self.acknowledge(open).and(open.source.close().map_err(|error| error.at(&self.node.label)))
    }

    pub(super) fn release(&self) {
        lock(&self.open).take();
    }

    pub(super) fn describe(&self, row: Row<'_>, failure: &Failure) -> String {
        let record = row.number().map_or_else(|| "the record".into(), |number| format!("{} {number}", self.unit));
        let place = match (&self.name_in_command, row.number(), row.partition().zip(row.kafka_offset())) {
            (None, ..) => format!("{record} of {}, position {}", self.id, String::from_utf8_lossy(&row.position())),
            (Some(name), None, Some((partition, offset))) => {
                let topic = row.original().metadata(COLLECTION);
                let topic = topic.as_deref().map_or_else(|| name.into(), String::from_utf8_lossy);
                format!("offset {offset} of partition {partition} of {topic}")
            }
            // One line can hold a whole array of records.
            (Some(name), Some(1), None) if self.unit == "line" && row.offset() > LONG_LINE => {
                format!("{record} of {name}, before byte {}", row.offset())
            }
            (Some(name), ..) => format!("{record} of {name}"),
        };
        failed_on(&self.node_of(failure).label, &place, &failure.message)
    }

    pub(super) fn node_of(&self, failure: &Failure) -> &Node {
        if failure.step == Failure::IN_SOURCE { &self.node } else { &self.route.nodes[failure.step] }
    }

    /// Lets the source ask what the destinations hold. Gives `None` if the pipeline ends meanwhile.
    fn resume(
        &self,
        open: &mut OpenSource,
        held: impl Fn(&[Arc<PartitionId>]) -> Option<Held>,
    ) -> Option<Result<(), Error>> {
        let mut has_ended = false;
        let resumed = open.source.resume(&mut |partitions| {
            let answer = self.schedule.wait_to_write(open.batches).and_then(|()| held(partitions));
            has_ended = answer.is_none();
            open.held = answer.ok_or_else(|| Error::cancelled("the pipeline has ended"))?;
            Ok(open.held.clone())
        });
        (!has_ended).then(|| resumed.map_err(|error| error.at(&self.node.label)))
    }

    fn acknowledge(&self, open: &mut OpenSource) -> Result<(), Error> {
        let records = self.durable.load(Ordering::Acquire);
        if records > open.acknowledged {
            open.acknowledged = records;
            let nacks = std::mem::take(&mut *lock(&self.nacks));
            nacks.iter().for_each(|(record, reason)| open.source.nack(*record, reason));
            open.source.acknowledge(records).map_err(|error| error.at(&self.node.label))?;
        }
        Ok(())
    }

    fn count(&self, batch: &Batch) {
        let Some(Traffic { records, bytes }) = &self.traffic else { return };
        let len = |data| if let Data::Raw(bytes) | Data::Json(bytes) = data { bytes.len() as u64 } else { 0 };
        records.inc_by(batch.rows().len() as u64);
        bytes.inc_by(batch.rows().map(|row| len(row.data(Part::Before)) + len(row.data(Part::After))).sum());
    }
}

fn failed_on(label: &str, place: &str, reason: &str) -> String {
    if label.is_empty() { format!("{place}: {reason}") } else { format!("{label} failed on {place}: {reason}") }
}

impl Route {
    pub(super) fn new(trunk: Vec<Arc<Node>>) -> Self {
        Self { fork: trunk.len(), nodes: trunk, branches: Vec::new() }
    }

    pub(super) fn add_branch(&mut self, steps: &[Arc<Node>], destination: &Arc<Node>, rate: Option<Rate>) {
        self.branches.push(BranchRoute { steps: self.nodes.len()..self.nodes.len() + steps.len(), rate });
        self.nodes.extend(steps.iter().chain([destination]).cloned());
    }
}
