//! Sets a nested field of JSON text, by copying the text around it.

use std::ops::Range;

use schemaduct_value::{JsonSink, Sink};

use super::Output;
use crate::inspect::Reach;
use crate::{Data, json};

/// Where in some JSON text a nested field is, or would be.
pub(super) struct Gap<'a> {
    text: &'a [u8],
    /// What the field's value replaces: the old value, a null above it, or nothing at the end of an object.
    range: Range<usize>,
    /// The keys that the text lacks.
    missing: &'a [String],
}

impl<'a> Gap<'a> {
    /// `None` unless `whole` is JSON text. `reach` is how far `path` leads into it.
    #[inline]
    pub(super) fn new(whole: Data<'a>, reach: Reach<'a>, path: &'a [String]) -> Option<Self> {
        let (Data::Json(text), Data::Json(last)) = (whole, reach.data) else { return None };
        let (start, missing) = (json::offset_of(last, text), &path[reach.depth..]);
        let end = start + last.len();
        let range = if missing.is_empty() || last == b"null" { start..end } else { end - 1..end - 1 };
        Some(Self { text, range, missing })
    }

    /// Appends the text with `output` in the gap, and says whether that is a change. Only a value makes parents.
    #[inline]
    pub(super) fn fill(&self, output: &Output, appended: &[u8], out: &mut Vec<u8>) -> bool {
        if matches!(output, Output::Unchanged) || (matches!(output, Output::Absent) && !self.missing.is_empty()) {
            return false;
        }
        let head = &self.text[..self.range.start];
        out.extend_from_slice(head);
        let joins_object = self.range.is_empty();
        for (depth, key) in self.missing.iter().enumerate() {
            if depth > 0 || !joins_object {
                out.push(b'{');
            } else if !head.ends_with(b"{") {
                out.push(b',');
            }
            json::write_string(key, out);
            out.push(b':');
        }
        match (output, str::from_utf8(appended)) {
            (Output::Unchanged | Output::Absent, _) => JsonSink::new(out).null(),
            (Output::Text, Ok(text)) => json::write_string(text, out),
            (Output::Text | Output::Raw, _) => JsonSink::new(out).bytes(appended),
            (Output::Json, _) => out.extend_from_slice(appended),
            (Output::Tree(value), _) => value.write_json(out),
        }
        out.extend(std::iter::repeat_n(b'}', self.missing.len().saturating_sub(joins_object.into())));
        out.extend_from_slice(&self.text[self.range.end..]);
        true
    }
}
