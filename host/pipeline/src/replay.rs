//! `format: dead-letter`, with which any source gives the records in its messages as they were first read.

use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::keys::{CREATED_AT, NACK_ERROR};
use schemaduct_sdk::settings::DEEPEST;
use schemaduct_sdk::{Batch, Context, Data, Error, Part, Row, compact_json};
use schemaduct_value::Limits;

use crate::{Adapter, Progress, RecordSource};

/// The wrapper of a union's value, with the note of that among the types, may put two more levels around each.
const MAX_NESTING: usize = 3 * DEEPEST;

/// Loads one record for each message, so that acknowledgements count the same on both sides.
pub(crate) struct Replay {
    context: Context,
    letters: Batch,
    json: Vec<u8>,
}

/// What a dead letter says of its record's failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nack {
    /// The error of the step or destination.
    pub reason: String,
    /// When it was dead-lettered, in Unix nanoseconds.
    pub time: Option<i64>,
}

impl Replay {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, letters: Batch::default(), json: Vec::new() }
    }
}

impl Adapter for Replay {
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        self.letters.clear();
        let progress = source.read(&mut self.letters, budget);
        for letter in self.letters.rows() {
            restore_dead_letter(letter, batch, &self.context, &mut self.json).map_err(|reason| {
                let position = String::from_utf8_lossy(&letter.position()).into_owned();
                let name = letter.number().map_or_else(|| "the record".into(), |n| format!("{} {n}", source.unit()));
                Error::failed(format_args!("{name}, position {position}, is no dead letter: {reason}"))
            })?;
        }
        progress
    }
}

/// Adds the record in `letter` to `batch`, and says why it failed if the letter has that. `json` is scratch space.
///
/// The error says why it is no dead letter.
pub fn restore_dead_letter(
    letter: Row<'_>,
    batch: &mut Batch,
    context: &Context,
    json: &mut Vec<u8>,
) -> Result<Option<Nack>, String> {
    let limits = Limits { nesting: MAX_NESTING, ..Limits::default() };
    json.clear();
    match letter.data(Part::After) {
        Data::Raw(text) => compact_json(text, &limits, json).map_err(|_| "it is not JSON")?,
        Data::Absent => return Err("it is a tombstone".into()),
        structured => structured.write(json),
    }
    // A queue in the `payload` format holds the record alone, and has the letter's metadata as headers, if at all.
    let whole = Data::Json(json);
    let wrapped = || whole.get("metadata")?.get(NACK_ERROR).and(whole.get("payload")?.get("after"));
    batch.push_as_read(wrapped().unwrap_or(whole), letter.number().unwrap_or(0), context)?;
    let entry = |name| {
        let mut text = Vec::new();
        match wrapped() {
            Some(_) => whole.get("metadata")?.get(name)?.write_text(&mut text),
            None => text.extend_from_slice(&letter.metadata(name)?),
        }
        Some(String::from_utf8_lossy(&text).into_owned())
    };
    Ok(entry(NACK_ERROR).map(|reason| Nack { reason, time: entry(CREATED_AT).and_then(|nanos| nanos.parse().ok()) }))
}
