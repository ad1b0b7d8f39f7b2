//! A random pipeline, and what must become of each record in it, worked out one record at a time.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

#[derive(Debug)]
pub(super) struct Scenario {
    pub(super) sources: Vec<SourceSpec>,
    pub(super) steps: Vec<StepSpec>,
    pub(super) branches: Vec<BranchSpec>,
    /// The size and the threshold of the dead-letter queue's window, if there is a queue.
    pub(super) window: Option<(u64, u64)>,
}

#[derive(Debug)]
pub(super) struct SourceSpec {
    pub(super) records: u64,
    pub(super) takes_nacks: bool,
    pub(super) steps: Vec<StepSpec>,
}

#[derive(Debug)]
pub(super) struct BranchSpec {
    pub(super) steps: Vec<StepSpec>,
    /// Two are a fallback.
    pub(super) outputs: Vec<OutputSpec>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StepSpec {
    pub(super) fails: Odds,
    pub(super) filters: Odds,
    pub(super) splits: Odds,
    /// Makes a row so large that its batch goes in parts.
    pub(super) inflates: Odds,
    /// Takes only so many rows at a time.
    pub(super) part: Option<usize>,
    pub(super) is_ordered: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OutputSpec {
    /// Fails a row when it prepares it, or refuses it after it was written.
    pub(super) fails: Odds,
    pub(super) refuses: Odds,
    pub(super) part: Option<usize>,
}

/// Picks one row in so many by its name, or none with 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Odds {
    pub(super) one_in: u64,
    salt: u64,
}

/// What becomes of one record.
pub(super) struct Fate {
    /// The names of the rows that each output of each branch must store.
    pub(super) stored: Vec<Vec<Vec<String>>>,
    pub(super) has_failed: bool,
    /// Whether it has failed on its way to each branch, or in that.
    pub(super) has_failed_in: Vec<bool>,
}

/// How many rows a split makes of one.
pub(super) const PIECES: usize = 3;

impl Scenario {
    pub(super) fn random(rng: &mut Rng) -> Self {
        // Where failures are rare, a pipeline gets far before one stops it.
        let rarity = rng.choice([8, 40, 400]).unwrap();
        let part = |rng: &mut Rng| (rng.u8(..3) == 0).then(|| rng.usize(1..6));
        let steps = |rng: &mut Rng| {
            Vec::from_iter((0..rng.usize(0..3)).map(|_| StepSpec {
                fails: Odds::maybe(rng, 2 * rarity),
                filters: Odds::maybe(rng, 6),
                splits: Odds::maybe(rng, 4),
                inflates: Odds::maybe(rng, 30),
                part: part(rng),
                is_ordered: rng.u8(..3) == 0,
            }))
        };
        let output = |rng: &mut Rng, rarity| OutputSpec {
            fails: Odds::maybe(rng, rarity),
            refuses: Odds::maybe(rng, rarity),
            part: part(rng),
        };
        let branch = |rng: &mut Rng| {
            let fallback = [OutputSpec { refuses: Odds::new(rng, 5), ..output(rng, 5) }, output(rng, rarity / 2)];
            let outputs = if rng.u8(..4) == 0 { fallback.into() } else { vec![output(rng, rarity)] };
            BranchSpec { steps: steps(rng), outputs }
        };
        let source = |rng: &mut Rng| SourceSpec { records: rng.u64(..80), takes_nacks: rng.bool(), steps: steps(rng) };
        let windows = [None, Some((0, 0)), Some((rng.u64(1..20), rng.u64(..4)))];
        Self {
            sources: (0..rng.choice([1, 1, 2, 3]).unwrap()).map(|_| source(rng)).collect(),
            steps: steps(rng),
            branches: (0..rng.usize(1..4)).map(|_| branch(rng)).collect(),
            window: rng.choice(windows).unwrap(),
        }
    }

    pub(super) fn fate(&self, source: usize, record: u64) -> Fate {
        let mut has_failed = false;
        let trunk = self.sources[source].steps.iter().chain(&self.steps);
        let trunk = pass(trunk, vec![format!("{source}/{record}")], &mut has_failed);
        let branches = self.branches.iter().map(|branch| {
            let mut has_failed = has_failed;
            let mut rows = pass(&branch.steps, trunk.clone(), &mut has_failed);
            let stored = branch.outputs.iter().map(|output| {
                rows.extract_if(.., |row| !output.fails.picks(row) && !output.refuses.picks(row)).collect()
            });
            let stored: Vec<_> = stored.collect();
            (stored, has_failed || !rows.is_empty())
        });
        let (stored, has_failed_in): (_, Vec<_>) = branches.unzip();
        Fate { stored, has_failed: has_failed_in.contains(&true), has_failed_in }
    }

    /// Whether the failures of these records of a source, and of no others, would all be tolerated.
    pub(super) fn tolerates(&self, source: usize, failed: &[u64]) -> bool {
        let Some((size, threshold)) = self.window else { return failed.is_empty() || self.sources[source].takes_nacks };
        let in_window_from =
            |first: u64| failed.iter().filter(|&&other| (first..first + size).contains(&other)).count();
        failed.iter().all(|&first| in_window_from(first) as u64 <= threshold)
    }
}

fn pass<'a>(
    steps: impl IntoIterator<Item = &'a StepSpec>,
    mut rows: Vec<String>,
    has_failed: &mut bool,
) -> Vec<String> {
    for step in steps {
        for row in std::mem::take(&mut rows) {
            if step.fails.picks(&row) {
                *has_failed = true;
            } else if step.splits.picks(&row) {
                rows.extend((0..PIECES).map(|piece| format!("{row}.{piece}")));
            } else if !step.filters.picks(&row) {
                rows.push(row);
            }
        }
    }
    rows
}

impl Odds {
    fn new(rng: &mut Rng, one_in: u64) -> Self {
        Self { one_in, salt: rng.u64(..) }
    }

    fn maybe(rng: &mut Rng, one_in: u64) -> Self {
        if rng.bool() { Self::new(rng, one_in) } else { Self::default() }
    }

    pub(super) fn picks(self, row: &str) -> bool {
        let mut hasher = DefaultHasher::new();
        (self.salt, row).hash(&mut hasher);
        hasher.finish().checked_rem(self.one_in) == Some(0)
    }
}
