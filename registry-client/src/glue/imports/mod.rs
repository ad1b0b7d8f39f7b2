//! The Protobuf files that AWS's serializers bring with them, and that the schemas of its Kafka Connect converter import.
//!
//! Glue holds neither them nor references to them, so they are given as if it did. They are not built into the codec,
//! since their paths could be those of anyone's own files.

use crate::{Format, Reference, Schema};

const FILES: [(&str, &str); 2] = [
    ("additionalTypes/decimal.proto", include_str!("decimal.proto")),
    ("metadata/metadata.proto", include_str!("metadata.proto")),
];

/// A reference for each of the files that `text` names. One too many does no harm.
pub(super) fn references(text: &str) -> Vec<Reference> {
    let named = FILES.into_iter().filter(|(path, _)| text.contains(path));
    named.map(|(path, _)| Reference { name: path.to_owned(), subject: path.to_owned(), version: 1 }).collect()
}

/// The target of one of those references. No schema in Glue has a slash in its name, so none is hidden.
pub(super) fn find(subject: &str) -> Option<Schema> {
    FILES.into_iter().find(|(path, _)| *path == subject).map(|(_, text)| Schema::new(Format::Protobuf, text))
}
