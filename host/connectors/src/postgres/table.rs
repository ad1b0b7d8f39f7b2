//! The names of tables and columns, which print as quoted SQL.

use std::fmt;

use schemaduct_sdk::settings::Scalar;
use xxhash_rust::xxh64::xxh64;

/// The server cuts longer names short, and so could take one for another.
const MAX_NAME_BYTES: usize = 63;

/// The name of a schema, table or column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identifier(pub(super) String);

/// The name of a table, with that of its schema if there is one.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) schema: Option<Identifier>,
    pub(super) name: Identifier,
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
        let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let name = quoted.map_or_else(|| text.into(), |inside| inside.replace("\"\"", "\""));
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0') {
            return Err(format!("a name must have 1 to {MAX_NAME_BYTES} bytes, none of them zero"));
        }
        Ok(Self(name))
    }
}

impl Scalar for Table {
    fn parse(text: &str) -> Result<Self, String> {
        let mut is_quoted = false;
        let parts = text.split(|character| {
            is_quoted ^= character == '"';
            character == '.' && !is_quoted
        });
        let mut names = parts.map(Identifier::parse).collect::<Result<Vec<_>, _>>()?;
        match (names.pop(), names.pop()) {
            (Some(name), schema) if names.is_empty() => Ok(Self { schema, name }),
            _ => Err("expected `NAME` or `SCHEMA.NAME`; put a name that has a dot in double quotes".into()),
        }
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
