//! The same pipelines into destinations of which some hold offsets, through crashes, new assignments and a rival
//! writer. Each commit is checked when it is made, and at the end each row must be there exactly once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use fastrand::Rng;
use schemaduct_pipeline::{
    AckMode, AnyDestination, AskHeld, ConfiguredConnector, Connector, ConnectorContext, Coverage, DeadLetterQueue,
    Destination, Endpoint, Flush, OffsetRanges, OffsetSet, Options, PartitionId, Pending, Pipeline, Preparer, Progress,
    RecordSource, Refusal, start,
};
use schemaduct_sdk::{Batch, Error, Message, Stored, Stream, settings};

use super::model::{OutputSpec, Scenario};
use super::plugins::{Names, preparer, record_in};
use super::{component, named_in, steps};

static WORLD: Mutex<Option<World>> = Mutex::new(None);

struct World {
    rng: Rng,
    scenario: Arc<Scenario>,
    /// For each branch: its rows, and its offsets if it holds any.
    stored: Vec<Vec<String>>,
    held: Vec<Option<OffsetSet>>,
    dead_letters: BTreeSet<String>,
    /// For each source, as a consumer group has it.
    committed: Vec<u64>,
    /// How many of each are still to come.
    crashes: u32,
    rivals: u32,
    conflicts: u64,
}

settings! {
    struct Topic {
        source: usize => "source",
    }
}

settings! {
    struct Table {
        /// The dead-letter queue has none.
        branch: Option<usize> => "branch",
    }
}

struct Reader {
    source: usize,
    partition: Arc<PartitionId>,
    records: u64,
    /// `None` until it has asked.
    skipped: Option<OffsetRanges>,
    next: u64,
    /// The offset after each record that it has loaded.
    loaded: Vec<u64>,
    coverage: Coverage,
}

struct Writer {
    branch: Option<usize>,
    spec: OutputSpec,
    /// The live rows of each write with their origins, and its coverage.
    queue: VecDeque<(VecDeque<(usize, String)>, Coverage)>,
    /// Rows that the next commit of their record stores.
    staged: Vec<(usize, String)>,
    rows: u64,
}

fn with_world<T>(change: impl FnOnce(&mut World) -> T) -> T {
    change(WORLD.lock().unwrap_or_else(PoisonError::into_inner).as_mut().unwrap())
}

fn partition(source: usize) -> PartitionId {
    PartitionId { cluster: "c".into(), topic: "t".into(), topic_id: "i".into(), partition: source as i32 }
}

/// Two offsets with no message come before every third record, and at the end.
fn offset_of(record: u64) -> u64 {
    record + 2 * (record / 3 + 1)
}

fn record_at(offset: u64) -> Option<u64> {
    (offset % 5).checked_sub(2).map(|rest| offset / 5 * 3 + rest)
}

impl World {
    fn commit(&mut self, branch: usize, rows: Vec<String>, offsets: &OffsetSet) -> Result<(), Error> {
        if self.rivals > 0 && self.held[branch].is_some() && self.rng.u8(..8) == 0 {
            self.rivals -= 1;
            self.commit_as_rival(branch);
        }
        if self.crashes > 0 && self.rng.u8(..12) == 0 {
            self.crashes -= 1;
            return Err(Error::failed("it crashes"));
        }
        match &mut self.held[branch] {
            Some(held) if held.overlaps(offsets) => {
                self.conflicts += 1;
                return Err(Error::conflict("a rival was first"));
            }
            Some(held) => held.add(offsets),
            None => assert!(offsets.is_empty(), "only a destination that holds offsets gets any"),
        }
        self.stored[branch].extend(rows);
        for (id, ranges) in offsets.iter() {
            for record in ranges.iter().flatten().filter_map(record_at) {
                let (source, name) = (id.partition as usize, format!("{}/{record}", id.partition));
                let fate = self.scenario.fate(source, record);
                assert!(
                    fate.stored[branch][0].iter().all(|row| self.stored[branch].contains(row)),
                    "{name} lacks rows"
                );
                assert!(!fate.has_failed_in[branch] || self.dead_letters.contains(&name), "{name} has no dead letter");
            }
        }
        Ok(())
    }

