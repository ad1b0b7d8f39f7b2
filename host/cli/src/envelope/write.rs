//! Writes envelopes as JSON text.

use std::sync::Once;

use schemaduct_pipeline::Step;
use schemaduct_sdk::{Data, Output, Part, Row, RowError, SchemaHandle};
use schemaduct_serdes::wire::Side;
use schemaduct_value::{JsonSink, JsonSource, Paths, Source};

use super::{Content, PartReader, Readers, SchemaNames, limits};
use crate::reading::Cause;
use crate::transfer::Wording;
use crate::transfer::steps::{as_text, named_step_from_fn, step_from_fn};

/// Decodes the keys or the values as they are written, and names their schemas.
#[derive(Clone)]
struct Decoder {
    reader: PartReader,
    names: SchemaNames,
}

/// The step of `copy` that replaces each payload with the envelope of its record, from which it can be restored.
///
/// The `decoded` parts are decoded on the way. A value that cannot be fails its record, and a key stays as it is.
pub(crate) fn exact_writer(decoded: Option<(&Readers, &[Part])>) -> Step {
    let [mut key, mut value] = [Part::Key, Part::After]
        .map(|part| decoded.filter(|(_, parts)| parts.contains(&part)).map(|(readers, _)| Decoder::new(readers, part)));
    named_step_from_fn(if value.is_some() { "decoding" } else { "" }, move |batch| {
        batch.rewrite(&Part::After.into(), |_, editor, out| {
            let row = editor.row();
            out.extend_from_slice(br#"{"key"#);
            let key_schema = exact(key.as_mut(), row, Part::Key, out)?;
            out.extend_from_slice(br#","value"#);
            let schema = exact(value.as_mut(), row, Part::After, out)?;
            context(row, [key_schema.is_some(), schema.is_some()], [key_schema, schema], out)?;
            out.push(b'}');
            Ok(Output::Json)
        })
    })
}

/// The step of `cat` that does the same for reading. It decodes all that it can, and fails no record.
pub(crate) fn readable_writer(readers: &Readers) -> Step {
    let [mut key, mut value] = [Part::Key, Part::After].map(|part| Decoder::new(readers, part));
    step_from_fn(move |batch| {
        batch.rewrite(&Part::After.into(), |data, editor, out| {
            let (row, mut errors) = (editor.row(), [None, None]);
            out.extend_from_slice(br#"{"key"#);
            let key_schema = key.write_readably(row, Part::Key, &mut errors[0], out)?;
            let mut schema = None;
            // Null would be taken for a tombstone.
            if row.failure().is_none() || !matches!(data, Data::Absent) {
                out.extend_from_slice(br#","value"#);
                schema = value.write_readably(row, Part::After, &mut errors[1], out)?;
            }
            let is_decoded = [key_schema.is_some() && errors[0].is_none(), schema.is_some() && errors[1].is_none()];
            context(row, is_decoded, [key_schema, schema], out)?;
            if let Some(error) = describe_errors(row, errors) {
                out.extend_from_slice(br#","error":"#);
                JsonSink::new(out).str(&error);
            }
            if let Some(Cause { reason, failed_at }) = Cause::of(row) {
                out.extend_from_slice(br#","reason":"#);
                JsonSink::new(out).str(reason);
                out.extend_from_slice(br#","failedAt":"#);
                number(failed_at, out);
            }
            out.push(b'}');
            Ok(Output::Json)
        })
    })
}

/// The member `error`: why the source could not read the message, or why its key and its value cannot be decoded.
#[inline]
pub(super) fn describe_errors(row: Row<'_>, [key, value]: [Option<String>; 2]) -> Option<String> {
    let key = || key.map(|why| format!("key: {why}"));
    let errors = match row.failure() {
        Some(failure) => failure.message.to_string(),
        None => value.into_iter().chain(key()).reduce(|value, key| format!("{value}; {key}"))?,
    };
    Some(Wording::Urls.apply(&errors))
}

/// The member `headers`. Those that name the schema of a part that `is_decoded` are left out, since they describe bytes
/// that the envelope no longer has.
#[inline]
pub(super) fn write_headers(row: Row<'_>, is_decoded: [bool; 2], out: &mut Vec<u8>) {
    out.push(b'[');
    for (name, value) in row.headers() {
        let mut parts = [Side::Key, Side::Value].into_iter().zip(is_decoded);
        if !parts.any(|(side, is_decoded)| is_decoded && side.is_schema_header(name)) {
            out.extend_from_slice(br#"{"key"#);
            text_or_base64(Some(name), out);
            out.extend_from_slice(br#","value"#);
            text_or_base64(value, out);
            out.extend_from_slice(b"},");
        }
    }
    out.pop_if(|last| *last == b',');
    out.push(b']');
}

impl Decoder {
    fn new(readers: &Readers, part: Part) -> Self {
        Self { reader: readers.of(part, Paths::ALL), names: readers.names(part) }
    }

    /// Ends the name of a member and writes its value. Returns the JSON of its schema, if it was a frame.
    #[inline]
    fn write_readably(
        &mut self,
        row: Row<'_>,
        part: Part,
        error: &mut Option<String>,
        out: &mut Vec<u8>,
    ) -> Result<Option<&str>, RowError> {
        let start = out.len();
        out.extend_from_slice(b"\":");
        match self.reader.read(row, |encoded| encoded.write_json(out))? {
            Content::Decoded((), schema) => return name(&mut self.names, schema, row),
            Content::Json(()) => {}
            Content::Absent => out.extend_from_slice(b"null"),
            Content::Structured(data) => data.write(out),
            Content::Scalar(scalar) => scalar.write_json(out),
            Content::Text(text) => JsonSink::new(out).str(text),
            Content::Binary(bytes) => {
                advise_key_type(part, bytes);
                out.truncate(start);
                base64(bytes, out);
            }
            Content::Broken(bytes, why, schema) => {
                *error = Some(why);
                out.truncate(start);
                base64(bytes, out);
                if let Some(schema) = schema {
                    return name(&mut self.names, schema, row);
                }
            }
        }
        Ok(None)
    }
}

/// Like [`Decoder::write_readably`], but what is not decoded keeps its bytes.
#[inline(always)]
fn exact<'d>(
    decoder: Option<&'d mut Decoder>,
    row: Row<'_>,
    part: Part,
    out: &mut Vec<u8>,
) -> Result<Option<&'d str>, RowError> {
    if let Some(Decoder { reader, names }) = decoder {
        let start = out.len();
        out.extend_from_slice(b"\":");
        match reader.read(row, |encoded| encoded.write_json(out))? {
            Content::Decoded((), schema) => return name(names, schema, row),
            Content::Broken(_, why, _) if part == Part::After => return Err(RowError::record(why)),
            _ => out.truncate(start),
        }
    }
    match row.data(part) {
        Data::Absent => text_or_base64(None, out),
        Data::Raw(bytes) if !is_one_line_of_json(bytes) => text_or_base64(Some(bytes), out),
        data => {
            out.extend_from_slice(b"\":");
            data.write(out);
        }
    }
    Ok(None)
}

#[inline]
fn name<'n>(names: &'n mut SchemaNames, schema: &SchemaHandle, row: Row<'_>) -> Result<Option<&'n str>, RowError> {
    Ok(Some(&names.get(schema, row.collection())?.json))
}

/// The members that follow the key and the value, given the JSON of their schemas.
#[inline]
fn context(row: Row<'_>, is_decoded: [bool; 2], schemas: [Option<&str>; 2], out: &mut Vec<u8>) -> Result<(), RowError> {
    out.extend_from_slice(br#","headers":"#);
    write_headers(row, is_decoded, out);
    if let Some(topic) = row.collection() {
        out.extend_from_slice(br#","topic":"#);
        JsonSink::new(out).string(topic.into()).map_err(|_| RowError::record("the name of its topic is not UTF-8"))?;
    }
    out.extend_from_slice(br#","partition":"#);
    number(row.partition().map(Into::into), out);
    out.extend_from_slice(br#","offset":"#);
    number(row.kafka_offset().map(u64::cast_signed), out);
    out.extend_from_slice(br#","timestamp":"#);
    number(row.created_at_millis()?, out);
    for (name, schema) in [r#","keySchema":"#, r#","schema":"#].into_iter().zip(schemas) {
        if let Some(schema) = schema {
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(schema.as_bytes());
        }
    }
    Ok(())
}

/// Nothing in its bytes tells an integer from a float, so the user has to say which it is.
fn advise_key_type(part: Part, bytes: &[u8]) {
    static ADVICE: Once = Once::new();
    let likely = match bytes.len() {
        4 if part == Part::Key => "int",
        8 if part == Part::Key => "long",
        _ => return,
    };
    ADVICE.call_once(|| tracing::info!("if the keys in base64 are numbers, `--key-type {likely}` shows them"));
}

/// Ends the name of a member, and writes its value.
#[inline]
fn text_or_base64(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    match bytes.map(|bytes| as_text(bytes).ok_or(bytes)) {
        None => out.extend_from_slice(b"\":null"),
        Some(Ok(text)) => {
            out.extend_from_slice(b"\":");
            JsonSink::new(out).str(text);
        }
        Some(Err(binary)) => base64(binary, out),
    }
}

#[inline]
fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b"Base64\":");
    JsonSink::new(out).bytes(bytes);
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
