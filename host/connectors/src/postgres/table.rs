//! The names of tables and columns, which print as quoted SQL.

use std::fmt;

use schemaduct_sdk::Template;
use schemaduct_sdk::settings::Scalar;
use xxhash_rust::xxh64::xxh64;

/// The server cuts longer names short, and so could take one for another.
const MAX_NAME_BYTES: usize = 63;

/// The name of a schema, table or column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identifier(pub(super) String);

/// The name of a table, with that of its schema if there is one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub(super) schema: Option<Identifier>,
    pub(super) name: Identifier,
}

/// The setting `table`.
#[derive(Clone, Debug)]
pub enum TableName {
    /// One table for all records.
    Fixed(Table),
    /// A table for each record. What a part gives is one name, whatever dots or quotes a record has put in it.
    Template {
        /// What stands before the dot.
        schema: Option<Template>,
        /// What stands after it.
        name: Template,
        /// The whole setting.
        text: String,
    },
}

impl Identifier {
    /// The name for one that a message gives. One that is too long keeps its beginning, and ends in a hash of it all.
    pub(super) fn from_message(name: &str) -> Result<Self, String> {
        if name.is_empty() || name.contains('\0') {
            return Err("a name in Postgres cannot be empty, or have a zero byte".into());
        }
        if name.len() <= MAX_NAME_BYTES {
            return Ok(Self(name.into()));
        }
        let hash = format!("_{:016x}", xxh64(name.as_bytes(), 0));
        Ok(Self(format!("{}{hash}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - hash.len())])))
    }
}

/// Takes the name as it is, or in SQL's double quotes.
impl Scalar for Identifier {
    fn parse(text: &str) -> Result<Self, String> {
        let name = unquoted(text);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0') {
            return Err(format!("a name must have 1 to {MAX_NAME_BYTES} bytes, none of them zero"));
        }
        Ok(Self(name))
    }
}

impl Scalar for Table {
    fn parse(text: &str) -> Result<Self, String> {
        let (schema, name) = split(text)?;
        Ok(Self { schema: schema.map(Identifier::parse).transpose()?, name: Identifier::parse(name)? })
    }
}

impl Scalar for TableName {
    fn parse(text: &str) -> Result<Self, String> {
        if !text.contains("{{") {
            return Table::parse(text).map(Self::Fixed);
        }
        let (schema, name) = split(text)?;
        let template = |part| Template::parse(&unquoted(part));
        Ok(Self::Template { schema: schema.map(template).transpose()?, name: template(name)?, text: text.into() })
    }
}

/// The schema and the name. A dot within quotes, or within an action of a template, parts nothing.
fn split(text: &str) -> Result<(Option<&str>, &str), String> {
    let (mut is_quoted, mut is_action, mut previous) = (false, false, ' ');
    let mut parts = text.split(|character| {
        match (std::mem::replace(&mut previous, character), character) {
            ('{', '{') => is_action = true,
            ('}', '}') => is_action = false,
            (_, '"') if !is_action => is_quoted = !is_quoted,
            _ => {}
        }
        character == '.' && !is_quoted && !is_action
    });
    match (parts.next(), parts.next(), parts.next()) {
        (Some(name), None, _) => Ok((None, name)),
        (schema, Some(name), None) => Ok((schema, name)),
        _ => Err("expected `NAME` or `SCHEMA.NAME`; put a name that has a dot in double quotes".into()),
    }
}

fn unquoted(text: &str) -> String {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or_else(|| text.into(), |inside| inside.replace("\"\"", "\""))
}

impl Table {
    /// What to say if it does not exist.
    pub(super) fn missing(&self) -> String {
        format!("there is no table {}; letter case counts, and `auto_create_table` would make it", self.shown())
    }

    /// The name for a message or a log, where a control character in it could pass for something else.
    pub(super) fn shown(&self) -> String {
        self.to_string().replace(char::is_control, " ")
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.replace('"', "\"\""))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        self.name.fmt(f)
    }
}
