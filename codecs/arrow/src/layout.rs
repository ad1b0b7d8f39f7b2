//! What the layouts of both formats share: the bounds on them, and the making of nested fields.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields};
use schemaduct_value::{Error, ErrorKind, Result};

use crate::Options;

/// Marks a column of JSON text.
pub(crate) const JSON: &str = "krabka.json";
/// Marks a struct whose children are the branches of a union.
pub(crate) const UNION: &str = "krabka.avro.union";
/// Marks a column of the names of a Protobuf enum.
pub(crate) const PROTO_ENUM: &str = "krabka.proto.enum";
/// The child that pads a struct with none.
pub(crate) const PADDING: &str = "__empty";

/// A type that is used twice at each of many levels has exponentially many columns.
const MOST_COLUMNS: usize = 20_000;

/// The state of a walk over a schema, whose records or messages are told apart by a `T`.
pub(crate) struct Walk<T> {
    pub(crate) options: Options,
    /// The records or messages around the present one, and itself.
    pub(crate) path: Vec<T>,
    columns: usize,
    depth: usize,
}

impl<T> Walk<T> {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, path: Vec::new(), columns: 0, depth: 0 }
    }

    /// Makes one column, within the bounds.
    pub(crate) fn column(&mut self, make: impl FnOnce(&mut Self) -> Result<Field>) -> Result<Field> {
        self.columns += 1;
        if self.columns > MOST_COLUMNS {
            return Err(Error::new(ErrorKind::Limit, format_args!("the schema has over {MOST_COLUMNS} columns")));
        }
        self.depth += 1;
        self.options.limits.check_nesting(self.depth)?;
        let field = make(self)?;
        self.depth -= 1;
        Ok(field)
    }

    pub(crate) fn struct_of(&self, mut children: Vec<Field>) -> DataType {
        if children.is_empty() && self.options.pad_empty_structs {
            children.push(Field::new(PADDING, DataType::Boolean, true));
        }
        DataType::Struct(children.into())
    }
}

pub(crate) fn map_of(key: Field, value: Field) -> DataType {
    DataType::Map(Arc::new(Field::new("entries", DataType::Struct(vec![key, value].into()), false)), false)
}

/// The columns directly within one. Those of a map are its key and its value.
pub(crate) fn children(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::List(item) => [item.clone()].into(),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => Fields::empty(),
    }
}

pub(crate) fn marked(mut field: Field, key: &str, value: impl Into<String>) -> Field {
    field.metadata_mut().insert(key.to_owned(), value.into());
    field
}

pub(crate) fn is_marked(field: &Field, key: &str) -> bool {
    field.metadata().contains_key(key)
}
