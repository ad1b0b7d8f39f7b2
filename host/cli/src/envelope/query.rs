//! `--where`: a Bloblang query over the envelope, for which only the paths that it reads are decoded.

use std::str::FromStr;

use schemaduct_mapping::{Mapping, Runner};
use schemaduct_pipeline::Step;
use schemaduct_sdk::{Batch, ConfiguredProcessor, Data, Part, Row, RowError, Usage};
use schemaduct_value::Arena;

use super::tree::{Binary, Tree, TreeBuilder};
use super::{Readers, SearchLog, check_member};
use crate::transfer::steps::step;

/// The members with which a query asks about broken and binary parts itself.
const ERROR_MEMBERS: [&str; 3] = ["error", "keyBase64", "valueBase64"];

#[derive(Clone)]
pub(crate) struct Query(Mapping);

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mapping: Mapping = text.parse().map_err(|error| match text.trim() {
            "" => "expected a query, such as `value.id == 7`".to_owned(),
            text if text.starts_with('.') => "a path begins with no dot, as in `value.id == 7`".to_owned(),
            text if text.contains('\'') && !text.contains('"') => format!("{error}\nStrings are in double quotes"),
            _ => format!("{error}"),
        })?;
        // `value.id = 7` is a mapping too, but it compares nothing. Only an expression can stand in brackets.
        if format!("({text}\n)").parse::<Mapping>().is_err() {
            return Err("a query is one expression, and assigns nothing; to compare, write `==`".into());
        }
        let paths = mapping.paths();
        paths.members().try_for_each(|(name, _)| check_member(&String::from_utf8_lossy(name)))?;
        let is_index = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
        if paths.member("headers").is_some_and(|headers| !headers.names().all(is_index)) {
            let example = r#"headers.any(h -> h.key == "trace" && h.value == "a1")"#;
            return Err(format!("`headers` is a list, since a name may repeat; write `{example}`"));
        }
        Ok(Self(mapping))
    }
}

impl Query {
    /// The step of `copy`. A record fails if the query does, and a tombstone passes, so that deletes still arrive.
    pub(crate) fn strict_filter(&self, readers: &Readers) -> Step {
        self.filter("--where", readers, true, |_, envelope, answer| {
            envelope.error.map_or(answer, |error| Err(RowError::record(error)))
        })
    }

    /// The step of `cat` and `inspect`, which leaves out a message on which the query fails, and the log of its search.
    pub(crate) fn lenient_filter(&self, readers: &Readers) -> (Step, SearchLog) {
        let shared = SearchLog::new(&self.0.paths());
        let mut log = shared.clone();
        let step = self.filter("", readers, false, move |row, Tree { root, error }, answer| {
            match (answer, error) {
                // A broken part does not hide a match in another, as in `key == "a" || value.id == 7`.
                (Ok(true), _) if error.is_none() || row.failure().is_none() => {
                    log.note_match();
                    return Ok(true);
                }
                (_, Some(error)) => log.note_failure(row, error),
                (Ok(_), None) => log.note_miss(row, root),
                (Err(RowError::Record(error)), None) => log.note_query_error(row, root, &error),
                (Err(other), None) => return Err(other),
            }
            Ok(false)
        });
        (step, shared)
    }

    /// `keeps` is given the query's answer, and an envelope that has an error only if the query does not ask about that.
    fn filter<K>(&self, activity: &str, readers: &Readers, keeps_tombstones: bool, keeps: K) -> Step
    where
        K: FnMut(Row<'_>, Tree<'_>, Result<bool, RowError>) -> Result<bool, RowError> + Clone + Send + Sync + 'static,
    {
        let (query, paths) = (self.0.clone(), self.0.paths());
        let reads_error = ERROR_MEMBERS.iter().any(|name| paths.member(name).is_some());
        let builder = TreeBuilder::new(readers, &paths, if reads_error { Binary::Base64 } else { Binary::Bytes });
        let limits = readers.registry.settings.limits.into();
        let open = move |_: &_| {
            let (query, mut keeps) = (query.clone(), keeps.clone());
            let (mut builder, mut runner) = (builder.clone(), Runner::new(limits));
            Ok(move |batch: &mut Batch| {
                let mut arena = Arena::default();
                batch.retain(|row| {
                    if keeps_tombstones && matches!(row.data(Part::After), Data::Absent) {
                        return Ok(true);
                    }
                    arena.reset();
                    let Tree { root, error } = builder.build(row, &arena)?;
                    let answer = runner.holds(&query, row, &root);
                    keeps(row, Tree { root, error: error.filter(|_| !reads_error) }, answer)
                })
            })
        };
        // A source that decodes by itself gives a tree, so that the query sees the types of its values.
        let mut configured = ConfiguredProcessor::from_open(Usage::TREES, open);
        configured.is_ordered = self.0.is_ordered();
        step(activity, configured)
    }
}
