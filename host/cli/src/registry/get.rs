//! `schemaduct registry get`

use std::io::{self, IsTerminal};
use std::sync::Arc;

use schemaduct_registry_client::{Format, Registration, Schema, SchemaId, Version};
use schemaduct_sdk::Error;
use schemaduct_value::{Limits, Value};
use serde_json::json;

use super::print_untrusted;
use crate::connection::Connection;
use crate::escape::escaped;
use crate::print;

/// A part of a JSON schema that is no longer than this stays on one line.
const LINE_WIDTH: usize = 100;

/// Print a schema: laid out and labelled on a terminal, and in a pipe as the registry holds it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  schemaduct registry get orders-value --version 2\n  schemaduct registry get --id 7"
)]
pub(crate) struct Get {
    /// The subject that has it
    #[arg(required_unless_present = "id")]
    subject: Option<String>,
    /// A version's number, in place of --version
    #[arg(value_name = "VERSION", conflicts_with = "version")]
    number: Option<Version>,
    /// The version of the subject
    #[arg(long, value_name = "N", default_value = "latest")]
    version: Version,
    /// The ID or GUID that frames name it by
    #[arg(long, conflicts_with_all = ["subject", "version"], value_parser = parse_id)]
    id: Option<SchemaId>,
    /// Print as for a terminal, also into a pipe
    #[arg(long)]
    pretty: bool,
    /// Print one JSON object, with the ID, subjects, format, references and text
    #[arg(long, conflicts_with = "pretty")]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

struct Found {
    id: SchemaId,
    registrations: Vec<Registration>,
    schema: Arc<Schema>,
}

impl Get {
    pub(super) fn execute(self) -> Result<(), Error> {
        let schemas = self.connection.open_existing()?.schemas;
        let found = match self.id {
            Some(id) => {
                let schema = schemas.schema(id)?;
                let registrations = schemas.registrations(id).unwrap_or_else(|error| {
                    tracing::warn!("{error}");
                    Vec::new()
                });
                Found { id, registrations, schema }
            }
            None => {
                let held = schemas.version(&self.subject.unwrap_or_default(), self.number.unwrap_or(self.version))?;
                let registrations = vec![Registration { subject: held.subject, version: held.version }];
                Found { id: held.id, registrations, schema: held.schema }
            }
        };
        if self.json {
            print_untrusted([found.to_json()])
        } else if self.pretty || io::stdout().is_terminal() {
            let text = laid_out(&found.schema).replace('\t', "  ");
            print(found.labels().iter().map(String::as_str).chain([""]).chain(text.trim_end().lines()).map(escaped))
        } else {
            // Scripts take the output for the schema alone.
            for Registration { subject, version } in found.registrations.iter().filter(|_| self.id.is_some()) {
                eprintln!("{}", escaped(&format!("{} is {subject} version {version}", found.id)));
            }
            print([found.schema.text.trim_end()])
        }
    }
}

impl Found {
    fn labels(&self) -> Vec<String> {
        let subjects =
            self.registrations.iter().map(|at| ("Subject", format!("{}, version {}", at.subject, at.version)));
        let own = [("ID", self.id.text()), ("Format", self.schema.format.to_string())];
        let references = self.schema.references.iter();
        let references = references.map(|to| ("Uses", format!("{} ({}, version {})", to.name, to.subject, to.version)));
        let rules = self.schema.has_rules.then(|| ("Rules", "it has a ruleSet".to_owned()));
        subjects.chain(own).chain(references).chain(rules).map(|(label, text)| format!("{label:<9}{text}")).collect()
    }

    fn to_json(&self) -> serde_json::Value {
        let subjects = self.registrations.iter().map(|at| json!({"subject": at.subject, "version": at.version}));
        json!({
            "id": super::id_json(self.id),
            "subjects": subjects.collect::<Vec<_>>(),
            "schemaType": self.schema.format.as_str(),
            "references": self.schema.references,
            "schema": self.schema.text,
        })
    }
}

fn parse_id(text: &str) -> Result<SchemaId, &'static str> {
    let id = text.parse().map(SchemaId::Id).or_else(|_| text.parse().map(SchemaId::Guid));
    id.map_err(|_| "an ID is a number from 0 to 4294967295, or a GUID")
}

/// Registries keep Avro and JSON Schema on one line. Numbers keep their digits.
fn laid_out(schema: &Schema) -> String {
    let json =
        (schema.format != Format::Protobuf).then(|| Value::from_json(schema.text.as_bytes(), &Limits::default()));
    match json {
        Some(Ok(json)) => indented(&json, 0),
        _ => schema.text.clone(),
    }
}

fn indented(json: &Value, depth: usize) -> String {
    let (open, parts, close): (_, Vec<_>, _) = match json {
        Value::List(items) => ('[', items.iter().map(|item| indented(item, depth + 1)).collect(), ']'),
        Value::Object(members) => {
            let member =
                |(key, value): (&_, _)| format!("{}: {}", Value::String(Clone::clone(key)), indented(value, depth + 1));
            ('{', members.iter().map(member).collect(), '}')
        }
        scalar => return scalar.to_string(),
    };
    let (line, indent) = (parts.join(", "), "  ".repeat(depth));
    if indent.len() + line.len() < LINE_WIDTH && !line.contains('\n') && (depth > 0 || parts.len() < 2) {
        return format!("{open}{line}{close}");
    }
    format!("{open}\n{indent}  {}\n{indent}{close}", parts.join(&format!(",\n{indent}  ")))
}
