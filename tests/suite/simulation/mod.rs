//! Random pipelines against a model: sources, splits, parts, branches, ordered steps, fallbacks, refusals and dead
//! letters together. Each acknowledgement is checked when it is given, and all else at the end.

mod model;
mod offsets;
mod plugins;

use std::num::NonZeroUsize;
use std::sync::Arc;

use fastrand::Rng;
use model::{Scenario, StepSpec};
use plugins::{SimulatedOutput, SimulatedSource, World, world};
use schemaduct_pipeline::{
    Component, ConfiguredConnector, DeadLetterQueue, Endpoint, FallbackOutput, Options, Pipeline, Step, start,
};

fn seeds() -> u64 {
    std::env::var("SIMULATIONS").map_or(400, |count| count.parse().unwrap())
}

fn component<T>(id: impl ToString, configured: T) -> Component<T> {
    Component { id: id.to_string(), plugin: "simulated", configured }
}

fn steps(specs: &[StepSpec]) -> Vec<Step> {
    let workers = |spec: &StepSpec| NonZeroUsize::new(if spec.is_ordered { 1 } else { 4 });
    specs
        .iter()
        .map(|spec| Step { processor: component("step", plugins::step(*spec)), workers: workers(spec) })
        .collect()
}

fn pipeline(scenario: &Scenario, rng: &mut Rng) -> Pipeline {
    let sources = scenario.sources.iter().enumerate().map(|(source, spec)| Endpoint {
        connector: component(source, ConfiguredConnector::new(SimulatedSource { seed: rng.u64(..), source })),
        steps: steps(&spec.steps),
    });
    let sources = sources.collect();
    let mut output = |branch, output| {
        component("out", ConfiguredConnector::new(SimulatedOutput { seed: rng.u64(..), branch, output }))
    };
    let destinations = scenario.branches.iter().enumerate().map(|(branch, spec)| {
        let tier = |destination| FallbackOutput { destination, steps: Vec::new(), rejects_errored: false };
        let connector = match spec.outputs.len() {
            1 => output(Some(branch), 0),
            count => {
                let tiers = (0..count).map(|number| tier(output(Some(branch), number)));
                component("fallback", ConfiguredConnector::fallback(tiers.collect()))
            }
        };
        Endpoint { connector, steps: steps(&spec.steps) }
    });
    Pipeline {
        id: "p".into(),
        sources,
        steps: steps(&scenario.steps),
        destinations: destinations.collect(),
        dead_letters: scenario.window.map(|(window_size, threshold)| DeadLetterQueue {
            destination: output(None, 0),
            window_size,
            threshold,
        }),
        advice: "",
    }
}

/// The source and the record that an error names.
fn named_in(error: &str) -> Option<(usize, u64)> {
    let (number, rest) = error.split_once(" failed on record ")?.1.split_once(" of ")?;
    Some((rest.split_once(',')?.0.parse().ok()?, number.parse::<u64>().ok()? - 1))
}

/// `stop` is where the pipeline has stopped, if it has.
fn check(World { scenario, stored, set_aside, acknowledged }: &World, stop: Option<(usize, u64)>) {
    for (source, spec) in scenario.sources.iter().enumerate() {
        let fates = Vec::from_iter((0..spec.records).map(|record| scenario.fate(source, record)));
        for (&(branch, output), rows) in stored {
            let mut rows = Vec::from_iter(rows.iter().filter(|row| row.starts_with(&format!("{source}/"))));
            let expected = Vec::from_iter(fates.iter().flat_map(|fate| &fate.stored[branch][output]));
            if output == 0 {
                assert_eq!(rows, expected[..rows.len().min(expected.len())], "rows keep their order, with no gap");
            } else {
                // Rows that the first output refuses get here later than those that it fails at once.
                rows.sort();
                assert!(rows.is_sorted_by(|a, b| a < b) && rows.iter().all(|row| expected.contains(row)));
            }
        }

        let failed = Vec::from_iter((0..spec.records).filter(|&record| fates[record as usize].has_failed));
        let tolerated = Vec::from_iter((0..spec.records).filter(|n| set_aside.contains(&format!("{source}/{n}"))));
        assert!(tolerated.iter().all(|record| failed.contains(record)), "only failed records are set aside");
        // With several sources, a window depends on how their records are interleaved.
        let is_exact = scenario.sources.len() == 1 || scenario.window.is_none_or(|(size, _)| size == 0);
        assert!(!is_exact || scenario.tolerates(source, &tolerated), "no more is set aside than is allowed");
        let Some((_, record)) = stop.filter(|(stopped, _)| *stopped == source) else {
            assert!(stop.is_some() || acknowledged[source] == spec.records, "a run that ends well delivers all");
            continue;
        };
        assert!(failed.contains(&record) && !tolerated.contains(&record), "the error names a failed record");
        assert!(!is_exact || !scenario.tolerates(source, &failed), "failures that are allowed stop nothing");
        assert!(acknowledged[source] <= record);

        // Where one destination refuses a row, another may be behind it, or ahead.
        let outputs = Vec::from_iter(scenario.branches.iter().flat_map(|branch| &branch.outputs));
        let is_in_step = outputs.len() == 1 || outputs.iter().all(|output| output.refuses.one_in == 0);
        if is_in_step && scenario.sources.len() == 1 {
            assert_eq!(acknowledged[source], record, "all before the stop is delivered");
            let before = |branch: usize| fates[..=record as usize].iter().map(move |fate| fate.stored[branch][0].len());
            for (&(branch, _), rows) in stored {
                assert!(rows.len() <= before(branch).sum(), "nothing after the stop is written");
            }
        }
    }
}

#[test]
fn random_pipelines_do_what_the_model_says() {
    let mut stops = 0;
    let seeds = seeds();
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let scenario = Arc::new(Scenario::random(rng));
        println!("seed {seed}");
        let (stored, set_aside) = Default::default();
        let acknowledged = vec![0; scenario.sources.len()];
        *world() = Some(World { scenario: Arc::clone(&scenario), stored, set_aside, acknowledged });

        let outcome = start(vec![pipeline(&scenario, rng)], &Options::default()).unwrap().next().unwrap();
        let stop = outcome.err().map(|error| named_in(&error.to_string()).unwrap_or_else(|| panic!("{error}")));
        stops += u64::from(stop.is_some());
        check(world().as_ref().unwrap(), stop);
    }
    assert!((seeds / 10..seeds * 9 / 10).contains(&stops), "both endings must be common, but {stops} runs stopped");
}
