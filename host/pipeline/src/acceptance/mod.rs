//! The tests that every connector must pass. Call them from a test of your own, as
//! `examples/rust/src/bin/spool.rs` does. A connector that breaks a rule makes them panic, with that rule.
//!
//! Each test case has a name of lowercase letters and underscores. It suits a file, a topic or a table that is new.

mod destination;
mod source;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use schemaduct_sdk::{Context, Needs};

use crate::state::StateFolder;
use crate::{Connector, ConnectorContext, Lag, OnFailure};

/// The acceptance tests, with the records that they use.
pub struct Acceptance {
    /// The payloads, of which there must be some hundreds with over 100 KiB in all. By default they are lines of text.
    pub payloads: Vec<Vec<u8>>,
    /// A payload that the destination must fail, in its preparer or by a [`Refusal`](crate::Refusal).
    pub bad_payload: Option<Vec<u8>>,
    /// Where the connector gets its schemas.
    pub context: Context,
    state_dir: PathBuf,
}

impl Acceptance {
    /// `state_dir` is a new folder, in which the connector can keep its state.
    pub fn new(state_dir: &Path) -> Self {
        Self {
            payloads: (0..400).map(|number| format!("{number} {}.", "é".repeat(number * 7 % 400)).into()).collect(),
            bad_payload: None,
            context: Context::default(),
            state_dir: state_dir.into(),
        }
    }

    /// Opens the connector as a pipeline does. All that are opened for one `case` share their state.
    fn open<C: Connector>(&self, connector: &C, case: &str, drain: bool) -> Box<C::Open> {
        let id = format!("{case}:{}", C::NAME);
        let context = ConnectorContext {
            id: &id,
            drain,
            from_start: false,
            holds_offsets: false,
            needs_sync: true,
            on_failure: OnFailure::DeadLetter,
            is_decoded: false,
            is_private: false,
            state: Some(StateFolder::new(&self.state_dir, case).of(&id)),
            inputs: Vec::new(),
            lag: Lag::default(),
            extent: crate::Extent::default(),
            plugin: self.context.with_needs(Needs::JSON),
        };
        connector.open(&context).expect("a connector opens")
    }
}

/// The reference page and the JSON Schema are made from these.
fn check_spec<C: Connector>() {
    assert!(!C::NAME.is_empty() && !C::NAME.contains([':', ' ']), "a name has no `builtin:` and no space");
    assert!(C::SUMMARY.ends_with('.'), "the summary is a sentence");
    for parameter in C::parameters() {
        assert!(!parameter.description.is_empty(), "the setting `{}` needs a doc comment", parameter.key);
    }
}

/// Shows only the first difference, since the payloads are many.
#[track_caller]
fn assert_same(actual: &[Vec<u8>], expected: &[Vec<u8>], rule: impl Display) {
    let at = actual.iter().zip(expected).take_while(|(actual, expected)| actual == expected).count();
    let [found, wanted] = [actual, expected].map(|all| all.get(at).map(|payload| String::from_utf8_lossy(payload)));
    assert!(actual == expected, "{rule}: payload {at} is {found:?}, and should be {wanted:?}");
}
