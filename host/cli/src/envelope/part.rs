//! Finds out what a key or a value holds, and decodes it without changing its row.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemaduct_registry_client::{self as registry, ErrorKind};
use schemaduct_sdk::{Data, Error, Part, Row, SchemaHandle, compact_json};
use schemaduct_serdes::wire::{Side, is_framed};
use schemaduct_serdes::{Body, DecodeOptions, Deserializer};
use schemaduct_value::{self as value, Arena, Datum, DatumSink, Paths};

use super::json::parse_paths;
use super::{SchemaNames, limits};
use crate::connection::Registry;
use crate::transfer::CodecFlags;
use crate::transfer::steps::as_text;

/// How a key or a value was serialized.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum PartType {
    Auto,
    /// What `copy --decode` expects of a value.
    #[value(skip)]
    Frame,
    /// What it expects of a key: a frame, or bytes that are left as they are.
    #[value(skip)]
    FrameOrBytes,
    /// What an encoder expects: any JSON value, in which a string has its quotes.
    #[value(skip)]
    Json,
    String,
    Bytes,
    Short,
    #[value(alias = "integer")]
    Int,
    Long,
    Float,
    Double,
    Uuid,
}

/// Makes the readers of one command.
pub(crate) struct Readers {
    pub(crate) registry: Registry,
    flags: CodecFlags,
    key_type: PartType,
    value_type: PartType,
    lookups: Arc<Lookups>,
}

/// Whether the registry has had the schema of any frame, and whether it has lacked that of any value.
#[derive(Default)]
struct Lookups {
    has_found: AtomicBool,
    has_missed: AtomicBool,
}

/// Reads the keys or the values of rows. Each worker has a clone.
#[derive(Clone)]
pub(crate) struct PartReader {
    part: Part,
    part_type: PartType,
    deserializer: Deserializer,
    has_registry: bool,
    lookups: Arc<Lookups>,
}

