//! What a registry calls the schemas of decoded keys and values.

use std::sync::Arc;

use schemaduct_registry_client::{Format, Registration, SchemaId, SchemaSource};
use schemaduct_sdk::{Error, Part, SchemaHandle};
use schemaduct_serdes::Cache;
use schemaduct_value::Datum;
use serde_json::{Value, json};

use crate::escape::escaped;

/// The envelope's `schema` and `keySchema`. They sort by subject and version.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SchemaName {
    /// The subject and version, if the registry tells them.
    registration: Option<(String, u32)>,
    /// The member, as JSON text.
    pub(crate) json: String,
}

/// Asks the registry once for each schema and topic. Each worker has a clone.
#[derive(Clone)]
pub(crate) struct SchemaNames {
    registry: Arc<dyn SchemaSource>,
    /// What follows a topic's name in that of its subject.
    suffix: &'static str,
    names: Cache<SchemaHandle, Cache<Vec<u8>, Arc<SchemaName>>>,
}

impl SchemaNames {
    pub(super) fn new(registry: Arc<dyn SchemaSource>, part: Part) -> Self {
        Self { registry, suffix: if part == Part::Key { "-key" } else { "-value" }, names: Cache::default() }
    }

    /// Several subjects may share a schema. The one that is named after `topic` is preferred, and then one for this part.
    #[inline]
    pub(crate) fn get(&mut self, schema: &SchemaHandle, topic: Option<&[u8]>) -> Result<&Arc<SchemaName>, Error> {
        let Self { registry, suffix, names } = self;
        // A handle keeps its schema in memory.
        let size = || schema.origin().map_or(0, |origin| origin.text.root.text.len());
        let by_topic = names.get(schema, || Ok::<_, Error>((Cache::default(), size())))?;
        let topic = topic.unwrap_or(b"");
        let name = by_topic.get(topic, || {
            let (id, format) = schema.origin().map(|origin| (origin.id, origin.format())).unzip();
            let id = id.flatten();
            let registrations = id.map(|id| registry.registrations(id)).transpose()?.unwrap_or_default();
            let chosen = registrations.into_iter().min_by_key(|Registration { subject, .. }| {
                let own_topic = subject.strip_suffix(*suffix).map(str::as_bytes);
                (own_topic != Some(topic), own_topic.is_none())
            });
            Ok::<_, Error>((Arc::new(SchemaName::new(id, format, chosen)), 0))
        })?;
        Ok(name)
    }
}

impl SchemaName {
    fn new(id: Option<SchemaId>, format: Option<Format>, registration: Option<Registration>) -> Self {
        let registration = registration.map(|Registration { subject, version }| (subject, version));
        let id = id.map(|id| id.number().map_or_else(|| id.text().into(), Value::from));
        let (subject, version) = registration.clone().unzip();
        let json = json!({"id": id, "format": format.map(Format::as_str), "subject": subject, "version": version});
        Self { registration, json: json.to_string() }
    }
}

/// The member `schema` for people, such as `orders-value v3 (AVRO, ID 7)`.
pub(crate) fn schema_label(schema: Datum<'_>) -> String {
    let member = |name| match schema.get(name) {
        Some(Datum::Text(text)) => Some(escaped(&String::from_utf8_lossy(text)).into_owned()),
        None | Some(Datum::Null) => None,
        Some(number) => Some(number.to_string()),
    };
    let [id, format, subject, version] = ["id", "format", "subject", "version"].map(member);
    let (id, format) = (id.unwrap_or_default(), format.unwrap_or_default());
    match subject.zip(version) {
        Some((subject, version)) => format!("{subject} v{version} ({format}, ID {id})"),
        None => format!("{format}, ID {id}"),
    }
}
