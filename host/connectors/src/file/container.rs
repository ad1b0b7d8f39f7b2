//! Writes an Avro container file, or continues one. Workers encode the records, and the writer makes the blocks.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use schemaduct_avro::container::{Compression, Header, Reader, Writer};
use schemaduct_avro::{DecodeOptions, EncodeOptions, Encoder, Schema};
use schemaduct_pipeline::Preparer;
use schemaduct_sdk::registry::{UnionForm, UnknownKeys, parse_avro_files};
use schemaduct_sdk::settings::{Check, LimitSettings};
use schemaduct_sdk::{Batch, Data, Error, Part, Rendered, Row, RowError, Status, choice, settings};
use schemaduct_serdes::wire;
use schemaduct_value::{self as value, Limits};

use super::is_standard_stream;
use crate::framing::Strictness;
use crate::{Format, Framing, RecordFormat};

settings! {
    /// The settings of a destination with `framing: avro`, which writes `.Payload.After`.
    #[derive(Clone, Debug)]
    pub struct ContainerSettings {
        /// For `avro`: the `.avsc` file of the records. By default the schema of the container that is appended to,
        /// or else of the one that the records were read from.
        pub schema_path: Option<PathBuf> => "schema.path",
        /// For `avro`: how blocks are compressed. By default as in the container that is appended to, or else `null`.
        pub codec: Option<Codec> => "codec",
        /// For `avro`: the form in which the values of unions are expected.
        pub unions: UnionForm => "unions" = "auto",
        /// For `avro`: whether the logical types of Kafka Connect and Debezium are real dates, times and decimals, and not the numbers
        /// and bytes that they are stored as.
        pub connect_types: bool => "connectTypes" = "true",
        /// For `avro`: what to do with a key that the schema lacks.
        pub unknown_fields: UnknownKeys => "unknownFields" = "error",
        /// Bounds on a container's schema and records.
        pub limits: LimitSettings => "limits",
    }
}

choice! {
    /// How the blocks of a container are compressed.
    pub enum Codec {
        /// Not at all.
        Null = "null",
        /// Deflate, which every Avro library reads.
        Deflate = "deflate",
        /// Snappy.
        Snappy = "snappy",
        /// Zstandard.
        Zstandard = "zstandard",
        /// bzip2.
        Bzip2 = "bzip2",
        /// xz.
        Xz = "xz",
    }
}

pub(super) struct Container {
    setup: Arc<Setup>,
    /// `None` until the file has its header.
    writer: Option<Writer>,
    out: Vec<u8>,
}

/// What the writer and the workers share.
struct Setup {
    options: EncodeOptions,
    connect_types: bool,
    compression: Option<Compression>,
    /// Set by the first record, unless it is known before.
    start: OnceLock<Start>,
}

/// A header, and its bytes.
struct Start {
    header: Header,
    bytes: Vec<u8>,
}

struct RecordEncoder {
    setup: Arc<Setup>,
    strictness: Strictness,
    encoder: Option<Encoder>,
}

impl ContainerSettings {
    pub(super) fn check_with(&self, framing: Option<Framing>, format: &RecordFormat, check: &mut Check) {
        if framing != Some(Framing::Avro) {
            let keys = [("schema.path", self.schema_path.is_some()), ("codec", self.codec.is_some())];
            for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
                check.fault(key, "is used only with `framing: avro`");
            }
        } else if format.format == Format::Template {
            check.fault("sdk.record.format", "cannot be `template` with `framing: avro`, which holds the payload");
        }
    }
}

