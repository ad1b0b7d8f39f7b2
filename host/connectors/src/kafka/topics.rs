//! The topics that a source reads: names, and patterns.

use std::collections::BTreeSet;
use std::fmt;

use regex::bytes::{Regex, RegexBuilder};
use schemaduct_sdk::settings::{Node, NodeKind, NonEmpty, Parameter, Reader, Scalar, Setting};

use super::Topic;

/// Names of topics, and regular expressions that begin with `^`.
#[derive(Clone, Debug, Default)]
pub struct Topics {
    pub(super) names: BTreeSet<Topic>,
    patterns: Vec<Regex>,
}

impl Topics {
    /// Reads names and patterns with commas between. A comma within braces or brackets belongs to its pattern.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut is_enclosed = false;
        let items = text.split(|letter| {
            is_enclosed = matches!(letter, '{' | '[') || (is_enclosed && !matches!(letter, '}' | ']'));
            letter == ',' && !is_enclosed
        });
        let mut topics = Self::default();
        for item in items.map(str::trim).filter(|item| !item.is_empty()) {
            if item.starts_with('^') {
                topics.patterns.push(pattern(item)?);
            } else {
                topics.names.insert(Topic::parse(item)?);
            }
        }
        Ok(topics)
    }

    /// Whether `topic` is named or matches. Kafka's internal topics match only a pattern that begins with `^__`.
    pub fn contains(&self, topic: &str) -> bool {
        let may_match = |pattern: &&Regex| !is_internal(topic) || pattern.as_str().starts_with("^__");
        self.is_named(topic) || self.patterns.iter().filter(may_match).any(|pattern| pattern.is_match(topic.as_bytes()))
    }

    pub(super) fn is_named(&self, topic: &str) -> bool {
        self.names.iter().any(|name| name.0 == topic)
    }

    pub(super) fn has_pattern(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub(super) fn is_single(&self) -> bool {
        self.names.len() == 1 && !self.has_pattern()
    }
}

impl Setting for Topics {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let items = NonEmpty::<String>::read(reader, key, default)?;
        // The items of a text have lost what stood around its commas.
        let text = match reader.get(key) {
            Some(Node { kind: NodeKind::Text(text), .. }) => text.to_string(),
            _ => items.join(","),
        };
        Self::parse(&text).map_err(|message| reader.fault(key, message)).ok()
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        NonEmpty::<String>::describe(parameter, parameters);
    }
}

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = self.names.iter().map(|name| name.0.as_str()).chain(self.patterns.iter().map(Regex::as_str));
        f.write_str(&items.collect::<Vec<_>>().join(",").replace(char::is_control, " "))
    }
}

/// Whether the brokers keep `topic` for themselves, as they do `__consumer_offsets`.
pub(super) fn is_internal(topic: &str) -> bool {
    topic.starts_with("__")
}

fn pattern(text: &str) -> Result<Regex, String> {
    // Names are ASCII.
    RegexBuilder::new(text).unicode(false).build().map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("`{}` is no regular expression: {reason}", text.replace(char::is_control, " "))
    })
}