    /// Stores some offsets that the branch lacks, wherever they are.
    fn commit_as_rival(&mut self, branch: usize) {
        let source = self.rng.usize(..self.scenario.sources.len());
        let end = offset_of(self.scenario.sources[source].records);
        let (start, held) = (self.rng.u64(..end), self.held[branch].as_mut().unwrap());
        let offsets = start..end.min(start + self.rng.u64(1..30));
        for record in held.get(&partition(source)).gaps(offsets.clone()).flatten().filter_map(record_at) {
            let mut fate = self.scenario.fate(source, record);
            self.stored[branch].append(&mut fate.stored[branch][0]);
            self.dead_letters.extend(fate.has_failed_in[branch].then(|| format!("{source}/{record}")));
        }
        held.insert(&partition(source), offsets);
    }

    fn check(&self) {
        let sources = || self.scenario.sources.iter().enumerate();
        let records = sources().flat_map(|(source, spec)| (0..spec.records).map(move |record| (source, record)));
        let fates = BTreeMap::from_iter(records.map(|(s, n)| (format!("{s}/{n}"), self.scenario.fate(s, n))));
        assert!(self.dead_letters.iter().eq(fates.iter().filter(|(_, fate)| fate.has_failed).map(|(name, _)| name)));
        for (branch, (mut stored, held)) in self.stored.iter().cloned().zip(&self.held).enumerate() {
            let expected = BTreeSet::from_iter(fates.values().flat_map(|fate| &fate.stored[branch][0]));
            stored.sort();
            let whole = sources().map(|(source, spec)| (partition(source), (0..offset_of(spec.records)).into()));
            match held {
                Some(held) => assert_eq!(*held, whole.collect(), "each partition is one range"),
                None => stored.dedup(),
            }
            assert_eq!(Vec::from_iter(&stored), Vec::from_iter(expected));
        }
    }
}

impl Connector for Topic {
    type Open = dyn RecordSource;
    const NAME: &str = "simulated";
    const SUMMARY: &str = "";

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        assert!(context.holds_offsets);
        let (source, (skipped, loaded, coverage)) = (self.source, Default::default());
        let (records, next) = with_world(|world| (world.scenario.sources[source].records, world.committed[source]));
        Ok(Box::new(Reader { source, partition: partition(source).into(), records, skipped, next, loaded, coverage }))
    }
}

impl RecordSource for Reader {
    fn resume(&mut self, ask: &mut AskHeld<'_>) -> Result<(), Error> {
        if self.skipped.is_none() || with_world(|world| world.rng.u8(..10) == 0) {
            self.skipped = Some(ask(&[Arc::clone(&self.partition)])?.in_all(&self.partition, self.next));
            self.next = 0;
        }
        Ok(())
    }

    fn read(&mut self, batch: &mut Batch, _: usize) -> Result<Progress, Error> {
        let (skipped, end) = (self.skipped.as_ref().unwrap(), offset_of(self.records));
        self.next = skipped.next_missing(self.next);
        for _ in 0..with_world(|world| world.rng.u64(..24)) {
            let (offset, origin) = (self.next, batch.rows().len());
            match record_at(offset) {
                _ if offset == end => return Ok(Progress::Ended),
                None => self.coverage.push_gap(origin, &self.partition, offset..offset + 1),
                Some(record) => {
                    let mut loader = batch.load(&Arc::new(Stream::new(BTreeMap::new())));
                    let after = Stored::Raw(loader.copy(format!("{}/{record}", self.source).as_bytes()));
                    loader.push(Message { offset, number: record + 1, after, ..Message::default() });
                    self.coverage.push_record(origin, &self.partition, offset);
                    self.loaded.push(offset + 1);
                }
            }
            self.next = skipped.next_missing(offset + 1);
        }
        Ok(Progress::More)
    }

    fn coverage(&mut self) -> Coverage {
        std::mem::take(&mut self.coverage)
    }

    fn ack_mode(&self) -> AckMode {
        AckMode::Ack
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        with_world(|world| world.committed[self.source] = self.loaded[records as usize - 1]);
        Ok(())
    }
}

impl Connector for Table {
    type Open = AnyDestination;
    const NAME: &str = "simulated";
    const SUMMARY: &str = "";

    fn holds_offsets(&self) -> bool {
        self.branch.is_some_and(|branch| with_world(|world| world.held[branch].is_some()))
    }

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        let spec = self.branch.map(|branch| with_world(|world| world.scenario.branches[branch].outputs[0]));
        let (queue, staged) = Default::default();
        Ok(Writer { branch: self.branch, spec: spec.unwrap_or_default(), queue, staged, rows: 0 }.erase())
    }
}

