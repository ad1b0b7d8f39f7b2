//! The type of a setting that names a place for structured data.

use super::Scalar;
use crate::{Field, Part, Reference};

/// A [`Field`] that is the key, a side of the payload, or something inside them. It is never a metadata entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataField {
    /// Where it is.
    pub part: Part,
    /// The keys that lead down to it, if any.
    pub path: Vec<String>,
}

impl Scalar for DataField {
    fn parse(text: &str) -> Result<Self, String> {
        match Reference::parse(text)? {
            Reference::Field(Field::Data(part, path)) => Ok(Self { part, path }),
            _ => Err("must be .Key, .Payload.Before, .Payload.After, or something inside them".into()),
        }
    }
}

impl From<&DataField> for Field {
    fn from(field: &DataField) -> Self {
        Self::Data(field.part, field.path.clone())
    }
}
