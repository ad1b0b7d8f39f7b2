//! Makes a record of a message.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};
use schemaduct_sdk::keys::{COLLECTION, CREATED_AT, KAFKA_HEADER_PREFIX};
use schemaduct_sdk::{Batch, Error, Message, Stored, Stream};
use schemaduct_value::Value;

use super::Place;
use crate::kafka::NANOS_PER_MILLI;

/// Loads the messages of one partition.
pub(super) struct Loader {
    place: Place,
    position_prefix: Vec<u8>,
    stream: Arc<Stream>,
}

impl Loader {
    pub(super) fn new(group: &str, place: &Place) -> Self {
        let mut prefix = br#"{"GroupID":"#.to_vec();
        Value::String(group.into()).write_json(&mut prefix);
        prefix.extend(format!(r#","Topic":"{}","Partition":{},"Offset":"#, place.topic, place.partition).bytes());
        Self { stream: stream(place, &prefix, None), place: place.clone(), position_prefix: prefix }
    }

    /// Returns how many bytes of data it has loaded.
    #[inline]
    pub(super) fn load(&self, message: &BorrowedMessage<'_>, batch: &mut Batch) -> Result<usize, Error> {
        let millis = message.timestamp().to_millis();
        let timestamp = millis.and_then(|millis| millis.checked_mul(NANOS_PER_MILLI));
        // A producer that takes microseconds for milliseconds writes times that 64 bits of nanoseconds cannot hold.
        let far_off = millis.filter(|_| timestamp.is_none()).map(|millis| {
            stream(&self.place, &self.position_prefix, Some(i128::from(millis) * i128::from(NANOS_PER_MILLI)))
        });
        let mut loader = batch.load(far_off.as_ref().unwrap_or(&self.stream));
        let start = loader.input().len();
        if let Some(headers) = message.headers() {
            // rdkafka has no way to read a name that is not UTF-8 but to panic.
            let read = || headers.iter().for_each(|header| loader.header(header.key.as_bytes(), header.value));
            catch_unwind(AssertUnwindSafe(read)).map_err(|_| {
                let (offset, place) = (message.offset(), &self.place);
                Error::failed(format_args!(
                    "the message at offset {offset} of {place} has a header whose name is not UTF-8"
                ))
            })?;
        }
        let mut store = |bytes: Option<&[u8]>| bytes.map_or(Stored::Absent, |bytes| Stored::Raw(loader.copy(bytes)));
        let (key, after) = (store(message.key()), store(message.payload()));
        loader.push(Message { offset: message.offset().cast_unsigned(), timestamp, key, after, ..Message::default() });
        Ok(loader.input().len() - start)
    }
}

fn stream(place: &Place, position_prefix: &[u8], created_at: Option<i128>) -> Arc<Stream> {
    let mut metadata = BTreeMap::from([(COLLECTION.into(), place.topic.clone())]);
    metadata.extend(created_at.map(|nanos| (CREATED_AT.into(), nanos.to_string())));
    let stream = Stream::new(metadata).with_position(position_prefix, "}");
    Arc::new(stream.with_header_prefix(KAFKA_HEADER_PREFIX).with_partition(place.partition))
}