/// What a key or a value has turned out to be. `T` is what the caller has made of it.
pub(crate) enum Content<'a, T> {
    Absent,
    /// A frame.
    Decoded(T, &'a SchemaHandle),
    /// Unframed JSON.
    Json(T),
    /// What the source has decoded by itself, as it does the records of a container.
    Structured(Data<'a>),
    /// A number or a UUID that one of Kafka's own serializers wrote.
    Scalar(Datum<'a>),
    Text(&'a str),
    Binary(&'a [u8]),
    /// Bytes that cannot be decoded, and why. A frame still has its schema, if the registry does.
    Broken(&'a [u8], String, Option<&'a SchemaHandle>),
}

/// Structured data that has not been decoded or checked yet.
pub(crate) enum Encoded<'a> {
    Frame(Body<'a>),
    Json(&'a [u8]),
}

impl Readers {
    pub(crate) fn new(registry: Registry, flags: CodecFlags, key_type: PartType, value_type: PartType) -> Self {
        Self { registry, flags, key_type, value_type, lookups: Arc::default() }
    }

    /// A reader whose trees have at least `paths`.
    pub(crate) fn of(&self, part: Part, paths: Paths) -> PartReader {
        let options = self.flags.envelope_options(&self.registry, part);
        PartReader {
            part,
            part_type: if part == Part::Key { self.key_type } else { self.value_type },
            deserializer: Deserializer::new(self.registry.schemas.clone(), DecodeOptions { paths, ..options }),
            has_registry: self.registry.is_named,
            lookups: Arc::clone(&self.lookups),
        }
    }

    pub(crate) fn names(&self, part: Part) -> SchemaNames {
        SchemaNames::new(self.registry.schemas.clone(), part)
    }

    /// One unknown ID is the fault of its message. Nothing but unknown IDs is more likely the wrong registry.
    pub(crate) fn warn_if_no_schema_was_found(&self) {
        if self.lookups.has_missed.load(Ordering::Relaxed) && !self.lookups.has_found.load(Ordering::Relaxed) {
            tracing::warn!("the registry has none of these messages' schemas; is it the one that their producers use?");
        }
    }
}

impl PartReader {
    /// `decode` is called for a frame, and for text that looks like JSON. An error is never the message's fault.
    #[inline]
    pub(crate) fn read<'a, T>(
        &'a mut self,
        row: Row<'a>,
        decode: impl FnOnce(Encoded<'a>) -> value::Result<T>,
    ) -> Result<Content<'a, T>, Error> {
        let bytes = match row.data(self.part) {
            Data::Absent => return Ok(Content::Absent),
            Data::Raw(bytes) => bytes,
            structured => return Ok(Content::Structured(structured)),
        };
        let part = self.part;
        let headers = row.schema_headers(side(part));
        match self.part_type {
            PartType::Frame => {}
            PartType::Auto | PartType::FrameOrBytes if is_framed(bytes, headers.as_ref()) => {}
            PartType::Auto => match as_text(bytes) {
                Some(text) => return Ok(text_or_json(text, decode)),
                None if part == Part::Key => return Ok(Content::Binary(bytes)),
                // The attempt says what is wrong, or which wire format would read it.
                None => {}
            },
            PartType::Json => {
                return Ok(decode(Encoded::Json(bytes))
                    .map_or_else(|why| Content::Broken(bytes, why.to_string(), None), Content::Json));
            }
            named => return Ok(named.read(bytes)),
        }
        let (why, schema) = match self.deserializer.resolve(bytes, headers.as_ref()) {
            Ok(body) => {
                // Writing it for every message would make the workers contend.
                if !self.lookups.has_found.load(Ordering::Relaxed) {
                    self.lookups.has_found.store(true, Ordering::Relaxed);
                }
                let (id, schema) = (body.id, body.schema());
                match decode(Encoded::Frame(body)) {
                    Ok(decoded) => return Ok(Content::Decoded(decoded, schema)),
                    Err(why) => (format!("{id}: {why}"), Some(schema)),
                }
            }
            Err(why) if !self.has_registry && why.kind() == ErrorKind::NotFound => {
                return if part == Part::Key { Ok(Content::Binary(bytes)) } else { Err(no_registry()) };
            }
            Err(why) => {
                if part == Part::After && why.kind() == ErrorKind::NotFound {
                    self.lookups.has_missed.store(true, Ordering::Relaxed);
                }
                (record_fault(why)?, None)
            }
        };
        // A number of eight bytes begins just as a frame does, and so does one UUID in 256.
        let is_scalar = bytes.len() == size_of::<i64>() || (bytes.len() == size_of::<u128>() && schema.is_none());
        Ok(if part == Part::Key && is_scalar { Content::Binary(bytes) } else { Content::Broken(bytes, why, schema) })
    }
}

impl PartType {
    /// Kafka's serializers write numbers big-endian, and a UUID as its text. Others write a UUID's 16 bytes.
    fn read<T>(self, bytes: &[u8]) -> Content<'_, T> {
        let (scalar, expected) = match self {
            Self::Short => (sized(bytes).map(|bytes| Datum::Int(i16::from_be_bytes(bytes).into())), "a short has 2"),
            Self::Int => (sized(bytes).map(|bytes| Datum::Int(i32::from_be_bytes(bytes).into())), "an int has 4"),
            Self::Long => (sized(bytes).map(|bytes| Datum::Int(i64::from_be_bytes(bytes))), "a long has 8"),
            Self::Float => (sized(bytes).map(|bytes| Datum::Float(f32::from_be_bytes(bytes))), "a float has 4"),
            Self::Double => (sized(bytes).map(|bytes| Datum::Double(f64::from_be_bytes(bytes))), "a double has 8"),
            Self::Uuid => {
                let from_text = || Some(registry::Uuid::try_parse_ascii(bytes).ok()?.into_bytes());
                (sized(bytes).or_else(from_text).map(Datum::Uuid), "a UUID has 16, or is in hexadecimal")
            }
            Self::String => {
                return str::from_utf8(bytes)
                    .map_or_else(|_| Content::Broken(bytes, "it is not UTF-8".into(), None), Content::Text);
            }
            Self::Auto | Self::Frame | Self::FrameOrBytes | Self::Json | Self::Bytes => return Content::Binary(bytes),
        };
        let broken = || Content::Broken(bytes, format!("it has {} bytes, and {expected}", bytes.len()), None);
        scalar.map_or_else(broken, Content::Scalar)
    }
}

impl<'a> Encoded<'a> {
    /// Appends all of it as compact JSON, or nothing after an error.
    #[inline]
    pub(crate) fn write_json(self, out: &mut Vec<u8>) -> value::Result<()> {
        let start = out.len();
        match self {
            Self::Frame(mut body) => body.decode_json(out),
            Self::Json(text) => compact_json(text, &limits(), out).inspect_err(|_| out.truncate(start)),
        }
    }

    /// A tree that has at least `paths`, which must be those of its reader.
    #[inline]
    pub(super) fn into_tree(self, paths: &Paths, arena: &'a Arena) -> value::Result<Datum<'a>> {
        match self {
            Self::Frame(mut body) => {
                let mut sink = DatumSink::new(arena);
                body.decode_paths(&mut sink).map(|()| sink.take())
            }
            Self::Json(text) => parse_paths(text, paths, arena, &limits()),
        }
    }
}

#[inline]
fn side(part: Part) -> Side {
    if part == Part::Key { Side::Key } else { Side::Value }
}

#[inline]
fn text_or_json<'a, T>(text: &'a str, decode: impl FnOnce(Encoded<'a>) -> value::Result<T>) -> Content<'a, T> {
    match text.trim_start_matches('\u{feff}').trim_ascii().as_bytes() {
        json @ ([b'{', .., b'}'] | [b'[', .., b']']) => {
            decode(Encoded::Json(json)).map_or(Content::Text(text), Content::Json)
        }
        _ => Content::Text(text),
    }
}

fn sized<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    bytes.try_into().ok()
}

/// An outage or a wrong setup ends the command, and is never blamed on a message.
fn record_fault(error: registry::Error) -> Result<String, Error> {
    if error.fails_record() { Ok(error.to_string()) } else { Err(error.into()) }
}

fn no_registry() -> Error {
    Error::failed(
        "a value is framed with the ID of a schema, and no registry is named; give --registry URL, or a file for -F \
         that has one. If it is no frame, `cat` and `inspect` take its type as --value-type",
    )
}
