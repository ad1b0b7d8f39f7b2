//! One table of resolved features, which proto2, proto3 and the editions fill in their own ways:
//! <https://protobuf.dev/editions/features/>.

use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor};

use super::Presence;
use crate::Schema;
use crate::schema::Edition;

#[derive(Clone, Copy)]
pub(super) struct Features {
    edition: Edition,
    pub(super) presence: Presence,
    pub(super) closed_enums: bool,
    pub(super) packed: bool,
    pub(super) checks_utf8: bool,
    pub(super) delimited: bool,
}

impl Features {
    /// What holds for the declarations in a message, or without one at the top of a file.
    pub(super) fn within(schema: &Schema, file: &FileDescriptor, message: Option<&MessageDescriptor>) -> Self {
        if let Some(message) = message {
            return Self::within(schema, file, message.parent_message().as_ref()).with(|| message.options());
        }
        let edition = schema.edition(file);
        let is_proto2 = edition == Edition::Proto2;
        let defaults = Self {
            edition,
            presence: if edition == Edition::Proto3 { Presence::Implicit } else { Presence::Explicit },
            closed_enums: is_proto2,
            packed: !is_proto2,
            checks_utf8: !is_proto2,
            delimited: false,
        };
        defaults.with(|| file.options())
    }

    /// Applies the `features` among a declaration's options.
    pub(super) fn with(mut self, options: impl FnOnce() -> DynamicMessage) -> Self {
        if matches!(self.edition, Edition::Proto2 | Edition::Proto3) {
            return self;
        }
        let options = options();
        let features = options.get_field_by_name("features");
        for (feature, value) in features.iter().filter_map(|set| set.as_message()).flat_map(DynamicMessage::fields) {
            // The values are matched by number, since the descriptor.proto at hand may be older than the edition.
            match (feature.name(), value.as_enum_number()) {
                ("field_presence", Some(1)) => self.presence = Presence::Explicit,
                ("field_presence", Some(2)) => self.presence = Presence::Implicit,
                ("field_presence", Some(3)) => self.presence = Presence::Required,
                ("enum_type", Some(number)) => self.closed_enums = number == CLOSED,
                ("repeated_field_encoding", Some(number)) => self.packed = number == PACKED,
                ("utf8_validation", Some(number)) => self.checks_utf8 = number == VERIFY,
                ("message_encoding", Some(number)) => self.delimited = number == DELIMITED,
                _ => {}
            }
        }
        self
    }
}

const CLOSED: i32 = 2;
const PACKED: i32 = 1;
const VERIFY: i32 = 2;
const DELIMITED: i32 = 2;
