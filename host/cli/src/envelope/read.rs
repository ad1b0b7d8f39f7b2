//! Reads envelopes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use schemaduct_pipeline::Step;
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::keys::{COLLECTION, KAFKA_HEADER_PREFIX, SOURCE_ID};
use schemaduct_sdk::settings::unknown_name;
use schemaduct_sdk::{
    Batch, ConfiguredProcessor, Context, Error, Loader, Message, Part, Row, RowError, Stored, Stream, Usage,
};
use schemaduct_value::{JsonSource, Label, Source, accept, json_container_end};

use super::limits;
use crate::transfer::steps::step;

/// The members of an envelope. A header has the first four.
const MEMBERS: [&str; 15] = [
    "key",
    "value",
    "keyBase64",
    "valueBase64",
    "headers",
    "topic",
    "partition",
    "offset",
    "timestamp",
    "version",
    "keySchema",
    "schema",
    "error",
    "reason",
    "failedAt",
];
/// How many of them describe the message itself. Those are worth guessing, and the last five are passed over.
const USUAL: usize = 9;
static LABELS: LazyLock<[Label; USUAL]> =
    LazyLock::new(|| std::array::from_fn(|index| Label::new(MEMBERS[index], index)));
/// How many partitions' streams are kept for the next line.
const MAX_STREAMS: usize = 4096;

type Fault = Box<dyn std::error::Error>;

/// The step that replaces each line with the record that it describes.
///
/// `is_json` says whether the key and the value go to an encoder, which wants a string with its quotes, and which
/// checks its own input.
pub(crate) fn reader(is_json: [bool; 2]) -> Step {
    let open = move |_: &Context| {
        let mut reader = Reader { is_json, ..Reader::default() };
        Ok(move |batch: &mut Batch| reader.process(batch))
    };
    step("", ConfiguredProcessor::from_open(Usage::NONE, open))
}

#[derive(Default)]
struct Reader {
    is_json: [bool; 2],
    lines: Batch,
    /// By the JSON of the topic, which is empty for none, and by partition.
    streams: BTreeMap<Vec<u8>, BTreeMap<Option<i32>, Arc<Stream>>>,
    stream_count: usize,
    header: Vec<u8>,
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        Self { is_json: self.is_json, ..Self::default() }
    }
}

impl Reader {
    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let mut lines = std::mem::take(&mut self.lines);
        let outcome = batch.reload(&mut lines, |line, batch| {
            self.load(line, batch).map_err(|fault| RowError::record(format_args!("it is no envelope: {fault}")))
        });
        self.lines = lines;
        outcome
    }

    fn load(&mut self, line: Row<'_>, batch: &mut Batch) -> Result<(), Fault> {
        let text = line.data(Part::After).bytes().unwrap_or_default();
        simdutf8::basic::from_utf8(text).map_err(|_| "it is not UTF-8")?;
        let [key, value, key_base64, value_base64, headers, topic, partition, offset, timestamp, version, ..] =
            members::<{ MEMBERS.len() }>(text, &self.is_json)?;
        if let Some(version @ 2..) = given(version).map(|json| natural::<u64>(json, "version")).transpose()? {
            return Err(format!("it has version {version}, which needs a later schemaduct").into());
        }
        if value.or(value_base64).is_none() {
            return Err("it has no `value`; a tombstone is `\"value\":null`".into());
        }
        let partition = given(partition).map(|json| natural(json, "partition")).transpose()?;
        let offset = given(offset).map(|json| natural(json, "offset")).transpose()?;
        let millis = given(timestamp).map(millis).transpose()?;

        let topic = given(topic).unwrap_or(b"");
        let mut loader = match self.streams.get(topic).and_then(|partitions| partitions.get(&partition)) {
            Some(stream) => batch.load(stream),
            None => batch.load(self.add_stream(line, topic, partition)?),
        };
        let stored = |range: Option<_>| range.map_or(Stored::Absent, Stored::Raw);
        let key = stored(payload("key", key, key_base64, self.is_json[0], loader.input())?);
        let after = stored(payload("value", value, value_base64, self.is_json[1], loader.input())?);
        if let Some(headers) = given(headers).filter(|&headers| headers != b"[]") {
            load_headers(headers, &mut loader, &mut self.header).map_err(|fault| format!("`headers`: {fault}"))?;
        }
        let number = line.number().unwrap_or_default();
        loader.push_kafka(
            Message { offset: line.offset(), number, key, after, ..Message::default() },
            offset.map(i64::cast_unsigned),
            millis,
        );
        Ok(())
    }

    #[cold]
    fn add_stream(&mut self, line: Row<'_>, topic: &[u8], partition: Option<i32>) -> Result<&Arc<Stream>, Fault> {
        let mut metadata = BTreeMap::new();
        metadata.extend(line.metadata(SOURCE_ID).map(|id| (SOURCE_ID.into(), String::from_utf8_lossy(&id).into())));
        if !topic.is_empty() {
            metadata.insert(COLLECTION.into(), serde_json::from_slice(topic).map_err(|_| "`topic` must be a string")?);
        }
        let stream = Stream::new(metadata).with_header_prefix(KAFKA_HEADER_PREFIX);
        let stream = partition.into_iter().fold(stream, Stream::with_partition);
        if self.stream_count == MAX_STREAMS {
            (self.streams, self.stream_count) = Default::default();
        }
        self.stream_count += 1;
        Ok(self.streams.entry(topic.into()).or_default().entry(partition).or_insert(stream.into()))
    }
}

