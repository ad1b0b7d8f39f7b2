//! From a frame's selector to the message of a Protobuf file, and back.

use prost_reflect::MessageDescriptor;
use schemaduct_value::{Error, Result, excerpt};

use crate::protobuf::Schema;
use crate::wire::{Indexes, Layout, Selector, WireFormat};

/// The message that a frame selects. Indexes go before a name, which cannot reach a nested message.
pub(crate) fn message(file: &Schema, selector: Selector<'_>, wire: WireFormat) -> Result<MessageDescriptor> {
    match selector {
        Selector { indexes: Some(indexes), .. } => match wire.count_map_entries {
            Some(count) => file.message_at_counting(&indexes.path(), count),
            None => file.message_at(&indexes.path()),
        }
        .map_err(Error::schema),
        Selector { position: Some(position), .. } => {
            let all = sorted_messages(file);
            all.get(position as usize).filter(|message| !message.is_map_entry()).cloned().ok_or_else(|| {
                Error::schema(format_args!("the message index {position} leads to no message, of {}", all.len()))
            })
        }
        Selector { name: Some(name), .. } => {
            let found = file.root().messages().find(|message| message.name().as_bytes() == name);
            found.ok_or_else(|| Error::schema(format_args!("the schema has no top-level message {}", excerpt(name))))
        }
        _ => file.default_message().map_err(|_| {
            Error::schema("the frame does not say which of the schema's messages it holds, and there is not just one")
        }),
    }
}

/// How frames select `message`. Indexes are spelled in `buffer`.
pub(crate) fn selector<'a>(
    file: &Schema,
    message: &'a MessageDescriptor,
    wire: WireFormat,
    buffer: &'a mut Vec<u8>,
) -> Result<Selector<'a>> {
    let mut selector = Selector::default();
    let has_indexes = match wire.layout {
        Layout::Confluent => true,
        Layout::Glue { .. } => {
            let position = sorted_messages(file).iter().position(|other| other == message);
            selector.position = Some(position.ok_or_else(|| out_of_reach(message, "the schema's own"))? as u32);
            false
        }
        Layout::Apicurio(apicurio) => {
            if !apicurio.has_indexes && !file.root().messages().any(|other| other == *message) {
                return Err(out_of_reach(message, "those at the schema's top level"));
            }
            selector.name = Some(message.name().as_bytes());
            apicurio.has_indexes
        }
    };
    if has_indexes {
        let path = match wire.count_map_entries {
            Some(count) => file.indexes_counting(message, count),
            None => file.indexes(message),
        };
        selector.indexes = Some(Indexes::new(&path.map_err(Error::schema)?, buffer));
    }
    Ok(selector)
}

/// Glue's order of the root file's messages, in which the entry types of maps count.
fn sorted_messages(file: &Schema) -> Vec<MessageDescriptor> {
    let (mut all, mut unvisited) = (Vec::new(), Vec::from_iter(file.root().messages()));
    while let Some(message) = unvisited.pop() {
        unvisited.extend(message.child_messages());
        all.push(message);
    }
    all.sort_by(|one, other| one.full_name().cmp(other.full_name()));
    all
}

fn out_of_reach(message: &MessageDescriptor, reach: &str) -> Error {
    Error::schema(format_args!("this wire format cannot name the message {:?}, only {reach}", message.full_name()))
}
