//! Makes a framed `BridgeMessage` of a record. Whatever a record can be blamed for is found here.

use std::sync::Arc;

use schemaduct_pipeline::Preparer;
use schemaduct_sdk::{Data, Part, Rendered, Row, RowError};

use super::GrpcDestination;
use crate::Format;
use crate::grpc::bridge::{self, IdMaker, write_entry, write_field};
use crate::grpc::frames::frame;
use crate::grpc::source::SERVICE_KEY;

struct MessageBuilder {
    settings: Arc<GrpcDestination>,
    ids: IdMaker,
    text: Vec<u8>,
}

pub(super) fn preparer(settings: &Arc<GrpcDestination>) -> Preparer<Rendered> {
    let mut builder = MessageBuilder { settings: Arc::clone(settings), ids: IdMaker::new(), text: Vec::new() };
    Box::new(move |batch, rendered| batch.render(rendered, |row, out| frame(out, |out| builder.build(row, out))))
}

impl MessageBuilder {
    fn build(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        let Self { settings, ids, text } = self;
        let (start, passes_through) = (out.len(), settings.format.0.format == Format::Payload);
        settings.format.0.check_operation(row)?;
        match row.data(Part::After) {
            Data::Raw(payload) | Data::Json(payload) if passes_through => write_field(out, bridge::PAYLOAD, payload),
            Data::Absent if passes_through => write_entry(out, bridge::TOMBSTONE_KEY.as_bytes(), b"true"),
            _ => {
                text.clear();
                settings.format.0.write(row, text)?;
                write_field(out, bridge::PAYLOAD, text);
            }
        }
        match id_as_received(row) {
            Some(id) => write_field(out, bridge::ID, id),
            None => write_field(out, bridge::ID, &ids.make()),
        }
        if passes_through && settings.send_headers {
            for (name, value) in row.headers().filter(|(name, _)| *name != bridge::TOPIC_KEY.as_bytes()) {
                let value = value.unwrap_or_default();
                if str::from_utf8(name).and(str::from_utf8(value)).is_err() {
                    return Err(RowError::record(format_args!(
                        "the header `{}` is binary, and a message's metadata is text; \
                         set `send_headers: false` to leave headers out",
                        name.escape_ascii()
                    )));
                }
                write_entry(out, name, value);
            }
        }
        text.clear();
        settings.topic.render(row, text)?;
        str::from_utf8(text).map_err(|_| RowError::record("the topic is not UTF-8"))?;
        write_entry(out, bridge::TOPIC_KEY.as_bytes(), text);

        let (size, limit) = (out.len() - start, settings.connection.max_encoding.0);
        if size > limit {
            return Err(RowError::record(format_args!(
                "the message is too large: it takes {size} bytes, and `max_encoding_message_size` is {limit}"
            )));
        }
        Ok(())
    }
}

/// A message that is passed on keeps its ID, by which the last receiver can tell one that it has had before.
fn id_as_received(row: Row<'_>) -> Option<&[u8]> {
    row.metadata(SERVICE_KEY).filter(|service| **service == *bridge::SERVICE.as_bytes())?;
    row.original().data(Part::Key).bytes()
}
