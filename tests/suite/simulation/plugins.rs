//! The sources, steps and destinations of a scenario. They note what happens to them in one [`World`].

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use schemaduct_pipeline::{
    AckMode, AnyDestination, Connector, ConnectorContext, Destination, Flush, Pending, Prepared, Preparer, Progress,
    RecordSource, Refusal,
};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{
    Batch, ConfiguredProcessor, Error, Message, Output, Part, Row, RowError, Status, Stored, Stream, Usage, settings,
};
use serde_json::Value;

use super::model::{OutputSpec, PIECES, Scenario, StepSpec};

static WORLD: Mutex<Option<World>> = Mutex::new(None);

/// The metadata entry that has a row's name, once it differs from the payload.
const NAME: &str = "name";

pub(super) struct World {
    pub(super) scenario: Arc<Scenario>,
    /// What is durable in each output of each branch, in order.
    pub(super) stored: BTreeMap<(usize, usize), Vec<String>>,
    /// The records whose dead letters are durable, and those that were handed back.
    pub(super) set_aside: BTreeSet<String>,
    /// For each source.
    pub(super) acknowledged: Vec<u64>,
}

settings! {
    pub(super) struct SimulatedSource {
        pub(super) seed: u64 => "seed",
        pub(super) source: usize => "source",
    }
}

settings! {
    pub(super) struct SimulatedOutput {
        pub(super) seed: u64 => "seed",
        /// The dead-letter queue has none.
        pub(super) branch: Option<usize> => "branch",
        pub(super) output: usize => "output",
    }
}

struct Reader {
    rng: Rng,
    scenario: Arc<Scenario>,
    source: usize,
    loaded: u64,
}

/// Makes rows durable some time after they were written.
struct Writer {
    rng: Rng,
    spec: OutputSpec,
    place: Option<(usize, usize)>,
    queue: VecDeque<VecDeque<String>>,
    rows: u64,
}

/// The name of each live row.
#[derive(Default)]
pub(super) struct Names(pub(super) Vec<Option<String>>);

pub(super) fn world() -> MutexGuard<'static, Option<World>> {
    WORLD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_world<T>(change: impl FnOnce(&mut World) -> T) -> T {
    change(world().as_mut().unwrap())
}

impl World {
    fn set_aside(&mut self, record: String) {
        assert!(self.set_aside.insert(record.clone()), "{record} is set aside twice");
    }

    fn acknowledge(&mut self, source: usize, records: u64) {
        assert!(records > self.acknowledged[source]);
        for record in std::mem::replace(&mut self.acknowledged[source], records)..records {
            let (fate, name) = (self.scenario.fate(source, record), format!("{source}/{record}"));
            assert_eq!(self.set_aside.contains(&name), fate.has_failed, "{name} is acknowledged; is it set aside?");
            for (branch, outputs) in fate.stored.iter().enumerate() {
                for (output, rows) in outputs.iter().enumerate() {
                    let stored = self.stored.entry((branch, output)).or_default();
                    assert!(rows.iter().all(|row| stored.contains(row)), "{name} is acknowledged before it is durable");
                }
            }
        }
    }
}

fn name_of(row: Row<'_>) -> String {
    let mut payload = Vec::new();
    row.data(Part::After).write(&mut payload);
    String::from_utf8(row.metadata(NAME).map_or(payload, |name| name.into())).unwrap()
}

pub(super) fn step(spec: StepSpec) -> ConfiguredProcessor {
    // The latest record of each source, which an ordered step gets in order.
    let mut latest = BTreeMap::<String, u64>::new();
    ConfiguredProcessor::from_fn(Usage::NONE, move |batch| {
        spec.part.inspect(|&rows| batch.postpone_after(rows));
        batch.rewrite(&Part::Key.into(), |_, editor, out| {
            let inflates = spec.inflates.picks(&name_of(editor.row()));
            out.extend_from_slice(&vec![0; if inflates { 500 << 10 } else { 1 }]);
            Ok(Output::Raw)
        })?;
        batch.edit(|editor| {
            let (name, offset) = (name_of(editor.row()), editor.row().offset());
            let earlier = latest.insert(name[..1].into(), offset);
            assert!(!spec.is_ordered || earlier <= Some(offset), "an ordered step gets {name} after {earlier:?}");
            if spec.fails.picks(&name) {
                return Err(RowError::record("a step fails it"));
            } else if spec.splits.picks(&name) {
                for piece in 0..PIECES {
                    editor.set_metadata(NAME, format!("{name}.{piece}"));
                    editor.emit();
                }
                editor.filter();
            } else if spec.filters.picks(&name) {
                editor.filter();
            }
            Ok(())
        })
    })
}

