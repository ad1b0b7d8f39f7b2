//! The destination `-`: one stream in Arrow's IPC format, on standard output.
//!
//! A stream names its columns before its first row, and can never change them. So it begins with the columns of all
//! registered versions of its first rows' schemas, and rows wait a moment in case further schemas come.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, SchemaRef};
use schemaduct_arrow::table::{Layout, Rows, TableSchema, convert, with_text_decimals};
use schemaduct_pipeline::{Destination, Flush, Pending, Preparer};
use schemaduct_registry_client::Version;
use schemaduct_sdk::{Batch, Error};
use schemaduct_serdes::wire::IdPlacement;
use schemaduct_serdes::{DecodePlan, SchemaHandle, SchemaOrigin};

use super::prepare::{Converter, PreparedRows};
use super::schemas::Messages;

/// How long the first rows wait, and how much memory they may take meanwhile.
const MAX_WAIT: Duration = Duration::from_secs(1);
const MAX_WAITING_BYTES: usize = 16 << 20;
/// The start of a message that never comes. Readers would take a stream that just ends for a complete one.
const BROKEN_OFF: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 8, 0, 0, 0];

pub(super) struct Stream {
    converter: Converter,
    messages: Messages,
    output: File,
    /// `None` until the columns are chosen.
    started: Option<Started>,
    /// The parts of each write until then.
    waiting: Vec<Vec<Rows>>,
    waiting_bytes: usize,
    since: Option<Instant>,
    /// The sequence number of the next batch's first row.
    sequence: i64,
    /// Why a write failed. Nothing may follow its gap.
    failure: Option<Error>,
    is_incomplete: bool,
}

struct Started {
    table: Arc<TableSchema>,
    /// The table's columns, as they are written.
    schema: SchemaRef,
    writer: StreamWriter<BufWriter<File>>,
}

impl Stream {
    pub(super) fn open(converter: Converter, messages: Messages) -> Result<Self, Error> {
        if io::stdout().is_terminal() {
            return Err(Error::config(
                "an Arrow stream is binary, and standard output is a terminal; pipe it to a reader",
            ));
        }
        let output = io::stdout().as_fd().try_clone_to_owned().map_err(|error| unwritable(error.into()))?.into();
        let (started, waiting, waiting_bytes, since, sequence, failure) = Default::default();
        Ok(Self {
            converter,
            messages,
            output,
            started,
            waiting,
            waiting_bytes,
            since,
            sequence,
            failure,
            is_incomplete: false,
        })
    }

    /// Chooses the columns if that is still to do, and writes all that waits.
    fn write_waiting(&mut self) -> Result<(), Error> {
        let started = match self.started.take() {
            Some(started) => started,
            None => self.start()?,
        };
        let started = self.started.insert(started);
        self.waiting.drain(..).try_for_each(|parts| started.write(&parts))?;
        started.writer.flush().map_err(unwritable)
    }

    fn start(&self) -> Result<Started, Error> {
        let mut schemas: Vec<_> = self.waiting.iter().flatten().map(Rows::schema).collect();
        let mut seen = foldhash::HashSet::default();
        schemas.retain(|schema| seen.insert(Arc::as_ptr(schema)));
        let given = self.converter.given().map(|given| TableSchema::of(given, self.converter.layout()));
        let given = given.transpose().map_err(Error::config)?;
        let mut table = TableSchema::join(given.iter().chain(schemas.iter().copied())).map_err(unfit)?;
        let values = schemas.iter().filter(|_| given.is_none()).filter_map(|schema| schema.source()?.origin());
        let keys = schemas.iter().filter_map(|schema| schema.key_source()?.origin());
        let values = values.flat_map(|origin| self.versions(origin, TableSchema::of));
        for version in values.chain(keys.flat_map(|origin| self.versions(origin, TableSchema::of_key))) {
            table = TableSchema::join([&table, &version]).unwrap_or(table);
        }
        let (schema, output) = (with_text_decimals(table.arrow_schema()), self.output.try_clone());
        let writer =
            output.map_err(ArrowError::from).and_then(|output| StreamWriter::try_new_buffered(output, &schema));
        Ok(Started { table, schema, writer: writer.map_err(unwritable)? })
    }

