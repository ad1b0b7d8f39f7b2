//! What a table file says about itself.
//!
//! Version 1 has the schema's ID and the Protobuf message's name. Version 2 adds the schema itself and the file's set,
//! and its rows have a topic and a sequence number. Version 3 adds the columns of keys and changes, and gives the logical
//! types of Kafka Connect theirs.

use std::collections::HashMap;
use std::sync::Arc;

use schemaduct_arrow::Envelope;
use schemaduct_arrow::table::TableSchema;
use schemaduct_registry_client::{Dependency, Format, Resolved, Schema, SchemaId};
use schemaduct_sdk::Error;
use schemaduct_serdes::{ParsedSchema, SchemaHandle, SchemaOrigin};
use serde::{Deserialize, Serialize};

const VERSION: &str = "schemaduct.version";
const SCHEMA: &str = "schemaduct.schema";
const SCHEMA_ID: &str = "schemaduct.schema.id";
const MESSAGE: &str = "schemaduct.message";
const SET: &str = "schemaduct.set";
/// The kinds of Apicurio's IDs, as they stand before the number.
const CONTENT_ID: &str = "contentId";
const GLOBAL_ID: &str = "globalId";
const CURRENT_VERSION: u32 = 3;

/// The schema that the rows of a table have, as far as it is known.
#[derive(Clone, Debug, Default)]
pub(super) struct RowSchema {
    pub(super) id: Option<SchemaId>,
    pub(super) text: Option<Resolved>,
    /// The full name of a Protobuf message.
    pub(super) message: Option<String>,
}

/// The metadata of a file that is read.
pub(super) struct FileMetadata {
    /// There is none if another program wrote the file.
    pub(super) version: Option<u32>,
    pub(super) schema: RowSchema,
    /// What the files have in common that were finished together. Their rows are numbered as one sequence.
    pub(super) set: Option<String>,
}

/// The JSON in which a file carries its schema.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredSchema {
    schema_type: String,
    schema: String,
    /// Each comes after all that it uses.
    references: Vec<StoredReference>,
}

#[derive(Deserialize, Serialize)]
struct StoredReference {
    name: String,
    schema: String,
}

impl RowSchema {
    pub(super) fn of(table: &TableSchema) -> Self {
        let origin = table.source().and_then(SchemaHandle::origin);
        let message = match table.source().and_then(SchemaHandle::parsed) {
            Some(ParsedSchema::Protobuf(_, message)) => Some(message.full_name().into()),
            _ => None,
        };
        Self { id: origin.and_then(|origin| origin.id), text: origin.map(|origin| origin.text.clone()), message }
    }

    /// Whether a file with this schema can be read back in every way that one with `other` can.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.id.is_some() >= other.id.is_some() && self.text.is_some() >= other.text.is_some()
    }

    pub(super) fn origin(&self) -> Option<SchemaOrigin> {
        Some(SchemaOrigin { id: self.id, text: self.text.clone()?, message: self.message.clone() })
    }

    /// The metadata for a new file of `set`.
    pub(super) fn to_metadata(&self, set: &str) -> HashMap<String, String> {
        let id = self.id.map(|id| match id {
            SchemaId::Id(_) | SchemaId::Guid(_) => id.text(),
            SchemaId::ContentId(number) => format!("{CONTENT_ID}:{number}"),
            SchemaId::GlobalId(number) => format!("{GLOBAL_ID}:{number}"),
        });
        let schema = self.text.as_ref().map(|text| {
            let reference = |(name, schema): (&str, &str)| StoredReference { name: name.into(), schema: schema.into() };
            let (schema_type, schema) = (text.root.format.to_string(), text.root.text.clone());
            let stored = StoredSchema { schema_type, schema, references: text.references().map(reference).collect() };
            serde_json::to_string(&stored).expect("it holds only strings")
        });
        let entries = [
            (VERSION, Some(CURRENT_VERSION.to_string())),
            (SET, Some(set.into())),
            (SCHEMA, schema),
            (SCHEMA_ID, id),
            (MESSAGE, self.message.clone()),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }
}

impl FileMetadata {
    pub(super) fn read(columns: &arrow_schema::Schema) -> Result<Self, Error> {
        fn entry<T>(
            columns: &arrow_schema::Schema,
            key: &str,
            parse: fn(&str) -> Option<T>,
        ) -> Result<Option<T>, Error> {
            let invalid = || Error::failed(format_args!("its metadata has an invalid {key}"));
            columns.metadata().get(key).map(|text| parse(text).ok_or_else(invalid)).transpose()
        }
        let version = entry(columns, VERSION, |text| text.parse().ok())?;
        if let Some(version) = version.filter(|&version| version > CURRENT_VERSION) {
            let why = format_args!("it has version {version} of the format, which needs a newer schemaduct");
            return Err(Error::failed(why));
        }
        let schema = RowSchema {
            id: entry(columns, SCHEMA_ID, parse_id)?,
            text: entry(columns, SCHEMA, parse_schema)?,
            message: columns.metadata().get(MESSAGE).cloned(),
        };
        Ok(Self { version, schema, set: columns.metadata().get(SET).cloned() })
    }

    /// Whether it is of a version in which the logical types of Kafka Connect had the columns of what they are stored as.
    pub(super) fn predates_connect_types(&self) -> bool {
        matches!(self.version, Some(..=2))
    }

    /// A name that its version did not use yet can only be the payload's own.
    pub(super) fn envelope(&self) -> Envelope {
        match self.version {
            Some(1) => Envelope::Record,
            Some(2) => Envelope::Sequenced,
            _ => Envelope::Table,
        }
    }
}

fn parse_id(text: &str) -> Option<SchemaId> {
    match text.split_once(':') {
        Some((CONTENT_ID, number)) => number.parse().map(SchemaId::ContentId).ok(),
        Some((GLOBAL_ID, number)) => number.parse().map(SchemaId::GlobalId).ok(),
        _ => text.parse().map(SchemaId::Id).or_else(|_| text.parse().map(SchemaId::Guid)).ok(),
    }
}

fn parse_schema(json: &str) -> Option<Resolved> {
    let stored: StoredSchema = serde_json::from_str(json).ok()?;
    let format: Format = stored.schema_type.parse().ok()?;
    let schema = |text| Arc::new(Schema::new(format, text));
    let references = stored.references.into_iter();
    let dependencies =
        references.map(|reference| Dependency { name: reference.name, schema: schema(reference.schema) });
    Some(Resolved { root: schema(stored.schema), dependencies: dependencies.collect() })
}