impl Container {
    /// Reads the schema file, so that a fault in it leaves no output behind.
    pub(super) fn new(settings: &ContainerSettings) -> Result<Self, Error> {
        let options = EncodeOptions {
            unions: settings.unions.into(),
            drop_unknown_fields: settings.unknown_fields == UnknownKeys::Drop,
            limits: settings.limits.into(),
            ..EncodeOptions::default()
        };
        let compression = settings.codec.map(|codec| codec.name().parse().expect("the names are Avro's own"));
        let mut setup = Setup { options, connect_types: settings.connect_types, compression, start: OnceLock::new() };
        let named = settings.schema_path.as_ref().map(|path| {
            let start = setup.start_for(parse_avro_files(path, &options.limits)?);
            start.map_err(|error| Error::config(format_args!("the schema file {}: {error}", path.display())))
        });
        setup.start = named.transpose()?.map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self { setup: Arc::new(setup), writer: None, out: Vec::new() })
    }

    /// Takes up the container that `file` holds, or begins one if the schema is known. A rotation calls for it again.
    pub(super) fn attach(&mut self, mut file: &File, path: &Path) -> io::Result<()> {
        let limits = &self.setup.options.limits;
        if file.metadata()?.is_file() {
            // Two writers would each give a new file a header. A file system without locks is no reason to refuse.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another pipeline is writing this container"));
            }
            if file.metadata()?.len() > 0 {
                let header = self.header_to_continue(path)?;
                let bytes = header.to_bytes(limits).map_err(io::Error::other)?;
                self.writer = Some(Writer::new(&header, limits));
                self.setup.start.get_or_init(|| Start { header, bytes });
                return Ok(());
            }
        }
        let start = self.setup.start.get();
        self.writer = start.map(|start| Writer::new(&start.header, limits));
        start.map_or(Ok(()), |start| file.write_all(&start.bytes))
    }

    pub(super) fn has_header(&self) -> bool {
        self.writer.is_some()
    }

    pub(super) fn preparer(&self, strictness: Strictness) -> Preparer<Rendered> {
        let mut encoder = RecordEncoder { setup: Arc::clone(&self.setup), strictness, encoder: None };
        Box::new(move |batch, rendered| encoder.encode(batch, rendered))
    }

    /// What to append to the file for the live rows of `batch`. It ends with a whole block.
    pub(super) fn blocks(&mut self, batch: &Batch, rendered: &Rendered) -> &[u8] {
        let Self { setup, writer, out, .. } = self;
        out.clear();
        if let Some(Start { header, bytes }) = setup.start.get() {
            let writer = writer.get_or_insert_with(|| {
                out.extend_from_slice(bytes);
                Writer::new(header, &setup.options.limits)
            });
            for (_, datum) in batch.rows().zip(rendered.rows()).filter(|(row, _)| row.status() == Status::Live) {
                writer.append(datum, out);
            }
            writer.flush(out);
        }
        out
    }

    fn header_to_continue(&self, path: &Path) -> io::Result<Header> {
        if is_standard_stream(path) {
            return Err(io::Error::other(
                "it is a file that is not empty; to append to a container, name it in `path`",
            ));
        }
        let (mut file, limits) = (File::open(path)?, self.setup.options.limits);
        let header = read_header(&mut file, limits)?;
        if self.setup.compression.is_some_and(|compression| compression != header.compression) {
            let codec = header.compression.name();
            return Err(io::Error::other(format!("its codec is {codec}; to append with that, remove `codec`")));
        }
        let json = |header: &Header| header.schema.to_json(&limits);
        if self.setup.start.get().is_some_and(|known| json(&known.header) != json(&header)) {
            return Err(io::Error::other("it has another schema; to append with that, remove `schema.path`"));
        }
        check_end(&mut file, &header, &limits).map(|()| header)
    }
}

impl Setup {
    /// The start of a new file.
    fn start_for(&self, schema: Schema) -> value::Result<Start> {
        let header = Header {
            schema,
            compression: self.compression.unwrap_or(Compression::Null),
            sync: fastrand::u128(..).to_le_bytes(),
        };
        Ok(Start { bytes: header.to_bytes(&self.options.limits)?, header })
    }

