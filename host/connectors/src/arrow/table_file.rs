//! One table file, read as the records that its rows were, or would be.

use std::path::PathBuf;

use schemaduct_arrow::{Encoded, Envelope, RecordBatch, Records, RowBridge, RowError, RowValues, row_bridge};
use schemaduct_registry_client::{Resolved, SchemaId};
use schemaduct_sdk::Error;
use schemaduct_serdes::wire::{Framer, IdPlacement, Layout};
use schemaduct_serdes::{DecodeOptions, DecodePlan, ParsedSchema, SchemaOrigin};
use schemaduct_value::Limits;

use super::ArrowSource;
use super::input::Input;
use super::metadata::{FileMetadata, RowSchema};
use super::reader::Reader;
use super::schemas::Messages;
use super::source::unreadable;

pub(super) struct TableFile {
    pub(super) path: PathBuf,
    pub(super) set: Option<String>,
    reader: Reader,
    envelope: Envelope,
    /// `None` for a table that has no schema.
    pub(super) codec: Option<Codec>,
    /// What takes its place then, for the rows that have been read.
    pub(super) values: Option<RowValues>,
    limits: Limits,
    /// The rows that have been read, and which of them is next.
    chunk: Option<(Records, usize)>,
    /// How many rows came before that one.
    pub(super) rows: u64,
}

/// How a row's value becomes a payload.
pub(super) struct Codec {
    bridge: Box<dyn RowBridge>,
    pub(super) framer: Framer,
    /// Set if the message is then decoded.
    pub(super) decoder: Option<DecodePlan>,
}

impl TableFile {
    pub(super) fn open(
        path: PathBuf,
        input: Input,
        settings: &ArrowSource,
        messages: &Messages,
    ) -> Result<Self, Error> {
        let reader = Reader::open(input).map_err(|error| unreadable(&path, error))?;
        let metadata = FileMetadata::read(&reader.schema).map_err(|error| unreadable(&path, error))?;
        let codec = choose_codec(&reader, &metadata, settings, messages).map_err(|error| error.at(path.display()))?;
        let (envelope, limits) = (metadata.envelope(), messages.options.limits);
        Ok(Self { set: metadata.set, envelope, path, reader, codec, values: None, limits, chunk: None, rows: 0 })
    }

    /// Reads about `budget` bytes of rows, unless some are left. Says whether there are any.
    pub(super) fn fill(&mut self, budget: usize) -> Result<bool, Error> {
        if self.next().is_none() {
            (self.chunk, self.values) = (None, None);
            let Some(batch) = self.reader.next(budget).map_err(|error| unreadable(&self.path, error))? else {
                return Ok(false);
            };
            let encode = |payload: &RecordBatch| match &mut self.codec {
                Some(Codec { bridge, framer, .. }) => bridge.encode_frames(payload, framer),
                None => {
                    self.values = Some(RowValues::new(payload, self.limits)?);
                    Ok(Encoded { ends: vec![0; payload.num_rows()], ..Encoded::default() })
                }
            };
            let records = Records::new(&batch, self.envelope, encode).map_err(|error| match error {
                schemaduct_arrow::Error::Row(error) => Error::failed(self.describe(error)),
                error => Error::failed(error).at(self.path.display()),
            });
            self.chunk = Some((records?, 0));
        }
        Ok(true)
    }

    /// What is left to read, if `whole` stands for the file. Where its size is not known, that is all of it.
    pub(super) fn unread_share(&self, whole: u64) -> u64 {
        let read = self.reader.rows.and_then(|rows| self.rows.saturating_mul(whole).checked_div(rows));
        whole.saturating_sub(read.unwrap_or(0))
    }

    /// The rows that have been read, and the position of the next, if any is left.
    #[inline]
    pub(super) fn next(&self) -> Option<(&Records, usize)> {
        self.chunk.as_ref().map(|(records, row)| (records, *row)).filter(|(records, row)| *row < records.rows())
    }

    #[inline]
    pub(super) fn advance(&mut self) {
        self.chunk.iter_mut().for_each(|(_, row)| *row += 1);
        self.rows += 1;
    }

    /// The fault of the next row, which is counted from 1 and from the start of the file.
    pub(super) fn describe(&self, error: RowError) -> String {
        format!("{}: {}", self.path.display(), RowError { row: self.rows as usize + 1, ..error })
    }
}

