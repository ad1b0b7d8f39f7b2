//! Gives arrays the types of other columns, which are matched by name.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, RecordBatch, StringArray, StructArray};
use arrow_array::{make_array, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use foldhash::HashMap;
use schemaduct_value::types::{Implied, Shape};

use crate::columns::{Column, children};

type Result<T> = std::result::Result<T, ArrowError>;

/// The rows of `batch` in the columns of `schema`, at any depth. A column that only `schema` has is null, and one that
/// it lacks is left out. A number may become a wider one, and a `Decimal256` its text.
pub fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    convert_rows(batch, schema, &[])
}

/// The columns with text in place of each `Decimal256`. Spark and Polars refuse a decimal of over 38 digits, and DuckDB
/// rounds it to a float.
pub fn with_text_decimals(schema: &SchemaRef) -> SchemaRef {
    fn replace(field: &FieldRef) -> FieldRef {
        let replaced = match field.data_type() {
            DataType::Decimal256(..) => DataType::Utf8,
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(replace).collect()),
            DataType::List(item) => DataType::List(replace(item)),
            DataType::Map(entries, is_sorted) => DataType::Map(replace(entries), *is_sorted),
            _ => return field.clone(),
        };
        if replaced == *field.data_type() { field.clone() } else { Field::clone(field).with_data_type(replaced).into() }
    }
    Schema::new(schema.fields().iter().map(replace).collect::<Fields>()).into()
}

/// `columns` describe the first fields of `schema`, and say which of them are zero where the batch lacks them.
pub(super) fn convert_rows(batch: &RecordBatch, schema: &SchemaRef, columns: &[Column]) -> Result<RecordBatch> {
    if batch.schema_ref().fields() == schema.fields() {
        return Ok(batch.clone());
    }
    let arrays = members(schema.fields(), columns, batch.schema_ref().fields(), batch.columns(), batch.num_rows())?;
    RecordBatch::try_new(schema.clone(), arrays)
}

fn members(to: &Fields, columns: &[Column], from: &Fields, arrays: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
    let given: HashMap<_, _> = from.iter().map(|field| field.name()).zip(arrays).collect();
    let converted = to.iter().enumerate().map(|(at, field)| match (given.get(field.name()), columns.get(at)) {
        (Some(given), column) => array(field.data_type(), column.map_or(&[], |column| &column.children), given),
        (None, Some(column)) if column.implied == Implied::Zero => zeros(column, rows),
        (None, _) => Ok(new_null_array(field.data_type(), rows)),
    });
    converted.collect()
}

/// `within` describe the children of the type `wanted`, as far as they are known.
fn array(wanted: &DataType, within: &[Column], given: &ArrayRef) -> Result<ArrayRef> {
    let (nulls, rows) = (given.nulls().cloned(), given.len());
    let child = |at: usize, given| {
        array(children(wanted)[at].data_type(), within.get(at).map_or(&[], |column| &column.children), given)
    };
    Ok(match (wanted, given.data_type()) {
        (wanted, found) if wanted == found => given.clone(),
        (_, DataType::Null) => new_null_array(wanted, rows),
        (DataType::Int64, DataType::Int32) => {
            Arc::new(given.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
        }
        (DataType::Float64, DataType::Float32) => {
            Arc::new(given.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
        }
        (DataType::Utf8, DataType::Decimal256(..)) => {
            let decimals = given.as_primitive::<Decimal256Type>();
            let texts = (0..rows).map(|row| decimals.is_valid(row).then(|| decimals.value_as_string(row)));
            Arc::new(texts.collect::<StringArray>())
        }
        (DataType::Decimal128(..), DataType::Decimal128(..)) | (DataType::Decimal256(..), DataType::Decimal256(..)) => {
            make_array(given.to_data().into_builder().data_type(wanted.clone()).build()?)
        }
        (DataType::List(item), DataType::List(_)) => {
            let list = given.as_list::<i32>();
            Arc::new(ListArray::try_new(item.clone(), list.offsets().clone(), child(0, list.values())?, nulls)?)
        }
        (DataType::Map(entries, _), DataType::Map(..)) => {
            let map = given.as_map();
            let pairs =
                StructArray::try_new(children(wanted), vec![child(0, map.keys())?, child(1, map.values())?], None)?;
            Arc::new(MapArray::try_new(entries.clone(), map.offsets().clone(), pairs, nulls, false)?)
        }
        (DataType::Struct(fields), DataType::Struct(found)) => {
            let arrays = members(fields, within, found, given.as_struct().columns(), rows)?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, nulls, rows)?)
        }
        (wanted, found) => return Err(ArrowError::CastError(format!("{wanted} does not hold {found}"))),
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
