//! `schemaduct registry delete`

use std::io::{self, IsTerminal};

use schemaduct_registry_client::Version;
use schemaduct_sdk::Error;
use serde_json::json;

use super::print_untrusted;
use crate::connection::Connection;

/// Delete a version or a whole subject, after asking. Its messages stay readable, unless it is --permanent
#[derive(clap::Args)]
#[command(after_help = "Examples:
  schemaduct registry delete orders-value 3
  schemaduct registry delete orders-value --permanent --yes")]
pub(crate) struct Delete {
    /// The subject
    subject: String,
    /// A version's number, or `latest` [default: all]
    version: Option<Version>,
    /// Remove the schemas for good, so that messages which were written with them can no longer be read
    #[arg(long)]
    permanent: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Delete {
    pub(super) fn execute(self) -> Result<(), Error> {
        let schemas = self.connection.open_existing()?.schemas;
        let (admin, subject) = (super::admin(&*schemas, "delete")?, &self.subject);
        // The number is fixed before the question, so that a version that is added meanwhile is not taken for it.
        let number = match self.version {
            Some(Version::Latest) => Some(schemas.version(subject, Version::Latest)?.version),
            Some(Version::Number(number)) => Some(number),
            None => None,
        };
        let what =
            number.map(|number| format!("version {number} of ")).unwrap_or_default() + &format!("subject {subject:?}");
        let mut chosen = admin.all_versions(subject)?;
        chosen.retain(|&(version, _)| number.is_none_or(|number| number == version));
        if chosen.is_empty() {
            return Err(Error::failed(format_args!("{what} was not found")));
        }
        let has_live = chosen.iter().any(|&(_, is_deleted)| !is_deleted);
        if !has_live && !self.permanent {
            return Err(Error::failed(format_args!("{what} is already soft-deleted; --permanent removes it for good")));
        }
        let affected = chosen.iter().filter(|&&(_, is_deleted)| self.permanent || !is_deleted);
        let versions: Vec<_> = affected.map(|&(version, _)| version).collect();
        self.confirm(&if number.is_some() { what.clone() } else { format!("{what}, with versions {versions:?}") })?;
        if has_live {
            admin.delete(subject, number, false).map_err(|error| error.context(format_args!("deleting {what}")))?;
        }
        if self.permanent {
            let halfway = format!("{what} is soft-deleted, but was not removed for good");
            admin.delete(subject, number, true).map_err(|error| error.context(halfway))?;
        }
        print_untrusted([json!({"subject": subject, "versions": versions, "permanent": self.permanent})])
    }

    fn confirm(&self, what: &str) -> Result<(), Error> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Error::config(format_args!("there is no terminal to ask on; add --yes to delete {what}")));
        }
        if self.permanent {
            eprint!("Permanently delete {what}? Messages that were written with it may become unreadable. [y/N] ");
        } else {
            eprint!("Soft-delete {what}? [y/N] ");
        }
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map_err(Error::failed)?;
        match &*answer.trim().to_ascii_lowercase() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::failed("nothing was deleted")),
        }
    }
}
