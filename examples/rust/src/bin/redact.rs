//! The whole `schemaduct` command, with one more processor. Its settings are checked and documented like any other's:
//!
//! `cargo run -p schemaduct-examples --bin redact -- plugins redact`

use std::process::ExitCode;

use schemaduct_sdk::{Batch, Context, Data, Error, Field, Output, Processor, RowError, settings};

settings! {
    /// The settings of `redact`.
    #[derive(Clone)]
    struct Redact {
        /// The text to hide.
        field: Field => "field",
        /// How many characters to leave at its end.
        keep: usize => "keep" = "4",
    }
}

impl Processor for Redact {
    type Settings = Self;
    const NAME: &str = "redact";
    const SUMMARY: &str = "Hides all but the end of a text.";

    fn open(settings: &Self, _: &Context) -> Result<Self, Error> {
        Ok(settings.clone())
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        batch.rewrite(&self.field, |data, _, out| {
            if data == Data::Absent {
                return Ok(Output::Unchanged);
            }
            let text = data.bytes().and_then(|bytes| str::from_utf8(bytes).ok());
            let text = text.ok_or_else(|| RowError::record("the field is not text"))?;
            let hidden = text.chars().count().saturating_sub(self.keep);
            out.extend("*".repeat(hidden).bytes());
            out.extend(String::from_iter(text.chars().skip(hidden)).bytes());
            Ok(Output::Text)
        })
    }
}

fn main() -> ExitCode {
    schemaduct::main(&schemaduct::catalogue().with_processor::<Redact>())
}
