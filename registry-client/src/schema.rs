use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// How a frame names its schema. IDs have no order. One prints as `schema ID 7` or `schema GUID 095d71cf-...`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)] // The tag is then as wide as the usual ID, so that one is not put together from pieces for each record.
pub enum SchemaId {
    /// Unique within one context of one registry.
    Id(u32),
    /// Confluent's GUID, which is derived from the schema's content, or the UUID of a version in AWS Glue.
    Guid(Uuid),
    /// Apicurio's ID of a schema's text, whichever versions hold it.
    ContentId(u64),
    /// Apicurio's ID of one version of one artifact.
    GlobalId(u64),
}

/// The language of a schema. Prints and parses as the registry's `schemaType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `AVRO`
    Avro,
    /// `PROTOBUF`
    Protobuf,
    /// `JSON`, which is JSON Schema.
    Json,
}

/// A schema as a registry holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schema {
    /// The language of `text`.
    pub format: Format,
    /// The schema. For Protobuf it is `.proto` text, or base64 of one `FileDescriptorProto`.
    pub text: String,
    /// The schemas that `text` uses directly.
    pub references: Vec<Reference>,
    /// Whether it carries a `ruleSet`, such as field encryption, which producers are expected to apply.
    /// Registration ignores it.
    pub has_rules: bool,
    /// Whether a consumer must apply one of those rules to get the right values, as it must to decrypt.
    pub has_read_rules: bool,
}

/// One schema's use of another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "rest", derive(serde::Serialize, serde::Deserialize))]
pub struct Reference {
    /// An Avro type's full name, or a Protobuf import path.
    pub name: String,
    /// The subject that holds it. Without a context, it lies in that of the schema that refers to it.
    pub subject: String,
    /// Its version under `subject`.
    pub version: u32,
}

/// Selects a version of a subject. Prints and parses as `latest` or the number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Version {
    /// The highest that is not deleted.
    #[default]
    Latest,
    /// Counted from 1.
    Number(u32),
}

/// One version of a subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubjectVersion {
    /// The subject.
    pub subject: String,
    /// Counted from 1.
    pub version: u32,
    /// The ID that the registry knows the schema by.
    pub id: SchemaId,
    /// Absent on registries that have no GUIDs.
    pub guid: Option<Uuid>,
    /// Only Apicurio has these.
    pub global_id: Option<u64>,
    /// The schema as stored, which may be spaced differently from what was registered.
    pub schema: Arc<Schema>,
}

impl SchemaId {
    /// The number, unless this is a UUID.
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Id(id) => Some(id.into()),
            Self::ContentId(id) | Self::GlobalId(id) => Some(id),
            Self::Guid(_) => None,
        }
    }

    /// The number or the UUID, without its kind.
    pub fn text(self) -> String {
        match self {
            Self::Id(id) => id.to_string(),
            Self::ContentId(id) | Self::GlobalId(id) => id.to_string(),
            Self::Guid(guid) => guid.to_string(),
        }
    }

    /// The ID for a registry that has only one kind of number. One that is too large for that stays as it is.
    #[must_use]
    pub fn to_confluent(self) -> Self {
        self.number().and_then(|number| number.try_into().ok()).map_or(self, Self::Id)
    }

    /// The error of a registry that has no such schema.
    pub fn not_found(self) -> Error {
        Error::new(ErrorKind::NotFound, format!("{self} was not found"))
    }
}

impl SubjectVersion {
    /// Every ID that a frame may name this version's schema by.
    pub fn ids(&self) -> impl Iterator<Item = SchemaId> {
        [Some(self.id), self.guid.map(SchemaId::Guid), self.global_id.map(SchemaId::GlobalId)].into_iter().flatten()
    }
}

impl Schema {
    /// A schema without references or rules.
    pub fn new(format: Format, text: impl Into<String>) -> Self {
        Self { format, text: text.into(), references: Vec::new(), has_rules: false, has_read_rules: false }
    }

    /// Fails as a [`BadRecord`](ErrorKind::BadRecord), naming both formats, unless the schema is in `format`.
    pub fn require_format(&self, format: Format) -> Result<()> {
        let describe = |format| match format {
            Format::Avro => "an Avro schema",
            Format::Protobuf => "a Protobuf schema",
            Format::Json => "a JSON Schema",
        };
        if self.format == format {
            return Ok(());
        }
        let message = format!("it is {} (schemaType {}), not {}", describe(self.format), self.format, describe(format));
        Err(Error::new(ErrorKind::BadRecord, message))
    }
}

impl Format {
    /// The registry's `schemaType`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::Json => "JSON",
        }
    }
}

impl Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "schema ID {id}"),
            Self::Guid(guid) => write!(f, "schema GUID {guid}"),
            Self::ContentId(id) => write!(f, "content ID {id}"),
            Self::GlobalId(id) => write!(f, "global ID {id}"),
        }
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut formats = [Self::Avro, Self::Protobuf, Self::Json].into_iter();
        formats.find(|format| format.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::new(ErrorKind::Rejected, format!("the schema type {text:?} is not AVRO, PROTOBUF or JSON"))
        })
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.pad("latest"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl FromStr for Version {
    type Err = Error;

    /// Also takes `-1`, the registry's other spelling of `latest`.
    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<i32>() {
            Ok(number @ 1..) => Ok(Self::Number(number.unsigned_abs())),
            Ok(-1) => Ok(Self::Latest),
            _ if text.eq_ignore_ascii_case("latest") => Ok(Self::Latest),
            _ => Err(Error::new(ErrorKind::Setup, format!("a version is \"latest\" or a number from 1, not {text:?}"))),
        }
    }
}

/// The `:.name:` that puts `subject` in a context, or nothing.
pub fn context_of(subject: &str) -> &str {
    let end = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    end.map_or("", |end| &subject[..end + ":.:".len()])
}

/// Puts `subject` in `context`, as [`context_of`] gives it, unless it names its own.
pub fn qualify(subject: &str, context: &str) -> String {
    if context_of(subject).is_empty() { format!("{context}{subject}") } else { subject.to_owned() }
}