pub(super) fn preparer(spec: OutputSpec) -> Preparer<Names> {
    Box::new(move |batch, names| {
        spec.part.inspect(|&rows| batch.postpone_after(rows));
        let fails = |row: Row<'_>| spec.fails.picks(&name_of(row));
        batch.retain(|row| if fails(row) { Err(RowError::record("a preparer fails it")) } else { Ok(true) })?;
        names.0 = batch.rows().map(|row| (row.status() == Status::Live).then(|| name_of(row))).collect();
        Ok(())
    })
}

impl Connector for SimulatedSource {
    type Open = dyn RecordSource;
    const NAME: &str = "simulated";
    const SUMMARY: &str = "";

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        let scenario = with_world(|world| Arc::clone(&world.scenario));
        Ok(Box::new(Reader { rng: Rng::with_seed(self.seed), scenario, source: self.source, loaded: 0 }))
    }
}

impl RecordSource for Reader {
    fn read(&mut self, batch: &mut Batch, _: usize) -> Result<Progress, Error> {
        let records = self.scenario.sources[self.source].records;
        let mut loader = batch.load(&Arc::new(Stream::new(BTreeMap::new())));
        for offset in self.loaded..records.min(self.loaded + self.rng.u64(..16)) {
            let after = Stored::Raw(loader.copy(format!("{}/{offset}", self.source).as_bytes()));
            loader.push(Message { offset, number: offset + 1, after, ..Message::default() });
            self.loaded += 1;
        }
        let unless_ended = if self.rng.u8(..8) == 0 { Progress::Awaited } else { Progress::More };
        Ok(if self.loaded == records { Progress::Ended } else { unless_ended })
    }

    fn ack_mode(&self) -> AckMode {
        if self.scenario.sources[self.source].takes_nacks { AckMode::AckOrNack } else { AckMode::Ack }
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        with_world(|world| world.acknowledge(self.source, records));
        Ok(())
    }

    fn nack(&mut self, record: u64, _: &str) {
        assert!(self.scenario.window.is_none() && self.ack_mode() == AckMode::AckOrNack);
        with_world(|world| world.set_aside(format!("{}/{record}", self.source)));
    }
}

impl Connector for SimulatedOutput {
    type Open = AnyDestination;
    const NAME: &str = "simulated";
    const SUMMARY: &str = "";

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        let spec = |branch: usize| with_world(|world| world.scenario.branches[branch].outputs[self.output]);
        let spec = self.branch.map_or(OutputSpec { part: Some(2), ..OutputSpec::default() }, spec);
        let place = self.branch.map(|branch| (branch, self.output));
        Ok(Writer { rng: Rng::with_seed(self.seed), spec, place, queue: VecDeque::new(), rows: 0 }.erase())
    }
}

impl Destination for Writer {
    type Prepared = Names;

    fn preparer(&self) -> Preparer<Names> {
        preparer(self.spec)
    }

    fn write(&mut self, _: &Batch, names: &mut Names) -> Result<(), Error> {
        self.queue.push_back(names.0.drain(..).flatten().collect());
        Ok(())
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        let writes = if flush == Flush::All || self.rng.u8(..4) == 0 { self.queue.len() } else { self.rng.usize(..2) };
        for _ in 0..writes.min(self.queue.len()) {
            while let Some(row) = self.queue[0].pop_front() {
                self.rows += 1;
                if self.spec.refuses.picks(&row) {
                    let refusal = Some(Refusal { row: self.rows - 1, reason: "a server refuses it".into() });
                    return Ok(Pending { writes: self.queue.len(), refusal });
                }
                with_world(|world| match self.place {
                    Some(place) => world.stored.entry(place).or_default().push(row),
                    None => world.set_aside(record_in(&row)),
                });
            }
            self.queue.pop_front();
        }
        Ok(Pending::writes(self.queue.len()))
    }

    fn may_refuse(&self) -> bool {
        self.spec.refuses.one_in > 0
    }
}

/// The name of the record in a dead letter, which must be as it was read.
pub(super) fn record_in(letter: &str) -> String {
    let record: Value = serde_json::from_str(letter).unwrap();
    assert!(record["key"].is_null() && record["metadata"].get(NAME).is_none(), "{letter}");
    let payload = base64_simd::STANDARD.decode_to_vec(record["payload"]["after"].as_str().unwrap());
    String::from_utf8(payload.unwrap()).unwrap()
}

impl Prepared for Names {
    fn truncate(&mut self, rows: usize) {
        self.0.truncate(rows);
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}
