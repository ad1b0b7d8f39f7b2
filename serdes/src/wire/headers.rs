//! The Kafka headers that say how a key or a value was serialized.

/// Confluent's header with the prefix of a key.
pub const KEY_SCHEMA_HEADER: &str = "__key_schema_id";
/// Confluent's header with the prefix of a value.
pub const VALUE_SCHEMA_HEADER: &str = "__value_schema_id";

/// A record's key or its value. Each has headers of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The key.
    Key,
    /// The value.
    Value,
}

/// What a header holds. All but the first are Apicurio's.
#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Prefix,
    GlobalId,
    ContentId,
    /// The simple name of a Protobuf message.
    MessageName,
    /// Avro's `BINARY` or `JSON`.
    Encoding,
}

/// In the order of [`Role`]. The last has no role, since it names a Java class, but it is outdated with the others.
const KEY_HEADERS: [&str; 6] = [
    KEY_SCHEMA_HEADER,
    "apicurio.key.globalId",
    "apicurio.key.contentId",
    "apicurio.protobuf.type.key",
    "apicurio.key.encoding",
    "apicurio.key.msgType",
];
const VALUE_HEADERS: [&str; 6] = [
    VALUE_SCHEMA_HEADER,
    "apicurio.value.globalId",
    "apicurio.value.contentId",
    "apicurio.protobuf.type",
    "apicurio.value.encoding",
    "apicurio.value.msgType",
];

/// The schema headers of one key or value, in any wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SchemaHeaders<'a>([Option<&'a [u8]>; 6]);

impl Side {
    /// Whether `name` is one of this side's schema headers. They no longer hold once it is decoded or framed anew.
    #[inline]
    pub fn is_schema_header(self, name: &[u8]) -> bool {
        self.position(name).is_some()
    }

    pub(super) fn header(self, role: Role) -> &'static str {
        self.headers()[role as usize]
    }

    #[inline]
    fn position(self, name: &[u8]) -> Option<usize> {
        self.headers().iter().position(|known| known.as_bytes() == name)
    }

    #[inline]
    fn headers(self) -> &'static [&'static str; 6] {
        match self {
            Self::Key => &KEY_HEADERS,
            Self::Value => &VALUE_HEADERS,
        }
    }
}

impl<'a> SchemaHeaders<'a> {
    /// Those among a record's headers, if it has any. The last of each name counts, and a null one is as good as none.
    #[inline]
    pub fn find(side: Side, headers: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>) -> Option<Self> {
        let mut found = None;
        for (name, value) in headers {
            if let Some(position) = side.position(name) {
                found.get_or_insert_with(Self::default).0[position] = value;
            }
        }
        found
    }

    /// The names of those that the record has.
    pub fn names(&self, side: Side) -> impl Iterator<Item = &'static str> + use<> {
        let is_present = self.0.map(|value| value.is_some());
        side.headers().iter().zip(is_present).filter_map(|(name, is_present)| is_present.then_some(*name))
    }

    /// The names and values of those that the record has.
    pub fn entries(&self, side: Side) -> impl Iterator<Item = (&'static str, &'a [u8])> + use<'a> {
        side.headers().iter().zip(self.0).filter_map(|(name, value)| Some((*name, value?)))
    }

    /// The same headers, with their values wherever `copy` puts them.
    pub fn copied<'b>(&self, copy: impl Fn(&[u8]) -> &'b [u8]) -> SchemaHeaders<'b> {
        SchemaHeaders(self.0.map(|value| value.map(&copy)))
    }

    #[inline]
    pub(super) fn get(&self, role: Role) -> Option<&'a [u8]> {
        self.0[role as usize]
    }

    /// Whether they name a schema, in any wire format.
    pub fn has_id(&self) -> bool {
        self.get(Role::Prefix).or(self.get(Role::GlobalId)).or(self.get(Role::ContentId)).is_some()
    }
}
