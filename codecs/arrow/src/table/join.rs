//! Schema changes: when the rows of one type may be put into the columns of another, and how.
//!
//! The rule is that every value keeps its meaning, and that none is made up. So a column may be added or widened, but
//! never dropped or given another kind of value, and records of different names never mix.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray, make_array, new_null_array};
use arrow_schema::{ArrowError, DataType};
use foldhash::HashSet;
use schemaduct_value::types::{Implied, Shape};

use crate::columns::{Column, JSON, ONEOF, children, is_marked};

type Result<T> = std::result::Result<T, ArrowError>;

/// Whether each value of `from` means the same in `to`.
pub(crate) fn accepts(to: &Column, from: &Column) -> bool {
    let (wanted, given) = (to.field.data_type(), from.field.data_type());
    // A required Protobuf field has a nullable column too, but no row of it may be null.
    let may_be_null = to.field.is_nullable() && (to.implied == Implied::Null || to.implied == from.implied);
    if from.field.is_nullable() && !may_be_null || oneof(to).is_some_and(|own| oneof(from) != Some(own)) {
        return false;
    }
    // With a JSON Schema, a null stands for a missing property where that is optional, and for null where it is required.
    if from.has_json_schema() && from.field.is_nullable() && to.implied != from.implied {
        return false;
    }
    if to.is_json() || from.is_json() {
        let is_same_text = to.is_json() == from.is_json() && is_marked(&to.field, JSON) == is_marked(&from.field, JSON);
        return is_same_text && to.value.clone().with_nullable(false) == from.value.clone().with_nullable(false);
    }
    match (to.value.shape(), from.value.shape()) {
        (_, Shape::Null) | (Shape::Int64, Shape::Int32 | Shape::UInt32) | (Shape::Float64, Shape::Float32) => true,
        (Shape::Decimal { precision, scale }, Shape::Decimal { precision: narrower, scale: same }) => {
            narrower <= precision && scale == same && wanted.primitive_width() == given.primitive_width()
        }
        (Shape::Enum { symbols, is_open }, Shape::Enum { symbols: used, is_open: was_open }) => {
            let symbols: HashSet<_> = symbols.iter().collect();
            is_open == was_open && used.iter().all(|symbol| symbols.contains(symbol))
        }
        (Shape::List(_), Shape::List(_)) | (Shape::Map { .. }, Shape::Map { .. }) => {
            to.children.iter().zip(&from.children).all(|(to, from)| accepts(to, from))
        }
        (Shape::Record(_), Shape::Record(_)) | (Shape::Union(_), Shape::Union(_)) => {
            let sources = sources(to, from);
            let fits = |(child, source): (&Column, &Option<usize>)| {
                source.map_or(child.implied != Implied::Other, |source| accepts(child, &from.children[source]))
            };
            (to.value.name(), to.value.language()) == (from.value.name(), from.value.language())
                && sources.iter().flatten().count() == from.children.len()
                && to.children.iter().zip(&sources).all(fits)
        }
        (to, from) => to == from && wanted == given,
    }
}

/// The arrays of the children of a struct, as those of a column that [accepts] it.
pub(super) fn convert_children(to: &Column, from: &Column, arrays: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let converted = to.children.iter().zip(sources(to, from)).map(|(child, source)| match source {
        Some(source) => convert(child, &from.children[source], &arrays[source]),
        None if child.implied == Implied::Zero => zeros(child, rows),
        None => Ok(new_null_array(child.field.data_type(), rows)),
    });
    converted.collect()
}

fn convert(to: &Column, from: &Column, array: &ArrayRef) -> Result<ArrayRef> {
    let (wanted, nulls, rows) = (to.field.data_type(), array.nulls().cloned(), array.len());
    let child = |position: usize, array| convert(&to.children[position], &from.children[position], array);
    Ok(match (wanted, array.data_type()) {
        (wanted, given) if wanted == given => array.clone(),
        (_, DataType::Null) => new_null_array(wanted, rows),
        (DataType::Int64, _) => Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from)),
        (DataType::Float64, _) => Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from)),
        (DataType::List(item), _) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), child(0, list.values())?, nulls)?)
        }
        (DataType::Map(entries, _), _) => {
            let map = array.as_map();
            let pairs =
                StructArray::try_new(children(wanted), vec![child(0, map.keys())?, child(1, map.values())?], None)?;
            Arc::new(MapArray::try_new(entries.clone(), map.offsets().clone(), pairs, nulls, false)?)
        }
        (DataType::Struct(fields), _) => {
            let arrays = convert_children(to, from, array.as_struct().columns(), rows)?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, nulls, rows)?)
        }
        // A decimal with room for more digits.
        _ => make_array(array.to_data().into_builder().data_type(wanted.clone()).build()?),
    })
}

/// What Protobuf reads for a field without presence that a message lacks.
fn zeros(column: &Column, rows: usize) -> Result<ArrayRef> {
    if let Shape::Enum { symbols, .. } = column.value.shape() {
        return Ok(Arc::new(StringArray::new_repeated(symbols.first().map_or("", String::as_str), rows)));
    }
    // Below its nulls, such an array holds zeros and empty strings and lists.
    let nulls = new_null_array(column.field.data_type(), rows);
    Ok(make_array(nulls.to_data().into_builder().nulls(None).build()?))
}

/// For each child of `to`, the position of the child of `from` that has its name.
fn sources(to: &Column, from: &Column) -> Vec<Option<usize>> {
    to.children.iter().map(|child| from.positions.get(child.field.name().as_str())).collect()
}

fn oneof(column: &Column) -> Option<&String> {
    column.field.metadata().get(ONEOF)
}