impl Writer {
    /// Commits what comes before the record `origin` of the oldest write.
    fn commit(&mut self, origin: usize) -> Result<(), Error> {
        let rows = self.staged.extract_if(.., |(own, _)| *own < origin).map(|(_, row)| row);
        let mut offsets = OffsetSet::default();
        self.queue[0].1.take_before(origin).add_to(&mut offsets);
        with_world(|world| match self.branch {
            Some(branch) => world.commit(branch, rows.collect(), &offsets),
            None => {
                world.dead_letters.extend(rows.map(|letter| record_in(&letter)));
                Ok(())
            }
        })
    }
}

impl Destination for Writer {
    type Prepared = Names;

    fn preparer(&self) -> Preparer<Names> {
        preparer(self.spec)
    }

    fn write(&mut self, _: &Batch, _: &mut Names) -> Result<(), Error> {
        unreachable!("the pipeline calls `write_covering`")
    }

    fn write_covering(&mut self, batch: &Batch, names: &mut Names, coverage: &Coverage) -> Result<(), Error> {
        let rows = batch.rows().zip(names.0.drain(..)).filter_map(|(row, name)| {
            let place = coverage.place(row.origin()).map(|(id, offset)| (id.partition.to_string(), offset));
            let name = name?;
            assert!(coverage.is_empty() || place == Some((name[..1].into(), row.offset())), "{name} is at {place:?}");
            Some((row.origin(), name))
        });
        self.queue.push_back((rows.collect(), coverage.clone()));
        Ok(())
    }

    fn held(&mut self, _: &[Arc<PartitionId>]) -> Result<OffsetSet, Error> {
        assert!(self.queue.is_empty(), "all is flushed first");
        Ok(with_world(|world| world.held[self.branch.unwrap()].clone().unwrap()))
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        while !self.queue.is_empty() && (flush == Flush::All || with_world(|world| world.rng.bool())) {
            while let Some((origin, row)) = self.queue[0].0.pop_front() {
                self.rows += 1;
                if self.spec.refuses.picks(&row) {
                    self.commit(origin)?;
                    let refusal = Some(Refusal { row: self.rows - 1, reason: "a server refuses it".into() });
                    return Ok(Pending { writes: self.queue.len(), refusal });
                }
                self.staged.push((origin, row));
            }
            self.commit(usize::MAX)?;
            self.queue.pop_front();
        }
        Ok(Pending::writes(self.queue.len()))
    }

    fn may_refuse(&self) -> bool {
        self.spec.refuses.one_in > 0
    }
}

fn pipeline(scenario: &Scenario, has_queue: bool) -> Pipeline {
    let table = |branch| component("out", ConfiguredConnector::new(Table { branch }));
    let sources = scenario.sources.iter().enumerate().map(|(source, spec)| Endpoint {
        connector: component(source, ConfiguredConnector::new(Topic { source })),
        steps: steps(&spec.steps),
    });
    let branches = scenario.branches.iter().enumerate();
    Pipeline {
        id: "p".into(),
        sources: sources.collect(),
        steps: steps(&scenario.steps),
        destinations: branches
            .map(|(n, spec)| Endpoint { connector: table(Some(n)), steps: steps(&spec.steps) })
            .collect(),
        dead_letters: has_queue.then(|| DeadLetterQueue { destination: table(None), window_size: 0, threshold: 0 }),
        advice: "",
    }
}

#[test]
fn destinations_that_hold_offsets_get_each_row_once() {
    let (seeds, mut conflicts) = (super::seeds() / 5, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut scenario = Scenario::random(&mut rng);
        scenario.branches.iter_mut().for_each(|branch| branch.outputs.truncate(1));
        let (scenario, mut has_queue) = (Arc::new(scenario), rng.bool());
        let holder = rng.usize(..scenario.branches.len());
        *WORLD.lock().unwrap() = Some(World {
            stored: vec![Vec::new(); scenario.branches.len()],
            held: (0..scenario.branches.len()).map(|n| (n == holder || rng.bool()).then(OffsetSet::default)).collect(),
            dead_letters: BTreeSet::new(),
            committed: vec![0; scenario.sources.len()],
            crashes: rng.u32(..3),
            rivals: rng.u32(..3),
            conflicts: 0,
            scenario: Arc::clone(&scenario),
            rng,
        });
        // A run without a queue stops at a failed record, and the next one has a queue.
        while let Err(error) = start(vec![pipeline(&scenario, has_queue)], &Options::default()).unwrap().next().unwrap()
        {
            let error = error.to_string();
            assert!(error.ends_with("it crashes") || (!has_queue && named_in(&error).is_some()), "{error}");
            has_queue = true;
        }
        conflicts += with_world(|world| {
            world.check();
            world.conflicts
        });
    }
    assert!(conflicts > seeds / 20, "conflicts must be common, but there were {conflicts}");
}
