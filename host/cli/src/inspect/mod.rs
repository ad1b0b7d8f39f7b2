//! `schemaduct inspect`, which says what a cluster, a topic or a file holds.

mod json;
mod report;
mod table;
mod tally;
#[cfg(feature = "kafka")]
mod topics;

use std::sync::{Arc, Mutex, PoisonError};

use schemaduct_pipeline::Catalogue;
use schemaduct_sdk::Error;

use self::tally::Tally;
use crate::escape::escaped;
use crate::reading::Reading;
use crate::screen::Screen;
use crate::transfer::Output;
use crate::{Failed, print};

const HELP: &str = "\
Examples:
  schemaduct inspect -F client.properties                      lists the topics
  schemaduct inspect -F client.properties orders --since 1d    has the schemas of one, and where it is broken
  schemaduct inspect dead-letters.jsonl --registry http://localhost:8081";

/// List a cluster's topics, or count the schemas and the broken messages of a topic or a file
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Inspect {
    /// As for `cat`. With none, or a kafka:// URL without a topic, the cluster's topics are listed
    #[arg(allow_hyphen_values = true)]
    source: Option<String>,
    /// Print one JSON document instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Inspect {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        if self.source.is_none() && !self.reading.connection.has_config() {
            let why = "name a file, a URL such as kafka://HOST:PORT, or with -F the file that has a cluster's settings";
            return Err(Error::config(why).into());
        }
        let source = self.reading.source::<Self>(self.source.as_deref().unwrap_or("kafka://"))?;
        #[cfg(feature = "kafka")]
        if source.kind == crate::transfer::EndKind::Kafka && source.get("topics").is_none() {
            let topics = topics::list(&source, &self.reading.connection)?;
            return self.print(|| topics::to_json(&topics), |screen| topics::to_lines(&topics, screen));
        }
        let tally = Arc::new(Mutex::new(Tally::default()));
        self.reading.run(source, false, catalogue, |readers| {
            Output::nowhere().showing([tally::counter(readers, Arc::clone(&tally))])
        })?;
        let tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
        self.print(|| json::of(&tally), |screen| report::of(&tally, screen))
    }

    fn print(
        &self,
        json: impl FnOnce() -> serde_json::Value,
        lines: impl FnOnce(Screen) -> Vec<String>,
    ) -> Result<(), Failed> {
        let printed = if self.json {
            print(format!("{:#}", json()).lines().map(escaped))
        } else {
            print(lines(Screen::stdout()))
        };
        Ok(printed?)
    }
}
