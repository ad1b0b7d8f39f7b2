//! Makes a record of a message.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Header, Headers};
use schemaduct_sdk::keys::{COLLECTION, KAFKA_HEADER_PREFIX};
use schemaduct_sdk::{Batch, Message, Stored, Stream};
use schemaduct_value::Value;

use super::TopicPartition;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// Loads the messages of one partition.
pub(super) struct PartitionLoader {
    stream: Arc<Stream>,
}

impl PartitionLoader {
    pub(super) fn new(group: &str, id: &TopicPartition) -> Self {
        let mut prefix = br#"{"GroupID":"#.to_vec();
        Value::String(group.into()).write_json(&mut prefix);
        prefix.extend(format!(r#","Topic":"{}","Partition":{},"Offset":"#, id.topic, id.partition).bytes());
        let stream = Stream::new(BTreeMap::from([(COLLECTION.into(), id.topic.clone())])).with_position(prefix, "}");
        let stream = stream.with_header_prefix(KAFKA_HEADER_PREFIX).with_partition(id.partition);
        Self { stream: stream.into() }
    }

    /// Returns how many bytes of data it has loaded.
    #[inline]
    pub(super) fn load(&self, message: &BorrowedMessage<'_>, batch: &mut Batch) -> usize {
        let mut loader = batch.load(&self.stream);
        let start = loader.input().len();
        let (mut has_cut_name, mut has_binary_name) = (false, false);
        if let Some(headers) = message.headers() {
            // rdkafka has no way to read a name that is not UTF-8 but to panic.
            let read = || {
                for header in headers.iter() {
                    has_cut_name |= is_name_cut(&header);
                    loader.header(header.key.as_bytes(), header.value);
                }
            };
            has_binary_name = catch_unwind(AssertUnwindSafe(read)).is_err();
        }
        let mut store = |bytes: Option<&[u8]>| bytes.map_or(Stored::Absent, |bytes| Stored::Raw(loader.copy(bytes)));
        let (key, after) = (store(message.key()), store(message.payload()));
        let (offset, millis) = (message.offset().cast_unsigned(), message.timestamp().to_millis());
        let message = Message { key, after, ..Message::default() };
        if has_cut_name || has_binary_name {
            let timestamp = millis.and_then(|millis| millis.checked_mul(NANOS_PER_MILLI));
            let reason = if has_binary_name {
                "the name of a header is not UTF-8"
            } else {
                "the name of a header has a NUL byte, after which the Kafka client cannot read it"
            };
            loader.push_failed(Message { offset, timestamp, ..message }, reason);
        } else {
            loader.push_kafka(message, Some(offset), millis);
        }
        loader.input().len() - start
    }
}

/// librdkafka gives a name without its length, so it seems to end at its first NUL. But it stores the value right
/// behind the whole name and one NUL, so a wider gap shows that there was more. An empty value has no address.
#[inline]
fn is_name_cut(header: &Header<'_, &[u8]>) -> bool {
    let name_end = header.key.as_bytes().as_ptr_range().end;
    header.value.is_some_and(|value| !value.is_empty() && value.as_ptr() != name_end.wrapping_add(1))
}
