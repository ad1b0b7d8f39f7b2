//! Go templates over a record, such as `{{ index .Metadata "opencdc.collection" }}-value`.

mod compare;
mod compiled;
mod condition;
mod engine;
mod sprig;

use std::fmt;
use std::sync::Arc;

use crate::settings::Scalar;
use crate::{Data, Form, Part, Row, RowError, Usage};
use compiled::Piece;
pub use condition::Condition;

/// A Go `text/template` over `.Position`, `.Operation`, `.Metadata`, `.Key`, `.Payload.Before` and `.Payload.After`.
///
/// A template that only prints fields, or compares them to literals, works on JSON text and allocates nothing when it
/// is rendered. Only the commonest of Sprig's functions are there. It differs from Go in three ways: raw data that is
/// UTF-8 is a string, text that spells a number compares as one, and printing a value that is missing fails the record
/// where Go prints `<no value>` or nothing.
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
    /// Absent in WebAssembly, since its parser needs a thread.
    engine: Option<gtmpl_ng::Template>,
    /// The same template, if all of it is of the simple forms.
    pieces: Option<Vec<Piece>>,
}

impl Template {
    /// The text, if it has no actions and so is the same for every record.
    pub fn as_constant(&self) -> Option<&str> {
        Some(self.0.text.as_str()).filter(|text| !text.contains("{{"))
    }

    /// Adds what the template reads to `usage`.
    pub fn usage(&self, usage: Usage) -> Usage {
        match &self.0.pieces {
            Some(_) => usage,
            None => Part::ALL.into_iter().fold(usage, |usage, part| usage.reads(&part.into(), Form::Tree)),
        }
    }

    /// Appends the template's text for `row`. After a failure, `out` is as it was.
    pub fn render(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        let start = out.len();
        // Whatever is unusual about a record, failures too, is left to the engine, so that each rule exists once.
        if self.0.pieces.as_ref().is_some_and(|pieces| pieces.iter().all(|piece| piece.render(row, out).is_some())) {
            return Ok(());
        }
        out.truncate(start);
        let engine = self.0.engine.as_ref().ok_or_else(|| "a value that it uses is missing or of another type".into());
        let text = engine
            .and_then(|engine| engine::render(engine, row))
            .map_err(|reason| RowError::record(format_args!("template `{}`: {reason}", self.0.text)))?;
        out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// Like [`Self::render`], but gives `false` where the template fails on a tombstone that it looks into.
    #[inline]
    pub fn render_unless_tombstone(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<bool, RowError> {
        match self.render(row, out) {
            Err(_) if row.data(Part::After) == Data::Absent && self.0.text.contains(".Payload.After") => Ok(false),
            result => result.map(|()| true),
        }
    }
}

impl Scalar for Template {
    fn parse(text: &str) -> Result<Self, String> {
        let engine = (!cfg!(target_family = "wasm")).then(|| engine::parse(text)).transpose()?;
        let pieces = compiled::compile(text);
        if engine.is_none() && pieces.is_none() {
            let example = r#"`{{ .Key.table }}` or `{{ index .Metadata "opencdc.collection" }}`"#;
            return Err(format!("in WebAssembly, a template can only print fields, as in {example}"));
        }
        Ok(Self(Arc::new(Parsed { text: text.into(), engine, pieces })))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.0.text).finish()
    }
}
