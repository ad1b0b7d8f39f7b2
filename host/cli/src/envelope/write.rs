//! Writes envelopes.

use schemaduct_pipeline::Step;
use schemaduct_sdk::{Data, Output, Part, Row, RowError};
use schemaduct_value::{JsonSink, JsonSource, Source};

use super::limits;
use crate::transfer::steps::{as_text, step_from_fn};

/// The step that replaces each payload with the envelope of its record.
pub(crate) fn writer() -> Step {
    step_from_fn(|batch| {
        batch.rewrite(&Part::After.into(), |value, editor, out| {
            write_envelope(editor.row(), value, out).map(|()| Output::Json)
        })
    })
}

#[inline]
fn write_envelope(row: Row<'_>, value: Data<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
    out.extend_from_slice(br#"{"key"#);
    payload(row.data(Part::Key), out);
    out.extend_from_slice(br#","value"#);
    payload(value, out);
    out.extend_from_slice(br#","headers":["#);
    for (name, value) in row.headers() {
        out.extend_from_slice(br#"{"key"#);
        text_or_base64(Some(name), out);
        out.extend_from_slice(br#","value"#);
        text_or_base64(value, out);
        out.extend_from_slice(b"},");
    }
    out.pop_if(|last| *last == b',');
    out.extend_from_slice(br#"],"partition":"#);
    number(row.partition().map(Into::into), out);
    out.extend_from_slice(br#","offset":"#);
    number(row.kafka_offset().map(u64::cast_signed), out);
    out.extend_from_slice(br#","timestamp":"#);
    number(row.created_at_millis()?, out);
    out.push(b'}');
    Ok(())
}

/// Ends the name of a member, and writes its value.
#[inline]
fn payload(data: Data<'_>, out: &mut Vec<u8>) {
    match data {
        Data::Absent => text_or_base64(None, out),
        Data::Raw(bytes) if !is_one_line_of_json(bytes) => text_or_base64(Some(bytes), out),
        _ => {
            out.extend_from_slice(b"\":");
            data.write(out);
        }
    }
}

#[inline]
fn text_or_base64(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    match bytes.map(|bytes| as_text(bytes).ok_or(bytes)) {
        None => out.extend_from_slice(b"\":null"),
        Some(Ok(text)) => {
            out.extend_from_slice(b"\":");
            JsonSink::new(out).str(text);
        }
        Some(Err(binary)) => {
            out.extend_from_slice(b"Base64\":");
            JsonSink::new(out).bytes(binary);
        }
    }
}

#[inline]
fn is_one_line_of_json(bytes: &[u8]) -> bool {
    let is_valid = || {
        let mut json = JsonSource::new(bytes);
        json.skip(0, &limits()).and_then(|()| json.finish()).is_ok() && simdutf8::basic::from_utf8(bytes).is_ok()
    };
    matches!(bytes, [b'{', .., b'}'] | [b'[', .., b']']) && memchr::memchr2(b'\n', b'\r', bytes).is_none() && is_valid()
}

#[inline]
fn number(value: Option<i64>, out: &mut Vec<u8>) {
    match value {
        Some(value) => JsonSink::new(out).int(value),
        None => out.extend_from_slice(b"null"),
    }
}
