//! The outline of a Protobuf schema: each statement of its files, as the registry prints them.
//!
//! That text says all that the descriptor does, with one statement on each line and every type by its full name.

use schemaduct_protobuf::built_in_text;
use schemaduct_registry_client::Resolved;
use schemaduct_value::Limits;

use super::Outline;
use crate::error::Result;
use crate::format::protobuf::Protobuf;

pub(super) fn outline(schema: &Resolved, limits: &Limits, outline: &mut Outline) -> Result<()> {
    let protobuf = Protobuf::new(schema.clone(), limits)?;
    // Some registries hold references to the built-in files, which mean the same with them and without.
    let imports = schema.references().filter(|&(name, text)| built_in_text(name) != Some(text));
    let imports = imports.map(|(name, text)| (Some(name), text));
    for (import, source) in [(None, &*schema.root.text)].into_iter().chain(imports) {
        let file = import.unwrap_or("file");
        let (printed, is_complete) = protobuf.printed(import)?;
        if !is_complete {
            // It has options that no import declares, or a newer syntax, so only its own text holds everything.
            let words: Vec<_> = source.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            outline.add(file.into(), vec![("text".into(), words.join(" "))], None);
        }
        add_statements(file, import.is_some(), &printed, outline);
    }
    Ok(())
}

fn add_statements(file: &str, is_import: bool, text: &str, outline: &mut Outline) {
    let mut blocks: Vec<String> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line == "}" {
            blocks.pop();
            continue;
        }
        let statement = line.trim_end_matches([';', '{']).trim_end();
        let name = name_of(statement);
        let path = match blocks.last() {
            Some(block) => format!("{block}.{name}"),
            None if is_import => format!("{file}: {name}"),
            None => name.into(),
        };
        // Frames name a message by its position, and the first value of an enum is its default.
        let place = (blocks.last().map_or(file, String::as_str).to_owned(), name.to_owned());
        let path = outline.add(path, vec![(String::new(), statement.into())], Some(place));
        if line.ends_with('{') {
            blocks.push(path);
        }
    }
}

/// The part of a statement that stays when the rest is changed.
fn name_of(statement: &str) -> &str {
    let mut words = statement.split([' ', '(']);
    let (keyword, second) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let before_value = statement.split_once(" = ").map(|(before, _)| before);
    match (keyword, before_value) {
        ("import" | "extend", _) => statement,
        ("option", Some(option)) => option,
        ("package" | "reserved" | "extensions", _) => keyword,
        // A field, a value of an enum, the syntax or the edition.
        (_, Some(declared)) => declared.rsplit(' ').next().unwrap_or(declared),
        (_, None) => second,
    }
}
