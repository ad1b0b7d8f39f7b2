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
    /// Python and Go count the entry type of a map field as a nested message, and Java may not. Entries are counted,
    /// unless the path then leads to an entry or nowhere.
    pub fn message_at(&self, indexes: &[u32]) -> Result<MessageDescriptor, SchemaError> {
        let follow = |count_entries: bool| {
            let (&first, nested) = indexes.split_first()?;
            nested.iter().try_fold(self.root.messages().nth(first as usize)?, |outer, &index| {
                outer.child_messages().filter(|child| count_entries || !child.is_map_entry()).nth(index as usize)
            })
        };
        follow(true).filter(|message| !message.is_map_entry()).or_else(|| follow(false)).ok_or_else(|| {
            let top_level = self.root.messages().len();
            SchemaError::Message(format!(
                "the message index path {indexes:?} leads to no message; the schema has {top_level} at its top level"
            ))
        })
    }

    /// The index path of a message, with map entries counted. Only messages of the root file have one.
    pub fn indexes(&self, message: &MessageDescriptor) -> Result<Vec<u32>, SchemaError> {
        if message.parent_file() != self.root {
            return Err(SchemaError::Message(format!(
                "message {:?} is declared in the import {:?}, and a message index can only name the schema's own",
                message.full_name(),
                message.parent_file().name()
            )));
        }
        // A descriptor path alternates between the number of a descriptor's field and an index in that field.
        Ok(message.path().iter().skip(1).step_by(2).map(|&index| index as u32).collect())
    }
}

fn list(messages: &[MessageDescriptor]) -> String {
    messages.iter().take(SUGGESTIONS).map(MessageDescriptor::full_name).collect::<Vec<_>>().join(", ")
}
