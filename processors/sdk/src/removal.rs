//! Tells a step that a decoder has already left out the fields that it would remove.

use schemaduct_serdes::{Cache, SchemaHandle};

use crate::narrowing::remember;
use crate::{Data, Field, Part, Row};

/// The nested fields that a step [removes](crate::Usage::removes) from one part.
///
/// Where nothing else looks inside the part, a decoder prints it as JSON text without them. The step can then leave
/// the text alone, in place of parsing it.
#[derive(Clone)]
pub struct Removal {
    part: Part,
    paths: Vec<Vec<String>>,
    known: Cache<SchemaHandle, bool>,
}

impl Removal {
    /// The removal of those of `fields` that lie within `part`.
    pub fn new<'f>(part: Part, fields: impl IntoIterator<Item = &'f Field>) -> Self {
        let within = fields.into_iter().filter(|field| matches!(field, Field::Data(of, _) if *of == part));
        Self { part, paths: within.map(|field| field.path().to_vec()).collect(), known: Cache::default() }
    }

    /// Whether the row is known to have none of the fields, and nothing but objects and nulls above their places.
    #[inline]
    pub fn is_done(&mut self, row: Row<'_>) -> bool {
        let Some(schema) = row.schema(self.part).filter(|_| matches!(row.data(self.part), Data::Json(_))) else {
            return false;
        };
        *remember(&mut self.known, schema, || self.paths.iter().all(|path| schema.lacks(path)))
    }
}