    /// The tables of all versions of the subjects that have this schema, the newest first. One that cannot be had is
    /// left out, which matters only if a message has it.
    fn versions(
        &self,
        origin: &SchemaOrigin,
        table_of: fn(&SchemaHandle, &Layout) -> schemaduct_value::Result<Arc<TableSchema>>,
    ) -> Vec<Arc<TableSchema>> {
        let (Ok(registry), Some(id)) = (self.messages.registry(), origin.id) else { return Vec::new() };
        let table = |subject: &str, number| {
            let version = self.messages.subject(subject, Version::Number(number), IdPlacement::Prefix).ok()?;
            let version = SchemaOrigin { message: origin.message.clone(), ..version };
            let plan = DecodePlan::new(version, &self.messages.decode_options()).ok()?;
            table_of(plan.schema(), self.converter.layout()).ok()
        };
        let subjects = registry.registrations(id).unwrap_or_default().into_iter().map(|found| found.subject);
        let tables = subjects.flat_map(|subject| {
            let numbers = registry.versions(&subject).unwrap_or_default();
            numbers.into_iter().rev().filter_map(move |number| table(&subject, number))
        });
        tables.collect()
    }

    fn unless_failed(&mut self, act: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.failure.clone().map_or_else(|| act(self), Err).inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl Started {
    fn write(&mut self, parts: &[Rows]) -> Result<(), Error> {
        parts.iter().try_for_each(|part| self.table.check_holds(part.schema())).map_err(unfit)?;
        let rows = Rows::merge(&self.table, parts).map_err(Error::failed)?;
        if rows.is_empty() {
            return Ok(());
        }
        convert(rows.batch(), &self.schema).and_then(|batch| self.writer.write(&batch)).map_err(unwritable)
    }
}

impl Destination for Stream {
    type Prepared = PreparedRows;

    fn preparer(&self) -> Preparer<PreparedRows> {
        self.converter.preparer()
    }

    fn write(&mut self, batch: &Batch, prepared: &mut PreparedRows) -> Result<(), Error> {
        self.unless_failed(|stream| {
            let parts = prepared.take(stream.sequence)?;
            stream.sequence += batch.rows().len() as i64;
            stream.waiting_bytes += parts.iter().map(|part| part.batch().get_array_memory_size()).sum::<usize>();
            if parts.iter().any(|part| part.schema().has_values()) {
                stream.since.get_or_insert_with(Instant::now);
            }
            stream.waiting.push(parts);
            let may_wait = stream.started.is_none() && stream.waiting_bytes < MAX_WAITING_BYTES;
            if may_wait { Ok(()) } else { stream.write_waiting() }
        })
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.unless_failed(|stream| {
            let has_rows = stream.waiting_bytes > 0;
            if !has_rows {
                stream.waiting.clear();
            }
            let is_due = flush == Flush::All || stream.since.is_some_and(|since| since.elapsed() >= MAX_WAIT);
            if has_rows && is_due { stream.write_waiting() } else { Ok(()) }
        })?;
        Ok(Pending::writes(self.waiting.len()))
    }

    fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    fn close(&mut self) -> Result<(), Error> {
        if self.is_incomplete || self.failure.is_some() {
            // What the writer still holds comes first.
            self.started = None;
            _ = self.output.write_all(&BROKEN_OFF);
            return Ok(());
        }
        let mut started = self.started.take().map_or_else(|| self.start(), Ok)?;
        started.writer.finish().map_err(unwritable)
    }
}

fn unfit(why: schemaduct_value::Error) -> Error {
    let advice = "set `subject` to convert all records to one schema, or write a directory";
    Error::failed(format_args!("an Arrow stream has one set of columns, and a record needs others ({why}); {advice}"))
}

fn unwritable(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) if cause.kind() == ErrorKind::BrokenPipe => {
            Error::cancelled("standard output is closed")
        }
        error => Error::failed(format_args!("cannot write standard output: {error}")),
    }
}
