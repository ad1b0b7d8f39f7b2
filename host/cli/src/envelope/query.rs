//! `--where`: a Bloblang query over the envelope, for which only the paths that it reads are decoded.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::HumanCount;
use schemaduct_mapping::{Mapping, Runner};
use schemaduct_pipeline::Step;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Data, Part, Row, RowError, Usage};
use schemaduct_value::Arena;

use super::tree::{Tree, TreeBuilder};
use super::{Readers, check_member};
use crate::escape::escaped;
use crate::reading::Place;
use crate::transfer::steps::step;

#[derive(Clone)]
pub(crate) struct Query(Mapping);

/// Counts the messages of which a search could not tell whether they match.
#[derive(Clone, Default)]
pub(crate) struct LeftOut(Arc<AtomicU64>);

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mapping: Mapping = text.parse().map_err(|error| format!("{error}"))?;
        // `value.id = 7` is a mapping too, but it compares nothing. Only an expression can stand in brackets.
        if format!("({text}\n)").parse::<Mapping>().is_err() {
            return Err("a query is one expression, and assigns nothing; to compare, write `==`".into());
        }
        mapping.paths().members().try_for_each(|(name, _)| check_member(&String::from_utf8_lossy(name)))?;
        Ok(Self(mapping))
    }
}

impl Query {
    /// The step of `copy`. A record fails if the query does, and a tombstone passes, so that deletes still arrive.
    pub(crate) fn strict_filter(&self, readers: &Readers) -> Step {
        self.filter("--where", readers, true, |_, error| Err(RowError::Record(error)))
    }

    /// The step of `cat` and `inspect`, which leaves out a message on which the query fails.
    pub(crate) fn lenient_filter(&self, readers: &Readers, left_out: LeftOut) -> Step {
        self.filter("", readers, false, move |row, error| {
            left_out.add(row, &error);
            Ok(false)
        })
    }

    fn filter(
        &self,
        activity: &str,
        readers: &Readers,
        keeps_tombstones: bool,
        on_failure: impl Fn(Row<'_>, Box<str>) -> Result<bool, RowError> + Clone + Send + Sync + 'static,
    ) -> Step {
        let (query, paths) = (self.0.clone(), self.0.paths());
        let (builder, limits) = (TreeBuilder::new(readers, &paths), readers.registry.settings.limits.into());
        let reads_error = ["error", "keyBase64", "valueBase64"].iter().any(|name| paths.member(name).is_some());
        let open = move |_: &_| {
            let (query, on_failure) = (query.clone(), on_failure.clone());
            let (mut builder, mut runner) = (builder.clone(), Runner::new(limits));
            Ok(move |batch: &mut Batch| {
                let mut arena = Arena::default();
                batch.retain(|row| {
                    if keeps_tombstones && matches!(row.data(Part::After), Data::Absent) {
                        return Ok(true);
                    }
                    arena.reset();
                    let Tree { root, error } = builder.build(row, &arena)?;
                    match (runner.holds(&query, row, &root), error) {
                        // What the query reads is missing, so its answer means nothing.
                        (_, Some(error)) if !reads_error => on_failure(row, error.into()),
                        (Err(RowError::Record(error)), _) => on_failure(row, error),
                        (outcome, _) => outcome,
                    }
                })
            })
        };
        // A source that decodes by itself gives a tree, so that the query sees the types of its values.
        let mut configured = ConfiguredProcessor::from_open(Usage::TREES, open);
        configured.is_ordered = self.0.is_ordered();
        step(activity, configured)
    }
}

impl LeftOut {
    #[cold]
    fn add(&self, row: Row<'_>, error: &str) {
        if self.0.fetch_add(1, Ordering::Relaxed) == 0 {
            tracing::warn!("--where failed on {}, which is left out: {}", Place::of(row), escaped(error));
        }
    }

    /// Says how many there were, once the search has ended.
    pub(crate) fn report(&self) {
        if let count @ 1.. = self.0.load(Ordering::Relaxed) {
            tracing::warn!("messages left out, since --where failed on them: {}", HumanCount(count));
        }
    }
}