fn choose_codec(
    reader: &Reader,
    metadata: &FileMetadata,
    settings: &ArrowSource,
    messages: &Messages,
) -> Result<Option<Codec>, Error> {
    let RowSchema { id, text, message } = &metadata.schema;
    let has_values =
        reader.schema.fields().iter().any(|field| metadata.envelope().payload_name(field.name()).is_some());
    if metadata.version.is_some() && !has_values && id.is_none() && text.is_none() && message.is_none() {
        return Ok(None);
    }
    let mut options = messages.decode_options();
    options.avro.iter_mut().for_each(|avro| avro.unions = settings.unions.into());
    let placement = settings.id_placement.into();
    let codec = |parsed: &ParsedSchema, origin, decodes: bool| {
        let has_types = has_connect_types(parsed, reader, metadata, messages);
        // A file from before those types is decoded as it was then.
        let connect_types = options.connect_types && (has_types || !metadata.predates_connect_types());
        let decoding = decodes.then(|| DecodeOptions { connect_types, ..options.clone() });
        Codec::new(parsed, has_types, origin, decoding.as_ref(), placement, messages).map(Some)
    };
    let origin = match (&messages.bare, &settings.subject, *id, metadata.schema.origin()) {
        (Some(bare), ..) => return codec(bare, None, settings.decode),
        (_, Some(subject), ..) => messages.subject(subject, settings.version, placement)?,
        (_, _, id, Some(own)) if settings.decode || id.is_none() => {
            return codec(&parse(&own, messages)?, Some(own), true);
        }
        (_, _, Some(id), _) => registered(id, reader, metadata, messages)?,
        // Its records had a type but no schema, or were bare Protobuf, which they cannot become again.
        _ if metadata.version.is_some() && (settings.decode || message.is_none()) => return Ok(None),
        _ => return Err(Error::failed("the file names no schema; set `subject`, or `message` and `importPaths`")),
    };
    if origin.text.root.has_rules && !messages.ignore_rules {
        let why = "has a ruleSet, such as field encryption, which would not be applied";
        return Err(Error::failed(format_args!("the schema {why}; set `rules: ignore` to write without it")));
    }
    codec(&parse(&origin, messages)?, Some(origin), settings.decode)
}

/// Whether the file's columns are those that the schema has with Connect's types. They show it, whoever wrote them.
fn has_connect_types(parsed: &ParsedSchema, reader: &Reader, metadata: &FileMetadata, messages: &Messages) -> bool {
    let fits = |has_types| {
        row_bridge(&parsed.with_connect_types_if(has_types), messages.options).is_ok_and(|mut bridge| {
            let no_rows = RecordBatch::new_empty(reader.schema.clone());
            Records::new(&no_rows, metadata.envelope(), |payload| bridge.encode(payload, &[])).is_ok()
        })
    };
    let likely = messages.options.connect_types && !metadata.predates_connect_types();
    if fits(likely) || !fits(!likely) { likely } else { !likely }
}

/// The registry's schema of this ID, if that is the schema of the file. An ID holds only in its own registry.
fn registered(
    id: SchemaId,
    reader: &Reader,
    metadata: &FileMetadata,
    messages: &Messages,
) -> Result<SchemaOrigin, Error> {
    // The frames will have the number as a global ID, and in Apicurio that is another schema than the content ID.
    let id = match (id, messages.options.wire.layout) {
        (SchemaId::Id(number), Layout::Apicurio(choices)) if choices.has_global_id => SchemaId::GlobalId(number.into()),
        _ => id,
    };
    let text = Resolved::by_id(&**messages.registry()?, id)?;
    let message = messages.name.clone().or(metadata.schema.message.clone());
    let found = SchemaOrigin { id: Some(id), text, message };
    let columns = |origin: &SchemaOrigin| {
        let parsed = origin.parse(&messages.options.limits).ok()?;
        Some(row_bridge(&parsed, messages.options).ok()?.columns().clone())
    };
    let is_same = columns(&found).is_some_and(|found| match metadata.schema.origin() {
        Some(own) => columns(&own).is_some_and(|own| own.record_type() == found.record_type()),
        None => found.describe(
            reader
                .schema
                .fields()
                .iter()
                .filter_map(|field| Some((metadata.envelope().payload_name(field.name())?, field.data_type()))),
        ),
    });
    if !is_same {
        return Err(Error::failed(format_args!(
            "it was written with {id} of another registry, and in this one that is another schema; set `subject`{}",
            if metadata.schema.text.is_some() { ", or `decode` for the file's own schema" } else { "" }
        )));
    }
    Ok(found)
}

fn parse(origin: &SchemaOrigin, messages: &Messages) -> Result<ParsedSchema, Error> {
    origin
        .parse(&messages.options.limits)
        .map_err(|why| Error::failed(format_args!("the schema cannot be used: {why}")))
}

impl Codec {
    fn new(
        parsed: &ParsedSchema,
        has_connect_types: bool,
        origin: Option<SchemaOrigin>,
        decoding: Option<&DecodeOptions>,
        placement: IdPlacement,
        messages: &Messages,
    ) -> Result<Self, Error> {
        let make = || {
            let (framer, decoder) = match (origin, decoding) {
                (Some(origin), Some(options)) => (Framer::default(), Some(DecodePlan::new(origin, options)?)),
                (None, Some(options)) => (Framer::default(), Some(DecodePlan::bare(parsed, options)?)),
                (Some(SchemaOrigin { id: Some(id), .. }), None) => {
                    (Framer::new(messages.options.wire, id, parsed, placement)?, None)
                }
                (_, None) => (Framer::default(), None),
            };
            Ok(Self {
                bridge: row_bridge(&parsed.with_connect_types_if(has_connect_types), messages.options)?,
                framer,
                decoder,
            })
        };
        make().map_err(|why: schemaduct_value::Error| Error::failed(format_args!("the schema cannot be used: {why}")))
    }
}
