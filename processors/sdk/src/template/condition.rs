//! A template that decides which records a step sees.

use super::Template;
use crate::settings::Scalar;
use crate::{Row, RowError, Usage};

/// A processor's `condition`: a [`Template`] that prints `true` or `false`.
///
/// Where it cannot be evaluated because it looks into a tombstone, it is false.
#[derive(Clone, Debug)]
pub struct Condition(Template);

impl Condition {
    /// The usage of a step with this condition, when `usage` is that of the step alone.
    pub fn usage(&self, usage: Usage) -> Usage {
        self.0.usage(usage).for_some_rows()
    }

    /// `text` is a buffer for what the template prints.
    #[inline]
    pub(crate) fn holds(&self, row: Row<'_>, text: &mut Vec<u8>) -> Result<bool, RowError> {
        text.clear();
        if !self.0.render_unless_tombstone(row, text)? {
            return Ok(false);
        }
        if let printed @ (b"true" | b"false") = &text[..] {
            return Ok(printed == b"true");
        }
        // What was printed may be a part of the payload, which is kept out of messages.
        let refusal = |_| RowError::record(format_args!("the condition `{}` is neither true nor false", self.0.0.text));
        <bool as Scalar>::parse(String::from_utf8_lossy(text).trim()).map_err(refusal)
    }
}

impl Scalar for Condition {
    fn parse(text: &str) -> Result<Self, String> {
        let template = Template::parse(text)?;
        if template.as_constant().is_some_and(|text| <bool as Scalar>::parse(text).is_err()) {
            return Err(r#"must be a template that prints true or false, such as {{ eq .Metadata.a "b" }}"#.into());
        }
        Ok(Self(template))
    }
}
