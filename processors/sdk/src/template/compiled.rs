//! The simple forms of template, rendered straight from a row.

use schemaduct_value::Value;

use crate::{Data, Field, Reference, Row};

pub(super) enum Piece {
    Text(String),
    /// `{{ FIELD }}`
    Print(Field),
    /// `{{ printf "%s" FIELD }}`, which takes bytes as they are.
    Bytes(Field),
    /// `{{ eq FIELD "text" }}`, or with `ne` or `| not`.
    Compare {
        field: Field,
        text: String,
        equal: bool,
    },
}

/// The pieces of a valid template, unless it has an action of any other form.
pub(super) fn compile(mut text: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some((literal, rest)) = text.split_once("{{") {
        let (action, rest) = rest.split_once("}}")?;
        pieces.extend([Piece::Text(literal.into()), piece(&words(action)?)?]);
        text = rest;
    }
    pieces.push(Piece::Text(text.into()));
    Some(pieces)
}

impl Piece {
    pub(super) fn field(&self) -> Option<&Field> {
        match self {
            Self::Text(_) => None,
            Self::Print(field) | Self::Bytes(field) | Self::Compare { field, .. } => Some(field),
        }
    }

    /// Appends the piece, or gives up on a value of an unusual type or a missing one.
    pub(super) fn render(&self, row: Row<'_>, out: &mut Vec<u8>) -> Option<()> {
        let entry;
        let data = match self.field() {
            None => None,
            Some(Field::Data(part, path)) => row.nested(*part, path).ok()?,
            Some(Field::Metadata(name)) => {
                entry = row.metadata(name);
                entry.as_deref().map(Data::Raw)
            }
        };
        match (self, data) {
            (Self::Text(text), _) => out.extend_from_slice(text.as_bytes()),
            (Self::Bytes(_), Some(Data::Raw(bytes))) => out.extend_from_slice(bytes),
            (Self::Print(_), Some(Data::Tree(value @ (Value::Int(_) | Value::UInt(_) | Value::Bool(_))))) => {
                value.write_json(out);
            }
            (Self::Print(_) | Self::Bytes(_), data) => out.extend_from_slice(string(data?)?.as_bytes()),
            (Self::Compare { text, equal, .. }, data) => {
                let same = data.map_or(Some(false), |data| Some(string(data)? == text))?;
                Value::Bool(same == *equal).write_json(out);
            }
        }
        Some(())
    }
}

fn string(data: Data<'_>) -> Option<&str> {
    match data {
        Data::Raw(bytes) => str::from_utf8(bytes).ok(),
        Data::Tree(value) => value.as_str(),
        Data::Absent | Data::Json(_) => None,
    }
}

fn piece(words: &[&str]) -> Option<Piece> {
    let compare =
        |operand, text, equal| Some(Piece::Compare { field: field(operand)?, text: unquoted(text)?.into(), equal });
    match words {
        ["printf", r#""%s""#, operand @ ..] => field(operand).map(Piece::Bytes),
        [test @ ("eq" | "ne"), operand @ .., text, "|", "not"] => compare(operand, text, *test == "ne"),
        [test @ ("eq" | "ne"), operand @ .., text] => compare(operand, text, *test == "eq"),
        ["index", ..] => indexed(words).map(Piece::Print),
        _ => field(words).map(Piece::Print),
    }
}

fn field(words: &[&str]) -> Option<Field> {
    match words {
        ["(", inner @ .., ")"] => indexed(inner),
        [chain] => indexed(&["index", chain]),
        _ => None,
    }
}

fn indexed(words: &[&str]) -> Option<Field> {
    let ["index", chain, keys @ ..] = words else { return None };
    let names = chain.strip_prefix('.')?.split('.').map(Some);
    let segments: Option<Vec<_>> = names.chain(keys.iter().map(|key| unquoted(key))).collect();
    match Reference::from_segments(&segments?) {
        Ok(Reference::Field(field)) => Some(field),
        _ => None,
    }
}

fn unquoted(word: &str) -> Option<&str> {
    word.strip_prefix('"')?.strip_suffix('"')
}

/// Splits an action into words, strings and punctuation, unless it has an escape or anything else unusual in it.
fn words(action: &str) -> Option<Vec<&str>> {
    let mut words = Vec::new();
    let mut rest = action.trim_start();
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '"' => rest[1..].find('"').filter(|&end| !rest[..=end].contains('\\'))? + 2,
            '(' | ')' | '|' => 1,
            _ => rest.find(|c: char| !c.is_alphanumeric() && !"._".contains(c)).unwrap_or(rest.len()),
        };
        words.push(Some(&rest[..len]).filter(|word| !word.is_empty())?);
        rest = rest[len..].trim_start();
    }
    Some(words)
}
