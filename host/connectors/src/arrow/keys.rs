//! Tells the keys that are frames from those that only begin as a frame does.
//!
//! A key is stored as it is in any case, so no fault of a key or of its schema fails a record.

use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_arrow::table::Content;
use schemaduct_registry_client::{self as registry, ErrorKind, SchemaId, SchemaSource, Version};
use schemaduct_serdes::wire::{SchemaHeaders, WireFormat};
use schemaduct_serdes::{Cache, DecodeOptions, Deserializer, SchemaHandle};

/// Hashes and large numbers name ever new IDs. After this many unknown ones in a topic, only the IDs that its key
/// subject has by then are looked up.
const MAX_UNKNOWN_IDS: usize = 16;

#[derive(Clone)]
pub(super) struct Keys {
    registry: Arc<dyn SchemaSource>,
    frames: Deserializer,
    wire: WireFormat,
    topics: Cache<Vec<u8>, TopicKeys>,
}

#[derive(Default)]
struct TopicKeys {
    /// Whether a key with this ID is a frame, apart for those that have the size of a number.
    is_frame: HashMap<(SchemaId, bool), bool>,
    unknown_ids: usize,
    /// Empty until there are too many unknown IDs.
    key_ids: Vec<SchemaId>,
}

impl Keys {
    pub(super) fn new(registry: Arc<dyn SchemaSource>, options: DecodeOptions) -> Self {
        let wire = options.wire;
        Self { frames: Deserializer::new(registry.clone(), options), registry, wire, topics: Cache::default() }
    }

    /// The schema and the body of a key that is a frame. An error is the registry's.
    #[inline]
    pub(super) fn resolve<'a>(
        &'a mut self,
        key: &'a [u8],
        headers: Option<&SchemaHeaders<'a>>,
        topic: Option<&[u8]>,
    ) -> registry::Result<Option<(&'a SchemaHandle, Content<'a>)>> {
        let Some(id) = self.wire.schema_id(key, headers) else { return Ok(None) };
        let Ok(known) = self.topics.get(topic.unwrap_or_default(), || Ok::<_, Infallible>((TopicKeys::default(), 0)));
        let may_be_number = key.len() == size_of::<i64>() && !headers.is_some_and(SchemaHeaders::has_id);
        let is_frame = match known.is_frame.get(&(id, may_be_number)) {
            Some(&is_frame) => is_frame,
            None if known.unknown_ids >= MAX_UNKNOWN_IDS => known.key_ids.contains(&id),
            None => {
                let is_known = unless_refused(self.registry.schema(id))?.is_some();
                let is_frame = is_known && (!may_be_number || is_for_keys(&*self.registry, id, topic)?);
                if !is_known && known.unknown_ids + 1 == MAX_UNKNOWN_IDS {
                    known.key_ids = unless_refused(key_ids(&*self.registry, topic))?.unwrap_or_default();
                }
                known.unknown_ids += usize::from(!is_known);
                *known.is_frame.entry((id, may_be_number)).or_insert(is_frame)
            }
        };
        let body = if is_frame { unless_refused(self.frames.resolve(key, headers))? } else { None };
        Ok(body.map(|body| (body.schema(), Content::Message(body.bytes))))
    }
}

/// Among millions of numbers some decode too, as a value or as a key of another topic.
#[cold]
fn is_for_keys(registry: &dyn SchemaSource, id: SchemaId, topic: Option<&[u8]>) -> registry::Result<bool> {
    let is_own = |subject: &str| match subject.strip_suffix("-key") {
        // A subject may begin with its context.
        Some(named) => topic.is_none_or(|topic| named.rsplit(':').next().map(str::as_bytes) == Some(topic)),
        None => !subject.ends_with("-value"),
    };
    let registrations = registry.registrations(id)?;
    Ok(registrations.is_empty() || registrations.iter().any(|at| is_own(&at.subject)))
}

/// The IDs of all versions of the topic's key subject.
#[cold]
fn key_ids(registry: &dyn SchemaSource, topic: Option<&[u8]>) -> registry::Result<Vec<SchemaId>> {
    let Some(topic) = topic else { return Ok(Vec::new()) };
    let subject = format!("{}-key", String::from_utf8_lossy(topic));
    let id = |number| Ok(registry.version(&subject, Version::Number(number))?.id);
    registry.versions(&subject)?.into_iter().map(id).collect()
}

/// Only a registry that cannot answer is an error.
#[inline]
fn unless_refused<T>(answer: registry::Result<T>) -> registry::Result<Option<T>> {
    match answer {
        Err(error) if !matches!(error.kind(), ErrorKind::Outage | ErrorKind::Cancelled) => Ok(None),
        answer => answer.map(Some),
    }
}
