//! Finds a message by its name, or by the index path that a registry's wire header holds.

use prost_reflect::MessageDescriptor;

use super::{Schema, SchemaError};

/// How many names an error offers.
const SUGGESTIONS: usize = 5;

impl Schema {
    /// The message of that full name, in any of the schema's files.
    pub fn message(&self, name: &str) -> Result<MessageDescriptor, SchemaError> {
        let pool = self.root.parent_pool();
        pool.get_message_by_name(name).filter(|message| !message.is_map_entry()).ok_or_else(|| {
            let wanted = name.to_lowercase();
            let mut messages: Vec<_> = pool.all_messages().filter(|message| !message.is_map_entry()).collect();
            messages.sort_by_cached_key(|message| {
                let distance = |name: &str| strsim::levenshtein(&wanted, &name.to_lowercase());
                distance(message.full_name()).min(distance(message.name()))
            });
            SchemaError::Message(match messages.len() {
                0 => format!("the schema has no message {name:?}, nor any other"),
                _ => format!("the schema has no message {name:?}; the nearest are {}", list(&messages)),
            })
        })
    }

    /// The top-level messages of the root file.
    pub fn top_level_messages(&self) -> impl Iterator<Item = MessageDescriptor> {
        self.root.messages()
    }

    /// The only top-level message of the root file.
    pub fn default_message(&self) -> Result<MessageDescriptor, SchemaError> {
        match &self.root.messages().collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => Err(SchemaError::Message("the schema declares no message".into())),
            all => Err(SchemaError::Message(format!(
                "the schema has {} top-level messages, so `message` must name one, such as {}",
                all.len(),
                list(all)
            ))),
        }
    }

    /// The message at an index path: its position in the root file, then in each message around it.
    ///
    /// Python and Go count the entry type of a map field as a nested message, and Java may not. A path that leads to
    /// one message in the first way and to another in the second is refused, since the bytes cannot tell which is meant.
    pub fn message_at(&self, indexes: &[u32]) -> Result<MessageDescriptor, SchemaError> {
        match [true, false].map(|count_map_entries| self.message_at_counting(indexes, count_map_entries)) {
            [Ok(counted), Ok(skipped)] if counted != skipped => Err(SchemaError::Message(format!(
                "the message index path {indexes:?} names {} if map fields count as nested messages, as they do for \
                 Python and Go, and {} if not, as may be so for Java; set `registry.countMapEntries` \
                 (for a command, --registry-count-map-entries) to true or false",
                counted.full_name(),
                skipped.full_name()
            ))),
            [counted, skipped] => counted.or(skipped),
        }
    }

    /// As [`message_at`](Self::message_at), where it is known whether the entry types of maps are counted.
    pub fn message_at_counting(
        &self,
        indexes: &[u32],
        count_map_entries: bool,
    ) -> Result<MessageDescriptor, SchemaError> {
        let found = indexes.split_first().and_then(|(&first, rest)| {
            rest.iter().try_fold(self.root.messages().nth(first as usize)?, |outer, &index| {
                nested(&outer, count_map_entries).nth(index as usize)
            })
        });
        found.filter(|message| !message.is_map_entry()).ok_or_else(|| {
            let top_level = self.root.messages().len();
            SchemaError::Message(format!(
                "the message index path {indexes:?} leads to no message; the schema has {top_level} at its top level"
            ))
        })
    }

    /// The index path of a message, with map entries counted. It is refused if [`message_at`](Self::message_at) would
    /// refuse it. Only messages of the root file have one.
    pub fn indexes(&self, message: &MessageDescriptor) -> Result<Vec<u32>, SchemaError> {
        let indexes = self.indexes_counting(message, true)?;
        self.message_at(&indexes).map(|_| indexes)
    }

    /// As [`indexes`](Self::indexes), where it is known whether the readers count the entry types of maps.
    pub fn indexes_counting(
        &self,
        message: &MessageDescriptor,
        count_map_entries: bool,
    ) -> Result<Vec<u32>, SchemaError> {
        if message.parent_file() != self.root {
            return Err(SchemaError::Message(format!(
                "message {:?} is declared in the import {:?}, and a message index can only name the schema's own",
                message.full_name(),
                message.parent_file().name()
            )));
        }
        let outwards = std::iter::successors(Some(message.clone()), MessageDescriptor::parent_message);
        let index_of = |inner: MessageDescriptor| match inner.parent_message() {
            Some(outer) => nested(&outer, count_map_entries).take_while(|other| *other != inner).count() as u32,
            None => self.root.messages().take_while(|other| *other != inner).count() as u32,
        };
        let mut indexes: Vec<_> = outwards.map(index_of).collect();
        indexes.reverse();
        Ok(indexes)
    }
}

fn nested(outer: &MessageDescriptor, count_map_entries: bool) -> impl Iterator<Item = MessageDescriptor> {
    outer.child_messages().filter(move |child| count_map_entries || !child.is_map_entry())
}

fn list(messages: &[MessageDescriptor]) -> String {
    messages.iter().take(SUGGESTIONS).map(MessageDescriptor::full_name).collect::<Vec<_>>().join(", ")
}
