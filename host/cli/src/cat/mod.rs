//! `schemaduct cat`, which prints the envelope of every message, whatever it holds.

mod layout;
mod terminal;

use std::io::{self, IsTerminal};

use schemaduct_connectors::Framing;
use schemaduct_pipeline::{Catalogue, Step};
use schemaduct_sdk::{Data, Output as Rewritten, Part};

use crate::Failed;
use crate::envelope::{Selection, readable_writer};
use crate::escape::{escaped, may_need_escapes};
use crate::reading::Reading;
use crate::transfer::Output;
use crate::transfer::steps::step_from_fn;

const HELP: &str = "\
Examples:
  schemaduct cat -F client.properties orders --last 10
  schemaduct cat -F client.properties orders --since 1d --where 'value.customer.id == 7'
  schemaduct cat -F client.properties '^pg\\..*' --last 1 --follow --select topic,key,value.op
  schemaduct cat kafka://localhost:9092/orders --offset 2:1500 --registry http://localhost:8081
  schemaduct cat dead-letters.jsonl --registry http://localhost:8081";

/// Show the messages of a topic or a file, decoded, or search them
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Cat {
    /// A topic or a ^pattern (with -F), a file, - for standard input, or any URL that `copy` reads
    #[arg(allow_hyphen_values = true)]
    source: String,
    /// Wait for new messages at the end
    #[arg(long, short)]
    follow: bool,
    /// Print only these paths of the envelope: offset,value.customer
    #[arg(long, value_name = "PATHS")]
    select: Option<Selection>,
    /// Print JSON lines on a terminal too
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Cat {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        let source = self.reading.source::<Self>(&self.source)?;
        self.reading.run(source, self.follow, catalogue, |readers| {
            let writer = self.select.as_ref().map_or_else(|| readable_writer(readers), |paths| paths.writer(readers));
            let is_for_people = io::stdout().is_terminal() && !self.json;
            let printer = if is_for_people { terminal::printer(self.select.is_some()) } else { escaper() };
            Output::stdout(Some(Framing::Lines)).showing([writer, printer])
        })
    }
}

/// JSON lines reach a terminal too, as through `head`.
fn escaper() -> Step {
    step_from_fn(|batch| {
        batch.rewrite(&Part::After.into(), |envelope, _, out| match envelope {
            Data::Json(json) if may_need_escapes(json) => {
                out.extend_from_slice(escaped(&String::from_utf8_lossy(json)).as_bytes());
                Ok(Rewritten::Raw)
            }
            _ => Ok(Rewritten::Unchanged),
        })
    })
}
