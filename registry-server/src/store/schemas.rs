//! Schemas by ID, GUID and content.

use std::sync::Arc;

use md5::{Digest, Md5};
use rusqlite::{Row, params};
use schemaduct_registry_client::{Reference, Schema, Uuid};

use super::Db;
use super::file::first;
use crate::error::{ErrorCode, Result, damaged};
use crate::subject::{DEFAULT_CONTEXT, Subject};

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT key, context, id, guid, format, refs, metadata, rule_set, text, descriptor, checksum FROM schemas ",
            $rest
        )
    };
}

/// A schema and all that is kept with it.
#[derive(Clone, Debug)]
pub(crate) struct SchemaContent {
    pub(crate) schema: Arc<Schema>,
    /// JSON, with its keys sorted.
    pub(crate) metadata: Option<String>,
    /// JSON, with its keys sorted.
    pub(crate) rule_set: Option<String>,
    /// Base64 of the `FileDescriptorProto`, if the schema was registered as one.
    pub(crate) descriptor: Option<String>,
}

/// A schema that has an ID.
#[derive(Debug)]
pub(crate) struct StoredSchema {
    /// Unique in the file, and never given twice.
    pub(crate) key: i64,
    pub(crate) context: String,
    pub(crate) id: u32,
    pub(crate) guid: Uuid,
    pub(crate) content: SchemaContent,
}

/// Digests that are equal for schemas that count as the same, without and with `normalize`.
pub(super) struct Fingerprints {
    pub(super) canonical: [u8; 16],
    pub(super) normal: [u8; 16],
}

impl Db {
    pub(crate) fn schema_by_id(&self, context: &str, id: u32) -> Result<StoredSchema> {
        self.one(select!("WHERE context = ? AND id = ?"), (context, id), StoredSchema::read)?.ok_or_else(|| {
            let place = if context == DEFAULT_CONTEXT { String::new() } else { format!(" in context {context:?}") };
            ErrorCode::NoSchema.with_message(format!("schema ID {id} not found{place}"))
        })
    }

    /// The schema from `context`, or else from another, in which case its references name that context.
    pub(crate) fn schema_by_guid(&self, context: &str, guid: Uuid) -> Result<StoredSchema> {
        let found = self.one(
            select!("WHERE guid = ? ORDER BY context != ?, key"),
            (guid.as_bytes(), context),
            StoredSchema::read,
        )?;
        let mut stored =
            found.ok_or_else(|| ErrorCode::NoSchema.with_message(format!("schema GUID {guid} not found")))?;
        if stored.context != context {
            for reference in &mut Arc::make_mut(&mut stored.content.schema).references {
                reference.subject = Subject::new(&reference.subject, &stored.context).qualified();
            }
        }
        Ok(stored)
    }

    pub(crate) fn schema_by_key(&self, key: i64) -> Result<StoredSchema> {
        self.one(select!("WHERE key = ?"), [key], StoredSchema::read)?
            .ok_or_else(|| damaged("a version has lost its schema"))
    }

    /// Each context that holds the schema, with its ID there.
    pub(crate) fn ids_of(&self, guid: Uuid) -> Result<Vec<(String, u32)>> {
        let sql = "SELECT context, id FROM schemas WHERE guid = ? ORDER BY context, id";
        self.all(sql, [guid.as_bytes()], |row| Ok(row.try_into()?))
    }

    pub(crate) fn contexts(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT '.' UNION SELECT name FROM contexts WHERE EXISTS (SELECT 1 FROM schemas WHERE context = name)",
            [],
            first,
        )
    }

    /// The highest ID that `context` has ever given.
    pub(crate) fn last_id(&self, context: &str) -> Result<u32> {
        Ok(self.one("SELECT last_id FROM contexts WHERE name = ?", [context], first)?.unwrap_or(0))
    }

    /// The keys of the schemas in `context` that count as the same, the closest match first.
    pub(super) fn matching(&self, context: &str, fingerprints: &Fingerprints, normalize: bool) -> Result<Vec<i64>> {
        let sql = "SELECT key FROM schemas INDEXED BY schemas_by_content \
                   WHERE normal = ?1 AND context = ?2 AND (canonical = ?3 OR ?4) ORDER BY canonical != ?3, key";
        self.all(sql, (fingerprints.normal, context, fingerprints.canonical, normalize), first)
    }

    /// Stores a schema under `id`, or else under its context's next ID, and returns its key. Without a `guid`, one
    /// is derived.
    pub(super) fn insert_schema(
        &self,
        context: &str,
        id: Option<u32>,
        guid: Option<Uuid>,
        content: &SchemaContent,
        fingerprints: &Fingerprints,
    ) -> Result<i64> {
        let last = self.last_id(context)?;
        let id = id.map_or_else(|| next(last, "IDs"), Ok)?;
        self.execute("INSERT OR REPLACE INTO contexts VALUES (?, ?)", (context, last.max(id)))?;
        let SchemaContent { schema, metadata, rule_set, descriptor } = content;
        let (guid, checksum) = (guid.unwrap_or_else(|| content.guid()), content.checksum(context, id));
        let references: Vec<_> = schema.references.iter().map(|to| (&to.name, &to.subject, to.version)).collect();
        self.execute(
            "INSERT INTO schemas VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                context,
                id,
                guid.as_bytes(),
                fingerprints.canonical,
                fingerprints.normal,
                checksum,
                schema.format.as_str(),
                serde_json::json!(references).to_string(),
                metadata,
                rule_set,
                schema.text,
                descriptor,
            ],
        )?;
        let key = self.last_key();
        for reference in &schema.references {
            let subject = Subject::new(&reference.subject, context);
            self.execute("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", (&subject, reference.version, key))?;
        }
        Ok(key)
    }

    pub(super) fn verify_schemas(&self) -> Result<()> {
        self.all(select!(""), [], |row| StoredSchema::read(row).map(drop)).map(drop)
    }
}

