//! `schemaduct registry`

mod archive;
mod check;
mod delete;
mod diff;
mod files;
mod get;
mod serve;

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use schemaduct_registry_client::{Admin, SchemaId, SchemaSource};
use schemaduct_sdk::Error;
use serde_json::json;

use self::files::FileOptions;
use crate::connection::Connection;
use crate::escape::escaped;
use crate::print;

/// Register, look up, check and move schemas, or serve a registry
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  schemaduct registry add orders-value order.avsc --registry embedded:registry.db
  schemaduct registry check orders-value order.avsc --registry http://localhost:8081
  schemaduct registry serve --db registry.db")]
pub(crate) enum Registry {
    Add(Add),
    Get(get::Get),
    List(List),
    Check(check::Check),
    Diff(diff::Diff),
    Delete(delete::Delete),
    Export(archive::Export),
    Import(archive::Import),
    Serve(serve::Serve),
}

/// Register a schema file, with the files that it uses, and print its version and ID
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry add orders-value order.proto --registry embedded:r.db")]
pub(crate) struct Add {
    /// The subject to add it to
    subject: String,
    /// An .avsc, .proto or .json file
    file: PathBuf,
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    connection: Connection,
}

/// Print the subjects, or the versions of one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry list --registry http://localhost:8081")]
pub(crate) struct List {
    /// The subject whose versions to print
    subject: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Registry {
    pub(crate) fn execute(self) -> Result<(), Error> {
        match self {
            Self::Add(add) => add.execute(),
            Self::Get(get) => get.execute(),
            Self::List(list) => list.execute(),
            Self::Check(check) => check.execute(),
            Self::Diff(diff) => diff.execute(),
            Self::Delete(delete) => delete.execute(),
            Self::Export(export) => export.execute(),
            Self::Import(import) => import.execute(),
            Self::Serve(serve) => serve.execute(),
        }
    }
}

impl Add {
    fn execute(self) -> Result<(), Error> {
        let files = self.files.read(&self.file, &self.connection.limits()?.into())?;
        let schemas = self.connection.open()?.schemas;
        let added = files.register_as_next(&*schemas, &self.subject)?;
        print_untrusted([json!({"subject": added.subject, "version": added.version, "id": id_json(added.id)})])
    }
}

impl List {
    fn execute(self) -> Result<(), Error> {
        let schemas = self.connection.open_existing()?.schemas;
        match self.subject {
            Some(subject) => print_untrusted(schemas.versions(&subject)?),
            None => print_untrusted(schemas.subjects()?),
        }
    }
}

/// Prints lines that hold a registry's text: as they are into a pipe or a file, and escaped on a terminal.
fn print_untrusted(lines: impl IntoIterator<Item = impl Display>) -> Result<(), Error> {
    if io::stdout().is_terminal() {
        print(lines.into_iter().map(|line| escaped(&line.to_string()).into_owned()))
    } else {
        print(lines)
    }
}

/// A number, or Glue's UUID as a string.
fn id_json(id: SchemaId) -> serde_json::Value {
    id.number().map_or_else(|| id.text().into(), Into::into)
}

/// The calls that `command` needs, or the reason why this registry lacks them.
fn admin<'a>(schemas: &'a dyn SchemaSource, command: &str) -> Result<Admin<'a>, Error> {
    Admin::of(schemas).ok_or_else(|| {
        Error::config(format_args!(
            "`registry {command}` needs Confluent's API, which Glue lacks, and which Apicurio has at a URL that ends in \
             /apis/ccompat/v7; `add`, `get`, `list` and `diff` work with any registry"
        ))
    })
}
