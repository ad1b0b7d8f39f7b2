//! Makes a message of a record. Whatever a record can be blamed for is found here, so that it fails alone.

use rdkafka::message::{Header, OwnedHeaders};
use schemaduct_pipeline::Formatter;
use schemaduct_sdk::keys::{COLLECTION, CREATED_AT};
use schemaduct_sdk::{Batch, Data, Error, Part, Rendered, Row, RowError, Template};

use super::{KafkaDestination, Partitioning};
use crate::kafka::{NANOS_PER_MILLI, Topic};
use crate::{Format, RecordFormat};

/// The most that Kafka's format adds: for a batch with one message in it, and for each header.
const MESSAGE_OVERHEAD: usize = 61 + 41;
const HEADER_OVERHEAD: usize = 10;

#[derive(Clone)]
pub(super) struct Addresser {
    format: RecordFormat,
    topic: Option<Template>,
    partitioning: Partitioning,
    max_bytes: usize,
    topic_text: Vec<u8>,
    key_text: Vec<u8>,
}

/// Where a message goes.
pub(super) struct Address<'a> {
    pub(super) topic: &'a str,
    pub(super) partition: Option<i32>,
    pub(super) key: Option<&'a [u8]>,
}

impl Addresser {
    pub(super) fn new(settings: &KafkaDestination) -> Self {
        Self {
            format: settings.format.record.clone(),
            topic: settings.topic.clone(),
            partitioning: settings.partition,
            max_bytes: settings.batch_bytes.0,
            topic_text: Vec::new(),
            key_text: Vec::new(),
        }
    }

    /// Whether a message is the record's own, with its headers, timestamp and tombstones. Other formats describe it.
    pub(super) fn passes_through(&self) -> bool {
        self.format.format == Format::Payload
    }

    pub(super) fn address<'a>(&'a mut self, row: Row<'a>) -> Result<Address<'a>, RowError> {
        self.topic_text.clear();
        match &self.topic {
            Some(template) => template.render(row, &mut self.topic_text)?,
            None => self.topic_text.extend_from_slice(&row.metadata(COLLECTION).ok_or_else(|| {
                RowError::record(format_args!("`topic` is not set, and the record has no `{COLLECTION}`"))
            })?),
        }
        let partition = match (self.partitioning, row.partition()) {
            (Partitioning::Key, _) => None,
            (Partitioning::Source, None) => {
                return Err(RowError::record("`partition` is `source`, but the record was not read from a partition"));
            }
            (Partitioning::Source, partition) => partition,
        };
        let key = match row.data(Part::Key) {
            Data::Absent => None,
            Data::Raw(bytes) | Data::Json(bytes) => Some(bytes),
            tree @ Data::Tree(_) => {
                self.key_text.clear();
                tree.write(&mut self.key_text);
                Some(&self.key_text[..])
            }
        };
        Ok(Address { topic: Topic::check(&self.topic_text).map_err(RowError::record)?, partition, key })
    }

    fn render(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        let start = out.len();
        self.format.write(row, out)?;
        let mut size = MESSAGE_OVERHEAD + self.address(row)?.key.map_or(0, <[u8]>::len) + out.len() - start;
        if self.passes_through() {
            timestamp(row)?;
            for (name, value) in row.headers() {
                size += HEADER_OVERHEAD + header_name(name)?.len() + value.map_or(0, <[u8]>::len);
            }
        }
        if size > self.max_bytes {
            return Err(RowError::record(format_args!(
                "the message is too large: it takes {size} bytes, and `batchBytes` is {}; \
                 raise that, and the topic's `max.message.bytes` with it",
                self.max_bytes
            )));
        }
        Ok(())
    }
}

impl Formatter for Addresser {
    fn format(&mut self, batch: &mut Batch, rendered: &mut Rendered) -> Result<(), Error> {
        batch.render(rendered, |row, out| self.render(row, out))
    }
}

pub(super) fn headers(row: Row<'_>) -> Result<Option<OwnedHeaders>, RowError> {
    row.headers().try_fold(None, |headers: Option<OwnedHeaders>, (name, value)| {
        Ok(Some(headers.unwrap_or_default().insert(Header { key: header_name(name)?, value })))
    })
}

/// In Unix milliseconds.
pub(super) fn timestamp(row: Row<'_>) -> Result<Option<i64>, RowError> {
    let Some(nanos) = row.created_at()? else { return Ok(None) };
    match nanos.div_euclid(NANOS_PER_MILLI.into()).try_into() {
        Ok(0) => Err(RowError::record(format_args!(
            "the timestamp is 0, in place of which the Kafka client would write the present time; \
             to allow that, remove `.Metadata[\"{CREATED_AT}\"]` with `field.exclude`"
        ))),
        Ok(millis) => Ok(Some(millis)),
        Err(_) => Err(RowError::record(format_args!("`{CREATED_AT}` is too far off for a Kafka timestamp"))),
    }
}

fn header_name(name: &[u8]) -> Result<&str, RowError> {
    str::from_utf8(name).map_err(|_| RowError::record("the name of a header is not UTF-8"))
}
