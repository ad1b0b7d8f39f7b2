//! What ties a message to its schema: a prefix in front of it, or Kafka headers beside it.
//!
//! A [`WireFormat`] says whose frames these are. It splits one into a [`Frame`], and a [`Framer`] writes them. Nothing
//! here allocates for a record, except to describe a fault.
//!
//! | Layout | Prefix | What selects a Protobuf message |
//! |---|---|---|
//! | Confluent | `00` and a 4-byte ID, or `01` and a GUID | its indexes |
//! | Glue | `03`, `00` or `05` (zlib), and the version's UUID | its position among the sorted names |
//! | Apicurio | `00` and a 4-byte or 8-byte ID | its simple name, its indexes, or both |
//!
//! ```
//! use schemaduct_registry_client::SchemaId;
//! use schemaduct_serdes::wire::WireFormat;
//!
//! let frame = WireFormat::default().parse(b"\0\0\0\0\x07\x02\x04body", None)?;
//! assert_eq!(frame.id, SchemaId::Id(7));
//! let (selector, body) = frame.protobuf()?;
//! assert_eq!((selector.indexes.unwrap().path(), body), (vec![2], &b"body"[..]));
//! # Ok::<(), schemaduct_registry_client::Error>(())
//! ```

mod advice;
mod frame;
mod framer;
mod headers;
mod selector;
mod zlib;

use schemaduct_registry_client::{Error, ErrorKind, SchemaId};

pub use advice::guess_content;
pub use frame::{Frame, is_framed};
pub use framer::Framer;
pub use headers::{KEY_SCHEMA_HEADER, SchemaHeaders, Side, VALUE_SCHEMA_HEADER};
pub use selector::{Indexes, Selector};
pub(crate) use zlib::Deflater;
pub use zlib::Inflater;

/// The first byte of a prefix with a number, Confluent's or Apicurio's.
const MAGIC_ID: u8 = 0;
const MAGIC_GUID: u8 = 1;
const MAGIC_GLUE: u8 = 3;
/// The second byte of Glue's prefix.
const GLUE_PLAIN: u8 = 0;
const GLUE_ZLIB: u8 = 5;

/// How the messages of a topic name their schemas. By default, as Confluent's serializers do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WireFormat {
    /// Whose frames they are.
    pub layout: Layout,
    /// Whether message indexes count the entry types of Protobuf maps. If that is not known, indexes that could name
    /// two messages are refused.
    pub count_map_entries: Option<bool>,
}

/// The serializers whose frames are read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Confluent's.
    #[default]
    Confluent,
    /// Those of the AWS Glue Schema Registry.
    Glue {
        /// Whether to write with zlib. Each frame says whether it is compressed, so both kinds are always read.
        compress: bool,
    },
    /// Apicurio's.
    Apicurio(Apicurio),
}

/// The choices of Apicurio's serializers, which their frames do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Apicurio {
    /// Whether a prefix holds a global ID, rather than a content ID. A header's name says which it holds.
    pub has_global_id: bool,
    /// Whether the ID in a prefix has 8 bytes, rather than 4.
    pub has_long_id: bool,
    /// Whether a Protobuf message follows a reference to its type.
    pub has_type_ref: bool,
    /// Whether a header that names the type stands in for that reference.
    pub header_replaces_type_ref: bool,
    /// Whether a Protobuf message follows its indexes. They come after the reference.
    pub has_indexes: bool,
}

/// Where a record has its schema's ID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IdPlacement {
    /// In front of the message.
    #[default]
    Prefix,
    /// In a Kafka header.
    Header,
}

impl WireFormat {
    /// Whether an Avro value whose schema is just `bytes` is written without its length, as only Confluent does.
    pub fn has_bare_root_bytes(self) -> bool {
        self.layout == Layout::Confluent
    }
}

impl From<Layout> for WireFormat {
    fn from(layout: Layout) -> Self {
        Self { layout, count_map_entries: None }
    }
}

impl Apicurio {
    /// The defaults of version 2.
    pub const V2: Self = Self { has_global_id: true, has_long_id: true, header_replaces_type_ref: true, ..Self::V3 };
    /// The defaults of version 3.
    pub const V3: Self = Self {
        has_global_id: false,
        has_long_id: false,
        has_type_ref: true,
        header_replaces_type_ref: false,
        has_indexes: false,
    };

    /// The ID that a prefix means by `number`.
    fn id(self, number: u64) -> SchemaId {
        if self.has_global_id { SchemaId::GlobalId(number) } else { SchemaId::ContentId(number) }
    }
}

#[cold]
fn bad_frame(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::BadRecord, message)
}
