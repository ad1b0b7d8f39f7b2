//! Compiled source text.

use std::str::FromStr;
use std::sync::Arc;

use schemaduct_sdk::settings::{NodeKind, Parameter, Reader, Setting};
use schemaduct_sdk::{Form, Part, Usage};

use crate::SyntaxError;
use crate::syntax::{self, Expr, Link, Program, Statement, Target};

/// A compiled mapping. Clones are cheap, and share its counters.
#[derive(Clone)]
pub struct Mapping(pub(crate) Arc<Program>);

/// Compiled text with `${! query }` in it. Clones are cheap, and share its counters.
#[derive(Clone)]
pub struct Interpolation(pub(crate) Arc<Program>);

macro_rules! program {
    ($type:ty, $parse:path) => {
        impl $type {
            /// What it needs of a record's data.
            pub fn usage(&self) -> Usage {
                let usage = if self.0.reads_failure { Usage::NONE.reads_failures() } else { Usage::NONE };
                if self.0.reads_document { usage.reads(&Part::After.into(), Form::Tree) } else { usage }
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
    /// Whether it makes a new payload of ordinary records, rather than setting metadata, filtering, or dealing with
    /// failures.
    pub(crate) fn makes_payload(&self) -> bool {
        let assigns_root = |statement: &Statement| match statement {
            Statement::Assign(Target::Root(keys), value, _) => !keys.is_empty() || !keeps_or_drops(value),
            _ => false,
        };
        !self.0.reads_failure && self.0.main.statements.iter().any(assigns_root)
    }
}

/// Whether all that `root` can get from `value` is the payload's own bytes, a deletion, or nothing.
fn keeps_or_drops(value: &Expr) -> bool {
    match value {
        Expr::If(branches) | Expr::Match(_, branches) => branches.iter().all(|branch| keeps_or_drops(&branch.then)),
        Expr::Chain(_, links) => {
            matches!(&links[..], [Link::Call(site)] if matches!(site.builtin.name, "content" | "deleted" | "throw"))
        }
        _ => false,
    }
}

fn read_source<T: FromStr<Err = SyntaxError>>(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<T> {
    let parsed = match reader.get(key).map(|node| &node.kind) {
        Some(NodeKind::Text(source)) => source.parse(),
        _ => String::read(reader, key, default)?.parse(),
    };
    parsed.map_err(|error| reader.fault(key, error)).ok()
}
