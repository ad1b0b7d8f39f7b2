//! Protobuf for schemas that are known only at run time.

mod schema;

pub use schema::{Position, Schema, SchemaError, imports, is_built_in};

/// The bounds past which a schema is refused.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// How deep declarations may nest.
    pub nesting: usize,
    /// The size of one file of a schema.
    pub schema_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nesting: 100, schema_bytes: 8 << 20 }
    }
}
