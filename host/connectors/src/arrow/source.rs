//! Reads the rows of files as records, in the order in which they were written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemaduct_arrow::{Options, Record, RowError, RowValues};
use schemaduct_pipeline::{Connector, ConnectorContext, Extent, Progress, RecordSource};
use schemaduct_registry_client::Version;
use schemaduct_sdk::keys::{COLLECTION, KAFKA_HEADER_PREFIX, SOURCE_ID};
use schemaduct_sdk::registry::{IdPlacement, UnionForm};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Batch, Error, Loader, Message, Part, Stored, Stream, Usage, settings};
use schemaduct_serdes::{DecodePlan, Scratch};
use schemaduct_value::{self as value, DatumSink};

use super::MessageSettings;
use super::listing::Listing;
use super::s3::{S3Settings, S3Url};
use super::schemas::Messages;
use super::table_file::TableFile;

settings! {
    /// The settings of the source `builtin:arrow`.
    #[derive(Clone, Debug)]
    pub struct ArrowSource {
        /// A Parquet or Arrow file, or a directory, whose `.parquet` and `.arrow` files are read at any depth. It may
        /// begin with `s3://BUCKET/`.
        pub path: PathBuf => "path",
        /// The subject whose schema the messages get. By default the schema that schemaduct wrote the file from.
        pub subject: Option<String> => "subject",
        /// The subject's version: a number, or `latest`.
        pub version: Version => "version" = "latest",
        /// Where a message gets its schema's ID: in a `prefix`, or in a Kafka `header`.
        pub id_placement: IdPlacement => "schema.idPlacement" = "prefix",
        /// Gives structured records instead of messages. A file that carries its schema then needs no registry.
        pub decode: bool => "decode" = "false",
        /// For structured records: the JSON form of the values of Avro unions.
        pub unions: UnionForm => "unions" = "auto",
        /// What the messages are.
        pub messages: MessageSettings => "",
        /// How a bucket is reached.
        pub s3: S3Settings => "",
    }

    fn check(&self, check: &mut Check) {
        S3Url::check(&self.path, check);
        if self.subject.is_some() && self.messages.are_bare() {
            check.fault("subject", "is not used with `importPaths`");
        }
    }
}

/// What each file counts for in the [`Extent`].
const FILE_SHARE: u64 = 1000;
/// How many files are open at once. A process may have 1,024, by default.
pub(super) const MAX_MERGED: usize = 512;

struct Files {
    settings: ArrowSource,
    messages: Messages,
    unopened: Listing,
    /// The files of one set that have rows left.
    set: Vec<TableFile>,
    /// The first file of the next set, which had to be opened to see that.
    next: Option<Result<TableFile, Error>>,
    streams: Streams,
    scratch: Scratch,
    extent: Extent,
    files: u64,
}

/// What the records of each topic and partition have in common.
struct Streams {
    connector: String,
    all: BTreeMap<Place, Arc<Stream>>,
    last: Option<(Place, Arc<Stream>)>,
}

/// A topic and a partition.
type Place = (Option<Vec<u8>>, Option<i32>);

impl Connector for ArrowSource {
    type Open = dyn RecordSource;

    const NAME: &str = "arrow";
    const SUMMARY: &str = "Reads the rows of Parquet or Arrow files as a registry's messages.";
    const DESCRIPTION: &str = "Each message is the `.Payload.After` of a `create` record. Columns are found by name, \
        and the key, time, headers and topic come from `__key`, `__timestamp`, `__headers` and `__topic` if the file \
        has them.";

    fn usage(&self) -> Usage {
        Usage::TREES.with_id_in_header(self.id_placement == IdPlacement::Header && !self.decode)
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        let paths = Listing::new(&self.path, &self.s3)?;
        Ok(Box::new(Files {
            settings: self.clone(),
            // A file's own schema takes back whatever its topic held. Another has yet to accept the rows.
            messages: self
                .messages
                .open(&context.plugin, Options { validate: self.subject.is_some(), ..Options::default() })?,
            extent: context.extent.clone(),
            files: paths.len() as u64,
            unopened: paths,
            set: Vec::new(),
            next: None,
            streams: Streams { connector: context.id.into(), all: BTreeMap::new(), last: None },
            scratch: Scratch::default(),
        }))
    }
}

impl RecordSource for Files {
    /// Merges the files of a set by their sequence numbers, until one of them must be read on.
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        if self.set.is_empty() && !self.open_set()? {
            return Ok(Progress::Ended);
        }
        let share = budget / self.set.len();
        let has_rows = self.set.iter_mut().map(|file| file.fill(share)).collect::<Result<Vec<_>, _>>()?;
        let mut has_rows = has_rows.into_iter();
        self.set.retain(|_| has_rows.next() == Some(true));

        let sequence = |file: &TableFile| file.next().map(|(records, row)| records.sequence(row));
        let mut queue: BTreeSet<_> = self.set.iter().map(sequence).zip(0..).collect();
        while let Some((Some(_), at)) = queue.pop_first() {
            let (file, end) = (&mut self.set[at], queue.first().copied());
            while file.next().is_some() && end.is_none_or(|end| (sequence(file), at) < end) {
                load_next(file, &mut self.streams, &mut self.scratch, batch);
                file.advance();
            }
            queue.insert((sequence(file), at));
        }
        self.report_extent();
        Ok(Progress::More)
    }

    fn unit(&self) -> &'static str {
        "row"
    }
}