    #[cold]
    fn encoder_for(&self, row: Row<'_>) -> Result<Encoder, RowError> {
        let origin = row.original().schema(Part::After).and_then(|schema| schema.origin());
        let stored = origin.filter(|origin| {
            origin.format() == schemaduct_registry_client::Format::Avro && origin.text.dependencies.is_empty()
        });
        let start = match (self.start.get(), stored) {
            (Some(start), _) => start,
            (None, Some(origin)) => {
                let schema = Schema::parse(&origin.text.root.text, [], &self.options.limits);
                let start = schema.and_then(|schema| self.start_for(schema));
                let start = start.map_err(|error| RowError::Call(Error::failed(error)))?;
                self.start.get_or_init(|| start)
            }
            (None, None) => {
                let why = "a new container needs `schema.path`, unless its records come from another container";
                return Err(RowError::Call(Error::failed(why)));
            }
        };
        let typed = self.connect_types.then(|| start.header.schema.with_connect_types());
        Ok(Encoder::new(typed.as_ref().unwrap_or(&start.header.schema), self.options))
    }
}

impl RecordEncoder {
    fn encode(&mut self, batch: &mut Batch, rendered: &mut Rendered) -> Result<(), Error> {
        batch.render(rendered, |row, out| {
            let encoder = match &mut self.encoder {
                Some(encoder) => encoder,
                none => none.insert(self.setup.encoder_for(row)?),
            };
            let result = match row.data(Part::After) {
                Data::Absent => {
                    self.strictness.check_null(row)?;
                    encoder.encode_json(b"null", out)
                }
                Data::Raw(frame) if wire::is_framed(frame, row.schema_headers(wire::Side::Value).as_ref()) => {
                    return Err(RowError::record(
                        "the payload is a framed message, and a container takes it only decoded",
                    ));
                }
                Data::Raw(json) | Data::Json(json) => encoder.encode_json(json, out),
                Data::Tree(tree) => encoder.encode(&mut value::DatumSource::new(tree), out),
            };
            result.map_err(RowError::record)
        })
    }
}

/// The schema that records will get in the container at `path`, if that or the file of `schema.path` tells it already.
///
/// A fault is left for the destination to report. So is a pipe, which can be read only once.
pub fn container_schema(path: &Path, schema_path: Option<&Path>, limits: Limits) -> Option<Schema> {
    match schema_path {
        Some(file) if file.is_file() => parse_avro_files(file, &limits).ok(),
        None if path.is_file() => Some(read_header(&mut File::open(path).ok()?, limits).ok()?.schema),
        _ => None,
    }
}

fn read_header(file: &mut File, limits: Limits) -> io::Result<Header> {
    let (mut reader, mut piece) = (Reader::new(DecodeOptions { limits, ..DecodeOptions::default() }), [0; 8 << 10]);
    loop {
        match file.read(&mut piece)? {
            0 => return Err(io::Error::other("the file ends within its header")),
            len => reader.push(&piece[..len]),
        }
        if let Some(header) = reader.header().map_err(io::Error::other)? {
            return Ok(header.clone());
        }
    }
}

/// Refuses a file whose last block is not whole, since no reader would reach what is appended to it.
fn check_end(file: &mut File, header: &Header, limits: &Limits) -> io::Result<()> {
    let len = file.metadata()?.len();
    let mut last_marker_within = |bytes: usize| {
        let (start, mut tail) = (file.seek(SeekFrom::Start(len.saturating_sub(bytes as u64)))?, Vec::new());
        file.read_to_end(&mut tail)?;
        io::Result::Ok(memchr::memmem::rfind(&tail, &header.sync).map(|at| start + (at + header.sync.len()) as u64))
    };
    if last_marker_within(header.sync.len())?.is_some() {
        return Ok(());
    }
    let advice = last_marker_within(2 * limits.message_bytes)?
        .map(|end| format!("; to append after the whole ones, truncate it to {end} bytes"));
    Err(io::Error::other(format!("its last block is cut short{}", advice.unwrap_or_default())))
}
