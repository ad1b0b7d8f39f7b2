//! Makes a message of a record, on a worker. Whatever can be told of it without a broker fails the record here.

use std::ops::Range;

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use schemaduct_pipeline::steps::PARTITION_METADATA;
use schemaduct_pipeline::{Prepared, Preparer};
use schemaduct_sdk::keys::{COLLECTION, CREATED_AT};
use schemaduct_sdk::{Batch, Data, Part, Rendered, Row, RowError, Status};
use schemaduct_value::excerpt;

use super::{KafkaDestination, Partitioning};
use crate::Format;
use crate::kafka::Topic;

/// The most that Kafka's format adds: for a batch with one message in it, and for each header.
const MESSAGE_OVERHEAD: usize = 61 + 41;
const HEADER_OVERHEAD: usize = 10;

/// A message as the producer takes it. Its opaque value is its number among all that were written.
pub(super) type ProducerRecord<'a> = BaseRecord<'a, [u8], [u8], usize>;

/// The messages of one batch.
#[derive(Default)]
pub(super) struct Messages {
    values: Rendered,
    /// One for each live row. Those of rows that were cut off stay here, and are not sent.
    attributes: Vec<Attributes>,
    topics: String,
    keys: Vec<u8>,
}

/// All of a message but its value.
struct Attributes {
    topic: Range<usize>,
    partition: Option<i32>,
    key: Option<Range<usize>>,
    timestamp: Option<i64>,
    headers: Option<OwnedHeaders>,
    is_tombstone: bool,
}

pub(super) fn preparer(settings: &KafkaDestination) -> Preparer<Messages> {
    let (settings, mut topic) = (settings.clone(), Vec::new());
    Box::new(move |batch, Messages { values, attributes, topics, keys }| {
        attributes.clear();
        topics.clear();
        keys.clear();
        batch.render(values, |row, out| {
            let (value_start, key_start) = (out.len(), keys.len());
            settings.format.record.write(row, out)?;
            row.data(Part::Key).write(keys);
            let topic = settings.topic_of(row, &mut topic)?;
            if !topics.ends_with(topic) {
                topics.push_str(topic);
            }
            let mut message = Attributes {
                topic: topics.len() - topic.len()..topics.len(),
                partition: settings.partition_of(row)?,
                key: (row.data(Part::Key) != Data::Absent).then_some(key_start..keys.len()),
                timestamp: None,
                headers: None,
                is_tombstone: false,
            };
            let mut size = MESSAGE_OVERHEAD + (keys.len() - key_start) + (out.len() - value_start);
            // Only this format is the record's own message. The others describe the record.
            if settings.format.record.format == Format::Payload {
                message.is_tombstone = row.data(Part::After) == Data::Absent;
                message.timestamp = timestamp(row)?;
                message.headers = headers(row, &mut size)?;
            }
            settings.check_size(size)?;
            attributes.push(message);
            Ok(())
        })
    })
}

impl Messages {
    /// The timestamp of each message. `batch` is the one that they were made of.
    pub(super) fn timestamps(&self, batch: &Batch) -> Vec<Option<i64>> {
        let live = batch.rows().filter(|row| row.status() == Status::Live).count();
        self.attributes[..live].iter().map(|message| message.timestamp).collect()
    }

    /// The messages, numbered from `first`.
    pub(super) fn take<'a>(&'a mut self, batch: &'a Batch, first: usize) -> impl Iterator<Item = ProducerRecord<'a>> {
        let Self { values, attributes, topics, keys } = self;
        let values = values.rows().zip(batch.rows()).filter(|(_, row)| row.status() == Status::Live);
        let (topics, keys) = (&*topics, &*keys);
        values.zip(attributes.drain(..)).zip(first..).map(move |(((value, _), message), number)| ProducerRecord {
            topic: &topics[message.topic],
            partition: message.partition,
            payload: Some(value).filter(|_| !message.is_tombstone),
            key: message.key.map(|key| &keys[key]),
            timestamp: message.timestamp,
            headers: message.headers,
            delivery_opaque: number,
        })
    }
}

impl Prepared for Messages {
    fn truncate(&mut self, rows: usize) {
        self.values.truncate(rows);
    }

    fn size(&self) -> usize {
        self.values.bytes().len()
    }

    fn capacity(&self) -> usize {
        let attributes = self.attributes.capacity() * size_of::<Attributes>();
        self.values.capacity() + attributes + self.topics.capacity() + self.keys.capacity()
    }
}

impl KafkaDestination {
    fn topic_of<'a>(&self, row: Row<'_>, text: &'a mut Vec<u8>) -> Result<&'a str, RowError> {
        text.clear();
        match &self.topic {
            Some(template) => template.render(row, text)?,
            None => text.extend_from_slice(&row.metadata(COLLECTION).ok_or_else(|| {
                RowError::record(format_args!("`topic` is not set, and the record has no `{COLLECTION}`"))
            })?),
        }
        Topic::check(text).map_err(RowError::record)
    }

    fn partition_of(&self, row: Row<'_>) -> Result<Option<i32>, RowError> {
        match (self.partition, row.partition()) {
            (Partitioning::Key | Partitioning::Fnv1a, _) => Ok(None),
            (Partitioning::Source, None) => {
                Err(RowError::record("`partition` is `source`, but the record was not read from a partition"))
            }
            (Partitioning::Source, partition) => Ok(partition),
            (Partitioning::Metadata, _) => {
                let text = row.metadata(PARTITION_METADATA).unwrap_or_default();
                let number =
                    str::from_utf8(&text).ok().and_then(|text| text.parse().ok()).filter(|&number| number >= 0);
                let why = || RowError::record(format_args!("{} is not the number of a partition", excerpt(&*text)));
                number.map(Some).ok_or_else(why)
            }
        }
    }

    fn check_size(&self, size: usize) -> Result<(), RowError> {
        let limit = self.batch_bytes.0;
        if size > limit {
            return Err(RowError::record(format_args!(
                "the message is too large: it takes {size} bytes, and `batchBytes` is {limit}; \
                 raise that, and the topic's `max.message.bytes` with it"
            )));
        }
        Ok(())
    }
}

/// Adds the bytes that the headers take to `size`.
fn headers(row: Row<'_>, size: &mut usize) -> Result<Option<OwnedHeaders>, RowError> {
    row.headers().try_fold(None, |headers: Option<OwnedHeaders>, (name, value)| {
        let key = str::from_utf8(name).map_err(|_| RowError::record("the name of a header is not UTF-8"))?;
        *size += HEADER_OVERHEAD + key.len() + value.map_or(0, <[u8]>::len);
        Ok(Some(headers.unwrap_or_default().insert(Header { key, value })))
    })
}

/// In Unix milliseconds.
fn timestamp(row: Row<'_>) -> Result<Option<i64>, RowError> {
    match row.created_at_millis()? {
        Some(0) => Err(RowError::record(format_args!(
            "the timestamp is 0, in place of which the Kafka client would write the present time; \
             to allow that, remove the metadata entry `{CREATED_AT}` with `field.exclude`"
        ))),
        millis => Ok(millis),
    }
}
