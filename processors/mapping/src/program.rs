//! Compiled source text.

use std::str::FromStr;
use std::sync::Arc;

use schemaduct_sdk::settings::{NodeKind, Parameter, Reader, Setting};
use schemaduct_sdk::{Content, Form, Part, Usage};
use schemaduct_value::Paths;

use crate::SyntaxError;
use crate::analysis::{Outcomes, Reads, function};
use crate::syntax::{self, Expr, Program, Statement, Target};

/// A compiled mapping. Clones are cheap, and share its counters.
#[derive(Clone)]
pub struct Mapping(pub(crate) Arc<Program>);

/// Compiled text with `${! query }` in it. Clones are cheap, and share its counters.
#[derive(Clone)]
pub struct Interpolation(pub(crate) Arc<Program>);

macro_rules! program {
    ($type:ty, $parse:path) => {
        impl $type {
            /// What it needs of a record's data, in a step that may also print all of the record.
            pub fn usage(&self) -> Usage {
                self.add_usage(Usage::NONE)
            }

            /// Adds what it reads to `usage`.
            pub fn add_usage(&self, usage: Usage) -> Usage {
                with_reads(usage, &self.0, false)
            }

            /// Whether its results depend on the order of records, as a counter's do.
            pub fn is_ordered(&self) -> bool {
                self.0.is_ordered
            }
        }

        impl FromStr for $type {
            type Err = SyntaxError;

            fn from_str(source: &str) -> Result<Self, SyntaxError> {
                $parse(source).map(|program| Self(Arc::new(program)))
            }
        }

        /// A required setting. It is not trimmed, so that the line and column of an error are true.
        impl Setting for $type {
            fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
                read_source(reader, key, default)
            }

            fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
                String::describe(parameter, parameters);
            }
        }
    };
}

program!(Mapping, syntax::mapping);
program!(Interpolation, syntax::interpolation);

impl Mapping {
    /// The paths of `this` that it may read. Where its text does not tell, it reads all that lies below.
    pub fn paths(&self) -> Paths {
        Reads::of(&self.0, false).document.unwrap_or(Paths::NONE)
    }

    /// The usage of a step that runs it on the payload, as a mapping or as a mutation.
    pub(crate) fn step_usage(&self, is_mutation: bool) -> Usage {
        let (after, outcomes) = (Part::After.into(), Outcomes::of(&self.0.main.statements));
        let mut usage = with_reads(Usage::EXACT, &self.0, is_mutation);
        if self.makes_payload() {
            usage = usage.makes(&after, Content::Structured);
        } else if outcomes.changes || !outcomes.keeps {
            usage = usage.removes(&after);
        }
        if outcomes.keeps || (is_mutation && outcomes.changes) {
            usage = usage.moves(Part::After, Part::After);
        }
        if outcomes.drops { usage.filters() } else { usage }
    }

    /// Whether it makes a new payload of ordinary records, rather than setting metadata, filtering, or dealing with
    /// failures.
    fn makes_payload(&self) -> bool {
        let assigns_root = |statement: &Statement| match statement {
            Statement::Assign(Target::Root(keys), value, _) => !keys.is_empty() || !keeps_or_drops(value),
            _ => false,
        };
        !self.0.reads_failure && self.0.main.statements.iter().any(assigns_root)
    }
}

fn with_reads(mut usage: Usage, program: &Program, is_mutation: bool) -> Usage {
    let Reads { document, content, .. } = Reads::of(program, is_mutation);
    if let Some(paths) = document {
        usage = usage.reads_paths(Part::After, &paths);
    }
    if content {
        usage = usage.reads(&Part::After.into(), Form::Json);
    }
    if program.reads_failure { usage.reads_failures() } else { usage }
}

/// Whether all that `root` can get from `value` is the payload's own bytes, a deletion, or nothing.
fn keeps_or_drops(value: &Expr) -> bool {
    match value {
        Expr::If(branches) | Expr::Match(_, branches) => branches.iter().all(|branch| keeps_or_drops(&branch.then)),
        _ => matches!(function(value), Some("content" | "deleted" | "throw")),
    }
}

fn read_source<T: FromStr<Err = SyntaxError>>(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<T> {
    let parsed = match reader.get(key).map(|node| &node.kind) {
        Some(NodeKind::Text(source)) => source.parse(),
        _ => String::read(reader, key, default)?.parse(),
    };
    parsed.map_err(|error| reader.fault(key, error)).ok()
}
