//! What data that could not be read seems to be, and which setting would read it.

use schemaduct_registry_client::{Error, ErrorKind, SchemaId};

use super::headers::Role;
use super::selector::split_type_ref;
use super::{Apicurio, Layout, SchemaHeaders, WireFormat};

const GLUE: Layout = Layout::Glue { compress: false };
const ID_BYTES: &str = "registry.apicurio.idBytes";
/// Another width most often comes with the other kind of ID, in which the same number is another schema.
const ID_KIND: &str =
    ", and with it `registry.apicurio.id` to the producer's kind, by default `globalId` in 2.x and `contentId` in 3.x";

/// A clause that says what `data`, which is no frame, seems to be instead.
pub fn guess_content(data: &[u8]) -> Option<&'static str> {
    let text = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data).trim_ascii_start();
    // The start of a file may end within a character.
    let is_utf8 = || str::from_utf8(text).err().is_none_or(|error| error.error_len().is_none());
    Some(match (data, text) {
        ([b'O', b'b', b'j', 1, ..], _) => "this is an Avro container file, not a single framed message",
        ([0xc3, 1, ..], _) => "this looks like Avro's single-object encoding, which is not supported",
        (_, [b'{' | b'[' | b'"', ..]) if is_utf8() => "this looks like plain JSON",
        _ => return None,
    })
}

impl WireFormat {
    /// Adds to a record's error which setting would read the record, if it looks like a frame of another wire format.
    #[cold]
    pub fn advise(self, error: Error, data: &[u8], headers: Option<&SchemaHeaders<'_>>) -> Error {
        match self.other_format(error.kind(), data, headers).filter(|_| error.fails_record()) {
            Some((sign, key, value)) => {
                let more = if key == ID_BYTES { ID_KIND } else { "" };
                Error::new(error.kind(), format!("{error}; {sign}: set `{key}: {value}`{more}"))
            }
            None => error,
        }
    }

    /// What gives the other format away, and the key and value of the setting for it.
    fn other_format(
        self,
        failure: ErrorKind,
        data: &[u8],
        headers: Option<&SchemaHeaders<'_>>,
    ) -> Option<(&'static str, &'static str, &'static str)> {
        let wire_format = |sign, name| Some((sign, "registry.wireFormat", name));
        let has_header = |role| headers.is_some_and(|headers| headers.get(role).is_some());
        let is_apicurio = matches!(self.layout, Layout::Apicurio(_));
        if !is_apicurio && has_header(Role::GlobalId) {
            return wire_format("the record has Apicurio's header with a global ID", "apicurio2");
        }
        if !is_apicurio && has_header(Role::ContentId) {
            return wire_format("the record has Apicurio's header with a content ID", "apicurio");
        }
        if self.layout != Layout::Confluent && has_header(Role::Prefix) {
            return wire_format("the record has Confluent's header with a schema ID", "confluent");
        }
        let Ok(frame) = self.parse(data, headers) else {
            return match (self.layout, Layout::Confluent.split(data).map(|frame| frame.id)) {
                _ if GLUE.split(data).is_some() => wire_format(
                    "the registry may have to be glue://REGION/REGISTRY, since this looks like an AWS Glue frame",
                    "glue",
                ),
                (Layout::Confluent, _) | (_, None) => None,
                (Layout::Apicurio(Apicurio { has_long_id: true, .. }), Some(SchemaId::Id(_))) => short_id(),
                (Layout::Apicurio(_), Some(SchemaId::Id(_))) => None,
                _ => wire_format("this looks like a Confluent frame", "confluent"),
            };
        };
        let has_type_ref = split_type_ref(frame.body()).is_some();
        match (self.layout, failure, frame.id.number()) {
            (Layout::Confluent, ErrorKind::NotFound, Some(0)) => {
                wire_format("the record may have one of Apicurio's 8-byte IDs", "apicurio2")
            }
            (Layout::Confluent, ErrorKind::BadRecord, _) if has_type_ref => {
                wire_format("the message begins with Apicurio's reference to its type", "apicurio")
            }
            (Layout::Apicurio(Apicurio { has_long_id: false, .. }), ErrorKind::NotFound, Some(0)) => {
                Some(("the ID may have 8 bytes", ID_BYTES, "8"))
            }
            (Layout::Apicurio(_), ErrorKind::NotFound, Some(number)) if number > u32::MAX.into() => short_id(),
            _ => None,
        }
    }
}

fn short_id() -> Option<(&'static str, &'static str, &'static str)> {
    Some(("the ID may have 4 bytes", ID_BYTES, "4"))
}