/// The JSON text of each of the first `N` [`MEMBERS`] that `object` has. Those that are `unchecked` are only measured.
#[inline]
fn members<'a, const N: usize>(object: &'a [u8], unchecked: &[bool]) -> Result<[Option<&'a [u8]>; N], Fault> {
    let (mut json, mut found) = (JsonSource::new(object), [None; N]);
    let (mut cursor, mut expected) = (json.begin_object()?, LABELS[..N.min(USUAL)].iter());
    loop {
        let index = match expected.find(|label| json.next_key_is(&mut cursor, label)) {
            Some(label) => label.index(),
            None => match json.next_key(&mut cursor)? {
                Some(name) => index_of(name.bytes(), &MEMBERS[..N])?,
                None => return Ok(json.finish().map(|()| found)?),
            },
        };
        if found[index].replace(next_value(&mut json, object, unchecked.get(index) == Some(&true))?).is_some() {
            return Err(format!("it has `{}` twice", MEMBERS[index]).into());
        }
    }
}

fn index_of(name: &[u8], known: &[&str]) -> Result<usize, String> {
    let index = known.iter().position(|known| known.as_bytes() == name);
    index.ok_or_else(|| unknown_name("member", &String::from_utf8_lossy(name), known.iter().copied()))
}

#[inline(always)]
fn next_value<'a>(json: &mut JsonSource<'_>, text: &'a [u8], is_unchecked: bool) -> Result<&'a [u8], Fault> {
    let start = json.mark();
    match text[start..] {
        [b'[', b']', ..] => json.rewind(start + 2),
        [b'{' | b'[', ..] if is_unchecked => json.rewind(json_container_end(text, start)),
        _ if json.null() || json.int().is_some() => {}
        _ => json.skip(0, &limits())?,
    }
    Ok(&text[start..json.mark()])
}

#[inline]
fn given(json: Option<&[u8]>) -> Option<&[u8]> {
    json.filter(|&json| json != b"null")
}

/// Appends the bytes that the member `name` or its base64 twin stands for, and says where they are.
#[inline]
fn payload(
    name: &str,
    plain: Option<&[u8]>,
    base64: Option<&[u8]>,
    is_json: bool,
    out: &mut Vec<u8>,
) -> Result<Option<Range<usize>>, Fault> {
    let start = out.len();
    match (given(plain), given(base64)) {
        (None, None) => return Ok(None),
        (Some(string @ [b'"', ..]), None) if !is_json => out.extend_from_slice(JsonSource::new(string).text()?.bytes()),
        (Some(json), None) => out.extend_from_slice(json),
        (None, Some(json)) => {
            accept::bytes(&mut JsonSource::new(json), out).map_err(|error| format!("`{name}Base64`: {error}"))?;
        }
        (Some(_), Some(_)) => return Err(format!("it has both `{name}` and `{name}Base64`").into()),
    }
    Ok(Some(start..out.len()))
}

/// Takes a list of keys with values, as it is written, or an object, as it is easier to type.
fn load_headers(headers: &[u8], loader: &mut Loader<'_>, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    let mut json = JsonSource::new(headers);
    bytes.clear();
    if json.object_kind().is_some() {
        let mut cursor = json.begin_object()?;
        while let Some(name) = json.next_key(&mut cursor)? {
            let start = bytes.len();
            bytes.extend_from_slice(name.bytes());
            let name = start..bytes.len();
            let value = payload("value", Some(next_value(&mut json, headers, false)?), None, false, bytes)?;
            loader.header(&bytes[name], value.map(|value| &bytes[value]));
        }
        return Ok(());
    }
    let mut cursor = json.begin_list()?;
    while json.next_item(&mut cursor)? {
        let [key, value, key_base64, value_base64] = members(next_value(&mut json, headers, false)?, &[])?;
        let name = payload("key", key, key_base64, false, bytes)?.ok_or("one has no `key`")?;
        let value = payload("value", value, value_base64, false, bytes)?;
        loader.header(&bytes[name], value.map(|value| &bytes[value]));
    }
    Ok(())
}

#[inline]
fn integer(json: &[u8]) -> Option<i64> {
    // The first is the faster, and takes up to 18 digits.
    JsonSource::new(json).int().or_else(|| str::from_utf8(json).ok()?.parse().ok())
}

#[inline]
fn natural<T: TryFrom<i64>>(json: &[u8], name: &str) -> Result<T, Fault> {
    let number = integer(json).filter(|&number| number >= 0).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("`{name}` must be a whole number that is not negative").into())
}

#[inline]
fn millis(json: &[u8]) -> Result<i64, Fault> {
    let from_text = || {
        let time: Timestamp = str::from_utf8(JsonSource::new(json).text().ok()?.bytes()).ok()?.parse().ok()?;
        (time.subsec_nanosecond() % 1_000_000 == 0).then(|| time.as_millisecond())
    };
    let expected = "`timestamp` must be whole Unix milliseconds, or a time such as \"2026-10-04T12:00:00.250Z\"";
    integer(json).or_else(from_text).ok_or_else(|| expected.into())
}
