//! The OpenCDC record as an owned value.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemaduct_value::{Value, excerpt};

use crate::Data;

/// An owned OpenCDC record. It is a convenience: pipelines keep their records in a [`Batch`](crate::Batch).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Where the source found the record. Only the source knows what it means.
    pub position: Vec<u8>,
    /// The change that the record describes.
    pub operation: Operation,
    /// Facts about the record, such as its topic.
    pub metadata: BTreeMap<String, String>,
    /// `.Key`
    pub key: OwnedData,
    /// `.Payload.Before`
    pub before: OwnedData,
    /// `.Payload.After`
    pub after: OwnedData,
}

/// The change that a record describes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operation {
    /// Something was made.
    #[default]
    Create = 1,
    /// Something was changed.
    Update,
    /// Something was removed.
    Delete,
    /// Something was there when the source began.
    Snapshot,
    /// Everything in the collection was removed. OpenCDC has no such operation, and Conduit no number for it.
    Truncate,
}

/// The owned twin of [`Data`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum OwnedData {
    /// Nothing: a tombstone, or null.
    #[default]
    Absent,
    /// Bytes of no known structure.
    Raw(Vec<u8>),
    /// Structured data, printed as compact JSON.
    Json(Vec<u8>),
    /// Structured data with its real types.
    Tree(Value),
}

impl Operation {
    /// The name in `opencdc/json`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Snapshot => "snapshot",
            Self::Truncate => "truncate",
        }
    }
}

/// Takes the name, or Conduit's number for it: `3` or `Operation(3)`.
impl FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix("Operation(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
        [Self::Create, Self::Update, Self::Delete, Self::Snapshot]
            .into_iter()
            .find(|&operation| text.eq_ignore_ascii_case(operation.name()) || number.parse() == Ok(operation as u8))
            .or_else(|| text.eq_ignore_ascii_case(Self::Truncate.name()).then_some(Self::Truncate))
            .ok_or_else(|| {
                format!("{} is not an operation; expected create, update, delete, snapshot or truncate", excerpt(text))
            })
    }
}

impl OwnedData {
    /// See [`Data::write`].
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Absent => {}
            Self::Raw(bytes) | Self::Json(bytes) => out.extend_from_slice(bytes),
            Self::Tree(value) => value.write_json(out),
        }
    }
}

impl From<Data<'_>> for OwnedData {
    fn from(data: Data<'_>) -> Self {
        match data {
            Data::Absent => Self::Absent,
            Data::Raw(bytes) => Self::Raw(bytes.to_vec()),
            Data::Json(text) => Self::Json(text.to_vec()),
            Data::Tree(datum) => Self::Tree(datum.to_value()),
        }
    }
}

impl From<Vec<u8>> for OwnedData {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Raw(bytes)
    }
}

impl From<&str> for OwnedData {
    fn from(text: &str) -> Self {
        Self::Raw(text.into())
    }
}

impl From<Value> for OwnedData {
    fn from(value: Value) -> Self {
        Self::Tree(value)
    }
}
