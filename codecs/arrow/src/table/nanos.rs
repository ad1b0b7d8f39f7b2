//! The digits that a column of microseconds has no room for, as [columns of their own](Columns::nanos).

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, FieldRef};

use crate::columns::Column;
use crate::{Columns, Decoded};

/// An array for each of `fields`. One whose timestamps are all whole microseconds is null.
pub(super) fn arrays(columns: &Columns, values: &Decoded, fields: &[FieldRef]) -> Result<Vec<ArrayRef>, ArrowError> {
    let mut row_starts = Vec::new();
    if !fields.is_empty() {
        columns.root.children.iter().zip(values.batch.columns()).for_each(|(column, array)| {
            find_rows(column, array, None, &mut row_starts);
        });
    }
    let arrays = fields.iter().zip(&values.nanos).zip(row_starts).map(|((field, digits), starts)| {
        Ok(match (field.data_type(), digits.clone(), starts) {
            (data_type, None, _) => new_null_array(data_type, values.batch.num_rows()),
            (DataType::List(item), Some(array), Some(starts)) => {
                Arc::new(ListArray::try_new(item.clone(), starts, array, None)?)
            }
            (_, Some(array), _) => array,
        })
    });
    arrays.collect()
}

/// For each cut timestamp within `column`, where each row's values begin, unless a row has just one.
fn find_rows(
    column: &Column,
    array: &ArrayRef,
    starts: Option<&OffsetBuffer<i32>>,
    found: &mut Vec<Option<OffsetBuffer<i32>>>,
) {
    let within = |offsets: &OffsetBuffer<i32>| match starts {
        Some(starts) => OffsetBuffer::new(starts.iter().map(|&start| offsets[start as usize]).collect()),
        None => offsets.clone(),
    };
    match array.data_type() {
        DataType::Struct(_) => {
            let children = column.children.iter().zip(array.as_struct().columns());
            children.for_each(|(child, array)| find_rows(child, array, starts, found));
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            find_rows(&column.children[0], list.values(), Some(&within(list.offsets())), found);
        }
        DataType::Map(..) => {
            let map = array.as_map();
            find_rows(&column.children[1], map.values(), Some(&within(map.offsets())), found);
        }
        _ if column.remainder().is_some() => found.push(starts.cloned()),
        _ => {}
    }
}
