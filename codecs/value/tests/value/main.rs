//! The value crate against serde_json, jiff, num-bigint, zmij and the standard library.

mod datum;
mod json;
mod numbers;
mod paths;
mod random_paths;
mod sinks;
mod times;

use proptest::test_runner::{Config, RngSeed};
use schemaduct_value::{JsonSink, JsonSource, Limits, Result, Source, TreeSource, Value};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn printed(write: impl FnOnce(&mut JsonSink<'_>)) -> String {
    let mut json = Vec::new();
    write(&mut JsonSink::new(&mut json));
    String::from_utf8(json).unwrap()
}

fn parsed(json: &str) -> Value {
    Value::from_json(json.as_bytes(), &Limits::default()).unwrap()
}

/// Runs an `accept` rule on JSON text and on its tree, checks that they agree, and gives the result or the message.
macro_rules! accepted {
    ($json:expr, |$source:ident| $rule:expr) => {
        crate::on_both_sources($json, |$source| $rule, |$source| $rule)
    };
}
use accepted;

fn on_both_sources<T: PartialEq + std::fmt::Debug>(
    json: &str,
    on_text: impl FnOnce(&mut JsonSource<'_>) -> Result<T>,
    on_tree: impl FnOnce(&mut TreeSource<'_>) -> Result<T>,
) -> Result<T, String> {
    let mut source = JsonSource::new(json.as_bytes());
    let result = on_text(&mut source);
    assert!(result.is_err() || source.finish().is_ok(), "{json} was not consumed");
    assert_eq!(result, on_tree(&mut TreeSource::new(&parsed(json))), "{json}");
    result.map_err(|error| error.to_string())
}