impl Files {
    fn report_extent(&self) {
        let waiting = (self.unopened.len() + usize::from(self.next.is_some())) as u64 * FILE_SHARE;
        let unread: u64 = self.set.iter().map(|file| file.unread_share(FILE_SHARE)).sum();
        self.extent.set(self.files * FILE_SHARE - waiting - unread, self.files * FILE_SHARE);
    }

    /// Opens the next files that were written together, and says whether there are any.
    ///
    /// A large set is merged in parts, which end with a topic's folder if they can.
    fn open_set(&mut self) -> Result<bool, Error> {
        let first = self.next.take().or_else(|| self.open_next()).transpose()?;
        self.set.extend(first);
        while self.set.first().is_some_and(|first| first.set.is_some()) {
            let next = self.open_next();
            let joins = |file: &TableFile, last: &TableFile| {
                let is_same_folder = self.unopened.top_folder(&file.path) == self.unopened.top_folder(&last.path);
                file.set == last.set && self.set.len() < if is_same_folder { MAX_MERGED } else { MAX_MERGED / 2 }
            };
            match next {
                Some(Ok(file)) if self.set.last().is_some_and(|last| joins(&file, last)) => self.set.push(file),
                other => {
                    self.next = other;
                    break;
                }
            }
        }
        Ok(!self.set.is_empty())
    }

    fn open_next(&mut self) -> Option<Result<TableFile, Error>> {
        let (path, input) = self.unopened.open_next()?;
        let input = input.map_err(|error| unreadable(&path, error));
        Some(input.and_then(|input| TableFile::open(path, input, &self.settings, &self.messages)))
    }
}

/// Adds the file's next row to the batch. One that fails gets a payload that names it, so that no step or output
/// which takes failed records mistakes it for a tombstone.
#[inline]
fn load_next(file: &TableFile, streams: &mut Streams, scratch: &mut Scratch, batch: &mut Batch) {
    let Some((records, row)) = file.next() else { return };
    let (mut record, mut fault) = match records.record(row) {
        Ok(record) => (record, None),
        Err(fault) => (Record { value: None, ..records.envelope(row).unwrap_or_default() }, Some(fault)),
    };
    let codec = file.codec.as_ref();
    if let Some(codec) = codec.filter(|codec| codec.framer.id().is_some() || codec.decoder.is_some()) {
        record.set_schema_headers(&codec.framer);
    }
    let mut loader = batch.load(streams.get(records.topic(row), record.partition));
    record.headers.iter().for_each(|&(name, value)| loader.header(name, value));
    let key = record.key.map_or(Stored::Absent, |key| Stored::Raw(loader.copy(key)));
    let after = match (record.value, codec.and_then(|codec| codec.decoder.as_ref()), &file.values) {
        (None, ..) => Ok(Stored::Absent),
        (Some(message), Some(plan), _) => decode(plan, message, scratch, &mut loader),
        (Some(_), None, Some(values)) => read_values(values, row, &mut loader),
        (Some(message), None, None) => Ok(Stored::Raw(loader.copy(message))),
    };
    let after = after.unwrap_or_else(|cause| {
        fault = Some(RowError { row, cause });
        Stored::Absent
    });
    let number = file.rows + 1;
    let message = Message { offset: number, number, key, after, ..Message::default() };
    match fault {
        None => loader.push_kafka(message, record.offset.map(i64::cast_unsigned), record.timestamp),
        Some(fault) => {
            let place = serde_json::json!({"file": file.path.to_string_lossy(), "row": number}).to_string();
            let after = Stored::Raw(loader.copy(place.as_bytes()));
            loader.push_failed(
                Message { after, offset: record.offset.map_or(number, i64::cast_unsigned), ..message },
                file.describe(fault),
            );
        }
    }
}

fn decode(plan: &DecodePlan, message: &[u8], scratch: &mut Scratch, loader: &mut Loader<'_>) -> value::Result<Stored> {
    loader.set_schema(Part::After, Some(plan.schema()));
    loader.build(|arena| {
        let mut sink = DatumSink::new(arena);
        plan.decode(message, &mut sink, scratch).map(|()| sink.take())
    })
}

fn read_values(values: &RowValues, row: usize, loader: &mut Loader<'_>) -> value::Result<Stored> {
    loader.set_schema(Part::After, None);
    loader.build(|arena| {
        let mut sink = DatumSink::new(arena);
        values.read(row, &mut sink).map(|()| sink.take())
    })
}

impl Streams {
    #[inline]
    fn get(&mut self, topic: Option<&[u8]>, partition: Option<i32>) -> &Arc<Stream> {
        self.last.take_if(|(last, _)| (last.0.as_deref(), last.1) != (topic, partition));
        let (_, stream) = self.last.get_or_insert_with(|| {
            let place = (topic.map(<[u8]>::to_vec), partition);
            let stream = self.all.entry(place.clone()).or_insert_with(|| {
                let mut metadata = BTreeMap::from([(SOURCE_ID.into(), self.connector.clone())]);
                metadata.extend(topic.map(|topic| (COLLECTION.into(), String::from_utf8_lossy(topic).into())));
                let stream = Stream::new(metadata).with_header_prefix(KAFKA_HEADER_PREFIX);
                Arc::new(partition.into_iter().fold(stream, Stream::with_partition))
            });
            (place, stream.clone())
        });
        stream
    }
}

pub(super) fn unreadable(path: &Path, why: impl Display) -> Error {
    Error::failed(format_args!("cannot read {}: {why}", path.display()))
}
