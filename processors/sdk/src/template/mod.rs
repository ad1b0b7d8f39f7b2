//! Go templates over a record, such as `{{ index .Metadata "opencdc.collection" }}-value`.

mod compare;
mod condition;
mod functions;
mod lex;
mod parse;
mod run;
mod tree;
mod value;

use std::fmt;
use std::sync::Arc;

use crate::settings::Scalar;
use crate::{Data, Field, Form, Part, Reference, Row, RowError, Usage};
pub use condition::Condition;
use tree::Tree;

/// An error is the reason why a template is invalid, or fails on a record.
type Result<T, E = String> = std::result::Result<T, E>;

/// How deep `if`, `with`, `range` and named templates may be inside each other. Parsing and running recurse at each.
const MAX_BLOCK_DEPTH: usize = 100;

const PRINTS_MISSING_VALUE: &str = "it prints a value that the record does not have";

/// A Go `text/template` over `.Position`, `.Operation`, `.Metadata`, `.Key`, `.Payload.Before` and `.Payload.After`.
///
/// It reads the record in place. Only the commonest of Sprig's functions are there. It differs from Go in three ways:
/// raw data that is UTF-8 is a string, text that spells a number compares as one, and printing fails the record where Go
/// would write `<no value>`, `<nil>`, nothing or a marker such as `%!d(string=a)` in place of a value.
///
/// ```
/// use schemaduct_sdk::{Batch, Record, Template, settings::Scalar};
///
/// let subject = Template::parse("{{ .Metadata.topic }}-value")?;
/// let batch = Batch::from_iter([Record { metadata: [("topic".into(), "orders".into())].into(), ..Record::default() }]);
/// let mut out = Vec::new();
/// subject.render(batch.rows().next().unwrap(), &mut out).unwrap();
/// assert_eq!(out, b"orders-value");
/// # Ok::<(), String>(())
/// ```
#[derive(Clone)]
pub struct Template(Arc<Parsed>);

struct Parsed {
    text: String,
    is_constant: bool,
    tree: Tree,
}

impl Template {
    /// The text, if it has no actions and so is the same for every record.
    #[inline]
    pub fn as_constant(&self) -> Option<&str> {
        self.0.is_constant.then_some(&self.0.text)
    }

    /// Adds what the template reads to `usage`.
    pub fn usage(&self, usage: Usage) -> Usage {
        let parts = |parts: &[Part], usage| {
            parts.iter().fold(usage, |usage: Usage, &part| usage.reads(&part.into(), Form::Tree))
        };
        self.0.tree.reads.iter().fold(usage, |usage, reference| match reference {
            Reference::Field(field) => usage.reads(field, Form::Tree),
            Reference::Payload => parts(&[Part::Before, Part::After], usage),
            Reference::Record => parts(&Part::ALL, usage).reads_metadata(),
            Reference::Metadata => usage.reads_metadata(),
            Reference::Position | Reference::Operation => usage,
        })
    }

    /// Appends the template's text for `row`. After a failure, `out` is as it was.
    pub fn render(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        if let Some(text) = self.as_constant() {
            out.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        let start = out.len();
        run::run(&self.0.tree, row, out).map_err(|reason| {
            out.truncate(start);
            RowError::record(format_args!("template `{}`: {reason}", self.0.text))
        })
    }

    /// Like [`Self::render`], but gives `false` where the template fails on a tombstone that it looks into.
    #[inline]
    pub fn render_unless_tombstone(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<bool, RowError> {
        let is_after =
            |read: &Reference| matches!(read, Reference::Field(Field::Data(Part::After, _)) | Reference::Payload);
        match self.render(row, out) {
            Err(_) if row.data(Part::After) == Data::Absent && self.0.tree.reads.iter().any(is_after) => Ok(false),
            result => result.map(|()| true),
        }
    }
}

impl Scalar for Template {
    fn parse(text: &str) -> Result<Self, String> {
        let tree = parse::parse(text).map_err(|reason| format!("is not a valid template: {reason}"))?;
        Ok(Self(Arc::new(Parsed { text: text.into(), is_constant: !text.contains("{{"), tree })))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.0.text).finish()
    }
}
