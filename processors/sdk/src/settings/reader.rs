//! Looks settings up by their dotted keys, and gathers the faults.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{Defaults, Entry, Fault, Faults, Node, NodeKind, Settings, Span, join, unknown_name};

/// The state of one parse. Only implementations of [`Setting`](super::Setting) use it.
pub struct Reader<'a> {
    pub(super) defaults: &'a Defaults,
    /// Set while the settings are read of a registry that a plugin can do without.
    pub(super) is_registry_optional: bool,
    given: BTreeMap<String, &'a Entry>,
    /// The maps whose entries are among those given.
    groups: BTreeMap<String, &'a Node>,
    /// The keys that were asked for, which are the ones that exist.
    known: Vec<String>,
    /// Where a fault goes whose key is not in the file.
    span: Span,
    faults: Vec<Fault>,
}

/// Where [`Settings::check`] reports.
pub struct Check<'r, 'a> {
    reader: &'r mut Reader<'a>,
    prefix: &'r str,
}

impl Check<'_, '_> {
    /// Reports a fault at `key`, which is relative to the group. The message should not repeat the key.
    pub fn fault(&mut self, key: &str, message: impl Display) {
        self.reader.fault(&join(self.prefix, key), message);
    }

    /// Whether `key` is written with no value, which otherwise counts as leaving it out.
    pub fn is_blank(&self, key: &str) -> bool {
        self.reader.given.get(&join(self.prefix, key)).is_some_and(|entry| entry.value.is_blank())
    }
}

impl<'a> Reader<'a> {
    /// The value at `key`, unless it is missing or blank.
    pub fn get(&mut self, key: &str) -> Option<&'a Node> {
        self.known.push(key.into());
        self.peek(key)
    }

    /// As [`get`](Self::get), for a key that need not be one of this plugin's.
    pub(super) fn peek(&self, key: &str) -> Option<&'a Node> {
        self.given.get(key).map(|entry| &entry.value).filter(|node| !node.is_blank())
    }

    /// The value at `key` as it is written, for a setting whose keys with values are data and not settings.
    pub fn tree(&mut self, key: &str) -> Option<&'a Node> {
        let group = self.groups.get(key).copied();
        if let Some(Node { kind: NodeKind::Map(entries), .. }) = group {
            for inner in entries.iter().map(|entry| join(key, entry.key.trim())) {
                self.given.retain(|given, _| *given != inner && !is_below(given, &inner));
            }
        }
        self.get(key).or(group)
    }

    /// What follows `group` and a dot in each key that is given, for settings whose keys the user names.
    pub fn keys_below(&self, group: &str) -> Vec<String> {
        self.given.keys().filter(|key| is_below(key, group)).map(|key| key[group.len() + 1..].into()).collect()
    }

    /// Runs `read`, for which a [`RegistryUrl`](super::RegistryUrl) without any value is no fault.
    pub fn with_optional_registry<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_registry_optional, true);
        let settings = read(self);
        self.is_registry_optional = before;
        settings
    }

    /// Reports a fault at `key`.
    pub fn fault(&mut self, key: &str, message: impl Display) {
        let span = self.given.get(key).map_or(self.span, |entry| entry.span);
        self.faults.push(Fault { span, message: format!("`{key}`: {message}") });
    }

    /// Runs the checks of the group at `prefix`, and returns it if they pass.
    pub fn checked<S: Settings>(&mut self, prefix: &str, settings: S) -> Option<S> {
        let before = self.faults.len();
        settings.check(&mut Check { reader: self, prefix });
        (self.faults.len() == before).then_some(settings)
    }

    pub(super) fn new(node: &'a Node, defaults: &'a Defaults) -> Self {
        let mut reader = Self {
            defaults,
            given: BTreeMap::new(),
            groups: BTreeMap::new(),
            is_registry_optional: false,
            known: Vec::new(),
            span: node.span,
            faults: Vec::new(),
        };
        match &node.kind {
            NodeKind::Map(entries) => reader.flatten("", entries),
            _ if node.is_blank() => {}
            _ => reader.faults.push(Fault { span: node.span, message: "settings must be keys with values".into() }),
        }
        reader
    }

    /// The dotted key of each item of the list of groups at `key`.
    pub(super) fn items(&mut self, key: &str) -> Vec<String> {
        let item_key = |index: usize| join(key, &index.to_string());
        match self.get(key).map(|node| &node.kind) {
            None => {}
            Some(NodeKind::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    match &item.kind {
                        NodeKind::Map(entries) if !entries.is_empty() => self.flatten(&item_key(index), entries),
                        _ => self.fault(key, "each item must have keys with values"),
                    }
                }
            }
            Some(_) => self.fault(key, "must be a list"),
        }
        (0..).map(item_key).take_while(|item| self.given.keys().any(|given| is_below(given, item))).collect()
    }

    pub(super) fn finish<S>(mut self, settings: Option<S>) -> Result<S, Faults> {
        let mut spans: Vec<_> = self.given.values().map(|entry| entry.span).collect();
        spans.sort();
        let mut unexpected_maps = BTreeSet::new();
        for (key, entry) in &self.given {
            let is_empty_group = || entry.value.is_blank() && self.is_group(key);
            if !self.known.contains(key) && !is_empty_group() {
                // The keys in such a map are not named, since it may be a password in braces.
                let mut outer = key.match_indices('.').map(|(end, _)| &key[..end]);
                if let Some(map) = outer.find(|outer| self.groups.contains_key(*outer) && !self.is_group(outer)) {
                    unexpected_maps.insert(map);
                    continue;
                }
                let previous = spans[..spans.partition_point(|span| *span < entry.span)].last();
                let message = if entry.value.is_blank() && previous.is_some_and(|span| span.line == entry.span.line) {
                    // It is not named, since it may be the end of a password.
                    "a key has no value; put a value that holds a comma in quotes".into()
                } else {
                    unknown_name("setting", key, self.known.iter().map(String::as_str))
                };
                self.faults.push(Fault { span: entry.span, message });
            }
        }
        for key in unexpected_maps {
            let message = if self.known.iter().any(|known| known == key) {
                format!("`{key}`: must be a single value; put one that begins with `{{` or holds `: ` in quotes")
            } else {
                // A misspelled group is compared with as much of each known key.
                let depth = key.matches('.').count();
                let known = self
                    .known
                    .iter()
                    .map(|known| known.match_indices('.').nth(depth).map_or(known.as_str(), |(end, _)| &known[..end]));
                unknown_name("setting", key, known.collect::<BTreeSet<_>>())
            };
            self.faults.push(Fault { span: self.groups[key].span, message });
        }
        self.faults.sort_by_key(|fault| fault.span);
        settings.filter(|_| self.faults.is_empty()).ok_or(Faults(self.faults))
    }

    fn is_group(&self, key: &str) -> bool {
        self.known.iter().any(|known| is_below(known, key))
    }

    fn flatten(&mut self, prefix: &str, entries: &'a [Entry]) {
        for entry in entries {
            let key = join(prefix, entry.key.trim());
            match &entry.value.kind {
                NodeKind::Map(entries) if !entries.is_empty() => {
                    self.flatten(&key, entries);
                    self.groups.insert(key, &entry.value);
                }
                _ if self.given.insert(key.clone(), entry).is_some() => self.fault(&key, "is set twice"),
                _ => {}
            }
        }
    }
}

fn is_below(key: &str, group: &str) -> bool {
    key.strip_prefix(group).is_some_and(|rest| rest.starts_with('.'))
}
