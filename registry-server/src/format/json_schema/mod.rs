//! JSON Schema. A reader can read a writer's data if it accepts every value that the writer's schema allows.
//!
//! That question has no quick answer in general. So each keyword of the reader must be seen to follow from the writer's,
//! and what cannot be seen is refused. Two rules are looser, as Confluent's are: the branches of a reader's `oneOf` are
//! taken not to overlap, and a property with a `default` may become required.

mod arrays;
mod comparison;
mod likeness;
mod objects;
mod scalars;
mod writer;

use schemaduct_json_schema::Schema;
use schemaduct_registry_client::Resolved;
use schemaduct_value::{Limits, Value};

use super::{Policy, invalid, parse_json, without_bom};
use crate::error::Result;

pub(super) struct JsonSchema {
    schema: Schema,
    json: Value,
}

impl JsonSchema {
    /// It takes a schema that breaks its draft, since a subject may hold one already.
    pub(super) fn new(source: &Resolved, limits: &Limits) -> Result<Self> {
        let root = without_bom(&source.root.text);
        let schema = Schema::parse_leniently(root, source.references(), limits).map_err(invalid)?;
        Ok(Self { schema, json: parse_json(root, limits)? })
    }

    pub(super) fn json(&self) -> &Value {
        &self.json
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.schema.check().map_err(invalid)
    }

    pub(super) fn cannot_read(&self, writer: &Self, policy: Policy) -> Vec<String> {
        comparison::incompatibilities(&writer.schema, &self.schema, policy)
    }
}
