//! The schema files that commands are given.

use std::path::{Path, PathBuf};

use schemaduct_registry_client::Format;
use schemaduct_registry_encode::read_schema_files;
use schemaduct_sdk::Error;
use schemaduct_sdk::registry::read_schema_text;
use schemaduct_serdes::SchemaFiles;
use schemaduct_serdes::avro::without_comments;
use schemaduct_value::Limits;
use serde_json::Value;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct FileOptions {
    /// avro, protobuf or json (JSON Schema), where the file does not show which it is
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_format)]
    format: Option<Format>,
    /// A folder in which to look for imports, Avro types or $refs [default: the file's folder, and for imports those above it]
    #[arg(short = 'I', long = "import-path", value_name = "DIR")]
    import_paths: Vec<PathBuf>,
}

impl FileOptions {
    /// Reads and checks a schema file, with the files that it uses.
    pub(super) fn read(&self, file: &Path, limits: &Limits) -> Result<SchemaFiles, Error> {
        read_schema_files(self.format.map_or_else(|| format_of(file, limits), Ok)?, file, &self.import_paths, limits)
    }
}

fn parse_format(name: &str) -> Result<Format, schemaduct_registry_client::Error> {
    let is_json_schema = ["jsonschema", "json-schema"].iter().any(|long| long.eq_ignore_ascii_case(name));
    if is_json_schema { Ok(Format::Json) } else { name.parse() }
}

fn format_of(file: &Path, limits: &Limits) -> Result<Format, Error> {
    let format = match schemaduct_registry_encode::format_of(file) {
        Some(Format::Json) => {
            let root = serde_json::from_str(&without_comments(&read_schema_text(file, limits)?));
            format_of_json(&root.map_err(|why| Error::config(format_args!("{} is not JSON: {why}", file.display())))?)
        }
        // A file that is not there is the first thing to say.
        None => read_schema_text(file, limits).map(|_| None)?,
        other => other,
    };
    format.ok_or_else(|| {
        Error::config(format_args!(
            "{} does not show its format: name an .avsc or .proto file, or add `--type avro`, `--type protobuf` or \
             `--type json`",
            file.display()
        ))
    })
}

/// Avro and JSON Schema are both kept in `.json` files, and `{"type":"string"}` is valid in either. So only a root that
/// the other language forbids, or one with a keyword that only JSON Schema has, settles it.
fn format_of_json(root: &Value) -> Option<Format> {
    let keywords = ["$schema", "$id", "$ref", "$defs", "definitions", "properties", "allOf", "anyOf", "oneOf"];
    match root["type"].as_str() {
        Some("record" | "enum" | "fixed") => Some(Format::Avro),
        Some("object") => Some(Format::Json),
        _ => keywords.iter().any(|keyword| root.get(keyword).is_some()).then_some(Format::Json),
    }
}