impl StoredSchema {
    /// SQLite does not notice a changed byte within a value, so every read is checked.
    fn read(row: &Row) -> Result<Self> {
        let (context, id): (String, u32) = (row.get(1)?, row.get(2)?);
        let altered = || damaged(format_args!("schema ID {id} is not as it was stored"));
        let references: Vec<(String, String, u32)> =
            serde_json::from_str(&row.get::<_, String>(5)?).map_err(|_| altered())?;
        let (metadata, rule_set): (_, Option<String>) = (row.get(6)?, row.get(7)?);
        let format = row.get::<_, String>(4)?.parse().map_err(|_| altered())?;
        let references = references.into_iter().map(|(name, subject, version)| Reference { name, subject, version });
        let schema = Schema { references: references.collect(), ..Schema::new(format, row.get::<_, String>(8)?) };
        let schema = with_rules(schema, rule_set.as_deref());
        let content = SchemaContent { schema: schema.into(), metadata, rule_set, descriptor: row.get(9)? };
        if content.checksum(&context, id) != row.get::<_, [u8; 16]>(10)? {
            return Err(altered());
        }
        Ok(Self { key: row.get(0)?, context, id, guid: Uuid::from_bytes(row.get(3)?), content })
    }
}

impl SchemaContent {
    /// A digest of the content as if its schema were spelled `text`.
    pub(super) fn digest(&self, text: &str) -> [u8; 16] {
        self.hash(&[self.schema.format.as_str(), text])
    }

    fn checksum(&self, context: &str, id: u32) -> [u8; 16] {
        let descriptor = self.descriptor.as_deref().unwrap_or_default();
        self.hash(&[context, &id.to_string(), self.schema.format.as_str(), &self.schema.text, descriptor])
    }

    /// Hashes `parts` with the references, metadata and rules. Each is ended by a byte that UTF-8 lacks.
    fn hash(&self, parts: &[&str]) -> [u8; 16] {
        let mut md5 = Md5::new();
        let mut add = |part: &str| [part.as_bytes(), &[0xff]].iter().for_each(|bytes| md5.update(bytes));
        parts.iter().copied().for_each(&mut add);
        [&self.metadata, &self.rule_set].map(|json| json.as_deref().unwrap_or_default()).into_iter().for_each(&mut add);
        for reference in &self.schema.references {
            [&reference.name, &reference.subject, &reference.version.to_string()]
                .into_iter()
                .for_each(|part| add(part));
        }
        md5.finalize().into()
    }

    /// As Confluent's Java client derives it, except that metadata and rules count as their JSON.
    fn guid(&self) -> Uuid {
        let mut md5 = Md5::new_with_prefix(&self.schema.text);
        for reference in &self.schema.references {
            md5.update(&reference.name);
            md5.update(&reference.subject);
            md5.update(reference.version.to_be_bytes());
        }
        self.metadata.iter().chain(&self.rule_set).for_each(|json| md5.update(json));
        Uuid::from_bytes(md5.finalize().into())
    }
}

/// The number after `last`. Java clients read IDs and versions as signed.
pub(super) fn next(last: u32, what: &str) -> Result<u32> {
    let next = last.checked_add(1).filter(|&next| i32::try_from(next).is_ok());
    next.ok_or_else(|| ErrorCode::NotAllowed.with_message(format!("no {what} are left after {last}")))
}

/// Notes in `schema` what a stored `ruleSet` means to clients.
pub(super) fn with_rules(schema: Schema, rule_set: Option<&str>) -> Schema {
    schema.with_rule_set(&rule_set.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
}
