//! `--dead-letters`

use schemaduct_pipeline::{Adapter, Catalogue, DeadLetterQueue, Progress, RecordSource};
use schemaduct_sdk::keys::NACK_ERROR;
use schemaduct_sdk::{Batch, Data, Error, Part};

use super::{End, Medium, Side};
use crate::connection::Connection;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DeadLetters {
    /// Write each record that fails to this file or URL, with the reason, and go on; `cat` shows them
    #[arg(long, value_name = "URL", allow_hyphen_values = true)]
    dead_letters: Option<String>,
}

impl DeadLetters {
    /// The queue, if one is asked for. It tolerates any number of failures. `others` are the command's own ends.
    pub(crate) fn queue(
        &self,
        others: &[(&End, &Connection)],
        connection: &Connection,
        catalogue: &Catalogue,
    ) -> Result<Option<DeadLetterQueue>, Error> {
        let Some(url) = &self.dead_letters else { return Ok(None) };
        let end = End::parse(url, Side::DeadLetters)?;
        // The connection file serves it only on the cluster that the file names.
        let connection = &connection.target(None, None);
        let faults = [
            (url.starts_with('-') && !url.starts_with("-?") && url != "-", "it needs a file or a URL"),
            (matches!(end.medium(false), Medium::Table | Medium::Container), "they are JSON, so name a file .jsonl"),
            (end.lacks_topic(), "add `?topic=TOPIC`"),
            (
                others.iter().any(|(other, own)| other.is_same_topic(own, &end, connection)),
                "it must be another topic than the copy's own",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(Error::config(fault).at(Side::DeadLetters));
        }
        let destination = end.configure(catalogue.destinations(), &[], connection)?;
        Ok(Some(DeadLetterQueue { destination, window_size: 0, threshold: 0 }))
    }
}

/// Refuses a file that begins with a dead letter. Whoever sends that to consumers has most likely meant its records.
#[derive(Default)]
pub(crate) struct ReplayCheck {
    has_looked: bool,
}

impl Adapter for ReplayCheck {
    fn read(&mut self, source: &mut dyn RecordSource, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let progress = source.read(batch, budget);
        let first = batch.rows().next().filter(|_| !std::mem::replace(&mut self.has_looked, true));
        let is_letter = |line: &[u8]| {
            let document = serde_json::from_slice::<serde_json::Value>(line).unwrap_or_default();
            document["metadata"][NACK_ERROR].is_string()
        };
        if first.is_some_and(|row| matches!(row.data(Part::After), Data::Raw(line) if is_letter(line))) {
            batch.clear();
            return Err(Error::failed(
                "the file holds dead letters; add `?format=dead-letter` to its name to replay their records, or \
                 `?format=raw` to copy the letters themselves",
            ));
        }
        progress
    }
}
