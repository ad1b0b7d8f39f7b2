//! `schemaduct registry diff`

use std::path::Path;

use schemaduct_registry_client::{Admin, Resolved, SchemaSource, Version};
use schemaduct_registry_server::{Change, Difference, differences};
use schemaduct_sdk::Error;
use serde_json::{Value, json};

use super::files::FileOptions;
use crate::connection::Connection;
use crate::escape::escaped;
use crate::print;
use crate::screen::{self, Screen};

/// Show field by field how two versions or schema files differ
#[derive(clap::Args)]
#[command(after_help = "Examples:
  schemaduct registry diff orders-value                the latest version, against the one before it
  schemaduct registry diff orders-value 1 3
  schemaduct registry diff orders-value order.avsc     a file, against the latest version
  schemaduct registry diff old.proto new.proto         two files, with no registry")]
pub(crate) struct Diff {
    /// The subject whose versions to compare
    subject: String,
    /// A version, `latest` or a file
    old: Option<String>,
    /// The same [default: latest]
    new: Option<String>,
    /// End with status 1 if they differ. A failure to compare them always has status 2
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    File(&'a Path),
    Version(Version),
    BeforeLatest,
}

struct Side {
    label: String,
    text: Resolved,
    /// The references, metadata and rules of a version. A file has none.
    attachments: Option<Value>,
}

impl Diff {
    pub(super) fn execute(self) -> Result<(), Error> {
        if self.compare().map_err(Error::config)? && self.exit_code {
            return Err(Error::failed("the schemas differ"));
        }
        Ok(())
    }

    /// Prints the differences, and returns whether there are any.
    fn compare(&self) -> Result<bool, Error> {
        let [old, new] = self.operands()?;
        let (old, new) = (self.load(old)?, self.load(new)?);
        let mut found = differences(&old.text, &new.text, self.connection.limits()?.into())?;
        if let (Some(old), Some(new)) = (&old.attachments, &new.attachments) {
            let changed = ["references", "metadata", "ruleSet"].into_iter().filter(|&name| old[name] != new[name]);
            found.extend(changed.map(|name| Difference::changed(name, &old[name].to_string(), &new[name].to_string())));
        }
        let has_same_text = old.text.root.text == new.text.root.text && old.text.references().eq(new.text.references());
        let summary = match (found.is_empty(), has_same_text) {
            (false, _) => None,
            (true, true) => Some("no difference"),
            (true, false) => Some("the same declarations, in texts that differ in layout, comments or spelling"),
        };
        let heading =
            [format!("--- {}", old.label), format!("+++ {}", new.label)].map(|line| escaped(&line).into_owned());
        let screen = Screen::stdout();
        let lines = found.iter().map(|difference| line(difference, screen));
        print(heading.into_iter().chain(lines).chain(summary.map(String::from)))?;
        Ok(!found.is_empty())
    }

    fn operands(&self) -> Result<[Operand<'_>; 2], Error> {
        let latest = Operand::Version(Version::Latest);
        Ok(match [&self.old, &self.new].map(|text| text.as_deref().map(Operand::parse)) {
            [Some(old), Some(new)] => [old, new],
            [Some(file @ Operand::File(_)), None] if Path::new(&self.subject).is_file() => {
                self.refuse_subject_as_file()?;
                [Operand::File(Path::new(&self.subject)), file]
            }
            [Some(file @ Operand::File(_)), None] => [latest, file],
            [Some(version), None] => [version, latest],
            [None, _] => [Operand::BeforeLatest, latest],
        })
    }

    /// A file that a schema uses is registered under its own name, so `diff money.proto money.proto` means the subject.
    fn refuse_subject_as_file(&self) -> Result<(), Error> {
        let Ok(registry) = self.connection.open_existing() else { return Ok(()) };
        let name = &self.subject;
        if self.old.as_ref() != Some(name) && registry.schemas.versions(name).is_err() {
            return Ok(());
        }
        Err(Error::config(format_args!(
            "{name:?} may be a subject or a file; put `latest` after it for the subject, or `./` before it for the file"
        )))
    }

    fn load(&self, operand: Operand<'_>) -> Result<Side, Error> {
        match operand {
            Operand::File(path) => {
                let text = self.files.read(path, &self.connection.limits()?.into())?.text();
                Ok(Side { label: path.display().to_string(), text, attachments: None })
            }
            Operand::Version(version) => self.fetch(&*self.connection.open_existing()?.schemas, version),
            Operand::BeforeLatest => {
                let schemas = self.connection.open_existing()?.schemas;
                match schemas.versions(&self.subject)?[..] {
                    [.., version, _] => self.fetch(&*schemas, Version::Number(version)),
                    _ => Err(Error::config(format_args!("subject {:?} has just one version", self.subject))),
                }
            }
        }
    }

    /// A version that is named by its number may be soft-deleted.
    fn fetch(&self, schemas: &dyn SchemaSource, version: Version) -> Result<Side, Error> {
        let subject = &self.subject;
        let number = match version {
            Version::Number(number) => number,
            Version::Latest => schemas.version(subject, version)?.version,
        };
        let text = Resolved::new(schemas, subject, schemas.referenced(subject, number)?)?;
        let details = Admin::of(schemas).map(|admin| admin.version(subject, number)).transpose()?;
        let attachments = details.map(|details| json!(details.definition));
        Ok(Side { label: format!("{subject} version {number}"), text, attachments })
    }
}

impl<'a> Operand<'a> {
    /// `cat` and `inspect` print a version as `v3`.
    fn parse(text: &'a str) -> Self {
        let version = text.strip_prefix('v').filter(|_| !Path::new(text).exists()).unwrap_or(text);
        version.parse().map_or(Self::File(Path::new(text)), Self::Version)
    }
}

fn line(Difference { change, path, detail }: &Difference, screen: Screen) -> String {
    let (sign, style) = match change {
        Change::Added => ('+', screen::ADDED),
        Change::Removed => ('-', screen::ERROR),
        Change::Changed => ('~', screen::WARNING),
    };
    let separator = if detail.is_empty() { "" } else { ": " };
    format!("{}{separator}{}", screen.paint(style, format!("{sign} {}", escaped(path))), escaped(detail))
}
